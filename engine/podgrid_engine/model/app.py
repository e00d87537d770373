"""A set of objects that is applied together, and what kept parts of it from being read."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

from podgrid_engine.model.document import Document, FileLine, ObjectKey
from podgrid_engine.model.paths import FieldPath


class AppKind(StrEnum):
    MANIFESTS = "manifests"
    KUSTOMIZE = "kustomize"
    HELM = "helm"


class Problem(NamedTuple):
    """Something that is broken, or that cannot be rendered here."""

    what: str
    why: str
    location: FileLine
    # The values of charts that were not rendered. Their placement fields can still be checked.
    values: tuple[Document, ...] = ()
    # Whether it stands for a pool of nodes, which pods that suit no other pool may be meant for.
    is_pool: bool = False

    @property
    def file(self) -> str:
        return self.location.name

    @property
    def line(self) -> int:
        return self.location.line or 1

    @property
    def document(self) -> Document:
        """It stands in for the objects that were not read, so that a report can point at them."""
        source = _OneLine(self.location._replace(line=self.line))
        return Document(ObjectKey("", "", "", self.what), {}, source)

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.why}"


class _OneLine(Struct, frozen=True):
    """A source in which every field is at the same line."""

    written: FileLine
    file: None = None

    @property
    def name(self) -> str:
        return self.written.name

    def line(self, address: FieldPath) -> int | None:
        return self.written.line

    def locate(self, address: FieldPath) -> FileLine:
        return self.written


class App(Struct, frozen=True, eq=False):
    """Apps are judged apart, each on top of the same cluster, so that none hides another."""

    name: str
    kind: AppKind
    documents: Sequence[Document]
    # Templates, kustomizations and manifests that are broken.
    errors: Sequence[Problem] = ()
    # What could not be rendered here, such as a remote chart.
    unchecked: Sequence[Problem] = ()
