"""A working copy of the user's objects, which ends as the smallest edit that leads to it."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from podgrid_engine.editing.admiralty import annotation
from podgrid_engine.editing.rule import Rule, RuleKind
from podgrid_engine.model.document import Document, ObjectKey
from podgrid_engine.model.edits import Change, DisabledRule, Edit
from podgrid_engine.model.paths import (
    FieldPath,
    Json,
    format_path,
    is_only_field,
    value_at,
    with_value,
)
from podgrid_engine.model.workload import Location, Workload, scaffolded
from podgrid_engine.session import Session
from podgrid_engine.support.errors import InputError

_EMPTY: tuple[Any, ...] = (None, {}, [], "")


class DraftEntry(NamedTuple):
    value: Any
    on: bool


class Draft:
    """A disabled rule's path ends in its slot, so that it goes back exactly where it was."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._documents: dict[ObjectKey, Document] = {}
        self._bodies: dict[ObjectKey, Json] = {}
        self._disabled_by_workload: dict[str, tuple[DisabledRule, ...]] = {}

    def _neighbours(self, key: ObjectKey) -> Iterable[Workload]:
        """The workloads that an object may make or scale."""
        cluster = self._session.cluster
        # A custom resource may make workloads in other namespaces.
        return (
            cluster.workloads.values()
            if key.is_custom
            else cluster.index.in_namespace(key.namespace)
        )

    def edit(self, title: str) -> Edit:
        bodies = {
            key: scaffolded(body, key, self._neighbours(key)) for key, body in self._bodies.items()
        }
        changes = tuple(
            Change(key, path, value)
            for key, body in bodies.items()
            for path, value in _differences(self._documents[key].body, body, ())
        )
        disabled_by_workload = {
            id: s
            for id, s in self._disabled_by_workload.items()
            if s != self._session.disabled_rules(id)
        }
        return Edit(
            title, changes, disabled_by_workload, {key: self._documents[key].body for key in bodies}
        )

    def entries(
        self, kind: RuleKind, workload: Workload, home: FieldPath, annotated: bool = False
    ) -> list[DraftEntry]:
        """The user's own rules at `home`, on and off, by slot."""
        location = locate(kind, workload, home, annotated)
        if location is None:
            return []
        written = self._read(location)
        values = split(kind, kind.implied(workload) if written is None else written)
        entries = [DraftEntry(value, True) for value in values]
        for path, value in self._disabled_rules(workload):
            if path[:-1] == _disabled_rules_home(home, annotated):
                entries.insert(int(path[-1]), DraftEntry(value, False))
        return entries

    def revise(self, old: Rule, new: Rule | None) -> None:
        """Add a rule that has no slot yet; change, move or delete one that has."""
        if old.read_only:
            raise InputError(f"This {old.kind.title} is read-only: {old.read_only}")
        if new and old.slot is not None and _content(new) == _content(old):
            return
        entries = self.entries(old.kind, old.workload, old.home, old.annotated)
        stays = new is not None and new.home == old.home
        kept = [DraftEntry(new.value, new.on)] if new and stays else []
        if old.slot is not None:
            entries[old.slot : old.slot + 1] = kept
        elif old.kind.listed:
            entries += kept
        else:
            entries = [entry for entry in entries if not entry.on] + kept
        if stays or old.slot is not None:
            self._store(old, entries)
        if new and not stays:
            self._store(new, self._with_arrival(new))

    def put(self, location: Location, value: Any) -> None:
        """Write a field. None removes it, and the parents that it leaves empty."""
        if holder := annotation.holding(location):
            others = self._read(Location(holder.document, holder.path[:-1]))
            self.put(holder, annotation.rewritten(others, location.path[len(holder.path) :], value))
            return
        document, path = location
        self._documents[document.key] = document
        body = self._bodies.get(document.key, document.body)
        for length, step in enumerate(path):
            if not isinstance(value_at(body, path[:length]), _container(step) | None):
                raise _misshapen(path[:length])
        if value is None:
            if value_at(body, path) is None:
                return
            # An empty field that the user wrote stays: to some operators, `affinity: {}` means
            # "without your default", while one left behind by a deletion would mean it unasked.
            loaded = self._loaded(document)
            while value_at(loaded, path) not in _EMPTY[1:] and is_only_field(body, path):
                path = path[:-1]
            was = value_at(loaded, path)
            value = was if was in _EMPTY and was != value_at(body, path) else None
        self._bodies[document.key] = with_value(body, path, value)

    def _with_arrival(self, rule: Rule) -> list[DraftEntry]:
        entries = self.entries(rule.kind, rule.workload, rule.home, rule.annotated)
        joined = [
            rule.kind.joined(rule, entry.value) if rule.on and entry.on else None
            for entry in entries
        ]
        if not any(joined):
            return [*entries, DraftEntry(rule.value, rule.on)]
        return [
            DraftEntry(new or old.value, old.on) for new, old in zip(joined, entries, strict=True)
        ]

    def _store(self, rule: Rule, entries: list[DraftEntry]) -> None:
        kind, workload, home = (
            rule.kind,
            rule.workload,
            _disabled_rules_home(rule.home, rule.annotated),
        )
        location = locate(kind, workload, rule.home, rule.annotated)
        if location is None:
            what = f"{rule.strength or ''} {kind.title}".strip()
            raise InputError(f"A {workload.kind} has no field for a {what}")
        live = [entry.value for entry in entries if entry.on]
        if kind.listed:
            if not isinstance(self._read(location), list | None):
                raise _misshapen(location.path)
            self._put_if_changed(location, live)
        elif len(live) > 1:
            raise InputError(f"There can be one {kind.title}: switch off or delete the other")
        else:
            value = live[0] if live else None
            self._put_if_changed(
                location, None if self._goes_unsaid(rule, location, value) else value
            )
        elsewhere = [each for each in self._disabled_rules(workload) if each.path[:-1] != home]
        here = [DisabledRule((*home, i), e.value) for i, e in enumerate(entries) if not e.on]
        self._disabled_by_workload[workload.id] = tuple(
            sorted(elsewhere + here, key=_disabled_rules_order)
        )

    def _goes_unsaid(self, rule: Rule, location: Location, value: Any) -> bool:
        """A manifest that leaves `replicas` to an autoscaler still does, after + and then −."""
        loaded = self._session.loaded.workloads.get(rule.workload.id)
        unwritten = value_at(self._loaded(location.document), location.path) is None
        return unwritten and loaded is not None and value == rule.kind.implied(loaded)

    def _loaded(self, document: Document) -> Json:
        return self._session.loaded.inventory.documents.get(document.key, document).body

    def _put_if_changed(self, location: Location, value: Any) -> None:
        if value not in _EMPTY:
            self.put(location, value)
        elif self._read(location) not in _EMPTY:
            self.put(location, None)

    def _read(self, location: Location) -> Any:
        if holder := annotation.holding(location):
            return value_at(annotation.read(self._read(holder)), location.path[len(holder.path) :])
        body = self._bodies.get(location.document.key, location.document.body)
        return value_at(body, location.path)

    def _disabled_rules(self, workload: Workload) -> tuple[DisabledRule, ...]:
        return self._disabled_by_workload.get(
            workload.id, self._session.disabled_rules(workload.id)
        )


