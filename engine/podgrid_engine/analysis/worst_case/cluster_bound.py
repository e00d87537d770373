"""The most replicas that one cluster can put in a domain, and which rule says so."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from podgrid_engine.analysis.domains import domain_codes
from podgrid_engine.analysis.worst_case.bounds import Bound, CountedDomains, limits_of, upper_bounds
from podgrid_engine.analysis.worst_case.candidates import CandidateCluster
from podgrid_engine.analysis.worst_case.ceiling import unloaded_domains
from podgrid_engine.analysis.worst_case.search import Search
from podgrid_engine.analysis.worst_case.search_state import SearchState
from podgrid_engine.model.labels import BETA_ZONE, HOSTNAME, ZONE
from podgrid_engine.model.node import Node
from podgrid_engine.model.pod import Pod
from podgrid_engine.scheduler.nodes import NodeTable
from podgrid_engine.support.memo import memo
from podgrid_engine.support.text import listed

_MOST_REMEMBERED = 32


class ClusterBound(Struct, frozen=True):
    """About one cluster, were it to get as many replicas as it can take."""

    most: int
    # The most that a layout was found for, and that layout.
    reached: int
    layout: Sequence[Pod]
    rule: str
    # The domains that suit the replicas, whatever their load.
    domains: frozenset[str | None]


def prove(candidate: CandidateCluster, key: str, searches: bool) -> ClusterBound:
    layout_state, nodes = candidate.layout_state, candidate.layout_state.state.nodes
    codes = domain_codes(nodes, key)
    domains = CountedDomains(
        codes, np.logical_or.reduce([sort.open for sort in layout_state.sorts])
    )
    limits = limits_of(layout_state, domains)
    search = Search(layout_state, limits, domains)
    most = search.run() if searches else int(upper_bounds(layout_state, limits, domains).max())
    binding = _binding(layout_state, limits, domains, most) if most else []
    rule = rule_of([each.name for each in binding])
    names = _domain_names(
        nodes, key, np.packbits(unloaded_domains(layout_state, key).open).tobytes()
    )
    return ClusterBound(most, search.reached, search.layout, rule, names)


def rule_of(names: Sequence[str]) -> str:
    """Words for the limits that prove a bound."""
    return listed(names) if names else "its hard rules together"


def _domain_names(nodes: NodeTable, key: str, packed: bytes) -> frozenset[str | None]:
    """The domains of some nodes, given as a packed mask. Most workloads may use the same ones."""
    latest = _latest_names(nodes, key)
    if (names := latest.get(packed)) is None:
        if len(latest) >= _MOST_REMEMBERED:
            latest.clear()
        usable = np.flatnonzero(np.unpackbits(np.frombuffer(packed, np.uint8)))
        samples = usable[np.unique(domain_codes(nodes, key)[usable], return_index=True)[1]]
        names = latest[packed] = frozenset(_domain_of(nodes[at], key) for at in samples.tolist())
    return names


@memo
def _latest_names(nodes: NodeTable, key: str) -> dict[bytes, frozenset[str | None]]:
    return {}


def _domain_of(node: Node, key: str) -> str | None:
    if key == HOSTNAME:
        return node.name
    return node.zone if key in (ZONE, BETA_ZONE) else node.labels.get(key)


def _binding(
    layout_state: SearchState, limits: Sequence[Bound], domains: CountedDomains, most: int
) -> list[Bound]:
    """As few limits as prove `most`. If it took the search to, all that rule anything out."""

    def bound(some: Sequence[Bound]) -> int:
        return int(upper_bounds(layout_state, some, domains).max())

    total, kept = len(layout_state.pods), list(limits)
    if bound(kept) > most:
        room = domains.open * total
        return [
            each
            for each in kept
            if each.lasting or (each.on_nodes(layout_state, room) < room).any()
        ]
    for limit in reversed(limits):
        if bound(others := [each for each in kept if each is not limit]) <= most:
            kept = others
    return kept
