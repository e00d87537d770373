"""The panel with tabs. A tab's work starts only once it is on show; findings are always sought."""

from collections.abc import Iterator, Sequence
from threading import Event

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.style import Style
from textual.widget import Widget

from podgrid.engine.findings.finding import Finding, Severity
from podgrid.engine.grid.prospects import prospects
from podgrid.engine.spans import Line, Span, Tone, span
from podgrid.tui.jobs import Jobs
from podgrid.tui.painting import content_of
from podgrid.tui.panels.findings import SIGNS, FindingList
from podgrid.tui.panels.steps import StepList
from podgrid.tui.text_panel import TextPanel
from podgrid.tui.workbench import Workbench


class Inspector(Vertical):
    BINDINGS = [
        Binding("right,l", "turn(1)", "tabs", key_display="←→"),
        Binding("left,h", "turn(-1)", show=False),
    ]

    def __init__(self, bench: Workbench, jobs: Jobs) -> None:
        super().__init__()
        self._bench, self._jobs = bench, jobs
        self.why, self.odds, self.diff = TextPanel(), TextPanel(), TextPanel()
        self.findings, self.steps = FindingList(), StepList()
        self._tabs: dict[str, Widget] = {
            "why": self.why,
            "findings": self.findings,
            "odds": self.odds,
            "steps": self.steps,
            "diff": self.diff,
        }
        self.tab = "why"
        self._title = Content()
        self._workload: str | None = None

    def compose(self) -> ComposeResult:
        for name, widget in self._tabs.items():
            widget.display = name == self.tab
            yield widget

    def show_session(self) -> None:
        session, workload = self._bench.session, self._workload

        def findings(stop: Event) -> Iterator[Sequence[Finding]]:
            from podgrid.engine.findings.check import checking

            return checking(session, workload)

        self._jobs.stream("findings", findings, self._show_findings)
        # The old count stays in the title meanwhile, so that it does not flicker at each key.
        self.findings.show(None)
        if not self._title:
            self._label()
        self._fill()

    def show_workload(self, workload: str | None) -> None:
        if workload != self._workload:
            self._workload = workload
            if self.tab == "odds":
                self._fill()

    def open(self, tab: str) -> None:
        self.tab = tab
        for name, widget in self._tabs.items():
            widget.display = name == tab
        self.screen.set_focus(self._tabs[tab])
        self.findings.show(self.findings.findings, self._workload)
        self._label()
        self._fill()

    def action_turn(self, step: int) -> None:
        names = list(self._tabs)
        self.open(names[(names.index(self.tab) + step) % len(names)])

    def on_resize(self) -> None:
        self._label()

    def _fill(self) -> None:
        session, workload = self._bench.session, self._workload
        self._jobs.cancel("tab")
        if self.tab == "steps":
            self.steps.show(self._bench.timeline, session.placement.stages)
        elif self.tab == "diff":
            from podgrid.tui.saving import diff_lines, plan_of

            self.diff.show(_remark("Comparing…"))
            self._jobs.run(
                "tab",
                lambda: diff_lines(plan_of(session)) or _remark("No edits yet."),
                self.diff.show,
                patience=0.05,
                failed=lambda error: self.diff.show([[span(str(error), Tone.BAD)]]),
            )
        elif self.tab == "odds" and workload in session.placement.workloads:
            self.odds.show(_remark("Placing again and again…"))
            self._jobs.stream(
                "tab",
                lambda _: prospects(session, workload or ""),
                lambda lines: self.odds.show(lines, from_top=False),
            )
        elif self.tab == "odds":
            self.odds.show(_remark("Pick a workload."))

    def _show_findings(self, findings: Sequence[Finding] | None) -> None:
        self.findings.show(findings, self._workload)
        self._label()

    def _label(self) -> None:
        parts = []
        for name in self._tabs:
            title = content_of([Span(name.capitalize(), Tone.MUTED)])
            if name == self.tab:
                title = Content.styled(name.capitalize(), "bold underline $foreground")
            if name == "findings":
                title += content_of(_tally(self.findings.findings or ()))
            parts.append(title.stylize(Style.from_meta({"@click": f"screen.tab({name!r})"})))
        gap = " │ " if self.app.size.width >= 92 else "  "
        tabs = content_of([Span(gap, Tone.FAINT)]).join(parts)
        # Setting a title repaints the whole panel.
        if not tabs.is_same(self._title):
            self._title = self.border_title = tabs


def _tally(findings: Sequence[Finding]) -> Line:
    severities = {finding.severity for finding in findings}
    worst = next((each for each in Severity if each in severities), None)
    return [Span(f" {len(findings):,}", SIGNS[worst].tone)] if worst else []


def _remark(text: str) -> list[Line]:
    return [[Span(text, Tone.MUTED)]]
