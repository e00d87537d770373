"""Decodes the items of a dump or of a cluster's reply.

Most are pods that a controller made. Only their placement fields are decoded, and replicas
share whatever they have in common, which is what lets 150,000 of them fit in memory.
"""

from collections.abc import Callable
from datetime import datetime
from sys import intern
from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, Raw, Struct, defstruct

from podgrid_engine.formats.json_text import decode, reads_as_written
from podgrid_engine.model.paths import Json, value_at
from podgrid_engine.model.pod_parts import NO_FIELDS, PodParts, PodTexts
from podgrid_engine.model.pod_status import (
    POD_STATUS,
    is_implied_condition,
    without_idle_containers,
)
from podgrid_engine.model.template_parts import (
    POD_SPEC,
    VOLUME_SOURCES,
    Shape,
    is_needed_annotation,
)

_LISTS = {"containers", "initContainers", "ports", "volumes", "conditions"}
# By kind, a mapping and one of its fields. A ReplicaSet repeats the pod spec of its Deployment.
_OFTEN_REPEATED: dict[str, tuple[tuple[str, ...], str]] = {
    "Deployment": (("spec", "template"), "spec"),
    "ReplicaSet": (("spec", "template"), "spec"),
    "Node": ((), "status"),
}
_STORAGE_START = b'{"apiVersion":"v1","kind":"PersistentVolume'
_NOTHING = Raw(b"null")
_Word = Annotated[str, Meta(min_length=1)]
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
    name: _Word
    namespace: _Word
    uid: _Word
    ownerReferences: Raw
    labels: Raw = _NOTHING
    annotations: dict[str, str] | None = None
    generateName: str | None = None
    creationTimestamp: datetime | None = None
    deletionTimestamp: datetime | None = None


class _SharedMetadata(Struct, gc=False, omit_defaults=True):
    ownerReferences: Raw
    labels: Raw
    generateName: str | None = None
    annotations: dict[str, str] | None = None


class _Condition(Struct, gc=False, omit_defaults=True):
    type: str
    status: str
    reason: str | None = None
    message: str | None = None
    lastTransitionTime: datetime | None = None


_Volume = _struct({"name": True, **VOLUME_SOURCES})
_Pod = defstruct(
    "Pod",
    [
        ("metadata", _Metadata),
        ("spec", _struct(POD_SPEC, nodeName=str, volumes=list[_Volume])),  # type: ignore[valid-type]
        ("status", _struct(POD_STATUS, startTime=datetime, conditions=list[_Condition])),
        # The items of a PodList leave their type out.
        ("kind", Literal["Pod"], "Pod"),
        ("apiVersion", Literal["v1"], "v1"),
    ],
    gc=False,
)
_decode_pod: Callable[[Raw | bytes], Any] = msgspec.json.Decoder(_Pod).decode
_decode_pods: Callable[[bytes], list[Any]] = msgspec.json.Decoder(list[_Pod]).decode  # type: ignore[valid-type]


class _StorageMetadata(Struct, gc=False):
    name: _Word
    uid: _Word
    namespace: str = ""


class StorageText(Struct, gc=False, rename="camel"):
    """A stored claim or volume, of which only the key is decoded."""

    api_version: Literal["v1"]
    kind: Literal["PersistentVolume", "PersistentVolumeClaim"]
    metadata: _StorageMetadata
    text: Any = None


_decode_storage = msgspec.json.Decoder(StorageText).decode


def storage_text(text: bytes) -> StorageText | None:
    """None for any other object, and for one that would not read as `decode` reads it."""
    if not (text.startswith(_STORAGE_START) and reads_as_written(text)):
        return None
    try:
        item = _decode_storage(text)
    except msgspec.ValidationError:
        return None
    item.text = text
    return item


class _Texts(dict[bytes, bytes]):
    """One copy of each distinct text, checked and without its nulls."""

    def __missing__(self, text: bytes) -> bytes:
        clean = self[text] = _encode(decode(text))
        return clean


class _Latest:
    """The text of one part. Replicas follow each other, and comparing is quicker than encoding."""

    def __init__(self, text_of: Callable[[Any], bytes]) -> None:
        self._text_of = text_of
        self.value: Any = None
        self.text = b""

    def become(self, value: Any) -> None:
        self.text, self.value = self._text_of(value), value


