"""The changes that a fix makes, as reports may show them: without confidential values."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import chdir
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import accumulate, takewhile
from operator import eq
from pathlib import Path

import click
from msgspec.structs import replace

from podgrid.cli.output import print_text, warn
from podgrid_engine.formats.masking import LONGEST_PARSED, hidden_parts, masked
from podgrid_engine.formats.writer.diff import unified_diff
from podgrid_engine.formats.writer.lines import Splice
from podgrid_engine.model.document import Document
from podgrid_engine.sources.saving import FileRewrite, Patch, Revision, SavePlan
from podgrid_engine.support.text import lines_of, listed

_HUNK = re.compile(r"@@ -(\d+),\d+ \+(\d+),")
_TOKEN = re.compile(r"\w+|[ \t]+|.", re.DOTALL)


def print_patch(plan: SavePlan) -> None:
    """For `git apply`, if the plan changes files."""
    # The diff of an object that has no file would keep the others from applying.
    # Alone it is only read, so it need show no confidential value.
    diff = _files_diff(plan.files) or masked_diff(plan)
    if plan.patches:
        names = listed(str(each.key) for each in plan.patches)
        how = "Left out" if plan.files else "To be changed by hand, not with git apply"
        warn(f"{how}, since they have no manifest file: {names}.")
    if diff and sys.stdout.isatty():
        print_text(diff.replace("\r\n", "\n"))
    else:
        # A patch applies only if it keeps every byte, such as a carriage return.
        click.echo(diff.encode(errors="surrogatepass"), nl=False)


def _files_diff(files: Sequence[FileRewrite]) -> str:
    """git skips files outside the current folder, so a patch for those starts at the top."""
    here, paths = Path.cwd(), [each.path.resolve() for each in files]
    top = next((each for each in (here, *here.parents) if (each / ".git").exists()), here)
    if all(e.is_relative_to(here) for e in paths) or not all(e.is_relative_to(top) for e in paths):
        return "".join(each.diff for each in files)
    warn(f"The patch changes files outside this folder, so apply it in {top}.")
    with chdir(top):
        return "".join(replace(e, path=path).diff for e, path in zip(files, paths, strict=True))


def masked_diff(plan: SavePlan) -> str:
    """The plan's preview. It applies only if it has nothing to hide."""
    parts: list[str] = []
    for file in plan.files:
        is_readable = SavePlan((file,), ()).preview == file.diff
        if is_readable and len(file.old_text) <= 4 * LONGEST_PARSED:
            parts += _file_diff(file)
        else:
            parts += map(_object_diff, file.revisions)
    return "".join(parts + [_object_diff(each.revision) for each in plan.patches])


def _file_diff(file: FileRewrite) -> Iterator[str]:
    old, new = (masked(text).split("\n") for text in (file.old_text, file.new_text))
    lines, at_old, at_new = lines_of(file.diff), 0, 0
    yield from lines[:2]
    for line in lines[2:]:
        sign = line[0]
        if hunk := _HUNK.match(line):
            at_old, at_new = int(hunk[1]) - 1, int(hunk[2]) - 1
        elif sign in " -+":
            line = f"{sign}{new[at_new] if sign == '+' else old[at_old]}\n"
            at_old, at_new = at_old + (sign != "+"), at_new + (sign != "-")
        yield line


@lru_cache(maxsize=16)
def _masked_original(document: Document) -> str:
    """Writing YAML is slow, and one object often has several fixes in a row."""
    return masked(Patch(Revision(document, document.body)).object_yaml)


def _object_diff(revision: Revision) -> str:
    old, new = _masked_original(revision.document), masked(Patch(revision).object_yaml)
    return unified_diff(str(revision.document.key), old, [Splice(0, len(old), new)])


def public_splices(file: FileRewrite) -> list[Splice]:
    """Splices that make the change and insert nothing confidential. Empty if there are none.

    They replace whole lines if they can, and else only the words that differ.
    """
    hidden = list(hidden_parts(file.new_text))
    old, new = lines_of(file.old_text), lines_of(file.new_text)
    head, tail = _shared_ends(old, new)
    start = sum(map(len, old[:head]))
    removed, added = ("".join(each[head : len(each) - tail]) for each in (old, new))
    for changes in [(range(len(removed)), range(len(added)))], _word_changes(removed, added):
        splices = []
        for gone, come in changes:
            first, last = start + come.start, start + come.stop
            if any(max(first, each.start) < min(last, each.stop) for each in hidden):
                break
            splices.append(Splice(start + gone.start, start + gone.stop, file.new_text[first:last]))
        else:
            return splices
    return []


def _word_changes(old: str, new: str) -> Iterator[tuple[range, range]]:
    """The offsets of each part that goes, and of the part that comes in its place."""
    before, after = _TOKEN.findall(old), _TOKEN.findall(new)
    head, tail = _shared_ends(before, after)
    olds, news = (list(accumulate(map(len, each), initial=0))[head:] for each in (before, after))
    middles = before[head : len(before) - tail], after[head : len(after) - tail]
    for tag, i, i_end, j, j_end in SequenceMatcher(None, *middles).get_opcodes():
        if tag != "equal":
            yield range(olds[i], olds[i_end]), range(news[j], news[j_end])


def _shared_ends(old: Sequence[str], new: Sequence[str]) -> tuple[int, int]:
    """How many items are the same at the start, and how many of the others at the end."""
    head = sum(takewhile(bool, map(eq, old, new)))
    return head, sum(takewhile(bool, map(eq, old[head:][::-1], new[head:][::-1])))
