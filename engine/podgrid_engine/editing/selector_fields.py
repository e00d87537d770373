"""Fields typed as selectors. Whatever the text leaves alone keeps the shape it was written in."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from podgrid_engine.editing.completion import Completions, complete_selector
from podgrid_engine.editing.fields import FormField, Texts
from podgrid_engine.editing.selector_syntax import parse_selector
from podgrid_engine.editing.vocabulary import LabelIndex, Vocabulary
from podgrid_engine.model.api import decode
from podgrid_engine.model.paths import Json
from podgrid_engine.model.refusal import RefusedError
from podgrid_engine.model.selectors import LabelSelector, Requirement, Selector
from podgrid_engine.support.errors import InputError

T = TypeVar("T")

# A blank field means no selector, which is the opposite of an empty one.
EVERYTHING = "*"


def lenient(value: Any, kind: type[T]) -> T | None:
    """Decode a value. What the API server would refuse gives None, so it can still be listed."""
    try:
        return decode(value, kind)
    except RefusedError:
        return None


def read_selector(value: Any) -> Selector | None:
    written = lenient(value, LabelSelector)
    return None if written is None else written.compile()


def write_selector(selector: Selector, old: Any = None) -> Json:
    """A `labelSelector`, with each key under the heading that it has in `old`."""
    written = lenient(old, LabelSelector) or LabelSelector()
    expression_keys = {each.key for each in written.match_expressions}
    only_expressions = bool(written.match_expressions) and not written.match_labels
    labels: dict[str, str] = {}
    rest = []
    for each in dict.fromkeys(selector.requirements):
        spelt_out = only_expressions or each.key in expression_keys
        fits = _is_equality(each) and each.key not in labels
        if fits and (each.key in written.match_labels or not spelt_out):
            labels[each.key] = each.values[0]
        else:
            rest.append(each)
    parts = {"matchLabels": labels, "matchExpressions": write_expressions(rest)}
    return {name: part for name, part in parts.items() if part}


def write_expressions(requirements: Iterable[Requirement]) -> list[Json]:
    return [
        {"key": each.key, "operator": each.operator}
        | ({"values": list(each.values)} if each.values else {})
        for each in requirements
    ]


def _is_equality(requirement: Requirement) -> bool:
    return requirement.operator == "In" and len(requirement.values) == 1


class SelectorField(FormField, frozen=True, kw_only=True):
    labels: Callable[[Vocabulary], LabelIndex]

    def complete(self, typed: str, vocabulary: Vocabulary, texts: Texts) -> Completions:
        return complete_selector(typed, self.labels(vocabulary))


class LabelSelectorField(SelectorField, frozen=True):
    def spell(self, value: Any) -> str:
        selector = read_selector(value)
        return str(value) if selector is None else str(selector) or EVERYTHING

    def parse(self, text: str, old: Any) -> Any:
        if not text:
            return None
        selector = Selector() if text == EVERYTHING else parse_selector(text)
        if any(each.operator in ("Gt", "Lt") for each in selector.requirements):
            raise InputError("only node affinity can compare with > or <")
        return old if selector == read_selector(old) else write_selector(selector, old)


class ExpressionsField(SelectorField, frozen=True):
    """The `matchExpressions` of a node selector term."""

    def spell(self, value: Any) -> str:
        requirements = lenient(value, tuple[Requirement, ...])
        return str(value if requirements is None else Selector(requirements))

    def parse(self, text: str, old: Any) -> Any:
        if not text and not self.blank:
            raise InputError("name at least one label")
        return write_expressions(parse_selector(text).requirements) or None


class EqualitiesField(SelectorField, frozen=True):
    """A plain map of labels."""

    def spell(self, value: Any) -> str:
        if not isinstance(value, dict):
            return str(value)
        return ",".join(f"{key}={each}" for key, each in value.items())

    def parse(self, text: str, old: Any) -> Any:
        labels: dict[str, str] = {}
        for each in parse_selector(text).requirements:
            if not _is_equality(each):
                raise InputError(f"takes only key=value; {str(each)!r} needs a node affinity")
            if labels.setdefault(each.key, each.values[0]) != each.values[0]:
                raise InputError(f"a node has one {each.key}; for either value use a node affinity")
        if not labels:
            raise InputError("name at least one label")
        return labels
