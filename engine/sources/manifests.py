"""Manifests and dumps, as documents."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from podgrid.engine.errors import InputError
from podgrid.engine.model.document import Document, Source
from podgrid.engine.model.paths import Json, value_at
from podgrid.engine.sources.diagnosis import check_for_chatter, explain
from podgrid.engine.sources.objects import ObjectCollector
from podgrid.engine.sources.text_source import TextSource
from podgrid.engine.sources.yaml_text import ParseError
from podgrid.engine.text import counted

Progress = Callable[[str], None]
_REPEATS_NAMED = 5


@dataclass(frozen=True)
class Manifests:
    documents: list[Document]
    # By source name, the annotations of its List, where a snapshot describes its cluster.
    list_annotations: dict[str, Json]
    assumptions: tuple[str, ...] = ()


def quiet(message: str) -> None:
    """Progress that nobody watches."""


def read_text(text: str, name: str, namespace: str = "default") -> list[Document]:
    source = TextSource(name, None, text.encode(errors="surrogatepass"))
    return read_sources([source], [name], namespace).documents


def documents_from(bodies: Iterable[Any], source: Source, namespace: str) -> list[Document]:
    """Documents for values that are parsed already, and hold no nulls."""
    collector = ObjectCollector(namespace)
    for index, body in enumerate(bodies):
        collector.add(body, source, (index,))
    return collector.documents


def read_sources(
    sources: Iterable[TextSource], names: Sequence[str], namespace: str, progress: Progress = quiet
) -> Manifests:
    """`names` are the paths as the user gave them, for when they hold nothing."""
    collector, annotations = ObjectCollector(namespace), {}
    repeats: list[str] = []
    for source in sources:
        known = len(collector.documents)
        for index, value in enumerate(_parse(source, progress)):
            collector.add(value, source, (index,))
            notes = value_at(value, ("metadata", "annotations"))
            if type(notes) is dict and value.get("kind") == "List":
                annotations[source.name] = notes
        if len(collector.documents) > known:
            check_for_chatter(source)
            repeats += _repeated_keys(source)
    if not collector.documents:
        raise InputError(f"{', '.join(names)}: no Kubernetes objects found{_hint(names)}")
    return Manifests(collector.documents, annotations, tuple(repeats))


def _repeated_keys(source: TextSource) -> list[str]:
    repeats = sorted(source.repeated_keys)
    notes = [
        f"{source.name}:{line}: the key {key[:100]!r} is given twice; only its last value counts."
        for line, key in repeats[:_REPEATS_NAMED]
    ]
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


def _hint(names: Sequence[str]) -> str:
    for path in map(Path, names):
        if any(path.glob("kustomization.y*ml")) or path.stem == "kustomization":
            return ". To build a kustomization, use -k FOLDER."
        if any(path.glob("Chart.yaml")) or path.name in ("Chart.yaml", "values.yaml"):
            return ". Render a chart first: helm template CHART | podgrid -f -"
        if path.is_dir() and any(entry.is_dir() for entry in path.iterdir()):
            return ". Subfolders are read only with -R."
    return ""
