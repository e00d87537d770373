"""The workloads, worst first or by namespace, and their filter."""

import operator
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress, filterfalse
from typing import NamedTuple

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.message import Message
from textual.widgets import Input

from podgrid_engine.analysis.verdicts import VerdictLevel
from podgrid_engine.render.grid.legend import Legend
from podgrid_engine.render.grid.search import matching
from podgrid_engine.render.spans import Line, Span, Tone, span
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.support.text import shortened
from podgrid_tui.canvas import Canvas
from podgrid_tui.line_list import LineList
from podgrid_tui.panels.workload_rows import (
    Fold,
    Heading,
    Row,
    WorstFirst,
    by_namespace,
    fold_line,
    opened,
    unfolded,
    workload_line,
)
from podgrid_tui.verdicts import UNDECIDED, Rank, Standing

# A DaemonSet or a Job has no verdict, but is not folded away while it lacks pods.
_LACKS_PODS: Rank = (VerdictLevel.STUCK.rank, 1, 0)
_LONGEST_REFUSED_NAME, _CUT_NAMESPACE = 22, 6


class Listing(NamedTuple):
    """What the list shows."""

    placement: Placement
    # Its order is that by namespace.
    legend: Legend
    standings: Mapping[str, Standing]
    # The placement that the standings are of. It is another during a preview or a replay.
    judged: Placement
    namespace: str | None


class _Workloads(LineList[Row]):
    MARK = "▸"
    BINDINGS = [
        Binding("enter", "try", "try it"),
        Binding("enter", "screen.focus('RulesPanel')", "rules"),
    ]

    class TryRequested(Message):
        """The user wants the best action for the selected workload."""

    listing: Listing
    is_by_namespace = False
    has_advice = False
    is_in_one_namespace = False
    # With their namespaces: the names that workloads of several kinds have.
    shared_names: frozenset[tuple[str, str]] = frozenset()
    # The names that occur in several namespaces.
    common_names: frozenset[str] = frozenset()

    def __init__(self) -> None:
        super().__init__()
        # A DaemonSet's row counts thousands of pods, so a row is kept until what it shows changes.
        self._rendered: dict[tuple[str, int], tuple[Sequence[object], Line]] = {}

    @property
    def workload(self) -> str | None:
        return self.current if isinstance(self.current, str) else None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "try" or self.has_advice

    def action_try(self) -> None:
        self.post_message(self.TryRequested())

    def move_to(self, index: int, direction: int = 1) -> None:
        row = self.rows[max(0, min(index, len(self.rows) - 1))]
        if isinstance(row, Heading) and direction < 0 < index < len(self.rows):
            row = self.rows[index - 1]
        if isinstance(row, Fold):
            member = row.members[0 if direction > 0 else -1]
            self.rows, self.cursor = opened(self.rows, row), None
            self.set_length(len(self.rows))
            index = self.rows.index(member)
        super().move_to(index, direction)

    def rows_to_reveal(self, cursor: int) -> range:
        """From the top, if that fits, so that refusals and the worst workloads show."""
        fits = cursor < self.room.height
        return range(cursor + 1) if fits else super().rows_to_reveal(cursor)

    def is_heading(self, row: Row) -> bool:
        return isinstance(row, Heading)

    def render_row(self, row: Row, width: int) -> Line:
        if isinstance(row, Heading):
            return row.line
        if isinstance(row, Fold):
            return fold_line(row)
        placement, standing = self.listing.placement, self.listing.standings.get(row)
        pods = placement.store.pods_of(row)
        # A preview or a replay shows another layout than the one that was judged.
        is_judged = pods is self.listing.judged.store.pods_of(row)
        found = standing.verdict if standing and is_judged else None
        sources = (
            *(self.listing.legend, placement.nodes, placement.workloads[row], pods, found),
            *(placement.unmade.get(row), placement.waiting.get(row), self.is_by_namespace),
        )
        kept = self._rendered.get((row, width))
        if not (kept and all(map(operator.is_, kept[0], sources))):
            line = workload_line(placement, row, found, self._names(row), width)
            kept = self._rendered[row, width] = sources, line
        return kept[1]

    def _names(self, id_: str) -> list[str]:
        """The ways to call a workload, the longest first."""
        workload = self.listing.placement.workloads[id_]
        namespace, name = workload.namespace, workload.title
        if (namespace, name) in self.shared_names:
            name = f"{name} {workload.kind}"
        is_evident = self.is_by_namespace or self.is_in_one_namespace
        if not is_evident:
            is_common = workload.title in self.common_names
            hint = f"{shortened(namespace, _CUT_NAMESPACE, tail=2)}/" * is_common
            return [f"{namespace}/{name}", hint + name]
        # Under the namespace's heading, a name need not repeat it.
        rest = name.removeprefix(f"{namespace}-")
        return [name] if rest == name else [name, f"…{rest}"]


