"""A PerconaPGCluster: its instance sets, PgBouncer, and the host of its backups."""

from collections.abc import Iterator
from itertools import chain, count, islice

from msgspec.structs import replace

from podgrid_engine.model.api import decode
from podgrid_engine.model.chance import name_suffix
from podgrid_engine.model.document import Document, ObjectKey
from podgrid_engine.model.labels import CONTROLLER_REVISION_HASH, HOSTNAME, ZONE
from podgrid_engine.model.paths import FieldPath, Json, as_list, value_at
from podgrid_engine.model.refusal import invalid
from podgrid_engine.model.selectors import Selector
from podgrid_engine.model.storage import ClaimUse
from podgrid_engine.model.workload import DesiredPod, Location, Workload
from podgrid_engine.workloads.controllers.replica_set import RollingUpdate
from podgrid_engine.workloads.controllers.stateful_set import StatefulSetController
from podgrid_engine.workloads.expansion import Expansion, ExpansionContext, replica_count
from podgrid_engine.workloads.operators.companions import budget, claim_spec
from podgrid_engine.workloads.operators.field_layout import (
    LABELS,
    SPREADS,
    FieldLayout,
    Operator,
    same_names,
)
from podgrid_engine.workloads.operators.template_builder import TemplateBuilder, is_in
from podgrid_engine.workloads.stateful_set import stateful_members

_CLUSTER, _SET, _INSTANCE, _DATA, _ROLE = (
    f"postgres-operator.crunchydata.com/{each}"
    for each in ("cluster", "instance-set", "instance", "data", "role")
)
_INSTANCES = ("spec", "instances")
_BOUNCER = ("spec", "proxy", "pgBouncer")
_BACKUPS = ("spec", "backups", "pgbackrest")
_REPO_HOST = (*_BACKUPS, "repoHost")
_POD_OPTIONS = same_names(
    "affinity", "tolerations", "topologySpreadConstraints", "priorityClassName", "resources"
) | same_names("labels", "annotations", under="metadata")
_DISKS = {"pgdata": "dataVolumeClaimSpec", "pgwal": "walVolumeClaimSpec"}


def _instance_sets(document: Document) -> dict[str, FieldPath]:
    sets: dict[str, FieldPath] = {}
    written = decode(value_at(document.body, _INSTANCES, []), list[Json], _INSTANCES)
    for index, each in enumerate(written):
        if (name := str(each.get("name") or f"{index:02}")) in sets:
            raise invalid((*_INSTANCES, index, "name"), "is used twice")
        sets[name] = (*_INSTANCES, index)
    return sets


def _layout(root: FieldPath) -> FieldLayout:
    return FieldLayout(FieldLayout.of(root, **_POD_OPTIONS).fields, complete=False)


def _layouts(document: Document) -> list[FieldLayout]:
    return [_layout(root) for root in (*_instance_sets(document).values(), _BOUNCER, _REPO_HOST)]


def _expand(document: Document, context: ExpansionContext) -> Expansion:
    name = document.key.name
    workloads, budgets = [], list[Json]()
    for set_name, root in _instance_sets(document).items():
        selector = {_CLUSTER: name, _SET: set_name}
        workloads.append(_instances(document, context, root, selector))
        budgets += _budgets(document, root, f"{name}-set-{set_name}", selector)
    if value_at(document.body, _BOUNCER) is not None:
        selector = {_CLUSTER: name, _ROLE: "pgbouncer"}
        builder = _builder(document, _BOUNCER, selector, "pgbouncer", {"matchLabels": selector})
        workloads.append(
            builder.deployment(
                f"{name}-pgbouncer",
                _replicas(document, _BOUNCER),
                selector,
                RollingUpdate(max_unavailable=0),
                component="pgbouncer",
                replicas_at=Location(document, (*_BOUNCER, "replicas")),
            )
        )
        budgets += _budgets(document, _BOUNCER, f"{name}-pgbouncer", selector)
    return Expansion([*workloads, *_repo_host(document)], budgets)


def _replicas(document: Document, root: FieldPath) -> int:
    is_paused = value_at(document.body, ("spec", "pause"))
    return 0 if is_paused else replica_count(document, (*root, "replicas"))


