"""Runs the rules."""

from collections.abc import Collection, Iterable

from podgrid.engine.findings.finding import Finding
from podgrid.engine.findings.proof import proven_fixes
from podgrid.engine.findings.rule import all_rules
from podgrid.engine.findings.scene import Scene
from podgrid.engine.interruption import checkpoint
from podgrid.engine.model.paths import value_at
from podgrid.engine.session import Session

__all__ = ["IGNORE_ANNOTATION", "check", "proven_fixes"]

# Rule ids with commas between them, or `all`.
IGNORE_ANNOTATION = "podgrid.io/ignore"


def check(
    session: Session, *, rehearse: bool = True, only: Collection[str] | None = None
) -> list[Finding]:
    """Most severe first. Rules that run simulations of their own need `rehearse`.

    `only` names the workloads to examine, by id.
    """
    scene = Scene(session, only)
    rules = [rule for rule in all_rules().values() if rehearse or not rule.rehearses]
    findings: list[Finding] = []
    try:
        for rule in rules:
            checkpoint()
            findings += rule.check(scene)
    finally:
        # What it remembers refers back to it, and that cycle would keep a whole cluster alive.
        scene.memory.clear()
    kept = [finding for finding in _deepest(findings) if not _is_ignored(finding, scene)]
    kept.sort(key=lambda each: (each.severity.rank, each.workload or "", each.rule))
    return _distinct(kept)


def _deepest(findings: list[Finding]) -> list[Finding]:
    rules = all_rules()
    deepest: dict[tuple[str | None, str], int] = {}
    for finding in findings:
        for symptom in finding.explains:
            key, depth = (finding.workload, symptom), rules[finding.rule].depth
            deepest[key] = max(deepest.get(key, depth), depth)
    return [
        each
        for each in findings
        if not each.explains
        or any(deepest[each.workload, one] == rules[each.rule].depth for one in each.explains)
    ]


def _distinct(findings: Iterable[Finding]) -> list[Finding]:
    """Workloads that inherit one template, or share one spread, have one mistake between them."""
    first: dict[object, Finding] = {}
    for each in findings:
        cause = each.shared_cause or (each.message, each.location or each.workload)
        first.setdefault((each.rule, cause), each)
    return list(first.values())


def _is_ignored(finding: Finding, scene: Scene) -> bool:
    workload = scene.cluster.workloads.get(finding.workload or "")
    documents = [each.document for each in (finding.location, workload) if each]
    for document in filter(None, documents):
        text = value_at(document.body, ("metadata", "annotations", IGNORE_ANNOTATION), "")
        if {finding.rule, "all"} & set(str(text).replace(",", " ").split()):
            return True
    return False
