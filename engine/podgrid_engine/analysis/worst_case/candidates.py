"""The clusters in which a workload's replicas could land, each as its own scheduler sees them."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from podgrid_engine.analysis.recreation import NewReplicas, store_without
from podgrid_engine.analysis.worst_case.search_state import SearchState
from podgrid_engine.autoscaling.pool_options import PoolOptions
from podgrid_engine.cluster.cluster import Cluster
from podgrid_engine.multicluster.cluster_set import cluster_set
from podgrid_engine.scheduler.cycle import Scheduler
from podgrid_engine.scheduler.state import ClusterState
from podgrid_engine.simulation.placement import Placement


class UnknownError(Exception):
    """Says why nothing can be proved."""


class CandidateCluster(NamedTuple):
    layout_state: SearchState
    # The most nodes that autoscalers could add for the replicas.
    provisioning: int
    # Whether the rules that choose a cluster may keep some replicas out of this one.
    rationed: bool = False


def candidates(
    placement: Placement, workload: str, replicas: NewReplicas
) -> Iterator[CandidateCluster]:
    clusters, state = cluster_set(placement.cluster), store_without(placement, workload).state
    if missing := clusters.missing_clusters(replicas.pods[0]):
        raise UnknownError(f"its pods can run in {missing[0]}, whose nodes were not given")
    for each in clusters.destinations(replicas.pods, state):
        layout_state = _layout_state(each.state, each.scheduler, replace(replicas, pods=each.pods))
        new_nodes = _provisioning(placement, each.cluster, layout_state)
        yield CandidateCluster(layout_state, new_nodes, each.rationed)


def _provisioning(placement: Placement, cluster: Cluster, layout_state: SearchState) -> int:
    return PoolOptions(cluster, layout_state.state, placement.dead_domains).most_new_nodes(
        layout_state.pods[0]
    )


def _layout_state(state: ClusterState, scheduler: Scheduler, replicas: NewReplicas) -> SearchState:
    framework = scheduler.framework(replicas.pods[0])
    if framework is None:
        raise UnknownError("podgrid does not model its scheduler")
    return SearchState(state, framework, replicas)
