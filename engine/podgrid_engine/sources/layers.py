"""What each path of the command line gives, in one form for every kind of source."""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from podgrid_engine.formats.manifests import ManifestFile, read_sources
from podgrid_engine.formats.objects import ObjectCollector
from podgrid_engine.model.app import AppKind, Problem
from podgrid_engine.model.document import Document
from podgrid_engine.model.paths import Json
from podgrid_engine.sources.files import (
    STDIN,
    has_unread_folders,
    is_cluster_info_dump,
    is_excluded,
    sources_at,
)
from podgrid_engine.sources.folders import Variant, variants_in
from podgrid_engine.sources.settings import is_passed_over
from podgrid_engine.sources.spec import SourceSpec
from podgrid_engine.sources.versions import FileVersions
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.interruption import Progress

_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")


class Part(Struct, frozen=True, eq=False):
    """Objects that were read together: a file, or what Helm or kustomize gave for one app."""

    name: str
    documents: Sequence[Document]
    kind: AppKind = AppKind.MANIFESTS
    is_dump: bool = False
    # The annotations of its List, where a snapshot describes its cluster.
    list_annotations: Json = {}
    notes: Sequence[str] = ()
    errors: Sequence[Problem] = ()
    unchecked: Sequence[Problem] = ()
    watched: frozenset[Path] = frozenset()

    @staticmethod
    def of_file(file: ManifestFile) -> "Part":
        return Part(
            file.name,
            file.documents,
            is_dump=file.is_dump,
            list_annotations=file.list_annotations,
            notes=file.notes,
        )


class Layer(NamedTuple):
    """What one path gave. Its objects replace those of the layers before it."""

    name: str
    parts: Sequence[Part]
    # The choices among its parts. There is more than one if files define the same object.
    variants: Sequence[Variant[Part]]
    notes: Sequence[str] = ()
    watched: frozenset[Path] = frozenset()
    # Whether it holds the manifests that were found in a folder, which form an app of their own.
    is_found: bool = False
    # The charts, kustomizations and GitOps apps that were found. They are in none of the variants.
    apps: Sequence[Part] = ()
    # Whether it is a folder's files, which the user has not named one by one.
    is_folder: bool = False


class Reading(Enum):
    FILES = auto()
    CHART = auto()
    KUSTOMIZATION = auto()
    SEARCH = auto()


def readings(spec: SourceSpec) -> list[tuple[str, Reading]]:
    """Each path with how it is to be read, in the order of the layers."""
    found = [
        *(_reading(each, spec.recursive, spec.versions) for each in spec.paths),
        *(_reading(each, True, spec.versions) for each in spec.searched),
        *((each, Reading.KUSTOMIZATION) for each in spec.kustomizations),
    ]
    if not (spec.values or spec.settings or spec.release):
        return found
    charts = [at for at, (path, how) in enumerate(found) if _may_be_chart(path, how, spec)]
    if len(charts) != 1:
        flag = "--values" if spec.values else "--set" if spec.settings else "--release"
        raise InputError(
            f"{flag} is for one chart, and {len(charts) or 'none'} of the paths "
            f"{'are charts' if charts else 'is a chart'}. Give the folder of its Chart.yaml."
        )
    for each in spec.values:
        if not spec.versions.is_file(Path(each)):
            raise InputError(f"--values {each}: there is no such file")
    found[charts[0]] = (found[charts[0]][0], Reading.CHART)
    return found


def _may_be_chart(path: str, how: Reading, spec: SourceSpec) -> bool:
    is_folder = how in (Reading.CHART, Reading.SEARCH)
    return is_folder and spec.versions.is_file(Path(path, "Chart.yaml"))


def _reading(path: str, search: bool, versions: FileVersions) -> tuple[str, Reading]:
    given = Path(path)
    try:
        if path in ("", STDIN):
            return path, Reading.FILES
        if versions.is_file(given) and given.name in ("Chart.yaml", *_KUSTOMIZATIONS):
            is_chart = given.name == "Chart.yaml"
            return str(given.parent), Reading.CHART if is_chart else Reading.KUSTOMIZATION
        if not versions.is_folder(given) or is_cluster_info_dump(given):
            return path, Reading.FILES
        if search:
            return path, Reading.SEARCH
        if versions.is_file(given / "Chart.yaml"):
            return path, Reading.CHART
        is_built = any(versions.is_file(given / name) for name in _KUSTOMIZATIONS)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    return path, Reading.KUSTOMIZATION if is_built else Reading.FILES


def read_files(
    path: str, spec: SourceSpec, collector: ObjectCollector, progress: Progress
) -> list[ManifestFile]:
    """Where two revisions are compared, a path that is the same in both is read only once."""
    if not spec.shared or spec.versions.differs(Path(path)) or spec.versions.differ_in(Path(path)):
        return _read_files(path, spec, collector, progress)
    if path not in spec.shared.loaded:
        spec.shared.loaded[path] = _read_files(path, spec, collector, progress)
    return list(spec.shared.loaded[path])


def _read_files(
    path: str, spec: SourceSpec, collector: ObjectCollector, progress: Progress
) -> list[ManifestFile]:
    sources = sources_at(path, False, spec.stdin, progress, spec.versions)
    if spec.excludes and Path(path).is_dir():
        globs = [each.removeprefix(f"{Path(path)}/") for each in spec.excludes]
        sources = (e for e in sources if not is_excluded(Path(e.name).relative_to(path), globs))
    if (settings := spec.repository_settings) and Path(path).is_dir():
        sources = (e for e in sources if not is_passed_over(settings, Path(e.name), Path(path)))
    return read_sources(sources, _name(path), collector, progress)


def file_layer(path: str, parts: Sequence[Part], *, is_pipe: bool) -> Layer:
    name, given = _name(path), Path(path)
    watched = frozenset({given} if path != STDIN else ())
    if is_pipe:
        return Layer(name, parts, [Variant(name, frozenset(parts))], (), watched)
    if not given.is_dir() and parts[0].name == path:
        return Layer(name, parts, [Variant(given.parent.as_posix(), frozenset(parts))], (), watched)
    # Whatever their names, the manifests are what would be applied to a dump beside them.
    parts = sorted(parts, key=lambda each: not each.is_dump)
    notes = list(_unread(path, parts))
    return Layer(name, parts, variants_in(given, parts), notes, watched, is_folder=given.is_dir())


def _unread(path: str, parts: Sequence[Part]) -> Iterator[str]:
    if has_unread_folders(Path(path), {each.name for each in parts}):
        yield f"The subfolders of {path} were not read; -R reads them."


def _name(path: str) -> str:
    return "<stdin>" if path == STDIN else path
