from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from podgrid_engine.analysis.settled import SettledReplicas, resume_for
from podgrid_engine.findings.check import Check, Topic
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.findings.evidence.constraints import Constraint, constraints_of
from podgrid_engine.findings.finding import Finding, Severity, Suggestions
from podgrid_engine.findings.fixes.suggesting import drafted
from podgrid_engine.model.labels import HOSTNAME
from podgrid_engine.model.pod import Pod, PodState
from podgrid_engine.model.scaler import AUTOSCALER, Scaler
from podgrid_engine.model.workload import Location, Workload
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.simulation.summaries import obstacle
from podgrid_engine.support.memo import memo
from podgrid_engine.support.text import counted
from podgrid_engine.whatif.scaling import scaled

# How many replicas are added, in turn. Most workloads meet their limit in the first few.
_STEPS = (10, 200, 5000)
# Nodes with one of these labels come and go, whether or not their autoscaler is in the input.
_AUTOSCALED_NODES = (
    "karpenter.sh/nodepool",
    "karpenter.sh/provisioner-name",
)


class MaximumDoesNotFit(Check):
    """The rules or the nodes cannot hold as many replicas as an autoscaler may ask for.

    A HorizontalPodAutoscaler or a ScaledObject adds replicas just when the load is highest, and
    then a rule, a quota or a lack of nodes holds them back. podgrid scales each such workload by
    itself, by up to 5,000 replicas, and lets node autoscalers add nodes.

    It is a warning, but KEDA's default maximum, which nobody chose, draws only a note. A mere lack
    of nodes is not reported on assumed nodes, nor where Karpenter or the cluster autoscaler runs
    and the input does not describe its pools.

    The fixes are a looser rule or a lower maximum.

    ```yaml
    kind: HorizontalPodAutoscaler
    spec:
      maxReplicas: 20   # a required zone anti-affinity has a place for only 3
    ```
    """

    id = "maximum-does-not-fit"
    topic = Topic.ROLLOUTS_AND_DRAINS
    rehearses = True

    def check(self, context: CheckContext) -> Iterator[Finding]:
        troubled = {pod.workload for pod in context.placement.unplaced} | context.cluster.barred
        autoscaled = (each for each in context.workloads if each.scaler and each.id not in troubled)
        ahead = context.trying_ahead(
            "Scaling to autoscalers' maximums", autoscaled, lambda each: not _limit(context, each)
        )
        for workload, fits in ahead:
            if not fits and (scaler := workload.scaler) and (stop := _limit(context, workload)):
                end, pod = stop
                rules = _rules_in_the_way(context, workload, end, pod)
                is_by_zone = any(each.key != HOSTNAME for each in rules)
                if is_by_zone or pod.state is PodState.WAITING or _nodes_are_known(context):
                    yield self._finding(context, workload, scaler, end, pod, rules)

    def gain(self, finding: Finding, before: CheckContext, after: CheckContext) -> str:
        return "the autoscaler's maximum fits"

    def _finding(
        self,
        context: CheckContext,
        workload: Workload,
        scaler: Scaler,
        end: Placement,
        pod: Pod,
        rules: Sequence[Constraint],
    ) -> Finding:
        key, fitting = scaler.document.key, len(end.placed(workload.id))
        maximum = Location(scaler.document, scaler.maximum_path)
        default = " by default" if maximum.value is None else ""
        where = " on the assumed nodes" if context.cluster.nodes_assumed else ""
        why = f"the {rules[0].title} leaves no node for another" if rules else obstacle(pod)
        return Finding(
            self.id,
            Severity.NOTE if default else Severity.WARNING,
            workload.id,
            f"{key.kind} {key.name} may ask for {counted(scaler.maximum, 'replica')}{default}, "
            f"but there is a place for only {fitting:,}{where}: {why}.",
            maximum,
            suggest=partial(_suggest, context, workload, scaler, fitting, rules),
        )


@memo
def _nodes_are_known(context: CheckContext) -> bool:
    """Whether there can be no more than those at hand, and those that the pools would add."""
    if context.placement.pools or context.cluster.options.autoscale is False:
        return bool(context.placement.pools) or not context.cluster.nodes_assumed
    is_autoscaled = any(key in context.nodes.label_keys for key in _AUTOSCALED_NODES) or any(
        "cluster-autoscaler" in each.name for each in context.cluster.workloads.values()
    )
    return not (context.cluster.nodes_assumed or is_autoscaled)


def _limit(context: CheckContext, workload: Workload) -> tuple[Placement, Pod] | None:
    """Where scaling up stops short of the maximum, and the first pod that has no place."""
    scaler, sample = workload.scaler, context.sample(workload)
    if not (scaler and sample and _could_fall_short(context, workload, scaler, sample)):
        return None
    settled = SettledReplicas.of(context.placement, workload)
    if settled and settled.room.always_takes(scaler.maximum - len(settled.pods)):
        return None
    return _first_without_place(context, workload, scaler)


def _could_fall_short(
    context: CheckContext, workload: Workload, scaler: Scaler, sample: Pod
) -> bool:
    """False spares the rehearsal."""
    more = scaler.maximum - (workload.controller.replicas or 0)
    if more <= 0 or scaler.paused_at is not None:
        return False
    # An autoscaler whose target has been scaled to zero by hand is switched off.
    if not workload.controller.replicas and scaler.document.key[:2] == AUTOSCALER:
        return False
    by_zone = any(e.required and e.topology_key != HOSTNAME for e in sample.shape.pod_rules)
    if by_zone or sample.namespace in context.cluster.catalog.quotas:
        return True
    if not _nodes_are_known(context):
        return False
    return bool(sample.claims or sample.shape.spreads) or int(context.feasible(sample).sum()) < more


def _first_without_place(
    context: CheckContext, workload: Workload, scaler: Scaler
) -> tuple[Placement, Pod] | None:
    simulation = resume_for(context.placement, workload.id)
    for step in _STEPS:
        replicas = min((workload.controller.replicas or 0) + step, scaler.maximum)
        simulation.apply(scaled(workload, replicas), "")
        simulation.settle()
        end = simulation.result()
        if own := [pod for pod in end.unplaced if pod.workload == workload.id]:
            pod = min(own, key=lambda each: each.state is not PodState.PENDING)
            # A pod for another scheduler is Pending only because podgrid cannot place it.
            return (end, pod) if context.scheduler.framework(pod) else None
        if replicas == scaler.maximum:
            break
    return None


def _rules_in_the_way(
    context: CheckContext, workload: Workload, end: Placement, pod: Pod
) -> list[Constraint]:
    """Those that each shut the pod out of all the nodes that it may use."""
    if pod.state is not PodState.PENDING:
        return []
    nodes, state = end.nodes, end.store.state.fork()
    reach = nodes.wanted_by(pod.shape) & nodes.tolerated_by(pod.shape.spec.tolerations)
    failures = context.scheduler.attempt(pod, state).failures
    blocking = {each.path for each in failures if np.all(each.nodes[reach])}
    return [each for each in constraints_of(context, workload) if each.path in blocking]


def _suggest(
    context: CheckContext,
    workload: Workload,
    scaler: Scaler,
    fitting: int,
    rules: Sequence[Constraint],
) -> Suggestions:
    yield from (each.relaxed() for each in rules)
    if fitting >= max(scaler.minimum, 1):
        maximum = Location(scaler.document, scaler.maximum_path)
        yield drafted(
            context,
            workload,
            f"Set {maximum.path[-1]} to {fitting}",
            lambda draft: draft.put(maximum, fitting),
            price="it grows no further, whatever the load",
        )
