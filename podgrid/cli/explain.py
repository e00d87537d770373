"""`podgrid explain`."""

import click

from podgrid.cli.output import print_json, print_lines, progress_line, terminal_width
from podgrid.cli.request import takes_paths, takes_sources
from podgrid_engine.explain.explanation import Explanation
from podgrid_engine.explain.levels import Levels, explain_levels
from podgrid_engine.explain.pod_lookup import find_pod
from podgrid_engine.model.paths import Json
from podgrid_engine.render.explanation import report_levels
from podgrid_engine.render.spans import Span, Tone, paragraphs, span
from podgrid_engine.sources.request import Request


@click.command("explain")
@click.argument("name", metavar="NAMESPACE/POD")
@takes_paths
@takes_sources
@click.option("-o", "--output", type=click.Choice(["text", "json"]), default="text")
@click.option("--details", is_flag=True, help="Add every reason, the sums and the scores.")
def command(request: Request, name: str, output: str, details: bool) -> int:
    """Say why a pod gets its node, and not the others.

    A workload's name stands for the first of its pods that is stuck, else its first pod.
    """
    with progress_line() as progress:
        session = request.open(progress)
        progress("Placing")
        placement = session.placement
    pod = find_pod(placement, name)
    levels = explain_levels(placement, pod)
    if output == "json":
        print_json(_as_json(levels) | {"assumptions": list(placement.assumptions)})
    else:
        notes = [[span(f"Note: {text}", Tone.MUTED)] for text in placement.assumptions]
        if not details:
            notes.append(
                [Span("--details adds every reason, the sums and the scores.", Tone.MUTED)]
            )
        print_lines(paragraphs([report_levels(levels, terminal_width(), details), notes]))
    return int(not pod.is_placed or pod.status.failure is not None)


def _as_json(levels: Levels) -> Json:
    # It brings in the checks and the editor, which would slow every start.
    from podgrid_engine.findings.fixes.first import best_remedy

    explanation = levels.whole
    preemption, remedy = explanation.preemption, best_remedy(explanation)
    return {
        "pod": explanation.pod.key,
        "state": explanation.pod.state.value,
        "node": explanation.node,
        "message": explanation.message,
        "nodes": _nodes(explanation),
        "clusters": _nodes(levels.proxy) if levels.proxy else [],
        "nominated": preemption.node if preemption else None,
        "victims": [victim.key for victim in preemption.victims] if preemption else [],
        "remedy": {"change": remedy.change, "node": remedy.node} if remedy else None,
        "unmodelled": list(explanation.caveats),
        "autoscalers": list(explanation.obstacles),
    }


def _nodes(explanation: Explanation) -> list[Json]:
    return [
        {
            "name": node.name,
            "feasible": bool(explanation.attempt.feasible[position]),
            "reasons": [
                {"plugin": each.plugin, "message": each.message, "detail": each.detail}
                for each in explanation.reasons(position)
            ],
            "scores": explanation.scores(position),
        }
        for position, node in enumerate(explanation.state.nodes)
    ]
