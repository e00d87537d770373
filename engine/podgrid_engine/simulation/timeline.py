"""A placement's events, as steps for a reader."""

from collections.abc import Sequence

from msgspec import Struct

from podgrid_engine.cluster.pod_store import Event, EventType
from podgrid_engine.model.pod import Pod, PodState
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.simulation.summaries import obstacle


class Moment(Struct, frozen=True):
    # `placement.at(index)` is the state just after it.
    index: int
    text: str
    pod: Pod | None


def timeline(placement: Placement) -> Sequence[Moment]:
    """Leaves out a pod's creation, its getting ready, and news that it is still Pending."""
    moments = []
    pending: set[str] = set()
    for index, event in enumerate(placement.events, 1):
        pod = event.pod
        if pod and event.what is EventType.PENDING:
            if pod.key in pending:
                continue
            pending.add(pod.key)
        elif pod:
            pending.discard(pod.key)
        if text := _about_pod(pod, event, placement) if pod else event.note:
            moments.append(Moment(index, f"{text}.", pod))
    return moments


def _about_pod(pod: Pod, event: Event, placement: Placement) -> str:
    name, node = pod.name_from(placement.cluster.inventory.namespace), pod.node
    match event.what:
        case EventType.CREATED if node:
            return f"{name} starts on {node}, which it names"
        case EventType.PLACED:
            down = ", which is down" if pod.state is PodState.LOST else ""
            return f"{name} goes to {node}{down}"
        case EventType.PENDING:
            return f"{name} is Pending: {obstacle(pod)}"
        case EventType.NOMINATED:
            return f"{name} makes room for itself on {pod.status.nominated_node}"
        case EventType.DELETED:
            where = f" from {node}" if node else ""
            return f"{name} is deleted{where}: {_REASONS.get(event.note, event.note)}"
        case EventType.EVICTED:
            return f"{name} is evicted from {node}: {event.note}"
        case EventType.CHANGED if pod.state is PodState.LOST and pod.status.terminating:
            return f"{name} is deleted, but stays Terminating while {node} is down"
        case EventType.CHANGED if pod.state is PodState.LOST:
            return f"{name} is lost with {node}"
        case EventType.CHANGED if event.note == "back":
            return f"{name} runs again on {node}"
    return ""


_REASONS = {"outdated": "it has the old template", "surplus": "it is no longer wanted"}
