"""The loaded cluster plus a list of edits. Every operation gives a new session."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from podgrid.engine.cluster.build import build_cluster, rebuild_cluster
from podgrid.engine.cluster.cluster import Cluster
from podgrid.engine.cluster.options import Options
from podgrid.engine.edits import Edit, ShelvedRule, edited_documents
from podgrid.engine.errors import InputError
from podgrid.engine.model.document import Document
from podgrid.engine.model.inventory import Inventory
from podgrid.engine.model.refusal import Fault, RefusedError, Violation
from podgrid.engine.placement.placement import Placement
from podgrid.engine.placement.simulation import WhatIf, place

# An edit changes the objects before anything is placed; what-ifs happen afterwards, in order.
Step = Edit | WhatIf

# Only placing reads these, so the cluster need not be built again when they change.
_PLACING_OPTIONS = frozenset({"seed", "from_scratch"})


@dataclass(frozen=True, eq=False)
class Session:
    loaded: Cluster
    steps: tuple[Step, ...] = ()
    # The last is the next to be redone.
    undone: tuple[Step, ...] = ()
    # The session without its last step, if that is at hand, so that undo places nothing again.
    _earlier: "Session | None" = None

    @staticmethod
    def open(inventory: Inventory, options: Options) -> "Session":
        return Session(build_cluster(inventory, options))

    @property
    def options(self) -> Options:
        return self.loaded.options

    @property
    def edits(self) -> Sequence[Edit]:
        return [step for step in self.steps if isinstance(step, Edit)]

    @property
    def what_ifs(self) -> Sequence[WhatIf]:
        return [step for step in self.steps if not isinstance(step, Edit)]

    @cached_property
    def edited(self) -> Sequence[Document]:
        """The objects that the edits leave different from how they were loaded."""
        return edited_documents(self.loaded.inventory, self.edits)

    @cached_property
    def cluster(self) -> Cluster:
        return rebuild_cluster(self.loaded, self.edited)

    @cached_property
    def placement(self) -> Placement:
        return place(self.cluster, self.what_ifs)

    def shelf(self, workload: str) -> tuple[ShelvedRule, ...]:
        """A workload's switched-off rules."""
        shelves = (edit.shelves for edit in reversed(self.edits))
        return next((each[workload] for each in shelves if workload in each), ())

    def apply(self, step: Step) -> "Session":
        """Raises RefusedError for an edit that gives the API server a new reason to refuse."""
        session = Session(self.loaded, (*self.steps, step), (), self)
        if isinstance(step, Edit):
            try:
                refusals = session.cluster.refusals
            except InputError as error:
                raise RefusedError(Violation(Fault.INVALID, (), str(error))) from None
            refused_before = {refusal.document.key for refusal in self.cluster.refusals}
            for refusal in refusals:
                if refusal.document.key not in refused_before:
                    raise RefusedError(*refusal.violations)
        return session

    def undo(self) -> "Session":
        if not self.steps:
            return self
        earlier = self._earlier or Session(self.loaded, self.steps[:-1])
        return earlier._remembering((*self.undone, self.steps[-1]))

    def redo(self) -> "Session":
        if not self.undone:
            return self
        return Session(self.loaded, (*self.steps, self.undone[-1]), self.undone[:-1], self)

    def reset(self) -> "Session":
        """Undo every step. They can be redone."""
        session = self
        while session.steps:
            session = session.undo()
        return session

    def with_options(self, **changes: Any) -> "Session":
        """The same steps with some fields of `Options` changed."""
        options = replace(self.options, **changes)
        if changes.keys() <= _PLACING_OPTIONS:
            loaded = replace(self.loaded, options=options)
        else:
            loaded = build_cluster(self.loaded.inventory, options)
        return Session(loaded, self.steps, self.undone)

    def reloaded(self, inventory: Inventory) -> "Session":
        """The same steps on newer objects."""
        return Session(build_cluster(inventory, self.options), self.steps, self.undone)

    def _remembering(self, undone: tuple[Step, ...]) -> "Session":
        session = replace(self, undone=undone)
        for result in ("edited", "cluster", "placement"):
            if result in vars(self):
                vars(session)[result] = vars(self)[result]
        return session
