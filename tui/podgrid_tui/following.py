"""Keeps the session current as its files and its clusters change."""

import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import Event
from typing import NamedTuple

from msgspec import Struct

from podgrid_engine.model.inventory import Inventory
from podgrid_engine.render.grid.changes import effect, opening_line
from podgrid_engine.render.spans import Line
from podgrid_engine.session import Session
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.sources.files import stamp_of
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.text import listed
from podgrid_tui.apps import AppList
from podgrid_tui.jobs import Jobs
from podgrid_tui.workbench import Workbench

# How the names of its endless jobs begin.
WATCHING = "watching "
_Stamps = dict[Path, Hashable]
_POLL_SECONDS = 0.3


class _Update(Struct, frozen=True):
    # The user's session that it was made from.
    origin: Session
    session: Session
    caption: Line
    # None unless the user has taken a step, or compares with a base.
    without_last_step: Placement | None = None


class _Trouble(NamedTuple):
    # None for trouble with placing what has been read.
    cluster: str | None
    # Empty once it is over.
    text: str


class Follower:
    def __init__(
        self,
        apps: AppList,
        bench: Workbench,
        jobs: Jobs,
        changed: Callable[[], None],
        tell: Callable[[str], None],
    ) -> None:
        """`changed` is called when `frozen` or `status` has."""
        self._request, self._bench, self._jobs, self._changed = apps.request, bench, jobs, changed
        self._tell = tell
        # As they were last read.
        self.apps = apps
        self.frozen = False
        # Progress, or the present trouble.
        self.status = ""
        self.troubled = False
        self._troubles: dict[str | None, str] = {}
        self._stamps = {
            path: None if _was_written_since(apps.read_at, path) else stamp
            for path, stamp in _stamps(bench.session).items()
        }

    def start(self) -> None:
        self._stop()
        if self.frozen:
            return
        if self._stamps:
            self._jobs.stream(WATCHING + "files", self._file_changes, self.reload)
        for name, inventory in _inventories(self._bench.wanted).items():
            if inventory.live:
                changes = partial(self._cluster_changes, name, inventory)
                self._jobs.stream(f"{WATCHING}cluster {name}", changes, self._take)

    def toggle(self) -> None:
        self.frozen = not self.frozen
        self.start()
        self._changed()

    def reload(self, title: str) -> None:
        """A failure keeps the last good state."""
        request, origin = self._request, self._bench.wanted
        self._stop()
        self._stamps = _stamps(origin)

        def load() -> Session:
            self.apps = apps = AppList.read(request, self._progress, origin.loaded.inventory.app)
            inventory = _successor(origin.loaded.inventory, apps)
            clusters = request.load_clusters(self._progress)
            return origin.reloaded(inventory, clusters, apps.base_of(inventory.app))

        def loaded(session: Session) -> None:
            # The user may have taken steps while it was being read.
            if (now := self._bench.wanted) is not origin:
                try:
                    session = now.moved_to(session.loaded, session.base)
                except InputError as error:
                    failed(error)
                    return
            self._stamps = _stamps(session) | self._stamps
            self._tell_dropped(session)
            self._bench.change(session, title)
            self._report("")
            self.start()

        def failed(error: InputError) -> None:
            # The file at fault may be a new one, which so far only its folder's listing shows.
            listings = [(path, e) for path, e in self._stamps.items() if isinstance(e, frozenset)]
            entries = (folder / name for folder, names in listings for name in names)
            self._stamps = {each: stamp_of(each) for each in entries} | self._stamps
            self._report(str(error), troubled=True)
            self.start()

        self._report("Reading…")
        self._jobs.run("reload", load, loaded, patience=0.2, failed=failed)

    def _tell_dropped(self, session: Session) -> None:
        if session.dropped:
            self._tell(" ".join(session.dropped))

    def _stop(self) -> None:
        self._jobs.cancel(*(name for name in self._jobs.running if name.startswith(WATCHING)))
        self._troubles.clear()

    def _progress(self, message: str) -> None:
        self._jobs.soon("reload", lambda: self._report(message))

    def _report(self, status: str, *, troubled: bool = False) -> None:
        self.status, self.troubled = status, troubled and bool(status)
        self._changed()

    def _file_changes(self, stop: Event) -> Iterator[str]:
        seen = self._stamps
        while not stop.wait(_POLL_SECONDS):
            # An editor may write in several goes: wait until it has been still for a while.
            earlier, seen = seen, {path: stamp_of(path) for path in seen}
            if seen == earlier != self._stamps:
                changed = (path for path in seen if seen[path] != self._stamps.get(path))
                names = dict.fromkeys(path.absolute().name for path in changed)
                yield f"Reloaded {listed(names)}"
                return

    def _cluster_changes(
        self, name: str, inventory: Inventory, stop: Event
    ) -> Iterator[_Update | _Trouble]:
        from podgrid_engine.sources.live.following import follow

        sources = self._request.sources_of(name) if name else self._request.sources
        for news in follow(sources, inventory, stop):
            if isinstance(news, str):
                yield _Trouble(name, f"{name}: {news}" if name and news else news)
                continue
            # The user may preview or edit meanwhile, which makes an update stale before it shows.
            while _inventories(self._bench.session)[name] is not news and not stop.is_set():
                if self._bench.at_rest:
                    try:
                        yield self._placed(name, news)
                    except InputError as error:
                        yield _Trouble(None, str(error))
                        break
                stop.wait(_POLL_SECONDS)

    def _placed(self, name: str, inventory: Inventory) -> _Update:
        origin = self._bench.session
        others = _inventories(origin) | {name: inventory}
        session = origin.reloaded(others.pop(""), others)
        if not session.steps:
            earlier = session.placement.before_last_stage() if session.base else None
            return _Update(origin, session, opening_line(session.placement), earlier)
        earlier = session.undo().placement
        return _Update(origin, session, effect(session.steps[-1].title, earlier, session), earlier)

    def _take(self, news: _Update | _Trouble) -> None:
        if isinstance(news, _Update):
            if not (self._bench.at_rest and news.origin is self._bench.session):
                return
            self._tell_dropped(news.session)
            self._bench.follow(news.session, news.without_last_step, news.caption)
            news = _Trouble(None, "")
        if self._troubles.get(news.cluster, "") != news.text:
            self._troubles[news.cluster] = news.text
            self._report("; ".join(filter(None, self._troubles.values())), troubled=True)


