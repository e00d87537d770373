"""Loads whatever the user named: a live cluster, files, or files on top of a cluster."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from podgrid_engine.cluster.release import stated_version
from podgrid_engine.formats.manifests import ManifestFile
from podgrid_engine.formats.objects import ObjectCollector
from podgrid_engine.model.app import App, AppKind
from podgrid_engine.model.document import Document
from podgrid_engine.model.inventory import Inventory
from podgrid_engine.model.settings import RepositorySettings
from podgrid_engine.sources.changed_objects import changes_note
from podgrid_engine.sources.files import STDIN
from podgrid_engine.sources.folders import Variant, clashes_among, combined, most_alike
from podgrid_engine.sources.layers import Layer, Part, Reading, file_layer, read_files, readings
from podgrid_engine.sources.live.kubeconfig import NoClusterError, read_context
from podgrid_engine.sources.mappings import mapped_fields
from podgrid_engine.sources.snapshots.snapshot import (
    compared_with_snapshots,
    snapshot_title,
    with_snapshot_facts,
)
from podgrid_engine.sources.spec import SourceSpec
from podgrid_engine.support.collector import collector_paused
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.interruption import Progress, quiet

__all__ = [
    "FoundApp",
    "NoClusterError",
    "SeveralAppsError",
    "SourceSpec",
    "app_name",
    "find_apps",
    "load",
    "load_apps",
]

_App = Variant[Part]


class FoundApp(NamedTuple):
    """An app that has been read. It is put on top of the cluster only when it is wanted."""

    # None if no files were read.
    app: App | None
    inventory: Callable[[], Inventory]
    # What it is read from, with the dumps beneath it and the manifests beside it.
    parts: Sequence[Part] = ()
    # Its cluster, with these objects on top in place of the manifests.
    inventory_with: Callable[[Sequence[Document]], Inventory] = Inventory().overlaid


class SeveralAppsError(InputError):
    """One cluster is wanted, and the apps cannot all be in it."""

    def __init__(self, names: Sequence[str], advice: str) -> None:
        super().__init__(
            f"the input holds {len(names)} apps, and some define the same objects. "
            f"{advice}:{_lines(names)}"
        )
        self.names = names


def load(
    spec: SourceSpec, progress: Progress = quiet, advice: str = "Choose one with --app NAME"
) -> Inventory:
    """Read everything afresh. `progress` may be called from other threads, one at a time.

    Apps that do not clash are loaded together. `advice` says how to choose where they do.
    """
    cluster, layers, apps = _read(spec, progress)
    app = apps[0] if len(apps) == 1 else _together(layers, apps, advice)
    inventory = _stacked(cluster, layers, app)
    if not (loaded := inventory.app):
        return inventory
    problems = dict.fromkeys((*loaded.errors, *loaded.unchecked))
    if problems and not loaded.documents:
        raise InputError("\n".join(map(str, problems)))
    return with_problems_noted(inventory)


def find_apps(spec: SourceSpec, progress: Progress = quiet) -> list[FoundApp]:
    """Every app, for the user to choose from. Those that gave no object are among them."""
    return [
        each._replace(inventory=partial(_noted, each.inventory))
        for each in load_apps(spec, progress)
    ]


def _noted(inventory: Callable[[], Inventory]) -> Inventory:
    return with_problems_noted(inventory())


def with_problems_noted(inventory: Inventory) -> Inventory:
    if not (loaded := inventory.app):
        return inventory
    notes = [f"Left out, since it is broken: {each}" for each in loaded.errors]
    notes += [f"Left out: {each.what}. {each.why}" for each in loaded.unchecked]
    return replace(inventory, assumptions=(*notes, *inventory.assumptions))


def load_apps(spec: SourceSpec, progress: Progress = quiet) -> list[FoundApp]:
    """Every app, all on top of the same cluster. No assumption tells of their problems."""
    cluster, layers, apps = _read(spec, progress)
    found = []
    for app in apps:
        parts, stacked = _parts_of(layers, app), partial(_stacked, cluster, layers, app)
        described = _app(app, parts) if layers else None
        # Given no manifests, `stacked` takes the app's own.
        found.append(FoundApp(described, stacked, parts, inventory_with=stacked))
    return found


@collector_paused()
def _read(spec: SourceSpec, progress: Progress) -> tuple[Inventory, list[Layer], list[_App]]:
    context = read_context(spec.kubeconfig, spec.context) if spec.uses_cluster else None
    namespace = spec.namespace or (context and context.namespace) or "default"

    def cluster_for(parts: Iterable[Part | ManifestFile]) -> Inventory:
        if not context:
            return Inventory(namespace=namespace)
        # The HTTP library takes longer to import than most files take to load.
        from podgrid_engine.sources.live.reader import read_cluster

        mapped = mapped_fields(each for part in parts for each in part.documents)
        loaded, key = spec.shared.loaded if spec.shared else {}, (Inventory, *sorted(mapped))
        if key not in loaded:
            loaded[key] = read_cluster(context, namespace, mapped, progress)
        inventory: Inventory = loaded[key]
        return inventory

    paths, collector = readings(spec), ObjectCollector(namespace)
    files = {
        at: read_files(path, spec, collector, progress)
        for at, (path, how) in enumerate(paths)
        if how is Reading.FILES
    }
    layers = {at: [_file_layer(paths[at][0], each)] for at, each in files.items()}
    # Files and the cluster come before rendering, since they give Helm its version.
    every_file = list(chain.from_iterable(files.values()))
    settings = spec.repository_settings
    if settings and (context or any(map(_describes_cluster, every_file))):
        settings = replace(settings, cluster=None, nodes=())
    if settings and settings.cluster:
        beneath = read_files(str(settings.cluster), spec, collector, progress)
        layers[-1] = [_file_layer(str(settings.cluster), beneath)]
        every_file = beneath + every_file
    cluster = None
    if len(files) < len(paths):
        # Rendering has much to import, which plain files do not need.
        from podgrid_engine.sources.repository.apps import version_in
        from podgrid_engine.sources.repository.layers import rendered_layers
        from podgrid_engine.sources.repository.tools import RenderOptions

        cluster = cluster_for(every_file)
        version = spec.kubernetes_version or stated_version(cluster) or version_in(every_file)
        options = RenderOptions(
            version,
            (),
            namespace,
            spec.fetch,
            spec.excludes,
            spec.repository_settings,
            spec.versions,
            spec.shared,
        )
        for at, (path, how) in enumerate(paths):
            if at not in files:
                layers[at] = rendered_layers(path, how, spec, options, progress)
                if _names_nodes(spec.repository_settings):
                    # A repository may keep the snapshots of its other clusters too.
                    layers[at] = [each for each in layers[at] if not _is_found_dump(each)]
                # A mapping names a further kind to list.
                if context and mapped_fields(e for p in _parts(layers[at]) for e in p.documents):
                    cluster = None
    ordered = [each for at in sorted(layers) for each in layers[at]]
    apps = _chosen(_apps(ordered), spec.app)
    return _with_settings(cluster or cluster_for(_parts(ordered)), settings), ordered, apps


def _describes_cluster(file: ManifestFile) -> bool:
    return file.is_dump or any(each.key[:2] == ("", "Node") for each in file.documents)


def _names_nodes(settings: RepositorySettings | None) -> bool:
    return bool(settings and (settings.cluster or settings.nodes))


def _is_found_dump(layer: Layer) -> bool:
    return bool(layer.parts) and _is_dump(layer)


def _with_settings(cluster: Inventory, settings: RepositorySettings | None) -> Inventory:
    if not settings:
        return cluster
    # The user may not know of a file in another folder, and it decides what is reported.
    notes = [f"The settings are those of {settings.file}."] * (settings.root != Path())
    assumptions = (*cluster.assumptions, *notes)
    return replace(
        cluster, settings=settings, assumptions=assumptions, watched=frozenset({settings.file})
    )


def _file_layer(path: str, files: Sequence[ManifestFile]) -> Layer:
    parts = list(map(Part.of_file, files))
    is_pipe = path == STDIN or not (files[0].source.file or Path(path).is_dir())
    if is_pipe and b"# Source: " in files[0].source.data[: 2**16].replace(b"\0", b""):
        # Rendering has much to import, which plain files do not need.
        from podgrid_engine.sources.repository.piped import traced_to_charts
        from podgrid_engine.sources.repository.tree import Tree

        traced = traced_to_charts(Tree(Path()), parts[0].documents)
        parts = [replace(parts[0], documents=traced, kind=AppKind.HELM)]
    return file_layer(path, parts, is_pipe=is_pipe)


def _parts(layers: Sequence[Layer]) -> Iterator[Part]:
    """In the order in which they replace each other's objects. An app lies on top of the rest."""
    yield from (each for layer in layers for each in layer.parts)
    yield from (each for layer in layers for each in layer.apps)


