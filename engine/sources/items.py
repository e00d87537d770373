"""Decodes the items of a dump or of a cluster's reply.

Most are pods that a controller made. Only their placement fields are decoded, and replicas
share whatever they have in common, which is what lets 150,000 of them fit in memory.
"""

from collections.abc import Callable
from typing import Any, Literal

import msgspec
from msgspec import UNSET, Raw, Struct, defstruct

from podgrid.engine.admission.template_parts import (
    POD_SPEC,
    VOLUME_SOURCES,
    Shape,
    is_needed_annotation,
)
from podgrid.engine.model.paths import Json
from podgrid.engine.sources.json_text import decode
from podgrid.engine.sources.stripping import (
    POD_STATUS,
    is_implied_condition,
    without_idle_containers,
)

_LISTS = {"containers", "initContainers", "ports", "volumes", "conditions"}
_NOTHING = Raw()
_encode = msgspec.json.Encoder().encode


def _struct(shape: Shape, **extra: Any) -> Any:
    """A type that decodes the fields of a shape, and skips the rest unread."""
    fields: dict[str, Any] = {}
    for name, inner in shape.items():
        if isinstance(inner, bool):
            fields[name] = Raw
        elif name in _LISTS or name.endswith("Statuses"):
            fields[name] = list[_struct(inner)]  # type: ignore[misc]
        else:
            fields[name] = _struct(inner)
    return defstruct("Part", [(n, t, UNSET) for n, t in (fields | extra).items()], gc=False)


class _Metadata(Struct, gc=False):
    name: str
    namespace: str
    uid: str
    ownerReferences: Raw
    labels: Raw = _NOTHING
    annotations: dict[str, str] = {}
    generateName: str = ""
    creationTimestamp: str = ""
    deletionTimestamp: str = ""


class _Condition(Struct, gc=False):
    type: str
    status: str
    reason: str | None = None
    message: str | None = None
    lastTransitionTime: str | None = None


_Volume = _struct({"name": True, **VOLUME_SOURCES})
_Pod = defstruct(
    "Pod",
    [
        ("metadata", _Metadata),
        ("spec", _struct(POD_SPEC, nodeName=str, volumes=list[_Volume])),  # type: ignore[valid-type]
        ("status", _struct(POD_STATUS, startTime=str, conditions=list[_Condition])),
        # The items of a PodList leave their type out.
        ("kind", Literal["Pod"], "Pod"),
        ("apiVersion", Literal["v1"], "v1"),
    ],
    gc=False,
)
_decode_pod: Callable[[Raw | bytes], Any] = msgspec.json.Decoder(_Pod).decode


class _Shared(dict[bytes, Any]):
    """Decodes each distinct text once."""

    def __missing__(self, text: bytes) -> Any:
        value = self[text] = decode(text)
        return value


class ItemDecoder:
    def __init__(self) -> None:
        self._shared = _Shared()
        self._words: dict[str, str] = {}
        self._statuses: dict[tuple[bytes, bytes], Json] = {}

    def decode(self, item: Raw) -> Any:
        return self._owned_pod(item) or decode(item)

    def shrink(self, item: Any) -> Any:
        """The same result for an item that was parsed from YAML."""
        if type(item) is dict and item.get("kind", "Pod") == "Pod":
            return self._owned_pod(_encode(item)) or item
        return item

    def _owned_pod(self, item: Raw | bytes) -> Json | None:
        try:
            pod = _decode_pod(item)
        except msgspec.ValidationError:
            return None
        if not pod.spec.containers:
            return None
        spec, common = self._spec(pod.spec)
        return {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": self._metadata(pod.metadata),
            "spec": spec,
            "status": self._status(pod.status, common),
        }

    def _metadata(self, metadata: _Metadata) -> Json:
        word = self._words.setdefault
        kept: Json = {
            "name": metadata.name,
            "namespace": word(metadata.namespace, metadata.namespace),
            "uid": metadata.uid,
        }
        if owners := self._shared[bytes(metadata.ownerReferences)]:
            kept["ownerReferences"] = owners
        if metadata.labels and (labels := self._shared[bytes(metadata.labels)]):
            kept["labels"] = labels
        if prefix := metadata.generateName:
            kept["generateName"] = word(prefix, prefix)
        if metadata.creationTimestamp:
            kept["creationTimestamp"] = metadata.creationTimestamp
        if metadata.deletionTimestamp:
            kept["deletionTimestamp"] = metadata.deletionTimestamp
        if annotations := metadata.annotations:
            needed = {key: annotations[key] for key in annotations if is_needed_annotation(key)}
            if needed:
                kept["annotations"] = self._shared[_encode(needed)]
        return kept

    def _spec(self, spec: Any) -> tuple[Json, bytes]:
        """The spec, and the text of the part that replicas have in common."""
        # A DaemonSet's pods differ in their affinity, and a StatefulSet's in their volumes.
        node, affinity, volumes = spec.nodeName, spec.affinity, spec.volumes
        spec.nodeName = spec.affinity = spec.volumes = UNSET
        common = _encode(spec)
        kept = self._shared[common].copy()
        if node:
            kept["nodeName"] = self._words.setdefault(node, node)
        if affinity and (rules := self._shared[bytes(affinity)]) is not None:
            kept["affinity"] = rules
        # Each pod's token volume has a name of its own, and would make the list unique.
        if volumes and (needed := [each for each in volumes if each != _Volume(each.name)]):
            kept["volumes"] = self._shared[_encode(needed)]
        return kept, common

    def _status(self, status: Any, spec: bytes) -> Json:
        started, conditions = status.startTime, status.conditions
        status.startTime = status.conditions = UNSET
        key = (_encode(status), spec)
        if (shared := self._statuses.get(key)) is None:
            shared = without_idle_containers(decode(key[0]), self._shared[spec])
            self._statuses[key] = shared
        kept = shared.copy()
        if started:
            kept["startTime"] = started
        if conditions:
            kept["conditions"] = [
                self._condition(each)
                for each in conditions
                if not is_implied_condition(each.type, each.status)
            ]
        return kept

    def _condition(self, condition: _Condition) -> Json:
        word = self._words.setdefault
        kept = {
            "type": word(condition.type, condition.type),
            "status": word(condition.status, condition.status),
        }
        if condition.reason:
            kept["reason"] = condition.reason
        if condition.message:
            kept["message"] = condition.message
        if condition.lastTransitionTime:
            kept["lastTransitionTime"] = condition.lastTransitionTime
        return kept
