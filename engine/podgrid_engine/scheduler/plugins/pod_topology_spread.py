"""Keeps the pods that a selector picks even over zones, nodes or any other label."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial, reduce

import numpy as np
from msgspec import Struct

from podgrid_engine.model.labels import HOSTNAME, ZONE, short_key
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.podspec import SpreadConstraint, Toleration
from podgrid_engine.model.profile import Profile
from podgrid_engine.model.selectors import NodeSelector, Selector
from podgrid_engine.model.shape import PodShape, Spread
from podgrid_engine.scheduler.columns import Domains, Topology
from podgrid_engine.scheduler.nodes import Mask, NodeTable, Numbers, Positions
from podgrid_engine.scheduler.plugin import Failure, Plugin, Shortcut
from podgrid_engine.scheduler.queries import PodSelection
from podgrid_engine.scheduler.scoring import MAX_SCORE, Relative, highest, lowest
from podgrid_engine.scheduler.state import ClusterState
from podgrid_engine.support.memo import memo
from podgrid_engine.support.text import counted

_SYSTEM_DEFAULTS = (
    SpreadConstraint(3, HOSTNAME, "ScheduleAnyway"),
    SpreadConstraint(5, ZONE, "ScheduleAnyway"),
)
_MISMATCH = "node(s) didn't match pod topology spread constraints"
# Over so many domains, plain Python is quicker than numpy.
_FEW_DOMAINS = 8
# Arithmetic on numbers below this is looked up, which takes numpy a fraction of the time.
_TABLE_LENGTH = 512
_HALF = np.array(0.5)


def spreads_of(pod: Pod, state: ClusterState, profile: Profile, required: bool) -> Sequence[Spread]:
    """The pod's hard or soft constraints; if it has none of either, the profile's defaults."""
    if pod.shape.spreads:
        return [spread for spread in pod.shape.spreads if spread.required == required]
    is_listed = profile.spread.defaulting_type == "List"
    if required and not is_listed:
        return []
    selectors = pod.owner_selector, *state.catalog.services_over(pod.namespace, pod.labels)
    if not is_listed:
        return _system_spreads(selectors)
    spreads = _default_spreads(profile.spread.default_constraints, selectors)
    return [spread for spread in spreads if spread.required == required]


def _default_spreads(
    defaults: Sequence[SpreadConstraint], selectors: Sequence[Selector]
) -> list[Spread]:
    """They count the pods that the pod's owner and all its Services select."""
    selector = reduce(Selector.__and__, selectors)
    return [Spread.of(each, selector, ()) for each in defaults if selector.requirements]


_system_spreads = lru_cache(maxsize=1024)(partial(_default_spreads, _SYSTEM_DEFAULTS))


class SpreadCounts(Struct, frozen=True):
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
        return _minimum(self.spread, self.totals, self.domains)

    @property
    def counts(self) -> dict[str, int]:
        return {self.topology.values[code]: int(self.totals[code]) for code in self.domains}

    def objection(self, position: int) -> str:
        """Say why the constraint keeps the pod off the node at a position."""
        spread, code = self.spread, self.topology.codes[position]
        by_node, noun = spread.topology_key == HOSTNAME, short_key(spread.topology_key)
        here = "this node" if by_node else self.topology.values[code]
        lead = f"{noun} spread: {here} {'would have' if self.itself else 'has'}"
        skew = int(self.totals[code]) + self.itself - self.minimum
        if len(self.domains) < max(spread.min_domains, 1):
            return (
                f"{lead} {counted(skew, 'pod')}; the rule allows {spread.max_skew} until there are "
                f"{counted(max(spread.min_domains, 1), 'node' if by_node else noun)} (minDomains)"
            )
        emptiest = self.topology.values[self.domains[self.totals[self.domains].argmin()]]
        other = "the emptiest node" if by_node else emptiest
        return f"{lead} {skew:,} more than {other}; the rule allows {spread.max_skew}"


def _minimum(spread: Spread, totals: Numbers, domains: Positions) -> int:
    return lowest(totals[domains]) if len(domains) >= max(spread.min_domains, 1) else 0


@lru_cache(maxsize=1024)
def _counted_pods(namespace: str, selector: Selector) -> PodSelection:
    """Looking a query up is much quicker if it is the very object that was filed."""
    return PodSelection(frozenset([namespace]), selector, with_terminating=False)


