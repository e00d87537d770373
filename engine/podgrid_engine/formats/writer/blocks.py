"""Adding and removing whole entries of YAML's block style."""

import re
from typing import Any, NamedTuple

from msgspec import Struct

from podgrid_engine.formats.writer.lines import (
    Splice,
    begins_line,
    column,
    heading_start,
    line_end,
    line_start,
    next_line,
    past_comments,
    skip,
)
from podgrid_engine.formats.writer.outline import YamlEntry
from podgrid_engine.formats.writer.style import YamlStyle
from podgrid_engine.model.paths import same

_WHITE = re.compile(r"\s*")
_COMMENT = re.compile(r"[ \t]+#.*")
_BLANK_LINES = re.compile(r"(?:[ \t]*\r?\n)*")


class Addition(NamedTuple):
    key: str | None  # None for a list item
    value: Any


class Gap(Struct, frozen=True):
    """A run of entries that go and of entries that come, between two that stay."""

    before: YamlEntry | None
    removed: list[YamlEntry]
    added: list[Addition]
    after: YamlEntry | None


def additions(value: Any) -> list[Addition]:
    if isinstance(value, dict):
        return [Addition(key, item) for key, item in value.items()]
    return [Addition(None, item) for item in value]


def takes_lines(value: Any) -> bool:
    return isinstance(value, dict | list) and bool(value)


class BlockWriter:
    """Writes new entries. One that was removed elsewhere is moved, with its comments."""

    def __init__(self, text: str, style: YamlStyle, removed: list[YamlEntry]) -> None:
        self._text, self._style = text, style
        self._spare = list(removed)
        for entry in self._spare:
            if entry.node.is_block:
                self._spare += entry.node.entries
        self._moved: set[YamlEntry] = set()
        self._rewritten: set[YamlEntry] = set()

    def lines(self, added: list[Addition], indent: int) -> str:
        return "".join(self._entry(addition, indent) for addition in added)

    def insertion(self, gap: Gap) -> Splice:
        """Write a gap's new entries. Call it for every gap before any `removals`."""
        text = self._text
        first = gap.before or (gap.removed[0] if gap.removed else gap.after)
        assert first
        indent = column(text, first.start)
        lines = self.lines(gap.added, indent)
        if not gap.before and not begins_line(text, first.start):
            return self._beside_dash(gap, first.start, lines[indent:], indent)
        if gap.removed:
            at = line_start(text, gap.removed[0].start)
        elif gap.before:
            at = past_comments(text, next_line(text, first.node.end), indent)
        else:
            at = heading_start(text, first.start)
        return Splice(at, at, lines)

    def removals(self, gap: Gap) -> list[Splice]:
        text = self._text
        if not gap.removed or not begins_line(text, gap.removed[0].start):
            return []
        splices = []
        for entry in gap.removed:
            # A comment above an entry may be about more than that entry, so it is never deleted.
            find_start = heading_start if entry in self._moved else line_start
            end = next_line(text, entry.node.end)
            if gap.before and gap.before.node.ends_in_block_scalar:
                # What follows would become part of that scalar.
                end = past_comments(text, end, column(text, entry.start))
                if str(_last_scalar(gap.before)).endswith("\n"):
                    end = skip(_BLANK_LINES, text, end)
            splices.append(Splice(find_start(text, entry.start), end))
        return splices

    def _beside_dash(self, gap: Gap, start: int, lines: str, indent: int) -> Splice:
        """Change the first entries of a list item, which share a line with its dash."""
        if not gap.removed:
            return Splice(start, start, lines + " " * indent)
        end = next_line(self._text, gap.removed[-1].node.end)
        return Splice(start, end if lines else skip(_WHITE, self._text, end), lines)

    def _entry(self, addition: Addition, indent: int) -> str:
        style, (key, value) = self._style, addition
        if moved := self._take(addition):
            return self._shifted(moved, indent)
        lead = " " * indent + (style.dash if key is None else style.scalar(key) + ":")
        if key is None and takes_lines(value):
            return lead + self.lines(additions(value), len(lead))[len(lead) :]
        was = self._predecessor(addition)
        ending = (self._comment(was) if was else "") + style.newline
        if was and was.node.style in ("{", "[") and was.node.entries:
            return f"{lead} {style.flow(value)}{ending}"
        if takes_lines(value):
            step = style.step if isinstance(value, dict) else style.list_step
            return lead + ending + self.lines(additions(value), indent + len(step))
        lead += "" if key is None else " "
        literal = style.literals and style.literal(value, " " * indent + style.step)
        if literal and "\n" in value:
            return lead + literal[0] + ending + literal[1] + style.newline
        return lead + style.scalar(value, was.node.style if was else "") + ending

    def _predecessor(self, addition: Addition) -> YamlEntry | None:
        """A removed entry that this one evidently is, moved and with another value."""
        for entry in self._spare if addition.key else ():
            unused = entry not in self._moved and entry not in self._rewritten
            same_type = type(entry.node.value) is type(addition.value)
            if unused and same_type and entry.name == addition.key:
                self._rewritten.add(entry)
                return entry
        return None

    def _comment(self, entry: YamlEntry) -> str:
        """What ends the line of its key or, if the value is written inline, of its value."""
        node, text = entry.node, self._text
        at = (
            entry.key.end
            if entry.key and (node.is_block or node.ends_in_block_scalar)
            else node.end
        )
        found = _COMMENT.search(text, at, line_end(text, at))
        return found[0] if found else ""

    def _take(self, addition: Addition) -> YamlEntry | None:
        for entry in self._spare:
            # Anchors depend on their order, and a block scalar on the lines that follow it.
            linked = entry.node.linked or (entry.key and entry.key.linked)
            movable = not (linked or entry.node.ends_in_block_scalar or entry in self._moved)
            if movable and entry.name == addition.key and same(entry.node.value, addition.value):
                self._moved.add(entry)
                return entry
        return None

    def _shifted(self, entry: YamlEntry, indent: int) -> str:
        text, was = self._text, column(self._text, entry.start)
        written = " " * was + text[entry.start : line_end(text, entry.node.end)]
        if begins_line(text, entry.start):
            written = text[heading_start(text, entry.start) : entry.start - was] + written
        old_margin = re.compile(rf"^ {{0,{was}}}(?=[^\r\n])", re.MULTILINE)
        return old_margin.sub(" " * indent, written) + self._style.newline


def _last_scalar(entry: YamlEntry) -> Any:
    return _last_scalar(entry.node.entries[-1]) if entry.node.entries else entry.node.value
