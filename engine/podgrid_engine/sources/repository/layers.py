"""The layers that need rendering: a chart, a kustomization, or a folder that is searched."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from podgrid_engine.model.app import AppKind, Problem
from podgrid_engine.sources.folders import Variant, variants_in
from podgrid_engine.sources.layers import Layer, Part, Reading
from podgrid_engine.sources.repository.apps import RenderedApp, Repository
from podgrid_engine.sources.repository.helm import FromRelease
from podgrid_engine.sources.repository.helm_saving import HelmSaver
from podgrid_engine.sources.repository.kustomize_saving import KustomizeSaver
from podgrid_engine.sources.repository.located import RenderedSource
from podgrid_engine.sources.repository.tools import RenderOptions
from podgrid_engine.sources.repository.tree import joined
from podgrid_engine.sources.repository.unread import has_pools, terraform_pools, with_values
from podgrid_engine.sources.spec import SourceSpec
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.interruption import Progress
from podgrid_engine.support.text import listed


def rendered_layers(
    path: str, how: Reading, spec: SourceSpec, options: RenderOptions, progress: Progress
) -> list[Layer]:
    key = (Path.cwd(), path, options)
    if key not in spec.repositories:
        spec.repositories[key] = Repository(Path(path), options)
    repository: Repository = spec.repositories[key]
    if how is Reading.SEARCH:
        return _searched(path, repository, progress)
    progress(f"Rendering {path}")
    if how is Reading.CHART:
        values = list(map(Path, spec.values))
        app = repository.chart(values, spec.settings, spec.release or "")
    else:
        app = repository.kustomization()
    # The user asked for this very app, so it must not pass unseen beside another source.
    if not (app.manifests or app.errors):
        why = "\n".join(map(str, app.unchecked))
        raise InputError(why or f"{path}: no Kubernetes objects found")
    part = _part(path, repository, app)
    return [Layer(path, [part], [Variant(app.name, frozenset({part}))])]


def _searched(path: str, repository: Repository, progress: Progress) -> list[Layer]:
    found, layers = repository.load(progress=progress), []
    if not (found.apps or found.dumps):
        raise InputError(f"{path}: no Kubernetes objects found")
    if dumps := list(map(Part.of_file, found.dumps)):
        named = Layer(path, dumps, variants_in(Path(path), dumps), _nodes_note(dumps))
        # A pod that was saved for an example is no cluster for the charts beside it.
        layers.append(named._replace(is_found=not named.notes))
    apps, parts, variants = [], [], []
    pools = _unread_pools(repository, found.apps)
    for app in found.apps:
        part = _part(path, repository, app)
        if has_pools([*app.documents, *app.beside]):
            part = replace(part, unchecked=[*part.unchecked, *pools])
        if app.installer or app.kind is not AppKind.MANIFESTS:
            apps.append(part)
        else:
            beside = Part(app.name, app.beside)
            parts += [beside, replace(part, notes=[*part.notes, *_nodes_note([part])])]
            variants.append(Variant(app.name, frozenset(parts[-1:]), frozenset({beside})))
    watched = frozenset({Path(path)})
    own = Layer(path, parts, variants, (), watched, is_found=True, apps=apps, is_folder=True)
    return [*layers, own]


def _unread_pools(repository: Repository, apps: Sequence[RenderedApp]) -> list[Problem]:
    """They matter only beside NodePools, which would else be taken for all that there are."""
    if not any(has_pools(each.documents) for each in apps):
        return []
    unfilled = (each for app in apps for each in app.unchecked if each.is_pool)
    return [*terraform_pools(repository.tree()), *unfilled]


def _nodes_note(parts: Sequence[Part]) -> list[str]:
    """The user did not name the files that give the nodes, and they decide every result."""
    nodes = (each for part in parts for each in part.documents if each.key.kind == "Node")
    names = dict.fromkeys(each.source.name for each in nodes if not each.key.group)
    return [f"The nodes are those of {listed(names)}."] if names else []


def _part(path: str, repository: Repository, app: RenderedApp) -> Part:
    attach_savers(repository, app)
    # A comparison of two revisions watches nothing, and needs only the files.
    folders = () if repository.tools.options.shared else _folders(joined(Path.cwd(), path), app)
    return Part(
        app.name,
        app.documents,
        app.kind,
        notes=app.notes,
        errors=app.errors,
        unchecked=with_values(app.unchecked, app.unrendered_values),
        watched=app.inputs.union(folders),
    )


def _folders(root: Path, app: RenderedApp) -> Iterator[Path]:
    """Where a new file would join the app. A new folder is empty at first, so it is among them."""
    holders = {each.parent for each in app.inputs}
    above = {each for holder in holders for each in holder.parents if each.is_relative_to(root)}
    for folder in holders | above:
        yield folder
        with suppress(OSError):
            yield from (e for e in folder.glob("[!.]*/") if e.is_dir() and not any(e.iterdir()))


def attach_savers(repository: Repository, app: RenderedApp) -> None:
    """An Application may have sources of both tools."""
    helm = HelmSaver(repository, app)
    kustomize = KustomizeSaver(repository, app)
    for document in app.documents:
        if isinstance(source := document.source, RenderedSource):
            source.saver = helm if isinstance(source.manifest, FromRelease) else kustomize
