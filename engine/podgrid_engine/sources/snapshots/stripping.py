"""Cuts an object down to what placement needs, so that it holds nothing confidential."""

from typing import Any

from podgrid_engine.admission.template_digest import stripped_template
from podgrid_engine.cluster.pools.karpenter_settings import with_settings_noted
from podgrid_engine.model.paths import FieldPath, Json, value_at, with_value
from podgrid_engine.model.pod_status import (
    POD_STATUS,
    _is_list_of,
    is_implied_condition,
    without_idle_containers,
)
from podgrid_engine.model.template_parts import Shape, needed_metadata, needed_spec, pick, whole
from podgrid_engine.sources.snapshots.kept_fields import Fields, kept_fields

_METADATA = whole(
    "name generateName namespace uid generation labels ownerReferences"
    " creationTimestamp deletionTimestamp"
)

_SHAPES: dict[str, Shape] = {
    "Node": {
        "spec": whole("unschedulable taints"),
        "status": {
            **whole("allocatable capacity images declaredFeatures"),
            "nodeInfo": whole("kubeletVersion"),
            "conditions": whole("type status reason"),
        },
    },
    "Namespace": {"status": whole("phase")},
    "Service": {"spec": whole("selector type clusterIP externalName ports trafficDistribution")},
    "HorizontalPodAutoscaler": {"spec": whole("scaleTargetRef minReplicas maxReplicas")},
}
TEMPLATES: dict[str, FieldPath] = {
    "CronJob": ("spec", "jobTemplate", "spec", "template"),
    **dict.fromkeys(
        ("Deployment", "ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet", "Job"),
        ("spec", "template"),
    ),
}
# Free-form settings of storage drivers, which can hold passwords.
_DRIVER_SETTINGS: tuple[FieldPath, ...] = (
    ("parameters",),
    ("mountOptions",),
    ("spec", "mountOptions"),
    ("spec", "csi", "volumeAttributes"),
    ("spec", "flexVolume", "options"),
    ("spec", "source", "inlineVolumeSpec", "mountOptions"),
    ("spec", "source", "inlineVolumeSpec", "csi", "volumeAttributes"),
    ("spec", "source", "inlineVolumeSpec", "flexVolume", "options"),
    ("status", "attachmentMetadata"),
)

# Errors quote what was sent, such as a mount option or an env value that a webhook refused.
_ERROR_TEXT = ("message", "attachError", "detachError")


def _strip_pod(pod: Json) -> Json:
    status = without_idle_containers(pick(pod.get("status", {}), POD_STATUS), pod.get("spec"))
    if _is_list_of(dict, value_at(status, ("conditions",))):
        status["conditions"] = [
            # Only the scheduler's message is shown.
            condition if condition.get("type") == "PodScheduled" else _without_errors(condition)
            for condition in status["conditions"]
            if not is_implied_condition(condition.get("type"), condition.get("status"))
        ]
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": needed_metadata(pod.get("metadata", {}), _METADATA),
        "spec": needed_spec(pod.get("spec", {})),
        "status": status,
    }


def strip_built_in(body: Json) -> Json:
    kind, whole_body = body["kind"], body
    if kind == "Pod":
        return _strip_pod(body)
    if kind in _SHAPES:
        body = pick(body, {**whole("apiVersion kind metadata"), **_SHAPES[kind]})
    for path in _DRIVER_SETTINGS:
        body = with_value(body, path, None)
    if kind in TEMPLATES and type(template := value_at(body, TEMPLATES[kind])) is dict:
        body = with_value(body, TEMPLATES[kind], stripped_template(template))
    stripped: Json = _strip_metadata(body)
    if kind == "Deployment":
        stripped = with_settings_noted(stripped, whole_body)
    if "status" in stripped:
        stripped["status"] = _without_errors(stripped["status"])
    return stripped


def _without_errors(value: Any) -> Any:
    if type(value) is list:
        return list(map(_without_errors, value))
    if type(value) is not dict:
        return value
    return {key: _without_errors(entry) for key, entry in value.items() if key not in _ERROR_TEXT}


def _strip_metadata(value: Any) -> Any:
    """Claim templates and job templates have annotations of their own."""
    if type(value) is list:
        return [_strip_metadata(entry) for entry in value]
    if type(value) is not dict:
        return value
    return {
        key: needed_metadata(entry, _METADATA) if key == "metadata" else _strip_metadata(entry)
        for key, entry in value.items()
    }


def strip_custom(body: Json, fields: Fields) -> Json:
    kept: Json = pick(body, whole("apiVersion kind")) | kept_fields(body, fields)
    kept["metadata"] = needed_metadata(body.get("metadata", {}), _METADATA)
    # That there is a status at all shows that the operator has seen the object.
    if body.get("status"):
        conditions = value_at(body, ("status", "conditions"), [])
        brief = kept_fields(conditions, whole("type status reason")) or []
        kept = with_value(kept, ("status", "conditions"), brief)
    return kept
