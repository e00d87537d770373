"""Words for what an edit does to a workload, and for what it costs."""

from collections.abc import Iterator
from operator import attrgetter

from msgspec import structs

from podgrid_engine.cluster.pod_store import EventType
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.findings.evidence.refusals import refused_objects
from podgrid_engine.model.labels import ZONE
from podgrid_engine.model.pod import Pod, PodState
from podgrid_engine.session import Session
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.simulation.spread_groups import spread_groups
from podgrid_engine.simulation.unknown_nodes import why_nodes_are_unknown
from podgrid_engine.support.text import counted, layout, listed

_MOST_ZONES_SHOWN = 8


def describe(
    workload: str | None, before: CheckContext, after: CheckContext, rolled: Session
) -> Iterator[str]:
    """`rolled` is the edited session as it would really come about; `after` may be from scratch."""
    was, now = before.placement, after.placement
    if len(refused_objects(now)) < len(refused_objects(was)):
        yield "the API server accepts it"
    if workload is None or workload not in now.workloads:
        if len(now.unplaced) != len(was.unplaced):
            yield f"Pending {len(was.unplaced)} → {len(now.unplaced)}"
        return
    yield from _changes(workload, was, now)
    if victims := sorted(_evicted(now) - _evicted(was)):
        yield f"evicts {listed(victims)}"
    if _is_full(workload, after) and not _unplaced(workload, now):
        yield "one more replica would stay Pending"
    if rolled is not after.session and (caveat := _rollout(workload, rolled.placement, now)):
        yield caveat


def preemptions_in(placement: Placement) -> list[tuple[Pod, Pod]]:
    """Each pod that preempts, with each of its victims. The evictions follow the nomination."""
    pairs, nominee = [], None
    preempts = EventType.NOMINATED in map(attrgetter("what"), placement.events)
    for event in placement.events if preempts else ():
        if event.what is EventType.EVICTED and nominee and event.pod:
            pairs.append((nominee, event.pod))
        else:
            nominee = event.pod if event.what is EventType.NOMINATED else None
    return pairs


def _changes(workload: str, was: Placement, now: Placement) -> Iterator[str]:
    placed = len(now.placed(workload))
    stuck_before, stuck = _unplaced(workload, was), _unplaced(workload, now)
    if not placed and not stuck and not stuck_before:
        yield "it has no pods at present"
        return
    if not was.pods_of(workload):
        yield f"{counted(placed, 'pod')} placed" + (f", {stuck} not" if stuck else "")
        if zones := _zones(workload, now):
            yield f"zones {zones}"
        return
    if stuck or stuck_before:
        yield f"Pending {stuck_before} → {stuck}"
    if why_nodes_are_unknown(was, workload):
        return
    old, new = _zones(workload, was), _zones(workload, now)
    if new:
        arrow = f"{old} → " if old else ""
        yield f"zones stay {new}" if old == new else f"zones {arrow}{new}"
    used_before, used = _nodes_used(workload, was), _nodes_used(workload, now)
    if used != used_before and not stuck_before:
        yield f"on {counted(used, 'node')} instead of {used_before}"
    elif not new:
        yield f"on {counted(used, 'node')}"


def _rollout(workload: str, rolled: Placement, fresh: Placement) -> str:
    """How the rollout differs from creating the workload anew, if that matters."""
    current = rolled.workloads[workload]
    pods = rolled.pods_of(workload)
    old = [pod for pod in pods if pod.revision != current.revision]
    if not current.template_changed:
        return ""
    if current.kind == "Pod":
        return "the pod has to be deleted and created again"
    if stuck := [pod for pod in old if pod.state is PodState.PENDING]:
        return f"you must also delete {listed(map(_to_delete, stuck))}, which no rollout replaces"
    if _unplaced(workload, rolled) > _unplaced(workload, fresh):
        return f"but its rollout would stick, with {counted(len(old), 'old pod')} left"
    if old:
        return f"you must also delete {counted(len(old), 'old pod')}, which no rollout replaces"
    if sorted(rolled.zones(workload).values()) != sorted(fresh.zones(workload).values()):
        return f"but its rollout would end at {_zones(workload, rolled)}"
    return ""


def _to_delete(pod: Pod) -> str:
    """A Job would only make the same pod again."""
    return f"the Job {pod.labels['job-name']}" if "job-name" in pod.labels else pod.name


def _zones(workload: str, placement: Placement) -> str:
    counts = [count for zone, count in placement.domains(workload).items() if zone is not None]
    # A replica that is a workload of its own says nothing without its fellows.
    if placement.workloads[workload].controller.replicas == 1:
        groups = spread_groups(placement, workload)
        if group := next((each for each in groups if each.spread.topology_key == ZONE), None):
            counts = list(group.counts.values())
    if len(counts) > _MOST_ZONES_SHOWN:
        return f"{sum(map(bool, counts))} of {len(counts)}"
    return layout(counts) if len(counts) > 1 else ""


def _nodes_used(workload: str, placement: Placement) -> int:
    return len({pod.node for pod in placement.placed(workload)})


def _unplaced(workload: str, placement: Placement) -> int:
    return sum(pod.workload == workload for pod in placement.unplaced)


def _evicted(placement: Placement) -> set[str]:
    return {victim.name for _, victim in preemptions_in(placement)}


def _is_full(workload_id: str, context: CheckContext) -> bool:
    workload = context.cluster.workloads[workload_id]
    pod = context.sample(workload)
    if not pod or not workload.replicas_at or not context.placement.placed(workload_id):
        return False
    extra = structs.replace(pod, node=None, claims=())
    if context.fits(extra):
        return False
    return not context.placement.pools or bool(context.placement.pool_obstacles(extra))
