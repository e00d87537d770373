"""What the explorer's keys do. What the first frame can do without is imported on first use."""

from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace
from textual import on
from textual.binding import Binding

from podgrid_engine.model.pod import Pod
from podgrid_engine.model.workload import Workload
from podgrid_engine.render.grid.view import Zoom
from podgrid_engine.render.spans import span
from podgrid_engine.support.errors import InputError
from podgrid_tui.keys import KEYS
from podgrid_tui.line_list import LineList
from podgrid_tui.main_screen import MainScreen
from podgrid_tui.sheets import looks
from podgrid_tui.sheets.help import help_text
from podgrid_tui.sheets.page import Page
from podgrid_tui.sheets.palette import open_palette

if TYPE_CHECKING:
    from podgrid_tui.sheets.what_if import WhatIfMenu


class Explorer(MainScreen):
    BINDINGS = [
        *(key.binding for key in KEYS),
        Binding("escape", "back", show=False),
        Binding("plus,equals_sign", "rules('step(1)')", show=False),
        Binding("minus", "rules('step(-1)')", show=False),
    ]

    def action_back(self) -> None:
        if not self.bench.at_rest:
            self.bench.go_back()
        elif self.alone:
            self.action_enlarge()
        elif self.selection.overlay:
            self.action_overlay()
        else:
            self.workloads.enter()

    async def action_rules(self, action: str) -> None:
        self._restore_panels()
        self.set_focus(self.rules)
        await self.rules.run_action(action)

    def action_undo(self) -> None:
        self.bench.undo()

    def action_redo(self) -> None:
        self.bench.redo()

    def action_reset(self) -> None:
        self.bench.change(
            self.bench.wanted.reset(), "Everything is undone (U redoes it step by step)"
        )

    def action_reroll(self) -> None:
        seed = self.bench.wanted.options.seed + 1
        self.bench.set_options(f"Scheduled again, as with --seed {seed}", seed=seed)

    def action_from_scratch(self) -> None:
        anew = not self.bench.wanted.options.from_scratch
        title = "Scheduled from scratch" if anew else "Scheduled as a rollout"
        self.bench.set_options(title, from_scratch=anew)

    def action_autoscaler(self) -> None:
        """Where the input describes no autoscaler, the first press infers one from node labels."""
        session = self.bench.session
        was_on = session.options.autoscale
        if was_on is None:
            was_on = bool(session.placement.planned or session.placement.empty_zones)
        self.bench.set_options(f"Autoscaler {'off' if was_on else 'on'}", autoscale=not was_on)

    def action_flip(self) -> None:
        self.bench.flip()

    def action_step(self, by: int) -> None:
        step, moments = self.bench.frame.step, self.bench.timeline
        if step is None:
            stages = self.bench.session.placement.stages
            start = stages[-1].events.start if stages else 0
            step = sum(each.index <= start for each in moments) - 1 if by > 0 else len(moments) - 1
        self.bench.step_to(step + by)

    def action_worst(self) -> None:
        if self.bench.frame.mode == "worst case":
            self.bench.go_back()
        elif workload := self._selected():
            self.bench.show_worst(workload.id, self.grid.grid.key)

    def action_what_if(self) -> None:
        self._what_ifs().open()

    def _what_ifs(self) -> "WhatIfMenu":
        from podgrid_tui.plans import plan_entries
        from podgrid_tui.sheets.what_if import WhatIfMenu

        placement, pod = self.bench.session.placement, self.selection.pod
        node = self.selection.node or (pod.node if pod else None)
        workload, key = placement.workloads.get(self.workload or ""), self.grid.grid.key
        return WhatIfMenu(
            self.app, placement, key, node, workload, self.bench.apply, plan_entries(self)
        )

    @on(LineList.Selected, "FindingList")
    def _finding_chosen(self, event: LineList.Selected) -> None:
        from podgrid_tui.advice import offer_fixes

        if event.row.finding.workload in self.placement.workloads:
            self.select(event.row.finding.workload)
        offer_fixes(self, event.row.finding)

    @on(LineList.Selected, "SummaryPanel")
    def _plan_chosen(self, event: LineList.Selected) -> None:
        from podgrid_tui.plans import open_offer

        open_offer(self, event.row.offer)

    def action_goals(self) -> None:
        from podgrid_tui.advice import ask_for_goals

        if workload := self._selected():
            ask_for_goals(self, workload)

    def action_resilience(self) -> None:
        from podgrid_tui.advice import show_resilience

        show_resilience(self)

    def action_save(self) -> None:
        from podgrid_engine.sources.saving import SavePlan
        from podgrid_tui import saving

        session = self.bench.wanted
        renders, job = saving.needs_rendering(session), f"save {id(session)}"
        waiting = Page("Save", lambda width: saving.unproved_lines(session))

        def exported() -> None:
            self._exported = session
            self.show_status()

        def saved(title: str) -> None:
            # Rendering takes a while, and meanwhile the edits must not count as unsaved.
            if renders:
                exported()
            self.follower.reload(title)

        def require_current() -> None:
            if renders and not saving.has_same_edits(self.bench.wanted, session):
                raise InputError("The files have changed meanwhile. Press ctrl+s again")

        def review(plan: SavePlan) -> None:
            if renders:
                waiting.action_cancel()
            try:
                # A plan may take seconds to prove, and the files may have changed meanwhile.
                if saving.has_same_edits(self.bench.wanted, session):
                    saving.review(self.app, plan, saved, exported, require_current)
                else:
                    self.action_save()
            except InputError as error:
                self.complain(error)

        if renders:
            # Its closing comes later, and must not cancel the job of a second attempt.
            self.app.push_screen(waiting, lambda _: self.jobs.cancel(job))
        self.jobs.run(job, lambda: saving.plan_of(session), review, patience=0 if renders else 0.5)

    def action_reload(self) -> None:
        self.follower.reload("Refreshed")

    def action_freeze(self) -> None:
        self.follower.toggle()

    def action_filter(self) -> None:
        self._restore_panels()
        self.workloads.start_filtering()

    def action_tab(self, name: str) -> None:
        if self.alone is not self.inspector:
            self._restore_panels()
        self.inspector.open(name)

    def action_sort(self) -> None:
        self.workloads.switch_order()

    def action_next_pod(self) -> None:
        self.inspector.turn_to_the_pod()
        if pods := self.placement.pods_of(self.workload or ""):
            pod = self.selection.pod
            after = pods.index(pod) + 1 if pod in pods else 0
            self.select(self.workload, pods[after % len(pods)])

    def action_overlay(self) -> None:
        self.ask_about(replace(self.selection, overlay=not self.selection.overlay, node=None))

    def action_zoom(self, by: int) -> None:
        self.grid.look(replace(self.grid.view, zoom=self.grid.grid.zoom.stepped(by)))

    def action_columns(self) -> None:
        looks.choose_columns(self.app, self.placement, self.grid.view, self.grid.look)

    def action_namespace(self) -> None:
        looks.choose_namespace(self.app, self.placement, self.focus_on_namespace)

    def action_jump(self) -> None:
        def go(target: Pod | str) -> None:
            self.set_focus(self.grid)
            node = target.node if isinstance(target, Pod) else target
            if node and not self.grid.grid.find(node) and self.grid.grid.zoom is not Zoom.TOTALS:
                self.grid.look(replace(self.grid.view, fold=False, only_relevant=False))
            if isinstance(target, Pod):
                self.select(target.workload, target)
            else:
                self.grid.point_at((target, None))
                self.ask_about(replace(self.selection, node=target))

        looks.ask_for_name(self.app, self.placement, go)

    def action_enlarge(self) -> None:
        focused = next((each for each in self.panels if each.has_focus_within), None)
        self.show_alone(None if self.alone else focused)

    def _restore_panels(self) -> None:
        if self.alone:
            self.show_alone(None)

    def action_assumptions(self) -> None:
        facts = self.placement.assumptions or ["Nothing: the input says all that placement needs."]
        text = [[span(f"· {fact}")] for fact in facts]
        self.app.push_screen(Page("What podgrid assumed", lambda width: text))

    def action_commands(self) -> None:
        others = [*self._what_ifs().entries(), *looks.view_entries(self.grid.view, self.grid.look)]
        open_palette(self.app, partial(self.call_later, self.run_action), others)

    def action_help(self) -> None:
        self.app.push_screen(Page("Help", help_text))

    def _selected(self) -> Workload | None:
        workload = self.bench.session.placement.workloads.get(self.workload or "")
        if workload is None:
            self.complain("No workload is selected")
        return workload
