"""The nodes that are worth copying to make room for a pod."""

from podgrid_engine.model.node import Node
from podgrid_engine.model.pod import Pod
from podgrid_engine.scheduler.devices.reports import could_serve
from podgrid_engine.scheduler.state import ClusterState
from podgrid_engine.simulation.cordons import being_emptied, suitable_but_for_cordons
from podgrid_engine.simulation.placement import Placement

_MOST_ZONES = 6


def node_models(placement: Placement, state: ClusterState, pod: Pod) -> list[Node]:
    """For each zone, the largest node of which an empty copy could take the pod.

    `state` is a fork of the placement's final state.
    """
    nodes, shape = state.nodes, pod.shape
    # The copy of a cordoned node is not cordoned.
    suitable = suitable_but_for_cordons(nodes, pod) & ~being_emptied(placement)
    for resource, amount in shape.requests.items():
        if resource not in state.catalog.devices.extended_resources:
            suitable &= nodes.allocatable(resource) >= amount
    models: dict[str, Node] = {}
    for node in sorted(
        nodes.where(suitable & could_serve(pod, state)),
        key=lambda each: (each.unschedulable, -each.allocatable.get("cpu", 0)),
    ):
        models.setdefault(node.zone, node)
    return [model for _, model in sorted(models.items())[:_MOST_ZONES]]
