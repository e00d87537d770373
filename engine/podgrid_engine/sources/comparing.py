"""Loads the apps that differ between the working tree and its merge base with a revision."""

import os
from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.model.app import Problem
from podgrid_engine.model.document import FileLine
from podgrid_engine.model.inventory import Inventory
from podgrid_engine.planning.diff.base import BaseRevision
from podgrid_engine.planning.diff.comparison import compare_app, origins
from podgrid_engine.planning.diff.outcome import NotJudged, RevisionComparison
from podgrid_engine.planning.diff.pairing import AppChange, AppVersion, paired
from podgrid_engine.planning.diff.preview import ChangePreview
from podgrid_engine.session import Session
from podgrid_engine.sources.files import STDIN
from podgrid_engine.sources.git import MergeBase, merge_base, top_of
from podgrid_engine.sources.layers import Part
from podgrid_engine.sources.loading import FoundApp, app_name, find_apps, with_problems_noted
from podgrid_engine.sources.request import Request
from podgrid_engine.sources.spec import SourceSpec
from podgrid_engine.sources.versions import NOT_RENDERED, ON_DISK, FileVersions, SharedReading
from podgrid_engine.support import workers
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.interruption import Progress, quiet

_NO_OBJECTS = "no Kubernetes objects found"
_DEPENDENCY_LISTS = ("Chart.lock", "requirements.lock")


class NothingChangedError(InputError):
    """No app differs from what it was at the merge base."""


class Changes(Struct, frozen=True):
    base: MergeBase
    apps: Sequence[AppChange]
    # How many apps the working tree has, changed or not.
    total: int
    # What has changed, or may have, and could not be read as it was.
    unread: Sequence[Problem]


def compare(request: Request, revision: str, progress: Progress = quiet) -> RevisionComparison:
    """What the changes to the working tree do to placement, in every app."""
    changes = changes_since(request, revision, progress)
    result = RevisionComparison(revision, changes.base.commit, changes.total)
    result.unchecked += (NotJudged(each.what, each.why, each.location) for each in changes.unread)
    owned = {each: origins(each) for each in changes.apps}
    everyone = set[Hashable]().union(*owned.values())

    def compared(change: AppChange, progress: Progress = quiet) -> RevisionComparison:
        preview = _preview(request, revision, change, progress)
        return compare_app(preview, result, everyone - owned[change])

    for each, ahead in workers.ahead(compared, changes.apps):
        progress(f"Comparing {each.names[0]}")
        result.add(ahead or compared(each, progress))
    result.unchecked = list(dict.fromkeys(result.unchecked))
    return result


class ComparedApp(NamedTuple):
    """An app as the working tree has it, with what it was at the merge base."""

    found: FoundApp
    base: BaseRevision


def changed_apps(request: Request, revision: str, progress: Progress = quiet) -> list[ComparedApp]:
    """Those with an object that differs, or that no longer render. Raises if there is none."""
    changes = changes_since(request, revision, progress)
    if wanted := [e for e in changes.apps if e.applied or e.missing or e.latest.problems]:
        return [_compared(each, revision) for each in wanted]
    lines = [f"no object has changed since {revision}", *map(str, changes.unread)]
    raise NothingChangedError("\n".join(lines))


def unchanged_apps(request: Request, revision: str, progress: Progress) -> list[ComparedApp]:
    """Every app, compared with itself. An edit may take back all that a branch had changed."""
    apps = _apps(_with_apps(request, progress), progress)
    versions = (_version(each, ON_DISK) for each in apps)
    return [_compared(AppChange(each, each), revision) for each in versions]


def _compared(change: AppChange, revision: str) -> ComparedApp:
    version, documents = change.latest, [*change.after.values()]
    app = version.app if change.new else replace(version.app, documents=[])

    def inventory() -> Inventory:
        return with_problems_noted(replace(version.inventory_with(documents), app=app))

    return ComparedApp(FoundApp(app, inventory), BaseRevision(revision, change))


def _preview(
    request: Request, revision: str, change: AppChange, progress: Progress
) -> ChangePreview:
    def opener(inventory: Inventory) -> Session:
        return request.open_app(FoundApp(inventory.app, lambda: inventory), progress)

    return ChangePreview(change, opener, revision)


