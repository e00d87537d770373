"""Manifests and dumps, as documents."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from podgrid_engine.formats.diagnosis import check_for_chatter, explain
from podgrid_engine.formats.masking import masked
from podgrid_engine.formats.objects import ObjectCollector
from podgrid_engine.formats.records import Contents
from podgrid_engine.formats.snapshot_hashes import with_real_hashes
from podgrid_engine.formats.text_source import TextSource
from podgrid_engine.formats.yaml_text import ParseError
from podgrid_engine.model.document import Document, Source
from podgrid_engine.model.paths import Json, value_at
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.interruption import Progress, quiet
from podgrid_engine.support.lazy import lazy
from podgrid_engine.support.text import counted

_REPEATS_NAMED = 5


class ManifestFile(Struct, frozen=True, eq=False, dict=True):
    """What one file, pipe or program gave."""

    source: TextSource
    documents: list[Document]
    # The annotations of its List, where a snapshot describes its cluster.
    list_annotations: Json
    notes: Sequence[str]

    @property
    def name(self) -> str:
        return self.source.name

    @lazy
    def is_dump(self) -> bool:
        """Whether it tells what a cluster runs, and not what is to be applied to one."""
        if self.source.contents is Contents.DUMP:
            # Exported workloads alone are often kept as manifests.
            return any(each.key.kind in ("Node", "Pod") for each in self.documents)
        return self.source.contents is Contents.SNAPSHOT


def read_text(text: str, name: str, namespace: str = "default") -> list[Document]:
    source = TextSource(name, None, text.encode(errors="surrogatepass"))
    return read_sources([source], name, ObjectCollector(namespace))[0].documents


def documents_from(bodies: Iterable[Any], source: Source, namespace: str) -> list[Document]:
    """Documents for values that are parsed already, and hold no nulls."""
    collector = ObjectCollector(namespace)
    for index, body in enumerate(bodies):
        collector.add(body, source, (index,))
    return collector.documents


def read_sources(
    sources: Iterable[TextSource], name: str, collector: ObjectCollector, progress: Progress = quiet
) -> list[ManifestFile]:
    """The files of one path, which the user gave as `name`. Together they must hold an object."""
    secrets = collector.secrets
    files = [_read_source(source, collector, progress) for source in sources]
    if collector.secrets == secrets and not any(file.documents for file in files):
        raise InputError(f"{name}: no Kubernetes objects found{_hint(name, files)}")
    return files


def _read_source(
    source: TextSource, collector: ObjectCollector, progress: Progress
) -> ManifestFile:
    known, annotations = len(collector.documents), {}
    for index, value in enumerate(_parse(source, progress)):
        collector.add(value, source, (index,))
        found = value_at(value, ("metadata", "annotations"))
        if type(found) is dict and value.get("kind") == "List":
            annotations = found
    if documents := with_real_hashes(collector.documents[known:], annotations):
        check_for_chatter(source)
    return ManifestFile(source, documents, annotations, _repeated_keys(source) if documents else ())


def _repeated_keys(source: TextSource) -> list[str]:
    repeats = sorted(source.repeated_keys)
    lines = masked(source.text).splitlines() if repeats else []
    notes = []
    for line, key in repeats[:_REPEATS_NAMED]:
        which = f"the key {key[:100]!r}" if key in "".join(lines[line - 1 : line]) else "a key"
        notes.append(f"{source.name}:{line}: {which} is given twice; only its last value counts.")
    if more := len(repeats[_REPEATS_NAMED:]):
        notes.append(f"{source.name} repeats {counted(more, 'more key')}.")
    return notes


def _parse(source: TextSource, progress: Progress) -> list[Any]:
    reported = 0

    def report(share: float) -> None:
        nonlocal reported
        # A small file is read before a second message could be seen.
        if len(source.data) > 2**20 and int(share * 100) > reported:
            reported = int(share * 100)
            progress(f"Reading {source.name}: {reported}%")

    progress(f"Reading {source.name}")
    try:
        return source.parse(report)
    except ParseError as error:
        raise explain(source, error) from None


def _hint(name: str, files: Sequence[ManifestFile]) -> str:
    path = Path(name)
    if path.name == "values.yaml":
        return ". To render a chart, give its folder."
    if path.is_dir():
        is_shallow = all(Path(file.name).parent == path for file in files)
        has_folders = any(entry.is_dir() for entry in path.iterdir())
        return ". Subfolders are read only with -R." if is_shallow and has_folders else ""
    if not len(files[0].source.data):
        return ". It is empty; did the command that writes it fail?"
    return ""
