"""Makes the plan for the size of a cluster, and puts its answer into words."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from podgrid_engine.autoscaling.pool_options import PoolOptions
from podgrid_engine.cluster.pod_store import EventType
from podgrid_engine.model.labels import HOSTNAME
from podgrid_engine.model.node import Node, price_in_words, total_price
from podgrid_engine.model.pod import Pod
from podgrid_engine.multicluster.cluster_set import cluster_set
from podgrid_engine.planning.plan import kubectl, readiness_wait
from podgrid_engine.planning.size.demand import belongs_to_node
from podgrid_engine.planning.size.new_cluster import NewCluster
from podgrid_engine.planning.size.rehearsal import (
    losses,
    newly_exposed,
    pending_in,
    tries_every_node,
)
from podgrid_engine.planning.size.removal import Removal
from podgrid_engine.planning.size.result import SizePlan, Survive
from podgrid_engine.planning.size.solver import Solution
from podgrid_engine.scheduler.cycle import Scheduler
from podgrid_engine.session import Session
from podgrid_engine.simulation.budgets import budgets_over
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.simulation.simulation import resume
from podgrid_engine.simulation.summaries import obstacle
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.interruption import Progress, quiet
from podgrid_engine.support.text import counted, listed
from podgrid_engine.whatif.downtime import what_goes_down
from podgrid_engine.whatif.resizing import RetireNodes
from podgrid_engine.whatif.scaling import Scale

_MOST_NAMED = 5


def plan_size(
    session: Session,
    survive: Survive | None = None,
    at_maximum: bool = False,
    progress: Progress = quiet,
) -> SizePlan:
    """`at_maximum` sizes for the most replicas that each workload's autoscaler allows."""
    cluster = session.cluster
    if len(cluster_set(cluster).clusters) > 1:
        raise InputError("plan size takes one cluster at a time")
    if cluster.pods_unlisted:
        raise InputError(
            "the input has the cluster's nodes but not its pods, so it cannot tell which nodes can"
            " go. Give a whole snapshot, or only the manifests to size a new cluster"
        )
    is_new = cluster.nodes_assumed or cluster.nodes_from_pools
    if is_new and (session.what_ifs or any(pod.node for pod in cluster.found.pods())):
        raise InputError("to size a new cluster, give manifests without running pods or what-ifs")
    # The nodes of the plan must do without any that an autoscaler would add.
    placement = session.with_options(autoscale=False).placement
    if not placement.workloads:
        raise InputError("the input has no workloads to size the cluster for")
    scaled = (each for each in placement.workloads.values() if at_maximum)
    scaling = [Scale(each.id, each.scaler.maximum) for each in scaled if each.scaler]
    simulation = resume(placement)
    for each in scaling:
        each.rehearse(simulation)
    grown = simulation.result()
    if is_new:
        plan = _for_manifests(placement, grown, scaling, survive, progress)
    else:
        plan = _for_cluster(session, grown, scaling, survive, progress)
    if at_maximum and not scaling:
        note = "No workload has an autoscaler, so each is sized for its own replicas."
        plan = replace(plan, notes=[*plan.notes, note])
    return plan


def _for_manifests(
    placement: Placement,
    grown: Placement,
    scaling: Sequence[Scale],
    survive: Survive | None,
    progress: Progress,
) -> SizePlan:
    cluster = placement.cluster
    daemons = PoolOptions(cluster, placement.store.state).daemons
    search = NewCluster(placement, grown, scaling, survive, daemons)
    found, first = search.search(progress) if search.kinds else (None, None)
    if found is None or first is None:
        outcome = "No set of nodes that the pools' types and limits allow holds the workloads"
        outcome += f" after the loss of a {survive}." if survive else "."
        return SizePlan("Size the cluster", (), outcome=outcome, has_problem=True, proved=False)
    nodes, after = found.step.nodes, found.placement
    lost = list(_after_losses(after, survive))
    problems = [*_left_pending(after), *lost]
    notes = [*problems, *_notes(nodes, after, survive)]
    if any(each.zone_skew for each in search.demand.slots):
        notes.append("A required zone spread is given room in every zone that its pods can use.")
    if not (cluster.autoscaling.described or cluster.autoscaling.catalog):
        notes.append(
            "The input has no pool and no InstanceCatalog, so the types are usual ones of AWS."
        )
    price, bound, gap = _measured(search, nodes, float(search.costs @ found.counts), first)
    cost = f" for {words}" if (words := price_in_words(nodes)) else ""
    verb = "holds" if len(nodes) == 1 else "hold"
    what = "the other pods" if after.store.pending else f"all {counted(after.pod_count, 'pod')}"
    loss = f", and survive the loss of any {survive}" if survive and not problems else ""
    answer = f"{counted(len(nodes), 'node')} {verb} {what}{cost}{loss}."
    return SizePlan(
        found.step.title,
        (found.step, *scaling),
        outcome=f"{answer} {_distance(bound, gap)}{_unsurvived(lost, survive)}",
        notes=notes,
        has_problem=bool(problems),
        cut_short=search.cut_short,
        nodes=nodes,
        hourly_price=price,
        lower_bound=bound,
        gap=gap,
        proved=found.missing is None,
    )


