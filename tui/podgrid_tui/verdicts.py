"""The verdicts of the session on show. They fill in from the background."""

import operator
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from podgrid_engine.analysis.verdicts import (
    Verdict,
    VerdictLevel,
    quick_verdict,
    quick_verdicts,
    verdict,
)
from podgrid_engine.analysis.verdicts.crowding import worst_crowding
from podgrid_engine.session import Session
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.support.interruption import paced
from podgrid_tui.jobs import Jobs

# With more pods than this, the first frame does not wait for a pass over them all.
_MOST_PODS_JUDGED_AT_ONCE = 5_000
_SECONDS_BETWEEN_UPDATES = 0.5
_QUICK, _FINAL = VERDICT_JOBS = "quick verdicts", "final verdicts"

# Smaller for a workload that is worse off.
Rank = tuple[int, float, int]
# A workload that is not judged yet stands between the lucky and the safe ones.
UNDECIDED: Rank = (VerdictLevel.LUCKY.rank, 1, 0)


class Standing(NamedTuple):
    verdict: Verdict
    rank: Rank
    # The workload, its pods and the nodes, as they were when it was judged.
    grounds: Sequence[object]


# By id, the standings that have changed. None is for a workload that no longer has one.
_News = dict[str, Standing | None]


def standings_at_once(session: Session) -> dict[str, Standing]:
    """Those that counting gives, by id, or none if the cluster is large."""
    if session.placement.pod_count > _MOST_PODS_JUDGED_AT_ONCE:
        return {}
    found = quick_verdicts(session)
    return {id_: _standing(session.placement, id_, each) for id_, each in found.items()}


def first_of_interest(session: Session, namespace: str | None) -> str | None:
    """The workload to open on: a stuck one, else one that the input changes, else the worst."""
    placement, standings = session.placement, standings_at_once(session)
    stuck = {pod.workload for pod in placement.unplaced} | placement.unmade.keys()
    stuck |= {id_ for id_, each in standings.items() if each.verdict.level is VerdictLevel.STUCK}
    moved = {event.pod.workload for event in placement.events if event.pod}

    def order(id_: str) -> tuple[object, ...]:
        workload, standing = placement.workloads[id_], standings.get(id_)
        replicas = workload.controller.replicas if workload.is_service else 0
        return (
            namespace not in (None, workload.namespace),
            id_ not in stuck,
            workload.per_node,
            id_ not in moved,
            # The list folds these away.
            id_ not in stuck and (replicas or 0) < 2,
            standing.rank if standing else UNDECIDED,
            workload.namespace,
            workload.title,
        )

    return min(placement.workloads, key=order, default=None)


