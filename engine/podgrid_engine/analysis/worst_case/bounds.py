"""What each hard rule proves about the replicas in a domain, without trying any layout."""

from collections.abc import Iterator, Sequence

import numpy as np

from podgrid_engine.analysis.worst_case.search_state import SearchState
from podgrid_engine.model.labels import HOSTNAME, short_key
from podgrid_engine.model.selectors import Selector
from podgrid_engine.model.storage import NO_PROVISIONER, Volume
from podgrid_engine.scheduler.columns import Topology
from podgrid_engine.scheduler.nodes import Mask, Numbers, Positions
from podgrid_engine.scheduler.plugins.inter_pod_affinity import InterPodAffinity, selection_of
from podgrid_engine.scheduler.plugins.node_ports import NodePorts
from podgrid_engine.scheduler.plugins.pod_topology_spread import (
    PodTopologySpread,
    SpreadCounts,
    required_spread_counts,
)
from podgrid_engine.scheduler.plugins.volume_binding import VolumeBinding
from podgrid_engine.scheduler.plugins.volume_restrictions import VolumeRestrictions
from podgrid_engine.support.interruption import checkpoint
from podgrid_engine.support.lazy import lazy

VOLUME_PLACES = "the place of its volumes"


def spread_name(key: str) -> str:
    return f"the required {short_key(key)} spread"


class CountedDomains:
    """The domains in which replicas are counted. Every node is in one."""

    def __init__(self, codes: Positions, open_nodes: Mask) -> None:
        self.codes = codes
        self.open = open_nodes
        self.size = int(codes.max()) + 1

    def totals(self, counts: Numbers | Mask) -> Numbers:
        return _sums(self.codes, counts, self.size)


def _sums(codes: Positions, counts: Numbers | Mask, size: int) -> Numbers:
    return np.bincount(codes, counts, size).astype(np.int64)


class Bound:
    """Both answers count further replicas, and neither is ever too low."""

    name: str
    # Whether it holds however the load on the nodes changes.
    lasting = True
    # Whether it binds each node alone, so that more nodes in a domain take more replicas.
    per_node = False
    # Whether it lets no node take a second replica, a new node included.
    one_to_a_node = False

    def on_nodes(self, layout_state: SearchState, room: Numbers) -> Numbers:
        """`room` for each node, lowered by this rule."""
        return room

    def in_domains(self, layout_state: SearchState, room: Numbers, most: Numbers) -> Numbers:
        """`most` for each domain, lowered by this rule."""
        return most


class PerNode(Bound):
    per_node = True

    def __init__(self, name: str, capacity: Numbers | int, *, lasting: bool) -> None:
        self.name, self.lasting, self._capacity = name, lasting, capacity
        self.one_to_a_node = isinstance(capacity, int) and capacity == 1

    def on_nodes(self, layout_state: SearchState, room: Numbers) -> Numbers:
        return np.minimum(room, np.maximum(self._capacity - layout_state.own, 0))


class Reach(Bound):
    """Replicas that each have nodes of their own, as where volumes hold them."""

    def __init__(
        self, layout_state: SearchState, domains: CountedDomains, reaches: Sequence[Mask]
    ) -> None:
        held = any(pod.claims for pod in layout_state.pods)
        self.name = VOLUME_PLACES if held else "each replica's own node rule"
        self._reaches = np.array([domains.totals(each) > 0 for each in reaches])

    def in_domains(self, layout_state: SearchState, room: Numbers, most: Numbers) -> Numbers:
        lowered: Numbers = np.minimum(most, np.array(layout_state.left) @ self._reaches)
        return lowered


class _FreeVolumes(Bound):
    """Each replica takes one of some volumes, and nothing makes more."""

    name = "the number of free volumes"
    lasting = False

    def __init__(self, reaches: Sequence[Mask], domains: CountedDomains) -> None:
        self._domains = domains
        self._on_node = sum(reaches, np.zeros(len(domains.codes), dtype=np.int64))
        reached = (domains.totals(each) > 0 for each in reaches)
        self._in_domain = sum(reached, np.zeros(domains.size, dtype=np.int64))

    def on_nodes(self, layout_state: SearchState, room: Numbers) -> Numbers:
        return np.minimum(room, self._on_node - layout_state.own)

    def in_domains(self, layout_state: SearchState, room: Numbers, most: Numbers) -> Numbers:
        return np.minimum(most, self._in_domain - self._domains.totals(layout_state.own))