def _for_cluster(
    session: Session,
    grown: Placement,
    scaling: Sequence[Scale],
    survive: Survive | None,
    progress: Progress,
) -> SizePlan:
    search = Removal(grown, survive)
    steps, after, first = search.search(progress)
    gone = [search.nodes[name] for step in steps for name in step.nodes]
    nodes = [search.nodes[name] for name in after.nodes.names]
    price, bound, gap = _measured(search, nodes, search.cost_of(nodes), first)
    lost = list(_after_losses(after, survive))
    problems = [*_left_pending(after), *lost]
    saving = f", which saves {words}" if (words := price_in_words(gone)) else ""
    rest = f" The rest cost {words}." if (words := price_in_words(nodes)) and gone else ""
    rest += f" The workloads survive the loss of any {survive}." * bool(survive and not problems)
    answer = f"{len(gone):,} of {counted(len(grown.nodes), 'node')} can go{saving}.{rest}"
    answer = answer if gone else "No node can go."
    notes = [*problems, *_harm(grown, after), *_notes([*nodes, *gone], after, survive)]
    if gone:
        notes.append(
            "After the drains, remove those very machines from their groups at the cloud. "
            "If you stop early, uncordon the nodes that stay."
        )
    return SizePlan(
        f"Remove {counted(len(gone), 'node')}",
        (*scaling, *steps) if steps else (),
        outcome=f"{answer} {_distance(bound, gap)}{_unsurvived(lost, survive)}",
        commands=list(_commands(session, steps)),
        notes=notes,
        has_problem=bool(problems),
        cut_short=search.cut_short,
        nodes=nodes,
        hourly_price=price,
        lower_bound=bound,
        gap=gap,
        removable=gone,
        held={
            name: why for name, why in sorted(search.held.items()) if name in after.nodes.position
        },
    )


def _commands(session: Session, steps: Sequence[RetireNodes]) -> Iterator[str]:
    """A drain does not wait for replacements, so only a budget would keep the next one back."""
    placement = session.placement
    unguarded = {
        name: {
            pod.workload
            for pod in placement.pods_on(name)
            if pod.is_healthy
            and not (belongs_to_node(pod, placement) or budgets_over(pod, placement.cluster))
        }
        for step in steps
        for name in step.nodes
    }
    drains_left = Counter(id_ for ids in unguarded.values() for id_ in ids)
    for step in steps:
        yield kubectl(session, "cordon", *step.nodes)
        for name in step.nodes:
            yield kubectl(session, "drain", name, "--ignore-daemonsets", "--delete-emptydir-data")
            drains_left.subtract(unguarded[name])
            for id_ in sorted(unguarded[name]):
                if drains_left[id_] and (workload := placement.workloads[id_]).is_service:
                    ready = sum(pod.is_healthy for pod in placement.placed(id_))
                    yield readiness_wait(session, workload, ready)


def _measured(
    search: NewCluster | Removal, nodes: Sequence[Node], cost: float, first: Solution
) -> tuple[float | None, float | None, float | None]:
    """The price and its bound, if there are prices, and the gap, unless the bound is zero."""
    price, bound = total_price([node for node in nodes if node.price is not None]), first.bound
    if price is not None:
        cost, prices = price, np.array([node.price or 0.0 for node in search.kinds])
        if (prices != search.costs).any():
            bound = search.solver(prices).solve().bound
    # The solver stops within a thousandth of the bound, which is rounded down.
    bound = min(cost, np.floor(bound * 1e4 + 1e-6) / 1e4)
    gap = float(round(cost / bound - 1, 3)) if bound else None if cost else 0.0
    return price, None if price is None else float(bound), gap


def _distance(bound: float | None, gap: float | None) -> str:
    if gap is None:
        return "No lower bound above zero is known."
    if gap <= 0.001:
        return "Nothing smaller would do." if bound is None else "Nothing cheaper would do."
    measure = "in capacity" if bound is None else f"of {bound:g} an hour"
    return f"That is {gap:.1%} above the lower bound {measure}."


def _unsurvived(lost: Sequence[str], survive: Survive | None) -> str:
    return f" Not every pod comes back after the loss of a {survive}; see the notes." * bool(lost)


