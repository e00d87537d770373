"""The new text of one file. Only the edited objects' own text is parsed, so size costs little."""

import codecs
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from msgspec import Struct

from podgrid_engine.formats.json_text import JsonReader, decode, looks_like_json
from podgrid_engine.formats.text_source import TextSource
from podgrid_engine.formats.writer.comments import keeping_comments
from podgrid_engine.formats.writer.diff import new_file_diff, unified_diff
from podgrid_engine.formats.writer.lines import (
    Splice,
    column,
    line_start,
    next_line,
    next_token,
    spliced,
)
from podgrid_engine.formats.writer.outline import YamlNode, outline_json, outline_yaml
from podgrid_engine.formats.writer.revision import Revision, rebase
from podgrid_engine.formats.writer.splicer import splices_for
from podgrid_engine.formats.yaml_text import ParseError, YamlReader, parse_yaml
from podgrid_engine.model.paths import FieldPath, same, value_at, with_value
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.lazy import lazy

# UTF-32 comes first, since its little-endian mark begins with that of UTF-16.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


class FileRewrite(Struct, frozen=True, eq=False, dict=True):
    path: Path
    revisions: tuple[Revision, ...]
    _source: TextSource
    _splices: Sequence[Splice]
    is_new: bool = False

    @property
    def name(self) -> str:
        """The path as the user gave it."""
        return self._source.name

    @property
    def old_text(self) -> str:
        return self._source.text

    @lazy
    def new_text(self) -> str:
        return spliced(self.old_text, self._splices)

    @property
    def old_data(self) -> bytes:
        return bytes(self._source.data)

    @property
    def new_data(self) -> bytes:
        """The new text in the file's own encoding and byte order."""
        for mark, encoding in _MARKS.items():
            if self.old_data.startswith(mark):
                return mark + self.new_text.encode(encoding)
        return self.new_text.encode(self._source.encoding)

    @property
    def longest_changed_line(self) -> int:
        text = self.old_text
        starts = (splice.start for splice in self._splices)
        return max((next_line(text, at) - line_start(text, at) for at in starts), default=0)

    @lazy
    def diff(self) -> str:
        """For `git apply` or `patch -p1` in the current folder or, for a file elsewhere, in /."""
        path, here = self.path.resolve(), Path.cwd()
        name = path.relative_to(here if path.is_relative_to(here) else path.anchor).as_posix()
        if self.is_new:
            return new_file_diff(name, self.new_text)
        if self._source.encoding != "utf-8-sig":
            return unified_diff(name, self.old_text, self._splices)
        # To those tools, the byte-order mark is part of the first line.
        shifted = [Splice(start + 1, end + 1, text) for start, end, text in self._splices]
        return unified_diff(name, "\ufeff" + self.old_text, shifted)


def file_rewrite(
    name: str, path: Path, new_text: str, revisions: Sequence[Revision], old: TextSource | None
) -> FileRewrite:
    """Describe a rewrite whose text is already known. Without `old`, the file is a new one."""
    source = old or TextSource(name, path, b"")
    whole = [Splice(0, len(source.text), new_text)]
    return FileRewrite(path, tuple(revisions), source, whole, is_new=old is None)


def rewrite(source: TextSource, path: Path, revisions: Sequence[Revision]) -> FileRewrite:
    """Write edited objects into the text that they were read from."""
    if source not in _layouts:
        _layouts[source] = _Layout(source.text)
    layout = _layouts[source]
    units: dict[FieldPath, list[Revision]] = defaultdict(list)
    for revision in revisions:
        units[layout.unit_of(revision.document.address)].append(revision)
    for unit in list(units):
        if len(unit) > 1 and unit[:1] in units:
            units[unit[:1]] += units.pop(unit)
    splices = [splice for unit in sorted(units) for splice in layout.splices(unit, units[unit])]
    return FileRewrite(path, tuple(revisions), source, layout.in_original(splices))


