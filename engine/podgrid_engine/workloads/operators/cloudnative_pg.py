"""CloudNativePG: a Cluster's bare pods, and a Pooler's Deployment."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from podgrid_engine.model.api import Api, decode
from podgrid_engine.model.document import Document, ObjectKey
from podgrid_engine.model.labels import HOSTNAME, POD_TEMPLATE_HASH
from podgrid_engine.model.paths import FieldPath, Json, as_list, as_mapping, value_at
from podgrid_engine.model.podspec import Named
from podgrid_engine.model.refusal import invalid
from podgrid_engine.model.selectors import Requirement, Selector
from podgrid_engine.model.storage import Claim
from podgrid_engine.model.template_parts import is_needed_annotation, needed_of_volume
from podgrid_engine.model.workload import Location
from podgrid_engine.workloads.controllers.cloudnative_pg import (
    INSTANCE_ROLE,
    JOB_ROLE,
    CloudNativePgController,
    FoundJob,
    Serials,
)
from podgrid_engine.workloads.controllers.replica_set import ReplicaSetController
from podgrid_engine.workloads.deployment import deployment_strategy
from podgrid_engine.workloads.expansion import Expansion, ExpansionContext, replica_count
from podgrid_engine.workloads.operators.companions import (
    budget,
    claim_of,
    claim_spec,
    instance_numbers,
    service,
    withdrawn_budgets,
)
from podgrid_engine.workloads.operators.field_layout import (
    LABELS,
    POD_FIELDS,
    RESOURCES,
    FieldLayout,
    Operator,
    same_names,
)
from podgrid_engine.workloads.operators.template_builder import TemplateBuilder, applied, is_in

_LAYOUT = FieldLayout.of(
    ("spec",),
    **same_names("nodeSelector", "tolerations", "nodeAffinity", under="affinity"),
    podAffinity="affinity.additionalPodAffinity",
    podAntiAffinity="affinity.additionalPodAntiAffinity",
    **same_names("topologySpreadConstraints", "priorityClassName", "schedulerName", "resources"),
    **same_names("labels", "annotations", under="inheritedMetadata"),
    image="imageName",
)
_INSTANCES = ("spec", "instances")
ANTI_AFFINITY_TYPE = ("spec", "affinity", "podAntiAffinityType")
_CLUSTER = "cnpg.io/cluster"
_POD_ROLE = "cnpg.io/podRole"
_ANNOTATIONS = POD_FIELDS["annotations"]
_BOOTSTRAP = "bootstrap-controller"
_POOLER_LAYOUT = FieldLayout.of(("spec",), template="template")
_SETUP_ROLES = "initdb|import|join|pgbasebackup|full-recovery|snapshot-recovery"
_MAJOR_VERSION = re.compile(r":([0-9]+)[^/:]*(?:@.*)?$")


class _Affinity(Api, frozen=True):
    enable_pod_anti_affinity: bool = True
    topology_key: str = ""
    pod_anti_affinity_type: str = ""


class _Maintenance(Api, frozen=True, rename={"in_progress": "inProgress", "reuse": "reusePVC"}):
    in_progress: bool = False
    reuse: bool = True


class _ClusterSpec(Api, frozen=True):
    affinity: _Affinity = _Affinity()
    tablespaces: tuple[Named, ...] = ()
    node_maintenance_window: _Maintenance = _Maintenance()
    primary_update_strategy: str = ""
    primary_update_method: str = ""


class _ClusterStatus(Api, frozen=True):
    phase: str = ""
    current_primary: str = ""
    instance_names: tuple[str, ...] = ()
    # Absent from 1.30, which takes the lowest free number.
    latest_generated_node: int = 0


def _expand(document: Document, context: ExpansionContext) -> Expansion:
    name = document.key.name
    spec = decode(document.body.get("spec", {}), _ClusterSpec, ("spec",))
    status = decode(document.stored.get("status", {}), _ClusterStatus, ("status",))
    selector = {_CLUSTER: name, _POD_ROLE: "instance"}
    instances, window = replica_count(document, _INSTANCES), spec.node_maintenance_window
    is_supervised = spec.primary_update_strategy == "supervised"
    if is_supervised and instances == 1:
        raise invalid(("spec", "primaryUpdateStrategy"), "supervised needs a second instance")
    found = _found(document, status, context)
    inherited = as_mapping(value_at(document.body, _LAYOUT.fields[_ANNOTATIONS]))
    controller = CloudNativePgController(
        members=(),
        ordered=True,
        role_label=INSTANCE_ROLE,
        name=name,
        claims=dict(_claims(document, spec)),
        found=found,
        last_serial=status.latest_generated_node if found.existing else 0,
        inherited_labels=as_mapping(value_at(document.body, _LAYOUT.fields[LABELS])),
        inherited_annotations={k: text for k, text in inherited.items() if is_needed_annotation(k)},
        job_labels={_CLUSTER: name, **_database_labels(document)},
        is_supervised=is_supervised,
        switches_over=spec.primary_update_method == "switchover",
        renews_claims=window.in_progress and not window.reuse,
    )
    is_asleep = value_at(document.body, (*_ANNOTATIONS, "cnpg.io/hibernation")) == "on"
    wanted = 0 if is_asleep else instances
    serials = instance_numbers(found.existing, found.primary, controller.last_serial, wanted)
    members = [controller.member(serial, found.primary) for serial in serials]
    builder = _builder(document, spec.affinity, selector)
    unrolled = [LABELS, POD_FIELDS["priorityClassName"], *((*_ANNOTATIONS, k) for k in inherited)]
    workload = builder.workload(
        controller=replace(controller, members=members),
        replicas_at=Location(document, _INSTANCES),
        selector=Selector.of(selector),
        spread_selector=Selector.of({_CLUSTER: name})
        & Selector((Requirement(_POD_ROLE, "NotIn", ("pooler",)),)),
        unrolled=tuple(unrolled),
        parts=frozenset([("Job", found.job.name)] if found.job else ()),
    )
    generated = list(_budgets(document, window, instances))
    budgets = document.key.name, f"{document.key.name}-primary"
    generated += withdrawn_budgets(document, context, budgets, generated)
    # Its other Services select by role, which a pod is given only after it has been scheduled.
    disabled = value_at(document.body, ("spec", "managed", "services", "disabledDefaultServices"))
    if "r" not in as_list(disabled):
        generated.append(service(f"{name}-r", selector))
    notes = []
    if value_at(document.body, (*_ANNOTATIONS, "cnpg.io/podPatch")):
        notes.append(f"{document.key} has a cnpg.io/podPatch, which podgrid does not apply.")
    return Expansion([workload], generated, notes)


def _app_labels(cluster: str, component: str) -> dict[str, str]:
    return {
        "app.kubernetes.io/name": "postgresql",
        "app.kubernetes.io/instance": cluster,
        "app.kubernetes.io/component": component,
        "app.kubernetes.io/managed-by": "cloudnative-pg",
    }


def _database_labels(document: Document) -> dict[str, str]:
    tag = _MAJOR_VERSION.search(str(applied(document, ("spec", "imageName"))))
    major = value_at(document.body, ("spec", "imageCatalogRef", "major"), tag and tag[1])
    version = {"app.kubernetes.io/version": str(major)} if major else {}
    return _app_labels(document.key.name, "database") | version


def _builder(document: Document, affinity: _Affinity, selector: dict[str, str]) -> TemplateBuilder:
    builder = TemplateBuilder(document, _LAYOUT, container="postgres")
    builder.restart_on_settings(("spec",))
    builder.put(POD_FIELDS["image"], applied(document, ("spec", "imageName")))
    builder.label(_database_labels(document), overridable=True)
    builder.label(selector)
    builder.restart_on(value_at(document.body, ("spec", "imageCatalogRef", "major")))
    builder.put(
        (*builder.container(_BOOTSTRAP, "initContainers"), "resources"), builder.get(RESOURCES)
    )
    builder.append(POD_FIELDS["volumes"], {"name": "shm", "emptyDir": {}})
    if scratch := value_at(document.body, ("spec", "ephemeralVolumeSource")):
        volume = needed_of_volume({"name": "scratch-data", "ephemeral": scratch})
        builder.append(POD_FIELDS["volumes"], volume)
    if affinity.pod_anti_affinity_type not in ("", "preferred", "required"):
        message = "must be preferred or required"
        raise invalid(ANTI_AFFINITY_TYPE, message)
    if affinity.enable_pod_anti_affinity:
        builder.keep_apart(
            affinity.topology_key or HOSTNAME,
            {"matchExpressions": [is_in(key, value) for key, value in selector.items()]},
            None if affinity.pod_anti_affinity_type == "required" else 100,
            Location(document, ("spec", "affinity", "topologyKey")),
        )
    return builder


def _found(document: Document, status: _ClusterStatus, context: ExpansionContext) -> Serials:
    _, _, namespace, name = document.key
    named = {
        int(found[1]): each
        for each in status.instance_names
        if (found := re.fullmatch(f"{re.escape(name)}-([0-9]{{1,9}})", each))
    }
    primary = next((n for n, each in named.items() if each == status.current_primary), None)
    for number, pod in context.pods_named(namespace, name + "-{}").items():
        if value_at(pod.body, (*LABELS, _CLUSTER)) == name:
            named[number] = pod.key.name
            if value_at(pod.body, (*LABELS, INSTANCE_ROLE)) == "primary":
                primary = number
    job = _unfinished_job(document, context)
    if job:
        named[job.serial] = f"{name}-{job.serial}"
    is_lost = not named and status.phase.startswith("Cluster is unrecoverable")
    return Serials(
        primary or min(named, default=1), frozenset(named), is_unrecoverable=is_lost, job=job
    )


def _unfinished_job(document: Document, context: ExpansionContext) -> FoundJob | None:
    """The operator runs one setup Job at a time. A dump may hold the Job, its pod, or both."""
    _, _, namespace, name = document.key
    job_name = re.compile(f"{re.escape(name)}-([0-9]{{1,9}})-(?:{_SETUP_ROLES})")
    for job in context.named_like(ObjectKey("batch", "Job", namespace, f"{name}-")):
        found, status = job_name.fullmatch(job.key.name), job.stored.get("status")
        if found and value_at(job.body, (*LABELS, _CLUSTER)) == name:
            conditions = as_list(value_at(status, ("conditions",)))
            met = [value_at(e, ("type",)) for e in conditions if value_at(e, ("status",)) == "True"]
            if not (value_at(status, ("succeeded",)) or "Complete" in met):
                return FoundJob(job.key.name, int(found[1]), has_failed="Failed" in met)
    for pod in context.named_like(ObjectKey("", "Pod", namespace, f"{name}-")):
        labels = as_mapping(value_at(pod.body, LABELS))
        found = job_name.fullmatch(str(labels.get("job-name")))
        is_over = value_at(pod.body, ("status", "phase")) in ("Succeeded", "Failed")
        if found and labels.get(_CLUSTER) == name and JOB_ROLE in labels and not is_over:
            return FoundJob(found[0], int(found[1]))
    return None


def _claims(document: Document, spec: _ClusterSpec) -> Iterator[tuple[str, Claim]]:
    """Each with what follows the pod's name in its own."""
    yield "", _claim(document, ("spec", "storage"))
    if value_at(document.body, ("spec", "walStorage")) is not None:
        yield "-wal", _claim(document, ("spec", "walStorage"))
    for index, tablespace in enumerate(spec.tablespaces):
        name = re.sub("[_$]", "-", tablespace.name).lower()
        yield f"-tbs-{name}", _claim(document, ("spec", "tablespaces", index, "storage"))


