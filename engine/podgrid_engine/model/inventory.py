"""Everything that was loaded, with each object once."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from podgrid_engine.model.app import App
from podgrid_engine.model.document import Document, ObjectKey
from podgrid_engine.model.overlay import Overlay
from podgrid_engine.model.settings import RepositorySettings

# Past this many, and a tenth of all objects, changes are merged in and the cluster is rebuilt.
_FEW_CHANGES = 1000
# In a shell line: quoted text, or else the word kubectl where it starts a command.
_KUBECTL_CALL = re.compile(r"""('[^']*'|"[^"]*")|(?:^|(?<=&& )|(?<=\| ))kubectl(?= )""")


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


class Kubectl(NamedTuple):
    """Writes the commands that podgrid prints, so that they reach the cluster that it has read."""

    context: str | None = None
    # The files that `--kubeconfig` named. Without that flag, kubectl finds the same ones by itself.
    kubeconfigs: tuple[Path, ...] = ()

    def command(self, *arguments: str) -> str:
        """One quoted line for a POSIX shell."""
        files = os.pathsep.join(map(str, self.kubeconfigs))
        flags = [f"--context={self.context}"] if self.context else []
        if self.kubeconfigs[1:]:
            # The flag takes only one file.
            return f"KUBECONFIG={shlex.quote(files)} {shlex.join(['kubectl', *flags, *arguments])}"
        return shlex.join(["kubectl", *[f"--kubeconfig={files}"] * bool(files), *flags, *arguments])

    def completed(self, line: str) -> str:
        """The shell line, with the cluster named in each of its kubectl commands."""
        return _KUBECTL_CALL.sub(lambda found: found[1] or self.command(), line)


class Inventory(Struct, frozen=True, eq=False, weakref=True):
    # For the header: the context, or the files.
    title: str = ""
    live: bool = False
    # The namespace of objects that name none.
    namespace: str = "default"
    documents: Mapping[ObjectKey, Document] = {}
    # Kinds that were listed from a cluster, so that an absent object really does not exist.
    listed_kinds: frozenset[str] = frozenset()
    server_version: str | None = None
    # What the user should know about the loading, such as a kind that could not be listed.
    assumptions: tuple[str, ...] = ()
    # Of a live cluster: how kubectl reaches it, and where to watch for changes.
    kubectl: Kubectl = field(default_factory=Kubectl)
    feeds: tuple[Feed, ...] = ()
    # Those that its objects were read from, and can be saved to.
    files: frozenset[Path] = frozenset()
    # Further files and folders whose change calls for loading again, such as a chart's templates.
    watched: frozenset[Path] = frozenset()
    # The one that lies on top of the cluster. None if no files were read.
    app: App | None = None
    # Those of the repository's settings that the command line does not override.
    settings: RepositorySettings | None = None

    def overlaid(self, documents: Iterable[Document]) -> "Inventory":
        """Add objects. One that is here already is replaced, and remembered as the baseline."""
        merged, files, source = dict(self.documents.items()), set(self.files), None
        for document in documents:
            if document.source is not source and (source := document.source).file:
                files.add(source.file)
            count = len(merged)
            earlier = merged.setdefault(document.key, document)
            if len(merged) == count:
                baseline = earlier.baseline or earlier
                merged[document.key] = replace(document, baseline=baseline)
        return replace(self, documents=merged, files=frozenset(files))

    def changed(self, changes: Mapping[ObjectKey, Document | None]) -> "Inventory":
        """With these objects in place of its own; None removes one. It shares the others."""
        documents = Overlay(self.documents, changes)
        is_heavy = len(documents.changes) > max(_FEW_CHANGES, len(documents.base) // 10)
        return replace(self, documents=documents.merged() if is_heavy else documents)
