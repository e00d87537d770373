"""Evaluates device selectors with cel-python, to which it adds what Kubernetes adds to CEL.

Importing that library is slow, so this module is loaded only when a selector is first tried.
"""

import re
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import lru_cache
from typing import Any

import re2
from celpy.celparser import CELParseError, CELParser
from celpy.celtypes import BoolType, DoubleType, IntType, ListType, MapType, StringType
from celpy.evaluation import (
    Activation,
    CELEvalError,
    CELSyntaxError,
    CELUnsupportedError,
    Evaluator,
    base_functions,
)
from msgspec import Struct

from podgrid_engine.model.devices import Attribute, Device
from podgrid_engine.model.quantity import parse_quantity
from podgrid_engine.support.struct_fields import compared_without

_NUMBER = r"(0|[1-9][0-9]*)"
_SEMVER = re.compile(rf"{_NUMBER}\.{_NUMBER}\.{_NUMBER}(?:-([0-9A-Za-z.-]+))?(?:\+[0-9A-Za-z.-]+)?")
# A string or a comment, which is left alone, or else the start of `.?name` or `[?key]`.
_OPTIONAL_ACCESS = re.compile(
    r"""(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|//.*)|(\.\s*\?|(?<=[\w)\]])\[\s*\?)"""
)
_MACROS = {"has", "dyn", "bind", "all", "exists", "exists_one", "map", "filter"}
# cel-python lets these through for some expressions that misuse a macro or a literal.
_MISUSE = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, StopIteration)
_MISSING_KEY = re.compile(r"no such member in mapping: (?:StringType\()?'(.*)'")


class _Quantity(Struct, frozen=True):
    rank: Fraction


@compared_without("numbers")
class _Semver(Struct, frozen=True):
    rank: tuple[Any, ...]
    numbers: tuple[int, ...]


class _Domains(MapType):
    """A domain that the device lacks reads as an empty map, although `in` denies it."""

    def __missing__(self, domain: str) -> MapType:
        return MapType()


class _Optional(MapType):
    """A value that may be absent. Selecting from it gives another."""

    def __init__(self, held: Any) -> None:
        super().__init__()
        self.held = held

    def __missing__(self, key: Any) -> "_Optional":
        held = self.held
        if isinstance(held, _Optional):
            return held.__missing__(key)
        if isinstance(held, list):
            return _Optional(held[key] if 0 <= key < len(held) else None)
        is_there = held is not None and (key in held or isinstance(held, _Domains))
        return _Optional(held[key] if is_there else None)


def _quantity(text: str) -> _Quantity:
    return _Quantity(parse_quantity(str(text)))


def _semver(text: str, normalise: bool = False) -> _Semver:
    written = str(text)
    if normalise and (loose := re.fullmatch(r"v?([0-9]+(?:\.[0-9]+){0,2})(.*)", written)):
        parts = [*loose[1].split("."), "0", "0"][:3]
        written = ".".join(str(int(each)) for each in parts) + loose[2]
    if not (found := _SEMVER.fullmatch(written)):
        raise ValueError(f"{written!r} is not a version such as 1.2.3")
    numbers = tuple(map(int, found.groups()[:3]))
    # A pre-release comes before its release, and within it numbers come before words.
    words = found[4].split(".") if found[4] else []
    early = [(0, int(each), "") if each.isdigit() else (1, 0, each) for each in words]
    return _Semver((numbers, not early, *early), numbers)


def _parses(parser: Callable[..., object]) -> Callable[..., BoolType]:
    def test(*arguments: Any) -> BoolType:
        try:
            parser(*arguments)
        except ValueError:
            return BoolType(False)
        return BoolType(True)

    return test


def _compare(one: Any, other: Any) -> IntType:
    if type(one) is not type(other):
        raise TypeError
    return IntType((one.rank > other.rank) - (one.rank < other.rank))


def _amount(value: Any) -> Fraction:
    return value.rank if isinstance(value, _Quantity) else Fraction(int(value))


def _as_integer(quantity: _Quantity) -> IntType:
    if quantity.rank.denominator != 1:
        raise ValueError("cannot convert value to integer")
    return IntType(quantity.rank.numerator)


