"""What evictions cost a workload: a time in which it is down, or a worse spread afterwards."""

from collections import Counter
from typing import NamedTuple

from podgrid_engine.cluster.pod_store import EventType
from podgrid_engine.model.workload import Workload
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.support.interruption import paced
from podgrid_engine.support.text import layout, listed
from podgrid_engine.workloads.quorum import keeps_quorum

_MOST_ZONES_SHOWN = 8


class Downtime(NamedTuple):
    """The worst moment of a workload that has no ready pod left, or too few for its quorum."""

    workload: str
    fewest_ready: int
    replicas: int
    # The node from which the last of its pods was evicted.
    node: str


def cannot_serve(workload: Workload, ready: int) -> bool:
    """Whether a service that is meant to stay up is down with so few ready pods."""
    replicas = workload.controller.replicas
    if not (replicas and workload.is_service and workload.controller.recreates):
        return False
    return not ready or (keeps_quorum(workload) and ready * 2 <= replicas)


def downtimes(before: Placement, after: Placement) -> dict[str, Downtime]:
    """By workload id. A pod that a replacement preempts counts like one that is drained."""
    ready: dict[str, set[str]] = {}
    found: dict[str, Downtime] = {}
    for event in paced(after.events[len(before.events) :], every=1000):
        pod = event.pod
        if pod is None or (workload := after.workloads[pod.workload]).per_node:
            continue
        if workload.id not in ready:
            pods = before.store.pods_of(workload.id).values()
            ready[workload.id] = {each.name for each in pods if each.is_healthy}
        names = ready[workload.id]
        if pod.is_healthy and event.what not in (EventType.EVICTED, EventType.DELETED):
            names.add(pod.name)
        elif pod.name in names:
            names.remove(pod.name)
            worst, left = found.get(workload.id), len(names)
            if cannot_serve(workload, left) and (worst is None or left < worst.fewest_ready):
                replicas = workload.controller.replicas or 0
                found[workload.id] = Downtime(workload.id, left, replicas, pod.node or "")
    return found


def what_goes_down(before: Placement, after: Placement) -> str:
    """A clause, if anything does."""

    def phrase(each: Downtime) -> str:
        lost = "both replicas" if each.replicas == 2 else "every replica"
        lost = "its only replica" if each.replicas == 1 else lost
        title = after.workloads[each.workload].title
        return f"{title} ({'its quorum' if each.fewest_ready else lost})"

    phrases = [phrase(each) for _, each in sorted(downtimes(before, after).items())]
    return f"it takes down {listed(phrases)}" * bool(phrases)


class WorseSpread(NamedTuple):
    """How a workload's replicas came closer together."""

    # A sort key, which is larger for a worse change.
    severity: tuple[bool, float, float, int]
    # As in "zones 1·2·1 → 0·4·0".
    change: str


def worse_spread(before: Placement, after: Placement, workload: Workload) -> WorseSpread | None:
    """Whether the same number of replicas came closer together. A DaemonSet just follows its nodes.

    Zones are compared from the fullest down, so 2·1·1 is better than 0·2·2. A fuller node counts
    only if it holds half of the replicas or more, and for less than any change to the zones.
    """
    id_, both = workload.id, (before, after)
    total = len(after.placed(id_))
    if workload.per_node or not (workload.is_service and len(before.placed(id_)) == total > 1):
        return None
    zones = [each.zones(id_) for each in both]
    old, new = (sorted(each.values(), reverse=True) for each in zones)
    if new > old:
        names = {zone for each in both for zone in each.domains(id_) if zone}.union(*zones)
        shown = [[each.get(name, 0) for name in sorted(names)] for each in zones]
        first, second = (old, new) if len(names) > _MOST_ZONES_SHOWN else shown
        severity = (True, new[0] / total, (new[0] - old[0]) / total, total)
        return WorseSpread(severity, f"zones {layout(first)} → {layout(second)}")
    was, now = (max(Counter(pod.node for pod in each.placed(id_)).values()) for each in both)
    if now > was and now * 2 >= total:
        severity = (False, now / total, (now - was) / total, total)
        return WorseSpread(severity, f"{was:,} → {now:,} pods on one node")
    return None
