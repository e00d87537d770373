"""A RabbitmqCluster: one StatefulSet, which the resource's `override` patches."""

from collections.abc import Sequence

from msgspec.structs import replace

from podgrid_engine.model.document import Document, ObjectKey
from podgrid_engine.model.labels import ZONE
from podgrid_engine.model.paths import FieldPath, as_mapping, value_at
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.quantity import to_amounts
from podgrid_engine.model.refusal import Fault, RefusedError, Violation
from podgrid_engine.model.storage import Claim
from podgrid_engine.model.template_parts import is_needed_annotation
from podgrid_engine.model.workload import Location, ObservedState, SyncPlan, Workload
from podgrid_engine.workloads.controllers.stateful_set import StatefulSetController
from podgrid_engine.workloads.deployment import REPLICAS
from podgrid_engine.workloads.expansion import Expansion, ExpansionContext, replica_count
from podgrid_engine.workloads.operators.companions import claim_of, claim_templates, service
from podgrid_engine.workloads.operators.field_layout import (
    AFFINITY,
    CONTAINER_LISTS,
    POD_FIELDS,
    RESOURCES,
    SPREADS,
    FieldLayout,
    Operator,
    same_names,
)
from podgrid_engine.workloads.operators.template_builder import (
    TemplateBuilder,
    applied_over,
    last_applied,
    merged,
)
from podgrid_engine.workloads.stateful_set import stateful_members

_OVERRIDE = ("spec", "override", "statefulSet", "spec")
_POD = (*_OVERRIDE, "template", "spec")
_IN_BOTH = ("affinity", "tolerations")
_OWN = FieldLayout.of(("spec",), **same_names(*_IN_BOTH, "resources", "image"))
_ONLY_OVERRIDDEN = FieldLayout.of(
    (*_OVERRIDE, "template"),
    **same_names("nodeSelector", "topologySpreadConstraints", "volumes", under="spec"),
    **same_names("priorityClassName", "schedulerName", "runtimeClassName", under="spec"),
    **same_names("labels", "annotations", under="metadata"),
)
_LAYOUT = FieldLayout({**_OWN.fields, **_ONLY_OVERRIDDEN.fields})
_CHECKED = FieldLayout({**_OWN.fields, (): (*_OVERRIDE, "template")})
_NO_DEFAULT_SPREAD = "rabbitmq.com/disable-default-topology-spread-constraints"
_DEFAULT_RESOURCES = {
    "limits": {"cpu": "2000m", "memory": "2Gi"},
    "requests": {"cpu": "1000m", "memory": "2Gi"},
}
_SETUP_RESOURCES = {key: {"cpu": "20m", "memory": "64Mi"} for key in ("requests", "limits")}
_UPDATER_RESOURCES = {
    "limits": {"cpu": "500m", "memory": "128Mi"},
    "requests": {"cpu": "10m", "memory": "512Ki"},
}
# The other fields of the override that reach the pod. The operator drops hostNetwork.
_PASSED_ON = (
    "nodeName",
    "os",
    "preemptionPolicy",
    "resourceClaims",
    "resources",
    "schedulingGates",
)


class _Servers(StatefulSetController, frozen=True, kw_only=True):
    """The operator refuses to scale down, except to zero, and then applies no other change."""

    # What the StatefulSet in the input goes on doing, if it is larger than the resource allows.
    refusing: StatefulSetController | None = None

    def plan(self, observed: ObservedState) -> SyncPlan:
        if self.refusing or 0 < self.replicas < len(observed.pods):
            observed = replace(observed, rolls=False, trims=False)
        return self.refusing.plan(observed) if self.refusing else super().plan(observed)

    def why_pods_are_kept(self, workload: Workload, pods: Sequence[Pod]) -> str:
        return "the operator refuses to scale down" if 0 < self.replicas < len(pods) else ""


def _layouts(document: Document) -> list[FieldLayout]:
    pod = value_at(document.body, _POD)
    if isinstance(pod, dict) and "containers" not in pod:
        message = "Required value: write `containers: []` to leave them as they are"
        raise RefusedError(Violation(Fault.REQUIRED, (*_POD, "containers"), message))
    return [_CHECKED]


