"""Custom resources that look as if they make pods, in a way that podgrid does not know."""

from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any

from podgrid.engine.model.document import Document
from podgrid.engine.model.paths import FieldPath, format_path
from podgrid.engine.text import listed
from podgrid.engine.workloads.operators.layout import PLACEMENT_FIELDS

# Their placement fields describe nodes, clusters, or pods that are modelled through their owners.
_OTHER_GROUPS = ("core.strimzi.io", "karpenter.sh", "multicluster.admiralty.io", "podgrid.io")


def unmodelled_notes(
    documents: Mapping[tuple[str, str], Sequence[Document]], modelled: Container[tuple[str, str]]
) -> Iterator[str]:
    for (group, kind), resources in sorted(documents.items()):
        is_custom = resources and resources[0].key.is_custom
        if not is_custom or group in _OTHER_GROUPS or (group, kind) in modelled:
            continue
        found = {each.key: path for each in resources if (path := _pod_field(each.body, ()))}
        if found:
            names = listed(f"{key.namespace}/{key.name}" for key in found)
            yield (
                f"{kind} ({group}) is not modelled, so no pods are placed for {names}, despite "
                f"{format_path(next(iter(found.values())))}. Pods that already run still count. "
                "A WorkloadMapping can describe the kind."
            )


def _pod_field(value: Any, path: FieldPath) -> FieldPath | None:
    """The first field that only a pod's spec would have."""
    entries = value.items() if isinstance(value, dict) else enumerate(value)
    for key, inner in entries:
        if not path and key in ("metadata", "status"):
            continue
        if inner and (key in PLACEMENT_FIELDS or key == "containers"):
            return (*path, key)
        if isinstance(inner, dict | list) and (found := _pod_field(inner, (*path, key))):
            return found
    return None
