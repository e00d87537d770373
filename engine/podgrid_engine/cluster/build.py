"""Builds a cluster from an inventory."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial

from msgspec import structs

from podgrid_engine.cluster.assumed_nodes import assume_nodes, assume_zones, needs_of
from podgrid_engine.cluster.catalog import read_catalog
from podgrid_engine.cluster.cluster import BuildRecord, Cluster, Demand
from podgrid_engine.cluster.input_pods import read_pods
from podgrid_engine.cluster.nodes import given_nodes, stray_pods
from podgrid_engine.cluster.options import Options
from podgrid_engine.cluster.platform import find_platform, platform_notes
from podgrid_engine.cluster.pod_admission import is_untried, try_pods
from podgrid_engine.cluster.pod_store import PodStore
from podgrid_engine.cluster.pools.descriptions import Descriptions
from podgrid_engine.cluster.release import find_release, nearest_known
from podgrid_engine.cluster.revisions import revised
from podgrid_engine.cluster.selected_labels import with_selected_labels
from podgrid_engine.cluster.storage import assume_volumes, imply_volumes, read_storage
from podgrid_engine.cluster.validated_objects import ValidatedObjects, in_order
from podgrid_engine.cluster.workloads import expand_all
from podgrid_engine.model.inventory import Inventory
from podgrid_engine.model.node import Node
from podgrid_engine.model.pod import Pod, PodState
from podgrid_engine.model.shape import PodShape
from podgrid_engine.model.workload import Workload
from podgrid_engine.scheduler.framework import new_plugin_states
from podgrid_engine.scheduler.nodes import NodeTable
from podgrid_engine.scheduler.state import ClusterState
from podgrid_engine.scheduler.storage import Storage
from podgrid_engine.support.collector import collector_paused
from podgrid_engine.support.text import counted
from podgrid_engine.workloads.expansion import ExpansionContext

_NodesAndNotes = tuple[list[Node], list[str]]

_STORED = frozenset(
    {"PersistentVolumeClaim", "PersistentVolume", "ResourceClaim", "ResourceClaimTemplate"}
)
_NO_PODS = (
    "The input has the cluster's nodes but not its pods, so the nodes look empty: a pod that fits "
    "here may find no room there. Claims and volumes are assumed to exist."
)


@collector_paused()
def build_cluster(inventory: Inventory, options: Options) -> Cluster:
    release, assumptions = find_release(inventory, options.assume.get("kubernetes"))
    validated = ValidatedObjects(inventory.documents.values(), release)
    pods_unlisted = _lists_only_nodes(inventory, validated)
    # The manifests' own claims and volumes are then not all that the cluster has.
    known_kinds = inventory.listed_kinds | (
        validated.kinds - _STORED if pods_unlisted else validated.kinds
    )
    context = ExpansionContext(
        validated.documents, nearest_known(release), options.assume, options.node_ids
    )
    expanded = expand_all(validated, inventory, context)
    validated.absorb(expanded.generated)
    platform = find_platform(inventory, validated, options)
    assumptions += platform_notes(platform, validated)
    catalog = read_catalog(validated, known_kinds, context.version, platform)
    pods_of = read_pods(validated, inventory.documents, expanded, catalog)
    workloads = {
        id_: revised(expanded.workloads[id_], expanded, pods_of.get(id_, ()))
        for id_ in sorted(expanded.workloads)
    }
    pods = [pod for each in pods_of.values() for pod in each]

    nodes, notes = given_nodes(validated, options.nodes)
    autoscalers = Descriptions(validated)
    missing = not nodes and "Node" not in known_kinds
    # A cluster that runs pods, or whose nodes could not be listed, has nodes that no pool made.
    is_new = missing and not inventory.listed_kinds and not any(pod.node for pod in pods)
    from_pools = is_new and autoscalers.has_pools
    assumed = missing and not from_pools
    samples, barred = try_pods(
        [each for each in workloads.values() if missing or is_untried(each)], catalog, validated
    )
    storage, zones = read_storage(validated, known_kinds), {}
    demand = demand_of(samples, workloads)
    needed = options.demand or list(demand.values())
    shapes, suits = [shape for shape, _ in needed], None
    if assumed or options.nodes:
        invent = partial(_invented, (nodes, notes), options, pods, storage.fork(), autoscalers)
        nodes, notes = invent(needed)
        suits = partial(_gives, invent, (nodes, list(notes)))
    if pods_unlisted:
        assume_volumes(storage)
        notes.append(_NO_PODS)
    table = NodeTable(nodes)
    if from_pools:
        zones = assume_zones(shapes, storage, autoscalers)
        notes = ["The input has no Nodes; assuming that its pools launch them all."]
    # This comes first, so that pools learn no shapes or zones from nodes that they made up.
    autoscaling = autoscalers.beside(table, zones)
    only_daemons = from_pools and _has_only_daemons(workloads.values())
    if only_daemons and (first := autoscalers.typical_nodes(zones, needs_of(shapes))):
        table = NodeTable(first)
        notes += [f"Assuming {counted(len(first), 'node')} of the pools' largest shapes."]
    if replaced := bool(options.nodes and validated.documents.get(("", "Node"))):
        pods = _unbound(pods, workloads)
    imply_volumes(storage, pods, table, known_kinds)
    later_notes = [*assumptions, *dict.fromkeys(expanded.assumptions)]
    strays = stray_pods(pods, table)
    build_record = BuildRecord(expanded.generated, notes, strays, later_notes, suits)
    return Cluster(
        inventory=inventory,
        options=options,
        release=release,
        workloads=workloads,
        found=PodStore(ClusterState(catalog, table, new_plugin_states(storage), pods), pods),
        nodes_assumed=assumed,
        nodes_from_pools=from_pools,
        pods_unlisted=pods_unlisted,
        nodes_replaced=replaced,
        demand=demand if suits else {},
        autoscaling=autoscaling,
        refusals=in_order(validated.refusals),
        barred=barred,
        assumptions=build_record.assumptions(inventory),
        build_record=build_record,
        replica_sets=expanded.replica_sets,
    )


def demand_in(cluster: Cluster) -> tuple[tuple[PodShape, int], ...]:
    """Given as `Options.demand`, it keeps this cluster's invented nodes as they are."""
    validated = ValidatedObjects((), cluster.release)
    samples, _ = try_pods(cluster.workloads.values(), cluster.catalog, validated)
    return tuple(demand_of(samples, cluster.workloads).values())


