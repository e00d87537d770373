"""What widgets ask of the screen that holds the session."""

from dataclasses import dataclass

from textual.message import Message

from podgrid.engine.edits import Edit


@dataclass
class EditRequested(Message):
    edit: Edit


@dataclass
class PreviewRequested(Message):
    """Show what an edit would do, without making it. None ends the preview."""

    edit: Edit | None
