"""Lets other cores work ahead through a long list of independent items.

A worker is a fork of this process, so it has the loaded cluster without being sent anything. A
fork is safe only on Linux, and only in a process with one thread. So nothing is forked unless the
command line has `allowed` it, and whoever loops over `ahead` must be able to do any item itself.
"""

import gc
import os
import pickle
import selectors
import signal
import struct
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from itertools import zip_longest
from pathlib import Path
from typing import BinaryIO, NamedTuple, NoReturn, TypeVar

from podgrid_engine.support import shortcuts
from podgrid_engine.support.interruption import supervisor

T = TypeVar("T")
R = TypeVar("R")

# Each worker ends up with a copy of the memory that it reads.
_MOST_WORKERS = 8
# Forks cost time too, so the caller works alone unless more than this seems to be left to do.
_SECONDS_ALONE = 0.1
# It works for this share of that time before it trusts its estimate.
_TRIAL = 0.25
# The numbers of the shares wait in a pipe, and all of them must fit in the smallest one.
_MOST_SHARES, _NUMBER = 512, struct.Struct("I")


class _Permit(NamedTuple):
    workers: int
    seconds_alone: float


_ALLOWANCE: ContextVar[_Permit | None] = ContextVar("workers", default=None)


@contextmanager
def allowed(workers: int | None = None, seconds_alone: float = _SECONDS_ALONE) -> Iterator[None]:
    """By default there is a worker for each core. It is also a decorator."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1
    token = _ALLOWANCE.set(_Permit(workers or min(cores, _MOST_WORKERS), seconds_alone))
    try:
        yield
    finally:
        _ALLOWANCE.reset(token)


def ahead(work: Callable[[T], R], items: Sequence[T]) -> Iterator[tuple[T, R | None]]:
    """Yield each item in order, with what `work` gave for it in a worker, or else with None.

    None stands for an item that no worker was given, or for which `work` failed. The caller then
    does it, and so meets any error itself. Results are pickled, and all else that `work` does is
    lost.
    """
    allowance, start = _ALLOWANCE.get(), time.monotonic()
    can_fork = allowance and shortcuts.enabled and _has_one_thread()
    for done, item in enumerate(items):
        if allowance and can_fork and (workers := min(allowance.workers, len(items) - done)) > 1:
            spent = time.monotonic() - start
            left = spent * (len(items) - done) / max(done, 1)
            if min(spent / _TRIAL, left) >= allowance.seconds_alone:
                yield from _in_workers(work, items[done:], workers)
                return
        yield item, None


def at_once(work: Callable[[T], R], items: Sequence[T]) -> Iterator[tuple[T, R | None]]:
    """As `ahead`, for a few slow items. Each gets a worker, so that no core waits for the last."""
    allowance = _ALLOWANCE.get()
    cores = allowance.workers if allowance and shortcuts.enabled and _has_one_thread() else 1
    if min(cores, len(items)) > 1:
        return _in_workers(work, items, min(len(items), _MOST_WORKERS))
    return zip_longest(items, ())


def _has_one_thread() -> bool:
    """Python does not know of the threads that libraries start, but Linux does."""
    threads = Path("/proc/self/task")
    return sys.platform == "linux" and threads.is_dir() and len(list(threads.iterdir())) == 1


def _in_workers(
    work: Callable[[T], R], items: Sequence[T], workers: int
) -> Iterator[tuple[T, R | None]]:
    """Items differ widely in cost, so each worker takes the next share when it has done one."""
    size = -(-len(items) // _MOST_SHARES)
    shares = [items[start : start + size] for start in range(0, len(items), size)]
    with ExitStack() as stack:
        answers = stack.enter_context(selectors.PollSelector())
        # If the system allows no more processes, those that it has allowed do all the work.
        with suppress(OSError):
            queue, filler = _pipe(stack)
            with filler:
                filler.write(b"".join(map(_NUMBER.pack, range(len(shares)))))
            for _ in range(workers):
                reader, writer = _pipe(stack)
                answers.register(reader, selectors.EVENT_READ, reader)
                with writer:
                    if not (pid := os.fork()):
                        readers = [each.data for each in answers.get_map().values()]
                        _serve(work, shares, queue, writer, readers)
                stack.callback(_end, pid)
        results: dict[int, list[bytes]] = {}
        for number, share in enumerate(shares):
            while number not in results and answers.get_map():
                for ready, _ in answers.select():
                    if answer := _next_answer(ready.data):
                        results.update(answer)
                    else:
                        answers.unregister(ready.data)
            yield from zip_longest(share, map(pickle.loads, results.pop(number, ())))


def _pipe(stack: ExitStack) -> tuple[BinaryIO, BinaryIO]:
    """Its reading end has no buffer, so a reader takes no more than it asks for."""
    read_end, write_end = os.pipe()
    reader = stack.enter_context(os.fdopen(read_end, "rb", buffering=0))
    return reader, stack.enter_context(os.fdopen(write_end, "wb"))


def _next_answer(reader: BinaryIO) -> dict[int, list[bytes]]:
    """A share's number and results. Empty if the worker is done, or has died for lack of memory."""
    header = reader.read(_NUMBER.size)
    missing, parts = _NUMBER.unpack(header)[0] if len(header) == _NUMBER.size else 0, []
    while missing and (part := reader.read(missing)):
        parts.append(part)
        missing -= len(part)
    answer: dict[int, list[bytes]] = pickle.loads(b"".join(parts)) if parts and not missing else {}
    return answer


def _end(pid: int) -> None:
    # A program that ignores SIGCHLD has no child left to wait for.
    with suppress(ChildProcessError):
        if os.waitpid(pid, os.WNOHANG) == (0, 0):
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


def _serve(
    work: Callable[[T], object],
    shares: Sequence[Sequence[T]],
    queue: BinaryIO,
    writer: BinaryIO,
    readers: Sequence[BinaryIO],
) -> NoReturn:
    try:
        _ALLOWANCE.set(None)
        supervisor.set(None)
        # A search for cycles would write to all the memory that it shares with its parent.
        gc.freeze()
        # With no reader of its own, it ends at its next result if its parent has been killed.
        for reader in readers:
            reader.close()
        while ticket := queue.read(_NUMBER.size):
            (number,) = _NUMBER.unpack(ticket)
            answer = pickle.dumps({number: [_pickled(work, item) for item in shares[number]]})
            writer.write(_NUMBER.pack(len(answer)) + answer)
            writer.flush()
    finally:
        # It must not return into its parent's code, nor flush its parent's output.
        os._exit(0)


def _pickled(work: Callable[[T], object], item: T) -> bytes:
    try:
        return pickle.dumps(work(item))
    except Exception:
        return pickle.dumps(None)
