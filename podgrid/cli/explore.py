"""Runs the explorer in the terminal."""

import os
import signal
import sys
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import click

from podgrid.cli.output import warn
from podgrid.demos import DEMOS
from podgrid_engine.sources.live.credential_plugin import terminal_lender
from podgrid_engine.sources.live.kubeconfig import read_context
from podgrid_engine.sources.request import Request
from podgrid_engine.support.collector import importing
from podgrid_engine.support.errors import InputError

if TYPE_CHECKING:
    from podgrid_tui.app import ExplorerApp


class _Signalled(SystemExit):
    """The one sort of exception that the event loop lets through."""


def explore(request: Request, select: str | None) -> int:
    """Where there is no screen to draw on, print the grid or the comparison instead."""
    if not sys.stdout.isatty() and request.base is not None:
        from podgrid.cli.diff import print_comparison

        return print_comparison(request, request.base)
    if not sys.stdout.isatty():
        from podgrid.cli.place import print_placement

        return print_placement(request)
    _log_in(request)
    if piped := not sys.stdin.isatty():
        _take_the_keyboard()
    if not sys.stderr.isatty():
        # Textual draws there.
        sys.__stderr__ = sys.__stdout__  # type: ignore[misc]
    _favour_the_keyboard()
    _unwind_on_signals()
    with importing():
        from podgrid_tui.app import ExplorerApp
        from podgrid_tui.terminal import lend_terminal

    app = ExplorerApp(request, select, DEMOS.values())
    terminal_lender.set(None if piped else partial(lend_terminal, app))
    try:
        return _run(app)
    except _Signalled as signalled:
        # Textual's threads may wait for ever on a terminal that has gone.
        os._exit(128 + signalled.args[0])


def _log_in(request: Request) -> None:
    """Credential plugins ask their questions now, before the explorer takes the screen."""
    others = [request.sources_of(name) for name in request.clusters]
    for sources in [request.sources] * request.live + [s for s in others if s.uses_cluster]:
        # The HTTP library takes longer to import than most files take to load.
        from podgrid_engine.sources.live.credentials import log_in

        try:
            context = read_context(sources.kubeconfig, sources.context)
        except InputError:
            # The explorer reports it, or offers the demos.
            continue
        try:
            log_in(context, terminal_lender.get())
        except InputError as error:
            raise InputError(f"context {context.name}: {error}") from None


def _run(app: "ExplorerApp") -> int:
    crashed = True
    try:
        error = app.run()
        crashed = bool(app.return_code)
    finally:
        if crashed and app.explorer and app.explorer.has_unsaved_edits:
            from podgrid_tui.saving import rescue

            folder = Path(tempfile.mkdtemp(prefix="podgrid-"))
            for path in rescue(app.explorer.bench.wanted, folder):
                with suppress(OSError):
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
    """So that the terminal is restored and the edits are rescued."""

    with importing():
        import asyncio

    def stop(number: int) -> NoReturn:
        raise _Signalled(number)

    def unwind(number: int, _: object) -> None:
        # A closing terminal sends more, and on SIGCONT Textual would take the screen again.
        for each in _signals("SIGHUP", "SIGCONT"):
            signal.signal(each, lambda *_: None)
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:
            stop(number)
        # If it were raised within a task, whoever awaits that would raise it again in mid-cleanup.
        loop.call_soon_threadsafe(stop, number)

    for number in _signals("SIGHUP", "SIGTERM"):
        signal.signal(number, unwind)


def _signals(*names: str) -> list[signal.Signals]:
    """Windows lacks some."""
    return [each for each in signal.Signals if each.name in names]


def _take_the_keyboard() -> None:
    """Standard input was a pipe, and has been read."""
    try:
        os.dup2(os.open("/dev/tty", os.O_RDONLY), 0)
    except OSError:
        raise InputError("there is no terminal to take keys from; try podgrid place") from None