def _is_same(one: Any, other: Any) -> bool:
    """Values of different types are unequal in Kubernetes, where cel-python gives an error."""
    if isinstance(one, BoolType) != isinstance(other, BoolType):
        return False
    if isinstance(one, int | float) and isinstance(other, int | float):
        return one.real == other.real
    try:
        return bool(one == other)
    except TypeError:
        return False


def _strict(function: Callable[..., Any]) -> Callable[..., Any]:
    """An error in any argument is the result."""

    def call(*arguments: Any) -> Any:
        errors = [each for each in arguments if isinstance(each, CELEvalError)]
        try:
            return errors[0] if errors else function(*arguments)
        except ValueError as error:
            # cel-python would call it an overflow, whatever it says.
            return CELEvalError(str(error))

    return call


def _logical(decisive: bool) -> Callable[[Any, Any], Any]:
    """`||` or `&&`. An operand that decides the result hides an error in the other."""

    def combine(*operands: Any) -> Any:
        if any(isinstance(each, BoolType) and bool(each) is decisive for each in operands):
            return BoolType(decisive)
        for each in operands:
            if not isinstance(each, BoolType):
                return each if isinstance(each, CELEvalError) else CELEvalError("no such overload")
        return BoolType(not decisive)

    return combine


def _contains(whole: Any, part: Any) -> BoolType:
    if isinstance(whole, str):
        return BoolType(str.__contains__(whole, part))
    return BoolType(any(_is_same(part, each) for each in whole))


def _index_of(whole: Any, part: Any, start: int = 0) -> IntType:
    if isinstance(whole, str):
        return IntType(whole.find(part, start))
    return IntType(next((at for at, each in enumerate(whole) if _is_same(each, part)), -1))


def _matches(text: str, pattern: str) -> Any:
    # cel-python's own lets RE2 print a bad pattern on standard error, across the explorer's screen.
    options = re2.Options()
    options.log_errors = False
    try:
        return BoolType(re2.search(pattern, text, options) is not None)
    except re2.error:
        return CELEvalError(f"{str(pattern)!r} is not a valid regular expression")


def _held(optional: _Optional) -> Any:
    return CELEvalError("optional.none() dereference") if optional.held is None else optional.held


_STRICT_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "_==_": lambda one, other: BoolType(_is_same(one, other)),
    "_!=_": lambda one, other: BoolType(not _is_same(one, other)),
    "_in_": lambda part, whole: _contains(list(whole), part),
    "_[_]": lambda whole, key: (
        CELEvalError(f"no such key: {key}")
        if type(whole) is MapType and key not in whole
        else whole[key]
    ),
    "!_": base_functions["!_"],
    "quantity": _quantity,
    "isQuantity": _parses(_quantity),
    "sign": lambda quantity: _compare(quantity, _Quantity(Fraction(0))),
    "add": lambda quantity, more: _Quantity(quantity.rank + _amount(more)),
    "sub": lambda quantity, less: _Quantity(quantity.rank - _amount(less)),
    "asInteger": _as_integer,
    "isInteger": _parses(_as_integer),
    "asApproximateFloat": lambda quantity: DoubleType(float(quantity.rank)),
    "semver": _semver,
    "isSemver": _parses(_semver),
    "major": lambda version: IntType(version.numbers[0]),
    "minor": lambda version: IntType(version.numbers[1]),
    "patch": lambda version: IntType(version.numbers[2]),
    "compareTo": _compare,
    "isGreaterThan": lambda one, other: BoolType(int(_compare(one, other)) > 0),
    "isLessThan": lambda one, other: BoolType(int(_compare(one, other)) < 0),
    "asOptional": _Optional,
    "hasValue": lambda optional: BoolType(optional.held is not None),
    "value": _held,
    "orValue": lambda optional, other: other if optional.held is None else optional.held,
    "lowerAscii": lambda text: StringType(text.encode().lower().decode()),
    "upperAscii": lambda text: StringType(text.encode().upper().decode()),
    "trim": lambda text: StringType(text.strip()),
    "charAt": lambda text, at: StringType(str(text)[int(at) : int(at) + 1]),
    "substring": lambda text, start, end=None: StringType(str(text)[start:end]),
    "replace": lambda text, old, new, most=-1: StringType(text.replace(old, new, most)),
    "split": lambda text, by, most=0: ListType(map(StringType, text.split(by, int(most) - 1))),
    "join": lambda texts, by="": StringType(by.join(texts)),
    "contains": _contains,
    "indexOf": _index_of,
    "matches": _matches,
}
_FUNCTIONS = {name: _strict(each) for name, each in _STRICT_FUNCTIONS.items()} | {
    "_||_": _logical(True),
    "_&&_": _logical(False),
}


