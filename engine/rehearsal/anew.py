"""One workload on its own, with everything else left in place."""

from dataclasses import dataclass, replace

from msgspec import structs

from podgrid.engine.cluster.cluster import Cluster
from podgrid.engine.cluster.world import Event, Happening, World
from podgrid.engine.interruption import paced
from podgrid.engine.model.pod import Pod, PodState
from podgrid.engine.placement.placement import Placement
from podgrid.engine.placement.reconciler import Reconciler


def world_without(placement: Placement, workload: str) -> World:
    """Volumes that the input names stay, and still hold the replicas that come back to them."""
    world = placement.world.fork()
    for pod in paced(placement.world.pods_of(workload).values(), every=100):
        world.remove(pod, with_implied_claims=True)
    return world


def cluster_for(placement: Placement, workload: str, world: World) -> Cluster:
    """A cluster that starts from `world`, which it takes over. Only one workload has work to do."""
    for pod in list(world.pending.values()):
        if pod.workload != workload:
            world.remove(pod)
    cluster = placement.cluster
    return replace(
        cluster,
        found=world,
        options=replace(cluster.options, from_scratch=False),
        at_rest={each for id_, each in cluster.workloads.items() if id_ != workload},
    )


@dataclass(frozen=True)
class Replicas:
    pods: list[Pod]
    # Whether each is created only once those before it have a node.
    ordered: bool


def fresh_replicas(placement: Placement, workload: str) -> Replicas:
    """The pods that the controller would make, as far as admission and quotas let it."""
    world, created, batches = world_without(placement, workload), [], 0

    def pretend_running(event: Event) -> None:
        if event.what is Happening.CREATED and event.pod:
            created.append(event.pod)
            world.apply(Event(event.what, structs.replace(event.pod, state=PodState.PLACED)))

    reconciler = Reconciler(placement.cluster, world, pretend_running, placement.seed)
    while reconciler.act(placement.workloads[workload]):
        batches += 1
    return Replicas(created, ordered=batches == len(created))
