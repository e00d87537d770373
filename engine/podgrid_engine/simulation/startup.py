"""What keeps a pod from starting on the node that it has.

The scheduler looks at none of this. The kubelet and the attach-detach controller do.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from podgrid_engine.cluster.cluster import Cluster
from podgrid_engine.cluster.pod_store import CREATED, PLACED, Event, EventType, PodStore
from podgrid_engine.model.labels import OPERATING_SYSTEM
from podgrid_engine.model.node import Node
from podgrid_engine.model.pod import Pod, PodState, StartCause, StartFailure
from podgrid_engine.model.podspec import NODE_TERMS, tolerated
from podgrid_engine.model.quantity import format_amount
from podgrid_engine.scheduler.plugins.volume_restrictions import VOLUMES, users_of
from podgrid_engine.scheduler.state import ClusterState
from podgrid_engine.support import shortcuts

# Their pods finish, so a disk that one of them holds comes free by itself.
_FINISHING = ("Job", "CronJob")
# From this priority on, a kubelet evicts other pods to make room.
_CRITICAL = 2_000_000_000


def start_failure(pod: Pod, state: ClusterState, cluster: Cluster) -> StartFailure | None:
    """Why a pod cannot start on `pod.node`. The state may hold the pod already, or not yet."""
    node = state.nodes.named(pod.node)
    if node is None:
        return None
    # A pod that was found on its node has been admitted, and an assumed node proves nothing.
    if pod.state is not PodState.RUNNING and not cluster.nodes_assumed:
        if failure := _wrong_system(pod, node):
            return failure
        # The scheduler has made the same tests for any pod that it placed.
        if pod.shape.spec.node_name and (failure := next(_refusals(pod, node, state), None)):
            return failure
    return _disk_elsewhere(pod, state, cluster)


def may_fail_to_start(pod: Pod) -> bool:
    """Whether `start_failure` can find anything against a pod that the scheduler has placed."""
    for use in pod.claims:
        if use.template is None:
            return True
    return pod.shape.spec.os is not None


def failing(pod: Pod, failure: StartFailure) -> Pod:
    status = replace(pod.status, ready=False, phase="Pending", failure=failure)
    return replace(pod, message=failure.why, status=status)


def start_event(pod: Pod, state: ClusterState, cluster: Cluster) -> Event | None:
    """The event that says whether a pod can start on its node, or None if that is no news."""
    failure = start_failure(pod, state, cluster)
    if (failure and failure.why) == (pod.status.failure and pod.status.failure.why):
        return None
    if failure:
        return Event(EventType.CHANGED, failing(pod, failure), "cannot start")
    status = replace(pod.status, ready=True, phase="Running", failure=None)
    return Event(EventType.CHANGED, replace(pod, message=None, status=status), "ready")


def may_free_others(event: Event) -> bool:
    """A pod that leaves may free a disk or room, and a change to the nodes may admit a pod."""
    if event.what is CREATED or event.what is PLACED:
        return False
    return not (event.pod and event.what is EventType.CHANGED and event.pod.is_healthy)


def bears_on(event: Event, pod: Pod) -> bool:
    """Whether the event is about the nodes, or a pod that shares this one's node or a claim."""
    other = event.pod
    if other is None or other.node == pod.node:
        return True
    return any(use.name == each.name for use in pod.claims for each in other.claims)


def found_waiting(store: PodStore, cluster: Cluster) -> Iterator[Pod]:
    """The pods with claims that were found on a node, but still in the phase Pending."""
    if shortcuts.enabled and not store.state.may_await_disks:
        return
    for id_ in cluster.workloads:
        pods = store.pods_of(id_).values()
        # Replicas mount alike, so the first one spares a look at the others.
        if (first := next(iter(pods), None)) and first.claims:
            yield from (
                pod
                for pod in pods
                if pod.status.phase == "Pending" and pod.state is PodState.RUNNING
            )


def single_node_claims(pod: Pod, state: ClusterState) -> list[str]:
    """The claims that other pods may mount too, and whose disks attach to one node at a time."""
    return [
        use.name
        for use in pod.claims
        if use.template is None and state.storage.attaches_to_one_node((pod.namespace, use.name))
    ]


def _wrong_system(pod: Pod, node: Node) -> StartFailure | None:
    wanted, actual = pod.shape.spec.os, node.labels.get(OPERATING_SYSTEM)
    if not (wanted and wanted.name and actual) or wanted.name == actual:
        return None
    why = f"its os is {wanted.name}, but {node.name} runs {actual}"
    return StartFailure(StartCause.OPERATING_SYSTEM, why, ("spec", "os"))


def _refusals(pod: Pod, node: Node, state: ClusterState) -> Iterator[StartFailure]:
    """The kubelet's tests of a new pod, in its order."""
    shape, position = pod.shape, state.nodes.position[node.name]
    others = [
        each
        for each in state.pods_on[position]
        if each is not pod and not (each.status.failure and each.status.failure.is_refusal)
    ]

    def refusal(why: str, *path: str) -> StartFailure:
        return StartFailure(StartCause.ADMISSION, f"the kubelet refuses it, as {why}", path)

    for why in _shortages(pod, node, others) if shape.priority < _CRITICAL else ():
        yield refusal(why, "spec", "nodeName")
    if not shape.node_selector.matches(node.labels):
        yield refusal(f"{node.name} lacks {shape.node_selector}", "spec", "nodeSelector")
    elif not state.nodes.wanted_by(shape)[position]:
        yield refusal(f"{node.name} does not meet its node affinity", *NODE_TERMS)
    for port in shape.host_ports:
        for other in others:
            if any(map(port.clashes_with, other.shape.host_ports)):
                why = f"{other.name_from(pod.namespace)} holds the host port {port.port}"
                yield refusal(why, "spec", "nodeName")
    for taint in node.taints:
        if taint.effect == "NoExecute" and not tolerated(taint, shape.spec.tolerations):
            yield refusal(f"it does not tolerate {taint}", "spec", "tolerations")


def _shortages(pod: Pod, node: Node, others: list[Pod]) -> Iterator[str]:
    if "pods" in node.allocatable and len(others) >= node.allocatable["pods"]:
        yield f"{node.name} is at its limit of pods"
    for resource, amount in pod.shape.requests.items():
        # The kubelet takes an extended resource that its node does not list to be the cluster's.
        if resource in node.allocatable:
            used = sum(each.shape.requests.get(resource, 0) for each in others)
            if amount > (free := max(0, node.allocatable[resource] - used)):
                needs, has = format_amount(resource, amount), format_amount(resource, free)
                yield f"it needs {needs} {resource} and {node.name} has {has} free"


def _disk_elsewhere(pod: Pod, state: ClusterState, cluster: Cluster) -> StartFailure | None:
    for claim in single_node_claims(pod, state):
        users = users_of((pod.namespace, claim), state)
        holders = [each for each in users if each is not pod and _holds_disks(each, cluster)]
        if holders and all(each.node != pod.node for each in holders):
            holder = min(holders, key=lambda each: each.name)
            why = (
                f"the ReadWriteOnce disk of the claim {claim} is attached to {holder.node}, "
                f"for {holder.name}"
            )
            return StartFailure(StartCause.DISK, why, VOLUMES, claim, holder)
    return None


def _holds_disks(pod: Pod, cluster: Cluster) -> bool:
    """Whether it has its disks attached, and will keep them."""
    status = pod.status
    unstarted = status.failure or (pod.state is PodState.RUNNING and status.phase == "Pending")
    lasts = not status.terminating and cluster.workloads[pod.workload].kind not in _FINISHING
    return pod.is_placed and lasts and not unstarted
