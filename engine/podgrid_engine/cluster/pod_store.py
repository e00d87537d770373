"""Every pod and where it is, and the events that change that."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import StrEnum
from itertools import compress, filterfalse, groupby
from operator import attrgetter, is_not

import msgspec

from podgrid_engine.model.pod import Pod, PodState, active_pods
from podgrid_engine.scheduler.nodes import NodeTable
from podgrid_engine.scheduler.state import ClusterState
from podgrid_engine.scheduler.storage import Storage


class EventType(StrEnum):
    CREATED = "created"
    PLACED = "placed"
    # It fits nowhere, or its message has changed.
    PENDING = "pending"
    # It preempts; the evictions follow.
    NOMINATED = "nominated"
    # By its own controller, or the control plane.
    DELETED = "deleted"
    EVICTED = "evicted"
    # The pod stays, in another state.
    CHANGED = "changed"
    NODES = "nodes"
    APPLIED = "applied"


# For the code that every pod goes through: in Python 3.11, a member takes five calls' time to get.
CREATED, PLACED, PENDING, DELETED = (
    EventType.CREATED,
    EventType.PLACED,
    EventType.PENDING,
    EventType.DELETED,
)
_DEPARTURES = frozenset({DELETED, EventType.EVICTED})
_UNSCHEDULED = PodState.PENDING
_MOST_CHANGES_COPIED = 256


class Event(msgspec.Struct, frozen=True, gc=False):
    what: EventType
    # The pod as the event leaves it; as it was, if it goes.
    pod: Pod | None = None
    # The cause, or for an event with no pod, the whole story.
    note: str = ""
    # Where the scheduler's scan of the nodes began.
    scan_start: int = 0
    # For NODES, the nodes from now on.
    nodes: NodeTable | None = None
    # What the nodes that an autoscaler adds with it rest on.
    assumptions: tuple[str, ...] = ()
    # For APPLIED, a state whose catalog and new storage objects hold from now on.
    applied: ClusterState | None = None
    # For APPLIED, the claims, volumes and classes from now on.
    storage: Storage | None = None
    # For DELETED: the claims made for the pod go too, as if it had never been.
    with_claims: bool = False


class PodStore:
    """Changed only by events, so that replaying them on a fork of the start gives any moment."""

    def __init__(self, state: ClusterState, pods: Iterable[Pod]) -> None:
        """`state` must hold those of `pods` that have a node."""
        self.state = state
        # By workload id and pod name. Forks share `_shared`, which is never changed but replaced,
        # and `_changed` overrides it. They share each inner dict too, unless its id is in `_own`.
        self._shared: dict[str, dict[str, Pod]] = {}
        self._changed: dict[str, dict[str, Pod]] = {}
        self._own: set[str] = set()
        self.pending: dict[str, Pod] = {}
        self.pod_count = 0
        # The ids of the workloads that have, or once had, a terminating pod.
        self._with_terminating: frozenset[str] = frozenset()
        self._log: list[tuple[Pod, int]] | None = None
        for workload, members in groupby(pods, attrgetter("workload")):
            own = self._editable(workload)
            for pod in members:
                own[pod.name] = pod
                if pod.state is _UNSCHEDULED or pod.status.terminating:
                    self._enter(pod, own)
        self._share(self._by_workload())
        self.pod_count = sum(map(len, self._shared.values()))

    def fork(self) -> "PodStore":
        if len(self._changed) > _MOST_CHANGES_COPIED:
            self._share(self._by_workload())
        changed = self._changed.copy()
        fork = copy.copy(self)
        fork.state, fork._changed, fork.pending = self.state.fork(), changed, dict(self.pending)
        fork._own, self._own, fork._log = set(), set(), None
        return fork

    def _by_workload(self) -> dict[str, dict[str, Pod]]:
        changed = self._changed
        return self._shared | changed if changed else self._shared

    def _share(self, pods: dict[str, dict[str, Pod]]) -> None:
        # Another thread may be reading, and finds the same pods after each of these steps.
        self._shared = pods
        self._changed, self._own = {}, set()

    def log_changes(self) -> Sequence[tuple[Pod, int]]:
        """A list to which each pod that comes or goes from now on is added, with 1 or -1."""
        if self._log is None:
            self._log = []
        return self._log

    def pods_of(self, workload: str) -> Mapping[str, Pod]:
        """Return a workload's pods by name. Two stores that return one object agree on them."""
        changed = self._changed
        return changed[workload] if workload in changed else self._shared.get(workload, _NO_PODS)

    def active_count(self, workload: str) -> int:
        """How many of a workload's pods count towards its replicas."""
        pods = self.pods_of(workload)
        return len(active_pods(pods.values()) if workload in self._with_terminating else pods)

    def pods(self) -> Iterator[Pod]:
        for pods in self._by_workload().values():
            yield from pods.values()

    def differing_from(self, other: "PodStore") -> list[str]:
        """The ids of the workloads whose pods may differ, in order."""
        changed = self._changed.keys() | other._changed.keys()
        if self._shared is other._shared:
            return sorted(id_ for id_ in changed if self.pods_of(id_) is not other.pods_of(id_))
        ours, theirs = self._by_workload(), other._by_workload()
        differs = map(is_not, ours.values(), map(theirs.get, ours))
        return sorted({*compress(ours, differs), *(theirs.keys() - ours.keys())})

    def holds(self, pod: Pod) -> bool:
        return self.pods_of(pod.workload).get(pod.name) is pod

    def apply(self, event: Event) -> None:
        if event.nodes is not None:
            self._replace_nodes(event.nodes)
        elif event.storage:
            self.state.storage = event.storage.fork()
        elif event.applied:
            self.state.absorb(event.applied)
        elif event.pod and event.what in _DEPARTURES:
            self.remove(event.pod, with_implied_claims=event.with_claims)
        elif event.pod:
            self._put(event.pod)

    def remove(self, pod: Pod, *, with_implied_claims: bool = False) -> None:
        self._leave(pod, self._editable(pod.workload))
        for use in pod.claims:
            storage = self.state.storage
            claim = storage.claims.get((pod.namespace, use.name))
            if use.ephemeral or (with_implied_claims and use.template and claim and claim.implied):
                storage.delete_claim((pod.namespace, use.name))

    def exchange(self, members: Mapping[str, Sequence[Pod]]) -> None:
        """Give workloads these pods instead of their own. For a start, so no claim is touched."""
        new = {pod for pods in members.values() for pod in pods}
        for pod in [pod for id_ in members for pod in self.pods_of(id_).values() if pod not in new]:
            self._leave(pod, self._editable(pod.workload))
        for id_, pods in members.items():
            for pod in filterfalse(self.holds, pods):
                self._enter(pod, self._editable(id_))
                self.state.add(pod)
            self._changed[id_] = {pod.name: pod for pod in pods}
        by_workload = dict(self._by_workload())
        for id_ in filterfalse(members.__getitem__, members):
            del by_workload[id_]
        self._share(by_workload)

    def _put(self, pod: Pod) -> None:
        siblings = self._editable(pod.workload)
        earlier = siblings.get(pod.name)
        if earlier:
            self._leave(earlier, siblings)
        elif pod.claims:
            self.state.storage.create_claims(pod)
        self._enter(pod, siblings)
        if pod.node and earlier and earlier.node:
            self.state.add(pod)
        elif pod.node:
            self.state.reserve(pod)

    def _enter(self, pod: Pod, siblings: dict[str, Pod]) -> None:
        siblings[pod.name] = pod
        self.pod_count += 1
        if self._log is not None:
            self._log.append((pod, 1))
        if pod.status.terminating and pod.workload not in self._with_terminating:
            self._with_terminating |= {pod.workload}
        if pod.state is _UNSCHEDULED:
            self.pending[pod.key] = pod
            if pod.status.nominated_node:
                self.state.nominated[pod.key] = pod

    def _leave(self, pod: Pod, siblings: dict[str, Pod]) -> None:
        del siblings[pod.name]
        self.pod_count -= 1
        if self._log is not None:
            self._log.append((pod, -1))
        if pod.node:
            self.state.remove(pod)
        else:
            self.pending.pop(pod.key, None)
            if self.state.nominated:
                self.state.nominated.pop(pod.key, None)

    def _editable(self, workload: str) -> dict[str, Pod]:
        if workload not in self._own:
            self._own.add(workload)
            self._changed[workload] = dict(self.pods_of(workload))
        return self._changed[workload]

    def _replace_nodes(self, nodes: NodeTable) -> None:
        old = self.state
        if nodes.position is old.nodes.position or nodes.position == old.nodes.position:
            old.nodes = nodes
        else:
            # The state knows nothing of a pod whose node it lacks, and that node may be joining.
            has_strays = self.pod_count != len(self.pending) + int(old.pod_count.sum())
            state = None if has_strays else old.on_nodes(nodes)
            self.state = state or old.with_nodes(nodes, self.pods())
            self.state.nominated = old.nominated


_NO_PODS: Mapping[str, Pod] = {}
