"""The disruption controller's arithmetic."""

from dataclasses import dataclass

from podgrid.engine.cluster.cluster import Cluster
from podgrid.engine.cluster.world import World
from podgrid.engine.model.pod import Pod
from podgrid.engine.model.policies import Budget, resolve_count
from podgrid.engine.scheduler.census import Selection


@dataclass(frozen=True)
class BudgetStatus:
    healthy: int
    desired: int
    allowed: int


def covered_pods(budget: Budget, world: World) -> list[Pod]:
    if budget.selector is None:
        return []
    selection = Selection(frozenset([budget.namespace]), budget.selector)
    return [*world.state.census.pods(selection), *filter(selection.matches, world.pending.values())]


def budget_status(budget: Budget, world: World, cluster: Cluster) -> BudgetStatus:
    pods = covered_pods(budget, world)
    healthy = sum(pod.is_healthy for pod in pods)
    expected = len(pods)
    if not isinstance(budget.min_available, int):
        owners = [cluster.workloads[id_] for id_ in {pod.workload for pod in pods}]
        # Only owners with a replica count give the controller a total to work from.
        expected = sum(each.controller.replicas or 0 for each in owners if each.kind != "Pod")
    if budget.max_unavailable is not None:
        desired = max(0, expected - resolve_count(budget.max_unavailable, expected, round_up=True))
    elif budget.min_available is not None:
        desired = resolve_count(budget.min_available, expected, round_up=True)
    else:
        desired = expected = 0
    allowed = max(0, healthy - desired) if expected else 0
    if budget.recorded_allowance is not None and pods == covered_pods(budget, cluster.found):
        allowed = budget.recorded_allowance
    return BudgetStatus(healthy, desired, allowed)
