"""What saving a set of edits would do, and the interface by which a source works that out."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from msgspec import Struct

from podgrid_engine.formats.writer.revision import Revision
from podgrid_engine.formats.writer.rewrite import FileRewrite
from podgrid_engine.model.document import Document
from podgrid_engine.model.paths import FieldPath
from podgrid_engine.sources.saving.disk import replace_files
from podgrid_engine.sources.saving.patches import Patch, object_diff
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.lazy import lazy

_LONGEST_READABLE_LINE = 500


class Unsaved(NamedTuple):
    """Edits that their source refuses to save."""

    revisions: Sequence[Revision]
    why: str


class SavePlan(Struct, frozen=True, eq=False, dict=True):
    files: tuple[FileRewrite, ...] = ()
    # For the objects that have no file to be saved in.
    patches: tuple[Patch, ...] = ()
    unsaved: tuple[Unsaved, ...] = ()
    # What the user should know before saving.
    notes: tuple[str, ...] = ()

    @lazy
    def diff(self) -> str:
        return "".join([file.diff for file in self.files] + [patch.diff for patch in self.patches])

    @lazy
    def preview(self) -> str:
        """`diff` for people: where a file is one long line, its objects are shown as YAML."""
        parts: list[str] = []
        for file in self.files:
            readable = file.longest_changed_line <= _LONGEST_READABLE_LINE
            parts += [file.diff] if readable else map(object_diff, file.revisions)
        return "".join(parts + [patch.diff for patch in self.patches])


class Saver(Protocol):
    """Plans the saving of edits for one source. Equal savers are asked once, for all of theirs."""

    def why_not(self, document: Document, path: FieldPath) -> str | None:
        """Why an edit to this field could not be saved to a file, if that is known beforehand.

        The editor asks this on a key press, so it must not run a program.
        """

    def plan(self, revisions: Sequence[Revision]) -> SavePlan:
        """It may be slow, and must write nothing. An InputError refuses all of the revisions."""


def write(plan: SavePlan) -> None:
    """Save all of the plan's files, or raise InputError. Read them again before saving more."""
    if plan.unsaved:
        raise InputError(plan.unsaved[0].why)
    replace_files(plan.files)
