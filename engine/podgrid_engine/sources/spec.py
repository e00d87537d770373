"""What to load: the paths, the cluster, and how to render charts and kustomizations."""

from typing import Any

from msgspec import Struct
from msgspec.structs import force_setattr

from podgrid_engine.model.settings import RepositorySettings
from podgrid_engine.sources.files import STDIN, read_stdin
from podgrid_engine.sources.versions import ON_DISK, FileVersions, SharedReading
from podgrid_engine.support.struct_fields import compared_without, shown_without


@compared_without("repositories")
@shown_without("versions", "shared", "stdin", "repositories")
class SourceSpec(Struct, frozen=True):
    # These are -f, -R and -k.
    paths: tuple[str, ...] = ()
    recursive: bool = False
    kustomizations: tuple[str, ...] = ()
    # The command line's PATHs. A folder among them is searched for apps.
    searched: tuple[str, ...] = ()
    excludes: tuple[str, ...] = ()
    # Helm's --values, --set and release name, for the one chart among the paths.
    values: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()
    release: str | None = None
    fetch: bool = False
    # For Helm, in place of the cluster's own version.
    kubernetes_version: str | None = None
    live: bool = False
    context: str | None = None
    kubeconfig: str | None = None
    namespace: str | None = None
    app: str | None = None
    repository_settings: RepositorySettings | None = None
    # These two are set only to compare two revisions.
    versions: FileVersions = ON_DISK
    shared: SharedReading | None = None
    # Read when the spec is made, since it can be read only once. A copy of the spec keeps it.
    stdin: bytes | None = None
    # Copies share these too, so that loading again renders only what has changed.
    repositories: dict[Any, Any] = {}

    def __post_init__(self) -> None:
        if STDIN in self.paths + self.searched and self.stdin is None:
            force_setattr(self, "stdin", read_stdin())

    @property
    def has_files(self) -> bool:
        return bool(self.paths or self.kustomizations or self.searched)

    @property
    def uses_cluster(self) -> bool:
        return bool(self.live or self.context or self.kubeconfig or not self.has_files)
