"""Sorts the API server's objections by their kind, for the checks that report and mend them."""

import re
from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.findings.check import MISTAKE, Check
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.findings.evidence.values import value_violations
from podgrid_engine.findings.finding import Finding, Severity, Suggestions
from podgrid_engine.findings.fixes.spelling import is_typo, likeness
from podgrid_engine.model.document import Document, ObjectKey
from podgrid_engine.model.edits import Change, Edit
from podgrid_engine.model.paths import (
    FieldPath,
    format_path,
    is_only_field,
    path_end,
    value_at,
    with_value,
)
from podgrid_engine.model.podspec import PREFERRED, REQUIRED
from podgrid_engine.model.refusal import Fault, Refusal, Violation
from podgrid_engine.model.workload import Location
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.support.memo import memo
from podgrid_engine.support.text import counted, uncapitalised
from podgrid_engine.whatif.drain import StuckDrain
from podgrid_engine.whatif.proof import Suggestion
from podgrid_engine.workloads.kinds import BUILT_IN
from podgrid_engine.workloads.operators.known import lacks_field

WRONG_SHAPE, UNKNOWN_FIELD, WRONG_TYPE = "wrong-term-shape", "unknown-field", "wrong-type"
NOT_IN_RESOURCE, OTHER = "field-not-in-resource", "refused"

# The fields that only the other form of a list has.
_FOREIGN = {
    REQUIRED: {"weight", "podAffinityTerm", "preference"},
    PREFERRED: {
        *("labelSelector", "topologyKey", "namespaces", "namespaceSelector"),
        *("matchLabelKeys", "mismatchLabelKeys"),
        *("matchExpressions", "matchFields", "nodeSelectorTerms"),
    },
}
# The parts of a field's name that turn its meaning round, as in minDomains and maxDomains.
_SENSE = re.compile(r"min|max|anti|unav|mism|^pre|^req")
_ABOUT_PODS = "its pods are refused: "
_BY_FAULT = {Fault.UNKNOWN_FIELD: UNKNOWN_FIELD, Fault.WRONG_TYPE: WRONG_TYPE}


class Objection(Struct, frozen=True):
    """One cause. In a list of terms in the wrong form, the first violation stands for all."""

    context: CheckContext
    check_id: str
    document: Document
    violation: Violation
    # The field to mend.
    path: FieldPath

    @property
    def value(self) -> Any:
        return value_at(self.document.body, self.path)

    def suggestion(self, title: str, *values: tuple[FieldPath, Any], safe: bool) -> Suggestion:
        key = self.document.key
        changes = tuple(Change(key, path, value) for path, value in values)
        return Suggestion(title, (Edit(f"{key.name}: {uncapitalised(title)}", changes),), safe)

    def moved(self) -> Suggestion | None:
        """The value, put where it evidently belongs."""
        path, meant, body = self.path, self.violation.meant, self.document.body
        if meant is None:
            return None
        if path[: len(meant)] == meant:
            title = f"Unwrap the value of {last_name(meant)}"
            return self.suggestion(title, (meant, self.value), safe=True)
        if meant[: len(path)] == path:
            wrapped = with_value(None, meant[len(path) :], self.value)
            how = "a list" if isinstance(meant[-1], int) else f"a mapping, under {meant[-1]}"
            return self.suggestion(f"Make {last_name(path)} {how}", (path, wrapped), safe=True)
        if value_at(body, meant) is not None:
            return None
        if meant[:-1] == path[:-1] != ():
            # As one change, so that the field keeps its place.
            holder = value_at(body, path[:-1])
            renamed = {meant[-1] if key == path[-1] else key: holder[key] for key in holder}
            title = f"Rename {path[-1]} to {meant[-1]}"
            safe = _is_misspelt(str(path[-1]).lower(), str(meant[-1]).lower())
            return self.suggestion(title, (path[:-1], renamed), safe=safe)
        emptied = path
        while is_only_field(body, emptied) and meant[: len(emptied) - 1] != emptied[:-1]:
            emptied = emptied[:-1]
        title = f"Move {last_name(path)} to {format_path(meant)}"
        return self.suggestion(title, (meant, self.value), (emptied, None), safe=True)


class RefusalCheck(Check):
    """Reports the objections that bear its id."""

    depth = MISTAKE

    def check(self, context: CheckContext) -> Iterator[Finding]:
        for each in objections(context):
            if each.check_id == self.id:
                key, at = each.document.key, each.violation.path
                yield Finding(
                    self.id,
                    Severity.ERROR,
                    _workload_id(context, each.document),
                    _message(each),
                    Location(each.document, at),
                    subject=(key, each.path),
                    suggest=partial(self.suggest, each),
                )
        yield from (each for each in _in_values(context) if each.rule == self.id)

    def suggest(self, objection: Objection) -> Suggestions:
        return ()

    def gain(self, finding: Finding, before: CheckContext, after: CheckContext) -> str:
        key = finding.location and finding.location.document.key
        left = sum(each.document.key == key for each in objections(after))
        return f"still refused, for {counted(left, 'other fault')}" if left else ""


