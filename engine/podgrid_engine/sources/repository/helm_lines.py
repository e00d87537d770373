"""Traces a field of helm's output to the value that feeds it, or else to its template.

helm keeps no such record, so values are matched with the output and with the template's text.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from podgrid_engine.model.document import FileLine
from podgrid_engine.model.paths import FieldPath, value_at
from podgrid_engine.sources.repository.located import Located, line_in
from podgrid_engine.sources.repository.tree import Tree
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.lazy import lazy

SOURCE = re.compile(r"(?m)^# Source: (.+?)\r?$")
_KEY = re.compile(r"""^([ -]*)["']?([\w./-]+)["']?:(?:\s+(.*))?$""")
_REFERENCE = re.compile(r"\.Values((?:\.\w+)+)")
_INCLUDE = re.compile(r'(?:include|template)\s+"([^"]+)"')
_DEFINE = re.compile(r'\{\{-?\s*define\s+"([^"]+)"')
_ACTION = re.compile(r"\{\{.*?\}\}")


class ValueOrigin(NamedTuple):
    """The value that gives a field: one of the layers of values, and the path within it."""

    layer: Located
    path: FieldPath
    # The rest of the field's path, where the value is a string that holds YAML.
    inside: FieldPath = ()

    @property
    def location(self) -> FileLine:
        start, text = self.layer.locate(self.path), self.layer.text(*self.path)
        if not self.inside or "\n" not in text:
            return start
        plain = _ACTION.sub("x", re.sub(r"(?m)^[ \t]*\{\{.*\}\}[ \t]*$", "", text))
        return start._replace(line=(start.line or 0) + line_in(plain, self.inside))


class FromTemplate(Located, frozen=True, eq=False):
    """A rendered object, which knows the template that gave it."""

    template: str
    lines: "HelmLines"


def sections(output: str) -> Iterator[tuple[str, str]]:
    """Each template's name, with the text that it gave."""
    parts = SOURCE.split(output)
    return zip(parts[1::2], (text.removeprefix("\n") for text in parts[2::2]), strict=True)


def chart_names(template: str) -> tuple[str, ...]:
    """The subcharts that lead to `web/charts/db/templates/a.yaml`."""
    return tuple(template.partition("/templates/")[0].split("/")[2::2])


class HelmLines:
    def __init__(
        self,
        tree: Tree,
        folders: Mapping[tuple[str, ...], Path],
        given: Sequence[Located],
        fallback: Located,
    ) -> None:
        """`folders` has each chart by its `chart_names`. `fallback` serves for packed charts."""
        self._tree, self._folders, self._given, self._fallback = tree, folders, given, fallback

    def traced(self, body: Any, template: str) -> FromTemplate:
        return FromTemplate(body, partial(self._locate, body, template), template, self)

    @lazy
    def layers(self) -> list[Located]:
        """All values as the top chart sees them. Later ones win."""
        defaults = []
        for names, folder in sorted(self._folders.items(), key=lambda each: -len(each[0])):
            with suppress(InputError):
                defaults.append(_nested(self._tree.document(folder / "values.yaml"), names))
        return [*defaults, *self._given]

    def template_at(self, template: str, line: int = 1) -> FileLine:
        file = self._file(template)
        return self._tree.location(file, line) if file else self._fallback.location

    def template_near(self, template: str, rendered: str, line: int) -> FileLine:
        """The template's line that gave a line of its output, or the nearest one above."""
        written = [each.split("{{")[0].rstrip() for each in self._text(template).splitlines()]
        shown = rendered.lstrip("\n").splitlines()[:line]
        for text in reversed(shown):
            found = [n for n, w in enumerate(written, 1) if w.strip(" -") and text.startswith(w)]
            if found:
                return self.template_at(template, min(found, key=lambda n: abs(n - line)))
        return self.template_at(template)

    def feed(self, body: Any, template: str, path: FieldPath) -> ValueOrigin | None:
        """Also for a field that is absent, if the chart has an empty value for it."""
        if len(path) < 2:
            return None
        scope, text = chart_names(template), self._text(template)
        _, depth, actions = _written(text, body, path)
        is_literal = depth == len(_names(path)) and not actions
        if is_literal and not isinstance(value_at(body, path), dict | list):
            return None
        reach = self._with_includes(text)
        ranked = (
            (rank, feed)
            for feed, shared in self._matches(body, path, scope)
            if (rank := _rank(feed.path[len(scope) :], shared, template, actions, reach))
        )
        best = max(ranked, key=lambda each: each[0], default=None)
        if best:
            return best[1]
        # The value has another name than the field, as replicaCount and presets have.
        if depth > 3 or depth == len(_names(path)):
            for reference in _REFERENCE.findall(actions):
                steps = (*scope, *reference[1:].split("."))
                layer = self._values.get(steps)
                if layer and layer.text(*steps):
                    return ValueOrigin(layer, steps)
        return None

    def _locate(self, body: Any, template: str, path: FieldPath) -> FileLine:
        if feed := self.feed(body, template, path):
            return feed.location
        return self.template_at(template, _written(self._text(template), body, path)[0])

    def _matches(
        self, body: Any, path: FieldPath, scope: FieldPath
    ) -> Iterator[tuple[ValueOrigin, int]]:
        """The values that fit the field, each with how many names their paths end in alike."""
        names, rendered = _names(path), value_at(body, path)
        for steps, layer in self._values.items():
            if steps[: len(scope)] != scope and steps[0] != "global":
                continue
            value, own = value_at(layer.value, steps), _names(steps)
            is_alike = isinstance(steps[-1], int) == isinstance(path[-1], int)
            if is_alike and own[-1:] == names[-1:] and _fits(value, rendered):
                pairs = zip(reversed(own), reversed(names), strict=False)
                shared = next((n for n, (a, b) in enumerate(pairs) if a != b), len(own))
                yield ValueOrigin(layer, steps), 2 * shared + (steps[-2:] == path[-2:])
            elif value and isinstance(value, str) and steps[-1] in _names(path[2:-1]):
                # The string holds the field's YAML, or is a word such as `soft` that stands for it.
                inside = path[path.index(steps[-1]) + 1 :]
                is_word = ":" not in value and rendered is not None
                if is_word or all(str(name) in value for name in _names(inside)):
                    yield ValueOrigin(layer, steps, inside), 2

    @lazy
    def _values(self) -> dict[FieldPath, Located]:
        """The layer that has the last word on each path."""
        found: dict[FieldPath, Located] = {}

        def add(layer: Located, value: Any, path: FieldPath) -> None:
            if path in found and not isinstance(value, dict):
                # Only mappings are merged.
                for hidden in [each for each in found if each[: len(path)] == path]:
                    del found[hidden]
            if path:
                found[path] = layer
            if isinstance(value, dict | list):
                for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
                    add(layer, inner, (*path, key))

        for layer in self.layers:
            add(layer, layer.value, ())
        return found

    @lazy
    def _definitions(self) -> dict[str, str]:
        found: dict[str, str] = {}
        for folder in self._folders.values():
            for file in self._tree.under(folder / "templates"):
                parts = _DEFINE.split(self._tree.read(file).decode(errors="replace"))
                found |= zip(parts[1::2], parts[2::2], strict=True)
        return found

    def _with_includes(self, text: str) -> str:
        texts, seen = [text], set[str]()
        for each in texts:
            names = sorted(set(_INCLUDE.findall(each)) - seen)
            seen.update(names)
            texts += (self._definitions.get(name, "") for name in names)
        return "\n".join(texts)

    def _file(self, template: str) -> Path | None:
        folder = self._folders.get(chart_names(template))
        file = folder / "templates" / template.partition("/templates/")[2] if folder else None
        return file if file and self._tree.is_file(file) else None

    def _text(self, template: str) -> str:
        file = self._file(template)
        return self._tree.read(file).decode(errors="replace") if file else ""


def _nested(values: Located, names: tuple[str, ...]) -> Located:
    value = values.value
    for name in reversed(names):
        value = {name: value}
    return Located(value, lambda path: values.locate(path[len(names) :]))


def _names(path: FieldPath) -> FieldPath:
    return tuple(step for step in path if isinstance(step, str))


def _fits(value: Any, rendered: Any) -> bool:
    """Templates add to what they are given, and run the actions in its strings."""
    if not value and value != 0:
        return not rendered
    if isinstance(value, dict):
        given = (item for item in value.items() if item[1] is not None)
        return isinstance(rendered, dict) and all(_fits(v, rendered.get(k)) for k, v in given)
    if isinstance(value, list):
        entries = rendered if isinstance(rendered, list) else ()
        return all(any(_fits(each, entry) for entry in entries) for each in value)
    if isinstance(value, str) and rendered is not None:
        holds_yaml = isinstance(rendered, dict | list) and ":" in value
        return "{{" in value or holds_yaml or value == str(rendered)
    return str(value) == str(rendered)


def _rank(
    steps: FieldPath, shared: int, template: str, actions: str, reach: str
) -> tuple[int, ...] | None:
    """None if the template cannot be using this value. Components often have equal values."""
    names = [str(each) for each in _names(steps)]
    prefixes = {"." + ".".join(names[:n]) for n in range(1, len(names) + 1)}
    references = set(_REFERENCE.findall(reach))
    # The first name that the value's path and the field's have in common.
    anchor = names[max(len(names) - shared // 2, 0)] if names else ""
    is_direct = any(f"{each}.".count(f".{anchor}.") for each in prefixes & references)
    # Within `with` and `range`, and in helpers, a value is reached by the end of its path.
    is_relative = re.search(
        rf"(?<!\.Values)(?:[\s(]|\$\w*)(?:\.\w+)?\.{re.escape(anchor)}\b", reach
    )
    if reach and not is_direct and not (is_relative and prefixes & references):
        return None
    if not reach and shared < 4 and len(names) > 1:
        return None
    words = sum(name.lower() in template.lower() for name in names)
    return bool(prefixes & set(_REFERENCE.findall(actions))), is_direct, shared, words


def _written(text: str, body: Any, path: FieldPath) -> tuple[int, int, str]:
    """The line of the field's nearest key, how many names lead there, and the actions it has."""
    lines, names, rendered = text.splitlines(), _names(path), str(value_at(body, path))
    stack: list[tuple[int, str]] = []
    keys: list[tuple[int, FieldPath, str, int]] = []
    kinds, document = {}, 0
    for number, line in enumerate(lines):
        document += line.startswith("---")
        if found := _KEY.match(line.rstrip()):
            stack = [each for each in stack if each[0] < len(found[1])]
            stack.append((len(found[1]), found[2]))
            steps: FieldPath = tuple(name for _, name in stack)
            if steps == ("kind",):
                kinds[document] = found[3]
            if steps == names[: len(steps)] or not (keys and keys[-1][3] == document):
                keys.append((number, steps if steps[0] in names else (), found[3] or "", document))
    if not keys:
        return 1, 0, ""
    kind = value_at(body, ("kind",))
    ranks = [(kinds.get(k[3]) == kind, len(k[1]), k[2].strip("\"'") == rendered) for k in keys]
    # The branches of an `if` repeat a key, each with its own values.
    best = [key for key, rank in zip(keys, ranks, strict=True) if rank == max(ranks)]
    actions = []
    for number, _, rest, _ in best:
        if "{{" in rest:
            actions.append(rest)
        elif not rest:
            actions += _only_actions(lines[number + 1 :])
            actions += _only_actions(lines[number - 1 : number])
    return best[0][0] + 1, len(best[0][1]), "\n".join(actions)


def _only_actions(lines: Sequence[str]) -> Iterator[str]:
    """The leading lines that hold nothing else, up to the end of their block."""
    for line in lines:
        if not line.lstrip().startswith("{{") or re.search(r"\{\{-?\s*end\b", line):
            return
        yield line
