from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from podgrid.engine.findings.blockage import Blockage, blockages
from podgrid.engine.findings.constraints import Constraint
from podgrid.engine.findings.finding import Finding, Suggestions
from podgrid.engine.findings.rule import OBSTACLE, FindingRule
from podgrid.engine.findings.scene import Scene
from podgrid.engine.findings.spreads import tally_of
from podgrid.engine.findings.usable import domain_names, domains_in
from podgrid.engine.scheduler.plugins.pod_topology_spread import Tally
from podgrid.engine.text import counted, listed

# A plugin that keeps the pod out of a domain → the policy that would stop counting that domain.
_POLICIES = {
    "TaintToleration": "nodeTaintsPolicy",
    "NodeUnschedulable": "nodeTaintsPolicy",
    "NodeAffinity": "nodeAffinityPolicy",
}


class SpreadCountsUnusableDomain(FindingRule):
    """A tainted, cordoned or full zone holds a required spread's minimum down.

    The constraint counts every domain that has a node, usable or not, and lets no other get more
    than maxSkew ahead of the emptiest. nodeTaintsPolicy defaults to Ignore.
    """

    id = "spread-counts-unusable-domain"
    depth = OBSTACLE + 6

    def check(self, scene: Scene) -> Iterator[Finding]:
        for blockage in blockages(scene):
            found = (self._finding(blockage, each) for each in blockage.constraints)
            if finding := next(filter(None, found), None):
                yield finding

    def _finding(self, blockage: Blockage, constraint: Constraint) -> Finding | None:
        tally = tally_of(constraint)
        if tally is None or not blockage.open_without_rules(constraint).any():
            return None
        nodes, key = blockage.scene.nodes, constraint.key
        emptiest = tally.eligible & (tally.totals.take(tally.topology.codes) == tally.minimum)
        if not emptiest.any():
            return None
        position = blockage.closest(emptiest)
        plugins = {each.plugin for each in blockage.objections(position)}
        # A volume ties the pod to its zone, whatever the state of the others.
        if any(each.startswith("Volume") for each in plugins):
            return None
        held = domain_names(nodes, key, domains_in(nodes, key, emptiest))
        cause = (
            f"{listed(held)} can take no pod ({nodes[position].name}: {blockage.details(position)})"
            f", but the {constraint.title} still counts {'it' if len(held) == 1 else 'them'} with "
            f"{counted(tally.minimum, 'pod')}, which caps every other {constraint.domain_noun} at "
            f"{tally.minimum + tally.spread.max_skew}"
        )
        policies = sorted({_POLICIES[each] for each in plugins & _POLICIES.keys()})
        if policies == ["nodeTaintsPolicy"] and not tally.spread.honors_taints:
            cause += ", since nodeTaintsPolicy is Ignore"
        suggest = partial(_suggest, blockage, constraint, tally, policies, position)
        finding = blockage.finding(self.id, cause, constraint.path, suggest)
        return replace(finding, shared_cause=constraint.shared_as)


def _suggest(
    blockage: Blockage, constraint: Constraint, tally: Tally, policies: list[str], position: int
) -> Suggestions:
    for policy in policies:
        yield constraint.with_field(policy, "Honor")
    usable = domains_in(
        blockage.scene.nodes, constraint.key, blockage.open_without_rules(constraint)
    )
    total = int(tally.totals.take(usable).sum()) + blockage.pending + blockage.waiting
    skew = int(np.ceil(total / max(len(usable), 1))) - tally.minimum
    if skew > tally.spread.max_skew:
        yield constraint.with_field("maxSkew", skew, price="a less even spread is allowed")
    yield constraint.relaxed()
    yield blockage.tolerating(position)
