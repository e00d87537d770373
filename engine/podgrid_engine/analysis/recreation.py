"""One workload on its own, with everything else left in place."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.cluster.cluster import Cluster
from podgrid_engine.cluster.pod_store import Event, EventType, PodStore
from podgrid_engine.model.pod import Pod, PodState
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.simulation.reconciler import Reconciler
from podgrid_engine.support.interruption import paced


def store_without(placement: Placement, workload: str) -> PodStore:
    """Volumes that the input names stay, and still hold the replicas that come back to them."""
    store = placement.store.fork()
    for pod in paced(placement.store.pods_of(workload).values(), every=100):
        store.remove(pod, with_implied_claims=True)
    return store


def cluster_for(placement: Placement, workload: str, store: PodStore) -> Cluster:
    """A cluster that starts from `store`, which it takes over. Only one workload has work to do."""
    for pod in list(store.pending.values()):
        if pod.workload != workload:
            store.remove(pod)
    cluster = placement.cluster
    return replace(
        cluster,
        found=store,
        options=replace(cluster.options, from_scratch=False),
        at_rest={each for id_, each in cluster.workloads.items() if id_ != workload},
    )


class NewReplicas(Struct, frozen=True):
    pods: list[Pod]
    # Whether each is created only once those before it have a node.
    ordered: bool


def fresh_replicas(placement: Placement, workload: str) -> NewReplicas:
    """The pods that the controller would make, as far as admission and quotas let it."""
    store, created, batches = store_without(placement, workload), [], 0

    def pretend_running(events: Sequence[Event]) -> None:
        for event in events:
            if event.what is EventType.CREATED and event.pod:
                created.append(event.pod)
                store.apply(Event(event.what, replace(event.pod, state=PodState.PLACED)))

    reconciler = Reconciler(placement.cluster, store, placement.seed)
    reconciler.pods.request = pretend_running
    while reconciler.act(placement.workloads[workload]):
        batches += 1
    return NewReplicas(created, ordered=batches == len(created))