def changes_since(request: Request, revision: str, progress: Progress = quiet) -> Changes:
    """With no path but a cluster's, the current folder is searched."""
    if request.demo or request.what_ifs:
        flag = "demo" if request.demo else request.what_ifs[0][0]
        raise InputError(f"--{flag} cannot go with --base, which previews the change itself")
    given = replace(request.sources, app=None, shared=SharedReading())
    spec = _with_apps(replace(request, sources=given), progress)
    base = merge_base(_repository_of(spec), revision)
    earlier, changed = FileVersions(base.contents), FileVersions(dict.fromkeys(base.contents))
    _require_paths(spec, earlier)
    assert spec.shared
    spec.shared.changed = changed
    # The first round renders only what finding the apps needs, and the second those that differ.
    while True:
        needed_config_maps = spec.shared.needs_config_maps
        news = _apps(spec, progress)
        # The cluster is the same beneath both sides, even if the change renews its snapshot.
        dumps = [*_dump_files(news), *_cluster_file(spec)]
        earlier, changed = earlier.without(dumps), changed.without(dumps)
        olds, unread = _earlier_apps(replace(spec, versions=earlier), progress)
        wanted = _to_render(olds, news, changed)
        if wanted <= spec.shared.wanted and needed_config_maps == spec.shared.needs_config_maps:
            break
        spec.shared.wanted |= wanted
    old, new = ([_version(each, changed) for each in side] for side in (olds, news))
    apps = [each for each in paired(old, new) if each.differs]
    if (name := request.sources.app) is not None:
        name = app_name(name, (each.app.name for each in (*new, *old)))
        apps = [each for each in apps if Path(name) in map(Path, each.names)]
    if not (olds or news or unread):
        raise InputError(f"{', '.join(_paths(spec))}: {_NO_OBJECTS}, now or at {revision}")
    return Changes(base, apps, len(news), [*unread, *_unread(base, spec, [*olds, *news])])


def _with_apps(request: Request, progress: Progress) -> SourceSpec:
    given = request.sources
    if not given.has_files and not (given.live or given.context or given.kubeconfig):
        spec = request.own_sources
        if spec.has_files:
            return spec
    if not (given.searched or given.kustomizations) and all(
        _is_cluster(each, given, progress) for each in given.paths
    ):
        request = replace(request, sources=replace(given, searched=(".",)))
    return request.own_sources


def _is_cluster(path: str, spec: SourceSpec, progress: Progress) -> bool:
    if Path(path).is_dir() or not (path == STDIN or Path(path).exists()):
        return False
    alone = SourceSpec((path,), namespace=spec.namespace, stdin=spec.stdin, shared=spec.shared)
    parts = [part for each in _apps(alone, progress) for part in each.parts]
    return any(e.is_dump or any(d.key[:2] == ("", "Node") for d in e.documents) for e in parts)


def _paths(spec: SourceSpec) -> list[str]:
    return [each for each in (*spec.searched, *spec.kustomizations, *spec.paths) if each != STDIN]


def _repository_of(spec: SourceSpec) -> Path:
    """That of the apps. A snapshot that is given with -f may lie anywhere."""
    folders = [each for each in spec.paths if Path(each).is_dir()]
    named = [*spec.searched, *spec.kustomizations, *folders]
    tops = {each: top_of(Path(each)) for each in named if not Path(each).is_file()}
    if not tops:
        files = {each: top_of(Path(each)) for each in _paths(spec) or ["."]}
        here = top_of(Path())
        tops = {".": here} if here and here in files.values() else dict([files.popitem()])
    for path, top in tops.items():
        if not top:
            raise InputError(
                f"{Path(path).resolve()} is in no git repository. Run podgrid in a clone, or "
                "preview new manifests on old ones with: podgrid place -f OLD --rollout NEW"
            )
    if len(found := set(filter(None, tops.values()))) > 1:
        raise InputError("the paths are in different git repositories. Compare them one by one.")
    return found.pop()


def _require_paths(spec: SourceSpec, earlier: FileVersions) -> None:
    for each in _paths(spec):
        if not (each and (_exists(each, spec.versions) or _exists(each, earlier))):
            raise InputError(f"{each}: there is no such file or folder, now or at the base")


def _exists(path: str, versions: FileVersions) -> bool:
    given = Path(path)
    if versions.differs(given) or versions.differ_in(given):
        return versions.is_file(given) or versions.is_folder(given)
    return path == STDIN or os.path.exists(path)  # noqa: PTH110