class ItemDecoder:
    def __init__(self) -> None:
        texts = _Texts()

        def field(name: str) -> _Latest:
            return _Latest(lambda value: texts[_encode({name: value})] if value else NO_FIELDS)

        self._metadata = _Latest(lambda parts: texts[_encode(_shared_metadata(*parts))])
        self._spec = _Latest(lambda spec: texts[_encode(spec)])
        self._affinity, self._volumes = field("affinity"), field("volumes")
        self._statuses: dict[tuple[bytes, bytes], bytes] = {}
        self._texts = PodTexts("", *[NO_FIELDS] * 4)

    def decode(self, item: Raw | bytes) -> Any:
        """The parts of a pod that a controller made, or the plain value of anything else."""
        return self._owned_pod(item) or decode(item)

    def owned_pods(self, array: bytes) -> list[PodParts] | None:
        """Decode an array of owned pods in one pass. Return None if it holds anything else."""
        try:
            pods = _decode_pods(array)
        except msgspec.DecodeError:
            return None
        return list(map(self._parts, pods)) if all(pod.spec.containers for pod in pods) else None

    def shrink(self, item: Any) -> Any:
        """The same result for an item that was parsed from YAML."""
        if type(item) is dict and item.get("kind", "Pod") == "Pod":
            return self._owned_pod(_encode(item)) or item
        return item

    def _owned_pod(self, item: Raw | bytes) -> PodParts | None:
        try:
            pod = _decode_pod(item)
        except msgspec.ValidationError:
            return None
        return self._parts(pod) if pod.spec.containers else None

    def _parts(self, pod: Any) -> PodParts:
        metadata, spec, status = pod.metadata, pod.spec, pod.status
        node, affinity, volumes = spec.nodeName, spec.affinity, spec.volumes
        started, ready_since = status.startTime, _take_ready_time(status)
        spec.nodeName = spec.affinity = spec.volumes = status.startTime = UNSET
        # Each pod's token volume has a name of its own, and would make the list unique.
        if volumes != self._volumes.value:
            self._volumes.become(volumes and [v for v in volumes if v != _Volume(v.name)])
        if spec != self._spec.value:
            self._spec.become(spec)
        if affinity != self._affinity.value:
            self._affinity.become(affinity)
        shared = (
            metadata.ownerReferences,
            metadata.labels,
            metadata.generateName,
            metadata.annotations,
        )
        if shared != self._metadata.value:
            self._metadata.become(shared)
        texts = PodTexts(
            intern(metadata.namespace),
            self._metadata.text,
            self._spec.text,
            self._affinity.text,
            self._volumes.text,
        )
        if texts != self._texts:
            self._texts = texts
        return PodParts(
            metadata.name,
            metadata.uid,
            intern(node or ""),
            (created := metadata.creationTimestamp) and created.timestamp(),
            (deleted := metadata.deletionTimestamp) and deleted.timestamp(),
            started.timestamp() if started else None,
            ready_since.timestamp() if ready_since else None,
            self._status(_encode(status), self._spec.text),
            self._texts,
        )

    def _status(self, status: bytes, spec: bytes) -> bytes:
        if (kept := self._statuses.get((status, spec))) is None:
            kept = _encode(without_idle_containers(decode(status), msgspec.json.decode(spec)))
            self._statuses[status, spec] = kept
        return kept


class SharedValues:
    """Keeps one copy of each large value that objects repeat."""

    def __init__(self) -> None:
        # Unlike `==`, the text tells 1 from true.
        self._by_text: dict[bytes, Any] = {}

    def share(self, body: Json) -> None:
        """Change a body that was just decoded, and that nobody else holds."""
        if field := _OFTEN_REPEATED.get(str(body.get("kind"))):
            holder, name = value_at(body, field[0]), field[1]
            if type(holder) is dict and (value := holder.get(name)):
                holder[name] = self._by_text.setdefault(_encode(value), value)


def _shared_metadata(
    owners: Raw, labels: Raw, prefix: str | None, notes: dict[str, str] | None
) -> _SharedMetadata:
    notes = notes and {key: notes[key] for key in notes if is_needed_annotation(key)}
    return _SharedMetadata(owners, labels, prefix, notes or None)


def _take_ready_time(status: Any) -> datetime | None:
    """Also drops the implied conditions, whose times would make the status unique."""
    since, kept = None, []
    for condition in status.conditions or ():
        if condition.type == "Ready" and not since:
            since, condition.lastTransitionTime = condition.lastTransitionTime, None
        if not is_implied_condition(condition.type, condition.status):
            kept.append(condition)
    if status.conditions:
        status.conditions = kept
    return since
