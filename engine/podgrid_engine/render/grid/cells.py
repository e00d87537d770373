"""Nodes with their pods, at the two closest zooms. Only the rows that are asked for are made."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Protocol

import numpy as np

from podgrid_engine.cluster.short_names import cut, node_names, short_pod_name
from podgrid_engine.model.pod import Pod
from podgrid_engine.render.grid import marks
from podgrid_engine.render.grid.columns import Columns
from podgrid_engine.render.grid.legend import DAEMON
from podgrid_engine.render.grid.view import PodStyle, Row, Spot
from podgrid_engine.render.spans import Line, Span, Tone, compacted, fitted, span, width_of
from podgrid_engine.scheduler.nodes import Numbers, Positions
from podgrid_engine.support.lazy import lazy
from podgrid_engine.support.text import shortened

_BAR = 5
_NARROW_BAR = 3
_MOST_GLYPH_ROWS = 4
_DOWN = Span("✗ down", Tone.BAD)
_MORE, _NOTHING = Span("…", Tone.FAINT), Span("")
# Beside a node's name there must be room for a narrow bar and a few pods.
LEAST_BESIDE_NAME = 1 + _NARROW_BAR + 6

# Pods, each after how it is drawn.
_Styled = Sequence[tuple[PodStyle, Pod]]


class Style(Protocol):
    """A way to draw some nodes, one beneath or after another, in a column of a given width."""

    def height(self, shown: Positions) -> int: ...

    def row(self, shown: Positions, y: int) -> Row: ...

    def rows_of(self, shown: Positions, index: int) -> range:
        """The rows that show the node `shown[index]`."""


class _NodeByNode:
    """Gives each node rows of its own."""

    def __init__(self, columns: Columns, width: int) -> None:
        self._columns, self._subject, self._width = columns, columns.subject, width
        self._nodes = columns.subject.placement.nodes
        self._names = node_names(self._nodes)
        self._any_down = marks.any_down(self._nodes)
        self._cells: dict[int, list[Row]] = {}
        # By the identity of some shown nodes: those nodes, and the row at which each one begins.
        self._tops: dict[int, tuple[Positions, list[int]]] = {}

    def height(self, shown: Positions) -> int:
        return self._tops_of(shown)[-1]

    def row(self, shown: Positions, y: int) -> Row:
        tops = self._tops_of(shown)
        position = int(shown[index := bisect_right(tops, y) - 1])
        if position not in self._cells:
            self._cells[position] = list(self._cell(position))
        rows, offset = self._cells[position], y - tops[index]
        return rows[offset] if offset < len(rows) else Row([])

    def rows_of(self, shown: Positions, index: int) -> range:
        return range(*self._tops_of(shown)[index : index + 2])

    def _tops_of(self, shown: Positions) -> list[int]:
        if id(shown) not in self._tops:
            self._tops[id(shown)] = shown, [0, *np.cumsum(self._heights[shown]).tolist()]
        return self._tops[id(shown)][1]

    @lazy
    def _heights(self) -> Numbers:
        return self._measure()

    def _measure(self) -> Numbers:
        raise NotImplementedError

    def _cell(self, position: int) -> Iterator[Row]:
        raise NotImplementedError

    def _label(self, position: int, width: int, bar: int, field: int) -> Line:
        """The node's name and signs, then how full it is or how a pod would fare there.

        The bar has `bar` cells, at the start of the last `field` characters.
        """
        subject, node = self._subject, self._nodes[position]
        signs = tuple(self._columns.signs(position))
        gauge = marks.fill_bar(float(self._columns.load[position]), bar)
        if subject.overlay:
            gauge = (marks.fit_mark(subject.overlay, node),)
        elif self._any_down and marks.is_down(node):
            gauge = (_DOWN if field >= len(_DOWN.text) or width > 3 * _BAR else marks.LOST,)
        names, tone = self._names, self._columns.tone(position)
        return _label(names.short[position], tone, signs, gauge, width, field, names.longest)

    def _cause(self, position: int) -> Row:
        cause = self._nodes.planned[self._nodes.names[position]]
        # A pod's name ends in a hash, and its start tells whose pod it is.
        note = f" for {shortened(cause, self._width - 5, tail=0)}" if cause else " planned"
        return Row([span(note, Tone.ACCENT)])


def _residents(columns: Columns, node: str) -> _Styled:
    """The pods that a node shows, with those that have just left it, in the order drawn."""
    return _in_order(columns, node, columns.subject.placement.pods_on(node))


def _in_order(columns: Columns, node: str, present: Sequence[Pod]) -> _Styled:
    subject = columns.subject
    pods = list(columns.shown_of(present))
    looks = marks.looks_of(subject, pods) if pods else []
    if left := columns.shown_of(subject.moves.left.get(node, ())):
        pods += left
        looks += marks.looks_of(subject, left, left=True)
    pairs = zip(looks, pods, strict=True)
    return sorted(pairs, key=lambda each: (each[0].rank, each[1].ordinal, each[1].name))


def _notable(columns: Columns, node: str) -> _Styled:
    """With a workload selected, the pods that are drawn one by one and not as mere dots.

    Nearly every pod on the screen is a dot, so a frame does not ask how those look.
    """
    pods = columns.notable_on(node)
    return _in_order(columns, node, pods) if pods or node in columns.subject.moves.left else []


def _row_spots(
    columns: Columns,
    node: str,
    label: int,
    x: int,
    glyphs: Sequence[Line],
    pods: _Styled,
    dots: slice,
) -> Iterator[Spot]:
    """Those of a row with a `label` of some width, then from `x` on `glyphs` and some `dots`.

    The glyphs stand for the first `pods`.

    It is no method, since a style keeps its rows. In such a cycle, each frame would keep its
    placements alive until the cycle collector next ran.
    """
    if label:
        yield Spot(0, label, node)
    for drawn, (look, pod) in zip(glyphs, pods, strict=False):
        x += width_of(drawn)
        if not look.left:
            yield Spot(x - 1, 1, node, pod)
    if dots.stop > dots.start:
        notable = {pod for _, pod in _notable(columns, node)}
        others = [pod for _, pod in _residents(columns, node) if pod not in notable]
        yield from (Spot(at, 1, node, pod) for at, pod in enumerate(others[dots], x))


@lru_cache(maxsize=2048)
def _label(
    name: str, tone: Tone | int, signs: Line, gauge: Line, width: int, field: int, longest: int
) -> Line:
    """Most nodes look the same from one frame to the next, so their labels are remembered."""
    if (gap := field - width_of(gauge)) > 0:
        gauge = (*gauge, Span(" " * gap))
    room = max(1, width - width_of(gauge) - width_of(signs))
    # A name may take the blank after it, if it would otherwise have to be cut.
    named = [span(cut(name, max(room - 1, min(room, longest))), tone), *signs]
    return (*fitted(named, room + width_of(signs)), *gauge)


@lru_cache(maxsize=2048)
def _with_dots(label: Line, dots: int, room: int) -> tuple[Line, int]:
    """A node's only row, and the number of dots that fit on it."""
    count, more = _dots_that_fit(dots, room, is_last=True)
    return compacted([*label, marks.BLANK, Span(DAEMON.text * count, Tone.FAINT), more]), count