def _apps(spec: SourceSpec, progress: Progress) -> list[FoundApp]:
    """A path that is absent or holds nothing is passed over, since the other side may have it."""
    kept = partial(_existing, versions=spec.versions)
    spec = replace(
        spec,
        paths=kept(spec.paths),
        searched=kept(spec.searched),
        kustomizations=kept(spec.kustomizations),
        values=kept(spec.values) if spec.versions is not ON_DISK else spec.values,
    )
    try:
        return find_apps(spec, progress) if spec.has_files else []
    except InputError as error:
        starts = {each: f"{each}: {_NO_OBJECTS}" for each in _paths(spec)}
        if not (empty := {path for path, start in starts.items() if str(error).startswith(start)}):
            raise
    paths, searched, kustomizations = (
        tuple(each for each in given if each not in empty)
        for given in (spec.paths, spec.searched, spec.kustomizations)
    )
    rest = replace(spec, paths=paths, searched=searched, kustomizations=kustomizations)
    return _apps(rest, progress)


def _existing(paths: Sequence[str], versions: FileVersions) -> tuple[str, ...]:
    return tuple(each for each in paths if _exists(each, versions))


def _earlier_apps(spec: SourceSpec, progress: Progress) -> tuple[list[FoundApp], list[Problem]]:
    """A change that mends a broken file must not be stopped by that file."""
    try:
        return _apps(spec, progress), []
    except InputError as error:
        why = f"It could not be read, so every object counts as new: {error}"
        return [], [Problem("the base", why, FileLine(_paths(spec)[0], None))]


def _dump_files(apps: Sequence[FoundApp]) -> set[Path]:
    return {Path(part.name) for each in apps for part in each.parts if part.is_dump}


def _cluster_file(spec: SourceSpec) -> list[Path]:
    settings = spec.repository_settings
    return [settings.cluster] if settings and settings.cluster else []


def _written(found: FoundApp) -> list[Part]:
    return [each for each in found.parts if not each.is_dump]


def _postponed(found: FoundApp) -> set[str]:
    return {e.what for part in found.parts for e in part.unchecked if e.why == NOT_RENDERED}


def _changed_files(found: FoundApp, changed: FileVersions) -> set[Path]:
    inputs = (each for part in _written(found) for each in (Path(part.name), *part.watched))
    return set(filter(changed.differs, inputs))


def _to_render(olds: list[FoundApp], news: list[FoundApp], changed: FileVersions) -> set[str]:
    """The titles within the apps that only one side has, or whose files differ."""
    old, new = ({each.app.name for each in side if each.app} for side in (olds, news))
    both = [(each.app.name, each) for each in (*olds, *news) if each.app]
    names = old ^ new | {name for name, each in both if _changed_files(each, changed)}
    return {title for name, each in both if name in names for title in _postponed(each)}


def _version(found: FoundApp, changed: FileVersions) -> AppVersion:
    assert found.app
    documents = {e.key: e for part in _written(found) for e in part.documents}
    app = found.app
    if not any(each in documents.values() for each in app.documents[:1]):
        # A snapshot alone is no app.
        app = replace(app, documents=[])
    return AppVersion(
        replace(app, unchecked=[each for each in app.unchecked if each.why != NOT_RENDERED]),
        documents,
        found.inventory_with,
        changed_files=_changed_files(found, changed),
        is_rendered=not _postponed(found),
    )


def _unread(base: MergeBase, spec: SourceSpec, apps: Sequence[FoundApp]) -> Iterator[Problem]:
    """Only what lies in a searched folder, or among the inputs of an app."""
    inputs = {each for found in apps for part in found.parts for each in part.watched}
    whys = dict(base.unread)
    for lock in (each for each in base.contents if each.name in _DEPENDENCY_LISTS):
        archives = [each for each in lock.parent.glob("charts/*.tgz") if each not in base.contents]
        if archives and not any(e.parent == archives[0].parent for e in base.contents):
            whys[lock] = (
                "The dependencies have changed, but both sides were rendered with those that are "
                "downloaded now. Remove them from charts/, and pass --fetch."
            )
    known = {each.resolve() for each in (*inputs, *map(Path, _paths(spec)))} if whys else set()
    folders = [Path(each).resolve() for each in _paths(spec)]
    for path, why in whys.items():
        is_input = any(each.is_relative_to(path) for each in known)
        may_hold_apps = path.is_dir() or path.suffix in (".yaml", ".yml", ".json")
        if is_input or (may_hold_apps and any(map(path.is_relative_to, folders))):
            name = os.path.relpath(path)
            yield Problem(name, why, FileLine(name, path))
