"""A Kafka: brokers that are in no pool, ZooKeeper, and the Deployments that serve them."""

from collections.abc import Iterator, Sequence
from functools import partial

from podgrid_engine.model.document import Document
from podgrid_engine.model.paths import FieldPath, Json
from podgrid_engine.model.workload import Location
from podgrid_engine.workloads.controllers.strimzi import KafkaCompanion
from podgrid_engine.workloads.deployment import REPLICAS
from podgrid_engine.workloads.expansion import Expansion, ExpansionContext, replica_count
from podgrid_engine.workloads.operators.companions import budget, service
from podgrid_engine.workloads.operators.field_layout import FieldLayout, Operator
from podgrid_engine.workloads.operators.strimzi.brokers import (
    KAFKA,
    brokers_of,
    brokers_without_pools,
    exposed_listeners,
    heeds_pools,
    ids_in_other_pools,
    pools_of,
    roles_of,
)
from podgrid_engine.workloads.operators.strimzi.component import (
    BROKER_ROLE,
    Component,
    layout,
    max_unavailable,
    pod_layout,
    rack_key,
    read_disks,
    recreates,
    states,
)
from podgrid_engine.workloads.operators.strimzi.release import (
    LAST_WITH_ZOOKEEPER,
    StrimziRelease,
    annotation,
    find_release,
    has_zookeeper,
)
from podgrid_engine.workloads.operators.template_builder import TemplateBuilder

_ZOOKEEPER = ("spec", "zookeeper")
_ENTITY_OPERATOR = ("spec", "entityOperator")
_CRUISE_CONTROL = ("spec", "cruiseControl")
_EXPORTER = ("spec", "kafkaExporter")
_ENTITY_CONTAINERS = {"topicOperator": "topic-operator", "userOperator": "user-operator"}


def _layouts(kafka: Document) -> list[FieldLayout]:
    # Its pools read these, so they must be sound before anything is expanded.
    rack_key(kafka, KAFKA)
    exposed_listeners(kafka)
    roots = (KAFKA, _ZOOKEEPER, _CRUISE_CONTROL, _EXPORTER)
    return [*map(layout, roots), _entity_layout(kafka)]


def _entity_fields(kafka: Document) -> list[str]:
    return [name for name in _ENTITY_CONTAINERS if states(kafka, (*_ENTITY_OPERATOR, name))]


def _entity_layout(kafka: Document) -> FieldLayout:
    fields = dict(pod_layout(_ENTITY_OPERATOR).fields)
    for index, name in enumerate(_entity_fields(kafka)):
        fields["spec", "containers", index, "resources"] = (*_ENTITY_OPERATOR, name, "resources")
    return FieldLayout(fields)


def _expand(kafka: Document, context: ExpansionContext) -> Expansion:
    release = find_release(kafka, context)
    pieces = [_brokers(kafka, release, context), *_helpers(kafka, release)]
    if has_zookeeper(kafka):
        pieces.append(_zookeeper(kafka, release))
    return Expansion(
        [workload for piece in pieces for workload in piece.workloads],
        [body for piece in pieces for body in piece.generated],
        [release.note(kafka.key), *(note for piece in pieces for note in piece.assumptions)],
    )


def _brokers(kafka: Document, release: StrimziRelease, context: ExpansionContext) -> Expansion:
    component = brokers_of(kafka.key.name, release)
    pools = pools_of(kafka.key, context) if heeds_pools(kafka, release) else []
    annotated = annotation(kafka, "node-pools").lower() == "enabled"
    if pools or annotated or not states(kafka, (*KAFKA, "replicas")):
        own = Expansion(assumptions=list(_pool_notes(kafka, pools)))
        pods = sum(replica_count(pool, REPLICAS, 0) for pool in pools)
        pods += len(ids_in_other_pools(component, kafka.key.namespace, pools, context))
    else:
        own = brokers_without_pools(kafka, component)
        pods = replica_count(kafka, (*KAFKA, "replicas"))
    notes = list(own.assumptions)
    if release.number > LAST_WITH_ZOOKEEPER and (own.workloads or has_zookeeper(kafka)):
        notes.append(
            f"Strimzi {release} runs only KRaft with node pools, and would not deploy "
            f"{kafka.key}. Its pods are shown as written."
        )
    clients = component.selector | ({} if has_zookeeper(kafka) else {BROKER_ROLE: "true"})
    generated = [
        *own.generated,
        service(f"{component.name}-brokers", component.selector),
        service(f"{component.name}-bootstrap", clients),
        *(
            service(f"{component.name}-{e.name}-bootstrap", clients)
            for e in exposed_listeners(kafka)
        ),
    ]
    if pods:
        generated.append(component.budget(pods, max_unavailable(kafka, KAFKA)))
    return Expansion(own.workloads, generated, notes)


