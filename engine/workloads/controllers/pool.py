"""Interchangeable replicas: Deployment, ReplicaSet, ReplicationController, Job."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from podgrid.engine.model.chance import name_suffix
from podgrid.engine.model.labels import Labels
from podgrid.engine.model.pod import Pod, active_pods
from podgrid.engine.model.policies import CountOrPercent, resolve_count
from podgrid.engine.model.workload import Controller, Member, Plan, Situation
from podgrid.engine.workloads.controllers.deletion_order import first_to_go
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
        active = active_pods(situation.pods)
        old = situation.outdated(situation.pods) if self.strategy else []
        if old and isinstance(self.strategy, Recreate):
            leaving = active_pods(old)
            if leaving:
                return Plan(delete=leaving)
            return Plan(waiting=self.new_members(self.replicas, situation), blocker=old[0])
        if isinstance(self.strategy, RollingUpdate) and old and situation.outdated(active):
            return self._roll(self.strategy, active, situation)
        surplus = len(active) - self.replicas
        if surplus > 0 and situation.trims:
            # Only a ReplicaSet with an owner counts the pods on each node.
            siblings = active if situation.workload.revision_label else []
            return Plan(delete=first_to_go(surplus, active, siblings, situation.seed))
        return Plan(create=self.new_members(-surplus, situation))

    def _roll(self, strategy: RollingUpdate, active: Sequence[Pod], situation: Situation) -> Plan:
        surge, _ = strategy.bounds(self.replicas)
        new = situation.current(active)
        if len(new) > self.replicas:
            return Plan(delete=first_to_go(len(new) - self.replicas, new, active, situation.seed))
        room = min(self.replicas + surge - len(active), self.replicas - len(new))
        if room > 0:
            return Plan(create=self.new_members(room, situation))
        return self.retire(situation)

    def retire(self, situation: Situation) -> Plan:
        """The old pods that a rolling update can spare, even if its new ones are refused."""
        if not isinstance(self.strategy, RollingUpdate):
            return Plan()
        active = active_pods(situation.pods)
        new = situation.current(active)
        least_available = self.replicas - self.strategy.bounds(self.replicas)[1]
        budget = len(active) - least_available - sum(not pod.is_healthy for pod in new)
        if budget <= 0:
            return Plan()
        revisions = _oldest_first(situation.outdated(active))
        spare = sum(pod.is_healthy for pod in active) - least_available
        doomed: list[Pod] = []
        for pods in revisions:
            broken = min(budget, sum(not pod.is_healthy for pod in pods))
            more = max(0, min(spare, len(pods) - broken))
            budget, spare = budget - broken, spare - more
            doomed += first_to_go(broken + more, pods, active, situation.seed)
        return Plan(delete=doomed)

    def rescale(self, earlier: Controller | None, situation: Situation) -> list[tuple[Plan, Pod]]:
        """What a new replica count does to each revision, with a pod for new ones to take after."""
        active = active_pods(situation.pods)
        revisions = _oldest_first(active)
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
                    delete=first_to_go(-change, pods, active, situation.seed),
                ),
                pods[0],
            )
            for change, pods in zip(changes, revisions, strict=True)
        ]

    @property
    def limit(self) -> int:
        """The most pods that it may have during a rollout."""
        if self.replicas and isinstance(self.strategy, RollingUpdate):
            return self.replicas + self.strategy.bounds(self.replicas)[0]
        return self.replicas

    def new_members(self, count: int, situation: Situation) -> list[Member]:
        if count <= 0:
            return []
        workload = situation.workload
        named_by_revision = workload.revision_label and workload.revision
        prefix = (
            f"{self.name_prefix}-{workload.revision}" if named_by_revision else self.name_prefix
        )
        taken = {pod.name for pod in situation.pods}
        indexes = self._free_indexes(situation.pods)
        members = []
        for ordinal in range(situation.created, situation.created + count):
            name = unused_name(prefix, taken, workload.id, ordinal)
            index = {self.index_label: next(indexes)} if self.index_label else {}
            members.append(Member(name, ordinal, {**self.labels, **index}))
        return members

    def _free_indexes(self, pods: Sequence[Pod]) -> Iterator[str]:
        held = {
            pod.labels.get(self.index_label or "") for pod in pods if not pod.status.terminating
        }
        yield from (index for index in map(str, itertools.count()) if index not in held)


def unused_name(prefix: str, taken: set[str], *identity: object) -> str:
    """A generated pod name, the same for the same identity. It is added to `taken`."""
    attempt = 0
    while (name := f"{prefix}-{name_suffix(5, *identity, attempt)}") in taken:
        attempt += 1
    taken.add(name)
    return name


def _oldest_first(pods: Sequence[Pod]) -> list[list[Pod]]:
    revisions = defaultdict(list)
    for pod in sorted(pods, key=lambda pod: pod.status.created):
        revisions[pod.revision].append(pod)
    return list(revisions.values())
