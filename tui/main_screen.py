"""The panels, and keeping them in step with the session and the selection."""

from dataclasses import replace

from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.screen import Screen

from podgrid.engine.explain.explanation import Explanation
from podgrid.engine.explain.levels import explain_levels, report_levels
from podgrid.engine.explain.pod_lookup import telling_pod
from podgrid.engine.grid.legend import Legend, legend_of
from podgrid.engine.grid.node_report import node_report
from podgrid.engine.grid.summary import headline
from podgrid.engine.grid.view import Subject
from podgrid.engine.model.pod import Pod
from podgrid.engine.placement.placement import Placement
from podgrid.engine.session import Session
from podgrid.engine.spans import Line, Span, Tone, span
from podgrid.engine.text import counted, shortened
from podgrid.request import Request
from podgrid.tui.bars import Caption, KeyBar, TitleBar
from podgrid.tui.following import Follower
from podgrid.tui.jobs import Jobs
from podgrid.tui.line_list import LineList
from podgrid.tui.messages import EditRequested, PreviewRequested
from podgrid.tui.panels.grid import GridPanel
from podgrid.tui.panels.inspector import Inspector
from podgrid.tui.panels.workloads import WorkloadsPanel
from podgrid.tui.rules.panel import RulesPanel
from podgrid.tui.sheets.choosing import complain
from podgrid.tui.workbench import Workbench

# Up to this many nodes, an explanation is quick enough to wait for.
_SMALL_CLUSTER = 100


