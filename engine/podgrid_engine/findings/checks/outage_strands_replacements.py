from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.analysis.resilience.outage_result import Outage, outage_results
from podgrid_engine.analysis.resilience.stranding import StrandedCounts
from podgrid_engine.analysis.settled import SettledReplicas
from podgrid_engine.autoscaling.pool_options import PoolOptions
from podgrid_engine.findings.check import Check, Topic
from podgrid_engine.findings.context import CheckContext, anchor
from podgrid_engine.findings.evidence.constraints import Constraint, constraints_of
from podgrid_engine.findings.finding import Finding, Severity, Suggestions
from podgrid_engine.findings.fixes.suggesting import setting
from podgrid_engine.model.labels import HOSTNAME, short_key
from podgrid_engine.model.shape import Spread
from podgrid_engine.model.workload import Workload
from podgrid_engine.multicluster.cluster_set import cluster_set
from podgrid_engine.scheduler.nodes import Mask
from podgrid_engine.support.memo import memo
from podgrid_engine.support.text import any_of, counted
from podgrid_engine.whatif.outage import shuns_dead_nodes, zone_mask
from podgrid_engine.workloads.controllers.stateful_set import keeps_names


class _Risk(Struct, frozen=True):
    constraint: Constraint
    # The values of a node label. Losing any one of them is as bad.
    key: str
    values: Sequence[str]
    stranded: int
    # Whether fewer would be stranded if the spread honoured taints.
    avoidable: bool

    @property
    def places(self) -> list[str]:
        plain = self.key in (self.constraint.context.placement.zone_key, HOSTNAME)
        return [value if plain else f"{self.key}={value}" for value in self.values]


class OutageStrandsReplacements(Check):
    """If a zone or node fails, a hard rule keeps the replacements Pending although there is room.

    A spread goes on counting a dead zone, as one with no pods, so no other zone may get more than
    `maxSkew` pods. With six replicas in three zones, the example strands two.

    It is a warning where `nodeTaintsPolicy: Honor` helps. Where `minDomains` or a required
    anti-affinity holds the replacements back, that is the price of the rule, and only a note.
    StatefulSets are exempt, since they make no replacement while the node is silent. So is a rule
    for which an autoscaler could add a domain.

    The fix sets `nodeTaintsPolicy: Honor`, which leaves the dead zone out.

    ```yaml
    topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: DoNotSchedule
        labelSelector: {matchLabels: {app: checkout}}
    ```
    """

    id = "outage-strands-replacements"
    topic = Topic.LUCK_AND_OUTAGES
    rehearses = True

    def check(self, context: CheckContext) -> Iterator[Finding]:
        for workload in context.workloads:
            if risk := _worst_risk(context, workload):
                yield Finding(
                    self.id,
                    Severity.WARNING if risk.avoidable else Severity.NOTE,
                    workload.id,
                    _message(risk),
                    anchor(workload, risk.constraint.path),
                    suggest=partial(_suggest, risk),
                )

    def gain(self, finding: Finding, before: CheckContext, after: CheckContext) -> str:
        id_ = finding.workload or ""
        risk = _worst_risk(before, before.cluster.workloads[id_])
        if risk is None:
            return ""
        was, now = (_short(each, id_, risk.key, risk.values[0]) for each in (before, after))
        return f"if {risk.places[0]} fails, Pending {was} → {now}"


@memo
def _short(context: CheckContext, workload: str, key: str, value: str) -> int:
    """How many replicas a rehearsed outage leaves it without."""
    nodes, topology = context.nodes, context.nodes.topology(key)
    is_zone = key == context.placement.zone_key
    dead = zone_mask(nodes, value) if is_zone else topology.codes == topology.code_of.get(value, -1)
    settled = SettledReplicas.of(context.placement, context.cluster.workloads[workload])
    if settled and (short := settled.short_after_losing(dead)) is not None:
        return short
    outage = Outage(value, nodes.where(dead), (key, value))
    outage_result = outage_results(context.placement, outage, {workload}).get(workload)
    return outage_result.short if outage_result else 0


