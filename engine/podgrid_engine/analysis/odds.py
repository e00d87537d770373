"""The placement repeated over tie-breaks and orders of arrival.

Up to 1.34 the scheduler draws each tie at random, and so do the runs. Later releases go by the
order of a list that parallel filters fill. That is often the order of the nodes, but can be any.
For those releases, runs `by_order` show that other extreme.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count, islice, repeat
from random import Random
from typing import NamedTuple

from msgspec import Struct, structs

from podgrid_engine.analysis.domains import fullest
from podgrid_engine.analysis.recreation import cluster_for, store_without
from podgrid_engine.analysis.reruns import Reruns
from podgrid_engine.analysis.ties import Ties
from podgrid_engine.cluster.cluster import Cluster
from podgrid_engine.model import releases
from podgrid_engine.model.chance import draw
from podgrid_engine.model.labels import HOSTNAME
from podgrid_engine.model.pod import Pod, PodState
from podgrid_engine.multicluster.cluster_set import cluster_set
from podgrid_engine.scheduler.nodes import NodeTable
from podgrid_engine.session import Session
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.simulation.simulation import place
from podgrid_engine.simulation.startup import single_node_claims

_MOST_RUNS_BY_ORDER = 50


class _Outcome(NamedTuple):
    zones: tuple[int, ...]
    pending: int
    waiting: int
    unstarted: int
    # The most replicas in one domain, for each of the keys that are followed.
    fullest: tuple[int, ...]


class ZoneLayout(Struct, frozen=True):
    # The pods in each occupied zone, fewest first.
    zones: tuple[int, ...]
    pending: int
    waiting: int
    runs: int
    share: float
    # Pods that have a node but cannot start there. `zones` leaves them out.
    unstarted: int = 0


def ties_go_by_order(cluster: Cluster) -> bool:
    """Whether runs by order apply. Admiralty's schedulers are older, and draw their ties."""
    version = cluster.catalog.version
    return version in releases.TIES_GO_BY_ORDER and cluster_set(cluster).has_one_scheduler


def runs(
    session: Session, *, anew: str | None = None, by_order: bool = False
) -> Iterator[Placement]:
    """Yield placements without end, each with other tie-breaks. One seed gives one sequence.

    With `anew`, only that workload is placed: created anew in the session's final state.
    """
    placement, (cluster, what_ifs) = session.placement, session.scenario
    if anew is not None:
        cluster, what_ifs = cluster_for(placement, anew, store_without(placement, anew)), []
    elif not placement.events:
        yield from repeat(placement)
    for seed in _seeds(placement):
        yield place(cluster, what_ifs, seed=seed, shuffled=True, by_order=by_order)


def _seeds(placement: Placement) -> Iterator[int]:
    return (draw(placement.seed, "run", number) for number in count())


def stands_still(placement: Placement, workload: str) -> bool:
    """Whether its pods all run already and stay, so that only recreating it has odds."""
    states = placement.states(workload)
    found = len(placement.start.pods_of(workload))
    return set(states) == {PodState.RUNNING} and states.total() == found


