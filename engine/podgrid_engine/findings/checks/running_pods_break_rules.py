from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, compress
from operator import attrgetter

from msgspec.structs import replace

from podgrid_engine.editing.presets import completed
from podgrid_engine.editing.template_fields import rule_at
from podgrid_engine.findings.check import OBSTACLE, Check, Topic
from podgrid_engine.findings.context import CheckContext, anchor
from podgrid_engine.findings.evidence.constraints import Constraint
from podgrid_engine.findings.evidence.crowding import crowd_of
from podgrid_engine.findings.evidence.domains import domains_in, positions_of, spread_counts_of
from podgrid_engine.findings.finding import Finding, Severity, Suggestions
from podgrid_engine.findings.fixes.suggesting import drafted
from podgrid_engine.model.pod import Pod, PodState
from podgrid_engine.model.shape import PodShape
from podgrid_engine.model.workload import Workload
from podgrid_engine.scheduler.nodes import Mask
from podgrid_engine.scheduler.plugins.node_affinity import REQUIRED_NODE_AFFINITY, named_nodes
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.interruption import paced
from podgrid_engine.support.text import listed

_UNTIL_REPLACED = "; Kubernetes checks only when it schedules a pod."


class RunningPodsBreakRules(Check):
    """Running pods are where their own required rules would not put them today.

    Kubernetes checks a rule only when it schedules a pod. A relabelled node, a scale-down or a zone
    that came back therefore leaves pods out of place.

    Delete a pod to have it placed again, though it may not get its place back. For a Deployment's
    spread, the fix adds `matchLabelKeys`, and the rollout that follows evens the pods out.

    ```yaml
    - maxSkew: 1   # but zone-a has two running pods, and zone-c has none
      topologyKey: topology.kubernetes.io/zone
      whenUnsatisfiable: DoNotSchedule
    ```
    """

    id = "running-pods-break-rules"
    topic = Topic.LAYOUTS
    depth = OBSTACLE
    proves_from_scratch = False

    def check(self, context: CheckContext) -> Iterator[Finding]:
        for workload in context.workloads:
            pods = _running(context, workload)
            if not pods:
                continue
            yield from self._node_rules(context, workload, pods)
            for term in pods[0].shape.pod_rules:
                constraint = Constraint(context, workload, pods[0], term)
                if term.required and (breach := _breach(constraint, pods)):
                    yield Finding(
                        self.id,
                        Severity.WARNING,
                        workload.id,
                        breach + _UNTIL_REPLACED,
                        anchor(workload, term.path),
                        subject=constraint.subject,
                        explains=constraint.crowding,
                        shared_cause=constraint.shared_as
                        or (workload.namespace, breach, term.selector),
                        suggest=partial(_suggest, constraint),
                    )

    def _node_rules(
        self, context: CheckContext, workload: Workload, pods: list[Pod]
    ) -> Iterator[Finding]:
        shape = pods[0].shape
        if not (shape.node_selector.requirements or shape.node_affinity):
            return
        # A DaemonSet's pods each name their own node.
        if named_nodes(shape.node_affinity) is None and (
            strays := _where(context, pods, ~context.nodes.wanted_by(shape))
        ):
            rules = " and ".join(
                filter(None, map(str, (shape.node_selector, shape.node_affinity or "")))
            )
            message = f"{_subject(strays)} on {strays[0].node}, against the node rule {rules}"
            location = anchor(workload, ("spec", "nodeSelector"), REQUIRED_NODE_AFFINITY)
            yield Finding(
                self.id, Severity.WARNING, workload.id, message + _UNTIL_REPLACED, location
            )


def _suggest(constraint: Constraint) -> Suggestions:
    """This finding hides the one about crowded replicas, so it offers that one's fixes too."""
    crowd = crowd_of(constraint.context, constraint.workload) if constraint.crowding else None
    suggestions = chain(_by_revision(constraint), crowd.suggest() if crowd else ())
    # Each starts a rollout, which is what moves the pods, so one that works is enough.
    return (replace(each, family="rollout") for each in suggestions if each)


def _by_revision(spread: Constraint) -> Suggestions:
    """Once a spread counts only new pods, the rollout that this edit starts ends even."""
    context, workload = spread.context, spread.workload
    if not spread.is_spread or spread.shared_as:
        return
    with suppress(InputError):
        rule = rule_at(context.session, workload, spread.path)
        complete = completed(context.session, rule)
        keys = complete.value.get("matchLabelKeys")
        if keys and keys != rule.value.get("matchLabelKeys"):
            title, price = f"Add {keys[-1]} to matchLabelKeys", "every pod is replaced"
            yield drafted(
                context, workload, title, lambda draft: draft.revise(rule, complete), price=price
            )


