"""Runs the controllers: asks each for its plan, and creates and deletes pods accordingly."""

from collections import Counter
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from podgrid.engine.admission.quota import QuotaLedger
from podgrid.engine.cluster.cluster import Cluster
from podgrid.engine.cluster.world import Event, Happening, World
from podgrid.engine.model.pod import Pod, PodState
from podgrid.engine.model.quantity import QuantityError
from podgrid.engine.model.refusal import RefusedError
from podgrid.engine.model.workload import Member, Plan, Situation, Workload
from podgrid.engine.workloads.pod_factory import PodFactory


class Reconciler:
    def __init__(
        self, cluster: Cluster, world: World, record: Callable[[Event], None], seed: int
    ) -> None:
        self.cluster = cluster
        # Workloads whose controller replaces outdated pods, and that deletes surplus ones.
        self.rolling = {id_ for id_, each in cluster.workloads.items() if each.template_changed}
        self.trimming = {id_ for id_, each in cluster.workloads.items() if each.replicas_changed}
        # By workload id: the pods that are wanted but not created.
        self.waiting: dict[str, Sequence[Pod]] = {}
        self.over_quota: set[str] = set()
        # Why the pods of a workload are refused, where that shows only on making one.
        self.refused: dict[str, str] = {}
        self._world = world
        self._record = record
        self._seed = seed
        self._created: Counter[str] = Counter()
        self._factories: dict[Workload, PodFactory] = {}
        self._ledgers: dict[str, QuotaLedger] = {}

    def reconcile(self, workload: Workload) -> bool:
        """Let a controller act until it has to wait for the scheduler. True if it is at rest."""
        self.waiting.pop(workload.id, None)
        self.over_quota.discard(workload.id)
        if workload.id in self.cluster.barred:
            return False
        acted = False
        try:
            while self._carry_out(plan := self.plan(workload), workload):
                acted = True
            if plan.waiting and plan.blocker:
                reason = f"not created until {plan.blocker.name} is {_awaited(plan.blocker)}"
                self._hold_back(plan.waiting, workload, reason)
        except (RefusedError, QuantityError) as error:
            self.refused[workload.id] = str(error)
            return False
        return not acted and workload.id not in self.waiting

    def plan(self, workload: Workload) -> Plan:
        rolls = workload.id in self.rolling
        eligible, habitable = self._daemon_nodes(workload) if workload.per_node else ([], set())
        return workload.controller.plan(
            Situation(
                workload=workload,
                pods=list(self._world.pods_of(workload.id).values()),
                created=self._created[workload.id],
                eligible_nodes=eligible,
                habitable_nodes=habitable,
                rolls=rolls,
                trims=rolls or workload.id in self.trimming,
                seed=self._seed,
            )
        )

    def note_gone(self, pod: Pod) -> None:
        if ledger := self._ledgers.get(pod.namespace):
            ledger.refund(pod)

    def switch_to(self, cluster: Cluster) -> list[str]:
        """Go on with other objects, and return the workloads that this disturbs."""
        earlier, self.cluster = self.cluster.workloads, cluster
        self._factories.clear()
        self._ledgers.clear()
        disturbed = set(self.waiting)
        for id_, workload in cluster.workloads.items():
            before = earlier.get(id_)
            if before is None or before.revision != workload.revision:
                self.rolling.add(id_)
            elif before.controller != workload.controller:
                self.trimming.add(id_)
            else:
                continue
            disturbed.add(id_)
        return sorted(disturbed)

    def _carry_out(self, plan: Plan, workload: Workload) -> bool:
        """Whether anything changed."""
        for pod in plan.delete:
            outdated = workload.id in self.rolling and pod.revision != workload.revision
            self._record(Event(Happening.DELETED, pod, "outdated" if outdated else "surplus"))
        ledger = self._ledger(workload.namespace) if plan.create else None
        for index, member in enumerate(plan.create):
            pod = self._factory(workload).make(member)
            if ledger and (objection := ledger.objection(pod)):
                self.over_quota.add(workload.id)
                self._hold_back(
                    self._all_missing(plan.create[index:], workload), workload, objection
                )
                return bool(plan.delete)
            if ledger:
                ledger.charge(pod)
            self._created[workload.id] += 1
            if pod.node:
                pod = replace(pod, state=PodState.PLACED)
            self._record(Event(Happening.CREATED, pod))
        return bool(plan.create or plan.delete)

    def _all_missing(self, refused: Sequence[Member], workload: Workload) -> Sequence[Member]:
        """A controller that creates one pod at a time asked only for the first."""
        existing = self._world.pods_of(workload.id)
        roster: Sequence[Member] = getattr(workload.controller, "members", refused)
        return [member for member in roster if member.name not in existing]

    def _hold_back(self, members: Sequence[Member], workload: Workload, reason: str) -> None:
        pods = map(self._factory(workload).make, members)
        self.waiting[workload.id] = [
            replace(pod, state=PodState.WAITING, node=None, message=reason) for pod in pods
        ]

    def _factory(self, workload: Workload) -> PodFactory:
        if workload not in self._factories:
            self._factories[workload] = PodFactory(workload, self.cluster.catalog)
        return self._factories[workload]

    def _ledger(self, namespace: str) -> QuotaLedger | None:
        quotas = self.cluster.catalog.quotas.get(namespace)
        if quotas and namespace not in self._ledgers:
            ids = [
                id_ for id_, each in self.cluster.workloads.items() if each.namespace == namespace
            ]
            pods = (pod for id_ in ids for pod in self._world.pods_of(id_).values())
            self._ledgers[namespace] = QuotaLedger(quotas, pods)
        return self._ledgers.get(namespace)

    def _daemon_nodes(self, workload: Workload) -> tuple[list[str], set[str]]:
        """Where a pod may start; and where one may stay, which NoSchedule does not affect."""
        nodes, sample = self._world.state.nodes, self._factory(workload).sample()
        habitable = nodes.wanted_by(sample.shape)
        if sample.node:
            habitable = habitable & nodes.mask_of([sample.node])
        eligible = habitable & nodes.tolerated_by(sample.shape.spec.tolerations)
        for taint, tainted in nodes.untolerated(sample.shape.spec.tolerations):
            if taint.effect == "NoExecute":
                habitable = habitable & ~tainted
        return [n.name for n in nodes.where(eligible)], {n.name for n in nodes.where(habitable)}


def _awaited(blocker: Pod) -> str:
    return "gone" if blocker.status.terminating else "ready"
