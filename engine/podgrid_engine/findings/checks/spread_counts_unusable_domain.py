from collections.abc import Iterator
from functools import partial

import numpy as np
from msgspec.structs import replace

from podgrid_engine.findings.check import OBSTACLE, Check, Topic
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.findings.evidence.constraints import Constraint
from podgrid_engine.findings.evidence.domains import domain_names, domains_in, spread_counts_of
from podgrid_engine.findings.evidence.pending import PendingWorkload, pending_workloads
from podgrid_engine.findings.finding import Finding, Suggestions
from podgrid_engine.scheduler.plugins.pod_topology_spread import SpreadCounts
from podgrid_engine.support.text import counted, listed

# A plugin that keeps the pod out of a domain → the policy that would stop counting that domain.
_POLICIES = {
    "TaintToleration": "nodeTaintsPolicy",
    "NodeUnschedulable": "nodeTaintsPolicy",
    "NodeAffinity": "nodeAffinityPolicy",
}


class SpreadCountsUnusableDomain(Check):
    """A tainted, cordoned or full zone holds a required spread's minimum down.

    The constraint counts every domain that has a node, usable or not, and lets no other get more
    than maxSkew ahead of the emptiest. nodeTaintsPolicy defaults to Ignore.

    To fix it, set `nodeTaintsPolicy: Honor` for a tainted or cordoned zone. For a full zone, make
    room there or relax the spread.

    ```yaml
    - maxSkew: 1
      topologyKey: topology.kubernetes.io/zone
      whenUnsatisfiable: DoNotSchedule   # zone-c is tainted: add nodeTaintsPolicy: Honor
    ```
    """

    id = "spread-counts-unusable-domain"
    topic = Topic.PENDING_PODS
    depth = OBSTACLE + 6

    def check(self, context: CheckContext) -> Iterator[Finding]:
        for stuck in pending_workloads(context):
            found = (self._finding(stuck, each) for each in stuck.constraints)
            if finding := next(filter(None, found), None):
                yield finding

    def _finding(self, stuck: PendingWorkload, constraint: Constraint) -> Finding | None:
        counts = spread_counts_of(constraint)
        if counts is None or not stuck.open_without_rules(constraint).any():
            return None
        nodes, key = stuck.context.nodes, constraint.key
        emptiest = counts.eligible & (counts.totals.take(counts.topology.codes) == counts.minimum)
        if not emptiest.any():
            return None
        position = stuck.closest(emptiest)
        plugins = {each.plugin for each in stuck.objections(position)}
        # A volume ties the pod to its zone, whatever the state of the others.
        if any(each.startswith("Volume") for each in plugins):
            return None
        held = domain_names(nodes, key, domains_in(nodes, key, emptiest))
        cause = (
            f"{listed(held)} can take no pod ({nodes[position].name}: {stuck.details(position)})"
            f", but the {constraint.title} still counts {'it' if len(held) == 1 else 'them'} with "
            f"{counted(counts.minimum, 'pod')}, which caps every other {constraint.domain_noun} at "
            f"{counts.minimum + counts.spread.max_skew}"
        )
        policies = sorted({_POLICIES[each] for each in plugins & _POLICIES.keys()})
        if policies == ["nodeTaintsPolicy"] and not counts.spread.honors_taints:
            cause += ", since nodeTaintsPolicy is Ignore"
        suggest = partial(_suggest, stuck, constraint, counts, policies, position)
        finding = stuck.finding(self.id, cause, constraint.path, suggest)
        return replace(finding, shared_cause=constraint.shared_as)


def _suggest(
    stuck: PendingWorkload,
    constraint: Constraint,
    counts: SpreadCounts,
    policies: list[str],
    position: int,
) -> Suggestions:
    for policy in policies:
        yield constraint.with_field(policy, "Honor")
    usable = domains_in(stuck.context.nodes, constraint.key, stuck.open_without_rules(constraint))
    total = int(counts.totals.take(usable).sum()) + stuck.pending + stuck.waiting
    skew = int(np.ceil(total / max(len(usable), 1))) - counts.minimum
    if skew > counts.spread.max_skew:
        yield constraint.with_field("maxSkew", skew, price="a less even spread is allowed")
    yield constraint.relaxed()
    yield stuck.tolerating(position)
