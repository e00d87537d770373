"""Keeps the inventory of a live cluster current."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing
from functools import partial

from msgspec.structs import replace

from podgrid_engine.model.document import Document, Generated, ObjectKey
from podgrid_engine.model.inventory import Inventory
from podgrid_engine.sources.live.connection import Connection
from podgrid_engine.sources.live.kubeconfig import read_context
from podgrid_engine.sources.live.watching import PendingChanges, Watch
from podgrid_engine.sources.loading import SourceSpec
from podgrid_engine.sources.mappings import mapped_fields
from podgrid_engine.sources.snapshots.snapshot import needed_parts
from podgrid_engine.support.errors import InputError

# A burst is over after one tick without a change, and is cut off if it goes on and on.
TICK_SECONDS = 0.1
LONGEST_BURST_SECONDS = 1.0
# A credential plugin may open a browser each time that it runs.
LOGIN_PAUSE_SECONDS = 30.0


def follow(
    spec: SourceSpec, inventory: Inventory, stop: threading.Event
) -> Iterator[Inventory | str]:
    """A new inventory after each burst of changes, with the same files on top.

    A string says what is wrong, and an empty one that all is well again. To go on after a stop,
    pass the last inventory.
    """
    return _Follower(spec, inventory, stop).updates()


class _Follower:
    def __init__(self, spec: SourceSpec, inventory: Inventory, stop: threading.Event) -> None:
        self._kubeconfig = spec.kubeconfig
        self._inventory = inventory
        self._stop = stop
        self._told = ""

    def updates(self) -> Iterator[Inventory | str]:
        while self._inventory.feeds and not self._stop.is_set():
            news, began = PendingChanges(self._inventory.feeds), time.monotonic()
            try:
                yield from self._while_logged_in(news)
                troubles = news.troubles()
            except InputError as error:
                troubles = [f"Refresh to log in again: {error}"]
            # Credentials that worked for a while have merely expired, and are renewed silently.
            worked = news.logged_in.is_set() and time.monotonic() - began > LOGIN_PAUSE_SECONDS
            if not worked and not self._stop.is_set():
                yield from self._tell(troubles)
                self._stop.wait(LOGIN_PAUSE_SECONDS)

    def _while_logged_in(self, news: PendingChanges) -> Iterator[Inventory | str]:
        # By name, since the user may choose another current context in the meantime.
        context = read_context(self._kubeconfig, self._inventory.kubectl.context)
        # Without the terminal, since a question out of the blue would take the user's next keys.
        with closing(Connection(context, lend=None)) as connection:
            for watch in _watches(self._inventory, Generated(context.name), news):
                threading.Thread(target=watch.run, args=(connection,), daemon=True).start()
            for ready in _ticks(news, self._stop):
                troubles, logged_out = news.troubles(), news.logged_out.is_set()
                if ready or logged_out:
                    changes, feeds = news.take()
                    self._inventory = replace(_changed(self._inventory, changes), feeds=feeds)
                    if changes:
                        yield self._inventory
                if logged_out:
                    return
                if troubles or news.logged_in.is_set():
                    yield from self._tell(troubles)

    def _tell(self, troubles: list[str]) -> Iterator[str]:
        """One trouble stands for all, for as long as it lasts."""
        if self._told not in (troubles or [""]):
            self._told = next(iter(troubles), "")
            yield self._told


def _ticks(news: PendingChanges, stop: threading.Event) -> Iterator[bool]:
    """At each tick, whether there is a burst to take."""
    seen, calm_at = 0, time.monotonic()
    while not stop.wait(TICK_SECONDS):
        count, now = news.count, time.monotonic()
        ready = count > 0 and (count == seen or now - calm_at > LONGEST_BURST_SECONDS)
        seen = 0 if ready else count
        if not seen:
            calm_at = now
        yield ready


def _watches(inventory: Inventory, source: Generated, news: PendingChanges) -> Iterator[Watch]:
    known: dict[tuple[str, str], dict[ObjectKey, Document]] = defaultdict(dict)
    for key, latest in inventory.documents.items():
        if type((first := latest.baseline or latest).source) is Generated:
            known[key[:2]][key] = first
    needed = partial(needed_parts, mapped=mapped_fields(inventory.documents.values()))
    for feed in inventory.feeds:
        yield Watch(feed, known[feed.group, feed.kind], source, needed, news)


def _changed(inventory: Inventory, changes: Mapping[ObjectKey, Document | None]) -> Inventory:
    documents = dict(changes)
    for key, document in changes.items():
        on_top = inventory.documents.get(key)
        if on_top and type(on_top.source) is not Generated:
            documents[key] = replace(on_top, baseline=document)
    return inventory.changed(documents)
