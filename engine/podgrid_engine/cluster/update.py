"""Brings one cluster up to date, and redoes as little of its build as the changes allow."""

from collections.abc import Collection, Mapping, Sequence

from msgspec import structs
from msgspec.structs import replace

from podgrid_engine.cluster.build import build_cluster, demand_of
from podgrid_engine.cluster.cluster import Cluster
from podgrid_engine.cluster.input_pods import read_pods
from podgrid_engine.cluster.owner_index import OwnerIndex, runs_an_operator
from podgrid_engine.cluster.pod_admission import is_untried, try_pods
from podgrid_engine.cluster.pod_store import PodStore
from podgrid_engine.cluster.reexpansion import Reexpansion, context_of, expand_again
from podgrid_engine.cluster.revisions import revised
from podgrid_engine.cluster.shared_pod_fields import PodFinder
from podgrid_engine.cluster.storage import STORAGE_KINDS
from podgrid_engine.cluster.store_update import with_updated_store
from podgrid_engine.cluster.validated_objects import ValidatedObjects
from podgrid_engine.cluster.workloads import expand_all, expand_custom
from podgrid_engine.model.document import Document, ObjectKey
from podgrid_engine.model.inventory import Inventory
from podgrid_engine.model.overlay import Overlay, differing_keys
from podgrid_engine.model.paths import value_at
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.refusal import RefusedError
from podgrid_engine.model.workload import Workload
from podgrid_engine.workloads.operators.known import operators_in
from podgrid_engine.workloads.operators.mapping import MAPPING_KIND
from podgrid_engine.workloads.operators.strimzi.brokers import POOL_KIND, node_ids_in

# They change often, and admission does not look at them.
_BUSY_KINDS = {
    "Node",
    "NodePool",
    "EC2NodeClass",
    "NodeClass",
    "Service",
    "PodDisruptionBudget",
    "ResourceQuota",
    "ResourceClaim",
}
_READ_BY_OPERATORS = (MAPPING_KIND, ("", "ConfigMap"))
_AMENDABLE = (("", "Pod"), ("policy", "PodDisruptionBudget"))


def apply_changes(cluster: Cluster, changes: Sequence[Document] | Inventory) -> Cluster:
    """Do for one cluster what `multicluster.loading.update_cluster` does for a whole set."""
    if isinstance(changes, Inventory):
        return _after_reload(cluster, changes)
    if patched := patch_edits(cluster, changes):
        return patched
    documents = _overlay(cluster, changes)[0].merged()
    return build_cluster(replace(cluster.inventory, documents=documents), cluster.options)


def apply_to_running(cluster: Cluster, documents: Sequence[Document]) -> Cluster:
    """Do for one cluster what `multicluster.loading.update_running_cluster` does for a set."""
    if any(each.key.kind == POOL_KIND for each in documents):
        cluster = with_recorded_status(cluster)
    return apply_changes(cluster, documents)


def with_recorded_status(cluster: Cluster) -> Cluster:
    """Return the cluster with what its operators would have written into a status by now.

    That is the node ids of each KafkaNodePool, which must stay as other pools come and go.
    """
    node_ids = node_ids_in(cluster.workloads.values())
    if node_ids == cluster.options.node_ids:
        return cluster
    return replace(cluster, options=replace(cluster.options, node_ids=node_ids))


def _after_reload(cluster: Cluster, inventory: Inventory) -> Cluster:
    """This is quick if `inventory` is the cluster's own, after a watch has changed some objects."""
    changed = differing_keys(cluster.inventory.documents, inventory.documents)
    updated = None
    if changed is not None and _rests_on_the_same(cluster, inventory):
        owner_index = _owner_index_of(cluster)
        if all(_is_local(key, owner_index, inventory) for key in changed):
            updated = _updated(cluster, owner_index, inventory, changed)
    return updated or build_cluster(inventory, cluster.options)


