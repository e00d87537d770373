"""The session on show, and what stands in for it during a preview or a replay."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any, Protocol

from msgspec import Struct

from podgrid_engine.analysis.verdicts import change
from podgrid_engine.model.edits import Edit
from podgrid_engine.model.refusal import RefusedError
from podgrid_engine.render.grid.changes import effect, opening_line
from podgrid_engine.render.spans import Line, Span, Tone, span
from podgrid_engine.session import Session, Step
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.simulation.simulation import place
from podgrid_engine.simulation.summaries import as_in_the_grid
from podgrid_engine.simulation.timeline import Moment, timeline
from podgrid_engine.support.errors import InputError
from podgrid_engine.whatif.proof import Fix
from podgrid_tui.jobs import AHEAD, Jobs
from podgrid_tui.session_cache import SessionCache

# Placing that ends within this many seconds shows in the same frame as its key.
_PATIENCE = 0.25
# For a cluster that must be built again, keys wait no longer than for one frame.
_PATIENCE_TO_BUILD = 0.015
# One step up and one step down.
_LIKELIEST_EDITS = 2
_BACK = Span("  esc goes back", Tone.MUTED)


class Frame(Struct, eq=False):
    placement: Placement
    # The grid marks what differs from this.
    earlier: Placement | None
    caption: Line
    # For a frame that is not the session's own: what it is instead.
    mode: str = ""
    # In a replay, the index into the timeline; -1 before its first step.
    step: int | None = None
    # Works out the final caption, which may take too long for a key to wait.
    final_caption: Callable[[], Line] | None = None


class Display(Protocol):
    @property
    def workload(self) -> str | None: ...

    def show_session(self, *, followed: bool = False) -> None: ...

    def show_frame(self) -> None: ...

    def show_caption(self, caption: Line) -> None: ...

    def complain(self, reason: Exception | str) -> None: ...


class Workbench:
    def __init__(self, session: Session, hint: str, jobs: Jobs, display: Display) -> None:
        self.session = session
        # Ahead of `session` while it is being placed.
        self.wanted = session
        self._jobs, self._display = jobs, display
        self._cache = SessionCache(session)
        placement = session.placement
        earlier = placement.before_last_stage()
        caption = [Span(hint, Tone.ACCENT)] if hint else opening_line(placement)
        self.frame = self._own_frame = Frame(placement, earlier, caption)
        self._timeline: Sequence[Moment] | None = None
        self._prepare(session)

    @property
    def timeline(self) -> Sequence[Moment]:
        if self._timeline is None:
            self._timeline = timeline(self.session.placement)
        return self._timeline

    @property
    def at_rest(self) -> bool:
        return self.wanted is self.session and self.frame is self._own_frame

    def tried(self, session: Session, edit: Edit) -> Session:
        """The outline after an edit. To preview or to apply it next works nothing out again."""
        return self._cache.apply(session, edit).outline

    def apply(self, step: Step) -> None:
        try:
            step = self.wanted.adapted(step) if isinstance(step, Edit) else step
            self.change(self._cache.apply(self.wanted, step), step.title, is_new=True)
        except (InputError, RefusedError) as error:
            self._display.complain(error)

    def apply_fix(self, proved_for: Session, fix: Fix) -> None:
        """Take a fix's steps. The files may have been read again since it was proved."""
        try:
            session = self.wanted
            for step in fix.steps:
                if isinstance(step, Edit):
                    step = session.adapted(proved_for.with_bases(step))
                session = self._cache.apply(session, step)
            self.change(session, fix.title, is_new=True)
        except (InputError, RefusedError) as error:
            self._display.complain(error)

    def undo(self) -> None:
        if steps := self.wanted.steps:
            self.change(self.wanted.undo(), f"Undone: {steps[-1].title}")
        else:
            self._display.complain("Nothing to undo")

    def redo(self) -> None:
        if undone := self.wanted.undone:
            self.change(self.wanted.redo(), undone[-1].title)
        else:
            self._display.complain("Nothing to redo")

    def place_ahead(self, session: Session, edits: Iterable[Edit], *, soon: bool = False) -> None:
        """Place, in the background, the edits that are one key away.

        If the next key may come `soon`, the likeliest do not wait for the keyboard to be quiet.
        """
        rest, cache = iter(edits), self._cache

        def place_the_rest(_: None = None) -> None:
            self._jobs.run(
                AHEAD, lambda: cache.place_ahead(session, rest, more=soon), lambda _: None
            )

        if soon:
            likeliest = islice(rest, _LIKELIEST_EDITS)
            self._jobs.run_after_frame(
                AHEAD, lambda: cache.place_ahead(session, likeliest), place_the_rest
            )
        else:
            place_the_rest()

    def set_options(self, title: str, **changes: Any) -> None:
        self.change(self.wanted.with_options(**changes), title)

    def change(self, session: Session, title: str, *, is_new: bool = False) -> None:
        """Show another session. If its last steps are new, they may yet turn out to be refused."""
        session = self._cache.recall(session)
        self._cache.keep(session)
        earlier, self.wanted = self.wanted, session
        before, workload = self.session, self._display.workload

        def frame() -> Frame:
            if is_new:
                known = (*before.cluster.refusals, *earlier.outline.cluster.refusals)
                try:
                    session.require_accepted(known)
                except RefusedError as error:
                    raise InputError(str(error)) from None
            return _frame_after(title, before, session, workload)

        def failed(error: InputError) -> None:
            self.go_back()
            self._display.complain(error)

        self._jobs.cancel("detour")
        self._jobs.run(
            "place",
            frame,
            lambda frame: self._settle(session, frame),
            patience=_patience_for(session),
            failed=failed,
        )
        if self.wanted is not self.session:
            self._display.show_caption([span(f"{title}… "), Span("esc cancels", Tone.MUTED)])

    def follow(self, session: Session, earlier: Placement | None, caption: Line) -> None:
        """Take a newer state of the cluster, already placed."""
        frame = Frame(session.placement, earlier or self.session.placement, caption)
        self.wanted = session
        self._settle(session, frame, followed=True)

    def go_back(self) -> None:
        """Give up whatever is being placed or previewed."""
        self._jobs.cancel("place")
        given_up, self.wanted = self.wanted, self.session
        self.preview(None)
        if given_up is not self.session:
            self._display.show_session()

    def preview(self, step: Step | None, *later: Step) -> None:
        session, workload = self.session, self._display.workload
        if step is None:
            self._jobs.cancel("detour")
            self._show(self._own_frame)
            return

        after, title = session, f"Preview: {step.title}"
        try:
            for each in (step, *later):
                adapted = after.adapted(each) if isinstance(each, Edit) else each
                after = self._cache.apply(after, adapted)
        except (InputError, RefusedError) as error:
            self._jobs.cancel("detour")
            self._display.complain(error)
        else:
            frame = partial(_frame_after, title, session, after, workload, "preview")
            self._detour(frame, _patience_for(after))

    def flip(self) -> None:
        session = self.session
        if self.frame.mode == "before":
            self.preview(None)
        elif session.base or session.steps or session.placement.events:
            self._detour(lambda: self._before(session))
        else:
            self._display.complain("Nothing has changed yet")

    def step_to(self, step: int) -> None:
        moments, placement = self.timeline, self.session.placement
        step = max(-1, min(step, len(moments) - 1))

        def state(index: int) -> Placement:
            return placement.at(moments[index].index if index >= 0 else 0)

        def frame() -> Frame:
            now, text = state(step), moments[step].text if step >= 0 else "As it was found."
            words = span(as_in_the_grid(now, text))
            caption = [Span(f"{step + 1}/{len(moments)} ", Tone.ACCENT), words, _BACK]
            return Frame(now, state(step - 1), caption, "replay", step)

        if moments:
            self._detour(frame)
        else:
            self._display.complain("Nothing has happened yet: every pod was running")

    def show_worst(self, workload: str, key: str) -> None:
        from podgrid_engine.analysis.worst_case import worst_case, worst_placement

        session = self.session

        def frame() -> Frame:
            worst = worst_case(session, workload, key)
            placement = worst_placement(session, workload, worst)
            return Frame(placement, session.placement, [span(worst.verdict), _BACK], "worst case")

        self._detour(frame)

    def _detour(self, make: Callable[[], Frame], patience: float = _PATIENCE) -> None:
        self._jobs.run("detour", make, self._show, patience=patience)

    def _show(self, frame: Frame) -> None:
        if frame is self.frame:
            self._display.show_caption(frame.caption)
        else:
            self.frame = frame
            self._display.show_frame()
            self._finish_caption(frame)

    def _finish_caption(self, frame: Frame) -> None:
        def take(caption: Line) -> None:
            frame.caption, frame.final_caption = caption, None
            if frame is self.frame and self.wanted is self.session:
                self._display.show_caption(caption)

        if frame.final_caption:
            self._jobs.run("caption", frame.final_caption, take)
        else:
            self._jobs.cancel("caption")

    def _prepare(self, session: Session) -> None:
        self._jobs.run("prepare", session.prepare, lambda _: None)

    def _settle(self, session: Session, frame: Frame, *, followed: bool = False) -> None:
        # The frame goes before the background work that it starts.
        self._jobs.hold_back()
        if session.loaded is not self.session.loaded:
            self._cache.start_over(session)
            self._prepare(session)
        self.session, self._timeline = session, None
        self.frame = self._own_frame = frame
        self._finish_caption(frame)
        self._display.show_session(followed=followed)

    def _before(self, session: Session) -> Frame:
        if session.base:
            placement = place(session.base.cluster(session.loaded))
            text = f"As it was at {session.base.name}."
        elif session.steps:
            placement, text = self._cache.recall(session.reset()).placement, "Before your changes."
        else:
            placement, text = session.placement.at(0), "Before anything was placed."
        caption = [span(text, Tone.STRONG), Span("  b flips back", Tone.MUTED)]
        return Frame(placement, None, caption, "before")


def _patience_for(session: Session) -> float:
    # The job that places it meets the same error, and reports it.
    with suppress(InputError):
        if session.awaits_build:
            return _PATIENCE_TO_BUILD
    return _PATIENCE


def _frame_after(
    title: str, before: Session, after: Session, workload: str | None, mode: str = ""
) -> Frame:
    """Its first caption judges only the selected workload, and only by counting."""

    if len(after.what_ifs) < len(before.what_ifs):
        # To take back a what-if is neither better nor worse: nothing had really happened.
        return Frame(after.placement, before.placement, effect(title, before.placement, after))

    def caption(outcome: change.Effect | None) -> Line:
        return effect(title, before.placement, after, outcome, workload)

    def final_caption() -> Line:
        whole = change.effect(before, after, workload)
        own = change.own_effect(before, after, workload) if workload else whole
        if own.direction is not whole.direction:
            # The news is about other workloads, and "Worse" must not seem to mean this one.
            return effect(title, before.placement, after, change.effect(before, after, None))
        return caption(whole)

    first = caption(change.own_effect(before, after, workload, quick=True) if workload else None)
    return Frame(after.placement, before.placement, first, mode, final_caption=final_caption)
