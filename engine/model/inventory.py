"""Everything that was loaded, with each object once."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from msgspec import structs

from podgrid.engine.model.document import Document, ObjectKey


class Feed(NamedTuple):
    """Where a cluster lists one kind, and the resource version that has been read up to."""

    path: str
    api_version: str
    kind: str
    version: str = ""

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def plural(self) -> str:
        return self.path.rpartition("/")[2]


@dataclass(frozen=True, eq=False)
class Inventory:
    # For the header: the context, or the files.
    title: str = ""
    live: bool = False
    # The namespace of objects that name none.
    namespace: str = "default"
    documents: Mapping[ObjectKey, Document] = field(default_factory=dict)
    # Kinds that were listed from a cluster, so that an absent object really does not exist.
    listed_kinds: frozenset[str] = frozenset()
    server_version: str | None = None
    # What the user should know about the loading, such as a kind that could not be listed.
    assumptions: tuple[str, ...] = ()
    # Of a live cluster: its kubeconfig context, and where to watch for changes.
    context: str | None = None
    feeds: tuple[Feed, ...] = ()

    def overlaid(self, documents: Iterable[Document]) -> "Inventory":
        """Add objects. One that is here already is replaced, and remembered as the baseline."""
        merged = dict(self.documents)
        for document in documents:
            earlier = merged.get(document.key)
            baseline = earlier and (earlier.baseline or earlier)
            if baseline:
                document = structs.replace(document, baseline=baseline)
            merged[document.key] = document
        return replace(self, documents=merged)
