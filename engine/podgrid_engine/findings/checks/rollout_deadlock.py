from collections.abc import Iterator
from functools import partial

from podgrid_engine.editing.writing import ONE_AT_A_TIME, write_pace
from podgrid_engine.findings.check import CAUSE, Check, Topic
from podgrid_engine.findings.context import CheckContext, anchor
from podgrid_engine.findings.evidence.next_rollouts import pace_of, rolled_ahead, sticking_point
from podgrid_engine.findings.finding import PENDING, Finding, Severity, Suggestions
from podgrid_engine.findings.fixes.suggesting import drafted
from podgrid_engine.model.paths import Json, value_at
from podgrid_engine.model.pod import Pod, PodState
from podgrid_engine.model.workload import Workload
from podgrid_engine.scheduler.plugin import Failure
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.simulation.summaries import obstacle, old_pods
from podgrid_engine.support.text import counted
from podgrid_engine.whatif.proof import Suggestion
from podgrid_engine.workloads.controllers.argo import why_stable_pods_stay
from podgrid_engine.workloads.controllers.replica_set import ReplicaSetController, RollingUpdate

_HELD_BY_PODS = ("NodePorts", "NodeResourcesFit")


class RolloutDeadlock(Check):
    """New pods wait for old ones to leave, while old ones wait for new ones to be ready.

    A rolling update adds a pod before it takes one away, and below four replicas the default
    maxUnavailable of 25% rounds down to none. If required anti-affinity, a host port, a quota or a
    full cluster leaves no room for the extra pod, the rollout never moves. It is an error for a
    rollout that is under way, and a warning for the next one. It is a note if it depends on the
    number of assumed nodes.

    The fixes are `maxUnavailable: 1`, the same with `maxSurge: 0`, or the `Recreate` strategy.

    ```yaml
    replicas: 3   # on three nodes, with a required anti-affinity by hostname
    strategy:
      rollingUpdate: {maxUnavailable: 25%}   # rounds down to 0
    ```
    """

    id = "rollout-deadlock"
    topic = Topic.ROLLOUTS_AND_DRAINS
    # Whatever else keeps the new pod out, the way on is to let an old pod go.
    depth = CAUSE + 1
    rehearses = True

    def check(self, context: CheckContext) -> Iterator[Finding]:
        troubled = {pod.workload for pod in context.placement.unplaced}

        def end_of(workload: Workload) -> Placement | None:
            return (
                context.placement if workload.id in troubled else sticking_point(context, workload)
            )

        for workload in rolled_ahead(context, "Looking for rollouts that stick", end_of):
            if (end := end_of(workload)) and (pod := _held_up(context, workload, end)):
                yield self._finding(context, workload, end, pod)

    def gain(self, finding: Finding, before: CheckContext, after: CheckContext) -> str:
        return "the rollout finishes"

    def _finding(
        self, context: CheckContext, workload: Workload, end: Placement, pod: Pod
    ) -> Finding:
        under_way, assumed = end is context.placement, context.cluster.nodes_assumed
        old = len(old_pods(end.workloads[workload.id], end))
        lead = "The rollout is deadlocked" if under_way else "The next rollout would deadlock"
        failures = _failures(context, pod, end)
        held = _what_old_pods_hold(pod, failures, end)
        why = "" if held else f" ({obstacle(pod)})"
        fate = "fits on no node" if pod.state is PodState.PENDING else "is not created"
        message = (
            f"{lead}{' on the assumed nodes' if assumed else ''}, with {counted(old, 'old pod')} "
            f"left: a new pod {fate}{why}, and {_why_none_leaves(workload)}.{held}"
        )
        severity = Severity.ERROR if under_way and not assumed else Severity.WARNING
        if assumed and not under_way and _depends_on_node_count(pod, failures, end):
            severity = Severity.NOTE
        # With replicas missing too, the rollout is not the whole reason why a pod is Pending.
        complete = len(end.placed(workload.id)) >= (workload.controller.replicas or 0)
        strategy = workload.strategy_at
        written = strategy if strategy and strategy.value else None
        return Finding(
            self.id,
            severity,
            workload.id,
            message,
            written or anchor(workload, *(each.path for each in failures)),
            explains=(PENDING,) if under_way and complete else (),
            suggest=partial(_suggest, context, workload),
        )