def _dots_that_fit(dots: int, room: int, *, is_last: bool) -> tuple[int, Span]:
    is_cut = is_last and dots > room
    return min(dots, room) - is_cut, _MORE if is_cut else _NOTHING


class PodNames(_NodeByNode):
    """A line for each node, and beneath it a line for each of its pods."""

    def _measure(self) -> Numbers:
        return 1 + self._columns.slots + marks.with_conditions(self._nodes)

    def _cell(self, position: int) -> Iterator[Row]:
        node, bar = self._nodes[position], _BAR if self._width > 3 * _BAR else _NARROW_BAR
        yield Row(self._label(position, self._width, bar, bar), (Spot(0, self._width, node.name),))
        if node.planned:
            yield self._cause(position)
        elif found := marks.own_conditions(self._nodes, position):
            yield Row([span(f" {', '.join(words for _, words in found)}", Tone.WARNING)])
        for look, pod in _residents(self._columns, node.name):
            tone = look.glyph.tone if self._subject.selected or look.left else Tone.PLAIN
            if look.glyph.tone in (Tone.FAINT, Tone.MUTED):
                tone = Tone.MUTED
            room = self._width - 3
            name = pod.name if len(pod.name) <= room else cut(short_pod_name(pod), room)
            spots = () if look.left else (Spot(0, self._width, node.name, pod),)
            yield Row([*look.spans, span(f" {name}", tone)], spots)


