"""Putting taints on nodes, and which pods they drive out."""

from collections.abc import Collection, Iterable

from msgspec.structs import replace

from podgrid_engine.cluster.pod_store import Event, EventType
from podgrid_engine.model.labels import UNSCHEDULABLE_TAINT
from podgrid_engine.model.node import Node, Taint
from podgrid_engine.model.pod import Pod
from podgrid_engine.simulation.simulation import Simulation
from podgrid_engine.support.interruption import paced


def with_taint(node: Node, taint: Taint) -> Node:
    node = without_taint(node, taint.key, taint.effect)
    return replace(node, taints=(*node.taints, taint))


def without_taint(node: Node, key: str, effect: str = "") -> Node:
    """Without an effect, every taint with the key goes."""
    kept = (each for each in node.taints if each.key != key or effect not in ("", each.effect))
    return replace(node, taints=tuple(kept))


def cordoned(node: Node, on: bool) -> Node:
    node = replace(without_taint(node, UNSCHEDULABLE_TAINT), unschedulable=on)
    return with_taint(node, Taint(UNSCHEDULABLE_TAINT, effect="NoSchedule")) if on else node


def outlasts(pod: Pod, taint: Taint) -> bool:
    """Whether it tolerates a NoExecute taint for ever. The first toleration that fits decides."""
    first = next((each for each in pod.shape.spec.tolerations if each.tolerates(taint)), None)
    return first is not None and first.toleration_seconds is None


def update_nodes(
    simulation: Simulation, changed: Iterable[Node], note: str, gone: Collection[str] = ()
) -> None:
    nodes = simulation.store.state.nodes.updated(list(changed), gone)
    simulation.record(Event(EventType.NODES, note=note, nodes=nodes))


def residents(simulation: Simulation, nodes: Iterable[Node]) -> list[Pod]:
    state = simulation.store.state
    pod_nodes = (state.nodes.position[node.name] for node in nodes)
    return simulation.run.in_any_order(
        pod for position in paced(pod_nodes, every=100) for pod in state.pods_on[position]
    )


def current(simulation: Simulation, pod: Pod) -> Pod | None:
    """The pod as it is now, unless it has gone. A namesake on the same node is another pod."""
    now = simulation.store.pods_of(pod.workload).get(pod.name)
    return now if now and (now.node, now.status.created) == (pod.node, pod.status.created) else None
