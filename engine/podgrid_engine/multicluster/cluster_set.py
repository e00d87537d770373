"""Every question whose answer depends on whether there is one cluster or several.

Loading decides which implementation answers. Callers get it from `cluster_set`, and need not
know which one it is.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import ClassVar, NamedTuple

from msgspec import Struct

from podgrid_engine.cluster.cluster import Cluster
from podgrid_engine.cluster.pod_store import PodStore
from podgrid_engine.model.node import Node
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.workload import Workload
from podgrid_engine.multicluster.names import SOURCE
from podgrid_engine.scheduler.cycle import Scheduler
from podgrid_engine.scheduler.nodes import Mask, NodeTable
from podgrid_engine.scheduler.state import ClusterState


class AutoscalerView(Struct, frozen=True):
    """One cluster as its autoscaler sees it, with the pods that are unschedulable there."""

    cluster: Cluster
    state: ClusterState
    pending: Sequence[Pod]

    def adopt(self, nodes: Iterable[Node]) -> list[Node]:
        """Prepare the nodes that were planned for this cluster to be added to the whole set."""
        return list(nodes)

    def counterparts(self, pod: Pod) -> Sequence[Pod]:
        """What this cluster has for a pending pod, if anything."""
        return [pod]

    def may_host(self, pod: Pod) -> bool:
        return True


class Destination(NamedTuple):
    """A cluster in which some replicas could land, as its own scheduler sees it and them."""

    cluster: Cluster
    state: ClusterState
    scheduler: Scheduler
    pods: list[Pod]
    # Whether the rules that choose a cluster may keep some of the replicas out of this one.
    rationed: bool = False


class ClusterSet:
    """The clusters behind a loaded `Cluster`. A `state` is that of all of them together."""

    __slots__ = ()

    # Shortcuts that reason from kube-scheduler's plugins alone hold only if this is true.
    has_one_scheduler: ClassVar[bool]
    # Each cluster on its own, by name.
    clusters: Mapping[str, Cluster]

    @abstractmethod
    def scheduler(self) -> Scheduler:
        """The scheduler that places pods across the whole set."""

    @abstractmethod
    def chooses_cluster(self, subject: Pod | Workload) -> bool:
        """Whether a cluster is chosen for the pod, or the workload's next pod, before a node."""

    @abstractmethod
    def follows_own_rules(self, workload: Workload) -> bool:
        """Whether it belongs to the source cluster, and its template's rules pick its nodes."""

    @abstractmethod
    def renamed_labels(self, workload: Workload, other: Workload) -> Mapping[str, str]:
        """The label keys of `other` that a rule of `workload` must spell differently, and how."""

    @abstractmethod
    def source(self, state: ClusterState) -> tuple[Cluster, ClusterState]:
        """The cluster that holds the user's manifests, as its own scheduler sees it."""

    @abstractmethod
    def with_source(self, source: Cluster) -> Cluster:
        """The set around a source cluster that has other workloads, but the same pods and nodes."""

    @abstractmethod
    def states_for(self, workload: Workload, state: ClusterState) -> Sequence[ClusterState]:
        """The state of each cluster in which the workload's pods can run."""

    @abstractmethod
    def as_scheduled(self, pod: Pod, state: ClusterState) -> Pod:
        """A pod of the source cluster as the scheduler that picks its node sees it."""

    @abstractmethod
    def count_clusters(
        self, workload: Workload, state: ClusterState, fits: Callable[[NodeTable], Mask]
    ) -> int:
        """How many of the clusters that are open to the workload pass a test for nodes."""

    @abstractmethod
    def missing_clusters(self, pod: Pod) -> Sequence[str]:
        """The clusters in which the pod can run, but whose nodes were not given."""

    @abstractmethod
    def destinations(self, replicas: Sequence[Pod], state: ClusterState) -> Iterator[Destination]:
        """The clusters in which the new replicas of one workload could land."""

    @abstractmethod
    def autoscaler_views(self, store: PodStore) -> Iterator[AutoscalerView]:
        """What each cluster's autoscaler has to act on."""


class SingleCluster(ClusterSet):
    has_one_scheduler = True

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self.clusters = cluster, {SOURCE: cluster}

    def scheduler(self) -> Scheduler:
        return Scheduler(self._cluster.catalog)

    def chooses_cluster(self, subject: Pod | Workload) -> bool:
        return False

    def follows_own_rules(self, workload: Workload) -> bool:
        return True

    def renamed_labels(self, workload: Workload, other: Workload) -> Mapping[str, str]:
        return {}

    def source(self, state: ClusterState) -> tuple[Cluster, ClusterState]:
        return self._cluster, state

    def with_source(self, source: Cluster) -> Cluster:
        return source

    def states_for(self, workload: Workload, state: ClusterState) -> Sequence[ClusterState]:
        return [state]

    def as_scheduled(self, pod: Pod, state: ClusterState) -> Pod:
        return pod

    def count_clusters(
        self, workload: Workload, state: ClusterState, fits: Callable[[NodeTable], Mask]
    ) -> int:
        return int(fits(state.nodes).any())

    def missing_clusters(self, pod: Pod) -> Sequence[str]:
        return []

    def destinations(self, replicas: Sequence[Pod], state: ClusterState) -> Iterator[Destination]:
        yield Destination(self._cluster, state, Scheduler(state.catalog), list(replicas))

    def autoscaler_views(self, store: PodStore) -> Iterator[AutoscalerView]:
        yield AutoscalerView(self._cluster, store.state, list(store.pending.values()))


def cluster_set(cluster: Cluster) -> ClusterSet:
    """A cluster that was loaded from several answers for itself, and any other stands alone."""
    return cluster if isinstance(cluster, ClusterSet) else SingleCluster(cluster)
