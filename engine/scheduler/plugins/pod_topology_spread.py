"""Keeps the pods that a selector picks even over zones, nodes or any other label."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from podgrid.engine.model.labels import HOSTNAME, ZONE, short_key
from podgrid.engine.model.pod import Pod
from podgrid.engine.model.podspec import SpreadConstraint
from podgrid.engine.model.profile import Profile
from podgrid.engine.model.selectors import Selector
from podgrid.engine.model.shape import PodShape, Spread
from podgrid.engine.scheduler.census import Selection
from podgrid.engine.scheduler.nodes import Mask, NodeTable, Numbers, Positions, Topology, per_table
from podgrid.engine.scheduler.plugin import MAX_SCORE, Failure, Plugin
from podgrid.engine.scheduler.state import ClusterState

_SYSTEM_DEFAULTS = (
    SpreadConstraint(3, HOSTNAME, "ScheduleAnyway"),
    SpreadConstraint(5, ZONE, "ScheduleAnyway"),
)
_MISMATCH = "node(s) didn't match pod topology spread constraints"


def spreads_of(pod: Pod, state: ClusterState, profile: Profile, required: bool) -> list[Spread]:
    """The pod's hard or soft constraints; if it has none of either, the profile's defaults."""
    if pod.shape.spreads:
        return [spread for spread in pod.shape.spreads if spread.required == required]
    listed = profile.spread.defaulting_type == "List"
    defaults = [
        constraint
        for constraint in (profile.spread.default_constraints if listed else _SYSTEM_DEFAULTS)
        if (constraint.when_unsatisfiable == "DoNotSchedule") == required
    ]
    selector = _default_selector(pod, state) if defaults else Selector()
    return [Spread.of(each, selector, ()) for each in defaults if selector.requirements]


def _default_selector(pod: Pod, state: ClusterState) -> Selector:
    selector = pod.owner_selector
    for service in state.catalog.service_selectors.get(pod.namespace, ()):
        if service.matches(pod.labels):
            selector &= service
    return selector


@dataclass(frozen=True, slots=True)
class Tally:
    """One constraint's arithmetic."""

    spread: Spread
    topology: Topology
    # The nodes whose pods count, and the codes of their domains.
    eligible: Mask
    domains: Positions
    # Selected pods by domain code.
    totals: Numbers
    # 1 if the selector picks the pod itself.
    itself: int

    @property
    def minimum(self) -> int:
        if len(self.domains) < max(self.spread.min_domains, 1):
            return 0
        return int(self.totals.take(self.domains).min())

    @property
    def counts(self) -> dict[str, int]:
        return {self.topology.values[code]: int(self.totals[code]) for code in self.domains}


def tally(spread: Spread, keys: Sequence[str], pod: Pod, state: ClusterState) -> Tally:
    """Count on the nodes that carry all of `keys` and pass the constraint's policies."""
    topology = state.nodes.topology(spread.topology_key)
    eligible, domains = _eligible(state.nodes, pod.shape, spread, tuple(keys))
    counts = _selected_per_node(spread, pod, state)
    totals = topology.totals(counts if eligible is state.nodes.all else counts * eligible)
    itself = int(spread.selector is not None and spread.selector.matches(pod.labels))
    return Tally(spread, topology, eligible, domains, totals, itself)


def required_tallies(pod: Pod, state: ClusterState, profile: Profile) -> list[Tally]:
    spreads = spreads_of(pod, state, profile, required=True)
    keys = [spread.topology_key for spread in spreads]
    return [tally(spread, keys, pod, state) for spread in spreads]


def preferred_keys(pod: Pod, spreads: Sequence[Spread], profile: Profile) -> list[str]:
    """The labels that a node needs to be scored. The system defaults make do without."""
    lenient = not pod.shape.spreads and profile.spread.defaulting_type == "System"
    return [] if lenient else [spread.topology_key for spread in spreads]


