"""What a step did, in one line."""

from pathlib import Path

from podgrid_engine.analysis.verdicts.change import Direction, Effect
from podgrid_engine.model.edits import Edit
from podgrid_engine.model.node import price_in_words
from podgrid_engine.model.pod import PodState
from podgrid_engine.render.grid.summary import spread_of
from podgrid_engine.render.spans import Line, Span, Tone, span
from podgrid_engine.session import Session
from podgrid_engine.simulation.moves import moves_between
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.simulation.summaries import as_in_the_grid
from podgrid_engine.support.text import counted, listed

_DIRECTIONS = {
    Direction.BETTER: Span("Better: ", Tone.GOOD),
    Direction.SAME: Span(""),
    Direction.WORSE: Span("Worse: ", Tone.BAD),
}


def effect(
    title: str,
    before: Placement,
    after: Session,
    outcome: Effect | None = None,
    workload: str | None = None,
) -> Line:
    """`outcome` is the change in the verdicts, beginning with that of `workload`."""
    placement, stages = after.placement, after.placement.stages
    earlier = {(stage.title, stage.verdict) for stage in before.stages}
    news = [stage.verdict for stage in stages if (stage.title, stage.verdict) not in earlier]
    tone = Tone.BAD if len(placement.unplaced) > len(before.unplaced) else Tone.PLAIN
    own = placement.workloads.get(workload or "") if outcome else None
    # The outcome gives the layout only of a workload that has a verdict.
    told = own.id if own and own.is_service and own.controller.replicas else None
    story = news[-1] if news else _differences(before, placement, told)
    if told:
        story = story.replace(f"; zones {_layout(before, told)} → {_layout(placement, told)}", "")
    details = span(f"{as_in_the_grid(placement, story)} ", tone)
    heading = span(f"{as_in_the_grid(placement, title)}. ", Tone.STRONG)
    if not (outcome and outcome.text):
        return [heading, details._replace(text=details.text.rstrip())]
    is_what_if = bool(after.steps) and not isinstance(after.steps[-1], Edit)
    # An outage leaves fewer zones and nodes to lose, which is no gain for a lucky workload.
    is_no_gain = outcome.direction is Direction.BETTER and outcome.text.startswith("still lucky")
    direction = Direction.SAME if is_what_if and is_no_gain else outcome.direction
    word, name = _DIRECTIONS[direction], f"{own.title} " if own and told else ""
    text = name + outcome.text if name or word.text else outcome.text[0].upper() + outcome.text[1:]
    verdicts = [word, span(f"{text}. ", word.tone)]
    # What became of a what-if is the answer that the user has asked for, so it comes first.
    if is_what_if:
        return [heading, details, *verdicts]
    return [heading, *verdicts, details]


def opening_line(placement: Placement) -> Line:
    """Whatever most needs saying about a placement that has just been loaded."""
    if placement.refusals:
        first, others = placement.refusals[0], len(placement.refusals) - 1
        more = f", and {others:,} more" if others else ""
        where = f" at {Path(first.document.source.name).name}:{first.line}" if first.line else ""
        head = span(f"Refused: {first.document.key.name}{where}{more}. ", Tone.BAD)
        return [head, span(first.violations[0].message), Span("  f finds a fix", Tone.MUTED)]
    if gaps := placement.cluster.inventory.assumptions:
        return [span(gaps[0], Tone.WARNING)]
    if placement.stages:
        return [span(as_in_the_grid(placement, placement.stages[-1].verdict))]
    if stuck := placement.unplaced:
        names = span(f"No node for {listed(pod.name for pod in stuck)}. ", Tone.BAD)
        return [names, Span("The Summary says why, and what would help.")]
    if not placement.workloads:
        return [Span("The input has no workloads. Add your manifests with another -f.")]
    if placement.cluster.nodes_assumed:
        return [Span("The input has no nodes, so these are assumed. Press i for what else is.")]
    return [Span("Pick a workload: the Summary says how safe it is, and what helps.", Tone.MUTED)]


def _differences(before: Placement, after: Placement, told: str | None) -> str:
    moves = moves_between(before, after)
    arrived, left = len(moves.arrived), sum(map(len, moves.left.values()))
    touched = {pod.workload for pods in (moves.arrived, *moves.left.values()) for pod in pods}
    layouts = [
        f"{after.workloads[id_].title} {then} → {now}"
        for id_ in sorted(touched & after.workloads.keys())
        if id_ != told and (then := _layout(before, id_)) != (now := _layout(after, id_))
    ]
    moved = min(arrived, left)
    counts = ((moved, "moved"), (arrived - moved, "more placed"), (left - moved, "fewer placed"))
    pending = sum(pod.state is PodState.PENDING for pod in after.unplaced)
    planned = after.nodes.where(after.nodes.mask_of(after.planned.keys() - before.planned.keys()))
    price = price_in_words(planned)
    parts = [
        listed(layouts, most=2),
        *(f"{count:,} {verb}" for count, verb in counts if count),
        "" if moves else "No pod moves",
        f"{counted(len(planned), 'node')} planned" + f", {price}" * bool(price) if planned else "",
        f"{pending:,} Pending" if pending else "",
    ]
    return "; ".join(filter(None, parts)) + "."


def _layout(placement: Placement, workload: str) -> str:
    return spread_of(placement, workload) if workload in placement.workloads else "none"
