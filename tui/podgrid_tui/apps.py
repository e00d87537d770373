"""The apps that a request holds, and the menu that offers them."""

import re
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from podgrid_engine.cluster.cluster import Cluster
from podgrid_engine.cluster.options import Options
from podgrid_engine.model.app import App, AppKind
from podgrid_engine.model.inventory import Inventory
from podgrid_engine.multicluster.loading import load_cluster
from podgrid_engine.render.spans import Tone
from podgrid_engine.session import Base, Session
from podgrid_engine.sources.loading import FoundApp
from podgrid_engine.sources.request import Request
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.interruption import Progress, paced
from podgrid_engine.support.text import counted
from podgrid_engine.whatif.lookup import workloads_named
from podgrid_engine.workloads.operators.unmodelled import unchecked_among
from podgrid_tui.sheets.menu import Item


class AppList(Struct, frozen=True):
    """What one reading of the sources gave. Without files, its one entry is the cluster."""

    request: Request
    # When the reading began, in nanoseconds.
    read_at: int
    found: Sequence[FoundApp]
    # With --base, what each app is compared with, by the app's name.
    bases: Mapping[str, Base] = {}

    @staticmethod
    def read(request: Request, progress: Progress, shown: App | None = None) -> "AppList":
        """With --base, these are the changed apps, and `shown` even if it no longer differs."""
        began = time.time_ns()
        if (revision := request.base) is None:
            return AppList(request, began, request.find_apps(progress))
        # Comparing has much to import, which the first frame otherwise does without.
        from podgrid_engine.sources import comparing

        def listed(apps: Sequence[comparing.ComparedApp]) -> AppList:
            bases = {each.found.app.name: each.base for each in apps if each.found.app}
            return AppList(request, began, [each.found for each in apps], bases)

        try:
            changed = comparing.changed_apps(request, revision, progress)
        except comparing.NothingChangedError:
            if not shown:
                raise
            changed = []
        if not shown or listed(changed).successor_of(shown):
            return listed(changed)
        others = comparing.unchanged_apps(request, revision, progress)
        same = listed(others).successor_of(shown)
        return listed([*changed, *(each for each in others if each.found is same)])

    def base_of(self, app: App | None) -> Base | None:
        return self.bases.get(app.name) if app else None

    def open(self, found: FoundApp, progress: Progress) -> Session:
        session, base = self.request.open_app(found, progress), self.base_of(found.app)
        return Session(session.loaded, base=base) if base else session

    def successor_of(self, old: App | None) -> FoundApp | None:
        """The app that an earlier reading gave as `old`, if it is still there."""
        if old is None:
            return self.found[0]
        apps = {each.app: each for each in self.found if each.app}
        if namesake := next((each for each in apps if each.name == old.name), None):
            return apps[namesake]
        # Manifests are named after their folder, which changes as files come and go.
        plain = (each for each in apps if each.kind is old.kind is AppKind.MANIFESTS)
        return next((apps[each] for each in plain if _files(each) & _files(old)), None)

    def items(self, select: str | None = None) -> list[Item[FoundApp]]:
        """Apps with workloads come first. If some have the workload `select`, only those come."""
        rows, namespace = [], self.request.sources.namespace or "default"
        for found in paced(self.found):
            if app := found.app:
                cluster = _alone(app, self.request.options)
                is_wanted = (
                    cluster and select and workloads_named(cluster.workloads, select, namespace)
                )
                rows.append((*_ranked_item(found, app, cluster), is_wanted))
        rows = [row for row in rows if row[2]] or rows
        return [item for _, item, _ in sorted(rows, key=lambda row: row[0])]


def shown_name(name: str) -> str:
    """The app in the current folder is called `.`, which says nothing on a screen."""
    folder, colon, values = name.partition(":")
    return f"{Path.cwd().name or folder}{colon}{values}" if folder == "." else name


def title_with_app(title: str, app: App) -> str:
    """A title ends with the folder that was searched. The app that was found takes its place."""
    last = re.split(r", | \+ ", title)[-1]
    is_folder = last == app.name or Path(last).is_dir()
    return title.removesuffix(last) + shown_name(app.name) if is_folder else title


def is_in_repository() -> bool:
    here = Path().absolute()
    marks = [here / "Chart.yaml", here / "kustomization.yaml"]
    return any(map(Path.exists, marks + [each / ".git" for each in (here, *here.parents)]))


def _files(app: App) -> set[str]:
    return {each.source.name for each in app.documents}


def _alone(app: App, options: Options) -> Cluster | None:
    """Its workloads are counted without the cluster beneath, which may be huge."""
    try:
        return load_cluster(Inventory().overlaid(app.documents), Options(assume=options.assume))
    except InputError:
        return None


def _ranked_item(found: FoundApp, app: App, cluster: Cluster | None) -> tuple[int, Item[FoundApp]]:
    workloads, refused = (len(cluster.workloads), len(cluster.refusals)) if cluster else (0, 0)
    is_broken = bool(app.errors) or cluster is None
    is_unchecked = bool(app.unchecked or unchecked_among(app.documents))
    flaws = ("broken" * is_broken, f"{refused:,} refused" * bool(refused))
    remark = ", ".join(filter(None, (*flaws, "unchecked" * is_unchecked)))
    count = counted(workloads, "workload") if workloads else "no workloads"
    tone = Tone.BAD if any(flaws) else Tone.WARNING
    item = Item(shown_name(app.name), f"{app.kind:<9}  {count:>12}", found, remark, tone)
    return (0 if workloads else 1 if any(flaws) else 2 if is_unchecked else 3), item
