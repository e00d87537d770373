"""Wrapped, scrolling lines of spans."""

from collections.abc import Callable, Sequence

from textual.binding import Binding
from textual.strip import Strip

from podgrid.engine.spans import Line, wrapped
from podgrid.tui.line_view import LineView
from podgrid.tui.painting import strip_of

# Given the width, for tables that adapt to it.
Text = Callable[[int], Sequence[Line]]


class TextPanel(LineView[Line], can_focus=True):
    BINDINGS = [
        Binding("k", "scroll_up", show=False),
        Binding("j", "scroll_down", show=False),
        Binding("g", "scroll_home", show=False),
        Binding("G", "scroll_end", show=False),
    ]

    def __init__(self, text: Text = lambda width: (), *, id: str | None = None) -> None:
        super().__init__(id=id)
        self._text = text
        self._rows: list[Line] = []

    def show(self, text: Text | Sequence[Line], *, from_top: bool = True) -> None:
        self._text = text if callable(text) else lambda width: text
        self._wrap()
        if from_top and self.scroll_y:
            self.scroll_home(animate=False, immediate=True)

    def fit(self) -> None:
        self._wrap()

    def picture(self, y: int, width: int) -> Line:
        index = y + self.scroll_offset.y
        return self._rows[index] if index < len(self._rows) else ()

    def paint(self, picture: Line, width: int) -> Strip:
        return strip_of(picture, self, width)

    def _wrap(self) -> None:
        width = self.scrollable_content_region.width
        lines = self._text(width) if width > 0 else ()
        self._rows = [row for line in lines for row in wrapped(line, width)]
        self.set_height(len(self._rows))
        self.repaint()
