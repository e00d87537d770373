"""Python's search for dead cycles stops every thread, so it gives way to the keyboard.

The explorer's own work leaves almost no cycles behind, so the searches can be rare.
"""

import asyncio
import gc

_USUAL = gc.get_threshold()
# The new objects before a search among the youngest, and then the searches of each generation
# before one of the next. With Python's own 700, most searches look through a placement that is
# about to be freed anyway.
_YOUNG, _MIDDLE, _ALL = 25_000, 0, 8
# After the keyboard has been quiet for so many seconds, a key is unlikely to come.
_QUIET_SECONDS = 3
# In seconds. A key that changes nothing has no frame, and a frame has yet to be written out.
_LONGEST_FRAME, _TO_WRITE_A_FRAME = 0.1, 0.02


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
        """Search everything, if any object has grown old since the last time."""
        if gc.isenabled() and gc.get_count()[2] and quiet_seconds > _QUIET_SECONDS:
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
