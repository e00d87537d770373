"""The best one or two things to do about a verdict. Each is proved by taking its steps."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from msgspec.structs import asdict, replace

from podgrid_engine.analysis.verdicts import Verdict, VerdictLevel, quick_verdict, verdict
from podgrid_engine.analysis.verdicts.change import own_effect
from podgrid_engine.analysis.verdicts.crowding import shares
from podgrid_engine.editing.one_key import Apply
from podgrid_engine.findings.checks.volumes_pin_pods import HOW_TO_MOVE, zonal_claim
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.findings.evidence.crowding import crowd_of
from podgrid_engine.findings.fixes.pacing import gets_stuck, with_pace
from podgrid_engine.findings.fixes.proof import new_errors
from podgrid_engine.findings.goals.survival import KeepQuorum, Survive
from podgrid_engine.findings.summary.candidates import candidates
from podgrid_engine.model.edits import Edit
from podgrid_engine.model.labels import HOSTNAME, ZONE
from podgrid_engine.model.workload import Workload
from podgrid_engine.session import Session
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.interruption import paced
from podgrid_engine.support.text import listed, uncapitalised
from podgrid_engine.whatif.proof import Aim, Fix, Trial, prove

_MOST_ACTIONS = 2
# Work is counted in trials, not in seconds, so that every machine gives the same advice.
_MOST_TRIALS = 12


class Action(Fix, frozen=True, kw_only=True):
    """Its `outcome` reads as in "exposed → safe, 5·1·0 → 2·2·2"."""

    # The workload's verdict once the steps are taken.
    verdict: Verdict


class Advice(NamedTuple):
    # The best first.
    actions: Sequence[Action] = ()
    # If something is wrong and there is no action, a sentence or two on why not.
    lack: str = ""


class _BetterVerdict(Aim):
    """The verdict improves by the rollout that the steps really start, and no other suffers."""

    def __init__(self, session: Session, workload: str, found: Verdict) -> None:
        super().__init__(session)
        self._workload, self._found = workload, found

    def is_met(self, trial: Trial) -> bool:
        exists = self._workload in trial.after.placement.workloads
        now = verdict(trial.after, self._workload) if exists else None
        return bool(now and now.level is not VerdictLevel.UNKNOWN and now.order > self._found.order)

    def is_harmed(self, trial: Trial) -> bool:
        before, after, edit = trial.before, trial.after, trial.suggestion.edit
        # Pods that run are worth more than a later rollout, so a stuck workload may risk that.
        is_stuck = self._found.level is VerdictLevel.STUCK
        return (
            (not is_stuck and gets_stuck(before, after, self._workload))
            or bool(new_errors(before, after, edit))
            or any(map(partial(_is_worse_off, before, after), _moved(before, after)))
        )


def advice(session: Session, workload: str, apply: Apply = Session.apply) -> Advice:
    """It is slow, and has checkpoints. `apply` is how the caller would take an edit."""
    found = verdict(session, workload)
    if found is None or found.level in (VerdictLevel.SAFE, VerdictLevel.UNKNOWN):
        return Advice()
    with CheckContext(session, [workload]) as context:
        subject = context.cluster.workloads[workload]
        actions = _proved(context, subject, found, apply)
        return Advice(actions, "" if actions else _lack(context, subject, found))


def _proved(
    context: CheckContext, workload: Workload, found: Verdict, apply: Apply
) -> list[Action]:
    session, aim = context.session, _BetterVerdict(context.session, workload.id, found)
    tried: list[object] = []
    best: dict[str, Action] = {}
    for suggestion in paced(filter(None, candidates(context, workload, found))):
        what_ifs = (step for step in suggestion.steps if not isinstance(step, Edit))
        changes, family = (*suggestion.edit.changes, *what_ifs), suggestion.family
        rival = best.get(family)
        if not changes or changes in tried or (rival and _is_final(rival, found)):
            continue
        tried.append(changes)
        with suppress(InputError):
            if trial := prove(with_pace(session, workload.id, suggestion), aim, apply):
                action = _action(trial, workload.id, found)
                if rival is None or action.verdict.order > rival.verdict.order:
                    best[family or action.title] = action
        finals = sum(_is_final(each, found) for each in best.values())
        if len(tried) >= _MOST_TRIALS or finals >= _enough(found):
            break
    # What gets pods to run is ranked by the intent that it keeps, as the fixes of a finding are.
    if found.level is VerdictLevel.STUCK:
        final = [each for each in best.values() if _is_final(each, found)]
        return (final or list(best.values()))[:_MOST_ACTIONS]
    ranked = sorted(best.values(), key=lambda each: each.verdict.order, reverse=True)
    # Beside an action that makes it safe, half a cure is only noise.
    safe = [each for each in ranked if each.verdict.level is VerdictLevel.SAFE]
    return (safe or ranked)[:_MOST_ACTIONS]


def _enough(found: Verdict) -> int:
    """The user must choose between the ways to help a stuck pod, but one safe rule will do."""
    return _MOST_ACTIONS if found.level is VerdictLevel.STUCK else 1


def _is_final(action: Action, found: Verdict) -> bool:
    """Whether it does all that one action can be asked to."""
    if found.level is VerdictLevel.STUCK:
        return action.verdict.level is not VerdictLevel.STUCK
    return action.verdict.level is VerdictLevel.SAFE


def _action(trial: Trial, workload: str, found: Verdict) -> Action:
    now = verdict(trial.after, workload)
    assert now
    outcome = own_effect(trial.before, trial.after, workload).text
    # An action that leaves the level as it is must say what is still wrong.
    rest = uncapitalised(now.reason.removesuffix(".")) if now.level is found.level else ""
    caveat = trial.caveat
    price = "; ".join(filter(None, [caveat, trial.suggestion.price, rest]))
    suggestion = replace(trial.suggestion, price=price)
    return Action(**asdict(suggestion), outcome=outcome, caveat=caveat, verdict=now)


def _moved(before: Session, after: Session) -> set[str]:
    """The workloads that either session places pods of. The rest run as they were found."""
    events = (*before.placement.events, *after.placement.events)
    ids = {event.pod.workload for event in events if event.pod}
    return {
        id_ for id_ in ids if id_ in before.placement.workloads and id_ in after.placement.workloads
    }


def _is_worse_off(before: Session, after: Session, workload: str) -> bool:
    """Pods that podgrid places land differently by chance, so only those that ran count."""
    was, now = quick_verdict(before, workload), quick_verdict(after, workload)
    if not (was and now and before.cluster.found.pods_of(workload)):
        return False
    return now.level.rank < min(was.level.rank, VerdictLevel.SINGLE.rank)


def _lack(context: CheckContext, workload: Workload, found: Verdict) -> str:
    if found.level is VerdictLevel.SINGLE:
        return "Only a second replica would help, and the program has to support one."
    if found.level is not VerdictLevel.STUCK:
        share = shares(context.placement, workload)[0]
        crowd = crowd_of(context, workload)
        pins = ((pod, zonal_claim(context, pod)) for pod in (crowd.pods if crowd else ()))
        held = sorted(pod.name for pod, pin in pins if pin and pin[1] == share.place)
        if held and share.exposes(len(held)):
            return f"Volumes hold {listed(held)} in {share.place}. {HOW_TO_MOVE}."
        goal = KeepQuorum if share.quorum else Survive
        if lack := goal(HOSTNAME if share.key == HOSTNAME else ZONE).lack(context, workload):
            return lack
        if crowd and crowd.holder:
            return f"No spread can move its pods: {crowd.holder}."
    if workload.document is None:
        return "The input has only its pods, so there is no manifest to change."
    return "No single change to its rules, nor one more node, was found to help."
