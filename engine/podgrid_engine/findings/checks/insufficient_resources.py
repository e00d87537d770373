from collections.abc import Iterator
from functools import partial

import numpy as np
from msgspec.structs import replace

from podgrid_engine.editing.draft import Draft
from podgrid_engine.editing.requests import (
    container_path,
    largest_request,
    pod_level_request,
    request_of,
    steady_request,
)
from podgrid_engine.findings.check import OBSTACLE, Check, Topic
from podgrid_engine.findings.context import CheckContext, written
from podgrid_engine.findings.evidence.domains import positions_of
from podgrid_engine.findings.evidence.pending import PendingWorkload, pending_workloads, raised_by
from podgrid_engine.findings.finding import Finding, Suggestions
from podgrid_engine.findings.fixes.shrinking import shrinking
from podgrid_engine.findings.fixes.suggesting import drafted, setting
from podgrid_engine.model.document import ObjectKey
from podgrid_engine.model.paths import FieldPath
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.quantity import format_amount
from podgrid_engine.model.workload import Location
from podgrid_engine.scheduler.nodes import Mask, Numbers
from podgrid_engine.scheduler.plugins.node_affinity import named_nodes
from podgrid_engine.whatif.proof import Intent, Suggestion

_FIT = "NodeResourcesFit"
# By how much a wrong unit multiplies a request, and the least request that could come of it.
_UNIT_SLIPS = {"cpu": (1000, 50_000), "memory": (1024, 100 * 2**30)}
# Times the room on the emptiest node.
_FAR_TOO_MUCH = 4


class InsufficientResources(Check):
    """No node that suits a pod has room for its requests.

    The scheduler counts requests, not use. A pod reserves the larger of its biggest init container
    and the sum of its other containers, and a limit without a request counts as the request. The
    finding names the nearest node, the pod that holds most of it, and where a surprising request
    comes from: an init container, a limit or a LimitRange.

    To fix it, make room or lower the request.

    ```yaml
    initContainers:
      - resources: {requests: {cpu: "3"}}   # stays reserved for the pod's whole life
    ```
    """

    id = "insufficient-resources"
    topic = Topic.PENDING_PODS
    depth = OBSTACLE

    def check(self, context: CheckContext) -> Iterator[Finding]:
        for stuck in pending_workloads(context):
            otherwise = stuck.open_without(raised_by(_FIT))
            if not stuck.failures or not otherwise.any():
                continue
            position = _nearest_fit(stuck, otherwise)
            short = _short_of(stuck, position)
            name = context.nodes[position].name
            where = f"it can run only on {name}" if otherwise.sum() == 1 else ""
            clauses = [
                f"{where or f'no node has room, not even {name}'} ({stuck.details(position)})",
                *filter(None, (_origin(stuck.pod, resource) for resource in short)),
                *filter(None, [_priority(stuck, position)]),
            ]
            suggest = partial(_suggest, stuck, otherwise, position)
            yield stuck.finding(self.id, "; ".join(clauses), _path(stuck, short), suggest)


def _nearest_fit(stuck: PendingWorkload, among: Mask) -> int:
    """The node that lacks the smallest share of what the pod asks for."""
    state, lack = stuck.context.state, np.zeros(len(among))
    for resource, amount in {**stuck.pod.shape.requests, "pods": 1}.items():
        if amount > 0:
            lack += np.maximum(amount - state.free(resource), 0) / amount
    return int(np.where(among, lack, np.inf).argmin())


def _short_of(stuck: PendingWorkload, position: int) -> list[str]:
    requests, state = stuck.pod.shape.requests, stuck.context.state
    return [
        name for name, amount in requests.items() if amount > max(state.free(name)[position], 0)
    ]


def _path(stuck: PendingWorkload, short: list[str]) -> FieldPath:
    if not short or not stuck.pod.shape.spec.containers:
        return ()
    container = container_path(*largest_request(stuck.pod, short[0]), stuck.workload)
    if pod_level_request(stuck.pod, short[0]):
        container = ("spec",)
    if container is None:
        return ()
    resources = (*container, "resources")
    paths = [(*resources, field, short[0]) for field in ("requests", "limits")]
    return next((each for each in paths if written(stuck.workload, each)), resources)


def _origin(pod: Pod, resource: str) -> str:
    """Where a request comes from, if not from where its author would look."""
    if not pod.shape.spec.containers or resource in pod.shape.spec.resources.requests:
        return ""
    path, container = largest_request(pod, resource)
    if path[1] == "initContainers":
        steady = format_amount(resource, steady_request(pod, resource))
        return (
            f"the {resource} request of the init container {container.name} stays reserved for the "
            f"pod's whole life, although its other containers need only {steady}"
        )
    source = container.resources.defaulted_by.get(resource)
    return f"the {resource} request of {container.name} comes from {source}" if source else ""


def _holders(stuck: PendingWorkload, position: int) -> list[Pod]:
    pods = (pod for each in stuck.objections(position) for pod in each.culprits(position))
    return [pod for pod in pods if pod.workload != stuck.workload.id]


