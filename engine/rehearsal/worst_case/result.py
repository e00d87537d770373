"""The worst case as a number, a layout and a sentence."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from msgspec import structs

from podgrid.engine.cluster.world import Event, Happening
from podgrid.engine.model.labels import BETA_ZONE, HOSTNAME, ZONE, short_key
from podgrid.engine.model.pod import Pod, PodState
from podgrid.engine.placement.placement import Placement
from podgrid.engine.rehearsal.anew import fresh_replicas, world_without
from podgrid.engine.rehearsal.clusters.state import FleetState
from podgrid.engine.rehearsal.worst_case.arenas import UnknownError, arenas
from podgrid.engine.rehearsal.worst_case.proof import Proof, domain_codes, prove
from podgrid.engine.scheduler.cycle import Scheduler
from podgrid.engine.session import Session
from podgrid.engine.text import counted

_NOT_IN_THIS_LAYOUT = "no node is left for it in this layout"


@dataclass(frozen=True)
class WorstCase:
    # No layout puts more replicas in one domain. If `exact`, the one in `nodes` puts as many.
    most: int
    exact: bool
    # What allows no more; None if nothing keeps the replicas apart.
    rule: str | None
    verdict: str
    # Whether it is proved that, under any load, no layout is worse than an even one.
    guaranteed: bool = False
    # The worst layout found, in order of arrival.
    pods: Sequence[Pod] = field(default=(), repr=False, compare=False)
    # Whether it takes nodes that an autoscaler has yet to add to reach `most`.
    needs_growth: bool = False

    @property
    def nodes(self) -> Sequence[str]:
        return [pod.node for pod in self.pods if pod.node]


def worst_case(session: Session, workload_id: str, key: str) -> WorstCase:
    """Over every choice among feasible nodes, when the workload is created anew.

    Under the hostname key each node is a domain. Under any other, the nodes that lack it make one.
    """
    placement = session.placement
    workload, where = placement.workloads[workload_id], in_one(key)
    if workload.per_node:
        return _fixed(placement, placement.placed(workload_id), key, where, "one pod to a node")
    replicas = fresh_replicas(placement, workload_id)
    if not replicas.pods or not placement.nodes:
        return WorstCase(0, True, None, "It has no replica to place.")
    if all(pod.node for pod in replicas.pods):
        return _fixed(placement, replicas.pods, key, where, "nodeName")
    total = len(replicas.pods)
    try:
        proofs = [prove(arena, key) for arena in arenas(placement, workload_id, replicas)]
    except UnknownError as error:
        return WorstCase(total, False, None, f"Unknown: {error}.")
    if not any(each.most for each in proofs):
        return WorstCase(0, True, None, "No node can take a replica.")
    worst = _judged(proofs, total, key)
    return replace(worst, pods=_completed(placement, workload_id, replicas.pods, worst.pods))


def _judged(proofs: Sequence[Proof], total: int, key: str) -> WorstCase:
    worst, where = max(proofs, key=lambda each: (each.most, each.reached)), in_one(key)
    rule, today, bounds = worst.rule, worst.most, Counter[str | None]()
    for each in proofs:
        bounds.update(dict.fromkeys(each.domains, max(each.most, each.with_growth)))
    most = min(total, max([today, *bounds.values()]))
    shared = len(bounds) < sum(len(each.domains) for each in proofs)
    rationed = any(each.rationed for each in proofs) and most > 1
    even = most <= -(-total // max(len(bounds), 1))
    guaranteed = even and most < total and all(each.lasts for each in proofs)
    grown = most > today and not shared
    exact = most == worst.reached and not rationed
    share = f"{most} of {total} replicas {where}"
    if guaranteed:
        verdict = f"Guaranteed by {rule}: at most {share}."
    elif rationed:
        verdict = f"Only a bound: at most {share}; the proxy pod's rules may allow fewer."
    elif grown:
        verdict = (
            f"Not guaranteed: these nodes allow {today} of {total} replicas {where}, "
            f"but with an autoscaler it could be {most}."
        )
    elif most > today:
        verdict = f"Only a bound: at most {share}, since clusters have one in common."
    elif not exact:
        verdict = (
            f"Only a bound: at most {share}; the search was cut short, "
            f"having found a layout with {worst.reached}."
        )
    elif total == 1:
        verdict = "It has a single replica."
    elif most == total:
        verdict = f"Not guaranteed: the hard rules allow all {total} replicas {where}."
    elif even:
        verdict = f"Not guaranteed: at most {share} by {rule}, but only under today's load."
    else:
        verdict = f"Not guaranteed: the hard rules allow {share}; more is barred by {rule}."
    named = rule if most < total else None
    return WorstCase(most, exact, named, verdict, guaranteed, worst.layout, grown and not rationed)


def _completed(
    placement: Placement, workload: str, replicas: Sequence[Pod], layout: Sequence[Pod]
) -> Sequence[Pod]:
    """From one cluster's layout to all of theirs: the replicas that it left over spill."""
    if not isinstance(placement.world.state, FleetState):
        return layout
    state, left = world_without(placement, workload).state, {pod.name: pod for pod in replicas}
    scheduler, placed = Scheduler(state.catalog), []
    given = {pod.name: pod.node for pod in layout}
    for pod in [*map(left.pop, given), *left.values()]:
        state.storage.create_claims(pod)
        if node := given.get(pod.name) or scheduler.attempt(pod, state).node:
            placed.append(structs.replace(pod, node=node, state=PodState.PLACED, message=None))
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
        created = structs.replace(pod, node=None, state=PodState.PENDING)
        events += [Event(Happening.CREATED, created), Event(Happening.PLACED, pod)]
    events += [
        Event(
            Happening.CREATED,
            structs.replace(pod, state=PodState.PENDING, message=_NOT_IN_THIS_LAYOUT),
        )
        for pod in fresh_replicas(placement, workload_id).pods
        if pod.name not in placed
    ]
    start = world_without(placement, workload_id)
    world = start.fork()
    for event in events:
        world.apply(event)
    waiting = {id_: pods for id_, pods in placement.waiting.items() if id_ != workload_id}
    return replace(placement, start=start, events=events, world=world, waiting=waiting, stages=())


def in_one(key: str) -> str:
    """As in "2 replicas in one zone"."""
    if key == HOSTNAME:
        return "on one node"
    word = short_key(ZONE if key == BETA_ZONE else key)
    return f"in one domain of {key}" if word == key else f"in one {word}"


def _fixed(placement: Placement, pods: Sequence[Pod], key: str, where: str, rule: str) -> WorstCase:
    """For pods whose nodes the scheduler does not choose."""
    codes, position = domain_codes(placement.nodes, key), placement.nodes.position
    counts = Counter(codes[position[pod.node]] for pod in pods if pod.node in position)
    most = max(counts.values(), default=0)
    verdict = f"Fixed by {rule}: {most} of {counted(len(pods), 'pod')} {where}."
    return WorstCase(most, True, rule, verdict, pods=pods)
