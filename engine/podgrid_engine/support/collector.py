"""Python's cycle collector, which large inputs would keep busy for nothing.

One search through 150,000 pods stops every thread for a second or more, so a large input is put
out of the collector's sight. It is still freed when the last reference to it goes.
"""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")

# In blocks of memory. About 5,000 pods.
_LARGE = 200_000
# In blocks too. A search is not worth its time until memory has grown by so many.
_UNTIDY = 50_000
# In objects that the collector tracks.
_MOST_IN_SIGHT = 50_000
# Cycles that die out of sight stay. They are looked for once memory has grown so many times.
_MOST_GROWTH = 4
# New objects between two searches. Python's own number is 700 or 2,000.
_SELDOM = 20_000


class _FrozenObjects:
    def __init__(self) -> None:
        self._ceiling = 0
        self._blocks_when_tidy = 0

    def tidy(self) -> None:
        """Few dead cycles may be taken in with the next input. This looks at nothing large."""
        if self._ceiling and sys.getallocatedblocks() > self._blocks_when_tidy + _UNTIDY:
            gc.collect()
            self._blocks_when_tidy = sys.getallocatedblocks()
            # Many small inputs, such as a repository's apps, add up to a large one.
            if len(gc.get_objects()) > _MOST_IN_SIGHT:
                self.take_all()

    def take_all(self) -> None:
        if self._ceiling and sys.getallocatedblocks() > self._ceiling:
            gc.unfreeze()
            gc.collect()
            self._ceiling = 0
        self._ceiling = self._ceiling or _MOST_GROWTH * sys.getallocatedblocks()
        self._blocks_when_tidy = 0
        gc.freeze()


_FROZEN = _FrozenObjects()
_left_to_exit: list[object] = []


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pause the cycle collector for work that makes many objects. It is also a decorator."""
    _FROZEN.tidy()
    was_enabled, blocks = gc.isenabled(), sys.getallocatedblocks()
    gc.disable()
    try:
        yield
    finally:
        if sys.getallocatedblocks() - blocks > _LARGE:
            _FROZEN.take_all()
        if was_enabled:
            gc.enable()


@contextmanager
def importing() -> Iterator[None]:
    """Modules stay for good, so the collector need not search them, now or later."""
    was_enabled, modules = gc.isenabled(), len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > modules:
            gc.freeze()
        if was_enabled:
            gc.enable()


@contextmanager
def collector_slowed() -> Iterator[None]:
    """Search for cycles less often, for work that makes many short-lived placements."""
    usual = gc.get_threshold()
    gc.set_threshold(_SELDOM)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@contextmanager
def ending_process() -> Iterator[None]:
    """The process ends after this, and the system takes its memory back all at once."""
    # A cycle that the collector cannot see is never freed.
    _left_to_exit.append(_left_to_exit)
    try:
        yield
    finally:
        gc.freeze()


def left_to_exit(value: T) -> T:
    """Within `ending_process`, keep the value. To free a large cluster takes half a second."""
    if _left_to_exit:
        _left_to_exit.append(value)
    return value
