"""Plays the outages that a cluster must survive, and tells a lack of room from other obstacles."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

from podgrid_engine.model.pod import Pod
from podgrid_engine.planning.size.demand import belongs_to_node
from podgrid_engine.planning.size.result import Survive
from podgrid_engine.scheduler.cycle import Scheduler
from podgrid_engine.scheduler.nodes import Mask, NodeTable
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.simulation.simulation import resume
from podgrid_engine.whatif.downtime import cannot_serve
from podgrid_engine.whatif.outage import fail_nodes

# Each outage costs time in proportion to the whole cluster, so past this the fullest nodes stand
# for the others of their type and zone.
_NODE_OUTAGE_EFFORT = 20_000
_PLAYED: WeakKeyDictionary[Placement, dict[tuple[str, Survive | None], Placement]] = (
    WeakKeyDictionary()
)


class PlayedLoss(NamedTuple):
    # The zone or node that fails.
    subject: str
    after: Placement


def subjects(placement: Placement, survive: Survive | None) -> Sequence[str]:
    """The zones or nodes whose loss is played."""
    zones = sorted({node.zone for node in placement.nodes} - {""})
    return zones if survive == "zone" else _tried(placement, survive)


def losses(placement: Placement, survive: Survive | None) -> Iterator[PlayedLoss]:
    for subject in subjects(placement, survive):
        yield PlayedLoss(subject, after_loss(placement, subject, survive))


def after_loss(placement: Placement, subject: str, survive: Survive | None) -> Placement:
    """Outages are the slowest part of a plan, so none is played twice."""
    played = _PLAYED.setdefault(placement, {})
    if (subject, survive) not in played:
        lost = [n for n in placement.nodes if subject == (n.zone if survive == "zone" else n.name)]
        simulation = resume(placement)
        fail_nodes(simulation, lost, subject)
        played[subject, survive] = simulation.result()
    return played[subject, survive]


def tries_every_node(placement: Placement) -> bool:
    return len(placement.nodes) ** 2 <= _NODE_OUTAGE_EFFORT


def _tried(placement: Placement, survive: Survive | None) -> Sequence[str]:
    nodes = placement.nodes
    if survive is None or tries_every_node(placement):
        return nodes.names if survive else ()
    requested = placement.store.state.requested("cpu")
    seen: Counter[tuple[str, str]] = Counter()
    turns = []
    for at in sorted(range(len(nodes)), key=lambda at: -int(requested[at])):
        seen[kind := (nodes[at].instance_type, nodes[at].zone)] += 1
        turns.append((seen[kind], nodes.names[at]))
    return [name for _, name in sorted(turns)[: max(3, _NODE_OUTAGE_EFFORT // len(nodes))]]


def pending_in(placement: Placement) -> Counter[str]:
    """By workload, the pods without a node. Those of a dead node's DaemonSets do not count."""
    pods = placement.store.pending.values()
    dead = bool(placement.end.dead_nodes)
    return Counter(p.workload for p in pods if not (dead and belongs_to_node(p, placement)))


def newly_exposed(before: Placement, after: Placement, loss: Survive) -> list[str]:
    """The titles of the workloads that one such loss takes down afterwards, but not before."""

    def goes_down(placement: Placement, id_: str) -> bool:
        homes = (placement.nodes.named(pod.node) for pod in placement.placed(id_) if pod.is_healthy)
        counts = Counter(node.zone if loss == "zone" else node.name for node in homes if node)
        left = counts.total() - max(counts.values(), default=0)
        return cannot_serve(placement.workloads[id_], left)

    changed = (after.workloads[id_] for id_ in sorted(after.store.differing_from(before.store)))
    return [
        each.title
        for each in changed
        if not each.per_node and goes_down(after, each.id) and not goes_down(before, each.id)
    ]


def shortages(placement: Placement, kinds: NodeTable, usable: Mask) -> Iterator[tuple[Pod, Mask]]:
    """Pending pods that one more node would take, largest first, and the kinds that would do."""
    pods = {pod.workload: pod for pod in placement.store.pending.values()}
    if not pods:
        return
    old = placement.store.state
    state = old.with_nodes(NodeTable([*old.nodes, *kinds.where(usable)]), old.residents())
    scheduler = Scheduler(state.catalog)
    for pod in sorted(pods.values(), key=lambda each: -each.shape.requests.get("cpu", 0)):
        if not belongs_to_node(pod, placement) and (framework := scheduler.framework(pod)):
            fits = state.nodes.all
            for failure in framework.failures(pod, state):
                fits = fits & ~failure.nodes
            if (helping := kinds.mask_of(state.nodes.names_where(fits))).any():
                yield pod, helping