def _pool_notes(kafka: Document, pools: Sequence[Document]) -> Iterator[str]:
    if not pools:
        yield f"{kafka.key} gets no brokers: the input has no KafkaNodePool that it uses."
        return
    roles = {role for pool in pools if replica_count(pool, REPLICAS, 0) for role in roles_of(pool)}
    for role in ("broker",) if has_zookeeper(kafka) else ("broker", "controller"):
        if role not in roles:
            yield (
                f"No pool in the input gives {kafka.key} a {role}. Strimzi deploys nothing "
                "without one, so one is taken to exist elsewhere."
            )


def _zookeeper(kafka: Document, release: StrimziRelease) -> Expansion:
    component = Component(kafka.key.name, "Kafka", "zookeeper", "zookeeper", release)
    builder = TemplateBuilder(kafka, layout(_ZOOKEEPER), container="zookeeper")
    builder.restart_on_settings(_ZOOKEEPER)
    component.label(builder, kafka)
    builder.restart_on(release.kafka_version(kafka, KAFKA))
    replicas_at = (*_ZOOKEEPER, "replicas")
    replicas = replica_count(kafka, replicas_at, 3)
    workload = component.pod_set(
        builder,
        component.name,
        range(replicas),
        read_disks(kafka, (*_ZOOKEEPER, "storage")),
        component="zookeeper",
        replicas_at=Location(kafka, replicas_at),
    )
    services = [
        service(f"{component.name}-{end}", component.selector) for end in ("client", "nodes")
    ]
    limit = component.budget(replicas, max_unavailable(kafka, _ZOOKEEPER))
    return Expansion([workload], [*services, limit])


def _helpers(kafka: Document, release: StrimziRelease) -> Iterator[Expansion]:
    if fields := _entity_fields(kafka):
        builder = TemplateBuilder(kafka, _entity_layout(kafka))
        for index, name in enumerate(fields):
            builder.put(("spec", "containers", index, "name"), _ENTITY_CONTAINERS[name])
        yield _helper(kafka, release, _ENTITY_OPERATOR, "entity-operator", builder)
    for root, name in ((_CRUISE_CONTROL, "cruise-control"), (_EXPORTER, "kafka-exporter")):
        if states(kafka, root):
            yield _helper(kafka, release, root, name, TemplateBuilder(kafka, layout(root), name))


def _helper(
    kafka: Document, release: StrimziRelease, root: FieldPath, name: str, builder: TemplateBuilder
) -> Expansion:
    component = Component(kafka.key.name, "Kafka", name, name, release)
    builder.restart_on_settings(root)
    component.label(builder, kafka)
    at_once = root == _ENTITY_OPERATOR or recreates(kafka, root)
    order: list[FieldPath] = [_ENTITY_OPERATOR, _CRUISE_CONTROL, _EXPORTER]
    if release.number >= (1, 1):
        order = [_CRUISE_CONTROL, _ENTITY_OPERATOR, _EXPORTER]
    workload = component.deployment(
        builder,
        1,
        recreates=at_once,
        controller=partial(KafkaCompanion, turn=order.index(root)),
        component=name,
        roll_group=component.roll_group,
    )
    generated: list[Json] = []
    if root == _CRUISE_CONTROL:
        generated.append(service(component.name, component.selector))
    if release.number >= (0, 48):
        unavailable = max_unavailable(kafka, root)
        generated.append(budget(component.name, component.selector, maxUnavailable=unavailable))
    return Expansion([workload], generated)


KAFKA_CLUSTER = Operator(_layouts, _expand, prunes_services=True)
