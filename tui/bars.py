"""The lines above and below the panels."""

from itertools import islice

from textual import events
from textual.strip import Strip
from textual.widget import Widget

from podgrid.engine.spans import Line, Span, Tone, fitted, width_of, wrapped
from podgrid.engine.text import shortened
from podgrid.tui.painting import strip_of

_NAME = Span(" podgrid  ", Tone.ACCENT)
# These stay when the others do not all fit.
_ALWAYS_SHOWN = ("undo", "what if", "help", "quit")


class TitleBar(Widget):
    ALLOW_SELECT = False
    _headline = ""
    _status: Line = ()

    def show(self, headline: str, status: Line) -> None:
        if (headline, status) != (self._headline, self._status):
            self._headline, self._status = headline, status
            self.refresh()

    def render_line(self, y: int) -> Strip:
        room = max(0, self.size.width - width_of([_NAME, *self._status]) - 2)
        # The counts at its end matter more than the start of a long path.
        left = fitted([Span(shortened(self._headline, room))], room + 1)
        return strip_of([_NAME, *left, *self._status], self, self.size.width)


class Caption(Widget):
    """What the last key did, or what the grid shows in place of the session."""

    ALLOW_SELECT = False
    line: Line = ()

    def show(self, line: Line) -> None:
        self.line = line
        self.refresh()

    def render_line(self, y: int) -> Strip:
        width, height = self.size
        rows = list(islice(wrapped(self.line, width), height + 1))
        row = rows[y] if y < len(rows) else ()
        if y == height - 1 and len(rows) > height:
            row = fitted([*row, Span(" "), *rows[height][1:], Span(" " * width)], width)
        return strip_of(row, self, width)


class KeyBar(Widget):
    """The keys that apply where the focus is, as many as fit."""

    ALLOW_SELECT = False

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def render_line(self, y: int) -> Strip:
        return strip_of([s for _, hint in self._hints() for s in hint], self, self.size.width)

    def on_click(self, event: events.Click) -> None:
        x = event.x
        for key, hint in self._hints():
            if (x := x - width_of(hint)) < 0:
                self.app.simulate_key(key)
                return

    def _hints(self) -> list[tuple[str, Line]]:
        hints: dict[str, tuple[str, Line]] = {}
        for _, binding, enabled, _ in self.screen.active_bindings.values():
            if binding.show and enabled:
                shown = Span(f" {self.app.get_key_display(binding)}", Tone.ACCENT)
                words = [shown, Span(f" {binding.description} ")]
                hints.setdefault(binding.description, (binding.key, words))
        last = [hints.pop(name) for name in _ALWAYS_SHOWN if name in hints]
        room, fitting = self.size.width - sum(width_of(hint) for _, hint in last), []
        for key, hint in hints.values():
            if (room := room - width_of(hint)) >= 0:
                fitting.append((key, hint))
        return fitting + last
