"""One pod on every suitable node."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from podgrid.engine.model.chance import lot
from podgrid.engine.model.labels import Labels
from podgrid.engine.model.pod import Pod, active_pods
from podgrid.engine.model.podspec import Toleration
from podgrid.engine.model.policies import resolve_count
from podgrid.engine.model.workload import Member, Plan, Situation
from podgrid.engine.workloads.controllers.pool import RollingUpdate, unused_name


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


def node_of(pod: Pod) -> str | None:
    """Its node, or the one that it waits for."""
    if pod.node:
        return pod.node
    terms = pod.shape.node_terms
    pins = (name for term in terms for pin in term.match_fields for name in pin.values)
    return next(pins, None)


def update_order(nodes: Iterable[str], situation: Situation) -> list[str]:
    """Upstream goes through a map, so the order is luck."""
    seed, workload = situation.seed, situation.workload.id
    return sorted(nodes, key=lambda node: lot(seed, workload, node))


@dataclass(frozen=True, kw_only=True)
class Daemon:
    # None leaves running pods on their old template.
    strategy: RollingUpdate | None
    labels: Labels = field(default_factory=dict)
    replicas: None = None
    recreates: bool = True

    def plan(self, situation: Situation) -> Plan:
        served = set(map(node_of, situation.pods))
        if not (situation.rolls or (situation.trims and served - situation.habitable_nodes)):
            bare = [node for node in situation.eligible_nodes if node not in served]
            return Plan(create=self._members(bare, situation) if bare else ())
        on_node: dict[str, list[Pod]] = defaultdict(list)
        for pod in situation.pods:
            on_node[node_of(pod) or ""].append(pod)
        evicted = [
            pod
            for node, pods in on_node.items()
            if situation.trims and node not in situation.habitable_nodes
            for pod in active_pods(pods)
        ]
        surge, unavailable = self.bounds(len(situation.eligible_nodes))
        bare = [
            node
            for node in situation.eligible_nodes
            if node not in on_node or (surge and situation.rolls and not active_pods(on_node[node]))
        ]
        if evicted or bare:
            return Plan(create=self._members(bare, situation), delete=evicted)
        if self.strategy is None or not situation.rolls:
            return Plan()
        nodes = {node: active_pods(on_node[node]) for node in update_order(on_node, situation)}
        if surge:
            return self._surge(surge, nodes, situation)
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

    def _surge(self, surge: int, nodes: dict[str, list[Pod]], situation: Situation) -> Plan:
        eligible = set(situation.eligible_nodes)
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
        workload = situation.workload
        taken = {pod.name for pod in situation.pods}
        members = []
        for ordinal, node in enumerate(nodes, situation.created):
            name = unused_name(workload.name, taken, workload.id, workload.revision, node)
            members.append(Member(name, ordinal, self.labels, pinned_to=node))
        return members
