"""Brings a cluster up to date after a burst of changes, at a cost that follows the burst."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain

from msgspec import structs

from podgrid.engine.cluster.build import build_cluster, in_order
from podgrid.engine.cluster.catalog import read_catalog
from podgrid.engine.cluster.cluster import Cluster
from podgrid.engine.cluster.intake import Intake
from podgrid.engine.cluster.nodes import given_nodes, stray_pods
from podgrid.engine.cluster.pod_traits import PodFinder
from podgrid.engine.cluster.population import read_pods
from podgrid.engine.cluster.register import Register, runs_an_operator
from podgrid.engine.cluster.revisions import revised
from podgrid.engine.cluster.storage import STORAGE_KINDS, imply_volumes, read_storage
from podgrid.engine.cluster.trials import is_untried, try_pods
from podgrid.engine.cluster.workloads import expand_all, expand_custom
from podgrid.engine.cluster.world import World
from podgrid.engine.model.document import ObjectKey
from podgrid.engine.model.inventory import Inventory
from podgrid.engine.model.overlay import differing_keys
from podgrid.engine.model.pod import Pod
from podgrid.engine.model.refusal import Refusal, RefusedError
from podgrid.engine.rehearsal.autoscalers.autoscaling import Descriptions
from podgrid.engine.scheduler.nodes import NodeTable
from podgrid.engine.scheduler.state import ClusterState
from podgrid.engine.workloads.expansion import Context
from podgrid.engine.workloads.operators.known import operators_in
from podgrid.engine.workloads.operators.mapping import MAPPING_KIND

# They change often, and admission does not look at them.
_BUSY_KINDS = {"Node", "NodePool", "Service", "PodDisruptionBudget", "ResourceQuota"}
_READ_BY_OPERATORS = (MAPPING_KIND, ("", "ConfigMap"))
# Pods that have come or gone since the scheduler's indexes were made. Each placement pays for them.
_MOST_DRIFT = 1000


def update_cluster(cluster: Cluster, inventory: Inventory) -> Cluster:
    """Equal to building it anew. Quick if `inventory` is the cluster's own after some changes."""
    changed = differing_keys(cluster.inventory.documents, inventory.documents)
    updated = None
    if changed is not None and _rests_on_the_same(cluster, inventory):
        updated = _updated(cluster, inventory, changed)
    return updated or build_cluster(inventory, cluster.options)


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
        found = (finder.find(each).traits for each in pods if each.admitted and not each.baseline)
        return any(each.identity.owner and not each.is_finished for each in found)
    except RefusedError:
        return False


def _updated(cluster: Cluster, inventory: Inventory, changed: set[ObjectKey]) -> Cluster | None:
    before = _register_of(cluster)
    if not all(_is_local(key, before, inventory) for key in changed):
        return None
    after = before.after(inventory.documents, changed)
    scope = before.scope(after, changed)
    if operated := any(map(before.is_operated, scope)):
        scope |= before.scope(after, before.operators)
    intake = _intake(after, scope, cluster)
    expanded = expand_all(intake, inventory, _context(intake, cluster))
    if operated:
        was = _intake(before, scope, cluster)
        if (
            expand_custom(was, cluster.inventory, _context(was, cluster)).effects
            != expanded.effects
        ):
            return None

    pods_of = read_pods(intake, inventory.documents, expanded, cluster.catalog, names_owners=True)
    fresh = {
        id_: revised(each, expanded, pods_of.get(id_, ()))
        for id_, each in expanded.workloads.items()
    }
    _, barred = try_pods(filter(is_untried, fresh.values()), cluster.catalog, intake)
    stale = _workloads_in(cluster, scope)
    kept = {id_: each for id_, each in cluster.workloads.items() if id_ not in stale}
    replica_sets = {key: each for key, each in cluster.replica_sets.items() if key not in scope}
    updated = replace(
        cluster,
        inventory=inventory,
        workloads=dict(sorted((kept | fresh).items())),
        refusals=_with_refusals(cluster.refusals, intake, scope),
        barred=cluster.barred - stale | barred,
        replica_sets=replica_sets | expanded.replica_sets,
        at_rest=cluster.at_rest.intersection(kept.values()),
        basis=replace(cluster.basis, register=after),
    )
    members = {
        id_: [_unless_the_same(pod, cluster.found, changed) for pod in pods_of.get(id_, ())]
        for id_ in sorted(stale.union(pods_of))
    }
    return _with_pods(updated, after, members, changed)


