"""Makes one workload's pods from those in the input."""

from collections.abc import Callable, Iterable, Mapping

from msgspec.structs import replace

from podgrid_engine.cluster.found_shapes import FoundShapes
from podgrid_engine.cluster.shared_pod_fields import FoundReplicas, SharedPodFields, read_status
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
        members: Iterable[FoundReplicas],
        refuse: Callable[[Document, RefusedError | QuantityError], None],
    ) -> list[Pod]:
        """The pods, apart from those that are refused."""
        pods: list[Pod] = []
        first = 0
        for replicas in members:
            try:
                pods += self._pods(replicas, first)
            except (RefusedError, QuantityError) as error:
                for document in replicas.documents:
                    refuse(document, error)
            first += len(replicas.parts)
        return pods

    def _pods(self, replicas: FoundReplicas, first: int) -> list[Pod]:
        """The loop here runs for every pod there is."""
        shared_fields = replicas.shared_fields
        model = self._admitted_pods.get(shared_fields) or self._admitted(shared_fields)
        status = model.status
        pods = [
            replace(
                model,
                name=parts.name,
                node=parts.node or None,
                ordinal=ordinal,
                status=replace(
                    status,
                    uid=parts.uid,
                    restarts=read_status(parts.status)[1],
                    terminating=parts.deleted is not None,
                    created=NOW if parts.created is None else parts.created,
                    started=NOW if parts.started is None else parts.started,
                    ready_since=NOW if parts.ready_since is None else parts.ready_since,
                ),
            )
            for ordinal, parts in enumerate(replicas.parts, first)
        ]
        if self._desired or shared_fields.volumes.claiming:
            return [self._as_member(pod, shared_fields) for pod in pods]
        return pods

    def _as_member(self, pod: Pod, shared_fields: SharedPodFields) -> Pod:
        member = self._desired.get(pod.name) or DesiredPod(pod.name, pod.ordinal)
        claims = member.claims
        if claiming := shared_fields.volumes.claiming:
            # An old pod may lack a claim that its workload has been given since.
            wanted = {use.name: use for use in claims}
            mounted = {
                use.name: wanted.get(use.name, use) for use in claim_uses(pod.name, claiming)
            }
            claims = tuple(mounted.values())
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
                deletion_cost=identity.deletion_cost,
                nominated_node=health.nominated_node,
                mirror=identity.mirror,
            ),
        )
        return admitted
