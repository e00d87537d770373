"""Makes one workload's pods from those in the input."""

from collections.abc import Callable, Iterable, Mapping
from datetime import datetime

from msgspec.structs import replace

from podgrid_engine.cluster.found_shapes import FoundShapes
from podgrid_engine.cluster.shared_pod_fields import FoundPod, SharedPodFields
from podgrid_engine.model.document import Document
from podgrid_engine.model.pod import NOW, Pod, PodState, PodStatus
from podgrid_engine.model.quantity import QuantityError
from podgrid_engine.model.refusal import RefusedError
from podgrid_engine.model.selectors import Selector
from podgrid_engine.model.storage import claim_uses
from podgrid_engine.model.workload import DesiredPod, Workload
from podgrid_engine.workloads.pod_factory import owner_selector

_RUNNING, _PENDING = PodState.RUNNING, PodState.PENDING


class PodReader:
    def __init__(
        self, workload: Workload, desired: Mapping[str, DesiredPod], shapes: FoundShapes
    ) -> None:
        self._workload, self._desired, self._shapes = workload, desired, shapes
        self._admitted_pods: dict[SharedPodFields, Pod] = {}
        self._selectors: dict[str, Selector] = {}

    def read(
        self,
        members: Iterable[FoundPod],
        refuse: Callable[[Document, RefusedError | QuantityError], None],
    ) -> list[Pod]:
        """The pods, apart from those that are refused. This loop runs for every pod there is."""
        pods, latest = [], None
        for ordinal, (document, parts, shared_fields) in enumerate(members):
            try:
                if shared_fields is not latest:
                    model = self._admitted_pods.get(shared_fields) or self._admitted(shared_fields)
                    is_member = self._desired or shared_fields.volumes.claiming
                    latest = shared_fields
                created = parts.created.timestamp() if parts.created else NOW
                status = replace(
                    model.status,
                    uid=parts.uid,
                    terminating=parts.deleted is not None,
                    created=created,
                    # A pod often starts within the second in which it is made.
                    started=created if parts.started == parts.created else _seconds(parts.started),
                    ready_since=parts.ready_since.timestamp() if parts.ready_since else NOW,
                )
                pod = replace(
                    model, name=parts.name, node=parts.node or None, ordinal=ordinal, status=status
                )
                pods.append(self._as_member(pod, shared_fields) if is_member else pod)
            except (RefusedError, QuantityError) as error:
                refuse(document, error)
        return pods

    def _as_member(self, pod: Pod, shared_fields: SharedPodFields) -> Pod:
        member = self._desired.get(pod.name) or DesiredPod(pod.name, pod.ordinal)
        claims = member.claims
        if claiming := shared_fields.volumes.claiming:
            # An old pod may lack a claim that its workload has been given since.
            wanted = {use.name: use for use in claims}
            mounted = {use.name: use for use in claim_uses(pod.name, claiming)}
            claims = tuple(wanted.get(name, use) for name, use in mounted.items())
        selector = member.owner_selector or pod.owner_selector
        return replace(pod, ordinal=member.ordinal, owner_selector=selector, claims=claims)

    def _admitted(self, shared_fields: SharedPodFields) -> Pod:
        identity, health, workload = shared_fields.identity, shared_fields.health, self._workload
        revision = identity.labels.get(workload.revision_label or "", "")
        if revision not in self._selectors:
            self._selectors[revision] = owner_selector(workload, revision)
        admitted = self._admitted_pods[shared_fields] = Pod(
            namespace=shared_fields.namespace,
            name="",
            labels=identity.labels,
            shape=self._shapes.of(shared_fields),
            workload=workload.id,
            annotations=identity.annotations,
            state=_RUNNING if shared_fields.is_bound else _PENDING,
            revision=revision,
            owner_selector=self._selectors[revision],
            disks=shared_fields.volumes.disks,
            uses_empty_dir=shared_fields.volumes.uses_empty_dir,
            status=PodStatus(
                phase=health.phase,
                ready=health.ready,
                restarts=health.restarts,
                deletion_cost=identity.deletion_cost,
                nominated_node=health.nominated_node,
                mirror=identity.mirror,
            ),
        )
        return admitted


def _seconds(time: datetime | None) -> float:
    return time.timestamp() if time else NOW
