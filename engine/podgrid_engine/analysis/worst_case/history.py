"""What happens to a workload besides its creation, as far as that weakens its rules."""

from collections import Counter
from collections.abc import Iterator
from operator import attrgetter
from weakref import WeakKeyDictionary

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.cluster.pod_store import CREATED, DELETED, Event
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.workload import Workload
from podgrid_engine.scheduler.nodes import NodeTable
from podgrid_engine.session import Session
from podgrid_engine.simulation.old_templates import has_replica_sets, partition_of
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.whatif.nodes import Cordon, Relabel, SetTaint
from podgrid_engine.workloads.controllers.replica_set import Recreate, ReplicaSetController
from podgrid_engine.workloads.controllers.stateful_set import keeps_names

# Where each workload's events are among those of a placement. Those of the nodes are under None.
_EVENT_NUMBERS: WeakKeyDictionary[Placement, dict[str | None, list[int]]] = WeakKeyDictionary()


class History(Struct, frozen=True):
    """The scheduler checks a rule when it places a pod, and never again."""

    # Whether new pods arrive while old ones leave, and how many old ones there can be on top.
    rolls: bool = False
    old_pods: int = 0
    # Whether a partition keeps pods of two revisions for good.
    partitioned: bool = False
    # How many replicas a scale-down has removed.
    surplus: int = 0
    # The nodes as they were at other times when replicas were placed.
    other_nodes: tuple[NodeTable, ...] = ()
    # Whether nodes got taints, or other labels, under replicas that stayed on them.
    tainted: bool = False
    relabelled: bool = False
    # Replicas that need not have been placed under the present rules.
    residents: tuple[Pod, ...] = ()


def any_rollout(workload: Workload, replicas: int) -> History:
    """Even with no surge, a Deployment's new pod can be placed before an old one is deleted."""
    controller = workload.controller
    if isinstance(controller, ReplicaSetController):
        overlaps = has_replica_sets(workload) and not isinstance(controller.strategy, Recreate)
        return History(rolls=True, old_pods=replicas) if overlaps else History()
    old_pods = 0 if keeps_names(workload) else replicas
    return History(rolls=True, old_pods=old_pods, partitioned=partition_of(workload) > 0)


def _events_about(placement: Placement, workload: str) -> list[Event]:
    """Those of its own pods and those of the nodes, in order."""
    if (numbers := _EVENT_NUMBERS.get(placement)) is None:
        numbers = {}
        for number, event in enumerate(placement.events):
            if event.pod or event.nodes is not None:
                numbers.setdefault(event.pod.workload if event.pod else None, []).append(number)
        _EVENT_NUMBERS[placement] = numbers
    wanted = sorted([*numbers.get(None, ()), *numbers.get(workload, ())])
    return [placement.events[number] for number in wanted]


def histories(session: Session, workload: Workload, replicas: int) -> Iterator[tuple[str, History]]:
    """What the session has done to the workload, one cause after another, each with its name."""
    placement, history = session.placement, History()
    placed = placement.placed(workload.id)
    kept = {workload.revision, *map(attrgetter("revision"), placed)}
    if len(kept) == 1 and not (placement.events or placement.unplaced):
        return
    before = placement.start.pods_of(workload.id).values()
    running = tuple(pod for pod in before if pod.is_placed and pod.revision in kept)
    tables, begun = [placement.start.state.nodes], bool(running)
    deleted, surplus, created = Counter[str](), 0, bool(placement.unplaced)
    for event in _events_about(placement, workload.id) if placement.stages or running else ():
        if event.nodes is not None:
            tables = tables if begun else []
            tables.append(event.nodes)
        elif event.pod and event.pod.workload == workload.id:
            begun = begun or event.pod.revision == workload.revision
            created = created or event.what is CREATED
            if event.what is DELETED and event.pod.revision != workload.revision:
                deleted[event.pod.revision] += 1
            elif event.what is DELETED and event.note == "surplus":
                surplus += 1
    if deleted or len(kept) > 1:
        history = any_rollout(workload, max([replicas, *deleted.values()]))
        yield "the rollout", history
    if surplus:
        yield "the scale-down", (history := replace(history, surplus=surplus))
    if (session.what_ifs or session.base) and len(tables) > 1:
        history = replace(
            history,
            other_nodes=tuple(tables[:-1]),
            tainted=any(isinstance(each, Cordon | SetTaint) for each in session.what_ifs),
            relabelled=any(isinstance(each, Relabel) for each in session.what_ifs),
        )
        yield "what happened to the nodes", history
    outdated = (pod for pod in placed if pod.revision != workload.revision)
    residents = tuple({pod.name: pod for pod in (*running, *outdated)}.values())
    if residents and (created or surplus):
        yield "the pods that already run", replace(history, residents=residents)
