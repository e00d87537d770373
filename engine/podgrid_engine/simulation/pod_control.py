"""Creates and deletes pods for the controllers, as far as quotas allow."""

import copy
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from podgrid_engine.admission.quota import QuotaLedger
from podgrid_engine.cluster.cluster import Cluster
from podgrid_engine.cluster.pod_store import CREATED, DELETED, Event, EventType, PodStore
from podgrid_engine.model.pod import Pod, PodState
from podgrid_engine.model.workload import DesiredPod, SyncPlan, Workload
from podgrid_engine.simulation.old_templates import (
    OldTemplates,
    keeps_old_template,
    made_like,
)
from podgrid_engine.support.text import listed
from podgrid_engine.workloads.controllers.owned_pods import OwnedPods
from podgrid_engine.workloads.pod_factory import PodFactory


def _detached(events: Sequence[Event]) -> None:
    raise RuntimeError("a PodControl has yet to be given its `request`")


class PodControl:
    """Its public collections are all by workload id."""

    def __init__(self, store: PodStore) -> None:
        self._store = store
        # Creates pods at once, and deletes them sooner or later. The events are of one type, and
        # of one workload.
        self.request: Callable[[Sequence[Event]], None] = _detached
        self.over_quota: set[str] = set()
        # The pods that are wanted but not created, and why.
        self.held: dict[str, tuple[Sequence[DesiredPod], str]] = {}
        self.created: dict[str, int] = {}
        # The names of pods whose deletion has been requested, but has yet to show.
        self.doomed: dict[str, frozenset[str]] = {}
        self.models = OldTemplates(store)
        self._factories: dict[Workload, PodFactory] = {}
        self._ledgers: dict[str, QuotaLedger] = {}

    def fork(self, store: PodStore) -> "PodControl":
        fork = copy.copy(self)
        fork._store, fork.request, fork._ledgers = store, _detached, {}
        fork.over_quota, fork.held = set(self.over_quota), dict(self.held)
        fork.created, fork.doomed = dict(self.created), dict(self.doomed)
        fork.models, fork._factories = self.models.fork(store), dict(self._factories)
        return fork

    def forget_objects(self) -> None:
        """Drop what was worked out from the cluster's objects, because they have changed."""
        self._factories.clear()
        self._ledgers.clear()

    def note_change(self, pod: Pod, *, is_gone: bool) -> None:
        if pod.name in self.doomed.get(pod.workload, ()) and (is_gone or pod.status.terminating):
            self.doomed[pod.workload] -= {pod.name}
        if is_gone and pod.namespace in self._ledgers:
            self._ledgers[pod.namespace].refund(pod)

    def waiting(self, cluster: Cluster) -> dict[str, Sequence[Pod]]:
        return {
            id_: [
                replace(pod, state=PodState.WAITING, node=None, message=reason)
                for pod in map(self.factory(cluster.workloads[id_], cluster).make, members)
            ]
            for id_, (members, reason) in self.held.items()
        }

    def delete(self, plan: SyncPlan, workload: Workload, *, is_rolling: bool) -> None:
        id_, pods = workload.id, plan.delete
        events = []
        for pod in pods:
            outdated = is_rolling and pod.revision != workload.revision
            events.append(
                Event(DELETED, pod, plan.reason or ("outdated" if outdated else "surplus"))
            )
        self.request(events)
        if plan.deletes_claims:
            self._delete_claims(pods)
        left = self._store.pods_of(id_)
        if doomed := [
            p.name for p in pods if p.name in left and not left[p.name].status.terminating
        ]:
            self.doomed[id_] = self.doomed.get(id_, frozenset()).union(doomed)

    def _delete_claims(self, pods: Sequence[Pod]) -> None:
        storage = self._store.state.storage.fork()
        for pod in pods:
            for use in pod.claims:
                storage.delete_claim((pod.namespace, use.name))
        note = f"The claims of {listed(pod.name for pod in pods)} are deleted"
        self.request([Event(EventType.APPLIED, note=note, storage=storage)])

    def create(
        self,
        members: Sequence[DesiredPod],
        workload: Workload,
        cluster: Cluster,
        model: Pod | None,
        owned: OwnedPods | None,
    ) -> int:
        """Return how many it could create. They take after `model`, and `owned` is told of each."""
        id_, factory = workload.id, self.factory(workload, cluster)
        ledger, kept = self._ledger(workload.namespace, cluster), self.models.in_force.get(id_)
        events: list[Event] = []
        objection = None
        try:
            for member in members:
                pod = factory.make(member)
                if old := model or (kept and keeps_old_template(member, workload) and kept):
                    pod = made_like(old, pod, member, workload)
                if ledger:
                    if objection := ledger.objection(pod):
                        break
                    ledger.charge(pod)
                if owned is not None:
                    owned.touch(pod.name)
                events.append(
                    Event(CREATED, replace(pod, state=PodState.PLACED) if pod.node else pod)
                )
        finally:
            # If admission refuses a member, those before it are still created.
            if events:
                self.created[id_] = self.created.get(id_, 0) + len(events)
                self.request(events)
        if objection:
            self.over_quota.add(id_)
            missing = self._all_missing(members[len(events) :], workload)
            self.hold(missing, workload, cluster, objection)
        return len(events)

    def _all_missing(
        self, refused: Sequence[DesiredPod], workload: Workload
    ) -> Sequence[DesiredPod]:
        """A controller that creates one pod at a time asked only for the first."""
        existing = self._store.pods_of(workload.id)
        desired: Sequence[DesiredPod] = getattr(workload.controller, "members", refused)
        return [member for member in desired if member.name not in existing] or refused

    def hold(
        self, members: Sequence[DesiredPod], workload: Workload, cluster: Cluster, reason: str
    ) -> None:
        # If the template is refused, that must show now, not when the pods are listed.
        self.factory(workload, cluster).make(members[0])
        self.held[workload.id] = members, reason

    def factory(self, workload: Workload, cluster: Cluster) -> PodFactory:
        if workload not in self._factories:
            self._factories[workload] = PodFactory(workload, cluster.catalog)
        return self._factories[workload]

    def _ledger(self, namespace: str, cluster: Cluster) -> QuotaLedger | None:
        quotas = cluster.catalog.quotas.get(namespace)
        if quotas and namespace not in self._ledgers:
            ids = [each.id for each in cluster.index.in_namespace(namespace)]
            pods = (pod for id_ in ids for pod in self._store.pods_of(id_).values())
            self._ledgers[namespace] = QuotaLedger(quotas, pods)
        return self._ledgers.get(namespace)
