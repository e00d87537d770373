"""ECK's Elasticsearch: a StatefulSet for each node set."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from podgrid_engine.model.api import Api, decode
from podgrid_engine.model.document import Document, ObjectKey
from podgrid_engine.model.labels import ZONE, Labels
from podgrid_engine.model.paths import FieldPath, Json, as_list, as_mapping, value_at
from podgrid_engine.model.podspec import NODE_TERMS
from podgrid_engine.model.refusal import invalid
from podgrid_engine.model.storage import Claim
from podgrid_engine.model.version import parse_version
from podgrid_engine.model.workload import Location, Workload
from podgrid_engine.workloads.controllers.elasticsearch import (
    LABEL_PREFIX,
    VERSION_LABEL,
    NodeSetController,
    least_available,
)
from podgrid_engine.workloads.expansion import (
    MOST_REPLICAS,
    Expansion,
    ExpansionContext,
    replica_count,
)
from podgrid_engine.workloads.operators.companions import (
    budget,
    claim_templates,
    service,
    withdrawn_budgets,
)
from podgrid_engine.workloads.operators.field_layout import (
    POD_FIELDS,
    SPREADS,
    FieldLayout,
    Operator,
)
from podgrid_engine.workloads.operators.template_builder import (
    TemplateBuilder,
    exists,
    is_in,
    merged,
)
from podgrid_engine.workloads.stateful_set import stateful_members

_CLUSTER = f"{LABEL_PREFIX}cluster-name"
_SET = f"{LABEL_PREFIX}statefulset-name"
_TYPE = {"common.k8s.elastic.co/type": "elasticsearch"}
_NODE_SETS = ("spec", "nodeSets")
_DATA = "elasticsearch-data"
_DEFAULT_RESOURCES = {"limits": {"memory": "2Gi"}, "requests": {"memory": "2Gi"}}
_INIT_RESOURCES = {side: {"cpu": "100m", "memory": "50Mi"} for side in ("limits", "requests")}
_CHANGE_BUDGET = ("spec", "updateStrategy", "changeBudget")
_BUDGET = ("spec", "podDisruptionBudget")
# Each with the first version of Elasticsearch whose pods have a label for it.
_ROLES = {
    **dict.fromkeys(("master", "data", "ingest", "ml"), (0, 0)),
    "voting_only": (7, 3),
    **dict.fromkeys(("transform", "remote_cluster_client"), (7, 7)),
    **dict.fromkeys(("data_content", "data_hot", "data_warm", "data_cold"), (7, 10)),
    "data_frozen": (7, 12),
}


class _Awareness(Api, frozen=True):
    topology_key: str = ZONE
    zones: tuple[str, ...] = ()


class _ChangeBudget(Api, frozen=True):
    """A negative number sets no limit."""

    max_unavailable: int = 1
    max_surge: int = -1


class _NodeSet(Api, frozen=True):
    name: str
    count: int = 0
    config: dict[str, Any] = {}
    zone_awareness: _Awareness | None = None

    def has_role(self, role: str) -> bool:
        if (roles := self._setting("roles")) is not None:
            return role in (roles if isinstance(roles, list) else str(roles).split(","))
        if role.startswith("data_") or (role == "transform" and self._setting(role) is None):
            return self.has_role("data")
        switch = self._setting(role)
        return role != "voting_only" if switch is None else str(switch).lower() == "true"

    def _setting(self, name: str) -> Any:
        return self.config.get(f"node.{name}", value_at(self.config, ("node", name)))


def _node_sets(document: Document) -> list[_NodeSet]:
    sets = decode(value_at(document.body, _NODE_SETS, []), list[_NodeSet], _NODE_SETS)
    names = [each.name for each in sets]
    for index, name in enumerate(names):
        if name in names[:index]:
            raise invalid((*_NODE_SETS, index, "name"), "is used twice")
    return sets


def _layout(index: int) -> FieldLayout:
    return FieldLayout.of((*_NODE_SETS, index), template="podTemplate")


def _layouts(document: Document) -> list[FieldLayout]:
    return [_layout(index) for index in range(len(_node_sets(document)))]


def _expand(document: Document, context: ExpansionContext) -> Expansion:
    sets, name = _node_sets(document), document.key.name
    pace = decode(value_at(document.body, _CHANGE_BUDGET, {}), _ChangeBudget, _CHANGE_BUDGET)
    found = _found_sizes(document, context)
    held = _held_sizes(sets, pace, found)
    budget_name = _budget_name(document, context)
    controller = partial(
        NodeSetController,
        change_budget=None if pace.max_unavailable < 0 else pace.max_unavailable,
        max_surge=None if pace.max_surge < 0 else pace.max_surge,
        default_budget="" if value_at(document.body, (*_BUDGET, "spec")) else budget_name,
        is_green=_is_green(document),
    )
    workloads = []
    for at, node_set in enumerate(sets):
        size = _size_of_pods(document, node_set.name, context)
        _, most = found.get(node_set.name, (None, size))
        own = partial(
            controller, position=at, held_at=held.get(node_set.name), found_size=min(size, most)
        )
        workloads.append(_workload(document, sets, at, own))
    ends = ("http", "internal-http", "transport")
    services = [service(f"{name}-es-{end}", _TYPE | {_CLUSTER: name}) for end in ends]
    # A node set that is removed keeps its Service for as long as it has pods.
    earlier = as_list(value_at((document.baseline or document).body, _NODE_SETS))
    names = [*(each.name for each in sets), *(str(value_at(e, ("name",))) for e in earlier)]
    services += [service(f"{name}-es-{e}", _selector(name, e)) for e in dict.fromkeys(names)]
    # The budget goes by the StatefulSets, with the pods that ECK has yet to scale away.
    sizes = dict(found)
    for each in workloads:
        _, size = found.get(each.component, (None, 0))
        size = held.get(each.component, max(size, each.controller.replicas or 0))
        sizes[each.component] = each.labels, size
    budgets = [_budget(document, budget_name, list(sizes.values()))] if budget_name else []
    budgets += withdrawn_budgets(document, context, [f"{name}-es-default"], budgets)
    return Expansion(workloads, [*services, *budgets])


def _selector(name: str, node_set: str) -> dict[str, str]:
    return _TYPE | {_CLUSTER: name, _SET: f"{name}-es-{node_set}"}


def _workload(
    document: Document, sets: Sequence[_NodeSet], index: int, controller: partial[NodeSetController]
) -> Workload:
    node_set, root = sets[index], Location(document, (*_NODE_SETS, index))
    selector = _selector(document.key.name, node_set.name)
    builder = TemplateBuilder(document, _layout(index))
    # A template with containers is compared whole, with its settings.
    if builder.get(("spec", "containers")) is None:
        builder.restart_on_settings(root.path)
    builder.label(selector | _labels(document, node_set), overridable=True)
    init = ("elastic-internal-init-filesystem", "elastic-internal-suspend")
    main = complete_pod(builder, root, "elasticsearch", init)
    builder.keep_apart_by_default({"matchLabels": {_CLUSTER: document.key.name}})
    if node_set.zone_awareness:
        key_at = root.below("zoneAwareness", "topologyKey")
        _spread_over_zones(builder, node_set.zone_awareness, key_at, selector)
    elif sibling := next((each.zone_awareness for each in sets if each.zone_awareness), None):
        _require_zone(builder, _Awareness(sibling.topology_key))

    claims = claim_templates(document, (*root.path, "volumeClaimTemplates"))
    volumes = [value_at(each, ("name",)) for each in builder.entries(POD_FIELDS["volumes"])]
    if not claims and _DATA not in volumes:
        claims = {_DATA: Claim(size=2**30)}
    return builder.stateful_set(
        selector[_SET],
        replica_count(document, (*root.path, "count"), 0),
        selector,
        claims,
        controller=partial(
            controller, members_at=partial(stateful_members, selector[_SET], claims=claims)
        ),
        roll_group=f"Elasticsearch/{document.key.name}",
        component=node_set.name,
        replicas_at=root.below("count"),
        scaffold={(*root.path, "podTemplate", *main, "name"): "elasticsearch"},
    )


def _labels(document: Document, node_set: _NodeSet) -> dict[str, str]:
    written = str(value_at(document.body, ("spec", "version"), ""))
    version = parse_version(written)
    tls = as_mapping(value_at(document.body, ("spec", "http", "tls")))
    is_plain = value_at(tls, ("selfSignedCertificate", "disabled")) and not tls.get("certificate")
    return {
        VERSION_LABEL: written,
        f"{LABEL_PREFIX}http-scheme": "http" if is_plain else "https",
        **{
            f"{LABEL_PREFIX}node-{role}": str(node_set.has_role(role)).lower()
            for role, since in _ROLES.items()
            if version is None or version >= since
        },
    }


def complete_pod(
    builder: TemplateBuilder, root: Location, name: str, init_names: Sequence[str]
) -> FieldPath:
    """Add what ECK gives to the pods of all its kinds, and return the main container's path."""
    builder.label({"eck.k8s.elastic.co/watched": "true"})
    main = builder.container(name)
    builder.default((*main, "image"), value_at(root.document.body, ("spec", "image")))
    path, brief = (*main, "resources"), root.below("resources")
    builder.locations[path] = brief if brief.value else root.below("podTemplate", *path)
    resources = merged(builder.get(path), brief.value) or _DEFAULT_RESOURCES
    builder.put(path, resources)

    # ECK's first init container is small. Any other without resources gets the main one's.
    first, *_ = (builder.container(each, "initContainers") for each in init_names)
    for index, each in enumerate(builder.entries(("spec", "initContainers"))):
        if not value_at(each, ("resources",)):
            at = ("spec", "initContainers", index)
            builder.put((*at, "resources"), _INIT_RESOURCES if at == first else resources)
    builder.append(POD_FIELDS["volumes"], {"name": f"elastic-internal-{name}", "emptyDir": {}})
    return main


