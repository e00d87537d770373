"""A comparison as JSON."""

from podgrid_engine.model.document import FileLine
from podgrid_engine.model.paths import Json
from podgrid_engine.planning.diff.outcome import (
    ChangedFinding,
    Regression,
    RevisionComparison,
    WorkloadChange,
    WorkloadState,
)


def comparison_json(result: RevisionComparison) -> Json:
    return {
        "base": {"revision": result.base, "commit": result.commit},
        "apps": result.apps,
        "workloads": list(map(_workload, result.workloads)),
        "findings": {
            "new": list(map(_finding, result.new_findings)),
            "fixed": list(map(_finding, result.fixed_findings)),
        },
        "regressions": list(map(_regression, result.regressions)),
        "accepted": list(map(_regression, result.accepted)),
        "excused": [each._asdict() for each in result.excused],
        "unchecked": [
            {"what": e.what, **_place(e.written), "why": e.why} for e in result.unchecked
        ],
        "assumptions": result.assumptions,
    }


def _workload(change: WorkloadChange) -> Json:
    return {
        "id": change.id,
        "app": change.app,
        "change": str(change.change),
        "before": _state(change.before),
        "after": _state(change.after),
        "rollout": change.rollout._asdict() if change.rollout else None,
        "can_get_stuck": change.can_get_stuck,
        "new_nodes": [
            {"type": node.instance_type or None, "zone": node.zone, "price": node.price}
            for node in change.new_nodes
        ],
        **_place(change.written),
    }


def _state(state: WorkloadState | None) -> Json | None:
    if state is None:
        return None
    return state._asdict() | {"verdict": state.verdict.as_json() if state.verdict else None}


def _regression(regression: Regression) -> Json:
    return {
        "workload": regression.workload,
        "app": regression.app,
        "rule": regression.rule,
        "message": regression.message,
        **_place(regression.written),
        "fix": regression.fix or None,
    }


def _finding(finding: ChangedFinding) -> Json:
    fields = finding._asdict()
    place = _place(fields.pop("written"))
    return fields | place


def _place(written: FileLine | None) -> Json:
    is_file = written and (written.line or written.file)
    return {"file": written.name if written and is_file else None, "line": written and written.line}
