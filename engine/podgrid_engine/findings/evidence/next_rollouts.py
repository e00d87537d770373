"""What a workload's coming rollouts would do, with a new image and nothing else changed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from weakref import WeakKeyDictionary

from msgspec import Struct

from podgrid_engine.analysis.settled import SettledReplicas, resume_for
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.findings.evidence.constraints import constraints_of
from podgrid_engine.model.paths import FieldPath
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.workload import Workload
from podgrid_engine.multicluster.cluster_set import cluster_set
from podgrid_engine.scheduler.plugins.pod_topology_spread import spreads_of
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.simulation.summaries import broken_spreads
from podgrid_engine.support import shortcuts
from podgrid_engine.support.memo import memo
from podgrid_engine.whatif.rollout import restart
from podgrid_engine.workloads.controllers.argo import needs_room_for_two
from podgrid_engine.workloads.controllers.daemon_set import DaemonSetController
from podgrid_engine.workloads.controllers.replica_set import ReplicaSetController, RollingUpdate

# Each rollout breaks ties again, so a small workload with a spread gets several in a row.
_MOST_ROLLOUTS, _PODS_OVER_ALL_ROLLOUTS = 8, 100
# A rollout's cost grows with the square of its size.
_MOST_PODS = 500


class RolloutFailure(Struct, frozen=True):
    """The first rollout that sticks, or that finishes with a spread newly broken."""

    number: int
    # Where it sticks, if it does. A placement is too large to keep for every workload.
    stuck: Placement | None
    # The pods in each domain of each broken spread. Empty if it sticks.
    skewed: Mapping[FieldPath, Mapping[str, int]]


# By workload id, for those whose rollouts do not stick. Checks and proofs all ask about the same.
_Finished = dict[str, RolloutFailure | None]
_FINISHED: WeakKeyDictionary[Placement, _Finished] = WeakKeyDictionary()


def rolled_ahead(
    context: CheckContext, work: str, trial: Callable[[Workload], object]
) -> Iterator[Workload]:
    """The workloads to examine, but for those in which `trial` has found nothing on another core.

    The rollouts that it has rehearsed there are kept.
    """
    finished = _FINISHED.setdefault(context.placement, {})

    def rehearse(workload: Workload) -> tuple[bool, _Finished]:
        found = bool(trial(workload))
        return found, {workload.id: finished[workload.id]} if workload.id in finished else {}

    for workload, answer in context.trying_ahead(work, context.workloads, rehearse):
        found, news = answer or (True, {})
        finished.update(news)
        if found:
            yield workload


def pace_of(workload: Workload, pods: int) -> tuple[int, int] | None:
    """Return maxSurge and maxUnavailable in pods, if old and new pods ever run side by side."""
    controller = workload.controller
    if isinstance(controller, ReplicaSetController) and isinstance(
        controller.strategy, RollingUpdate
    ):
        return controller.strategy.bounds(controller.replicas)
    if isinstance(controller, DaemonSetController) and (bounds := controller.bounds(pods))[0]:
        return bounds
    return None


@memo
def failure_of(context: CheckContext, workload: Workload) -> RolloutFailure | None:
    finished = _FINISHED.setdefault(context.placement, {}) if shortcuts.enabled else {}
    if workload.id in finished:
        return finished[workload.id]
    failure = _first_failure(context, workload)
    if not (failure and failure.stuck):
        finished[workload.id] = failure
    return failure


def _first_failure(context: CheckContext, workload: Workload) -> RolloutFailure | None:
    pods = list(context.placement.store.pods_of(workload.id).values())
    pace = pace_of(workload, len(pods))
    if not (pods and pace and workload.document) or workload.id in context.cluster.barred:
        return None
    settled = all(pod.is_placed and pod.revision == workload.revision for pod in pods)
    if not settled or workload.id in context.placement.waiting:
        return None
    doubles = needs_room_for_two(workload.controller) and len(pods) <= _MOST_PODS
    if not (doubles or _could_go_wrong(context, pods, unavailable=pace[1])):
        return None
    rounds = min(_PODS_OVER_ALL_ROLLOUTS // len(pods), _MOST_ROLLOUTS)
    rounds = max(rounds, 1) if pods[0].shape.spreads else 1
    already = broken_spreads(pods[0], context.state)
    simulation = resume_for(context.placement, workload.id)
    for number in range(1, rounds + 1):
        restart(simulation, simulation.cluster.workloads[workload.id])
        revision = simulation.cluster.workloads[workload.id].revision
        pods = list(simulation.store.pods_of(workload.id).values())
        if not all(pod.is_placed and pod.revision == revision for pod in pods) or not pods:
            return RolloutFailure(number, simulation.result(), {})
        broken = broken_spreads(pods[0], simulation.store.state)
        if skewed := {path: each.counts for path, each in broken.items() if path not in already}:
            return RolloutFailure(number, None, skewed)
    return None


def sticking_point(context: CheckContext, workload: Workload) -> Placement | None:
    """Where a coming rollout stops short, if one does."""
    if constraints_of(context, workload) and (
        _has_room_to_spare(context, workload) or _is_never_short(context, workload)
    ):
        return None
    failure = failure_of(context, workload)
    return failure.stuck if failure else None


def _is_never_short(context: CheckContext, workload: Workload) -> bool:
    """Whether each domain of its spread could hold two revisions side by side."""
    settled = SettledReplicas.of(context.placement, workload)
    return settled is not None and settled.room.always_takes(2 * len(settled.pods))


def _has_room_to_spare(context: CheckContext, workload: Workload) -> bool:
    """Whether every new pod has a node of its own, wherever the others go. Then nothing sticks."""
    pod, state = context.sample(workload), context.state
    framework = context.scheduler.framework(pod) if pod else None
    if not (pod and framework) or pod.claims or context.placement.store.pending:
        return False
    if (
        pod.namespace in context.cluster.catalog.quotas
        or not cluster_set(context.cluster).has_one_scheduler
    ):
        return False
    reaches_further = spreads_of(pod, state, framework.profile, required=True) or any(
        term.required
        and not (term.anti and context.nodes.topology(term.topology_key).one_node_each)
        for term in pod.shape.terms
    )
    if reaches_further:
        return False
    feasible = context.feasible(pod)
    # Two revisions run side by side, and a pod closes no node but its own.
    return int(feasible.sum()) > 2 * (workload.controller.replicas or len(feasible))


def _could_go_wrong(context: CheckContext, pods: Sequence[Pod], unavailable: int) -> bool:
    """A pod with no rule about other pods can always take the room that an old one leaves."""
    pod, shape = pods[0], pods[0].shape
    if len(pods) <= _MOST_PODS and (shape.spreads or any(each.required for each in shape.terms)):
        return True
    if unavailable:
        return False
    if len(pods) <= _MOST_PODS and pod.namespace in context.cluster.catalog.quotas:
        return True
    return not context.fits(pod)
