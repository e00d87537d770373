"""The nodes that the autoscalers would add now, and why they add none for a pod."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from itertools import count, cycle, islice

import numpy as np

from podgrid_engine.autoscaling.cluster_autoscaler import ClusterAutoscaler
from podgrid_engine.autoscaling.karpenter.provisioner import Karpenter
from podgrid_engine.autoscaling.karpenter.topology import TieBreaker
from podgrid_engine.autoscaling.launch import Launch
from podgrid_engine.autoscaling.obstacle import Obstacle
from podgrid_engine.autoscaling.pool_options import PoolOptions
from podgrid_engine.cluster.cluster import Cluster
from podgrid_engine.cluster.pools.node_groups import MOST_NODES
from podgrid_engine.cluster.pools.pool import NODE_GROUP, NODES, Offering, Pool
from podgrid_engine.model.pod import Pod
from podgrid_engine.scheduler.state import ClusterState


class Planner:
    """One cluster's autoscalers. `down` holds the labels of failed domains."""

    def __init__(
        self, cluster: Cluster, state: ClusterState, down: Collection[tuple[str, str]]
    ) -> None:
        self.pool_options = pool_options = PoolOptions(cluster, state, down)
        self._karpenter = cache(lambda seed: Karpenter(pool_options, TieBreaker(seed)))

    def plan(self, pending: Sequence[Pod], seed: int) -> list[Launch]:
        """One round. The scheduler has its turn before the next."""
        pool_options = self.pool_options
        nodes = pool_options.state.nodes
        pods = [pod for pod in pending if is_unschedulable(pod, pool_options)]
        room = MOST_NODES - len(nodes.planned)
        names = {pool: _unused_names(pool, pool_options) for pool in pool_options.cluster.pools}
        launches = list(islice(self._without_pods(names, seed), max(room, 0)))
        for autoscaler in self._autoscalers(seed) if pods and room > 0 else ():
            for claim in () if launches else autoscaler.claims(pods, room):
                pool, offer = claim.pool, claim.cheapest(seed)
                node = pool.launch(offer, claim.labels, next(names[pool]), claim.pods[0].name)
                launches.append(Launch(node, autoscaler.title, claim.pods, assumed(pool, offer)))
        return launches

    def _without_pods(self, names: Mapping[Pool, Iterator[str]], seed: int) -> Iterator[Launch]:
        """The nodes that bring node groups to their minimum and static pools to their replicas."""
        pool_options, karpenter = self.pool_options, self._karpenter(seed)
        for pool in (each for each in pool_options.cluster.pools if each.min_size):
            if pool.kind == NODE_GROUP:
                title, cause = ClusterAutoscaler.title, "minSize"
                offers, notes = _up_to_minimum(pool, pool_options), list[str]()
            else:
                title, cause = Karpenter.title, "replicas"
                offers, notes = karpenter.static_offers(pool), karpenter.static_assumptions(pool)
            for offer in offers:
                node = pool.launch(offer, pool_options.up, next(names[pool]), cause)
                yield Launch(node, title, (), (*assumed(pool, offer), *notes))

    def obstacles(self, pod: Pod, seed: int) -> list[Obstacle]:
        """One for each pool. Empty if one would serve the pod, or none would look at it."""
        if not is_unschedulable(pod, self.pool_options):
            return []
        found = [autoscaler.obstacles(pod) for autoscaler in self._autoscalers(seed)]
        return [obstacle for each in found for obstacle in each] if all(found) else []

    def _autoscalers(self, seed: int) -> list[Karpenter | ClusterAutoscaler]:
        both = (self._karpenter(seed), ClusterAutoscaler(self.pool_options, seed))
        return [each for each in both if each.pools]


def is_unschedulable(pod: Pod, pool_options: PoolOptions) -> bool:
    """Tried by the scheduler in vain, with no preemption under way, and not a DaemonSet's."""
    workload = pool_options.cluster.workloads.get(pod.workload)
    return not (
        pod.shape.spec.scheduling_gates
        or pod.status.nominated_node
        or pod.status.terminating
        or pool_options.scheduler.framework(pod) is None
        or (workload and workload.kind == "DaemonSet")
    )


def _up_to_minimum(pool: Pool, pool_options: PoolOptions) -> Iterator[Offering]:
    """It is the cloud that keeps a group at its minimum."""
    missing = max(0, pool.min_size - pool.usage(pool_options.state.nodes)[NODES])
    offers = [pool.offers[at] for at in np.flatnonzero(pool.fitting(pool_options.up)).tolist()]
    return islice(cycle(offers), missing)


def _unused_names(pool: Pool, pool_options: PoolOptions) -> Iterator[str]:
    names = (f"{pool.name}-new-{number}" for number in count(1))
    return (name for name in names if name not in pool_options.state.nodes.position)


def assumed(pool: Pool, offer: Offering) -> Sequence[str]:
    """What podgrid assumes in planning a node of this offer."""
    return (
        f"For the nodes that {pool.title} would add, podgrid assumes {offer.origin}.",
        *pool.assumptions,
    )
