"""Write the manual's two reference pages from the code.

    python scripts/generate_reference.py

tests/manual/test_pages.py fails while a page is out of date.
"""

import inspect
from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from podgrid.api import Preview, preview
from podgrid.cli.request import WHAT_IFS
from podgrid.cli.root import root
from podgrid.demos import DEMOS
from podgrid_engine.findings.check import Check, Topic, all_checks
from podgrid_tui.keys import COMMANDS

DOCS = Path(__file__).resolve().parents[1] / "docs"
NOTICE = "<!-- This page is made from the code by: python scripts/generate_reference.py -->"


def pages() -> dict[Path, str]:
    blocks = {"checks.md": _checks(), "reference.md": _reference()}
    return {DOCS / name: "\n\n".join([NOTICE, *each]) + "\n" for name, each in blocks.items()}


def _checks() -> Iterator[str]:
    yield "# Checks"
    yield (
        "Each finding carries the id of the check that made it. This page says what each check\n"
        "looks for, why that matters and how to fix it, with an example of the fault.\n"
        "[Fix a workload](workload.md#findings-and-fixes) explains severities and fixes."
    )
    topics: dict[Topic, list[Check]] = {topic: [] for topic in Topic}
    for check in all_checks().values():
        topics[check.topic].append(check)
    links = {topic: [f"[{c.id}](#{c.id})" for c in checks] for topic, checks in topics.items()}
    yield _table(("About", "Checks"), ((topic, ", ".join(links[topic])) for topic in topics))
    for topic, checks in topics.items():
        yield f"## {topic}"
        yield from (f"### {each.id}\n\n{each.explanation}" for each in checks)


def _reference() -> Iterator[str]:
    yield "# Reference"
    yield "## Commands"
    # `place` has no flag for the explorer, so what it shares with it is what every command takes.
    place = _flags(_subcommands(click.Context(root))["place"])
    shared = {flag: text for flag, text in _flags(root).items() if flag in place}
    yield from _command(click.Context(root, info_name="podgrid"), shared)

    names = {f"--{flag}" for flag, _, _ in WHAT_IFS}
    what_ifs = {flag: text for flag, text in shared.items() if flag.split()[0] in names}
    yield "## Sources"
    yield "Every command but `snapshot` takes these."
    yield _flag_table({flag: text for flag, text in shared.items() if flag not in what_ifs})
    yield "## What-ifs"
    yield "They apply in the order given, after the sources have been placed."
    yield _flag_table(what_ifs)

    yield "## Keys"
    yield (
        "The arrows and `hjkl` move, `tab` goes to the next panel, and `esc` goes back. The last\n"
        "line of the screen names the keys that apply where you are. `:` finds any command below."
    )
    yield _table(
        ("Command", "Key"),
        ((each.title, f"`{each.key}`" if each.key else "") for each in COMMANDS),
    )
    yield "## Demos"
    yield _table(("`--demo`", "The question"), ((f"`{n}`", d.question) for n, d in DEMOS.items()))
    yield "## Python"
    members = [(n, m) for n, m in vars(Preview).items() if not n.startswith("_")]
    yield f"`podgrid.api.preview{_arguments(preview)}`: {inspect.getdoc(preview)}"
    yield _table(
        ("On a `Preview`", "Gives"),
        ((f"`{name}{_arguments(each)}`", inspect.getdoc(each) or "") for name, each in members),
    )


def _command(context: click.Context, shared: dict[str, str]) -> Iterator[str]:
    command = context.command
    if not isinstance(command, click.Group) or command.invoke_without_command:
        usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
        yield f"### {context.command_path}\n\n`{usage}`"
        yield inspect.cleandoc(command.help or "").replace("\b\n", "")
        if own := {f: text for f, text in _flags(command).items() if shared.get(f) != text}:
            yield _flag_table(own)
    for name, each in _subcommands(context).items():
        yield from _command(click.Context(each, context, info_name=name), shared)


def _subcommands(context: click.Context) -> dict[str, click.Command]:
    group = context.command
    if not isinstance(group, click.Group):
        return {}
    found = {name: group.get_command(context, name) for name in group.list_commands(context)}
    return {name: each for name, each in found.items() if each}


def _flags(command: click.Command) -> dict[str, str]:
    records = (each.get_help_record(click.Context(command)) for each in command.params)
    return dict(each for each in records if each)


def _flag_table(flags: dict[str, str]) -> str:
    return _table(("Flag", "Meaning"), ((f"`{flag}`", text) for flag, text in flags.items()))


def _arguments(member: object) -> str:
    if not callable(member):
        return ""
    given = inspect.signature(member).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in given if each.name != "self"]
    return str(inspect.Signature(bare))


def _table(heading: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = (
        "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in row) + " |"
        for row in (heading, ("---",) * len(heading), *rows)
    )
    return "\n".join(lines)


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8", newline="\n")
