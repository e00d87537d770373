"""Tries layouts with the real filters until one meets the bounds, or the work allowed is done."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from podgrid_engine.analysis.worst_case.bounds import (
    Bound,
    CountedDomains,
    Even,
    node_room,
    upper_bounds,
)
from podgrid_engine.analysis.worst_case.search_state import SearchState
from podgrid_engine.model.pod import Pod
from podgrid_engine.scheduler.columns import Topology
from podgrid_engine.scheduler.nodes import Mask, Numbers, Positions
from podgrid_engine.scheduler.plugins.pod_topology_spread import required_spread_counts
from podgrid_engine.support.lazy import lazy

# Counted in layouts looked at, not in seconds, so that every machine gives the same answer.
_MOST_STEPS = 1500
_NODES_TO_A_STEP = 500
_MOST_REPLICAS_TO_BACKTRACK = 200


class Search:
    def __init__(
        self, layout_state: SearchState, limits: Sequence[Bound], domains: CountedDomains
    ) -> None:
        self._layout_state, self._limits, self._domains = layout_state, limits, domains
        self._steps = _MOST_STEPS // (1 + len(domains.codes) // _NODES_TO_A_STEP)
        self._spreads = [limit for limit in limits if isinstance(limit, Even)]
        # The most that a layout has put in one domain, and that layout.
        self.reached = 0
        self.layout: list[Pod] = []

    def run(self) -> int:
        """The most that any layout could put in one domain."""
        bounds = upper_bounds(self._layout_state, self._limits, self._domains)
        self._fill(self._domains.codes == bounds.argmax())
        if bounds.max() <= self.reached:
            return self.reached
        targets = self._unlike_domains(bounds)
        for target in targets[1:]:
            if bounds[target] > self.reached and self._steps > 0:
                self._fill(self._domains.codes == target)
        for target in targets:
            if bounds[target] > self.reached and not self._exhaust(target):
                return max(self.reached, int(bounds[target]))
        return self.reached

    def _fill(self, inside: Mask) -> None:
        """Finish the current layout greedily, and keep it if it is the worst yet."""
        layout_state, before = self._layout_state, len(self._layout_state.moves)
        while move := self._best_move(inside):
            layout_state.put(*move)
            self._steps -= 1
        most = int(self._domains.totals(layout_state.own).max())
        if most > self.reached:
            self.reached, self.layout = most, [move.pod for move in layout_state.moves]
        while len(layout_state.moves) > before:
            layout_state.take_back()

    def _best_move(self, inside: Mask) -> tuple[int, int] | None:
        for sort in self._next_sorts(inside):
            feasible = np.flatnonzero(self._layout_state.feasible(sort))
            if len(feasible):
                return sort, int(feasible[self._reluctance(feasible, inside).argmin()])
        return None

    def _next_sorts(self, inside: Mask) -> list[int]:
        sorts = self._layout_state.sorts
        return sorted(
            self._layout_state.next_sorts(), key=lambda s: not sorts[s].open[inside].any()
        )

    def _reluctance(self, nodes: Positions, inside: Mask) -> Numbers:
        """Inside first; then where the spreads count least, which soonest lets more inside."""
        crowding = self._layout_state.own[nodes]
        for spread in self._spreads:
            crowding = crowding + spread.counts(self._layout_state)[spread.topology.codes[nodes]]
        reluctance: Numbers = crowding + ~inside[nodes] * (crowding.max() + 1)
        return reluctance

    def _exhaust(self, target: int) -> bool:
        """Try every layout that could put more in one domain. False if the work ran out."""
        layout_state, inside = self._layout_state, self._domains.codes == target
        if len(layout_state.pods) > _MOST_REPLICAS_TO_BACKTRACK:
            return False
        likeness = self._likeness * 2 + inside
        seen: set[object] = set()

        def explore() -> bool:
            if layout_state.own[inside].sum() > self.reached:
                self._fill(inside)
            self._steps -= 1
            bound = upper_bounds(layout_state, self._limits, self._domains)[target]
            if bound <= self.reached:
                return True
            loads = self._loads()
            for move in self._moves(inside, likeness, loads):
                if self._steps <= 0:
                    return False
                layout_state.put(*move)
                contents = sorted((likeness[at], load) for at, load in self._loads().items())
                key = (*contents, layout_state.reservations())
                finished = key in seen or explore()
                seen.add(key)
                layout_state.take_back()
                if not finished or bound <= self.reached:
                    return finished
            return True

        return explore()

    def _loads(self) -> dict[int, tuple[int, ...]]:
        """The sorts of the replicas on each node that has any."""
        loads: dict[int, tuple[int, ...]] = defaultdict(tuple)
        for move in sorted(self._layout_state.moves, key=lambda move: move.sort):
            loads[move.position] += (move.sort,)
        return loads

    def _moves(
        self, inside: Mask, likeness: Numbers, loads: dict[int, tuple[int, ...]]
    ) -> Iterator[tuple[int, int]]:
        """One move for each set of nodes that are alike, and hold alike replicas."""
        for sort in self._next_sorts(inside):
            feasible = np.flatnonzero(self._layout_state.feasible(sort))
            if not len(feasible):
                continue
            tried = set()
            for at in feasible[self._reluctance(feasible, inside).argsort(kind="stable")].tolist():
                if (look := (likeness[at], loads.get(at))) not in tried:
                    tried.add(look)
                    yield sort, at

    def _unlike_domains(self, bounds: Numbers) -> list[int]:
        """One of each set of domains whose nodes are alike, the highest bound first."""
        members = defaultdict(list)
        for code, look in zip(self._domains.codes.tolist(), self._likeness.tolist(), strict=True):
            members[code].append(look)
        unlike: dict[Hashable, int] = {}
        for code in np.argsort(-bounds, kind="stable").tolist():
            unlike.setdefault(tuple(sorted(members[code])), code)
        return list(unlike.values())

    @lazy
    def _likeness(self) -> Numbers:
        """Equal for two nodes only if swapping them changes no filter's answer."""
        layout_state, pod = self._layout_state, self._layout_state.pods[0]
        nodes = layout_state.state.nodes
        if not layout_state.is_plain:
            return np.arange(len(nodes))
        traits: list[Numbers | Mask | Positions] = [
            node_room(layout_state, self._limits, self._domains)
        ]
        traits += [sort.open for sort in layout_state.sorts]
        for spread_counts in required_spread_counts(
            pod, layout_state.state, layout_state.framework.profile
        ):
            counted = spread_counts.totals[spread_counts.topology.codes]
            traits += [_company(spread_counts.topology), spread_counts.eligible, counted]
        traits += [_company(nodes.topology(t.topology_key)) for t in pod.shape.terms if t.required]
        return np.unique(np.column_stack(traits), axis=0, return_inverse=True)[1].ravel()


def _company(topology: Topology) -> Positions:
    """A node's domain, which is of no account if the node is alone in it."""
    alone = topology.present & (np.bincount(topology.codes)[topology.codes] == 1)
    return np.where(alone, -1, topology.codes)
