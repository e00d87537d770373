"""The phrases that the text and the Markdown of a comparison share."""

from collections import Counter

from podgrid_engine.analysis.verdicts import VerdictLevel
from podgrid_engine.model.document import FileLine
from podgrid_engine.model.node import price_in_words
from podgrid_engine.planning.diff.outcome import (
    ChangeKind,
    RevisionComparison,
    WorkloadChange,
    WorkloadState,
)
from podgrid_engine.support.text import aligned, counted, layout, listed

_MOST_DOTS = 8


def tally(result: RevisionComparison) -> str:
    """As in "2 regressions · 2 workloads changed, 1 removed · 1 unchecked"."""
    kinds = Counter(each.change for each in result.workloads)
    order = (ChangeKind.CHANGED, ChangeKind.ADDED, ChangeKind.REMOVED, ChangeKind.AFFECTED)
    present = [kind for kind in order if kinds[kind]]
    changes = [
        f"{f'{kinds[kind]:,}' if at else counted(kinds[kind], 'workload')} {kind}"
        for at, kind in enumerate(present)
    ]
    regressions = counted(len(result.regressions), "regression")
    parts = [
        regressions if result.regressions else "No regressions",
        f"{len(result.accepted):,} accepted" * bool(result.accepted),
        f"{len(result.excused):,} worse but excused" * bool(result.excused),
        ", ".join(changes),
        f"{len(result.unchecked):,} unchecked" * bool(result.unchecked),
        f"assumed that nodes have {listed(result.assumed_labels)}" * bool(result.assumed_labels),
    ]
    return " · ".join(filter(None, parts))


def has_doubts(result: RevisionComparison) -> bool:
    """Whether a report with no regression is still not all clear."""
    return bool(result.unchecked or result.excused)


def is_quiet(result: RevisionComparison) -> bool:
    findings = result.new_findings or result.fixed_findings
    return not (result.workloads or result.regressions or has_doubts(result) or findings)


def scope(result: RevisionComparison) -> str:
    total = counted(max(result.total_apps, len(result.apps)), "app")
    return f"the files of {len(result.apps):,} of {total} changed"


def in_order(result: RevisionComparison) -> list[WorkloadChange]:
    """Those with a regression, then those in trouble, then the removals."""
    regressed = {(each.app, each.workload) for each in result.regressions}
    kinds = list(ChangeKind)
    return sorted(
        result.workloads,
        key=lambda each: (
            (each.app, each.id) not in regressed,
            not (each.after and each.after.pending),
            kinds.index(each.change),
        ),
    )


def short_id(id_: str) -> str:
    """Most workloads are Deployments, so that kind goes without saying."""
    return id_.replace("/Deployment/", "/", 1)


def place(written: FileLine | None) -> str:
    if not written:
        return ""
    return f"{written.name}:{written.line}" if written.line else written.name


def replicas(change: WorkloadChange) -> str:
    def count(state: WorkloadState) -> str:
        return f"{state.placed + state.pending if state.replicas is None else state.replicas:,}"

    return _from_to(*(each and count(each) for each in (change.before, change.after)))


def zones(change: WorkloadChange) -> str:
    def counts(state: WorkloadState) -> str:
        return layout(state.zones.get(zone, 0) for zone in change.zones)

    return _from_to(*(each and counts(each) for each in (change.before, change.after)))


def verdicts(change: WorkloadChange) -> str:
    sides = (change.before, change.after)
    before, after = (str(each.verdict.level) if each and each.verdict else None for each in sides)
    if change.can_get_stuck and after and after != VerdictLevel.STUCK:
        after += " or stuck"
    return _from_to(before, after)


def _from_to(before: str | None, after: str | None) -> str:
    return (
        (before or "") if (before or "") == (after or "") else f"{before or '–'} → {after or '–'}"
    )


def course(change: WorkloadChange) -> str:
    """How its rollout goes, and the nodes that it takes."""
    parts = []
    if rollout := change.rollout:
        dip = f"dips to {rollout.fewest_ready:,} ready"
        if change.before and rollout.fewest_ready >= change.before.placed:
            dip = "no dip"
        end = "can get stuck" if change.can_get_stuck else "finishes"
        parts.append(f"{end if rollout.finishes else 'does not finish'}, {dip}")
    if change.after and change.after.pending:
        parts.append(f"{change.after.pending:,} Pending")
    if change.new_nodes:
        names = dict.fromkeys(filter(None, (node.instance_type for node in change.new_nodes)))
        about = "; ".join(filter(None, [listed(names, most=2), price_in_words(change.new_nodes)]))
        parts.append(f"adds {counted(len(change.new_nodes), 'node')}" + f" ({about})" * bool(about))
    return ", ".join(parts)


def picture(change: WorkloadChange) -> list[str]:
    """A dot for each pod under the name of its zone, before and after. Empty if nothing moves."""
    before, after = (each.zones if each else {} for each in (change.before, change.after))
    if before == after or not change.zones:
        return []
    rows = [["", *change.zones]]
    for label, counts in (("before", before), ("after", after)):
        rows.append([label, *(_dots(counts.get(zone, 0)) for zone in change.zones)])
    return aligned(rows)


def _dots(count: int) -> str:
    return "●" * count or "·" if count <= _MOST_DOTS else f"{'●' * _MOST_DOTS} {count:,}"
