"""Python's search for dead cycles stops every thread, so it gives way to the keyboard.

The explorer's own work leaves almost no cycles behind, so the searches can be rare.
"""

import asyncio
import gc

_USUAL = gc.get_threshold()
# The new objects before a search among the youngest, and then the searches of each generation
# before one of the next. Only the youngest are few enough to search while a key may come. The
# older ones wait for an idle moment, unless the explorer has been busy for long.
_YOUNG, _MIDDLE, _ALL = 4_000, 500, 1
# After so many searches among the youngest, an idle moment is used to search everything.
_BEFORE_AN_IDLE_SEARCH = 12
# After the keyboard has been quiet for so many seconds, a key is unlikely to come.
_QUIET_SECONDS = 3
# In seconds. A key that changes nothing has no frame, and a frame has yet to be written out.
_LONGEST_FRAME, _TO_WRITE_A_FRAME = 0.1, 0.03


class CycleCollector:
    def __init__(self) -> None:
        self._resumption: asyncio.TimerHandle | None = None
        self._awaits_frame = False

    def hold(self) -> None:
        """Make no search until a key has had its frame."""
        gc.set_threshold(0, _MIDDLE, _ALL)
        self._awaits_frame = True
        self._resume_in(_LONGEST_FRAME)

    def frame_is_out(self) -> None:
        if self._awaits_frame:
            self._awaits_frame = False
            self._resume_in(_TO_WRITE_A_FRAME)

    def collect_if_due(self, quiet_seconds: float) -> None:
        """Search everything, if many objects have been made since the last time."""
        _, young_searches, middle_searches = gc.get_count()
        is_due = middle_searches or young_searches > _BEFORE_AN_IDLE_SEARCH
        if gc.isenabled() and is_due and quiet_seconds > _QUIET_SECONDS:
            gc.collect()

    def restore(self) -> None:
        self._awaits_frame = False
        if self._resumption:
            self._resumption.cancel()
        gc.set_threshold(*_USUAL)

    def _resume_in(self, seconds: float) -> None:
        if self._resumption:
            self._resumption.cancel()
        self._resumption = asyncio.get_running_loop().call_later(seconds, gc.set_threshold, _YOUNG)
