"""One scheduling attempt, repeated against the state that it met, with nothing left out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from podgrid.engine.cluster.world import Happening, World
from podgrid.engine.explain.distance import distances
from podgrid.engine.explain.remedy import Remedy, smallest_remedy
from podgrid.engine.explain.replay import world_at
from podgrid.engine.lazy import lazy
from podgrid.engine.model.paths import FieldPath
from podgrid.engine.model.pod import Pod, PodState
from podgrid.engine.placement.attempts import allowance_in, first_scan_start, luck_of
from podgrid.engine.placement.placement import Placement
from podgrid.engine.scheduler.cycle import Attempt, Scheduler, choose_preemption
from podgrid.engine.scheduler.plugin import Failure
from podgrid.engine.scheduler.plugins.default_preemption import Candidate
from podgrid.engine.scheduler.state import ClusterState

_OWN_RULES = ("NodeAffinity", "PodTopologySpread", "InterPodAffinity")


class Reason(NamedTuple):
    plugin: str
    message: str
    detail: str
    # The field of the pod that states the rule, if the pod does.
    path: FieldPath


@dataclass(frozen=True, eq=False)
class Explanation:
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
        """None also for a pod that got its node only after preempting."""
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
        """By position, for the scored nodes: best first, and the pod's own before its equals."""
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
        """For a running pod: the rules of its own that its present place breaks."""
        reasons = [] if self.position is None else self.reasons(self.position)
        return [each for each in reasons if each.plugin in _OWN_RULES and each.path]

    @lazy
    def remedy(self) -> Remedy | None:
        """For a pending pod: the smallest single change that would admit it."""
        if self.pod.state is not PodState.PENDING:
            return None
        return smallest_remedy(self.pod, self.state, self.attempt, self.scheduler)

    @lazy
    def _score_index(self) -> Mapping[int, int]:
        return {position: index for index, position in enumerate(self.attempt.found.tolist())}


def explain(placement: Placement, pod: Pod) -> Explanation:
    world, queued, start = turn_of(pod, placement)
    state, luck = world.state, luck_of(pod, placement.seed)
    scheduler = Scheduler(state.catalog)
    attempt = scheduler.attempt(queued, state, luck, start)
    preemption = None
    if pod.state is PodState.PLACED:
        allowance = allowance_in(world, placement.cluster)
        attempt = scheduler.diagnose(queued, state, attempt, allowance, luck)
        if attempt.preemptions:
            preemption = choose_preemption(attempt, state.nodes, luck)
    stuck = pod.state is PodState.PENDING and attempt.fits_nowhere
    obstacles = [str(each) for each in placement.pool_obstacles(pod)] if stuck else []
    caveats = placement.caveats(pod)
    return Explanation(pod, state, scheduler, attempt, preemption, caveats, obstacles)


def turn_of(pod: Pod, placement: Placement) -> tuple[World, Pod, int]:
    """The world that the pod met, the pod as it was queued, and where the scan began."""
    events = placement.events
    turn = None
    for index in reversed(range(len(events))) if pod.state is PodState.PLACED else ():
        other = events[index].pod
        if other and other.name == pod.name and other.workload == pod.workload:
            if events[index].what is Happening.CREATED:
                break
            if events[index].what in (Happening.PLACED, Happening.NOMINATED):
                turn = index
    if turn is not None:
        world = world_at(placement, turn)
        return world, world.pending[pod.key], events[turn].scan_start

    world = placement.world.fork()
    start = first_scan_start(pod, placement.seed)
    if pod.node and world.holds(pod):
        world.state.remove(pod)
        position = world.state.nodes.position.get(pod.node)
        # So that on a large cluster, its own node is among those that are scored.
        start = 0 if position is None else int((world.state.nodes.scan_order == position).argmax())
    world.state.storage.create_claims(pod)
    return world, replace(pod, node=None), start
