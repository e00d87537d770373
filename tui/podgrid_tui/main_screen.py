"""The panels, and keeping them in step with the session and the selection."""

from msgspec.structs import replace
from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.geometry import Region
from textual.screen import Screen
from textual.widget import Widget

from podgrid_engine.model.edits import Edit
from podgrid_engine.model.pod import Pod
from podgrid_engine.render.grid.layout import Grid
from podgrid_engine.render.grid.legend import Legend, legend_of
from podgrid_engine.render.grid.selection import Selection
from podgrid_engine.render.grid.summary import headline
from podgrid_engine.render.grid.view import GridInput, View
from podgrid_engine.render.spans import Line, Span, Tone, span
from podgrid_engine.render.verdicts import tally_of
from podgrid_engine.session import Session
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.sources.save_limits import why_not_edit
from podgrid_engine.support.text import counted, printable, shortened
from podgrid_tui.apps import AppList, title_with_app
from podgrid_tui.bars import Caption, KeyBar, TitleBar
from podgrid_tui.following import Follower
from podgrid_tui.jobs import Jobs
from podgrid_tui.layout import TWO_COLUMNS, Needs, arranged
from podgrid_tui.line_list import LineList
from podgrid_tui.messages import EditRequested, EditsAtHand, PreviewRequested
from podgrid_tui.panels.grid import GridPanel
from podgrid_tui.panels.inspector import Inspector
from podgrid_tui.panels.summary import SummaryPanel
from podgrid_tui.panels.why import WhyPanel
from podgrid_tui.panels.workloads import Listing, WorkloadsPanel
from podgrid_tui.rules.panel import RulesPanel
from podgrid_tui.sheets.choosing import complain
from podgrid_tui.verdicts import VerdictBoard, first_of_interest
from podgrid_tui.workbench import Workbench

# The rows of the title, of the keys, and the fewest that the caption gets.
_TITLE_ROWS, _KEY_ROWS, _CAPTION_ROWS = 1, 1, 2
# The caption of a what-if may take one row in so many.
_ROWS_PER_CAPTION_ROW = 3
# In columns. A grid with more nodes than fit at this width takes all the room that it can get.
_NARROWEST_NODE = 8


