"""An explanation of any pod: at one level, or at two where Admiralty picks a cluster first."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from podgrid.engine.explain.explanation import Explanation, explain
from podgrid.engine.explain.report import report
from podgrid.engine.lazy import lazy
from podgrid.engine.model.pod import Pod
from podgrid.engine.placement.placement import Placement
from podgrid.engine.rehearsal.clusters.election import Election
from podgrid.engine.rehearsal.clusters.presence import is_fleet_state
from podgrid.engine.spans import Line


@dataclass(frozen=True, eq=False)
class Levels:
    placement: Placement
    pod: Pod
    # Why this node, by target; or why there is no candidate. An ordinary pod has one, under "".
    inside: Mapping[str, Explanation | str] = field(default_factory=dict)
    # For a pod that Admiralty places: why this cluster.
    proxy: Explanation | None = None
    election: Election | None = None

    @lazy
    def whole(self) -> Explanation:
        """Over the real nodes of every cluster at once."""
        return explain(self.placement, self.pod)


def explain_levels(placement: Placement, pod: Pod) -> Levels:
    if not is_fleet_state(placement.world.state):
        return Levels(placement, pod)
    from podgrid.engine.rehearsal.clusters.explanation import explain_in_fleet

    return explain_in_fleet(placement, pod)


def report_levels(levels: Levels, width: int = 80) -> list[Line]:
    if levels.proxy is None or levels.election is None:
        own = levels.inside.get("")
        return report(own if isinstance(own, Explanation) else levels.whole, width)
    from podgrid.engine.rehearsal.clusters.explanation import both_levels

    return list(both_levels(levels, levels.proxy, levels.election, width))
