"""Percona's XtraDB, MySQL and MongoDB clusters, whose parts all take the same pod options."""

from collections.abc import Callable, Iterator

from msgspec import Struct, field

from podgrid_engine.model.api import decode
from podgrid_engine.model.document import Document
from podgrid_engine.model.labels import HOSTNAME, ZONE
from podgrid_engine.model.paths import FieldPath, Json, as_mapping, value_at
from podgrid_engine.model.podspec import REQUIRED
from podgrid_engine.model.refusal import invalid
from podgrid_engine.model.storage import Claim
from podgrid_engine.model.workload import Location, OverriddenDefaults, Workload
from podgrid_engine.workloads.controllers.replica_set import RollingUpdate
from podgrid_engine.workloads.expansion import Expansion, ExpansionContext, replica_count
from podgrid_engine.workloads.operators.companions import budget, claim_spec
from podgrid_engine.workloads.operators.field_layout import (
    AFFINITY,
    LABELS,
    SPREADS,
    FieldLayout,
    Operator,
    same_names,
)
from podgrid_engine.workloads.operators.template_builder import TemplateBuilder

_POD_OPTIONS = same_names(
    *("nodeSelector", "tolerations", "topologySpreadConstraints", "priorityClassName"),
    *("schedulerName", "runtimeClassName", "labels", "annotations", "resources", "image"),
) | {"affinity": "affinity.advanced"}
# The operators put the hostname in place of any other key.
_TOPOLOGY_KEYS = (
    *(HOSTNAME, ZONE, "topology.kubernetes.io/region"),
    *(f"failure-domain.beta.kubernetes.io/{each}" for each in ("zone", "region")),
)
_MONITOR = ("pmm-client", "pmm")
_ONE_DOWN = {"maxUnavailable": 1}


class _PerconaPart(Struct, frozen=True):
    """One StatefulSet or Deployment of a cluster."""

    # What follows the cluster's name in its own.
    name: str
    root: FieldPath
    selector: dict[str, str]
    # The name of its claim template.
    disk: str = ""
    votes: bool = False
    is_deployment: bool = False
    # The bound of its disruption budget, if the resource states none.
    default_budget: Json = field(default_factory=_ONE_DOWN.copy)
    # Containers beside the main one, each with the section of `spec` that enables and sizes it.
    helpers: tuple[tuple[str, str], ...] = (_MONITOR,)


_LOG_HELPERS = (("logs", "logcollector"), ("logrotate", "logcollector"))


def _app_labels(document: Document, **labels: str) -> dict[str, str]:
    labels["instance"] = document.key.name
    return {f"app.kubernetes.io/{key.replace('_', '-')}": value for key, value in labels.items()}


def _is_enabled(document: Document, root: FieldPath) -> bool:
    return value_at(document.body, (*root, "enabled")) is True


def _xtradb_parts(document: Document) -> Iterator[_PerconaPart]:
    def labels(component: str) -> dict[str, str]:
        app = "percona-xtradb-cluster"
        return _app_labels(
            document, name=app, part_of=app, managed_by=f"{app}-operator", component=component
        )

    helpers = (_MONITOR, *_LOG_HELPERS)
    yield _PerconaPart(
        "pxc", ("spec", "pxc"), labels("pxc"), "datadir", votes=True, helpers=helpers
    )
    for name, disk in (("haproxy", ""), ("proxysql", "proxydata")):
        if _is_enabled(document, ("spec", name)):
            yield _PerconaPart(name, ("spec", name), labels(name), disk)


def _mysql_parts(document: Document) -> Iterator[_PerconaPart]:
    def labels(name: str, component: str) -> dict[str, str]:
        owners = {"part_of": "percona-server", "managed_by": "percona-server-mysql-operator"}
        return _app_labels(document, name=name, component=component, **owners)

    root = ("spec", "mysql")
    is_async = value_at(document.body, (*root, "clusterType")) == "async"
    yield _PerconaPart(
        "mysql", root, labels("mysql", "database"), "datadir", not is_async, False, {}
    )
    for name in ("haproxy", "router"):
        if _is_enabled(document, at := ("spec", "proxy", name)):
            selector = labels(name, "proxy")
            yield _PerconaPart(
                name, at, selector, is_deployment=name == "router", default_budget={}
            )
    root = ("spec", "orchestrator")
    is_optional = value_at(document.body, ("spec", "unsafeFlags", "orchestrator"))
    if is_async and (_is_enabled(document, root) or not is_optional):
        selector = labels("orchestrator", "orchestrator")
        yield _PerconaPart("orc", root, selector, votes=True, default_budget={}, helpers=())


