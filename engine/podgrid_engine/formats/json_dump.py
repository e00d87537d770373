"""One large JSON List, read a batch of items at a time so that its text is never all in memory.

The end of a batch is guessed from the layout. The guess is right if the batch decodes.
A snapshot's hashes are restored in the text, so that its objects are decoded only once.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import partial
from io import BytesIO
from itertools import groupby
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Raw

from podgrid_engine.formats.field_lines import LONGEST_FRAGMENT, Fragment
from podgrid_engine.formats.items import ItemDecoder, SharedValues, storage_text
from podgrid_engine.formats.json_text import as_list, list_header
from podgrid_engine.formats.large_file import Bytes
from podgrid_engine.formats.pod_lines import TAB, PodLineReader
from podgrid_engine.formats.snapshot_hashes import HASHES, Renames, real_hashes, restored
from podgrid_engine.formats.yaml_text import IrregularError
from podgrid_engine.model.paths import FieldPath, Json, as_mapping, value_at, with_value
from podgrid_engine.support import shortcuts

# Small enough to stay in the processor's cache.
BATCH_BYTES = 2**18
# A snapshot's header holds all its hashes, at about 32 bytes each.
_LONGEST_HEADER = 2**22
_GUESSES = 3
_ANNOTATIONS = ("metadata", "annotations")
_FIRST_ITEM = re.compile(rb'"items"\s*:\s*\[(\s*\{\s*"\w+")')
_LINE_SEAM = b"},\n{"
_decode_items = msgspec.json.Decoder(list[Raw]).decode


class _Batch(NamedTuple):
    first_item: int
    start: int
    end: int
    first_line: int


class _WholeItems(NamedTuple):
    length: int
    line_feeds: int
    items: list[Any]


class _BatchDecoder:
    def __init__(self, hashes: Renames) -> None:
        self._items, self._values = ItemDecoder(), SharedValues()
        self._restore = partial(restored, hashes)
        self._pod_lines = PodLineReader(self._restore).read

    def item(self, text: Raw | bytes) -> Any:
        return self._items.decode(self._restore(bytes(text)))

    def whole_items(self, text: bytes, seam: bytes) -> _WholeItems | None:
        """The items at the start of a text. A seam may also lie within one."""
        end = len(text)
        for _ in range(_GUESSES):
            if not (end := text.rfind(seam, 0, end) + 1):
                break
            if seam.startswith(_LINE_SEAM) and (items := self._lines(text, end)):
                return _WholeItems(end, len(items), items)
            whole = memoryview(text)[:end]
            if items := self._array(self._restore(b"".join((b"[", whole, b"]")))):
                return _WholeItems(end, _line_feeds(whole), items)
        return None

    def _array(self, text: bytes) -> list[Any] | None:
        if pods := self._items.owned_pods(text):
            return pods
        try:
            texts = _decode_items(text)
        except msgspec.DecodeError:
            return None
        return list(map(self._items.decode, texts))

    def _lines(self, text: bytes, end: int) -> list[Any] | None:
        """None unless there is one item to a line, as in a snapshot."""
        first, *lines = BytesIO(text).readlines(end)
        if first != b"\n":
            return None
        items: list[Any] = []
        try:
            for has_seams, run in groupby(lines, lambda line: TAB in line):
                alike = list(run)
                items += (has_seams and self._pod_lines(alike)) or self._plain_lines(alike)
        except msgspec.DecodeError:
            return None
        return items

    def _plain_lines(self, lines: list[bytes]) -> list[Any]:
        if not all(line.endswith(b",\n") for line in lines):
            raise msgspec.DecodeError
        # The hashes of many objects are restored in half the time together.
        texts = self._restore(b"".join(lines)).split(b",\n")[:-1]
        items = [storage_text(text) or self._items.decode(text) for text in texts]
        for item in items:
            if type(item) is dict:
                self._values.share(item)
        return items


class JsonDump:
    def __init__(self, data: Bytes) -> None:
        self._data = data
        self._batches: list[_Batch] = []

    def documents(self, progress: Callable[[float], None]) -> list[Any]:
        """Raises IrregularError for any other text, broken or not."""
        try:
            return [self._listing(progress)]
        except (ValueError, RecursionError):
            raise IrregularError from None

    def fragment(self, root: FieldPath) -> Fragment | None:
        if root == (0,):
            return Fragment(self._data[:LONGEST_FRAGMENT].decode(errors="replace"), 1)
        if len(root) != 3 or root[:2] != (0, "items") or not isinstance(index := root[2], int):
            return None
        number = bisect_right(self._batches, index, key=lambda batch: batch.first_item) - 1
        first_item, start, end, first_line = self._batches[number]
        text, offset = self._data[start:end], 0
        for item in map(bytes, _decode_items(b"[%b]" % text)):
            offset = text.index(item, offset)
            if first_item == index:
                line = first_line + text.count(b"\n", 0, offset)
                return Fragment(item[:LONGEST_FRAGMENT].decode(errors="replace"), line)
            first_item, offset = first_item + 1, offset + len(item)
        return None

    def _listing(self, progress: Callable[[float], None]) -> Any:
        head, seam = self._opening()
        annotations = _annotations(head + b"]}")
        hashes = real_hashes(annotations) if shortcuts.enabled else {}
        decoder, start, line = _BatchDecoder(hashes), len(head), 1 + _line_feeds(head)
        items: list[Any] = []
        for batch in self._inner_batches(start, seam, decoder):
            end = start + batch.length
            self._batches.append(_Batch(len(items), start, end, line))
            items += batch.items
            progress(end / len(self._data))
            start, line = end + 1, line + batch.line_feeds
        rest = self._data[start:]
        listing = as_list(head + rest)
        if not listing or not listing.items:
            raise IrregularError
        end = 0
        for item in map(bytes, listing.items):
            # Anything else in between is the end of the list, and a second key named items.
            if rest[end : (offset := rest.index(item, end))].strip() not in (b"", b","):
                raise IrregularError
            end = offset + len(item)
        self._batches.append(_Batch(len(items), start, start + end, line))
        items += map(decoder.item, listing.items)
        header = list_header(listing)
        if hashes and value_at(header, _ANNOTATIONS) != annotations:
            raise IrregularError
        # The List now holds no alias, so nobody else is to restore them.
        header = with_value(header, (*_ANNOTATIONS, HASHES), None) if hashes else header
        return {**header, "items": items}

    def _opening(self) -> tuple[bytes, bytes]:
        """The text before the first item, and the text that is likely to lie between two."""
        if not (found := _FIRST_ITEM.search(text := self._data[:_LONGEST_HEADER])):
            raise IrregularError
        return text[: found.start(1)], b"}," + found[1]

    def _inner_batches(
        self, start: int, seam: bytes, decoder: _BatchDecoder
    ) -> Iterator[_WholeItems]:
        """Each reaches up to the comma that follows it."""
        size = BATCH_BYTES
        while start + size < len(self._data):
            if batch := decoder.whole_items(self._data[start : start + size], seam):
                yield batch
                start, size = start + batch.length + 1, BATCH_BYTES
            else:
                size *= 2


def _annotations(empty_list: bytes) -> Json:
    if not (listing := as_list(empty_list)):
        raise IrregularError
    header = list_header(listing)
    return as_mapping(value_at(header, _ANNOTATIONS)) if header.get("kind") == "List" else {}


def _line_feeds(text: bytes | memoryview) -> int:
    """Several times as fast as `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))
