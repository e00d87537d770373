"""A manifest's text as a report may show it: without the values that may be credentials."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Any

import yaml

from podgrid_engine.model.confidential import HIDDEN, is_confidential, is_variable
from podgrid_engine.model.paths import FieldPath

# In characters. A longer document is a dump, and is hidden whole since it is slow to parse.
LONGEST_PARSED = 2**20

# In YAML, or among several JSON values in a row. The leading line break makes the search fast.
_DOCUMENT_END = re.compile(r"\n(?:(?=---\s)|(?:(?<=\}\n)|(?<=\}\r\n))(?=\{))")
# Placement is written in names and numbers. Other text may be a script or a connection string.
_FREE_TEXT = re.compile(r'[\s={"]|://')
# A list of words may be the arguments under a misspelt name, unless it is one of these.
_WORD_LISTS = re.compile(r"values?|(?:mis)?matchLabelKeys|namespaces|accessModes|roles", re.I)
# A comment that holds a field or a variable may hold its value too.
_DISABLED_LINE = re.compile(r"(?<!\S)#[ \t]*([^\r\n]*[:=][^\r\n]*|-[^\r\n]*)")
# Without quotes, a value that starts with # or has one after a space reads as a comment.
_CUT_OFF = re.compile(r"[ \t]+#(\S[^\r\n]*)")
_LINE_CONTENT = re.compile(r"\S(?:[^\r\n]*\S)?")
# Manifests have few different paths.
_is_confidential = lru_cache(maxsize=4096)(is_confidential)


def masked(text: str) -> str:
    """The text with the same lines, and a mark in place of each hidden value."""
    return "".join(map(_masked_document, _documents(text)))


def _documents(text: str) -> Iterator[str]:
    ends = (each.end() for each in _DOCUMENT_END.finditer(text))
    return (text[start:end] for start, end in pairwise([0, *ends, len(text)]))


@lru_cache(maxsize=4096)
def _masked_document(text: str) -> str:
    """Each fix's diff masks its whole file, in which it changes few documents."""
    pieces, shown_from = [], 0
    for part in _hidden_in(text):
        pieces += [text[shown_from : part.start], _mark(text[part.start : part.stop])]
        shown_from = part.stop
    return "".join([*pieces, text[shown_from:]])


def _mark(value: str) -> str:
    return _LINE_CONTENT.sub(HIDDEN, value)


def hidden_parts(text: str) -> Iterator[range]:
    """Their offsets, in order. The quotes around a value are not part of it."""
    offset = 0
    for document in _documents(text):
        yield from (range(offset + each.start, offset + each.stop) for each in _hidden_in(document))
        offset += len(document)


@lru_cache(maxsize=4096)
def _hidden_in(document: str) -> list[range]:
    return _Scan(document).hidden() if len(document) <= LONGEST_PARSED else [range(len(document))]


class _Scan:
    def __init__(self, text: str) -> None:
        self._text = text
        # JSON may write an emoji as two escapes, which YAML refuses.
        self._next = yaml.CSafeLoader(re.sub(r"\\u(?=[dD][89a-fA-F])", "_u", text)).get_event
        self._scalars: list[range] = []
        # Indexes into the scalars.
        self._secret: set[int] = set()
        self._anchors: dict[str, range] = {}

    def hidden(self) -> list[range]:
        text, parts, read_to = self._text, [], 0
        is_whole = self._read()
        for index, scalar in enumerate(self._scalars):
            parts += self._comments(read_to, scalar.start)
            if index in self._secret and scalar:
                is_quoted = text[scalar.start] in "\"'"
                parts.append(scalar[1:-1] if is_quoted else scalar)
            read_to = scalar.stop
            if index in self._secret and (cut := _CUT_OFF.match(text, read_to)):
                parts.append(range(*cut.span(1)))
                read_to = cut.end()
        # What cannot be parsed cannot be told from a credential.
        rest = self._comments(read_to, len(text)) if is_whole else [range(read_to, len(text))]
        return parts + rest

    def _comments(self, start: int, end: int) -> list[range]:
        return [range(*each.span(1)) for each in _DISABLED_LINE.finditer(self._text, start, end)]

    def _read(self) -> bool:
        try:
            while event := self._next():
                if isinstance(event, yaml.NodeEvent):
                    self._node(event, ())
        except yaml.YAMLError:
            return False
        return True

    def _node(self, event: Any, path: FieldPath) -> None:
        first = len(self._scalars)
        if isinstance(event, yaml.AliasEvent):
            if is_confidential(path):
                self._secret.update(self._anchors.get(str(event.anchor), ()))
            return
        if isinstance(event, yaml.ScalarEvent):
            self._scalar(event, _hides_value(path, event.value))
        elif isinstance(event, yaml.MappingStartEvent):
            self._mapping(path)
        else:
            index = 0
            while not isinstance(entry := self._next(), yaml.SequenceEndEvent):
                self._node(entry, (*path, index))
                index += 1
        if event.anchor:
            self._anchors[event.anchor] = range(first, len(self._scalars))

    def _mapping(self, path: FieldPath) -> None:
        while not isinstance(key := self._next(), yaml.MappingEndEvent):
            first = len(self._scalars)
            self._node(key, ())
            value = self._next()
            # In flow style, an unquoted comma cuts a value in two, and the rest reads as a key.
            if _is_confidential(path) and not (
                is_variable(path) and getattr(value, "value", None) not in ("", "null")
            ):
                self._secret.update(range(first, len(self._scalars)))
            self._node(value, (*path, getattr(key, "value", "")))

    def _scalar(self, event: Any, is_secret: bool) -> None:
        if is_secret:
            self._secret.add(len(self._scalars))
        self._scalars.append(range(event.start_mark.index, event.end_mark.index))


def _hides_value(path: FieldPath, value: str) -> bool:
    return _hides_any_value(path) or bool(_FREE_TEXT.search(value))


@lru_cache(maxsize=4096)
def _hides_any_value(path: FieldPath) -> bool:
    is_word_list = len(path) > 1 and isinstance(path[-1], int)
    if is_word_list and not _WORD_LISTS.fullmatch(str(path[-2])):
        return True
    return is_confidential(path)
