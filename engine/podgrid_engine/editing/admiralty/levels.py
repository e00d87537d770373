"""Moving and copying a rule between Admiralty's levels: the choice of cluster, and of node."""

from typing import NamedTuple

from msgspec.structs import replace

from podgrid_engine.editing.draft import Draft
from podgrid_engine.editing.listing import uncounted_rules
from podgrid_engine.editing.rule import Level, Rule
from podgrid_engine.model.edits import Edit
from podgrid_engine.model.workload import Workload
from podgrid_engine.multicluster.election import (
    ANNOTATIONS,
    FROM_SPEC,
    PROXY_CONSTRAINTS,
    annotations_of,
)
from podgrid_engine.session import Session
from podgrid_engine.support.errors import InputError


class LevelChange(NamedTuple):
    title: str
    detail: str
    edit: Edit


def level_changes(session: Session, rule: Rule) -> list[LevelChange]:
    if rule.level is None:
        raise InputError(f"Admiralty does not divide the {rule.kind.title} between its levels")
    if not rule.on:
        raise InputError(f"Switch the {rule.kind.title} on first")
    if rule.level is Level.CLUSTER:
        level, detail = Level.NODE, "in the pod spec"
    else:
        level, detail = Level.CLUSTER, f"in {PROXY_CONSTRAINTS.partition('/')[2]}"
    changes = []
    for verb, keep in (("Copy", True), ("Move", False)):
        draft = Draft(session)
        transfer(draft, session, rule, keep=keep)
        title = f"{rule.workload.title}: {verb.lower()} {rule.kind.title} to the {level} level"
        changes.append(LevelChange(f"{verb} to the {level} level", detail, draft.edit(title)))
    return changes


def transfer(draft: Draft, session: Session, rule: Rule, *, keep: bool) -> None:
    """Write a rule at the other level. The workload's other rules go on acting where they do."""
    if rule.level is Level.CLUSTER and FROM_SPEC in annotations_of(rule.workload):
        _give_spec_back(draft, session, rule, keep=keep)
        return
    _write(draft, rule, annotated=not rule.annotated)
    if not keep:
        draft.revise(rule, None)


def set_annotation(draft: Draft, workload: Workload, key: str, value: str | None) -> None:
    location = workload.locate((*ANNOTATIONS, key))
    if location is None:
        raise InputError(f"A {workload.kind} has no field for its pods' annotations")
    draft.put(location, value)


def _give_spec_back(draft: Draft, session: Session, rule: Rule, *, keep: bool) -> None:
    """While the proxy takes the pod's rules, the candidate has none, so that has to end."""
    in_spec = [
        each
        for each in uncounted_rules(session, rule.workload)
        if each.level and each.on and not each.annotated
    ]
    others = [e for e in in_spec if rule.annotated or (e.home, e.slot) != (rule.home, rule.slot)]
    set_annotation(draft, rule.workload, FROM_SPEC, None)
    for each in in_spec if keep else others:
        if each.level is Level.CLUSTER:
            _write(draft, each, annotated=True)
    for each in reversed(others):
        draft.revise(each, None if each.level is Level.CLUSTER else replace(each, on=False))
    if rule.annotated:
        _write(draft, rule, annotated=False)
        if not keep:
            draft.revise(rule, None)


def _write(draft: Draft, rule: Rule, *, annotated: bool) -> None:
    entries = draft.entries(rule.kind, rule.workload, rule.home, annotated)
    live = [entry.value for entry in entries if entry.on]
    if rule.value in live:
        return
    # A level has one node selector.
    value = rule.value if rule.kind.listed or not live else {**live[0], **rule.value}
    written = replace(rule, value=value, slot=None, annotated=annotated, read_only="")
    draft.revise(written, written)