def patch_edits(cluster: Cluster, documents: Sequence[Document]) -> Cluster | None:
    """The cluster with these objects edited, or None if it must be built again for that."""
    overlay, changed = _overlay(cluster, documents)
    inventory = replace(cluster.inventory, documents=overlay)
    if amended := _after_pod_edits(cluster, inventory, set(changed)):
        return amended
    # The nodes that pools launch at the start depend on every workload. The pods of replaced nodes
    # are gone from the store, and a workload needs them for its revision and what webhooks add.
    if cluster.nodes_from_pools or cluster.nodes_replaced:
        return None
    redone = expand_again(cluster, inventory, changed)
    if redone is None or not all(
        _owns_the_same(workload, cluster) for workload in redone.expanded.workloads.values()
    ):
        return None
    patched = _with_workloads(replace(cluster, inventory=inventory), redone)
    # Nodes that the input lacks are made to suit all of its workloads.
    suits = cluster.build_record.suits
    return patched if suits is None or suits(list(patched.demand.values())) else None


def outline_edits(cluster: Cluster, documents: Sequence[Document]) -> Cluster:
    """Follow edits only as far as the workloads that they are made to, and their refusals."""
    overlay, changed = _overlay(cluster, documents)
    inventory = replace(cluster.inventory, documents=overlay)
    refusals = ValidatedObjects(changed.values(), cluster.release).amend(cluster.refusals, changed)
    outline = replace(cluster, inventory=inventory, refusals=refusals)
    for key, document in changed.items():
        if redone := expand_again(cluster, inventory, {key: document}, exact=False):
            outline = _with_workloads(outline, redone)
    return outline


def _overlay(
    cluster: Cluster, documents: Sequence[Document]
) -> tuple[Overlay[ObjectKey, Document], Mapping[ObjectKey, Document]]:
    """All of the cluster's objects after some are edited, and the edited ones."""
    loaded = cluster.inventory.documents
    replaced = {each.key: loaded[each.key] for each in documents if each.key in loaded}
    changed = Inventory(documents=replaced).overlaid(documents).documents
    return Overlay(loaded, changed), changed


def _with_workloads(cluster: Cluster, redone: Reexpansion) -> Cluster:
    validated, expanded, keys = redone
    workloads = {
        id_: revised(workload, expanded, list(cluster.found.pods_of(id_).values()))
        for id_, workload in expanded.workloads.items()
    }
    tried = [each for each in workloads.values() if cluster.nodes_assumed or is_untried(each)]
    samples, barred = try_pods(tried, cluster.catalog, validated)
    demand = cluster.demand
    if cluster.build_record.suits:
        kept = {id_: each for id_, each in demand.items() if id_ not in workloads}
        demand = dict(sorted((kept | demand_of(samples, workloads)).items()))
    return cluster.with_workloads(
        workloads,
        demand=demand,
        refusals=validated.amend(cluster.refusals, keys),
        barred=cluster.barred.difference(workloads) | barred,
    )


def _owns_the_same(workload: Workload, cluster: Cluster) -> bool:
    earlier = cluster.workloads.get(workload.id)
    return bool(earlier and earlier.document and earlier.selector == workload.selector)


def _after_pod_edits(
    cluster: Cluster, inventory: Inventory, edited: set[ObjectKey]
) -> Cluster | None:
    """Apply edits to pods and budgets that the cluster has. For any others, return None."""
    old, new = cluster.inventory.documents, inventory.documents
    if cluster.nodes_assumed or cluster.nodes_from_pools or cluster.options.nodes:
        return None
    if not all(key[:2] in _AMENDABLE and key in old for key in edited):
        return None
    # Without PriorityClasses in the input, they are inferred from its pods.
    if "PriorityClass" not in cluster.catalog.known_kinds and any(
        value_at(each[key].body, ("spec", "priorityClassName"))
        for key in edited
        for each in (old, new)
    ):
        return None
    if not _names_owners(inventory):
        return None
    return _updated(cluster, _owner_index_of(cluster), inventory, edited)


def _rests_on_the_same(cluster: Cluster, inventory: Inventory) -> bool:
    """Whether no conclusion about the whole cluster was drawn from its pods or nodes."""
    return (
        bool(inventory.server_version)
        and {"Pod", "Node", "PriorityClass"} <= inventory.listed_kinds
        and not cluster.options.nodes
        and all(map(_names_owners, (cluster.inventory, inventory)))
    )


def _names_owners(inventory: Inventory) -> bool:
    finder = PodFinder()
    pods = (inventory.documents[key] for key in inventory.documents if key[:2] == ("", "Pod"))
    try:
        found = (
            finder.find(each).shared_fields for each in pods if each.admitted and not each.baseline
        )
        return any(each.identity.owner and not each.is_finished for each in found)
    except RefusedError:
        return False


