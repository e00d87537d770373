from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from podgrid.engine.findings.blockage import blockage_of
from podgrid.engine.findings.constraints import Constraint, all_constraints
from podgrid.engine.findings.finding import Finding, Severity, Suggestions
from podgrid.engine.findings.rule import OBSTACLE, FindingRule
from podgrid.engine.findings.scene import Scene
from podgrid.engine.findings.spreads import tally_of
from podgrid.engine.findings.usable import domain_names
from podgrid.engine.model.labels import HOSTNAME
from podgrid.engine.model.shape import Spread
from podgrid.engine.text import counted, listed


class MinDomainsUnreachable(FindingRule):
    """A spread constraint's minDomains is more than the zones or nodes that there are.

    The scheduler then takes the emptiest domain to hold no pods, so each real one takes maxSkew
    pods and no more. Nodes that an autoscaler in the input would add are counted.
    """

    id = "min-domains-unreachable"
    depth = OBSTACLE + 8

    def check(self, scene: Scene) -> Iterator[Finding]:
        for each in all_constraints(scene):
            tally = isinstance(each.term, Spread) and each.term.min_domains > 1 and tally_of(each)
            if not tally or not 0 < len(tally.domains) < tally.spread.min_domains:
                continue
            names = {*domain_names(scene.nodes, each.key, tally.domains)}
            names |= scene.placement.reachable(each.pod, each.key)
            found, spread, noun = len(names), tally.spread, each.domain_noun
            # A pool can always launch one more host.
            if found >= spread.min_domains or (each.key == HOSTNAME and scene.placement.pools):
                continue
            cause = (
                f"minDomains is {spread.min_domains}, but the pods can reach only "
                f"{counted(found, noun)} "
                f"({listed(sorted(names))}), "
                f"so each takes at most {counted(spread.max_skew, 'pod')}"
            )
            suggest, workload = partial(_suggest, each, found), each.workload
            blockage = blockage_of(scene, workload)
            if blockage and blockage.ruled_out_by(each)[tally.eligible].all():
                finding = blockage.finding(self.id, cause, (*each.path, "minDomains"), suggest)
            elif scene.cluster.nodes_assumed:
                continue
            else:
                location = each.location("minDomains")
                finding = Finding(
                    self.id, Severity.NOTE, workload.id, f"{cause}.", location, suggest=suggest
                )
            yield replace(finding, shared_cause=each.shared_as)


def _suggest(constraint: Constraint, domains: int) -> Suggestions:
    price = f"pods no longer wait for another {constraint.domain_noun}"
    yield constraint.with_field("minDomains", domains, price=price)
