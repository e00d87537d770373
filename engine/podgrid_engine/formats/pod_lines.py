"""A running pod as one line of JSON, with tabs around the parts that its replicas share.

To any other program the tabs are white space. JSON has none within a string, so podgrid can cut a
line at them, and decode only the parts that it has not seen before.
"""

import re
from collections.abc import Callable, Iterable
from datetime import datetime
from functools import cache, partial
from sys import intern
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Meta, Struct

from podgrid_engine.formats.json_text import decode
from podgrid_engine.model.pod_parts import NO_FIELDS, PodParts, PodTexts, as_time
from podgrid_engine.model.pod_status import POD_STATUS
from podgrid_engine.model.template_parts import POD_SPEC

_SEAM = b"\t"
# Searching for a number is quicker than for a text of one byte.
TAB = ord(_SEAM)
# No line holds this, so it stands for the latest part until there is one.
_NO_PART = b"\n\n"
_LINE_START = b'{"apiVersion":"v1","kind":"Pod","metadata":{"namespace":'
_HEAD = re.compile(re.escape(_LINE_START) + rb'"([-a-z0-9]+)",(".*),\t', re.DOTALL)
_OWN_START, _OWN_END = b'{"metadata":{', b"}]}}"
_CONDITIONS, _LINE_END = b'"conditions":[{', b"}},\n"
_METADATA_FIELDS = frozenset(("ownerReferences", "labels", "generateName", "annotations"))
_SPEC_FIELDS = [
    frozenset(keys)
    for keys in (POD_SPEC.keys() - {"nodeName", "affinity", "volumes"}, ["affinity"], ["volumes"])
]
_STATUS_FIELDS = frozenset(POD_STATUS) - {"startTime"}
_Word = Annotated[str, Meta(min_length=1)]
_Time = Annotated[datetime, Meta(tz=True)]
_encode = msgspec.json.Encoder().encode


class _LineLayout(NamedTuple):
    """The shared parts of a line as they stand in it, with their tabs, and what they say."""

    head: bytes
    middle: bytes
    texts: PodTexts


class _Part(Struct, gc=False, rename="camel", forbid_unknown_fields=True, omit_defaults=True):
    pass


class _LineMetadata(_Part):
    name: _Word
    uid: _Word
    creation_timestamp: _Time | None = None
    deletion_timestamp: _Time | None = None


class _LineSpec(_Part):
    node_name: str


class _Ready(_Part):
    last_transition_time: _Time


class _LineStatus(_Part):
    start_time: _Time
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


_decode_status = msgspec.json.Decoder(_SharedStatus).decode
_decode_own = msgspec.json.Decoder(list[_Own]).decode


def pod_line(pod: PodParts) -> bytes | None:
    """Write a pod on one line. Return None if it lacks a field that every such line has."""
    texts, started, ready_since = pod.texts, as_time(pod.started), as_time(pod.ready_since)
    status = msgspec.json.decode(pod.status)
    if not (pod.node and started and ready_since) or texts.metadata == NO_FIELDS:
        return None
    if (conditions := status.pop("conditions"))[0]["type"] != "Ready":
        return None
    metadata = _LineMetadata(pod.name, pod.uid, as_time(pod.created), as_time(pod.deleted))
    times = _LineStatus(started, (_Ready(ready_since),))
    spec = (text[1:-1] for text in (texts.spec, texts.affinity, texts.volumes))
    parts = (
        b"%b%b,%b," % (_LINE_START, _encode(texts.namespace), texts.metadata[1:-1]),
        b'%b,"spec":%b' % (_encode(metadata)[1:], _encode(_LineSpec(pod.node))[:-1]),
        *(fields and b"," + fields for fields in spec),
        b'},"status":' + _encode(times).removesuffix(b"}]}"),
        b",%b}" % _encode({"conditions": conditions, **status}).removeprefix(b"{" + _CONDITIONS),
    )
    return _SEAM.join(parts)


