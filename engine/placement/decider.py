"""The scheduler as one simulation meets it: what it remembers from one pod to the next."""

from podgrid.engine.cluster.cluster import Cluster
from podgrid.engine.cluster.world import World
from podgrid.engine.model.pod import Pod
from podgrid.engine.placement.attempts import allowance_in, first_scan_start, luck_of
from podgrid.engine.scheduler.cycle import Attempt, Scheduler
from podgrid.engine.scheduler.luck import luckiest
from podgrid.engine.scheduler.series import Shortcuts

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
        # Holds for an identical pod too. Whoever changes the world must clear it.
        self.last_failure: tuple[Pod, Attempt] | None = None

    def fork(self, scheduler: Scheduler | None = None) -> "Decider":
        """For another world, or another catalog."""
        return Decider(scheduler or self._scheduler, self._seed, dict(self._scan_starts))

    def decide(self, pod: Pod, world: World, cluster: Cluster) -> Decision:
        state, start = world.state, self._scan_starts.get(pod.workload)
        if start is None:
            start = first_scan_start(pod, self._seed)
        luck = luck_of(pod, self._seed)
        if self.last_failure and _are_twins(pod, self.last_failure[0]):
            attempt = self.last_failure[1]
        elif best := self._shortcuts.best(pod, state, start):
            self._scan_starts[pod.workload] = best.next_start
            return state.nodes.names[luckiest(state.nodes, best.tied, luck)], start
        else:
            attempt = self._scheduler.attempt(pod, state, luck, start)
        self._scan_starts[pod.workload] = attempt.next_start
        if attempt.node:
            return attempt.node, start
        allowance = allowance_in(world, cluster)
        return self._scheduler.diagnose(pod, state, attempt, allowance, luck), start


def _are_twins(pod: Pod, other: Pod) -> bool:
    return (
        pod.shape is other.shape
        and pod.labels == other.labels
        and pod.owner_selector == other.owner_selector
        and (pod.claims, pod.disks) == (other.claims, other.disks)
        and pod.status.nominated_node == other.status.nominated_node == ""
    )
