"""The controller of Strimzi's named pods."""

from dataclasses import dataclass

from podgrid.engine.workloads.controllers.crew import Crew
from podgrid.engine.workloads.controllers.roster import Roster


@dataclass(frozen=True, kw_only=True)
class PodSet(Roster):
    """Makes its pods all at once. Rolls the unready ones first, then from the lowest id up."""

    def _next_to_roll(self, crew: Crew) -> int | None:
        unready = min(self._places_of(crew.unhealthy), default=None)
        return min(self._places_of(crew.outdated), default=None) if unready is None else unready
