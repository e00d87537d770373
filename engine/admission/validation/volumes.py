"""The volumes of a pod."""

from collections.abc import Iterable

from podgrid.engine.admission.validation import names
from podgrid.engine.admission.validation.containers import all_containers
from podgrid.engine.admission.validation.field import Field, check_unique
from podgrid.engine.admission.validation.metadata import check_annotations, check_labels
from podgrid.engine.admission.validation.storage import check_claim_spec, check_source
from podgrid.engine.model.wording import quoted, similar


def check_volumes(volumes: list[Field]) -> None:
    # Up to 1.34 the server drops an image volume unread, unless a feature gate is on.
    volumes = [volume for volume in volumes if not volume["image"].given]
    for volume in volumes:
        volume["name"].require().follows(names.DNS_LABEL)
        # With no source, a volume is an emptyDir.
        if sources := [key for key, source in volume.entries() if key != "name" and source.given]:
            volume.only_one_of(*sources)
            _check_pod_source(sources[0], volume[sources[0]])
    check_unique(volume["name"] for volume in volumes)


def check_mounted_volumes_exist(spec: Field, claim_names: Iterable[str]) -> None:
    known = {*claim_names, *(volume["name"].text for volume in spec["volumes"])}
    for container in all_containers(spec):
        for use in (*container["volumeMounts"], *container["volumeDevices"]):
            if (name := use["name"]) and name.text not in known:
                guesses = similar(name.text, sorted(known))
                hint = f"; did you mean {quoted(guesses[0])}?" if guesses else ""
                name.refuse(f"the pod has no volume named {quoted(name.value)}{hint}")


def _check_pod_source(kind: str, source: Field) -> None:
    check_source(kind, source)
    if kind == "emptyDir" and source["sizeLimit"].amount < 0:
        source["sizeLimit"].refuse("must not be negative")
    elif kind == "persistentVolumeClaim":
        source["claimName"].require()
    elif kind in ("configMap", "secret"):
        source["name" if kind == "configMap" else "secretName"].require()
        _check_file_mode(source["defaultMode"])
        for item in source["items"]:
            item["key"].require()
            item["path"].require().follows(names.RELATIVE_PATH)
            _check_file_mode(item["mode"])
    elif kind == "ephemeral" and (template := source["volumeClaimTemplate"].require()):
        check_labels(template["metadata"]["labels"])
        check_annotations(template["metadata"]["annotations"])
        check_claim_spec(template["spec"])


def _check_file_mode(mode: Field) -> None:
    if mode and not 0 <= mode.value <= 0o777:
        mode.refuse(f"must be a file mode from 0 to 0777 (511), not {mode.value}")