@per_table
def _eligible(
    nodes: NodeTable, shape: PodShape, spread: Spread, keys: tuple[str, ...]
) -> tuple[Mask, Positions]:
    topology = nodes.topology(spread.topology_key)
    mask = topology.present
    for key in keys:
        mask = mask & nodes.topology(key).present
    if spread.honors_affinity:
        mask = mask & nodes.wanted_by(shape)
    if spread.honors_taints:
        mask = mask & nodes.tolerated_by(shape.spec.tolerations)
    return nodes.all if mask.all() else mask, np.unique(topology.codes[mask])


def _selected_per_node(spread: Spread, pod: Pod, state: ClusterState) -> Numbers:
    selector = spread.selector
    if selector is None:
        return np.zeros(len(state.nodes), dtype=np.int64)
    namespaces = frozenset([pod.namespace])
    if selector.requirements:
        counts = state.census.counts(Selection(namespaces, selector, with_terminating=False))
    else:
        counts = np.zeros(len(state.nodes), dtype=np.int64)
    # Upstream's preemption subtracts every pod that the selector picks, even one never counted.
    for lifted in state.lifted:
        uncounted = lifted.status.terminating or not selector.requirements
        if uncounted and Selection(namespaces, selector).matches(lifted):
            counts = counts - state.nodes.mask_of([lifted.node or ""])
    return counts


class PodTopologySpread(Plugin):
    def filter(self, pod: Pod, state: ClusterState) -> Iterator[Failure]:
        for each in required_tallies(pod, state, self.profile):
            yield from self._failures(each)

    def _failures(self, tally: Tally) -> Iterator[Failure]:
        spread, topology, minimum = tally.spread, tally.topology, tally.minimum
        key = spread.topology_key

        def arithmetic(position: int) -> str:
            code = topology.codes[position]
            count = int(tally.totals[code])
            here = "this node" if key == HOSTNAME else topology.values[code]
            return (
                f"{short_key(key)} spread: {count} in {here} + {tally.itself} − minimum {minimum}"
                f" = {count + tally.itself - minimum} > maxSkew {spread.max_skew}"
            )

        if not topology.complete:
            yield Failure(
                self.name,
                f"{_MISMATCH} (missing required label)",
                ~topology.present,
                lambda _: f"spread needs the label {key}, which the node lacks",
                spread.path,
            )
        crowded = tally.totals > spread.max_skew + minimum - tally.itself
        crowded[-1] = False
        nodes = crowded.take(topology.codes)
        yield Failure(self.name, _MISMATCH, nodes, arithmetic, spread.path, resolvable=True)

    def score(self, pod: Pod, state: ClusterState, nodes: Positions) -> Numbers | None:
        spreads = spreads_of(pod, state, self.profile, required=False)
        if not spreads:
            return None
        keys = preferred_keys(pod, spreads, self.profile)
        labelled = np.ones(len(nodes), dtype=bool)
        for key in keys:
            labelled &= state.nodes.topology(key).present[nodes]
        scores = np.zeros(len(nodes), dtype=np.int64)
        if labelled.any():
            crowding = sum(_crowding(each, keys, pod, state, nodes[labelled]) for each in spreads)
            raw = np.floor(crowding + 0.5).astype(np.int64)
            most = raw.max()
            scores[labelled] = MAX_SCORE * (most + raw.min() - raw) // most if most else MAX_SCORE
        return scores


def _crowding(
    spread: Spread, keys: Sequence[str], pod: Pod, state: ClusterState, nodes: Positions
) -> np.ndarray:
    topology = state.nodes.topology(spread.topology_key)
    if spread.topology_key == HOSTNAME:
        size, counts = len(nodes), _selected_per_node(spread, pod, state)[nodes]
    else:
        codes = topology.codes[nodes]
        size = int(np.count_nonzero(np.bincount(codes)))
        counts = tally(spread, keys, pod, state).totals[codes]
    crowding = counts * math.log(size + 2) + (spread.max_skew - 1)
    return crowding if topology.complete else crowding * topology.present[nodes]
