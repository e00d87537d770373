"""The selected workload's verdict, what an outage would cost it, and what to do about it."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct
from msgspec.structs import replace
from textual.binding import Binding

from podgrid_engine.analysis.verdicts import Verdict, VerdictLevel, quick_verdict, verdict
from podgrid_engine.cluster.short_names import with_short_names
from podgrid_engine.findings.finding import Finding
from podgrid_engine.model.edits import Edit
from podgrid_engine.model.workload import Workload
from podgrid_engine.render.grid.summary import readiness, without_a_pod
from podgrid_engine.render.spans import Line, Span, Tone, span, wrapped
from podgrid_engine.render.verdicts import mark
from podgrid_engine.session import Session
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.sources.save_limits import why_not_edit
from podgrid_engine.support.errors import InputError
from podgrid_engine.whatif.unseen_volumes import BRIEF_CAVEAT
from podgrid_tui.jobs import Jobs
from podgrid_tui.line_list import LineList
from podgrid_tui.panels.findings import SIGNS
from podgrid_tui.rules.rows import CANNOT_SAVE
from podgrid_tui.workbench import Workbench

# Advice rests on the checks, which the background imports after the first frame.
if TYPE_CHECKING:
    from podgrid_engine.findings.summary import Action, Advice, OutageCost
    from podgrid_engine.planning.advice import PlanOffer

_JOB = "summary"
# In seconds. Enter waits this long for the advice, since the next keys should act on its result.
_PATIENCE = 2.0
_INDENT = "  "


class _Summary(Struct, frozen=True):
    session: Session
    workload: str
    verdict: Verdict | None
    costs: Sequence["OutageCost"] = ()
    # None while it is being sought.
    advice: "Advice | None" = None
    offers: Sequence["PlanOffer"] = ()


class SummaryRow(NamedTuple):
    line: Line
    # Only the first line of an action has it.
    action: "Action | None" = None
    continues_action: bool = False
    offer: "PlanOffer | None" = None

    @property
    def choice(self) -> "Action | PlanOffer | None":
        return self.action or self.offer


class SummaryPanel(LineList[SummaryRow]):
    BINDINGS = [Binding("enter", "select", "try it")]

    def __init__(self, bench: Workbench, jobs: Jobs, offered: Callable[[bool], None]) -> None:
        """`offered` is told whether there is, or may turn out to be, an action to try."""
        super().__init__()
        self._bench, self._jobs, self._offered = bench, jobs, offered
        self._shown: _Summary | None = None
        # Those of the session on show that are complete, by workload.
        self._known: dict[str, _Summary] = {}
        self._findings: Sequence[Finding] = ()

    def show_findings(self, findings: Sequence[Finding]) -> None:
        """Those of the selected workload fill the room that is left."""
        self._findings = findings
        self.fit()

    def show(self, workload: str | None, *, followed: bool = False) -> None:
        session, shown = self._bench.session, self._shown
        self._known = {id_: each for id_, each in self._known.items() if each.session is session}
        if workload is None or workload not in session.placement.workloads:
            self._jobs.cancel(_JOB)
            self._take(None)
        elif known := self._known.get(workload):
            self._jobs.cancel(_JOB)
            self._take(known)
        elif followed and shown and shown.workload == workload:
            # A busy cluster would never let the search end, if each change began it anew.
            if shown.advice is not None:
                self._seek(replace(shown, session=session), in_stages=False)
        else:
            self._take(start := _Summary(session, workload, quick_verdict(session, workload)))
            self._seek(start, in_stages=True)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """The footer offers enter only while there is, or may turn out to be, something to try."""
        shown = self._shown
        return action != "select" or bool(shown and (shown.offers or _may_have_actions(shown)))

    def action_select(self) -> None:
        if self.current and self.current.offer:
            super().action_select()
        else:
            self.try_action()

    def try_action(self) -> None:
        """The action under the cursor, or else the first. It never opens a plan."""
        shown = self._shown
        if shown and shown.advice is None:

            def then(whole: _Summary) -> None:
                self._take(whole)
                self.try_action()

            self._jobs.run(_JOB, lambda: [*_stages(shown)][-1], then, patience=_PATIENCE)
        elif shown and shown.advice and shown.advice.actions and self.current:
            self._bench.apply_fix(shown.session, self.current.action or shown.advice.actions[0])

    def fit(self) -> None:
        rows = self._summary_rows(self.line_width) if self.line_width else []
        chosen = self.current.choice if self.current else None
        same = (at for at, row in enumerate(rows) if chosen and row.choice is chosen)
        self.set_rows(rows, next(same, 0))

    def is_heading(self, row: SummaryRow) -> bool:
        return row.choice is None

    def rows_to_reveal(self, cursor: int) -> range:
        """The whole action. The verdict comes before the first, and with others if it fits."""
        end = cursor + 1
        while end < len(self.rows) and self.rows[end].continues_action:
            end += 1
        is_first = not any(row.choice for row in self.rows[:cursor])
        return range(0 if is_first else min(cursor, max(0, end - self.room.height)), end)

    def action_move(self, rows: int) -> None:
        """It scrolls through what does not fit before it moves to another action."""
        own = range(self.length) if self.cursor is None else self.rows_to_reveal(self.cursor)
        if own.stop > self.top + self.room.height if rows > 0 else own.start < self.top:
            self.show_from(self.top + rows)
        else:
            super().action_move(rows)

    def render_row(self, row: SummaryRow, width: int) -> Line:
        return row.line

    def _seek(self, start: _Summary, *, in_stages: bool) -> None:
        def take(summary: _Summary) -> None:
            self._take(summary)
            if summary.advice is not None and summary.session is not self._bench.session:
                self.show(summary.workload, followed=True)

        self._jobs.stream(
            _JOB, lambda _: _stages(start) if in_stages else [*_stages(start)][-1:], take
        )

    def _take(self, summary: _Summary | None) -> None:
        self._shown, self.top = summary, 0
        if summary and summary.advice is not None:
            self._known[summary.workload] = summary
        self._offered(bool(summary and _may_have_actions(summary)))
        if self.has_focus:
            self.refresh_bindings()
        self.fit()

    def _summary_rows(self, width: int) -> list[SummaryRow]:
        def rows_of(lines: Sequence[Line]) -> list[SummaryRow]:
            return [SummaryRow(part) for line in lines for part in wrapped(line, width)]

        if (summary := self._shown) is None:
            return rows_of(without_a_pod(self._bench.session.placement, None))
        head, *costs = (rows_of([line]) for line in _verdict_lines(summary))
        offered, lack = (found.actions, found.lack) if (found := summary.advice) else ((), "")
        actions = [_action_rows(summary.session, each, width) for each in offered]
        if len(head) + sum(map(len, actions)) > self.room.height:
            actions = [_action_rows(summary.session, _briefly(each), width) for each in offered]
        if lack or (not actions and _may_have_actions(summary)):
            actions = [rows_of([[span(_INDENT + (lack or "Trying changes…"), Tone.MUTED)]])]
        # Where room is short, the actions come before the costs, then the offers, then the gap.
        spare = self.room.height - len(head) - sum(map(len, actions))
        for cost in costs:
            if len(cost) <= spare or not actions:
                head, spare = head + cost, spare - len(cost)
        gap = [SummaryRow([])] * (spare > len(summary.offers))
        rows = [*head, *gap * bool(actions), *(row for each in actions for row in each)]
        for offer in summary.offers:
            # The cursor would rest on it if there is no action, and scroll the verdict away.
            if offered or len(rows) < self.room.height:
                line = [Span(f"{offer.title}…"), Span(f" {offer.reason}", Tone.MUTED)]
                rows.append(SummaryRow(line, offer=offer))
        for each in self._findings:
            if each.is_about(summary.workload):
                text = with_short_names(summary.session.placement.nodes, each.message)
                note = rows_of([[], [SIGNS[each.severity], span(text, Tone.MUTED)]])
                rows += note * (len(rows) + len(note) <= self.room.height)
        return rows


def _stages(start: _Summary) -> Iterator[_Summary]:
    from podgrid_engine.findings.summary import outage_costs

    session, id_ = start.session, start.workload
    judged = _Summary(session, id_, verdict(session, id_), outage_costs(session, id_))
    yield judged
    from podgrid_engine.planning.advice import plan_offers

    yield replace(judged, advice=_advice_to_save(session, id_), offers=plan_offers(session, id_))


def _advice_to_save(session: Session, workload: str) -> "Advice":
    """An edit that the workload's source cannot hold is offered only if no other one helps."""
    from podgrid_engine.planning.advice import advice_with_plans

    passed_over = []

    def apply_if_savable(before: Session, edit: Edit) -> Session:
        if why := why_not_edit(before, edit):
            passed_over.append(edit)
            raise InputError(why)
        return before.apply(edit)

    savable = advice_with_plans(session, workload, apply_if_savable)
    return advice_with_plans(session, workload) if passed_over and not savable.actions else savable