def _mongodb_parts(document: Document) -> Iterator[_PerconaPart]:
    def labels(**more: str) -> dict[str, str]:
        app = "percona-server-mongodb"
        return _app_labels(document, name=app, part_of=app, managed_by=f"{app}-operator", **more)

    at, sets = ("spec", "replsets"), dict[str, FieldPath]()
    for index, each in enumerate(decode(value_at(document.body, at, []), list[Json], at)):
        if (name := str(each.get("name", f"rs{index}"))) in sets:
            raise invalid((*at, index, "name"), "is used twice")
        sets[name] = (*at, index)
    if _is_enabled(document, sharding := ("spec", "sharding")):
        sets["cfg"] = (*sharding, "configsvrReplSet")
        yield _PerconaPart("mongos", (*sharding, "mongos"), labels(component="mongos"))
    helpers = (_MONITOR, ("backup-agent", "backup"), *_LOG_HELPERS)
    for name, root in sets.items():
        # With voters in other parts, this part's own majority says nothing.
        votes = not any(_is_enabled(document, (*root, each)) for each in ("arbiter", "hidden"))
        selector = labels(replset=name, component="cfg" if name == "cfg" else "mongod")
        yield _PerconaPart(name, root, selector, "mongod-data", votes, helpers=helpers)
        for section, end, component in (
            ("arbiter", "arbiter", "arbiter"),
            ("nonvoting", "nv", "nonVoting"),
            ("hidden", "hidden", "hidden"),
        ):
            if _is_enabled(document, (*root, section)):
                selector, holds_data = labels(replset=name, component=component), end != "arbiter"
                disk, own = ("mongod-data", helpers) if holds_data else ("", ())
                yield _PerconaPart(f"{name}-{end}", (*root, section), selector, disk, helpers=own)


def _layout(part: _PerconaPart) -> FieldLayout:
    return FieldLayout(FieldLayout.of(part.root, **_POD_OPTIONS).fields, complete=False)


def _workload(document: Document, part: _PerconaPart) -> Workload:
    root, name = Location(document, part.root), f"{document.key.name}-{part.name}"
    builder = TemplateBuilder(document, _layout(part), container="main")
    builder.label(part.selector)
    builder.restart_on(value_at(document.body, ("spec", "image")))
    builder.add_sidecars(root.below("sidecars"))
    for container, section in part.helpers:
        if _is_enabled(document, ("spec", section)):
            size_at = Location(document, ("spec", section, "resources"))
            builder.take((*builder.container(container), "resources"), size_at)
    # MongoDB's operator also selects by the user's own labels.
    is_mongod = "app.kubernetes.io/replset" in part.selector
    peers = {"matchLabels": builder.get(LABELS) if is_mongod else part.selector}
    _keep_apart(builder, root.below("affinity", "antiAffinityTopologyKey"), peers)
    for index, spread in enumerate(builder.entries(SPREADS)):
        if spread.get("labelSelector") is None and spread.get("matchLabelKeys") is None:
            builder.put((*SPREADS, index, "labelSelector"), peers)
    is_paused = value_at(document.body, ("spec", "pause"))
    replicas = 0 if is_paused else replica_count(document, (*part.root, "size"), 0)
    fields: Json = {"component": part.name, "replicas_at": root.below("size"), "votes": part.votes}
    if part.is_deployment:
        return builder.deployment(name, replicas, part.selector, RollingUpdate(), **fields)
    claims = _claims(root.below("volumeSpec", "persistentVolumeClaim"), part.disk)
    return builder.stateful_set(name, replicas, part.selector, claims, ordered=True, **fields)


def _keep_apart(builder: TemplateBuilder, key_at: Location, peers: Json) -> None:
    """Each pod must have a domain to itself, unless the user writes an advanced affinity."""
    if str(key_at.value or "").lower() == "none":
        return
    key = key_at.value if key_at.value in _TOPOLOGY_KEYS else HOSTNAME
    if builder.get(AFFINITY) is None:
        builder.keep_apart(key, peers, None, key_at)
    else:
        lost = [{"labelSelector": peers, "topologyKey": key}]
        home = (*AFFINITY, "podAntiAffinity", REQUIRED)
        builder.displaced = OverriddenDefaults(builder.locations[AFFINITY], {home: lost})


def _claims(at: Location, name: str) -> dict[str, Claim]:
    return {name: claim_spec(*at)} if name and at.value is not None else {}


def _budgets(document: Document, part: _PerconaPart) -> Iterator[Json]:
    written = as_mapping(value_at(document.body, (*part.root, "podDisruptionBudget")))
    bounds: Json = {
        key: written[key] for key in ("minAvailable", "maxUnavailable") if key in written
    }
    if bounds := bounds or part.default_budget:
        yield budget(f"{document.key.name}-{part.name}", part.selector, **bounds)


def _operator(parts: Callable[[Document], Iterator[_PerconaPart]]) -> Operator:
    def expand(document: Document, context: ExpansionContext) -> Expansion:
        return Expansion(
            [_workload(document, part) for part in parts(document)],
            [each for part in parts(document) for each in _budgets(document, part)],
        )

    return Operator(lambda document: [_layout(part) for part in parts(document)], expand)


XTRADB_CLUSTER = _operator(_xtradb_parts)
PERCONA_MYSQL = _operator(_mysql_parts)
PERCONA_MONGODB = _operator(_mongodb_parts)
