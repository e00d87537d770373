"""The most replicas in one domain under any load, and after a history of changes."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from msgspec import Struct

from podgrid_engine.analysis.domains import domain_codes
from podgrid_engine.analysis.worst_case.bounds import (
    Apart,
    Bound,
    Capped,
    CountedDomains,
    Even,
    Reach,
    limits_of,
    upper_bounds,
)
from podgrid_engine.analysis.worst_case.candidates import CandidateCluster
from podgrid_engine.analysis.worst_case.history import History
from podgrid_engine.analysis.worst_case.search_state import SearchState
from podgrid_engine.model.labels import HOSTNAME, POD_TEMPLATE_HASH
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.selectors import Selector
from podgrid_engine.model.shape import Spread
from podgrid_engine.model.workload import Workload
from podgrid_engine.multicluster.cluster_set import cluster_set
from podgrid_engine.scheduler.columns import Topology
from podgrid_engine.scheduler.nodes import Mask, NodeTable, Numbers
from podgrid_engine.scheduler.plugins.pod_topology_spread import spread_domains, spreads_of
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.support import shortcuts


def unloaded_domains(layout_state: SearchState, key: str) -> CountedDomains:
    """Open wherever a replica could go if no other pod had a say."""
    suited = np.logical_or.reduce([sort.suited() for sort in layout_state.sorts])
    return CountedDomains(domain_codes(layout_state.state.nodes, key), suited)


class Ceiling(Struct, frozen=True):
    """Arithmetic alone, so it may be higher than any layout gets, but it is never lower."""

    placement: Placement
    key: str
    history: History

    def of(self, candidate: CandidateCluster) -> int:
        """It allows for the nodes that an autoscaler could add."""
        layout_state = candidate.layout_state
        limits, domains = self._limits(layout_state)
        if not candidate.provisioning:
            return _bound(layout_state, limits, domains)
        binding = [each for each in limits if self.key == HOSTNAME or not each.per_node]
        bound = _bound(layout_state, binding, domains)
        # The nodes that were planned in this run may go to other domains in another.
        early = layout_state.without_planned_nodes()
        if early and unloaded_domains(early, self.key).open.any():
            layout_state, (limits, domains) = early, self._limits(early)
        singles = [each for each in limits if each.one_to_a_node]
        return min(bound, _bound(layout_state, singles, domains) + candidate.provisioning)

    def counts_other_pods(self, layout_state: SearchState) -> bool:
        limits = limits_of(layout_state, unloaded_domains(layout_state, self.key))
        return any(isinstance(each, Even) and self._others(layout_state, each) for each in limits)

    def _limits(self, layout_state: SearchState) -> tuple[list[Bound], CountedDomains]:
        history, unloaded = self.history, unloaded_domains(layout_state, self.key)
        if history.relabelled:
            return [], CountedDomains(unloaded.codes, ~layout_state.state.nodes.none)
        reaches = [sort.suited(ever=bool(history.other_nodes)) for sort in layout_state.sorts]
        occupied = _on_each_node(layout_state.state.nodes, history.residents) > 0
        domains = CountedDomains(unloaded.codes, np.logical_or.reduce([*reaches, occupied]))
        limits: list[Bound] = []
        for limit in limits_of(layout_state, unloaded):
            if isinstance(limit, Reach):
                limits.append(Reach(layout_state, domains, reaches))
            elif isinstance(limit, Even | Apart):
                limits += self._weakened(layout_state, limit, domains)
            elif limit.lasting:
                limits.append(limit)
        return limits, domains

    def _weakened(
        self, layout_state: SearchState, limit: Even | Apart, domains: CountedDomains
    ) -> Iterator[Bound]:
        """What is left of a rule between replicas, if anything is."""
        history, replicas = self.history, len(layout_state.pods)
        pod = layout_state.pods[0]
        rule = limit.spread_counts.spread if isinstance(limit, Even) else limit.selector
        by_revision = tells_revisions_apart(self.placement.workloads[pod.workload], pod, rule)
        if by_revision and history.partitioned:
            return
        counting, most, unlabelled = ~layout_state.state.nodes.none, 1, replicas
        if isinstance(limit, Even):
            others, mixes = self._others(layout_state, limit), history.rolls and not by_revision
            moved = history.surplus or history.other_nodes or history.residents
            if not (others or mixes or moved or layout_state.state.nodes.planned):
                yield limit
                return
            spread, counting, unlabelled = (
                limit.spread_counts.spread,
                limit.spread_counts.eligible,
                0,
            )
            # The pods on a node that gets a taint stay there, but stop counting.
            if history.tainted and spread.honors_taints:
                return
            pods = replicas + others + history.surplus + history.old_pods * mixes
            most = max(
                fullest_under(spread, each, pods)
                for each in self._domain_counts(layout_state, limit)
            )
        nodes = layout_state.state.nodes
        capacity = capacity_beside(
            history.residents, nodes, limit.selector, limit.topology, counting, most, unlabelled
        )
        yield Capped(limit, domains, capacity)

    def _others(self, layout_state: SearchState, limit: Even) -> int:
        """The pods of other workloads that a spread counts. They could be anywhere."""
        placement, pod = self.placement, layout_state.pods[0]
        everyone = placement.count_matching(limit.selector, frozenset([pod.namespace]))
        own = sum(limit.selector.matches(each.labels) for each in placement.pods_of(pod.workload))
        return max(everyone - own, int(limit.spread_counts.totals.sum()))

    def _domain_counts(self, layout_state: SearchState, limit: Even) -> Iterator[int]:
        """How many domains a spread has had."""
        state, profile = layout_state.state, layout_state.framework.profile
        # A domain does not count until its first node has started.
        started = limit.spread_counts.eligible & ~state.nodes.mask_of(state.nodes.planned)
        at_first = int(np.count_nonzero(limit.topology.totals(started.astype(np.int64))))
        now = len(limit.spread_counts.domains)
        yield from range(min(max(at_first, 1), now), now + 1)
        if self.history.other_nodes and len(cluster_set(self.placement.cluster).clusters) > 1:
            # The tables hold the nodes of every cluster, so assume the worst of this one.
            yield 1
            return
        pod, spread = layout_state.pods[0], limit.spread_counts.spread
        keys = tuple(each.topology_key for each in spreads_of(pod, state, profile, required=True))
        tables: Iterable[NodeTable] = self.history.other_nodes
        if shortcuts.enabled and not spread.honors_taints:
            # An upgrade makes two tables for each node, which differ only in their taints.
            tables = {id(nodes.position): nodes for nodes in tables}.values()
        yield from {len(spread_domains(nodes, pod.shape, spread, keys).codes) for nodes in tables}


def tells_revisions_apart(workload: Workload, pod: Pod, rule: Spread | Selector) -> bool:
    """Whether a spread, or an anti-affinity with this selector, counts only one revision's pods."""
    label, selector = workload.revision_label, rule.selector if isinstance(rule, Spread) else rule
    keys = [each.key for each in (selector or Selector()).requirements if each.operator == "In"]
    # Hand-written pods may lack the label, but those of the next rollout will have it.
    if not isinstance(rule, Spread):
        terms = pod.shape.spec.affinity.pod_anti_affinity.required
        keys += (key for term in terms for key in term.match_label_keys)
    elif rule in pod.shape.spreads:
        index = pod.shape.spreads.index(rule)
        if label in pod.shape.spec.topology_spread_constraints[index].match_label_keys:
            return True
    return (label or POD_TEMPLATE_HASH) in keys