class MainScreen(Screen[None]):
    AUTO_FOCUS = "WorkloadsPanel LineList"
    ALLOW_SELECT = False
    # The panels cover it.
    BLANK = True

    # The session whose edits were last written as patches.
    _exported: Session | None = None

    def __init__(
        self, apps: AppList, session: Session, first: Pod | str | None, jobs: Jobs
    ) -> None:
        super().__init__()
        self.jobs, request = jobs, apps.request
        hint = request.demo.hint if request.demo else ""
        app, placement = session.loaded.inventory.app, session.placement
        is_empty = not (placement.workloads or placement.refusals)
        if is_empty and app and len(apps.found) > 1 and not (app.errors or app.unchecked):
            hint = "This app has no workloads. ctrl+o opens another."
        elif session.base and not (placement.refusals or (app and app.errors)):
            hint = printable(f"These are the changes since {session.base.name}. b flips.")
        self.bench = Workbench(session, hint, jobs, self)
        self.follower = Follower(apps, self.bench, jobs, self.show_status, self.complain)
        self.namespace = request.sources.namespace
        # With no source, a repository's settings may name the folder to search.
        self._searched = bool(request.sources.searched) or not request.sources.has_files
        self.selection = (
            Selection(first.workload, first) if isinstance(first, Pod) else Selection(first)
        )
        self.legend: Legend = {}
        self._replaying = False
        # The workload that was selected when the frame came.
        self._frame_workload: str | None = None
        self._title_bar, self._caption = TitleBar(), Caption(id="caption")
        self.workloads, self.grid = WorkloadsPanel(), GridPanel()
        self.rules = RulesPanel(jobs, self.bench.tried)
        self._why = WhyPanel(jobs, self._shade)
        summary = SummaryPanel(self.bench, jobs, self.workloads.offer_advice)
        self.inspector = Inspector(self.bench, jobs, summary, self._why)
        self.verdicts = VerdictBoard(session, jobs, self._show_verdicts)
        self.panels: tuple[Widget, ...] = (self.workloads, self.grid, self.rules, self.inspector)
        # The panel that has been enlarged to hide the others.
        self.alone: Widget | None = None
        # What the panels were last arranged for: the size, and the most rules that have been seen.
        self._arranged_for: object = None
        self._most_rules = 0
        self._headline: tuple[list[str], Line] = [""], ()
        if len(apps.found) > 1:
            self._bindings.key_to_bindings["ctrl+o"] = [Binding("ctrl+o", "app.apps", "apps")]

    def compose(self) -> ComposeResult:
        yield self._title_bar
        yield self._caption
        yield from self.panels
        yield KeyBar()

    def on_mount(self) -> None:
        self.show_session()
        self.follower.start()

    def on_screen_resume(self, event: events.ScreenResume) -> None:
        """Its widgets got their styles as they were mounted, and need not get them again."""
        event.refresh_styles = False

    def on_resize(self) -> None:
        self._arrange()

    @property
    def focus_chain(self) -> list[Widget]:
        """In the same order whichever way the panels are arranged."""
        chain = super().focus_chain
        return [each for own in self.panels for each in chain if own in each.ancestors_with_self]

    def show_alone(self, panel: Widget | None) -> None:
        self.alone = panel
        self._arrange()

    @property
    def placement(self) -> Placement:
        """As the grid shows it."""
        return self.bench.frame.placement

    @property
    def workload(self) -> str | None:
        return self.selection.workload

    @property
    def has_unsaved_edits(self) -> bool:
        session, exported = self.bench.wanted, self._exported
        return bool(session.edited) and not (exported and exported.edits == session.edits)

    def show_session(self, *, followed: bool = False) -> None:
        """`followed` if the cluster has changed, and not the user."""
        self.verdicts.judge(self.bench.session, self.workload, followed=followed)
        self.show_frame()
        self._show_rules()
        self.inspector.show_session(followed=followed)

    def show_frame(self) -> None:
        frame, workloads = self.bench.frame, self.placement.workloads
        if self.legend.keys() != workloads.keys():
            self.legend = legend_of(workloads.values(), self.namespace)
        selection = self.selection
        if not any(
            self.workload in each for each in (workloads, self.bench.session.placement.workloads)
        ):
            selection = replace(selection, workload=next(iter(self.legend), None))
        if frame.step is None:
            if self._replaying:
                selection = replace(selection, pod=None)
            self.selection = selection.carried_to(self.placement)
        else:
            pod = self.bench.timeline[frame.step].pod if frame.step >= 0 else None
            self.selection = selection.replaying(self.placement, pod)
            self.inspector.steps.point_at(frame.step)
        self._replaying, self._frame_workload = frame.step is not None, self.workload
        self.show_caption(frame.caption)
        self.show_status()
        self._show_selection()

    def show_caption(self, caption: Line) -> None:
        self._caption.show(caption)
        # Later, since the panels get their content after the caption does.
        self.call_later(self._arrange)

    def show_status(self) -> None:
        session, follower = self.bench.session, self.follower
        edits, what_ifs, options = len(session.edits), len(session.what_ifs), session.options
        refused = len(session.cluster.refusals)
        rolling = not session.base and len(session.placement.stages) > what_ifs
        inventory = session.loaded.inventory
        problems = (inventory.app.errors, inventory.app.unchecked) if inventory.app else ((), ())
        broken, unchecked = map(len, problems)
        caveats = (
            f"{broken:,} broken" * bool(broken),
            f"{unchecked:,} unchecked" * bool(unchecked),
        )
        caveat = ", ".join(filter(None, caveats)) or "caveats" * bool(inventory.assumptions)
        is_unsaved = not (self._exported and self._exported.edits == session.edits)
        state, state_tone = ("not saved", Tone.WARNING) if is_unsaved else ("saved", Tone.GOOD)
        parts = (
            ("out of date", Tone.BAD)
            if follower.troubled
            else (shortened(follower.status, 40), Tone.MUTED),
            (caveat and f"{caveat}: press i", Tone.BAD if broken else Tone.WARNING),
            (f"{refused:,} refused" * bool(refused), Tone.BAD),
            ("frozen" * follower.frozen, Tone.ACCENT),
            (f"{counted(edits, 'edit')}, {state}" * bool(session.edited), state_tone),
            (counted(what_ifs, "what-if") * bool(what_ifs), Tone.PLAIN),
            (f"against {shortened(session.base.name, 24)}" if session.base else "", Tone.ACCENT),
            ("from scratch" if options.from_scratch else "as a rollout" * rolling, Tone.PLAIN),
            ("no autoscaler" * (options.autoscale is False), Tone.PLAIN),
            (self.bench.frame.mode, Tone.ACCENT),
        )
        spans = [s for text, tone in parts if text for s in (Span(" · "), span(text, tone))]
        title, *facts = headline(self.placement)
        if inventory.app and self._searched:
            title = title_with_app(title, inventory.app)
        self._headline = [title, *facts], spans[1:]
        self._show_title()
        if follower.troubled:
            self.show_caption([span(follower.status, Tone.BAD)])

    def complain(self, reason: Exception | str) -> None:
        complain(self.app, reason)

    def select(self, workload: str | None, pod: Pod | None = None) -> None:
        changed = workload != self.workload
        self.selection = self.selection.of(self.placement, workload, pod)
        self._show_selection()
        if changed:
            self._show_rules()

    def ask_about(self, selection: Selection) -> None:
        """Another pod or node, with the same workload standing out."""
        self.selection = selection
        self._why.explain(self.placement, selection)
        self.inspector.turn_to_the_pod()

    def focus_on_namespace(self, namespace: str) -> None:
        self.namespace = namespace
        self.legend = legend_of(self.placement.workloads.values(), namespace)
        self.select(first_of_interest(self.bench.session, namespace))

    @on(WorkloadsPanel.Picked)
    def _workload_picked(self, event: WorkloadsPanel.Picked) -> None:
        if event.workload != self.workload:
            self.inspector.turn_to_the_workload()
            self.select(event.workload)

    @on(WorkloadsPanel.TryRequested)
    def _try_the_best_action(self) -> None:
        """An action that is out of sight is shown first."""
        if self.inspector.tab == "summary" and not self.alone:
            self.inspector.summary.try_action()
        else:
            self.show_alone(None)
            self.inspector.open("summary", focus=False)

    @on(GridPanel.Pointed)
    def _spot_pointed(self, event: GridPanel.Pointed) -> None:
        pod = event.spot.pod
        if pod and event.chosen:
            self.select(pod.workload, pod)
            self.inspector.turn_to_the_pod()
        else:
            self.ask_about(self.selection.passing_over(event.spot))

    @on(LineList.Highlighted, "FindingList")
    def _finding_highlighted(self, event: LineList.Highlighted) -> None:
        if event.row.finding.workload in self.placement.workloads:
            self.select(event.row.finding.workload)

    @on(LineList.Highlighted, "StepList")
    @on(LineList.Selected, "StepList")
    def _step_highlighted(self, event: LineList.Highlighted) -> None:
        self.bench.step_to(event.row.step)

    def on_edit_requested(self, event: EditRequested) -> None:
        self.bench.apply(event.edit)
        if why := why_not_edit(self.bench.wanted, event.edit):
            self.complain(f"This edit cannot be saved. {why}")

    def on_edits_at_hand(self, event: EditsAtHand) -> None:
        self.bench.place_ahead(event.session, event.edits, soon=event.is_repeating)

    def on_preview_requested(self, event: PreviewRequested) -> None:
        self.bench.preview(event.edit)

    def _show_verdicts(self) -> None:
        self._show_list()
        self._show_title()

    def _show_title(self) -> None:
        more = [Span("judging…  ", Tone.MUTED)] * self.verdicts.is_judging
        self._title_bar.show(*self._headline, [*more, *tally_of(self.verdicts.counts)])

    def _show_list(self) -> None:
        placement, judged = self.placement, self.bench.session.placement
        listing = Listing(placement, self.legend, self.verdicts.standings, judged, self.namespace)
        selected = self.workload if self.workload in placement.workloads else None
        self.workloads.show(listing, selected)

    def _show_rules(self) -> None:
        self.rules.show(self.bench.session, self.workload)
        self._most_rules = max(self._most_rules, len(self.rules.rows))
        self._arrange()

    def _arrange(self) -> None:
        """Panels only grow with their content, so they keep still while the cursor moves."""
        width, height = self.app.size
        placement = self.bench.session.placement
        sizes = (len(placement.nodes), len(placement.workloads), self._most_rules)
        caption_rows = self._caption_rows(width, height)
        if self._arranged_for == (wanted := (width, height, self.alone, sizes, caption_rows)):
            return
        self._arranged_for = wanted
        self._caption.styles.height, above = caption_rows, _TITLE_ROWS + caption_rows

        def grid_rows(width: int, most: int) -> int:
            if len(placement.nodes) > width * most // _NARROWEST_NODE:
                return most
            # The last row holds the pods that have no node.
            return Grid(GridInput(placement, self.legend), View(), width, most - 1).height + 1

        # In two columns, the grid has a margin on its left.
        self.grid.styles.padding = (1, 1, 1, 1 + (width >= TWO_COLUMNS))
        room = Region(0, above, width, max(1, height - above - _KEY_ROWS))
        regions = arranged(room, Needs(self.workloads.most_rows, self._most_rules, grid_rows))
        for panel, region in zip(self.panels, regions, strict=True):
            panel.display = self.alone in (None, panel)
            styles, (x, y, columns, rows) = panel.styles, room if self.alone is panel else region
            styles.offset, styles.width, styles.height = (x, y), columns, rows

    def _caption_rows(self, width: int, height: int) -> int:
        """The caption is the answer to a what-if, so only then may it move the panels."""
        steps = self.bench.session.steps
        if not steps or isinstance(steps[-1], Edit):
            return _CAPTION_ROWS
        return max(_CAPTION_ROWS, self._caption.rows_needed(width, height // _ROWS_PER_CAPTION_ROW))

    def _shade(self) -> None:
        self.grid.show(replace(self.grid.subject, overlay=self._why.shading))

    def _show_selection(self) -> None:
        placement, earlier = self.placement, self.bench.frame.earlier
        selected = self.workload if self.workload in placement.workloads else None
        subject = GridInput(
            placement,
            self.legend,
            earlier,
            selected,
            overlay=self._why.shading,
            only_own_moves=self.workload != self._frame_workload,
        )
        self._show_list()
        self.grid.show(subject, self.selection.targets(placement))
        self.inspector.show_workload(selected)
        self._why.explain(placement, self.selection)
