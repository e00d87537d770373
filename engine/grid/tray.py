"""The line for pods that stand on no node of the grid."""

from collections import Counter

from podgrid.engine.grid.marks import looks_of
from podgrid.engine.grid.view import Row, Spot, Subject
from podgrid.engine.model.pod import PodState
from podgrid.engine.spans import Span, Tone, width_of


def tray(subject: Subject, width: int) -> Row:
    placement = subject.placement
    states = Counter(pod.state for pod in placement.unplaced)
    pending, waiting = states[PodState.PENDING], states[PodState.WAITING]
    spans = [
        Span(f"Pending: {pending:,}", Tone.BAD) if pending else Span("Pending: none", Tone.MUTED)
    ]
    if waiting:
        spans.append(Span(f"  waiting: {waiting:,}", Tone.WARNING))
    if placement.strays:
        spans.append(Span(f"  on absent nodes: {len(placement.strays):,}", Tone.MUTED))
    pods = sorted((*placement.unplaced, *placement.strays), key=lambda p: not subject.stands_out(p))
    spans.append(Span(" "))
    x, spots = width_of(spans), []
    shown = pods[: max(0, (width - x - 1) // 2)]
    for pod, look in zip(shown, looks_of(subject, shown), strict=True):
        spans += look.spans
        spots.append(Spot(x + 1, 1, None, pod))
        x += 2
    return Row([*spans, Span("…" * (len(spots) < len(pods)), Tone.MUTED)], tuple(spots))
