"""Work on other threads. It yields to the keyboard, and a newer job of one name ends the older."""

import time
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import Enum
from functools import partial
from queue import SimpleQueue
from threading import Event, Thread
from typing import TypeVar

from podgrid.engine.errors import InputError
from podgrid.engine.interruption import Interrupted, supervisor

T = TypeVar("T")


class _Turn(float, Enum):
    """How many seconds after a key press a job stays off the interpreter's lock."""

    AT_ONCE = 0.0
    # Or less, once the key's frame is out.
    AFTER_THE_FRAME = 0.05
    WHEN_QUIET = 0.12


@dataclass
class _Job:
    turn: _Turn
    cancelled: Event = field(default_factory=Event)
    thread: Thread | None = None


class Jobs:
    def __init__(self, wake: Callable[[], object], on_error: Callable[[InputError], None]) -> None:
        """`wake` is called from any thread, and must have the UI's thread call `deliver`."""
        self._wake, self._on_error = wake, on_error
        self._running: dict[str, _Job] = {}
        self._results: SimpleQueue[tuple[_Job, Callable[[], None]]] = SimpleQueue()
        self._held_since = 0.0
        self._frame_out = Event()

    def run(
        self,
        name: str,
        work: Callable[[], T],
        then: Callable[[T], None],
        *,
        patience: float = 0.0,
        failed: Callable[[InputError], None] | None = None,
    ) -> None:
        """Work that ends within `patience` seconds is delivered before this returns."""
        turn = _Turn.AT_ONCE if patience else _Turn.WHEN_QUIET
        job = self._start(name, lambda _: [work()], then, failed, turn)
        if patience and job.thread:
            job.thread.join(patience)
            self.deliver()

    def run_after_frame(self, name: str, work: Callable[[], T], then: Callable[[T], None]) -> None:
        self.hold_back()
        self._start(name, lambda _: [work()], then, None, _Turn.AFTER_THE_FRAME)

    def stream(
        self, name: str, work: Callable[[Event], Iterable[T]], each: Callable[[T], None]
    ) -> None:
        """`work` gets the event that is set when it should stop."""
        self._start(name, work, each, None, _Turn.WHEN_QUIET)

    def soon(self, name: str, call: Callable[[], None]) -> None:
        """From any thread: have the UI's thread make a call, unless the job has been cancelled."""
        if job := self._running.get(name):
            self._post(job, call)

    def cancel(self, *names: str) -> None:
        for name in names:
            if job := self._running.pop(name, None):
                job.cancelled.set()

    def cancel_all(self) -> None:
        self.cancel(*self._running)

    @property
    def running(self) -> frozenset[str]:
        return frozenset(self._running)

    def hold_back(self) -> None:
        self._held_since = time.monotonic()
        self._frame_out.clear()

    def frame_is_out(self) -> None:
        self._frame_out.set()

    def deliver(self) -> None:
        while not self._results.empty():
            job, call = self._results.get()
            if not job.cancelled.is_set():
                call()

    def _start(
        self,
        name: str,
        work: Callable[[Event], Iterable[T]],
        each: Callable[[T], None],
        failed: Callable[[InputError], None] | None,
        turn: _Turn,
    ) -> _Job:
        self.cancel(name)
        job = self._running[name] = _Job(turn)
        post = partial(self._post, job)

        def body() -> None:
            supervisor.set(partial(self._supervise, job))
            try:
                self._supervise(job)
                for result in work(job.cancelled):
                    post(partial(each, result))
            except Interrupted:
                return
            except InputError as error:
                post(partial(failed or self._on_error, error))
            except Exception as error:
                # Textual prints a crash's local variables, and these may hold credentials.
                traceback.clear_frames(error.__traceback__)
                post(partial(_raise, error))
            post(partial(self._forget, name))

        job.thread = Thread(target=body, name=name, daemon=True)
        job.thread.start()
        return job

    def _post(self, job: _Job, call: Callable[[], None]) -> None:
        self._results.put((job, call))
        self._wake()

    def _forget(self, name: str) -> None:
        del self._running[name]

    def _supervise(self, job: _Job) -> None:
        signal = self._frame_out if job.turn is _Turn.AFTER_THE_FRAME else job.cancelled
        while not job.cancelled.is_set():
            remaining = self._held_since + job.turn - time.monotonic()
            if remaining <= 0 or signal.is_set():
                return
            signal.wait(remaining)
        raise Interrupted


def _raise(error: Exception) -> None:
    raise error
