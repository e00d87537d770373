"""Kafka's own pods, whether a KafkaNodePool or the Kafka itself asks for them."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, count, islice
from typing import Literal

from msgspec.structs import astuple, replace

from podgrid_engine.model.api import Api, decode
from podgrid_engine.model.document import Document, ObjectKey
from podgrid_engine.model.paths import Json, as_list, as_mapping, value_at
from podgrid_engine.model.selectors import Selector
from podgrid_engine.model.workload import Location, OverriddenDefaults, Workload
from podgrid_engine.workloads.controllers.strimzi import PodSet
from podgrid_engine.workloads.deployment import REPLICAS
from podgrid_engine.workloads.expansion import Expansion, ExpansionContext, replica_count
from podgrid_engine.workloads.operators.companions import service
from podgrid_engine.workloads.operators.field_layout import (
    LABELS,
    PLACEMENT_FIELDS,
    POD_FIELDS,
    RESOURCES,
    FieldLayout,
    Operator,
)
from podgrid_engine.workloads.operators.strimzi.component import (
    BROKER_ROLE,
    CLUSTER,
    CONTROLLER_ROLE,
    GROUP,
    INIT_CONTAINER,
    NAME,
    POOL_NAME,
    RACK_KEY,
    Component,
    layout,
    pod_layout,
    rack_key,
    read_disks,
    states,
    templated_claims,
)
from podgrid_engine.workloads.operators.strimzi.release import (
    StrimziRelease,
    annotation,
    find_release,
)
from podgrid_engine.workloads.operators.template_builder import TemplateBuilder, exists

KAFKA = ("spec", "kafka")
POOL_KIND = "KafkaNodePool"
_POOL = ("spec",)
_POOL_LAYOUT = FieldLayout({**pod_layout(_POOL).fields, RESOURCES: ("spec", "resources")})
_RULES = [path for name, path in PLACEMENT_FIELDS.items() if name != "affinity"]


class Listener(Api, frozen=True):
    name: str = ""
    port: int = 0
    type: str = "internal"


class _PoolSpec(Api, frozen=True):
    roles: tuple[Literal["broker", "controller"], ...] = ()


def brokers_of(cluster: str, release: StrimziRelease) -> Component:
    return Component(cluster, "Kafka", "kafka", "kafka", release)


def pools_of(kafka: ObjectKey, context: ExpansionContext) -> list[Document]:
    pools = context.named_like(ObjectKey(GROUP, POOL_KIND, kafka.namespace, ""))
    return [pool for pool in pools if value_at(pool.body, (*LABELS, CLUSTER)) == kafka.name]


def ids_in_other_pools(
    component: Component, namespace: str, pools: Sequence[Document], context: ExpansionContext
) -> set[int]:
    """Return the node ids of a Kafka's pods whose own pools are not in the input."""
    given, prefix, ids = {each.key.name for each in pools}, f"{component.cluster}-", set()
    for pod in context.named_like(ObjectKey("", "Pod", namespace, prefix)):
        pool, _, number = pod.key.name.removeprefix(prefix).rpartition("-")
        if pool not in given and re.fullmatch("[0-9]{1,9}", number):
            labels = as_mapping(value_at(pod.body, LABELS))
            if (labels.get(NAME), labels.get(POOL_NAME)) == (component.name, pool):
                ids.add(int(number))
    return ids


def heeds_pools(kafka: Document, release: StrimziRelease) -> bool:
    return release.number >= (0, 48) or annotation(kafka, "node-pools").lower() == "enabled"


def roles_of(pool: Document) -> Sequence[str]:
    return decode(pool.body.get("spec", {}), _PoolSpec, _POOL).roles


def _listeners(kafka: Document) -> list[Listener]:
    path = (*KAFKA, "listeners")
    return decode(value_at(kafka.body, path, []), list[Listener], path)


def exposed_listeners(kafka: Document) -> list[Listener]:
    """Return the listeners that give every broker a Service of its own."""
    return [each for each in _listeners(kafka) if each.type != "internal"]


def brokers_without_pools(kafka: Document, component: Component) -> Expansion:
    builder = TemplateBuilder(kafka, layout(KAFKA), container="kafka")
    ids = range(replica_count(kafka, (*KAFKA, "replicas"), 0))
    _finish(builder, component, kafka, kafka, "kafka", ["broker"])
    workload = component.pod_set(
        builder,
        component.name,
        ids,
        read_disks(kafka, (*KAFKA, "storage")),
        component="kafka",
        replicas_at=Location(kafka, (*KAFKA, "replicas")),
    )
    return Expansion([workload], _broker_services(kafka, component, "kafka", ids))


def _pool_layouts(pool: Document) -> list[FieldLayout]:
    # Its neighbours read these, so they must be sound before anything is expanded.
    replica_count(pool, REPLICAS)
    roles_of(pool)
    return [_POOL_LAYOUT]


