"""JSON, or several JSON values in a row. A List is decoded one item at a time."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import msgspec
from msgspec import Raw

from podgrid.engine.model.paths import FieldPath
from podgrid.engine.sources.limits import MAX_DEPTH, TOO_DEEP
from podgrid.engine.sources.yaml_scalars import json_number
from podgrid.engine.sources.yaml_text import ParseError

_ANY = msgspec.json.Decoder(float_hook=json_number)
_VALUES = msgspec.json.Decoder(Raw)
_FIELDS = msgspec.json.Decoder(dict[str, Raw])
_ITEMS = msgspec.json.Decoder(list[Raw])


def looks_like_json(data: bytes) -> bool:
    return bool(re.match(rb'\s*(?:\[\s*)?\{\s*["}]', data))


def decode(raw: Raw | bytes) -> Any:
    """One value, without the keys whose value is null."""
    return _without_nulls(_ANY.decode(raw), 0)


def parse_json(data: bytes, decode_items: Callable[[list[Raw]], list[Any]]) -> list[Any]:
    try:
        return [_document(raw, decode_items) for raw in _VALUES.decode_lines(data)]
    except RecursionError:
        raise ParseError(TOO_DEEP, 1) from None
    except ValueError as error:
        problem = str(error).removeprefix("JSON is malformed: ")
        offset = len(data.rstrip()) if "truncated" in problem else 0
        if found := re.search(r" \(byte (\d+)\)$", problem):
            problem, offset = problem[: found.start()], int(found[1])
        line = data.count(b"\n", 0, offset) + 1
        raise ParseError(f"broken JSON: {problem[0].lower()}{problem[1:]}", line) from None


def json_spans(data: bytes) -> Iterator[tuple[FieldPath, int, Raw]]:
    """The address, offset and text of each document and each List item, in order."""
    end = 0
    for index, document in enumerate(_VALUES.decode_lines(data)):
        start = data.index(memoryview(document)[:256], end)
        end = start + len(document)
        yield (index,), start, document
        for number, item in enumerate(_split(document)[1] or ()):
            start = data.index(memoryview(item), start)
            yield (index, "items", number), start, item
            start += len(item)


def _split(document: Raw) -> tuple[dict[str, Raw], list[Raw] | None]:
    fields = _FIELDS.decode(document) if memoryview(document)[0] == ord("{") else {}
    if "items" in fields and memoryview(fields["items"])[0] == ord("["):
        return fields, _ITEMS.decode(fields.pop("items"))
    return fields, None


def _document(raw: Raw, decode_items: Callable[[list[Raw]], list[Any]]) -> Any:
    fields, items = _split(raw)
    if items is None:
        return decode(raw)
    return {**decode(msgspec.json.encode(fields)), "items": decode_items(items)}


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
