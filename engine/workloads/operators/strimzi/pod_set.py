"""The controller of Strimzi's named pods."""

from dataclasses import dataclass

from podgrid.engine.model.workload import Plan, Situation
from podgrid.engine.workloads.controllers.roster import Roster


@dataclass(frozen=True, kw_only=True)
class PodSet(Roster):
    """Makes its pods all at once. Rolls the unready ones first, then from the lowest id up."""

    def plan(self, situation: Situation) -> Plan:
        unready = {pod.name for pod in situation.pods if not pod.is_healthy}
        if missing := Roster(members=self.members).plan(situation).create:
            return Plan(create=missing)
        order = sorted(self.members, key=lambda member: member.name not in unready)
        # A roster rolls from its last member.
        return Roster(members=order[::-1]).plan(situation)
