"""The autoscalers of every cluster."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from podgrid_engine.autoscaling.launch import Launch
from podgrid_engine.autoscaling.obstacle import Obstacle
from podgrid_engine.cluster.cluster import Cluster
from podgrid_engine.cluster.pod_store import PodStore
from podgrid_engine.cluster.pools.pool import Pool
from podgrid_engine.model.pod import Pod
from podgrid_engine.multicluster.cluster_set import AutoscalerView, cluster_set
from podgrid_engine.support.lazy import lazy

# The autoscalers are imported once there is a pool.
if TYPE_CHECKING:
    from podgrid_engine.autoscaling.planning import Planner

# A workload's id and a pod's name, which a pod shares with its candidates in other clusters.
PodId = tuple[str, str]


def pod_id(pod: Pod) -> PodId:
    return pod.workload, pod.name


class Provisioning(Struct, frozen=True, eq=False, dict=True):
    """Good for as long as no pod or node changes."""

    cluster: Cluster
    store: PodStore
    # Node labels, as key and value, under which no new node can start.
    down: Collection[tuple[str, str]]
    seed: int

    @property
    def pools(self) -> Sequence[Pool]:
        switch = self.cluster.options.autoscale
        return [
            pool
            for each in cluster_set(self.cluster).clusters.values()
            for pool in each.autoscaling.pools(switch)
        ]

    def launches(self, passed_over: Collection[PodId]) -> list[Launch]:
        if not any(self.store.pending or pool.min_size for pool in self.pools):
            return []
        found = []
        for view, planner in self._planners:
            pods = [pod for pod in view.pending if pod_id(pod) not in passed_over]
            planned = planner.plan(pods, self.seed)
            nodes = view.adopt(each.node for each in planned)
            found += [each._replace(node=node) for each, node in zip(planned, nodes, strict=True)]
        return found

    def obstacles(self, pod: Pod) -> list[Obstacle]:
        found = []
        for view, planner in self._planners:
            for each in view.counterparts(pod):
                found += planner.obstacles(each, self.seed)
        return found

    def reachable(self, pod: Pod, key: str) -> frozenset[str]:
        pool_options = (
            planner.pool_options for view, planner in self._planners if view.may_host(pod)
        )
        return frozenset().union(*(each.reachable(pod, key) for each in pool_options))

    def empty_zones(self) -> list[str]:
        pools = [
            pool
            for each in cluster_set(self.cluster).clusters.values()
            for pool in each.autoscaling.described
        ]
        zones = {zone for pool in pools for zone in pool.zones()}
        return sorted(zones - {node.zone for node in self.store.state.nodes}) if zones else []

    @lazy
    def _planners(self) -> Sequence[tuple[AutoscalerView, "Planner"]]:
        if not self.pools:
            return []
        from podgrid_engine.autoscaling.planning import Planner

        growing = (
            view
            for view in cluster_set(self.cluster).autoscaler_views(self.store)
            if view.cluster.pools
        )
        return [(view, Planner(view.cluster, view.state, self.down)) for view in growing]
