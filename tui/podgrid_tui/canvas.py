"""A widget that paints rows of spans, its frame included, and only those that have changed.

Textual's own borders, scroll bars and text cost several times a key's whole budget. Its compositor
takes a fifth of it, so where nothing lies on top of them, changed rows go straight to the terminal.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, islice, repeat
from typing import Any, ClassVar
from weakref import WeakSet

from rich.console import Console
from textual import events
from textual._compositor import CompositorUpdate
from textual.errors import NoWidget
from textual.geometry import Offset, Region, Size
from textual.screen import Screen
from textual.strip import Strip
from textual.widget import Widget

from podgrid_engine.render.spans import Line, Span, Tone, clipped, width_of
from podgrid_tui.painting import Palette, Picture, palette_of

# The corners clockwise from the top left, then the horizontal and the vertical.
_ROUND, _HEAVY = tuple("╭╮╯╰─│"), tuple("┏┓┛┗━┃")
_BLANK = Picture(())
# The screens that have been asked to paint their stale canvases, and have yet to.
_ASKED: WeakSet[Screen[Any]] = WeakSet()


class Canvas(Widget):
    """Subclasses define `pictures`, and call `repaint` when those may have changed."""

    ALLOW_SELECT = False
    # The frame takes the outermost cells of the padding.
    FRAMED: ClassVar[bool] = False

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        # Inside the padding. Nothing, until it has been laid out.
        self.room = Size()
        self.title: Line = ()
        self.subtitle: Line = ()
        self._fitted = Size()
        self._stale = True
        self._palette: Palette | None = None
        self._painted: list[tuple[Picture, Strip]] = []

    def pictures(self) -> Iterable[Picture]:
        """From the top of its room. What they leave is blank."""
        return ()

    def fit(self) -> None:
        """Called once for each new size."""

    def repaint(self) -> None:
        """Once the screen has dealt with its messages, so that many calls make one frame."""
        if self._stale:
            return
        self._stale = True
        if self.is_attached and (screen := self.screen) not in _ASKED:
            _ASKED.add(screen)
            screen.call_later(_paint_stale, screen)

    def set_titles(self, title: Line, subtitle: Line = ()) -> None:
        self.title, self.subtitle = title, subtitle
        self.repaint()

    def action_under(self, event: events.MouseEvent) -> str:
        """That of the span at the pointer, if it has one."""
        x, y = event.screen_offset - self.region.offset
        if 0 <= y < len(self._painted):
            picture = self._painted[y][0]
            for each in (*picture.left, *picture.body):
                if (x := x - len(each.text)) < 0:
                    return each.action
        return ""

    def watch_has_focus(self, has_focus: bool) -> None:
        """In place of Textual's, which applies the whole stylesheet again."""
        for each in self.ancestors_with_self:
            if isinstance(each, Canvas):
                each.repaint()

    def on_descendant_focus(self) -> None:
        self.repaint()

    def on_descendant_blur(self) -> None:
        self.repaint()

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._palette = None
        self.repaint()

    def on_resize(self) -> None:
        if self._fitted != self.outer_size:
            self._fitted = self.outer_size
            self.room = self.outer_size.region.shrink(self.styles.gutter).size
            self._painted, self._stale = [], True
            self.fit()

    def render_lines(self, crop: Region) -> list[Strip]:
        # The frame at a new size is painted before the Resize event arrives.
        Canvas.on_resize(self)
        if self._stale:
            self._refresh_rows(self._paint())
        strips = [strip for _, strip in self._painted[crop.y : crop.bottom]]
        if crop.width < self._fitted.width:
            return [strip.crop(crop.x, crop.right) for strip in strips]
        return strips

    def _corner(self) -> Offset | None:
        """Where it is on the screen, if all of it is there at the size that it was painted for."""
        try:
            place = self.screen.find_widget(self)
        except NoWidget:
            return None
        is_whole = place.visible_region.size == place.region.size == self._fitted
        return place.region.offset if is_whole and not self.children else None

    def _refresh_rows(self, rows: list[int]) -> None:
        """Leave them to the compositor."""
        if rows:
            (top, _, _, left), width = self.styles.gutter, self._fitted.width
            self.refresh(*(Region(-left, y - top, width, height) for y, height in _runs(rows)))

    def _paint(self) -> list[int]:
        """Return the rows that differ from the last time, if there was one at this size."""
        width, before, changed = self._fitted.width, self._painted, []
        if recoloured := self._palette is None:
            theme = self.app.theme_variables["foreground"]
            self._palette = palette_of(self.app, theme, self.background_colors[1])
        assert self._palette is not None
        self._painted = []
        for y, picture in enumerate(islice(self._rows(), self._fitted.height)):
            if before and not recoloured and before[y][0] == picture:
                self._painted.append(before[y])
            else:
                self._painted.append((picture, self._palette.strip(picture, width)))
                changed.append(y)
        self._stale = False
        return changed if before else []

    def _rows(self) -> Iterator[Picture]:
        top, right, bottom, left = self.styles.gutter
        edge, (head, foot, side) = int(self.FRAMED), self._frame() if self.FRAMED else ((), (), ())
        before, after = (*side, Span(" " * (left - edge))), (Span(" " * (right - edge)), *side)
        inside = islice(chain(self.pictures(), repeat(_BLANK)), self.room.height)
        yield from [Picture(head)] * edge
        for body, shade, _, mark in chain([_BLANK] * (top - edge), inside):
            yield Picture(body, shade, before, (*mark, *after))
        yield from [Picture((), left=before, right=after)] * (bottom - edge)
        yield from [Picture(foot)] * edge

    def _frame(self) -> tuple[Line, Line, Line]:
        """Its top, its bottom and one side."""
        focused, room = self.has_focus_within, self._fitted.width - 2
        # Without colour, only its weight can show which frame has the focus.
        signs = _HEAVY if focused and self.app.no_color else _ROUND
        tone = Tone.ACCENT if focused else Tone.FAINT
        top_left, top_right, bottom_right, bottom_left, rule, side = signs

        def label(line: Line) -> tuple[Line, str]:
            spans = [Span(" "), *clipped(line, room - 4), Span(" ")] if width_of(line) else []
            return spans, rule * (room - 1 - width_of(spans))

        (title, rest), (subtitle, start) = label(self.title), label(self.subtitle)
        return (
            [Span(top_left + rule, tone), *title, Span(rest + top_right, tone)],
            [Span(bottom_left + start, tone), *subtitle, Span(rule + bottom_right, tone)],
            [Span(side, tone)],
        )


