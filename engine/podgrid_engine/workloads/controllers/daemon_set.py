"""One pod on every suitable node."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from podgrid_engine.model.chance import lot
from podgrid_engine.model.labels import Labels
from podgrid_engine.model.pod import Pod, active_pods
from podgrid_engine.model.podspec import Toleration
from podgrid_engine.model.policies import resolve_count
from podgrid_engine.model.workload import DesiredPod, ObservedState, SyncPlan
from podgrid_engine.workloads.controllers.owned_pods import OwnedPods
from podgrid_engine.workloads.controllers.replica_set import RollingUpdate


def daemon_tolerations(host_network: bool) -> tuple[Toleration, ...]:
    """What the controller adds, so that its pods outlast a node's troubles."""
    troubles = ["disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"]
    effects = dict.fromkeys(["not-ready", "unreachable"], "NoExecute") | dict.fromkeys(
        [*troubles, "network-unavailable"] if host_network else troubles, "NoSchedule"
    )
    return tuple(
        Toleration(f"node.kubernetes.io/{name}", "Exists", effect=effect)
        for name, effect in effects.items()
    )


class DaemonSetController(Struct, frozen=True, kw_only=True):
    # None leaves running pods on their old template.
    strategy: RollingUpdate | None
    labels: Labels = {}
    replicas: None = None
    recreates: bool = True

    def plan(self, observed: ObservedState) -> SyncPlan:
        owned = OwnedPods.of(observed)
        if not observed.rolls:
            served = {pod.node or node_of(pod) for pod in owned}
            bare = [node for node in observed.eligible_nodes if node not in served]
            unwanted = observed.trims and served - observed.habitable_nodes
            evicted = _evicted(observed) if unwanted else ()
            return SyncPlan(create=self._members(bare, observed), delete=evicted)
        coverage = UnsettledNodes.of(owned, observed)
        surge, unavailable = self.bounds(len(coverage.eligible))
        names_on = coverage.in_play(surge or unavailable)
        nodes = {
            node: active_pods(map(owned.by_name.__getitem__, names))
            for node, names in names_on.items()
        }
        bare = sorted(
            node
            for node, pods in nodes.items()
            if node in coverage.eligible and not (pods if surge else names_on[node])
        )
        if any(pods and node not in observed.habitable_nodes for node, pods in nodes.items()):
            return SyncPlan(create=self._members(bare, observed), delete=_evicted(observed))
        if bare or self.strategy is None:
            return SyncPlan(create=self._members(bare, observed))
        if surge:
            return self._surge(surge, nodes, coverage.eligible, observed)
        old = [pods[0] for pods in nodes.values() if pods and observed.is_outdated(pods[0])]
        down = sum(len(pods) != 1 or not pods[0].is_healthy for pods in nodes.values())
        broken = [pod for pod in old if not pod.is_healthy]
        sound = [pod for pod in old if pod.is_healthy]
        return SyncPlan(delete=broken + sound[: max(0, unavailable - down)])

    def bounds(self, nodes: int) -> tuple[int, int]:
        """Return on how many nodes a second pod may run, and on how many there may be none."""
        if self.strategy is None:
            return 0, 0
        surge = resolve_count(self.strategy.max_surge, nodes, round_up=True)
        unavailable = resolve_count(self.strategy.max_unavailable, nodes, round_up=True)
        return surge, unavailable if surge or unavailable else 1

    def _surge(
        self, surge: int, nodes: dict[str, list[Pod]], eligible: set[str], observed: ObservedState
    ) -> SyncPlan:
        replaced: list[Pod] = []
        urgent: list[str] = []
        due: list[str] = []
        for node, pods in nodes.items():
            old = [pod for pod in pods if observed.is_outdated(pod)]
            new = [pod for pod in pods if not observed.is_outdated(pod)]
            if old and not new and node not in eligible:
                replaced += [pod for pod in old if pod.is_healthy]
            elif old and not new:
                (due if old[0].is_healthy else urgent).append(node)
            elif old and (new[0].is_healthy or not old[0].is_healthy):
                replaced += old
            elif old:
                surge -= 1
        return SyncPlan(
            create=self._members(urgent + due[: max(surge, 0)], observed), delete=replaced
        )

    def _members(self, nodes: Sequence[str], observed: ObservedState) -> list[DesiredPod]:
        workload, unused_name = observed.workload, OwnedPods.of(observed).namer()
        members = []
        for ordinal, node in enumerate(nodes, observed.created):
            name = unused_name(workload.name, workload.id, workload.revision, node)
            members.append(DesiredPod(name, ordinal, self.labels, pinned_to=node))
        return members


def _evicted(observed: ObservedState) -> list[Pod]:
    """The pods on nodes where none may stay."""
    on_node: dict[str, list[Pod]] = defaultdict(list)
    for pod in observed.pods:
        if (node := node_of(pod) or "") not in observed.habitable_nodes:
            on_node[node].append(pod)
    return [pod for pods in on_node.values() for pod in active_pods(pods)]


def node_of(pod: Pod) -> str | None:
    """Its node, or the one that it waits for."""
    if pod.node:
        return pod.node
    terms = pod.shape.node_terms
    pins = (name for term in terms for pin in term.match_fields for name in pin.values)
    return next(pins, None)


class UnsettledNodes:
    """Tracks nodes that need work. A settled node is eligible and has one pod, a healthy one."""

    def __init__(self, owned: OwnedPods, observed: ObservedState) -> None:
        self.eligible = set(observed.eligible_nodes)
        self._outdated = owned.outdated
        self._dice = observed.seed, observed.workload.id
        self._node_of = {pod.name: node_of(pod) or "" for pod in owned}
        self._names_on: dict[str, list[str]] = defaultdict(list)
        for name, node in self._node_of.items():
            self._names_on[node].append(name)
        self._unhealthy = owned.unhealthy
        self._unsettled: set[str] = set()
        # The settled nodes whose pod is outdated, each after its turn.
        self._due: list[tuple[int, str]] = []
        # Nodes whose pods have changed since they were last sorted.
        self._stale = self.eligible.union(self._names_on)

    @staticmethod
    def of(owned: OwnedPods, observed: ObservedState) -> "UnsettledNodes":
        if not isinstance(owned.follower, UnsettledNodes):
            owned.follower = UnsettledNodes(owned, observed)
        return owned.follower

    def follow(self, name: str, pod: Pod | None) -> None:
        if (earlier := self._node_of.pop(name, None)) is not None:
            self._names_on[earlier].remove(name)
            self._stale.add(earlier)
        if pod:
            node = self._node_of[name] = node_of(pod) or ""
            self._names_on[node].append(name)
            self._stale.add(node)

    def in_play(self, most_due: int) -> dict[str, list[str]]:
        """The names of the pods on the unsettled nodes and on the next due ones, in turn."""
        for node in self._stale:
            self._sort(node)
        self._stale.clear()
        turns = sorted([*map(self._turn, self._unsettled), *self._due[:most_due]])
        return {node: self._names_on[node] for _, node in turns}

    def _turn(self, node: str) -> tuple[int, str]:
        """Upstream goes through a map, so the order is luck."""
        return lot(*self._dice, node), node

    def _sort(self, node: str) -> None:
        names, turn, eligible = self._names_on[node], self._turn(node), node in self.eligible
        at = bisect_left(self._due, turn)
        if self._due[at : at + 1] == [turn]:
            del self._due[at]
        self._unsettled.discard(node)
        if eligible and len(names) == 1 and names[0] not in self._unhealthy:
            if names[0] in self._outdated:
                insort(self._due, turn)
        elif eligible or names:
            self._unsettled.add(node)