class PodLineReader:
    def __init__(self, restore: Callable[[bytes], bytes] = bytes) -> None:
        """`restore` is given each text before it is decoded, and a shared one only once."""

        def once(read: Callable[[bytes], bytes]) -> Callable[[bytes], bytes]:
            return cache(lambda part: read(restore(part)))

        self._restore, self._status = restore, once(_status)
        self._spec, self._affinity, self._volumes = (
            once(partial(_spec, each)) for each in _SPEC_FIELDS
        )
        self._nodes: dict[str, str] = {}
        self._latest = _LineLayout(_NO_PART, _NO_PART, PodTexts("", *[NO_FIELDS] * 4))

    def read(self, lines: Iterable[bytes]) -> list[PodParts] | None:
        """Read lines, with their commas and line breaks. None unless `pod_line` wrote them all."""
        try:
            own, statuses, shared = self._cut(lines)
            rows = zip(_decode_own(self._restore(own)), statuses, shared, strict=True)
            one_copy = self._nodes.setdefault
            return [
                PodParts(
                    (identity := pod.metadata).name,
                    identity.uid,
                    one_copy(node := pod.spec.node_name, node),
                    created := made.timestamp() if (made := identity.creation_timestamp) else None,
                    deleted.timestamp() if (deleted := identity.deletion_timestamp) else None,
                    # A pod often starts within the second in which it is made.
                    created if (started := pod.status.start_time) == made else started.timestamp(),
                    pod.status.conditions[0].last_transition_time.timestamp(),
                    status,
                    texts,
                )
                for pod, status, texts in rows
            ]
        except ValueError:
            return None

    def _cut(self, lines: Iterable[bytes]) -> tuple[bytes, list[bytes], list[PodTexts]]:
        """One JSON array of what is each pod's own, and the status and the texts of each."""
        own, statuses, shared = [], [], []
        head, middle, texts = self._latest
        # Replicas follow each other, and comparing their parts is quicker than looking them up.
        for line in lines:
            if not (
                line.startswith(head) and line.startswith(middle, at := line.index(TAB, len(head)))
            ):
                head, middle, texts = self._latest = self._layout(line)
                at = line.index(TAB, len(head))
            times, _, status = line[at + len(middle) :].partition(_SEAM)
            own.append(line[len(head) : at + 1] + times)
            statuses.append(status)
            shared.append(texts)
        array = b"[%b%b%b]" % (_OWN_START, (_OWN_END + b"," + _OWN_START).join(own), _OWN_END)
        return array, list(map(self._status, statuses)), shared

    def _layout(self, line: bytes) -> _LineLayout:
        head, _, spec, affinity, volumes, _, _ = line.split(_SEAM)
        latest, head = self._latest, head + _SEAM
        if head == latest.head:
            namespace, metadata = latest.texts.namespace, latest.texts.metadata
        else:
            namespace, metadata = _metadata(self._restore(head))
        specs = self._spec(spec), self._affinity(affinity), self._volumes(volumes)
        middle = _SEAM.join((b"", spec, affinity, volumes, b""))
        return _LineLayout(head, middle, PodTexts(namespace, metadata, *specs))


def _metadata(part: bytes) -> tuple[str, bytes]:
    if not (found := _HEAD.fullmatch(part)):
        raise ValueError
    return intern(found[1].decode()), _checked(found[2], _METADATA_FIELDS)


def _spec(allowed: frozenset[str], part: bytes) -> bytes:
    if part and not part.startswith(b',"'):
        raise ValueError
    return _checked(part[1:], allowed) if part else NO_FIELDS


def _checked(fields: bytes, allowed: frozenset[str]) -> bytes:
    """The fields as an object without nulls. Raises ValueError if an edit has added others."""
    decoded = decode(b"{%b}" % fields)
    if not allowed.issuperset(decoded):
        raise ValueError
    return _encode(decoded)


def _status(part: bytes) -> bytes:
    if not (part.startswith(b',"') and part.endswith(_LINE_END)):
        raise ValueError
    text = _checked(_CONDITIONS + part[1:].removesuffix(_LINE_END), _STATUS_FIELDS)
    if _decode_status(text).conditions[0].type != "Ready":
        raise ValueError
    return text
