"""What the explorer needs of the terminal beyond Textual: early word of keys, and to lend it."""

import select
import signal
import sys
from collections.abc import Callable
from typing import Any

from textual.app import App
from textual.driver import Driver
from textual.message import Message

from podgrid_engine.support.errors import InputError


def has_unread_input() -> bool:
    """Any thread may ask. On Windows, `select` takes only sockets, so the answer is no."""
    return sys.platform != "win32" and bool(select.select([0], [], [], 0)[0])


def reporting_to(listener: Callable[[Message], None], driver: type[Driver]) -> type[Driver]:
    """A driver that tells of each message on the thread that has read it, before the UI has it."""

    def process_message(self: Driver, message: Message) -> None:
        listener(message)
        driver.process_message(self, message)

    return type(driver.__name__, (driver,), {"process_message": process_message})


def lend_terminal(app: App[Any], call: Callable[[], bytes]) -> bytes:
    """Put the explorer aside while a credential plugin uses the terminal.

    It is for a job's thread. The call is made on the UI's, so that nothing is drawn meanwhile.
    """

    def suspended() -> bytes | InputError:
        # Ctrl+C should end the plugin, and not the explorer with its unsaved edits.
        handler = signal.signal(signal.SIGINT, lambda *_: None)
        try:
            with app.suspend():
                try:
                    return call()
                except InputError as error:
                    # Textual takes the screen back only if the block ends without an exception.
                    return error
        finally:
            signal.signal(signal.SIGINT, handler)

    result = app.call_from_thread(suspended)
    if isinstance(result, InputError):
        raise result
    return result
