"""Spans in the theme's colours. Their text is never read as markup."""

from functools import lru_cache

from rich.segment import Segment
from rich.style import Style
from textual.content import Content
from textual.strip import Strip
from textual.widget import Widget

from podgrid.engine.spans import Line, Tone, compacted, span

_VARIABLES: dict[Tone | int, str] = {
    Tone.PLAIN: "foreground",
    Tone.STRONG: "foreground",
    Tone.MUTED: "muted",
    Tone.FAINT: "faint",
    Tone.GOOD: "success",
    Tone.WARNING: "warning",
    Tone.BAD: "error",
    Tone.ACCENT: "accent",
}


def plain(text: str, style: str = "") -> Content:
    """One line."""
    content = Content(span(text).text)
    return content.stylize(style) if style else content


def content_of(line: Line) -> Content:
    return Content.assemble(
        *((each.text, f"${_variable(each.tone)}{' bold' * _is_bold(each.tone)}") for each in line)
    )


def strip_of(line: Line, widget: Widget, width: int) -> Strip:
    """For the Line API, where going through Content would cost several times as much."""
    base, colours = widget.rich_style, widget.app.theme_variables
    segments = [
        Segment(text, _style(base, colours[_variable(tone)], _is_bold(tone), highlighted))
        for text, tone, highlighted in compacted(line)
    ]
    return Strip(segments).adjust_cell_length(width, base)


def _variable(tone: Tone | int) -> str:
    return _VARIABLES.get(tone) or f"pod-{tone}"


def _is_bold(tone: Tone | int) -> bool:
    return tone is Tone.STRONG or isinstance(tone, int)


@lru_cache(maxsize=512)
def _style(base: Style, colour: str, bold: bool, highlighted: bool) -> Style:
    return base + Style(color=colour, bold=bold, reverse=highlighted)
