"""One node in words, and the nodes that are planned."""

from collections import Counter
from collections.abc import Sequence

from podgrid_engine.cluster.node_grouping import machine_of
from podgrid_engine.explain.explanation import Explanation
from podgrid_engine.model.node import Node, price_in_words
from podgrid_engine.model.quantity import format_amount
from podgrid_engine.render.grid.marks import conditions, fill_bar
from podgrid_engine.render.spans import Line, Span, Tone, span
from podgrid_engine.scheduler.devices.reports import devices_on
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.support.text import counted, listed


def node_report(placement: Placement, name: str, overlay: Explanation | None) -> list[Line]:
    """With an overlay, it begins with how that pod would fare there."""
    state, position = placement.store.state, placement.nodes.position[name]
    node = state.nodes[position]
    lines: list[Line] = [[span(name, Tone.STRONG)], *(_fit(overlay, name) if overlay else ())]
    lines += ([sign, span(f" {words}")] for sign, words in conditions(node))
    if cause := placement.planned.get(name):
        lines.append([span(f"An autoscaler would add it for {cause}", Tone.ACCENT)])
    if price := price_in_words([node]):
        lines.append([span(f"It costs {price}", Tone.ACCENT)])
    # The name, the used share and the amounts of each thing that the node has.
    gauges = []
    for resource, capacity in node.allocatable.items():
        used = capacity - int(state.free(resource)[position])
        if used or resource in ("cpu", "memory", "pods"):
            amounts = f"{format_amount(resource, used)} of {format_amount(resource, capacity)}"
            gauges.append((resource, used / max(capacity, 1), amounts))
    for driver, used, total in devices_on(position, state):
        gauges.append(("devices", used / total, f"{used:,} of {total:,} from {driver}"))
    widest = max((len(each[0]) for each in gauges), default=0)
    for what, share, amounts in gauges:
        lines.append([span(f"{what:{widest}} "), *fill_bar(share, 10), span(f" {amounts}")])
    labels = sorted(node.labels.items())
    return [*lines, *([span(f"{key}=", Tone.MUTED), span(value)] for key, value in labels)]


def planned_lines(nodes: Sequence[Node]) -> list[Line]:
    """One line on the types and the price of the planned nodes, if there are any."""
    planned = [node for node in nodes if node.planned]
    if not planned:
        return []
    types = (f"{count} × {name}" for name, count in Counter(map(machine_of, planned)).most_common())
    about = "; ".join(filter(None, [listed(types, most=6), price_in_words(planned)]))
    return [[span(f"{counted(len(planned), 'node')} planned", Tone.ACCENT), span(f": {about}")]]


def _fit(overlay: Explanation, name: str) -> list[Line]:
    position = overlay.state.nodes.position.get(name)
    if position is None:
        return []
    if details := overlay.details(position):
        return [[Span("✗ ", Tone.BAD), span(detail)] for detail in details]
    scores = ", ".join(f"{plugin} {score}" for plugin, score in overlay.scores(position).items())
    return [[Span("✓ ", Tone.GOOD), span(f"{overlay.pod.name} fits "), span(scores, Tone.MUTED)]]
