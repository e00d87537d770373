"""The zone-by-node grid. Its headings and its tray stay in view as it scrolls."""

from dataclasses import dataclass, replace

from textual import events
from textual.binding import Binding
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip

from podgrid.engine.grid.cursor import Cursor, Terrain
from podgrid.engine.grid.layout import Grid
from podgrid.engine.grid.tray import tray
from podgrid.engine.grid.view import Order, Spot, Subject, View, Zoom
from podgrid.engine.spans import Line, highlighted
from podgrid.tui.line_view import LineView
from podgrid.tui.painting import plain, strip_of


class GridPanel(LineView[Line], can_focus=True):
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
        Binding("t", "screen.columns", "columns"),
        Binding("slash", "screen.jump", "jump"),
        Binding("v", "screen.view", "view"),
    ]

    @dataclass
    class Pointed(Message):
        spot: Spot
        # By enter or a click, rather than by passing over it.
        chosen: bool

    def __init__(self) -> None:
        super().__init__()
        self.view = View()
        self._terrain: Terrain | None = None
        self._cursor: Cursor | None = None
        self._target: tuple[str | None, str | None] = (None, None)
        # Chosen when the panel gets its size, and then kept, so that an edit never changes it.
        self._fitting_zoom: Zoom | None = None

    @property
    def grid(self) -> Grid:
        assert self._terrain
        return self._terrain.grid

    def show(self, subject: Subject) -> None:
        if self._terrain and len(subject.placement.nodes) > 2 * len(
            self.grid.subject.placement.nodes
        ):
            self._fitting_zoom = None
        width, height = max(self.content_region.width - 1, 1), self.content_region.height - 1
        zoom = self._fitting_zoom if self.view.zoom is None else self.view.zoom
        grid = Grid(subject, replace(self.view, zoom=zoom), width, height)
        if self.view.zoom is None and height > 0:
            self._fitting_zoom = grid.zoom
        self._terrain = Terrain(grid, tray(subject, width))
        self.set_height(grid.height + 1)
        self._cursor = self._terrain.find(*self._target)
        self._label(subject)
        self.repaint()

    def look(self, view: View) -> None:
        if view.key != self.view.key:
            self._fitting_zoom = None
        self.view = view
        self.show(self.grid.subject)
        self._reveal()

    def point_at(self, node: str | None, pod: str | None) -> None:
        """Posts no message."""
        if self._terrain and (node, pod) != self._target:
            self._target = (node, pod)
            self._cursor = self._terrain.find(node, pod)
            self._reveal()

    def fit(self) -> None:
        if self._terrain:
            self._fitting_zoom = None
            self.show(self.grid.subject)
            self._reveal()

    def on_focus(self) -> None:
        self._reveal()

    def on_blur(self) -> None:
        self.repaint()

    def paint(self, picture: Line, width: int) -> Strip:
        return strip_of(picture, self, width)

    def picture(self, y: int, width: int) -> Line:
        if self._terrain is None:
            return ()
        index, cursor = self._row_at(y), self._cursor
        line = self._terrain.row(index).spans
        if cursor and cursor.y == index and (self.has_focus or self.grid.subject.overlay):
            line = highlighted(line, cursor.spot.x, cursor.spot.x + cursor.spot.width)
        return line

    def on_click(self, event: events.Click) -> None:
        if self._terrain and (offset := event.get_content_offset(self)):
            self._move(self._terrain.at(offset.x, self._row_at(offset.y)), chosen=True)

    def action_vertically(self, rows: int) -> None:
        if self._terrain:
            x, y = (self._cursor.spot.x, self._cursor.y + rows) if self._cursor else (0, 0)
            step = 1 if rows > 0 or not self._cursor else -1
            self._move(self._terrain.nearest(x, y, step) or self._terrain.nearest(x, y, -step))

    def action_page(self, pages: int) -> None:
        self.action_vertically(pages * max(1, self.content_region.height - 2))

    def action_edge(self, inwards: int) -> None:
        self.action_vertically(-inwards * (self.grid.height + 1))

    def action_sideways(self, step: int) -> None:
        if self._terrain and self._cursor:
            self._move(self._terrain.sideways(self._cursor, step))
        else:
            self.action_vertically(1)

    def action_choose(self) -> None:
        self._move(self._cursor, chosen=True)

    def _move(self, cursor: Cursor | None, *, chosen: bool = False) -> None:
        if cursor and (chosen or cursor != self._cursor):
            spot = cursor.spot
            self._cursor, self._target = cursor, (spot.node, spot.pod.key if spot.pod else None)
            self._reveal()
            self.post_message(self.Pointed(spot, chosen))

    def _row_at(self, y: int) -> int:
        grid, top = self.grid, self.scroll_offset.y
        if y == self.content_region.height - 1:
            return grid.height
        headings = grid.headings_over(top)
        if (
            y < len(headings)
            and headings.start < top
            and grid.headings_over(top + y + 1) == headings
        ):
            return headings[y]
        return top + y if top + y < grid.height else -1

    def _reveal(self) -> None:
        self.repaint()
        if self.size and self._cursor and self._cursor.y < self.grid.height:
            # Clear of the headings, and with the node's name and the tray.
            above = len(self.grid.headings_over(self._cursor.y)) + 1
            region = Region(0, max(0, self._cursor.y - above), 1, min(above, self._cursor.y) + 2)
            self.scroll_to_region(region, animate=False, force=True, immediate=True, x_axis=False)

    def _label(self, subject: Subject) -> None:
        view, group = self.view, subject.group
        notes = (
            f"{len(group.members)} workloads under one spread, skew {group.skew}" if group else "",
            f"where {subject.overlay.pod.name} fits" if subject.overlay else "",
            f"by {view.order}" if view.order is not Order.NAME else "",
            "no DaemonSets" * view.hide_daemons,
            "folded" * view.fold,
            "only its nodes" * view.only_relevant,
        )
        self.set_titles(plain(self.grid.key), plain(" · ".join(filter(None, notes))))
