"""Any JSON or YAML, parsed from a text that is all in memory."""

from collections.abc import Callable
from typing import Any

from msgspec import Raw

from podgrid.engine.lazy import lazy
from podgrid.engine.model.paths import FieldPath
from podgrid.engine.sources.field_lines import LONGEST_FRAGMENT, Fragment
from podgrid.engine.sources.items import ItemDecoder
from podgrid.engine.sources.json_text import JsonReader
from podgrid.engine.sources.yaml_text import Position, YamlReader

_BATCH = 1000


class WholeJson:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._reader = JsonReader(data)

    def documents(self, progress: Callable[[float], None]) -> list[Any]:
        decoder = ItemDecoder()

        def decode_items(items: list[Raw]) -> list[Any]:
            decoded: list[Any] = []
            for start in range(0, len(items), _BATCH):
                progress(start / len(items))
                decoded += map(decoder.decode, items[start : start + _BATCH])
            return decoded

        return self._reader.documents(decode_items)

    def fragment(self, root: FieldPath) -> Fragment | None:
        if root not in self._starts:
            return None
        raw, line = self._starts[root]
        text = bytes(memoryview(raw)[:LONGEST_FRAGMENT]).lstrip()
        return Fragment(text.decode(errors="replace"), line)

    @lazy
    def _starts(self) -> dict[FieldPath, tuple[Raw | bytes, int]]:
        starts, line, counted = {}, 1, 0
        for address, offset, raw in self._reader.spans():
            line += self._data.count(b"\n", counted, offset)
            starts[address], counted = (raw, line), offset
        return starts


class WholeYaml:
    def __init__(self, data: bytes) -> None:
        # kubectl ends the last line, which adds a line break to a `|` scalar there.
        self._data = data if data.endswith(b"\n") else data + b"\n"
        self._starts: dict[FieldPath, Position] = {}
        self.repeats: list[tuple[int, str]] = []

    def documents(self, progress: Callable[[float], None]) -> list[Any]:
        decoder, size = ItemDecoder(), len(self._data)

        def on_item(item: Any, offset: int) -> Any:
            progress(offset / size)
            return decoder.shrink(item)

        reader = YamlReader(self._data, on_item)
        self._starts, self.repeats = reader.starts, reader.repeats
        values: list[Any] = []
        for value in reader.documents():
            progress(reader.starts[len(values),].offset / size)
            values.append(value)
        return values

    def fragment(self, root: FieldPath) -> Fragment | None:
        if root not in self._starts:
            return None
        offset, line, column = self._starts[root]
        following = self._starts.get((*root[:-1], int(root[-1]) + 1))
        end = min(following.offset if following else len(self._text), offset + LONGEST_FRAGMENT)
        return Fragment(" " * column + self._text[offset:end], line + 1)

    @lazy
    def _text(self) -> str:
        return self._data.decode()