def _may_have_actions(summary: _Summary) -> bool:
    if summary.advice is not None:
        return bool(summary.advice.actions)
    found = summary.verdict
    return bool(found and found.level not in (VerdictLevel.SAFE, VerdictLevel.UNKNOWN))


def _verdict_lines(summary: _Summary) -> list[Line]:
    """The verdict, then each cost that it does not state already."""
    placement, found = summary.session.placement, summary.verdict
    if found is None:
        return _without_a_verdict(placement, placement.workloads[summary.workload])
    if found.provisional:
        return [[Span(f"· {found.reason}", Tone.MUTED)]]
    sign, reason = mark(found.level), found.reason
    lines: list[Line] = []
    for cost in summary.costs:
        text = cost.text
        if reason == f"{cost.share.loss}.":
            reason = text
        else:
            tone = Tone.PLAIN if cost.is_grave else Tone.MUTED
            lines.append([span(_INDENT + with_short_names(placement.nodes, text), tone)])
    level = Span(f"{sign.text} {found.level.capitalize()}. ", sign.tone)
    return [[level, span(with_short_names(placement.nodes, reason), Tone.STRONG)], *lines]


def _without_a_verdict(placement: Placement, workload: Workload) -> list[Line]:
    if not placement.pods_of(workload.id):
        return without_a_pod(placement, workload.id)
    count = readiness(placement, workload.id)
    why = " The Why tab says what holds the others up." * (count.tone is Tone.BAD)
    note = f"{_INDENT}A {workload.kind} like this has no replicas to spread, and so no verdict."
    return [[Span("· "), count, Span(f" pods have a node.{why}")], [span(note, Tone.MUTED)]]


def _briefly(action: "Action") -> "Action":
    """The save screen gives the caveat in full."""
    if not action.caveat:
        return action
    return replace(action, price=action.price.replace(action.caveat, BRIEF_CAVEAT))


def _action_rows(session: Session, action: "Action", width: int) -> list[SummaryRow]:
    title = [span(with_short_names(session.placement.nodes, action.title))]
    first, *more = wrapped(title, width - len(_INDENT), hanging="")
    outcome = [span(action.outcome, mark(action.verdict.level).tone)]
    if why_not_edit(session, action.edit):
        outcome.append(Span(f"; {CANNOT_SAVE}", Tone.WARNING))
    if action.price:
        outcome.append(
            span(f"; {with_short_names(session.placement.nodes, action.price)}", Tone.MUTED)
        )
    more += wrapped(outcome, width - len(_INDENT), hanging="")
    later = (SummaryRow([Span(_INDENT), *line], continues_action=True) for line in more)
    return [SummaryRow(first, action), *later]
