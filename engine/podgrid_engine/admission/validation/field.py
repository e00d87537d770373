"""A cursor over a well-shaped manifest, with the checks that many fields share."""

from collections.abc import Hashable, Iterable, Iterator
from fractions import Fraction
from typing import Any

from msgspec import Struct

from podgrid_engine.admission.validation.names import PERCENTAGE, Syntax
from podgrid_engine.model.paths import FieldPath
from podgrid_engine.model.quantity import parse_quantity
from podgrid_engine.model.refusal import Fault, Violation
from podgrid_engine.model.version import Version
from podgrid_engine.model.wording import either, quoted, similar

_INT32_MAX = 2**31 - 1


class Field(Struct, eq=False, gc=False):
    """A value that may be absent. It is true if not empty or zero; `given` if written at all.

    The server tells the two apart for some fields only. So checks pass over an absent field, and
    `if_set` makes an empty one absent where the server would default it.
    """

    value: Any
    path: FieldPath
    version: Version
    _violations: dict[FieldPath, Violation]

    def __getitem__(self, key: str) -> "Field":
        value = self.value.get(key) if self.value else None
        return Field(value, (*self.path, key), self.version, self._violations)

    def __iter__(self) -> Iterator["Field"]:
        for index, item in enumerate(self.value or ()):
            yield Field(item, (*self.path, index), self.version, self._violations)

    def __bool__(self) -> bool:
        return bool(self.value)

    def entries(self) -> Iterator[tuple[str, "Field"]]:
        return ((key, self[key]) for key in self.value or ())

    def holding(self, value: Any) -> "Field":
        """Another value, such as a default or a map's key, to be reported at this path."""
        return Field(value, self.path, self.version, self._violations)

    @property
    def given(self) -> bool:
        return self.value is not None

    @property
    def if_set(self) -> "Field":
        return self if self.value else self.holding(None)

    @property
    def text(self) -> str:
        return self.value or ""

    @property
    def amount(self) -> Fraction:
        return parse_quantity(self.value or 0)

    def refuse(self, message: str, fault: Fault = Fault.INVALID) -> None:
        """Record a violation, unless this field has one already or lies in a missing one."""
        above = (self._violations.get(self.path[:depth]) for depth in range(len(self.path)))
        if not any(violation and violation.fault is Fault.REQUIRED for violation in above):
            self._violations.setdefault(self.path, Violation(fault, self.path, message))

    def require(self, message: str = "is required") -> "Field":
        if not self.value:
            self.refuse(message, Fault.REQUIRED)
        return self

    def forbid(self, message: str) -> None:
        if self.given:
            self.refuse(message)

    def follows(self, syntax: Syntax) -> None:
        if self.value is not None and not syntax.allows(self.value):
            self.refuse(f"{quoted(self.value)} is not {syntax.description}")

    def one_of(self, *choices: str) -> None:
        if self.given and self.value not in choices:
            guesses = similar(self.value, choices)
            hint = f"; did you mean {guesses[0]}?" if guesses and len(choices) > 1 else ""
            self.refuse(f"must be {either(choices)}, not {quoted(self.value)}{hint}")

    def require_one_of(self, *choices: str) -> None:
        self.require(f"is required: {either(choices)}").one_of(*choices)

    def at_least(self, lowest: int) -> None:
        if self.given and self.value < lowest:
            self.refuse(f"must be at least {lowest}, not {self.value}")

    def between(self, lowest: int, highest: int = _INT32_MAX) -> None:
        if self.given and not lowest <= self.value <= highest:
            self.refuse(f"must be from {lowest} to {highest}, not {self.value}")

    def count_or_percentage(self, *, capped: bool = True) -> None:
        if not isinstance(self.value, str):
            self.at_least(0)
        elif not PERCENTAGE.allows(self.value):
            self.follows(PERCENTAGE)
        elif capped and float(self.value[:-1]) > 100:
            self.refuse("must not be more than 100%")

    def only_one_of(self, *keys: str) -> None:
        """Exactly one of these fields of the mapping must be given."""
        given = [key for key in keys if self[key].given]
        if not given:
            self.refuse(f"needs {either(keys)}", Fault.REQUIRED)
        for key in given[1:]:
            self[key].refuse(f"cannot be combined with {given[0]}")


def repeated(fields: Iterable[tuple[Hashable, Field]]) -> Iterator[Field]:
    """The fields whose identity an earlier one has."""
    seen = set()
    for identity, field in fields:
        if identity in seen:
            yield field
        seen.add(identity)


def check_unique(fields: Iterable[Field]) -> None:
    for field in repeated((field.value, field) for field in fields if field):
        field.refuse(f"{quoted(field.value)} is used twice")