def _expand_pool(pool: Document, context: ExpansionContext) -> Expansion:
    cluster = value_at(pool.body, (*LABELS, CLUSTER))
    if not isinstance(cluster, str):
        return Expansion(assumptions=[f"{pool.key} makes no pods: it has no label {CLUSTER}."])
    key = ObjectKey(GROUP, "Kafka", pool.key.namespace, cluster)
    kafka = context.find(key)
    if kafka is None and key in context.refused:
        return Expansion(assumptions=[f"{pool.key} makes no pods: its Kafka is refused."])
    release = find_release(kafka or pool, context)
    if kafka and not heeds_pools(kafka, release):
        note = (
            f"{pool.key} makes no pods: Strimzi {release} ignores pools unless the Kafka has the "
            "annotation strimzi.io/node-pools: enabled."
        )
        return Expansion(assumptions=[note])

    component, pools = brokers_of(cluster, release), pools_of(key, context)
    taken = ids_in_other_pools(component, key.namespace, pools, context) if kafka else set()
    assigned = assign_ids(cluster, pools, taken, context)
    ids = assigned[pool.key.name]
    if context.as_loaded and pool.admitted:
        pools = [each for each in pools if each.admitted]
    quorum = [each.key for each in pools if "controller" in roles_of(each)]
    voters = sorted(node for each in quorum for node in assigned[each.name])
    workload = _pool_workload(pool, kafka, component, ids, voters)
    workload = replace(workload, inputs=workload.inputs | {key, *quorum} - {pool.key})
    if kafka is None:
        note = f"{key} is not in the input, so it is taken to have no rack and no pod template."
        services = [service(f"{component.name}-brokers", component.selector)]
        return Expansion([workload], services, [note, release.note(pool.key)])
    brokers = ids if "broker" in roles_of(pool) else []
    return Expansion([workload], _broker_services(kafka, component, pool.key.name, brokers))


def _pool_workload(
    pool: Document,
    kafka: Document | None,
    component: Component,
    ids: Sequence[int],
    voters: Sequence[int],
) -> Workload:
    builder = TemplateBuilder(pool, _POOL_LAYOUT, container="kafka")
    if kafka:
        _inherit(builder, pool, kafka, component.release)
    # Every node's settings list the controllers, and cannot change while it runs.
    builder.restart_on(voters or None, "controllers")
    _finish(builder, component, kafka, pool, pool.key.name, roles_of(pool))
    is_own = kafka is None or states(pool, (*_POOL, "template", "pod"))
    return component.pod_set(
        builder,
        f"{component.cluster}-{pool.key.name}",
        ids,
        read_disks(pool, ("spec", "storage")),
        templated_claims(pool, _POOL) if is_own else templated_claims(kafka or pool, KAFKA),
        selector=Selector.of(component.selector | {POOL_NAME: pool.key.name}),
        replicas_at=Location(pool, REPLICAS),
    )


def _inherit(
    builder: TemplateBuilder, pool: Document, kafka: Document, release: StrimziRelease
) -> None:
    inherited = layout(KAFKA).fields
    builder.take(POD_FIELDS["image"], Location(kafka, inherited[POD_FIELDS["image"]]))
    # The field whose presence in a pool discards the Kafka's pod template.
    overriding = ("template", "pod") if release.number >= (0, 49) else ("template",)
    if states(pool, (*_POOL, *overriding)):
        rules = {
            path: value_at(kafka.body, at) for path in _RULES if (at := layout(KAFKA).locate(path))
        }
        lost = {path: rule for path, rule in rules.items() if rule and not builder.get(path)}
        builder.displaced = OverriddenDefaults(Location(pool, (*_POOL, *overriding)), lost)
    groups = [(overriding, list(pod_layout(KAFKA).fields))]
    if release.number < (1, 0):
        groups.append((("resources",), [RESOURCES]))
    for field, paths in groups:
        if states(pool, (*_POOL, *field)):
            continue
        # Edits go on landing where they did when the files were loaded, so that a rule which is
        # switched off and on again returns to the same object.
        was_own = states(pool.baseline, (*_POOL, *field))
        shared = any(states(each, (*KAFKA, *field)) for each in (kafka, kafka.baseline))
        for path in paths:
            own = builder.locations[path]
            builder.take(path, Location(kafka, inherited[path]))
            if was_own or not shared:
                builder.locations[path] = own


