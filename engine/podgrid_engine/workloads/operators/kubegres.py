"""Kubegres: one StatefulSet for each PostgreSQL instance, made one at a time."""

from collections.abc import Iterator

from msgspec.structs import replace

from podgrid_engine.model.api import Api, decode
from podgrid_engine.model.document import Document, ObjectKey
from podgrid_engine.model.labels import CONTROLLER_REVISION_HASH, HOSTNAME
from podgrid_engine.model.paths import Json, as_list, as_mapping, value_at, with_value
from podgrid_engine.model.podspec import PREFERRED, Named
from podgrid_engine.model.selectors import Requirement, Selector
from podgrid_engine.model.storage import Claim
from podgrid_engine.model.template_parts import is_needed_annotation
from podgrid_engine.model.workload import Location
from podgrid_engine.support.text import listed
from podgrid_engine.workloads.controllers.kubegres import (
    ANNOTATIONS,
    ROLE,
    Instances,
    KubegresController,
)
from podgrid_engine.workloads.deployment import REPLICAS
from podgrid_engine.workloads.expansion import Expansion, ExpansionContext, replica_count
from podgrid_engine.workloads.operators.companions import (
    claim_of,
    claim_template,
    instance_numbers,
    service,
)
from podgrid_engine.workloads.operators.field_layout import (
    AFFINITY,
    LABELS,
    FieldLayout,
    Operator,
    same_names,
)
from podgrid_engine.workloads.operators.template_builder import (
    TemplateBuilder,
    applied_over,
    is_in,
    last_applied,
)

_LAYOUT = FieldLayout.of(
    ("spec",),
    **same_names("affinity", "tolerations", under="scheduler"),
    **same_names("resources", "image"),
    volumes="volume.volumes",
)
_AFFINITY = ("spec", "scheduler", "affinity")
_DELETED_AT = ("metadata", "deletionTimestamp")
_SIZE = ("spec", "database", "size")
_CLASS = ("spec", "database", "storageClassName")
_PASSWORDS = ("POSTGRES_PASSWORD", "POSTGRES_REPLICATION_PASSWORD")


class _Volume(Api, frozen=True):
    volume_claim_templates: tuple[Named, ...] = ()


class _Failover(Api, frozen=True):
    is_disabled: bool = False
    promote_pod: str = ""


class _KubegresSpec(Api, frozen=True):
    image: str = ""
    custom_config: str = ""
    env: tuple[Named, ...] = ()
    volume: _Volume = _Volume()
    failover: _Failover = _Failover()


class _KubegresStatus(Api, frozen=True):
    last_created_instance_index: int = 0
    enforced_replicas: int = 0


def _expand(document: Document, context: ExpansionContext) -> Expansion:
    name = document.key.name
    spec = decode(document.body.get("spec", {}), _KubegresSpec, ("spec",))
    builder = TemplateBuilder(document, _LAYOUT, container="postgres")
    builder.label({"app": name})
    _keep_apart(builder, document)
    # Its own annotations go on to its pods, where one may keep an autoscaler from evicting them.
    builder.put(ANNOTATIONS, _pod_annotations(document))

    setup = {"name": "setup-replica-data-directory"}
    found, replicas = _found(document, context), replica_count(document, REPLICAS)
    controller = KubegresController(
        members=(),
        ordered=True,
        name=name,
        claims=_claims(document, spec),
        first=builder.template,
        standby=with_value(builder.template, ("spec", "initContainers"), [setup]),
        found=found,
        fails_over=not spec.failover.is_disabled,
        pod_to_promote=spec.failover.promote_pod,
    )
    indexes = instance_numbers(found.indexes, found.primary, found.last_index, replicas)
    members = [controller.member(index, indexes[0]) for index in indexes]
    workload = builder.workload(
        controller=replace(controller, members=members),
        replicas_at=Location(document, REPLICAS),
        selector=Selector.of({"app": name}) & Selector((Requirement(ROLE, "Exists"),)),
        parts=frozenset(("StatefulSet", f"{name}-{each}") for each in [*found.indexes, *indexes]),
        revision_label=CONTROLLER_REVISION_HASH,
        unrolled=(ANNOTATIONS,),
    )
    services = [
        service(name, {"app": name, ROLE: "primary"}),
        service(f"{name}-replica", {"app": name, ROLE: "replica"}),
    ]
    if len(members) < 2 and not document.baseline:
        del services[len(members) :]
    notes = []
    if lacking := list(_lacking(document, spec, context)):
        notes.append(
            f"{document.key} lacks {listed(lacking, 5)}. Kubegres creates no pods until that is "
            "mended; those shown are what it would create then."
        )
    return Expansion([workload], services, notes)


