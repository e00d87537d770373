"""Places a cluster again, and redoes as little of an earlier placement as the change allows.

A further what-if goes on from the end of the earlier placement. For a change to one workload, only
that workload's turn is taken again. Workloads are placed one after another, so those before it
cannot move. Those after it see only the room that its pods take, unless a rule selects these pods.
Most fixes leave that room as it was, and then everything else goes as it did before.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import chain
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from podgrid_engine.cluster.cluster import Cluster
from podgrid_engine.cluster.pod_store import CREATED, PENDING, PLACED, PodStore
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.selectors import Selector
from podgrid_engine.model.workload import Workload
from podgrid_engine.multicluster.cluster_set import cluster_set
from podgrid_engine.scheduler.plugin import Shortcut
from podgrid_engine.scheduler.plugins.inter_pod_affinity import selection_of
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.simulation.simulation import Simulation, WhatIf, place, resume
from podgrid_engine.simulation.state import SimulationState, initial_state
from podgrid_engine.support import shortcuts
from podgrid_engine.workloads.controllers.replica_set import ReplicaSetController


def place_after(
    similar: Iterable[Placement], cluster: Cluster, what_ifs: Sequence[WhatIf]
) -> Placement:
    """What `place` gives. The `similar` placements only make it quicker."""
    similar = similar if shortcuts.enabled else ()
    found = _continued(similar, cluster, what_ifs) if what_ifs else _with_turn(similar, cluster)
    return found or place(cluster, what_ifs)


def _continued(
    similar: Iterable[Placement], cluster: Cluster, what_ifs: Sequence[WhatIf]
) -> Placement | None:
    for earlier in similar:
        done = earlier.end.what_ifs
        if earlier.end.origin is cluster and [*map(id, done)] == [*map(id, what_ifs[: len(done)])]:
            simulation = resume(earlier)
            for what_if in what_ifs[len(done) :]:
                simulation.rehearse(what_if)
            return simulation.result()
    return None


def _with_turn(similar: Iterable[Placement], cluster: Cluster) -> Placement | None:
    taken: SimulationState | None = None
    for earlier in similar:
        if (workload := _only_difference(cluster, earlier)) and (
            old := _Turn.of(earlier, workload)
        ):
            if taken is None:
                taken = _take_turn(cluster, workload, old.store_before())
                if not old.can_give_way_to(taken):
                    return None
            if old.leaves_the_same_room_as(taken):
                return old.replaced_by(taken, cluster)
    return None


def _only_difference(cluster: Cluster, earlier: Placement) -> Workload | None:
    """The one workload that differs, if it is a plain ReplicaSet that does not run yet."""
    was = earlier.cluster
    if cluster.found is not was.found or not cluster.index.has_ids_of(was.index):
        return None
    if cluster.options != was.options or cluster.copies_topology_labels:
        return None
    if len(ids := cluster.index.differing_from(was.index)) != 1 or cluster.found.pods_of(ids[0]):
        return None
    for each in cluster.workloads[ids[0]], was.workloads[ids[0]]:
        is_plain = type(each.controller) is ReplicaSetController and not each.roll_group
        if not is_plain or each.namespace in cluster.catalog.quotas:
            return None
    return cluster.workloads[ids[0]]


def _take_turn(cluster: Cluster, workload: Workload, store: PodStore) -> SimulationState:
    """Create and place one workload's pods, while all the others are at rest."""
    others = set(cluster.workloads.values()) - {workload}
    options = replace(cluster.options, from_scratch=False)
    alone = replace(cluster, found=store, at_rest=others, options=options)
    state = initial_state(alone, options.seed, shuffled=False, by_order=False)
    Simulation(state).settle()
    state.reconciler.cluster = cluster
    return state


class _Timetable:
    """What all the turns of one placement need to know. It does not refer to the placement."""

    def __init__(self, placement: Placement) -> None:
        # By workload id, the numbers of its events.
        self.numbers: dict[str, list[int]] = defaultdict(list)
        unlike: dict[Hashable, Pod] = {}
        for number, event in enumerate(placement.events):
            if pod := event.pod:
                self.numbers[pod.workload].append(number)
                unlike[pod.workload, pod.shape] = pod
        self.is_plain = _only_schedules(placement) and all(
            _has_known_rules(pod, placement.cluster) for pod in unlike.values()
        )
        # For each label value that a selector names, the ids of the workloads that it is in.
        self.naming: dict[str, set[str]] = defaultdict(set)
        self._note("", chain(*placement.cluster.catalog.service_selectors.values()))
        for pod in unlike.values():
            rules = (each.selector for each in pod.shape.pod_rules)
            self._note(pod.workload, [pod.owner_selector, *filter(None, rules)])
        # The pods on the nodes after so many events. Findings mostly come in the order of turns.
        self.reached = 0, placement.start

    def _note(self, workload: str, selectors: Iterable[Selector]) -> None:
        for requirement in chain.from_iterable(each.requirements for each in selectors):
            for value in requirement.values:
                self.naming[value].add(workload)


_TIMETABLES: WeakKeyDictionary[Placement, _Timetable] = WeakKeyDictionary()


