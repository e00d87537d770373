"""One scheduling attempt, repeated against the state that it met, with nothing left out."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.cluster.pod_store import EventType, PodStore
from podgrid_engine.explain.distance import distances
from podgrid_engine.model.paths import FieldPath
from podgrid_engine.model.pod import Pod, PodState
from podgrid_engine.multicluster.cluster_set import cluster_set
from podgrid_engine.scheduler.cycle import Attempt, Scheduler, choose_preemption
from podgrid_engine.scheduler.plugin import Failure
from podgrid_engine.scheduler.plugins.default_preemption import Candidate
from podgrid_engine.scheduler.state import ClusterState
from podgrid_engine.session import Session
from podgrid_engine.simulation.attempts import first_scan_start, luck_of
from podgrid_engine.simulation.budgets import allowance_in
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.support.interruption import paced
from podgrid_engine.support.lazy import lazy
from podgrid_engine.support.text import uncapitalised
from podgrid_engine.whatif.proof import Suggestion

_OWN_RULES = ("NodeAffinity", "PodTopologySpread", "InterPodAffinity")


class Reason(NamedTuple):
    plugin: str
    message: str
    detail: str
    # The field of the pod that states the rule, if the pod does.
    path: FieldPath


class Remedy(NamedTuple):
    suggestion: Suggestion
    # Where the pod would then go.
    node: str

    @property
    def change(self) -> str:
        """The change in words, as an imperative such as "uncordon n1"."""
        return uncapitalised(self.suggestion.title)


class Explanation(Struct, frozen=True, eq=False, dict=True):
    placement: Placement
    # As it is in the placement.
    pod: Pod
    # Without the pod: just before its turn, or at the end if it had none or found no node.
    state: ClusterState
    scheduler: Scheduler
    attempt: Attempt
    preemption: Candidate | None
    caveats: Sequence[str]
    # For a pending pod: why each autoscaler's pool adds no node for it.
    obstacles: Sequence[str] = ()

    @property
    def node(self) -> str | None:
        """The node that the attempt chose. It is None if the pod had to preempt first."""
        return None if self.preemption else self.pod.node

    @property
    def message(self) -> str | None:
        return self.attempt.message if self.preemption else self.pod.message

    def failures_at(self, position: int) -> list[Failure]:
        return [failure for failure in self.attempt.failures if failure.nodes[position]]

    def reasons(self, position: int) -> list[Reason]:
        """Every rule that fails on a node; the scheduler reports the first."""
        failures = self.failures_at(position)
        found = (Reason(f.plugin, f.reason, f.detail(position), f.path) for f in failures)
        return list(dict.fromkeys(found))

    def details(self, position: int) -> tuple[str, ...]:
        """The reasons in podgrid's words. Two rules that come to the same are told once."""
        return tuple(dict.fromkeys(reason.detail for reason in self.reasons(position)))

    def scores(self, position: int) -> dict[str, int]:
        index = self._score_index.get(position)
        if index is None:
            return {}
        return {plugin: int(scores[index]) for plugin, scores in self.attempt.scores.items()}

    @lazy
    def totals(self) -> Mapping[int, int]:
        """Each scored node's total, by position. The best come first; the pod's node wins ties."""
        if not self.attempt.scores:
            return {}
        sums = np.sum(list(self.attempt.scores.values()), axis=0)
        found = self.attempt.found
        order = np.lexsort((found, found != self.position, -sums))
        return dict(zip(found[order].tolist(), sums[order].tolist(), strict=True))

    @lazy
    def position(self) -> int | None:
        return self.state.nodes.position.get(self.pod.node or "")

    @lazy
    def rejected(self) -> Sequence[Sequence[int]]:
        """The infeasible nodes, grouped by the rules that they fail; the nearest misses first."""
        rejected = np.flatnonzero(~self.attempt.feasible)
        if not self.attempt.failures or not len(rejected):
            return []
        groups = [rejected]
        for failure in self.attempt.failures:
            halves = ((group, failure.nodes[group]) for group in groups)
            groups = [
                part for all_, fail in halves for part in (all_[fail], all_[~fail]) if len(part)
            ]
        distance = distances(self.attempt)
        groups.sort(key=lambda group: (distance[group[0]], group[0]))
        return [group.tolist() for group in groups]

    @property
    def broken_rules(self) -> list[Reason]:
        """The rules of a running pod that its present node breaks."""
        reasons = [] if self.position is None else self.reasons(self.position)
        return [each for each in reasons if each.plugin in _OWN_RULES and each.path]

    @lazy
    def remedy(self) -> Remedy | None:
        """The smallest single change that would admit the pod, if it is pending."""
        if self.pod.state is not PodState.PENDING:
            return None
        # It brings in the editor and the what-ifs, which would slow every start.
        from podgrid_engine.explain.remedy import PendingPod

        session = Session.behind(self.placement)
        found = PendingPod(session, self.pod, self.state, self.attempt, self.scheduler).remedy()
        return Remedy(*found) if found else None

    @lazy
    def _score_index(self) -> Mapping[int, int]:
        return {position: index for index, position in enumerate(self.attempt.found.tolist())}


