"""`podgrid check -o json`."""

from collections.abc import Sequence

from podgrid.cli.check_report import Reported
from podgrid.engine.model.paths import Json


def findings_json(reported: Sequence[Reported], assumptions: Sequence[str]) -> Json:
    return {"findings": list(map(_finding, reported)), "assumptions": list(assumptions)}


def _finding(reported: Reported) -> Json:
    finding = reported.finding
    return {
        "rule": finding.rule,
        "severity": str(finding.severity),
        "workload": finding.workload,
        "message": finding.message,
        "file": finding.file,
        "line": finding.line,
        "fixes": [
            {
                "title": each.fix.title,
                "safe": each.fix.safe,
                "diff": each.plan.preview,
                "outcome": each.fix.outcome,
            }
            for each in reported.offers
        ],
    }
