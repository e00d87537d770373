"""One line on how a change to some workloads ended."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from podgrid_engine.autoscaling.obstacle import Cause
from podgrid_engine.cluster.short_names import with_short_names
from podgrid_engine.model.labels import HOSTNAME, short_key
from podgrid_engine.model.paths import FieldPath, value_at
from podgrid_engine.model.pod import Pod, PodState
from podgrid_engine.model.workload import Workload
from podgrid_engine.scheduler.plugins.pod_topology_spread import SpreadCounts, written_spread_counts
from podgrid_engine.scheduler.state import ClusterState
from podgrid_engine.simulation.cordons import CordonHold, cordon_hold
from podgrid_engine.simulation.old_templates import (
    has_replica_sets,
    is_paused,
    partition_of,
    roll_peers,
    rolls_at_once,
)
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.support.text import counted, layout, listed
from podgrid_engine.workloads.controllers.argo import RolloutController, why_stable_pods_stay
from podgrid_engine.workloads.controllers.replica_set import ReplicaSetController, RollingUpdate
from podgrid_engine.workloads.controllers.stateful_set import StatefulSetController

_MOST_VERDICTS = 2
_NO_ROOM = "no suitable node has room"
_VOLUME_WORDS = "[Pp]ersistent ?[Vv]olume|volume node affinity|available volume zone|VolumeBinding"
_NODE_RULE_WORDS = "node affinity/selector|scheduler-enforced node affinity"
# A pattern for one of the scheduler's reasons, its gist for a list, and the same as a clause. The
# scheduler names the first filter that each node fails, so the later filters come first here:
# they are what stops the nodes that would otherwise do.
_OBSTACLES = (
    ("scheduling gate", "gated", "there is a scheduling gate"),
    ("no scheduler is called", "no such scheduler", "the schedulerName names no scheduler"),
    ("cannot allocate all claims", "no device", "no suitable node has the devices free"),
    ("resourceclaim not available", "no device", "no suitable node reaches the claim's devices"),
    ("pod affinity rules", "no partner", "no suitable node meets the pod affinity"),
    ("anti-affinity rules", "kept apart", "an anti-affinity rules out every suitable node"),
    ("topology spread", "spread blocks it", "the required spread rules out every suitable node"),
    ("^Insufficient ", "no room", _NO_ROOM),
    ("Too many pods", "no room", "the suitable nodes are at their limit of pods"),
    ("max volume count", "no room", "the suitable nodes can attach no more volumes"),
    (_VOLUME_WORDS, "no volume", "no suitable node can reach a volume for the claim"),
    ("free ports", "port taken", "the host port is taken on every suitable node"),
    (_NODE_RULE_WORDS, "no node matches", "no usable node matches the node rules"),
    ("had (untolerated )?taint", "nodes tainted", "the nodes have taints that are not tolerated"),
    ("were unschedulable", "nodes cordoned", "the nodes are cordoned"),
)
# The reasons for nodes that were never in question, which explain nothing.
_NOT_TRIED = r"didn't satisfy plugin\(s\) \[|were in another cluster|target in different namespace"
_KNOWN_REASON = re.compile("|".join([*(words for words, _, _ in _OBSTACLES), _NOT_TRIED]))


def obstacle(pod: Pod) -> str:
    """Why a pod is pending or waiting, without the scheduler's preamble and afterthoughts."""
    message = (pod.message or "").split(" nodes are available: ", 1)[-1]
    return message.split(". ", 1)[0].removesuffix(".")


def plain_obstacle(pod: Pod, placement: Placement | None = None) -> tuple[str, str]:
    """Why a pod is pending, as a few words and as a clause, without the counts of nodes.

    Given the placement in which it is pending, this also names the cordons that hold the pod,
    and a rule that holds off the pools.
    """
    message = obstacle(pod)
    hold = cordon_hold(placement, pod) if placement else None
    if placement and hold and hold.is_total:
        return "nodes cordoned", _all_cordoned(pod, hold, placement)
    brief, why = _main_reason(pod, message)
    # Otherwise an empty node in another zone would seem to prove the clause wrong.
    if why == _NO_ROOM and "PersistentVolume's node affinity" in message:
        why = "no node that can reach its volume has room"
    if placement and hold:
        names = placement.nodes.names_where(hold.nodes)
        why += f", apart from the cordoned {listed(names, most=2)}"
    if brief == "no room" and placement and (rule := _rule_against_new_nodes(pod, placement)):
        why += f", and the required {rule} rules out a new one"
    return brief, why


