"""What a comparison must own up to, so that "No regressions" is not taken for more than it is."""

from collections.abc import Iterator, Sequence

from podgrid_engine.cluster.cluster import Cluster
from podgrid_engine.findings.finding import WORSE_VERDICT, Severity
from podgrid_engine.model.selectors import Requirement, Selector
from podgrid_engine.model.shape import PodShape
from podgrid_engine.planning.diff.outcome import (
    Excuse,
    NotJudged,
    RevisionComparison,
    WorkloadChange,
)
from podgrid_engine.planning.diff.preview import ChangePreview
from podgrid_engine.support.text import listed

_NEUTRAL = "Nothing in the change bears on placement, so a plain restart would do the same."


def unexplained(result: RevisionComparison, touches_placement: bool) -> list[Excuse]:
    """An excuse for each workload that is shown as worse, and of which nothing else is said."""
    entries = (result.regressions, result.accepted, result.excused)
    told = {each.workload for some in entries for each in some}
    errors = (
        Excuse(e.app, e.workload, e.rule, e.message, "It is new only by the scheduler's luck.")
        for e in result.new_findings
        if e.severity == Severity.ERROR
    )
    excuses = []
    for each in (*filter(None, map(_worsening, result.workloads)), *errors):
        if each.workload not in told:
            told.add(each.workload)
            excuses.append(each if touches_placement else each._replace(why=_NEUTRAL))
    return excuses


def _worsening(change: WorkloadChange) -> Excuse | None:
    before, after, subject = change.before, change.after, (change.app, change.id)
    if not (before and after):
        return None
    was, now = before.verdict, after.verdict
    if was and now and now.level.rank < was.level.rank:
        message = f"It goes from {was.level} to {now.level}. {now.reason}"
        why = "The change brings no stuck pod, crowding or blocked drain that was not there before."
        return Excuse(*subject, WORSE_VERDICT, message, why)
    if after.pending > before.pending or (change.rollout and not change.rollout.finishes):
        message = "Its rollout does not finish." if change.rollout else "More pods are Pending."
        why = "It was stuck as badly before the change."
        if not after.pending:
            why = "No pod is Pending: its old pods stay until something else replaces them."
        return Excuse(*subject, "pod-pending", message, why)
    return None


def assumed_labels(
    preview: ChangePreview, changes: Sequence[WorkloadChange]
) -> Iterator[tuple[str, NotJudged]]:
    """The labels that made-up nodes have only because the change asks for them."""
    old, both = preview.old_side.loaded, preview.before.loaded
    users: dict[Requirement, list[WorkloadChange]] = {}
    for change in () if old is both else changes:
        pods = preview.after.placement.pods_of(change.id)
        asked = (each for shape in dict.fromkeys(p.shape for p in pods) for each in _asked(shape))
        for each in dict.fromkeys(asked):
            if _is_on_offer(each, both) and not _is_on_offer(each, old):
                users.setdefault(each, []).append(change)
    for label, using in users.items():
        why = (
            f"It is new to this app, in {listed(each.id for each in using)}. It was assumed to "
            "exist, and could not be checked: if no node has it, the pods may stay Pending. "
            "Give your nodes with -f, or their labels in --nodes."
        )
        yield str(label), NotJudged(f"node label {label}", why, using[0].written)


def _asked(shape: PodShape) -> Iterator[Requirement]:
    """One for each value, since a list may gain a new value beside the old ones."""
    terms = (each for term in shape.node_terms for each in term.match_expressions)
    for each in (*shape.node_selector.requirements, *terms):
        if each.operator == "In":
            yield from (Requirement(each.key, "In", (value,)) for value in each.values)
        else:
            yield each
    yield from (Requirement(each.topology_key, "Exists") for each in shape.pod_rules)


def _is_on_offer(label: Requirement, cluster: Cluster) -> bool:
    in_pools = (pool.fitting(Selector((label,))).any() for pool in cluster.pools)
    return bool(cluster.nodes.satisfying(label).any() or any(in_pools))