def locate(kind: RuleKind, workload: Workload, home: FieldPath, annotated: bool) -> Location | None:
    return annotation.locate(workload, home) if annotated else kind.locate(workload, home)


def split(kind: RuleKind, value: Any) -> list[Any]:
    """The rules in the value of a home."""
    if value in _EMPTY:
        return []
    return value if kind.listed and isinstance(value, list) else [value]


def revised(session: Session, title: str, old: Rule, new: Rule | None, *twins: Rule) -> Edit:
    """The edit that turns `old` into `new`, and does the same to its twins."""
    draft = Draft(session)
    draft.revise(old, new)
    for twin in twins:
        draft.revise(twin, new and replace(twin, value=new.value, on=new.on))
    others = f" and {len(twins)} more" if twins else ""
    return draft.edit(f"{old.workload.title}{others}: {title}")


def _content(rule: Rule) -> tuple[FieldPath, Any, bool]:
    return rule.home, rule.value, rule.on


def _disabled_rules_home(home: FieldPath, annotated: bool) -> FieldPath:
    return annotation.path_of(home) if annotated else home


def _disabled_rules_order(disabled: DisabledRule) -> tuple[str, int]:
    return format_path(disabled.path[:-1]), int(disabled.path[-1])


def _container(step: str | int) -> type[list[Any]] | type[Json]:
    return list if isinstance(step, int) else dict


def _misshapen(path: FieldPath) -> InputError:
    return InputError(f"{format_path(path)} has the wrong shape: mend it as YAML first")


def _differences(old: Any, new: Any, path: FieldPath) -> Iterator[tuple[FieldPath, Any]]:
    if old is new or (type(old) is type(new) and old == new):
        return
    if isinstance(new, dict) and (isinstance(old, dict) or (old is None and new)):
        for key in {**(old or {}), **new}:
            yield from _differences((old or {}).get(key), new.get(key), (*path, key))
    elif isinstance(old, list) and isinstance(new, list):
        yield from _list_differences(old, new, path)
    else:
        yield path, new


def _list_differences(
    old: list[Any], new: list[Any], path: FieldPath
) -> Iterator[tuple[FieldPath, Any]]:
    shared = min(len(old), len(new))
    first = next((index for index in range(shared) if old[index] != new[index]), shared)
    if len(old) == len(new) or first == len(old):
        for index in range(first, len(new)):
            yield from _differences(value_at(old, (index,)), new[index], (*path, index))
    elif old[first + 1 :] == new[first:]:
        yield (*path, first), None
    else:
        yield path, new
