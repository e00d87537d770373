"""What a scheduling attempt depends on besides the state, so that it can be repeated exactly."""

from functools import cache

from podgrid.engine.cluster.cluster import Cluster
from podgrid.engine.cluster.world import World
from podgrid.engine.model.chance import draw, lot
from podgrid.engine.model.pod import Pod
from podgrid.engine.placement.budgets import budget_status
from podgrid.engine.scheduler.plugins.default_preemption import Allowance


def luck_of(pod: Pod, seed: int) -> int:
    """Not from its name, which changes with every edit of a Deployment's template."""
    return lot(seed, pod.workload, pod.ordinal)


def first_scan_start(pod: Pod, seed: int) -> int:
    """Nobody knows where a real scheduler's next scan begins.

    Each workload draws its own start, so that an edit to one does not move the others.
    """
    return draw(seed, "scan", pod.workload) % 2**31


def allowance_in(world: World, cluster: Cluster) -> Allowance:
    return cache(lambda budget: budget_status(budget, world, cluster).allowed)
