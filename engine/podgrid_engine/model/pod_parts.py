"""A Pod in two halves: the few fields that are its own, and texts that its replicas share."""

from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

import msgspec

from podgrid_engine.model.paths import Json

NO_FIELDS = b"{}"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# A time zone can take a time just beyond the years that Python has.
_EARLIEST = datetime(1, 1, 1, tzinfo=UTC).timestamp()
_LATEST = datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC).timestamp()
# Replicas follow each other, so their bodies share what is decoded here.
_fields = lru_cache(maxsize=1024)(msgspec.json.decode)


class PodTexts(msgspec.Struct, frozen=True, gc=False):
    """Equal for pods of one template. What follows from them is worked out once for all those."""

    namespace: str
    # JSON objects without nulls. A pod's own fields take precedence over theirs.
    metadata: bytes
    # The spec is these three together, since a DaemonSet's pods differ in their affinity and a
    # StatefulSet's in their volumes.
    spec: bytes
    affinity: bytes
    volumes: bytes


class PodParts(msgspec.Struct, frozen=True, gc=False):
    name: str
    uid: str
    node: str
    # In seconds since 1970.
    created: float | None
    deleted: float | None
    started: float | None
    ready_since: float | None
    # Also such a text. Replicas differ in it once one of them has restarted.
    status: bytes
    texts: PodTexts

    def joined(self) -> Json:
        texts = self.texts
        metadata = _with(
            {"name": self.name, "namespace": texts.namespace, **_fields(texts.metadata)},
            uid=self.uid,
            creationTimestamp=as_time(self.created),
            deletionTimestamp=as_time(self.deleted),
        )
        spec = _fields(texts.spec) | _fields(texts.affinity) | _fields(texts.volumes)
        status = _with(_fields(self.status), startTime=as_time(self.started))
        if ready_since := as_time(self.ready_since):
            status["conditions"] = [
                _with(each, lastTransitionTime=ready_since) if each.get("type") == "Ready" else each
                for each in status["conditions"]
            ]
        return {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": metadata,
            "spec": _with(spec, nodeName=self.node),
            "status": status,
        }


def as_seconds(time: datetime | None) -> float | None:
    return time.timestamp() if time else None


def as_time(seconds: float | None) -> datetime | None:
    """In UTC, as the API server would store it."""
    if seconds is None:
        return None
    return _EPOCH + timedelta(seconds=min(max(seconds, _EARLIEST), _LATEST))


def _with(fields: Json, **own: Any) -> Json:
    return fields | {key: msgspec.to_builtins(value) for key, value in own.items() if value}
