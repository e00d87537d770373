"""The fields of a rule: how each is shown as text, read back, stepped and completed."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar

from msgspec import Struct

from podgrid_engine.admission.validation.names import LABEL_KEY, Syntax
from podgrid_engine.editing.completion import Completions, complete_list, complete_word
from podgrid_engine.editing.selector_syntax import checked
from podgrid_engine.editing.vocabulary import Vocabulary
from podgrid_engine.model.paths import FieldPath, value_at
from podgrid_engine.model.quantity import QuantityError, parse_quantity
from podgrid_engine.support.errors import InputError

# Field name → what stands in it.
Texts = Mapping[str, str]
WordSource = Callable[[Vocabulary, Texts], Iterable[str]]

# The option of a choice that is written by leaving the field out.
ANY = "any"

_CORES = [f"{n}m" for n in (10, 25, 50, 100, 250, 500, 750)] + ["1", "1500m"]
_CORES += map(str, (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128))
_SIZES = [f"{n}Mi" for n in (16, 32, 64, 128, 256, 384, 512, 768)] + ["1Gi", "1536Mi"]
_SIZES += [f"{n}Gi" for n in (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512)]


class FormField(Struct, frozen=True, kw_only=True):
    steps: ClassVar[bool] = False

    name: str
    # Within the rule's value.
    path: FieldPath
    help: str
    # What leaving it blank means.
    blank: str = ""
    # It applies only while that other field has that text, and is removed otherwise.
    needs: tuple[str, str] | None = None

    def applies(self, texts: Texts) -> bool:
        return self.needs is None or texts.get(self.needs[0]) == self.needs[1]

    def read(self, rule_value: Any) -> str:
        value = value_at(rule_value, self.path)
        return "" if value is None else self.spell(value)

    def spell(self, value: Any) -> str:
        return str(value)

    def parse(self, text: str, old: Any) -> Any:
        """The value for stripped `text`, or None for none. `old` gives the shape to keep."""
        raise NotImplementedError

    def stepped(self, text: str, delta: int) -> str:
        return text

    def complete(self, typed: str, vocabulary: Vocabulary, texts: Texts) -> Completions:
        return Completions()


class Word(FormField, frozen=True, kw_only=True):
    words: WordSource
    syntax: Syntax = LABEL_KEY

    def parse(self, text: str, old: Any) -> Any:
        if not text and not self.blank:
            raise InputError("cannot be empty")
        return checked(text, self.syntax) if text else None

    def complete(self, typed: str, vocabulary: Vocabulary, texts: Texts) -> Completions:
        return complete_word(typed, self.words(vocabulary, texts))


class WordList(Word, frozen=True, kw_only=True):
    def spell(self, value: Any) -> str:
        return ",".join(map(str, value)) if isinstance(value, list) else str(value)

    def parse(self, text: str, old: Any) -> Any:
        words = dict.fromkeys(text.replace(",", " ").split())
        return [checked(word, self.syntax) for word in words] or None

    def complete(self, typed: str, vocabulary: Vocabulary, texts: Texts) -> Completions:
        return complete_list(typed, self.words(vocabulary, texts))


class ChoiceField(FormField, frozen=True, kw_only=True):
    """`blank` is the option that an absent value stands for."""

    steps = True

    options: Sequence[str]

    def read(self, rule_value: Any) -> str:
        return super().read(rule_value) or self.blank

    def parse(self, text: str, old: Any) -> Any:
        if text not in self.options:
            raise InputError(f"{text!r} is none of {', '.join(self.options)}")
        return None if text == ANY else text

    def stepped(self, text: str, delta: int) -> str:
        index = self.options.index(text) + delta if text in self.options else 0
        return self.options[index % len(self.options)]


_MOST_INT32 = 2**31 - 1


class Number(FormField, frozen=True, kw_only=True):
    """Optional if it has a `blank`."""

    steps = True

    low: int = 0
    high: int = _MOST_INT32
    stride: int = 1

    def parse(self, text: str, old: Any) -> Any:
        if not text and self.blank:
            return None
        if not re.fullmatch(r"[0-9]{1,10}", text) or not self.low <= int(text) <= self.high:
            limit = "or more" if self.high == _MOST_INT32 else f"to {self.high:,}"
            raise InputError(f"takes a whole number, {self.low} {limit}")
        return int(text)

    def stepped(self, text: str, delta: int) -> str:
        shown = text.strip() or self.blank
        if not re.fullmatch(r"[0-9]{1,10}", shown):
            return str(self.low) if delta > 0 else text
        moved = max(self.low, min(_next_multiple(int(shown), self.stride, delta), self.high))
        return text if moved == int(shown) else str(moved)


class CountOrPercent(FormField, frozen=True, kw_only=True):
    steps = True

    def parse(self, text: str, old: Any) -> Any:
        if text and not re.fullmatch(r"[0-9]{1,9}%?", text):
            raise InputError("takes a number of pods, or a share such as 25%")
        return int(text) if text.isdigit() else text or None

    def stepped(self, text: str, delta: int) -> str:
        found = re.fullmatch(r"([0-9]{1,9})(%?)", text.strip() or self.blank)
        if not found:
            return text
        moved = max(0, _next_multiple(int(found[1]), 25 if found[2] else 1, delta))
        return (
            text if moved == int(found[1]) or (found[2] and moved > 100) else f"{moved}{found[2]}"
        )


class Amount(FormField, frozen=True, kw_only=True):
    """A quantity of the resource that ends its path."""

    steps = True

    def parse(self, text: str, old: Any) -> Any:
        try:
            if text and parse_quantity(text) < 0:
                raise InputError("cannot be negative")
        except QuantityError as error:
            raise InputError(str(error)) from None
        # The API's parser takes a bare suffix for zero, which nobody means.
        if text and not re.match(r"[+-]?\.?[0-9]", text):
            raise InputError("starts with a number, as in 250m, 2 or 512Mi")
        return int(text) if isinstance(old, int) and text.isdigit() else text or None

    def stepped(self, text: str, delta: int) -> str:
        try:
            amount = parse_quantity(text.strip() or "0")
        except QuantityError:
            return text
        resource = str(self.path[-1])
        if resource not in ("cpu", "memory", "ephemeral-storage"):
            counted = amount.denominator == 1 and not resource.startswith("hugepages-")
            return str(max(0, int(amount) + delta)) if counted else text
        rungs = _CORES if resource == "cpu" else _SIZES
        if delta > 0:
            return next((rung for rung in rungs if parse_quantity(rung) > amount), text)
        return next((rung for rung in reversed(rungs) if parse_quantity(rung) < amount), text)


def _next_multiple(number: int, stride: int, delta: int) -> int:
    return (number // stride + 1) * stride if delta > 0 else (number - 1) // stride * stride
