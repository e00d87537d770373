"""Work on other threads. It yields to the keyboard, and a newer job of one name ends the older."""

import asyncio
import math
import time
import traceback
from collections.abc import Callable, Iterable
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from threading import Event, Thread
from typing import TypeVar

from msgspec import Struct, field

from podgrid_engine.support.errors import InputError
from podgrid_engine.support.interruption import Interrupted, supervisor

T = TypeVar("T")

# Background work stays off the interpreter's lock for this many seconds after a key press.
_QUIET = 0.12
# A key that changes nothing has no frame.
_LONGEST_FRAME = 0.05
# The job that prepares for the next key. Other background work waits while it runs.
AHEAD = "ahead"
_AHEAD_POLL = 0.01
# NumPy lets go of the interpreter's lock and takes it back so quickly that a waiting thread neither
# gets it nor times out. So every so many seconds, a job looks for input that has yet to be read,
# and then sleeps for as long as reading takes.
_BETWEEN_LOOKS, _TO_READ_A_KEY = 0.0005, 0.002
# For the same reason, a job that follows a frame leaves so many seconds for it to be written.
_TO_WRITE_A_FRAME = 0.002


class _Job(Struct, eq=False):
    # It pauses for keys that come after this time.
    yields_after: float = -math.inf
    cancelled: Event = field(default_factory=Event)


class Jobs:
    def __init__(self, wake: Callable[[], object], on_error: Callable[[InputError], None]) -> None:
        """`wake` is called from any thread, and must have the UI's thread call `deliver`."""
        self._wake, self._on_error = wake, on_error
        self._running: dict[str, _Job] = {}
        self._results: SimpleQueue[tuple[_Job, Callable[[], None]]] = SimpleQueue()
        self.has_unread_input: Callable[[], bool] = lambda: False
        self._held_since = self._next_look = 0.0
        self._after_frame: list[_Job] = []
        # A thread refers to its job. If the job held it, a cancelled one would be a dead cycle.
        self._unstarted: dict[_Job, Thread] = {}
        # For each job that waits its turn, the jobs that have yet to end.
        self._queued: dict[_Job, set[_Job]] = {}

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
        job = self._add(name, lambda _: [work()], then, failed)
        if patience:
            job.yields_after, thread = math.inf, self._unstarted.pop(job)
            thread.start()
            thread.join(patience)
            self.deliver()
        else:
            self._start_when_quiet(job)

    def run_after_frame(self, name: str, work: Callable[[], T], then: Callable[[T], None]) -> None:
        """Start as soon as the last key has had its frame, and give way to later keys."""
        self._after_frame.append(self._add(name, lambda _: [work()], then))
        asyncio.get_running_loop().call_later(_LONGEST_FRAME, self.frame_is_out)

    def stream(
        self,
        name: str,
        work: Callable[[Event], Iterable[T]],
        each: Callable[[T], None],
        *,
        after: Iterable[str] = (),
    ) -> None:
        """`work` gets the event that is set when it should stop.

        Threads share one core, so it starts only when the jobs named in `after` have ended. Later
        jobs of those names do not hold it up.
        """
        job = self._add(name, work, each)
        if earlier := {self._running[other] for other in after if other in self._running}:
            self._queued[job] = earlier
        else:
            self._start_when_quiet(job)

    def hurry(self, name: str) -> None:
        """Let a job start without waiting its turn, since the user now waits for it."""
        if (job := self._running.get(name)) and self._queued.pop(job, None):
            self._start_when_quiet(job)

    def soon(self, name: str, call: Callable[[], None]) -> None:
        """From any thread: have the UI's thread make a call, unless the job has been cancelled."""
        if job := self._running.get(name):
            self._post(job, call)

    def cancel(self, *names: str) -> None:
        for name in names:
            if job := self._running.get(name):
                job.cancelled.set()
                self._forget(name)

    def cancel_all(self) -> None:
        self.cancel(*self._running)

    @property
    def running(self) -> frozenset[str]:
        return frozenset(self._running)

    @property
    def quiet_seconds(self) -> float:
        return time.monotonic() - self._held_since

    def hold_back(self) -> None:
        """From any thread: have the background pause until the keyboard has been quiet."""
        self._held_since = time.monotonic()

    def frame_is_out(self) -> None:
        while self._after_frame:
            job = self._after_frame.pop()
            # It pauses only for the keys that are yet to come.
            job.yields_after = time.monotonic()
            asyncio.get_running_loop().call_later(_TO_WRITE_A_FRAME, self._start, job)

    def deliver(self) -> None:
        """Results that come meanwhile wait for the next call, so they cannot keep a key out."""
        for _ in range(self._results.qsize()):
            # A call may have run a job with patience, and so have delivered the rest.
            if self._results.empty():
                return
            job, call = self._results.get()
            if not job.cancelled.is_set():
                call()

    def _start_when_quiet(self, job: _Job) -> None:
        """Even to start a thread hands the lock to and fro, and would delay the key's frame."""
        asyncio.get_running_loop().call_later(_QUIET - self.quiet_seconds, self._start, job)

    def _start(self, job: _Job) -> None:
        if thread := self._unstarted.pop(job, None):
            thread.start()

    def _add(
        self,
        name: str,
        work: Callable[[Event], Iterable[T]],
        each: Callable[[T], None],
        failed: Callable[[InputError], None] | None = None,
    ) -> _Job:
        self.cancel(name)
        job = self._running[name] = _Job()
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

        thread = Thread(target=copy_context().run, args=(body,), name=name, daemon=True)
        self._unstarted[job] = thread
        return job

    def _post(self, job: _Job, call: Callable[[], None]) -> None:
        self._results.put((job, call))
        self._wake()

    def _forget(self, name: str) -> None:
        job = self._running.pop(name)
        self._unstarted.pop(job, None)
        self._queued.pop(job, None)
        for later, earlier in list(self._queued.items()):
            earlier.discard(job)
            if not earlier:
                del self._queued[later]
                self._start_when_quiet(later)

    def _supervise(self, job: _Job) -> None:
        if (now := time.monotonic()) > self._next_look:
            if self.has_unread_input():
                time.sleep(_TO_READ_A_KEY)
            else:
                self._next_look = now + _BETWEEN_LOOKS
        # A cancelled job waits too: to free what it has made takes as long as a frame.
        while self._held_since > job.yields_after:
            if (remaining := _QUIET - self.quiet_seconds) > 0:
                time.sleep(remaining)
            elif self._running.get(AHEAD, job) is job or job.cancelled.wait(_AHEAD_POLL):
                break
        if job.cancelled.is_set():
            raise Interrupted


def _raise(error: Exception) -> None:
    raise error