def _all_cordoned(pod: Pod, hold: CordonHold, placement: Placement) -> str:
    if not hold.by_volume:
        return "every node that suits it is cordoned"
    zones = {node.zone for node in placement.nodes.where(hold.nodes)}
    if len(zones) == 1 and (zone := zones.pop()) and _has_bound_volume(pod, placement):
        return f"its volume is in {zone}, where every node that it can use is cordoned"
    return "every node that suits it and can reach its volume is cordoned"


def _main_reason(pod: Pod, message: str) -> tuple[str, str]:
    """A reason for which podgrid has no words comes first, since added plugins filter last."""
    entries = (
        re.findall(r"(?:^|, )(\d+) (.+?)(?=, \d+ |$)", message) if message[:1].isdigit() else []
    )
    reasons = [reason for _, reason in sorted(entries, key=lambda each: -int(each[0]))]
    for reason in reasons:
        lacked = reason.removeprefix("Insufficient ")
        if not _KNOWN_REASON.search(reason) or lacked not in (reason, *pod.shape.requests):
            if reason.startswith("node(s) "):
                return "Pending", reason.replace("node(s)", "the suitable nodes", 1)
            return "Pending", f"the suitable nodes are refused ({reason})"
    for words, brief, why in _OBSTACLES:
        if any(re.search(words, reason) for reason in reasons or [message]):
            return brief, why
    return "Pending", message


def _rule_against_new_nodes(pod: Pod, placement: Placement) -> str:
    """Under an autoscaler, full nodes matter only if it can add none that the pod allows."""
    required = {each.path for each in pod.shape.pod_rules if each.required}
    for each in placement.pool_obstacles(pod) if required else ():
        if each.cause is Cause.OTHER_PODS and each.path in required:
            if "topologySpreadConstraints" in each.path:
                return "spread"
            return "anti-affinity" if "podAntiAffinity" in each.path else "pod affinity"
    return ""


def names(pods: Iterable[Pod]) -> str:
    return listed(sorted(pod.name for pod in pods), most=2)


def sentence(clauses: Iterable[str]) -> str:
    return "; ".join(filter(None, clauses)) + "."


def cannot_start(pods: Sequence[Pod]) -> str:
    """A clause on pods that have a node but do not start, if there are any."""
    if not pods:
        return ""
    more = f", like {len(pods) - 1:,} more," if pods[1:] else ""
    return f"{pods[0].name}{more} cannot start on {pods[0].node}: {pods[0].message}"


def stranded(before: Placement, after: Placement) -> str:
    """A clause on the pods that have come to lack a node, or else that newly cannot start."""
    earlier = Counter(pod.workload for pod in before.store.pending.values())
    pods = []
    for pod in after.unplaced:
        if pod.state is PodState.PENDING:
            earlier[pod.workload] -= 1
            if earlier[pod.workload] < 0:
                pods.append(pod)
    if not pods:
        known = {pod.key for pod in before.unstarted}
        return cannot_start([pod for pod in after.unstarted if pod.key not in known])
    titles = listed(dict.fromkeys(after.workloads[pod.workload].title for pod in pods), most=2)
    # The reason is for one pod, so it would mislead about another workload's.
    is_one = len({pod.workload for pod in pods}) == 1
    why = f" ({plain_obstacle(pods[0], after)[1]})" if is_one else ""
    return f"{counted(len(pods), 'pod')} of {titles} left Pending{why}"


def change_title(workloads: Sequence[str], placement: Placement) -> str:
    changed = [placement.workloads[id_] for id_ in workloads]
    rolls = any(rolls_at_once(each, placement.cluster) for each in changed)
    verb = "Roll out" if rolls or placement.end.reconciler.found_rollouts.resumed else "Scale"
    return f"{verb} {listed(each.title for each in changed)}"


def change_verdict(workloads: Sequence[str], before: Placement, after: Placement) -> str:
    """The workloads in trouble come first."""
    troubled = {pod.workload for pod in (*after.unplaced, *after.unstarted)}
    ordered = sorted(workloads, key=lambda id_: id_ not in troubled)
    verdicts = [_verdict(after.workloads[id_], before, after) for id_ in ordered[:_MOST_VERDICTS]]
    if rest := len(ordered[_MOST_VERDICTS:]):
        verdicts.append(f"And {counted(rest, 'more workload')}.")
    return " ".join(verdicts)