def _inventories(session: Session) -> dict[str, Inventory]:
    """By the cluster's name. The source cluster's is empty."""
    return {"": session.loaded.inventory, **session.options.clusters}


def _stamps(session: Session) -> _Stamps:
    inventories = _inventories(session).values()
    return {path: stamp_of(path) for each in inventories for path in each.files | each.watched}


def _successor(old: Inventory, apps: AppList) -> Inventory:
    """A file that is half written would take its objects, and the edits to them, off the screen."""
    found = apps.successor_of(old.app)
    if found is None:
        # The file of the Application that installs it may be the one that is broken.
        errors = (error for each in apps.found if each.app for error in each.app.errors)
        cause = next((each for each in errors if each.location.file in old.watched), None)
        raise InputError(str(cause or "This app is no longer in the files. ctrl+o opens another."))
    new = found.inventory()
    if old.app and old.app.documents and new.app:
        known = {each.file for each in old.app.errors}
        problems = [each for each in new.app.errors if each.file not in known]
        if any(each.key not in new.documents for each in old.app.documents):
            known = {each.what for each in old.app.unchecked}
            problems += [each for each in new.app.unchecked if each.what not in known]
        if problems:
            raise InputError(str(problems[0]))
    return new


def _was_written_since(moment: int, path: Path) -> bool:
    with suppress(OSError):
        return (
            path.is_file() or path.is_dir()
        ) and moment < path.stat().st_mtime_ns < time.time_ns()
    return False
