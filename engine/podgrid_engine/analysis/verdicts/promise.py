"""Whether a workload that is fine now is safe or only lucky. This is the slow half of a verdict."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from podgrid_engine.analysis.domains import in_one
from podgrid_engine.analysis.resilience.outage_result import Outage, OutageResult, outage_results
from podgrid_engine.analysis.resilience.table import Replacements
from podgrid_engine.analysis.settled import SettledReplicas
from podgrid_engine.analysis.setup_jobs import misplaced_volume
from podgrid_engine.analysis.verdicts.crowding import Share, shares, zones_by_service
from podgrid_engine.analysis.verdicts.levels import Verdict, VerdictLevel
from podgrid_engine.analysis.verdicts.stuck import unknown_because
from podgrid_engine.analysis.worst_case import WorstCase, worst_case
from podgrid_engine.model.labels import HOSTNAME, ZONE
from podgrid_engine.model.node import Node
from podgrid_engine.model.pod import Pod, active_pods
from podgrid_engine.model.workload import Workload
from podgrid_engine.multicluster.cluster_set import cluster_set
from podgrid_engine.scheduler.nodes import Mask, NodeTable
from podgrid_engine.session import Session
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.support.interruption import paced
from podgrid_engine.support.memo import memo
from podgrid_engine.support.text import counted, listed
from podgrid_engine.whatif.outage import zone_mask
from podgrid_engine.whatif.unseen_volumes import has_unseen_volumes
from podgrid_engine.workloads.controllers.stateful_set import keeps_names

# As in the resilience table: up to here all workloads compete for the room after an outage,
_MOST_PODS_TO_REPLACE_ALL = 10_000
# and up to here more than one of a workload's nodes is failed.
_MOST_NODES_TO_TRY_ALL = 50
_MOST_PODS_TO_SEARCH = 2000

# The results of the outages that were rehearsed for all workloads, by node label and value.
Rehearsals = dict[tuple[str, str], Mapping[str, OutageResult]]


def lucky_or_safe(session: Session, workload: Workload, rehearsals: Rehearsals) -> Verdict:
    placement = session.placement
    fullest = shares(placement, workload)
    if _has_no_hard_rule(placement, workload) and fullest[0].exposes(fullest[0].total):
        return _by_luck(fullest[0], fullest[0].total, None)
    limits: list[tuple[Share, int, WorstCase]] = []
    for share in fullest:
        # A node never holds more than its zone does.
        if limits and not share.exposes(limits[0][1]):
            break
        # The search is slow, and can only sharpen the reason: the level rests on arithmetic.
        searches = placement.pod_count <= _MOST_PODS_TO_SEARCH
        worst = worst_case(session, workload.id, share.key, searches=searches, with_layout=False)
        if worst.unknown:
            why = worst.verdict.removeprefix("Unknown: ").removesuffix(".")
            return unknown_because(why, "not modelled")
        most = max(worst.most, worst.lasting)
        if share.exposes(most):
            return _by_luck(share, most, worst)
        limits.append((share, most, worst))
    return (
        _unavoidable(fullest)
        or _lacking_zones(placement, workload, fullest[0])
        or _stranded(placement, workload, fullest, rehearsals)
        or _misplaced(placement, workload)
        or _scaled_down(workload, limits)
        or _safe(*limits[0], has_unseen_volumes(placement, workload.id))
    )


def _has_no_hard_rule(placement: Placement, workload: Workload) -> bool:
    """Then all replicas can share a node, and the search for the worst case can be spared."""

    def is_bound(pod: Pod) -> bool:
        shape = pod.shape
        required = any(each.required for each in shape.pod_rules)
        return bool(required or shape.host_ports or pod.claims or pod.disks)

    if keeps_names(workload) or cluster_set(placement.cluster).chooses_cluster(workload):
        return False
    pods = [pod for pod in placement.placed(workload.id) if pod.revision == workload.revision]
    return bool(pods) and not is_bound(pods[0])


def _by_luck(share: Share, most: int, worst: WorstCase | None) -> Verdict:
    most = min(most, share.total)
    many = f"{most:,} of {share.total:,}"
    if most == share.total:
        many = "both" if most == 2 else f"all {most:,}"
    crowd = f"{many} replicas {in_one(share.key)}"
    if worst is None or share.exposes(worst.at_creation):
        now = "It is spread now, but"
        if share.key != HOSTNAME and share.used < min(share.total, share.domains):
            now = f"It is in only {share.used:,} of {share.domains:,} zones now, and"
        reason, brief = f"{now} no required rule forbids {crowd}.", "by luck"
    elif not worst.at_creation:
        reason, brief = "It runs now, but no node could take a new replica.", "cannot restart"
    else:
        cause = worst.breach or f"a later placement can leave up to {most:,}"
        reason = (
            f"Its rules allow only {worst.at_creation:,} of {share.total:,} replicas "
            f"{in_one(share.key)} at creation, but {cause}."
        )
        brief = "until a rollout" if "rollout" in cause else "by luck"
    # Its outages are not tried, so it counts as further from safe than one that only fails those.
    return Verdict(VerdictLevel.LUCKY, reason, brief, faults=2)


def _unavoidable(fullest: Sequence[Share]) -> Verdict | None:
    """An outage that stops it, although no layout in this cluster would do better."""
    for share in fullest:
        if share.most == share.total:
            reason = f"{share.loss}, and the cluster has no other {share.noun}."
            return Verdict(VerdictLevel.LUCKY, reason, f"only one {share.noun}")
        if share.quorum and share.is_too_many(-(-share.total // share.domains)):
            need = f"a third {share.noun}" if share.domains < 3 else "one more replica"
            reason = f"{share.loss}; no spread helps without {need}."
            return Verdict(VerdictLevel.LUCKY, reason, "quorum at risk")
    return None


def _lacking_zones(placement: Placement, workload: Workload, share: Share) -> Verdict | None:
    """A workload must not count as safe just because a zone is down, or a label is missing."""
    pods = placement.placed(workload.id)
    up, down = zones_by_service(placement, pods[0])
    by_zone = share.key != HOSTNAME
    if not by_zone and len(up) > 1:
        return unknown_because("its nodes have no zone label, though others do", "no zone label")
    if not (down and up) or (by_zone and not share.is_too_many(share.most)):
        return None
    loss = share.loss if by_zone else f"Only {up[0]} is in service"
    reason = f"{loss}; no spread helps until {listed(down)} {'are' if down[1:] else 'is'} back."
    return Verdict(VerdictLevel.LUCKY, reason, "a zone is down")


def _misplaced(placement: Placement, workload: Workload) -> Verdict | None:
    if (found := misplaced_volume(placement, workload)) is None:
        return None
    reason = (
        f"The setup Job of {found.pod.name} can bind its volume on {found.node}, "
        "where a required rule then keeps it Pending."
    )
    return Verdict(VerdictLevel.LUCKY, reason, "by luck")


def _scaled_down(
    workload: Workload, limits: Sequence[tuple[Share, int, WorstCase]]
) -> Verdict | None:
    """A controller that removes replicas pays no heed to the rules that placed them."""
    scaler = workload.scaler
    if scaler is None or scaler.paused_at is not None:
        return None
    start = f"Its {scaler.document.key.kind} can scale it down to"
    if scaler.minimum <= 1:
        return Verdict(VerdictLevel.LUCKY, f"{start} one replica.", "can scale to 1")
    for share, most, _ in limits:
        for count in range(scaler.minimum, share.total):
            if replace(share, total=count).exposes(left := min(most, count)):
                reason = f"{start} {count:,} replicas, and leave {left:,} {in_one(share.key)}."
                return Verdict(VerdictLevel.LUCKY, reason, "until scaled in")
    return None


def _stranded(
    placement: Placement, workload: Workload, fullest: Sequence[Share], rehearsals: Rehearsals
) -> Verdict | None:
    # While its node is silent, such a pod gets no replacement that could lack a place.
    if keeps_names(workload) or not workload.controller.recreates:
        return None
    settled = None if shares_outages(placement) else SettledReplicas.of(placement, workload)
    for key, place in paced(_outages(placement, workload, fullest)):
        if settled and settled.short_after_losing(_mask_of(placement.nodes, key, place)) == 0:
            continue
        result = rehearsed(placement, workload.id, key, place, rehearsals)
        if result.short:
            pending = result.replacements is Replacements.PENDING
            fate = "would stay Pending" if pending else f"would not be made: {result.reason}"
            reason = f"If {place} fails, {counted(result.short, 'replacement')} {fate}."
            return Verdict(VerdictLevel.LUCKY, reason, "cannot recover")
    return None


def _outages(
    placement: Placement, workload: Workload, fullest: Sequence[Share]
) -> Iterator[tuple[str, str]]:
    if fullest[0].key != HOSTNAME:
        yield from ((ZONE, zone) for zone in placement.zones(workload.id) if zone)
    if len(placement.nodes) > _MOST_NODES_TO_TRY_ALL:
        yield HOSTNAME, fullest[-1].place
    else:
        names = {pod.node or "" for pod in active_pods(placement.placed(workload.id))}
        yield from ((HOSTNAME, name) for name in sorted(names))


def shares_outages(placement: Placement) -> bool:
    """Whether each outage is rehearsed once, with all workloads competing for the room."""
    return placement.pod_count <= _MOST_PODS_TO_REPLACE_ALL


def rehearsed(
    placement: Placement, workload: str, key: str, place: str, rehearsals: Rehearsals
) -> OutageResult:
    """What becomes of a workload's replacements when one zone, or one node, fails."""
    results = rehearsals.get((key, place))
    if results is None:
        nodes = placement.nodes
        if key == HOSTNAME:
            outage = Outage(place, [nodes[nodes.position[place]]])
        else:
            outage = Outage(place, _nodes_in(nodes, place), (ZONE, place))
        if shares_outages(placement):
            results = rehearsals[key, place] = outage_results(placement, outage)
        else:
            results = outage_results(placement, outage, {workload})
    return results.get(workload, OutageResult(Replacements.NOT_NEEDED))


@memo
def _nodes_in(nodes: NodeTable, zone: str) -> list[Node]:
    return nodes.where(zone_mask(nodes, zone))


def _mask_of(nodes: NodeTable, key: str, place: str) -> Mask:
    return nodes.mask_of([place]) if key == HOSTNAME else zone_mask(nodes, place)


def _safe(share: Share, most: int, worst: WorstCase, is_unseen: bool) -> Verdict:
    rule = worst.rule if worst.rule and most == worst.at_creation else "its required rules"
    limit = f"{most:,} of {share.total:,} replicas can be {in_one(share.key)}"
    reason = f"At most {limit}, even after a rollout, because of {rule}"
    if is_unseen:
        reason = (
            f"In a new deployment, at most {limit}, because of {rule}; "
            "volumes that were made under other rules stay where they are"
        )
    if share.key == HOSTNAME:
        reason += "; the cluster has no second zone, so only nodes are judged."
        return Verdict(VerdictLevel.SAFE, reason, "from node loss", faults=0)
    return Verdict(VerdictLevel.SAFE, f"{reason}.", "guaranteed", faults=0)
