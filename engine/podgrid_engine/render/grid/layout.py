"""Columns side by side, crossed by the node groups. Too many columns go into several bands."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from podgrid_engine.cluster.node_grouping import grouping_of
from podgrid_engine.cluster.short_names import cut, node_names
from podgrid_engine.render.grid.cells import LEAST_BESIDE_NAME, PodGlyphs, PodNames, Style
from podgrid_engine.render.grid.columns import Column, Columns
from podgrid_engine.render.grid.overview import LEAST_AFTER_NAME, HeatMap, NodeTiles, Totals
from podgrid_engine.render.grid.sections import Section, by_group, lifted
from podgrid_engine.render.grid.view import GridInput, Row, Spot, View, Zoom
from podgrid_engine.render.spans import Span, Tone, fitted, span, width_of

_RULE = Span(" │ ", Tone.FAINT)
_NARROWEST = {Zoom.NAMES: 20, Zoom.PODS: 16, Zoom.NODES: 10, Zoom.TOTALS: 14}
_WIDEST = {Zoom.NAMES: 44, Zoom.PODS: 52, Zoom.NODES: 200, Zoom.TOTALS: 30}
# Scrolling through more screens than this is no way to see a cluster.
_MOST_SCREENS = 4
_USUAL_ZONES = 3


class Grid:
    def __init__(self, subject: GridInput, view: View, width: int, height: int) -> None:
        """`height` is how many rows are in view at once. The grid may have more.

        If the view leaves the zoom open, it is the closest that fits. If the selected workload's
        nodes would be out of view, they leave their groups and come first.
        """
        self.subject, self.width, self._room = subject, max(width, 1), height
        self._source = Columns(subject, view)
        self.key = self._source.key
        self._columns = self._source.build()
        self._most = max((column.count for column in self._columns), default=0)
        self._heading_height = 1 + any(column.cluster for column in self._columns)
        if view.zoom is not None:
            self._arrange(view.zoom)
        elif not any(map(self._fits, (Zoom.NAMES, Zoom.PODS))):
            self._arrange(Zoom.NODES)
        if self._hides_selection():
            self._arrange(self.zoom, lift=True)

    def row(self, y: int) -> Row:
        if not 0 <= y < self.height:
            return Row([])
        if y not in self._rows:
            self._rows[y] = self._new_row(y)
        return self._rows[y]

    def rows(self) -> Iterator[Row]:
        return map(self.row, range(self.height))

    def headings_over(self, y: int) -> range:
        """The rows that head the band which `y` is in."""
        top = self._tops[bisect_right(self._tops, y) - 1]
        return range(top, top + self._heading_height) if y < self.height else range(0)

    def column_at(self, x: int) -> int:
        return x // (self._column_width + len(_RULE.text))

    def find(self, node: str, pod: str | None = None) -> tuple[int, Spot] | None:
        """The row and spot of a pod, given by key; of its node if the pod is not shown."""
        position, found = self.subject.placement.nodes.position.get(node), None
        for y, x, part in () if position is None else self._parts_of(position):
            for spot in part.each_spot():
                exact = spot.pod.key == pod if spot.pod else not pod
                if spot.node == node and (exact or not found):
                    found = y, spot._replace(x=x + spot.x)
                    if exact:
                        return found
        return found

    def _parts_of(self, position: int) -> Iterator[tuple[int, int, Row]]:
        """The rows of one column that show a node, each after its y and its x in the grid."""
        index = next((n for n, each in enumerate(self._columns) if position in each.shown), None)
        for top, section in zip(self._section_tops, self._sections, strict=True):
            if index is not None and (shown := section.shown.get(index)) is not None:
                x = index % self._across * (self._column_width + len(_RULE.text))
                for at in np.flatnonzero(shown == position).tolist():
                    for y in section.style.rows_of(shown, at):
                        yield top + section.line_height + y, x, section.style.row(shown, y)

    def _fits(self, zoom: Zoom) -> bool:
        """Arranges the grid at this zoom, unless the number of nodes alone rules that out."""
        # Without a selection, a zoom that is farther out would show no pod at all.
        scrolls = zoom is Zoom.PODS and not self.subject.selected
        room = self._room * (_MOST_SCREENS if scrolls else 1)
        if len(self.subject.placement.nodes) > room * self.width // _NARROWEST[zoom]:
            return False
        self._arrange(zoom)
        # A selected workload's three zones stay side by side, where their counts compare.
        may_wrap = zoom is Zoom.PODS and (scrolls or len(self._columns) > _USUAL_ZONES)
        return self.height <= room and (may_wrap or self._across >= len(self._columns))

    def _hides_selection(self) -> bool:
        own = self._source.relevant
        if self.height <= self._room or self.zoom is Zoom.TOTALS or not self.subject.selected:
            return False
        for top, section in zip(self._section_tops[::-1], self._sections[::-1], strict=True):
            ends = [
                section.style.rows_of(shown, int(found[-1])).stop
                for shown in section.shown.values()
                if len(found := np.flatnonzero(own[shown]))
            ]
            if ends:
                return top + section.line_height + max(ends) > self._room and not own.all()
        return False

    def _arrange(self, zoom: Zoom, *, lift: bool = False) -> None:
        self.zoom, count, gap = zoom, len(self._columns), len(_RULE.text)
        fitting = max(1, (self.width + gap) // (self._narrowest() + gap))
        bands = max(1, -(-count // fitting))
        self._across = max(1, -(-count // bands))
        self._column_width = min((self.width + gap) // self._across - gap, _WIDEST[zoom])
        self._sections: list[Section] = []
        self._section_tops: list[int] = []
        self._tops, style = [0], self._style()
        for band in range(bands if count else 0):
            y = self._tops[-1] + self._heading_height
            for section in self._sections_of(band, style, lift=lift):
                self._sections.append(section)
                self._section_tops.append(y)
                y += section.height
            self._tops.append(y + 1)
        self.height = max(self._tops[-1] - 1, 0)
        self._rows: dict[int, Row] = {}

    def _narrowest(self) -> int:
        """No column is so narrow that two nodes would print alike."""
        least = _NARROWEST[self.zoom]
        if self.zoom is Zoom.TOTALS or (self.zoom is Zoom.NODES and not self._has_room_for_names()):
            return least
        beside = LEAST_AFTER_NAME if self.zoom is Zoom.NODES else LEAST_BESIDE_NAME
        return max(least, node_names(self.subject.placement.nodes).least_width + beside)

    def _has_room_for_names(self) -> bool:
        room = _MOST_SCREENS * self._room * self.width // _NARROWEST[Zoom.PODS]
        return len(self.subject.placement.nodes) <= room

    def _style(self) -> Style:
        source, width = self._source, self._column_width
        if self.zoom is Zoom.NODES:
            return (NodeTiles if self._has_room_for_names() else HeatMap)(source, width)
        if self.zoom is Zoom.TOTALS:
            return Totals(source, width)
        return (PodNames if self.zoom is Zoom.NAMES else PodGlyphs)(source, width)

    def _sections_of(self, band: int, style: Style, *, lift: bool) -> list[Section]:
        columns = {n: self._columns[n] for n in self._band(band) if len(self._columns[n].members)}
        if self.zoom is Zoom.TOTALS:
            return [Section((), {n: each.members for n, each in columns.items()}, style)]
        grouping, own = grouping_of(self.subject.placement.nodes), self._source.relevant
        shown, first = {n: each.shown for n, each in columns.items()}, []
        if lift and (section := lifted(grouping, shown, own, style)):
            first = [self._fitted_to_view(section)]
            shown = {n: each[~own[each]] for n, each in shown.items()}
        return [*first, *by_group(grouping, shown, style)] or [Section((), {}, style)]

    def _fitted_to_view(self, section: Section) -> Section:
        """The selected workload's nodes by name if they all fit so, and else as a heat map."""
        if self.zoom is not Zoom.NODES:
            return section
        named = replace(section, style=NodeTiles(self._source, self._column_width))
        for each in (named, replace(named, groups=())):
            if self._heading_height + each.height <= self._room:
                return each
        return replace(section, style=HeatMap(self._source, self._column_width))

    def _band(self, band: int) -> range:
        return range(band * self._across, min((band + 1) * self._across, len(self._columns)))

    def _new_row(self, y: int) -> Row:
        band = bisect_right(self._tops, y) - 1
        indexes, depth = self._band(band), y - self._tops[band] - self._heading_height
        if y == self._tops[band + 1] - 1:
            return Row([])
        if depth == -1:
            return self._joined([Row(self._heading(self._columns[n])) for n in indexes])
        if depth == -2:
            return self._joined([Row(self._cluster_heading(n)) for n in indexes])
        at = bisect_right(self._section_tops, y) - 1
        section = self._sections[at]
        row = y - self._section_tops[at] - section.line_height
        if row < 0:
            gap = len(_RULE.text)
            return Row(section.line(len(indexes) * (self._column_width + gap) - gap))
        is_first = row == 0 and depth == section.line_height
        return self._joined([self._part(section, n, row, is_first=is_first) for n in indexes])

    def _part(self, section: Section, index: int, y: int, *, is_first: bool) -> Row:
        shown = section.shown.get(index)
        if shown is not None and y < section.style.height(shown):
            return section.style.row(shown, y)
        is_empty = is_first and not len(self._columns[index].members)
        return Row([Span("no nodes yet", Tone.MUTED)] if is_empty else [])

    def _joined(self, parts: Sequence[Row]) -> Row:
        spans: list[Span] = []
        for index, part in enumerate(parts):
            spans += [_RULE] * bool(index) + fitted(part.spans, self._column_width)
        step = self._column_width + len(_RULE.text)
        spots = (
            spot._replace(x=at * step + spot.x)
            for at, part in enumerate(parts)
            for spot in part.spots
        )
        return Row(spans, spots)

    def _cluster_heading(self, index: int) -> list[Span]:
        cluster = self._columns[index].cluster
        continues = index % self._across and self._columns[index - 1].cluster == cluster
        return [] if continues else [span(f"⎈ {cluster or 'source'}", Tone.ACCENT)]

    def _heading(self, column: Column) -> list[Span]:
        """The label's value and the count of pods, with a glyph for each if there is room."""
        count = [Span(f"{column.count:,}", Tone.STRONG if column.count else Tone.MUTED)]
        if column.earlier_count not in (None, column.count):
            count = [
                Span(f"{column.earlier_count:,}→", Tone.MUTED),
                Span(f"{column.count:,}", Tone.ACCENT),
            ]
        room = max(1, self._column_width - width_of(count) - 1)
        if self.subject.selected and column.count:
            glyph, spare = self.subject.glyph, room - len(column.title)
            # The columns have their glyphs all together or not at all, so that they compare.
            size = column.count if self._most < spare else 0
            count = [glyph._replace(text=glyph.text * size + " " * bool(size)), *count]
        faded = column.unlabelled or not len(column.members)
        title = span(cut(column.title, room), Tone.MUTED if faded else Tone.STRONG)
        return [*fitted([title], max(1, self._column_width - width_of(count))), *count]
