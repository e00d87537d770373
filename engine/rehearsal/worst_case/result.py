"""The worst case as a number, a layout and a sentence."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from msgspec import structs

from podgrid.engine.cluster.world import Event, Happening
from podgrid.engine.model.labels import BETA_ZONE, HOSTNAME, ZONE, short_key
from podgrid.engine.model.pod import Pod, PodState, cluster_of
from podgrid.engine.placement.placement import Placement
from podgrid.engine.rehearsal.anew import fresh_replicas, world_without
from podgrid.engine.rehearsal.clusters.catalog import election_of
from podgrid.engine.rehearsal.clusters.state import FleetState
from podgrid.engine.rehearsal.clusters.targets import SOURCE
from podgrid.engine.rehearsal.worst_case.board import Board
from podgrid.engine.rehearsal.worst_case.limits import Domains, Limit, limits_of, upper_bounds
from podgrid.engine.rehearsal.worst_case.search import Search
from podgrid.engine.scheduler.cycle import Scheduler
from podgrid.engine.scheduler.nodes import NodeTable, Positions, per_table
from podgrid.engine.session import Session
from podgrid.engine.text import counted, listed

_NOT_IN_THIS_LAYOUT = "no node is left for it in this layout"


@dataclass(frozen=True)
class WorstCase:
    # No layout puts more replicas in one domain. If `exact`, the one in `nodes` puts as many.
    most: int
    exact: bool
    # What allows no more; None if nothing keeps the replicas apart.
    rule: str | None
    verdict: str
    # Whether it is proved that, under any load, no layout is worse than an even one.
    guaranteed: bool = False
    # The worst layout found, in order of arrival.
    pods: Sequence[Pod] = field(default=(), repr=False, compare=False)

    @property
    def nodes(self) -> Sequence[str]:
        return [pod.node for pod in self.pods if pod.node]


def worst_case(session: Session, workload_id: str, key: str) -> WorstCase:
    """Over every choice among feasible nodes, when the workload is created anew.

    Under the hostname key each node is a domain. Under any other, the nodes that lack it make one.
    """
    placement = session.placement
    workload, where = placement.workloads[workload_id], in_one(key)
    if workload.per_node:
        return _fixed(placement, placement.placed(workload_id), key, where, "one pod to a node")
    replicas = fresh_replicas(placement, workload_id)
    if not replicas.pods or not placement.nodes:
        return WorstCase(0, True, None, "It has no replica to place.")
    if all(pod.node for pod in replicas.pods):
        return _fixed(placement, replicas.pods, key, where, "nodeName")
    total = len(replicas.pods)
    if election_of(workload, placement.cluster.catalog) or cluster_of(workload.namespace):
        return WorstCase(total, False, None, "Unknown: its pods can run in another cluster.")
    framework = Scheduler(placement.cluster.catalog).framework(replicas.pods[0])
    if framework is None:
        return WorstCase(total, False, None, "Unknown: podgrid does not model its scheduler.")
    state = world_without(placement, workload_id).state
    if isinstance(state, FleetState):
        state = state.views.members[SOURCE]
    return _searched(Board(state, framework, replicas), _domain_codes(state.nodes, key), where)


def _searched(board: Board, codes: Positions, where: str) -> WorstCase:
    domains = Domains(codes, np.logical_or.reduce([sort.open for sort in board.sorts]))
    limits = limits_of(board, domains)
    search = Search(board, limits, domains)
    most, total = search.run(), len(board.pods)
    if not most:
        return WorstCase(0, True, None, "No node can take a replica.")
    binding = _binding(board, limits, domains, most)
    rule = listed(each.name for each in binding) if binding else "its hard rules together"
    unloaded = Domains(codes, np.logical_or.reduce([sort.suited for sort in board.sorts]))
    even = most <= -(-total // np.count_nonzero(unloaded.totals(unloaded.open)))
    lasts = all(each.lasting for each in binding) and (
        np.array_equal(domains.open, unloaded.open) or _lasting_bound(board, unloaded) <= most
    )
    guaranteed = bool(even and lasts and most < total)
    share = f"{most} of {total} replicas {where}"
    if guaranteed:
        verdict = f"Guaranteed by {rule}: at most {share}."
    elif most > search.reached:
        verdict = (
            f"Only a bound: at most {share}; the search was cut short, "
            f"having found a layout with {search.reached}."
        )
    elif total == 1:
        verdict = "It has a single replica."
    elif most == total:
        verdict = f"Not guaranteed: the hard rules allow all {total} replicas {where}."
    elif even:
        verdict = f"Not guaranteed: at most {share} by {rule}, but only under today's load."
    else:
        verdict = f"Not guaranteed: the hard rules allow {share}; more is barred by {rule}."
    named = rule if most < total else None
    return WorstCase(most, most == search.reached, named, verdict, guaranteed, search.layout)


def worst_placement(session: Session, workload_id: str, worst: WorstCase) -> Placement:
    """The session's placement, with one workload in its worst layout."""
    placement = session.placement
    if placement.workloads[workload_id].per_node or not worst.pods:
        return placement
    placed = {pod.name for pod in worst.pods}
    events = []
    for pod in worst.pods:
        created = structs.replace(pod, node=None, state=PodState.PENDING)
        events += [Event(Happening.CREATED, created), Event(Happening.PLACED, pod)]
    events += [
        Event(
            Happening.CREATED,
            structs.replace(pod, state=PodState.PENDING, message=_NOT_IN_THIS_LAYOUT),
        )
        for pod in fresh_replicas(placement, workload_id).pods
        if pod.name not in placed
    ]
    start = world_without(placement, workload_id)
    world = start.fork()
    for event in events:
        world.apply(event)
    waiting = {id_: pods for id_, pods in placement.waiting.items() if id_ != workload_id}
    return replace(placement, start=start, events=events, world=world, waiting=waiting, stages=())


