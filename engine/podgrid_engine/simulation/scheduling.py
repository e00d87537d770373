"""The scheduler as one simulation meets it: what it remembers from one pod to the next."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from typing import Any

from podgrid_engine.cluster.cluster import Cluster
from podgrid_engine.cluster.pod_store import PodStore
from podgrid_engine.model.pod import Pod
from podgrid_engine.scheduler.batching import Batches
from podgrid_engine.scheduler.cycle import Attempt, Scheduler
from podgrid_engine.scheduler.likeness import are_twins
from podgrid_engine.scheduler.plugin import Shortcut
from podgrid_engine.scheduler.replica_batch import BestNodes
from podgrid_engine.scheduler.sampling import first_by_order, likely_turns, luckiest
from podgrid_engine.scheduler.state import ClusterState
from podgrid_engine.simulation.attempts import first_scan_start, luck_of
from podgrid_engine.simulation.budgets import allowance_in

# The node, or the attempt that found none, with its message and any preemptions.
# Then where the scan started.
Decision = tuple[str | Attempt, int]


class SchedulingLoop:
    def __init__(
        self, scheduler: Scheduler, seed: int, scan_starts: dict[str, int], by_order: bool = False
    ) -> None:
        """With `by_order`, a tie goes by the order of the nodes, and is not drawn."""
        self._scheduler = scheduler
        self._seed, self._by_order = seed, by_order
        # By workload id.
        self._scan_starts = scan_starts
        self._batches = Batches(scheduler)
        # Holds for the pod's twins too. Whoever changes the cluster must clear it.
        self.last_failure: tuple[Pod, Attempt] | None = None

    def fork(self, scheduler: Scheduler | None = None) -> "SchedulingLoop":
        """Copy the loop, for use with another pod store or another catalog."""
        starts = dict(self._scan_starts)
        return SchedulingLoop(scheduler or self._scheduler, self._seed, starts, self._by_order)

    def adopt(self, other: "SchedulingLoop", workload: str) -> None:
        """Start a workload's next scan where the other loop would."""
        self._scan_starts[workload] = other._scan_starts[workload]

    def decide(self, pod: Pod, store: PodStore, cluster: Cluster) -> Decision:
        state, start = store.state, self._scan_starts.get(pod.workload)
        if start is None:
            start = first_scan_start(pod, self._seed)
        if self.last_failure and self._fails_alike(pod, self.last_failure[0], state):
            return self.last_failure[1], start
        luck = luck_of(pod, self._seed)
        if best := self._batches.best(pod, state, start):
            self._scan_starts[pod.workload] = best.next_start
            if self._by_order:
                return self._first_by_order(best, state, start), start
            return state.nodes.names[luckiest(state.nodes, best.tied, luck)], start
        attempt = self._scheduler.attempt(pod, state, luck, start)
        self._scan_starts[pod.workload] = attempt.next_start
        if attempt.node and self._by_order:
            return self._first_by_order(attempt, state, start), start
        if attempt.node:
            return attempt.node, start
        attempt = self._scheduler.diagnose(pod, state, attempt, allowance_in(store, cluster), luck)
        # Where the scan has moved on, a twin's would again.
        self.last_failure = (pod, attempt) if attempt.next_start == start else None
        return attempt, start

    def decide_replicas(
        self, pods: Iterable[Pod], state: ClusterState
    ) -> Iterator[tuple[Pod, str, int]]:
        """Yield each pod with its node and the start of its scan. The caller must then bind it.

        It ends at the first pod that differs from the others, has volumes or a setup Job, or needs
        a whole attempt. That pod is left to `decide`.
        """
        batch, nodes, starts = None, state.nodes, self._scan_starts
        for pod in () if self._by_order else pods:
            batch = batch or self._batches.serving(pod, state)
            if not (batch and batch.is_for_replica(pod)) or pod.setup or pod.workload not in starts:
                return
            start = starts[pod.workload]
            if not (best := batch.best(pod, start)):
                return
            starts[pod.workload] = best.next_start
            yield pod, nodes.names[luckiest(nodes, best.tied, luck_of(pod, self._seed))], start

    def _first_by_order(self, best: Attempt | BestNodes, state: ClusterState, start: int) -> str:
        turns = likely_turns(state.nodes, self._seed, start)
        return state.nodes.names[first_by_order(turns, best.found, best.tied)]

    def _fails_alike(self, pod: Pod, failed: Pod, state: ClusterState) -> bool:
        framework = self._scheduler.framework(pod)
        return (
            framework is not None
            and framework.allows(Shortcut.BATCHING, pod)
            and framework.allows(Shortcut.BATCHING, failed)
            and are_twins(pod, failed, state)
        )


# Among pods of equal priority, the one with the lowest rank goes first.
Rank = Callable[[Pod], tuple[Any, ...]]


class Queue:
    def __init__(self, rank: Rank) -> None:
        self._rank = rank
        # Each entry is a pod's place, its number among the arrivals, and the pod.
        self._heap: list[tuple[Any, ...]] = []
        self._arrivals = count()

    def place_of(self, pod: Pod) -> tuple[Any, ...]:
        """The pod with the lower place has its turn first."""
        return -pod.shape.priority, *self._rank(pod)

    def push(self, pod: Pod) -> None:
        entry = (-pod.shape.priority, *self._rank(pod), next(self._arrivals), pod)
        heapq.heappush(self._heap, entry)

    def pop(self) -> Pod:
        pod: Pod = heapq.heappop(self._heap)[-1]
        return pod

    def peek(self) -> Pod | None:
        return self._heap[0][-1] if self._heap else None