class PodGlyphs(_NodeByNode):
    """A line for each node, with a glyph for each pod. A crowded node gets a few more lines."""

    def __init__(self, columns: Columns, width: int) -> None:
        super().__init__(columns, width)
        name = min(node_names(self._nodes).longest + columns.sign_width, width - LEAST_BESIDE_NAME)
        is_roomy = width - name >= LEAST_BESIDE_NAME + _BAR or bool(self._subject.overlay)
        self._bar = _BAR if is_roomy else _NARROW_BAR
        self._field = len(_DOWN.text) if self._any_down else self._bar
        self._indent = min(width, max(name, 1) + 1 + self._field)
        # With a workload selected the other pods are mere dots, which need no gaps.
        self._packed = bool(self._subject.selected)
        self._room = width - self._indent - self._packed

    def _measure(self) -> Numbers:
        return self._glyph_rows + self._nodes.mask_of(self._nodes.planned)

    @lazy
    def _glyph_rows(self) -> Numbers:
        pods = self._columns.selected if self._packed else self._columns.slots
        return np.clip(-(-pods // max(1, self._room // 2)), 1, _MOST_GLYPH_ROWS)

    def _cell(self, position: int) -> Iterator[Row]:
        node, last = self._nodes[position], int(self._glyph_rows[position]) - 1
        rest, dots = self._glyphs_and_dots(position)
        if self._packed and self._room > 0 and not (rest or last or node.planned):
            # Most nodes are like this, and look the same whichever workload is selected.
            label = self._label(position, self._indent, self._bar, self._field)
            line, count = _with_dots(label, dots, self._room)
            yield Row(line, self._spots(node.name, 0, (), (), slice(0, count)))
            return
        dots_drawn = 0
        for y in range(last + 1):
            spans = [*self._label(position, self._indent, self._bar, self._field)] if y == 0 else []
            spans.append(Span(" " * (self._indent * bool(y) + self._packed)))
            glyphs, count, more = self._fitting(rest, dots - dots_drawn, is_last=y == last)
            for drawn in glyphs:
                spans += drawn
            spans += Span(DAEMON.text * count, Tone.FAINT), more
            own = slice(dots_drawn, dots_drawn + count)
            yield Row(compacted(spans), self._spots(node.name, y, glyphs, rest, own))
            rest, dots_drawn = rest[len(glyphs) :], dots_drawn + count
        if node.planned:
            yield self._cause(position)

    def _glyphs_and_dots(self, position: int) -> tuple[_Styled, int]:
        """The pods that are drawn one by one, and the number of mere dots that follow them."""
        node = self._nodes.names[position]
        if not self._packed:
            return _residents(self._columns, node), 0
        glyphs = _notable(self._columns, node)
        return glyphs, int(self._columns.slots[position]) - len(glyphs)

    def _spots(
        self, node: str, y: int, glyphs: Sequence[Line], pods: _Styled, dots: slice
    ) -> Iterator[Spot]:
        label, x = 0 if y else self._indent, self._indent + self._packed
        return _row_spots(self._columns, node, label, x, glyphs, pods, dots)

    def _fitting(self, pods: _Styled, dots: int, *, is_last: bool) -> tuple[list[Line], int, Span]:
        """As many glyphs and dots as a row holds, and on the last row a mark for the rest."""
        glyphs: list[Line] = []
        free = self._room
        for look, _ in pods:
            is_bare = self._packed and look.sign is marks.BLANK
            if free < 2 - is_bare:
                break
            free -= 2 - is_bare
            glyphs.append((look.glyph,) if is_bare else look.spans)
        if len(glyphs) == len(pods) and free > 0:
            return glyphs, *_dots_that_fit(dots, free, is_last=is_last)

        def stands_out(index: int) -> bool:
            return index < len(pods) and self._subject.stands_out(pods[index][1])

        while is_last and (missing := len(pods) + dots - len(glyphs)):
            more = Span(f" +{missing}", Tone.MUTED)
            if self._packed and not stands_out(len(glyphs)):
                more = _MORE
                # One of the selected workload's pods matters more than this mark.
                if not free and glyphs and stands_out(len(glyphs) - 1):
                    break
            if len(more.text) <= free or not glyphs:
                return glyphs, 0, more
            free += width_of(glyphs.pop())
        return glyphs, 0, _NOTHING
