"""Works out ahead what every first attempt in a large cluster would have to."""

from podgrid.engine.interruption import checkpoint
from podgrid.engine.model.labels import HOSTNAME, ZONE
from podgrid.engine.scheduler.plugins.default_preemption import by_priority
from podgrid.engine.scheduler.plugins.image_locality import images_on
from podgrid.engine.scheduler.state import ClusterState


def prepare(state: ClusterState) -> None:
    """It is all remembered by the node table and the found pods, which forks share."""
    nodes = state.nodes
    for index in ("luck", "scan_order", "taints", "unschedulable", "planned", "label_keys"):
        checkpoint()
        getattr(nodes, index)
    for resource in ("pods", "cpu", "memory"):
        checkpoint()
        nodes.allocatable(resource)
    for key in (HOSTNAME, ZONE, *state.census.node_keys_in_use()):
        checkpoint()
        nodes.topology(key)
    images_on(nodes)
    state.census.keys(by_priority)
    state.census.prepare()
