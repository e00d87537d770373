"""The lines above and below the panels."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from textual import events
from textual.binding import Binding

from podgrid_engine.render.spans import Line, Span, Tone, clipped, fitted, span, width_of, wrapped
from podgrid_tui.canvas import Canvas
from podgrid_tui.keys import KEYS
from podgrid_tui.painting import Picture

_NAME = Span(" podgrid  ", Tone.ACCENT)
_SHORTEST_TITLE, _SHORTEST_PART = 16, 4
# What stands between the sources in a title.
_PARTS = re.compile(r"(, | \+ )")
# The folders of each path in a title.
_FOLDERS = re.compile(r"[^\s,]{2,}/(?=[^\s,/])")
# These lead to every other key, so they are the last to be left out.
_ALWAYS_SHOWN = ("commands", "help")
# These come before all but the first of the focused panel's own keys.
_IMPORTANT = ("add a rule", "undo", "save")
_ORDER = [each.brief for each in KEYS if each.brief]
_SPELT = {"escape": "esc", "slash": "/"}


class TitleBar(Canvas):
    _headline: Sequence[str] = ("",)
    _status: Line = ()
    _verdicts: Line = ()

    def show(self, headline: Sequence[str], status: Line, verdicts: Line) -> None:
        """Each span of `verdicts` is a count, as in `▲ 6 exposed`, and the worst comes first."""
        self._headline, self._status, self._verdicts = headline, status, verdicts
        self.repaint()

    def pictures(self) -> Iterator[Picture]:
        title, *facts = self._headline
        status = [*self._status, Span("   ")] if self._status else []
        room = self.room.width - width_of([_NAME, *status])
        brief = _FOLDERS.sub("…/", title)
        start = brief[:_SHORTEST_TITLE]
        least = len(" · ".join([start, *facts[:1]])) + 2
        counts = _shortened_counts(self._verdicts, room - least, room - len(start) - 2)
        room = max(0, room - width_of(counts) - 2)
        while facts and len(" · ".join([start, *facts])) > room:
            facts.pop()
        # The facts matter more than the folders of a long path.
        rest = "".join(f" · {fact}" for fact in facts)
        name = _shortened_title(title if len(title + rest) <= room else brief, room - len(rest))
        yield Picture([_NAME, *fitted([*name, span(rest)], room + 2), *status, *counts])


def _shortened_title(title: str, width: int) -> Line:
    """It ends with the app, so what lies beneath gives way first, and then the app's start."""
    if width_of([span(title)]) <= width or width < _SHORTEST_PART:
        return clipped([span(title)], width)
    *beneath, app = _PARTS.split(title)
    if beneath:
        end = [span(beneath.pop() + app)]
        if (left := width - width_of(end)) >= _SHORTEST_PART:
            return [*clipped([span("".join(beneath))], left), *end]
    if len(app) > width and re.search("[/:]", app):
        app = f"…{app[1 - width :]}"
    return clipped([span(app)], width)


def _shortened_counts(counts: Line, room: int, most: int) -> Line:
    """From the last, they lose their words until they fit `room`, and go until they fit `most`."""
    counts = list(counts)
    for at in reversed(range(len(counts))):
        if width_of(counts) > room:
            sign_and_number = " ".join(counts[at].text.split()[:2])
            counts[at] = counts[at]._replace(text=f"{sign_and_number}  ")
    # The first two may even take room from the title.
    while counts and width_of(counts) > most + _SHORTEST_TITLE // 2 * (len(counts) <= 2):
        counts.pop()
    return counts


class Caption(Canvas):
    """What the last key did, or what the grid shows in place of the session."""

    line: Line = ()

    def show(self, line: Line) -> None:
        self.line = line
        self.repaint()

    def rows_needed(self, columns: int, most: int) -> int:
        """In a terminal of this width, up to `most`."""
        width = max(1, columns - self.styles.padding.width)
        return len(list(islice(wrapped(self.line, width), most)))

    def pictures(self) -> Iterator[Picture]:
        width, height = self.room
        rows = list(islice(wrapped(self.line, width), height + 1))
        if len(rows) > height > 0:
            going_on = [*rows[-2], Span(" "), *rows[-1][1:], Span(" " * width)]
            rows[-2:] = [fitted(going_on, width)]
        return map(Picture, rows)


class KeyBar(Canvas):
    """The focused panel's keys stand first. A key that does not fit is left out whole."""

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.repaint())

    def on_click(self, event: events.Click) -> None:
        if key := self.action_under(event):
            self.app.simulate_key(key)

    def pictures(self) -> Iterator[Picture]:
        hints: dict[str, Line] = {}
        for _, binding, enabled, _ in self.screen.active_bindings.values():
            if binding.show and enabled:
                hints.setdefault(binding.description, self._hint(binding))
        own = [name for name in hints if name not in _ORDER]
        # The last hint needs no space after it.
        room, kept = self.room.width + 1, set()
        for name in dict.fromkeys([*_ALWAYS_SHOWN, *own[:1], *_IMPORTANT, *own, *_ORDER]):
            if name in hints and width_of(hints[name]) <= room:
                room -= width_of(hints[name])
                kept.add(name)
        spans = [each for name in (*own, *_ORDER) if name in kept for each in hints[name]]
        yield Picture(spans[:-1])

    def _hint(self, binding: Binding) -> Line:
        key = binding.key_display or _SPELT.get(binding.key, binding.key)
        return [
            Span(f" {key}", Tone.ACCENT, action=binding.key),
            Span(f" {binding.description}", action=binding.key),
            Span(" "),
        ]
