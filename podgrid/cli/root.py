"""`podgrid` itself: the explorer, and the way to the other commands."""

import errno
import os
import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

import click
from msgspec.structs import replace

from podgrid.cli.request import ARGUMENTS, PATHS, takes_sources
from podgrid_engine.support.collector import importing
from podgrid_engine.support.errors import InputError

if TYPE_CHECKING:
    from podgrid_engine.sources.request import Request

# Each is a module with a `command`. Listed here so that --help imports none of them.
_COMMANDS = {
    "place": "Print the grid: where every pod goes.",
    "explain": "Say why a pod gets its node, and not the others.",
    "check": "Find rules that fail or do nothing, and fix them.",
    "diff": "Say what a branch does to placement, and fail on regressions.",
    "goal": "Propose the rules that meet a goal, such as survive-zone.",
    "plan": "Plan a job, such as a rebalance, and prove the plan.",
    "resilience": "Tabulate what each outage would cost.",
    "snapshot": "Save a live cluster as a file.",
}
# What a shell reports for a process that SIGPIPE has ended.
_PIPE_CLOSED = 141


class _Root(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        with importing():
            command: click.Command = import_module(f"podgrid.cli.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.ENOSPC):
                raise
            # Python flushes once more as it ends, and would complain.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            if error.errno == errno.ENOSPC:
                raise InputError(f"cannot write the output: {error.strerror}") from None
            return _PIPE_CLOSED

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """As with kubectl, flags may stand before the command."""
        rest = self.make_parser(ctx).parse_args(list(args))[1]
        if rest and rest[0] not in _COMMANDS and _is_path(rest[0]) and not ctx.resilient_parsing:
            ctx.allow_interspersed_args, ctx.meta[ARGUMENTS] = True, list(args)
            ctx.meta[PATHS] = tuple(click.Command.parse_args(self, ctx, args))
            ctx.args = []
            return []
        ctx.meta[ARGUMENTS] = own = [*args[: len(args) - len(rest)], *rest[1:]]
        return super().parse_args(ctx, [*rest[:1], *own])


def _is_path(word: str) -> bool:
    """A bare word that names no file is more likely a misspelt command."""
    return not word.isalpha() or os.path.lexists(word)


@click.group(
    cls=_Root,
    invoke_without_command=True,
    subcommand_metavar="[PATH]... | COMMAND",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="podgrid", message="podgrid %(version)s")
@takes_sources
@click.option("--select", metavar="WORKLOAD", help="Open the explorer on this workload or pod.")
@click.option("--base", metavar="REF", help="Explore the changes since this git revision.")
def root(request: "Request", select: str | None, base: str | None) -> int:
    """See where Kubernetes puts pods, why, and what a change would do.

    With no command, opens the explorer. A PATH is a file, or a folder that is searched for charts,
    kustomizations and manifests. With no source, reads the repository if it has a .podgrid.yaml,
    and else the current kubeconfig context.
    """
    if click.get_current_context().invoked_subcommand:
        return 0
    from podgrid.cli.explore import explore

    return explore(replace(request, base=base), select)
