"""`podgrid diff`."""

import json
from pathlib import Path

import click

from podgrid.cli.output import print_lines, print_text, progress_line, terminal_width, warn
from podgrid.cli.request import takes_paths, takes_sources
from podgrid_engine.planning.diff.outcome import RevisionComparison
from podgrid_engine.render.diff.export import comparison_json
from podgrid_engine.render.diff.markdown import comparison_markdown
from podgrid_engine.render.diff.text import comparison_text
from podgrid_engine.sources.comparing import compare
from podgrid_engine.sources.request import Request
from podgrid_engine.support import workers
from podgrid_engine.support.collector import collector_slowed
from podgrid_engine.support.errors import InputError


@click.command("diff")
@takes_paths
@click.option(
    "--base",
    metavar="REF",
    required=True,
    help="The branch that the change is to be merged into, or any other git revision.",
)
@takes_sources
@click.option("-o", "--output", type=click.Choice(["text", "json", "markdown"]), default="text")
@click.option(
    "--json-file",
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    help="Write the JSON to this file as well.",
)
@click.option(
    "--fail-on-unchecked", is_flag=True, help="Give exit status 1 if a change is unchecked."
)
def command(
    request: Request, base: str, output: str, json_file: Path | None, fail_on_unchecked: bool
) -> int:
    """Say what the working tree's changes do to placement. Only a regression fails."""
    return print_comparison(request, base, output, json_file, fail_on_unchecked)


@collector_slowed()
@workers.allowed()
def print_comparison(
    request: Request,
    base: str,
    output: str = "text",
    json_file: Path | None = None,
    fail_on_unchecked: bool = False,
) -> int:
    with progress_line() as progress:
        result = compare(request, base, progress)
    if output == "text":
        for each in result.assumptions:
            warn(each)
        print_lines(comparison_text(result, terminal_width()))
    else:
        print_text(_json(result) if output == "json" else comparison_markdown(result))
    if json_file:
        try:
            json_file.write_text(_json(result) + "\n", encoding="utf-8")
        except OSError as error:
            raise InputError(f"--json-file {json_file}: {error.strerror}") from None
    return int(bool(result.regressions or (fail_on_unchecked and result.unchecked)))


def _json(result: RevisionComparison) -> str:
    return json.dumps(comparison_json(result), indent=2)
