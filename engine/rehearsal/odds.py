"""The placement repeated over tie-breaks and orders of arrival."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count, islice, repeat
from random import Random

from podgrid.engine.model.chance import draw
from podgrid.engine.model.pod import PodState
from podgrid.engine.placement.placement import Placement
from podgrid.engine.placement.simulation import place
from podgrid.engine.rehearsal.anew import cluster_for, world_without
from podgrid.engine.rehearsal.ties import Ties
from podgrid.engine.session import Session

# Zones, pending and waiting.
_Outcome = tuple[tuple[int, ...], int, int]


@dataclass(frozen=True)
class Layout:
    # The pods in each occupied zone, fewest first.
    zones: tuple[int, ...]
    pending: int
    waiting: int
    runs: int
    share: float


def runs(session: Session, *, anew: str | None = None) -> Iterator[Placement]:
    """Without end, and the same for the same seed.

    With `anew`, only that workload is placed: created anew in the session's final state.
    """
    placement, cluster, what_ifs = session.placement, session.cluster, session.what_ifs
    if anew is not None:
        cluster, what_ifs = cluster_for(placement, anew, world_without(placement, anew)), []
    elif not placement.events:
        yield from repeat(placement)
    for number in count():
        yield place(cluster, what_ifs, seed=draw(placement.seed, "run", number), shuffled=True)


class Odds:
    """One thread may add runs while another reads."""

    def __init__(self) -> None:
        self.runs = 0
        self._first: Placement | None = None
        # Only the workloads that some run has touched; the rest are as in the first.
        self._outcomes: dict[str, Counter[_Outcome]] = {}

    def add(self, placement: Placement) -> None:
        first = self._first or placement
        for id_ in {event.pod.workload for event in placement.events if event.pod}:
            if id_ not in self._outcomes:
                self._outcomes[id_] = +Counter({_outcome(first, id_): self.runs})
        for id_, outcomes in self._outcomes.items():
            outcomes[_outcome(placement, id_)] += 1
        self._first = first
        self.runs += 1

    def add_zones(self, workload_id: str, zones: Counter[str]) -> None:
        """Another run like those before, in which the only workload to move is wholly placed."""
        self._outcomes[workload_id][tuple(sorted(zones.values())), 0, 0] += 1
        self.runs += 1

    def of(self, workload_id: str) -> list[Layout]:
        """The most likely first."""
        if self._first is None:
            return []
        outcomes = dict(self._outcomes.get(workload_id) or {})
        outcomes = outcomes or {_outcome(self._first, workload_id): max(1, self.runs)}
        total = sum(outcomes.values())
        ranked = sorted(outcomes.items(), key=lambda entry: (-entry[1], entry[0]))
        return [Layout(*outcome, times, times / total) for outcome, times in ranked]


def odds(session: Session, number: int, *, anew: str | None = None) -> Odds:
    return next(islice(filling(session, anew=anew), number - 1, None)) if number > 0 else Odds()


def filling(session: Session, *, anew: str | None = None) -> Iterator[Odds]:
    """The odds after each further run, without end."""
    placements, tally = runs(session, anew=anew), Odds()
    tally.add(first := next(placements))
    yield tally
    if ties := Ties.of(first):
        nodes, random = first.nodes, Random(first.seed)
        resident = Counter(replace(first, world=first.start).zones(ties.workload))
        while (chosen := ties.run(random)) is not None:
            tally.add_zones(ties.workload, resident + Counter(nodes[at].zone for at in chosen))
            yield tally
        # A replica is stuck, and only whole runs can say what follows. To keep the runs so far
        # would be to keep only lucky ones.
        number, tally = tally.runs, Odds()
        for placement in islice(placements, number):
            tally.add(placement)
    for placement in placements:
        tally.add(placement)
        yield tally


def _outcome(placement: Placement, workload: str) -> _Outcome:
    pods = placement.world.pods_of(workload).values()
    return (
        tuple(sorted(placement.zones(workload).values())),
        sum(pod.state is PodState.PENDING for pod in pods),
        len(placement.waiting.get(workload, ())),
    )