def _verdict(workload: Workload, before: Placement, after: Placement) -> str:
    earlier = before.workloads.get(workload.id)
    revised = earlier is not None and (
        earlier.revision != workload.revision
        or (rolls_at_once(earlier, before.cluster) and not before.events)
        or workload.id in after.end.reconciler.found_rollouts.resumed
        or (earlier.controller.replicas == workload.controller.replicas and earlier is not workload)
    )
    if revised and old_pods(workload, before):
        return sentence(_rollout(workload, before, after))
    return sentence(_scaling(workload, before, after))


def old_pods(workload: Workload, placement: Placement) -> list[Pod]:
    pods = placement.store.pods_of(workload.id).values()
    return [pod for pod in pods if pod.revision != workload.revision]


def _unplaced(workload: Workload, placement: Placement) -> list[Pod]:
    """The pending pods first."""
    pods = [pod for pod in placement.unplaced if pod.workload == workload.id]
    return sorted(pods, key=lambda pod: pod.state is not PodState.PENDING)


def _scaling(workload: Workload, before: Placement, after: Placement) -> Iterator[str]:
    had, has = len(before.placed(workload.id)), len(after.placed(workload.id))
    change = "stays at" if had == has else f"goes from {had:,} to"
    yield f"{workload.title} {change} {counted(has, 'pod')}"
    if had or has:
        yield _zones(workload, before, after)
    wanted = workload.controller.replicas
    if wanted is not None and has > wanted:
        unready = _unready(workload, after)
        waits = f"it waits for {names(unready)}, not ready" if unready else ""
        yield _why_operator_keeps_pods(workload, after) or waits
    if unplaced := _unplaced(workload, after):
        yield f"{len(unplaced):,} more cannot start ({obstacle(unplaced[0])})"
    yield cannot_start(after.unstarted_of(workload.id))
    if has < had and (skew := _broken_spread(workload, after)):
        yield f"{skew}, because scaling down ignores spread"


def _rollout(workload: Workload, before: Placement, after: Placement) -> Iterator[str]:
    old = [pod for pod in old_pods(workload, after) if not pod.status.terminating]
    unplaced = _unplaced(workload, after)
    new = sum(pod.revision == workload.revision for pod in after.placed(workload.id))
    if old and (reason := _why_nothing_is_replaced(workload, after)):
        yield f"{workload.title} keeps {counted(len(old), 'old pod')}: {reason}"
    elif unplaced or after.unstarted_of(workload.id) or len(old) > partition_of(workload):
        yield from _stuck(workload, new, old, unplaced, after)
    else:
        yield f"{workload.title} rolls out {counted(new, 'pod')}"
        if old:
            yield f"its partition keeps {len(old):,} on the old template"
        yield _zones(workload, before, after)
        skew = _broken_spread(workload, after)
        if _held_by_volumes(workload, before, after):
            yield ", because ".join(filter(None, [skew, "volumes hold its pods where they were"]))
        elif skew:
            yield skew + _cause_of_skew(workload, after)


def _stuck(
    workload: Workload, new: int, old: Sequence[Pod], unplaced: Sequence[Pod], after: Placement
) -> Iterator[str]:
    progress = f"{new:,} new and {counted(sum(pod.is_placed for pod in old), 'old pod')}"
    pod = unplaced[0] if unplaced else None
    if pod and pod.revision == workload.revision and _is_deadlocked(workload, pod, old):
        yield (
            f"{workload.title} deadlocks at {progress}: required anti-affinity leaves no node "
            "for the surge pod, and with maxUnavailable 0 no old pod makes way"
        )
        return
    unready, unstarted = _unready(workload, after), after.unstarted_of(workload.id)
    # Like the verdicts, this calls a workload stuck only for trouble with pods of its own.
    waits_for_others = unready and all(each.workload != workload.id for each in unready)
    yield f"{workload.title} is {'held back' if waits_for_others else 'stuck'} at {progress}"
    if unstarted:
        yield cannot_start(unstarted)
        return
    if pod is None:
        if unready:
            yield f"it waits for {names(unready)}, not ready"
        return
    state = "Pending" if pod.state is PodState.PENDING else "waiting"
    yield f"{pod.name} is {state} ({obstacle(pod)})"
    if pod.revision != workload.revision and isinstance(workload.controller, StatefulSetController):
        yield f"the {workload.kind} does not replace a Pending pod: delete it by hand"
    elif pod.state is PodState.PENDING and _has_bound_volume(pod, after):
        yield "its volume holds it where it was"
    if old:
        yield why_stable_pods_stay(workload.controller)


def _unready(workload: Workload, placement: Placement) -> list[Pod]:
    """Its own pods that are not ready, and those of the workloads that roll with it."""
    group = [workload, *roll_peers(workload.id, placement.cluster)]
    return [pod for each in group for pod in placement.pods_of(each.id) if not pod.is_healthy]