def _finish(
    builder: TemplateBuilder,
    component: Component,
    kafka: Document | None,
    owner: Document,
    pool_name: str,
    roles: Sequence[str],
) -> None:
    number = component.release.number
    labels = {
        POOL_NAME: pool_name,
        BROKER_ROLE: str("broker" in roles).lower(),
        CONTROLLER_ROLE: str("controller" in roles).lower(),
    }
    component.label(builder, owner, labels if number >= (0, 36) else None)
    key = rack_key(kafka, KAFKA) if kafka else ""
    listeners = _listeners(kafka) if kafka and "broker" in roles else []
    has_init = "broker" in roles and (key or any(each.type == "nodeport" for each in listeners))
    unused = () if has_init else INIT_CONTAINER
    if owner is not kafka:
        builder.restart_on_settings(_POOL, unused=unused)
    if kafka is None:
        return
    if has_init:
        component.add_init_container(builder)
    builder.restart_on_settings(KAFKA, kafka, unused)
    builder.restart_on(component.release.kafka_version(kafka, KAFKA))
    builder.restart_on([astuple(each) for each in listeners] or None, "listeners")
    if key:
        key_at = Location(kafka, (*KAFKA, *RACK_KEY))
        if number >= (0, 16) and (number < (1, 0) or "broker" in roles):
            builder.require_of_nodes(exists(key), key_at)
        if number < (0, 49):
            peers = {CLUSTER: component.cluster, NAME: component.name}
            builder.keep_apart(key, {"matchLabels": peers}, key_at=key_at)


def _broker_services(
    kafka: Document, component: Component, pool: str, ids: Sequence[int]
) -> list[Json]:
    """Each narrows the scheduler's default spreading to one pod, which switches it off."""
    services, pod_set = [], f"{component.cluster}-{pool}"
    selector = component.selector
    if component.release.number >= (0, 36):
        selector |= {POOL_NAME: pool}
    for listener in exposed_listeners(kafka):
        is_legacy = (listener.name, listener.port) == ("external", 9094)
        stem = pod_set if is_legacy else f"{pod_set}-{listener.name}"
        for node in ids:
            pod = {component.pod_name_label: f"{pod_set}-{node}"}
            services.append(service(f"{stem}-{node}", selector | pod))
    return services


KAFKA_NODE_POOL = Operator(_pool_layouts, _expand_pool, REPLICAS, prunes_services=True)

_RANGE = r"[0-9]{1,9}(?:-[0-9]{1,9})?"
_RANGES = re.compile(rf"\[{_RANGE}(?:,{_RANGE})*\]")


def assign_ids(
    cluster: str, pools: Sequence[Document], taken: set[int], context: ExpansionContext
) -> Mapping[str, list[int]]:
    """Return each pool's node ids. Pools take ids that are not `taken`, in the order of names."""
    current = {pool.key.name: _current_ids(cluster, pool, context) for pool in pools}
    if not any(current.values()) and any(pool.baseline for pool in pools):
        # Nothing records the ids, but a change leaves the nodes those that they had before it.
        first = _assigned([pool.baseline or pool for pool in pools], current, taken)
        current = {name: set(ids) for name, ids in first.items()}
    return _assigned(pools, current, taken)


def node_ids_in(workloads: Iterable[Workload]) -> dict[ObjectKey, frozenset[int]]:
    """Return what Strimzi would have written into the status of each pool."""
    return {
        each.document.key: frozenset(pod.ordinal for pod in each.controller.members)
        for each in workloads
        if isinstance(each.controller, PodSet) and each.document and each.kind == POOL_KIND
    }


def _assigned(
    pools: Sequence[Document], current: Mapping[str, set[int]], taken: set[int]
) -> dict[str, list[int]]:
    used = taken.union(*current.values())
    assigned = {}
    for pool in pools:
        ids, wanted = current[pool.key.name], replica_count(pool, REPLICAS, 0)
        if len(ids) > wanted:
            named = (node for span in _ranges(pool, "remove-node-ids") for node in _in(span, ids))
            leaving = list(dict.fromkeys(chain(named, sorted(ids, reverse=True))))
            ids = ids - set(leaving[: len(ids) - wanted])
        else:
            offered = chain(*_ranges(pool, "next-node-ids"), count())
            ids = ids | set(islice(_claim_free(offered, used), wanted - len(ids)))
        assigned[pool.key.name] = sorted(ids)
    return assigned


def _current_ids(cluster: str, pool: Document, context: ExpansionContext) -> set[int]:
    recorded = as_list(value_at(pool.stored, ("status", "nodeIds")))
    ids = {node for node in recorded if type(node) is int}
    ids = ids or set(context.pods_named(pool.key.namespace, f"{cluster}-{pool.key.name}-{{}}"))
    return ids if ids and context.as_loaded else set(context.node_ids.get(pool.key, ids))


def _claim_free(offered: Iterator[int], used: set[int]) -> Iterator[int]:
    for node in offered:
        if node not in used:
            used.add(node)
            yield node


def _in(span: range, ids: set[int]) -> list[int]:
    return sorted((node for node in ids if node in span), key=span.index)


def _ranges(pool: Document, name: str) -> list[range]:
    """`[3, 10-20]`; a range may run downwards. Strimzi ignores an annotation it cannot read."""
    text = "".join(annotation(pool, name).split())
    if not _RANGES.fullmatch(text):
        return []
    spans = []
    for part in text[1:-1].split(","):
        ends = [int(end) for end in part.split("-")]
        step = 1 if ends[0] <= ends[-1] else -1
        spans.append(range(ends[0], ends[-1] + step, step))
    return spans
