"""Runs the explorer in the terminal."""

import gc
import os
import signal
import sys
import tempfile
from pathlib import Path

import click

from podgrid.cli.output import warn
from podgrid.engine.collector import collector_paused
from podgrid.engine.errors import InputError
from podgrid.request import Request


def explore(request: Request, select: str | None) -> int:
    """Where there is no screen to draw on, print the grid instead."""
    if not sys.stdout.isatty():
        from podgrid.cli.place import print_placement

        return print_placement(request)
    if not sys.stdin.isatty():
        _take_the_keyboard()
    _favour_the_keyboard()
    _unwind_on_signals()
    with collector_paused():
        from podgrid.tui.app import ExplorerApp

    # The modules stay for good, so the cycle collector need never search them.
    gc.freeze()
    app, crashed = ExplorerApp(request, select), True
    try:
        error = app.run()
        crashed = bool(app.return_code)
    finally:
        if crashed and app.explorer and app.explorer.has_unsaved_edits:
            from podgrid.tui.saving import rescue

            for path in rescue(
                app.explorer.bench.wanted, Path(tempfile.mkdtemp(prefix="podgrid-"))
            ):
                warn(f"podgrid: your unsaved edits are in {click.format_filename(path)}")
    if error:
        raise error
    return 2 if crashed else 0


def _favour_the_keyboard() -> None:
    """Two defaults that each make a key wait for several milliseconds."""
    # Textual draws no frame while idle, so a higher rate costs nothing.
    os.environ.setdefault("TEXTUAL_FPS", "240")
    # A key passes between threads several times, and waits this long for background work at each.
    sys.setswitchinterval(0.0005)


def _unwind_on_signals() -> None:
    """So that the terminal is restored and the edits are rescued. Windows has no SIGHUP."""
    for number in signal.Signals:
        if number.name in ("SIGHUP", "SIGTERM"):
            signal.signal(number, lambda number, _: sys.exit(128 + number))


def _take_the_keyboard() -> None:
    """Standard input was a pipe, and has been read."""
    try:
        os.dup2(os.open("/dev/tty", os.O_RDONLY), 0)
    except OSError:
        raise InputError("there is no terminal to take keys from; try podgrid place") from None
