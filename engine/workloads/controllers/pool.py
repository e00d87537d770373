"""Interchangeable replicas: Deployment, ReplicaSet, ReplicationController, Job."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from podgrid.engine.lazy import lazy
from podgrid.engine.model.labels import Labels
from podgrid.engine.model.pod import Pod, active_pods
from podgrid.engine.model.policies import CountOrPercent, resolve_count
from podgrid.engine.model.workload import Controller, Member, Plan, Situation
from podgrid.engine.workloads.controllers.crew import Crew
from podgrid.engine.workloads.controllers.deletion_order import Lineup, crowding_of
from podgrid.engine.workloads.controllers.old_guard import OldGuard, by_revision
from podgrid.engine.workloads.controllers.proportion import proportional_sizes


@dataclass(frozen=True)
class RollingUpdate:
    max_surge: CountOrPercent = "25%"
    max_unavailable: CountOrPercent = "25%"

    def bounds(self, replicas: int) -> tuple[int, int]:
        """How many pods may be surplus, and how many unavailable."""
        surge = resolve_count(self.max_surge, replicas, round_up=True)
        unavailable = resolve_count(self.max_unavailable, replicas, round_up=False)
        return surge, min(unavailable if surge or unavailable else 1, replicas)


@dataclass(frozen=True)
class Recreate:
    pass


@dataclass(frozen=True, kw_only=True)
class Pool:
    replicas: int
    name_prefix: str
    # None leaves running pods on their old template.
    strategy: RollingUpdate | Recreate | None = None
    labels: Labels = field(default_factory=dict)
    # The label that gives each pod its index.
    index_label: str | None = None
    # A CronJob between runs: its next pods are previewed only if its template has changed.
    idle: bool = False
    recreates: bool = True

    def plan(self, situation: Situation) -> Plan:
        if self.idle and not situation.rolls:
            return Plan()
        crew = Crew.of(situation)
        if crew.outdated and isinstance(self.strategy, Recreate):
            old = situation.outdated(crew)
            if leaving := active_pods(old):
                return Plan(delete=leaving)
            return Plan(waiting=self.new_members(self.replicas, situation), blocker=old[0])
        if isinstance(self.strategy, RollingUpdate) and not crew.outdated <= crew.leaving:
            return self._roll(crew, situation)
        surplus = len(crew) - len(crew.leaving) - self.replicas
        if surplus > 0 and situation.trims:
            active = crew.active()
            # Only a ReplicaSet with an owner counts the pods on each node.
            crowding = crowding_of(active if situation.workload.revision_label else ())
            return Plan(delete=Lineup(active, situation.seed).first_to_go(surplus, crowding))
        return Plan(create=self.new_members(-surplus, situation))

    def is_short(self, pods: Iterable[Pod]) -> bool:
        """Whether it would create any, where it neither rolls nor trims."""
        return not self.idle and len(active_pods(pods)) < self.replicas

    @lazy
    def _bounds(self) -> tuple[int, int]:
        if isinstance(self.strategy, RollingUpdate):
            return self.strategy.bounds(self.replicas)
        return 0, 0

    def _roll(self, crew: Crew, situation: Situation) -> Plan:
        active = len(crew) - len(crew.leaving)
        lacking = self.replicas - (active - len(crew.outdated) + len(crew.outdated & crew.leaving))
        if lacking < 0:
            pods = crew.active()
            lineup = Lineup(situation.current(pods), situation.seed)
            return Plan(delete=lineup.first_to_go(-lacking, crowding_of(pods)))
        room = min(self.replicas + self._bounds[0] - active, lacking)
        if room > 0:
            return Plan(create=self.new_members(room, situation))
        return self._retire(crew, situation.seed)

    def retire(self, situation: Situation) -> Plan:
        """The old pods that a rolling update can spare, even if its new ones are refused."""
        if not isinstance(self.strategy, RollingUpdate):
            return Plan()
        return self._retire(Crew.of(situation), situation.seed)

    def _retire(self, crew: Crew, seed: int) -> Plan:
        spare = len(crew) - len(crew.unhealthy) - (self.replicas - self._bounds[1])
        unhealthy = (crew.unhealthy & crew.outdated) - crew.leaving
        budget = spare + len(unhealthy)
        if budget <= 0:
            return Plan()
        guard = OldGuard.of(crew, seed)
        doomed: list[Pod] = []
        for lineup in guard.lineups:
            broken = min(budget, lineup.count_among(unhealthy)) if unhealthy else 0
            more = max(0, min(spare, len(lineup) - broken))
            budget, spare = budget - broken, spare - more
            doomed += lineup.first_to_go(broken + more, guard.crowding)
        return Plan(delete=doomed)

    def rescale(self, earlier: Controller | None, situation: Situation) -> list[tuple[Plan, Pod]]:
        """What a new replica count does to each revision, with a pod for new ones to take after."""
        active = active_pods(situation.pods)
        revisions, crowding = list(by_revision(active).values()), crowding_of(active)
        if len(revisions) == 1:
            sizes = [self.replicas]
        elif revisions and isinstance(self.strategy, RollingUpdate):
            was = earlier.limit if isinstance(earlier, Pool) else 0
            sizes = proportional_sizes(list(map(len, revisions)), was or len(active), self.limit)
        else:
            return []
        changes = [size - len(pods) for size, pods in zip(sizes, revisions, strict=True)]
        members = iter(self.new_members(sum(max(each, 0) for each in changes), situation))
        return [
            (
                Plan(
                    create=list(itertools.islice(members, max(change, 0))),
                    delete=Lineup(pods, situation.seed).first_to_go(-change, crowding),
                ),
                pods[0],
            )
            for change, pods in zip(changes, revisions, strict=True)
        ]

    @property
    def limit(self) -> int:
        """The most pods that it may have during a rollout."""
        return self.replicas + self._bounds[0] if self.replicas else 0

    def new_members(self, count: int, situation: Situation) -> list[Member]:
        if count <= 0:
            return []
        workload = situation.workload
        named_by_revision = workload.revision_label and workload.revision
        prefix = (
            f"{self.name_prefix}-{workload.revision}" if named_by_revision else self.name_prefix
        )
        unused_name, indexes = Crew.of(situation).namer(), self._free_indexes(situation.pods)
        members, labels = [], self.labels
        for ordinal in range(situation.created, situation.created + count):
            if self.index_label:
                labels = {**self.labels, self.index_label: next(indexes)}
            members.append(Member(unused_name(prefix, workload.id, ordinal), ordinal, labels))
        return members

    def _free_indexes(self, pods: Sequence[Pod]) -> Iterator[str]:
        held = {
            pod.labels.get(self.index_label or "") for pod in pods if not pod.status.terminating
        }
        yield from (index for index in map(str, itertools.count()) if index not in held)
