"""The Prometheus Operator: Prometheus, with a StatefulSet for each shard, and its two siblings."""

from msgspec.structs import replace

from podgrid_engine.model.api import Api, decode
from podgrid_engine.model.document import Document
from podgrid_engine.model.labels import ZONE
from podgrid_engine.model.paths import Json, as_mapping, value_at, with_value
from podgrid_engine.model.pod import active_pods
from podgrid_engine.model.refusal import invalid
from podgrid_engine.model.storage import Claim
from podgrid_engine.model.workload import Location, ObservedState, SyncPlan, Workload
from podgrid_engine.workloads.controllers.stateful_set import StatefulSetController
from podgrid_engine.workloads.deployment import REPLICAS
from podgrid_engine.workloads.expansion import (
    Expansion,
    ExpansionContext,
    check_pod_count,
    replica_count,
)
from podgrid_engine.workloads.operators.companions import claim_template, service
from podgrid_engine.workloads.operators.field_layout import (
    AFFINITY,
    CONTAINER_LISTS,
    LABELS,
    POD_FIELDS,
    RESOURCES,
    SPREADS,
    FieldLayout,
    Operator,
    same_names,
)
from podgrid_engine.workloads.operators.template_builder import TemplateBuilder, merged

_LAYOUT = FieldLayout.of(
    ("spec",),
    **same_names("affinity", "nodeSelector", "tolerations", "topologySpreadConstraints"),
    **same_names("priorityClassName", "schedulerName", "hostNetwork"),
    **same_names("resources", "image", "volumes"),
    **same_names("labels", "annotations", under="podMetadata"),
)
_RULER_LAYOUT = FieldLayout(
    {path: at for path, at in _LAYOUT.fields.items() if path != POD_FIELDS["hostNetwork"]}
)
_CHECKED = FieldLayout(
    {**_LAYOUT.fields, **{("spec", name): ("spec", name) for name in CONTAINER_LISTS}}
)
_APP = "app.kubernetes.io/name"
_SHARD = "operator.prometheus.io/shard"
_SHARDS = ("spec", "shards")
_STORAGE = ("spec", "storage")
_MORE_SELECTORS = "additionalLabelSelectors"
_VERSION = "app.kubernetes.io/version"
_RELOADER = {key: {"cpu": "10m", "memory": "50Mi"} for key in ("requests", "limits")}
_APPS = {"Prometheus": "prometheus", "Alertmanager": "alertmanager", "ThanosRuler": "thanos-ruler"}
# With hostNetwork these are the node's ports, so no two such pods share a node.
_WEB_PORTS = {"prometheus": [9090], "alertmanager": [9093], "config-reloader": [8080]}
_PEER_PORTS: dict[str, list[Json]] = {
    "alertmanager": [{"containerPort": 9094}, {"containerPort": 9094, "protocol": "UDP"}],
    "thanos-sidecar": [{"containerPort": 10901}, {"containerPort": 10902}],
}


class _ShardZones(Api, frozen=True):
    values: tuple[str, ...] = ()


class _Sharding(Api, frozen=True):
    mode: str = ""
    topology: _ShardZones = _ShardZones()


class _PrometheusSpec(Api, frozen=True):
    version: str = ""
    service_name: str = ""
    pod_management_policy: str = "Parallel"
    listen_local: bool = False
    sharding_strategy: _Sharding = _Sharding()


class _Recreated(StatefulSetController, frozen=True, kw_only=True):
    """A change that a StatefulSet cannot take makes the operator delete it, with all its pods."""

    def plan(self, observed: ObservedState) -> SyncPlan:
        if outdated := observed.outdated(observed.pods):
            return SyncPlan(delete=active_pods(outdated), reason="its StatefulSet is made anew")
        return super().plan(observed)


def _expand_prometheus(document: Document, context: ExpansionContext) -> Expansion:
    name = document.key.name
    shards = max(1, replica_count(document, _SHARDS))
    check_pod_count(shards * replica_count(document, REPLICAS), Location(document, _SHARDS))
    sharding = _spec(document).sharding_strategy
    zones = sharding.topology.values if sharding.mode == "Topology" else ()
    if shards < len(zones):
        raise invalid(_SHARDS, f"must be at least {len(zones)}, one for each of topology.values")
    workloads = []
    for shard in range(shards):
        selector = _selector(document) | {"operator.prometheus.io/name": name, _SHARD: str(shard)}
        builder = _builder(document)
        if value_at(document.body, ("spec", "thanos")) is not None:
            sidecar = builder.container("thanos-sidecar")
            written = Location(document, ("spec", "thanos", "resources"))
            builder.take((*sidecar, "resources"), written)
        if zones:
            in_zone = (*POD_FIELDS["nodeSelector"], ZONE)
            at = ("spec", "shardingStrategy", "topology", "values", shard % len(zones))
            builder.take(in_zone, Location(document, at))
        for index, spread in enumerate(builder.entries(SPREADS)):
            builder.put((*SPREADS, index), _with_selector(spread, selector))
        workloads.append(_workload(document, builder, selector, f"shard-{shard}" if shard else ""))
    return Expansion(workloads, _services(document))


def _expand_unsharded(document: Document, context: ExpansionContext) -> Expansion:
    builder = _builder(document)
    builder.default((*RESOURCES, "requests", "memory"), "200Mi")
    return Expansion([_workload(document, builder, _selector(document), "")], _services(document))


def _app(document: Document) -> str:
    return _APPS[document.key.kind]


