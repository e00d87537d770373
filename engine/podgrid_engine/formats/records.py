"""Tells a record of a cluster, such as a snapshot or a dump, from the user's own manifests."""

import json
from collections.abc import Iterator
from enum import Enum, auto
from typing import Any

from podgrid_engine.formats.items import StorageText
from podgrid_engine.model.document import Document
from podgrid_engine.model.paths import as_mapping, value_at
from podgrid_engine.model.pod_parts import PodParts

# The API server never returns these without a status.
_WITH_STATUS = (
    *("Pod", "ReplicationController", "ReplicaSet", "Deployment", "StatefulSet", "DaemonSet"),
    *("Job", "CronJob", "PodDisruptionBudget", "HorizontalPodAutoscaler"),
    *("Service", "PersistentVolumeClaim", "PersistentVolume", "ResourceQuota", "Namespace", "Node"),
)


class Contents(Enum):
    MANIFESTS = auto()
    # The user may have pasted manifests in among the objects of a dump.
    DUMP = auto()
    SNAPSHOT = auto()


def contents_of(values: list[Any]) -> Contents:
    """`values` are the documents of one text."""
    if any(value_at(each, ("metadata", "annotations", "podgrid.io/title")) for each in values):
        return Contents.SNAPSHOT
    dumped = any(_shows_dump(*each) for value in values for each in _objects(value, listed=False))
    return Contents.DUMP if dumped else Contents.MANIFESTS


def is_record(document: Document, contents: Contents) -> bool:
    """A uid alone proves nothing: many manifests began as an export and still have one."""
    body = document.body
    if contents is Contents.SNAPSHOT or '"podgrid.io/stripped":' in json.dumps(body):
        return True
    if contents is Contents.DUMP:
        return any(_stamps(body)) or bool(body.get("status"))
    return document.key.kind not in _WITH_STATUS and all(_stamps(body))


def _objects(value: Any, listed: bool) -> Iterator[tuple[Any, bool]]:
    """Each with whether it is the item of a list."""
    items = value if type(value) is list else as_mapping(value).get("items")
    if type(items) is list:
        for item in items:
            yield from _objects(item, listed=True)
    else:
        yield value, listed


def _shows_dump(value: Any, listed: bool) -> bool:
    if type(value) in (PodParts, StorageText):
        return True
    stamps, status = _stamps(value), as_mapping(value).get("status")
    return (any(stamps) and (listed or bool(status))) or (all(stamps) and status is not None)


def _stamps(value: Any) -> list[Any]:
    return [value_at(value, ("metadata", name)) for name in ("uid", "resourceVersion")]
