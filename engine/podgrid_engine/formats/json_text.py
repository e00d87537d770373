"""JSON, or several JSON values in a row. A List is decoded one item at a time."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from podgrid_engine.formats.limits import MAX_DEPTH, TOO_DEEP
from podgrid_engine.formats.yaml_scalars import json_number
from podgrid_engine.formats.yaml_text import ParseError, YamlReader
from podgrid_engine.model.paths import FieldPath
from podgrid_engine.support.text import uncapitalised


class _List(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True, rename="camel"):
    items: list[Raw]
    api_version: str = ""
    kind: str = ""
    metadata: Any = None


class _Document(NamedTuple):
    text: Raw | bytes
    listing: _List | None


_ANY = msgspec.json.Decoder(float_hook=json_number)
_VALUES = msgspec.json.Decoder(Raw)
_LIST = msgspec.json.Decoder(_List)
# It turns whatever can stand before a number into a colon, and its first character into a zero.
_NUMBER_OUTLINE = bytes.maketrans(b",[ \t\r\n-123456789", b"::::::0000000000")
_VALUE_START = re.compile(rb"[^\s,]")


def looks_like_json(data: bytes) -> bool:
    return bool(re.match(rb'\s*(?:\[\s*)?\{\s*["}]', data))


def decode(raw: Raw | bytes) -> Any:
    """One value, without the keys whose value is null."""
    value = _ANY.decode(raw)
    return value if _is_plain(bytes(raw)) else _without_nulls(value, 0)


def reads_as_written(text: bytes) -> bool:
    """Whether `decode` would surely change nothing in valid JSON, and find nothing wrong."""
    return text.isascii() and _is_plain(text) and b":0" not in text.translate(_NUMBER_OUTLINE)


def _is_plain(text: bytes) -> bool:
    """Whether one can tell, without decoding it, that JSON has no null and is not too deep."""
    is_shallow = len(text) <= 2 * MAX_DEPTH or text.count(b"{") + text.count(b"[") <= MAX_DEPTH
    return is_shallow and b"null" not in text


def repeated_json_keys(data: bytes) -> list[tuple[int, str]]:
    """Each with its line. Only the YAML reader knows lines, and it is too slow to ask in vain."""
    surplus: list[int] = []
    with suppress(ValueError):
        json.loads(
            data, object_pairs_hook=lambda pairs: surplus.append(len(pairs) - len(dict(pairs)))
        )
    if not any(surplus):
        return []
    reader = YamlReader(data)
    with suppress(ParseError):
        list(reader.documents())
    return reader.repeats


class JsonReader:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._documents: list[_Document] = []

    def documents(self, decode_items: Callable[[list[Raw]], list[Any]]) -> list[Any]:
        try:
            return [_decoded(document, decode_items) for document in self._split()]
        except RecursionError:
            raise ParseError(TOO_DEEP, 1) from None
        except ValueError as error:
            problem = str(error).removeprefix("JSON is malformed: ")
            offset = len(self._data) - 1 if "truncated" in problem else 0
            if found := re.search(r" \(byte (\d+)\)$", problem):
                problem, offset = problem[: found.start()], int(found[1])
            line = self._data.count(b"\n", 0, offset) + 1
            raise ParseError(f"broken JSON: {uncapitalised(problem)}", line) from None

    def spans(self) -> Iterator[tuple[FieldPath, int, Raw | bytes]]:
        """The address, offset and text of each document and each List item, in order."""
        end = 0
        for index, (text, listing) in enumerate(self._split()):
            start = self._next_value(end)
            end = start + len(text)
            yield (index,), start, text
            for number, item in enumerate(listing.items if listing else ()):
                start = self._next_value(start) if number else self._data.index(bytes(item), start)
                yield (index, "items", number), start, item
                start += len(item)

    def _split(self) -> list[_Document]:
        if not self._documents:
            # A dump is one List, and is worth scanning only once.
            if listing := as_list(self._data):
                self._documents = [_Document(self._data, listing)]
            else:
                texts = _VALUES.decode_lines(self._data)
                self._documents = [_Document(text, as_list(text)) for text in texts]
        return self._documents

    def _next_value(self, offset: int) -> int:
        found = _VALUE_START.search(self._data, offset)
        return found.start() if found else offset


def as_list(text: Raw | bytes) -> _List | None:
    with suppress(ValueError):
        return _LIST.decode(text)
    return None


def list_header(listing: _List) -> Any:
    return decode(msgspec.json.encode(msgspec.structs.replace(listing, items=[])))


def _decoded(document: _Document, decode_items: Callable[[list[Raw]], list[Any]]) -> Any:
    text, listing = document
    if not listing:
        return decode(text)
    return {**list_header(listing), "items": decode_items(listing.items)}


def _without_nulls(value: Any, depth: int) -> Any:
    if type(value) not in (dict, list):
        return value
    if depth >= MAX_DEPTH:
        raise RecursionError
    if type(value) is list:
        return [_without_nulls(entry, depth + 1) for entry in value]
    return {
        key: entry if type(entry) is str else _without_nulls(entry, depth + 1)
        for key, entry in value.items()
        if entry is not None
    }
