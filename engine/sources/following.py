"""Keeps the inventory of a live cluster current."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial

from podgrid.engine.errors import InputError
from podgrid.engine.model.document import Document, Generated, ObjectKey
from podgrid.engine.model.inventory import Inventory
from podgrid.engine.sources.connection import Connection
from podgrid.engine.sources.kubeconfig import read_context
from podgrid.engine.sources.loading import SourceSpec
from podgrid.engine.sources.mappings import mapped_fields
from podgrid.engine.sources.snapshot import needed_parts
from podgrid.engine.sources.watching import News, Watch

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
    told = ""
    while inventory.feeds and not stop.is_set():
        news = News(inventory.feeds)
        try:
            # By name, since the user may choose another current context in the meantime.
            with closing(Connection(read_context(spec.kubeconfig, inventory.context))) as link:
                for watch in _watches(inventory, news):
                    threading.Thread(target=watch.run, args=(link,), daemon=True).start()
                for ready in _ticks(news, stop):
                    if ready:
                        changes, feeds = news.take()
                        inventory = replace(_changed(inventory, changes), feeds=feeds)
                        yield inventory
                    troubles = news.troubles()
                    if news.logged_out.is_set():
                        break
                    if told not in troubles and (troubles or (told and news.logged_in.is_set())):
                        yield (told := next(iter(troubles), ""))
            troubles = news.troubles()
        except InputError as error:
            troubles = [str(error)]
        # Credentials that worked have merely expired, and are renewed without a word.
        if troubles and not news.logged_in.is_set() and not stop.is_set():
            if told not in troubles:
                yield (told := troubles[0])
            stop.wait(LOGIN_PAUSE_SECONDS)


def _ticks(news: News, stop: threading.Event) -> Iterator[bool]:
    """At each tick, whether there is a burst to take."""
    seen, calm_at = 0, time.monotonic()
    while not stop.wait(TICK_SECONDS):
        count, now = news.count, time.monotonic()
        ready = count > 0 and (count == seen or now - calm_at > LONGEST_BURST_SECONDS)
        seen = 0 if ready else count
        if not seen:
            calm_at = now
        yield ready


def _watches(inventory: Inventory, news: News) -> Iterator[Watch]:
    source = Generated(inventory.context or "")
    known: dict[tuple[str, str], dict[ObjectKey, Document]] = defaultdict(dict)
    for key, latest in inventory.documents.items():
        if type((first := latest.baseline or latest).source) is Generated:
            known[key[:2]][key] = first
    needed = partial(needed_parts, mapped=mapped_fields(inventory.documents.values()))
    for feed in inventory.feeds:
        yield Watch(feed, known[feed.group, feed.kind], source, needed, news)


def _changed(inventory: Inventory, changes: Mapping[ObjectKey, Document | None]) -> Inventory:
    documents = dict(inventory.documents)
    for key, document in changes.items():
        on_top = documents.get(key)
        if on_top and type(on_top.source) is not Generated:
            documents[key] = replace(on_top, baseline=document)
        elif document:
            documents[key] = document
        else:
            documents.pop(key, None)
    return replace(inventory, documents=documents)