def _only_schedules(placement: Placement) -> bool:
    """Whether nothing has happened but that one scheduler has met new pods."""
    end, cluster = placement.end, placement.cluster
    if end.shuffled or end.what_ifs or end.stages or end.failed_to_start:
        return False
    if placement.pools or cluster.nodes_from_pools or cluster.copies_topology_labels:
        return False
    if placement.start.pending or placement.store.state.follows_pods:
        return False
    happened = {each.what for each in placement.events}
    return cluster_set(cluster).has_one_scheduler and happened <= {CREATED, PLACED, PENDING}


def _has_known_rules(pod: Pod, cluster: Cluster) -> bool:
    framework = cluster_set(cluster).scheduler().framework(pod)
    return framework is None or framework.allows(Shortcut.ALL, pod)


class _Turn:
    """The events in which one workload's pods first met the scheduler, in an earlier placement."""

    def __init__(self, placement: Placement, timetable: _Timetable, workload: Workload) -> None:
        self._placement, self._timetable, self._workload = placement, timetable, workload
        self._numbers = timetable.numbers.get(workload.id, [])
        self._count = workload.controller.replicas or 0
        self._placed = placement.placed(workload.id)

    @staticmethod
    def of(placement: Placement, workload: Workload) -> "_Turn | None":
        """None unless its pods were created together, and placed in one go or never."""
        if (timetable := _TIMETABLES.get(placement)) is None:
            timetable = _TIMETABLES[placement] = _Timetable(placement)
        turn = _Turn(placement, timetable, placement.workloads[workload.id])
        count, numbers = turn._count, turn._numbers
        happened = [placement.events[number].what for number in numbers]
        is_in_one_go = (
            0 < 2 * count <= len(numbers)
            and numbers[2 * count - 1] - numbers[count] == count - 1
            and happened.count(CREATED) == happened[:count].count(CREATED) == count
            and PLACED not in happened[2 * count :]
        )
        return turn if timetable.is_plain and turn._placed and is_in_one_go else None

    @property
    def _start(self) -> int:
        return self._numbers[self._count]

    def store_before(self) -> PodStore:
        """The pods that have a node when it begins."""
        reached, store = self._timetable.reached
        if reached > self._start:
            reached, store = 0, self._placement.start
        store = store.fork()
        for event in self._placement.events[reached : self._start]:
            if event.pod and event.pod.node:
                store.apply(event)
        self._timetable.reached = self._start, store
        return store

    def can_give_way_to(self, taken: SimulationState) -> bool:
        """Whether the new turn would come at the same time, and simply places every pod."""
        pods = list(taken.store.pods_of(self._workload.id).values())
        happened = [each.what for each in taken.events]
        return (
            bool(pods)
            and happened == [CREATED] * len(pods) + [PLACED] * len(pods)
            and pods[0].shape.priority == self._placed[0].shape.priority
            and _has_known_rules(pods[0], self._placement.cluster)
            and not taken.failed_to_start
        )

    def leaves_the_same_room_as(self, taken: SimulationState) -> bool:
        """Whether no other workload's pod could tell the two turns apart."""
        placement, id_ = self._placement, self._workload.id
        pods = list(taken.store.pods_of(id_).values())
        old, new = self._placed[0], pods[0]
        if Counter(map(self._trace, self._placed)) != Counter(map(self._trace, pods)):
            return False
        if old.claims or old.disks or new.claims or new.disks:
            return False
        if any(self._timetable.naming.get(each.revision, {id_}) - {id_} for each in (old, new)):
            return False
        for term in set(old.shape.terms) ^ set(new.shape.terms):
            selection = selection_of(term, placement.cluster.catalog)
            own = sum(map(selection.matches, placement.pods_of(id_)))
            if placement.count_matching(selection.selector, selection.namespaces) > own:
                return False
        return True

    def _trace(self, pod: Pod) -> Hashable:
        """What a pod means to those that come later, but for its revision and its own terms."""
        shape, labels = pod.shape, {**pod.labels, self._workload.revision_label or "": ""}
        amounts = (frozenset(each.items()) for each in (shape.requests, shape.bound_score_requests))
        return pod.node, frozenset(labels.items()), shape.priority, shape.host_ports, *amounts

    def replaced_by(self, taken: SimulationState, cluster: Cluster) -> Placement:
        id_, state, count = self._workload.id, self._placement.end.copy(), len(self._placed)
        events, created = state.events, taken.events[:count]
        # The new pods take over the old ones' times, which keeps all pods in their order of age.
        times = sorted((pod.status for pod in self._placed), key=lambda each: each.created)
        placed = [
            replace(event, pod=replace(event.pod, status=status))
            for event, status in zip(taken.events[count:], times, strict=True)
            if event.pod
        ]
        for number in reversed(self._numbers):
            del events[number]
        others_before = self._start - self._count
        events[others_before:others_before] = placed
        events[self._numbers[0] : self._numbers[0]] = created
        state.head_start += len(self._numbers) - len(taken.events)

        for pod in self._placement.store.pods_of(id_).values():
            state.store.remove(pod)
        for event in placed:
            state.store.apply(event)
        state.origin = cluster
        state.reconciler.adopt(taken.reconciler, id_)
        state.scheduling.adopt(taken.scheduling, id_)
        return Placement.of(state)
