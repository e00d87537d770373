"""The placement fields in the values of a chart that was not rendered.

A chart may give any name a meaning of its own. So only what is plainly written in Kubernetes' form
is judged, and nothing is missed that a chart could fill in.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from podgrid_engine.admission.validation import validate_pod_fields
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.findings.fixes.spelling import is_typo
from podgrid_engine.model.paths import FieldPath, value_at, with_value
from podgrid_engine.model.refusal import Fault, Violation
from podgrid_engine.model.version import Version
from podgrid_engine.model.workload import Location
from podgrid_engine.support.memo import memo

_AFFINITIES = ("nodeAffinity", "podAffinity", "podAntiAffinity")
_SPREADS = "topologySpreadConstraints"
_RULE_LIST = re.compile(r"(?i)^(?:req|pre).*(?:during|ignored)")
_TEMPLATE = re.compile(r"\{\{|\$\{|\$\(|<[\w <-]+>")


class PlacementValue(NamedTuple):
    at: Location
    # Where a pod spec would have it.
    field: FieldPath


@memo
def placement_values(context: CheckContext) -> Sequence[PlacementValue]:
    app = context.cluster.inventory.app
    return [
        PlacementValue(Location(document, path), field)
        for problem in (app.unchecked if app else ())
        for document in problem.values
        for path, field in _placement_fields(document.body, ())
    ]


def _placement_fields(value: Any, path: FieldPath) -> Iterator[tuple[FieldPath, FieldPath]]:
    # A part that is switched off is most likely not rendered.
    if not isinstance(value, dict | list) or value_at(value, ("enabled",)) is False:
        return
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        if field := isinstance(key, str) and _field_for(key, inner):
            yield (*path, key), field
        else:
            yield from _placement_fields(inner, (*path, key))


def _field_for(key: str, value: Any) -> FieldPath:
    if key in ("tolerations", _SPREADS) and isinstance(value, list):
        return (key,) if all(isinstance(each, dict) for each in value) else ()
    if not isinstance(value, dict):
        return ()
    if key == "nodeSelector":
        return () if any(isinstance(each, dict | list) for each in value.values()) else (key,)
    is_affinity = any(key == each or is_typo(key, each) for each in _AFFINITIES)
    has_rules = any(_RULE_LIST.search(str(name)) and _holds_terms(value[name]) for name in value)
    return ("affinity", key) if is_affinity and has_rules else ()


def _holds_terms(value: Any) -> bool:
    return bool(value) and isinstance(value, dict | list)


@memo
def value_violations(context: CheckContext) -> Sequence[tuple[Location, Violation]]:
    """What the API server would say if the chart passed these values on as they are."""
    found = []
    for at, field in placement_values(context):
        for each in _violations(with_value({}, field, at.value), context.cluster.release):
            path = (*at.path, *each.path[len(field) :])
            found.append((Location(at.document, path), replace(each, path=path, meant=None)))
    return found


def _violations(spec: Any, version: Version) -> list[Violation]:
    violations = validate_pod_fields(spec, version)
    if certain := [each for each in violations if _is_certain(each, spec)]:
        return certain
    # Values are judged only once the shape is sound, so the chart's own fields have to go.
    rest = spec
    for each in violations:
        if each.fault in (Fault.UNKNOWN_FIELD, Fault.WRONG_TYPE) and isinstance(each.path[-1], str):
            rest = with_value(rest, each.path, None)
    if rest == spec:
        return []
    return [each for each in validate_pod_fields(rest, version) if _is_certain(each, spec)]


def _is_certain(violation: Violation, spec: Any) -> bool:
    path = violation.path
    value = value_at(spec, path)
    if any(isinstance(each, str) and _TEMPLATE.search(each) for each in (value, *path)):
        return False
    in_affinity = path[0] == "affinity"
    if violation.fault is Fault.UNKNOWN_FIELD:
        # A chart's own settings stand beside the lists of an affinity, or within an entry.
        is_slip = violation.meant is not None or "did you mean" in violation.message
        return is_slip or (in_affinity and (len(path) > 3 or _holds_rules(path, value)))
    if violation.fault is Fault.WRONG_TYPE:
        # Charts quote the labels of a selector, and turn a bare value into a field.
        return path[0] != "nodeSelector"
    # Many charts add the selector, and defaults for what else an entry lacks.
    lacks_selector = "LabelKeys" in str(path[-1]) and "labelSelector" in violation.message
    return violation.fault is not Fault.REQUIRED and not lacks_selector


def _holds_rules(path: FieldPath, value: Any) -> bool:
    return bool(_RULE_LIST.search(str(path[-1]))) and _holds_terms(value)


def topology_keys(context: CheckContext) -> Iterator[Location]:
    for at, _ in placement_values(context):
        for path in _topology_keys(at.value, at.path):
            yield Location(at.document, path)


def _topology_keys(value: Any, path: FieldPath) -> Iterator[FieldPath]:
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _topology_keys(inner, (*path, key))
    elif path[-1] == "topologyKey" and isinstance(value, str) and not _TEMPLATE.search(value):
        yield path
