"""One pod on every suitable node."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from podgrid.engine.model.labels import Labels
from podgrid.engine.model.pod import Pod, active_pods
from podgrid.engine.model.podspec import Toleration
from podgrid.engine.model.policies import resolve_count
from podgrid.engine.model.workload import Member, Plan, Situation
from podgrid.engine.workloads.controllers.coverage import Coverage, node_of
from podgrid.engine.workloads.controllers.crew import Crew
from podgrid.engine.workloads.controllers.pool import RollingUpdate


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


@dataclass(frozen=True, kw_only=True)
class Daemon:
    # None leaves running pods on their old template.
    strategy: RollingUpdate | None
    labels: Labels = field(default_factory=dict)
    replicas: None = None
    recreates: bool = True

    def plan(self, situation: Situation) -> Plan:
        crew = Crew.of(situation)
        if not situation.rolls:
            served = {pod.node or node_of(pod) for pod in crew}
            bare = [node for node in situation.eligible_nodes if node not in served]
            unwanted = situation.trims and served - situation.habitable_nodes
            evicted = _evicted(situation) if unwanted else ()
            return Plan(create=self._members(bare, situation), delete=evicted)
        coverage = Coverage.of(crew, situation)
        surge, unavailable = self.bounds(len(coverage.eligible))
        names_on = coverage.in_play(surge or unavailable)
        nodes = {
            node: active_pods(map(crew.by_name.__getitem__, names))
            for node, names in names_on.items()
        }
        bare = sorted(
            node
            for node, pods in nodes.items()
            if node in coverage.eligible and not (pods if surge else names_on[node])
        )
        if any(pods and node not in situation.habitable_nodes for node, pods in nodes.items()):
            return Plan(create=self._members(bare, situation), delete=_evicted(situation))
        if bare or self.strategy is None:
            return Plan(create=self._members(bare, situation))
        if surge:
            return self._surge(surge, nodes, coverage.eligible, situation)
        old = [pods[0] for pods in nodes.values() if pods and situation.is_outdated(pods[0])]
        down = sum(len(pods) != 1 or not pods[0].is_healthy for pods in nodes.values())
        broken = [pod for pod in old if not pod.is_healthy]
        sound = [pod for pod in old if pod.is_healthy]
        return Plan(delete=broken + sound[: max(0, unavailable - down)])

    def bounds(self, nodes: int) -> tuple[int, int]:
        """On how many nodes a second pod may run, and on how many none."""
        if self.strategy is None:
            return 0, 0
        surge = resolve_count(self.strategy.max_surge, nodes, round_up=True)
        unavailable = resolve_count(self.strategy.max_unavailable, nodes, round_up=True)
        return surge, unavailable if surge or unavailable else 1

    def _surge(
        self, surge: int, nodes: dict[str, list[Pod]], eligible: set[str], situation: Situation
    ) -> Plan:
        replaced: list[Pod] = []
        urgent: list[str] = []
        due: list[str] = []
        for node, pods in nodes.items():
            old = [pod for pod in pods if situation.is_outdated(pod)]
            new = [pod for pod in pods if not situation.is_outdated(pod)]
            if old and not new and node not in eligible:
                replaced += [pod for pod in old if pod.is_healthy]
            elif old and not new:
                (due if old[0].is_healthy else urgent).append(node)
            elif old and (new[0].is_healthy or not old[0].is_healthy):
                replaced += old
            elif old:
                surge -= 1
        return Plan(create=self._members(urgent + due[: max(surge, 0)], situation), delete=replaced)

    def _members(self, nodes: Sequence[str], situation: Situation) -> list[Member]:
        workload, unused_name = situation.workload, Crew.of(situation).namer()
        members = []
        for ordinal, node in enumerate(nodes, situation.created):
            name = unused_name(workload.name, workload.id, workload.revision, node)
            members.append(Member(name, ordinal, self.labels, pinned_to=node))
        return members


def _evicted(situation: Situation) -> list[Pod]:
    """The pods on nodes where none may stay."""
    on_node: dict[str, list[Pod]] = defaultdict(list)
    for pod in situation.pods:
        if (node := node_of(pod) or "") not in situation.habitable_nodes:
            on_node[node].append(pod)
    return [pod for pods in on_node.values() for pod in active_pods(pods)]
