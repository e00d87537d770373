"""The second half of an update, which puts the changed pods, nodes and storage in the store."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain

from msgspec.structs import replace

from podgrid_engine.cluster.catalog import read_catalog
from podgrid_engine.cluster.cluster import Cluster
from podgrid_engine.cluster.nodes import given_nodes, stray_pods
from podgrid_engine.cluster.owner_index import OwnerIndex
from podgrid_engine.cluster.pod_store import PodStore
from podgrid_engine.cluster.pools.descriptions import Descriptions
from podgrid_engine.cluster.storage import imply_volumes, read_storage
from podgrid_engine.cluster.validated_objects import ValidatedObjects
from podgrid_engine.model.document import ObjectKey
from podgrid_engine.model.pod import Pod
from podgrid_engine.scheduler.framework import new_plugin_states
from podgrid_engine.scheduler.nodes import NodeTable
from podgrid_engine.scheduler.state import ClusterState
from podgrid_engine.support import shortcuts

# Pods that have come or gone since the scheduler's indexes were made. Each placement pays for them.
MOST_DRIFT = 1000


def with_updated_store(
    cluster: Cluster,
    owner_index: OwnerIndex,
    members: Mapping[str, Sequence[Pod]],
    changed: Collection[ObjectKey],
) -> Cluster:
    """Bring the store of pods up to date, in a cluster that already has the new workloads."""
    old, build_record = cluster.found, cluster.build_record
    moving = [
        pod for id_, pods in members.items() for pod in {*pods} ^ {*old.pods_of(id_).values()}
    ]
    setting = {key for key in changed if not owner_index.makes_pods(key)}
    has_new_nodes = any(key.kind == "Node" for key in setting)
    catalog, table, storage = cluster.catalog, cluster.nodes, old.state.storage

    def every_pod() -> Iterable[Pod]:
        others = (old.pods_of(id_).values() for id_ in cluster.workloads if id_ not in members)
        return chain(*others, *members.values())

    has_new_namespace = any(pod.namespace not in catalog.namespaces for pod in moving)
    if setting or has_new_namespace or _moves_claims(moving):
        validated = _validated_of_setting(cluster, owner_index)
        catalog = read_catalog(
            validated,
            catalog.known_kinds,
            catalog.version,
            catalog.platform,
            owner_index.namespaces,
        )
        # They may have been inferred from the pods, which are not among these objects.
        catalog = replace(catalog, priority_classes=cluster.catalog.priority_classes)
        nodes, build_record.node_notes = given_nodes(validated, ())
        table = NodeTable(nodes) if has_new_nodes else table
        autoscaling = Descriptions(validated).beside(table, {})
        storage = read_storage(validated, catalog.known_kinds)
        imply_volumes(storage, every_pod(), table, catalog.known_kinds)
        judged = setting.union(owner_index.setting, build_record.generated)
        cluster = replace(
            cluster,
            autoscaling=autoscaling,
            refusals=validated.amend(cluster.refusals, judged),
            at_rest=set() if has_new_nodes else cluster.at_rest,
        )
    build_record.drift += len(moving)
    if has_new_nodes or any(pod.node and pod.node not in table.position for pod in moving):
        build_record.stray_notes = stray_pods(every_pod(), table)
    # What a running pod has reserved may depend on the catalog and the nodes.
    reserves_again = old.state.follows_pods and (catalog is not old.state.catalog or has_new_nodes)
    if (
        build_record.drift > MOST_DRIFT
        or table.position != old.state.nodes.position
        or reserves_again
    ):
        pods, build_record.drift = list(every_pod()), 0
        store = PodStore(ClusterState(catalog, table, new_plugin_states(storage), pods), pods)
    else:
        store = old.fork()
        store.state.catalog, store.state.nodes, store.state.storage = catalog, table, storage
        store.exchange(members)
    return replace(cluster, found=store, assumptions=build_record.assumptions(cluster.inventory))


def _moves_claims(moving: Iterable[Pod]) -> bool:
    """A pod that only has a new status is there twice, with the same claims on the same node."""
    uses = Counter((pod.key, pod.node, pod.claims) for pod in moving if pod.claims)
    return any(count != 2 or not shortcuts.enabled for count in uses.values())


def _validated_of_setting(cluster: Cluster, owner_index: OwnerIndex) -> ValidatedObjects:
    """It reads again only the objects that have changed, and forgets those that are gone."""
    build_record, documents = cluster.build_record, owner_index.setting.values()
    build_record.readings = {
        each: build_record.readings[each] for each in build_record.readings.keys() & documents
    }
    validated = ValidatedObjects(documents, cluster.release, build_record.readings)
    validated.absorb(build_record.generated)
    return validated
