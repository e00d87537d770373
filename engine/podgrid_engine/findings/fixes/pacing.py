"""An edit is tried in the rollout that brings it and in the next ones, which must not stick."""

from contextlib import suppress

from msgspec.structs import replace

from podgrid_engine.editing.draft import Draft
from podgrid_engine.editing.one_key import Apply
from podgrid_engine.editing.writing import ONE_AT_A_TIME, strict_strategy, titled, write_pace
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.findings.evidence.constraints import constraints_of
from podgrid_engine.findings.evidence.next_rollouts import sticking_point
from podgrid_engine.model.paths import Json, value_at
from podgrid_engine.model.refusal import RefusedError
from podgrid_engine.session import Session
from podgrid_engine.whatif.proof import Suggestion, newly_stuck

_PRICE = "one replica is missing during each rollout"


def gets_stuck(before: Session, after: Session, workload_id: str) -> bool:
    """Whether more pods are Pending afterwards, or a coming rollout would newly stick."""
    if newly_stuck(before, after):
        return True
    return _will_stick(after, workload_id) and not _will_stick(before, workload_id)


def with_pace(
    session: Session, workload_id: str | None, suggestion: Suggestion, apply: Apply = Session.apply
) -> Suggestion:
    """The suggestion, with maxUnavailable 1 if its rollouts finish only with that."""
    if workload_id is None or suggestion.safe or not suggestion.edit.changes:
        return suggestion
    with suppress(RefusedError):
        edited = apply(session, suggestion.edit)
        workload = edited.cluster.workloads.get(workload_id)
        strategy = workload and strict_strategy(workload)
        if strategy and _needs_pace(session, edited, workload_id):
            write_pace(draft := Draft(edited), strategy, ONE_AT_A_TIME)
            words, edit = ["maxUnavailable 1"], suggestion.edit
            changes = (*edit.changes, *draft.edit("").changes)
            paced = replace(edit, title=titled(edit.title, words), changes=changes)
            if not gets_stuck(session, apply(session, paced), workload_id):
                prices = filter(None, [suggestion.price, _PRICE])
                title = titled(suggestion.title, words)
                return replace(suggestion, title=title, steps=(paced,), price="; ".join(prices))
    return suggestion


def _hard_rules(session: Session, workload_id: str) -> list[Json]:
    """Its required spreads and pod affinity terms, as they are written."""
    with CheckContext(session, [workload_id]) as context:
        return [
            value_at(workload.template, each.path)
            for workload in context.workloads
            for each in constraints_of(context, workload)
            if each.required
        ]


def _needs_pace(before: Session, after: Session, workload_id: str) -> bool:
    """Later rollouts are the edit's concern only if it brings a hard rule, or more replicas."""
    if workload_id in newly_stuck(before, after):
        return True
    was, now = (_replicas(each, workload_id) for each in (before, after))
    known = _hard_rules(before, workload_id) if now <= was else []
    stricter = any(each not in known for each in _hard_rules(after, workload_id))
    return stricter and gets_stuck(before, after, workload_id)


def _replicas(session: Session, workload_id: str) -> int:
    workload = session.cluster.workloads.get(workload_id)
    return (workload.controller.replicas or 0) if workload else 0


def _will_stick(session: Session, workload_id: str) -> bool:
    with CheckContext(session, [workload_id]) as context:
        return any(sticking_point(context, each) for each in context.workloads)
