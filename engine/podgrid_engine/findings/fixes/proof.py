"""A suggestion becomes a fix when placing again with it cures the finding and breaks nothing."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, suppress
from functools import partial
from itertools import takewhile

from podgrid_engine.editing.one_key import Apply
from podgrid_engine.explain.explanation import explain
from podgrid_engine.explain.remedy import NetAdmission
from podgrid_engine.findings.check import MISTAKE, all_checks
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.findings.evidence.pending import PendingWorkload, stuck_of
from podgrid_engine.findings.evidence.refusals import refused_objects
from podgrid_engine.findings.finding import PENDING, Finding, Severity
from podgrid_engine.findings.fixes.capacity import more_room
from podgrid_engine.findings.fixes.outcome import describe
from podgrid_engine.findings.fixes.pacing import with_pace
from podgrid_engine.model.edits import Edit
from podgrid_engine.session import Session
from podgrid_engine.simulation.old_templates import roll_peers
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.simulation.summaries import old_pods
from podgrid_engine.support import shortcuts
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.interruption import paced
from podgrid_engine.support.lazy import lazy
from podgrid_engine.support.text import counted, listed
from podgrid_engine.whatif.pods import ChangePods
from podgrid_engine.whatif.proof import (
    Aim,
    Fix,
    Intent,
    Suggestion,
    Trial,
    from_scratch,
    how_to_run,
    newly_stuck,
    prove,
)


def proven_fixes(session: Session, finding: Finding, apply: Apply = Session.apply) -> list[Fix]:
    """The best first. `apply` is how the caller would take an edit."""
    with closing(Cure(session, finding)) as cure:
        return list(cure.ranked(apply))


def _by_hand(suggestion: Suggestion) -> str:
    """Where the user makes a change that is no edit."""
    if any(isinstance(each, ChangePods) for each in suggestion.steps):
        return "podgrid cannot write this, so change it where the pod is defined"
    return "" if suggestion.edit.changes else "you do this in the cluster, not in a file"


def new_errors(
    before: Session,
    after: Session,
    edit: Edit,
    displaces: bool = False,
    doomed: Collection[str] = (),
) -> list[str]:
    """The messages of the errors that an edit brings about, or uncovers in a refused object.

    `doomed` are the ids of workloads whose pods would get stuck whatever the edit is.
    """
    was, now = before.placement, after.placement
    stuck = [] if displaces else [id_ for id_ in newly_stuck(before, after) if id_ not in doomed]
    edited = _edited_workloads(before, after, edit)
    # Other workloads' selectors may rely on a label.
    relabelled = any(
        id_ in was.workloads and was.workloads[id_].labels != now.workloads[id_].labels
        for id_ in edited
    )
    scope = None if relabelled else {*edited, *stuck}
    errors = _errors(after, scope)
    known = {each.identity for each in _errors(before, scope)} if errors else set()
    already_stuck = {pod.workload for pod in was.unplaced} - set(stuck) | set(doomed)
    return [
        each.message
        for each in errors
        if each.identity not in known
        and not (PENDING in each.explains and each.workload in already_stuck)
    ] + [f"more pods of {id_} would be Pending" for id_ in stuck]


def _edited_workloads(before: Session, after: Session, edit: Edit) -> list[str]:
    keys = {change.key for change in edit.changes}
    was, now = before.placement.cluster, after.placement.cluster
    # An edit makes its workloads anew, and most often leaves the others as they are.
    remade = map(now.workloads.__getitem__, now.index.differing_from(was.index))
    return [
        each.id
        for each in remade
        if (each.document and each.document.key in keys)
        or any(root.document.key in keys for root in each.locations.values())
    ]


def _errors(session: Session, scope: Collection[str] | None) -> list[Finding]:
    with CheckContext(session, scope) as context:
        checks = (check for check in paced(all_checks().values()) if not check.rehearses)
        checks = (check for check in checks if check.finds_errors or not shortcuts.enabled)
        found = (each for check in checks for each in check.check(context))
        return [each for each in found if each.severity is Severity.ERROR]


class Cure(Aim):
    """A finding goes, and no new error comes."""

    def __init__(self, session: Session, finding: Finding) -> None:
        super().__init__(session)
        self.finding = finding
        self._check = all_checks()[finding.rule]
        # What the trial in hand leads to, and the errors that it has there.
        self._after: CheckContext
        self._errors: list[str] = []
        self._contexts: list[CheckContext] = []
        # Each edit that has been tried, and the session with it.
        self._edited: list[tuple[Edit, Session]] = []

    def close(self) -> None:
        """Free the trials at once. The collector would first have to search through them all."""
        for each in self._contexts:
            each.memory.clear()
        self._edited.clear()

    def ranked(self, apply: Apply) -> Iterator[Fix]:
        """The fixes, by how much intent they keep. Each is proved only when it is asked for."""
        own = list(filter(None, self.finding.suggest()))
        # Nothing but the check's own order tells its ways to lessen a risk apart.
        pending = None if self._check.rehearses else self._pending
        if PENDING in self.finding.explains and not self._check.rehearses:
            own.sort(key=lambda each: each.rank)
        keeping = list(takewhile(lambda each: each.rank < Intent.LOOSENS, own))
        offered: list[Fix] = []

        def suggestions() -> Iterator[Suggestion]:
            yield from keeping
            # Nobody would add a node by hand where a repair, or a larger pool, will do.
            if pending and not offered:
                yield from more_room(pending)
            yield from own[len(keeping) :]
            # A rollout that no other pace can free has to be given room.
            if self._check.rehearses and not offered and self._pending:
                yield from more_room(self._pending)

        for fix in self._proved(suggestions(), apply):
            if all(fix.title != each.title for each in offered):
                offered.append(fix)
                yield fix
        # Whoever cannot add a node needs to know what else there is, unless nothing is wrong.
        matters = not offered or self.finding.severity is not Severity.NOTE
        if matters and all(each.family == "node" for each in offered):
            yield from self._remedy(but_nodes=bool(offered))

    @property
    def result(self) -> Placement:
        """Where the pods end up with the last fix that was given."""
        return self._after.placement

    def safe_fixes(self, apply: Apply) -> Iterator[Fix]:
        safe = (each for each in self.finding.suggest() if each and each.safe)
        return self._proved(safe, apply)

    def _proved(self, suggestions: Iterable[Suggestion], apply: Apply) -> Iterator[Fix]:
        tried: list[object] = [()]
        for suggestion in suggestions:
            what_ifs = (step for step in suggestion.steps if not isinstance(step, Edit))
            changes, family = (*suggestion.edit.changes, *what_ifs), suggestion.family
            if changes in tried or family in tried:
                continue
            tried.append(changes)
            with suppress(InputError):
                once = partial(self._applied, apply)
                suggested = with_pace(self.session, self.finding.workload, suggestion, once)
                if trial := prove(suggested, self, once):
                    tried += filter(None, [family])
                    gain = self._check.gain(self.finding, self._now, self._after)
                    yield self._fix(trial, gain, self._after, self._errors)

    def _applied(self, apply: Apply, session: Session, edit: Edit) -> Session:
        """Choosing the pace and the proof take the same edit, and need to place it only once."""
        if session is not self.session or not shortcuts.enabled:
            return apply(session, edit)
        for earlier, edited in self._edited:
            if earlier is edit:
                return edited
        edited = apply(session, edit)
        edited.resembles([session, *(each for _, each in self._edited)])
        self._edited.append((edit, edited))
        return edited

    def _remedy(self, but_nodes: bool) -> Iterator[Fix]:
        """For a finding about pending pods, the change that the explanation of the pod names."""
        pending = self._pending
        if not pending or not (remedy := explain(self._now.placement, pending.pod).remedy):
            return
        if but_nodes and remedy.suggestion.rank is Intent.ADDS_CAPACITY:
            return
        if trial := prove(remedy.suggestion, NetAdmission(self.session, pending.pod)):
            errors = new_errors(trial.before, trial.after, trial.suggestion.edit, displaces=True)
            self._after = self._context(trial.after)
            yield self._fix(trial, "", self._after, errors, _by_hand(trial.suggestion))

    @lazy
    def _pending(self) -> PendingWorkload | None:
        workload = self._now.cluster.workloads.get(self.finding.workload or "")
        about_pending = workload and PENDING in self.finding.explains
        return stuck_of(self._now, workload) if workload and about_pending else None

    @property
    def is_needed(self) -> bool:
        """False if the session has changed since the check, and the finding has gone."""
        return self._count(self._now) > 0

    def baseline(self, suggestion: Suggestion) -> Session | None:
        return self._fresh

    def is_met(self, trial: Trial) -> bool:
        self._after = after = self._context(trial.after)
        return not (self._remains(after) or self._leaves_pods_stuck(after, trial.suggestion))

    def is_harmed(self, trial: Trial) -> bool:
        suggestion = trial.suggestion
        # Curing a mere risk is not worth a pod that its own rollout leaves Pending.
        urgent = self.finding.severity is Severity.ERROR or suggestion.safe
        if not (urgent or suggestion.displaces) and newly_stuck(trial.session, trial.rolled):
            return True
        self._errors = new_errors(
            trial.before, trial.after, suggestion.edit, suggestion.displaces, self._doomed
        )
        # What was wrong behind a refusal was wrong already.
        return bool(self._errors) and not self._was_refused(suggestion.edit)

    def _fix(
        self, trial: Trial, gain: str, after: CheckContext, errors: list[str], note: str = ""
    ) -> Fix:
        stuck = newly_stuck(trial.session, trial.rolled) if self._doomed else ()
        reached = listed(title for id_, title in self._doomed.items() if id_ in stuck)
        parts = [
            gain,
            *describe(self.finding.workload, self._now, after, trial.rolled),
            *(
                f"{counted(number, 'pod')} of {id_} would be Pending instead"
                for id_, number in newly_stuck(trial.before, trial.after).items()
                if trial.suggestion.displaces
            ),
            reached and f"the rollout then sticks at {reached}, whose new pods fit no node either",
            trial.suggestion.price,
            note,
            how_to_run(trial.suggestion, trial.session.loaded),
            *(f"still to mend: {message.removesuffix('.')}" for message in errors[:1]),
        ]
        return trial.fix("; ".join(filter(None, parts)))

    @lazy
    def _doomed(self) -> dict[str, str]:
        """The titles, by id, of the workloads that roll after this one and suit no node either.

        Any cure lets the rollout reach them, so their trouble is not held against it.
        """
        now, pending = self._now, self._pending
        peers = roll_peers(pending.workload.id, now.cluster) if pending else ()
        samples = ((each, now.sample(each)) for each in peers if old_pods(each, now.placement))
        return {each.id: each.title for each, pod in samples if pod and not now.fits(pod)}

    @lazy
    def _fresh(self) -> Session | None:
        """The session from scratch, unless the finding is one that only its rollout has."""
        if not self._check.proves_from_scratch:
            return None
        fresh = from_scratch(self.session)
        return fresh if fresh is self.session or self._count(self._context(fresh)) else None

    @lazy
    def _now(self) -> CheckContext:
        return self._context(self.session)

    def _context(self, session: Session) -> CheckContext:
        workload = self.finding.workload
        self._contexts.append(CheckContext(session, [workload] if workload else None))
        return self._contexts[-1]

    def _remains(self, after: CheckContext) -> bool:
        count = self._count(after)
        return count > 0 and count >= self._count_before

    @lazy
    def _count_before(self) -> int:
        return self._count(self._context(self._fresh or self.session))

    def _count(self, context: CheckContext) -> int:
        """How often the finding is there, and no milder than it was."""
        finding = self.finding
        return sum(
            each.identity == finding.identity and each.severity.reaches(finding.severity)
            for each in self._check.recheck(finding, context)
        )

    def _leaves_pods_stuck(self, after: CheckContext, suggestion: Suggestion) -> bool:
        """Mending a slip is worth it even if the pods then meet another obstacle."""
        finding = self.finding
        mends = suggestion.safe or suggestion.respells
        if PENDING not in finding.explains or (mends and self._check.depth >= MISTAKE):
            return False
        return any(pod.workload == finding.workload for pod in after.placement.unplaced)

    def _was_refused(self, edit: Edit) -> bool:
        refused = {each.document.key for each in refused_objects(self.session.placement)}
        return bool(edit.changes) and all(change.key in refused for change in edit.changes)
