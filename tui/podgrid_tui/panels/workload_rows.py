"""The rows of the workload list: their order, their folds, and what each one says."""

from bisect import bisect_left, insort
from collections.abc import Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from podgrid_engine.analysis.verdicts import Verdict, VerdictLevel
from podgrid_engine.model.workload import Workload
from podgrid_engine.render.grid.summary import readiness, spread_of
from podgrid_engine.render.spans import Line, Span, Tone, fitted, span, width_of
from podgrid_engine.render.verdicts import FOLDED_AS, mark
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.support.text import shortened
from podgrid_tui.verdicts import UNDECIDED, Rank

_NO_SIGN = Span("·", Tone.MUTED)
# What the folds hold, in the order in which they end the list.
_SINGLES, _DAEMON_SETS, _IDLE = FOLDED_AS[VerdictLevel.SINGLE], "DaemonSets", "Jobs or idle"
_FOLDS = ("", _SINGLES, _DAEMON_SETS, _IDLE)
# In characters. A narrower row leaves the layout to the grid's headings.
_NARROWEST_WITH_LAYOUT = 36
_LAYOUT, _SHORTEST_NAME = 5, 10


class Heading(NamedTuple):
    line: Line


class Fold(NamedTuple):
    """A row for many workloads. It opens when the cursor comes to it."""

    title: str
    members: Sequence[str]


# A string is a workload's id.
Row = str | Heading | Fold
# The fold, whether it is out of focus, the parts of the rank, the position as given, and the id.
_SortKey = tuple[int, bool, int, float, int, int, str]


def by_namespace(workloads: Sequence[Workload]) -> list[Row]:
    rows: list[Row] = []
    for namespace, members in groupby(workloads, key=lambda each: each.namespace):
        rows += [Heading([span(f" {namespace}", Tone.MUTED)]), *(each.id for each in members)]
    return rows


class WorstFirst:
    """Keeps workloads in order, so that a new rank moves one row and does not sort thousands.

    The namespace in focus comes first. Equals keep the order in which they were given.
    """

    def __init__(
        self, workloads: Sequence[Workload], ranks: Mapping[str, Rank], focus: str | None
    ) -> None:
        self._focus = focus
        self._keys = {
            each.id: self._key(each, ranks.get(each.id), at) for at, each in enumerate(workloads)
        }
        self._sorted = sorted(self._keys.values())

    def move(self, workload: Workload, rank: Rank | None) -> None:
        """Put one of its workloads where this rank belongs. Any other is ignored."""
        if old := self._keys.get(workload.id):
            new = self._keys[workload.id] = self._key(workload, rank, old[-2])
            if new != old:
                del self._sorted[bisect_left(self._sorted, old)]
                insort(self._sorted, new)

    def rows(self, *, fold: bool) -> list[Row]:
        ids: list[str] = list(map(itemgetter(-1), self._sorted))
        starts = [bisect_left(self._sorted, (number,)) for number in range(len(_FOLDS) + 1)]
        rows: list[Row] = []
        for title, start, end in zip(_FOLDS, starts, starts[1:], strict=False):
            members = ids[start:end]
            rows += [Fold(title, members)] if title and fold and len(members) > 1 else members
        return rows

    def _key(self, workload: Workload, rank: Rank | None, position: int) -> _SortKey:
        if title := _fold_of(workload, rank):
            return _FOLDS.index(title), False, *UNDECIDED, position, workload.id
        return 0, workload.namespace != self._focus, *(rank or UNDECIDED), position, workload.id


def unfolded(rows: Sequence[Row], selected: str | None) -> Sequence[Row]:
    """With the fold that holds the selected workload open. The folds must end the rows."""
    for at in range(len(rows))[-len(_FOLDS) :]:
        if isinstance(row := rows[at], Fold) and selected in row.members:
            return opened(rows, row)
    return rows


def opened(rows: Sequence[Row], fold: Fold) -> list[Row]:
    heading = Heading([Span(f" ▾ {len(fold.members):,} {fold.title}", Tone.MUTED)])
    at = rows.index(fold)
    return [*rows[:at], heading, *fold.members, *rows[at + 1 :]]


def fold_line(fold: Fold) -> Line:
    return [Span(f"+ {len(fold.members):,} {fold.title}", Tone.MUTED)]


def workload_line(
    placement: Placement, id_: str, found: Verdict | None, names: Sequence[str], width: int
) -> Line:
    """A sign, the first of `names` that fits, a few words and the layout."""
    workload, ready = placement.workloads[id_], readiness(placement, id_)
    if found and not found.provisional:
        sign = mark(found.level)
        is_alarming = found.level.rank <= VerdictLevel.EXPOSED.rank
        words = span(found.brief, sign.tone if is_alarming else Tone.MUTED)
    elif ready.tone is Tone.BAD:
        sign, words = mark(VerdictLevel.STUCK), Span("lacks pods", Tone.BAD)
    else:
        is_judged = workload.is_service and workload.controller.replicas
        sign, words = _NO_SIGN, span("" if is_judged else workload.kind, Tone.MUTED)
    # The zones say it all, unless pods are missing.
    layout = ready if ready.tone is Tone.BAD else Span(spread_of(placement, id_))
    tail = [Span(" "), words]
    if width >= _NARROWEST_WITH_LAYOUT or not words.text:
        tail.append(layout._replace(text=f" {layout.text:>{_LAYOUT}}"))
    room = max(_SHORTEST_NAME, width - len(sign.text) - 1 - width_of(tail))
    name = next((each for each in names if len(each) <= room), shortened(names[-1], room, tail=0))
    namespace, slash, own = name.rpartition("/")
    title = fitted([span(namespace + slash, Tone.MUTED), span(own)], room)
    return [sign, Span(" "), *title, *tail]


def _fold_of(workload: Workload, rank: Rank | None) -> str:
    if rank:
        return _SINGLES * (rank[0] == VerdictLevel.SINGLE.rank)
    if workload.per_node:
        return _DAEMON_SETS
    if not (workload.is_service and workload.controller.replicas):
        return _IDLE
    return _SINGLES * (workload.controller.replicas == 1)