def _builder(
    document: Document, root: FieldPath, labels: dict[str, str], component: str, peers: Json
) -> TemplateBuilder:
    """`peers` selects the pods that the operator's own soft spreads count."""
    builder = TemplateBuilder(document, _layout(root), container=component)
    app = {
        **dict.fromkeys(("name", "part-of"), "percona-postgresql"),
        "managed-by": "percona-postgresql-operator",
        "instance": document.key.name,
        "component": component,
    }
    builder.label(labels | {f"app.kubernetes.io/{key}": value for key, value in app.items()})
    builder.restart_on(value_at(document.body, ("spec", "image")))
    builder.add_sidecars(Location(document, (*root, "sidecars")))
    for key in (HOSTNAME, ZONE):
        spread = {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "ScheduleAnyway"}
        builder.append(SPREADS, spread | {"labelSelector": peers})
    return builder


def _data_pods(document: Document) -> Json:
    return {
        "matchLabels": {_CLUSTER: document.key.name},
        "matchExpressions": [is_in(_DATA, "postgres", "pgbackrest")],
    }


def _instances(
    document: Document, context: ExpansionContext, root: FieldPath, selector: dict[str, str]
) -> Workload:
    """Each instance is a StatefulSet of one pod, with a random name."""
    key, stem = document.key, f"{document.key.name}-{selector[_SET]}"
    builder = _builder(document, root, selector | {_DATA: "postgres"}, "pg", _data_pods(document))
    running = [
        pod.key.name.removesuffix("-0")
        for pod in context.named_like(ObjectKey("", "Pod", key.namespace, f"{stem}-"))
        if all(value_at(pod.body, (*LABELS, label)) == selector[label] for label in selector)
    ]
    drawn = (f"{stem}-{name_suffix(4, key.namespace, stem, number)}" for number in count())
    unused = (each for each in drawn if each not in running)
    names = list(islice(chain(running, unused), _replicas(document, root)))
    disks = {
        volume: claim_spec(document, (*root, at))
        for volume, at in _DISKS.items()
        if value_at(document.body, (*root, at)) is not None
    }
    members = [
        DesiredPod(
            f"{name}-0",
            place,
            {_INSTANCE: name, "statefulset.kubernetes.io/pod-name": f"{name}-0"},
            tuple(ClaimUse(f"{name}-{end}", claim, volume=end) for end, claim in disks.items()),
        )
        for place, name in enumerate(names)
    ]
    return builder.workload(
        component=selector[_SET],
        controller=StatefulSetController(members=members),
        replicas_at=Location(document, (*root, "replicas")),
        selector=Selector.of(selector),
        parts=frozenset(("StatefulSet", name) for name in [*names, *running]),
        revision_label=CONTROLLER_REVISION_HASH,
    )


def _repo_host(document: Document) -> Iterator[Workload]:
    """One pod mounts every backup repository that is a volume."""
    name, at = document.key.name, (*_BACKUPS, "repos")
    claims = tuple(
        ClaimUse(
            f"{name}-{repo.get('name')}",
            claim_spec(document, (*at, index, "volume", "volumeClaimSpec")),
        )
        for index, repo in enumerate(as_list(value_at(document.body, at)))
        if value_at(repo, ("volume",))
    )
    if not claims or value_at(document.body, ("spec", "backups", "enabled")) is False:
        return
    selector = {_CLUSTER: name, _DATA: "pgbackrest"}
    builder = _builder(document, _REPO_HOST, selector, "pgbackrest", _data_pods(document))
    pods = stateful_members(f"{name}-repo-host", range(_replicas(document, _REPO_HOST)), {})
    yield builder.workload(
        component="repo-host",
        controller=StatefulSetController(members=[replace(pod, claims=claims) for pod in pods]),
        selector=Selector.of(selector),
        parts=frozenset({("StatefulSet", f"{name}-repo-host")}),
        revision_label=CONTROLLER_REVISION_HASH,
    )


def _budgets(
    document: Document, root: FieldPath, name: str, selector: dict[str, str]
) -> Iterator[Json]:
    least = value_at(document.body, (*root, "minAvailable"), int(_replicas(document, root) > 1))
    if least not in (0, "0%"):
        yield budget(name, selector, minAvailable=least)


PERCONA_POSTGRES = Operator(_layouts, _expand)
