"""Many nodes to a row, at the zooms that draw only the selected workload's pods."""

import numpy as np

from podgrid_engine.cluster.short_names import cut, node_names
from podgrid_engine.model.quantity import format_amount
from podgrid_engine.render.grid import marks
from podgrid_engine.render.grid.columns import Columns
from podgrid_engine.render.grid.view import Row, Spot
from podgrid_engine.render.spans import Span, Tone, compacted, fitted, span, width_of
from podgrid_engine.scheduler.nodes import Positions
from podgrid_engine.support.lazy import lazy
from podgrid_engine.support.text import counted

_BAR = 5
# After a node's name there is room for at least a blank and a glyph.
LEAST_AFTER_NAME = 2
# Nodes stand no closer than this to each other, even where more would fit.
_ROOMY = 5


class _SideBySide:
    def __init__(self, columns: Columns, per_row: int) -> None:
        self._columns, self._subject, self._per_row = columns, columns.subject, max(1, per_row)
        self._nodes = columns.subject.placement.nodes

    def height(self, shown: Positions) -> int:
        return -(-len(shown) // self._per_row)

    def rows_of(self, shown: Positions, index: int) -> range:
        return range(index // self._per_row, index // self._per_row + 1)

    def _in_row(self, shown: Positions, y: int) -> Positions:
        return shown[y * self._per_row : (y + 1) * self._per_row]

    @lazy
    def _reached(self) -> set[str]:
        subject = self._subject
        return {pod.node or "" for pod in subject.moves.arrived if subject.stands_out(pod)}

    def _news(self, position: int) -> Span | None:
        """The one sign that matters most, if anything has happened to a node."""
        subject, node = self._subject, self._nodes[position]
        if subject.overlay:
            fit = marks.fit_mark(subject.overlay, node)
            return Span(fit.text[0], Tone.FAINT if fit is marks.LOST else fit.tone)
        if marks.is_down(node):
            return marks.LOST
        if node.name in self._reached:
            return marks.ARRIVED
        if any(map(subject.stands_out, subject.moves.left.get(node.name, ()))):
            return marks.LEFT
        return None


class NodeTiles(_SideBySide):
    """Each node's name, then the selected workload's pods on it, or its load where that matters."""

    def __init__(self, columns: Columns, width: int) -> None:
        name = node_names(columns.subject.placement.nodes).longest + columns.fold_width
        roomy, tight = ((width + 1) // (name + after + 1) for after in (_ROOMY, LEAST_AFTER_NAME))
        super().__init__(columns, max(roomy, min(tight, 2)))
        self._width = (width + 1) // self._per_row - 1

    def row(self, shown: Positions, y: int) -> Row:
        spans, spots = [], []
        for index, position in enumerate(self._in_row(shown, y).tolist()):
            spans += [*[marks.BLANK] * bool(index), *fitted(self._tile(position), self._width)]
            spots.append(Spot(index * (self._width + 1), self._width, self._nodes.names[position]))
        return Row(spans, spots)

    def _tile(self, position: int) -> list[Span]:
        columns, glyph = self._columns, self._subject.glyph
        name = cut(node_names(self._nodes).short[position], max(1, self._width - LEAST_AFTER_NAME))
        room, count = self._width - len(name), int(columns.selected[position])
        sign = self._news(position) or (None if count else self._other_moves(position))
        news = [sign] if sign else []
        signs = columns.signs(position)
        every = [glyph._replace(text=glyph.text * count)]
        tally = [glyph._replace(text=f"{glyph.text}{count}")] if count > 1 else every
        # A load beside every name would hide the selected workload's pods.
        is_full = columns.load[position] >= marks.NEARLY_FULL
        if not count and not news and (is_full or not self._subject.selected):
            every = tally = marks.load_levels(columns.load[position : position + 1])
        # The first that fits is drawn. In the end, only a colour tells what has happened.
        forms = (
            [*signs, marks.BLANK, *news, *every],
            [*signs, *news, *every],
            [*signs, *news, *tally],
            [*news, *(tally if count or not signs else signs)],
            [each._replace(tone=sign.tone) for each in tally] if sign and count else news,
            [glyph._replace(text=f"{glyph.text}#")] if count else (news or signs)[:1],
        )
        after = next((form for form in forms if 0 < width_of(form) <= room), forms[-1])
        return [span(name, columns.tone(position)), *after]

    def _other_moves(self, position: int) -> Span | None:
        """A quiet sign if pods of other workloads have come or gone, as they do in a drain."""
        name, subject, shown_of = self._nodes.names[position], self._subject, self._columns.shown_of
        came = [pod for pod in subject.placement.pods_on(name) if pod in subject.moves.arrived]
        for sign, pods in ((marks.ARRIVED, came), (marks.LEFT, subject.moves.left.get(name, ()))):
            if pods and shown_of(pods):
                return sign._replace(tone=Tone.MUTED)
        return None


class HeatMap(_SideBySide):
    """One character for each node: the selected workload where it has pods, else the load."""

    def row(self, shown: Positions, y: int) -> Row:
        positions, signs, marked = self._in_row(shown, y).tolist(), self._signs, self._marked
        spans = [(marked[at] and self._mark(at)) or signs[at] for at in positions]
        spots = (Spot(x, 1, self._nodes.names[at]) for x, at in enumerate(positions))
        return Row(compacted(spans), spots)

    @lazy
    def _signs(self) -> list[Span]:
        """For each node. To work them all out at once is quicker than row by row."""
        glyph, selected = self._subject.glyph, self._columns.selected
        tallies = [Span(sign, glyph.tone) for sign in (glyph.text, *"23456789#")]
        signs, own = marks.load_levels(self._columns.load), np.flatnonzero(selected)
        for at, count in zip(own.tolist(), selected[own].tolist(), strict=True):
            signs[at] = tallies[min(count, len(tallies)) - 1]
        return signs

    @lazy
    def _marked(self) -> list[bool]:
        """For each node, whether it may have a mark in place of its sign."""
        if self._subject.overlay:
            return [True] * len(self._nodes)
        moved = self._nodes.mask_of([*self._reached, *self._subject.moves.left])
        return list((moved | marks.out_of_service(self._nodes)).tolist())

    def _mark(self, position: int) -> Span | None:
        news, node = self._news(position), self._nodes[position]
        if self._columns.selected[position]:
            return None if news is marks.LEFT else news
        return news or (
            marks.conditions(node)[0][0] if node.planned or node.unschedulable else None
        )


class Totals:
    """Sums over all the nodes of a column."""

    def __init__(self, columns: Columns, width: int) -> None:
        self._state, self._width = columns.subject.placement.store.state, width

    def height(self, shown: Positions) -> int:
        return 4

    def rows_of(self, shown: Positions, index: int) -> range:
        return range(0)

    def row(self, shown: Positions, y: int) -> Row:
        state = self._state
        if y == 0:
            return Row([Span(counted(len(shown), "node"))])
        if y == 1:
            pods = int(state.pod_count[shown].sum())
            slots = int(state.nodes.allocatable("pods")[shown].sum())
            if pods >= marks.NEARLY_FULL * slots > 0:
                return Row([Span(f"{pods:,}/{slots:,} pods", Tone.WARNING)])
            return Row([Span(counted(pods, "pod"))])
        resource = "cpu" if y == 2 else "memory"
        capacity = sum(state.nodes.allocatable(resource)[shown].tolist())
        share = sum(state.requested(resource)[shown].tolist()) / max(capacity, 1)
        word = Span(f"{resource[:3]} ", Tone.MUTED)
        spans = [word, *marks.fill_bar(share, _BAR), Span(f" {share:.0%}")]
        size = Span(f" of {format_amount(resource, capacity)}", Tone.MUTED)
        return Row([*spans, size] if width_of([*spans, size]) <= self._width else spans)
