"""One-key changes to a rule. Each gives an edit, or raises InputError to say why not."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from msgspec.structs import replace

from podgrid_engine.editing.draft import Draft, revised
from podgrid_engine.editing.fields import FormField
from podgrid_engine.editing.rule import Rule
from podgrid_engine.editing.writing import counterpart, titled, write_rule, write_safeguards
from podgrid_engine.model.edits import Edit
from podgrid_engine.model.paths import path_end, value_at, with_value
from podgrid_engine.model.refusal import RefusedError, Violation
from podgrid_engine.session import Session
from podgrid_engine.support.errors import InputError

# How an edit is taken. The explorer's way keeps the result for the preview.
Apply = Callable[[Session, Edit], Session]


def add_rule(session: Session, rule: Rule) -> Edit:
    """Add a rule just as the user has filled it in."""
    draft = Draft(session)
    draft.revise(rule, rule)
    return draft.edit(titled(_title("add", rule), write_safeguards(draft, session, rule)))


def take_preset(session: Session, rule: Rule) -> Edit:
    """Add a ready-made rule, or tighten the one that is there for it."""
    draft, verb = Draft(session), "add"
    if present := counterpart(session, rule):
        verb = "tighten its" if present.strength is rule.strength else "tighten to"
    return draft.edit(titled(_title(verb, rule), write_rule(draft, session, rule)))


def _title(verb: str, rule: Rule) -> str:
    words = filter(None, [verb, rule.strength, rule.kind.title])
    return f"{rule.workload.title}: {' '.join(words)}"


def step_rule(session: Session, rule: Rule, *twins: Rule, delta: int) -> Edit:
    dial = rule.dial
    if dial is None:
        raise InputError(f"There is no number to change in this {rule.kind.title}")
    text = dial.stepped(dial.read(rule.value), delta)
    stepped = rule if text == dial.read(rule.value) else with_text(rule, dial, text)
    return revised(session, f"{dial.name} {text}", rule, stepped, *twins)


def flip_rule(session: Session, rule: Rule, *twins: Rule) -> Edit:
    """Make a required rule preferred, or the reverse."""
    flipped = rule.kind.flipped(rule)
    return revised(session, f"make {rule.kind.title} {flipped.strength}", rule, flipped, *twins)


def switch_rule(session: Session, rule: Rule, *twins: Rule) -> Edit:
    """Take a rule out of the manifest and keep it as disabled, or put it back."""
    if not rule.kind.removable:
        raise InputError(f"The {rule.kind.title} cannot be switched off")
    title = f"switch {'off' if rule.on else 'on'} {rule.kind.title}"
    return revised(session, title, rule, replace(rule, on=not rule.on), *twins)


def delete_rule(session: Session, rule: Rule, *twins: Rule) -> Edit:
    if not rule.kind.removable:
        raise InputError(f"The {rule.kind.title} cannot be deleted")
    left = rule.kind.deleted(rule) if rule.on else None
    return revised(session, f"delete {rule.kind.title}", rule, left, *twins)


def one_key_edits(session: Session, rule: Rule, last_step: int = 1) -> Iterator[Edit]:
    """Those that the rule allows, the likeliest first. That is another step like the last."""
    changes: list[Callable[..., Edit]] = [
        partial(step_rule, delta=by) for by in (last_step, -last_step)
    ]
    for make in (*changes, flip_rule, switch_rule, delete_rule):
        with suppress(InputError):
            if not is_empty(edit := make(session, rule)):
                yield edit


def accepted(session: Session, edit: Edit, apply: Apply = Session.apply) -> Session:
    """The session after the edit; InputError if the API server would refuse the result."""
    try:
        return apply(session, edit)
    except RefusedError as error:
        raise InputError("; ".join(dict.fromkeys(map(_briefly, error.violations)))) from None


def _briefly(violation: Violation) -> str:
    """From its last field name on: the full path would push the cause out of a narrow screen."""
    return str(replace(violation, path=path_end(violation.path)))


def is_empty(edit: Edit) -> bool:
    return not edit.changes and not edit.disabled_by_workload


def with_text(rule: Rule, field: FormField, text: str) -> Rule:
    return with_field(rule, field, field.parse(text.strip(), value_at(rule.value, field.path)))


def with_field(rule: Rule, field: FormField, value: Any) -> Rule:
    changed = with_value(rule.value, field.path, value)
    parent = field.path[:-1]
    # An affinity term must stay in its wrapper, however empty.
    if parent and not rule.kind.listed and changed != rule.value and not value_at(changed, parent):
        changed = with_value(changed, parent, None)
    return replace(rule, value=changed)
