"""Finds the saver of each edited object, and joins their plans."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Protocol, runtime_checkable

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.formats.records import is_record
from podgrid_engine.formats.text_source import TextSource
from podgrid_engine.formats.writer.revision import Revision, without_nulls
from podgrid_engine.formats.writer.rewrite import FileRewrite, rewrite
from podgrid_engine.model.document import Document
from podgrid_engine.model.inventory import Kubectl
from podgrid_engine.model.paths import FieldPath, same
from podgrid_engine.sources.ownership import reverted_by
from podgrid_engine.sources.saving.patches import Patch
from podgrid_engine.sources.saving.plan import SavePlan, Saver, Unsaved
from podgrid_engine.support.errors import InputError


@runtime_checkable
class SourceWithSaver(Protocol):
    """A source that renders its objects from other files, and so brings a saver of its own."""

    @property
    def saver(self) -> Saver | None: ...


class FileSaver(Struct, frozen=True):
    """Writes objects back into the manifest file that they were read from."""

    source: TextSource
    path: Path

    def why_not(self, document: Document, path: FieldPath) -> None:
        return None

    def plan(self, revisions: Sequence[Revision]) -> SavePlan:
        return SavePlan((rewrite(self.source, self.path, revisions),))


class PatchSaver(Struct, frozen=True):
    """Gives patches, for a live cluster, a record of one, and standard input."""

    why: str

    def why_not(self, document: Document, path: FieldPath) -> str:
        return self.why

    def plan(self, revisions: Sequence[Revision]) -> SavePlan:
        notes = filter(None, (reverted_by(each.document) for each in revisions))
        return SavePlan(patches=tuple(Patch(each) for each in revisions), notes=tuple(notes))


def saver_of(document: Document) -> Saver:
    source = document.source
    if isinstance(source, TextSource) and source.file:
        if is_record(document, source.contents):
            return PatchSaver(f"{source.name} is a record of a cluster")
        return FileSaver(source, source.file)
    own = source.saver if isinstance(source, SourceWithSaver) else None
    return own or PatchSaver(f"{source.name} is not a manifest file")


def can_save(document: Document) -> bool:
    """Whether its edits go to files. Those of any other object become patches."""
    return not isinstance(saver_of(document), PatchSaver)


def why_not_saved(document: Document, path: FieldPath = ()) -> str | None:
    """Why an edit to this field could not be saved to a file. It is quick, and proves nothing."""
    return saver_of(document).why_not(document, path)


def plan_save(
    revisions: Iterable[Revision], kubectl: Kubectl | None = None, *, render: bool = True
) -> SavePlan:
    """Touches no file. `kubectl` tells which cluster the commands of patches should reach.

    Helm and kustomize prove a plan by rendering again, which is slow. Without `render`, the edits
    to their objects are given as patches.
    """
    by_saver: dict[Saver, list[Revision]] = defaultdict(list)
    for document, body in {each.document: each.body for each in revisions}.items():
        revision, saver = Revision(document, without_nulls(body)), saver_of(document)
        if not render and not isinstance(saver, FileSaver):
            saver = PatchSaver("")
        if not same(document.body, revision.body):
            by_saver[saver].append(revision)
    files: dict[Path, FileRewrite] = {}
    plans = []
    for saver, own in by_saver.items():
        plans.append(plan := _plan(saver, own, files))
        files |= {each.path.resolve(): each for each in plan.files}
    return SavePlan(
        tuple(files.values()),
        tuple(
            replace(patch, kubectl=kubectl or Kubectl()) for each in plans for patch in each.patches
        ),
        tuple(unsaved for each in plans for unsaved in each.unsaved),
        tuple(dict.fromkeys(note for each in plans for note in each.notes)),
    )


def _plan(saver: Saver, revisions: list[Revision], planned: dict[Path, FileRewrite]) -> SavePlan:
    """Each saver starts from the files on disk, so two cannot make different changes to one."""
    try:
        plan = saver.plan(revisions)
    except InputError as error:
        return SavePlan(unsaved=(Unsaved(revisions, str(error)),))
    for file in plan.files:
        if (other := planned.get(file.path.resolve())) and other.new_text != file.new_text:
            why = f"Another edit changes {file.name} too. Save that one first."
            return SavePlan(unsaved=(Unsaved(revisions, why),))
    return plan
