"""Moving about the grid. The tray counts as one more row, beneath the others."""

from collections import Counter
from typing import NamedTuple

from msgspec import Struct

from podgrid_engine.cluster.short_names import short_pod_name
from podgrid_engine.model.pod import PodState
from podgrid_engine.render.grid.layout import Grid
from podgrid_engine.render.grid.marks import looks_of
from podgrid_engine.render.grid.view import GridInput, Row, Spot
from podgrid_engine.render.spans import Span, Tone, span, width_of

# How far to look for a spot in the same column before taking one in another.
_REACH = 6
_MOST_NAMED = 3


class Cursor(NamedTuple):
    y: int
    spot: Spot


class CursorArea(Struct, frozen=True):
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


def tray(subject: GridInput, width: int) -> Row:
    placement = subject.placement
    states = Counter(pod.state for pod in placement.unplaced)
    pending, waiting = states[PodState.PENDING], states[PodState.WAITING]
    spans = [
        Span(f"Pending: {pending:,}", Tone.BAD) if pending else Span("Pending: none", Tone.MUTED)
    ]
    if waiting:
        spans.append(Span(f"  waiting: {waiting:,}", Tone.WARNING))
    if placement.strays:
        spans.append(Span(f"  on absent nodes: {len(placement.strays):,}", Tone.MUTED))
    pods = sorted((*placement.unplaced, *placement.strays), key=lambda p: not subject.stands_out(p))
    spans.append(Span(" "))
    x, spots = width_of(spans), []
    shown = pods[: max(0, (width - x - 1) // 2)]
    for pod, look in zip(shown, looks_of(subject, shown), strict=True):
        spans += look.spans
        spots.append(Spot(x + 1, 1, None, pod))
        x += 2
    rest = "…" * (len(spots) < len(pods))
    if 0 < len(pods) <= _MOST_NAMED:
        names = f" {', '.join(map(short_pod_name, pods))}"
        rest = names if x + len(names) <= width else rest
    return Row([*spans, span(rest, Tone.MUTED)], tuple(spots))