@memo
def _worst_risk(context: CheckContext, workload: Workload) -> _Risk | None:
    constraints = [each for each in _hard_rules(context, workload) if not _may_grow(each)]
    if not constraints or not _is_replaced(constraints[0]):
        return None
    # Admiralty would send a replacement to another cluster.
    if cluster_set(context.cluster).chooses_cluster(workload):
        return None
    pod, pods = constraints[0].pod, context.placement.pods_of(workload.id)
    framework = context.scheduler.framework(pod)
    if framework is None or len(pods) < 2 or not all(each.is_placed for each in pods):
        return None
    _, state = cluster_set(context.cluster).source(context.state)
    strandings = StrandedCounts(state, framework, pod, pods)
    risks = []
    for constraint in constraints:
        for key, value, dead in _outages(context, constraint.key, strandings):
            if stranded := strandings.by(constraint.term, dead):
                avoidable = strandings.by(constraint.term, dead, honoring_taints=True) < stranded
                risks.append(_Risk(constraint, key, [value], stranded, avoidable))
    if not risks:
        return None
    worst = max(risks, key=lambda risk: (risk.avoidable, risk.stranded))
    alike = (risk for risk in risks if replace(risk, values=worst.values) == worst)
    return replace(worst, values=[risk.values[0] for risk in alike])


def _hard_rules(context: CheckContext, workload: Workload) -> Sequence[Constraint]:
    return [each for each in constraints_of(context, workload) if each.required and each.separates]


@memo
def _pool_options(context: CheckContext) -> PoolOptions:
    return PoolOptions(*cluster_set(context.cluster).source(context.state))


def _may_grow(constraint: Constraint) -> bool:
    """Whether an autoscaler could add a domain, which a replacement would be free to take."""
    context, placement = constraint.context, constraint.context.placement
    if not placement.pools or (constraint.key == placement.zone_key and not placement.empty_zones):
        return False
    return _pool_options(context).most_new_nodes(constraint.pod) > 0


def _is_replaced(constraint: Constraint) -> bool:
    """Whether a pod on a dead node gets a successor, and that one keeps off dead nodes."""
    workload, pod = constraint.workload, constraint.pod
    if workload.per_node or keeps_names(workload):
        return False
    return workload.is_service and workload.controller.recreates and shuns_dead_nodes(pod)


def _outages(
    context: CheckContext, key: str, strandings: StrandedCounts
) -> Iterator[tuple[str, str, Mask]]:
    """Each zone that has replicas, and the fullest of the rule's own domains."""
    zone_key = context.placement.zone_key
    for each in dict.fromkeys((zone_key, key)):
        topology = cluster_set(context.cluster).source(context.state)[1].nodes.topology(each)
        totals = topology.totals(strandings.own)[:-1]
        occupied = np.flatnonzero(totals)
        if each != zone_key and len(occupied):
            occupied = np.array([totals.argmax()])
        for code in occupied.tolist():
            yield each, topology.values[code], topology.codes == code


def _message(risk: _Risk) -> str:
    constraint, term = risk.constraint, risk.constraint.term
    verb = "stays" if risk.stranded == 1 else "stay"
    loss = f"If {any_of(risk.places)} fails, {counted(risk.stranded, 'replacement')} {verb} Pending"
    if isinstance(term, Spread) and risk.avoidable:
        noun = "node" if term.topology_key == HOSTNAME else short_key(term.topology_key)
        return (
            f"{loss} although there is room: the {constraint.title} still counts the failed "
            f"nodes as empty, so no other {noun} may hold more than "
            f"{counted(term.max_skew, 'pod')} (maxSkew)."
        )
    rule = f"the {constraint.title}"
    if isinstance(term, Spread) and term.min_domains > 1:
        rule = f"minDomains {term.min_domains} in {rule}"
    return f"{loss} until it returns, which is the price of {rule}."


def _suggest(risk: _Risk) -> Suggestions:
    context, workload = risk.constraint.context, risk.constraint.workload
    if risk.avoidable:
        ignoring = [
            each.path
            for each in _hard_rules(context, workload)
            if isinstance(each.term, Spread) and not each.term.honors_taints
        ]
        yield setting(
            context,
            workload,
            "Set nodeTaintsPolicy to Honor",
            {(*path, "nodeTaintsPolicy"): "Honor" for path in ignoring},
            price="the replacements do not move back after the outage",
        )
    yield risk.constraint.relaxed()
