"""Lets whoever runs a long computation pause it or give it up."""

from collections.abc import Callable
from contextvars import ContextVar

# Set by a thread for its own work. It may sleep, or raise Interrupted.
supervisor: ContextVar[Callable[[], None] | None] = ContextVar("supervisor", default=None)


class Interrupted(BaseException):
    """Like KeyboardInterrupt, it is no error for a computation to handle."""


def checkpoint() -> None:
    if supervise := supervisor.get():
        supervise()
