"""What the user asks to open: on the command line, in the explorer or from Python."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce

from msgspec import Struct, field
from msgspec.structs import replace

from podgrid_engine.cluster.options import ASSUMABLE, Options
from podgrid_engine.formats.manifests import read_text
from podgrid_engine.model.inventory import Inventory
from podgrid_engine.model.version import parse_version
from podgrid_engine.session import Session, Step
from podgrid_engine.sources.demo import Demo
from podgrid_engine.sources.loading import FoundApp, SourceSpec, find_apps, load, load_apps
from podgrid_engine.sources.settings import settings_for
from podgrid_engine.support.collector import left_to_exit
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.interruption import Progress, quiet

_CONTEXT = "context:"


class Request(Struct, frozen=True):
    sources: SourceSpec = field(default_factory=SourceSpec)
    demo: Demo | None = None
    # By name: a path, or `context:` and the name of one.
    clusters: Mapping[str, str] = {}
    options: Options = field(default_factory=Options)
    # Flags without their dashes, and their values.
    what_ifs: Sequence[tuple[str, str]] = ()
    # The git revision with which the explorer compares the working tree.
    base: str | None = None

    @property
    def live(self) -> bool:
        given = self.sources
        if self.base is not None and not (given.live or given.context or given.kubeconfig):
            return False
        return self.demo is None and self.own_sources.uses_cluster

    def open(self, progress: Progress = quiet) -> Session:
        """For the commands that show one cluster, and so one app."""
        return left_to_exit(self._opened(self.load(progress), progress))

    def open_apps(self, progress: Progress = quiet) -> Iterator[Session]:
        apps, open_ = self.load_apps(progress), self.opener(progress)
        return (open_(each.inventory(), progress) for each in apps)

    def load_apps(self, progress: Progress = quiet) -> list[FoundApp]:
        """For the commands that report each app's problems themselves."""
        return self.find_apps(progress) if self.demo else load_apps(self.own_sources, progress)

    def find_apps(self, progress: Progress = quiet) -> list[FoundApp]:
        """For the explorer, which opens one of them with `open_app`."""
        if self.demo:
            inventory = self.load(progress)
            return [FoundApp(inventory.app, lambda: inventory)]
        return find_apps(self.own_sources, progress)

    def open_app(self, found: FoundApp, progress: Progress = quiet) -> Session:
        return self._opened(found.inventory(), progress)

    def _opened(self, inventory: Inventory, progress: Progress) -> Session:
        return self.opener(progress)(inventory, progress)

    def opener(self, progress: Progress = quiet) -> Callable[[Inventory, Progress], Session]:
        """A function that opens an app's inventory with the options and the what-ifs."""
        if unknown := sorted(self.options.assume.keys() - ASSUMABLE):
            known = ", ".join(ASSUMABLE)
            raise InputError(f"--assume {unknown[0]}: only {known} can be assumed")
        options = replace(self.options, clusters=self.load_clusters(progress))
        # Read once for all apps, since a what-if's file may be a pipe.
        steps: list[Step] = []

        def open_(inventory: Inventory, progress: Progress) -> Session:
            if self.what_ifs and not steps:
                from podgrid_engine.sources.what_ifs import parse_what_if

                steps[:] = [parse_what_if(*each, inventory.namespace) for each in self.what_ifs]
            progress("Placing the pods…")
            return reduce(
                Session.apply, steps, Session.open(inventory, _completed(options, inventory))
            )

        return open_

    def load(self, progress: Progress = quiet) -> Inventory:
        sources = self.own_sources
        if self.demo is None:
            return load(sources, progress)
        if sources.live or sources.context:
            raise InputError("a demo is a cluster of its own: leave out --live and --context")
        inventory = _demo_inventory(self.demo, self.demo.files)
        if sources.has_files:
            files = load(sources, progress)
            return replace(
                inventory.overlaid(files.documents.values()), app=files.app, watched=files.watched
            )
        return inventory

    def load_clusters(self, progress: Progress = quiet) -> dict[str, Inventory]:
        demo, loaded = self.demo, {}
        if demo:
            loaded = {name: _demo_inventory(demo, [file]) for name, file in demo.clusters.items()}
        for name in self.clusters:
            loaded[name] = load(
                self.sources_of(name), progress, f"Give --cluster {name} one of them"
            )
        return loaded

    def sources_of(self, cluster: str) -> SourceSpec:
        where = self.clusters[cluster]
        if where.startswith(_CONTEXT):
            context = where.removeprefix(_CONTEXT)
            return SourceSpec(context=context, kubeconfig=self.sources.kubeconfig)
        return SourceSpec(paths=(where,), recursive=self.sources.recursive)

    @property
    def own_sources(self) -> SourceSpec:
        """Beside files, a kubeconfig that `--cluster` needs does not also ask for `--live`."""
        sources = self.sources if self.demo else _in_repository(self.sources)
        settings = sources.repository_settings
        assumed = {**dict(settings.assume if settings else ()), **self.options.assume}
        if parse_version(version := assumed.get("kubernetes", "")):
            sources = replace(sources, kubernetes_version=version)
        needed = any(where.startswith(_CONTEXT) for where in self.clusters.values())
        if needed and not replace(sources, kubeconfig=None).uses_cluster:
            return replace(sources, kubeconfig=None)
        return sources


def _in_repository(sources: SourceSpec) -> SourceSpec:
    """With the settings that lie above its paths. If it names no source, their repository is it."""
    if sources.has_files:
        settings = settings_for((*sources.searched, *sources.kustomizations, *sources.paths))
    elif sources.live or sources.context or sources.kubeconfig:
        return sources
    elif settings := settings_for(["."]):
        sources = replace(sources, searched=(str(settings.root),))
    return replace(sources, repository_settings=settings)


def _completed(options: Options, inventory: Inventory) -> Options:
    """The repository's settings fill in what the flags leave open."""
    if not (settings := inventory.settings):
        return options
    assume = {**dict(settings.assume), **options.assume}
    return replace(options, nodes=options.nodes or settings.nodes, assume=assume)


def _demo_inventory(demo: Demo, files: Sequence[str]) -> Inventory:
    """Read as text with no file behind it, so that saving never changes the installed copy."""
    documents = (document for file in files for document in read_text(demo.text(file), file))
    return Inventory(title=f"demo {demo.name}").overlaid(documents)
