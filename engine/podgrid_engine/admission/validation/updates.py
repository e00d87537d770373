"""What the API server refuses to change in an object that it holds, in the server's own words.

A manifest that leaves a field out asks for its default, unless the cluster fills the field in.
The stored object may come from a snapshot, so a field that it could have lost is not compared.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from msgspec import Struct

from podgrid_engine.admission.template_digest import Template
from podgrid_engine.admission.validation.comparing import equal, holds, plain, spec_form
from podgrid_engine.admission.validation.pod_updates import validate_pod_update
from podgrid_engine.admission.validation.schema import API_VERSIONS, schema_of
from podgrid_engine.model import releases
from podgrid_engine.model.paths import FieldPath, Json, as_list, as_mapping, value_at, with_value
from podgrid_engine.model.quantity import QuantityError, parse_quantity
from podgrid_engine.model.refusal import Fault, Violation
from podgrid_engine.model.template_parts import needed_metadata, needed_spec, whole
from podgrid_engine.model.version import Version

_IMMUTABLE = "field is immutable"
_ONCE = "may not change once set"
_STATEFUL_SET = (
    "updates to statefulset spec for fields other than 'replicas', 'ordinals', 'template', "
    "'updateStrategy', 'revisionHistoryLimit', 'persistentVolumeClaimRetentionPolicy' and "
    "'minReadySeconds' are forbidden"
)
_CLAIM = (
    "spec is immutable after creation except resources.requests and volumeAttributesClassName "
    "for bound claims"
)
# With these annotations, Argo CD and Flux delete an object that they cannot update.
_RECREATING = {
    "argocd.argoproj.io/sync-options": "force=true",
    "kustomize.toolkit.fluxcd.io/force": "enabled",
}


class _ObjectUpdate(Struct, frozen=True):
    stored: Json
    applied: Json
    version: Version

    @property
    def is_whole(self) -> bool:
        """Whether the stored object is as the server gave it. A snapshot's has fewer fields."""
        return bool(value_at(self.stored, ("metadata", "resourceVersion")))

    def values(self, path: FieldPath) -> tuple[Any, Any]:
        return value_at(self.stored, path), value_at(self.applied, path)


_Rule = Callable[[_ObjectUpdate], Iterator[Violation]]


def validate_update(stored: Json, applied: Json, version: Version) -> list[Violation]:
    """Why a server would refuse to replace one valid object with another."""
    kind = str(applied.get("kind"))
    if applied.get("apiVersion") != API_VERSIONS.get(kind) or _is_created_anew(stored, applied):
        return []
    update = _ObjectUpdate(stored, applied, version)
    return [violation for rule in _RULES.get(kind, ()) for violation in rule(update)]


def _is_created_anew(stored: Json, applied: Json) -> bool:
    uid, annotations = ("metadata", "uid"), value_at(applied, ("metadata", "annotations"))
    return value_at(applied, uid) not in (None, value_at(stored, uid)) or any(
        word in str(as_mapping(annotations).get(key)).lower() for key, word in _RECREATING.items()
    )


def _refused(path: FieldPath, message: str) -> Violation:
    return Violation(Fault.INVALID, path, message)


def _fixed(
    field: str,
    message: str = _IMMUTABLE,
    *,
    default: Any = None,
    form: Callable[[Any], Any] = plain,
    filled_in: bool = False,
    once: bool = False,
    stripped: bool = False,
) -> _Rule:
    """The rule for a field that keeps its value.

    With `filled_in`, the cluster sets it where a manifest does not. With `once`, it may be set
    while it is empty. With `stripped`, a snapshot may lack it.
    """
    path = tuple(field.split("."))

    def rule(update: _ObjectUpdate) -> Iterator[Violation]:
        old, new = (form(default if each in (None, "") else each) for each in update.values(path))
        may_be_set = once or (stripped and not update.is_whole)
        if old != new and not (new is None and filled_in) and not (old is None and may_be_set):
            yield _refused(path, message)

    return rule


def _when(condition: Callable[[_ObjectUpdate], object], rule: _Rule) -> _Rule:
    return lambda update: rule(update) if condition(update) else iter(())


def _claim_templates(update: _ObjectUpdate) -> Iterator[Violation]:
    def form(template: Any) -> Any:
        metadata = as_mapping(value_at(template, ("metadata",)))
        kept = needed_metadata(metadata, whole("name labels"))
        if update.is_whole:
            kept["annotations"] = metadata.get("annotations")
        return plain(kept), spec_form(value_at(template, ("spec",)))

    path = ("spec", "volumeClaimTemplates")
    old, new = ([*map(form, as_list(each))] for each in update.values(path))
    if old != new:
        yield _refused(path, _STATEFUL_SET)


