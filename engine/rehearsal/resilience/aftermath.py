"""Whether lost pods come back: one outage, rehearsed."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from podgrid.engine.cluster.world import Happening
from podgrid.engine.interruption import paced
from podgrid.engine.model.node import Node
from podgrid.engine.model.pod import Pod
from podgrid.engine.placement.placement import Placement
from podgrid.engine.placement.simulation import Simulation
from podgrid.engine.rehearsal.outage import fail_nodes, why_never_replaced
from podgrid.engine.rehearsal.resilience.table import Replacements
from podgrid.engine.scheduler.cycle import Scheduler


@dataclass(frozen=True, eq=False)
class Outage:
    place: str
    nodes: Sequence[Node]
    # A label's key and value, if the whole domain is down, so that no node can be added to it.
    domain: tuple[str, str] | None = None


class Aftermath(NamedTuple):
    replacements: Replacements
    short: int = 0
    reason: str = ""


def aftermaths(
    placement: Placement, outage: Outage, only: Collection[str] | None = None
) -> dict[str, Aftermath]:
    """By id, for each workload that loses a pod, whether to the outage or to a preemption.

    With `only`, the pods of other workloads are not replaced, and so compete for no room.
    """
    simulation = placement.resume()
    first = len(simulation.events)
    if outage.domain:
        simulation.dead_domains |= {outage.domain}
    lost: dict[str, list[Pod]] = defaultdict(list)
    for pod in fail_nodes(simulation, outage.nodes, outage.place, only):
        lost[pod.workload].append(pod)
    for event in simulation.events[first:]:
        if event.what is Happening.EVICTED and event.pod:
            lost.setdefault(event.pod.workload, [])
    scheduler = Scheduler(simulation.cluster.catalog)
    return {
        id_: _aftermath(placement, simulation, scheduler, id_, pods)
        for id_, pods in paced(lost.items())
    }


def _aftermath(
    before: Placement, after: Simulation, scheduler: Scheduler, workload: str, lost: Sequence[Pod]
) -> Aftermath:
    if before.workloads[workload].per_node or any(pod.status.mirror for pod in lost):
        return Aftermath(Replacements.NOT_NEEDED)
    pods = after.world.pods_of(workload).values()
    staying = sum(not pod.status.terminating for pod in before.placed(workload))
    short = staying - sum(pod.is_placed and not pod.status.terminating for pod in pods)
    if short <= 0:
        return Aftermath(Replacements.FIT)
    if reason := next(filter(None, (why_never_replaced(pod, after) for pod in lost)), None):
        return Aftermath(Replacements.NEVER, short, reason)
    cause = "" if lost else "preempted by a replacement; "
    if pending := next((pod for pod in pods if pod.node is None), None):
        return Aftermath(Replacements.PENDING, short, cause + _obstacle(pending, after, scheduler))
    held = after.reconciler.waiting.get(workload)
    reason = held[0].message if held else after.reconciler.refused.get(workload)
    return Aftermath(Replacements.NEVER, short, cause + (reason or "no controller"))


def _obstacle(pod: Pod, simulation: Simulation, scheduler: Scheduler) -> str:
    """What is in the way on the live node that comes closest."""
    state = simulation.world.state
    failures = scheduler.attempt(pod, state).failures
    live = np.flatnonzero(state.territory(pod) & ~state.nodes.mask_of(simulation.dead_nodes))
    if not failures or not len(live):
        return pod.message or "no node is left"
    # A node that is merely full or crowded says more than one that the pod could never use.
    distance = sum(each.nodes[live] * (1 if each.resolvable else 10) for each in failures)
    closest = int(live[np.argmin(distance)])
    details = dict.fromkeys(each.detail(closest) for each in failures if each.nodes[closest])
    return f"on {state.nodes[closest].name}, {'; '.join(details)}" if details else pod.message or ""