def _left_pending(placement: Placement) -> Iterator[str]:
    pods = {pod.workload: pod for pod in placement.store.pending.values()}
    for id_, count in sorted(pending_in(placement).items()):
        title = placement.workloads[id_].title
        yield f"{title} has {counted(count, 'pod')} Pending even so: {obstacle(pods[id_])}."
    for refusal in placement.cluster.refusals:
        yield f"{refusal.document.key} is refused, so no room is planned for it."


def _after_losses(placement: Placement, survive: Survive | None) -> Iterator[str]:
    """What goes wrong in the outages although the nodes have room, once for each workload."""
    if survive == "zone" and len({node.zone for node in placement.nodes} - {""}) < 2:
        yield "The nodes are not in two zones, so nothing survives the loss of a zone."
        return
    pending, said = pending_in(placement), dict[str, str]()
    services = [id_ for id_, each in placement.workloads.items() if each.is_service]
    running = [id_ for id_ in services if placement.placed(id_)]
    for subject, after in losses(placement, survive):
        pods = {pod.workload: pod for pod in after.store.pending.values()}
        for id_, count in (pending_in(after) - pending).items():
            if id_ in said:
                continue
            why = _spread_obstacle(pods[id_], after) if survive == "zone" else ""
            what = f"{counted(count, 'pod')} Pending: {why or obstacle(pods[id_])}"
            said[id_] = f"Losing {subject} leaves {after.workloads[id_].title} with {what}."
        for id_ in running:
            if not (
                after.workloads[id_].per_node
                or any(p.is_placed for p in after.store.pods_of(id_).values())
            ):
                said.setdefault(
                    id_, f"Losing {subject} leaves {after.workloads[id_].title} with no pod."
                )
    yield from (text for _, text in sorted(said.items()))


def _spread_obstacle(pod: Pod, after: Placement) -> str:
    """The cause and its fix, if a spread keeps the pod out of every zone that is left.

    The scheduler's message gives only each node's first obstacle, which is often a lack of room.
    """
    state, nodes = after.store.state, after.nodes
    failures = Scheduler(state.catalog).attempt(pod, state).failures
    alive = nodes.wanted_by(pod.shape) & ~nodes.mask_of(after.end.dead_nodes)
    for spread in pod.shape.spreads:
        if not spread.required or spread.topology_key == HOSTNAME:
            continue
        topology = nodes.topology(spread.topology_key)
        allowed = usable = alive & topology.present
        for failure in failures:
            if failure.path == spread.path:
                allowed = allowed & ~failure.nodes
        if allowed.any() or not usable.any():
            continue
        left = len({node.labels[spread.topology_key] for node in nodes.where(usable)})
        fixes = ["nodeTaintsPolicy: Honor"] * (not spread.honors_taints)
        fixes += [f"minDomains: {left}"] * (spread.min_domains > left)
        if fixes:
            why = "needs more zones than are left"
            why = why if spread.honors_taints else "still counts the dead zone"
            return (
                f"its DoNotSchedule spread {why}. "
                f"More nodes would not help; set {listed(fixes)} on it"
            )
    return ""


def _harm(before: Placement, after: Placement) -> Iterator[str]:
    """What the drains cost, while they run and afterwards."""
    if down := what_goes_down(before, after):
        yield f"While the plan runs, {down}."
    events = after.events[len(before.events) :]
    evicted = (each.pod for each in events if each.pod and each.what is EventType.EVICTED)
    scratch = [e.key for e in evicted if e.uses_empty_dir and not belongs_to_node(e, after)]
    if scratch:
        yield f"The emptyDir data of {listed(scratch, _MOST_NAMED)} is lost."
    by_node = newly_exposed(before, after, "node")
    by_zone = [each for each in newly_exposed(before, after, "zone") if each not in by_node]
    for loss, titles in (("node", by_node), ("zone", by_zone)):
        if titles:
            yield (
                f"Afterwards, the loss of one {loss} takes down {listed(titles, _MOST_NAMED)}. "
                f"To keep the nodes that prevent it, add --survive {loss}."
            )


def _notes(nodes: Sequence[Node], placement: Placement, survive: Survive | None) -> Iterator[str]:
    unpriced = [node for node in nodes if node.price is None]
    if nodes and len(unpriced) == len(nodes):
        yield "Without prices, this is the least capacity. An InstanceCatalog can give prices."
    elif unpriced:
        types = listed(sorted({node.instance_type or "no type" for node in unpriced}))
        yield f"The prices leave out {counted(len(unpriced), 'node')} that have none ({types})."
    if survive == "node" and not tries_every_node(placement):
        yield "Only the fullest nodes of each type and zone were tried for the loss of a node."
