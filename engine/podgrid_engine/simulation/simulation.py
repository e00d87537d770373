"""Controllers, the scheduler and the autoscalers take turns until nothing more happens.

A bound pod is ready at once, and a deleted one is gone at once, unless the run is shuffled.
A pod that cannot start on its node stays there, and is never ready.
"""

import dataclasses
import weakref
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Protocol

from msgspec.structs import replace

from podgrid_engine.autoscaling.launch import Launch, story
from podgrid_engine.cluster.cluster import Cluster
from podgrid_engine.cluster.pod_store import CREATED, DELETED, PENDING, PLACED, Event, EventType
from podgrid_engine.cluster.topology_labels import with_topology_labels
from podgrid_engine.model.chance import draw
from podgrid_engine.model.document import Document
from podgrid_engine.model.node import Node
from podgrid_engine.model.pod import NOW, Pod, PodState, PodStatus
from podgrid_engine.multicluster.cluster_set import cluster_set
from podgrid_engine.multicluster.loading import update_cluster
from podgrid_engine.scheduler.cycle import Attempt, choose_preemption
from podgrid_engine.scheduler.nodes import NodeTable
from podgrid_engine.simulation.attempts import luck_of
from podgrid_engine.simulation.daemon_nodes import is_in_place
from podgrid_engine.simulation.device_taints import driven_out
from podgrid_engine.simulation.parked import ParkedPods
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.simulation.provisioning import Provisioning, pod_id
from podgrid_engine.simulation.reconciler import as_terminating
from podgrid_engine.simulation.scheduling import Queue
from podgrid_engine.simulation.shuffle import Lag, Shuffle, without_latecomers
from podgrid_engine.simulation.startup import (
    bears_on,
    failing,
    found_waiting,
    may_free_others,
    start_event,
    start_failure,
)
from podgrid_engine.simulation.state import SimulationState, Stage, initial_state
from podgrid_engine.simulation.summaries import change_title, change_verdict
from podgrid_engine.simulation.unknown_nodes import qualified
from podgrid_engine.support import shortcuts
from podgrid_engine.support.interruption import paced

# A preemption that does not let its pod in would otherwise repeat for ever.
_MOST_PREEMPTIONS_BY_A_POD = 3
# In a shuffled run, new nodes get ready one after another, in at most so many groups.
_WAVES = 4
_ON_A_NODE = PodState.PLACED


class WhatIf(Protocol):
    """Something that happens to the cluster after its objects have been placed."""

    @property
    def title(self) -> str: ...

    def rehearse(self, simulation: "Simulation") -> str:
        """Bring it about, let the cluster settle, and give a one-line verdict."""


def place(
    cluster: Cluster,
    what_ifs: Sequence[WhatIf] = (),
    *,
    seed: int | None = None,
    shuffled: bool = False,
    by_order: bool = False,
) -> Placement:
    """With `by_order`, ties go by the order of the nodes. That serves the odds alone."""
    seed = cluster.options.seed if seed is None else seed
    simulation = Simulation(initial_state(cluster, seed, shuffled, by_order))
    simulation.begin()
    for what_if in what_ifs:
        simulation.rehearse(what_if)
    return simulation.result()


def resume(placement: Placement) -> "Simulation":
    """A new simulation that goes on from the end of a placement, to try more what-ifs on."""
    return Simulation(placement.end.copy())


def _turn(state: SimulationState, workload: str) -> tuple[bool, str]:
    """Controllers act in this order, with the DaemonSets first."""
    return state.reconciler.cluster.workloads[workload].kind != "DaemonSet", workload


def _rank(state: SimulationState, pod: Pod) -> tuple[tuple[bool, str], int]:
    return _turn(state, pod.workload), pod.ordinal


