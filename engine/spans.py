"""Text with a meaning attached, which the command line and the explorer each colour their way."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

from podgrid.engine.text import printable


class Tone(StrEnum):
    PLAIN = "plain"
    STRONG = "strong"
    MUTED = "muted"
    # Rules and empty bars: barely there.
    FAINT = "faint"
    GOOD = "good"
    WARNING = "warning"
    BAD = "bad"
    ACCENT = "accent"


class Span(NamedTuple):
    text: str
    # A number picks one of the colours that tell workloads apart.
    tone: Tone | int = Tone.PLAIN
    highlighted: bool = False


Line = Sequence[Span]


def span(text: str, tone: Tone | int = Tone.PLAIN) -> Span:
    """For text that may be the user's: it cannot drive a terminal or break the line."""
    return Span(printable(text).replace("\n", " ").replace("\t", " "), tone)


def width_of(line: Iterable[Span]) -> int:
    return sum(len(each.text) for each in line)


def fitted(line: Iterable[Span], width: int) -> list[Span]:
    """Cut or padded to exactly `width` characters."""
    spans: list[Span] = []
    room = width
    for each in line:
        if len(each.text) > room:
            return [*spans, each._replace(text=each.text[: room - 1] + "…")] if room else spans
        spans.append(each)
        room -= len(each.text)
    return [*spans, Span(" " * room)] if room else spans


def plain_text(lines: Iterable[Line]) -> str:
    return "\n".join("".join(each.text for each in line).rstrip() for line in lines)