def _parts_of(layers: Sequence[Layer], app: _App) -> list[Part]:
    return [each for each in _parts(layers) if each in app.own or each in app.beside]


def _apps(layers: Sequence[Layer]) -> list[_App]:
    """The layers make one app, or one for each variant. Each app that was found is another."""
    stacked = [each for each in layers if each.variants]
    name = _main(stacked).variants[0].name if stacked else ""
    found = [part for each in layers for part in each.apps]
    if not found:
        return combined(name, [each.variants for each in stacked])
    beneath = [each for each in stacked if _lies_beneath(each)]
    has_own = any(e.is_found and not _is_dump(e) and not _lies_beneath(e) for e in stacked)
    apps = combined(name, [each.variants for each in stacked]) if has_own else []
    for part in found:
        app = Variant(part.name, frozenset({part}))
        chosen = [most_alike(app, each.variants) for each in beneath]
        apps.append(app._replace(beside=frozenset().union(*(e.own | e.beside for e in chosen))))
    return sorted(apps, key=lambda each: each.name)


def _lies_beneath(layer: Layer) -> bool:
    """What the user named does, and so does a folder of nodes that is a PATH of its own."""
    if not layer.is_found:
        return True
    documents = (each for part in layer.parts for each in part.documents)
    return not layer.apps and any(each.key[:2] == ("", "Node") for each in documents)


