"""Edits that reach the objects of a rehearsed rollout, which would overwrite an ordinary edit."""

from collections.abc import Iterator

from msgspec.structs import replace

from podgrid_engine.model.document import Document
from podgrid_engine.model.edits import Edit, edited_documents
from podgrid_engine.model.inventory import Inventory
from podgrid_engine.session import Session
from podgrid_engine.whatif.rollout import Rollout


def amended(session: Session, edit: Edit) -> Session:
    """Each change goes to the last version of its object: in a rollout, else as it was loaded."""
    steps, changes = list(session.steps), edit.changes
    for at, step in reversed(list(enumerate(steps))):
        if isinstance(step, Rollout):
            carried = Inventory().overlaid(step.documents)
            edited = edited_documents(carried, [replace(edit, changes=changes)])
            documents = {**carried.documents, **{each.key: each for each in edited}}
            steps[at] = replace(step, documents=list(documents.values()))
            changes = tuple(each for each in changes if each.key not in documents)
    if len(changes) < len(edit.changes):
        session = session.with_steps(steps)
    return session.apply(replace(edit, changes=changes))


def last_versions(session: Session) -> Inventory:
    """The objects that `amended` changes, before it has."""
    rolled_out = list(_rolled_out(session))
    inventory = session.loaded.inventory
    return inventory.overlaid(rolled_out) if rolled_out else inventory


def _rolled_out(session: Session) -> Iterator[Document]:
    for step in session.steps:
        if isinstance(step, Rollout):
            yield from step.documents
