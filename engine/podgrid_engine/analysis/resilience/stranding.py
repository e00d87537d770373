"""How many replacements one hard rule must leave Pending, by arithmetic alone.

Cheap enough for every workload of a large cluster, where a rehearsal of each would not be.
"""

from collections.abc import Sequence

import numpy as np
from msgspec import structs

from podgrid_engine.analysis.room import domains_with, vacancies_under
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.shape import AffinityTerm, Spread
from podgrid_engine.scheduler.framework import Framework
from podgrid_engine.scheduler.nodes import Mask, Numbers
from podgrid_engine.scheduler.plugin import Failure
from podgrid_engine.scheduler.plugins.inter_pod_affinity import InterPodAffinity, selection_of
from podgrid_engine.scheduler.plugins.pod_topology_spread import (
    PodTopologySpread,
    required_spread_counts,
)
from podgrid_engine.scheduler.queries import PodSelection
from podgrid_engine.scheduler.state import ClusterState
from podgrid_engine.support.lazy import lazy


class StrandedCounts:
    """Counts the replacements that stay Pending when pods like `sample` replace lost `pods`."""

    def __init__(
        self, state: ClusterState, framework: Framework, sample: Pod, pods: Sequence[Pod]
    ) -> None:
        self._state, self._framework = state, framework
        self._sample = structs.replace(sample, node=None, claims=())
        position = state.nodes.position
        positions = np.array([position[pod.node] for pod in pods if pod.node in position], np.intp)
        # Its replicas on each node.
        self.own: Numbers = np.bincount(positions, minlength=len(position))

    def by(self, rule: Spread | AffinityTerm, dead: Mask, *, honoring_taints: bool = False) -> int:
        """Return how many the rule strands at least, or 0 if other rules leave no node."""
        filters = self._framework.profile.filters
        if isinstance(rule, Spread):
            plugin = PodTopologySpread.name
            vacancies = self._under_spread(rule, dead, honoring_taints or rule.honors_taints)
        else:
            plugin, vacancies = InterPodAffinity.name, self._kept_apart(rule, dead)
        if vacancies is None or plugin not in filters:
            return 0
        stranded = int(self.own[dead].sum()) - vacancies
        return stranded if stranded > 0 and self._has_room(rule, dead) else 0

    def _under_spread(self, spread: Spread, dead: Mask, honors_taints: bool) -> int | None:
        """None if the minimum can rise, and every other domain with it."""
        eligible, topology = self._eligible[spread], self._state.nodes.topology(spread.topology_key)
        if honors_taints:
            eligible = eligible & self._tolerated & ~dead
        assert spread.selector
        selection = PodSelection(frozenset([self._sample.namespace]), spread.selector, False)
        counts = topology.totals(self._state.pod_counts.counts(selection) * (eligible & ~dead))
        usable = domains_with(topology, eligible & self._reach & ~dead)
        return vacancies_under(spread, counts, domains_with(topology, eligible), usable)

    def _kept_apart(self, term: AffinityTerm, dead: Mask) -> int | None:
        """None if a node without the label can take them all. Terminating pods still repel."""
        topology, live = self._state.nodes.topology(term.topology_key), self._reach & ~dead
        if (live & ~topology.present).any():
            return None
        counts = self._state.pod_counts.counts(selection_of(term, self._state.catalog))
        vacant = domains_with(topology, live) & (topology.totals(counts) == 0)
        return int(np.count_nonzero(vacant))

    def _has_room(self, rule: Spread | AffinityTerm, dead: Mask) -> bool:
        """An outage shifts every spread, and an anti-affinity also works from the other pod."""
        lifted = {PodTopologySpread.name}
        if isinstance(rule, AffinityTerm):
            lifted.add(InterPodAffinity.name)
        barred = dead
        for failure in self._failures:
            if not (failure.resolvable and failure.plugin in lifted):
                barred = barred | failure.nodes
        return not barred.all()

    @lazy
    def _eligible(self) -> dict[Spread, Mask]:
        all_counts = required_spread_counts(self._sample, self._state, self._framework.profile)
        return {spread_counts.spread: spread_counts.eligible for spread_counts in all_counts}

    @lazy
    def _tolerated(self) -> Mask:
        return self._state.nodes.tolerated_by(self._sample.shape.spec.tolerations)

    @lazy
    def _reach(self) -> Mask:
        return self._state.nodes.wanted_by(self._sample.shape) & self._tolerated

    @lazy
    def _failures(self) -> list[Failure]:
        pod, state = self._sample, self._state
        return self._framework.failures(pod, state)
