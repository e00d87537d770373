"""Evictions within disruption budgets: of one pod, or of all the pods on some nodes.

A drain is `kubectl drain --ignore-daemonsets --delete-emptydir-data --force`.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from podgrid_engine.cluster.cluster import Cluster
from podgrid_engine.cluster.pod_store import Event, EventType
from podgrid_engine.cluster.pools.disruption_rules import annotation_hold
from podgrid_engine.cluster.pools.pool import NODE_POOL
from podgrid_engine.model.document import Document, Generated, ObjectKey
from podgrid_engine.model.labels import UNREACHABLE_TAINT, short_key
from podgrid_engine.model.node import Node
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.policies import Budget
from podgrid_engine.model.refusal import Fault, Refusal, Violation
from podgrid_engine.simulation.budgets import EvictionRefusal, eviction_objection, limit_field
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.simulation.reconciler import as_terminating
from podgrid_engine.simulation.simulation import Simulation
from podgrid_engine.simulation.summaries import names, obstacle, sentence, stranded
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.interruption import paced
from podgrid_engine.support.text import counted, listed
from podgrid_engine.whatif.downtime import what_goes_down
from podgrid_engine.whatif.lookup import find_domain, find_node, find_pod_by_name
from podgrid_engine.whatif.taints import cordoned, current, residents, update_nodes

# Every later edit and every proof plays an upgrade again, so it stops here to keep the wait short.
_MOST_NODES_UPGRADED = 1000
_MOST_NODES_NAMED = 5


class StuckDrain(Refusal, frozen=True):
    """A budget or a dead node that is valid, but that keeps pods from leaving in a drain."""


class Evict(Struct, frozen=True):
    """One request to the eviction API. If a budget refuses it, the pod stays."""

    # As `namespace/name`, or only the name.
    pod: str

    @property
    def title(self) -> str:
        return f"Evict {self.pod}"

    def rehearse(self, simulation: Simulation) -> str:
        before, cluster, drained = simulation.result(), simulation.cluster, DrainRecord()
        namespace = cluster.inventory.namespace
        pod = find_pod_by_name(before.store, cluster.workloads, self.pod, namespace)
        if pod.status.mirror:
            raise InputError(f"{pod.key} is a static pod, which only its kubelet can remove")
        if pod.status.terminating:
            return f"{pod.name} is terminating already."
        if objection := eviction_objection(pod, simulation.store, cluster):
            simulation.state.refusals += _refusals([(pod, objection)])
            return f"{pod.name} cannot be evicted, as {objection.reason}."
        evict(simulation, pod, "on request", drained)
        simulation.settle()
        after = simulation.result()
        new = after.events[len(before.events) :]
        placed = (each.pod for each in new if each.what is EventType.PLACED and each.pod)
        landed = next((each.node for each in placed if each.workload == pod.workload), None)
        where = "the same node" if landed == pod.node else landed
        return sentence(
            [
                f"{pod.name} is evicted" + f" from {pod.node}" * bool(pod.node),
                "the node is down, so nothing stops it" * bool(drained.lingering),
                f"its replacement lands on {where}" * bool(landed),
                stranded(before, after),
                *_costs(drained, before, simulation.result()),
            ]
        )


class Drain(Struct, frozen=True):
    node: str

    @property
    def title(self) -> str:
        return f"Drain {self.node}"

    def rehearse(self, simulation: Simulation) -> str:
        node = find_node(simulation.store.state.nodes, self.node)
        return _drain_with_verdict(simulation, [node], self.node)


class DrainDomain(Struct, frozen=True):
    """Every node with a label is cordoned first; then they are drained one by one."""

    key: str
    value: str

    @property
    def title(self) -> str:
        return f"Drain {short_key(self.key)} {self.value}"

    def rehearse(self, simulation: Simulation) -> str:
        nodes = find_domain(simulation.store.state.nodes, self.key, self.value)
        simulation.state.drained_domains |= {(self.key, self.value)}
        subject, known = f"{short_key(self.key)} {self.value}", simulation.store.state.nodes.planned
        verdict = _drain_with_verdict(simulation, nodes, subject)
        now = simulation.store.state.nodes
        launched = (now[now.position[name]] for name in now.planned.keys() - known.keys())
        if refills := sum(node.labels.get(self.key) == self.value for node in launched):
            verdict += (
                f" The autoscaler refills {subject} with {counted(refills, 'new node')}, "
                "which --no-autoscale prevents."
            )
        return verdict


class Upgrade(Struct, frozen=True):
    """Drain and uncordon every node in turn, up to the first that cannot be drained."""

    @property
    def title(self) -> str:
        return "Upgrade every node in turn"

    def rehearse(self, simulation: Simulation) -> str:
        before, drained = simulation.result(), DrainRecord()
        nodes = before.nodes[:_MOST_NODES_UPGRADED]
        gap = ""
        for done, node in enumerate(nodes):
            headline = f"The upgrade sticks at {node.name}, after {counted(done, 'node')}"
            if hold := _karpenter_hold(node, simulation):
                headline += f": Karpenter waits, as {hold}"
                return _stopped(headline, done, before, simulation)
            update_nodes(simulation, [cordoned(node, True)], f"{node.name} is cordoned")
            evict_all(simulation, [node], drained)
            if drained.stuck:
                return _stopped(f"{headline}: {_stuck(drained)}", done, before, simulation)
            simulation.state.returned += tuple(
                _evictable(simulation.cluster, residents(simulation, [node]))
            )
            pending_now = simulation.store.pending
            if not gap and (keys := sorted(pending_now.keys() - before.store.pending.keys())):
                pod = pending_now[keys[0]]
                gap = f"{pod.name} is Pending while {node.name} is out ({obstacle(pod)})"
            update_nodes(simulation, [node], f"{node.name} is back")
            simulation.settle()
        headline = f"The upgrade gets through {counted(len(nodes), 'node')}"
        if len(nodes) < len(before.nodes):
            headline += f" of {len(before.nodes):,} (the rest were not rehearsed)"
            leave_undrained(simulation, before.nodes.names[len(nodes) :])
        return sentence(
            [
                f"{headline} with {counted(len(drained.evicted), 'eviction')}",
                stranded(before, simulation.result()) or gap,
                *_costs(drained, before, simulation.result()),
            ]
        )


def _stopped(headline: str, done: int, before: Placement, simulation: Simulation) -> str:
    """The verdict on an upgrade that gets through only the first `done` nodes."""
    simulation.state.undrained = {**simulation.state.undrained, before.nodes.names[done]: True}
    unreached = leave_undrained(simulation, before.nodes.names[done + 1 :])
    after = simulation.result()
    return sentence([headline, unreached, stranded(before, after), what_goes_down(before, after)])


def leave_undrained(simulation: Simulation, unreached: Sequence[str]) -> str:
    """Note the nodes that a what-if stops short of, and give a clause that names them."""
    simulation.state.undrained = dict.fromkeys(unreached, False) | dict(simulation.state.undrained)
    return f"it never reaches {listed(unreached, _MOST_NODES_NAMED)}" if unreached else ""


def left_to_evict(placement: Placement) -> dict[str, list[Pod]]:
    """The nodes that were to be drained and are not, each with the pods that have yet to go."""
    names = placement.nodes.names_where(placement.nodes.mask_of(placement.end.undrained))
    return {name: _evictable(placement.cluster, placement.pods_on(name)) for name in names}


def _karpenter_hold(node: Node, simulation: Simulation) -> str:
    """Karpenter upgrades its own nodes, and heeds an annotation that `kubectl drain` ignores."""
    for pool in simulation.cluster.autoscaling.described:
        if pool.kind == NODE_POOL and pool.members.matches(node.labels):
            pods = () if pool.disruption.has_grace_period else residents(simulation, [node])
            return annotation_hold(node, pods)
    return ""


class DrainRecord(Struct):
    evicted: list[Pod] = []
    refused: list[tuple[Pod, EvictionRefusal]] = []
    # Evicted, but with no kubelet to stop them.
    lingering: list[Pod] = []
    flags: set[str] = set()

    @property
    def stuck(self) -> bool:
        return bool(self.refused or self.lingering)


def _drain_with_verdict(simulation: Simulation, nodes: Sequence[Node], subject: str) -> str:
    before, drained = simulation.result(), DrainRecord()
    closed = [cordoned(node, True) for node in paced(nodes, every=200)]
    update_nodes(simulation, closed, f"{subject} is cordoned")
    with simulation.run.many_steps():
        for begun, node in enumerate(nodes, 1):
            evict_all(simulation, [node], drained)
            if drained.stuck:
                headline = f"The drain of {node.name} never ends: {_stuck(drained)}"
                unreached = leave_undrained(simulation, [each.name for each in nodes[begun:]])
                break
        else:
            headline = f"Draining {subject} evicts {counted(len(drained.evicted), 'pod')}"
            unreached = ""
    back = [] if drained.stuck else _evictable(simulation.cluster, residents(simulation, nodes))
    simulation.state.returned += tuple(back)
    return sentence(
        [
            headline,
            unreached,
            stranded(before, simulation.result()),
            f"the cordon does not keep out {names(back)}" if back else "",
            *_costs(drained, before, simulation.result()),
        ]
    )


def _evictable(cluster: Cluster, pods: Iterable[Pod]) -> list[Pod]:
    workloads = cluster.workloads
    return [p for p in pods if not p.status.mirror and workloads[p.workload].kind != "DaemonSet"]


def evict_all(simulation: Simulation, nodes: Sequence[Node], drained: DrainRecord) -> None:
    """Retry refused evictions for as long as the replacements of the others free up budget."""
    found = residents(simulation, nodes)
    drained.flags.update(flag for pod in found for flag in _flags_for(pod, simulation))
    remaining = _evictable(simulation.cluster, found)
    settled, known = False, len(drained.lingering)
    while True:
        refused = []
        for listed_pod in paced(remaining):
            if (pod := current(simulation, listed_pod)) is None:
                continue
            if objection := eviction_objection(pod, simulation.store, simulation.cluster):
                refused.append((pod, objection))
                continue
            evict(simulation, pod, f"{pod.node} is drained", drained)
            simulation.run.pause()
        if settled and len(refused) == len(remaining):
            break
        remaining = simulation.run.in_any_order(pod for pod, _ in refused)
        settled = simulation.run.pause_or_settle()
    drained.refused += refused
    simulation.state.refusals += _refusals(refused)
    _note_undrained(simulation, nodes, [*(pod for pod, _ in refused), *drained.lingering[known:]])
    for node in nodes:
        if lingering := [pod for pod in drained.lingering[known:] if pod.node == node.name]:
            simulation.state.refusals.append(_unstopped(node, lingering, simulation))


def _note_undrained(simulation: Simulation, nodes: Sequence[Node], held: Sequence[Pod]) -> None:
    """Of the nodes that a drain has tried, only those with a pod that is `held` stay undrained."""
    state, tried = simulation.state, {node.name for node in nodes}
    if held or any(name in state.undrained for name in tried):
        others = {name: began for name, began in state.undrained.items() if name not in tried}
        state.undrained = others | {pod.node: True for pod in held if pod.node}


def evict(simulation: Simulation, pod: Pod, note: str, drained: DrainRecord) -> None:
    node = simulation.store.state.nodes.named(pod.node)
    if node and _is_dead(node, simulation):
        simulation.state.reconciler.note_loss(pod)
        simulation.record(Event(EventType.CHANGED, as_terminating(pod), note))
        drained.lingering.append(pod)
    else:
        simulation.remove(pod, EventType.EVICTED, note)
    drained.evicted.append(pod)


def _is_dead(node: Node, simulation: Simulation) -> bool:
    unreachable = any(taint.key == UNREACHABLE_TAINT for taint in node.taints)
    return unreachable or node.name in simulation.state.dead_nodes


def _unstopped(node: Node, pods: Sequence[Pod], simulation: Simulation) -> Refusal:
    key = ObjectKey("", "Node", "", node.name)
    document = simulation.cluster.inventory.documents.get(key)
    message = f"cannot drain {node.name}: the node is down, so nothing stops {names(pods)}"
    violation = Violation(Fault.FORBIDDEN, (), message)
    return StuckDrain(document or Document(key, {}, Generated("rehearsal")), (violation,))


def _flags_for(pod: Pod, simulation: Simulation) -> Iterator[str]:
    kind = simulation.cluster.workloads[pod.workload].kind
    if kind == "DaemonSet":
        yield "--ignore-daemonsets"
    elif not pod.status.mirror:
        if pod.uses_empty_dir:
            yield "--delete-emptydir-data"
        if kind == "Pod":
            yield "--force"


def _refusals(refused: Sequence[tuple[Pod, EvictionRefusal]]) -> Iterator[Refusal]:
    violations: dict[Budget, list[Violation]] = defaultdict(list)
    for pod, (budget, reason) in sorted(refused, key=lambda each: each[0].key):
        path = ("spec", limit_field(budget))
        message = f"cannot evict {pod.name} from {pod.node}: {reason}"
        violations[budget].append(Violation(Fault.FORBIDDEN, path, message))
    return (StuckDrain(budget.document, tuple(each)) for budget, each in violations.items())


def _stuck(drained: DrainRecord) -> str:
    if not drained.refused:
        return f"the node is down, so nothing stops {names(drained.lingering)}"
    _, (_, reason) = min(drained.refused, key=lambda each: each[0].key)
    return f"{names(pod for pod, _ in drained.refused)} cannot be evicted, as {reason}"


def _costs(drained: DrainRecord, before: Placement, after: Placement) -> Iterator[str]:
    workloads = after.workloads
    yield what_goes_down(before, after)
    if lost := [pod for pod in drained.evicted if not workloads[pod.workload].controller.recreates]:
        yield f"nothing brings back {names(lost)}"
    if drained.flags:
        yield f"kubectl drain needs {listed(sorted(drained.flags))}"
