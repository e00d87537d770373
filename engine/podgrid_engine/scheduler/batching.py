"""Decides which pods are scheduled as a batch, and which kind of batch."""

from podgrid_engine.model.pod import Pod
from podgrid_engine.scheduler.cycle import Scheduler
from podgrid_engine.scheduler.plugin import Shortcut
from podgrid_engine.scheduler.replica_batch import (
    BestNodes,
    PinnedBatch,
    ReplicaBatch,
    ScoredBatch,
    are_kin,
)
from podgrid_engine.scheduler.state import ClusterState

_MOST_KEPT = 128


class Batches:
    """Keeps a batch for each workload that has lately had a pod to place."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._batch: dict[str, ReplicaBatch] = {}
        self._latest: dict[str, Pod] = {}

    def best(self, pod: Pod, state: ClusterState, start: int) -> BestNodes | None:
        """The nodes that a full attempt would choose from, or None if one has to be made."""
        batch = self._batch.get(pod.workload)
        if batch is None or not batch.serves(pod, state):
            batch = self._begin(pod, state)
        return batch.best(pod, start) if batch else None

    def serving(self, pod: Pod, state: ClusterState) -> ReplicaBatch | None:
        """The workload's batch, if it has one that serves the pod."""
        batch = self._batch.get(pod.workload)
        return batch if batch and batch.serves(pod, state) else None

    def _begin(self, pod: Pod, state: ClusterState) -> ReplicaBatch | None:
        self._batch.pop(pod.workload, None)
        latest, framework = self._latest.get(pod.workload), self._scheduler.framework(pod)
        self._latest[pod.workload] = pod
        untried = pod.shape.spec.scheduling_gates or not state.nodes
        if framework is None or untried or state.nominated:
            return None
        if not (self._scheduler.allows_batches and framework.allows(Shortcut.BATCHING, pod)):
            return None
        sort: type[ReplicaBatch]
        if PinnedBatch.would_serve(framework, pod, state):
            sort, is_worth_it = PinnedBatch, latest and are_kin(latest.shape, pod.shape)
        else:
            # A pod that has failed before will probably need a whole attempt, for its message.
            is_worth_it = pod.message is None or (latest and latest.shape is pod.shape)
            sort = ScoredBatch
        if not is_worth_it:
            return None
        if len(self._batch) >= _MOST_KEPT:
            del self._batch[next(iter(self._batch))]
        batch = self._batch[pod.workload] = sort(framework, pod, state)
        return batch
