"""A running pod as one line of JSON, with tabs around the parts that its replicas share.

To any other program the tabs are white space. JSON has none within a string, so podgrid can cut a
line at them, and decode only the parts that it has not seen before.
"""

from collections.abc import Callable, Iterable
from datetime import datetime
from functools import cache, partial
from sys import intern
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Meta, Struct

from podgrid_engine.formats.json_text import decode
from podgrid_engine.model.paths import Json
from podgrid_engine.model.pod_parts import NO_FIELDS, PodParts
from podgrid_engine.model.pod_status import POD_STATUS
from podgrid_engine.model.template_parts import POD_SPEC

_SEAM = b"\t"
# Searching for a number is quicker than for a text of one byte.
TAB = ord(_SEAM)
# No line holds this, so it stands for the latest part until there is one.
_NO_PART = b"\n\n"
_OWN = b'{"metadata":{%b\t%b}]}}'
# The namespace with the other metadata, the three texts of the spec, and the status.
_SharedParts = tuple[tuple[str, bytes], list[bytes], bytes]
_Word = Annotated[str, Meta(min_length=1)]
_encode = msgspec.json.Encoder().encode


class _Frame(NamedTuple):
    """What stands around the fields of a shared part."""

    before: bytes
    after: bytes
    # In place of `before`, to make the fields an object.
    opening: bytes
    keys: frozenset[str]


_METADATA = _Frame(
    b'{"apiVersion":"v1","kind":"Pod","metadata":{',
    b",\t",
    b"{",
    frozenset(("namespace", "ownerReferences", "labels", "generateName", "annotations")),
)
_STATUS = _Frame(b",", b"}},\n", b'{"conditions":[{', frozenset(POD_STATUS) - {"startTime"})
_SPECS = [
    _Frame(b",", b"", b"{", frozenset(keys))
    for keys in (POD_SPEC.keys() - {"nodeName", "affinity", "volumes"}, ["affinity"], ["volumes"])
]


class _Part(Struct, gc=False, rename="camel", forbid_unknown_fields=True, omit_defaults=True):
    pass


class _LineMetadata(_Part):
    name: _Word
    uid: _Word
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None


class _LineSpec(_Part):
    node_name: str


class _Ready(_Part):
    last_transition_time: datetime


class _LineStatus(_Part):
    start_time: datetime
    conditions: tuple[_Ready]


class _Own(_Part):
    """What is left of a line without the shared parts."""

    metadata: _LineMetadata
    spec: _LineSpec
    status: _LineStatus


class _LineCondition(Struct):
    type: str


class _SharedStatus(Struct):
    conditions: Annotated[list[_LineCondition], Meta(min_length=1)]


_decode_own = msgspec.json.Decoder(list[_Own]).decode


def pod_line(pod: PodParts) -> bytes | None:
    """Write a pod on one line. Return None if it lacks a field that every such line has."""
    status = msgspec.json.decode(pod.status)
    if not (pod.node and pod.started and pod.ready_since) or pod.metadata == NO_FIELDS:
        return None
    if (conditions := status.pop("conditions"))[0]["type"] != "Ready":
        return None
    metadata = _LineMetadata(pod.name, pod.uid, pod.created, pod.deleted)
    times = _LineStatus(pod.started, (_Ready(pod.ready_since),))
    spec = (text[1:-1] for text in (pod.spec, pod.affinity, pod.volumes))
    parts = (
        b'%b"namespace":%b,%b,' % (_METADATA.before, _encode(pod.namespace), pod.metadata[1:-1]),
        b'%b,"spec":%b' % (_encode(metadata)[1:], _encode(_LineSpec(pod.node))[:-1]),
        *(fields and b"," + fields for fields in spec),
        b'},"status":' + _encode(times).removesuffix(b"}]}"),
        b",%b}" % _encode({"conditions": conditions, **status}).removeprefix(_STATUS.opening),
    )
    return _SEAM.join(parts)


class PodLineReader:
    def __init__(self, restore: Callable[[bytes], bytes] = bytes) -> None:
        """`restore` is given each text before it is decoded, and a shared one only once."""

        def once(read: Callable[[bytes], bytes]) -> Callable[[bytes], bytes]:
            return cache(lambda part: read(restore(part)))

        self._restore, self._status = restore, once(_status)
        self._specs = [once(partial(_spec, frame)) for frame in _SPECS]
        # Replicas follow each other, and comparing their parts is quicker than looking them up.
        self._head, self._metadata = _NO_PART, ("", b"")
        self._middle, self._spec = _NO_PART, [b""]

    def read(self, lines: Iterable[bytes]) -> list[PodParts] | None:
        """Read lines, with their commas and line breaks. None unless `pod_line` wrote them all."""
        try:
            own, shared = self._cut(lines)
            rows = zip(_decode_own(self._restore(own)), shared, strict=True)
            return [
                PodParts(
                    namespace,
                    (identity := pod.metadata).name,
                    identity.uid,
                    intern(pod.spec.node_name),
                    identity.creation_timestamp,
                    identity.deletion_timestamp,
                    pod.status.start_time,
                    pod.status.conditions[0].last_transition_time,
                    metadata,
                    status,
                    spec,
                    affinity,
                    volumes,
                )
                for pod, ((namespace, metadata), (spec, affinity, volumes), status) in rows
            ]
        except ValueError:
            return None

    def _cut(self, lines: Iterable[bytes]) -> tuple[bytes, list[_SharedParts]]:
        """One JSON array of what is each pod's own, and the shared parts of each."""
        own, shared = [], []
        for line in lines:
            if not line.startswith(self._head):
                head = line[: line.index(TAB) + 1]
                self._metadata, self._head = _metadata(self._restore(head)), head
            middle_at = line.index(TAB, identity_at := len(self._head))
            if not line.startswith(self._middle, middle_at):
                *texts, _, _ = line[middle_at + 1 :].split(_SEAM)
                parts = zip(self._specs, texts, strict=True)
                self._spec = [read(part) for read, part in parts]
                self._middle = b"\t%b\t" % _SEAM.join(texts)
            status_at = line.index(TAB, times_at := middle_at + len(self._middle))
            own.append(_OWN % (line[identity_at:middle_at], line[times_at:status_at]))
            shared.append((self._metadata, self._spec, self._status(line[status_at + 1 :])))
        return b"[%b]" % b",".join(own), shared


def _fields(part: bytes, frame: _Frame) -> Json:
    """Without nulls. Raises ValueError if it does not fit, as may happen after an edit."""
    before, after, opening, keys = frame
    if not (part.startswith(before + b'"') and part.endswith(after)):
        raise ValueError
    fields: Json = decode(b"%b%b}" % (opening, part[len(before) :].removesuffix(after)))
    if not keys.issuperset(fields):
        raise ValueError
    return fields


def _metadata(part: bytes) -> tuple[str, bytes]:
    fields = _fields(part, _METADATA)
    if type(namespace := fields.pop("namespace", None)) is not str or not namespace:
        raise ValueError
    return intern(namespace), _encode(fields)


def _spec(frame: _Frame, part: bytes) -> bytes:
    return _encode(_fields(part, frame)) if part else NO_FIELDS


def _status(part: bytes) -> bytes:
    fields = _fields(part, _STATUS)
    if msgspec.convert(fields, _SharedStatus).conditions[0].type != "Ready":
        raise ValueError
    return _encode(fields)
