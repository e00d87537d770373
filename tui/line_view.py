"""A scrolling widget that repaints only the lines that change. Painting is most of a key's cost."""

from typing import Generic, TypeVar

from textual.content import Content
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

Picture = TypeVar("Picture")


class LineView(ScrollView, Generic[Picture]):
    """Subclasses define `picture`, which is cheap and comparable, and `paint`."""

    # The scroll bar always has its column, and is blank while everything fits.
    DEFAULT_CSS = "LineView { overflow: hidden scroll; scrollbar-size-vertical: 1; }"
    ALLOW_SELECT = False

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self._painted: dict[int, Picture] = {}
        self._titles: object = None
        self._fitted: Size | None = None

    def picture(self, y: int, width: int) -> Picture:
        raise NotImplementedError

    def paint(self, picture: Picture, width: int) -> Strip:
        raise NotImplementedError

    def fit(self) -> None:
        """Called once for each new size."""

    def on_resize(self) -> None:
        if self._fitted != self.size:
            self._fitted = self.size
            self.fit()

    def render_lines(self, crop: Region) -> list[Strip]:
        # The frame at a new size is painted before the Resize event arrives.
        LineView.on_resize(self)
        return super().render_lines(crop)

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
        """Assigning `virtual_size` would lay out the whole screen, and so repaint it."""
        self.set_reactive(LineView.virtual_size, Size(0, lines))
        if self.is_mounted:
            self.vertical_scrollbar.window_virtual_size = lines
            self.scroll_y = self.validate_scroll_y(self.scroll_y)
            self.scroll_target_y = self.validate_scroll_target_y(self.scroll_target_y)

    def set_titles(self, title: Content, subtitle: Content) -> None:
        if self._titles != (titles := (title.plain, subtitle.plain)):
            self._titles, self.border_title, self.border_subtitle = titles, title, subtitle
