"""A file or standard input: its bytes, the values in it, and the line of any field."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml
from msgspec import Raw

from podgrid.engine.errors import InputError
from podgrid.engine.model.paths import FieldPath
from podgrid.engine.sources.items import ItemDecoder
from podgrid.engine.sources.json_text import JsonReader, looks_like_json, repeated_json_keys
from podgrid.engine.sources.yaml_text import ParseError, Position, YamlReader

# The API server takes no object of more than 3 MiB.
_LONGEST_FRAGMENT = 2**22
_BATCH = 1000
# Larger JSON is a program's output, which repeats no key.
_LONGEST_WRITTEN_JSON = 2**18


class TextSource:
    def __init__(self, name: str, file: Path | None, data: bytes) -> None:
        self.name = name
        self.file = file
        self.data = data
        self.encoding = json.detect_encoding(data)
        # Once parsed: the line and name of each key that overrides itself.
        self.repeated_keys: list[tuple[int, str]] = []
        self._json: JsonReader | None = None
        self._yaml_starts: dict[FieldPath, Position] = {}
        self._lines: dict[FieldPath, dict[FieldPath, int]] = {}

    @cached_property
    def text(self) -> str:
        """Without a byte-order mark, and with the line ends as they are."""
        try:
            return self.data.decode(self.encoding)
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise InputError(
                f"{self.name}:{line}: this is not {error.encoding.upper()} text. "
                "Save the file as UTF-8."
            ) from None

    def parse(self, progress: Callable[[float], None]) -> list[Any]:
        """One value for each document. `progress` hears what share has been read."""
        if not looks_like_json(self._utf8):
            return self._parse_yaml(progress)

        decoder = ItemDecoder()

        def decode_items(items: list[Raw]) -> list[Any]:
            decoded: list[Any] = []
            for start in range(0, len(items), _BATCH):
                progress(start / len(items))
                decoded += map(decoder.decode, items[start : start + _BATCH])
            return decoded

        reader = JsonReader(self._utf8)
        try:
            values = reader.documents(decode_items)
        except ParseError:
            # YAML in flow style starts as JSON does. A large text is a dump that was cut short.
            if len(self.data) < 2**23:
                with suppress(ParseError):
                    return self._parse_yaml(progress)
            raise
        self._json = reader
        if len(self.data) <= _LONGEST_WRITTEN_JSON:
            self.repeated_keys = repeated_json_keys(self._utf8)
        return values

    def line(self, address: FieldPath) -> int | None:
        """The line of the field, else of its nearest written ancestor."""
        starts = self._json_starts if self._json else self._yaml_starts
        root = address[:3] if address[:3] in starts else address[:1]
        if root not in starts:
            return None
        if root not in self._lines:
            self._lines[root] = _field_lines(self._fragment(root), starts[root][1] + 1)
        lines, path = self._lines[root], address[len(root) :]
        return next(lines[path[:n]] for n in range(len(path), -1, -1) if path[:n] in lines)

    @cached_property
    def _utf8(self) -> bytes:
        # A dump can be gigabytes, so it is not copied unless it has to be.
        return self.data if self.encoding == "utf-8" else self.text.encode()

    def _parse_yaml(self, progress: Callable[[float], None]) -> list[Any]:
        decoder, data = ItemDecoder(), self._utf8

        def on_item(item: Any, offset: int) -> Any:
            progress(offset / len(data))
            return decoder.shrink(item)

        # kubectl ends the last line, which adds a line break to a `|` scalar there.
        reader = YamlReader(data if data.endswith(b"\n") else data + b"\n", on_item)
        self._yaml_starts, self.repeated_keys = reader.starts, reader.repeats
        values: list[Any] = []
        for value in reader.documents():
            progress(reader.starts[len(values),].offset / len(data))
            values.append(value)
        return values

    @cached_property
    def _json_starts(self) -> dict[FieldPath, tuple[Raw | bytes, int]]:
        starts, line, counted = {}, 0, 0
        for address, offset, raw in self._json.spans() if self._json else ():
            line += self._utf8.count(b"\n", counted, offset)
            starts[address], counted = (raw, line), offset
        return starts

    def _fragment(self, root: FieldPath) -> str:
        """The text of one document or List item, which is all that has to be parsed again."""
        if self._json:
            raw = memoryview(self._json_starts[root][0])
            return bytes(raw[:_LONGEST_FRAGMENT]).decode(errors="replace")
        offset, _, column = self._yaml_starts[root]
        following = self._yaml_starts.get((*root[:-1], int(root[-1]) + 1))
        end = min(following.offset if following else len(self.text), offset + _LONGEST_FRAGMENT)
        return " " * column + self.text[offset:end]


def _field_lines(fragment: str, first_line: int) -> dict[FieldPath, int]:
    lines: dict[FieldPath, int] = {(): first_line}
    next_event: Callable[[], Any] = yaml.CSafeLoader(fragment).get_event

    def walk(start: Any, path: FieldPath) -> None:
        if not isinstance(start, yaml.CollectionStartEvent):
            return
        in_mapping, index = isinstance(start, yaml.MappingStartEvent), 0
        while not isinstance(event := next_event(), yaml.CollectionEndEvent):
            child = (*path, getattr(event, "value", "") if in_mapping else index)
            lines[child] = first_line + event.start_mark.line
            walk(next_event() if in_mapping else event, child)
            index += 1

    # The fragment runs on past its value, and what follows need not make sense alone.
    with suppress(yaml.YAMLError):
        _stream, _document, root = next_event(), next_event(), next_event()
        walk(root, ())
    return lines
