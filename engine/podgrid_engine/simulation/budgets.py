"""The disruption controller's arithmetic, and the eviction API's use of it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.cluster.cluster import Cluster
from podgrid_engine.cluster.pod_store import PodStore
from podgrid_engine.model.pod import Pod, PodState
from podgrid_engine.model.policies import Budget, resolve_count
from podgrid_engine.model.selectors import Selector
from podgrid_engine.model.workload import Controller
from podgrid_engine.multicluster.cluster_set import cluster_set
from podgrid_engine.scheduler.plugins.default_preemption import Allowance
from podgrid_engine.scheduler.queries import PodSelection, QueryIndex
from podgrid_engine.simulation.old_templates import roll_peers
from podgrid_engine.support import shortcuts
from podgrid_engine.support.text import counted, listed
from podgrid_engine.workloads.controllers.argo import RolloutController
from podgrid_engine.workloads.controllers.cloudnative_pg import INSTANCE_ROLE, JOB_ROLE
from podgrid_engine.workloads.controllers.elasticsearch import (
    NodeSetController,
    least_during_scale_down,
)
from podgrid_engine.workloads.controllers.stateful_set import StatefulSetController

# With no scale subresource, they give the controller no total, so it allows nothing.
_UNSCALABLE = frozenset({"DaemonSet", "Job", "CronJob"})


class BudgetStatus(Struct, frozen=True):
    expected: int
    healthy: int
    desired: int
    allowed: int


class EvictionRefusal(NamedTuple):
    budget: Budget
    reason: str


def covered_pods(budget: Budget, store: PodStore, cluster: Cluster) -> list[Pod]:
    return _covered(budget, store.pending.values(), store, cluster)


def _covered(
    budget: Budget, pending: Iterable[Pod], store: PodStore, cluster: Cluster
) -> list[Pod]:
    """`pending` must hold at least the pending pods of the budget's namespace."""
    if budget.selector is None:
        return []
    selection = _selection(budget.namespace, budget.selector)
    uncounted = [*pending, *_strays_in(budget.namespace, store, cluster)]
    return [*store.state.pod_counts.pods(selection), *filter(selection.matches, uncounted)]


def _selection(namespace: str, selector: Selector) -> PodSelection:
    return PodSelection(frozenset([namespace]), selector)


def _strays_in(namespace: str, store: PodStore, cluster: Cluster) -> list[Pod]:
    """The pod counts have no pods on nodes that the input lacks, but a budget counts them."""
    if not cluster.build_record.stray_notes:
        return []
    known = store.state.nodes.position
    return [
        pod
        for workload in cluster.index.in_namespace(namespace)
        for pod in store.pods_of(workload.id).values()
        if pod.node and pod.node not in known
    ]


def budgets_over(pod: Pod, cluster: Cluster) -> tuple[Budget, ...]:
    return tuple(cluster.catalog.budgets_over(pod.namespace, pod.labels))


def limit_field(budget: Budget) -> str:
    return "minAvailable" if budget.max_unavailable is None else "maxUnavailable"


def budget_status(budget: Budget, store: PodStore, cluster: Cluster) -> BudgetStatus:
    if not shortcuts.enabled:
        return _Tally(budget, covered_pods(budget, store, cluster), cluster).of(store)
    return _tallies_of(store, cluster).status(store, budget)


def allowance_in(store: PodStore, cluster: Cluster) -> Allowance:
    """Return a function that says how many pods a budget can spare, until the next event."""
    if not shortcuts.enabled:
        return lambda budget: budget_status(budget, store, cluster).allowed
    return _Allowances(store, cluster).__getitem__


class _Allowances(dict[Budget, int]):
    """A preemption asks about each budget many times, and a dict answers without a call."""

    def __init__(self, store: PodStore, cluster: Cluster) -> None:
        self._store, self._tallies = store, _tallies_of(store, cluster)
        super().__init__(self._tallies.allowances)

    def __missing__(self, budget: Budget) -> int:
        allowed = self[budget] = self._tallies.status(self._store, budget).allowed
        return allowed


