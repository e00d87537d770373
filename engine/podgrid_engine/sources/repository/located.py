"""Values that know where they were written, and what rendering gives."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from podgrid_engine.formats.field_lines import Fragment, field_lines
from podgrid_engine.formats.objects import ObjectCollector
from podgrid_engine.formats.yaml_text import ParseError, YamlReader, parse_yaml
from podgrid_engine.model.app import Problem
from podgrid_engine.model.document import Document, FileLine
from podgrid_engine.model.paths import FieldPath, as_list, value_at
from podgrid_engine.sources.saving.plan import Saver
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.lazy import lazy

_NULL: Any = object()


class Located(Struct, frozen=True, eq=False):
    """An object, a patch or Helm values. `locate` does its work only when it is called."""

    value: Any
    locate: Callable[[FieldPath], FileLine]

    def at(self, *path: str | int) -> "Located":
        return Located(value_at(self.value, path), lambda inner: self.locate(path + inner))

    def entries(self, *path: str) -> Iterator["Located"]:
        return (self.at(*path, n) for n in range(len(as_list(value_at(self.value, path)))))

    def text(self, *path: str | int) -> str:
        """Empty unless there is a string or a number."""
        found = value_at(self.value, path)
        return str(found) if type(found) in (str, int, float) else ""

    @property
    def location(self) -> FileLine:
        return self.locate(())

    @property
    def type(self) -> tuple[str, str]:
        """The group and kind of an object."""
        return self.text("apiVersion").rpartition("/")[0], self.text("kind")

    @property
    def title(self) -> str:
        return f"{self.text('kind')}/{self.text('metadata', 'name')}"

    def embedded(self) -> "Located":
        """The YAML that this string holds. Raises ParseError if it holds none."""
        text = self.text()

        def locate(path: FieldPath) -> FileLine:
            start = self.location
            if start.line and "\n" not in text:
                return start
            return start._replace(line=(start.line or 0) + line_in(text, path))

        return Located(next(iter(parse_with_nulls(text)), None), locate)


class RenderedSource:
    """The source of one rendered object. It goes by the name of its template or base file."""

    file = None

    def __init__(self, manifest: Located) -> None:
        self.manifest = manifest
        # Set once the object's app is known.
        self.saver: Saver | None = None

    @property
    def name(self) -> str:
        return self._start.name

    def line(self, address: FieldPath) -> int | None:
        found = self.manifest.locate(address)
        return (found if found.name == self.name else self._start).line

    def locate(self, address: FieldPath) -> FileLine:
        return self.manifest.locate(address)

    @lazy
    def _start(self) -> FileLine:
        return self.manifest.location


def locate(document: Document, path: FieldPath = ()) -> FileLine:
    """The file and line that the user would edit to change a field of any document."""
    return document.locate(path)


class Output(Struct):
    """What rendering gave. A part that failed leaves a problem, and the rest is still here."""

    documents: list[Document] = []
    # The objects whole, since GitOps objects refer to each other and to the data of ConfigMaps.
    manifests: list[Located] = []
    errors: list[Problem] = []
    unchecked: list[Problem] = []
    # Given to a chart that was not rendered. Their placement fields can still be checked.
    unrendered_values: list[Located] = []
    # Files that were read or looked for.
    inputs: set[Path] = set()
    notes: list[str] = []

    def include(self, other: "Output") -> None:
        self.documents += other.documents
        self.manifests += other.manifests
        self.errors += other.errors
        self.unchecked += other.unchecked
        self.unrendered_values += other.unrendered_values
        self.inputs |= other.inputs
        self.notes += other.notes

    def add_objects(self, manifests: Iterable[Located], namespace: str) -> None:
        collector = ObjectCollector(namespace)
        for manifest in manifests:
            self.manifests.append(manifest)
            try:
                collector.add(manifest.value, RenderedSource(manifest), ())
            except InputError as error:
                why = str(error).partition(": ")[2]
                self.errors.append(Problem(manifest.title, why, manifest.locate(("kind",))))
        self.documents += collector.documents


def line_in(text: str, path: FieldPath) -> int:
    """The line of a field in a text of one document, else of its nearest written ancestor."""
    lines = field_lines(Fragment(text, 1))
    return next(lines[path[:n]] for n in range(len(path), -1, -1) if path[:n] in lines)


class _NullReader(YamlReader):
    def _scalar(self, event: Any) -> Any:
        value = super()._scalar(event)
        return _NULL if value is None else value


def parse_with_nulls(text: str) -> list[Any]:
    """In Helm values and in patches, a null removes what lies beneath, so it must be kept."""

    def restored(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: restored(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(restored, value))
        return None if value is _NULL else value

    return list(map(restored, _NullReader(text).documents()))


def parse_objects(text: str) -> list[Any]:
    """One value for each document. Only objects that carry Helm values or patches keep nulls."""
    values = parse_yaml(text)
    kinds = ("HelmRelease", "Application", "ApplicationSet", "Kustomization")
    if not any(value_at(each, ("kind",)) in kinds for each in values):
        return values
    pairs = zip(values, parse_with_nulls(text), strict=True)
    return [whole if value_at(each, ("kind",)) in kinds else each for each, whole in pairs]


def invalid_yaml(what: str, error: ParseError, start: FileLine) -> Problem:
    """For an error in a file, or in a string whose key is at `start`."""
    return Problem(what, error.problem, start._replace(line=(start.line or 0) + error.line))
