"""Interchangeable replicas: Deployment, ReplicaSet, ReplicationController, Job."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter

from msgspec import Struct

from podgrid_engine.model.labels import Labels
from podgrid_engine.model.pod import Pod, active_pods
from podgrid_engine.model.policies import CountOrPercent, resolve_count
from podgrid_engine.model.workload import Controller, DesiredPod, ObservedState, SyncPlan
from podgrid_engine.support.lazy import lazy
from podgrid_engine.workloads.controllers.deletion_order import DeletionQueue, crowding_of
from podgrid_engine.workloads.controllers.owned_pods import OwnedPods


class RollingUpdate(Struct, frozen=True):
    max_surge: CountOrPercent = "25%"
    max_unavailable: CountOrPercent = "25%"

    def bounds(self, replicas: int) -> tuple[int, int]:
        """How many pods may be surplus, and how many unavailable."""
        surge = resolve_count(self.max_surge, replicas, round_up=True)
        unavailable = resolve_count(self.max_unavailable, replicas, round_up=False)
        return surge, min(unavailable if surge or unavailable else 1, replicas)


class Recreate(Struct, frozen=True):
    pass


class ReplicaSetController(Struct, frozen=True, kw_only=True, dict=True):
    replicas: int
    name_prefix: str
    # None leaves running pods on their old template.
    strategy: RollingUpdate | Recreate | None = None
    labels: Labels = {}
    # The label that gives each pod its index.
    index_label: str | None = None
    # A CronJob between runs: its next pods are previewed only if its template has changed.
    idle: bool = False
    recreates: bool = True

    def plan(self, observed: ObservedState) -> SyncPlan:
        if self.idle and not observed.rolls:
            return SyncPlan()
        owned = OwnedPods.of(observed)
        if owned.outdated and isinstance(self.strategy, Recreate):
            old = observed.outdated(owned)
            if leaving := active_pods(old):
                return SyncPlan(delete=leaving)
            return SyncPlan(waiting=self.new_members(self.replicas, observed), blocker=old[0])
        if isinstance(self.strategy, RollingUpdate) and not owned.outdated <= owned.leaving:
            return self._roll(owned, observed)
        surplus = len(owned) - len(owned.leaving) - self.replicas
        if surplus > 0 and observed.trims:
            active = owned.active()
            # Only a ReplicaSet with an owner counts the pods on each node.
            crowding = crowding_of(active if observed.workload.revision_label else ())
            return SyncPlan(
                delete=DeletionQueue(active, observed.seed).first_to_go(surplus, crowding)
            )
        return SyncPlan(create=self.new_members(-surplus, observed))

    def is_short(self, active: int) -> bool:
        """Whether it would create any beside so many pods, where it neither rolls nor trims."""
        return not self.idle and active < self.replicas

    @lazy
    def _bounds(self) -> tuple[int, int]:
        if isinstance(self.strategy, RollingUpdate):
            return self.strategy.bounds(self.replicas)
        return 0, 0

    def _roll(self, owned: OwnedPods, observed: ObservedState) -> SyncPlan:
        active = len(owned) - len(owned.leaving)
        lacking = self.replicas - (
            active - len(owned.outdated) + len(owned.outdated & owned.leaving)
        )
        if lacking < 0:
            pods = owned.active()
            queue = DeletionQueue(observed.current(pods), observed.seed)
            return SyncPlan(delete=queue.first_to_go(-lacking, crowding_of(pods)))
        room = min(self.replicas + self._bounds[0] - active, lacking)
        if room > 0:
            return SyncPlan(create=self.new_members(room, observed))
        return self._retire(owned, observed.seed)

    def retire(self, observed: ObservedState) -> SyncPlan:
        """The old pods that a rolling update can spare, even if its new ones are refused."""
        if not isinstance(self.strategy, RollingUpdate):
            return SyncPlan()
        return self._retire(OwnedPods.of(observed), observed.seed)

    def _retire(self, owned: OwnedPods, seed: int) -> SyncPlan:
        spare = len(owned) - len(owned.unhealthy) - (self.replicas - self._bounds[1])
        unhealthy = (owned.unhealthy & owned.outdated) - owned.leaving
        budget = spare + len(unhealthy)
        if budget <= 0:
            return SyncPlan()
        outdated_pods = OutdatedPods.of(owned, seed)
        doomed: list[Pod] = []
        for queue in outdated_pods.queues:
            broken = min(budget, queue.count_among(unhealthy)) if unhealthy else 0
            more = max(0, min(spare, len(queue) - broken))
            budget, spare = budget - broken, spare - more
            doomed += queue.first_to_go(broken + more, outdated_pods.crowding)
        return SyncPlan(delete=doomed)

    def rescale(
        self, earlier: Controller | None, observed: ObservedState
    ) -> list[tuple[SyncPlan, Pod]]:
        """What a new replica count does to each revision, with a pod for new ones to take after."""
        active = active_pods(observed.pods)
        revisions, crowding = list(by_revision(active).values()), crowding_of(active)
        if len(revisions) == 1:
            sizes = [self.replicas]
        elif revisions and isinstance(self.strategy, RollingUpdate):
            was = earlier.limit if isinstance(earlier, ReplicaSetController) else 0
            sizes = proportional_sizes(list(map(len, revisions)), was or len(active), self.limit)
        else:
            return []
        changes = [size - len(pods) for size, pods in zip(sizes, revisions, strict=True)]
        members = iter(self.new_members(sum(max(each, 0) for each in changes), observed))
        return [
            (
                SyncPlan(
                    create=list(itertools.islice(members, max(change, 0))),
                    delete=DeletionQueue(pods, observed.seed).first_to_go(-change, crowding),
                ),
                pods[0],
            )
            for change, pods in zip(changes, revisions, strict=True)
        ]

    @property
    def limit(self) -> int:
        """The most pods that it may have during a rollout."""
        return self.replicas + self._bounds[0] if self.replicas else 0

    def new_members(self, count: int, observed: ObservedState) -> list[DesiredPod]:
        if count <= 0:
            return []
        workload = observed.workload
        named_by_revision = workload.revision_label and workload.revision
        prefix = (
            f"{self.name_prefix}-{workload.revision}" if named_by_revision else self.name_prefix
        )
        unused_name, indexes = OwnedPods.of(observed).namer(), self._free_indexes(observed.pods)
        members, labels = [], self.labels
        for ordinal in range(observed.created, observed.created + count):
            if self.index_label:
                labels = {**self.labels, self.index_label: next(indexes)}
            members.append(DesiredPod(unused_name(prefix, workload.id, ordinal), ordinal, labels))
        return members

    def _free_indexes(self, pods: Sequence[Pod]) -> Iterator[str]:
        held = {
            pod.labels.get(self.index_label or "") for pod in pods if not pod.status.terminating
        }
        yield from (index for index in map(str, itertools.count()) if index not in held)


def by_revision(pods: Iterable[Pod]) -> dict[str, list[Pod]]:
    """The oldest first, among the revisions and within each."""
    revisions = defaultdict(list)
    for pod in sorted(pods, key=attrgetter("status.created")):
        revisions[pod.revision].append(pod)
    return revisions


class OutdatedPods:
    """Tracks a workload's outdated pods. It stays valid while they are only deleted."""

    def __init__(self, owned: OwnedPods, seed: int) -> None:
        self._revision = owned.revision
        self._active = {pod.name: pod for pod in owned.active()}
        self.crowding = crowding_of(self._active.values())
        revisions = by_revision(pod for pod in self._active.values() if pod.name in owned.outdated)
        # The oldest revision first.
        self.queues = [DeletionQueue(pods, seed) for pods in revisions.values()]
        self._is_stale = False

    @staticmethod
    def of(owned: OwnedPods, seed: int) -> "OutdatedPods":
        outdated_pods = owned.follower
        if not isinstance(outdated_pods, OutdatedPods) or outdated_pods._is_stale:
            outdated_pods = owned.follower = OutdatedPods(owned, seed)
        return outdated_pods

    def follow(self, name: str, pod: Pod | None) -> None:
        if self._is_stale:
            return
        if earlier := self._active.pop(name, None):
            self.crowding[earlier.node] -= 1
            if earlier.revision != self._revision:
                # Among several revisions, another may be the oldest now.
                self._is_stale = len(self.queues) > 1
                for queue in self.queues:
                    queue.discard(name)
        if pod and not pod.status.terminating:
            self._active[name] = pod
            self.crowding[pod.node] += 1
            self._is_stale |= pod.revision != self._revision


def proportional_sizes(sizes: Sequence[int], earlier_limit: int, limit: int) -> list[int]:
    """`sizes` run from the oldest set to the newest. A limit is the replicas plus the surge."""
    change = left = limit - sum(sizes)
    # The largest goes first; among equals, the newest grows and the oldest shrinks.
    order = sorted(range(len(sizes)), key=lambda at: (-sizes[at], -at if change > 0 else at))
    resized = list(sizes)
    for at in order:
        if left:
            fair = math.floor(sizes[at] * limit / earlier_limit + 0.5) - sizes[at]
            share = min(fair, left) if change > 0 else max(fair, left)
            resized[at] += share
            left -= share
    resized[order[0]] = max(0, resized[order[0]] + left)
    return resized
