"""Meets goals one after another, and keeps the edits that are proved to meet them all."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.analysis.verdicts.crowding import Share, shares
from podgrid_engine.findings.checks.spread_by_luck import SpreadByLuck
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.findings.evidence.pending import stuck_of
from podgrid_engine.findings.finding import Finding, Severity
from podgrid_engine.findings.fixes.outcome import describe
from podgrid_engine.findings.fixes.pacing import gets_stuck, with_pace
from podgrid_engine.findings.fixes.proof import new_errors
from podgrid_engine.findings.goals.goal import Goal
from podgrid_engine.findings.goals.survival import Survive
from podgrid_engine.model.edits import Edit
from podgrid_engine.model.labels import HOSTNAME
from podgrid_engine.model.refusal import RefusedError
from podgrid_engine.session import Session
from podgrid_engine.simulation.summaries import obstacle
from podgrid_engine.simulation.unknown_nodes import why_nodes_are_unknown
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.lazy import lazy
from podgrid_engine.support.text import listed, uncapitalised
from podgrid_engine.whatif.proof import (
    Aim,
    Fix,
    Suggestion,
    Trial,
    from_scratch,
    newly_stuck,
    prove,
)
from podgrid_engine.whatif.unseen_volumes import WHAT_DIFF_SAYS, has_unseen_volumes

_MOST_ALTERNATIVES = 3


class GoalAnswer(Struct, frozen=True):
    # Each meets all the goals. The best comes first.
    fixes: Sequence[Fix]
    verdict: str
    # Whether the goals are met as things are.
    met: bool = False


def propose(session: Session, workload_id: str, goals: Iterable[Goal]) -> GoalAnswer:
    if workload_id not in session.cluster.workloads:
        raise InputError(f"There is no workload {workload_id}")
    # What parts replicas over zones parts them over nodes too.
    ordered = sorted(
        set(goals), key=lambda goal: (goal.rank >= 0, goal.key == HOSTNAME, goal.rank, goal.title)
    )
    if not ordered:
        return GoalAnswer((), "Pick a goal.")
    return _Goals(session, workload_id, ordered).answer()


class _Goals(Aim):
    """Every goal holds for one workload. It also searches for the edits that bring that about."""

    def __init__(self, session: Session, workload_id: str, goals: Sequence[Goal]) -> None:
        super().__init__(session)
        self._id = workload_id
        self._goals = goals
        self._start = self._context(session)
        # Why the first edit that failed did.
        self._setback = ""

    def answer(self) -> GoalAnswer:
        start, workload = self._start, self._start.cluster.workloads[self._id]
        if reason := why_nodes_are_unknown(self.session.placement, self._id):
            return GoalAnswer((), f"Unknown: {reason}.")
        if proofs := self._proofs(start):
            is_unseen = has_unseen_volumes(self.session.placement, self._id)
            given = ", if its volumes were made under these rules" * is_unseen
            return self._already_met(f"Already met: {'; '.join(proofs)}{given}.")
        unmet = (goal for goal in self._goals if not goal.proof(start, workload))
        if lacks := list(dict.fromkeys(filter(None, (g.lack(start, workload) for g in unmet)))):
            return GoalAnswer((), " ".join(lacks))
        found = self._extend(self.session, start, (), self._goals)
        if fixes := list(islice(found, _MOST_ALTERNATIVES)):
            if any(each.caveat for each in fixes):
                unproved = "podgrid has not seen where its volumes are, if it runs already"
                return GoalAnswer(
                    fixes, f"Proved only for a new deployment: {unproved}. {WHAT_DIFF_SAYS}"
                )
            return GoalAnswer(
                fixes, "Proved on these nodes, for every choice that the scheduler has."
            )
        if not self._setback and (stuck := stuck_of(start, workload)):
            return GoalAnswer(
                (), f"{stuck.pending_phrase} as it is, so nothing holds until that is mended."
            )
        unreachable = f"No rule that podgrid can write into this {workload.kind} guarantees that."
        return GoalAnswer((), self._setback or unreachable)

    def _already_met(self, text: str) -> GoalAnswer:
        """One surviving replica meets a goal, but whoever asks for that wants an even spread."""
        goal = next((each for each in self._goals if isinstance(each, Survive)), None)
        if not goal or not (share := self._exposure(self.session, goal)):
            return GoalAnswer((), text, met=True)
        text += f" It is exposed all the same: {uncapitalised(share.loss)}."
        for step in filter(None, goal.steps(self._start, self._start.cluster.workloads[self._id])):
            fix = self._fix([with_pace(self.session, self._id, step)])
            if fix and not self._exposure(self.session.apply(fix.edit), goal):
                return GoalAnswer([fix], text, met=True)
        return GoalAnswer((), text, met=True)

    def _exposure(self, session: Session, goal: Goal) -> Share | None:
        found = shares(session.placement, session.placement.workloads[self._id])
        own = (each for each in found if (each.key == HOSTNAME) == (goal.key == HOSTNAME))
        return next((each for each in own if each.is_exposed), None)

    def _extend(
        self,
        session: Session,
        context: CheckContext,
        taken: Sequence[Suggestion],
        goals: Sequence[Goal],
    ) -> Iterator[Fix]:
        if not goals:
            if fix := self._fix(taken):
                yield self._without_luck(session, taken) or fix
            return
        goal, workload = goals[0], context.cluster.workloads[self._id]
        if goal.proof(context, workload):
            yield from self._extend(session, context, taken, goals[1:])
            return
        for plain in filter(None, goal.steps(context, workload)):
            if not plain.edit.changes:
                continue
            step = with_pace(session, self._id, plain)
            try:
                edited = session.apply(step.edit)
            except RefusedError:
                continue
            after = self._context(edited)
            if self._is_placed(after, step) and goal.proof(
                after, after.cluster.workloads[self._id]
            ):
                yield from self._extend(edited, after, (*taken, step), goals[1:])

    def baseline(self, suggestion: Suggestion) -> Session:
        return self._start.session

    def is_met(self, trial: Trial) -> bool:
        return bool(self._proofs(CheckContext(trial.after, [self._id])))

    def is_harmed(self, trial: Trial) -> bool:
        title = uncapitalised(trial.suggestion.title)
        if errors := new_errors(trial.before, trial.after, trial.suggestion.edit):
            self._setback = self._setback or f"If you {title}: {errors[0].removesuffix('.')}."
        return bool(errors) or not self._rolls_out(trial.rolled, title)

    def _fix(self, taken: Sequence[Suggestion]) -> Fix | None:
        """The edits are proved as one, since a later rule may undo what an earlier one achieved."""
        title = listed((each.title for each in taken), most=len(taken))
        changes = tuple(change for each in taken for change in each.edit.changes)
        edit = Edit(f"{self._start.cluster.workloads[self._id].title}: {title}", changes)
        if not taken or not (
            trial := prove(Suggestion(title[0].upper() + title[1:], (edit,)), self)
        ):
            return None
        before, after = (CheckContext(each, [self._id]) for each in (self.session, trial.after))
        outcome = [*self._proofs(after), *describe(self._id, before, after, trial.rolled)]
        return trial.fix("; ".join(outcome))

    def _without_luck(self, session: Session, taken: Sequence[Suggestion]) -> Fix | None:
        """The same edits and one more, if they would newly leave another spread to luck."""
        new = [each for each in self._luck(session) if each.subject not in self._lucky_already]
        for plain in filter(None, (step for finding in new for step in finding.suggest())):
            step = with_pace(session, self._id, plain)
            try:
                edited = session.apply(step.edit)
            except RefusedError:
                continue
            if not (gets_stuck(session, edited, self._id) or self._luck(edited)):
                step = replace(step, title=step.title[0].lower() + step.title[1:])
                if fix := self._fix((*taken, step)):
                    return fix
        return None

    @lazy
    def _lucky_already(self) -> set[object]:
        return {each.subject for each in self._luck(self.session)}

    def _luck(self, session: Session) -> list[Finding]:
        found = SpreadByLuck().check(CheckContext(session, [self._id]))
        return [each for each in found if each.severity is Severity.WARNING]

    def _rolls_out(self, session: Session, title: str) -> bool:
        """Rules that suit new pods may strand running ones, such as those tied to a volume."""
        stuck = newly_stuck(self.session, session)
        if stuck and not self._setback:
            pod = next(each for each in session.placement.unplaced if each.workload in stuck)
            self._setback = (
                f"If you {title}, the rollout leaves {pod.name} Pending ({obstacle(pod)}). "
                "The rule would hold only for pods that are created anew."
            )
        return not stuck

    def _proofs(self, context: CheckContext) -> list[str]:
        workload = context.cluster.workloads[self._id]
        proofs = [goal.proof(context, workload) for goal in self._goals]
        return (
            list(dict.fromkeys(proofs)) if all(proofs) and not stuck_of(context, workload) else []
        )

    def _is_placed(self, context: CheckContext, step: Suggestion) -> bool:
        stuck = stuck_of(context, context.cluster.workloads[self._id])
        if stuck and stuck.failures and not self._setback:
            # The node to make room on is one that the new rules allow.
            allowed = stuck.passing(
                each for each in stuck.failures if each.plugin == "PodTopologySpread"
            )
            position = stuck.closest(allowed if allowed.any() else context.nodes.all)
            self._setback = (
                f"The cluster lacks room: if you {step.title}, {stuck.pending_phrase.lower()} "
                f"({context.nodes[position].name}: {stuck.details(position)})."
            )
        return stuck is None

    def _context(self, session: Session) -> CheckContext:
        return CheckContext(from_scratch(session), [self._id])