def _job_template(update: _ObjectUpdate) -> Iterator[Violation]:
    """A suspended Job may still be sent to other nodes, and in later releases be resized."""
    path = ("spec", "template")
    old, new = map(as_mapping, update.values(path))
    stored = update.stored
    is_mutable = update.version in releases.SUSPENDED_JOB_IS_MUTABLE
    busy = value_at(stored, ("status", "active" if is_mutable else "startTime"))
    if value_at(stored, ("spec", "suspend")) and not busy:
        if is_mutable:
            old, new = map(_without_container_resources, (old, new))
        if not update.is_whole:
            # Its digest covers annotations that may change, so only what is in sight is compared.
            old, new = ({"spec": needed_spec(each.get("spec"))} for each in (old, new))
        affinity = value_at(new, ("spec", "affinity"), {})
        affinity = with_value(affinity, ("nodeAffinity",), None)
        fixed = with_value(value_at(old, ("spec", "affinity"), {}), ("nodeAffinity",), None)
        free = dict.fromkeys(("nodeSelector", "tolerations", "schedulingGates"))
        old, new = (
            {"spec": spec_form({**as_mapping(each.get("spec")), **free, "affinity": rest or None})}
            for each, rest in ((old, fixed), (new, affinity))
        )
    if not Template(old).matches(new):
        yield _refused(path, _IMMUTABLE)


def _without_container_resources(template: Json) -> Json:
    for among in ("containers", "initContainers"):
        for index in range(len(as_list(value_at(template, ("spec", among))))):
            template = with_value(template, ("spec", among, index, "resources"), None)
    return template


def _job_completions(update: _ObjectUpdate) -> Iterator[Violation]:
    path = ("spec", "completions")
    old, new = update.values(path)
    if old == new or (new is None and old == 1):
        return
    if value_at(update.applied, ("spec", "completionMode")) != "Indexed":
        yield _refused(path, _IMMUTABLE)
    elif new != value_at(update.applied, ("spec", "parallelism"), 1):
        yield _refused(path, "can only be modified in tandem with spec.parallelism")


def _failure_policy(policy: Any) -> Any:
    """A condition that states no status means True."""
    rules = map(as_mapping, as_list(value_at(policy, ("rules",))))
    return [
        plain(
            rule
            | {
                "onPodConditions": [
                    {"status": "True", **as_mapping(each)}
                    for each in as_list(rule.get("onPodConditions"))
                ]
            }
        )
        for rule in rules
    ]


def _is_unbound(update: _ObjectUpdate) -> bool:
    return str(value_at(update.stored, ("status", "phase"), "Bound")) != "Bound"


def _claim_size(update: _ObjectUpdate) -> Iterator[Violation]:
    path = ("spec", "resources", "requests", "storage")
    with suppress(QuantityError):
        old, new = (parse_quantity(str(each)) for each in update.values(path))
        capacity = value_at(update.stored, ("status", "capacity", "storage"))
        if new != old and _is_unbound(update):
            yield _refused(path, _CLAIM)
        elif new < old and update.version not in releases.CLAIM_MAY_SHRINK:
            yield _refused(path, "field can not be less than previous value")
        elif new < old and (capacity is None or new <= parse_quantity(str(capacity))):
            yield _refused(path, "field can not be less than status.capacity")


def _claim_class(update: _ObjectUpdate) -> Iterator[Violation]:
    """An empty name is a value here: it asks for no class."""
    path = ("spec", "storageClassName")
    old, new = update.values(path)
    if None not in (old, new) and old != new:
        yield _refused(path, _CLAIM)


def _volume_source(update: _ObjectUpdate) -> Iterator[Violation]:
    def form(source: Any) -> Json:
        settings = {key: each for key, each in as_mapping(source).items() if each}
        return {key: each for key, each in settings.items() if key != "controllerExpandSecretRef"}

    old, new = map(spec_form, update.values(("spec",)))
    for field, type_name in schema_of(update.version.minor)["PersistentVolumeSpec"].items():
        if type_name.endswith("Source") and field in old:
            same = equal if update.is_whole else holds
            if field not in new or not same(form(new[field]), form(old[field])):
                message = "spec.persistentvolumesource is immutable after creation"
                yield _refused(("spec", field), message)


