"""Pods and the templates that they are made from."""

from collections.abc import Collection, Iterable

from podgrid_engine.admission.validation import names
from podgrid_engine.admission.validation.containers import (
    all_containers,
    check_containers,
    check_host_ports,
    check_security_context,
)
from podgrid_engine.admission.validation.devices import check_pod_claims
from podgrid_engine.admission.validation.field import Field, check_unique
from podgrid_engine.admission.validation.metadata import (
    check_annotations,
    check_labels,
    check_namespaced,
    is_stored,
)
from podgrid_engine.admission.validation.placement import check_merged_label_keys, check_placement
from podgrid_engine.admission.validation.resources import (
    check_defaulted_pod_resources,
    check_overhead,
    check_pod_resources,
)
from podgrid_engine.admission.validation.storage import check_claim_spec, check_source
from podgrid_engine.model import releases
from podgrid_engine.model.paths import FieldPath, Json, with_value
from podgrid_engine.model.refusal import Violation
from podgrid_engine.model.version import Version
from podgrid_engine.model.wording import quoted, similar
from podgrid_engine.support import shortcuts
from podgrid_engine.support.memo import memo

PREEMPTION_POLICIES = ("PreemptLowerPriority", "Never")
_LONGEST_HOSTNAME = 64


def check_pod(pod: Field) -> None:
    check_namespaced(pod)
    _check_pod_spec(pod["spec"])
    if not is_stored(pod):
        check_creation(pod)


def check_template(template: Field, claim_names: Collection[str] = ()) -> None:
    """`claim_names` are a StatefulSet's claim templates, which add or replace volumes."""
    check_template_metadata(template)
    _check_pod_spec(template["spec"], claim_names)
    template["spec"]["ephemeralContainers"].if_set.forbid("cannot be set in a template")


def check_template_metadata(template: Field) -> None:
    check_labels(template["metadata"]["labels"])
    check_annotations(template["metadata"]["annotations"])


def check_pod_fields(spec: Field, claim_names: Collection[str] = ()) -> None:
    """The rules for whichever fields are there."""
    shared = with_value(spec.value, ("nodeName",), None)
    if not (shortcuts.enabled and _is_sound(shared, tuple(claim_names), spec.version)):
        _check_shared_fields(spec, claim_names)
    spec["nodeName"].if_set.follows(names.SUBDOMAIN)


@memo(by_content=True)
def _is_sound(spec: Json | None, claim_names: tuple[str, ...], version: Version) -> bool:
    """Replicas have the same spec, and a template is checked again in each of its pods."""
    violations: dict[FieldPath, Violation] = {}
    _check_shared_fields(Field(spec, (), version, violations), claim_names)
    return not violations


def _check_shared_fields(spec: Field, claim_names: Collection[str]) -> None:
    check_placement(spec)
    check_containers(spec)
    check_volumes([each for each in spec["volumes"] if each["name"].text not in claim_names])
    check_pod_resources(spec)
    check_overhead(spec["overhead"])
    check_security_context(spec["securityContext"])
    spec["priorityClassName"].if_set.follows(names.SUBDOMAIN)
    (spec["serviceAccountName"] or spec["serviceAccount"]).if_set.follows(names.SUBDOMAIN)
    spec["runtimeClassName"].follows(names.SUBDOMAIN)
    for key in ("hostname", "subdomain"):
        spec[key].if_set.follows(names.DNS_LABEL)
    if spec["hostnameOverride"].given and spec.version in releases.HOSTNAME_OVERRIDE:
        _check_hostname_override(spec)
    spec["preemptionPolicy"].one_of(*PREEMPTION_POLICIES)
    spec["restartPolicy"].if_set.one_of("Always", "OnFailure", "Never")
    spec["activeDeadlineSeconds"].between(1)
    spec["dnsPolicy"].if_set.one_of("ClusterFirst", "ClusterFirstWithHostNet", "Default", "None")
    if spec["dnsPolicy"].text == "None":
        spec["dnsConfig"]["nameservers"].require("is required when dnsPolicy is None")
    if spec["hostPID"]:
        spec["shareProcessNamespace"].if_set.forbid("cannot be combined with hostPID")
    if spec["os"].given:
        spec["os"]["name"].require_one_of("linux", "windows")
    for gate in spec["schedulingGates"]:
        gate["name"].require().follows(names.LABEL_KEY)
    check_unique(gate["name"] for gate in spec["schedulingGates"])
    for gate in spec["readinessGates"]:
        gate["conditionType"].require().follows(names.LABEL_KEY)


def _check_hostname_override(spec: Field) -> None:
    name = spec["hostnameOverride"]
    name.follows(names.SUBDOMAIN)
    if len(name.text) > _LONGEST_HOSTNAME:
        name.refuse(f"can have at most {_LONGEST_HOSTNAME} characters")
    for key in ("hostNetwork", "setHostnameAsFQDN"):
        if spec[key]:
            name.refuse(f"cannot be combined with {key}")


def check_creation(pod: Field) -> None:
    """The rules that a new pod must meet, but a template need not."""
    spec = pod["spec"]
    check_merged_label_keys(spec, pod["metadata"]["labels"].value or ())
    check_defaulted_pod_resources(spec)
    if spec["hostNetwork"]:
        check_host_ports(spec, "containerPort")
    if spec["schedulingGates"]:
        spec["nodeName"].if_set.forbid("cannot be set while the pod has schedulingGates")
    spec["ephemeralContainers"].if_set.forbid("cannot be set on a new pod")
    for volume in spec["volumes"]:
        if volume["image"].given and spec.version in releases.IMAGE_VOLUMES:
            volume["image"]["reference"].require()
    for container in all_containers(spec):
        if container["image"].text != container["image"].text.strip():
            container["image"].refuse("must not start or end with white space")


def _check_pod_spec(spec: Field, claim_names: Collection[str] = ()) -> None:
    spec["containers"].require("needs at least one container")
    for container in all_containers(spec):
        container["name"].require()
        container["image"].require()
    check_pod_fields(spec, claim_names)
    check_mounted_volumes_exist(spec, claim_names)
    # Earlier releases drop these fields unread.
    if spec.version in releases.DYNAMIC_RESOURCES:
        check_pod_claims(spec, all_containers(spec))


def check_volumes(volumes: list[Field]) -> None:
    # A server without image volumes drops them unread.
    volumes = [
        each
        for each in volumes
        if each.version in releases.IMAGE_VOLUMES or not each["image"].given
    ]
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
    elif kind == "image":
        source["pullPolicy"].if_set.one_of("Always", "IfNotPresent", "Never")
        if source.version in releases.TEMPLATE_NEEDS_IMAGE_REFERENCE:
            source["reference"].require()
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