def _expand(document: Document, context: ExpansionContext) -> Expansion:
    name = document.key.name
    selector = {"app.kubernetes.io/name": name}
    builder = TemplateBuilder(document, _LAYOUT, container="rabbitmq")
    builder.restart_on_settings(("spec",))
    roles = {"app.kubernetes.io/component": "rabbitmq", "app.kubernetes.io/part-of": "rabbitmq"}
    builder.label(selector | roles, overridable=True)
    if _holds_default_resources(applied_over(document)):
        builder.put(RESOURCES, merged(_DEFAULT_RESOURCES, builder.get(RESOURCES)))
    builder.default(RESOURCES, _DEFAULT_RESOURCES)
    setup = builder.container("setup-container", "initContainers")
    builder.put((*setup, "resources"), _SETUP_RESOURCES)
    builder.put((*setup, "image"), builder.get(POD_FIELDS["image"]))
    _keep_annotations(builder, document)
    vault = as_mapping(value_at(document.body, ("spec", "secretBackend", "vault")))
    if vault:
        builder.default((*POD_FIELDS["annotations"], "vault.hashicorp.com/agent-inject"), "true")
    if vault.get("defaultUserPath") and vault.get("defaultUserUpdaterImage") != "":
        updater = builder.container("default-user-credential-updater")
        builder.put((*updater, "resources"), _UPDATER_RESOURCES)
    # The operator drops hostPath volumes, and always has an emptyDir of its own.
    volumes = [each for each in builder.entries(POD_FIELDS["volumes"]) if "hostPath" not in each]
    builder.put(POD_FIELDS["volumes"], [*volumes, {"name": "rabbitmq-plugins", "emptyDir": {}}])
    for field in _PASSED_ON:
        builder.take(("spec", field), Location(document, (*_POD, field)))
    for field in _IN_BOTH:
        builder.patch(POD_FIELDS[field], Location(document, (*_POD, field)))
    builder.default(AFFINITY, value_at(document.body, (*_POD, "affinity")))
    builder.restart_on_empty(AFFINITY)
    for among in CONTAINER_LISTS:
        builder.patch_containers(among, Location(document, (*_POD, among)))
    switch = value_at(document.body, ("metadata", "annotations", _NO_DEFAULT_SPREAD))
    if str(switch).strip() != "true":
        _spread_by_default(builder, selector)

    replicas_at: FieldPath = (*_OVERRIDE, "replicas")
    if value_at(document.body, replicas_at) is None:
        replicas_at = REPLICAS
    workload = builder.stateful_set(
        f"{name}-server",
        replica_count(document, replicas_at),
        as_mapping(value_at(document.body, (*_OVERRIDE, "selector", "matchLabels"))) or selector,
        _claims(document),
        controller=_Servers,
        update_strategy=(*_OVERRIDE, "updateStrategy"),
        ordered=value_at(document.body, (*_OVERRIDE, "podManagementPolicy")) == "OrderedReady",
        replicas_at=Location(document, replicas_at),
        scaffold={(*_POD, "containers"): []},
    )
    services = [service(name, selector), service(f"{name}-nodes", selector)]
    return Expansion([_with_refusal(workload, document, context)], services)


def _keep_annotations(builder: TemplateBuilder, document: Document) -> None:
    """The operator adds to the annotations of its pods, but never takes one away."""
    path = POD_FIELDS["annotations"]
    if earlier := document.baseline if document.admitted else applied_over(document):
        written = value_at(earlier.body, _LAYOUT.fields[path])
        for key, text in as_mapping(written).items():
            if is_needed_annotation(key):
                builder.default((*path, key), text)


def _holds_default_resources(earlier: Document | None) -> bool:
    """The API server stores the default, so a manifest's own resources are merged into it."""
    at = ("spec", "resources")
    if earlier is None or value_at(last_applied(earlier), at) is not None:
        return False
    held = as_mapping(value_at(earlier.body, at, _DEFAULT_RESOURCES))
    return all(
        to_amounts(as_mapping(held.get(part))) == to_amounts(amounts)
        for part, amounts in _DEFAULT_RESOURCES.items()
    )


def _with_refusal(workload: Workload, document: Document, context: ExpansionContext) -> Workload:
    controller, name = workload.controller, f"{workload.name}-server"
    running = context.find(ObjectKey("apps", "StatefulSet", workload.namespace, name))
    if not (running and isinstance(controller, _Servers)):
        return workload
    size, template = replica_count(running, REPLICAS), value_at(running.body, ("spec", "template"))
    if not 0 < controller.replicas < size:
        return workload
    members = stateful_members(name, range(size), _claims(document))
    refusing = StatefulSetController(
        members=[replace(each, template=as_mapping(template) or None) for each in members],
        ordered=controller.ordered,
    )
    return replace(workload, controller=replace(controller, refusing=refusing))


def _spread_by_default(builder: TemplateBuilder, selector: dict[str, str]) -> None:
    """The override is a strategic merge patch, so a spread on the same key merges into it."""
    default = {
        "maxSkew": 1,
        "topologyKey": ZONE,
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": {"matchLabels": selector},
    }
    keys = [value_at(each, ("topologyKey",)) for each in builder.entries(SPREADS)]
    path = (*SPREADS, [*keys, ZONE].index(ZONE))
    builder.put(path, merged(default, builder.get(path)))


def _claims(document: Document) -> dict[str, Claim]:
    at = ("spec", "persistence")
    claim = claim_of(document, (*at, "storage"), (*at, "storageClassName"), "10Gi")
    if not claim.size:
        return {}
    return claim_templates(document, (*_OVERRIDE, "volumeClaimTemplates")) or {"persistence": claim}


RABBITMQ_CLUSTER = Operator(_layouts, _expand)
