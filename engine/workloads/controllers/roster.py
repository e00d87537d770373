"""Pods with names of their own: StatefulSet, most operators, and a bare Pod."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from podgrid.engine.model.pod import Pod, PodState, active_pods
from podgrid.engine.model.workload import Member, Plan, Situation, Workload
from podgrid.engine.workloads.controllers.pool import unused_name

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
        if not keeps_names(situation.workload):
            return Plan(create=self._stand_ins(situation))
        pods = {pod.name: pod for pod in situation.pods}
        unhealthy = {pod.name for pod in situation.pods if not pod.is_healthy}
        missing = [member for member in self.members if member.name not in pods]
        if self.ordered and (missing or unhealthy):
            for member in self.members if unhealthy else missing:
                if member.name not in pods:
                    return Plan(create=[member])
                if member.name in unhealthy:
                    return Plan(waiting=missing, blocker=pods[member.name])
        elif missing:
            return Plan(create=missing)

        if situation.trims and len(pods) > len(self.members):
            names = {member.name for member in self.members}
            surplus = [pod for pod in pods.values() if pod.name not in names]
            if plan := self._trim(surplus):
                return plan

        revision = situation.workload.revision
        for member in reversed(self.members[self.partition :] if situation.rolls else ()):
            pod = pods[member.name]
            if pod.revision != revision and not pod.status.terminating:
                return Plan(delete=[pod])
            if pod.name in unhealthy:
                return Plan(blocker=pod)
        return Plan()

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
        taken = {pod.name for pod in situation.pods}
        return [
            replace(member, name=unused_name(member.name.rpartition("-")[0], taken, member.name))
            if member.name in taken
            else member
            for member in self.members
            if member.ordinal not in held
        ]