def _tallies_of(store: PodStore, cluster: Cluster) -> "_Tallies":
    # The found pods must not refer to their cluster, or neither would be freed.
    memory = {} if store is cluster.found else store.state.memory
    tallies: _Tallies | None = memory.get(_Tallies)
    if tallies is None or tallies.cluster is not cluster:
        tallies = memory[_Tallies] = _Tallies(store, cluster)
    tallies.catch_up(store)
    return tallies


class _Tally:
    """Counts the pods that one budget covers."""

    def __init__(self, budget: Budget, pods: Sequence[Pod], cluster: Cluster) -> None:
        self.budget, self._cluster = budget, cluster
        self._healthy = sum([pod.is_healthy for pod in pods])
        self._by_workload = Counter([pod.workload for pod in pods])
        # The allowance that the input records holds only while the pods are as they were found.
        is_recorded = budget.recorded_allowance is not None
        self._new = len(pods) - sum(map(cluster.found.holds, pods)) if is_recorded else 0

    def follow(self, pod: Pod, change: int) -> None:
        self._healthy += change * pod.is_healthy
        self._by_workload[pod.workload] += change
        self._new += change * (not self._cluster.found.holds(pod))

    def of(self, store: PodStore) -> BudgetStatus:
        budget, cluster = self.budget, self._cluster
        status = _status(budget, self._healthy, self._by_workload, cluster)
        if (least := self._operators_minimum(store)) is not None and least != budget.min_available:
            return replace(status, desired=least, allowed=max(0, status.healthy - least))
        if (
            budget.recorded_allowance is not None
            and not self._new
            and covered_pods(budget, store, cluster) == covered_pods(budget, cluster.found, cluster)
        ):
            status = replace(status, allowed=budget.recorded_allowance)
        return status

    def _operators_minimum(self, store: PodStore) -> int | None:
        """The minAvailable that ECK has set for now, if it depends on the present pods."""
        name, cluster = self.budget.document.key.name, self._cluster
        if not name.endswith("-es-default"):
            return None
        owners = [cluster.workloads[id_] for id_, count in self._by_workload.items() if count]
        node_set = next((e for e in owners if isinstance(e.controller, NodeSetController)), None)
        if node_set is None:
            return None
        group = (*owners, *roll_peers(node_set.id, cluster))
        return least_during_scale_down(name, {e: store.pods_of(e.id).values() for e in group})


class _Tallies:
    """A drain or a preemption asks about the same budgets after each change to a few pods."""

    def __init__(self, store: PodStore, cluster: Cluster) -> None:
        self.cluster = cluster
        self._tallies: dict[Budget, _Tally] = {}
        # Those that have been worked out for the present pods.
        self._statuses: dict[Budget, BudgetStatus] = {}
        self.allowances: dict[Budget, int] = {}
        self._followers: QueryIndex[_Tally] = QueryIndex()
        self._changes = store.log_changes()
        # How many of those have been taken into account.
        self._seen = len(self._changes)
        # By namespace.
        self._pending: dict[str, set[Pod]] = defaultdict(set)
        for pod in store.pending.values():
            self._pending[pod.namespace].add(pod)

    def catch_up(self, store: PodStore) -> None:
        known, counts_strays = store.state.nodes.position, self.cluster.build_record.stray_notes
        changes, self._seen = self._changes[self._seen :], len(self._changes)
        for pod, change in changes:
            if pod.node is None and pod.state is PodState.PENDING:
                pending = self._pending[pod.namespace]
                (pending.add if change > 0 else pending.discard)(pod)
            elif not (pod.node in known or (pod.node and counts_strays)):
                continue
            for tally in self._followers.matching(pod):
                tally.follow(pod, change)
                self._statuses.pop(tally.budget, None)
                self.allowances.pop(tally.budget, None)

    def status(self, store: PodStore, budget: Budget) -> BudgetStatus:
        if status := self._statuses.get(budget):
            return status
        if (tally := self._tallies.get(budget)) is None:
            pods = _covered(budget, self._pending[budget.namespace], store, self.cluster)
            tally = self._tallies[budget] = _Tally(budget, pods, self.cluster)
            if budget.selector is not None:
                self._followers.add(_selection(budget.namespace, budget.selector), tally)
        status = self._statuses[budget] = tally.of(store)
        self.allowances[budget] = status.allowed
        return status