def _require_zone(
    builder: TemplateBuilder, awareness: _Awareness, key_at: Location | None = None
) -> None:
    """ECK leaves a term as it is, if it already demands as much."""
    key = awareness.topology_key
    wanted = is_in(key, *awareness.zones) if awareness.zones else exists(key)

    def is_enough(expression: Json) -> bool:
        if awareness.zones:
            return expression == wanted
        operator = value_at(expression, ("operator",))
        return value_at(expression, ("key",)) == key and operator in ("Exists", "In", "Gt", "Lt")

    for index in range(len(builder.entries(NODE_TERMS)) or 1):
        at = (*NODE_TERMS, index, "matchExpressions")
        if not any(map(is_enough, builder.entries(at))):
            path = builder.append(at, wanted)
            if key_at:
                builder.locations[*path, "key"] = key_at


def _spread_over_zones(
    builder: TemplateBuilder, awareness: _Awareness, key_at: Location, selector: dict[str, str]
) -> None:
    key = awareness.topology_key
    _require_zone(builder, awareness, key_at)
    peers = {"matchLabels": {name: selector[name] for name in (_CLUSTER, _SET)}}
    for index, spread in enumerate(builder.entries(SPREADS)):
        if spread.get("topologyKey") == key:
            if not any(as_mapping(spread.get("labelSelector")).values()):
                builder.put((*SPREADS, index, "labelSelector"), peers)
            return
    spread = {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule"}
    path = builder.append(SPREADS, spread | {"labelSelector": peers})
    builder.locations[*path, "topologyKey"] = key_at


def _found_sizes(document: Document, context: ExpansionContext) -> dict[str, tuple[Labels, int]]:
    """By node set: the pod labels and replicas of its StatefulSet, unless an edit outdates them."""
    if document.baseline:
        return {}
    key = document.key
    prefix = ObjectKey("apps", "StatefulSet", key.namespace, f"{key.name}-es-")
    return {
        each.key.name.removeprefix(prefix.name): (
            as_mapping(value_at(each.body, ("spec", "template", "metadata", "labels"))),
            replica_count(each, ("spec", "replicas")),
        )
        for each in context.named_like(prefix)
        if value_at(each.body, ("spec", "selector", "matchLabels", _CLUSTER)) == key.name
    }


def _size_of_pods(document: Document, node_set: str, context: ExpansionContext) -> int:
    """The size of a node set by its last pod that is not being deleted."""
    pods = context.pods_named(document.key.namespace, f"{document.key.name}-es-{node_set}-{{}}")
    for ordinal in sorted(pods, reverse=True):
        if not value_at(pods[ordinal].body, ("metadata", "deletionTimestamp")):
            return min(ordinal + 1, MOST_REPLICAS)
    return 0


def _held_sizes(
    sets: Sequence[_NodeSet], pace: _ChangeBudget, found: Mapping[str, tuple[Labels, int]]
) -> dict[str, int]:
    """The node sets that cannot grow until ECK has removed other pods, with their sizes."""
    counts = {each.name: each.count for each in sets}
    sizes = {name: size for name, (_, size) in found.items()}
    if pace.max_surge < 0 or sum(sizes.values()) < sum(counts.values()) + pace.max_surge:
        return {}
    return {name: sizes.get(name, 0) for name in counts if sizes.get(name, 0) < counts[name]}


def _is_green(document: Document) -> bool:
    return bool(value_at(document.stored, ("status", "health"), "green") == "green")


def _budget_name(document: Document, context: ExpansionContext) -> str:
    """Empty if the resource switches its budget off.

    That is written `{}`, which ECK stores with an empty metadata and spec. A snapshot may leave
    the same of a budget that has only metadata, but then it holds that budget too.
    """
    written, name = value_at(document.body, _BUDGET), f"{document.key.name}-es-default"
    parts = (*as_mapping(value_at(written, ("metadata",))).values(), value_at(written, ("spec",)))
    if written is None or any(parts):
        return name
    made = context.find(ObjectKey("policy", "PodDisruptionBudget", document.key.namespace, name))
    return name if made and written and written == value_at(document.stored, _BUDGET) else ""


def _budget(document: Document, name: str, sizes: Sequence[tuple[Labels, int]]) -> Json:
    least = least_available(sizes, is_green=_is_green(document))
    default = budget(name, {_CLUSTER: document.key.name}, minAvailable=least)
    return default | {"spec": value_at(document.body, (*_BUDGET, "spec")) or default["spec"]}


ELASTICSEARCH = Operator(_layouts, _expand)
