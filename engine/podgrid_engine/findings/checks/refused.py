import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from podgrid_engine.admission.priority import SYSTEM_CLASSES
from podgrid_engine.findings.check import Topic
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.findings.evidence.refusals import (
    OTHER,
    Objection,
    RefusalCheck,
    last_name,
    refusals_of,
)
from podgrid_engine.findings.finding import Finding, Suggestions
from podgrid_engine.findings.fixes.admission import admitting
from podgrid_engine.findings.fixes.matching import (
    matching_node_labels,
    matching_other_nodes,
    matching_own_pods,
)
from podgrid_engine.findings.fixes.spelling import is_same_word, is_typo, words
from podgrid_engine.model.node import TAINT_EFFECTS
from podgrid_engine.model.paths import FieldPath, value_at
from podgrid_engine.model.refusal import Fault
from podgrid_engine.model.workload import Location
from podgrid_engine.whatif.proof import Suggestion

# The placement fields that take one of a few words.
_CHOICES = {
    "operator": ("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Equal"),
    "effect": TAINT_EFFECTS,
    "whenUnsatisfiable": ("DoNotSchedule", "ScheduleAnyway"),
    "nodeAffinityPolicy": ("Honor", "Ignore"),
    "nodeTaintsPolicy": ("Honor", "Ignore"),
    "podAntiAffinityType": ("preferred", "required"),
}
_CLASS_KINDS = {"priorityClassName": "PriorityClass", "runtimeClassName": "RuntimeClass"}
_GUESS = re.compile(r"did you mean (\w+)\?$")
# What people write for the operator of an expression.
_SYNONYMS = {
    **dict.fromkeys(["equal", "equals"], "In"),
    **dict.fromkeys(["notequal", "notequals"], "NotIn"),
    **dict.fromkeys(["notexist", "notexists"], "DoesNotExist"),
}
# The operator with which each field counts.
_MATCHING = {"value": "Equal", "values": "In"}
# What a field most likely should be, if it is missing or out of range.
_USUAL = {"weight": (100,), "maxSkew": (1,), "whenUnsatisfiable": _CHOICES["whenUnsatisfiable"]}


class _SplitEntry(NamedTuple):
    """One list entry that a stray dash has cut in two."""

    home: FieldPath
    second: int
    joined: list[Any]