def in_one(key: str) -> str:
    """As in "2 replicas in one zone"."""
    if key == HOSTNAME:
        return "on one node"
    word = short_key(ZONE if key == BETA_ZONE else key)
    return f"in one domain of {key}" if word == key else f"in one {word}"


@per_table
def _domain_codes(nodes: NodeTable, key: str) -> Positions:
    if key == HOSTNAME:
        return np.arange(len(nodes))
    if key in (ZONE, BETA_ZONE):
        return np.unique([node.zone for node in nodes], return_inverse=True)[1]
    return nodes.topology(key).codes


def _fixed(placement: Placement, pods: Sequence[Pod], key: str, where: str, rule: str) -> WorstCase:
    """For pods whose nodes the scheduler does not choose."""
    codes, position = _domain_codes(placement.nodes, key), placement.nodes.position
    counts = Counter(codes[position[pod.node]] for pod in pods if pod.node in position)
    most = max(counts.values(), default=0)
    verdict = f"Fixed by {rule}: {most} of {counted(len(pods), 'pod')} {where}."
    return WorstCase(most, True, rule, verdict, pods=pods)


def _binding(board: Board, limits: Sequence[Limit], domains: Domains, most: int) -> list[Limit]:
    """As few limits as prove `most`. If it took the search to, all that rule anything out."""

    def bound(some: Sequence[Limit]) -> int:
        return int(upper_bounds(board, some, domains).max())

    total, kept = len(board.pods), list(limits)
    if bound(kept) > most:
        room = domains.open * total
        return [each for each in kept if each.lasting or (each.on_nodes(board, room) < room).any()]
    for limit in reversed(limits):
        if bound(others := [each for each in kept if each is not limit]) <= most:
            kept = others
    return kept


def _lasting_bound(board: Board, unloaded: Domains) -> int:
    lasting = [each for each in limits_of(board, unloaded) if each.lasting]
    return int(upper_bounds(board, lasting, unloaded).max())