class VerdictBoard:
    """The background reports only what has changed, since there may be thousands of workloads."""

    def __init__(self, session: Session, jobs: Jobs, changed: Callable[[], None]) -> None:
        """`changed` is called when the background has brought news."""
        self._session, self._jobs, self._changed = session, jobs, changed
        # By id. It is replaced whole, so a widget can tell by identity that nothing has changed.
        self.standings: Mapping[str, Standing] = {}
        # How many of them have each level. Provisional ones are not counted.
        self.counts: Counter[VerdictLevel] = Counter()
        self._take(standings_at_once(session))
        # Until then, the standings leave out the workloads that are yet to be judged.
        self.is_counted = bool(self.standings)
        self._unfinished: set[str] = set()

    @property
    def is_judging(self) -> bool:
        """Whether some workload is still to get its verdict."""
        is_behind = not (self.is_counted and 0 < self.counts.total() == len(self.standings))
        return is_behind and bool(self._unfinished)

    def judge(self, session: Session, selected: str | None, *, followed: bool) -> None:
        """Judge the selected workload at once, as far as counting goes, and the others later."""
        self._session = session
        if selected and selected in session.placement.workloads and not followed:
            self._take(_news(session.placement, selected, quick_verdict(session, selected), self))
        # A busy cluster would never let a pass end, if each change began it anew.
        if not (followed and _QUICK in self._unfinished):
            self._count()
        if not (followed and _FINAL in self._unfinished):
            self._decide(selected)

    def _count(self) -> None:
        session = self._session

        def take(news: _News) -> None:
            # The other pass may have decided some of them meanwhile.
            known = self.standings.get
            self._take({id_: new for id_, new in news.items() if not _is_kept(known(id_), new)})
            self.is_counted = True
            self._finish(_QUICK, session, self._count)

        self._unfinished.add(_QUICK)
        self._jobs.run(_QUICK, lambda: _counted_news(session, self), take)

    def _decide(self, first: str | None = None) -> None:
        session = self._session

        def batches() -> Iterator[tuple[_News, bool]]:
            batch: _News = {}
            placement, since = session.placement, time.monotonic()
            ids = dict.fromkeys([first] if first and first in placement.workloads else [])
            for id_ in paced(ids | dict.fromkeys(placement.workloads)):
                if found := verdict(session, id_):
                    batch |= _news(placement, id_, found, self)
                is_due = id_ == first or time.monotonic() - since > _SECONDS_BETWEEN_UPDATES
                if batch and is_due:
                    yield batch, False
                    batch, since = {}, time.monotonic()
            yield batch, True

        def take(result: tuple[_News, bool]) -> None:
            news, is_last = result
            if session is not self._session:
                now = self._session.placement
                news = {id_: each for id_, each in news.items() if each and _holds(each, now, id_)}
            self._take(news)
            if is_last:
                self._finish(_FINAL, session, self._decide)
            else:
                self._changed()

        self._unfinished.add(_FINAL)
        self._jobs.stream(_FINAL, lambda _: batches(), take, after=[_QUICK])

    def _finish(self, job: str, judged: Session, again: Callable[[], None]) -> None:
        self._unfinished.discard(job)
        if judged is not self._session:
            again()
        self._changed()

    def _take(self, news: Mapping[str, Standing | None]) -> None:
        if not news:
            return
        standings = dict(self.standings)
        for id_, new in news.items():
            if (old := standings.pop(id_, None)) and not old.verdict.provisional:
                self.counts[old.verdict.level] -= 1
            if new:
                standings[id_] = new
                self.counts[new.verdict.level] += not new.verdict.provisional
        self.standings = standings


def _counted_news(session: Session, board: VerdictBoard) -> _News:
    placement = session.placement
    news: _News = dict.fromkeys(board.standings.keys() - placement.workloads.keys())
    for id_ in paced(placement.workloads):
        news |= _news(placement, id_, quick_verdict(session, id_), board)
    return news


def _news(placement: Placement, id_: str, found: Verdict | None, board: VerdictBoard) -> _News:
    old = board.standings.get(id_)
    if found is None:
        return {id_: None} if old else {}
    if old and found == old.verdict and _holds(old, placement, id_):
        return {}
    new = _standing(placement, id_, found)
    return {} if _is_kept(old, new) else {id_: new}


def _is_kept(old: Standing | None, new: Standing | None) -> bool:
    """An untouched workload stays lucky or safe until it is judged again, and never blinks."""
    return bool(
        old
        and new
        and new.verdict.provisional
        and old.verdict.level in (VerdictLevel.LUCKY, VerdictLevel.SAFE)
        and all(map(operator.is_, old.grounds, new.grounds))
    )


def _standing(placement: Placement, id_: str, found: Verdict) -> Standing:
    """Of two exposed workloads, the worse is the one that an outage would take more of."""
    is_exposed = found.level is VerdictLevel.EXPOSED
    share = worst_crowding(placement, placement.workloads[id_]) if is_exposed else None
    rank = (found.level.rank, -share.most / share.total if share else 0, -found.faults)
    return Standing(found, UNDECIDED if found.provisional else rank, _grounds(placement, id_))


def _grounds(placement: Placement, id_: str) -> Sequence[object]:
    return placement.workloads.get(id_), placement.store.pods_of(id_), placement.nodes


def _holds(standing: Standing, placement: Placement, id_: str) -> bool:
    return all(map(operator.is_, standing.grounds, _grounds(placement, id_)))
