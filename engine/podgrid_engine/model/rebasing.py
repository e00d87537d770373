"""Carries edits over to objects that have been read again, or drops them and says why."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.model.document import Document, ObjectKey
from podgrid_engine.model.edits import Change, DisabledRule, Edit
from podgrid_engine.model.merging import ConflictError, merged
from podgrid_engine.model.paths import FieldPath, Json, format_path, path_end, same, with_value
from podgrid_engine.support.errors import InputError

Bodies = Mapping[ObjectKey, Json]
_DisabledRules = Mapping[str, tuple[DisabledRule, ...]]


def rebased(edit: Edit, bases: Bodies, bodies: Bodies) -> Edit:
    """An edit of `bases`, as one of `bodies`. Raises InputError if it has no place in them."""
    changes: list[Change] = []
    for key in _keys(edit):
        if key not in bodies:
            raise InputError(f"{key.name} has gone")
        base, body = bases.get(key, bodies[key]), bodies[key]
        try:
            wanted = merged(base, _after(edit, key, base), body)
        except ConflictError as error:
            name = format_path(path_end(error.path))
            raise InputError(f"{name} of {key.name} has changed meanwhile") from None
        if same(wanted, body) and not same(base, body):
            continue
        if same(wanted, _after(edit, key, body)):
            changes += (each for each in edit.changes if each.key == key)
        else:
            changes += (Change(key, *each) for each in _differences(body, wanted, ()))
    if len(changes) == len(edit.changes) and all(each in changes for each in edit.changes):
        return edit
    return replace(edit, changes=tuple(changes), bases={key: bodies[key] for key in _keys(edit)})


class _State(Struct):
    """The edited objects and the switched-off rules, part of the way through some edits."""

    bodies: dict[ObjectKey, Json]
    disabled_by_workload: dict[str, tuple[DisabledRule, ...]] = {}

    def advance(self, edit: Edit) -> None:
        for key in self.bodies.keys() & _keys(edit):
            self.bodies[key] = _after(edit, key, self.bodies[key])
        self.disabled_by_workload |= edit.disabled_by_workload


def carried_over(
    edits: Sequence[Edit],
    applied: int,
    old: Mapping[ObjectKey, Document],
    new: Mapping[ObjectKey, Document],
    accept: Callable[[Sequence[Edit], Edit], None],
) -> Iterator[Edit | InputError | None]:
    """For each edit: what it becomes, why it is dropped, or None if `new` holds it already.

    The edits past the first `applied` are those that can be redone. `accept` gets the edits that
    were kept and the next one, and raises InputError if the API server would refuse the result.
    """
    keys = {key for edit in edits for key in _keys(edit)}
    before, after = (_State({k: each[k].body for k in keys if k in each}) for each in (old, new))
    changed = {key for key in keys if not same(before.bodies.get(key), after.bodies.get(key))}
    both = changed & before.bodies.keys() & after.bodies.keys()
    held = {k: _held(edits[:applied], k, before.bodies[k], after.bodies[k]) for k in both}
    # A live object's status changes all the time, and gives no reason to validate again.
    doubtful = {k for k in both if before.bodies[k].get("spec") != after.bodies[k].get("spec")}
    kept: list[Edit] = []
    for at, edit in enumerate(edits):
        changes = tuple(each for each in edit.changes if at >= held.get(each.key, 0))
        try:
            moved = edit if changes == edit.changes else replace(edit, changes=changes)
            if not changed.isdisjoint(_keys(moved)):
                moved = rebased(moved, before.bodies, after.bodies)
            saved = max((held.get(key, 0) for key in _keys(edit) or held), default=0)
            if at < saved and not changes:
                # A rule that is off in the saved file can still be switched on again.
                disabled_by_workload = _disabled_by_workload_left(edit, edits[at + 1 : saved])
            else:
                disabled_by_workload = _disabled_by_workload(
                    edit, before.disabled_by_workload, after.disabled_by_workload
                )
            if disabled_by_workload != moved.disabled_by_workload:
                moved = replace(moved, disabled_by_workload=disabled_by_workload)
            if not doubtful.isdisjoint(_keys(moved)):
                accept(kept, moved)
        except InputError as error:
            yield error
        else:
            after.advance(moved)
            kept.append(moved)
            yield moved if moved is edit or moved.changes or moved.disabled_by_workload else None
        before.advance(edit)


def _held(edits: Sequence[Edit], key: ObjectKey, old: Json, new: Json) -> int:
    """How many of the first edits the new object holds, as it does after a save or a patch."""
    count, body = 0, old
    for number, edit in enumerate(edits, 1):
        body = _after(edit, key, body)
        with suppress(ConflictError):
            if not same(body, old) and same(merged(old, body, new), new):
                count = number
    return count


def _disabled_by_workload(
    edit: Edit, before: _DisabledRules, now: _DisabledRules
) -> _DisabledRules:
    """An edit lists all of a workload's switched-off rules, even those of edits that are gone."""
    disabled_by_workload = {}
    for workload, rules in edit.disabled_by_workload.items():
        present = [_rule(each) for each in now.get(workload, ())]
        lost = [each for each in map(_rule, before.get(workload, ())) if each not in present]
        if any(each not in map(_rule, rules) for each in lost):
            raise InputError("its rule is no longer switched off")
        disabled_by_workload[workload] = tuple(each for each in rules if _rule(each) not in lost)
    return disabled_by_workload


def _disabled_by_workload_left(edit: Edit, later: Sequence[Edit]) -> _DisabledRules:
    return {
        workload: rules
        for workload, rules in edit.disabled_by_workload.items()
        if rules and not any(workload in each.disabled_by_workload for each in later)
    }


def _rule(disabled: DisabledRule) -> tuple[FieldPath, Any]:
    """Without its slot, which shifts as its neighbours come and go."""
    return disabled.path[:-1], disabled.value


def _keys(edit: Edit) -> list[ObjectKey]:
    return list(dict.fromkeys(each.key for each in edit.changes))


def _after(edit: Edit, key: ObjectKey, body: Json) -> Json:
    own = (each for each in edit.changes if each.key == key)
    return reduce(lambda body, each: with_value(body, each.path, each.value), own, body)


def _differences(old: Any, new: Any, path: FieldPath) -> Iterator[tuple[FieldPath, Any]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differences(old.get(key), new.get(key), (*path, key))
    elif not same(old, new):
        yield path, new