def _running(context: CheckContext, workload: Workload) -> list[Pod]:
    """Those with the same rules as the first. The pods of an older template answer to theirs."""
    if context.cluster.nodes_assumed or not context.cluster.found.pods_of(workload.id):
        return []
    position, own = context.nodes.position, context.placement.store.pods_of(workload.id).values()
    if not any(map(_has_required_rule, set(map(attrgetter("shape"), own)))):
        return []
    pods = [
        pod
        for pod in paced(own, every=1000)
        if pod.state is PodState.RUNNING and not pod.status.terminating and pod.node in position
    ]
    first = next((pod for pod in pods if pod.revision == workload.revision), None)
    model = (first or pods[0]).shape if pods else None
    return [
        pod
        for pod in paced(pods, every=1000)
        if pod.shape is model or (model and _rules(pod.shape) == _rules(model))
    ]


def _has_required_rule(shape: PodShape) -> bool:
    about_nodes = shape.node_selector.requirements or shape.node_affinity
    return bool(about_nodes) or any(each.required for each in shape.pod_rules)


def _rules(shape: PodShape) -> tuple[object, ...]:
    return shape.node_selector, shape.node_affinity, shape.terms, shape.spreads


def _where(context: CheckContext, pods: Sequence[Pod], nodes: Mask) -> list[Pod]:
    return list(compress(pods, nodes[positions_of(context.nodes, pods)].tolist()))


def _subject(pods: Sequence[Pod]) -> str:
    others = len(pods) - 1
    return f"{pods[0].name}{f', like {others:,} more,' if others else ''} runs"


def _breach(constraint: Constraint, pods: list[Pod]) -> str:
    context, title = constraint.context, constraint.title
    if constraint.key not in context.nodes.label_keys:
        return ""
    if constraint.is_spread:
        return _skew(constraint, pods)
    topology = context.nodes.topology(constraint.key)
    counts = context.state.pod_counts.counts(constraint.selection)
    neighbours = topology.pooled(counts) - constraint.selects_itself
    if constraint.attracts:
        # With no partner anywhere, the selector is at fault, or the pod is the first of its group.
        lonely = counts.sum() > constraint.selects_itself and _where(context, pods, neighbours <= 0)
        return (
            f"{_subject(lonely)} on {lonely[0].node}, with no partner for its {title}"
            if lonely
            else ""
        )
    if not (crowded := _where(context, pods, neighbours > 0)):
        return ""
    position = context.nodes.position
    code = topology.codes[position[crowded[0].node or ""]]
    together = [
        pod
        for pod in context.state.pod_counts.pods(constraint.selection)
        if topology.codes[position[pod.node or ""]] == code and not pod.status.terminating
    ]
    names = sorted({pod.name for pod in (crowded[0], *together)})
    if len(names) < 2:
        return ""
    return f"{listed(names)} share {topology.values[code]}, against the {title}"


def _skew(constraint: Constraint, pods: list[Pod]) -> str:
    """Among the domains that the pods could move to: a tainted one is nobody's fault."""
    spread_counts, context = spread_counts_of(constraint), constraint.context
    if spread_counts is None or not spread_counts.itself:
        return ""
    own = spread_counts.topology.codes[positions_of(context.nodes, pods)]
    fullest = int(own[spread_counts.totals[own].argmax()])
    if spread_counts.totals[fullest] <= spread_counts.spread.max_skew or fullest == len(
        spread_counts.topology.values
    ):
        return ""
    usable = domains_in(
        context.nodes, constraint.key, spread_counts.eligible & context.reach(constraint.pod)
    )
    emptiest = int(usable[spread_counts.totals[usable].argmin()]) if len(usable) else fullest
    most, least = int(spread_counts.totals[fullest]), int(spread_counts.totals[emptiest])
    if most - least <= spread_counts.spread.max_skew:
        return ""
    names = spread_counts.topology.values
    return (
        f"{names[fullest]} has {most:,} pods and {names[emptiest]} has {least:,}, "
        f"but the {constraint.title} allows a difference of {spread_counts.spread.max_skew}"
    )