def _register_of(cluster: Cluster) -> Register:
    documents, register = cluster.inventory.documents, cluster.basis.register
    if register is None or register.documents is not documents:
        mappings = [each for key, each in documents.items() if key[:2] == MAPPING_KIND]
        operated = operators_in(_context(Intake(mappings, cluster.release), cluster))
        register = cluster.basis.register = Register(documents, operated)
    return register


def _is_local(key: ObjectKey, register: Register, inventory: Inventory) -> bool:
    """Whether a change to it leaves the workloads of other namespaces as they are."""
    if key.kind not in inventory.listed_kinds or runs_an_operator(key):
        return False
    return register.makes_pods(key) or key.kind in _BUSY_KINDS or key.kind in STORAGE_KINDS


def _intake(register: Register, scope: Collection[ObjectKey], cluster: Cluster) -> Intake:
    documents = list(filter(None, map(register.documents.get, scope)))
    if any(map(register.is_operated, scope)):
        documents += (
            each for key, each in register.setting.items() if key[:2] in _READ_BY_OPERATORS
        )
    return Intake(documents, cluster.release)


def _context(intake: Intake, cluster: Cluster) -> Context:
    return Context(intake.documents, cluster.catalog.version, cluster.options.assume)


def _workloads_in(cluster: Cluster, scope: Collection[ObjectKey]) -> set[str]:
    """The ids of those that the objects make, or that their pods belong to."""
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


def _with_refusals(
    refusals: Iterable[Refusal], intake: Intake, judged: Collection[ObjectKey]
) -> list[Refusal]:
    kept = [each for each in refusals if each.document.key not in judged]
    return in_order(kept + [each for each in intake.refusals if each.document.key in judged])


def _unless_the_same(pod: Pod, world: World, changed: Collection[ObjectKey]) -> Pod:
    """The pod as the world has it, if it differs in nothing."""
    old = world.pods_of(pod.workload).get(pod.name)
    if old is None or ("", "Pod", pod.namespace, pod.name) in changed:
        return pod
    return (
        old
        if structs.astuple(old) == structs.astuple(structs.replace(pod, shape=old.shape))
        else pod
    )


def _with_pods(
    cluster: Cluster,
    register: Register,
    members: Mapping[str, Sequence[Pod]],
    changed: Collection[ObjectKey],
) -> Cluster:
    """`cluster` still has the earlier pods, nodes and storage."""
    old, basis = cluster.found, cluster.basis
    moving = [
        pod for id_, pods in members.items() for pod in {*pods} ^ {*old.pods_of(id_).values()}
    ]
    kinds = {key.kind for key in changed if not register.makes_pods(key)}
    catalog, table, storage = cluster.catalog, cluster.nodes, old.state.storage

    def every_pod() -> Iterable[Pod]:
        others = (old.pods_of(id_).values() for id_ in cluster.workloads if id_ not in members)
        return chain(*others, *members.values())

    if kinds or any(pod.claims or pod.namespace not in catalog.namespaces for pod in moving):
        setting = register.setting.values()
        basis.readings = {each: basis.readings[each] for each in basis.readings.keys() & setting}
        intake = Intake(setting, cluster.release, basis.readings)
        intake.absorb(basis.generated)
        catalog = read_catalog(intake, catalog.known_kinds, catalog.version, register.namespaces)
        nodes, basis.node_notes = given_nodes(intake, ())
        table = NodeTable(nodes) if "Node" in kinds else table
        autoscaling = Descriptions.of(intake).beside(table)
        storage = read_storage(intake, catalog.known_kinds)
        imply_volumes(storage, every_pod(), table, catalog.known_kinds)
        judged = {*register.setting, *basis.generated, *filter(lambda k: k.kind in kinds, changed)}
        cluster = replace(
            cluster,
            autoscaling=autoscaling,
            refusals=_with_refusals(cluster.refusals, intake, judged),
            at_rest=set() if "Node" in kinds else cluster.at_rest,
        )
    basis.drift += len(moving)
    if "Node" in kinds or any(pod.node and pod.node not in table.position for pod in moving):
        basis.stray_notes = stray_pods(every_pod(), table)
    if basis.drift > _MOST_DRIFT or table.position != old.state.nodes.position:
        pods, basis.drift = list(every_pod()), 0
        world = World(ClusterState(catalog, table, storage, pods), pods)
    else:
        world = old.fork()
        world.state.catalog, world.state.nodes, world.state.storage = catalog, table, storage
        world.exchange(members)
    return replace(cluster, found=world, assumptions=basis.assumptions(cluster.inventory))