def _status(
    budget: Budget, healthy: int, by_workload: Mapping[str, int], cluster: Cluster
) -> BudgetStatus:
    expected = sum(by_workload.values())
    if not isinstance(budget.min_available, int):
        owners = [cluster.workloads[id_] for id_, count in by_workload.items() if count]
        expected = sum(_scale_of(each.controller) for each in owners if each.kind != "Pod")
        if any(each.kind in _UNSCALABLE for each in owners):
            expected = 0
    if budget.max_unavailable is not None:
        desired = max(0, expected - resolve_count(budget.max_unavailable, expected, round_up=True))
    elif budget.min_available is not None:
        desired = resolve_count(budget.min_available, expected, round_up=True)
    else:
        desired = expected = 0
    allowed = max(0, healthy - desired) if expected else 0
    return BudgetStatus(expected, healthy, desired, allowed)


def _scale_of(controller: Controller) -> int:
    """What the scale subresource says."""
    if isinstance(controller, RolloutController):
        return controller.spec_replicas
    return controller.replicas or 0


def eviction_objection(pod: Pod, store: PodStore, cluster: Cluster) -> EvictionRefusal | None:
    if pod.status.terminating or pod.status.phase == "Pending" or pod.node is None:
        return None
    budgets = budgets_over(pod, cluster)
    # A drain evicts the delegate in the other cluster, which the source's budgets do not select.
    if not budgets or cluster_set(cluster).chooses_cluster(pod):
        return None
    budget, names = budgets[0], listed(each.document.key.name for each in budgets)
    if len(budgets) > 1:
        return EvictionRefusal(budget, f"a pod may have only one disruption budget, not {names}")
    status = budget_status(budget, store, cluster)
    spare = budget.always_evicts_unhealthy or status.healthy >= status.desired > 0
    if peers := _peers_in_any_role(pod, budget, store, cluster):
        if _switches_over_at_once(pod, peers, store):
            return None
        # The roles of a Pending instance are settled, so the budget's own count is right.
        is_spare = status.allowed and all(each.is_healthy or not each.node for each in peers)
        if not (is_spare or all(each.is_healthy for each in peers)):
            return EvictionRefusal(
                budget, f"the disruption budget {names} waits for an instance that is down"
            )
        # The operator promotes a standby once they are all on nodes that take pods.
        homes = (store.state.nodes.named(each.node) for each in peers)
        if all(node and not node.unschedulable for node in homes):
            return None
    if status.allowed or (spare and not pod.status.ready):
        return None
    if not status.desired:
        return EvictionRefusal(
            budget, f"the disruption budget {names} finds no replica count to go by"
        )
    wanted = counted(status.desired, "healthy pod")
    return EvictionRefusal(
        budget, f"the disruption budget {names} needs {wanted} and has {status.healthy:,}"
    )


def _switches_over_at_once(pod: Pod, peers: list[Pod], store: PodStore) -> bool:
    """With an instance Pending, CloudNativePG moves the primary without waiting for it.

    It does wait for an instance whose setup Job is Pending.
    """
    homes = (store.state.nodes.named(each.node) for each in peers if each.is_healthy)
    return (
        pod.labels.get(INSTANCE_ROLE) == "primary"
        and any(each.node is None and JOB_ROLE not in each.as_scheduled.labels for each in peers)
        and any(node and not node.unschedulable for node in homes)
    )


def _peers_in_any_role(pod: Pod, budget: Budget, store: PodStore, cluster: Cluster) -> list[Pod]:
    """The other instances, if the budget goes by a role that the operator can move among them.

    The role moves only once the pod is gone here, so such budgets let one instance be down.
    """
    controller = cluster.workloads[pod.workload].controller
    keys = {each.key for each in budget.selector.requirements} if budget.selector else set()
    if not (
        isinstance(controller, StatefulSetController)
        and controller.role_label in keys
        and pod.is_healthy
    ):
        return []
    return [each for each in store.pods_of(pod.workload).values() if each.name != pod.name]
