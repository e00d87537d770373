"""The cause and the first fix that `place` prints under its Pending pods, as `check` gives them."""

from collections.abc import Iterator

from podgrid_engine.cluster.short_names import with_short_names
from podgrid_engine.model.pod import PodState
from podgrid_engine.render.spans import Line, Span, Tone, span
from podgrid_engine.simulation.placement import Placement

# Each fix is proved by placing again, so `check` is left to do that on a larger scale.
_MOST_WORKLOADS, _MOST_NODES, _MOST_EVENTS = 3, 500, 2000


def advice_lines(placement: Placement) -> Iterator[Line]:
    pending = (pod for pod in placement.unplaced if pod.state is PodState.PENDING)
    workloads = list(dict.fromkeys(pod.workload for pod in (*pending, *placement.unstarted)))
    if not workloads:
        return
    # It brings in the checks and the editor, which would slow every start.
    from podgrid_engine.findings.fixes.first import first_words

    is_small = len(placement.nodes) <= _MOST_NODES and len(placement.events) <= _MOST_EVENTS
    examined = workloads[:_MOST_WORKLOADS] if is_small else []
    said = set()
    for finding, fix in first_words(placement, examined):
        if (cause := finding.shared_cause or finding.identity) not in said:
            said.add(cause)
            about = span(f" {finding.workload}" if finding.workload else "", Tone.STRONG)
            message = with_short_names(placement.nodes, finding.message)
            yield [Span("Cause", Tone.ACCENT), about, span(f": {message}")]
            if fix:
                yield [Span("Fix", Tone.ACCENT), span(f": {fix}")]
    if examined != workloads:
        yield [Span("podgrid check gives the cause and the fix for each workload.", Tone.MUTED)]
