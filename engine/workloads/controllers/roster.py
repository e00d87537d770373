"""Pods with names of their own: StatefulSet, most operators, and a bare Pod."""

from collections.abc import Sequence
from dataclasses import dataclass

from podgrid.engine.model.workload import Member, Plan, Situation


@dataclass(frozen=True, kw_only=True)
class Roster:
    members: Sequence[Member]
    # Whether each is created only once those before it are ready.
    ordered: bool = False
    # The first so many members keep their old template.
    partition: int = 0
    recreates: bool = True

    @property
    def replicas(self) -> int:
        return len(self.members)

    def plan(self, situation: Situation) -> Plan:
        pods = {pod.name: pod for pod in situation.pods}
        if self.ordered:
            for index, member in enumerate(self.members):
                pod = pods.get(member.name)
                if pod is None:
                    return Plan(create=[member])
                if not pod.is_healthy:
                    later = [each for each in self.members[index:] if each.name not in pods]
                    return Plan(waiting=later, blocker=pod)
        elif missing := [member for member in self.members if member.name not in pods]:
            return Plan(create=missing)

        if situation.trims and len(pods) > len(self.members):
            names = {member.name for member in self.members}
            surplus = [p for p in pods.values() if p.name not in names and not p.status.terminating]
            surplus.sort(key=lambda pod: (len(pod.name), pod.name), reverse=True)
            if surplus:
                return Plan(delete=surplus[:1] if self.ordered else surplus)

        for member in reversed(self.members[self.partition :] if situation.rolls else ()):
            pod = pods[member.name]
            if situation.is_outdated(pod) and not pod.status.terminating:
                return Plan(delete=[pod])
            if not pod.is_healthy:
                return Plan(blocker=pod)
        return Plan()