def demand_of(
    samples: Sequence[Pod], workloads: Mapping[str, Workload]
) -> dict[str, tuple[PodShape, int]]:
    return {
        pod.workload: (pod.shape, workloads[pod.workload].controller.replicas or 1)
        for pod in samples
    }


def _invented(
    given: _NodesAndNotes,
    options: Options,
    pods: Sequence[Pod],
    storage: Storage,
    autoscalers: Descriptions,
    demand: Demand,
) -> _NodesAndNotes:
    """The nodes of `--nodes` with the labels that the pods select, or else assumed nodes."""
    demand = options.demand or demand
    shapes = [shape for shape, _ in demand]
    if options.nodes:
        selecting = dict.fromkeys([*shapes, *(pod.shape for pod in pods)])
        pools = autoscalers.beside(NodeTable(given[0]), {}).described
        nodes, notes = with_selected_labels(given[0], options.nodes, selecting, storage, pools)
        return nodes, [*given[1], *notes]
    # Beside pools, only a running pod shows that some node has the labels that it asks for.
    bound = (pod.shape for pod in pods if pod.node)
    shown = [*dict.fromkeys(bound)] if autoscalers.has_pools else shapes
    nodes, note = assume_nodes(demand, shown, autoscalers.zones)
    return nodes, [note]


def _gives(
    invent: Callable[[Demand], _NodesAndNotes], made: _NodesAndNotes, demand: Demand
) -> bool:
    return invent(demand) == made


def _lists_only_nodes(inventory: Inventory, validated: ValidatedObjects) -> bool:
    """As `podgrid snapshot --nodes-only` does."""
    if "Node" not in inventory.listed_kinds or "Pod" in inventory.listed_kinds or inventory.live:
        return False
    return not any(each.admitted for each in validated.documents.get(("", "Pod"), ()))


def _has_only_daemons(workloads: Collection[Workload]) -> bool:
    """No autoscaler launches a node for those, so they would have none to be tried on."""
    wanting = [each for each in workloads if each.per_node or each.controller.replicas != 0]
    return bool(wanting) and all(each.per_node for each in wanting)


def _unbound(pods: Sequence[Pod], workloads: dict[str, Workload]) -> list[Pod]:
    """The pods of nodes that `--nodes` has replaced, ready to be placed on the new ones."""
    return [
        structs.replace(pod, node=None, state=PodState.PENDING)
        for pod in pods
        if not (pod.status.terminating or pod.status.mirror)
        and workloads[pod.workload].kind != "DaemonSet"
    ]