def _is_deadlocked(workload: Workload, pod: Pod, old: Sequence[Pod]) -> bool:
    controller = workload.controller
    if why_stable_pods_stay(controller) or not (
        isinstance(controller, ReplicaSetController)
        and isinstance(controller.strategy, RollingUpdate)
    ):
        return False
    repelled = any(
        term.anti and term.required and term.selector and term.selector.matches(other.labels)
        for each in old
        for holder, other in ((pod, each), (each, pod))
        for term in holder.shape.terms
    )
    _, unavailable = controller.strategy.bounds(controller.replicas)
    return repelled and not unavailable and "anti-affinity" in obstacle(pod)


def _why_operator_keeps_pods(workload: Workload, placement: Placement) -> str:
    if not isinstance(workload.controller, StatefulSetController):
        return ""
    pods = list(placement.store.pods_of(workload.id).values())
    return workload.controller.why_pods_are_kept(workload, pods)


def _why_nothing_is_replaced(workload: Workload, placement: Placement) -> str:
    strategy = workload.strategy_at.value if workload.strategy_at else None
    controller = workload.controller
    if is_paused(workload) or (isinstance(controller, RolloutController) and controller.is_paused):
        return "it is paused"
    if isinstance(controller, RolloutController) and controller.is_aborted(workload):
        return "it was aborted"
    if value_at(strategy, ("type",)) == "OnDelete":
        return "with OnDelete, a pod is replaced only when someone deletes it"
    if isinstance(workload.controller, ReplicaSetController) and not workload.controller.strategy:
        return f"a {workload.kind} does not replace running pods"
    return _why_operator_keeps_pods(workload, placement)


def _zones(workload: Workload, before: Placement, after: Placement) -> str:
    earlier, later = (
        layout(count for zone, count in each.domains(workload.id).items() if zone is not None)
        for each in (before, after)
    )
    if not later:
        return ""
    return f"zones stay {later}" if earlier == later else f"zones {earlier} → {later}"


def _newest(workload: Workload, placement: Placement) -> Pod | None:
    return max(placement.placed(workload.id), key=lambda pod: pod.status.created, default=None)


def broken_spreads(pod: Pod, state: ClusterState) -> dict[FieldPath, SpreadCounts]:
    """A pod's constraints that are exceeded as things stand, by path. The required ones first."""
    broken = {}
    for spread in sorted(pod.shape.spreads, key=lambda each: not each.required):
        counted_now = written_spread_counts(spread, pod, state)
        if _skew(counted_now) > spread.max_skew:
            broken[spread.path] = counted_now
    return broken


def _skew(each: SpreadCounts) -> int:
    counts = each.totals.take(each.domains)
    return int(counts.max() - counts.min()) if len(counts) else 0


def _broken_spread(workload: Workload, placement: Placement) -> str:
    pod = _newest(workload, placement)
    if pod is None or not pod.shape.spreads:
        return ""
    for each in broken_spreads(pod, placement.store.state.fork()).values():
        key = short_key(each.spread.topology_key)
        noun = "node" if each.spread.topology_key == HOSTNAME else key
        return (
            f"one {noun} has {_skew(each)} more than another, where maxSkew allows "
            f"{each.spread.max_skew}"
        )
    return ""


def _cause_of_skew(workload: Workload, placement: Placement) -> str:
    pod = _newest(workload, placement)
    constraints = pod.shape.spec.topology_spread_constraints if pod else ()
    label = workload.revision_label
    if has_replica_sets(workload) and any(label not in c.match_label_keys for c in constraints):
        return f", because old pods counted too (matchLabelKeys lacks {label})"
    return ""


def _has_bound_volume(pod: Pod, placement: Placement) -> bool:
    storage = placement.store.state.storage
    lasting = {use.name for use in pod.claims if not use.ephemeral}
    volumes = (
        storage.volumes.get(claim.volume_name)
        for (_, name), claim in storage.claims_of(pod)
        if name in lasting
    )
    return any(volume and volume.node_affinity for volume in volumes)


def _held_by_volumes(workload: Workload, before: Placement, after: Placement) -> bool:
    pods = after.store.pods_of(workload.id).values()
    is_held = any(pod.is_placed and _has_bound_volume(pod, after) for pod in pods if pod.claims)
    return is_held and before.domains(workload.id) == after.domains(workload.id)


def as_in_the_grid(placement: Placement, text: str) -> str:
    """With short names for the nodes, and for those that were there at the start but have gone."""
    return with_short_names(placement.start.state.nodes, with_short_names(placement.nodes, text))
