"""Keys that arrive together act in turn, each on the screen that the one before has left."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any

from textual import events
from textual.app import App
from textual.widget import Widget
from textual.widgets import Input

# A screen that never comes to rest must not hold up the keyboard.
_LONGEST_WAIT = 1.0


class TypeAhead:
    """Textual sends a key to the widget in focus at once, though earlier keys may yet move it."""

    def __init__(self, app: App[Any], dispatch: Callable[[events.Event], Awaitable[None]]) -> None:
        self._app, self._dispatch = app, dispatch
        self._typed: asyncio.Queue[events.Event] = asyncio.Queue()

    def add(self, event: events.Event) -> None:
        self._typed.put_nowait(event)

    async def caught_up(self) -> None:
        await self._typed.join()

    async def feed(self) -> None:
        typing = False
        while True:
            event = await self._typed.get()
            # Text cannot move the focus, and a form previews a run of it only once.
            is_text = isinstance(event, events.Key) and event.is_printable
            goes_to_a_field = is_text and isinstance(self._app.focused, Input)
            if typing and not goes_to_a_field:
                await self._calm()
            await self._dispatch(event)
            typing = goes_to_a_field and not self._typed.empty()
            if not typing:
                await self._calm()
            self._typed.task_done()

    async def _calm(self) -> None:
        deadline, calm = time.monotonic() + _LONGEST_WAIT, 0
        # Twice in a row, since a handler that is under way has an empty queue.
        while calm < 2 and time.monotonic() < deadline:
            await asyncio.sleep(0 if calm else 0.001)
            calm = calm + 1 if self._is_idle() else 0

    def _is_idle(self) -> bool:
        screens = self._app.screen_stack
        return not self._app.message_queue_size and all(
            screen.is_mounted and not _has_messages(screen) for screen in reversed(screens)
        )


def _has_messages(widget: Widget) -> bool:
    return bool(widget.message_queue_size) or any(map(_has_messages, widget.children))
