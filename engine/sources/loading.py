"""Loads whatever the user named: a live cluster, files, or files on top of a cluster."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from podgrid.engine.collector import collector_paused
from podgrid.engine.model.inventory import Inventory
from podgrid.engine.sources.files import STDIN, kustomized, read_stdin, sources_at
from podgrid.engine.sources.kubeconfig import NoClusterError, read_context
from podgrid.engine.sources.manifests import Manifests, Progress, quiet, read_sources
from podgrid.engine.sources.mappings import mapped_fields
from podgrid.engine.sources.snapshot import snapshot_title, with_snapshot_facts
from podgrid.engine.sources.text_source import TextSource

__all__ = ["NoClusterError", "SourceSpec", "load"]


@dataclass(frozen=True)
class SourceSpec:
    paths: tuple[str, ...] = ()
    recursive: bool = False
    kustomizations: tuple[str, ...] = ()
    live: bool = False
    context: str | None = None
    kubeconfig: str | None = None
    namespace: str | None = None
    # Read when the spec is made, since it can be read only once. A copy of the spec keeps it.
    stdin: bytes | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if STDIN in self.paths and self.stdin is None:
            object.__setattr__(self, "stdin", read_stdin())

    @property
    def uses_cluster(self) -> bool:
        has_files = self.paths or self.kustomizations
        return bool(self.live or self.context or self.kubeconfig or not has_files)


def load(spec: SourceSpec, progress: Progress = quiet) -> Inventory:
    """Read everything afresh. `progress` may be called from other threads, one at a time."""
    context = read_context(spec.kubeconfig, spec.context) if spec.uses_cluster else None
    namespace = spec.namespace or (context and context.namespace) or "default"
    names = [*("<stdin>" if path == STDIN else path for path in spec.paths), *spec.kustomizations]
    with collector_paused():
        files = Manifests([], {})
        if names:
            files = read_sources(_sources(spec, progress), names, namespace, progress)
        inventory = Inventory(namespace=namespace)
        if context:
            # The kubernetes package takes longer to import than most files take to load.
            from podgrid.engine.sources.live import read_cluster

            inventory = read_cluster(context, namespace, mapped_fields(files.documents), progress)
        for annotations in files.list_annotations.values():
            inventory = with_snapshot_facts(inventory, annotations)
        labels = [snapshot_title(files.list_annotations.get(name, {})) or name for name in names]
        title = " + ".join(filter(None, (inventory.title, _summary(labels))))
        assumptions = inventory.assumptions + files.assumptions
        return replace(inventory.overlaid(files.documents), title=title, assumptions=assumptions)


def _sources(spec: SourceSpec, progress: Progress) -> Iterator[TextSource]:
    for path in spec.paths:
        yield from sources_at(path, spec.recursive, spec.stdin, progress)
    for folder in spec.kustomizations:
        progress(f"Building {folder}")
        yield kustomized(folder)


def _summary(labels: list[str]) -> str:
    return ", ".join(labels) if len(labels) < 4 else f"{labels[0]} and {len(labels) - 1} more"