class _ByTopology(Bound):
    """A rule whose key divides the nodes in its own way. A cell is where the two ways overlap."""

    def __init__(
        self, key: str, selector: Selector, topology: Topology, domains: CountedDomains
    ) -> None:
        self.key, self.selector, self.topology = key, selector, topology
        self._domains, self.per_node = domains, key == HOSTNAME

    @lazy
    def _cells(self) -> tuple[Positions, Positions, Positions]:
        """The cell of each open node; and the domain and the rule's own code of each cell."""
        width = len(self.topology.values) + 1
        pairs = (self._domains.codes * width + self.topology.codes)[self._domains.open]
        cells, of_node = np.unique(pairs, return_inverse=True)
        return of_node, cells // width, cells % width

    def _by_cell(self, room: Numbers) -> Numbers:
        of_node, domain, _ = self._cells
        return _sums(of_node, room[self._domains.open], len(domain))

    def _by_domain(self, by_cell: Numbers) -> Numbers:
        return _sums(self._cells[1], by_cell, self._domains.size)


class _WithVacancies(_ByTopology):
    """Each of the rule's own domains takes a fixed number of replicas."""

    def _vacancies(self, layout_state: SearchState) -> Numbers:
        raise NotImplementedError

    def on_nodes(self, layout_state: SearchState, room: Numbers) -> Numbers:
        return np.minimum(room, self._vacancies(layout_state)[self.topology.codes])

    def in_domains(self, layout_state: SearchState, room: Numbers, most: Numbers) -> Numbers:
        fitting = np.minimum(self._by_cell(room), self._vacancies(layout_state)[self._cells[2]])
        return np.minimum(most, self._by_domain(fitting))


class Apart(_WithVacancies):
    def __init__(
        self, key: str, selector: Selector, topology: Topology, domains: CountedDomains
    ) -> None:
        super().__init__(key, selector, topology, domains)
        self.name = f"the required {short_key(key)} anti-affinity"
        self.one_to_a_node = self.per_node

    def _vacancies(self, layout_state: SearchState) -> Numbers:
        vacancies = 1 - self.topology.totals(layout_state.own)
        vacancies[-1] = len(layout_state.pods)
        return vacancies


class Capped(_WithVacancies):
    """What is left of another rule once pods have come and gone."""

    def __init__(self, rule: _ByTopology, domains: CountedDomains, capacity: Numbers) -> None:
        super().__init__(rule.key, rule.selector, rule.topology, domains)
        self.name, self.one_to_a_node, self._capacity = rule.name, rule.one_to_a_node, capacity

    def _vacancies(self, layout_state: SearchState) -> Numbers:
        return self._capacity - self.topology.totals(layout_state.own)