class Refused(RefusalCheck):
    """The API server would refuse an object, or the pods that it makes.

    This covers every refusal that has no check of its own. A value is missing or invalid, an
    immutable field has changed, or a stray dash cuts a list entry in two. An admission plugin may
    also object, because a limit range is exceeded, a class does not exist, or the namespace's Pod
    Security level forbids a setting.

    To fix it, correct the field that the finding names.

    ```yaml
    whenUnsatisfiable: doNotSchedule   # DoNotSchedule
    ```
    """

    id = OTHER
    topic = Topic.REFUSALS

    def check(self, context: CheckContext) -> Iterator[Finding]:
        for finding in super().check(context):
            at = finding.location
            if at and (split := _split_entry(at)):
                dash = Location(at.document, (*split.home, split.second))
                message = (
                    f"The API server would refuse {at.document.key.kind} {at.document.key.name}: "
                    f"a stray dash cuts one entry of {last_name(split.home)} in two."
                )
                yield replace(finding, message=message, location=dash)
            elif at and (kind := _CLASS_KINDS.get(last_name(at.path))):
                # The class is missing only because it is refused itself.
                yield replace(finding, follows_from=refusals_of(context, kind, str(at.value)))
            else:
                yield finding

    def suggest(self, objection: Objection) -> Suggestions:
        path, value = objection.path, objection.value
        field = last_name(path)
        if split := _split_entry(Location(objection.document, path)):
            yield objection.suggestion("Remove the dash", (split.home, split.joined), safe=True)
            return
        if meant := _meant_words(objection.context, field, value):
            for word in meant:
                # Users name the other classes, and runc is one letter from runsc.
                safe = field in _CHOICES or word in SYSTEM_CLASSES or is_same_word(value, word)
                yield objection.suggestion(f"Set {field} to {word}", (path, word), safe=safe)
            return
        yield _guessed(objection)
        yield from matching_node_labels(objection)
        yield from matching_own_pods(objection)
        yield from matching_other_nodes(objection)
        if objection.violation.fault is Fault.FORBIDDEN:
            cluster = objection.context.cluster
            for workload in map(cluster.workloads.__getitem__, sorted(cluster.barred)):
                if workload.document and workload.document.key == objection.document.key:
                    yield from admitting(objection.context, workload, field)
        if path[-2:-1] == ("values",) and isinstance(value, str) and "," in value:
            listed = ",".join(map(str, value_at(objection.document.body, path[:-1])))
            values = [each.strip() for each in listed.split(",") if each.strip()]
            yield objection.suggestion("List each value by itself", (path[:-1], values), safe=True)
        # The schema of an override may ask for the list, though it has nothing to change in it.
        if field == "containers" and value is None:
            yield objection.suggestion("Add containers: []", (path, []), safe=True)
        for usual in _USUAL.get(field, ()):
            yield objection.suggestion(f"Set {field} to {usual}", (path, usual), safe=False)
        holder = value_at(objection.document.body, path[:-1])
        if field in _MATCHING and value_at(holder, ("operator",)) == "Exists":
            matching = ((*path[:-1], "operator"), _MATCHING[field])
            yield objection.suggestion(f"Set operator to {matching[1]}", matching, safe=False)
            yield objection.suggestion(f"Remove {field}", (path, None), safe=False)
        if field == "minDomains" and value_at(holder, ("whenUnsatisfiable",)) == "ScheduleAnyway":
            hard = ((*path[:-1], "whenUnsatisfiable"), "DoNotSchedule")
            yield objection.suggestion("Make the spread DoNotSchedule", hard, safe=False)
            yield objection.suggestion("Remove minDomains", (path, None), safe=False)


def _guessed(objection: Objection) -> Suggestion | None:
    """For any other field that takes one of a few words, the refusal names the nearest."""
    path, value = objection.path, objection.value
    guess = _GUESS.search(objection.violation.message)
    if not (guess and isinstance(value, str) and is_typo(value, guess[1])):
        return None
    title = f"Set {last_name(path)} to {guess[1]}"
    return objection.suggestion(title, (path, guess[1]), safe=False)


def _split_entry(missing: Location) -> _SplitEntry | None:
    """The entry that lacks a field, if the next or the last has it and none of the same fields."""
    path = missing.path
    at = max((index for index, step in enumerate(path[:-1]) if isinstance(step, int)), default=0)
    entries = value_at(missing.document.body, path[:at])
    if not isinstance(entries, list) or missing.value is not None:
        return None
    own = int(path[at])
    for first in range(max(own - 1, 0), min(own + 1, len(entries) - 1)):
        one, other = entries[first : first + 2]
        if isinstance(one, dict) and isinstance(other, dict) and not one.keys() & other.keys():
            joined = one | other
            if path[at + 1] in joined.keys() - entries[own].keys():
                rest = entries[first + 2 :]
                return _SplitEntry(path[:at], first + 1, [*entries[:first], joined, *rest])
    return None


def _meant_words(context: CheckContext, field: str, value: Any) -> list[str]:
    """Tolerations and expressions have different operators; the proof tells which applies."""
    if not isinstance(value, str):
        return []
    choices = _CHOICES.get(field, ()) or _class_names(context, field)
    synonym = _SYNONYMS.get("".join(words(value)))
    return [word for word in choices if is_typo(value, word) or word == synonym]


def _class_names(context: CheckContext, field: str) -> list[str]:
    catalog = context.cluster.catalog
    classes = {
        "priorityClassName": [*catalog.priority_classes, *SYSTEM_CLASSES],
        "runtimeClassName": [*catalog.runtime_classes],
    }
    return classes.get(field, [])
