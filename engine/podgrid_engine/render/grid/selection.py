"""What the user has picked, and how that carries over from one placement to the next."""

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.explain.pod_lookup import telling_pod
from podgrid_engine.model.pod import Pod
from podgrid_engine.render.grid.view import Spot
from podgrid_engine.simulation.placement import Placement

# A node's name and a pod's key.
Target = tuple[str | None, str | None]


class Selection(Struct, frozen=True):
    workload: str | None = None
    # It may be of another workload.
    pod: Pod | None = None
    # Asked about in the pod's stead.
    node: str | None = None
    # Whether the grid is shaded by where the pod fits.
    overlay: bool = False

    def of(self, placement: Placement, workload: str | None, pod: Pod | None = None) -> "Selection":
        pod = pod or (telling_pod(placement, workload) if workload else None)
        return Selection(workload, pod, overlay=self.overlay)

    def passing_over(self, spot: Spot) -> "Selection":
        """While the overlay is on, it keeps its pod, and the cursor asks about nodes."""
        if spot.pod and not self.overlay:
            return replace(self, pod=spot.pod, node=None)
        return replace(self, node=spot.node)

    def carried_to(self, placement: Placement) -> "Selection":
        """The same pod as before, unless that has gone or another is stuck."""
        pod = _namesake(placement, self.pod)
        telling = telling_pod(placement, self.workload) if self.workload else None
        if pod is None or (pod.is_placed and telling and not telling.is_placed):
            pod = telling
        node = self.node if self.node in placement.nodes.position else None
        return replace(self, pod=pod, node=node)

    def replaying(self, placement: Placement, pod: Pod | None) -> "Selection":
        """On the pod of a step, if that is still there."""
        if same := _namesake(placement, pod or self.pod):
            return replace(self, pod=same, node=None)
        return replace(self, pod=None).carried_to(placement)

    def targets(self, placement: Placement) -> list[Target]:
        """Where the grid's cursor goes, in turn."""
        if self.node:
            return [(self.node, None)]
        if self.pod is None:
            return []
        # The tray is always in view, so first scroll to the pods that have a node.
        others = [] if self.pod.node else placement.placed(self.pod.workload)[:1]
        return [(pod.node, pod.key) for pod in (*others, self.pod)]


def _namesake(placement: Placement, pod: Pod | None) -> Pod | None:
    pods = placement.pods_of(pod.workload) if pod else ()
    return next((each for each in pods if pod and each.name == pod.name), None)
