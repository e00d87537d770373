"""Which parts of a pod or a pod template bear on placement."""

import re
from functools import lru_cache
from typing import Any

from podgrid.engine.model.paths import Json

# Names the fields to keep. True keeps a whole value; a shape applies to each entry of a list.
Shape = dict[str, "Shape | bool"]


def whole(names: str) -> Shape:
    return dict.fromkeys(names.split(), True)


_PORT = whole("containerPort hostPort hostIP protocol")
_CONTAINER: Shape = {**whole("name image resources restartPolicy"), "ports": _PORT}
VOLUME_SOURCES: Shape = {
    **whole("persistentVolumeClaim ephemeral emptyDir hostPath"),
    **whole("awsElasticBlockStore azureDisk azureFile cinder gcePersistentDisk iscsi rbd"),
    **whole("portworxVolume vsphereVolume"),
    "csi": whole("driver"),
}
POD_SPEC: Shape = {
    **whole("nodeName nodeSelector affinity tolerations topologySpreadConstraints os"),
    **whole("schedulerName schedulingGates priority priorityClassName preemptionPolicy"),
    **whole("runtimeClassName overhead resources resourceClaims hostNetwork"),
    **whole("restartPolicy activeDeadlineSeconds"),
    "containers": _CONTAINER,
    "initContainers": _CONTAINER,
    "volumes": {"name": True, **VOLUME_SOURCES},
}

_NEEDED_ANNOTATION = re.compile(
    r"""
      (pv|volume|volume\.beta|storageclass|storageclass\.beta|storage\.alpha)\.kubernetes\.io/
    | (deployment|batch|scheduler\.alpha|(capacity\.)?cluster-autoscaler)\.kubernetes\.io/
    | controller\.kubernetes\.io/pod-deletion-cost$
    | kubernetes\.io/config\.mirror$
    | kubectl\.kubernetes\.io/restartedAt$
    | deprecated\.daemonset\.template\.generation$
    | cnpg\.io/hibernation$
    | (strimzi\.io|rabbitmq\.com|karpenter\.sh|rollout\.argoproj\.io|podgrid\.io)/
    | multicluster\.admiralty\.io/(?!sourcepod-manifest$)
    """,
    re.VERBOSE,
)


def pick(value: Any, shape: Shape | bool) -> Any:
    """The fields of `value` that `shape` names."""
    if isinstance(shape, bool):
        return value
    if type(value) is list:
        return [pick(entry, shape) for entry in value]
    if type(value) is not dict:
        return value
    return {key: pick(entry, shape[key]) for key, entry in value.items() if key in shape}


@lru_cache(maxsize=1024)
def is_needed_annotation(key: str) -> bool:
    return bool(_NEEDED_ANNOTATION.match(key))


def is_needed_volume(volume: Any) -> bool:
    """A volume that names no source is an emptyDir."""
    return (
        type(volume) is not dict or len(volume) < 2 or not volume.keys().isdisjoint(VOLUME_SOURCES)
    )


def needed_spec(spec: Any) -> Any:
    if type(spec) is dict and type(spec.get("volumes")) is list:
        spec = dict(spec)
        if volumes := list(filter(is_needed_volume, spec.pop("volumes"))):
            spec["volumes"] = volumes
    return pick(spec, POD_SPEC)


def needed_metadata(metadata: Any, shape: Shape) -> Any:
    kept = pick(metadata, shape)
    if type(metadata) is dict and type(annotations := metadata.get("annotations")) is dict:
        needed = {key: text for key, text in annotations.items() if is_needed_annotation(key)}
        if needed:
            kept["annotations"] = needed
    return kept


def needed_template(template: Json) -> Json:
    kept = {}
    if "metadata" in template:
        kept["metadata"] = needed_metadata(template["metadata"], whole("labels"))
    if "spec" in template:
        kept["spec"] = needed_spec(template["spec"])
    return kept
