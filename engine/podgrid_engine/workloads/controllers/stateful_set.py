"""Pods with names of their own: StatefulSet, most operators, and a bare Pod."""

from collections.abc import Iterable, Iterator, Sequence
from heapq import nlargest

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.model import releases
from podgrid_engine.model.pod import Pod, PodState, active_pods
from podgrid_engine.model.version import Version
from podgrid_engine.model.workload import DesiredPod, ObservedState, SyncPlan, Workload
from podgrid_engine.support.lazy import lazy
from podgrid_engine.workloads.controllers.owned_pods import OwnedPods

# Owners that the input lacks get this controller too, but these would not reuse a name.
_NAMING_AT_RANDOM = frozenset(
    {"Deployment", "ReplicaSet", "ReplicationController", "Job", "CronJob"}
)


def keeps_names(workload: Workload) -> bool:
    """Whether a pod's successor takes its name, and so has to wait until it is gone."""
    return (
        isinstance(workload.controller, StatefulSetController)
        and workload.kind not in _NAMING_AT_RANDOM
    )


def without_members(workload: Workload) -> "StatefulSetController":
    """The controller of a workload that is gone, but whose pods remain to be deleted."""
    if workload.roll_group and isinstance(workload.controller, StatefulSetController):
        # Its operator still runs the rest of the group, and sets the pace.
        return replace(workload.controller, members=())
    return StatefulSetController(members=())


class StatefulSetController(Struct, frozen=True, kw_only=True, dict=True):
    members: Sequence[DesiredPod]
    # Whether each is created only once those before it are ready.
    ordered: bool = False
    # The first so many members keep their old template.
    partition: int = 0
    # How many members a rollout may have down at once. Only a real StatefulSet has the field.
    max_unavailable: int | None = None
    recreates: bool = True
    # The label that tells the primary from its standbys, if a drain makes the operator move it.
    role_label: str | None = None

    @property
    def replicas(self) -> int:
        return len(self.members)

    def plan(self, observed: ObservedState) -> SyncPlan:
        if observed.workload.kind in _NAMING_AT_RANDOM:
            return SyncPlan(create=self._stand_ins(observed))
        owned = OwnedPods.of(observed)
        pods, missing = owned.by_name, owned.missing(self._places)
        if not (missing or observed.trims):
            return SyncPlan()
        if self.ordered and (missing or owned.unhealthy):
            known = self._places
            if places := [known[name] for name in (*missing, *owned.unhealthy) if name in known]:
                member = self.members[min(places)]
                if member.name in missing:
                    return SyncPlan(create=[member])
                return SyncPlan(
                    waiting=self._in_order(missing) if missing else (), blocker=pods[member.name]
                )
        elif missing:
            return SyncPlan(create=self._in_order(missing))

        if observed.trims and len(pods) > len(self.members):
            surplus = [pod for pod in pods.values() if pod.name not in self._places]
            if plan := self._trim(surplus, observed):
                return plan

        return self._roll(owned, observed) if observed.rolls else SyncPlan()

    def _roll(self, owned: OwnedPods, observed: ObservedState) -> SyncPlan:
        """The next move of a rollout, once every member has a pod."""
        place = self._next_to_roll(owned)
        if place is None:
            return SyncPlan()
        if self.max_unavailable and observed.version in releases.STATEFUL_MAX_UNAVAILABLE:
            return self._roll_several(owned, self.max_unavailable, observed.version)
        pod = owned.by_name[self.members[place].name]
        if pod.name in owned.outdated and not pod.status.terminating:
            return SyncPlan(delete=[pod])
        return SyncPlan(blocker=pod)

    def why_pods_are_kept(self, workload: Workload, pods: Sequence[Pod]) -> str:
        """Say why an operator leaves old or surplus pods running on purpose, if it does."""
        return ""

    def has_replaced(self, pod: Pod, memory: object) -> bool:
        """Whether an operator has given a lost pod up, and gone on under another name."""
        return False

    @lazy
    def _places(self) -> dict[str, int]:
        return {member.name: place for place, member in enumerate(self.members)}

    def _places_of(self, names: Iterable[str]) -> Iterator[int]:
        """Those who are no members are passed over."""
        return map(self._places.__getitem__, filter(self._places.__contains__, names))

    def _in_order(self, names: Iterable[str]) -> list[DesiredPod]:
        return [self.members[place] for place in sorted(self._places_of(names))]

    def _next_to_roll(self, owned: OwnedPods) -> int | None:
        """The place of the member that a rollout replaces next, or waits for."""
        # A rollout starts at the last member, so this finds it sooner than a look at every pod.
        old = filter(owned.outdated.__contains__, reversed(self._places) if owned.outdated else ())
        last = self._places.get(next(old, ""), -1)
        for name in owned.unhealthy:
            last = max(last, self._places.get(name, -1))
        return last if last >= self.partition else None

    def _roll_several(self, owned: OwnedPods, max_unavailable: int, version: Version) -> SyncPlan:
        """From the highest ordinal. Every member that is down counts, even in the partition."""
        down = set(self._places_of(owned.unhealthy))
        old = set(self._places_of(owned.outdated - owned.leaving))
        spare, broken = max_unavailable - len(down), set[int]()
        if version in releases.STATEFUL_REPLACES_BROKEN_PODS:
            broken = {place for place in old & down if place >= self.partition}
        chosen = nlargest(spare + len(broken), broken) + nlargest(spare, old - broken)

        def pod_at(place: int) -> Pod:
            return owned.by_name[self.members[place].name]

        if leaving := [pod_at(place) for place in chosen if place >= self.partition]:
            return SyncPlan(delete=leaving)
        return SyncPlan(blocker=pod_at(max(down)))

    def _trim(self, surplus: list[Pod], observed: ObservedState) -> SyncPlan | None:
        """From the highest ordinal down. None if the surplus holds nothing up."""
        surplus.sort(key=lambda pod: (len(pod.name), pod.name), reverse=True)
        if not self.ordered:
            staying = active_pods(surplus)
            return SyncPlan(delete=staying) if staying else None
        last = surplus[0]
        unhealthy = [pod for pod in surplus if not pod.is_healthy]
        if last.status.terminating or (not last.is_healthy and last is not unhealthy[-1]):
            return SyncPlan(blocker=last)
        return SyncPlan(delete=[last])

    def _stand_ins(self, observed: ObservedState) -> list[DesiredPod]:
        """A pod that lingers on a dead node keeps its name, but not its place."""
        held = {
            pod.ordinal
            for pod in observed.pods
            if not (pod.state is PodState.LOST and pod.status.terminating)
        }
        owned = OwnedPods.of(observed)
        unused_name = owned.namer()
        return [
            replace(member, name=unused_name(member.name.rpartition("-")[0], member.name))
            if member.name in owned.by_name
            else member
            for member in self.members
            if member.ordinal not in held
        ]