def _node_drivers(update: _ObjectUpdate) -> Iterator[Violation]:
    path = ("spec", "drivers")
    old, new = ([*map(as_mapping, as_list(each))] for each in update.values(path))
    for index, driver in enumerate(new):
        namesakes = (each for each in old if each.get("name") == driver.get("name"))
        if any(plain(each) != plain(driver) for each in namesakes):
            yield _refused((*path, index), _IMMUTABLE)


def _has_cluster_ip(update: _ObjectUpdate) -> bool:
    return "ExternalName" not in update.values(("spec", "type"))


def _stays_load_balancer(update: _ObjectUpdate) -> bool:
    return update.values(("spec", "type")) == ("LoadBalancer", "LoadBalancer")


def _first(values: Any) -> Any:
    return value_at(values, (0,))


_SELECTOR = _fixed("spec.selector")
_NODE = 'node updates may not change {} except from "" to valid'
_RULES: dict[str, tuple[_Rule, ...]] = {
    "Deployment": (_SELECTOR,),
    "ReplicaSet": (_SELECTOR,),
    "DaemonSet": (_SELECTOR,),
    "StatefulSet": (
        _fixed("spec.selector", _STATEFUL_SET),
        _fixed("spec.serviceName", _STATEFUL_SET),
        _fixed("spec.podManagementPolicy", _STATEFUL_SET, default="OrderedReady"),
        _claim_templates,
    ),
    "Job": (
        _fixed("spec.selector", filled_in=True),
        _job_template,
        _job_completions,
        _fixed("spec.completionMode", default="NonIndexed"),
        _fixed("spec.podFailurePolicy", form=_failure_policy),
        _fixed("spec.backoffLimitPerIndex"),
        _fixed("spec.successPolicy"),
        _fixed("spec.managedBy", filled_in=True),
    ),
    "Pod": (lambda update: validate_pod_update(update.stored, update.applied),),
    "PersistentVolumeClaim": (
        _fixed("spec.accessModes", _CLAIM),
        _fixed("spec.selector", _CLAIM),
        _fixed("spec.volumeMode", _CLAIM, default="Filesystem"),
        _fixed("spec.volumeName", _CLAIM, filled_in=True, once=True),
        _fixed("spec.dataSource", _CLAIM, filled_in=True),
        _fixed("spec.dataSourceRef", _CLAIM, filled_in=True),
        _when(_is_unbound, _fixed("spec.volumeAttributesClassName", _CLAIM)),
        _claim_class,
        _claim_size,
    ),
    "PersistentVolume": (
        _volume_source,
        _fixed("spec.volumeMode", default="Filesystem"),
        _fixed("spec.nodeAffinity", filled_in=True, once=True),
    ),
    "StorageClass": (
        _fixed("provisioner", "updates to provisioner are forbidden."),
        _fixed("parameters", "updates to parameters are forbidden.", stripped=True),
        _fixed("reclaimPolicy", "updates to reclaimPolicy are forbidden.", default="Delete"),
        _fixed("volumeBindingMode", default="Immediate"),
    ),
    "PriorityClass": (
        _fixed("value", "may not be changed in an update.", default=0),
        _fixed("preemptionPolicy", default="PreemptLowerPriority"),
    ),
    "RuntimeClass": (_fixed("handler"),),
    "Service": (
        _when(_has_cluster_ip, _fixed("spec.clusterIP", _ONCE, filled_in=True, once=True)),
        *(
            _when(_has_cluster_ip, _fixed(field, _ONCE, form=_first, filled_in=True, once=True))
            for field in ("spec.clusterIPs", "spec.ipFamilies")
        ),
        _when(
            _stays_load_balancer,
            _fixed("spec.loadBalancerClass", _ONCE, filled_in=True, stripped=True),
        ),
    ),
    "Node": (
        _fixed("spec.podCIDR", _NODE.format("podCIDR"), filled_in=True, once=True),
        _fixed("spec.podCIDRs", _NODE.format("podCIDR"), filled_in=True, once=True),
        _fixed("spec.providerID", _NODE.format("providerID"), filled_in=True, once=True),
    ),
    "CSIDriver": (
        _fixed("spec.attachRequired", default=True),
        _fixed("spec.volumeLifecycleModes", default=["Persistent"]),
    ),
    "CSINode": (_node_drivers,),
    "CSIStorageCapacity": (_fixed("nodeTopology"), _fixed("storageClassName")),
    "VolumeAttachment": (
        _fixed("spec.attacher"),
        _fixed("spec.nodeName"),
        _fixed("spec.source.persistentVolumeName"),
    ),
    "ResourceQuota": (_fixed("spec.scopes", form=lambda scopes: {*map(str, as_list(scopes))}),),
}
