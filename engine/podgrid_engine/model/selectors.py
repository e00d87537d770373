"""Label selectors and node selectors."""

import re
from collections.abc import Iterable
from typing import Generic, TypeVar

import msgspec

from podgrid_engine.model.api import Api
from podgrid_engine.model.labels import Labels

T = TypeVar("T")

_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")


def _as_integer(text: str | None) -> int | None:
    return int(text) if text and _INTEGER.fullmatch(text) and abs(int(text)) < 2**63 else None


class Requirement(Api, frozen=True):
    key: str = ""
    operator: str = "In"
    values: tuple[str, ...] = ()

    @property
    def well_formed(self) -> bool:
        """The API server does not check that the operand of Gt or Lt is an integer."""
        if self.operator not in ("Gt", "Lt"):
            return True
        return len(self.values) == 1 and _as_integer(self.values[0]) is not None

    def admits(self, value: str | None) -> bool:
        """Whether a label with this value, or None for no such label, satisfies it."""
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
            case "Gt" | "Lt" if self.well_formed and (number := _as_integer(value)) is not None:
                bound = int(self.values[0])
                return number > bound if self.operator == "Gt" else number < bound
        return False

    def __str__(self) -> str:
        match self.operator, self.values:
            case "In", (value,):
                return f"{self.key}={value}"
            case "NotIn", (value,):
                return f"{self.key}!={value}"
            case "Exists", _:
                return self.key
            case "DoesNotExist", _:
                return f"!{self.key}"
            case "Gt" | "Lt", (value,):
                return f"{self.key}{'>' if self.operator == 'Gt' else '<'}{value}"
        return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"


class Selector(msgspec.Struct, frozen=True, cache_hash=True):
    """Requirements that must all hold. With none, it matches everything."""

    requirements: tuple[Requirement, ...] = ()

    @staticmethod
    def of(labels: Labels) -> "Selector":
        return Selector(tuple(Requirement(key, "In", (value,)) for key, value in labels.items()))

    def matches(self, labels: Labels) -> bool:
        for requirement in self.requirements:
            if not requirement.admits(labels.get(requirement.key)):
                return False
        return True

    def __and__(self, other: "Selector") -> "Selector":
        return Selector(tuple(dict.fromkeys(self.requirements + other.requirements)))

    def __str__(self) -> str:
        """In kubectl's `-l` syntax."""
        return ",".join(map(str, self.requirements))


class SelectorIndex(Generic[T]):
    """Values that each have a selector. Labels are tried only against those that may match."""

    def __init__(self, entries: Iterable[tuple[Selector, T]]) -> None:
        # By a label that the selector demands, or under None if it demands none.
        self._filed: dict[tuple[str, str] | None, list[tuple[int, Selector, T]]] = {}
        for number, (selector, value) in enumerate(entries):
            demand = next((each for each in selector.requirements if each.operator == "In"), None)
            for label in {(demand.key, each) for each in demand.values} if demand else [None]:
                self._filed.setdefault(label, []).append((number, selector, value))

    def selecting(self, labels: Labels) -> list[T]:
        """The values whose selectors match, in the order in which they were given."""
        entries = [*self._filed.get(None, ())]
        for filed in filter(None, map(self._filed.get, labels.items())):
            entries += filed
        entries.sort()
        return [value for _, selector, value in entries if selector.matches(labels)]


class LabelSelector(Api, frozen=True):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[Requirement, ...] = ()

    def compile(self) -> Selector:
        return Selector(Selector.of(self.match_labels).requirements + self.match_expressions)


class NodeSelectorTerm(Api, frozen=True):
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()

    @property
    def requirements(self) -> tuple[Requirement, ...]:
        return self.match_expressions + self.match_fields

    def __str__(self) -> str:
        return ",".join(map(str, self.requirements))


class NodeSelector(Api, frozen=True, cache_hash=True):
    """Terms of which one must hold."""

    node_selector_terms: tuple[NodeSelectorTerm, ...] = ()

    @staticmethod
    def requiring(*requirements: Requirement) -> "NodeSelector":
        return NodeSelector((NodeSelectorTerm(requirements),))

    def __str__(self) -> str:
        return " or ".join(map(str, self.node_selector_terms))
