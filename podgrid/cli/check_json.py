"""`podgrid check -o json`."""

from podgrid.cli.check_diff import masked_diff
from podgrid.cli.check_report import Report, Reported, proving
from podgrid_engine.model.paths import Json
from podgrid_engine.support.interruption import Progress, quiet


def findings_json(report: Report, progress: Progress = quiet) -> Json:
    entries = proving(_finding, report.findings, progress)
    return {
        "findings": [sent or _finding(each) for each, sent in entries],
        "apps": [
            {"name": app.name, "kind": str(app.kind), "workloads": workloads}
            for app, workloads in report.apps.items()
        ],
        "unchecked": unchecked_json(report),
        "assumptions": report.assumptions,
    }


def unchecked_json(report: Report) -> list[Json]:
    return [
        {"what": each.what, "file": each.file, "line": each.line, "why": each.why}
        for each in report.unchecked
    ]


def _finding(reported: Reported) -> Json:
    finding = reported.finding
    return {
        "rule": finding.rule,
        "severity": str(finding.severity),
        "app": reported.app,
        "workload": finding.workload,
        "apps": reported.apps,
        "workloads": reported.workloads,
        "message": finding.message,
        "file": finding.file,
        "line": finding.line,
        "fixes": [
            {
                "title": each.fix.title,
                "safe": each.fix.safe,
                "diff": masked_diff(each.plan),
                "outcome": each.fix.outcome,
            }
            for each in reported.offers
        ],
    }