class Odds:
    """One thread may add runs while another reads."""

    def __init__(self) -> None:
        self.runs = 0
        self._first: Placement | None = None
        # Only the workloads that some run has touched; the rest are as in the first.
        self._outcomes: dict[str, Counter[_Outcome]] = {}
        self._keys: dict[str, list[str]] = {}

    def add(self, placement: Placement) -> None:
        first = self._first = self._first or placement
        for id_ in {event.pod.workload for event in placement.events if event.pod}:
            if id_ not in self._outcomes:
                self._outcomes[id_] = +Counter({self._outcome(first, id_): self.runs})
        for id_, outcomes in self._outcomes.items():
            outcomes[self._outcome(placement, id_)] += 1
        self.runs += 1

    def add_layout(self, workload_id: str, nodes: NodeTable, pods: Sequence[Pod]) -> None:
        """Another run like those before, in which the only workload to move is wholly placed."""
        self._outcomes[workload_id][self._counted(workload_id, nodes, pods, 0, 0)] += 1
        self.runs += 1

    def of(self, workload_id: str) -> list[ZoneLayout]:
        """The most likely first."""
        layouts = Counter[tuple[tuple[int, ...], int, int, int]]()
        for each, times in self._outcomes_of(workload_id).items():
            layouts[each.zones, each.pending, each.waiting, each.unstarted] += times
        total = layouts.total()
        ranked = sorted(layouts.items(), key=lambda entry: (-entry[1], entry[0]))
        return [
            ZoneLayout(zones, pending, waiting, times, times / total, unstarted)
            for (zones, pending, waiting, unstarted), times in ranked
        ]

    def fullest(self, workload_id: str, key: str) -> list[int]:
        """The most replicas in one domain, for each run.

        The key is that of zones, of nodes, or of one of the workload's own rules.
        """
        outcomes = Counter(self._outcomes_of(workload_id))
        keys = self._keys_of(workload_id) if outcomes else []
        if key not in keys:
            return []
        return [each.fullest[keys.index(key)] for each in outcomes.elements()]

    def most(self, workload_id: str, key: str) -> int:
        return max(self.fullest(workload_id, key), default=0)

    def _outcomes_of(self, workload: str) -> dict[_Outcome, int]:
        outcomes = dict(self._outcomes.get(workload) or {})
        if outcomes or self._first is None:
            return outcomes
        return {self._outcome(self._first, workload): max(1, self.runs)}

    def _keys_of(self, workload: str) -> list[str]:
        if workload not in self._keys:
            assert self._first
            shapes = {pod.shape for pod in self._first.pods_of(workload)}
            own = (rule.topology_key for shape in shapes for rule in shape.pod_rules)
            self._keys[workload] = list({self._first.zone_key, HOSTNAME, *own})
        return self._keys[workload]

    def _outcome(self, run: Placement, workload: str) -> _Outcome:
        pending = sum(pod.state is PodState.PENDING for pod in run.store.pods_of(workload).values())
        waiting = len(run.waiting.get(workload, ()))
        return self._counted(workload, run.nodes, run.placed(workload), pending, waiting)

    def _counted(
        self, workload: str, nodes: NodeTable, pods: Sequence[Pod], pending: int, waiting: int
    ) -> _Outcome:
        started = [pod for pod in pods if not pod.status.failure]
        zones = Counter(node.zone if (node := nodes.named(pod.node)) else "" for pod in started)
        most = tuple(fullest(nodes, pods, key) for key in self._keys_of(workload))
        return _Outcome(
            tuple(sorted(zones.values())), pending, waiting, len(pods) - len(started), most
        )


def odds(session: Session, number: int, *, anew: str | None = None, by_order: bool = False) -> Odds:
    tallies = filling(session, anew=anew, by_order=by_order)
    return next(islice(tallies, number - 1, None)) if number > 0 else Odds()


def odds_by_order(session: Session, number: int, *, anew: str | None = None) -> Odds:
    """These runs differ little, so few are made. There are none where every tie is drawn."""
    number = min(number, _MOST_RUNS_BY_ORDER) if ties_go_by_order(session.cluster) else 0
    return odds(session, number, anew=anew, by_order=True)


def filling(session: Session, *, anew: str | None = None, by_order: bool = False) -> Iterator[Odds]:
    """The odds after each further run, without end."""
    placements, tally = runs(session, anew=anew, by_order=by_order), Odds()
    tally.add(first := next(placements))
    yield tally
    if (ties := Ties.of(first)) and not _may_not_start(first, ties.workload):
        nodes, random = first.nodes, Random(first.seed)
        resident = [pod for pod in first.start.pods_of(ties.workload).values() if pod.is_placed]
        sample = first.placed(ties.workload)[0]
        bound = [structs.replace(sample, node=node.name) for node in nodes]
        run = ties.run_by_order if by_order else ties.run
        while (chosen := run(random)) is not None:
            tally.add_layout(ties.workload, nodes, [*resident, *(bound[at] for at in chosen)])
            yield tally
        # A replica is stuck, and only whole runs can say what follows. To keep the runs so far
        # would be to keep only lucky ones.
        number, tally = tally.runs, Odds()
        for placement in islice(placements, number):
            tally.add(placement)
    elif anew and (reruns := Reruns.of(first, anew)):
        for seed in islice(_seeds(session.placement), 1, None):
            if pods := reruns.run(seed, by_order):
                tally.add_layout(anew, first.nodes, pods)
            else:
                tally.add(place(first.end.origin, seed=seed, shuffled=True, by_order=by_order))
            yield tally
    for placement in placements:
        tally.add(placement)
        yield tally


def _may_not_start(run: Placement, workload: str) -> bool:
    """Whether another node could keep a pod from starting, which only a whole run shows."""
    pod = run.placed(workload)[0]
    return bool(pod.shape.spec.os or single_node_claims(pod, run.store.state))