def explain(placement: Placement, pod: Pod) -> Explanation:
    store, queued, start = turn_of(pod, placement)
    queued = queued.as_scheduled
    state, luck = store.state, luck_of(queued, placement.seed)
    scheduler = cluster_set(placement.cluster).scheduler()
    attempt = scheduler.attempt(queued, state, luck, start)
    preemption = None
    if pod.state is PodState.PLACED:
        allowance = allowance_in(store, placement.cluster)
        attempt = scheduler.diagnose(queued, state, attempt, allowance, luck)
        if attempt.preemptions:
            preemption = choose_preemption(attempt, state.nodes, luck)
    stuck = pod.state is PodState.PENDING and attempt.fits_nowhere
    obstacles = [str(each) for each in placement.pool_obstacles(pod)] if stuck else []
    caveats = placement.caveats(pod)
    return Explanation(placement, pod, state, scheduler, attempt, preemption, caveats, obstacles)


def turn_of(pod: Pod, placement: Placement) -> tuple[PodStore, Pod, int]:
    """The pods as this one met them, the pod as it was queued, and where the scan began."""
    events = placement.events
    turn = None
    for index in reversed(range(len(events))) if pod.state is PodState.PLACED else ():
        other = events[index].pod
        if other and other.name == pod.name and other.workload == pod.workload:
            if events[index].what is EventType.CREATED:
                break
            if events[index].what in (EventType.PLACED, EventType.NOMINATED):
                turn = index
    if turn is not None:
        store = store_at(placement, turn)
        return store, store.pending[pod.key], events[turn].scan_start

    store = placement.store.fork()
    start = first_scan_start(pod, placement.seed)
    if pod.node and store.holds(pod):
        store.state.remove(pod)
        position = store.state.nodes.position.get(pod.node)
        # So that on a large cluster, its own node is among those that are scored.
        start = 0 if position is None else int((store.state.nodes.scan_order == position).argmax())
    store.state.storage.create_claims(pod)
    return store, replace(pod, node=None), start


_SHORTEST_STRIDE, _MOST_KEPT = 24, 32
# For each placement, its pods after some numbers of events. Never changed: fork them.
_KEPT: WeakKeyDictionary[Placement, dict[int, PodStore]] = WeakKeyDictionary()


def store_at(placement: Placement, moment: int) -> PodStore:
    """A store of the caller's own, after the first `moment` events."""
    kept = _KEPT.setdefault(placement, {0: placement.start})
    mark = moment - moment % max(_SHORTEST_STRIDE, len(placement.events) // _MOST_KEPT)
    if mark not in kept:
        earlier = max(each for each in list(kept) if each < mark)
        kept[mark] = _replayed(placement, kept[earlier], earlier, mark)
    return _replayed(placement, kept[mark], mark, moment)


def _replayed(placement: Placement, store: PodStore, start: int, stop: int) -> PodStore:
    store = store.fork()
    for event in paced(placement.events[start:stop], every=32):
        store.apply(event)
    return store
