"""Leaves some of a Struct's fields out of its comparisons, or out of its text.

podgrid's records are Structs because they are several times quicker than dataclasses to define,
to make and to copy. A subclass that adds fields must use these decorators again.
"""

from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Any, TypeVar

from msgspec import Struct

S = TypeVar("S", bound=Struct)


def compared_without(*names: str) -> Callable[[type[S]], type[S]]:
    """Leave these fields out of `==` and of the hash."""

    def decorate(record: Any) -> Any:
        values = attrgetter(*(each for each in record.__struct_fields__ if each not in names))
        record.__eq__ = lambda one, other: type(other) is record and values(one) == values(other)
        record.__hash__ = lambda one: hash(values(one))
        return record

    return decorate


def shown_without(*names: str) -> Callable[[type[S]], type[S]]:
    """Leave these fields out of `repr`, and out of the variables that a traceback lists."""

    def shown(one: Struct) -> Iterator[tuple[str, Any]]:
        return ((each, getattr(one, each)) for each in one.__struct_fields__ if each not in names)

    def text(one: Struct) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in shown(one))
        return f"{type(one).__name__}({fields})"

    def decorate(record: Any) -> Any:
        record.__rich_repr__, record.__repr__ = shown, text
        return record

    return decorate