def capacity_beside(
    residents: Sequence[Pod],
    nodes: NodeTable,
    selector: Selector,
    topology: Topology,
    counting: Mask,
    most: int,
    unlabelled: int,
) -> Numbers:
    """How many replicas each domain can hold, of which the `residents` need have obeyed no rule.

    The rule counts the pods on the `counting` nodes. It lets a domain have `most` of them, and
    the nodes that lack its label `unlabelled` more.
    """
    selected = [pod for pod in residents if selector.matches(pod.labels)]
    counted = topology.totals(_on_each_node(nodes, selected) * counting)
    uncounted = topology.totals(_on_each_node(nodes, residents)) - counted
    capacity: Numbers = np.maximum(counted, most) + uncounted
    capacity[-1] = unlabelled + uncounted[-1] + counted[-1]
    return capacity


def fullest_under(spread: Spread, domains: int, pods: int) -> int:
    """A domain gets its n-th pod only while every other has at least n − maxSkew."""
    if domains < max(spread.min_domains, 1):
        return spread.max_skew
    return (pods + (domains - 1) * spread.max_skew) // domains


def _on_each_node(nodes: NodeTable, pods: Sequence[Pod]) -> Numbers:
    position = nodes.position
    occupied = np.array([position[pod.node] for pod in pods if pod.node in position], np.intp)
    return np.bincount(occupied, minlength=len(position))


def _bound(layout_state: SearchState, limits: Sequence[Bound], domains: CountedDomains) -> int:
    return int(upper_bounds(layout_state, limits, domains).max())