class MainScreen(Screen[None]):
    VERTICAL_BREAKPOINTS = [(0, "-short"), (40, "-tall")]
    AUTO_FOCUS = "WorkloadsPanel LineList"
    ALLOW_SELECT = False

    def __init__(
        self, request: Request, session: Session, first: Pod | str | None, jobs: Jobs
    ) -> None:
        super().__init__()
        self.jobs = jobs
        self.bench = Workbench(session, request.demo.hint if request.demo else "", jobs, self)
        self.follower = Follower(request, self.bench, jobs, self.show_status)
        self.namespace = request.sources.namespace
        # The selection. The pod may be of another workload; a node is selected only in its stead.
        self.workload = first.workload if isinstance(first, Pod) else first
        self.pod = first if isinstance(first, Pod) else None
        self.node: str | None = None
        self.overlay = False
        self.legend: Legend = {}
        self._title_bar, self._caption = TitleBar(), Caption(id="caption")
        self.workloads, self.grid, self.rules = WorkloadsPanel(), GridPanel(), RulesPanel()
        self.inspector = Inspector(self.bench, jobs)
        self._shading: Explanation | None = None

    def compose(self) -> ComposeResult:
        yield self._title_bar
        yield self._caption
        with Horizontal(id="upper"):
            yield self.workloads
            yield self.grid
        with Horizontal(id="lower"):
            yield self.rules
            yield self.inspector
        yield KeyBar()

    def on_mount(self) -> None:
        self.show_session()
        self.follower.start()

    @property
    def placement(self) -> Placement:
        """As the grid shows it."""
        return self.bench.frame.placement

    def show_session(self) -> None:
        self.show_frame()
        self.rules.show(self.bench.session, self.workload)
        self.inspector.show_session()

    def show_frame(self) -> None:
        frame, workloads = self.bench.frame, self.placement.workloads
        if self.legend.keys() != workloads.keys():
            self.legend = legend_of(workloads.values(), self.namespace)
        if (
            self.workload not in workloads
            and self.workload not in self.bench.session.placement.workloads
        ):
            self.workload = next(iter(self.legend), None)
        self.pod = self._pod_in_frame()
        self.node = self.node if self.node in self.placement.nodes.position else None
        if frame.step is not None:
            self.inspector.steps.point_at(frame.step)
        self.show_caption(frame.caption)
        self.show_status()
        self._show_selection()

    def show_caption(self, caption: Line) -> None:
        self._caption.show(caption)

    def show_status(self) -> None:
        session, follower = self.bench.session, self.follower
        edits, what_ifs, options = len(session.edits), len(session.what_ifs), session.options
        refused = len(session.cluster.refusals)
        rolling = len(session.placement.stages) > what_ifs
        parts = (
            ("out of date", Tone.BAD)
            if follower.troubled
            else (shortened(follower.status, 40), Tone.MUTED),
            ("caveats: press i" * bool(session.loaded.inventory.assumptions), Tone.WARNING),
            (f"{refused:,} refused" * bool(refused), Tone.BAD),
            ("frozen" * follower.frozen, Tone.ACCENT),
            (f"{counted(edits, 'edit')}, not saved" * bool(session.edited), Tone.WARNING),
            (counted(what_ifs, "what-if") * bool(what_ifs), Tone.PLAIN),
            ("from scratch" if options.from_scratch else "rollout" * rolling, Tone.PLAIN),
            ("no autoscaler" * (options.autoscale is False), Tone.PLAIN),
            (self.bench.frame.mode, Tone.ACCENT),
        )
        spans = [s for text, tone in parts if text for s in (Span(" · "), span(text, tone))]
        self._title_bar.show(span(headline(self.placement)).text, spans[1:])
        if follower.troubled:
            self.show_caption([span(follower.status, Tone.BAD)])

    def complain(self, reason: Exception | str) -> None:
        complain(self.app, reason)

    def select(self, workload: str | None, pod: Pod | None = None) -> None:
        changed, self.workload, self.node = workload != self.workload, workload, None
        self.pod = pod or (telling_pod(self.placement, workload) if workload else None)
        self._show_selection()
        if changed:
            self.rules.show(self.bench.session, workload)

    def focus_on_namespace(self, namespace: str) -> None:
        self.namespace = namespace
        self.legend = legend_of(self.placement.workloads.values(), namespace)
        self.select(next(iter(self.legend), None))

    @on(WorkloadsPanel.Picked)
    def _workload_picked(self, event: WorkloadsPanel.Picked) -> None:
        if event.workload != self.workload:
            self.select(event.workload)

    @on(GridPanel.Pointed)
    def _spot_pointed(self, event: GridPanel.Pointed) -> None:
        pod = event.spot.pod
        if pod and event.chosen:
            self.select(pod.workload, pod)
            return
        # While the overlay is on, it keeps its pod, and the cursor asks about nodes.
        if pod and not self.overlay:
            self.pod, self.node = pod, None
        else:
            self.node = event.spot.node
        self.explain()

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

    def on_preview_requested(self, event: PreviewRequested) -> None:
        self.bench.preview(event.edit)

    def explain(self) -> None:
        placement, pod, why = self.placement, self.pod, self.inspector.why
        if self.node:
            why.show(node_report(placement, self.node, self._shading if self.overlay else None))
        if pod is None or (self.node and not self.overlay):
            self.jobs.cancel("why")
            if not self.node:
                why.show(_without_a_pod(placement, self.workload))
            self._shade(None)
            return
        width, shades = (
            max(why.content_region.width - 1, self.app.size.width // 2 - 4),
            self.overlay,
        )

        def work() -> tuple[list[Line], Explanation | None]:
            levels = explain_levels(placement, pod)
            return report_levels(levels, width), levels.whole if shades else None

        def done(result: tuple[list[Line], Explanation | None]) -> None:
            lines, shading = result
            why.show(node_report(placement, self.node, shading) if self.node else lines)
            self._shade(shading)

        patience = 0.05 if len(placement.nodes) <= _SMALL_CLUSTER else 0
        self.jobs.run("why", work, done, patience=patience)

    def _shade(self, shading: Explanation | None) -> None:
        if shading is not self._shading:
            self._shading = shading
            self.grid.show(replace(self.grid.grid.subject, overlay=shading))

    def _show_selection(self) -> None:
        frame, pod = self.bench.frame, self.pod
        selected = self.workload if self.workload in frame.placement.workloads else None
        self.workloads.show(frame.placement, self.legend, selected)
        self.grid.show(
            Subject(frame.placement, self.legend, frame.earlier, selected, overlay=self._shading)
        )
        if self.node:
            self.grid.point_at(self.node, None)
        elif pod:
            if not pod.node and (others := frame.placement.placed(pod.workload)):
                # The tray is always in view, so scroll to the pods that have a node.
                self.grid.point_at(others[0].node, others[0].key)
            self.grid.point_at(pod.node, pod.key)
        self.inspector.show_workload(selected)
        self.explain()

    def _pod_in_frame(self) -> Pod | None:
        """In a replay, the pod of the step; else the same as before, unless another is stuck."""
        frame, was = self.bench.frame, self.pod
        if frame.step is not None and frame.step >= 0:
            was = self.bench.timeline[frame.step].pod or was
        same = (
            [p for p in frame.placement.pods_of(was.workload) if p.name == was.name] if was else []
        )
        telling = telling_pod(frame.placement, self.workload) if self.workload else None
        if same and frame.step is not None:
            self.node = None
            return same[0]
        stuck = telling and not telling.is_placed and same and same[0].is_placed
        return same[0] if same and not stuck else telling


def _without_a_pod(placement: Placement, workload: str | None) -> list[Line]:
    if why := placement.unmade.get(workload or ""):
        return [[Span("It cannot make its pods: ", Tone.BAD), span(why)]]
    if placement.refusals:
        return [
            [
                Span("Refused ", Tone.BAD),
                span(f"{each.document.key}: ", Tone.STRONG),
                span(each.message),
            ]
            for each in placement.refusals
        ]
    return [
        [
            Span(
                "No pods: it is scaled to zero, finished, or between runs."
                if workload
                else "No workload.",
                Tone.MUTED,
            )
        ]
    ]
