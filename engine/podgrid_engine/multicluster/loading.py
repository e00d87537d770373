"""Loads and updates a cluster. This is where one cluster or several is decided on."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import attrgetter

from msgspec.structs import replace

from podgrid_engine.cluster.build import build_cluster
from podgrid_engine.cluster.cluster import Cluster
from podgrid_engine.cluster.options import Options
from podgrid_engine.cluster.update import (
    apply_changes,
    apply_to_running,
    outline_edits,
    patch_edits,
    with_recorded_status,
)
from podgrid_engine.model.document import Document
from podgrid_engine.model.inventory import Inventory
from podgrid_engine.model.workload import Workload
from podgrid_engine.multicluster.cluster_set import cluster_set
from podgrid_engine.multicluster.election import (
    ADMIRALTY,
    ELECT,
    GROUP,
    PROVIDER,
    annotations_of,
)
from podgrid_engine.multicluster.names import SOURCE

_NO_TARGETS = (
    "The input has no Admiralty Target and no --cluster; placing elected pods as ordinary ones."
)


def load_cluster(inventory: Inventory, options: Options) -> Cluster:
    """Build the cluster, and join it with the others if there are any, or Admiralty targets."""
    theirs = replace(options, nodes=(), clusters={})
    others = {name: build_cluster(each, theirs) for name, each in sorted(options.clusters.items())}
    return _join({SOURCE: build_cluster(inventory, options), **others})


def update_cluster(cluster: Cluster, changes: Sequence[Document] | Inventory) -> Cluster:
    """The cluster after some changes. It equals one that is loaded again, but is often quicker.

    `changes` are either edited objects, which are applied on top of the loaded ones, or a newer
    inventory, which replaces them. Only the source cluster changes.
    """
    if isinstance(changes, Inventory):
        if cluster.options.clusters or not cluster_set(cluster).has_one_scheduler:
            return load_cluster(changes, cluster.options)
        return _join({SOURCE: apply_changes(cluster, changes)})
    return _edited(cluster, changes, apply_changes)


def update_running_cluster(cluster: Cluster, changes: Sequence[Document] | Inventory) -> Cluster:
    """As `update_cluster`, for a what-if. The operators remember what they did before it."""
    if isinstance(changes, Inventory):
        return update_cluster(with_recorded_status(cluster), changes)
    return _edited(cluster, changes, apply_to_running)


def update_without_building(cluster: Cluster, edited: Sequence[Document]) -> Cluster | None:
    """As `update_cluster`, or None where that would build the whole cluster again."""
    if not edited:
        return cluster
    earlier, _ = cluster_set(cluster).source(cluster.found.state)
    source = patch_edits(earlier, edited)
    return source and _edited(cluster, edited, lambda *_: source)


def outline_cluster(cluster: Cluster, edited: Sequence[Document]) -> Cluster:
    """The cluster with the edited workloads and their refusals, and all else left as it is."""
    return _edited(cluster, edited, outline_edits)


def _edited(
    cluster: Cluster,
    edited: Sequence[Document],
    apply: Callable[[Cluster, Sequence[Document]], Cluster],
) -> Cluster:
    if not edited:
        return cluster
    clusters = cluster_set(cluster)
    earlier, _ = clusters.source(cluster.found.state)
    source = apply(earlier, edited)
    if source.found is not earlier.found:
        return _join({**clusters.clusters, SOURCE: source})
    if not clusters.has_one_scheduler:
        return clusters.with_source(source)
    # Unless the note on elected pods is there already, only a changed workload can call for it.
    if _NO_TARGETS in cluster.assumptions:
        return _without_targets(source, source.workloads.values())
    changed = source.index.differing_from(cluster.index)
    return _without_targets(source, map(source.workloads.__getitem__, changed))


def _join(clusters: Mapping[str, Cluster]) -> Cluster:
    source = clusters[SOURCE]
    if len(clusters) > 1 or _mentions_admiralty(source):
        # A single cluster starts sooner without Admiralty's modules.
        from podgrid_engine.multicluster.assembly import assemble

        if fleet := assemble(clusters):
            return fleet
    return _without_targets(source, source.workloads.values())


def _mentions_admiralty(cluster: Cluster) -> bool:
    groups = map(attrgetter("group"), cluster.inventory.documents)
    return ADMIRALTY in cluster.nodes.topology(PROVIDER).code_of or GROUP in groups


def _without_targets(cluster: Cluster, suspects: Iterable[Workload]) -> Cluster:
    """Add a note if any of the suspects asks for Admiralty in vain."""
    notes = [note for note in cluster.assumptions if note != _NO_TARGETS]
    notes += [_NO_TARGETS] * any(ELECT in annotations_of(each) for each in suspects)
    return cluster if notes == cluster.assumptions else replace(cluster, assumptions=notes)
