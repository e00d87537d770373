from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from podgrid_engine.findings.check import OBSTACLE, Check, Topic
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.findings.evidence.constraints import Constraint, all_constraints
from podgrid_engine.findings.evidence.domains import domain_names, spread_counts_of
from podgrid_engine.findings.evidence.pending import stuck_of
from podgrid_engine.findings.finding import Finding, Severity, Suggestions
from podgrid_engine.model.labels import HOSTNAME
from podgrid_engine.model.shape import Spread
from podgrid_engine.support.text import counted, listed


class MinDomainsUnreachable(Check):
    """A spread constraint's minDomains is more than the zones or nodes that there are.

    The scheduler then takes the emptiest domain to hold no pods, so each real one takes maxSkew
    pods and no more. Nodes that an autoscaler in the input would add are counted. The finding is a
    note until a pod is held back.

    To fix it, lower `minDomains` to the number of domains that the pods can reach.

    ```yaml
    minDomains: 4   # in a region of three zones
    ```
    """

    id = "min-domains-unreachable"
    topic = Topic.PENDING_PODS
    depth = OBSTACLE + 8

    def check(self, context: CheckContext) -> Iterator[Finding]:
        for each in all_constraints(context):
            spread_counts = (
                isinstance(each.term, Spread)
                and each.term.min_domains > 1
                and spread_counts_of(each)
            )
            if (
                not spread_counts
                or not 0 < len(spread_counts.domains) < spread_counts.spread.min_domains
            ):
                continue
            names = {*domain_names(context.nodes, each.key, spread_counts.domains)}
            names |= context.placement.reachable(each.pod, each.key)
            found, spread, noun = len(names), spread_counts.spread, each.domain_noun
            # A pool can always launch one more host.
            if found >= spread.min_domains or (each.key == HOSTNAME and context.placement.pools):
                continue
            cause = (
                f"minDomains is {spread.min_domains}, but the pods can reach only "
                f"{counted(found, noun)} "
                f"({listed(sorted(names))}), "
                f"so each takes at most {counted(spread.max_skew, 'pod')}"
            )
            suggest, workload = partial(_suggest, each, found), each.workload
            stuck = stuck_of(context, workload)
            if stuck and stuck.ruled_out_by(each)[spread_counts.eligible].all():
                finding = stuck.finding(self.id, cause, (*each.path, "minDomains"), suggest)
            elif context.cluster.nodes_assumed:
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
