"""An edit is a value: undo drops it, save writes it, and a fix is one that a finding proposes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from msgspec.structs import replace

from podgrid.engine.model.document import Document, ObjectKey
from podgrid.engine.model.inventory import Inventory
from podgrid.engine.model.paths import FieldPath, Json, with_value
from podgrid.engine.model.workload import Location


class Change(NamedTuple):
    """Set one field of one object. None deletes it; an index at the end of a list appends."""

    key: ObjectKey
    path: FieldPath
    value: Any

    @staticmethod
    def at(location: Location, value: Any) -> "Change":
        return Change(location.document.key, location.path, value)


class ShelvedRule(NamedTuple):
    """A rule that is switched off: out of the manifest, but ready to go back in."""

    # Within the pod template.
    path: FieldPath
    value: Any


@dataclass(frozen=True)
class Edit:
    title: str
    changes: tuple[Change, ...]
    # Workload id → all of its switched-off rules, where this edit alters them.
    shelves: Mapping[str, tuple[ShelvedRule, ...]] = field(default_factory=dict)


def edited_documents(inventory: Inventory, edits: Iterable[Edit]) -> list[Document]:
    """The objects that end up different. A change to an object that has gone is passed over."""
    loaded = inventory.documents
    bodies: dict[ObjectKey, Json] = {}
    for edit in edits:
        for key, path, value in edit.changes:
            if key in loaded:
                bodies[key] = with_value(bodies.get(key, loaded[key].body), path, value)
    return [
        replace(loaded[key], content=body)
        for key, body in bodies.items()
        if body != loaded[key].body
    ]
