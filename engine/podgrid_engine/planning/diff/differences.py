"""Which fields of an object have changed, and whether placement can depend on them."""

from collections.abc import Iterable, Iterator
from typing import Any

from podgrid_engine.model.document import Document
from podgrid_engine.model.paths import FieldPath, as_mapping
from podgrid_engine.model.template_parts import is_needed_annotation
from podgrid_engine.model.workload import Workload

_CONTAINERS = ("containers", "initContainers")
# Of a container, only these count when its pod is placed. An image's size barely moves a score.
_PLACED_BY = {"resources", "ports", "restartPolicy"}
_SELECTORS = {"selector", "labelSelector", "matchLabelKeys", "mismatchLabelKeys"}
_SELECTORS |= {"namespaceSelector", "nodeSelector", "nodeAffinity", "topologyKey"}
# Admission reads labels and annotations of these that no selector names.
_READ_WHOLE = {"Namespace", "StorageClass"}
_RULES = ("affinity", "topologySpreadConstraints", "nodeSelector", "nodeName", "tolerations")
# Dumps hold many of these, and their selectors are those of their owners.
_NUMEROUS = {"Pod", "ReplicaSet", "Node"}


def changed_paths(old: Any, new: Any, path: FieldPath = ()) -> Iterator[FieldPath]:
    """The innermost fields that differ."""
    if old == new:
        return
    if isinstance(old or {}, dict) and isinstance(new or {}, dict) and (old or new):
        old, new = old or {}, new or {}
        for key in {**new, **old}:
            yield from changed_paths(old.get(key), new.get(key), (*path, key))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from changed_paths(*pair, (*path, index))
    else:
        yield path


def placing_paths(old: Document, new: Document, selected: set[str]) -> list[FieldPath]:
    """The changed fields on which placement may depend. `selected` are the label keys in use."""
    paths = changed_paths(old.body, new.body)
    return [each for each in paths if new.key.kind in _READ_WHOLE or _may_place(each, selected)]


def _may_place(path: FieldPath, selected: set[str]) -> bool:
    for at, step in enumerate(path):
        if step in _CONTAINERS and len(path) > at + 2:
            return path[at + 2] in _PLACED_BY
    if path[-3:-1] == ("metadata", "annotations"):
        return len(path) == 3 or is_needed_annotation(str(path[-1]))
    if path[-3:-1] == ("metadata", "labels"):
        return len(path) == 3 or path[-1] in selected
    return True


def selected_labels(documents: Iterable[Document]) -> set[str]:
    """Every word in a selector, and so every label key that one may use."""

    def words(value: Any, inside: bool) -> Iterator[str]:
        if isinstance(value, dict):
            for key, each in value.items():
                yield from [key] * inside
                yield from words(each, inside or key in _SELECTORS)
        elif isinstance(value, list):
            for each in value:
                yield from words(each, inside)
        elif inside and isinstance(value, str):
            yield value

    wanted = (e for e in documents if e.key.kind not in _NUMEROUS or not e.admitted)
    return {word for each in wanted for word in words(each.body, False)}


def has_other_needs(old: Workload, new: Workload) -> bool:
    """Whether its rules or its containers' resources and ports differ, or it has more replicas."""
    was, now = ({"spec": each.template.get("spec")} for each in (old, new))
    is_resized = any(_PLACED_BY.intersection(path) for path in changed_paths(was, now))
    has_grown = (new.controller.replicas or 0) > (old.controller.replicas or 0)
    return is_resized or has_grown or has_other_rules(old, new)


def has_other_rules(old: Workload, new: Workload) -> bool:
    was, now = (as_mapping(each.template.get("spec")) for each in (old, new))
    return any((was.get(field) or None) != (now.get(field) or None) for field in _RULES)
