"""A workload, or a whole cluster, in a few words."""

from collections import Counter
from operator import attrgetter

from podgrid_engine.model.app import App
from podgrid_engine.model.labels import UNREACHABLE_TAINT
from podgrid_engine.model.pod import PodState
from podgrid_engine.render.grid.columns import Domain, domains_of
from podgrid_engine.render.spans import Line, Span, Tone, span
from podgrid_engine.scheduler.nodes import NodeTable
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.support.memo import memo
from podgrid_engine.support.text import counted, layout, listed

_MOST_DOMAINS = 6


def readiness(placement: Placement, workload: str) -> Span:
    """`2/3`: placed and able to start, of those that it wants.

    The extra pods of a rollout count as wanted, whether or not they have found a node.
    """
    states = placement.states(workload)
    owner = placement.workloads[workload]
    placed = sum(not pod.status.terminating for pod in placement.placed(workload))
    unstarted = len(placement.unstarted_of(workload))
    wanted = owner.controller.replicas
    # A finished Job, or a CronJob between its runs, lacks nothing.
    idle = not states and workload not in placement.unmade
    if wanted == 0 and owner.is_service:
        # An operator may keep pods that are no longer wanted.
        return Span(f"{placed - unstarted}/0", Tone.WARNING if states else Tone.MUTED)
    made = placed + states[PodState.PENDING] + states[PodState.WAITING]
    wanted = max(wanted, made) if wanted and not idle else states.total()
    stuck = states[PodState.PENDING] or states[PodState.WAITING] or workload in placement.unmade
    tone = Tone.BAD if stuck or unstarted else Tone.WARNING if states[PodState.LOST] else Tone.MUTED
    return Span(f"{placed - unstarted}/{wanted}", tone)


def spread_of(placement: Placement, workload: str, key: str | None = None) -> str:
    """`1·0·2`; over many domains, how many of them it is in."""
    key = key or placement.zone_key
    domains = domains_of(placement, key)
    homes = map(attrgetter("node"), placement.placed(workload))
    counts = Counter(filter(None, map(_domain_by_node(placement.nodes, key).get, homes)))
    if len(domains) <= _MOST_DOMAINS:
        return layout(counts[domain] for domain in domains)
    return f"in {len(counts):,} of {len(domains):,}"


@memo
def _domain_by_node(nodes: NodeTable, key: str) -> dict[str | None, Domain]:
    return {node.name: (node.cluster, node.labels.get(key)) for node in nodes}


def headline(placement: Placement) -> list[str]:
    """The title, then facts."""
    cluster = placement.cluster
    tainted = (mask for taint, mask in placement.nodes.taints if taint.key == UNREACHABLE_TAINT)
    down = {node.name for mask in tainted for node in placement.nodes.where(mask)}
    lost = sum(pod.state is PodState.LOST for node in down for pod in placement.pods_on(node))
    noun = "assumed node" if cluster.nodes_assumed else "node"
    parts = (
        "live" if cluster.inventory.live else "",
        counted(len(placement.nodes), noun),
        counted(placement.pod_count - lost, "pod"),
        f"{lost:,} lost" * bool(lost),
    )
    return [cluster.inventory.title, *filter(None, parts)]


def without_a_pod(placement: Placement, workload: str | None) -> list[Line]:
    """Why there is no pod to explain."""
    if why := placement.unmade.get(workload or ""):
        return [[Span("It cannot make its pods: ", Tone.BAD), span(why)]]
    app = placement.cluster.inventory.app
    if app and not workload and not placement.refusals:
        return _without_workloads(app)
    refused, idle = Span("Refused ", Tone.BAD), "it is scaled to zero, finished, or between runs"
    return [
        [refused, span(f"{each.document.key}: ", Tone.STRONG), span(each.message)]
        for each in placement.refusals
    ] or [[Span(f"No pods: {idle}." if workload else "No workload.", Tone.MUTED)]]


def _without_workloads(app: App) -> list[Line]:
    """What kept the app from being rendered, or else what it holds instead."""
    lines: list[Line] = [[Span("Broken ", Tone.BAD), span(str(each))] for each in app.errors]
    for each in app.unchecked:
        lines.append([Span("Unchecked ", Tone.WARNING), span(f"{each.what}: {each.why}")])
    if lines:
        return [*lines, [Span("ctrl+r tries again.", Tone.MUTED)]]
    kinds = listed(sorted({each.key.kind for each in app.documents}), most=8)
    return [
        [span(f"No workload. The kinds here are {kinds}." if kinds else "No workload.", Tone.MUTED)]
    ]