class _Count:
    """The pods that one constraint selects, as they are whenever it is asked."""

    def __init__(self, spread: Spread, keys: Sequence[str], pod: Pod, state: ClusterState) -> None:
        self.spread, self._state = spread, state
        self._nodes, self._shape, self._keys = state.nodes, pod.shape, tuple(keys)
        self.domains = spread_domains(self._nodes, self._shape, spread, self._keys)
        self.topology = self.domains.topology
        selector = spread.selector
        self._itself = int(selector is not None and selector.matches(pod.labels))
        self._selection = None
        if selector and selector.requirements:
            self._selection = _counted_pods(pod.namespace, selector)
        # Upstream's preemption subtracts every pod that the selector picks, even one never counted.
        self._overdrawn: Sequence[str] = ()
        if state.lifted and selector:
            picked = PodSelection(frozenset([pod.namespace]), selector)
            self._overdrawn = [
                each.node or ""
                for each in filter(picked.matches, state.lifted)
                if each.status.terminating or not self._selection
            ]

    def per_node(self) -> Numbers:
        state, selection = self._state, self._selection
        counts = state.pod_counts.counts(selection) if selection else np.zeros_like(state.pod_count)
        for node in self._overdrawn:
            counts = counts - state.nodes.mask_of([node])
        return counts

    def totals(self) -> Numbers:
        if self.spread.honors_taints and self._nodes is not self._state.nodes:
            self._nodes = self._state.nodes
            self.domains = spread_domains(self._nodes, self._shape, self.spread, self._keys)
        if self._selection and not self._overdrawn:
            return self._state.pod_counts.totals(self._selection, self.domains)
        return self.domains.totals(self.per_node())

    def spread_counts(self) -> SpreadCounts:
        totals, domains = self.totals().copy(), self.domains
        return SpreadCounts(
            self.spread, self.topology, domains.members, domains.codes, totals, self._itself
        )

    def crowded(self) -> Mask:
        """The nodes on which the pod would exceed the skew."""
        spread, totals = self.spread, self.totals()
        if len(totals) > _FEW_DOMAINS:
            most = spread.max_skew + _minimum(spread, totals, self.domains.codes) - self._itself
            crowded = totals > most
            crowded[-1] = False
            return crowded.take(self.topology.codes)
        counts, codes = totals.tolist(), self.domains.codes.tolist()
        has_enough = codes and len(codes) >= spread.min_domains
        least = min(map(counts.__getitem__, codes)) if has_enough else 0
        most = spread.max_skew + least - self._itself
        return self.topology.nodes_in(tuple(map(most.__lt__, counts[:-1])))

    def crowding(self, nodes: Positions) -> np.ndarray:
        topology = self.topology
        if self.spread.topology_key == HOSTNAME:
            size, counts = len(nodes), self.per_node()[nodes]
        else:
            codes = topology.codes[nodes]
            size, counts = len(np.bincount(codes).nonzero()[0]), self.totals()[codes]
        try:
            crowding = _crowding_by_count(size, self.spread.max_skew)[counts]
        except IndexError:
            crowding = _crowding(counts, size, self.spread.max_skew)
        return crowding if topology.complete else crowding * topology.present[nodes]


def _crowding(counts: Numbers, size: int, max_skew: int) -> np.ndarray:
    return counts * math.log(size + 2) + (max_skew - 1.0)


@lru_cache(maxsize=512)
def _crowding_by_count(size: int, max_skew: int) -> np.ndarray:
    return _crowding(np.arange(_TABLE_LENGTH), size, max_skew)


def _normalised(raw: Numbers, least: int, most: int) -> Numbers:
    return MAX_SCORE * (most + least - raw) // most if most else raw + MAX_SCORE


@lru_cache(maxsize=1024)
def _normalised_by_raw(least: int, most: int) -> Numbers:
    return _normalised(np.arange(most + 1), least, most)


def spread_counts(
    spread: Spread, keys: Sequence[str], pod: Pod, state: ClusterState
) -> SpreadCounts:
    """Count on the nodes that carry all of `keys` and pass the constraint's policies."""
    return _Count(spread, keys, pod, state).spread_counts()


def written_spread_counts(spread: Spread, pod: Pod, state: ClusterState) -> SpreadCounts:
    """Count the matching pods in each domain, for one of the pod's own constraints."""
    keys = [each.topology_key for each in pod.shape.spreads if each.required == spread.required]
    return spread_counts(spread, keys, pod, state)


