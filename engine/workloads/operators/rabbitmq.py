"""A RabbitmqCluster: one StatefulSet, which the resource's `override` patches."""

from podgrid.engine.model.document import Document
from podgrid.engine.model.labels import ZONE
from podgrid.engine.model.paths import FieldPath, value_at
from podgrid.engine.model.refusal import Fault, RefusedError, Violation
from podgrid.engine.model.storage import Claim
from podgrid.engine.model.workload import Location
from podgrid.engine.workloads.deployment import REPLICAS
from podgrid.engine.workloads.expansion import Context, Expansion, replica_count
from podgrid.engine.workloads.operators.blueprint import Blueprint, merged
from podgrid.engine.workloads.operators.companions import claim_of, claim_templates, service
from podgrid.engine.workloads.operators.layout import (
    CONTAINER_LISTS,
    POD_FIELDS,
    RESOURCES,
    SPREADS,
    Layout,
    Operator,
    same_names,
)

_OVERRIDE = ("spec", "override", "statefulSet", "spec")
_POD = (*_OVERRIDE, "template", "spec")
_IN_BOTH = ("affinity", "tolerations")
_OWN = Layout.of(("spec",), **same_names(*_IN_BOTH, "resources", "image"))
_ONLY_OVERRIDDEN = Layout.of(
    (*_OVERRIDE, "template"),
    **same_names("nodeSelector", "topologySpreadConstraints", "volumes", under="spec"),
    **same_names("priorityClassName", "schedulerName", "runtimeClassName", under="spec"),
    hostNetwork="spec.hostNetwork",
    **same_names("labels", "annotations", under="metadata"),
)
_LAYOUT = Layout({**_OWN.fields, **_ONLY_OVERRIDDEN.fields})
_CHECKED = Layout({**_OWN.fields, (): (*_OVERRIDE, "template")})
_NO_DEFAULT_SPREAD = "rabbitmq.com/disable-default-topology-spread-constraints"
_DEFAULT_RESOURCES = {
    "limits": {"cpu": "2000m", "memory": "2Gi"},
    "requests": {"cpu": "1000m", "memory": "2Gi"},
}
_SETUP_RESOURCES = {"requests": {"cpu": "20m", "memory": "64Mi"}}


def _layouts(document: Document) -> list[Layout]:
    pod = value_at(document.body, _POD)
    if isinstance(pod, dict) and "containers" not in pod:
        message = "Required value: write `containers: []` to leave them as they are"
        raise RefusedError(Violation(Fault.REQUIRED, (*_POD, "containers"), message))
    return [_CHECKED]


def _expand(document: Document, context: Context) -> Expansion:
    name = document.key.name
    selector = {"app.kubernetes.io/name": name}
    blueprint = Blueprint(document, _LAYOUT, container="rabbitmq")
    roles = {"app.kubernetes.io/component": "rabbitmq", "app.kubernetes.io/part-of": "rabbitmq"}
    blueprint.label(selector | roles, overridable=True)
    blueprint.default(RESOURCES, _DEFAULT_RESOURCES)
    setup = blueprint.container("setup-container", "initContainers")
    blueprint.put((*setup, "resources"), _SETUP_RESOURCES)
    for field in _IN_BOTH:
        blueprint.patch(POD_FIELDS[field], Location(document, (*_POD, field)))
    for among in CONTAINER_LISTS:
        blueprint.patch_containers(among, Location(document, (*_POD, among)))
    switch = value_at(document.body, ("metadata", "annotations", _NO_DEFAULT_SPREAD))
    if str(switch).strip() != "true":
        _spread_by_default(blueprint, selector)

    replicas_at: FieldPath = (*_OVERRIDE, "replicas")
    if value_at(document.body, replicas_at) is None:
        replicas_at = REPLICAS
    workload = blueprint.stateful_set(
        f"{name}-server",
        replica_count(document, replicas_at),
        selector,
        _claims(document),
        ordered=value_at(document.body, (*_OVERRIDE, "podManagementPolicy")) == "OrderedReady",
        replicas_at=Location(document, replicas_at),
        scaffold={(*_POD, "containers"): []},
    )
    return Expansion([workload], [service(name, selector), service(f"{name}-nodes", selector)])


def _spread_by_default(blueprint: Blueprint, selector: dict[str, str]) -> None:
    """The override is a strategic merge patch, so a spread on the same key merges into it."""
    default = {
        "maxSkew": 1,
        "topologyKey": ZONE,
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": {"matchLabels": selector},
    }
    keys = [value_at(each, ("topologyKey",)) for each in blueprint.entries(SPREADS)]
    path = (*SPREADS, [*keys, ZONE].index(ZONE))
    blueprint.put(path, merged(default, blueprint.get(path)))


def _claims(document: Document) -> dict[str, Claim]:
    if overridden := claim_templates(document, (*_OVERRIDE, "volumeClaimTemplates")):
        return overridden
    at = ("spec", "persistence")
    claim = claim_of(document, (*at, "storage"), (*at, "storageClassName"), "10Gi")
    return {"persistence": claim} if claim.size else {}


RABBITMQ_CLUSTER = Operator(_layouts, _expand)
