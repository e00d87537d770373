"""Controllers and the scheduler take turns until nothing more happens.

A bound pod is ready at once, and a deleted one is gone at once.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Protocol

from msgspec.structs import replace

from podgrid.engine.cluster.build import rebuild_cluster
from podgrid.engine.cluster.cluster import Cluster
from podgrid.engine.cluster.world import Event, Happening
from podgrid.engine.model.document import Document
from podgrid.engine.model.node import Node
from podgrid.engine.model.pod import NOW, Pod, PodState, PodStatus
from podgrid.engine.model.refusal import Refusal
from podgrid.engine.placement.attempts import allowance_in, first_scan_start, luck_of
from podgrid.engine.placement.placement import Placement, Stage
from podgrid.engine.placement.queue import Queue
from podgrid.engine.placement.reconciler import Reconciler
from podgrid.engine.scheduler.cycle import Attempt, Scheduler, choose_preemption
from podgrid.engine.scheduler.nodes import NodeTable

# A preemption that does not let its pod in would otherwise repeat for ever.
_MOST_PREEMPTIONS_BY_A_POD = 3


class WhatIf(Protocol):
    """Something that happens to the cluster after its objects have been placed."""

    @property
    def title(self) -> str: ...

    def rehearse(self, simulation: "Simulation") -> str:
        """Bring it about, let the cluster settle, and give a one-line verdict."""


def place(cluster: Cluster, what_ifs: Sequence[WhatIf] = ()) -> Placement:
    simulation = Simulation(cluster, cluster.options.seed)
    simulation.settle()
    for what_if in what_ifs:
        simulation.rehearse(what_if)
    return simulation.result()


class Simulation:
    def __init__(self, cluster: Cluster, seed: int) -> None:
        self.seed = seed
        self.world = cluster.found.fork()
        self.events: list[Event] = []
        # Evictions that the API server would refuse.
        self.refusals: list[Refusal] = []
        self.reconciler = Reconciler(cluster, self.world, self.record, seed)
        self._start = cluster.found
        self._stages: list[Stage] = []
        self._scheduler = Scheduler(cluster.catalog)
        self._queue = Queue(self._rank)
        self._scan_starts: dict[str, int] = {}
        self._preemptions: Counter[str] = Counter()
        # The last failure, which holds for an identical pod until something happens.
        self._last_failure: tuple[Pod, Attempt] | None = None
        self._disturbed = {
            id_ for id_, workload in cluster.workloads.items() if workload not in cluster.at_rest
        }
        if cluster.options.from_scratch and self.reconciler.rolling:
            self._start = cluster.found.fork()
            for id_ in self.reconciler.rolling - cluster.barred:
                for pod in cluster.found.pods_of(id_).values():
                    self._start.remove(pod, with_implied_claims=True)
                    self.world.remove(pod, with_implied_claims=True)

    @property
    def cluster(self) -> Cluster:
        return self.reconciler.cluster

    def settle(self) -> None:
        """Ends on a round in which no pod found a node, so every message is about the end state."""
        progress = True
        while progress:
            progress = False
            for pod in list(self.world.pending.values()):
                self._queue.push(pod)
            self._reconcile()
            while self._queue:
                pod = self._queue.pop()
                if self.world.holds(pod) and self._schedule(pod):
                    progress = True
                    self._disturbed.add(pod.workload)
                following = self._queue.peek()
                if following is None or following.workload != pod.workload:
                    before = len(self.events)
                    self._reconcile()
                    progress |= len(self.events) > before

    def rehearse(self, what_if: WhatIf) -> None:
        first = len(self.events)
        verdict = what_if.rehearse(self)
        self._stages.append(Stage(what_if.title, verdict, range(first, len(self.events))))

    def record(self, event: Event) -> None:
        """The one way to change the world."""
        self.events.append(event)
        self.world.apply(event)
        if event.what is not Happening.PENDING:
            self._last_failure = None
        pod = event.pod
        if pod is None:
            return
        if event.what is Happening.CREATED and pod.node is None:
            self._queue.push(pod)
        elif event.what in (Happening.DELETED, Happening.EVICTED):
            self.reconciler.note_gone(pod)
            self._disturbed |= self.reconciler.over_quota
        missed = event.what in (Happening.DELETED, Happening.EVICTED, Happening.CHANGED)
        if missed and self.cluster.workloads[pod.workload].controller.recreates:
            self._disturbed.add(pod.workload)

    def set_nodes(self, nodes: Iterable[Node], note: str) -> None:
        self.record(Event(Happening.NODES, note=note, nodes=NodeTable(nodes)))
        self._disturbed |= {id_ for id_, each in self.cluster.workloads.items() if each.per_node}

    def apply(self, documents: Sequence[Document], note: str) -> None:
        """As `kubectl apply` would, in the middle of things."""
        cluster = rebuild_cluster(self.cluster, documents)
        self._disturbed.update(self.reconciler.switch_to(cluster))
        self._scheduler = Scheduler(cluster.catalog)
        self.record(Event(Happening.APPLIED, note=note, applied=cluster.found.state))
        if names := {each.key.name for each in documents if each.key.kind == "Node"}:
            kept = [node for node in self.world.state.nodes if node.name not in names]
            self.set_nodes(kept + [node for node in cluster.nodes if node.name in names], note)

    def result(self) -> Placement:
        return Placement(
            cluster=self.cluster,
            seed=self.seed,
            start=self._start,
            events=tuple(self.events),
            world=self.world.fork(),
            waiting=dict(self.reconciler.waiting),
            stages=tuple(self._stages),
            refusals=(*self.cluster.refusals, *self.refusals),
            unmade=dict(self.reconciler.refused),
        )

    def _rank(self, pod: Pod) -> Any:
        return self._turn(pod.workload), pod.ordinal

    def _turn(self, workload: str) -> Any:
        return self.cluster.workloads[workload].kind != "DaemonSet", workload

    def _reconcile(self) -> None:
        untouched = not self.events and self._start is self.cluster.found
        while self._disturbed:
            due = sorted(self._disturbed, key=self._turn)
            self._disturbed = set()
            for id_ in due:
                workload = self.cluster.workloads[id_]
                if self.reconciler.reconcile(workload) and untouched:
                    self.cluster.at_rest.add(workload)
                self._disturbed.discard(id_)
            untouched = False

    def _schedule(self, pod: Pod) -> bool:
        """Give a pod its turn. True if that changed more than its message."""
        state, luck = self.world.state, luck_of(pod, self.seed)
        start = self._scan_starts.get(pod.workload)
        if start is None:
            start = first_scan_start(pod, self.seed)
        if self._last_failure and _are_twins(pod, self._last_failure[0]):
            attempt = self._last_failure[1]
        else:
            attempt = self._scheduler.attempt(pod, state, luck, start)
        self._scan_starts[pod.workload] = attempt.next_start
        if attempt.node:
            moment = NOW + len(self.events)
            status = PodStatus(created=moment, started=moment, ready_since=moment)
            placed = replace(
                pod, node=attempt.node, state=PodState.PLACED, message=None, status=status
            )
            self.record(Event(Happening.PLACED, placed, scan_start=start))
            return True
        allowance = allowance_in(self.world, self.cluster)
        attempt = self._scheduler.diagnose(pod, state, attempt, allowance, luck)
        if attempt.preemptions and self._preemptions[pod.key] < _MOST_PREEMPTIONS_BY_A_POD:
            self._preempt(pod, attempt, luck)
            return True
        if attempt.message != pod.message:
            self.record(Event(Happening.PENDING, replace(pod, message=attempt.message)))
        self._last_failure = None if attempt.preemptions else (pod, attempt)
        return False

    def _preempt(self, pod: Pod, attempt: Attempt, luck: int) -> None:
        self._preemptions[pod.key] += 1
        choice = choose_preemption(attempt, self.world.state.nodes, luck)
        status = replace(pod.status, nominated_node=choice.node)
        nominee = replace(pod, message=attempt.message, status=status)
        self.record(Event(Happening.NOMINATED, nominee))
        for victim in choice.victims:
            self.record(Event(Happening.EVICTED, victim, f"preempted by {pod.key}"))
        self._schedule(nominee)


def _are_twins(pod: Pod, other: Pod) -> bool:
    return (
        pod.shape is other.shape
        and pod.labels == other.labels
        and pod.owner_selector == other.owner_selector
        and (pod.claims, pod.disks) == (other.claims, other.disks)
        and pod.status.nominated_node == other.status.nominated_node == ""
    )
