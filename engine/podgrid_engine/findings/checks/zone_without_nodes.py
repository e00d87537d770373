from collections.abc import Iterator, Sequence
from functools import partial

from podgrid_engine.editing.presets import completed
from podgrid_engine.editing.rule import Rule
from podgrid_engine.findings.check import Check, Topic
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.findings.evidence.constraints import Constraint, all_constraints
from podgrid_engine.findings.finding import SHARED_ZONE, Finding, Severity, Suggestions
from podgrid_engine.findings.fixes.spanning import revising_all, with_fields
from podgrid_engine.model.labels import ZONE
from podgrid_engine.model.pod import PodState
from podgrid_engine.model.shape import Spread
from podgrid_engine.simulation.spread_groups import SpreadGroup, group_of
from podgrid_engine.support.text import counted, layout, listed


class ZoneWithoutNodes(Check):
    """A zone spread leaves out a zone that an autoscaler can reach, because it has no node yet.

    The scheduler counts only zones that have a node for the pod, and it decides before the
    autoscaler does. With nodes in two of a pool's three zones, three replicas land 2·1·0. None is
    Pending, so no node is added.

    It is also reported where a zone gets its first node only after the others have filled up beyond
    `maxSkew`. A `ScheduleAnyway` constraint draws a note. Where several workloads share the
    constraint, as Materialize's replicas do, there is one finding and the fix changes them all.

    The fix sets `minDomains` to the number of zones that the workload can reach. A pod then waits
    for the missing zone, and the autoscaler starts a node there, which gives 1·1·1.

    ```yaml
    - maxSkew: 1
      topologyKey: topology.kubernetes.io/zone
      whenUnsatisfiable: DoNotSchedule   # needs minDomains: 3
    ```
    """

    id = "zone-without-nodes"
    topic = Topic.AUTOSCALERS

    def check(self, context: CheckContext) -> Iterator[Finding]:
        for each in all_constraints(context) if context.placement.pools else ():
            spread = each.term
            if not isinstance(spread, Spread) or each.key != ZONE or not each.selects_itself:
                continue
            group = group_of(context.placement, each.pod, spread)
            missing = group.missing or _opened_too_late(context, each, group)
            crowded = max(group.counts.values(), default=0) > spread.max_skew
            ignored = missing and spread.min_domains <= len(group.counts) - len(missing)
            if ignored and crowded and not each.workload.per_node:
                yield self._finding(each, group, missing)

    def _finding(
        self, constraint: Constraint, group: SpreadGroup, missing: Sequence[str]
    ) -> Finding:
        others = len(group.members) - 1
        whose = f"The pods of this and {counted(others, 'more workload')}" if others else "The pods"
        one = len(missing) == 1
        # Where new pods go depends on the order in which they and the nodes arrive.
        pods = constraint.context.placement.placed(constraint.workload.id)
        verb = "spread" if all(pod.state is PodState.RUNNING for pod in pods) else "can spread"
        message = (
            f"{whose} {verb} {layout(group.counts.values())}: an autoscaler can reach "
            f"{listed(missing)}, but the scheduler does not count {'it' if one else 'them'} "
            "without a node there, so no pod waits for one."
        )
        return Finding(
            self.id,
            Severity.WARNING if constraint.required else Severity.NOTE,
            constraint.workload.id,
            message,
            constraint.location("minDomains"),
            subject=constraint.subject,
            explains=(SHARED_ZONE,),
            suggest=partial(_suggest, constraint, len(group.counts)),
            shared_cause=constraint.shared_as,
        )


def _opened_too_late(
    context: CheckContext, constraint: Constraint, group: SpreadGroup
) -> list[str]:
    """The zones with none but planned nodes, if the others had taken too many pods by then."""
    if not constraint.required or group.skew <= group.spread.max_skew:
        return []
    opened = group.counts.keys() - {node.zone for node in context.nodes if not node.planned}
    return sorted(opened & context.placement.reachable(constraint.pod, ZONE))


def _suggest(constraint: Constraint, zones: int) -> Suggestions:
    title = f"Set minDomains to {zones}"
    if not constraint.required:
        title = f"Make the zone spread DoNotSchedule, with minDomains {zones}"

    def revise(rule: Rule) -> Rule:
        required = with_fields(minDomains=zones, whenUnsatisfiable="DoNotSchedule")(rule)
        return required if constraint.required else completed(constraint.context.session, required)

    price = "pods stay Pending whenever a zone cannot get a node"
    yield revising_all(
        constraint.context, constraint.workload, title, constraint.path, revise, price=price
    )
