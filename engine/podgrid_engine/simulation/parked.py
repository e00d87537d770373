"""Pending pods that need no further try until something happens that could help them.

kube-scheduler parks such pods too. Without that, a drain of many nodes would try every pod that
it has stranded again after each node.
"""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from podgrid_engine.cluster.pod_store import CREATED, PENDING, PLACED, Event, EventType, PodStore
from podgrid_engine.model.pod import Pod, PodState
from podgrid_engine.scheduler.cycle import Attempt, Scheduler
from podgrid_engine.scheduler.nodes import Mask
from podgrid_engine.scheduler.plugin import Shortcut, passing
from podgrid_engine.scheduler.queries import Query, QueryIndex
from podgrid_engine.scheduler.state import ClusterState
from podgrid_engine.simulation.scheduling import Queue

_UNSCHEDULED = PodState.PENDING
_UPSETS_ALL = (EventType.NOMINATED, EventType.CHANGED)


class _Hopes(Struct):
    """What could let one workload's pending pods in."""

    # The nodes on which a pod that leaves would make room for them.
    nodes: Mask
    # The pods whose coming or going matters, wherever that is.
    rivals: set[Query] = set()
    # The latest attempt that is allowed for. Twins share one.
    attempt: Attempt | None = None


class ParkedPods:
    """Parks and wakes all the pending pods of a workload together.

    The scheduler goes through its queue in rounds. This queues only the pods that are due, each
    in the round and at the place where it would have had its turn if none were parked.
    """

    def __init__(self, scheduler: Scheduler, store: PodStore, queue: Queue) -> None:
        self._scheduler, self._store, self._queue = scheduler, store, queue
        # The ids of the workloads whose pending pods are due for a try in the next round.
        self._due = {pod.workload for pod in store.pending.values()}
        # The workloads that this round has queued, and the last place that has had its turn.
        # Between rounds, that place is None.
        self._queued: set[str] = set()
        self._reached: Any = None
        self._hopes: dict[str, _Hopes] = {}
        # These two only narrow the search, so they may hold more than is still hoped for.
        self._nodes = store.state.nodes.none
        self._rivals: QueryIndex[tuple[str, Query]] = QueryIndex()

    def begin_round(self) -> None:
        """Queue the pods that are due. Each is parked again if it fails."""
        due, self._due = self._due, set()
        self._queued, self._reached = set(), ()
        self._queue_pending(due)

    def end_round(self) -> None:
        self._reached = None

    def note_queued(self, pod: Pod) -> None:
        if self._reached is not None:
            self._queued.add(pod.workload)

    def note_turn(self, pod: Pod) -> None:
        self._reached = max(self._reached, self._queue.place_of(pod))

    def wake_for(self, event: Event) -> None:
        """Queue the pods that an event may help. A pod that it creates is queued by the caller."""
        woken = self._woken_by(event, self._store.state)
        self._queue_pending(woken, but=event.pod if event.what is CREATED else None)

    def _queue_pending(self, workloads: Iterable[str], but: Pod | None = None) -> None:
        """Queue their pending pods, unless this round has done so or has passed their turns."""
        for id_ in workloads if self._reached is not None else ():
            if id_ not in self._queued:
                self._queued.add(id_)
                for pod in self._store.pods_of(id_).values():
                    is_pending = pod.state is _UNSCHEDULED and pod is not but
                    if is_pending and self._queue.place_of(pod) > self._reached:
                        self._queue.push(pod)

    def park(self, pod: Pod, attempt: Attempt, start: int) -> None:
        """Take note of an attempt that found no node, in a scan that began at `start`."""
        id_, framework, state = pod.workload, self._scheduler.framework(pod), self._store.state
        if id_ in self._hopes and self._hopes[id_].attempt is attempt:
            return
        if (
            id_ in self._due
            or attempt.next_start != start
            or not self._can_tell(pod, attempt, state)
        ):
            self._wake([id_])
            return
        lasting = (f.nodes for f in attempt.failures if not (f.resolvable or f.recompute))
        hopes = self._hopes.setdefault(id_, _Hopes(state.nodes.none))
        hopes.nodes, hopes.attempt = hopes.nodes | passing(lasting, state.nodes), attempt
        self._nodes = self._nodes | hopes.nodes
        for query in framework.rivals(pod, state) if framework else ():
            hopes.rivals.add(query)
            self._rivals.add(query, (id_, query))

    def _woken_by(self, event: Event, state: ClusterState) -> list[str]:
        """The parked workloads that an event may help, which are due from now on."""
        pod, hopes = event.pod, self._hopes
        if pod is None or event.what in _UPSETS_ALL:
            self._nodes = state.nodes.none
            return self._wake([*hopes, *([pod.workload] if pod else [])])
        if event.what is PENDING or not hopes:
            return []
        if pod.node is None:
            return self._wake([pod.workload] if pod.workload in hopes else [])
        watching = self._rivals.matching(pod)
        helped = {id_ for id_, query in watching if id_ in hopes and query in hopes[id_].rivals}
        position = state.nodes.position.get(pod.node)
        if event.what is not PLACED and position is not None and self._nodes[position]:
            helped.update(id_ for id_, each in hopes.items() if each.nodes[position])
        return self._wake(sorted(helped))

    def _wake(self, ids: list[str]) -> list[str]:
        for id_ in ids:
            self._hopes.pop(id_, None)
        self._due.update(ids)
        return ids

    def _can_tell(self, pod: Pod, attempt: Attempt, state: ClusterState) -> bool:
        """Whether the plugins' promises cover everything that could change the answer."""
        if attempt.feasible.any() or attempt.preemptions or state.nominated:
            return False
        # Other pods can bind or free the volumes that an unbound claim would get.
        bound = sum(claim.bound for _, claim in state.storage.claims_of(pod))
        framework, promises = (
            self._scheduler.framework(pod),
            Shortcut.BATCHING | Shortcut.PREEMPTION,
        )
        return bound == len(pod.claims) and (framework is None or framework.allows(promises, pod))
