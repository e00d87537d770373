"""The scheduler as one simulation meets it: what it remembers from one pod to the next."""

from podgrid.engine.cluster.cluster import Cluster
from podgrid.engine.cluster.world import World
from podgrid.engine.model.pod import Pod
from podgrid.engine.placement.attempts import allowance_in, first_scan_start, luck_of
from podgrid.engine.scheduler.cycle import Attempt, Scheduler
from podgrid.engine.scheduler.likeness import are_twins
from podgrid.engine.scheduler.luck import luckiest
from podgrid.engine.scheduler.shortcuts import Shortcuts

_FEW_REPLICAS = 3
# The node, or the attempt that found none, with its message and any preemptions.
# Then where the scan started.
Decision = tuple[str | Attempt, int]


class Decider:
    def __init__(self, scheduler: Scheduler, seed: int, scan_starts: dict[str, int]) -> None:
        self._scheduler = scheduler
        self._seed = seed
        # By workload id.
        self._scan_starts = scan_starts
        self._shortcuts = Shortcuts(scheduler)
        # Holds for the pod's twins too. Whoever changes the world must clear it.
        self.last_failure: tuple[Pod, Attempt] | None = None

    def fork(self, scheduler: Scheduler | None = None) -> "Decider":
        """For another world, or another catalog."""
        return Decider(scheduler or self._scheduler, self._seed, dict(self._scan_starts))

    def decide(self, pod: Pod, world: World, cluster: Cluster) -> Decision:
        state, start = world.state, self._scan_starts.get(pod.workload)
        if start is None:
            start = first_scan_start(pod, self._seed)
            if _leads_many(pod, world, cluster):
                self._shortcuts.expect_more(pod)
        if self.last_failure and are_twins(pod, self.last_failure[0], state):
            return self.last_failure[1], start
        luck = luck_of(pod, self._seed)
        if best := self._shortcuts.best(pod, state, start):
            self._scan_starts[pod.workload] = best.next_start
            return state.nodes.names[luckiest(state.nodes, best.tied, luck)], start
        attempt = self._scheduler.attempt(pod, state, luck, start)
        self._scan_starts[pod.workload] = attempt.next_start
        if attempt.node:
            return attempt.node, start
        attempt = self._scheduler.diagnose(pod, state, attempt, allowance_in(world, cluster), luck)
        # Where the scan has moved on, a twin's would again.
        self.last_failure = (pod, attempt) if attempt.next_start == start else None
        return attempt, start


def _leads_many(pod: Pod, world: World, cluster: Cluster) -> bool:
    """A guess, for the first pod of a workload to be tried. Only speed depends on it."""
    return (
        pod.message is None
        and len(world.pods_of(pod.workload)) > _FEW_REPLICAS
        and (
            cluster.workloads[pod.workload].template_changed
            or not cluster.found.pods_of(pod.workload)
        )
    )