def _is_dump(layer: Layer) -> bool:
    return all(each.is_dump for each in layer.parts)


def _main(layers: Sequence[Layer]) -> Layer:
    """Where no files clash, there is one app. It is named after the last layer that is no dump."""
    return ([each for each in layers if not _is_dump(each)] or layers)[-1]


def _together(layers: Sequence[Layer], apps: Sequence[_App], advice: str) -> _App:
    own = frozenset().union(*(each.own for each in apps))
    rivals = [part for layer in layers if layer.is_found for part in _parts([layer]) if part in own]
    if any(len(each.variants) > 1 for each in layers) or clashes_among(rivals):
        raise SeveralAppsError([each.name for each in apps], advice)
    beside = frozenset().union(*(each.beside for each in apps))
    return Variant(next(each.name for each in reversed(layers) if each.apps), own, beside)


def _chosen(apps: list[_App], name: str | None) -> list[_App]:
    if name is None:
        return apps
    if not any(names := [each.name for each in apps]):
        raise InputError(f"--app {name}: apps are found in files, and none are given")
    return [apps[names.index(app_name(name, names))]]


def app_name(typed: str, names: Iterable[str]) -> str:
    """The name that `--app` means: a whole one, or the end of only one, after a slash or colon."""
    known, path = list(dict.fromkeys(filter(None, names))), Path(typed)
    if whole := [each for each in known if Path(each) == path]:
        return whole[0]
    ends = (f"/{path.as_posix()}", f":{path.as_posix()}")
    found = [each for each in known if each.endswith(ends)]
    if not found:
        raise InputError(f"--app {typed}: there is no such app. The input holds:{_lines(known)}")
    if found[1:]:
        raise InputError(f"--app {typed}: it could be any of these:{_lines(found)}")
    return found[0]


def _lines(names: Iterable[str]) -> str:
    return "".join(f"\n  {each}" for each in names)


@collector_paused()
def _stacked(
    cluster: Inventory,
    layers: Sequence[Layer],
    app: _App,
    manifests: Sequence[Document] | None = None,
) -> Inventory:
    wanted, parts = app.own | app.beside, _parts_of(layers, app)
    used = [each for each in layers if not wanted.isdisjoint(_parts([each]))]
    inventory = cluster
    for part in parts:
        if part.list_annotations:
            inventory = with_snapshot_facts(inventory, part.list_annotations)
    notes = chain(*(each.notes for each in used), *(each.notes for each in parts))
    titles = {each.name: snapshot_title(each.list_annotations) for each in parts}
    labels = dict.fromkeys(_label(each, app) or titles.get(each.name) or each.name for each in used)
    kept = (each.documents for each in parts if manifests is None or each.is_dump)
    inventory = inventory.overlaid(chain(*kept, manifests or ()))
    lists = {each.name: each.list_annotations for each in parts}
    inventory = compared_with_snapshots(inventory, lists)
    unnamed = set(_parts([each for each in used if each.is_folder and manifests is None]))
    found = [each for each in parts if each in unnamed and not each.is_dump]
    changes = changes_note(inventory, found, [each for each in parts if each.is_dump])
    return replace(
        inventory,
        title=" + ".join(filter(None, (cluster.title, _summary(list(labels))))),
        assumptions=(*changes, *inventory.assumptions, *notes),
        watched=cluster.watched.union(*(e.watched for e in layers), *(e.watched for e in parts)),
        app=_app(app, parts) if layers else None,
    )


def _label(layer: Layer, app: _App) -> str | None:
    """The app's name, if it is one of several in this layer."""
    names = [each.name for each in layer.variants] + [each.name for each in layer.apps]
    return app.name if len(names) > 1 and app.name in names else None


def _app(app: _App, parts: Sequence[Part]) -> App:
    own = [each for each in parts if each in app.own]
    written = [each for each in own if not each.is_dump] or own
    return App(
        app.name,
        written[-1].kind,
        list(chain.from_iterable(each.documents for each in written)),
        list(dict.fromkeys(each for part in parts for each in part.errors)),
        list(dict.fromkeys(each for part in parts for each in part.unchecked)),
    )


def _summary(labels: list[str]) -> str:
    return ", ".join(labels) if len(labels) < 4 else f"{labels[0]} and {len(labels) - 1} more"
