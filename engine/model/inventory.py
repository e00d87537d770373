"""Everything that was loaded, with each object once."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from podgrid.engine.model.document import Document, ObjectKey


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

    def overlaid(self, documents: Iterable[Document]) -> "Inventory":
        """Add objects. One that is here already is replaced, and remembered as the baseline."""
        merged = dict(self.documents)
        for document in documents:
            earlier = merged.get(document.key)
            baseline = earlier and (earlier.baseline or earlier)
            merged[document.key] = replace(document, baseline=baseline) if baseline else document
        return replace(self, documents=merged)
