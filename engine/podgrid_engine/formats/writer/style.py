"""Writing new values the way that the text around them is written."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import yaml
from msgspec import Struct

from podgrid_engine.formats.writer.lines import begins_line, column, margin, next_line
from podgrid_engine.formats.writer.outline import YamlEntry, YamlNode
from podgrid_engine.formats.yaml_scalars import resolve

# Narrower than YAML allows, so that it holds in flow style too.
_PLAIN = re.compile(r"(?!\.\.\.|---)(?:--?)?[\w/.][\w/.@=+%-]*(?::[\w/.@=+%-]+)*", re.ASCII)
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")
_FIRST_LIST = re.compile(r"^( *)[\w./-]+: *\r?\n\1( *)(- +)", re.MULTILINE)


class YamlStyle(Struct, frozen=True):
    newline: str
    step: str  # the indentation of a nested mapping
    list_step: str  # the indentation of a dash beneath its key
    dash: str  # with the spaces that follow it
    is_json: bool
    colon: str  # between a key and its value in flow style
    comma: str
    # Whether new text of several lines is written as a `|` scalar.
    literals: bool = True

    def scalar(self, value: Any, quote: str = "") -> str:
        """Write a scalar or an empty collection, in the given quotes if they can hold it."""
        if isinstance(value, str) and not self.is_json and quote != '"':
            if quote == "'" and value.isprintable():
                return "'" + value.replace("'", "''") + "'"
            if _reads_back_unquoted(value):
                return value
        return _escaped(json.dumps(value, ensure_ascii=False))

    def literal(self, value: Any, indent: str) -> tuple[str, str] | None:
        """The header and the lines of a `|` scalar, if one can hold the value."""
        if not isinstance(value, str) or not value[:1].strip():
            return None
        lines = value.removesuffix("\n").split("\n")
        if not lines[-1] or not all(map(str.isprintable, lines)):
            return None
        header = "|" if value.endswith("\n") else "|-"
        return header, self.newline.join(line and indent + line for line in lines)

    def flow(self, value: Any, indent: str | None = None) -> str:
        """Write a value in flow style. With `indent`, JSON takes a line for each entry."""
        if self.is_json and indent is not None:
            text = json.dumps(
                value, ensure_ascii=False, indent=self.step, separators=(",", self.colon)
            )
            return _escaped(text).replace("\n", self.newline + indent)
        if isinstance(value, dict):
            pairs = (self.scalar(key) + self.colon + self.flow(item) for key, item in value.items())
            return "{" + self.comma.join(pairs) + "}"
        if isinstance(value, list):
            return "[" + self.comma.join(self.flow(item) for item in value) + "]"
        return self.scalar(value)


def style_of(text: str, root: YamlNode) -> YamlStyle:
    """The habits of one object or, where it shows none, of its file."""
    newline = "\r\n" if text.endswith("\r\n", 0, next_line(text, root.start)) else "\n"
    while root.kind == "sequence":
        root = next(entry.node for entry in root.entries if entry.node.entries)
    first = root.entries[0]
    if root.style and first.key and first.key.style == '"':
        colon = text[first.key.end : first.node.start]
        colon = colon if colon.strip(" ") == ":" else ": "
        step = "  "
        if begins_line(text, first.start):
            step = margin(text, first.start).removeprefix(margin(text, root.start))
        return YamlStyle(newline, step, "", "", True, colon, "," if colon == ":" else ", ")

    steps: Counter[str] = Counter()
    lists: Counter[tuple[str, str]] = Counter()
    for entry in _nested_blocks(root):
        child = entry.node.entries[0]
        step = " " * (column(text, child.start) - column(text, entry.start))
        if child.key:
            steps[step] += 1
        else:
            dash = text[child.start : child.node.start]
            lists[step, dash if dash.rstrip(" ") == "-" != dash else "- "] += 1
    if not lists and (found := _FIRST_LIST.search(text)):
        lists[found[2], found[3]] += 1
    step = max(steps, key=steps.__getitem__, default="  ")
    list_step, dash = max(lists, key=lists.__getitem__, default=("", "- "))
    return YamlStyle(newline, step, list_step, dash, False, ": ", ", ")


def _nested_blocks(node: YamlNode) -> Iterator[YamlEntry]:
    for entry in node.entries:
        if entry.node.is_block:
            if entry.key:
                yield entry
            yield from _nested_blocks(entry.node)


def _escaped(json_text: str) -> str:
    """Escape what JSON allows in a string but YAML refuses or takes for a line break."""
    return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", json_text)


def _reads_back_unquoted(text: str) -> bool:
    """For kubectl, and for the tools that also know dates and base 60."""
    if not _PLAIN.fullmatch(text):
        return False
    resolver: Any = yaml.resolver.Resolver()
    tag = resolver.resolve(yaml.ScalarNode, text, (True, False))
    return bool(tag == resolver.DEFAULT_SCALAR_TAG and resolve(text) == text)
