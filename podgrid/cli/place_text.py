"""A placement for a reader."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from podgrid.cli.place_advice import advice_lines
from podgrid.cli.place_forecast import Forecast
from podgrid.cli.place_summary import stage_lines, touched_workloads, verdict_lines
from podgrid_engine.analysis.verdicts import Verdict
from podgrid_engine.model.pod import PodState
from podgrid_engine.render.grid.layout import Grid
from podgrid_engine.render.grid.legend import Legend, legend_of
from podgrid_engine.render.grid.summary import headline, readiness, spread_of
from podgrid_engine.render.grid.view import GridInput, View
from podgrid_engine.render.node_report import planned_lines
from podgrid_engine.render.prospects import histograms
from podgrid_engine.render.spans import Line, Span, Tone, paragraphs, span
from podgrid_engine.render.verdicts import tally, worst_first
from podgrid_engine.session import Session
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.simulation.summaries import as_in_the_grid
from podgrid_engine.simulation.timeline import timeline
from podgrid_engine.support.text import counted, layout, listed
from podgrid_engine.whatif.drain import StuckDrain, left_to_evict
from podgrid_engine.whatif.lookup import find_label

# Past this many rows, the grid trades pods' names for glyphs.
_ROWS = 50


def placement_text(
    session: Session,
    verdicts: Mapping[str, Verdict],
    forecast: Forecast | None,
    steps: bool,
    view: View,
    focus: str | None,
    width: int,
) -> list[Line]:
    placement = session.placement
    if view.key:
        find_label(placement.nodes, view.key)
    legend = legend_of(placement.workloads.values(), focus)
    listing = [id_ for id_ in legend if focus in (None, placement.workloads[id_].namespace)]
    earlier = placement.before_last_stage()
    grid = Grid(GridInput(placement, legend, earlier, namespace=focus), view, width, _ROWS)
    ranked, touched = worst_first(listing, verdicts), touched_workloads(placement)
    changed = [id_ for id_ in ranked if id_ in touched]
    others = [id_ for id_ in ranked if id_ not in touched]
    undrained = left_to_evict(placement)
    unmoved = {pod.workload for pods in undrained.values() for pod in pods}
    before = placement.at(placement.stages[0].events.start) if placement.stages[1:] else earlier
    changes = list(verdict_lines(placement, verdicts, changed, view.key, width, before))
    due, rest = (
        list(verdict_lines(placement, verdicts, ids, view.key, width))
        for ids in ([e for e in others if e in unmoved], [e for e in others if e not in unmoved])
    )
    homes = as_in_the_grid(placement, listed(name for name, pods in undrained.items() if pods))

    def odds(ids: list[str]) -> list[Line]:
        return [line for id_ in ids for line in _odds(placement, forecast, id_)] if forecast else []

    counts = tally(verdicts[id_] for id_ in listing if id_ in verdicts)
    sections: list[list[Line]] = [
        [[span(" · ".join(headline(placement)), Tone.STRONG)], *filter(None, [counts])],
        [*stage_lines(placement, width), *changes],
        list(_refusals(placement)),
        odds(changed),
        [[span(f"Still to be evicted from {homes}:", Tone.STRONG)], *due] if due else [],
        [[Span("Not touched:", Tone.STRONG)], *rest] if rest and placement.stages else rest,
        [row.spans for row in grid.rows()],
        planned_lines(placement.nodes),
        list(_workloads(placement, legend, listing, view.key)),
        odds(others),
        [
            [span(f"{n:>3}  {as_in_the_grid(placement, m.text)}")]
            for n, m in enumerate(timeline(placement) if steps else (), 1)
        ],
        [*_unplaced(placement), *advice_lines(placement)],
        [[span(f"Note: {text}", Tone.MUTED)] for text in placement.assumptions],
    ]
    return paragraphs(sections)


def _workloads(
    placement: Placement, legend: Legend, listing: list[str], key: str | None
) -> Iterator[Line]:
    widest = max(map(len, listing), default=0)
    for id_ in listing:
        count = readiness(placement, id_)
        yield [
            legend[id_],
            span(f" {id_.ljust(widest)} "),
            count._replace(text=count.text.rjust(7)),
            Span(f"  {spread_of(placement, id_, key)}"),
        ]


def _odds(placement: Placement, forecast: Forecast, id_: str) -> Iterator[Line]:
    living = [pod for pod in placement.pods_of(id_) if pod.state is not PodState.LOST]
    workload = placement.workloads[id_]
    if workload.per_node or max(len(living), workload.controller.replicas or 0) < 2 or not living:
        return
    anew = forecast.layouts_anew(id_)
    layouts = anew or forecast.layouts(id_)
    runs = f"{', created anew' * bool(anew)} in {counted(forecast.runs, 'run')}"
    yield [span(id_, Tone.STRONG), Span(runs if layouts else "", Tone.MUTED)]
    by_order = forecast.layouts_anew(id_, by_order=True) or forecast.layouts(id_, by_order=True)
    yield from histograms(layouts, by_order)
    shown = tuple(sorted(placement.zones(id_).values()))
    is_missed = all(each.zones != shown for each in (*layouts, *by_order))
    if layouts and shown and is_missed and not (anew or placement.unstarted_of(id_)):
        note = f"The grid's {layout(reversed(shown))} can happen too, but came up in no run."
        yield [Span(note, Tone.MUTED)]
    yield [span(forecast.worst_case(id_, placement.zone_key).verdict, Tone.MUTED)]


def _unplaced(placement: Placement) -> Iterator[Line]:
    alike = defaultdict(list)
    for pod in placement.unplaced:
        alike[pod.workload, pod.state, pod.message].append(pod)
    for (_, state, message), pods in alike.items():
        tone = Tone.BAD if state is PodState.PENDING else Tone.WARNING
        names = span(f" {listed(pod.key for pod in pods)}", Tone.STRONG)
        yield [Span(state.value.capitalize(), tone), names, span(f": {message}")]
    for pod in placement.unstarted:
        name = span(f" {pod.key}", Tone.STRONG)
        yield [Span("Cannot start", Tone.BAD), name, span(f" on {pod.node}: {pod.message}")]
    if placement.strays:
        names = span(listed(pod.key for pod in placement.strays))
        yield [Span("On nodes that the input lacks: ", Tone.MUTED), names]


def _refusals(placement: Placement) -> Iterator[Line]:
    for refusal in placement.refusals:
        document = refusal.document
        lead = "Drain blocked by" if isinstance(refusal, StuckDrain) else "Refused"
        for violation in refusal.violations:
            file, _, line, _ = document.locate(violation.path)
            where = f" ({file}:{line})" if line else ""
            name = span(f" {document.key}", Tone.STRONG)
            yield [Span(lead, Tone.BAD), name, span(f"{where}: {violation}")]
