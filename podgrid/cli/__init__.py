"""The command line."""

import os
import sys
from collections.abc import Sequence

import click

from podgrid.cli.output import warn
from podgrid.cli.root import root
from podgrid.engine.errors import InputError

__all__ = ["main"]

_COULD_NOT_RUN = 2
# What a shell reports for a process that SIGINT or SIGPIPE has ended.
_INTERRUPTED = 130
_PIPE_CLOSED = 141


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status: 0, nothing wrong; 1, a problem found; 2, could not run."""
    try:
        return int(root.main(argv, prog_name="podgrid", standalone_mode=False))
    except click.ClickException as error:
        error.show()
    except InputError as error:
        warn(f"podgrid: {error}")
    except click.Abort:
        return _INTERRUPTED
    except SystemExit as exit_:
        if not isinstance(exit_.__context__, BrokenPipeError):
            raise
        # Python flushes once more as it ends, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    return _COULD_NOT_RUN
