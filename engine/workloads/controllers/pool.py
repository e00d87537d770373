"""Interchangeable replicas: Deployment, ReplicaSet, ReplicationController, Job."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from podgrid.engine.model.chance import name_suffix
from podgrid.engine.model.labels import Labels
from podgrid.engine.model.pod import Pod
from podgrid.engine.model.policies import CountOrPercent, resolve_count
from podgrid.engine.model.workload import Member, Plan, Situation
from podgrid.engine.workloads.controllers.deletion_order import first_to_go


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
        active = [pod for pod in situation.pods if not pod.status.terminating]
        old = [pod for pod in situation.pods if self.strategy and situation.is_outdated(pod)]
        if old and isinstance(self.strategy, Recreate):
            leaving = [pod for pod in old if not pod.status.terminating]
            if leaving:
                return Plan(delete=leaving)
            return Plan(waiting=self._members(self.replicas, situation), blocker=old[0])
        if isinstance(self.strategy, RollingUpdate) and any(map(situation.is_outdated, active)):
            return self._roll(self.strategy, active, situation)
        surplus = len(active) - self.replicas
        if surplus > 0 and situation.trims:
            return Plan(delete=first_to_go(active, active, situation.seed)[:surplus])
        return Plan(create=self._members(-surplus, situation))

    def _roll(self, strategy: RollingUpdate, active: Sequence[Pod], situation: Situation) -> Plan:
        surge, unavailable = strategy.bounds(self.replicas)
        new = [pod for pod in active if not situation.is_outdated(pod)]
        if len(new) > self.replicas:
            return Plan(delete=first_to_go(new, active, situation.seed)[: len(new) - self.replicas])
        room = min(self.replicas + surge - len(active), self.replicas - len(new))
        if room > 0:
            return Plan(create=self._members(room, situation))
        least_available = self.replicas - unavailable
        budget = len(active) - least_available - sum(not pod.is_healthy for pod in new)
        if budget <= 0:
            return Plan()
        old = [
            pod
            for revision in _oldest_first([pod for pod in active if situation.is_outdated(pod)])
            for pod in first_to_go(revision, active, situation.seed)
        ]
        spare = max(0, sum(pod.is_healthy for pod in active) - least_available)
        broken = [pod for pod in old if not pod.is_healthy][:budget]
        return Plan(delete=broken + [pod for pod in old if pod not in broken][:spare])

    def _members(self, count: int, situation: Situation) -> list[Member]:
        if count <= 0:
            return []
        workload = situation.workload
        named_by_revision = workload.revision_label and workload.revision
        prefix = (
            f"{self.name_prefix}-{workload.revision}" if named_by_revision else self.name_prefix
        )
        taken = {pod.name for pod in situation.pods}
        members = []
        for ordinal in range(situation.created, situation.created + count):
            name = unused_name(prefix, taken, workload.id, ordinal)
            index = {self.index_label: str(ordinal)} if self.index_label else {}
            members.append(Member(name, ordinal, {**self.labels, **index}))
        return members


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