class _ChangedRows(CompositorUpdate):
    """Each after the column and the line of the screen at which it begins."""

    def __init__(self) -> None:
        self.rows: list[tuple[int, int, Strip]] = []

    def render_segments(self, console: Console) -> str:
        return "".join([f"\x1b[{y + 1};{x + 1}H{row.render(console)}" for x, y, row in self.rows])


def _paint_stale(screen: Screen[Any]) -> None:
    if screen.message_queue_size:
        screen.call_later(_paint_stale, screen)
        return
    _ASKED.discard(screen)
    app, update = screen.app, _ChangedRows()
    # A toast or a sheet may cover some rows, and during a batch Textual writes nothing.
    is_bare = (
        screen is app.screen
        and not app._batch_count
        and all(isinstance(each, Canvas) for each in screen.displayed_children)
    )
    for canvas in _stale_within(screen):
        if changed := canvas._paint():
            if is_bare and (corner := canvas._corner()) is not None:
                update.rows += [(corner.x, corner.y + y, canvas._painted[y][1]) for y in changed]
            else:
                canvas._refresh_rows(changed)
    if update.rows:
        app._display(screen, update)  # type: ignore[arg-type]


def _stale_within(widget: Widget) -> Iterator[Canvas]:
    """Those on show. One that has never been painted is left to the compositor."""
    for each in widget.displayed_children:
        if isinstance(each, Canvas) and each._stale and each._painted:
            yield each
        if each.children:
            yield from _stale_within(each)


def _runs(numbers: list[int]) -> Iterator[tuple[int, int]]:
    """The start and the length of each stretch of consecutive numbers."""
    start = numbers[0]
    for number, following in zip(numbers, [*numbers[1:], None], strict=True):
        if following != number + 1:
            yield start, number - start + 1
            start = following or 0
