"""Tells what a change makes worse from what was wrong before, or is only bad luck.

Each thing that is wrong after the change is a `Symptom`, which can be looked for in any session.
It is the change's doing if it is there under every seed, while under at least half of them it is
absent both before the change and from the control. Stuck pods are held to more: one layout that
the old rules allow is enough, if only the change gets stuck from there.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.analysis.verdicts import VerdictLevel, quick_verdict, verdict
from podgrid_engine.analysis.verdicts.crowding import worst_crowding
from podgrid_engine.analysis.verdicts.drains import blocked_drains
from podgrid_engine.findings.check import Topic, all_checks
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.findings.finding import (
    PENDING,
    SHARED_NODE,
    SHARED_ZONE,
    SINGLE_REPLICA,
    WORSE_VERDICT,
    Finding,
    Severity,
)
from podgrid_engine.findings.run import IGNORE_ANNOTATION
from podgrid_engine.model.paths import value_at
from podgrid_engine.model.workload import Workload
from podgrid_engine.planning.diff.differences import has_other_needs, has_other_rules
from podgrid_engine.planning.diff.layouts import from_other_layouts
from podgrid_engine.planning.diff.preview import ChangePreview, Rehearsal
from podgrid_engine.session import Session
from podgrid_engine.simulation.summaries import obstacle, old_pods
from podgrid_engine.support.text import counted, layout, listed, uncapitalised
from podgrid_engine.whatif.unseen_volumes import has_unseen_volumes, may_run_unseen

_SEEDS = 10
# Among more pods than this, the other seeds are tried only if the first shows a symptom.
_MOST_PODS_TO_TRY_ALL = 300
_POD_PENDING, _BLOCKS_DRAIN, _DEADLOCK = "pod-pending", "budget-blocks-drain", "rollout-deadlock"
_LUCK_CHECKS = ("spread-by-luck", "rollout-skew", "outage-strands-replacements")


class Symptom(Struct, frozen=True):
    workload: str | None
    rule: str
    message: str
    is_in: Callable[[Session], bool]
    finding: Finding | None = None
    # Ignoring a finding that explains one of these, or that has one as its rule, accepts it too.
    akin: tuple[str, ...] = ()
    # False where luck has no part in it.
    is_chancy: bool = True
    # Whether it counts even if a plain restart would bring it about too.
    needs_no_control: bool = False
    # Where it appears, if that depends on the layout that the change starts from.
    seen_in: Session | None = None


class Blame(Struct):
    regressions: list[Symptom] = []
    # What is worse in the session that is shown, each with why the change is not to blame.
    excused: list[tuple[Symptom, str]] = []


def blame(preview: ChangePreview, id_: str | None, new: Sequence[Finding]) -> Blame:
    """`new` are the findings about this workload that it did not have before."""
    result = Blame()

    def caused(symptom: Symptom) -> bool:
        if why := _excuse(preview, symptom):
            result.excused.append((symptom, why))
        return why is None

    result.regressions = _regressions(preview, id_, new, caused)
    # A regression that is about Pending pods stands for every other sign of them.
    if any(map(_is_about_pending, result.regressions)):
        result.excused = [each for each in result.excused if not _is_about_pending(each[0])]
    return result


def _is_about_pending(symptom: Symptom) -> bool:
    return PENDING in (symptom.finding.explains if symptom.finding else symptom.akin)


def _regressions(
    preview: ChangePreview,
    id_: str | None,
    new: Sequence[Finding],
    caused: Callable[[Symptom], bool],
) -> list[Symptom]:
    errors = [each for each in new if each.severity is Severity.ERROR]
    if refusals := [each for each in errors if is_refusal(each)]:
        return [_of_finding(each) for each in refusals]
    if not preview.touches_placement:
        return []
    found = list(filter(caused, map(_of_finding, errors)))
    if id_ not in preview.after.placement.workloads or id_ is None:
        return found
    if any(map(_is_about_pending, found)):
        return found
    if stuck := list(filter(caused, _stuck(preview.rehearsal(), id_))):
        return stuck + found
    if possible := _stuck_from_some_layout(preview, id_):
        return [possible, *found]
    if id_ in preview.before.placement.workloads:
        found += filter(caused, map(_of_finding, filter(_stops_next_rollout, new)))
    found += filter(caused, _blocked_drain(preview.after, id_))
    worse = next(filter(caused, _worse_verdicts(preview, id_)), None)
    return [worse, *found] if worse else found


def _stops_next_rollout(finding: Finding) -> bool:
    """It is only a warning while the pods that run are left alone."""
    is_obstacle = finding.rule == _DEADLOCK or PENDING in finding.explains
    return is_obstacle and finding.severity is Severity.WARNING


def is_refusal(finding: Finding) -> bool:
    return all_checks()[finding.rule].topic is Topic.REFUSALS


def _excuse(preview: ChangePreview, symptom: Symptom) -> str | None:
    """None if the change is to blame. Empty if the symptom is nothing new."""
    if not symptom.is_chancy:
        return "" if symptom.is_in(preview.before) else None
    spared = 0
    for number in range(_SEEDS):
        before, control, after = preview.rehearsal(number)
        if not symptom.is_in(after):
            seed = after.options.seed
            return f"It depends on the scheduler's luck: with --seed {seed} it does not happen."
        if spared < _SEEDS / 2:
            earlier = (before,) if symptom.needs_no_control else (before, control)
            spared += not any(map(symptom.is_in, earlier))
        if number + 1 - spared > _SEEDS / 2:
            return "In most runs it happens without the change too, or after a plain restart."
    return None


def _stuck_from_some_layout(preview: ChangePreview, id_: str) -> Symptom | None:
    """Which layout the old side has is unknown, but it is settled, so no retry can help."""
    was, now = preview.before.placement, preview.after.placement
    old = was.workloads.get(id_)

    def only_after(rehearsal: Rehearsal) -> Symptom | None:
        symptom = next(_stuck(rehearsal, id_), None)
        if symptom is None or symptom.is_in(rehearsal.control):
            return None
        return replace(symptom, message=_depending(rehearsal, id_), seen_in=rehearsal.after)

    is_pinned = bool(old) and has_unseen_volumes(was, id_)
    is_shown = any(_stuck(preview.rehearsal(), id_))
    may_hide = (
        may_run_unseen(was, id_)
        and was.pod_count <= _MOST_PODS_TO_TRY_ALL
        and (old is None or has_other_needs(old, now.workloads[id_]))
    )
    seeds = range(_SEEDS if is_shown or may_hide else 0)
    found = next(filter(None, (only_after(preview.rehearsal(n)) for n in seeds)), None)
    if is_pinned:
        return found or next(filter(None, map(only_after, from_other_layouts(preview, id_))), None)
    if found:
        # If the old side sticks under another seed, the change has only reshuffled the luck.
        earlier = (each for n in seeds for each in preview.rehearsal(n)[:2])
        known = min(_stuck_pods(preview.rehearsal(n).before, id_) for n in seeds)
        if any(_stuck_pods(each, id_) > known for each in earlier):
            return None
    return found


def _depending(rehearsal: Rehearsal, id_: str) -> str:
    was = rehearsal.before.placement
    reason = uncapitalised(_why_stuck(rehearsal.after, id_))
    if not has_unseen_volumes(was, id_):
        return (
            "It can get stuck, depending on which nodes the pods get, and no run without the "
            f"change does. With --seed {was.seed}, {reason}"
        )
    counts = [count for zone, count in was.domains(id_).items() if zone]
    nodes = listed(sorted({pod.node or "" for pod in was.placed(id_)}))
    start = f"zones {layout(counts)} ({nodes})" if counts[1:] else nodes
    return (
        "Its rollout can get stuck, depending on where its volumes are, which podgrid has not "
        f"seen. The old rules allow {start}, and from there {reason} "
        "To know, give the cluster's snapshot with -f."
    )


def _of_finding(finding: Finding) -> Symptom:
    def is_in(session: Session) -> bool:
        found = _found(session, finding.rule, finding.workload)
        return any(
            each.identity == finding.identity and each.severity.reaches(finding.severity)
            for each in found
        )

    return Symptom(finding.workload, finding.rule, finding.message, is_in, finding)


def _found(session: Session, rule: str, workload: str | None) -> list[Finding]:
    """Even those that are ignored, or that a deeper finding hides."""
    with CheckContext(session, [workload] if workload else None) as context:
        return [each for each in all_checks()[rule].check(context) if each.workload == workload]


def _stuck_pods(session: Session, id_: str) -> int:
    exists = id_ in session.placement.workloads
    found = quick_verdict(session, id_) if exists else None
    if found:
        return found.faults if found.level is VerdictLevel.STUCK else 0
    return sum(pod.workload == id_ for pod in session.placement.unplaced)


def _why_stuck(session: Session, id_: str) -> str:
    if found := quick_verdict(session, id_):
        return found.reason
    pods = [pod for pod in session.placement.unplaced if pod.workload == id_]
    return f"{counted(len(pods), 'pod')} cannot start: {obstacle(pods[0])}."


def _stuck(rehearsal: Rehearsal, id_: str) -> Iterator[Symptom]:
    after = rehearsal.after
    count = _stuck_pods(after, id_)
    known = count and _stuck_pods(rehearsal.before, id_)
    if count <= known:
        return
    placement, reason = after.placement, _why_stuck(after, id_)
    is_rolling = old_pods(placement.workloads[id_], placement)
    message = f"{'Its rollout' if is_rolling else 'It'} gets stuck. {reason}"
    yield Symptom(
        id_, _POD_PENDING, message, lambda each: _stuck_pods(each, id_) > known, akin=(PENDING,)
    )


def _blocked_drain(after: Session, id_: str) -> Iterator[Symptom]:
    def cause(session: Session) -> str:
        workload = session.placement.workloads.get(id_)
        blocked = workload and next(blocked_drains(session.placement, workload), None)
        return blocked.cause if blocked else ""

    if why := cause(after):
        message = f"A drain of its node would never finish: {why}."
        yield Symptom(id_, _BLOCKS_DRAIN, message, lambda e: bool(cause(e)), is_chancy=False)


def _worse_verdicts(preview: ChangePreview, id_: str) -> Iterator[Symptom]:
    """The gravest first. A new workload has no verdict that could get worse."""
    before, after = preview.before, preview.after
    old, new = before.placement.workloads.get(id_), after.placement.workloads[id_]
    was, now = old and verdict(before, id_), verdict(after, id_)
    if not (old and was and now) or was.level.rank <= VerdictLevel.UNKNOWN.rank:
        return
    levels = f"It is {now.level}" if was.level is now.level else f"It goes from {was.level} to"
    message = f"{levels}{f' {now.level}' * (was.level is not now.level)}. {now.reason}"
    worse = partial(Symptom, id_, WORSE_VERDICT, message)
    has_new_rules = has_other_rules(old, new)
    if now.level is VerdictLevel.STUCK:
        return
    if now.level is VerdictLevel.UNKNOWN:
        yield worse(lambda each: _level(each, id_) is VerdictLevel.UNKNOWN)
    elif new.controller.replicas == 1 < (count := old.controller.replicas or 0):
        message = f"It goes from {count:,} replicas to one, so it is down whenever its node is."
        yield Symptom(id_, SINGLE_REPLICA, message, lambda each: each is after, is_chancy=False)
    elif _is_crowded(after, id_) and (has_new_rules or not _is_crowded(before, id_)):
        is_crowded = partial(_is_crowded, id_=id_)
        yield worse(is_crowded, akin=(SHARED_ZONE, SHARED_NODE), needs_no_control=has_new_rules)
    is_at_risk = now.level is VerdictLevel.LUCKY or _is_crowded(after, id_)
    if was.level is VerdictLevel.SAFE and is_at_risk:
        yield worse(lambda each: _level(each, id_) is not VerdictLevel.SAFE, akin=_LUCK_CHECKS)


def _level(session: Session, id_: str) -> VerdictLevel | None:
    return found.level if (found := verdict(session, id_)) else None


def _is_crowded(session: Session, id_: str) -> bool:
    return bool(worst_crowding(session.placement, session.placement.workloads[id_]))


def is_accepted(symptom: Symptom, session: Session) -> bool:
    """By the annotation or the settings that silence a finding."""
    workload = session.placement.workloads.get(symptom.workload or "")
    if not workload:
        return False
    named = _ignored_rules(session, workload)
    # A budget's own annotation hides its finding.
    if symptom.rule == _BLOCKS_DRAIN:
        for each in blocked_drains(session.placement, workload):
            named.update(
                rule for budget in each.budgets for rule in _annotated(budget.document.body)
            )
    if named & {"all", symptom.rule} or (symptom.rule == SINGLE_REPLICA and WORSE_VERDICT in named):
        return True
    return any(
        {each.rule, *each.explains}.intersection(symptom.akin)
        for rule in sorted(named & all_checks().keys())
        for each in (_found(session, rule, workload.id) if symptom.akin else ())
    )


def _ignored_rules(session: Session, workload: Workload) -> set[str]:
    inventory = session.loaded.inventory
    named = set(_annotated(workload.document.body) if workload.document else ())
    if settings := inventory.settings:
        app = inventory.app.name if inventory.app else None
        rules = {rule for each in settings.ignores for rule in each.rules}
        named.update(rule for rule in rules if settings.is_ignored(rule, app, workload.id))
    return named


def _annotated(body: object) -> list[str]:
    text = value_at(body, ("metadata", "annotations", IGNORE_ANNOTATION), "")
    return str(text).replace(",", " ").split()
