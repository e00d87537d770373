"""The run that always gives the same result: everyone takes turns in one fixed order.

A bound pod is ready at once, and a deleted one is gone at once.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import takewhile

from podgrid_engine.cluster.pod_store import PLACED, Event
from podgrid_engine.model.pod import Pod
from podgrid_engine.multicluster.cluster_set import cluster_set
from podgrid_engine.scheduler.cycle import Attempt
from podgrid_engine.simulation.parked import ParkedPods
from podgrid_engine.simulation.run import ClusterRun
from podgrid_engine.simulation.state import SimulationState
from podgrid_engine.support import shortcuts
from podgrid_engine.support.interruption import paced


def _turn(state: SimulationState, workload: str) -> tuple[bool, str]:
    """Controllers act in this order, with the DaemonSets first."""
    return state.reconciler.cluster.workloads[workload].kind != "DaemonSet", workload


def _rank(state: SimulationState, pod: Pod) -> tuple[bool, str, int]:
    id_ = pod.workload
    return state.reconciler.cluster.workloads[id_].kind != "DaemonSet", id_, pod.ordinal


class OrderedRun(ClusterRun):
    def __init__(self, state: SimulationState) -> None:
        super().__init__(state, partial(_rank, state))
        # These two are set only within `many_steps`.
        self._keeps_messages = False
        self._parked: ParkedPods | None = None

    @contextmanager
    def many_steps(self) -> Iterator[None]:
        """Pending pods are tried only if that may help, and get new messages only at the end."""
        if self._keeps_messages:
            yield
            return
        clusters, self._keeps_messages = cluster_set(self.cluster), True
        if shortcuts.enabled and clusters.has_one_scheduler:
            self._parked = ParkedPods(clusters.scheduler(), self.store, self._queue)
        try:
            yield
        finally:
            self._keeps_messages, self._parked = False, None
        self.settle()

    def pause(self) -> None:
        """Nothing happens until the what-if waits for it."""

    def pause_or_settle(self) -> bool:
        self.settle()
        return True

    def _take_turns(self) -> None:
        progress = True
        while progress:
            progress = False
            if self._parked:
                self._parked.begin_round()
            else:
                for pod in self.store.pending.values():
                    if pod.workload not in self.state.hopeless:
                        self._queue.push(pod)
            self._reconcile()
            following = self._queue.peek()
            while following:
                pod = self._queue.pop()
                if self._parked:
                    self._parked.note_turn(pod)
                progress |= self.store.holds(pod) and self._schedule(pod)
                following = self._queue.peek()
                if (
                    following
                    and following.shape is pod.shape
                    and following.workload == pod.workload
                ):
                    progress |= self._bind_replicas(following)
                    following = self._queue.peek()
                if (
                    following is None
                    or following.workload != pod.workload
                    or (
                        following.shape is not pod.shape
                        and following.shape.priority != pod.shape.priority
                    )
                ):
                    before = len(self.state.events)
                    self._reconcile()
                    progress |= len(self.state.events) > before
                    following = self._queue.peek()
        if self._parked:
            self._parked.end_round()

    def _bind_replicas(self, first: Pod) -> bool:
        """Bind the replicas at the head of the queue, for as long as each simply runs on a node.

        This is `_schedule` without all that cannot happen to such pods. True if it binds any.
        """
        state, store, queue = self.state, self.store, self._queue
        if self._parked or state.dead_nodes or state.provided_for or state.scheduling.last_failure:
            return False
        if first.shape.spec.os or self.cluster.copies_topology_labels:
            return False
        events, before = state.events, len(state.events)
        replicas = takewhile(store.holds, iter(queue.peek, None))
        for pod, node, scan_start in state.scheduling.decide_replicas(replicas, store.state):
            queue.pop()
            events.append(event := Event(PLACED, self._running_on(node, pod), "", scan_start))
            store.apply(event)
            state.disturbed.update(state.reconciler.concerned_by(event))
        return len(events) > before

    def _reconcile(self) -> None:
        reconciler = self.state.reconciler
        while disturbed := self.state.disturbed:
            self.state.disturbed = set()
            turns = (
                sorted(disturbed, key=partial(_turn, self.state))
                if len(disturbed) > 1
                else disturbed
            )
            for id_ in paced(turns):
                reconciler.reconcile(reconciler.cluster.workloads[id_])
                self.state.disturbed.discard(id_)

    def _retry_after(self, event: Event) -> None:
        # Where no pods are parked, the next round tries them all.
        if self._parked:
            self._parked.wake_for(event)

    def _enqueue(self, pod: Pod) -> None:
        self._queue.push(pod)
        if self._parked:
            self._parked.note_queued(pod)

    def _follow_setup_job(self, pod: Pod) -> None:
        self._schedule(pod)

    def _leave_pending(self, pod: Pod, attempt: Attempt, scan_start: int) -> None:
        if self._parked:
            self._parked.park(pod.as_scheduled, attempt, scan_start)
        if not (self._keeps_messages and pod.message):
            super()._leave_pending(pod, attempt, scan_start)

    def _request_deletion(self, event: Event, pod: Pod) -> None:
        if self.state.dead_nodes:
            self._delete(pod, event.note)
        else:
            self.record(event)
