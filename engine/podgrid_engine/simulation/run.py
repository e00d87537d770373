"""Controllers, the scheduler and the autoscalers take turns until nothing more happens.

This says what each does in its turn. `ordered_run.py` and `shuffled_run.py` say whose turn it is.
A pod that cannot start on its node stays there, and is never ready.
"""

import weakref
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from msgspec.structs import replace

from podgrid_engine.autoscaling.launch import Launch, story
from podgrid_engine.cluster.cluster import Cluster
from podgrid_engine.cluster.pod_store import CREATED, DELETED, PENDING, PLACED, Event, EventType
from podgrid_engine.cluster.topology_labels import with_topology_labels
from podgrid_engine.model.pod import NOW, Pod, PodState, PodStatus
from podgrid_engine.scheduler.cycle import Attempt, choose_preemption
from podgrid_engine.scheduler.nodes import NodeTable
from podgrid_engine.simulation.attempts import luck_of
from podgrid_engine.simulation.daemon_nodes import is_in_place
from podgrid_engine.simulation.provisioning import Provisioning, pod_id
from podgrid_engine.simulation.reconciler import as_terminating
from podgrid_engine.simulation.scheduling import Queue, Rank
from podgrid_engine.simulation.startup import (
    bears_on,
    failing,
    may_fail_to_start,
    may_free_others,
    start_event,
    start_failure,
)
from podgrid_engine.simulation.state import SimulationState
from podgrid_engine.support import shortcuts

# A preemption that does not let its pod in would otherwise repeat for ever.
_MOST_PREEMPTIONS_BY_A_POD = 3
_ON_A_NODE = PodState.PLACED


