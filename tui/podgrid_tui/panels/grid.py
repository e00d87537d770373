"""The zone-by-node grid. Its headings and its tray stay in view as it scrolls."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace
from textual import events
from textual.binding import Binding
from textual.message import Message

from podgrid_engine.model.labels import short_key
from podgrid_engine.render.grid.cursor import Cursor, CursorArea, tray
from podgrid_engine.render.grid.layout import Grid
from podgrid_engine.render.grid.selection import Target
from podgrid_engine.render.grid.view import GridInput, Order, Spot, View, Zoom
from podgrid_engine.render.spans import Line, Tone, highlighted, span
from podgrid_tui.line_view import LineView


class GridPanel(LineView, can_focus=True):
    FRAMED = True
    BINDINGS = [
        Binding("up,k", "vertically(-1)", show=False),
        Binding("down,j", "vertically(1)", show=False),
        Binding("left,h", "sideways(-1)", show=False),
        Binding("right,l", "sideways(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("home,g", "edge(1)", show=False),
        Binding("end,G", "edge(-1)", show=False),
        Binding("enter", "choose", "select"),
        Binding("o", "screen.overlay", "where it fits"),
        Binding("z", "screen.zoom(1)", "zoom"),
        Binding("slash", "screen.jump", "jump"),
    ]

    @dataclass
    class Pointed(Message, bubble=False):
        spot: Spot
        # By enter or a click, rather than by passing over it.
        chosen: bool

    subject: GridInput

    def __init__(self) -> None:
        super().__init__()
        self.view = View()
        self._area: CursorArea | None = None
        self._cursor: Cursor | None = None
        self._target: Target = (None, None)
        # Chosen when the panel gets its size, and then kept, so that an edit never changes it.
        self._fitting_zoom: Zoom | None = None

    @property
    def grid(self) -> Grid:
        assert self._area
        return self._area.grid

    def show(self, subject: GridInput, targets: Sequence[Target] = ()) -> None:
        """The cursor goes to each target in turn, unless it is on the last already."""
        if self._area and len(subject.placement.nodes) > 2 * len(self.subject.placement.nodes):
            self._fitting_zoom = None
        # The grid has the selected workload's nodes in its first rows.
        if self._area and subject.selected != self.subject.selected:
            self.top = 0
        self.subject = subject
        if self.room:
            self._lay_out()
        if targets and targets[-1] != self._target:
            for target in targets:
                self.point_at(target)
        elif self._area:
            self._cursor = self._area.find(*self._target)

    def look(self, view: View) -> None:
        if view.key != self.view.key:
            self._fitting_zoom = None
        self.view = view
        self._lay_out()
        self.point_at(self._target)

    def point_at(self, target: Target) -> None:
        """Posts no message."""
        self._target = target
        if self._area:
            self._cursor = self._area.find(*target)
            self._reveal()

    def fit(self) -> None:
        self._fitting_zoom = None
        self.look(self.view)

    def on_focus(self) -> None:
        self._reveal()

    def line(self, index: int) -> Line:
        assert self._area
        y, cursor = self._row_at(index), self._cursor
        line = self._area.row(y).spans
        if cursor and cursor.y == y and (self.has_focus or self.subject.overlay):
            line = highlighted(line, cursor.spot.x, cursor.spot.x + cursor.spot.width)
        return line

    def on_click(self, event: events.Click) -> None:
        if self._area and (spot := self.spot_under(event)):
            self._move(self._area.at(spot[0], self._row_at(spot[1])), chosen=True)

    def action_vertically(self, rows: int) -> None:
        if self._area:
            x, y = (self._cursor.spot.x, self._cursor.y + rows) if self._cursor else (0, 0)
            step = 1 if rows > 0 or not self._cursor else -1
            self._move(self._area.nearest(x, y, step) or self._area.nearest(x, y, -step))

    def action_page(self, pages: int) -> None:
        self.action_vertically(pages * max(1, self.room.height - 2))

    def action_edge(self, inwards: int) -> None:
        self.action_vertically(-inwards * (self.grid.height + 1))

    def action_sideways(self, step: int) -> None:
        if self._area and self._cursor:
            self._move(self._area.sideways(self._cursor, step))
        else:
            self.action_vertically(1)

    def action_choose(self) -> None:
        self._move(self._cursor, chosen=True)

    def _move(self, cursor: Cursor | None, *, chosen: bool = False) -> None:
        if cursor and (chosen or cursor != self._cursor):
            spot = cursor.spot
            self._cursor, self._target = cursor, (spot.node, spot.pod.key if spot.pod else None)
            self._reveal()
            # Straight to the screen, so that one frame shows the cursor and what it points at.
            self.screen.post_message(self.Pointed(spot, chosen))

    def _lay_out(self) -> None:
        width, height = max(self.line_width, 1), self.room.height - 1
        zoom = self._fitting_zoom if self.view.zoom is None else self.view.zoom
        grid = Grid(self.subject, replace(self.view, zoom=zoom), width, height)
        if self.view.zoom is None and height > 0:
            self._fitting_zoom = grid.zoom
        self._area = CursorArea(grid, tray(self.subject, width))
        self.set_length(grid.height + 1)
        self._label(self.subject)

    def _row_at(self, index: int) -> int:
        grid, y = self.grid, index - self.top
        if y == self.room.height - 1:
            return grid.height
        headings = grid.headings_over(self.top)
        scrolled_out = y < len(headings) and headings.start < self.top
        if scrolled_out and grid.headings_over(index + 1) == headings:
            return headings[y]
        return index if index < grid.height else -1

    def _reveal(self) -> None:
        self.repaint()
        if self._cursor and (y := self._cursor.y) < self.grid.height:
            # Clear of the headings, and with the line above and the tray.
            self.reveal(range(max(0, y - len(self.grid.headings_over(y)) - 1), y + 2))

    def _label(self, subject: GridInput) -> None:
        view, group = self.view, subject.group
        notes = (
            f"{len(group.members)} workloads under one spread, skew {group.skew}" if group else "",
            f"where {subject.overlay.pod.name} fits" if subject.overlay else "",
            f"by {view.order}" if view.order is not Order.NAME else "",
            "with DaemonSets" * view.daemon_sets,
            "folded" * view.fold,
            "only its nodes" * view.only_relevant,
        )
        title = [span(f"by {short_key(self.grid.key)}")]
        if workload := subject.placement.workloads.get(subject.selected or ""):
            title = [subject.glyph, span(f" {workload.namespace}/{workload.title} "), *title]
        self.set_titles(title, [span(" · ".join(filter(None, notes)), Tone.MUTED)])
