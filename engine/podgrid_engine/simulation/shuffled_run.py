"""A run in which the seed decides the order of everything that has no fixed order.

Pods take time to start and to stop, and controllers and the scheduler take time to answer.
"""

from collections.abc import Iterable, Sequence
from functools import partial

from msgspec.structs import replace

from podgrid_engine.autoscaling.launch import Launch
from podgrid_engine.cluster.pod_store import Event, EventType
from podgrid_engine.model.chance import draw
from podgrid_engine.model.pod import Pod
from podgrid_engine.simulation.reconciler import as_terminating
from podgrid_engine.simulation.run import ClusterRun
from podgrid_engine.simulation.shuffle import Lag, Shuffle, without_latecomers
from podgrid_engine.simulation.state import SimulationState

# New nodes get ready one after another, in at most so many groups.
_WAVES = 4


class ShuffledRun(ClusterRun):
    def __init__(self, state: SimulationState) -> None:
        self._shuffle = shuffle = Shuffle(draw(state.seed, len(state.events)))
        super().__init__(state, lambda pod: (shuffle.arrival(pod),))
        # The keys of the pods that get another turn after the next event.
        self._awaiting_retry = list(state.store.pending) if state.events else []
        # The workloads whose controllers are about to act.
        self._summoned: set[str] = set()

    def pause(self) -> None:
        for _ in range(self._shuffle.steps_in_a_pause()):
            self._step()

    def pause_or_settle(self) -> bool:
        self.pause()
        return not (self._step() or self._grow())

    def in_any_order(self, pods: Iterable[Pod]) -> list[Pod]:
        return self._shuffle.mixed(super().in_any_order(pods))

    def _take_turns(self) -> None:
        state = self.state
        if not state.events:
            # The missing pods all wait at the start, so that priority decides among them.
            for key in sorted(self.store.pending):
                self._enqueue(self.store.pending[key])
            starting = self._shuffle.mixed(sorted(state.disturbed - state.reconciler.rolling))
            for workload in without_latecomers(map(self.cluster.workloads.__getitem__, starting)):
                state.reconciler.reconcile(workload)
                state.disturbed.discard(workload.id)
        while self._step():
            pass

    def _step(self) -> bool:
        state = self.state
        for id_ in sorted(state.disturbed - self._summoned):
            self._shuffle.later(Lag.CONTROLLER, partial(self._let_act, id_))
        self._summoned |= state.disturbed
        state.disturbed = set()
        return self._shuffle.step()

    def _let_act(self, workload: str) -> None:
        self._summoned.remove(workload)
        if self.state.reconciler.act(self.cluster.workloads[workload]):
            self.state.disturbed.add(workload)

    def _give_turn(self, key: str) -> None:
        if pod := self.store.pending.get(key):
            self._schedule(pod)
            if key in self.store.pending:
                self._awaiting_retry.append(key)

    def _retry_after(self, event: Event) -> None:
        for key in self._awaiting_retry:
            self._shuffle.later(Lag.RETRY, partial(self._give_turn, key))
        self._awaiting_retry = []

    def _enqueue(self, pod: Pod) -> None:
        self._queue.push(pod)
        self._shuffle.later(Lag.SCHEDULER, lambda: self._give_turn(self._queue.pop().key))

    def _follow_setup_job(self, pod: Pod) -> None:
        self._shuffle.later(Lag.STARTUP, partial(self._enqueue, pod))

    def _bind(self, pod: Pod, node: str, scan_start: int, is_slow: bool = False) -> Pod:
        # Only a rollout tells a slow start from a slow controller.
        is_slow = is_slow or pod.workload in self.state.reconciler.rolling
        placed = super()._bind(pod, node, scan_start, is_slow)
        if is_slow and placed.is_placed and not placed.status.failure:
            self._shuffle.later(Lag.STARTUP, partial(self._get_ready, placed))
        return placed

    def _get_ready(self, pod: Pod) -> None:
        if self.store.holds(pod):
            status = replace(pod.status, ready=True, phase="Running")
            self.record(Event(EventType.CHANGED, replace(pod, status=status), "ready"))

    def _request_deletion(self, event: Event, pod: Pod) -> None:
        self._shuffle.later(Lag.DELETION, partial(self._delete, pod, event.note))

    def _shut_down(self, departure: Event, pod: Pod) -> None:
        if pod.node is None:
            self.record(departure)
            return
        leaving, note = as_terminating(pod), departure.note
        self.record(Event(EventType.CHANGED, leaving, note))
        self._shuffle.later(Lag.SHUTDOWN, partial(self._stop, Event(departure.what, leaving, note)))

    def _stop(self, departure: Event) -> None:
        if departure.pod and self.store.holds(departure.pod):
            self.record(departure)

    def _join(self, launches: Sequence[Launch]) -> None:
        launches = self._shuffle.mixed(launches)
        for wave in range(min(_WAVES, len(launches))):
            self._shuffle.later(Lag.STARTUP, partial(super()._join, launches[wave::_WAVES]))
