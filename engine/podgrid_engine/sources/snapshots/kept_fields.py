"""Cuts a custom resource down to the fields that are named for it.

The other functions here give what to keep of the parts of a pod that such a resource embeds.
"""

from collections.abc import Callable
from typing import Any

from podgrid_engine.admission.template_digest import stripped_template
from podgrid_engine.model.paths import as_mapping, value_at
from podgrid_engine.model.template_parts import needed_metadata, needed_spec, needed_template, whole

# As a Shape, but a field may also have a function that gives what to keep of it.
Fields = dict[str, Any]


def kept_fields(value: Any, fields: Fields | Callable[[Any], Any] | bool) -> Any:
    """None where a mapping is expected and something else is written."""
    if isinstance(fields, bool):
        return value
    if callable(fields):
        return fields(value)
    if type(value) is list:
        return [kept_fields(entry, fields) or {} for entry in value]
    if type(value) is not dict:
        return None
    kept = {
        name: kept_fields(entry, fields[name]) for name, entry in value.items() if name in fields
    }
    return {name: entry for name, entry in kept.items() if entry is not None}


def kept_metadata(value: Any) -> Any:
    return needed_metadata(value, whole("name labels"))


def kept_annotations(value: Any) -> Any:
    return needed_metadata({"annotations": value}, {}).get("annotations")


def as_in_pod(name: str) -> Callable[[Any], Any]:
    return lambda value: needed_spec({name: value}).get(name)


def visible_template(value: Any) -> Any:
    return needed_template(as_mapping(value))


def kept_template(value: Any) -> Any:
    """With a digest of the rest, for an operator that rolls its pods when any of it changes."""
    has_containers = type(value_at(value, ("spec", "containers"))) is list
    return stripped_template(value) if has_containers else visible_template(value)