class WorkloadsPanel(Canvas):
    FRAMED = True
    BINDINGS = [
        Binding("up", "move(-1)", show=False),
        Binding("down", "move(1)", show=False),
        Binding("escape", "clear", "clear filter"),
    ]
    TryRequested = _Workloads.TryRequested

    @dataclass
    class Picked(Message, bubble=False):
        workload: str

    def __init__(self) -> None:
        super().__init__()
        self._filter = Input(placeholder="name, namespace/ or key=value", compact=True)
        self._list = _Workloads()
        self._listing: Listing | None = None
        self._selected: str | None = None
        self._ranks: dict[str, Rank] = {}
        # The workloads that lack pods.
        self._lacking: set[str] = set()
        # Those that the filter lets through. None while they are listed by namespace.
        self._order: WorstFirst | None = None
        # The rows with every fold closed.
        self._folded: Sequence[Row] = ()

    def compose(self) -> ComposeResult:
        yield self._filter
        yield self._list

    @property
    def most_rows(self) -> int:
        """With the filter, every fold open, or a heading for each namespace."""
        workloads = self._list.listing.placement.workloads.values()
        refusals = self._list.listing.placement.cluster.refusals
        return 1 + len(workloads) + len(refusals) + len({each.namespace for each in workloads})

    def show(self, listing: Listing, selected: str | None) -> None:
        before, was_selected = self._listing, self._selected
        self._listing = self._list.listing = listing
        self._selected = selected
        is_new = not (
            before
            and listing.legend is before.legend
            and len(listing.placement.cluster.refusals) == len(before.placement.cluster.refusals)
        )
        if is_new:
            workloads = listing.placement.workloads.values()
            names = Counter((each.namespace, each.title) for each in workloads)
            self._list.shared_names = frozenset(name for name, count in names.items() if count > 1)
            titles = Counter(title for _, title in names)
            self._list.common_names = frozenset(name for name in titles if titles[name] > 1)
            self._list.is_in_one_namespace = len({namespace for namespace, _ in names}) == 1
        # The row that the cursor has left may have been held up.
        ids = {was_selected or ""} if selected != was_selected else set()
        if not before or listing.standings is not before.standings:
            ids |= _differing(before.standings if before else {}, listing.standings)
        if not before or listing.judged is not before.judged:
            lacking = {
                pod.workload for pod in listing.judged.unplaced
            } | listing.judged.unmade.keys()
            ids |= lacking ^ self._lacking
            self._lacking = lacking
        moved = self._rank(ids, held=selected if selected == was_selected else None)
        if is_new:
            self._relist(selected)
        elif moved and self._order:
            for workload in filter(None, map(listing.placement.workloads.get, moved)):
                self._order.move(workload, self._ranks.get(workload.id))
            self._set_rows(self._order.rows(fold=not self._filter.value), selected)
        elif selected != was_selected or selected != self._list.workload:
            self._point_at(selected)
        if not (before and all(map(operator.is_, before, listing))):
            self._list.repaint()

    def offer_advice(self, has_advice: bool) -> None:
        """Say whether enter has an action to try."""
        if has_advice != self._list.has_advice:
            self._list.has_advice = has_advice
            self.refresh_bindings()

    def switch_order(self) -> None:
        self._list.is_by_namespace = not self._list.is_by_namespace
        self._relist(self._selected)

    def enter(self) -> None:
        self.screen.set_focus(self._list)

    def start_filtering(self) -> None:
        self.add_class("-filtering")
        self.screen.set_focus(self._filter)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "clear" or self.has_class("-filtering")

    def action_move(self, rows: int) -> None:
        self._list.action_move(rows)

    def action_clear(self) -> None:
        self._filter.value = ""
        self._stop_filtering()

    @on(Input.Submitted)
    def _stop_filtering(self) -> None:
        self.enter()
        self.set_class(bool(self._filter.value), "-filtering")
        self.refresh_bindings()

    @on(Input.Changed)
    def _refilter(self, event: Input.Changed) -> None:
        # Of keys that arrive together, only the last one's result would be seen.
        if event.value == self._filter.value:
            self._relist(None if event.value else self._selected)
            self._announce(self._list.workload)

    @on(LineList.Highlighted)
    def _moved(self, event: LineList.Highlighted) -> None:
        event.stop()
        # New verdicts may have put the cursor back on the selected workload since it moved.
        self._announce(event.row)

    def _announce(self, row: Row | None) -> None:
        if isinstance(row, str):
            self.screen.post_message(self.Picked(row))

    def _rank(self, ids: Iterable[str], held: str | None) -> list[str]:
        """Rank these workloads again, and return those whose ranks have changed.

        The row `held` does not sink when it gets better, so the next worst stays beneath it.
        """
        standings, changed = self._list.listing.standings, []
        for id_ in ids:
            old, standing = self._ranks.pop(id_, None), standings.get(id_)
            new = standing.rank if standing else _LACKS_PODS if id_ in self._lacking else None
            if id_ == held and new and old and old < UNDECIDED:
                new = min(new, old)
            if new:
                self._ranks[id_] = new
            if new != old:
                changed.append(id_)
        return changed

    def _relist(self, selected: str | None) -> None:
        listing, text = self._list.listing, self._filter.value
        workloads = listing.placement.workloads
        found = matching(map(workloads.__getitem__, listing.legend), text)
        if self._list.is_by_namespace:
            self._order = None
            title, rows = "By namespace", by_namespace(found)
        else:
            self._order = WorstFirst(found, self._ranks, listing.namespace)
            title, rows = "Worst first", self._order.rows(fold=not text)
        self._set_rows(rows, selected)
        self._list.repaint()
        counts = f"{len(found):,} of {len(workloads):,}"
        self.set_titles([Span(title)], [Span(counts if text else "", Tone.MUTED)])

    def _set_rows(self, rows: list[Row], selected: str | None) -> None:
        placement = self._list.listing.placement
        refusals = () if self._filter.value else placement.cluster.refusals
        names = (shortened(r.document.key.name, _LONGEST_REFUSED_NAME, tail=0) for r in refusals)
        rows[:0] = [Heading([span(f" ✗ {name} refused", Tone.BAD)]) for name in names]
        empty = Span(" Nothing matches" if placement.workloads else " No workloads", Tone.MUTED)
        self._folded = rows or [Heading([empty])]
        self._point_at(selected)

    def _point_at(self, workload: str | None) -> None:
        rows = unfolded(self._folded, workload)
        # After the user's own move, the list has been painted already.
        if not (workload and workload == self._list.workload and rows == self._list.rows):
            self._list.set_rows(rows, rows.index(workload) if workload and workload in rows else 0)


def _differing(old: Mapping[str, Standing], new: Mapping[str, Standing]) -> set[str]:
    changed = compress(new, map(operator.is_not, new.values(), map(old.get, new)))
    return {*changed, *filterfalse(new.__contains__, old)}
