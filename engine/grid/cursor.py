"""Moving about the grid. The tray counts as one more row, beneath the others."""

from dataclasses import dataclass
from typing import NamedTuple

from podgrid.engine.grid.layout import Grid
from podgrid.engine.grid.view import Row, Spot

# How far to look for a spot in the same column before taking one in another.
_REACH = 6


class Cursor(NamedTuple):
    y: int
    spot: Spot


@dataclass(frozen=True)
class Terrain:
    grid: Grid
    tray: Row

    def row(self, y: int) -> Row:
        return self.tray if y == self.grid.height else self.grid.row(y)

    def find(self, node: str | None, pod: str | None) -> Cursor | None:
        for spot in self.tray.spots:
            if spot.pod and spot.pod.key == pod:
                return Cursor(self.grid.height, spot)
        found = self.grid.find(node, pod) if node else None
        return Cursor(*found) if found else None

    def at(self, x: int, y: int) -> Cursor | None:
        spots = (spot for spot in self.row(y).spots if spot.x - 1 <= x < spot.x + spot.width)
        spot = max(spots, key=lambda spot: spot.x <= x, default=None)
        return Cursor(y, spot) if spot else None

    def sideways(self, cursor: Cursor, step: int) -> Cursor:
        for distance in sorted(range(-_REACH, _REACH + 1), key=abs):
            y, column = cursor.y + distance, self.grid.column_at(cursor.spot.x)
            spots = [
                spot
                for spot in self.row(y).spots
                if (spot.x - cursor.spot.x) * step > 0
                and not (distance and self.grid.column_at(spot.x) == column)
            ]
            if spots and not (distance and self.grid.height in (y, cursor.y)):
                return Cursor(y, spots[0 if step > 0 else -1])
        return cursor

    def nearest(self, x: int, y: int, step: int) -> Cursor | None:
        """The first spot from row `y` on, going up or down."""
        last, column, fallback = self.grid.height, self.grid.column_at(x), None
        for row in range(min(max(y, 0), last), last + 1 if step > 0 else -1, step):
            if fallback and abs(row - fallback.y) > _REACH:
                break
            spots = self.row(row).spots
            own = [spot for spot in spots if row == last or self.grid.column_at(spot.x) == column]
            if spot := min(own or spots, key=lambda spot: abs(spot.x - x), default=None):
                if own:
                    return Cursor(row, spot)
                fallback = fallback or Cursor(row, spot)
        return fallback
