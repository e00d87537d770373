"""Brings every Pod into the parts that a dump's pods have already, so that all are read alike."""

from datetime import datetime

from msgspec.json import encode

from podgrid.engine.model.api import Api, decode
from podgrid.engine.model.document import Document
from podgrid.engine.model.pod_parts import NO_FIELDS, PodParts


class _Metadata(Api, frozen=True):
    uid: str = ""
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None


class _Spec(Api, frozen=True):
    node_name: str = ""


class _Condition(Api, frozen=True):
    type: str = ""
    last_transition_time: datetime | None = None


class _Status(Api, frozen=True):
    start_time: datetime | None = None
    conditions: tuple[_Condition, ...] = ()


class _OwnFields(Api, frozen=True):
    metadata: _Metadata
    spec: _Spec = _Spec()
    status: _Status = _Status()


def parts_of(document: Document) -> PodParts:
    """Of the pod as stored. Raises RefusedError if one of its own fields has the wrong type."""
    if isinstance(document.content, PodParts) and not document.baseline:
        return document.content
    body = document.stored
    own = decode(body, _OwnFields)
    ready = (each.last_transition_time for each in own.status.conditions if each.type == "Ready")
    spec = dict(body.get("spec", ()))
    spec.pop("nodeName", None)
    affinity, volumes = (
        encode({key: spec.pop(key)}) if key in spec else NO_FIELDS
        for key in ("affinity", "volumes")
    )
    return PodParts(
        namespace=document.key.namespace,
        name=document.key.name,
        uid=own.metadata.uid,
        node=own.spec.node_name,
        created=own.metadata.creation_timestamp,
        deleted=own.metadata.deletion_timestamp,
        started=own.status.start_time,
        ready_since=next(ready, None),
        metadata=encode(body["metadata"]),
        status=encode(body.get("status", {})),
        spec=encode(spec),
        affinity=affinity,
        volumes=volumes,
    )
