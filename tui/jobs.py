"""Work on other threads. It yields to the keyboard, and a newer job of one name ends the older."""

import time
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from queue import SimpleQueue
from threading import Event, Thread
from typing import TypeVar

from podgrid.engine.errors import InputError
from podgrid.engine.interruption import Interrupted, supervisor

T = TypeVar("T")

# How long after a key press background work stays off the interpreter's lock.
_QUIET_SECONDS = 0.12


@dataclass
class _Job:
    cancelled: Event = field(default_factory=Event)
    thread: Thread | None = None


class Jobs:
    def __init__(self, wake: Callable[[], object], on_error: Callable[[InputError], None]) -> None:
        """`wake` is called from any thread, and must have the UI's thread call `deliver`."""
        self._wake, self._on_error = wake, on_error
        self._running: dict[str, _Job] = {}
        self._results: SimpleQueue[tuple[_Job, Callable[[], None]]] = SimpleQueue()
        self._quiet_until = 0.0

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
        job = self._start(name, lambda _: [work()], then, failed, urgent=patience > 0)
        if patience and job.thread:
            job.thread.join(patience)
            self.deliver()

    def stream(
        self, name: str, work: Callable[[Event], Iterable[T]], each: Callable[[T], None]
    ) -> None:
        """`work` gets the event that is set when it should stop."""
        self._start(name, work, each, None, urgent=False)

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
        self._quiet_until = time.monotonic() + _QUIET_SECONDS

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
        urgent: bool,
    ) -> _Job:
        self.cancel(name)
        job = self._running[name] = _Job()

        post = partial(self._post, job)

        def body() -> None:
            supervisor.set(partial(self._supervise, job, urgent))
            try:
                self._supervise(job, urgent)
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

    def _supervise(self, job: _Job, urgent: bool) -> None:
        while not job.cancelled.is_set():
            remaining = self._quiet_until - time.monotonic()
            if urgent or remaining <= 0:
                return
            job.cancelled.wait(remaining)
        raise Interrupted


def _raise(error: Exception) -> None:
    raise error