class Simulation:
    """Moves its `state` on. What it keeps beside that means nothing once the cluster settles."""

    def __init__(self, state: SimulationState) -> None:
        self.state = state
        self.store = state.store
        # In a cycle of references, the simulation and its pods would outlive their use.
        state.reconciler.pods.request = partial(Simulation._request, weakref.proxy(self))
        self._shuffle = Shuffle(draw(state.seed, len(state.events))) if state.shuffled else None
        self._queue = Queue(self._shuffle.arrival if self._shuffle else partial(_rank, state))
        self._preemptions: Counter[str] = Counter()
        # In a shuffled run: the keys of the pods that get another turn after the next event, and
        # the workloads whose controllers are about to act.
        self._awaiting_retry = list(state.store.pending) if state.shuffled and state.events else []
        self._summoned: set[str] = set()
        # These two are set only within `many_steps`.
        self._keeps_messages = False
        self._parked: ParkedPods | None = None

    @property
    def cluster(self) -> Cluster:
        return self.state.reconciler.cluster

    def begin(self) -> None:
        """Place the cluster's own objects. Changes to running workloads make a stage."""
        state = self.state
        changed = state.reconciler.rolling | state.reconciler.trimming
        had_pods = {id_ for id_ in changed if self.store.pods_of(id_)}
        self._evict_for_device_taints()
        self.settle()
        if [pod for pod in list(found_waiting(self.store, self.cluster)) if self._start(pod)]:
            self.settle()
        state.begun = state.reconciler.has_begun = True
        if running := sorted(had_pods | state.reconciler.resumed):
            after = Placement.of(self.state)
            before = dataclasses.replace(after, events=(), store=state.start, waiting={})
            title, verdict = change_title(running, after), change_verdict(running, before, after)
            state.stages.append(Stage(title, qualified(verdict, after), range(len(state.events))))

    def settle(self) -> None:
        """Ends on a round in which no pod found a node, so every message is about the end state."""
        while True:
            if self._shuffle:
                self._settle_shuffled(self._shuffle)
            else:
                self._settle_in_order()
            if not self._grow():
                return

    def _settle_in_order(self) -> None:
        progress = True
        while progress:
            progress = False
            if self._parked:
                self._parked.begin_round()
            else:
                for pod in self.store.pending.values():
                    self._queue.push(pod)
            self._reconcile()
            following = self._queue.peek()
            while following:
                pod = self._queue.pop()
                if self._parked:
                    self._parked.note_turn(pod)
                progress |= self.store.holds(pod) and self._schedule(pod)
                following = self._queue.peek()
                if (
                    following is None
                    or following.workload != pod.workload
                    or (
                        following.shape is not pod.shape
                        and following.shape.priority != pod.shape.priority
                    )
                ):
                    before = len(self.state.events)
                    self._reconcile()
                    progress |= len(self.state.events) > before
                    following = self._queue.peek()
        if self._parked:
            self._parked.end_round()

    @contextmanager
    def many_steps(self) -> Iterator[None]:
        """For a what-if that settles again and again. Pending pods get new messages at its end."""
        if self._shuffle or self._keeps_messages:
            yield
            return
        clusters, self._keeps_messages = cluster_set(self.cluster), True
        if shortcuts.enabled and clusters.has_one_scheduler:
            self._parked = ParkedPods(clusters.scheduler(), self.store, self._queue)
        try:
            yield
        finally:
            self._keeps_messages, self._parked = False, None
        self.settle()

    def pause(self) -> None:
        """Between two acts of a what-if: in a shuffled run, the cluster may get a word in."""
        if self._shuffle:
            for _ in range(self._shuffle.steps_in_a_pause()):
                self._step(self._shuffle)

    def pause_or_settle(self) -> bool:
        """Wait before trying something again. True if nothing more will happen."""
        if self._shuffle:
            self.pause()
            return not (self._step(self._shuffle) or self._grow())
        self.settle()
        return True

    def in_any_order(self, pods: Iterable[Pod]) -> list[Pod]:
        """Choose an order for pods that a real cluster would act on at the same time."""
        ordered = sorted(pods, key=lambda pod: (pod.workload, pod.ordinal, pod.name))
        return self._shuffle.mixed(ordered) if self._shuffle else ordered

    def rehearse(self, what_if: WhatIf) -> None:
        self.state.what_ifs += (what_if,)
        first = len(self.state.events)
        self._preemptions.clear()
        verdict = qualified(what_if.rehearse(self), Placement.of(self.state))
        self.state.stages.append(
            Stage(what_if.title, verdict, range(first, len(self.state.events)))
        )

    def record(self, event: Event) -> None:
        """Every change to the store goes through here, so that it can be replayed."""
        state = self.state
        state.events.append(event)
        self.store.apply(event)
        if concerned := state.reconciler.concerned_by(event):
            state.disturbed.update(
                concerned if event.nodes is None else filter(self._minds_the_nodes, concerned)
            )
        if event.what is PENDING:
            return
        state.scheduling.last_failure = None
        if self._parked:
            self._parked.wake_for(event)
        if state.provided_for and event.pod and pod_id(event.pod) in state.provided_for:
            state.provided_for = frozenset()
        if self._shuffle:
            for key in self._awaiting_retry:
                self._shuffle.later(Lag.RETRY, partial(self._give_turn, key))
            self._awaiting_retry = []
        if event.what is CREATED and event.pod and event.pod.node is None:
            self._enqueue(event.pod)
        if event.pod and event.pod.status.failure:
            state.failed_to_start |= {(event.pod.workload, event.pod.name)}
        elif state.failed_to_start and may_free_others(event):
            for pod in state.unstarted_in(self.store):
                if bears_on(event, pod) and self.store.holds(pod):
                    self._start(pod)

    def _minds_the_nodes(self, id_: str) -> bool:
        """Whether a DaemonSet may have to answer a change to the nodes."""
        reconciler, cluster = self.state.reconciler, self.cluster
        is_busy = any(
            id_ in each
            for each in (reconciler.rolling, reconciler.refused, reconciler.pods.over_quota)
        )
        if is_busy or self._shuffle or not shortcuts.enabled:
            return True
        return not is_in_place(cluster.workloads[id_], self.store, cluster.catalog)

    def remove(self, pod: Pod, what: EventType, note: str) -> None:
        """Delete or evict a pod. It is terminating until its kubelet has stopped it."""
        if what is EventType.EVICTED:
            self.state.reconciler.note_loss(pod)
        if pod.node in self.state.dead_nodes or (self._shuffle and pod.node):
            leaving = as_terminating(pod)
            self.record(Event(EventType.CHANGED, leaving, note))
            if self._shuffle and pod.node not in self.state.dead_nodes:
                self._shuffle.later(Lag.SHUTDOWN, partial(self._stop, Event(what, leaving, note)))
        else:
            self.record(Event(what, pod, note))

    def set_nodes(self, nodes: Iterable[Node], note: str) -> None:
        self.record(Event(EventType.NODES, note=note, nodes=NodeTable(nodes)))

    def apply(self, documents: Sequence[Document], note: str) -> None:
        """Apply the documents to the running simulation, as `kubectl apply` would."""
        self.switch_to(update_cluster(self.cluster, documents), note)
        if names := {each.key.name for each in documents if each.key.kind == "Node"}:
            kept = [node for node in self.store.state.nodes if node.name not in names]
            self.set_nodes(kept + [node for node in self.cluster.nodes if node.name in names], note)

    def switch_to(self, cluster: Cluster, note: str) -> None:
        """Go on with other objects. The pods and nodes stay."""
        self.state.disturbed.update(self.state.reconciler.switch_to(cluster))
        self.state.scheduling = self.state.scheduling.fork(cluster_set(cluster).scheduler())
        self.record(Event(EventType.APPLIED, note=note, applied=cluster.found.state))
        self._evict_for_device_taints()

    def _evict_for_device_taints(self) -> None:
        for pod, note in driven_out(self.store.state):
            self.remove(pod, EventType.EVICTED, note)

    def result(self) -> Placement:
        return Placement.of(self.state.copy())

    def _grow(self) -> bool:
        """Give the autoscalers their turn. True if they add nodes."""
        state = self.state
        cluster = self.cluster
        if cluster.nodes_from_pools and not state.begun:
            # Even with the autoscalers off, the nodes to start from have to come from the pools.
            options = dataclasses.replace(cluster.options, autoscale=None)
            cluster = dataclasses.replace(cluster, options=options)
        provisioning = Provisioning(cluster, self.store, state.dead_domains, state.seed)
        launches = provisioning.launches(passed_over=state.provided_for)
        state.provided_for |= {pod_id(pod) for each in launches for pod in each.pods}
        if self._shuffle and launches:
            launches = self._shuffle.mixed(launches)
            for wave in range(min(_WAVES, len(launches))):
                self._shuffle.later(Lag.STARTUP, partial(self._join, launches[wave::_WAVES]))
        elif launches:
            self._join(launches)
        return bool(launches)

    def _join(self, launches: Sequence[Launch]) -> None:
        nodes = NodeTable([*self.store.state.nodes, *(each.node for each in launches)])
        assumed = tuple(dict.fromkeys(one for each in launches for one in each.assumptions))
        self.record(Event(EventType.NODES, note=story(launches), nodes=nodes, assumptions=assumed))

    def _request(self, event: Event) -> None:
        if event.what is not DELETED or event.pod is None:
            self.record(event)
            if event.pod and event.pod.node:
                self._start(event.pod)
        elif self._shuffle:
            self._shuffle.later(Lag.DELETION, partial(self._delete, event.pod, event.note))
        elif self.state.dead_nodes:
            self._delete(event.pod, event.note)
        else:
            self.record(event)

    def _enqueue(self, pod: Pod) -> None:
        self._queue.push(pod)
        if self._parked:
            self._parked.note_queued(pod)
        if self._shuffle:
            self._shuffle.later(Lag.SCHEDULER, lambda: self._give_turn(self._queue.pop().key))

    def _reconcile(self) -> None:
        reconciler = self.state.reconciler
        while disturbed := self.state.disturbed:
            self.state.disturbed = set()
            for id_ in paced(sorted(disturbed, key=partial(_turn, self.state))):
                reconciler.reconcile(reconciler.cluster.workloads[id_])
                self.state.disturbed.discard(id_)

    def _settle_shuffled(self, shuffle: Shuffle) -> None:
        state = self.state
        if not state.events:
            # The missing pods all wait at the start, so that priority decides among them.
            for key in sorted(self.store.pending):
                self._enqueue(self.store.pending[key])
            starting = shuffle.mixed(sorted(state.disturbed - state.reconciler.rolling))
            for workload in without_latecomers(map(self.cluster.workloads.__getitem__, starting)):
                state.reconciler.reconcile(workload)
                state.disturbed.discard(workload.id)
        while self._step(shuffle):
            pass

    def _step(self, shuffle: Shuffle) -> bool:
        state = self.state
        for id_ in sorted(state.disturbed - self._summoned):
            shuffle.later(Lag.CONTROLLER, partial(self._let_act, id_))
        self._summoned |= state.disturbed
        state.disturbed = set()
        return shuffle.step()

    def _let_act(self, workload: str) -> None:
        self._summoned.remove(workload)
        if self.state.reconciler.act(self.cluster.workloads[workload]):
            self.state.disturbed.add(workload)

    def _give_turn(self, key: str) -> None:
        if pod := self.store.pending.get(key):
            self._schedule(pod)
            if key in self.store.pending:
                self._awaiting_retry.append(key)

    def _delete(self, pod: Pod, note: str) -> None:
        if current := self.store.pods_of(pod.workload).get(pod.name):
            self.remove(current, DELETED, note)

    def _stop(self, departure: Event) -> None:
        if departure.pod and self.store.holds(departure.pod):
            self.record(departure)

    def _get_ready(self, pod: Pod) -> None:
        if self.store.holds(pod):
            status = replace(pod.status, ready=True, phase="Running")
            self.record(Event(EventType.CHANGED, replace(pod, status=status), "ready"))

    def _start(self, pod: Pod) -> bool:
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
        may_preempt = state.preempts and self._preemptions[pod.key] < _MOST_PREEMPTIONS_BY_A_POD
        if attempt.preemptions and may_preempt:
            self._preempt(pod, attempt, start)
            return True
        if self._parked:
            self._parked.park(queued, attempt, start)
        if attempt.message != pod.message and not (self._keeps_messages and pod.message):
            self.record(Event(PENDING, replace(pod, message=attempt.message)))
        if attempt.preemptions and state.preempts:
            # A twin may still preempt, and has luck of its own.
            state.scheduling.last_failure = None
        return False

    def _run_setup_job(self, pod: Pod, node: str) -> None:
        """The Job ends at once, and leaves the pod's claims bound. Then the pod has its turn."""
        storage = self.store.state.storage.fork()
        storage.reserve(pod.setup_job_on(node), self.store.state)
        note = f"The setup Job of {pod.name} runs on {node}"
        self.record(Event(EventType.APPLIED, note=note, storage=storage))
        ready = replace(pod, setup=None, message=None, status=PodStatus())
        self.record(Event(EventType.CHANGED, ready, "set up"))
        if self._shuffle:
            self._shuffle.later(Lag.STARTUP, partial(self._enqueue, ready))
        else:
            self._schedule(ready)

    def _bind(self, pod: Pod, node: str, scan_start: int) -> None:
        state = self.state
        moment = NOW + len(state.events) + 1
        status = PodStatus(created=moment, started=moment, ready_since=moment)
        dead = node in state.dead_nodes
        # Only a rollout tells a slow start from a slow controller.
        slow = self._shuffle is not None and pod.workload in state.reconciler.rolling
        if dead or slow:
            status = replace(status, ready=False, phase="Pending")
        fate = PodState.LOST if dead else _ON_A_NODE
        placed = replace(pod, node=node, state=fate, message=None, status=status)
        if state.reconciler.cluster.copies_topology_labels:
            nodes = self.store.state.nodes
            labels = with_topology_labels(pod.labels, nodes[nodes.position[node]])
            placed = replace(placed, labels=labels)
        may_fail = (pod.claims or pod.shape.spec.os) and not dead
        failure = start_failure(placed, self.store.state, self.cluster) if may_fail else None
        if failure:
            placed = failing(placed, failure)
        self.record(Event(PLACED, placed, "", scan_start))
        if self._shuffle and slow and not (dead or failure):
            self._shuffle.later(Lag.STARTUP, partial(self._get_ready, placed))

    def _preempt(self, pod: Pod, attempt: Attempt, scan_start: int) -> None:
        self._preemptions[pod.key] += 1
        choice = choose_preemption(attempt, self.store.state.nodes, luck_of(pod, self.state.seed))
        status = replace(pod.status, nominated_node=choice.node)
        nominee = replace(pod, message=attempt.message, status=status)
        self.record(Event(EventType.NOMINATED, nominee, scan_start=scan_start))
        for victim in choice.victims:
            self.state.reconciler.note_loss(victim)
            self.record(Event(EventType.EVICTED, victim, f"preempted by {pod.key}"))
        self._schedule(nominee)
