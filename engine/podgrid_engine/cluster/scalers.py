"""HorizontalPodAutoscalers and KEDA's ScaledObjects, which bound their targets' replica counts."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from msgspec.structs import replace

from podgrid_engine.cluster.ownership import owner_of
from podgrid_engine.cluster.validated_objects import ValidatedObjects
from podgrid_engine.model.document import Document, ObjectKey, ReplicaBounds
from podgrid_engine.model.paths import FieldPath
from podgrid_engine.model.refusal import RefusedError
from podgrid_engine.model.scaler import SCALED_OBJECT, SCALER_KINDS, Scaler, read_scaler, target_of
from podgrid_engine.model.workload import Location, Workload
from podgrid_engine.workloads.deployment import REPLICAS
from podgrid_engine.workloads.expansion import check_pod_count
from podgrid_engine.workloads.kinds import SCALABLE
from podgrid_engine.workloads.operators.field_layout import Operator


class Scalers:
    """The HorizontalPodAutoscalers and ScaledObjects of the input, by what they scale."""

    def __init__(self, validated: ValidatedObjects) -> None:
        self._keys: dict[ObjectKey, set[ObjectKey]] = defaultdict(set)
        self._accepted: dict[ObjectKey, list[Scaler]] = defaultdict(list)
        for kind in SCALER_KINDS:
            for document in validated.documents.get(kind, ()):
                for version in filter(None, (document, document.baseline)):
                    if target := target_of(version):
                        self._keys[target].add(document.key)
                if scaler := _accepted(document, validated):
                    self._accepted[scaler.target].append(scaler)

    def bound(
        self, validated: ValidatedObjects, operators: Mapping[tuple[str, str], Operator]
    ) -> None:
        """Give each validated target the bounds that its expansion will keep to."""
        for kind in {target[:2] for target in self._keys}:
            own = operators[kind].scale if kind in operators else None
            if path := REPLICAS if kind in SCALABLE else own:
                validated.documents[kind] = [
                    self._bounded(each, path) if each.key in self._keys else each
                    for each in validated.documents.get(kind, ())
                ]

    def attached(self, workload: Workload) -> Workload:
        """The count of an autoscaled workload is edited at its scaler's minimum."""
        target, at = workload.document, workload.replicas_at
        if target is None or target.key not in self._keys:
            return workload
        workload = replace(workload, scaler_keys=frozenset(self._keys[target.key]))
        scaler, bounds = _in_charge(self._accepted[target.key]), target.bounds
        if not (scaler and bounds and at and at.path == bounds.path):
            return workload
        minimum_at = Location(scaler.document, scaler.minimum_path)
        return replace(workload, scaler=scaler, replicas_at=minimum_at, own_replicas_at=at)

    def _bounded(self, target: Document, path: FieldPath) -> Document:
        scalers = self._accepted[target.key]
        now = _bounds(_in_charge(scalers), path)
        before = _bounds(_in_charge(list(_as_first_given(scalers, target))), path)
        # A change to the scaler alone is a change to the target, which may have to shed pods.
        first = target.baseline or (target if now != before else None)
        baseline = first and replace(first, bounds=before)
        return replace(target, bounds=now, baseline=baseline)


def _accepted(document: Document, validated: ValidatedObjects) -> Scaler | None:
    """The version that the cluster would hold, if any."""
    with validated.refusing(document):
        scaler = read_scaler(document)
        check_pod_count(scaler.paused_at or scaler.minimum, Location(document, scaler.minimum_path))
        return scaler
    if document.baseline and document.admitted:
        with suppress(RefusedError):
            return read_scaler(document.baseline)
    return None


def _as_first_given(scalers: Iterable[Scaler], target: Document) -> Iterable[Scaler]:
    for scaler in scalers:
        # One that has yet to be applied has had no effect on a running target.
        if scaler.document.admitted or not target.admitted:
            with suppress(RefusedError):
                first = scaler.document.baseline
                yield read_scaler(first) if first else scaler


def _in_charge(scalers: Sequence[Scaler]) -> Scaler | None:
    """Of several that compete for one target, the one that asks for the most pods."""
    if any(each.document.key[:2] == SCALED_OBJECT for each in scalers):
        # KEDA makes an autoscaler of its own, which it rewrites whenever its object changes.
        scalers = [each for each in scalers if not _is_made_by_keda(each)]
    active = (each for each in scalers if not each.is_off)
    return max(active, key=lambda each: each.paused_at or each.minimum, default=None)


def _is_made_by_keda(scaler: Scaler) -> bool:
    owner = owner_of(scaler.document)
    return owner is not None and owner[:2] == SCALED_OBJECT


def _bounds(scaler: Scaler | None, path: FieldPath) -> ReplicaBounds | None:
    if scaler is None:
        return None
    if scaler.paused_at is not None:
        return ReplicaBounds(path, scaler.paused_at, scaler.paused_at, leaves_zero=False)
    return ReplicaBounds(path, max(scaler.minimum, 1), scaler.maximum, scaler.leaves_zero)
