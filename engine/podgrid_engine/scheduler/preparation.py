"""Builds indexes while a large cluster loads, so that the first attempt need not wait."""

from podgrid_engine.model.labels import HOSTNAME, ZONE
from podgrid_engine.scheduler.plugins.default_preemption import by_priority
from podgrid_engine.scheduler.state import ClusterState
from podgrid_engine.support.interruption import checkpoint


def prepare(state: ClusterState) -> None:
    """The node table and the found pods keep these indexes, and every fork shares them."""
    nodes = state.nodes
    for index in ("luck", "scan_order", "taints", "unschedulable", "planned", "label_keys"):
        checkpoint()
        getattr(nodes, index)
    for resource in ("pods", "cpu", "memory"):
        checkpoint()
        nodes.allocatable(resource)
    for key in (HOSTNAME, ZONE, *state.pod_counts.node_keys_in_use()):
        checkpoint()
        nodes.topology(key)
    nodes.columns.images()
    state.pod_counts.keys(by_priority)
    state.pod_counts.prepare()
