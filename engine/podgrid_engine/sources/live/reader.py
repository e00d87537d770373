"""Lists what placement needs from a live cluster."""

import threading
from collections import defaultdict
from collections.abc import Callable, Container, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from functools import partial
from urllib.parse import quote

import msgspec
from msgspec import Struct

from podgrid_engine.formats.manifests import documents_from
from podgrid_engine.model.document import Generated
from podgrid_engine.model.inventory import Feed, Inventory
from podgrid_engine.model.kinds import BUILT_IN, CUSTOM, DEVICE_KINDS, Kind
from podgrid_engine.model.paths import Json
from podgrid_engine.model.pod_parts import PodParts
from podgrid_engine.sources.live.connection import Connection, StatusError
from podgrid_engine.sources.live.credential_plugin import terminal_lender
from podgrid_engine.sources.live.discovery import Served, served_kinds, served_versions
from podgrid_engine.sources.live.kubeconfig import KubeContext
from podgrid_engine.sources.live.listing import list_objects
from podgrid_engine.support.errors import InputError

SIDE_BY_SIDE = 6


class _ServerVersion(msgspec.Struct, rename="camel"):
    git_version: str


class _Listing(Struct, frozen=True):
    kind: str
    bodies: list[Json | PodParts] = []
    feed: Feed | None = None
    forbidden: bool = False
    one_namespace: bool = False
    failure: str = ""


def read_cluster(
    context: KubeContext,
    namespace: str,
    more_kinds: Iterable[tuple[str, str]],
    progress: Callable[[str], None],
    only: Container[tuple[str, str]] | None = None,
) -> Inventory:
    """`more_kinds` are groups and kinds to list as well, if the cluster serves them.

    With `only`, no other kind is listed.
    """
    # A credential plugin may ask a question, which needs the line to itself.
    progress("")
    try:
        with closing(Connection(context, terminal_lender.get())) as connection:
            progress(f"Connecting to {context.name}")
            reader = _Reader(connection, namespace, progress)
            version = reader.server_version()
            custom = [*(kind[:2] for kind in CUSTOM + DEVICE_KINDS), *more_kinds]
            listings = reader.list_all(
                [kind for kind in BUILT_IN if only is None or kind[:2] in only],
                [kind for kind in custom if only is None or kind in only],
            )
    except InputError as error:
        raise InputError(f"context {context.name}: {error}") from None
    if all(listing.forbidden or listing.failure for listing in listings):
        raise InputError(
            f"context {context.name}: you may list nothing that podgrid needs, across the cluster "
            f"or in namespace {namespace}. Name your namespace with -n, or ask for read access."
        )
    bodies = (body for listing in listings for body in listing.bodies)
    complete = (
        each for each in listings if not (each.forbidden or each.one_namespace or each.failure)
    )
    assumptions = list(_gaps(listings, namespace))
    if context.user.as_user and not connection.secure:
        assumptions.append(
            f"The cluster was not read as {context.user.as_user}, since impersonation needs https."
        )
    return Inventory(
        title=context.name,
        live=True,
        namespace=namespace,
        listed_kinds=frozenset(listing.kind for listing in complete),
        server_version=version,
        assumptions=tuple(assumptions),
        kubectl=context.kubectl,
        feeds=tuple(listing.feed for listing in listings if listing.feed),
    ).overlaid(documents_from(bodies, Generated(context.name), namespace))


class _Reader:
    def __init__(
        self, connection: Connection, namespace: str, progress: Callable[[str], None]
    ) -> None:
        self._connection = connection
        self._namespace = namespace
        self._progress = progress
        self._counts = {"pods": 0, "nodes": 0}
        self._counting = threading.Lock()

    def server_version(self) -> str | None:
        try:
            return self._connection.get("/version", _ServerVersion).git_version
        except StatusError as error:
            if error.status != 403:
                raise
            return None

    def list_all(self, kinds: Iterable[Kind], custom: Iterable[tuple[str, str]]) -> list[_Listing]:
        pool = ThreadPoolExecutor(SIDE_BY_SIDE)
        try:
            built_in = (Served(kind, f"{kind.group}/v1".lstrip("/")) for kind in kinds)
            jobs = [pool.submit(self._list, served) for served in built_in]
            found, undiscovered = self._discover(custom)
            jobs += [pool.submit(self._list, served) for served in found]
            for job in as_completed(jobs):
                job.result()
        finally:
            # The first failure is reported at once, without waiting for the other lists.
            pool.shutdown(wait=False, cancel_futures=True)
        return [job.result() for job in jobs] + undiscovered

    def _discover(self, kinds: Iterable[tuple[str, str]]) -> tuple[list[Served], list[_Listing]]:
        wanted = defaultdict(set)
        for group, name in set(kinds) - {kind[:2] for kind in BUILT_IN}:
            wanted[group].add(name)
        try:
            versions = served_versions(self._connection)
        except StatusError as error:
            return [], [_Listing("Custom resources", failure=str(error))]
        found, undiscovered = [], []
        for group in sorted(wanted.keys() & versions.keys()):
            try:
                found += served_kinds(self._connection, group, versions[group], wanted[group])
            except StatusError as error:
                undiscovered.append(_Listing(group, failure=str(error)))
        return found, undiscovered

    def _list(self, served: Served) -> _Listing:
        kind = served.kind
        root = f"/apis/{served.api_version}" if kind.group else "/api/v1"
        paths = [f"{root}/{kind.plural}"]
        if kind.namespaced:
            paths.append(f"{root}/namespaces/{quote(self._namespace, safe='')}/{kind.plural}")
        for path in paths:
            feed = Feed(path, served.api_version, kind.name)
            try:
                bodies, feed = list_objects(
                    self._connection, feed, partial(self._count, kind.plural)
                )
                return _Listing(kind.name, bodies, feed, one_namespace=path != paths[0])
            except StatusError as error:
                if error.status == 403:
                    continue
                # A custom kind fails alone when, say, its conversion webhook is down.
                optional = kind not in BUILT_IN or error.status == 404
                if error.status == 401 or not optional:
                    raise
                return _Listing(kind.name, failure=str(error))
        return _Listing(kind.name, forbidden=True)

    def _count(self, plural: str, count: int) -> None:
        with self._counting:
            self._counts[plural] = count
            pods, nodes = self._counts["pods"], self._counts["nodes"]
            others = sum(self._counts.values()) - pods - nodes
            self._progress(f"Listing: {nodes:,} nodes, {pods:,} pods, {others:,} other objects")


def _gaps(listings: list[_Listing], namespace: str) -> Iterable[str]:
    narrow = [listing.kind for listing in listings if listing.one_namespace]
    forbidden = [listing.kind for listing in listings if listing.forbidden]
    if "Node" in forbidden:
        yield "You may not list nodes, so their real zones, labels, taints and sizes are unknown."
    if "Pod" in forbidden:
        yield "You may not list pods, so nodes look empty and every replica is placed anew."
    if "Pod" in narrow:
        yield (
            f"You may list pods only in namespace {namespace}. Those of other namespaces are "
            "missing, so nodes look emptier than they are and their affinity rules do not count."
        )
    if narrow := [kind for kind in narrow if kind != "Pod"]:
        yield f"Listed only in namespace {namespace}, for lack of permission: {', '.join(narrow)}."
    if forbidden := [kind for kind in forbidden if kind not in ("Node", "Pod")]:
        yield f"Left out of the prediction, for lack of permission: {', '.join(forbidden)}."
    for listing in listings:
        if listing.failure:
            yield f"{listing.kind} could not be listed, and is left out: {listing.failure}"
