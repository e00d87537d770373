"""The structure of a piece of YAML or JSON, with the offsets at which each part is written."""

import json
import re
from typing import Any, Literal

import yaml
from msgspec import Struct

from podgrid_engine.formats.writer.lines import next_token, skip
from podgrid_engine.formats.yaml_scalars import json_number, key_text, resolve
from podgrid_engine.formats.yaml_text import parse_yaml

_PROPERTIES = re.compile(r"[&!][^\s,\[\]{}]*(?:\s+[&!][^\s,\[\]{}]*)?")
_END_EVENTS = (yaml.MappingEndEvent, yaml.SequenceEndEvent)
_JSON = json.JSONDecoder(parse_float=json_number)


class YamlNode(Struct, eq=False):
    kind: Literal["scalar", "alias", "mapping", "sequence"]
    start: int  # of the anchor or tag, if there is one
    end: int  # before any comment or line break that follows
    value: Any = None  # as a Document holds it
    # A scalar's quote, `|` or `>`. A flow collection's opening bracket, or `:` if it has none.
    style: str = ""
    anchor: str | None = None  # the one that it defines or, for an alias, refers to
    linked: bool = False  # whether there is an anchor or alias in it
    entries: "list[YamlEntry]" = []

    @property
    def is_block(self) -> bool:
        return bool(self.entries) and not self.style

    @property
    def ends_in_block_scalar(self) -> bool:
        if self.is_block:
            return self.entries[-1].node.ends_in_block_scalar
        return self.style in ("|", ">")

    def properties_end(self, text: str) -> int:
        """Where the anchor and tag end, which is `start` if there are none."""
        if self.is_block and self.start == self.entries[0].start:
            return self.start
        return skip(_PROPERTIES, text, self.start)


class YamlEntry(Struct, eq=False):
    """A key with its value, or a list item with its dash."""

    start: int
    key: YamlNode | None
    node: YamlNode

    @property
    def name(self) -> str | None:
        return self.key.value if self.key else None

    @property
    def is_merge(self) -> bool:
        return self.key is not None and self.key.value == "<<" and not self.key.style


def merged_value(value: Any) -> dict[str, Any]:
    """What a merge key with this value contributes. Of several mappings, the first wins."""
    parts = value if isinstance(value, list) else [value]
    return {key: item for part in reversed(parts) for key, item in part.items()}


def outline_yaml(text: str, start: int, end: int, indent: int) -> YamlNode:
    """Outline the document or list item that starts at `start`, in column `indent`.

    Raises KeyError at an alias whose anchor lies outside it.
    """
    return _YamlOutliner(text, start, end, indent).root()


def outline_json(text: str, start: int) -> YamlNode:
    opening = text[start]
    if opening not in "{[":
        value, end = _JSON.raw_decode(text, start)
        return YamlNode("scalar", start, end, value, '"' if opening == '"' else "")
    node = YamlNode("mapping" if opening == "{" else "sequence", start, start, style=opening)
    at = next_token(text, start + 1)
    while text[at] not in "}]":
        key = outline_json(text, at) if opening == "{" else None
        child = outline_json(text, next_token(text, next_token(text, key.end) + 1) if key else at)
        node.entries.append(YamlEntry(at, key, child))
        at = after_comma(text, child.end)
    node.end, node.value = at + 1, _collect(node)
    return node


def after_comma(text: str, offset: int) -> int:
    """The next token that is not a comma."""
    offset = next_token(text, offset)
    return next_token(text, offset + 1) if text.startswith(",", offset) else offset


def _collect(node: YamlNode) -> Any:
    if node.kind == "sequence":
        return [entry.node.value for entry in node.entries]
    values: dict[Any, Any] = {}
    for entry in node.entries:
        value = entry.node.value
        values |= merged_value(value) if entry.is_merge else {entry.name: value}
    return {key: value for key, value in values.items() if value is not None}


class _YamlOutliner:
    def __init__(self, text: str, start: int, end: int, indent: int) -> None:
        self._text, self._shift = text, start - indent
        self._events: Any = yaml.parse(" " * indent + text[start:end], yaml.CSafeLoader)
        self._anchored: dict[str, YamlNode] = {}

    def root(self) -> YamlNode:
        return self._node(next(e for e in self._events if isinstance(e, yaml.NodeEvent)))

    def _node(self, event: Any, is_key: bool = False) -> YamlNode:
        start, end = event.start_mark.index + self._shift, event.end_mark.index + self._shift
        if isinstance(event, yaml.AliasEvent):
            value = self._anchored[str(event.anchor)].value
            return YamlNode("alias", start, end, value, anchor=event.anchor, linked=True)
        if isinstance(event, yaml.ScalarEvent):
            node = self._scalar(event, start, end, is_key)
        else:
            node = self._collection(event, start, end)
        if event.anchor:
            node.anchor, node.linked = event.anchor, True
            self._anchored[event.anchor] = node
        return node

    def _scalar(self, event: Any, start: int, end: int, is_key: bool) -> YamlNode:
        node = YamlNode("scalar", start, end, event.value, event.style or "")
        written = self._text[start:end]
        if event.tag:
            node.value = parse_yaml(
                f"!<{event.tag}> {json.dumps(event.value, ensure_ascii=False)}"
            )[0]
        elif not node.style:
            node.value = resolve(event.value)
        if is_key and isinstance(node.value, int | float):
            node.value = key_text(event.value, node.value)
        if node.ends_in_block_scalar:
            header = written[node.properties_end(self._text) - start :].split()[0]
            blank_is_content = "+" in header or event.value.rstrip("\n").endswith((" ", "\t"))
            if blank_is_content:
                node.end = start + len(written.removesuffix("\n").removesuffix("\r"))
            else:
                node.end = start + len(written.rstrip(" \t\r\n"))
        return node

    def _collection(self, opening: Any, start: int, at: int) -> YamlNode:
        text, is_mapping = self._text, isinstance(opening, yaml.MappingStartEvent)
        node = YamlNode("mapping" if is_mapping else "sequence", start, at)
        if opening.flow_style:
            node.style = "{" if is_mapping else "["
        elif not is_mapping and text[at] != "-":
            at -= 1  # the event of a list that is not indented includes its first dash
        while type(event := next(self._events)) not in _END_EVENTS:
            key = self._node(event, is_key=True) if is_mapping else None
            child = self._node(next(self._events) if key else event)
            node.entries.append(YamlEntry(after_comma(text, at), key, child))
            node.linked |= child.linked or bool(key and key.linked)
            at = child.end
        node.end = event.end_mark.index + self._shift if node.style else at
        if node.style == "{" and event.start_mark.index == event.end_mark.index:
            node.end, node.style = at, ":"  # `[key: value]`, a mapping with no braces
        node.value = _collect(node)
        return node
