import shlex
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from msgspec.structs import replace

from podgrid_engine.editing.draft import Draft
from podgrid_engine.findings.check import CAUSE, Check, Topic
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.findings.evidence.pending import PendingWorkload, pending_workloads
from podgrid_engine.findings.finding import Finding, Suggestions
from podgrid_engine.findings.fixes.suggesting import drafted
from podgrid_engine.model.document import ObjectKey
from podgrid_engine.model.paths import FieldPath, value_at
from podgrid_engine.model.quantity import format_amount
from podgrid_engine.model.storage import NO_PROVISIONER, Claim, Volume
from podgrid_engine.model.workload import Location
from podgrid_engine.scheduler.storage import ClaimKey, Storage
from podgrid_engine.whatif.pods import ChangeStorage
from podgrid_engine.whatif.proof import Suggestion

_CLAIM_REF = ("spec", "claimRef")
_DEFAULT = ("metadata", "annotations", "storageclass.kubernetes.io/is-default-class")


class _Obstacle(NamedTuple):
    """One field of a volume or a class that keeps a claim from binding."""

    words: str
    key: ObjectKey
    path: FieldPath
    # The change to that field. There is none without a title.
    title: str = ""
    value: Any = None
    price: str = ""


class ClaimMissesVolume(Check):
    """A claim stays unbound beside a volume or a class that all but suits it.

    A claim binds only to a free volume of its own class, size, access modes and volume mode. A
    claim that names no class gets the default one, or none if there is no default. A retained
    volume stays reserved for its former claim, even once that is deleted.

    To fix it, change the one field in which they differ.

    ```yaml
    kind: PersistentVolume
    spec:
      claimRef: {namespace: default, name: wiki-old}   # deleted; the claim is now called wiki
    ```
    """

    id = "claim-misses-volume"
    topic = Topic.PENDING_PODS
    depth = CAUSE + 1

    def check(self, context: CheckContext) -> Iterator[Finding]:
        for stuck in pending_workloads(context):
            storage = context.state.storage
            for key, claim in storage.claims_of(stuck.pod):
                if _is_unserved(storage, key, claim) and (
                    finding := self._finding(stuck, key, list(_obstacles(context, key, claim)))
                ):
                    yield finding
                    break

    def _finding(
        self, stuck: PendingWorkload, key: ClaimKey, obstacles: list[_Obstacle]
    ) -> Finding | None:
        documents = stuck.context.cluster.inventory.documents
        obstacles = [each for each in obstacles if each.key in documents]
        if not obstacles:
            return None
        first = obstacles[0]
        suggest = partial(_suggest, stuck, key, obstacles)
        finding = stuck.finding(self.id, f"claim {key[1]} {first.words}", suggest=suggest)
        return replace(finding, location=Location(documents[first.key], first.path))


def _is_unserved(storage: Storage, key: ClaimKey, claim: Claim) -> bool:
    storage_class = storage.class_of(claim)
    provisions = storage_class and storage_class.provisioner != NO_PROVISIONER
    return not (claim.bound or claim.volume_name or provisions or storage.volumes_for(key, claim))


def _is_spoken_for(context: CheckContext, volume: Volume) -> bool:
    """Whether its claim exists, if only outside the input, or belongs to a replica yet to come."""
    if volume.claim is None or volume.claim in context.state.storage.claims:
        return volume.claim is not None
    key = ObjectKey("", "PersistentVolume", "", volume.name)
    document = context.cluster.inventory.documents.get(key)
    return (document and value_at(document.body, ("status", "phase"))) == "Bound" or any(
        (pod.namespace, use.name) == volume.claim
        for pod in context.placement.unplaced
        for use in pod.claims
    )


def _obstacles(context: CheckContext, key: ClaimKey, claim: Claim) -> Iterator[_Obstacle]:
    storage = context.state.storage
    if claim.class_name is None and not storage.class_name(claim):
        for name in sorted(storage.classes):
            yield _Obstacle(
                "names no storage class, and no class is the default",
                ObjectKey("storage.k8s.io", "StorageClass", "", name),
                _DEFAULT,
                f"Make {name} the default storage class",
                "true",
            )
    for _, volume in sorted(storage.volumes.items()):
        if volume.claim == key or volume.released or not _is_spoken_for(context, volume):
            differences = list(_differences(storage, key, claim, volume))
            yield from differences if len(differences) == 1 else ()


def _differences(
    storage: Storage, key: ClaimKey, claim: Claim, volume: Volume
) -> Iterator[_Obstacle]:
    name, wanted = volume.name, storage.class_name(claim)

    def obstacle(words: str, path: FieldPath, *change: Any) -> _Obstacle:
        at = ObjectKey("", "PersistentVolume", "", name)
        return _Obstacle(f"would bind to the volume {name}, but {words}", at, path, *change)

    if volume.claim and (volume.released or volume.claim != key):
        fate = "which was deleted" if volume.released else "and there is no such claim"
        yield obstacle(
            f"its claimRef reserves it for {'/'.join(volume.claim)}, {fate}",
            _CLAIM_REF,
            f"Remove the claimRef of volume {name}",
            None,
            "the new claim gets the data that the former one left",
        )
    if volume.class_name != wanted:
        has = f"the class {volume.class_name}" if volume.class_name else "no class"
        how = "gets the default" if claim.class_name is None else "asks for the"
        asks = f"{how} class {wanted}" if wanted else "has no class"
        verb = "Set" if wanted else "Remove"
        yield obstacle(
            f"the volume has {has}, and the claim {asks}",
            ("spec", "storageClassName"),
            f"{verb} the storageClassName of volume {name}{f' to {wanted}' * bool(wanted)}",
            wanted or None,
        )
    # These describe the disk itself, so writing something else there would mend nothing.
    if volume.size < claim.size:
        holds, needs = (format_amount("storage", each.size) for each in (volume, claim))
        yield obstacle(f"that holds {holds}, and the claim asks for {needs}", ("spec", "capacity"))
    if lacking := sorted(claim.access_modes - volume.access_modes):
        yield obstacle(f"that does not offer {lacking[0]}", ("spec", "accessModes"))
    if volume.volume_mode != claim.volume_mode:
        words = f"its volumeMode is {volume.volume_mode}, and the claim's is {claim.volume_mode}"
        yield obstacle(words, ("spec", "volumeMode"))
    if not claim.selector.matches(volume.labels):
        yield obstacle(f"the claim selects {claim.selector}", ("metadata", "labels"))


def _suggest(stuck: PendingWorkload, key: ClaimKey, obstacles: list[_Obstacle]) -> Suggestions:
    context = stuck.context
    for each in [each for each in obstacles if each.title][:3]:
        at = Location(context.cluster.inventory.documents[each.key], each.path)
        if each.path == _CLAIM_REF and at.document.admitted:
            # The cluster wrote this field, so applying a manifest without it would leave it there.
            step = ChangeStorage(each.title, (partial(_free, each.key.name, key),))
            patch = '{"spec":{"claimRef":null}}'
            command = shlex.join(["kubectl", "patch", "pv", each.key.name, "-p", patch])
            yield Suggestion(each.title, (step,), price=each.price, command=command)
        else:
            write = partial(Draft.put, location=at, value=each.value)
            yield drafted(context, stuck.workload, each.title, write, price=each.price)


def _free(name: str, key: ClaimKey, storage: Storage) -> None:
    free = replace(storage.volumes[name], claim=None, reserved=False, released=False)
    storage.volumes[name] = replace(free, available=True)
    storage.bind_without_pod(key)
