"""Places a cluster's objects, and then lets what-ifs happen to it."""

from collections.abc import Iterable, Sequence, Set
from functools import partial
from typing import Protocol
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from podgrid_engine.cluster.cluster import Cluster
from podgrid_engine.cluster.options import Options
from podgrid_engine.cluster.pod_store import Event, EventType, PodStore
from podgrid_engine.model.document import Document
from podgrid_engine.model.node import Node
from podgrid_engine.model.pod import Pod
from podgrid_engine.multicluster.cluster_set import cluster_set
from podgrid_engine.multicluster.loading import load_cluster, update_running_cluster
from podgrid_engine.scheduler.nodes import NodeTable
from podgrid_engine.simulation.device_taints import driven_out
from podgrid_engine.simulation.found_rollouts import Wait, without_edits
from podgrid_engine.simulation.ordered_run import OrderedRun
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.simulation.run import ClusterRun
from podgrid_engine.simulation.shuffled_run import ShuffledRun
from podgrid_engine.simulation.startup import found_waiting
from podgrid_engine.simulation.state import SimulationState, Stage, initial_state
from podgrid_engine.simulation.summaries import change_title, change_verdict
from podgrid_engine.simulation.unknown_nodes import qualified

# By a cluster's found pods, which most edits to it leave as they are, and then by its options.
_ENDED_UNEDITED: WeakKeyDictionary[PodStore, list[tuple[Options, Set[Wait]]]] = WeakKeyDictionary()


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


def _ended_unedited(cluster: Cluster) -> Set[Wait]:
    """Find the waits that end with no edit. Only a rollout that may resume calls for this."""
    known = _ENDED_UNEDITED.setdefault(cluster.found, [])
    for options, ended in known:
        if options == cluster.options:
            return ended
    unedited = load_cluster(without_edits(cluster.inventory), cluster.options)
    ended = place(unedited).end.reconciler.found_rollouts.ended
    known.append((cluster.options, ended))
    return ended


class Simulation:
    """What a what-if can do to the cluster. Its `run` has the cluster answer."""

    def __init__(self, state: SimulationState) -> None:
        self.state = state
        self.store = state.store
        self.run: ClusterRun = ShuffledRun(state) if state.shuffled else OrderedRun(state)

    @property
    def cluster(self) -> Cluster:
        return self.state.reconciler.cluster

    def begin(self) -> None:
        """Place the cluster's own objects. Changes to running workloads make a stage."""
        state = self.state
        changed = state.reconciler.rolling | state.reconciler.trimming
        had_pods = {id_ for id_ in changed if self.store.pods_of(id_)}
        found_rollouts = state.reconciler.found_rollouts
        found_rollouts.ended_unedited = partial(_ended_unedited, self.cluster)
        self._evict_for_device_taints()
        self.settle()
        if [pod for pod in list(found_waiting(self.store, self.cluster)) if self.run.start(pod)]:
            self.settle()
        state.begun = found_rollouts.has_begun = True
        if running := sorted(had_pods | found_rollouts.resumed):
            after = Placement.of(self.state)
            before = replace(after, events=(), store=state.start, waiting={})
            title, verdict = change_title(running, after), change_verdict(running, before, after)
            state.stages.append(Stage(title, qualified(verdict, after), range(len(state.events))))

    def settle(self) -> None:
        self.run.settle()

    def rehearse(self, what_if: WhatIf) -> None:
        self.state.what_ifs += (what_if,)
        first = len(self.state.events)
        self.run.preemptions.clear()
        verdict = qualified(what_if.rehearse(self), Placement.of(self.state))
        self.state.stages.append(
            Stage(what_if.title, verdict, range(first, len(self.state.events)))
        )

    def record(self, event: Event) -> None:
        self.run.record(event)

    def remove(self, pod: Pod, what: EventType, note: str) -> None:
        self.run.remove(pod, what, note)

    def set_nodes(self, nodes: Iterable[Node], note: str) -> None:
        self.record(Event(EventType.NODES, note=note, nodes=NodeTable(nodes)))

    def apply(self, documents: Sequence[Document], note: str) -> None:
        """Apply the documents to the running simulation, as `kubectl apply` would."""
        self.switch_to(update_running_cluster(self.cluster, documents), note)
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
