"""Whether lost pods come back: one outage, rehearsed."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from podgrid_engine.analysis.resilience.table import Replacements
from podgrid_engine.cluster.pod_store import EventType
from podgrid_engine.model.node import Node
from podgrid_engine.model.pod import Pod
from podgrid_engine.multicluster.cluster_set import cluster_set
from podgrid_engine.scheduler.nodes import Mask
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.simulation.simulation import Simulation, resume
from podgrid_engine.support.interruption import paced
from podgrid_engine.whatif.outage import fail_nodes, why_never_replaced


class Outage(Struct, frozen=True, eq=False):
    place: str
    nodes: Sequence[Node]
    # A label's key and value, if the whole domain is down, so that no node can be added to it.
    domain: tuple[str, str] | None = None


class OutageResult(NamedTuple):
    replacements: Replacements
    short: int = 0
    reason: str = ""


def outage_results(
    placement: Placement, outage: Outage, only: Collection[str] | None = None
) -> dict[str, OutageResult]:
    """Return the result for each workload that loses a pod to the outage or to a preemption.

    With `only`, the pods of other workloads are not replaced, and so compete for no room.
    """
    simulation = resume(placement)
    first = len(simulation.state.events)
    if outage.domain:
        simulation.state.dead_domains |= {outage.domain}
    lost: dict[str, list[Pod]] = defaultdict(list)
    for pod in fail_nodes(simulation, outage.nodes, outage.place, only):
        lost[pod.workload].append(pod)
    for event in simulation.state.events[first:]:
        if event.what is EventType.EVICTED and event.pod:
            lost.setdefault(event.pod.workload, [])
    alive = ~simulation.store.state.nodes.mask_of(simulation.state.dead_nodes)
    return {
        id_: _outage_result(placement, simulation, alive, id_, pods)
        for id_, pods in paced(lost.items())
    }


def _outage_result(
    before: Placement, after: Simulation, alive: Mask, workload: str, lost: Sequence[Pod]
) -> OutageResult:
    if before.workloads[workload].per_node or any(pod.status.mirror for pod in lost):
        return OutageResult(Replacements.NOT_NEEDED)
    pods = after.store.pods_of(workload).values()
    staying = sum(map(_serves, before.placed(workload)))
    # The extra pods of a rollout need not come back.
    staying = min(staying, before.workloads[workload].controller.replicas or staying)
    short = staying - sum(map(_serves, pods))
    if short <= 0:
        return OutageResult(Replacements.FIT)
    if reason := next(filter(None, (why_never_replaced(pod, after) for pod in lost)), None):
        return OutageResult(Replacements.NEVER, short, reason)
    cause = "" if lost else "preempted by a replacement; "
    if pending := next((pod for pod in pods if pod.node is None), None):
        return OutageResult(Replacements.PENDING, short, cause + _obstacle(pending, after, alive))
    if failure := next(filter(None, (pod.status.failure for pod in pods)), None):
        return OutageResult(Replacements.PENDING, short, cause + failure.why)
    held = after.state.reconciler.waiting.get(workload)
    reason = held[0].message if held else after.state.reconciler.refused.get(workload)
    if not reason:
        recreates = before.workloads[workload].controller.recreates
        reason = "its controller makes no other pod" if recreates else "no controller"
    return OutageResult(Replacements.NEVER, short, cause + reason)


def _serves(pod: Pod) -> bool:
    return pod.is_placed and not (pod.status.terminating or pod.status.failure)


def _obstacle(pod: Pod, simulation: Simulation, alive: Mask) -> str:
    """What is in the way on the live node that comes closest."""
    state = simulation.store.state
    failures = cluster_set(simulation.cluster).scheduler().attempt(pod, state).failures
    live = np.flatnonzero(state.territory(pod) & alive)
    if not failures or not len(live):
        return pod.message or "no node is left"
    # A node that is merely full or crowded says more than one that the pod could never use.
    distance = sum(each.nodes[live] * (1 if each.resolvable else 10) for each in failures)
    closest = int(live[np.argmin(distance)])
    details = dict.fromkeys(each.detail(closest) for each in failures if each.nodes[closest])
    return f"on {state.nodes[closest].name}, {'; '.join(details)}" if details else pod.message or ""
