"""Pods with names of their own: StatefulSet, most operators, and a bare Pod."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, repeat

from podgrid.engine.lazy import lazy
from podgrid.engine.model.pod import Pod, PodState, active_pods
from podgrid.engine.model.workload import Member, Plan, Situation, Workload
from podgrid.engine.workloads.controllers.crew import Crew

# Owners that the input lacks get a roster too, but these would not reuse a name.
_NAMING_AT_RANDOM = frozenset(
    {"Deployment", "ReplicaSet", "ReplicationController", "Job", "CronJob"}
)


def keeps_names(workload: Workload) -> bool:
    """Whether a pod's successor takes its name, and so has to wait until it is gone."""
    return isinstance(workload.controller, Roster) and workload.kind not in _NAMING_AT_RANDOM


@dataclass(frozen=True, kw_only=True)
class Roster:
    members: Sequence[Member]
    # Whether each is created only once those before it are ready.
    ordered: bool = False
    # The first so many members keep their old template.
    partition: int = 0
    recreates: bool = True
    # The label that tells the primary from its standbys, if a drain makes the operator move it.
    role_label: str | None = None

    @property
    def replicas(self) -> int:
        return len(self.members)

    def plan(self, situation: Situation) -> Plan:
        if situation.workload.kind in _NAMING_AT_RANDOM:
            return Plan(create=self._stand_ins(situation))
        crew = Crew.of(situation)
        pods, missing = crew.by_name, crew.missing(self._places)
        if not (missing or situation.trims):
            return Plan()
        if self.ordered and (missing or crew.unhealthy):
            first = min(self._places_of([*missing, *crew.unhealthy]), default=None)
            if first is not None:
                member = self.members[first]
                if member.name in missing:
                    return Plan(create=[member])
                return Plan(
                    waiting=self._in_order(missing) if missing else (), blocker=pods[member.name]
                )
        elif missing:
            return Plan(create=self._in_order(missing))

        if situation.trims and len(pods) > len(self.members):
            surplus = [pod for pod in pods.values() if pod.name not in self._places]
            if plan := self._trim(surplus):
                return plan

        place = self._next_to_roll(crew) if situation.rolls else None
        if place is None:
            return Plan()
        pod = pods[self.members[place].name]
        if pod.name in crew.outdated and not pod.status.terminating:
            return Plan(delete=[pod])
        return Plan(blocker=pod)

    @lazy
    def _places(self) -> dict[str, int]:
        return {member.name: place for place, member in enumerate(self.members)}

    def _places_of(self, names: Iterable[str]) -> Iterator[int]:
        """Those who are no members are passed over."""
        return map(self._places.__getitem__, filter(self._places.__contains__, names))

    def _in_order(self, names: Iterable[str]) -> list[Member]:
        return [self.members[place] for place in sorted(self._places_of(names))]

    def _next_to_roll(self, crew: Crew) -> int | None:
        """The place of the member that a rollout replaces next, or waits for."""
        names = chain(crew.outdated, crew.unhealthy)
        last = max(map(self._places.get, names, repeat(-1)), default=-1)
        return last if last >= self.partition else None

    def _trim(self, surplus: list[Pod]) -> Plan | None:
        """From the highest ordinal down. None if the surplus holds nothing up."""
        surplus.sort(key=lambda pod: (len(pod.name), pod.name), reverse=True)
        if not self.ordered:
            staying = active_pods(surplus)
            return Plan(delete=staying) if staying else None
        last = surplus[0]
        unhealthy = [pod for pod in surplus if not pod.is_healthy]
        if last.status.terminating or (not last.is_healthy and last is not unhealthy[-1]):
            return Plan(blocker=last)
        return Plan(delete=[last])

    def _stand_ins(self, situation: Situation) -> list[Member]:
        """A pod that lingers on a dead node keeps its name, but not its place."""
        held = {
            pod.ordinal
            for pod in situation.pods
            if not (pod.state is PodState.LOST and pod.status.terminating)
        }
        crew = Crew.of(situation)
        unused_name = crew.namer()
        return [
            replace(member, name=unused_name(member.name.rpartition("-")[0], member.name))
            if member.name in crew.by_name
            else member
            for member in self.members
            if member.ordinal not in held
        ]
