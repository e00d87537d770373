"""An edit is a value: undo drops it, save writes it, and a fix is one that a finding proposes."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.model.document import Document, ObjectKey
from podgrid_engine.model.inventory import Inventory
from podgrid_engine.model.paths import FieldPath, Json, with_value
from podgrid_engine.model.workload import Location
from podgrid_engine.support.struct_fields import compared_without, shown_without

# The objects that edits have touched, as they leave them.
Touched = Mapping[ObjectKey, Document]


class Change(NamedTuple):
    """Set one field of one object. None deletes it; an index at the end of a list appends."""

    key: ObjectKey
    path: FieldPath
    value: Any

    @staticmethod
    def at(location: Location, value: Any) -> "Change":
        return Change(location.document.key, location.path, value)


class DisabledRule(NamedTuple):
    """A rule that is switched off: out of the manifest, but ready to go back in."""

    # Within the pod template.
    path: FieldPath
    value: Any


@compared_without("bases")
@shown_without("bases")
class Edit(Struct, frozen=True):
    title: str
    changes: tuple[Change, ...]
    # Workload id → all of its switched-off rules, where this edit alters them.
    disabled_by_workload: Mapping[str, tuple[DisabledRule, ...]] = {}
    # The objects as they were when it was made, since they may be read again before it is applied.
    bases: Mapping[ObjectKey, Json] = {}


def edited_documents(inventory: Inventory, edits: Iterable[Edit]) -> list[Document]:
    """The objects that end up different. A change to an object that has gone is passed over."""
    return differing(inventory, with_edits(inventory, {}, edits))


def with_edits(inventory: Inventory, touched: Touched, edits: Iterable[Edit]) -> Touched:
    loaded, documents = inventory.documents, dict(touched)
    for edit in edits:
        for key, path, value in edit.changes:
            if key in loaded:
                body = documents.get(key, loaded[key]).body
                documents[key] = replace(loaded[key], content=with_value(body, path, value))
    return documents


def differing(inventory: Inventory, touched: Touched) -> list[Document]:
    return [each for key, each in touched.items() if each.body != inventory.documents[key].body]
