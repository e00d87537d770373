"""An explanation of any pod: at one level, or at two where a cluster is chosen first."""

from collections.abc import Mapping

from msgspec import Struct

from podgrid_engine.explain.explanation import Explanation, explain
from podgrid_engine.model.pod import Pod
from podgrid_engine.multicluster.cluster_set import cluster_set
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.support.lazy import lazy


class Levels(Struct, frozen=True, eq=False, dict=True):
    placement: Placement
    pod: Pod
    # Why this node, by target; or why there is no candidate. An ordinary pod has one, under "".
    inside: Mapping[str, Explanation | str] = {}
    # Why this cluster, if one is chosen for the pod.
    proxy: Explanation | None = None

    @lazy
    def whole(self) -> Explanation:
        """The explanation over the real nodes of every cluster at once."""
        return explain(self.placement, self.pod)


def explain_levels(placement: Placement, pod: Pod) -> Levels:
    if cluster_set(placement.cluster).has_one_scheduler:
        return Levels(placement, pod)
    # A single cluster starts sooner without Admiralty's modules.
    from podgrid_engine.explain.admiralty import explain_in_fleet

    return Levels(placement, pod, *explain_in_fleet(placement, pod))
