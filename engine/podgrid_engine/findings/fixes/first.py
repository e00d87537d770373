"""The first fix for a pending pod, so that its explanation and its finding give the same advice."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from podgrid_engine.explain.explanation import Explanation, Remedy
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.findings.evidence.awaited import awaited
from podgrid_engine.findings.finding import PENDING, Finding, Severity
from podgrid_engine.findings.fixes.amending import amended
from podgrid_engine.findings.fixes.proof import Cure
from podgrid_engine.findings.run import check
from podgrid_engine.model.pod import PodState
from podgrid_engine.session import Session
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.support import workers
from podgrid_engine.whatif.proof import Fix


class FirstAdvice(NamedTuple):
    finding: Finding
    fix: Fix | None
    # The node that each of the workload's pods gets by the fix, by the pod's name.
    homes: dict[str, str]


# For each placement, by workload.
_FIRST: WeakKeyDictionary[Placement, dict[str, FirstAdvice | None]] = WeakKeyDictionary()


def best_remedy(explanation: Explanation) -> Remedy | None:
    """The first fix of the finding about the pod, or else the smallest change that admits it."""
    pod, placement = explanation.pod, explanation.placement
    if pod.state is not PodState.PENDING and not pod.status.failure:
        return None
    first = first_advice(placement, pod.workload)
    if first and (fix := first.fix) and (homes := first.homes):
        # A new template gives the pods new names, and then any node that is new to them will do.
        taken = {each.node for each in placement.placed(pod.workload)}
        node = homes.get(pod.name) or min(homes.values(), key=taken.__contains__)
        return Remedy(fix, node if node in placement.nodes.position else "the new node")
    return explanation.remedy


def first_advice(placement: Placement, workload: str) -> FirstAdvice | None:
    """The finding about a workload's stuck pods, and its first fix."""
    known = _FIRST.setdefault(placement, {})
    if workload not in known:
        known[workload] = _sought(placement, workload)
    return known[workload]


def first_words(placement: Placement, workloads: Sequence[str]) -> list[tuple[Finding, str]]:
    """What `first_advice` gives for each that has a finding, with its fix as text, or else "".

    Each proof plays the what-ifs again, so the workloads share out the cores.
    """
    session = Session.behind(placement)
    each_ones = [cures for id_ in workloads if (cures := list(cures_for_pending(session, id_)))]
    proved = (sent or _first_fix(cures) for cures, sent in workers.at_once(_first_fix, each_ones))
    return [(cures[at].finding, text) for cures, (at, text) in zip(each_ones, proved, strict=True)]


def _first_fix(cures: Sequence[Cure]) -> tuple[int, str]:
    for at, cure in enumerate(cures):
        if fix := next(cure.ranked(amended), None):
            return at, f"{fix.title} ({fix.outcome})"
    return 0, ""


def _sought(placement: Placement, workload: str) -> FirstAdvice | None:
    incurable = None
    for cure in cures_for_pending(Session.behind(placement), workload):
        # Its suggestions refer to the placement, and so would keep that alive in `_FIRST`.
        finding = replace(cure.finding, suggest=tuple)
        if fix := next(cure.ranked(amended), None):
            homes = {each.name: each.node or "" for each in cure.result.placed(workload)}
            return FirstAdvice(finding, fix, homes)
        incurable = incurable or FirstAdvice(finding, None, {})
    return incurable


def cures_for_pending(session: Session, workload: str) -> Iterator[Cure]:
    """One for each finding about the workload's pods that have no node, as `check` orders them."""
    placement = session.placement
    # Only a rollout that is stuck needs the slow checks to name its cause.
    revision = placement.workloads[workload].revision
    rolling = any(pod.revision != revision for pod in placement.pods_of(workload))
    with CheckContext(session) as context:
        partners = awaited(context, workload)
    findings = check(session, rehearse=rolling, only=[workload, *partners])
    own = [each for each in findings if each.workload == workload and PENDING in each.explains]
    # If it has no finding of its own, that of a partner or of a refused object has hidden it.
    behind = [each for each in findings if not each.workload and workload in each.others] or [
        each
        for each in findings
        if any(map(each.is_about, (None, *partners)))
        and (PENDING in each.explains or each.severity is Severity.ERROR)
    ]
    return (Cure(session, each) for each in own or behind)
