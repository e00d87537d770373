"""A loaded cluster and a list of steps. Every operation gives a new session.

A session keeps only its own results. A caller that wants undo to be instant keeps the sessions.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Protocol

from msgspec import Struct, field
from msgspec.structs import replace

from podgrid_engine.admission.validation.schema import schema_of
from podgrid_engine.cluster.cluster import Cluster
from podgrid_engine.cluster.options import Options
from podgrid_engine.model.document import Document
from podgrid_engine.model.edits import DisabledRule, Edit, Touched, differing, with_edits
from podgrid_engine.model.inventory import Inventory
from podgrid_engine.model.rebasing import Bodies, carried_over, rebased
from podgrid_engine.model.refusal import Fault, Refusal, RefusedError, Violation
from podgrid_engine.multicluster.cluster_set import cluster_set
from podgrid_engine.multicluster.loading import (
    load_cluster,
    outline_cluster,
    update_cluster,
    update_without_building,
)
from podgrid_engine.scheduler.preparation import prepare
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.simulation.reuse import place_after
from podgrid_engine.simulation.simulation import WhatIf
from podgrid_engine.support import shortcuts
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.interruption import checkpoint

# An edit changes the objects before anything is placed; what-ifs happen afterwards, in order.
Step = Edit | WhatIf

# Only placing reads these, so the cluster need not be built again when they change.
_PLACING_OPTIONS = frozenset({"seed", "from_scratch", "autoscale"})


class Base(Protocol):
    """An earlier revision of the loaded files, on which they are rolled out."""

    @property
    def name(self) -> str: ...

    def cluster(self, loaded: Cluster) -> Cluster:
        """The loaded cluster, with the files as they were."""

    def rollout(self, edited: Sequence[Document]) -> WhatIf:
        """What leads from there to the loaded files, with these objects edited."""


class _Results(Struct, eq=False):
    """Each is worked out when first needed. Two threads may both do so, and neither waits."""

    touched: Touched | None = None
    edited: Sequence[Document] | None = None
    cluster: Cluster | None = None
    disabled: Mapping[str, tuple[DisabledRule, ...]] | None = None
    placement: Placement | None = None
    # The session without the last step, to build from. It is let go once the cluster is built.
    earlier: "Session | None" = None
    # It stands in while the cluster waits to be built.
    outline: "Session | None" = None
    is_outline: bool = False
    # Sessions whose placements it may be able to reuse. They are let go once it is placed.
    similar: "Sequence[Session]" = ()


class Session(Struct, frozen=True, eq=False, weakref=True):
    loaded: Cluster
    steps: tuple[Step, ...] = ()
    # The last is the next to be redone.
    undone: tuple[Step, ...] = ()
    _results: _Results = field(default_factory=_Results)
    # A sentence on each step that was dropped in making this session from an older one.
    dropped: tuple[str, ...] = ()
    base: Base | None = None

    @staticmethod
    def open(inventory: Inventory, options: Options) -> "Session":
        return Session(load_cluster(inventory, options))

    @staticmethod
    def behind(placement: Placement) -> "Session":
        """A session that gives this placement, in which the edits so far count as loaded."""
        cluster, what_ifs = placement.end.origin, placement.end.what_ifs
        return Session(cluster, what_ifs, _results=_Results(cluster=cluster, placement=placement))

    @property
    def options(self) -> Options:
        return self.loaded.options

    @property
    def edits(self) -> Sequence[Edit]:
        return [step for step in self.steps if isinstance(step, Edit)]

    @property
    def what_ifs(self) -> Sequence[WhatIf]:
        return [step for step in self.steps if not isinstance(step, Edit)]

    @property
    def edited(self) -> Sequence[Document]:
        """The objects that the edits leave different from how they were loaded."""
        if self._results.edited is None:
            self._results.edited = differing(self.loaded.inventory, self._touched)
        return self._results.edited

    @property
    def _touched(self) -> Touched:
        if self._results.touched is None:
            session = self._results.earlier
            earlier = session._results.touched if session else None
            steps = self.steps if earlier is None else self.steps[-1:]
            edits = (step for step in steps if isinstance(step, Edit))
            self._results.touched = with_edits(self.loaded.inventory, earlier or {}, edits)
        return self._results.touched

    @property
    def cluster(self) -> Cluster:
        if self._results.cluster is None:
            return self._keep(update_cluster(*self._changes()))
        return self._results.cluster

    @property
    def outline(self) -> "Session":
        """This session, unless its whole cluster has yet to be built, which may take seconds.

        Until then it is a stand-in, whose workloads and refusals follow the edits while its nodes
        and pods are as they were loaded. That is enough to list rules and to make further edits.
        """
        results = self._results
        if outline := results.outline:
            return outline
        if results.cluster is not None:
            return self
        if updated := update_without_building(*self._changes()):
            self._keep(updated)
            return self
        cluster = outline_cluster(self.loaded, self.edited)
        own = _Results(results.touched, results.edited, cluster, is_outline=True)
        results.outline = outline = replace(self, _results=own)
        return outline

    @property
    def awaits_build(self) -> bool:
        return self.outline._results.is_outline and self._results.cluster is None

    def _keep(self, cluster: Cluster) -> Cluster:
        self._results.cluster = cluster
        self._results.earlier = self._results.outline = None
        return cluster

    def _changes(self) -> tuple[Cluster, Sequence[Document]]:
        """Start from the last step's cluster, unless this step puts an object back as loaded."""
        earlier = self._results.earlier
        if earlier and earlier._results.cluster:
            before = {each.key: each for each in earlier.edited}
            news = [each for each in self.edited if before.pop(each.key, None) is not each]
            if not before and len(news) < len(self.edited):
                return earlier._results.cluster, news
        return self.loaded, self.edited

    @property
    def placement(self) -> Placement:
        results = self._results
        if results.placement is None:
            similar = filter(None, (each._results.placement for each in results.similar))
            results.placement, results.similar = place_after(similar, *self.scenario), ()
        return results.placement

    def resembles(self, others: "Sequence[Session]") -> None:
        """Let it reuse the others' placements where it can. That changes no result."""
        self._results.similar = others

    @property
    def scenario(self) -> tuple[Cluster, Sequence[WhatIf]]:
        """The cluster that is placed first, and all that then happens to it."""
        if not self.base:
            return self.cluster, self.what_ifs
        return self.base.cluster(self.loaded), [self.base.rollout(self.edited), *self.what_ifs]

    def with_steps(self, steps: Sequence[Step], undone: Sequence[Step] = ()) -> "Session":
        return Session(self.loaded, tuple(steps), tuple(undone), base=self.base)

    def prepare(self) -> None:
        """Build the indexes that a first edit would wait for. It may run in the background."""
        cluster = self.loaded
        schema_of(cluster.release.minor)
        prepare(cluster.found.state)
        checkpoint()
        _ = cluster.index.template_inputs

    def disabled_rules(self, workload: str) -> tuple[DisabledRule, ...]:
        """A workload's switched-off rules."""
        if self._results.disabled is None:
            latest = (each for edit in self.edits for each in edit.disabled_by_workload.items())
            self._results.disabled = dict(latest)
        return self._results.disabled.get(workload, ())

    def apply(self, step: Step) -> "Session":
        """Raises RefusedError for an edit that gives the API server a new reason to refuse."""
        session = self._after(step, undone=())
        if isinstance(step, Edit):
            with _as_refusal():
                session.require_accepted(self.cluster.refusals)
        return session

    def apply_in_outline(self, step: Step) -> "Session":
        """As `apply`, but an edit is judged by the `outline`, so no cluster is built for it yet."""
        session = self._after(step, undone=())
        if isinstance(step, Edit):
            with _as_refusal():
                session.outline.require_accepted(self.outline.cluster.refusals)
        return session

    def require_accepted(self, known: Iterable[Refusal]) -> None:
        """Raise RefusedError if an object is refused, other than those of the `known` refusals."""
        refused_before = {refusal.document.key for refusal in known}
        for refusal in self.cluster.refusals:
            if refusal.document.key not in refused_before:
                raise RefusedError(*refusal.violations)

    def undo(self) -> "Session":
        if not self.steps:
            return self
        return self.with_steps(self.steps[:-1], (*self.undone, self.steps[-1]))

    def redo(self) -> "Session":
        if not self.undone:
            return self
        return self._after(self.undone[-1], self.undone[:-1])

    def _after(self, step: Step, undone: tuple[Step, ...]) -> "Session":
        # No real cluster may be made from an outline.
        results = _Results(earlier=None if self._results.is_outline else self)
        if not isinstance(step, Edit):
            results.similar = [self, *self._results.similar]
        return replace(self.with_steps((*self.steps, step), undone), _results=results)

    def reset(self) -> "Session":
        """Undo every step. They can be redone."""
        if not self.steps:
            return self
        return self.with_steps((), (*self.undone, *reversed(self.steps)))

    def with_options(self, **changes: Any) -> "Session":
        """The same steps with some fields of `Options` changed."""
        options = replace(self.options, **changes)
        results, own = _Results(), self._results
        if changes.keys() <= _PLACING_OPTIONS:
            loaded = replace(self.loaded, options=options)
            is_built = own.cluster is not None and not own.is_outline and shortcuts.enabled
            if is_built and cluster_set(loaded).has_one_scheduler:
                results = _Results(own.touched, own.edited, replace(self.cluster, options=options))
        else:
            loaded = load_cluster(self.loaded.inventory, options)
        return Session(loaded, self.steps, self.undone, results, base=self.base)

    def with_bases(self, edit: Edit) -> Edit:
        """An edit that was made for this session, in a form that a later one can adapt."""
        return replace(edit, bases=self._bodies(edit))

    def _bodies(self, edit: Edit) -> Bodies:
        loaded = self.loaded.inventory.documents
        keys = (each.key for each in edit.changes if each.key in loaded)
        return {key: self._touched.get(key, loaded[key]).body for key in keys}

    def adapted(self, edit: Edit) -> Edit:
        """An edit that was made before a reload, as it applies now. InputError if it does not."""
        try:
            return rebased(edit, edit.bases, self._bodies(edit))
        except InputError as error:
            raise InputError(_dropped(edit, error)) from None

    def reloaded(
        self,
        inventory: Inventory,
        clusters: Mapping[str, Inventory] | None = None,
        base: Base | None = None,
    ) -> "Session":
        """The same steps on newer objects; `clusters` are those of the other clusters."""
        options = self.options if clusters is None else replace(self.options, clusters=clusters)
        return self.moved_to(update_cluster(replace(self.loaded, options=options), inventory), base)

    def moved_to(self, loaded: Cluster, base: Base | None = None) -> "Session":
        """Each edit follows its container or rule, and a step that has no place is dropped."""

        def accept(earlier: Sequence[Edit], edit: Edit) -> None:
            try:
                Session(loaded, tuple(earlier)).apply(edit)
            except RefusedError as error:
                raise InputError(f"the API server would now refuse it: {error}") from None

        history = (*self.steps, *reversed(self.undone))
        edits = [step for step in history if isinstance(step, Edit)]
        old, new = self.loaded.inventory.documents, loaded.inventory.documents
        outcomes = carried_over(edits, len(self.edits), old, new, accept)
        steps: list[Step] = []
        undone: list[Step] = []
        dropped = []
        for at, step in enumerate(history):
            outcome = next(outcomes) if isinstance(step, Edit) else step
            if isinstance(outcome, InputError):
                dropped.append(_dropped(step, outcome))
            elif outcome is not None:
                (steps if at < len(self.steps) else undone).append(outcome)
        session = Session(
            loaded,
            tuple(steps),
            tuple(reversed(undone)),
            dropped=tuple(dropped),
            base=base or self.base,
        )
        return session._without_void_what_ifs()

    def _without_void_what_ifs(self) -> "Session":
        """Drops those whose node or workload has gone."""
        with suppress(InputError):
            _ = self.what_ifs and self.placement
            return self
        session, void = self.with_steps(self.edits), {}
        _ = session.placement
        for what_if in self.what_ifs:
            try:
                _ = (after := session.apply(what_if)).placement
                session = after
            except InputError as error:
                void[_dropped(what_if, error)] = what_if
        kept = tuple(step for step in self.steps if step not in void.values())
        return replace(self.with_steps(kept, self.undone), dropped=(*self.dropped, *void))


@contextmanager
def _as_refusal() -> Iterator[None]:
    """An edit after which the objects cannot be loaded is refused, like any other bad edit."""
    try:
        yield
    except InputError as error:
        raise RefusedError(Violation(Fault.INVALID, (), str(error))) from None


def _dropped(step: Step, reason: InputError) -> str:
    noun = "edit" if isinstance(step, Edit) else "what-if"
    return f'Dropped the {noun} "{step.title}": {reason}.'