class ClusterRun(ABC):
    """Moves its `state` on. What it keeps beside that means nothing once the cluster settles."""

    def __init__(self, state: SimulationState, rank: Rank) -> None:
        self.state = state
        self.store = state.store
        # In a cycle of references, the run and its pods would outlive their use.
        state.reconciler.pods.request = partial(ClusterRun._request, weakref.proxy(self))
        # How often each pod has preempted others during this what-if, by its key.
        self.preemptions: Counter[str] = Counter()
        self._queue = Queue(rank)
        # The latest nodes that an event of this run has brought.
        self._own_nodes: NodeTable | None = None

    @property
    def cluster(self) -> Cluster:
        return self.state.reconciler.cluster

    def settle(self) -> None:
        """Ends on a round in which no pod found a node, so every message is about the end state."""
        self._take_turns()
        while self._grow():
            self._take_turns()

    @contextmanager
    def many_steps(self) -> Iterator[None]:
        """Wrap a what-if that settles again and again, so that a run can spare itself work."""
        yield

    @abstractmethod
    def pause(self) -> None:
        """Between two acts of a what-if: in a shuffled run, the cluster may get a word in."""

    @abstractmethod
    def pause_or_settle(self) -> bool:
        """Wait before trying something again. True if nothing more will happen."""

    def in_any_order(self, pods: Iterable[Pod]) -> list[Pod]:
        """Choose an order for pods that a real cluster would act on at the same time."""
        return sorted(pods, key=lambda pod: (pod.workload, pod.ordinal, pod.name))

    @abstractmethod
    def _take_turns(self) -> None:
        """Let the controllers and the scheduler act until none has anything left to do."""

    @abstractmethod
    def _retry_after(self, event: Event) -> None:
        """Arrange another turn for the Pending pods that an event may help."""

    @abstractmethod
    def _enqueue(self, pod: Pod) -> None:
        """Arrange a first turn for a new pod."""

    @abstractmethod
    def _follow_setup_job(self, pod: Pod) -> None:
        """Arrange a first turn for a pod whose setup Job has ended."""

    @abstractmethod
    def _request_deletion(self, event: Event, pod: Pod) -> None:
        """A controller has asked for a pod to be deleted."""

    def record(self, event: Event) -> None:
        """Every change to the store goes through here, so that it can be replayed."""
        state = self.state
        state.events.append(event)
        self.store.apply(event)
        concerned = state.reconciler.concerned_by(event)
        if event.nodes is not None:
            if self._own_nodes:
                self._own_nodes.retire(event.nodes)
            self._own_nodes = event.nodes
            state.disturbed.update(filter(self._minds_the_nodes, concerned))
        elif concerned:
            state.disturbed.update(concerned)
        if event.what is PENDING:
            return
        state.scheduling.last_failure = None
        if state.provided_for and event.pod and pod_id(event.pod) in state.provided_for:
            state.provided_for = frozenset()
        self._retry_after(event)
        if event.what is CREATED and event.pod and event.pod.node is None:
            self._enqueue(event.pod)
        if event.pod and event.pod.status.failure:
            state.failed_to_start |= {(event.pod.workload, event.pod.name)}
        elif state.failed_to_start and may_free_others(event):
            for pod in state.unstarted_in(self.store):
                if bears_on(event, pod) and self.store.holds(pod):
                    self.start(pod)

    def _minds_the_nodes(self, id_: str) -> bool:
        """Whether a DaemonSet may have to answer a change to the nodes."""
        reconciler, cluster = self.state.reconciler, self.cluster
        is_busy = any(
            id_ in each
            for each in (reconciler.rolling, reconciler.refused, reconciler.pods.over_quota)
        )
        if is_busy or self.state.shuffled or not shortcuts.enabled:
            return True
        return not is_in_place(cluster.workloads[id_], self.store, cluster.catalog)

    def remove(self, pod: Pod, what: EventType, note: str) -> None:
        """Delete or evict a pod. It is terminating until its kubelet has stopped it."""
        if what is EventType.EVICTED:
            self.state.reconciler.note_loss(pod)
        if pod.node in self.state.dead_nodes:
            self.record(Event(EventType.CHANGED, as_terminating(pod), note))
        else:
            self._shut_down(Event(what, pod, note), pod)

    def _shut_down(self, departure: Event, pod: Pod) -> None:
        self.record(departure)

    def _grow(self) -> bool:
        """Give the autoscalers their turn. True if they add nodes."""
        state = self.state
        cluster = self.cluster
        if cluster.nodes_from_pools and not state.begun:
            # Even with the autoscalers off, the nodes to start from have to come from the pools.
            options = replace(cluster.options, autoscale=None)
            cluster = replace(cluster, options=options)
        provisioning = Provisioning(cluster, self.store, state.dead_domains, state.seed)
        launches = provisioning.launches(passed_over=state.provided_for)
        state.provided_for |= {pod_id(pod) for each in launches for pod in each.pods}
        if launches:
            self._join(launches)
        return bool(launches)

    def _join(self, launches: Sequence[Launch]) -> None:
        nodes = self.store.state.nodes.updated([each.node for each in launches])
        assumed = tuple(dict.fromkeys(one for each in launches for one in each.assumptions))
        self.record(Event(EventType.NODES, note=story(launches), nodes=nodes, assumptions=assumed))

    def _request(self, events: Sequence[Event]) -> None:
        state, has_queued = self.state, False
        for event in events:
            pod = event.pod
            if pod is None:
                self.record(event)
            elif event.what is DELETED:
                self._request_deletion(event, pod)
            elif pod.node:
                self.record(event)
                self.start(pod)
                has_queued = False
            elif has_queued:
                # Whoever minds the workload's new Pending pods has been told of the first.
                state.events.append(event)
                self.store.apply(event)
                self._enqueue(pod)
            else:
                self.record(event)
                has_queued = event.what is CREATED and shortcuts.enabled and not state.provided_for

    def _delete(self, pod: Pod, note: str) -> None:
        if current := self.store.pods_of(pod.workload).get(pod.name):
            self.remove(current, DELETED, note)

    def start(self, pod: Pod) -> bool:
        """Record whether a pod can start on its node, if that is news. True if it is."""
        if event := start_event(pod, self.store.state, self.cluster):
            self.record(event)
        return event is not None

    def _schedule(self, pod: Pod) -> bool:
        """Give a pod its turn. True if that changed more than its message."""
        state = self.state
        queued = pod.as_scheduled if pod.setup else pod
        attempt, start = state.scheduling.decide(queued, self.store, state.reconciler.cluster)
        if isinstance(attempt, str):
            if pod.setup:
                self._run_setup_job(pod, attempt)
            else:
                self._bind(pod, attempt, start)
            return True
        may_preempt = state.preempts and self.preemptions[pod.key] < _MOST_PREEMPTIONS_BY_A_POD
        if attempt.preemptions and may_preempt:
            self._preempt(pod, attempt, start)
            return True
        self._leave_pending(pod, attempt, start)
        if attempt.preemptions and state.preempts:
            # A twin may still preempt, and has luck of its own.
            state.scheduling.last_failure = None
        return False

    def _leave_pending(self, pod: Pod, attempt: Attempt, scan_start: int) -> None:
        if attempt.message != pod.message:
            self.record(Event(PENDING, replace(pod, message=attempt.message)))

    def _run_setup_job(self, pod: Pod, node: str) -> None:
        """The Job ends at once, and leaves the pod's claims bound. Then the pod has its turn."""
        storage = self.store.state.storage.fork()
        storage.reserve(pod.setup_job_on(node), self.store.state)
        note = f"The setup Job of {pod.name} runs on {node}"
        self.record(Event(EventType.APPLIED, note=note, storage=storage))
        ready = replace(pod, setup=None, message=None, status=PodStatus())
        self.record(Event(EventType.CHANGED, ready, "set up"))
        self._follow_setup_job(ready)

    def _bind(self, pod: Pod, node: str, scan_start: int, is_slow: bool = False) -> Pod:
        """Return the pod as it is on its node. If it `is_slow`, it is not ready yet."""
        state = self.state
        placed, dead = self._running_on(node, pod), node in state.dead_nodes
        if dead or is_slow:
            status = replace(placed.status, ready=False, phase="Pending")
            placed = replace(placed, state=PodState.LOST if dead else _ON_A_NODE, status=status)
        if state.reconciler.cluster.copies_topology_labels:
            nodes = self.store.state.nodes
            labels = with_topology_labels(pod.labels, nodes[nodes.position[node]])
            placed = replace(placed, labels=labels)
        may_fail = (pod.claims or pod.shape.spec.os) and not dead and may_fail_to_start(pod)
        failure = start_failure(placed, self.store.state, self.cluster) if may_fail else None
        if failure:
            placed = failing(placed, failure)
        self.record(Event(PLACED, placed, "", scan_start))
        return placed

    def _running_on(self, node: str, pod: Pod) -> Pod:
        """The pod as it is if it starts on the node with the next event."""
        moment = NOW + self.state.head_start + len(self.state.events) + 1
        status = PodStatus(created=moment, started=moment, ready_since=moment)
        return replace(pod, node=node, state=_ON_A_NODE, message=None, status=status)

    def _preempt(self, pod: Pod, attempt: Attempt, scan_start: int) -> None:
        self.preemptions[pod.key] += 1
        choice = choose_preemption(attempt, self.store.state.nodes, luck_of(pod, self.state.seed))
        status = replace(pod.status, nominated_node=choice.node)
        nominee = replace(pod, message=attempt.message, status=status)
        self.record(Event(EventType.NOMINATED, nominee, scan_start=scan_start))
        for victim in choice.victims:
            self.state.reconciler.note_loss(victim)
            self.record(Event(EventType.EVICTED, victim, f"preempted by {pod.key}"))
        self._schedule(nominee)
