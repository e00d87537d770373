"""Finds the values that a template may read, without running it.

It follows `with`, `range`, variables and helpers, and takes both branches of every `if`.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

# Stands for every key or entry, as under `range`.
ANY = "*"
_STRING = r'"(?:\\.|[^"\\\n])*+"|`[^`]*+`'
ACTION = re.compile(rf"\{{\{{(-?\s*/\*.*?\*/\s*-?|(?:{_STRING}|(?!\}}\}}).)*+)\}}\}}", re.DOTALL)
_TOKEN = re.compile(rf"{_STRING}|:=|\)(?:\.\w+)*|[(|,=]|[^\s()|,=:]+")
_KEY = re.compile(r"""([ \t-]*)["']?([\w./-]+)["']?:(?:\s+|$)(.*)""")
_OPENERS = ("if", "with", "range", "define", "block")
_DEEPEST = 16


class ValueRead(NamedTuple):
    path: tuple[str, ...]
    # The YAML key that it is printed under. None if it is only tested or handed on.
    key: str | None
    # The values that the `if`s around it test.
    conditions: frozenset[tuple[str, ...]] = frozenset()


class _Dict(Struct, frozen=True):
    """The result of `dict` or `list`."""

    entries: "tuple[tuple[str, _Meanings], ...]"


# All that an expression may be: a path from the top context, a literal string or a dict.
_Meanings = frozenset[tuple[str, ...] | str | _Dict]
_TOP: _Meanings = frozenset({()})
# The text between two actions, or the tokens of an action.
_Piece = str | list[str]


class _Scope(Struct):
    dot: _Meanings
    variables: dict[str, _Meanings]
    # The YAML keys that are open, each with its indentation.
    keys: list[tuple[int, str]] = []
    # Whether the last key has its value on its own line, and so ends with that line.
    is_inline: bool = False
    # For each open block, the dot outside it and the values that it tests.
    blocks: list[tuple[_Meanings, frozenset[tuple[str, ...]]]] = []
    reads: dict[ValueRead, None] = {}

    def follow(self, text: str) -> None:
        """Keeps track of the keys in the text between two actions."""
        lines = text.split("\n")[1:]
        for number, line in enumerate(lines, 1):
            if self.is_inline:
                self.keys.pop()
            self.is_inline = False
            if found := _KEY.match(line):
                indent = len(found[1])
                self.keys = [*(each for each in self.keys if each[0] < indent), (indent, found[2])]
                self.is_inline = found[3][:1] not in ("", "#") or number == len(lines)

    def note(self, reads: Iterable[ValueRead]) -> None:
        # Until a helper writes a key, it continues that of its caller.
        here = self.keys[-1][1] if self.keys else ""
        around = frozenset(path for _, tested in self.blocks for path in tested)
        for path, key, conditions in reads:
            self.reads[ValueRead(path, here if key == "" else key, conditions | around)] = None


class TemplateReader:
    def __init__(self, texts: Iterable[str]) -> None:
        """`texts` are all templates of a chart and its subcharts. A later definition wins."""
        self._helpers = dict(
            each for text in texts if "define" in text for each in _split(text)[1].items()
        )
        self._known: dict[tuple[str, _Meanings], list[ValueRead]] = {}

    def reads(self, text: str) -> list[ValueRead]:
        """In the order of the template, with paths that start beneath `.Values`."""
        return self._run(_split(text)[0], _TOP, 0)

    def _run(self, pieces: Sequence[_Piece], dot: _Meanings, depth: int) -> list[ValueRead]:
        scope = _Scope(dot, {"$": dot})
        for piece in pieces:
            if isinstance(piece, list):
                self._act(piece, scope, depth)
            else:
                scope.follow(piece)
        return list(scope.reads)

    def _act(self, tokens: list[str], scope: _Scope, depth: int) -> None:
        if tokens[0] in ("end", "else") and scope.blocks:
            scope.dot = scope.blocks.pop()[0]
            if tokens[0] == "end":
                return
            tokens = tokens[1:] or ["if"]
        word = tokens[0] if tokens[0] in _OPENERS else ""
        tokens = tokens[bool(word) :]
        sign = next((n for n, each in enumerate(tokens[:4]) if each in (":=", "=")), -1)
        result = self._pipeline(iter(tokens[sign + 1 :]), scope, depth)
        is_printed = word == "range" or (not word and sign < 0)
        scope.note(ValueRead(path, "" if is_printed else None) for path in _values(result))
        if word:
            scope.blocks.append((scope.dot, frozenset(_values(result))))
        if word == "range":
            result = _member(result, ANY)
        if word in ("with", "range"):
            scope.dot = result
        if sign > 0:
            earlier = scope.variables.get(tokens[sign - 1], ()) if tokens[sign] == "=" else ()
            scope.variables[tokens[sign - 1]] = result.union(earlier)

    def _pipeline(self, tokens: Iterator[str], scope: _Scope, depth: int) -> _Meanings:
        """Reads up to the closing bracket."""
        function, fields = "", ""
        arguments: list[_Meanings] = []
        piped: list[_Meanings] = []
        for token in tokens:
            if token[0] == ")":
                fields = token[1:]
                break
            if token == "|":
                piped = [self._call(function, arguments + piped, scope, depth)]
                function, arguments = "", []
            elif token == "(":
                arguments.append(self._pipeline(tokens, scope, depth))
            elif token[0] in '"`':
                arguments.append(frozenset({token[1:-1]}))
            elif token[0] in ".$":
                name, _, rest = token.partition(".")
                start = scope.variables.get(name, frozenset()) if name else scope.dot
                arguments.append(_members(start, rest))
            elif function or arguments:
                arguments.append(frozenset())
            else:
                function = token
        return _members(self._call(function, arguments + piped, scope, depth), fields)

    def _call(self, name: str, arguments: list[_Meanings], scope: _Scope, depth: int) -> _Meanings:
        if name in ("include", "template") and len(arguments) == 2:
            reads = [
                r for each in _names(arguments[0]) for r in self._helper(each, arguments[1], depth)
            ]
            scope.note(reads)
            return frozenset(("Values", *each.path) for each in reads if each.key == "")
        if name == "dict":
            pairs = zip(arguments[::2], arguments[1::2], strict=False)
            return frozenset({_Dict(tuple((_names(key)[0], value) for key, value in pairs))})
        if name == "list":
            return frozenset({_Dict(tuple((ANY, each) for each in arguments))})
        if name in ("index", "get", "dig") and arguments:
            found, *keys = [arguments[-1], *arguments[:-2]] if name == "dig" else arguments
            for key in keys:
                found = frozenset().union(*(_member(found, each) for each in _names(key)))
            return found
        # Any other function, such as `default`, `merge` or `toYaml`, may hand on each argument.
        given = (
            each for argument in arguments[: 1 if name == "tpl" else None] for each in argument
        )
        return frozenset(each for each in given if not (name and isinstance(each, str)))

    def _helper(self, name: str, dot: _Meanings, depth: int) -> list[ValueRead]:
        if (name, dot) not in self._known and depth < _DEEPEST:
            # A helper may include itself.
            self._known[name, dot] = []
            self._known[name, dot] = self._run(self._helpers.get(name, ()), dot, depth + 1)
        return self._known.get((name, dot), [])


def _split(text: str) -> tuple[list[_Piece], dict[str, list[_Piece]]]:
    """The pieces outside any definition, and those of each definition by its name."""
    body: list[_Piece] = []
    helpers: dict[str, list[_Piece]] = {}
    current, open_blocks = body, 0
    for number, part in enumerate(ACTION.split(text)):
        inner = part.strip("-").strip()
        if number % 2 == 0:
            current.append(part)
        elif not inner.startswith("/*") and (tokens := _TOKEN.findall(inner)):
            open_blocks += (tokens[0] in _OPENERS) - (tokens[0] == "end")
            if tokens[0] == "define":
                current = helpers[tokens[-1][1:-1]] = []
            elif current is not body and not open_blocks:
                current = body
            else:
                current.append(tokens)
    return body, helpers


def _names(meanings: _Meanings) -> list[str]:
    return sorted(each for each in meanings if isinstance(each, str)) or [ANY]


def _values(meanings: _Meanings) -> list[tuple[str, ...]]:
    paths = (each for each in meanings if isinstance(each, tuple))
    return sorted(each[1:] for each in paths if each[:1] == ("Values",) and each[1:])


def _members(meanings: _Meanings, dotted: str) -> _Meanings:
    for name in filter(None, dotted.split(".")):
        meanings = _member(meanings, name)
    return meanings


def _member(meanings: _Meanings, name: str) -> _Meanings:
    found: set[tuple[str, ...] | str | _Dict] = set()
    for each in meanings:
        if isinstance(each, tuple):
            found.add((*each, name))
        elif isinstance(each, _Dict):
            found.update(*(value for key, value in each.entries if name in (key, ANY)))
    return frozenset(found)