def _pod_annotations(document: Document) -> Json | None:
    annotations = as_mapping(value_at(document.body, ANNOTATIONS))
    return {
        key: text
        for key, text in annotations.items()
        if is_needed_annotation(key) and not key.startswith("podgrid.io/")
    } or None


def _keep_apart(builder: TemplateBuilder, document: Document) -> None:
    """Kubegres writes its default into the resource, and applying a manifest merges with that."""
    selector = {"matchExpressions": [is_in("app", document.key.name)]}
    default = [
        {"weight": 100, "podAffinityTerm": {"labelSelector": selector, "topologyKey": HOSTNAME}}
    ]
    earlier = applied_over(document)
    held = earlier and value_at(earlier.body, _AFFINITY, {"podAntiAffinity": {PREFERRED: default}})
    home = ("podAntiAffinity", PREFERRED)
    if (
        earlier
        and value_at(held, home) == default
        and value_at(last_applied(earlier), (*_AFFINITY, *home)) is None
        and builder.get((*AFFINITY, *home)) is None
    ):
        builder.keep_apart(HOSTNAME, selector)
    else:
        builder.keep_apart_by_default(selector)


def _found(document: Document, context: ExpansionContext) -> Instances:
    """The instances in the input, from their pods and from their StatefulSets."""
    _, _, namespace, name = document.key
    status = decode(document.stored.get("status", {}), _KubegresStatus, ("status",))
    pods = context.pods_named(namespace, name + "-{}-0")
    # On a dead node, the pod of an instance that was given up stays terminating.
    staying = {n: pod for n, pod in pods.items() if not value_at(pod.body, _DELETED_AT)}
    sets = context.named_like(ObjectKey("apps", "StatefulSet", namespace, f"{name}-"))
    roles, templates = {}, {}
    for each in [*staying.values(), *sets]:
        app, index, role = (value_at(each.body, (*LABELS, key)) for key in ("app", "index", ROLE))
        if app == name and isinstance(index, str) and index.isdecimal() and len(index) < 10:
            roles[int(index)] = role
            if template := as_mapping(value_at(each.body, ("spec", "template"))):
                templates[int(index)] = template
    if not roles:
        # The input shows a resource without its pods, not a lost database.
        return Instances()
    primary = min(roles, key=lambda index: (roles[index] != "primary", index))
    return Instances(
        primary=primary,
        standbys=tuple(sorted(roles.keys() - {primary})),
        last_index=max(status.last_created_instance_index, *roles, *pods),
        templates=templates,
        counted=status.enforced_replicas or len(roles),
        awaited=frozenset(n for n in roles if n not in staying or not _is_ready(staying[n])),
    )


def _is_ready(pod: Document) -> bool:
    conditions = as_list(value_at(pod.body, ("status", "conditions")))
    return bool(value_at(pod.body, ("spec", "nodeName"))) and not any(
        each.get("type") == "Ready" and each.get("status") != "True"
        for each in map(as_mapping, conditions)
    )


def _claims(document: Document, spec: _KubegresSpec) -> dict[str, Claim]:
    # Kubegres undoes any change to the size or the class of a database that runs.
    first = document.baseline if document.baseline and document.admitted else document
    data = claim_of(first, _SIZE, _CLASS)
    data = replace(data, class_name=data.class_name or None)
    extra = {
        each.name: claim_template(document, ("spec", "volume", "volumeClaimTemplates", index))
        for index, each in enumerate(spec.volume.volume_claim_templates)
    }
    return {"postgres-db": data, **extra}


def _lacking(document: Document, spec: _KubegresSpec, context: ExpansionContext) -> Iterator[str]:
    if not value_at(document.stored, REPLICAS):
        yield "spec.replicas"
    if not spec.image:
        yield "spec.image"
    if not value_at(document.body, _SIZE):
        yield "spec.database.size"
    yield from (f"env {name}" for name in _PASSWORDS if Named(name) not in spec.env)
    config = ObjectKey("", "ConfigMap", document.key.namespace, spec.custom_config)
    expected = config.name not in ("", "base-kubegres-config") and not document.admitted
    if expected and context.documents.get(config[:2]) and not context.find(config):
        yield f"its ConfigMap {config.name}"


KUBEGRES = Operator(lambda _: [_LAYOUT], _expand)
