"""What widgets ask of the screen that holds the session."""

from collections.abc import Iterable
from dataclasses import dataclass

from textual.message import Message

from podgrid_engine.model.edits import Edit
from podgrid_engine.session import Session


@dataclass
class EditRequested(Message):
    edit: Edit


@dataclass
class PreviewRequested(Message):
    """Show what an edit would do, without making it. None ends the preview."""

    edit: Edit | None


@dataclass
class EditsAtHand(Message, bubble=False):
    """Each is one key away. They are made only as they are asked for."""

    session: Session
    edits: Iterable[Edit]
    # Whether the last key was such an edit too, so that the next may come at once.
    is_repeating: bool = False
