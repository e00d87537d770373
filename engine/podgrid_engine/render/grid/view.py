"""What a grid shows, and how closely."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from enum import IntEnum, StrEnum
from functools import lru_cache
from itertools import tee
from typing import NamedTuple

from msgspec import Struct

from podgrid_engine.explain.explanation import Explanation
from podgrid_engine.model.pod import Pod
from podgrid_engine.render.grid.legend import DAEMON, Legend
from podgrid_engine.render.spans import Line, Span, Tone
from podgrid_engine.simulation.moves import Moves, moves_between
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.simulation.spread_groups import SpreadGroup, spread_groups
from podgrid_engine.support.lazy import lazy

# They stay the same while the selection changes.
_moves_between = lru_cache(maxsize=1)(moves_between)


class Zoom(IntEnum):
    NAMES = 0
    PODS = 1
    NODES = 2
    TOTALS = 3

    def stepped(self, by: int) -> "Zoom":
        """Zooming out comes round again, so that one key reaches every level."""
        return Zoom(max(self + by, 0) % len(Zoom))


class Order(StrEnum):
    NAME = "name"
    LOAD = "load"
    SELECTION = "the selected workload's pods"


class View(Struct, frozen=True):
    # The node label whose values are the columns; None for the zone.
    key: str | None = None
    # None for the closest that fits.
    zoom: Zoom | None = None
    order: Order = Order.NAME
    # Whether the pods of DaemonSets show. Those of a selected one always do.
    daemon_sets: bool = False
    # Nodes of one size with the same workloads on them show as one.
    fold: bool = False
    # Only the nodes that hold the selected workload, or that it has just left.
    only_relevant: bool = False


class PodStyle(NamedTuple):
    """How a pod is drawn."""

    # Those that matter most sort first.
    rank: str
    # What has happened to it.
    sign: Span
    glyph: Span
    # Those two, in as few spans as can be.
    spans: Line
    left: bool


class GridInput(Struct, frozen=True, eq=False, dict=True):
    placement: Placement
    legend: Legend
    # The placement whose differences from this one are marked.
    earlier: Placement | None = None
    selected: str | None = None
    # With no workload selected, the pods of other namespaces fade.
    namespace: str | None = None
    # Shades each node by whether, and how well, one pod fits there.
    overlay: Explanation | None = None
    # Whether the moves of other workloads than the selected one go unmarked.
    only_own_moves: bool = False

    @lazy
    def looks(self) -> Sequence[dict[Hashable, PodStyle]]:
        """Memos, for pods that are there and that have left: a revision's replicas look alike."""
        return {}, {}

    @lazy
    def moves(self) -> Moves:
        moves = _moves_between(self.earlier, self.placement) if self.earlier else Moves()
        if not self.only_own_moves:
            return moves
        left = {node: list(filter(self.stands_out, pods)) for node, pods in moves.left.items()}
        arrived = frozenset(filter(self.stands_out, moves.arrived))
        return Moves(arrived, {node: pods for node, pods in left.items() if pods})

    @lazy
    def group(self) -> SpreadGroup | None:
        """Where the selected workload's spread counts other workloads' pods too."""
        groups = spread_groups(self.placement, self.selected) if self.selected else []
        return next(iter(groups), None)

    @lazy
    def counted(self) -> frozenset[str]:
        """The workloads whose pods the headings count; none stands for all."""
        return frozenset(filter(None, (self.selected, *(self.group.members if self.group else ()))))

    @lazy
    def glyph(self) -> Span:
        """What stands for one of the selected workload's pods."""
        glyph = self.legend.get(self.selected or "", DAEMON)
        # A letter would not stand out among the names of the nodes.
        if glyph is DAEMON or glyph.text.isalpha():
            return Span("●", Tone.ACCENT if glyph is DAEMON else glyph.tone)
        return glyph

    def stands_out(self, pod: Pod) -> bool:
        if self.selected:
            return pod.workload in self.counted
        return self.namespace in (None, pod.namespace)


class Spot(NamedTuple):
    """Part of a row that the cursor can rest on: a node, a pod on a node, or an unplaced pod."""

    x: int
    width: int
    node: str | None
    pod: Pod | None = None


class Row:
    def __init__(self, spans: Line, spots: Iterable[Spot] = ()) -> None:
        """`spots` is read only if the cursor asks, which for most rows it never does."""
        self.spans, self._spots = spans, spots

    @lazy
    def spots(self) -> tuple[Spot, ...]:
        return tuple(self.each_spot())

    def each_spot(self) -> Iterator[Spot]:
        """For a search that may stop early. Naming the pod behind each dot takes the longest."""
        self._spots, spots = tee(self._spots)
        return spots