class Even(_ByTopology):
    """A domain may rise only maxSkew above the minimum, and raising that takes replicas."""

    def __init__(self, spread_counts: SpreadCounts, domains: CountedDomains) -> None:
        assert spread_counts.spread.selector
        super().__init__(
            spread_counts.spread.topology_key,
            spread_counts.spread.selector,
            spread_counts.topology,
            domains,
        )
        self.name = spread_name(self.key)
        self.spread_counts = spread_counts

    def counts(self, layout_state: SearchState) -> Numbers:
        return self.spread_counts.totals + self.topology.totals(layout_state.own)

    def _minimums(self, layout_state: SearchState, room: Numbers, counts: Numbers) -> range:
        """What the minimum can be when a further replica arrives."""
        eligible = self.spread_counts.domains
        if len(eligible) < max(self.spread_counts.spread.min_domains, 1):
            return range(1)
        rising = np.sort(counts[eligible])
        by_room = (counts + self.topology.totals(room))[eligible].min()
        spare = max(0, sum(layout_state.left) - 1)
        by_replicas = ((spare + rising.cumsum()) // np.arange(1, len(rising) + 1)).min()
        return range(rising[0], min(by_room, by_replicas) + 1)

    def _vacancies(self, minimum: int, counts: Numbers) -> Numbers:
        return np.maximum(minimum + self.spread_counts.spread.max_skew - counts, 0)

    def on_nodes(self, layout_state: SearchState, room: Numbers) -> Numbers:
        counts = self.counts(layout_state)
        highest = self._minimums(layout_state, room, counts)[-1]
        return np.minimum(room, self._vacancies(highest, counts)[self.topology.codes])

    def in_domains(self, layout_state: SearchState, room: Numbers, most: Numbers) -> Numbers:
        counts, cell_room, code = self.counts(layout_state), self._by_cell(room), self._cells[2]
        best = np.zeros_like(most)
        for minimum in self._minimums(layout_state, room, counts):
            inside = np.minimum(cell_room, self._vacancies(minimum, counts)[code])
            lacking = np.maximum(minimum - counts, 0)
            elsewhere = lacking[self.spread_counts.domains].sum() - self._by_domain(lacking[code])
            reached = np.minimum(self._by_domain(inside), sum(layout_state.left) - elsewhere)
            np.maximum(best, reached, out=best)
        return np.minimum(most, best)


def limits_of(layout_state: SearchState, domains: CountedDomains) -> list[Bound]:
    """The rules that bind every replica, those that were written for the purpose first."""
    found = [*_between_replicas(layout_state, domains), *_one_to_a_node(layout_state)]
    if len(layout_state.sorts) > 1:
        found.append(Reach(layout_state, domains, [sort.open for sort in layout_state.sorts]))
    return [*found, *_free_volumes(layout_state, domains), *_resources(layout_state)]


def node_room(
    layout_state: SearchState, limits: Sequence[Bound], domains: CountedDomains
) -> Numbers:
    room = domains.open * sum(layout_state.left)
    # A spread's minimum depends on the room that the rules after it leave.
    for limit in (*reversed(limits), *limits):
        room = limit.on_nodes(layout_state, room)
    return room


def upper_bounds(
    layout_state: SearchState, limits: Sequence[Bound], domains: CountedDomains
) -> Numbers:
    """The most replicas that each domain can end up with, given the search's current state."""
    checkpoint()
    room = node_room(layout_state, limits, domains)
    most = np.minimum(domains.totals(room), sum(layout_state.left))
    for limit in limits:
        most = limit.in_domains(layout_state, room, most)
    return domains.totals(layout_state.own) + most


def _runs(layout_state: SearchState, plugin: str) -> bool:
    return plugin in layout_state.framework.profile.filters


def _between_replicas(layout_state: SearchState, domains: CountedDomains) -> Iterator[Bound]:
    first, state = layout_state.pods[0], layout_state.state
    for term in first.shape.terms if _runs(layout_state, InterPodAffinity.name) else ():
        common = all(term in sort.pods[0].shape.terms for sort in layout_state.sorts)
        apart = term.required and term.anti and common and layout_state.picks_all(term.selector)
        if apart and term.selector and selection_of(term, state.catalog).matches(first):
            key = term.topology_key
            yield Apart(key, term.selector, state.nodes.topology(key), domains)
    if _runs(layout_state, PodTopologySpread.name):
        all_counts = [
            required_spread_counts(sort.pods[0], state, layout_state.framework.profile)
            for sort in layout_state.sorts
        ]
        for spread_counts in all_counts[0]:
            selector = spread_counts.spread.selector
            counted = selector and selector.requirements and layout_state.picks_all(selector)
            common = all(any(_same(spread_counts, other) for other in each) for each in all_counts)
            if counted and common and spread_counts.eligible[domains.open].all():
                yield Even(spread_counts, domains)


def _same(spread_counts: SpreadCounts, other: SpreadCounts) -> bool:
    return spread_counts.spread == other.spread and np.array_equal(
        spread_counts.eligible, other.eligible
    )


def _one_to_a_node(layout_state: SearchState) -> Iterator[Bound]:
    first, others = layout_state.pods[0], [sort.pods[0] for sort in layout_state.sorts]
    for port in first.shape.host_ports if _runs(layout_state, NodePorts.name) else ():
        if all(port in pod.shape.host_ports for pod in others):
            yield PerNode(f"host port {port.port}", 1, lasting=True)
    for disk in first.disks if _runs(layout_state, VolumeRestrictions.name) else ():
        if disk.clashes_with(disk) and all(disk in pod.disks for pod in others):
            yield PerNode("a disk that only one pod on a node can mount", 1, lasting=True)


def _free_volumes(layout_state: SearchState, domains: CountedDomains) -> Iterator[Bound]:
    storage, claims = layout_state.state.storage, set()
    volumes: dict[str, Volume] = {}
    for pod in layout_state.pods:
        for key, claim in storage.claims_of(pod):
            storage_class = storage.class_of(claim) if storage.is_delayed(claim) else None
            if storage_class and storage_class.provisioner == NO_PROVISIONER and key not in claims:
                claims.add(key)
                volumes |= {each.name: each for each in storage.volumes_for(key, claim)}
                break
        else:
            return
    if _runs(layout_state, VolumeBinding.name):
        nodes = layout_state.state.nodes
        yield _FreeVolumes([nodes.matching(v.node_affinity) for v in volumes.values()], domains)


def _resources(layout_state: SearchState) -> Iterator[Bound]:
    checked = {failure.reason for failure in layout_state.sorts[0].checks}
    for resource in layout_state.pods[0].shape.requests:
        least = min(sort.pods[0].shape.requests.get(resource, 0) for sort in layout_state.sorts)
        if least > 0 and f"Insufficient {resource}" in checked:
            yield PerNode(
                f"free {resource}", layout_state.state.free(resource) // least, lasting=False
            )
    if "Too many pods" in checked:
        yield PerNode("the nodes' pod limit", layout_state.state.free("pods"), lasting=False)
