"""What a simulation must carry over when its cluster is built again in the middle of things."""

from msgspec.structs import replace

from podgrid_engine.cluster.cluster import Cluster
from podgrid_engine.model.chance import name_suffix
from podgrid_engine.model.workload import Workload
from podgrid_engine.workloads.controllers.stateful_set import without_members

# By workload id: the revision that the objects give, and the one that a restart put in its place.
Restarts = dict[str, tuple[str, str]]


def restarted(cluster: Cluster, workload: Workload, restarts: Restarts) -> Cluster:
    """Give the workload a new revision of the same template, and record that in `restarts`."""
    given, latest = restarts.get(workload.id, ("", None))
    suffix = name_suffix(10, workload.id, workload.revision, "restart")
    revision = f"{workload.name}-{suffix}" if workload.kind == "StatefulSet" else suffix
    restarts[workload.id] = given if latest == workload.revision else workload.revision, revision
    return cluster.with_workloads({workload.id: replace(workload, revision=revision)})


def continued(earlier: Cluster, cluster: Cluster, restarts: Restarts) -> Cluster:
    """A rebuilt cluster knows of no restart, and forgets workloads that still have pods."""
    suspects = () if cluster.index.has_ids_of(earlier.index) else earlier.workloads.items()
    changed = {
        id_: replace(each, controller=without_members(each)) if each.document else each
        for id_, each in suspects
        if id_ not in cluster.workloads
    }
    for id_, (given, revision) in restarts.items():
        if id_ in cluster.workloads and cluster.workloads[id_].revision == given:
            changed[id_] = replace(cluster.workloads[id_], revision=revision)
    if not changed:
        return cluster
    return replace(cluster, workloads=dict(sorted({**cluster.workloads, **changed}.items())))
