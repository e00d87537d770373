"""Zalando's postgresql: a StatefulSet, and a Deployment for each connection pooler."""

from collections.abc import Iterator

from msgspec.structs import replace

from podgrid_engine.model.api import Api, decode
from podgrid_engine.model.document import Document, ObjectKey
from podgrid_engine.model.paths import FieldPath, Json, value_at, with_value
from podgrid_engine.model.podspec import Resources
from podgrid_engine.model.quantity import QuantityError, to_amounts
from podgrid_engine.model.refusal import invalid
from podgrid_engine.model.workload import Location, Workload
from podgrid_engine.workloads.controllers.replica_set import RollingUpdate
from podgrid_engine.workloads.controllers.stateful_set import StatefulSetController
from podgrid_engine.workloads.expansion import Expansion, ExpansionContext, replica_count
from podgrid_engine.workloads.operators.companions import budget, claim_of, service
from podgrid_engine.workloads.operators.field_layout import (
    LABELS,
    RESOURCES,
    FieldLayout,
    Operator,
    same_names,
)
from podgrid_engine.workloads.operators.template_builder import TemplateBuilder, merged

_SPEC = ("spec",)
_INSTANCES = ("spec", "numberOfInstances")
_POOLER = ("spec", "connectionPooler")
_ROLE = "spilo-role"
_SHARED = same_names("nodeAffinity", "tolerations")
_LAYOUT = FieldLayout.of(
    _SPEC,
    **_SHARED,
    **same_names("topologySpreadConstraints", "schedulerName", "resources"),
    priorityClassName="podPriorityClassName",
    annotations="podAnnotations",
    image="dockerImage",
)
_POOLER_LAYOUT = FieldLayout.of(
    _SPEC, **_SHARED, resources="connectionPooler.resources", image="connectionPooler.dockerImage"
)
# As the operator's chart sets them.
_POSTGRES_SIZE = {
    "requests": {"cpu": "100m", "memory": "100Mi"},
    "limits": {"cpu": "1", "memory": "500Mi"},
}
_POOLER_SIZE = {
    "requests": {"cpu": "500m", "memory": "100Mi"},
    "limits": {"cpu": "1", "memory": "100Mi"},
}


class _SpiloSpec(Api, frozen=True):
    team_id: str = ""
    connection_pooler: Json | None = None
    enable_connection_pooler: bool | None = None
    enable_replica_connection_pooler: bool = False


def _expand(document: Document, context: ExpansionContext) -> Expansion:
    spec, name = decode(document.body.get("spec", {}), _SpiloSpec, _SPEC), document.key.name
    selector = {"application": "spilo", "cluster-name": name}
    postgres = _postgres(document, context, selector, spec.team_id)
    poolers = list(_poolers(document, context, spec))
    wanted = min(1, postgres.controller.replicas or 0)
    generated = [budget(f"postgres-{name}-pdb", selector | {_ROLE: "master"}, minAvailable=wanted)]
    generated += [service(f"{name}-{each.component}", each.labels) for each in poolers]
    notes = []
    if not context.find(ObjectKey("apps", "StatefulSet", document.key.namespace, name)):
        notes.append(
            f"{document.key} is modelled with the operator's default settings, which add no "
            "pod anti-affinity."
        )
    return Expansion([postgres, *poolers], generated, notes)


def _postgres(
    document: Document, context: ExpansionContext, selector: dict[str, str], team: str
) -> Workload:
    key = document.key
    builder = TemplateBuilder(document, _LAYOUT, container="postgres")
    builder.label(selector | {"team": team})
    builder.restart_on(value_at(document.body, ("spec", "postgresql", "version")))
    builder.restart_on_settings(_SPEC)
    builder.add_sidecars(Location(document, ("spec", "sidecars")))
    for index in range(len(builder.entries(("spec", "containers")))):
        _fill_resources(builder, ("spec", "containers", index, "resources"), _POSTGRES_SIZE)
    made = ObjectKey("apps", "StatefulSet", key.namespace, key.name)
    builder.keep_operator_rules(context.find(made))
    disk = claim_of(document, ("spec", "volume", "size"), ("spec", "volume", "storageClass"))
    workload = builder.stateful_set(
        key.name,
        replica_count(document, _INSTANCES, 0),
        selector,
        {"pgdata": disk},
        ordered=True,
        replicas_at=Location(document, _INSTANCES),
        inputs=frozenset({made}),
    )
    running = context.pods_named(key.namespace, f"{key.name}-{{}}")
    roles = {number: value_at(pod.body, (*LABELS, _ROLE)) for number, pod in running.items()}
    primary = next((number for number, role in roles.items() if role == "master"), 0)
    controller = workload.controller
    assert isinstance(controller, StatefulSetController)
    members = [
        replace(e, labels={**e.labels, _ROLE: "master" if e.ordinal == primary else "replica"})
        for e in controller.members
    ]
    # The operator moves the primary off a cordoned node.
    return replace(workload, controller=replace(controller, members=members, role_label=_ROLE))


def _poolers(document: Document, context: ExpansionContext, spec: _SpiloSpec) -> Iterator[Workload]:
    is_on = spec.enable_connection_pooler
    wanted = {
        ("pooler", "master"): spec.connection_pooler is not None if is_on is None else is_on,
        ("pooler-repl", "replica"): spec.enable_replica_connection_pooler,
    }
    count_at = Location(document, (*_POOLER, "numberOfInstances"))
    for component, role in filter(wanted.__getitem__, wanted):
        name = f"{document.key.name}-{component}"
        selector = {
            "application": "db-connection-pooler",
            "cluster-name": document.key.name,
            "connection-pooler": name,
        }
        builder = TemplateBuilder(document, _POOLER_LAYOUT, container="connection-pooler")
        builder.label(selector | {"team": spec.team_id, _ROLE: role})
        _fill_resources(builder, RESOURCES, _POOLER_SIZE)
        made = ObjectKey("apps", "Deployment", document.key.namespace, name)
        builder.keep_operator_rules(context.find(made))
        yield builder.deployment(
            name,
            max(1, replica_count(document, count_at.path, 2)),
            selector,
            RollingUpdate(),
            component=component,
            replicas_at=count_at,
            inputs=frozenset({made}),
        )


def _fill_resources(builder: TemplateBuilder, path: FieldPath, defaults: Json) -> None:
    """Each amount is defaulted by itself, and a limit below its request is raised to it."""
    at = builder.locations[path].path
    decode(builder.get(path) or {}, Resources, at)
    filled = merged(defaults, builder.get(path))
    try:
        requests, limits = to_amounts(filled["requests"]), to_amounts(filled["limits"])
    except QuantityError as error:
        raise invalid(at, str(error)) from None
    for name in defaults["limits"]:
        if requests.get(name, 0) > limits.get(name, 0):
            filled = with_value(filled, ("limits", name), filled["requests"][name])
    builder.put(path, filled)


POSTGRESQL = Operator(lambda _: [_LAYOUT], _expand, _INSTANCES)