def refused_objects(placement: Placement) -> list[Refusal]:
    """Those that were loaded, and those that a what-if applies."""
    return [each for each in placement.refusals if not isinstance(each, StuckDrain)]


@memo
def objections(context: CheckContext) -> Sequence[Objection]:
    found: dict[Hashable, Objection] = {}
    for refusal in refused_objects(context.placement):
        document = refusal.document
        for violation in refusal.violations:
            misshapen = _misshapen_list(document, violation.path)
            check_id = WRONG_SHAPE if misshapen else _BY_FAULT.get(violation.fault, OTHER)
            if lacks_field(document, violation):
                check_id = NOT_IN_RESOURCE
            path = misshapen or violation.path
            found.setdefault(
                (document.key, path), Objection(context, check_id, document, violation, path)
            )
    return list(found.values())


@memo
def _in_values(context: CheckContext) -> Sequence[Finding]:
    """They have no fixes, since nothing can be proved without the chart."""
    found: dict[Hashable, Finding] = {}
    for at, violation in value_violations(context):
        misshapen = _misshapen_list(at.document, at.path)
        check_id = WRONG_SHAPE if misshapen else _BY_FAULT.get(violation.fault, OTHER)
        text = violation.message if misshapen else replace(violation, path=path_end(at.path, 2))
        message = f"The API server would refuse these chart values in a pod: {text}"
        message += "" if message.endswith((".", "?")) else "."
        subject = (at.document, misshapen or at.path)
        found.setdefault(subject, Finding(check_id, Severity.ERROR, None, message, at, subject))
    return list(found.values())


def refusals_of(context: CheckContext, kind: str, name: str) -> tuple[Hashable, ...]:
    """The identities of the findings that say why an object without a namespace is refused."""
    return tuple(
        (each.check_id, None, (each.document.key, each.path))
        for each in objections(context)
        if (each.document.key.kind, each.document.key.name) == (kind, name)
    )


def last_name(path: FieldPath) -> str:
    """The path from its last field name on, as in `tolerations[0]`."""
    return format_path(path_end(path))


def _is_misspelt(name: str, meant: str) -> bool:
    """Whether it is the same field, and not another that its author believed to exist."""
    is_close = name in meant or likeness(name, meant) >= 0.75
    return is_typo(name, meant) or (is_close and _SENSE.findall(name) == _SENSE.findall(meant))


def _misshapen_list(document: Document, path: FieldPath) -> FieldPath | None:
    """The required or preferred field on the way to `path`, if it has the other one's form."""
    at = next((index for index, step in enumerate(path) if step in _FOREIGN), None)
    if at is None:
        return None
    home = path[: at + 1]
    value = value_at(document.body, home)
    if path[at] == REQUIRED:
        value = value_at(value, ("nodeSelectorTerms",), value)
    entries = value if isinstance(value, list) else [value]
    foreign = _FOREIGN[str(path[at])]
    return home if any(isinstance(e, dict) and foreign & e.keys() for e in entries) else None


def _message(objection: Objection) -> str:
    """The line number says where, so the end of the path will do."""
    key, violation = objection.document.key, objection.violation
    whose = "the pods of " if violation.message.startswith(_ABOUT_PODS) else ""
    violation = replace(violation, message=violation.message.removeprefix(_ABOUT_PODS))
    if objection.check_id != WRONG_SHAPE or violation.path == objection.path:
        text = str(replace(violation, path=path_end(violation.path, 2)))
    else:
        text = violation.message
    stop = "" if text.endswith((".", "?")) else "."
    return f"The API server would refuse {whose}{key.kind} {key.name}: {text}{stop}"


def _workload_id(context: CheckContext, document: Document) -> str | None:
    key = document.key
    if made := _made_from(context).get(key):
        return made[0] if len(made) == 1 else str(key)
    return str(key) if key[:2] in BUILT_IN or (key.is_custom and key.namespace) else None


@memo
def _made_from(context: CheckContext) -> dict[ObjectKey, list[str]]:
    made: dict[ObjectKey, list[str]] = {}
    for id_, workload in context.cluster.workloads.items():
        if workload.document:
            made.setdefault(workload.document.key, []).append(id_)
    return made
