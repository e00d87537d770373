"""What a settled simulation consists of, so that another can go on from it."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.cluster.cluster import Cluster
from podgrid_engine.cluster.pod_store import Event, PodStore
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.refusal import Refusal
from podgrid_engine.multicluster.cluster_set import cluster_set
from podgrid_engine.simulation.provisioning import PodId
from podgrid_engine.simulation.reconciler import Reconciler
from podgrid_engine.simulation.scheduling import SchedulingLoop


class Stage(Struct, frozen=True):
    """One what-if; or, before them all, the edits to running workloads."""

    title: str
    verdict: str
    # Indexes into the placement's events.
    events: range


class SimulationState(Struct, eq=False, kw_only=True):
    # The cluster that was placed and the what-ifs since, which together give this state again.
    origin: Cluster
    what_ifs: tuple[Any, ...] = ()
    seed: int
    # Whether the seed also decides the order of everything that has no fixed order.
    shuffled: bool
    # The pods before and after the events.
    start: PodStore
    store: PodStore
    reconciler: Reconciler
    scheduling: SchedulingLoop
    # The workloads whose controllers have something to answer.
    disturbed: set[str]
    events: list[Event] = []
    stages: list[Stage] = []
    # Objects and evictions that the API server would refuse.
    refusals: list[Refusal] = []
    # The workload id and name of each pod that has at some time been unable to start.
    failed_to_start: frozenset[tuple[str, str]] = frozenset()
    # Pods that a drain left on its node, because they came to it in spite of the cordon.
    returned: tuple[Pod, ...] = ()
    # The nodes that a what-if was to drain and has not, each with whether it began to. It is
    # replaced and never changed, since copies share it.
    undrained: Mapping[str, bool] = {}
    # Node labels, as key and value, whose nodes a what-if has set out to drain all together.
    drained_domains: frozenset[tuple[str, str]] = frozenset()
    # Nodes on which no pod starts or stops.
    dead_nodes: frozenset[str] = frozenset()
    # Node labels, as key and value, under which no new node can start.
    dead_domains: frozenset[tuple[str, str]] = frozenset()
    # If this is off, a pod that could preempt stays Pending instead.
    preempts: bool = True
    # The pods that the latest nodes were for. If none of them lands, more nodes won't help.
    provided_for: frozenset[PodId] = frozenset()
    # Whether the cluster's own objects have been placed.
    begun: bool = False
    # Time is counted in events. This many more have passed than `events` holds.
    head_start: int = 0
    # The ids of workloads whose Pending pods are known to stay so. They get no further turns.
    hopeless: frozenset[str] = frozenset()

    def unstarted_in(self, store: PodStore) -> list[Pod]:
        """The pods that have a node but cannot start there, in this or an earlier store."""
        pods = (store.pods_of(id_).get(name) for id_, name in sorted(self.failed_to_start))
        return [
            p for p in pods if p and p.status.failure and p.is_placed and not p.status.terminating
        ]

    def copy(self) -> "SimulationState":
        """An independent copy. It has no cycle, so it is freed without the collector."""
        store = self.store.fork()
        return replace(
            self,
            store=store,
            reconciler=self.reconciler.fork(store),
            scheduling=self.scheduling.fork(),
            disturbed=set(self.disturbed),
            events=list(self.events),
            stages=list(self.stages),
            refusals=list(self.refusals),
        )


def initial_state(cluster: Cluster, seed: int, shuffled: bool, by_order: bool) -> SimulationState:
    """The state before anything has happened in the cluster."""
    start, store = cluster.found, cluster.found.fork()
    reconciler = Reconciler(cluster, store, seed)
    disturbed = reconciler.restless()
    if cluster.options.from_scratch and reconciler.rolling:
        start = cluster.found.fork()
        for id_ in reconciler.rolling - cluster.barred:
            for pod in cluster.found.pods_of(id_).values():
                start.remove(pod, with_implied_claims=True)
                store.remove(pod, with_implied_claims=True)
    return SimulationState(
        seed=seed,
        shuffled=shuffled,
        origin=cluster,
        start=start,
        store=store,
        reconciler=reconciler,
        scheduling=SchedulingLoop(cluster_set(cluster).scheduler(), seed, {}, by_order),
        disturbed=disturbed,
    )
