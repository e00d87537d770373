"""Runs the checks, and leaves out findings that are ignored or that repeat another."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from podgrid_engine.analysis.verdicts import VerdictLevel, quick_verdict
from podgrid_engine.findings.check import all_checks
from podgrid_engine.findings.checks.budget_blocks_drain import BudgetBlocksDrain
from podgrid_engine.findings.context import CheckContext, EarlierApps
from podgrid_engine.findings.evidence.awaited import awaited
from podgrid_engine.findings.evidence.refusals import RefusalCheck
from podgrid_engine.findings.finding import PENDING, SHARED_NODE, SHARED_ZONE, Finding, Severity
from podgrid_engine.findings.fixes.amending import amended
from podgrid_engine.findings.fixes.proof import proven_fixes
from podgrid_engine.model.paths import value_at
from podgrid_engine.model.refusal import RefusedError
from podgrid_engine.session import Session
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.interruption import Progress, paced, quiet
from podgrid_engine.support.text import listed
from podgrid_engine.whatif.proof import stuck

__all__ = ["IGNORE_ANNOTATION", "check", "checking", "proven_fixes"]

# Its value is `all`, or the ids of checks with commas between them.
IGNORE_ANNOTATION = "podgrid.io/ignore"
_FEW_WORKLOADS = 100
# Each costs a placement.
_MOST_REFUSALS_TRIED = 5


def check(
    session: Session,
    *,
    rehearse: bool | Collection[str] = True,
    only: Collection[str] | None = None,
    progress: Progress = quiet,
    earlier: EarlierApps | None = None,
) -> list[Finding]:
    """Return the findings, with the most severe first.

    Checks that run simulations of their own are left out unless `rehearse` is set.
    `only` names the workloads to examine, by id; `rehearse` may name fewer.
    """
    with CheckContext(session, only, progress, earlier) as context:
        found = _quick(context)
        if rehearse:
            found += _rehearsed(context if rehearse is True else context.narrowed(rehearse))
        return _reported(found, context)


def checking(session: Session, selected: str | None = None) -> Iterator[list[Finding]]:
    """Yield the findings so far after each pass. Only the last, complete list can be empty.

    Among many workloads, the selected one is examined first, and luck is always tried for it.
    """
    everyone, found = session.placement.workloads.keys(), []
    with CheckContext(session) as context:
        passes = [partial(_quick, context), partial(_rehearsed, context)]
        if selected and len(everyone) > _FEW_WORKLOADS:
            scopes = context.narrowed([selected]), context.narrowed(everyone - {selected})
            passes = [partial(run, each) for each in scopes for run in (_quick, _rehearsed)]
        for run in passes[:-1]:
            found += (more := run())
            if more and (reported := _reported(found, context)):
                yield reported
        yield _reported(found + passes[-1](), context)


def _run(context: CheckContext, *, rehearsing: bool) -> list[Finding]:
    found = []
    for each in paced(e for e in all_checks().values() if e.rehearses is rehearsing):
        found += (own := list(each.check(context)))
        # Proofs rely on this promise to skip the check.
        assert each.finds_errors or all(e.severity is not Severity.ERROR for e in own), each.id
    return found


_quick, _rehearsed = partial(_run, rehearsing=False), partial(_run, rehearsing=True)


def _reported(findings: list[Finding], context: CheckContext) -> list[Finding]:
    kept = [finding for finding in paced(_deepest(findings)) if not _is_ignored(finding, context)]
    present = {each.identity for each in paced(kept, every=200)}
    kept = [each for each in kept if present.isdisjoint(each.follows_from)]
    kept = _without_consequences(_without_waiting(kept, context), context)
    kept.sort(key=lambda each: (each.severity.rank, each.workload or "", each.rule))
    return _distinct(paced(kept), context.session)


def _without_waiting(findings: list[Finding], context: CheckContext) -> list[Finding]:
    """Leaves out pods that only wait for a workload whose own trouble is reported."""
    severities: dict[str | None, list[Severity]] = defaultdict(list)
    for each in findings:
        if PENDING in each.explains or _is_refusal(each) or each.rule == BudgetBlocksDrain.id:
            severities[each.workload].append(each.severity)

    def waits(finding: Finding) -> bool:
        partners = awaited(context, finding.workload or "") if PENDING in finding.explains else ()
        return any(each.reaches(finding.severity) for id_ in partners for each in severities[id_])

    return [each for each in paced(findings, every=200) if not waits(each)]


def _is_refusal(finding: Finding) -> bool:
    return isinstance(all_checks()[finding.rule], RefusalCheck)


def _without_consequences(findings: list[Finding], context: CheckContext) -> list[Finding]:
    """Leaves out pods that the first fix for a refused object, such as a Node, would admit."""
    pending = {each.workload for each in findings if PENDING in each.explains}
    causes = [at for at, each in enumerate(findings) if not each.workload and _is_refusal(each)]
    findings, admitted = list(findings), set[str]()
    for at in paced(causes[:_MOST_REFUSALS_TRIED] if pending else ()):
        freed = [id_ for id_ in _admitted_by(findings[at], context.session) if id_ in pending]
        if freed:
            findings[at] = _naming(findings[at], freed, context.session)
            admitted.update(freed)
    return [
        each for each in findings if not (each.workload in admitted and PENDING in each.explains)
    ]


def _admitted_by(refusal: Finding, session: Session) -> list[str]:
    """The ids of the workloads that have stuck pods now, and none with its first suggestion."""
    if suggestion := next(filter(None, refusal.suggest()), None):
        with suppress(RefusedError, InputError):
            return sorted(stuck(session).keys() - stuck(amended(session, suggestion.edit)).keys())
    return []


def _naming(finding: Finding, others: Collection[str], session: Session) -> Finding:
    titles = dict.fromkeys(session.placement.workloads[each].title for each in others)
    message = f"{finding.message} This also affects {listed(titles)}."
    return replace(finding, message=message, others=tuple(others))


def _deepest(findings: list[Finding]) -> list[Finding]:
    checks = all_checks()
    deepest: dict[tuple[str | None, str], int] = {}
    for finding in findings:
        for symptom in finding.explains:
            key, depth = (finding.workload, symptom), checks[finding.rule].depth
            deepest[key] = max(deepest.get(key, depth), depth)
    return [
        each
        for each in findings
        if not each.explains
        or any(deepest[each.workload, one] == checks[each.rule].depth for one in each.explains)
    ]


def _distinct(findings: Iterable[Finding], session: Session) -> list[Finding]:
    """Workloads that inherit one template, or share one spread, have one mistake between them.

    Each crowded workload still keeps the finding that says why it is exposed.
    """
    first: dict[object, Finding] = {}
    others: dict[object, dict[str, None]] = defaultdict(dict)
    for each in findings:
        cause = each.shared_cause or (each.message, each.location or each.workload)
        held = first.setdefault((each.rule, cause), each)
        if held.workload != each.workload and _explains_exposure(each, session):
            first.setdefault((each.rule, cause, each.workload), each)
        elif held.workload != each.workload and held.names_others and each.workload:
            others[each.rule, cause][each.workload] = None
    for key, ids in others.items():
        first[key] = _naming(first[key], ids, session)
    return list(first.values())


def _explains_exposure(finding: Finding, session: Session) -> bool:
    workload = finding.workload or ""
    if {SHARED_NODE, SHARED_ZONE}.isdisjoint(finding.explains):
        return False
    found = quick_verdict(session, workload) if workload in session.placement.workloads else None
    return found is not None and found.level is VerdictLevel.EXPOSED


def _is_ignored(finding: Finding, context: CheckContext) -> bool:
    settings, app = context.cluster.inventory.settings, context.cluster.inventory.app
    if settings and settings.is_ignored(finding.rule, app.name if app else None, finding.workload):
        return True
    workload = context.cluster.workloads.get(finding.workload or "")
    documents = [each.document for each in (finding.location, workload) if each]
    for document in filter(None, documents):
        text = value_at(document.body, ("metadata", "annotations", IGNORE_ANNOTATION), "")
        if {finding.rule, "all"} & set(str(text).replace(",", " ").split()):
            return True
    return False