def _held_up(context: CheckContext, workload: Workload, end: Placement) -> Pod | None:
    """A new pod that has no place, and would have one if the old pods were gone."""
    workload = end.workloads[workload.id]
    old = [pod for pod in old_pods(workload, end) if pod.is_healthy]
    if not old or not pace_of(workload, len(old)):
        return None
    own = (pod for pod in end.unplaced if pod.workload == workload.id)
    pod = next((each for each in own if each.revision == workload.revision), None)
    if pod is None:
        return None
    state = end.store.state.fork()
    for each in old:
        state.remove(each)
    return pod if context.scheduler.attempt(pod, state).node else None


def _failures(context: CheckContext, pod: Pod, end: Placement) -> list[Failure]:
    """The widest first."""
    failures = context.scheduler.attempt(pod, end.store.state.fork()).failures
    return sorted((each for each in failures if each.nodes.any()), key=lambda f: -f.nodes.sum())


def _what_old_pods_hold(pod: Pod, failures: list[Failure], end: Placement) -> str:
    """A sentence on the port or the room that a new pod lacks beside an old one, if that is all."""
    for old in old_pods(end.workloads[pod.workload], end):
        position = end.nodes.position.get(old.node or "")
        if position is None or pod.state is not PodState.PENDING:
            continue
        against = [each for each in failures if each.nodes[position]]
        if against and all(each.plugin in _HELD_BY_PODS for each in against):
            details = "; ".join(dict.fromkeys(each.detail(position) for each in against))
            return f" On {old.node}, {details}."
    return ""


def _depends_on_node_count(pod: Pod, failures: list[Failure], end: Placement) -> bool:
    """Three zones are a fair guess at a real cluster, but two nodes in each are not."""
    zonal = {each.path for each in pod.shape.terms if each.topology_key == end.zone_key}
    return bool(failures) and not any(each.path in zonal for each in failures)


def _why_none_leaves(workload: Workload) -> str:
    pool = workload.controller
    if reason := why_stable_pods_stay(pool):
        return reason
    if not (isinstance(pool, ReplicaSetController) and isinstance(pool.strategy, RollingUpdate)):
        return "with maxSurge an old pod stays until its successor is ready"
    written, (_, unavailable) = pool.strategy.max_unavailable, pool.strategy.bounds(pool.replicas)
    stated = workload.strategy_at and workload.strategy_at.value
    field = "maxUnavailable"
    if value_at(stated, ("rollingUpdate", field)) is None:
        field = f"the default {field}"
    if unavailable:
        return f"{field} {written} lets no more old pods go"
    if written in (0, "0%"):
        return "maxUnavailable 0 lets no old pod go first"
    return f"{field} {written} of {pool.replicas} rounds down to 0, so no old pod goes first"


def _suggest(context: CheckContext, workload: Workload) -> Suggestions:
    replicas = workload.controller.replicas
    gap = "the only replica is down" if replicas == 1 else "one replica is missing"
    price = f"{gap} during each rollout"
    if not workload.per_node:
        yield _pacing(context, workload, ONE_AT_A_TIME, price)
    yield _pacing(context, workload, {"maxSurge": 0, "maxUnavailable": 1}, price)
    if (strategy := workload.strategy_at) and not workload.per_node:
        yield drafted(
            context,
            workload,
            "Set the strategy to Recreate",
            lambda draft: draft.put(strategy, {"type": "Recreate"}),
            price="every replica is down during each rollout",
        )


def _pacing(context: CheckContext, workload: Workload, pace: Json, price: str) -> Suggestion | None:
    if (strategy := workload.strategy_at) is None:
        return None
    title = "Set " + " and ".join(f"{field} to {value}" for field, value in pace.items())
    write = partial(write_pace, strategy=strategy, pace=pace)
    return drafted(context, workload, title, write, price=price)