class _Layout:
    """Where a text's units are. A unit is a document, or a List item that can be read alone."""

    def __init__(self, original: str) -> None:
        # With a line break at its end, the last line needs no special care.
        self._added_break = ""
        if not original.endswith("\n"):
            self._added_break = "\r\n" if "\r\n" in original else "\n"
        self._text = original + self._added_break
        json_starts = _json_starts(original)
        self._is_json = bool(json_starts)
        self._starts = json_starts or _yaml_starts(original)
        self._outlines: dict[FieldPath, YamlNode] = {}

    def unit_of(self, address: FieldPath) -> FieldPath:
        item = address[:3]
        try:
            alone = item in self._starts and not self._outline(item).linked
        except KeyError:
            alone = False
        return item if alone else address[:1]

    def splices(self, unit: FieldPath, revisions: Sequence[Revision]) -> list[Splice]:
        root = self._outline(unit)
        wanted = root.value
        for revision in revisions:
            path = revision.document.address[len(unit) :]
            body = rebase(value_at(wanted, path), revision.document.body, revision.body)
            wanted = with_value(wanted, path, body)
        # A new `|` scalar would swallow a deeply indented comment beneath it.
        for literals in (True, False):
            splices = splices_for(self._text, root, wanted, literals)
            if self._reads_back(root, splices, wanted):
                splices = self._with_comments(root, splices)
                if self._reads_back(root, splices, wanted):
                    return splices
        document = revisions[0].document
        raise InputError(
            f"{document.source.name}:{document.line()}: the edit to {document.key} cannot be "
            "saved without changing the meaning of the text around it. Make it in an editor."
        )

    def in_original(self, splices: list[Splice]) -> list[Splice]:
        """Take back the line break that was added at the end."""
        added = len(self._added_break)
        start = end = len(self._text) - added
        kept = list(splices)
        while kept and kept[-1].end > start:
            start = min(start, kept.pop().start - 2 * added)
        if len(kept) == len(splices):
            return splices
        tail = spliced(self._text, splices[len(kept) :], start).removesuffix(self._added_break)
        # A blank last line exists only through its break.
        return [*kept, Splice(start, end, tail + self._added_break * tail.endswith("\n"))]

    def _outline(self, unit: FieldPath) -> YamlNode:
        if unit not in self._outlines:
            text, start = self._text, self._starts[unit]
            if self._is_json:
                self._outlines[unit] = outline_json(text, start)
            else:
                following = ((*unit[:-1], int(unit[-1]) + 1), (int(unit[0]) + 1,))
                end = next((self._starts[u] for u in following if u in self._starts), len(text))
                self._outlines[unit] = outline_yaml(text, start, end, column(text, start))
        return self._outlines[unit]

    def _extent(self, root: YamlNode, splices: list[Splice]) -> tuple[int, int, str]:
        """Where a unit starts and ends, and the spaces that let it be parsed alone."""
        text = self._text
        end = next_token(text, root.end) if root.is_block else root.end
        if root.is_block and splices and splices[0].start < root.start:
            return splices[0].start, end, ""  # the white space and comments above the unit
        return root.start, end, " " * (column(text, root.start) if root.is_block else 0)

    def _with_comments(self, root: YamlNode, splices: list[Splice]) -> list[Splice]:
        if self._is_json:
            return splices
        start, end, padding = self._extent(root, splices)
        shift = start - len(padding)
        within = [Splice(each.start - shift, each.end - shift, each.text) for each in splices]
        whole = keeping_comments(padding + self._text[start:end], within)
        if whole is None:
            return splices
        # The padding stands for a dash, which stays.
        skipped = max(len(padding) - whole.start, 0)
        return [Splice(whole.start + skipped + shift, whole.end + shift, whole.text[skipped:])]

    def _reads_back(self, root: YamlNode, splices: list[Splice], wanted: Any) -> bool:
        """Parse the unit's new text. The rest is unchanged, and refers to none of it."""
        text, (start, end, padding) = self._text, self._extent(root, splices)
        written = padding + spliced(text, splices, start, end)
        try:
            values = [decode(written.encode())] if self._is_json else parse_yaml(written)
        except (ParseError, ValueError):
            return False
        return all(splice.end <= end for splice in splices) and same(values, [wanted])


_layouts: WeakKeyDictionary[TextSource, _Layout] = WeakKeyDictionary()


def _yaml_starts(text: str) -> dict[FieldPath, int]:
    reader = YamlReader(text, on_item=lambda item, offset: None)
    for _ in reader.documents():
        pass
    return {address: position.offset for address, position in reader.starts.items()}


def _json_starts(text: str) -> dict[FieldPath, int]:
    """Offsets in characters. There are none if the text is not JSON."""
    data = text.encode()
    starts, characters, counted = {}, 0, 0
    try:
        for address, offset, _ in JsonReader(data).spans() if looks_like_json(data) else ():
            characters += len(data[counted:offset].decode())
            starts[address], counted = characters, offset
    except ValueError:
        return {}  # YAML in flow style
    return starts