def _updated(
    cluster: Cluster, before: OwnerIndex, inventory: Inventory, changed: set[ObjectKey]
) -> Cluster | None:
    after = before.after(inventory.documents, changed)
    scope = before.scope(after, changed)
    if operated := any(map(before.is_operated, scope)):
        scope |= before.scope(after, before.operators)
    validated = _validated(after, scope, cluster)
    expanded = expand_all(validated, inventory, context_of(cluster, validated))
    if operated:
        was = _validated(before, scope, cluster)
        earlier = expand_custom(was, cluster.inventory, context_of(cluster, was))
        if earlier.effects != expanded.effects:
            return None

    pods_of = read_pods(
        validated, inventory.documents, expanded, cluster.catalog, names_owners=True
    )
    fresh = {
        id_: revised(each, expanded, pods_of.get(id_, ()))
        for id_, each in expanded.workloads.items()
    }
    _, barred = try_pods(filter(is_untried, fresh.values()), cluster.catalog, validated)
    stale = _workloads_in(cluster, scope)
    kept = {id_: each for id_, each in cluster.workloads.items() if id_ not in stale}
    replica_sets = {key: each for key, each in cluster.replica_sets.items() if key not in scope}
    updated = replace(
        cluster,
        inventory=inventory,
        workloads=dict(sorted((kept | fresh).items())),
        refusals=validated.amend(cluster.refusals, scope),
        barred=cluster.barred - stale | barred,
        replica_sets=replica_sets | expanded.replica_sets,
        at_rest=cluster.at_rest.intersection(kept.values()),
        build_record=replace(cluster.build_record, owner_index=after),
    )
    members = {
        id_: [_unless_the_same(pod, cluster.found, changed) for pod in pods_of.get(id_, ())]
        for id_ in sorted(stale.union(pods_of))
    }
    return with_updated_store(updated, after, members, changed)


def _owner_index_of(cluster: Cluster) -> OwnerIndex:
    documents, owner_index = cluster.inventory.documents, cluster.build_record.owner_index
    # The clusters that edits make of one another share a build record.
    if owner_index and (edited := differing_keys(owner_index.documents, documents)) is not None:
        return owner_index.after(documents, edited) if edited else owner_index
    mappings = [each for key, each in documents.items() if key[:2] == MAPPING_KIND]
    operated = operators_in(context_of(cluster, ValidatedObjects(mappings, cluster.release)))
    cluster.build_record.owner_index = OwnerIndex(documents, operated)
    return cluster.build_record.owner_index


def _is_local(key: ObjectKey, owner_index: OwnerIndex, inventory: Inventory) -> bool:
    """Whether a change to the object leaves the workloads of other namespaces as they are."""
    if key.kind not in inventory.listed_kinds or runs_an_operator(key):
        return False
    return owner_index.makes_pods(key) or key.kind in _BUSY_KINDS or key.kind in STORAGE_KINDS


def _validated(
    owner_index: OwnerIndex, scope: Collection[ObjectKey], cluster: Cluster
) -> ValidatedObjects:
    documents = list(filter(None, map(owner_index.documents.get, scope)))
    if any(map(owner_index.is_operated, scope)):
        documents += (
            each for key, each in owner_index.setting.items() if key[:2] in _READ_BY_OPERATORS
        )
    return ValidatedObjects(documents, cluster.release)


def _workloads_in(cluster: Cluster, scope: Collection[ObjectKey]) -> set[str]:
    """The ids of the workloads that the objects make, or that their pods belong to."""
    namespaces = {key.namespace for key in scope}
    return {
        id_
        for id_, each in cluster.workloads.items()
        if each.namespace in namespaces
        and (
            each.document.key in scope
            if each.document
            else any(
                ("", "Pod", each.namespace, name) in scope for name in cluster.found.pods_of(id_)
            )
        )
    }


def _unless_the_same(pod: Pod, store: PodStore, changed: Collection[ObjectKey]) -> Pod:
    """The pod as the store has it, if it differs in nothing."""
    old = store.pods_of(pod.workload).get(pod.name)
    if old is None or ("", "Pod", pod.namespace, pod.name) in changed:
        return pod
    # Shapes compare by identity, and that of an unchanged object cannot differ.
    is_same = structs.astuple(old) == structs.astuple(replace(pod, shape=old.shape))
    return old if is_same else pod
