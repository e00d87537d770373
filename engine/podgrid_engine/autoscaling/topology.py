"""Spread and pod affinity, counted over the nodes that exist and those being planned."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
from msgspec import Struct, field

from podgrid_engine.autoscaling.requirements import Requirements
from podgrid_engine.model.labels import HOSTNAME, short_key
from podgrid_engine.model.paths import FieldPath
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.shape import AffinityTerm, Spread
from podgrid_engine.scheduler.columns import Topology
from podgrid_engine.scheduler.nodes import Mask, Numbers
from podgrid_engine.scheduler.plugins.inter_pod_affinity import selection_of, terms_aimed_at
from podgrid_engine.scheduler.plugins.pod_topology_spread import spread_counts
from podgrid_engine.scheduler.pod_index import by_term
from podgrid_engine.scheduler.queries import Having, PodSelection, Query
from podgrid_engine.scheduler.state import ClusterState

_ANY_NUMBER = 2**62


class TopologyGroup(Struct):
    """How many selected pods one rule wants in the domain that the pod joins."""

    noun: str
    key: str
    path: FieldPath
    topology: Topology
    # Selected pods: by the domain codes of existing nodes, on each NodeClaim, and in new domains.
    totals: Numbers
    on_claims: Numbers
    elsewhere: Counter[str] = field(default_factory=Counter)
    least: int = 0
    most: int = _ANY_NUMBER
    # Whether a node without the label passes.
    optional: bool = False

    @property
    def title(self) -> str:
        return f"{short_key(self.key)} {self.noun}"

    def count(self, value: str) -> int:
        code = self.topology.code_of.get(value)
        return self.elsewhere[value] if code is None else int(self.totals[code])

    def allows(self, count: int) -> bool:
        return self.least <= count <= self.most

    @property
    def nodes(self) -> Mask:
        allowed = (self.least <= self.totals) & (self.totals <= self.most)
        allowed[-1] = self.optional
        return allowed.take(self.topology.codes)

    @property
    def claims(self) -> Mask:
        """The NodeClaims that a rule on the hostname allows. Each is a domain of its own."""
        return (self.least <= self.on_claims) & (self.on_claims <= self.most)


class TopologyGroups(Struct, frozen=True):
    existing: ClusterState
    # Holds the pods of each NodeClaim on a blank node.
    claimed: ClusterState
    # For a label key: the value of each NodeClaim that has settled on one, by position.
    settled: Callable[[str], Mapping[int, str]]

    def topology_groups(self, pod: Pod, needs: Requirements) -> Iterator[TopologyGroup]:
        keys = [each.topology_key for each in needs.spreads]
        for spread in needs.spreads:
            yield self._spread(pod, spread, keys)
        for term in needs.terms:
            yield self._affinity(pod, term, selection_of(term, self.existing.catalog), term.path)
        aimed = (*terms_aimed_at(pod, self.existing), *terms_aimed_at(pod, self.claimed))
        for term in dict.fromkeys(aimed):
            if term.anti and term.required:
                topology_group = self._affinity(pod, term, Having(by_term, term), ())
                topology_group.noun, topology_group.optional = "anti-affinity of other pods", True
                yield topology_group

    def _spread(self, pod: Pod, spread: Spread, keys: Sequence[str]) -> TopologyGroup:
        key, selector = spread.topology_key, spread.selector
        counted = spread_counts(spread, keys, pod, self.existing)
        on_claims = np.zeros_like(self.claimed.pod_count)
        if selector and selector.requirements:
            selection = PodSelection(frozenset([pod.namespace]), selector, with_terminating=False)
            on_claims = self.claimed.pod_counts.counts(selection)
        topology_group = TopologyGroup(
            "spread", key, spread.path, counted.topology, counted.totals, on_claims
        )
        self._add_claims(topology_group)
        if key == HOSTNAME:
            used = on_claims[self.claimed.pod_count > 0]
            counts = [*topology_group.totals[counted.domains], *used]
        else:
            values = {counted.topology.values[code] for code in counted.domains.tolist()}
            values.update(self.settled(key).values())
            counts = list(map(topology_group.count, values))
        minimum = int(min(counts)) if len(counts) >= max(spread.min_domains, 1) else 0
        topology_group.most = minimum + spread.max_skew - counted.itself
        return topology_group

    def _affinity(
        self, pod: Pod, term: AffinityTerm, query: Query, path: FieldPath
    ) -> TopologyGroup:
        key = term.topology_key
        topology = self.existing.nodes.topology(key)
        totals = topology.totals(self.existing.pod_counts.counts(query))
        noun = "anti-affinity" if term.anti else "pod affinity"
        topology_group = TopologyGroup(
            noun, key, path, topology, totals, self.claimed.pod_counts.counts(query)
        )
        self._add_claims(topology_group)
        if term.anti:
            topology_group.most, topology_group.optional = 0, True
        elif totals[:-1].any() or topology_group.on_claims.any() or not query.matches(pod):
            # Otherwise it is the first of a group that sticks together, and may go anywhere.
            topology_group.least = 1
        return topology_group

    def _add_claims(self, topology_group: TopologyGroup) -> None:
        if topology_group.key == HOSTNAME:
            return
        settled = self.settled(topology_group.key)
        for position in np.flatnonzero(topology_group.on_claims).tolist():
            if (value := settled.get(position)) is None:
                continue
            if value in topology_group.topology.code_of:
                topology_group.totals[topology_group.topology.code_of[value]] += (
                    topology_group.on_claims[position]
                )
            else:
                topology_group.elsewhere[value] += int(topology_group.on_claims[position])