def _priority(stuck: PendingWorkload, position: int) -> str:
    own, holders = stuck.pod.shape.priority, _holders(stuck, position)
    if not holders or not all(each.resolvable for each in stuck.objections(position)):
        return ""
    highest = max(holders, key=lambda pod: pod.shape.priority)
    if own > highest.shape.priority and (never := _never_preempting(stuck)):
        return (
            f"it outranks {highest.name}, but its PriorityClass {never.document.key.name} has "
            "preemptionPolicy Never"
        )
    if highest.shape.priority > own:
        return (
            f"with priority {own} it yields to {highest.name}, and would need a PriorityClass "
            f"above {highest.shape.priority} to keep the room"
        )
    if highest.shape.priority == own and stuck.workload.per_node:
        return f"at the same priority, {own}, it cannot preempt that pod"
    return ""


def _never_preempting(stuck: PendingWorkload) -> Location | None:
    """The field of the pod's PriorityClass that forbids it to preempt."""
    name = stuck.pod.shape.spec.priority_class_name
    key = ObjectKey("scheduling.k8s.io", "PriorityClass", "", name)
    document = stuck.context.cluster.inventory.documents.get(key)
    policy = Location(document, ("preemptionPolicy",)) if document else None
    return policy if policy and policy.value == "Never" else None


def _suggest(stuck: PendingWorkload, otherwise: Mask, position: int) -> Suggestions:
    context, workload, pod = stuck.context, stuck.workload, stuck.pod
    yield _in_smaller_unit(stuck, position)
    if workload.per_node:
        yield from _outranking(stuck, position)
    short, wanting = _short_of(stuck, position), stuck.pending + stuck.waiting
    if workload.per_node:
        pods = (each for each in context.placement.unplaced if each.workload == workload.id)
        names = (name for each in pods for name in named_nodes(each.shape.node_affinity) or ())
        otherwise = context.nodes.mask_of(names)
    else:
        # From scratch, the replicas that have a node shrink as well.
        everyone = len(context.placement.placed(workload.id)) + wanting
        shares = {each: _share(_room(stuck, each)[stuck.reach], everyone) for each in short}
        yield shrinking(context, workload, pod, shares)
    # If each replica needs a node of its own, the last one that is needed sets the size.
    free = {each: np.sort(context.state.free(each)[otherwise])[-wanting:] for each in short}
    yield shrinking(context, workload, pod, {each: int(free[each][0]) for each in short})
    if not workload.per_node:
        yield from _outranking(stuck, position)
    yield stuck.fewer_replicas()


def _in_smaller_unit(stuck: PendingWorkload, position: int) -> Suggestion | None:
    """cpu: 500 is likelier to be 500m, and 512Gi to be 512Mi, than to want a whole node."""
    pod, ceilings = stuck.pod, {}
    for resource in _short_of(stuck, position):
        if resource not in _UNIT_SLIPS or not pod.shape.spec.containers:
            return None
        factor, least = _UNIT_SLIPS[resource]
        container = largest_request(pod, resource)[1]
        amount = pod_level_request(pod, resource) or request_of(container, resource)
        if amount < least or amount < _FAR_TOO_MUCH * _room(stuck, resource).max():
            return None
        ceilings[resource] = pod.shape.requests[resource] - amount + amount // factor
    return shrinking(stuck.context, stuck.workload, pod, ceilings, slip=True) if ceilings else None


def _room(stuck: PendingWorkload, resource: str) -> Numbers:
    """What each node would have free without this workload."""
    context = stuck.context
    own = positions_of(context.nodes, context.placement.placed(stuck.workload.id))
    held = np.bincount(own, minlength=len(context.nodes)) * stuck.pod.shape.requests[resource]
    room: Numbers = np.maximum(context.state.free(resource) + held, 0)
    return room


def _share(room: Numbers, pods: int) -> int:
    """The largest request of which this many fit."""
    low, high = 0, int(room.max())
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if (room // middle).sum() >= pods else (low, middle - 1)
    return low


def _outranking(stuck: PendingWorkload, position: int) -> Suggestions:
    """The lowest class that may preempt what is in the way."""
    context, workload = stuck.context, stuck.workload
    holders = _holders(stuck, position)
    if holders and (never := _never_preempting(stuck)):
        title = f"Remove preemptionPolicy from the PriorityClass {never.document.key.name}"
        price = "a class that is applied already must be deleted and created again"
        write = partial(Draft.put, location=never, value=None)
        if preempting := drafted(context, workload, title, write, price=price):
            yield replace(preempting, displaces=True, intent=Intent.LOOSENS)
    bar = max(pod.shape.priority for pod in (*holders, stuck.pod))
    classes = {name: each.value for name, each in context.cluster.catalog.priority_classes.items()}
    names = [name for name in classes if classes[name] > bar and not name.startswith("system-")]
    names.sort(key=classes.__getitem__)
    for name in [*names[:1], *["system-node-critical"] * workload.per_node] if holders else ():
        change = {("spec", "priorityClassName"): name}
        if suggestion := setting(context, workload, f"Set priorityClassName to {name}", change):
            # A DaemonSet's pod has only one node, so it is meant to come first there.
            intent = Intent.REPAIRS if workload.per_node else Intent.LOOSENS
            yield replace(suggestion, displaces=True, family="priority", intent=intent)
