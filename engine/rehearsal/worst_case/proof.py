"""The most replicas that one cluster can put in a domain, and which rule says so."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from podgrid.engine.model.labels import BETA_ZONE, HOSTNAME, ZONE
from podgrid.engine.model.node import Node
from podgrid.engine.model.pod import Pod
from podgrid.engine.rehearsal.worst_case.arenas import Arena
from podgrid.engine.rehearsal.worst_case.board import Board
from podgrid.engine.rehearsal.worst_case.limits import Domains, Limit, limits_of, upper_bounds
from podgrid.engine.rehearsal.worst_case.search import Search
from podgrid.engine.scheduler.nodes import NodeTable, Positions, per_table
from podgrid.engine.text import listed


@dataclass(frozen=True)
class Proof:
    """About one cluster, were it to get as many replicas as it can take."""

    most: int
    # The most that a layout was found for, and that layout.
    reached: int
    layout: Sequence[Pod]
    rule: str
    # Whether `most` holds under any load.
    lasts: bool
    # The bound once an autoscaler has added nodes; 0 if none can.
    with_growth: int
    # The domains that suit the replicas, whatever their load.
    domains: frozenset[str | None]
    rationed: bool


def prove(arena: Arena, key: str) -> Proof:
    board, nodes = arena.board, arena.board.state.nodes
    codes = domain_codes(nodes, key)
    domains = Domains(codes, np.logical_or.reduce([sort.open for sort in board.sorts]))
    unloaded = _unloaded(board, codes)
    limits = limits_of(board, domains)
    search = Search(board, limits, domains)
    most = search.run()
    binding = _binding(board, limits, domains, most) if most else []
    rule = listed(each.name for each in binding) if binding else "its hard rules together"
    lasts = all(each.lasting for each in binding) and (
        np.array_equal(domains.open, unloaded.open) or _lasting_bound(board, unloaded) <= most
    )
    grown = _grown_bound(arena, unloaded, key) if unloaded.open.any() and arena.growth else 0
    usable = np.flatnonzero(unloaded.open)
    samples = usable[np.unique(codes[usable], return_index=True)[1]].tolist()
    names = frozenset(_domain_of(nodes[at], key) for at in samples)
    return Proof(most, search.reached, search.layout, rule, lasts, grown, names, arena.rationed)


def _grown_bound(arena: Arena, unloaded: Domains, key: str) -> int:
    board, more_nodes = arena.board, key != HOSTNAME
    bound = _lasting_bound(board, unloaded, more_nodes=more_nodes)
    # A spread does not count a domain until its first node has started.
    if early := board.without_planned_nodes():
        suited = _unloaded(early, domain_codes(early.state.nodes, key))
        if suited.open.any():
            bound = max(bound, _lasting_bound(early, suited, more_nodes=more_nodes))
            board, unloaded = early, suited
    singles = [each for each in limits_of(board, unloaded) if each.one_to_a_node]
    return min(bound, int(upper_bounds(board, singles, unloaded).max()) + arena.growth)


@per_table
def domain_codes(nodes: NodeTable, key: str) -> Positions:
    if key == HOSTNAME:
        return np.arange(len(nodes))
    if key in (ZONE, BETA_ZONE):
        return np.unique([node.zone for node in nodes], return_inverse=True)[1]
    return nodes.topology(key).codes


def _domain_of(node: Node, key: str) -> str | None:
    if key == HOSTNAME:
        return node.name
    return node.zone if key in (ZONE, BETA_ZONE) else node.labels.get(key)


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


def _unloaded(board: Board, codes: Positions) -> Domains:
    return Domains(codes, np.logical_or.reduce([sort.suited for sort in board.sorts]))


def _lasting_bound(board: Board, unloaded: Domains, *, more_nodes: bool = False) -> int:
    limits = limits_of(board, unloaded)
    lasting = [each for each in limits if each.lasting and not (more_nodes and each.per_node)]
    return int(upper_bounds(board, lasting, unloaded).max())