def _required_counts(pod: Pod, state: ClusterState, profile: Profile) -> list[_Count]:
    spreads = spreads_of(pod, state, profile, required=True)
    keys = [spread.topology_key for spread in spreads]
    return [_Count(spread, keys, pod, state) for spread in spreads]


def required_spread_counts(pod: Pod, state: ClusterState, profile: Profile) -> list[SpreadCounts]:
    return [each.spread_counts() for each in _required_counts(pod, state, profile)]


def preferred_keys(pod: Pod, spreads: Sequence[Spread], profile: Profile) -> list[str]:
    """The labels that a node needs to be scored. The system defaults make do without."""
    lenient = not pod.shape.spreads and profile.spread.defaulting_type == "System"
    return [] if lenient else [spread.topology_key for spread in spreads]


def spread_domains(
    nodes: NodeTable, shape: PodShape, spread: Spread, keys: tuple[str, ...]
) -> Domains:
    """The domains that a constraint counts, among the nodes that carry all of `keys`."""
    rules = (shape.node_selector, shape.node_affinity) if spread.honors_affinity else None
    tolerations = shape.spec.tolerations if spread.honors_taints else None
    return _domains_passing(nodes, spread.topology_key, keys, rules, tolerations)


@memo
def _domains_passing(
    nodes: NodeTable,
    own_key: str,
    keys: tuple[str, ...],
    rules: tuple[Selector, NodeSelector | None] | None,
    tolerations: tuple[Toleration, ...] | None,
) -> Domains:
    """It is remembered by the rules, so that alike workloads and their edits share one result."""
    topology = nodes.topology(own_key)
    mask = topology.present
    for key in keys:
        mask = mask & nodes.topology(key).present
    if rules is not None:
        mask = mask & nodes.passing(*rules)
    if tolerations is not None:
        mask = mask & nodes.tolerated_by(tolerations)
    whole = np.count_nonzero(mask) == np.count_nonzero(topology.present)
    return nodes.domains(own_key) if whole else Domains(topology, mask)


class PodTopologySpread(Plugin):
    shortcuts = Shortcut.ALL

    def filter(self, pod: Pod, state: ClusterState) -> Iterator[Failure]:
        for each in _required_counts(pod, state, self.profile):
            yield from self._failures(each)

    def rivals(self, pod: Pod, state: ClusterState) -> Iterator[PodSelection]:
        for spread in spreads_of(pod, state, self.profile, required=True):
            if spread.selector is not None:
                yield PodSelection(frozenset([pod.namespace]), spread.selector)

    def _failures(self, selected: _Count) -> Iterator[Failure]:
        spread, topology, counts = selected.spread, selected.topology, selected.spread_counts()
        key = spread.topology_key

        if not topology.complete:
            yield Failure(
                self.name,
                f"{_MISMATCH} (missing required label)",
                ~topology.present,
                lambda _: f"spread needs the label {key}, which the node lacks",
                spread.path,
            )
        yield Failure(
            self.name,
            _MISMATCH,
            selected.crowded(),
            counts.objection,
            spread.path,
            resolvable=True,
            recompute=selected.crowded,
        )

    def score(self, pod: Pod, state: ClusterState) -> Relative | None:
        spreads = spreads_of(pod, state, self.profile, required=False)
        if not spreads:
            return None
        keys = preferred_keys(pod, spreads, self.profile)
        first, *others = (_Count(each, keys, pod, state) for each in spreads)
        topologies = [state.nodes.topology(key) for key in keys]
        labels_held = [each.present for each in topologies if not each.complete]

        def among_labelled(nodes: Positions) -> Numbers:
            crowding = first.crowding(nodes)
            for each in others:
                crowding += each.crowding(nodes)
            raw: Numbers = (crowding + _HALF).astype(np.int64)
            least, most = lowest(raw), highest(raw)
            if most < _TABLE_LENGTH:
                return _normalised_by_raw(least, most)[raw]
            return _normalised(raw, least, most)

        def among_all(nodes: Positions) -> Numbers:
            labelled = np.all([each[nodes] for each in labels_held], axis=0)
            scores = np.zeros(len(nodes), dtype=np.int64)
            if labelled.any():
                scores[labelled] = among_labelled(nodes[labelled])
            return scores

        return Relative(among_all if labels_held else among_labelled)
