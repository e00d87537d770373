"""What `podgrid place` says before the grid: the verdicts, and what the what-ifs changed."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from podgrid_engine.analysis.verdicts import Verdict, VerdictLevel
from podgrid_engine.cluster.pod_store import EventType
from podgrid_engine.render.grid.summary import spread_of
from podgrid_engine.render.spans import Line, Span, Tone, span, wrapped
from podgrid_engine.render.verdicts import FOLDED_AS, folded_line, mark, workload_names
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.simulation.summaries import as_in_the_grid
from podgrid_engine.support.text import counted
from podgrid_engine.whatif.downtime import worse_spread
from podgrid_engine.whatif.karpenter_disruption import Consolidate, Drift

# Folding so few workloads would save little.
_FEW = 4


def touched_workloads(placement: Placement) -> set[str]:
    """The ids of those that a what-if or a rollout acted on, but for DaemonSets.

    Either their pods came or went, or they were given a change that has yet to reach the pods.
    """
    events = placement.events[placement.stages[0].events.start :] if placement.stages else ()
    # A pod that was Pending already is tried again after any change, which changes nothing for it.
    ids = {
        event.pod.workload for event in events if event.pod and event.what is not EventType.PENDING
    }
    origin = placement.end.origin
    for id_ in placement.cluster.index.differing_from(origin.index) if placement.stages else ():
        was, now = origin.workloads.get(id_), placement.workloads[id_]
        if was and (was.revision, was.controller.replicas) != (
            now.revision,
            now.controller.replicas,
        ):
            ids.add(id_)
    return {
        id_ for id_ in ids & placement.workloads.keys() if not placement.workloads[id_].per_node
    }


def _worsened_by_karpenter(before: Placement, after: Placement, ids: Collection[str]) -> set[str]:
    """Those that its disruption leaves worse spread, which is what one rehearses it to learn."""
    if not any(isinstance(each, Consolidate | Drift) for each in after.end.what_ifs):
        return set()
    return {id_ for id_ in ids if worse_spread(before, after, after.workloads[id_])}


def stage_lines(placement: Placement, width: int) -> Iterator[Line]:
    for stage in placement.stages:
        title, verdict = (as_in_the_grid(placement, each) for each in (stage.title, stage.verdict))
        yield from wrapped([span(f"{title}: ", Tone.STRONG), span(verdict)], width)


def verdict_lines(
    placement: Placement,
    verdicts: Mapping[str, Verdict],
    ids: Sequence[str],
    key: str | None,
    width: int,
    before: Placement | None = None,
) -> Iterator[Line]:
    """Give a line to each workload in trouble, in the order of `ids`, and fold the others.

    With `before`, each line shows how the workload's spread has changed since.
    """
    names = workload_names(placement.workloads)
    folded: dict[VerdictLevel, list[str]] = defaultdict(list)
    worse = _worsened_by_karpenter(before, placement, ids) if before else ()
    may_fold = sum(id_ in verdicts for id_ in ids) > _FEW
    rows = []
    for id_ in ids:
        if verdict := verdicts.get(id_):
            if verdict.level in FOLDED_AS and may_fold and id_ not in worse:
                folded[verdict.level].append(names[id_])
                continue
            sign, label, reason = mark(verdict.level), str(verdict.level), verdict.reason
        elif before and (reason := _scaled_to_zero(placement, id_)):
            sign, label = Span("·", Tone.MUTED), "no verdict"
        else:
            continue
        spread = spread_of(placement, id_, key)
        if before and (old := spread_of(before, id_, key)) != spread:
            spread = f"{old} → {spread}"
        rows.append((names[id_], spread, sign, label, reason))
    name_width = max((len(name) for name, *_ in rows), default=0)
    spread_width = max((len(spread) for _, spread, *_ in rows), default=0)
    for name, spread, sign, label, reason in rows:
        line = [
            sign,
            span(f" {name.ljust(name_width)}  ", Tone.STRONG),
            Span(f"{spread.ljust(spread_width)}  "),
            Span(f"{label}: ", sign.tone),
            span(as_in_the_grid(placement, reason)),
        ]
        margin = name_width + spread_width + 6
        yield from wrapped(line, width, " " * (margin if margin < width / 2 else 4))
    for level, group in folded.items():
        yield folded_line(level, f"{len(group):,} {FOLDED_AS[level]}", group, width)


def _scaled_to_zero(placement: Placement, id_: str) -> str:
    """Why a service has no verdict, if it wants no pods. An operator may still be keeping some."""
    workload = placement.workloads[id_]
    if not workload.is_service or workload.controller.replicas != 0:
        return ""
    left = len(placement.placed(id_))
    return "It wants no replicas" + f", but still has {counted(left, 'pod')}" * bool(left) + "."