def _is_ruler(document: Document) -> bool:
    return document.key.kind == "ThanosRuler"


def _spec(document: Document) -> _PrometheusSpec:
    return decode(document.body.get("spec", {}), _PrometheusSpec, ("spec",))


def _selector(document: Document) -> dict[str, str]:
    written = value_at(document.body, _LAYOUT.fields[LABELS]) if _is_ruler(document) else None
    return {
        **as_mapping(written),
        _APP: _app(document),
        "app.kubernetes.io/instance": document.key.name,
        "app.kubernetes.io/managed-by": "prometheus-operator",
        _app(document): document.key.name,
    }


def _builder(document: Document) -> TemplateBuilder:
    is_ruler = _is_ruler(document)
    builder = TemplateBuilder(document, _RULER_LAYOUT if is_ruler else _LAYOUT, _app(document))
    builder.restart_on_settings(("spec",))
    builder.restart_on_empty(AFFINITY)
    builder.put((*builder.container("config-reloader"), "resources"), _RELOADER)
    if not is_ruler:
        first_load = builder.container("init-config-reloader", "initContainers")
        builder.put((*first_load, "resources"), _RELOADER)
    if version := _spec(document).version.removeprefix("v"):
        in_full = version + ".0" * (2 - version.count("."))
        builder.label({_VERSION: in_full}, overridable=not is_ruler)
    return builder


def _add_ports(builder: TemplateBuilder, listens_locally: bool) -> None:
    for index, container in enumerate(builder.entries(("spec", "containers"))):
        web = [] if listens_locally else _WEB_PORTS.get(container["name"], [])
        ports = [{"containerPort": each} for each in web] + _PEER_PORTS.get(container["name"], [])
        builder.put(("spec", "containers", index, "ports"), ports or None)


def _immutable_part(document: Document) -> str:
    """What a StatefulSet's update may not change, in a form that a snapshot gives too."""
    spec = _spec(document)
    claims = [
        (name, claim.class_name, claim.size, sorted(claim.access_modes))
        for name, claim in _claims(document).items()
    ]
    selector = sorted(_selector(document).items())
    return str([spec.service_name, spec.pod_management_policy, claims, selector])


def _with_selector(spread: Json, selector: dict[str, str]) -> Json:
    scope = spread.get(_MORE_SELECTORS)
    if scope is None:
        return spread
    labels = with_value(selector, (_SHARD,), None) if scope == "OnResource" else selector
    plain = with_value(spread, (_MORE_SELECTORS,), None)
    return dict(merged(plain, {"labelSelector": {"matchLabels": labels}}))


def _workload(
    document: Document, builder: TemplateBuilder, selector: dict[str, str], component: str
) -> Workload:
    name = f"{_app(document)}-{document.key.name}"
    builder.label(selector)
    if builder.get(POD_FIELDS["hostNetwork"]):
        _add_ports(builder, _spec(document).listen_local)
    for among in CONTAINER_LISTS:
        builder.patch_containers(among, Location(document, ("spec", among)))
    if volume := _own_volume(document):
        builder.append(POD_FIELDS["volumes"], volume)
    # Each also has an emptyDir for its generated configuration.
    if not _is_ruler(document):
        builder.append(POD_FIELDS["volumes"], {"name": "config-out", "emptyDir": {}})
    # Each Alertmanager is given the names of all its peers, so scaling replaces every pod.
    peers = replica_count(document, REPLICAS) if document.key.kind == "Alertmanager" else 0
    immutable = _immutable_part(document)
    builder.restart_on((_spec(document).version.removeprefix("v"), peers, immutable))
    is_recreated = document.baseline and _immutable_part(document.baseline) != immutable
    return builder.stateful_set(
        f"{name}-{component}" if component else name,
        replica_count(document, REPLICAS),
        selector,
        _claims(document),
        ordered=_spec(document).pod_management_policy == "OrderedReady",
        controller=_Recreated if is_recreated else StatefulSetController,
        update_strategy=None if is_recreated else ("spec", "updateStrategy"),
        component=component,
        replicas_at=Location(document, REPLICAS),
    )


def _volume_name(document: Document) -> str:
    return f"{_app(document)}-{document.key.name}-{'data' if _is_ruler(document) else 'db'}"


def _own_volume(document: Document) -> Json | None:
    """The volume for the data, unless that goes in a claim from a template."""
    storage = decode(
        value_at(document.body, _STORAGE, {"emptyDir": {}}), dict[str, object], _STORAGE
    )
    for source in ("emptyDir", "ephemeral"):
        if source in storage:
            return {"name": _volume_name(document), source: storage[source]}
    return None


def _claims(document: Document) -> dict[str, Claim]:
    if _own_volume(document):
        return {}
    at = (*_STORAGE, "volumeClaimTemplate")
    name = value_at(document.body, (*at, "metadata", "name")) or _volume_name(document)
    return {str(name): claim_template(document, at)}


def _services(document: Document) -> list[Json]:
    app = _app(document)
    return [] if _spec(document).service_name else [service(f"{app}-operated", {_APP: app})]


PROMETHEUS = Operator(
    lambda _: [replace(_CHECKED, spread_extras=(_MORE_SELECTORS,))], _expand_prometheus, _SHARDS
)
ALERTMANAGER = Operator(lambda _: [_CHECKED], _expand_unsharded, REPLICAS)
THANOS_RULER = Operator(lambda _: [_CHECKED], _expand_unsharded)