class _SelectorEvaluator(Evaluator):
    def sub_evaluator(self, ast: Any) -> Evaluator:
        return _SelectorEvaluator(ast, activation=self.activation)

    def member_dot_arg(self, tree: Any) -> Any:
        if tree.children[1] != "bind":
            return super().member_dot_arg(tree)
        name, value, body = tree.children[2].children
        variable = str(next(name.find_data("ident")).children[0])
        return self.sub_evaluator(body).set_activation({variable: self.visit(value)}).visit(body)


def _with_calls_for_optionals(found: re.Match[str]) -> str:
    """cel-python's grammar has no `.?name` or `[?key]`, so they become calls."""
    return f".asOptional(){found[1][0]}" if found[1] else found[0]


@lru_cache(maxsize=1024)
def _parsed(expression: str) -> Any:
    tree = CELParser().parse(_OPTIONAL_ACCESS.sub(_with_calls_for_optionals, expression))
    calls = [(each.children[0], each) for each in tree.find_data("ident_arg")]
    calls += [(each.children[1], each) for each in tree.find_data("member_dot_arg")]
    for name, call in calls:
        arguments: Any = call.children[-1]
        is_known = name in _FUNCTIONS or name in base_functions or name in _MACROS
        # These macros also have forms with three arguments, which cel-python lacks.
        is_other_form = name in _MACROS - {"bind"} and len(getattr(arguments, "children", ())) > 2
        if is_other_form or not is_known:
            raise NotImplementedError(f"the CEL function {name}")
    return tree


def _value_of(attribute: Attribute) -> Any:
    if attribute.version is not None:
        return _semver(attribute.version)
    if attribute.flag is not None:
        return BoolType(attribute.flag)
    if attribute.number is not None:
        return IntType(attribute.number)
    return StringType(attribute.string or "")


def _by_domain(values: Mapping[str, Any], driver: str) -> _Domains:
    domains = _Domains()
    for qualified, value in values.items():
        domain, _, name = qualified.rpartition("/")
        fields: Any = domains.setdefault(StringType(domain or driver), MapType())
        fields[StringType(name)] = value
    return domains


def _as_variable(driver: str, device: Device) -> MapType:
    attributes = {name: _value_of(each) for name, each in device.attributes.items()}
    capacity = {name: _quantity(str(each.value)) for name, each in device.capacity.items()}
    fields = {
        "driver": StringType(driver),
        "attributes": _by_domain(attributes, driver),
        "capacity": _by_domain(capacity, driver),
        "allowMultipleAllocations": BoolType(device.allow_multiple_allocations),
    }
    return MapType({StringType(name): value for name, value in fields.items()})


def evaluate(expression: str, driver: str, device: Device) -> bool | str:
    """Whether the device matches, or else the scheduler's error.

    It raises NotImplementedError for one of Kubernetes' functions that is missing here.
    """
    try:
        evaluator = _SelectorEvaluator(_parsed(expression), Activation(functions=_FUNCTIONS))
        result = evaluator.evaluate({"device": _as_variable(driver, device)})
    except (CELParseError, CELSyntaxError):
        return "CEL compile error: the expression is not valid CEL"
    except CELEvalError as error:
        text = str(error.args[0]).partition(" (in ")[0]
        missing = _MISSING_KEY.match(text)
        if "_Quantity" in text or "_Semver" in text:
            text = "compare quantities and versions with compareTo, isGreaterThan or isLessThan"
        return f"CEL runtime error: {f'no such key: {missing[1]}' if missing else text}"
    except (CELUnsupportedError, RecursionError):
        raise NotImplementedError("one of its CEL expressions") from None
    except _MISUSE as error:
        return f"CEL runtime error: {error}"
    if isinstance(result, BoolType):
        return bool(result)
    return "CEL runtime error: the result is not a bool"
