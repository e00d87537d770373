"""The panel with tabs. A tab's work starts only once it is on show; findings are always sought."""

from collections.abc import Iterator, Sequence
from threading import Event

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widget import Widget

from podgrid_engine.findings.finding import Finding, Severity
from podgrid_engine.render.spans import Line, Span, Tone, span, width_of
from podgrid_engine.session import Session
from podgrid_engine.support.interruption import paced
from podgrid_tui.canvas import Canvas
from podgrid_tui.jobs import Jobs
from podgrid_tui.panels.findings import MOST_SPELT_OUT, SIGNS, FindingList, place_of
from podgrid_tui.panels.steps import StepList
from podgrid_tui.panels.summary import SummaryPanel
from podgrid_tui.panels.why import WhyPanel
from podgrid_tui.text_panel import TextPanel
from podgrid_tui.verdicts import VERDICT_JOBS
from podgrid_tui.workbench import Workbench

# In seconds. A run of edits starts no tool until it has ended.
_PAUSE_BEFORE_RENDERING = 0.6
_LABELS = {
    "summary": "Summary",
    "why": "Why",
    "findings": "Findings",
    "diff": "Changes",
    "odds": "Odds",
    "steps": "Timeline",
}
# The other tabs are named only while they are open.
_MAIN_TABS = ("summary", "why", "findings", "diff")
# The corners, and the rule and the space on each side of the title.
_AROUND_THE_TITLE = 6


