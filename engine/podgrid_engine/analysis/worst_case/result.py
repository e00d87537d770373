"""The worst case as a number, a layout and a sentence."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.analysis.domains import fullest, in_one
from podgrid_engine.analysis.recreation import fresh_replicas, store_without
from podgrid_engine.analysis.worst_case.candidates import UnknownError, candidates
from podgrid_engine.analysis.worst_case.judge import Judge, Proofs
from podgrid_engine.analysis.worst_case.roomy import RoomyProofs
from podgrid_engine.cluster.pod_store import Event, EventType
from podgrid_engine.model.pod import Pod, PodState
from podgrid_engine.multicluster.cluster_set import cluster_set
from podgrid_engine.session import Session
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.simulation.unknown_nodes import why_nodes_are_unknown
from podgrid_engine.support.struct_fields import compared_without, shown_without
from podgrid_engine.support.text import counted

_NOT_IN_THIS_LAYOUT = "no node is left for it in this layout"


@compared_without("pods")
@shown_without("pods")
class WorstCase(Struct, frozen=True):
    """Three limits on the replicas in one domain, and what they come to."""

    # As the session leaves it: never below `at_creation`, the layout on show or any run seen.
    most: int
    # Whether some layout is known to reach `most`.
    exact: bool
    # When it is created anew under today's load, with everything else in place.
    at_creation: int
    # Under any load, at creation and after every finished rollout.
    lasting: int
    verdict: str
    # What allows no more at creation; None if nothing keeps the replicas apart.
    rule: str | None = None
    # Whether `lasting` is no more than an even share, and nothing in the session breaks it.
    guaranteed: bool = False
    # Whether the input allows no judgement. Every limit is then the number of replicas.
    unknown: bool = False
    # The worst layout found at creation, in order of arrival.
    pods: Sequence[Pod] = ()
    # Whether `at_creation` is reached, if need be on nodes that an autoscaler has yet to add.
    reachable: bool = False
    # A clause on what breaks the limit that holds at creation, if anything does.
    breach: str = ""

    @property
    def nodes(self) -> Sequence[str]:
        return [pod.node for pod in self.pods if pod.node]


def worst_case(
    session: Session,
    workload_id: str,
    key: str,
    seen: int = 0,
    *,
    searches: bool = True,
    with_layout: bool = True,
) -> WorstCase:
    """Over every choice among feasible nodes. `seen` is the most that any run has had.

    Under the hostname key each node is a domain. Under any other, the nodes that lack it make one.
    Unless it `searches`, it finds no layout, and `at_creation` is only a bound.
    Without `with_layout` it may spare a search that could not change the numbers. It then has no
    layout, and does not say that any reaches them.
    """
    placement = session.placement
    workload, placed = placement.workloads[workload_id], placement.placed(workload_id)
    shown = fullest(placement.nodes, placed, key)
    seen, total = max(seen, shown), max(seen, len(placed), workload.controller.replicas or 0)
    if why := why_nodes_are_unknown(placement, workload_id):
        return _unknown(total, why)
    if workload.per_node:
        return _fixed(placement, placed, key, "one pod to a node", seen)
    roomy = None if searches and with_layout else RoomyProofs.of(session, workload, key)
    if roomy and (roomy.is_reached or not searches):
        return _judged(Judge(session, workload, key, roomy), roomy.total, shown, seen, [])
    replicas = fresh_replicas(placement, workload_id)
    if not replicas.pods or not placement.nodes:
        return _without_room("It has no replica to place", seen, total, key)
    if all(pod.node for pod in replicas.pods):
        return _fixed(placement, replicas.pods, key, "nodeName", seen)
    try:
        clusters = list(candidates(placement, workload_id, replicas))
        judge = Judge(session, workload, key, Proofs(placement, key, clusters, searches))
    except UnknownError as error:
        return _unknown(total, str(error))
    if not any(each.most for each in judge.proofs):
        return _without_room("No node can take a new replica", seen, total, key)
    layout = _completed(placement, workload_id, replicas.pods, judge.worst.layout)
    return _judged(judge, len(replicas.pods), shown, seen, layout)


def _judged(judge: Judge, replicas: int, shown: int, seen: int, layout: Sequence[Pod]) -> WorstCase:
    verdict = judge.verdict(shown, seen)
    return WorstCase(
        most=verdict.most,
        exact=judge.is_exact and verdict.most == judge.at_creation,
        at_creation=judge.at_creation,
        lasting=judge.lasting,
        verdict=verdict.text,
        rule=judge.worst.rule if judge.at_creation < replicas else None,
        guaranteed=verdict.guaranteed,
        pods=layout,
        reachable=judge.is_exact or judge.needs_provisioning,
        breach=verdict.breach,
    )


def _unknown(total: int, why: str) -> WorstCase:
    return WorstCase(total, False, total, total, f"Unknown: {why}.", unknown=True)


def _without_room(clause: str, seen: int, total: int, key: str) -> WorstCase:
    beside = f"; those that run leave up to {seen} {in_one(key)}" if seen else ""
    return WorstCase(seen, True, 0, total, f"{clause}{beside}.")


def _completed(
    placement: Placement, workload: str, replicas: Sequence[Pod], layout: Sequence[Pod]
) -> Sequence[Pod]:
    """Complete one cluster's layout: the replicas that it left over go to the other clusters."""
    clusters = cluster_set(placement.cluster)
    if clusters.has_one_scheduler:
        return layout
    state, left = store_without(placement, workload).state, {pod.name: pod for pod in replicas}
    scheduler, placed = clusters.scheduler(), []
    given = {pod.name: pod.node for pod in layout}
    for pod in [*map(left.pop, given), *left.values()]:
        state.storage.create_claims(pod)
        if node := given.get(pod.name) or scheduler.attempt(pod, state).node:
            placed.append(replace(pod, node=node, state=PodState.PLACED, message=None))
            state.add(placed[-1])
    return placed


def worst_placement(session: Session, workload_id: str, worst: WorstCase) -> Placement:
    """The session's placement, with one workload in its worst layout."""
    placement = session.placement
    if placement.workloads[workload_id].per_node or not worst.pods:
        return placement
    placed = {pod.name for pod in worst.pods}
    events = []
    for pod in worst.pods:
        created = replace(pod, node=None, state=PodState.PENDING)
        events += [Event(EventType.CREATED, created), Event(EventType.PLACED, pod)]
    events += [
        Event(
            EventType.CREATED,
            replace(pod, state=PodState.PENDING, message=_NOT_IN_THIS_LAYOUT),
        )
        for pod in fresh_replicas(placement, workload_id).pods
        if pod.name not in placed
    ]
    start = store_without(placement, workload_id)
    store = start.fork()
    for event in events:
        store.apply(event)
    waiting = {id_: pods for id_, pods in placement.waiting.items() if id_ != workload_id}
    return replace(placement, start=start, events=events, store=store, waiting=waiting, stages=())


def _fixed(placement: Placement, pods: Sequence[Pod], key: str, rule: str, seen: int) -> WorstCase:
    """For pods whose nodes the scheduler does not choose."""
    most = max(seen, fullest(placement.nodes, pods, key))
    verdict = f"Fixed by {rule}: {most} of {counted(max(most, len(pods)), 'pod')} {in_one(key)}."
    return WorstCase(most, True, most, most, verdict, rule, pods=pods)
