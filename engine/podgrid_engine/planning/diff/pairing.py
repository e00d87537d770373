"""Matches the apps of two revisions, so that a renamed app or a moved object is no removal."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec import Struct

from podgrid_engine.model.app import App, Problem
from podgrid_engine.model.document import Document, ObjectKey
from podgrid_engine.model.inventory import Inventory
from podgrid_engine.support.lazy import lazy


class AppVersion(Struct, frozen=True, eq=False, dict=True):
    """An app as one revision has it."""

    app: App
    # Its own objects, and the manifests that run beside it.
    documents: Mapping[ObjectKey, Document]
    # Its cluster with some manifests on top.
    inventory_with: Callable[[Sequence[Document]], Inventory]
    # Those of the files that it is made from which differ between the revisions.
    changed_files: Collection[Path] = ()
    is_rendered: bool = True

    @lazy
    def own(self) -> Mapping[ObjectKey, Document]:
        return {each.key: each for each in self.app.documents}

    @property
    def problems(self) -> list[Problem]:
        return [*self.app.errors, *self.app.unchecked]


@dataclass(eq=False)
class AppChange:
    """At least one of the two versions is there."""

    old: AppVersion | None
    new: AppVersion | None
    # The objects to start from. They follow an object that has moved from one app to another.
    before: dict[ObjectKey, Document] = field(init=False)
    after: dict[ObjectKey, Document] = field(init=False)

    def __post_init__(self) -> None:
        self.after = dict(self.new.documents) if self.new else {}
        self.before = dict(self.old.documents) if self.old else {}
        # What runs beside an app is there whether or not the app is.
        if not (self.old and self.new):
            version = self.latest
            beside = {k: each for k, each in version.documents.items() if k not in version.own}
            (self.before if self.new else self.after).update(beside)
        # Nodes describe the cluster, which is the same beneath both sides.
        if self.new:
            self.before = {key: each for key, each in self.before.items() if not _is_node(key)}
        nodes = {key: each for key, each in self.latest.documents.items() if _is_node(key)}
        self.before |= nodes
        self.after |= nodes

    @property
    def latest(self) -> AppVersion:
        version = self.new or self.old
        assert version
        return version

    @property
    def names(self) -> list[str]:
        return [each.app.name for each in (self.new, self.old) if each]

    @property
    def applied(self) -> list[Document]:
        """The objects that are new, or differ from what they were."""
        return [each for key, each in self.after.items() if not _same(self.before.get(key), each)]

    @property
    def missing(self) -> list[Document]:
        return [each for key, each in self.before.items() if key not in self.after]

    @property
    def removed(self) -> list[Document]:
        """An object that is missing because its source could not be rendered is not deleted."""
        old, new = self.old, self.new
        known = len(old.problems) if old else 0
        if new and (len(new.problems) > known or (new.problems and not new.own)):
            unread = {each.file for each in new.problems}
            is_plain = all(each.source.file for each in self.missing)
            return [e for e in self.missing if is_plain and e.source.name not in unread]
        return self.missing

    @property
    def removed_namespaces(self) -> dict[str, bool]:
        """For each, whether the new side still puts objects into it."""
        names = [each.key.name for each in self.removed if each.key[:2] == ("", "Namespace")]
        return {name: any(key.namespace == name for key in self.after) for name in names}

    @property
    def differs(self) -> bool:
        versions = list(filter(None, (self.old, self.new)))
        if not all(each.is_rendered for each in versions):
            return False
        return bool(self.applied or self.missing) or any(each.changed_files for each in versions)


def paired(olds: Sequence[AppVersion], news: Sequence[AppVersion]) -> list[AppChange]:
    gone = {each.app.name: each for each in olds}
    earlier = {each: gone.pop(each.app.name) for each in news if each.app.name in gone}
    candidates = [(old, new) for old in gone.values() for new in news if new not in earlier]
    for old, new in sorted(candidates, key=lambda pair: _likeness(*pair), reverse=True):
        if old.app.name in gone and new not in earlier and any(_likeness(old, new)):
            earlier[new] = gone.pop(old.app.name)
    changes = [AppChange(earlier.get(each), each) for each in news]
    changes += [AppChange(each, None) for each in gone.values()]
    _follow_moves(changes)
    return sorted(changes, key=lambda each: each.names)


def _likeness(old: AppVersion, new: AppVersion) -> tuple[int, int, int]:
    """Apps that give no object can be known only by what is wrong with them."""
    shared = old.own.keys() & new.own.keys()
    whys = {each.why for each in old.problems} & {each.why for each in new.problems}
    return sum(_same(old.own[key], new.own[key]) for key in shared), len(shared), len(whys)


def _follow_moves(changes: Sequence[AppChange]) -> None:
    left: dict[ObjectKey, list[AppChange]] = {}
    for change in changes:
        for each in change.missing:
            if change.old and each.key in change.old.own:
                left.setdefault(each.key, []).append(change)
    for change in changes:
        for each in change.applied:
            is_own = change.new and each.key in change.new.own
            if is_own and each.key not in change.before and left.get(each.key):
                homes = left[each.key]
                home = next((one for one in homes if _same(one.before[each.key], each)), homes[0])
                homes.remove(home)
                change.before[each.key] = home.before.pop(each.key)


def _same(old: Document | None, new: Document) -> bool:
    return old is not None and (old is new or old.body == new.body)


def _is_node(key: ObjectKey) -> bool:
    return key[:2] == ("", "Node")