class Inspector(Canvas):
    FRAMED = True
    BINDINGS = [
        Binding("right,l", "turn(1)", "tabs", key_display="←→"),
        Binding("left,h", "turn(-1)", show=False),
    ]

    def __init__(self, bench: Workbench, jobs: Jobs, summary: SummaryPanel, why: WhyPanel) -> None:
        super().__init__()
        self._bench, self._jobs, self.summary, self._why = bench, jobs, summary, why
        self.odds, self.diff = TextPanel(), TextPanel()
        self.findings, self.steps = FindingList(), StepList()
        self._tabs: dict[str, Widget] = {
            "summary": summary,
            "why": why,
            "findings": self.findings,
            "diff": self.diff,
            "odds": self.odds,
            "steps": self.steps,
        }
        self.tab = "summary"
        # Whether Why stands in for the Summary only while the user asks about pods and nodes.
        self._is_why_passing = False
        self._tally: Line = ()
        self._seeking = False
        self._workload: str | None = None

    def compose(self) -> ComposeResult:
        for name, widget in self._tabs.items():
            widget.display = name == self.tab
            yield widget

    def show_session(self, *, followed: bool) -> None:
        if not followed:
            # The old count stays in the title meanwhile, so that it does not flicker at each key.
            self.findings.show(None)
            self.summary.show_findings(())
        # A busy cluster would never let a search end, if each change began it anew.
        if not (followed and self._seeking):
            self._seek_findings(replacing=followed)
        self.summary.show(self._workload, followed=followed)
        self._fill()

    def show_workload(self, workload: str | None) -> None:
        if workload != self._workload:
            self._workload = workload
            self.summary.show(workload)
            if self.tab == "odds":
                self._fill()

    def open(self, tab: str, *, focus: bool = True) -> None:
        focus = focus or self.has_focus_within
        self.tab, self._is_why_passing = tab, False
        for name, widget in self._tabs.items():
            widget.display = name == tab
        if focus:
            self.screen.set_focus(self._tabs[tab])
        self.findings.show(self.findings.findings, self._workload)
        if tab == "why":
            self._why.explain_again()
        elif tab == "findings":
            self._jobs.hurry("findings")
        self._label()
        self._fill()

    def turn_to_the_pod(self) -> None:
        """The Summary says nothing of one pod or node, so Why takes its place for now."""
        if self.tab == "summary":
            self.open("why", focus=False)
            self._is_why_passing = True

    def turn_to_the_workload(self) -> None:
        if self._is_why_passing:
            self.open("summary", focus=False)

    def action_turn(self, step: int) -> None:
        names = list(self._tabs)
        self.open(names[(names.index(self.tab) + step) % len(names)])

    def on_click(self, event: events.Click) -> None:
        if tab := self.action_under(event):
            self.open(tab)

    def fit(self) -> None:
        self._label()

    def _fill(self) -> None:
        session, workload = self._bench.session, self._workload
        self._jobs.cancel("tab")
        if self.tab == "steps":
            self.steps.show(self._bench.timeline, session.placement)
        elif self.tab == "diff":
            self._fill_diff(session)
        elif self.tab == "odds" and workload in session.placement.workloads:
            from podgrid_engine.render.prospects import prospects

            self.odds.show(_remark("Placing again and again…"))
            self._jobs.stream(
                "tab",
                lambda _: prospects(session, workload or ""),
                lambda lines: self.odds.show(lines, from_top=False),
            )
        elif self.tab == "odds":
            self.odds.show(_remark("Pick a workload."))

    def _fill_diff(self, session: Session) -> None:
        from podgrid_tui.saving import diff_lines, needs_rendering, plan_of, unproved_lines

        def proved(stop: Event) -> Iterator[list[Line]]:
            if not stop.wait(_PAUSE_BEFORE_RENDERING):
                yield diff_lines(plan_of(session))

        if needs_rendering(session):
            self.diff.show(unproved_lines(session))
            self._jobs.stream("tab", proved, self.diff.show)
            return
        self.diff.show(_remark("Comparing…"))
        self._jobs.run(
            "tab",
            lambda: diff_lines(plan_of(session)) or _remark("No edits yet."),
            self.diff.show,
            patience=0.05,
            failed=lambda error: self.diff.show([[span(str(error), Tone.BAD)]]),
        )

    def _seek_findings(self, *, replacing: bool) -> None:
        """A list that is to be replaced stays until the new one is whole."""
        session, workload = self._bench.session, self._workload

        def seek(stop: Event) -> Iterator[tuple[Sequence[Finding], bool]]:
            from podgrid_engine.findings.run import checking

            found: Sequence[Finding] = []
            for found in checking(session, workload):
                # Tracing a field to its values file or patch is slow only the first time.
                for each in paced(found if len(found) <= MOST_SPELT_OUT else ()):
                    place_of(each)
                if found and not replacing:
                    yield found, False
            yield found, True

        def show(result: tuple[Sequence[Finding], bool]) -> None:
            findings, whole = result
            self._seeking = not whole
            if whole:
                self._tally = _tally(findings)
                self.summary.show_findings(findings)
            self.findings.nodes = session.placement.nodes
            self.findings.show(findings, self._workload)
            self._label()
            if whole and session is not self._bench.session:
                self._seek_findings(replacing=True)

        self._seeking = True
        # Out of sight, they would only slow down the verdicts, which are in view.
        after = () if self.tab == "findings" else VERDICT_JOBS
        self._jobs.stream("findings", seek, show, after=after)

    def _label(self) -> None:
        """Where room is short, the rules between the tabs go first, then the count, then tabs."""
        names = [name for name in self._tabs if name in (*_MAIN_TABS, self.tab)]
        room = self.outer_size.width - _AROUND_THE_TITLE
        titles = [self._title(names, gap, self._tally) for gap in (" │ ", "  ")]
        titles += [self._title(names[:-1][:kept] + names[-1:], "  ") for kept in range(4, -1, -1)]
        self.set_titles(next((each for each in titles if width_of(each) <= room), titles[-1]))

    def _title(self, names: Sequence[str], gap: str, tally: Line = ()) -> Line:
        title = []
        for name in names:
            words = [Span(_LABELS[name], Tone.CURRENT if name == self.tab else Tone.MUTED)]
            if name == "findings":
                words += tally
            title += [Span(gap, Tone.FAINT), *(each._replace(action=name) for each in words)]
        return title[1:]


def _tally(findings: Sequence[Finding]) -> Line:
    severities = {finding.severity for finding in findings}
    worst = next((each for each in Severity if each in severities), None)
    return [Span(f" {len(findings):,}", SIGNS[worst].tone)] if worst else []


def _remark(text: str) -> list[Line]:
    return [[Span(text, Tone.MUTED)]]
