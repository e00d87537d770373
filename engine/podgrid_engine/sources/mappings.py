"""The custom kinds that the user's WorkloadMappings describe."""

import re
from collections.abc import Iterable
from typing import Any

from podgrid_engine.model.document import Document
from podgrid_engine.model.paths import Json, as_list, as_mapping, value_at
from podgrid_engine.model.template_parts import needed_spec, without_login
from podgrid_engine.sources.snapshots.kept_fields import (
    Fields,
    as_in_pod,
    kept_annotations,
    kept_template,
)

# What to keep of a field that a WorkloadMapping locates, where that is not all of it.
_MAPPED: Fields = {
    "volumes": as_in_pod("volumes"),
    "template": kept_template,
    "podSpec": needed_spec,
    "annotations": kept_annotations,
    "image": without_login,
}


def mapped_fields(documents: Iterable[Document]) -> dict[tuple[str, str], Fields]:
    """For each group and kind, the fields that its mapping reads."""
    mapped = {}
    for document in documents:
        if document.key[:2] == ("podgrid.io", "WorkloadMapping"):
            group, kind = (value_at(document.body, ("spec", key)) for key in ("group", "kind"))
            if type(group) is str and type(kind) is str:
                mapped[group, kind] = _fields_of_mapping(document.body["spec"])
    return mapped


def _fields_of_mapping(spec: Json) -> Fields:
    """The fields that a WorkloadMapping with this spec reads."""
    located = as_mapping(spec.get("fields"))
    paths = [(path, _MAPPED.get(name, True)) for name, path in located.items()]
    paths.append((spec.get("replicas"), True))
    for claim in map(as_mapping, as_list(spec.get("claims"))):
        paths += [(claim.get("size"), True), (claim.get("storageClassName"), True)]
    if each := spec.get("each"):
        paths = [(f"{each}.{path}", keep) for path, keep in [*paths, ("name", True)] if path]
    fields: Fields = {}
    for path, keep in paths:
        # What is kept of one entry of a list is kept of all.
        *parents, last = re.sub(r"\[\d+\]", "", str(path)).split(".")
        holder: Any = fields
        for name in parents:
            holder = holder.setdefault(name, {}) if type(holder) is dict else None
        if path and type(holder) is dict:
            holder[last] = keep
    return fields