def _claim(document: Document, at: FieldPath) -> Claim:
    template = claim_spec(document, (*at, "pvcTemplate"))
    brief = claim_of(document, (*at, "size"), (*at, "storageClass"))
    class_name = template.class_name if brief.class_name is None else brief.class_name
    return replace(template, size=brief.size or template.size, class_name=class_name)


def _budgets(document: Document, window: _Maintenance, instances: int) -> Iterator[Json]:
    if value_at(document.body, ("spec", "enablePDB")) is False:
        return
    name, in_maintenance = document.key.name, window.in_progress and window.reuse
    if instances > 1 or not in_maintenance:
        yield budget(f"{name}-primary", {_CLUSTER: name, INSTANCE_ROLE: "primary"}, minAvailable=1)
    if instances > 2 and not in_maintenance:
        yield budget(name, {_CLUSTER: name, INSTANCE_ROLE: "replica"}, minAvailable=instances - 2)


def _expand_pooler(document: Document, context: ExpansionContext) -> Expansion:
    name, at = document.key.name, ("spec", "cluster", "name")
    cluster = decode(value_at(document.body, at, ""), str, at)
    selector = {"cnpg.io/poolerName": name}
    builder = TemplateBuilder(document, _POOLER_LAYOUT)
    builder.restart_on_settings(("spec",))
    builder.label({**selector, _CLUSTER: cluster, _POD_ROLE: "pooler"})
    builder.label(_app_labels(cluster, "pooler"))
    builder.container("pgbouncer")
    bootstrap = builder.container(_BOOTSTRAP, "initContainers")
    builder.default((*bootstrap, "resources"), builder.get(("spec", "resources")))
    builder.append(POD_FIELDS["volumes"], {"name": "scratch-data", "emptyDir": {}})
    strategy = Location(document, ("spec", "deploymentStrategy"))
    workload = builder.workload(
        controller=ReplicaSetController(
            replicas=replica_count(document, _INSTANCES),
            name_prefix=name,
            strategy=deployment_strategy(strategy),
        ),
        replicas_at=Location(document, _INSTANCES),
        strategy_at=strategy,
        selector=Selector.of(selector),
        spreads_by_selector=True,
        parts=frozenset({("Deployment", name)}),
        revision_label=POD_TEMPLATE_HASH,
        scaffold={("spec", "template", "spec", "containers"): []},
    )
    return Expansion([workload], [service(name, selector)])


POSTGRES_CLUSTER = Operator(lambda _: [_LAYOUT], _expand, _INSTANCES)
POOLER = Operator(lambda _: [_POOLER_LAYOUT], _expand_pooler, _INSTANCES)
