"""Spans in the theme's colours. Their text is never read as markup."""

from collections.abc import Iterable, Sequence
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple

from rich.segment import Segment
from rich.style import Style
from textual.app import App
from textual.color import Color
from textual.content import Content
from textual.strip import Strip

from podgrid_engine.render.spans import Line, Span, Tone, span

# A theme's variable for the colour, then any other words of a Rich style.
_LOOKS: dict[Tone | int, str] = {
    Tone.PLAIN: "foreground",
    Tone.STRONG: "foreground bold",
    Tone.CURRENT: "foreground bold underline",
    Tone.ASIDE: "foreground italic",
    Tone.MUTED: "muted",
    Tone.OFF: "muted strike",
    Tone.FAINT: "faint",
    Tone.GOOD: "success",
    Tone.WARNING: "warning",
    Tone.BAD: "error",
    Tone.ACCENT: "accent",
    Tone.KIND: "text-primary",
}


class Shade(IntEnum):
    """How much of the primary colour lies behind a row, in percent."""

    NONE = 0
    CURSOR = 12
    CURSOR_IN_FOCUS = 30


class Picture(NamedTuple):
    """One row of a widget. The body is cut or padded to the room between the edges."""

    body: Line
    shade: Shade = Shade.NONE
    left: Line = ()
    right: Line = ()


def plain(text: str, style: str = "") -> Content:
    """One line, for Textual's own widgets."""
    content = Content(span(text).text)
    return content.stylize(style) if style else content


class _RowStrip(Strip):
    """Textual's strip remembers itself as its only part, and so outlives its use as a cycle."""

    __slots__ = ()

    def divide(self, cuts: Iterable[int]) -> Sequence[Strip]:
        cuts = [cut for cut in cuts if cut <= self.cell_length]
        return [self] if cuts == [self.cell_length] else super().divide(cuts)

    def crop(self, start: int, end: int | None = None) -> Strip:
        part = super().crop(start, end)
        return self if part is self else _RowStrip(part, part.cell_length)


class Palette(dict[tuple[Tone | int, bool, Shade], Style]):
    """The style for a tone, highlighted or not, on a shade. Each is worked out when first used."""

    def __init__(self, app: App[Any], background: Color) -> None:
        self._colours, self._filters = dict(app.theme_variables), app.get_line_filters()
        self._background = background
        # Most spans come again in frame after frame, and measuring their width takes long.
        self._segment = lru_cache(maxsize=4096)(self._new_segment)

    def __missing__(self, key: tuple[Tone | int, bool, Shade]) -> Style:
        tone, highlighted, shade = key
        variable, *words = _LOOKS.get(tone, f"pod-{tone} bold").split()
        words += ["reverse"] * highlighted + ["bold"] * (shade is Shade.CURSOR_IN_FOCUS)
        behind = self._background.blend(Color.parse(self._colours["primary"]), shade / 100)
        colour = behind + Color.parse(self._colours[variable])
        style = Style.from_color(colour.rich_color, behind.rich_color)
        segments = [Segment("", style + Style.parse(" ".join(words)))]
        for each in self._filters:
            segments = each.apply(segments, self._background)
        self[key] = segments[0].style or style
        return self[key]

    def strip(self, picture: Picture, width: int) -> Strip:
        body, shade, left, right = picture
        (before, taken), (after, more) = self._segments(left), self._segments(right)
        (middle, used), room = self._segments(body, shade), max(0, width - taken - more)
        if used < room:
            middle.append(self._segment(Span(" " * (room - used)), shade)[0])
        elif used > room:
            middle = Segment.adjust_line_length(middle, room)
        return _RowStrip([*before, *middle, *after], width)

    def _segments(self, line: Line, shade: Shade = Shade.NONE) -> tuple[list[Segment], int]:
        """With the number of cells that they take."""
        segments, cells = [], 0
        for each in line:
            if each.text:
                segment, length = self._segment(each, shade)
                segments.append(segment)
                cells += length
        return segments, cells

    def _new_segment(self, part: Span, shade: Shade) -> tuple[Segment, int]:
        segment = Segment(part.text, self[part.tone, part.highlighted, shade])
        return segment, segment.cell_length


@lru_cache(maxsize=16)
def palette_of(app: App[Any], theme: object, background: Color) -> Palette:
    """`theme` is anything that changes with the app's colours."""
    return Palette(app, background)
