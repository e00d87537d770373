"""One Kubernetes object as it was written, and where it came from."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Protocol

import msgspec
from msgspec import Struct

from podgrid_engine.model.paths import FieldPath, Json, value_at, with_value
from podgrid_engine.model.pod_parts import PodParts

_decoded: Callable[[bytes], Json] = lru_cache(maxsize=256)(msgspec.json.decode)
# What applying a manifest leaves in place if the manifest does not mention it.
_KEPT_ON_APPLY: tuple[FieldPath, ...] = (
    ("metadata", "uid"),
    ("metadata", "generation"),
    ("metadata", "creationTimestamp"),
    ("metadata", "ownerReferences"),
    ("metadata", "annotations", "pv.kubernetes.io/bind-completed"),
    ("spec", "replicas"),
    ("spec", "nodeName"),
    ("spec", "volumeName"),
    ("spec", "storageClassName"),
    ("spec", "claimRef"),
    ("status",),
)


class ObjectKey(NamedTuple):
    group: str
    kind: str
    namespace: str  # empty for a cluster-scoped kind
    name: str

    @property
    def is_custom(self) -> bool:
        return "." in self.group and not self.group.endswith(".k8s.io")

    def __str__(self) -> str:
        return "/".join(part for part in (self.namespace, self.kind, self.name) if part)


class FileLine(NamedTuple):
    """A place in the text that the user keeps."""

    # What messages call the file.
    name: str
    file: Path | None
    # None stands for the whole file, or for a source that has no text.
    line: int | None = None
    # The document's index, then the path within it. Empty in a template.
    address: FieldPath = ()


class Source(Protocol):
    """Where objects come from: a file, standard input, a live cluster, Helm or kustomize."""

    @property
    def name(self) -> str:
        """What messages call it: the path as the user gave it, `<stdin>` or the context."""

    @property
    def file(self) -> Path | None:
        """The file that holds the object as it is, if there is one."""

    def line(self, address: FieldPath) -> int | None:
        """The line of the field, else of its nearest written ancestor. None without text."""

    def locate(self, address: FieldPath) -> FileLine:
        """What the user would edit to change the field. That may be in another file."""


class Generated(Struct, frozen=True):
    """The source of objects that have no text."""

    name: str
    file: None = None

    def line(self, address: FieldPath) -> None:
        return None

    def locate(self, address: FieldPath) -> FileLine:
        return FileLine(self.name, None)


class ReplicaBounds(NamedTuple):
    """What an autoscaler allows the replica count at `path` to be."""

    path: FieldPath
    least: int
    most: int
    leaves_zero: bool

    def clamp(self, replicas: int) -> int:
        return min(max(replicas, self.least), self.most) if replicas or not self.leaves_zero else 0


class Document(Struct, frozen=True, eq=False, gc=False):
    key: ObjectKey
    # A cluster's pods are kept in parts, and its claims and volumes as JSON text, which take a
    # fraction of the memory. Both have a uid.
    content: Json | PodParts | bytes
    source: Source
    # The object's place in its source: the document's index, then the path within a List.
    address: FieldPath = ()
    # The first version of an object that was given twice or edited: what the cluster runs now.
    baseline: "Document | None" = None
    # Set on the target of an autoscaler just before it is expanded.
    bounds: ReplicaBounds | None = None

    @property
    def body(self) -> Json:
        """The object as data. It is never changed in place, and no mapping in it holds a null."""
        content = self.content
        if isinstance(content, dict):
            return content
        if isinstance(content, PodParts):
            return content.joined()
        # The writer also edits JSON patches, which are lists.
        return _decoded(content) if isinstance(content, bytes) else content

    @property
    def admitted(self) -> bool:
        """Whether an API server has accepted some version of this object."""
        content = (self.baseline or self).content
        if not isinstance(content, dict):
            return True
        metadata = content.get("metadata")
        return type(metadata) is dict and bool(metadata.get("uid"))

    @property
    def stored(self) -> Json:
        """The object as the server would hold it, once applied over an admitted baseline."""
        body = self.body
        if self.baseline and self.baseline.admitted:
            for path in _KEPT_ON_APPLY:
                if value_at(body, path) is None:
                    body = with_value(body, path, value_at(self.baseline.body, path))
        return body

    def line(self, path: FieldPath = ()) -> int | None:
        return self.source.line(self.address + path)

    def locate(self, path: FieldPath = ()) -> FileLine:
        return self.source.locate(self.address + path)
