"""A scrolling widget that repaints only the lines that change. Painting is most of a key's cost."""

from typing import Generic, TypeVar

from textual.content import Content
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

Picture = TypeVar("Picture")


class LineView(ScrollView, Generic[Picture]):
    """Subclasses define `picture`, which is cheap and comparable, and `paint`."""

    ALLOW_SELECT = False

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self._painted: dict[int, Picture] = {}
        self._titles: object = None

    def picture(self, y: int, width: int) -> Picture:
        raise NotImplementedError

    def paint(self, picture: Picture, width: int) -> Strip:
        raise NotImplementedError

    def render_line(self, y: int) -> Strip:
        width = self.scrollable_content_region.width
        self._painted[y] = self.picture(y, width)
        return self.paint(self._painted[y], width)

    def repaint(self) -> None:
        width, height = self.scrollable_content_region.size
        stale = [y for y in range(height) if self.picture(y, width) != self._painted.get(y)]
        if stale:
            self.refresh(*(Region(0, y, width, 1) for y in stale))

    def set_height(self, lines: int) -> None:
        """A new height lays the whole screen out again, so all that fit count as the same."""
        self.virtual_size = Size(0, lines if lines > self.content_region.height else 0)

    def set_titles(self, title: Content, subtitle: Content) -> None:
        if self._titles != (titles := (title.plain, subtitle.plain)):
            self._titles, self.border_title, self.border_subtitle = titles, title, subtitle
