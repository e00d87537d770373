"""Plays an upgrade to its end, and reads the blockers, the outages and the losers off it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from podgrid_engine.analysis.verdicts.crowding import worst_crowding
from podgrid_engine.analysis.verdicts.drains import blocked_drains
from podgrid_engine.cluster.pod_store import EventType
from podgrid_engine.cluster.pools.disruption_rules import forbids_disruption
from podgrid_engine.findings.checks.budget_blocks_drain import BudgetBlocksDrain
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.model.labels import DO_NOT_DISRUPT
from podgrid_engine.model.pod import Pod
from podgrid_engine.planning.plan import Plan
from podgrid_engine.planning.rebalance.notes import change_of
from podgrid_engine.planning.upgrade.strategies import GroupUpgrade, upgrades_of
from podgrid_engine.scheduler.nodes import NodeTable
from podgrid_engine.session import Session
from podgrid_engine.simulation.budgets import budget_status, budgets_over, eviction_objection
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.simulation.simulation import resume
from podgrid_engine.simulation.summaries import plain_obstacle
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.interruption import Progress, paced, quiet
from podgrid_engine.support.text import counted, listed
from podgrid_engine.whatif.downtime import Downtime, cannot_serve, downtimes, worse_spread
from podgrid_engine.whatif.nodes import copy_of
from podgrid_engine.whatif.proof import Aim, Trial, prove
from podgrid_engine.whatif.replacement import RefusedEviction, ReplacementRecord

# Each round costs time in proportion to the cluster's nodes, so this is rounds times nodes.
EFFORT = 40_000
_MOST_PROVED = 10
_MOVE_THE_DATA = "Move its data off the node first, or give it a volume that other nodes can reach"


class UpgradeBlocker(NamedTuple):
    workload: str
    # The first node on which it shows.
    node: str
    # A clause.
    why: str
    fix: str


class UpgradePlan(Plan, frozen=True, kw_only=True):
    groups: Sequence[GroupUpgrade]
    blockers: Sequence[UpgradeBlocker]
    outages: Sequence[Downtime]
    # Pods that are Pending now, with the node whose room each takes during the upgrade.
    intruders: Sequence[Pod]
    # By workload id, as in "2·2·2 → 4·1·1".
    worse_spread: dict[str, str]


def plan_upgrade(
    session: Session,
    label: str | None = None,
    surge: int | None = None,
    progress: Progress = quiet,
    effort: int = EFFORT,
) -> UpgradePlan:
    """It is slow, and has checkpoints. Without a label, every group is upgraded in turn."""
    before = session.placement
    if not (groups := upgrades_of(before, label, surge)):
        raise InputError("there are no nodes to upgrade")
    simulation, record, unplayed = resume(before), ReplacementRecord(), []
    rounds_left = max(1, effort // len(before.nodes))
    for at, group in enumerate(groups):
        progress(group.step.title)
        unplayed += group.step.rounds[rounds_left:]
        groups[at] = group._replace(step=replace(group.step, most_rounds=rounds_left))
        if rounds_left:
            groups[at].step.play(simulation, record)
        rounds_left = max(0, rounds_left - len(group.step.rounds))
    after = simulation.result()
    untouched = [pod for names in unplayed for name in names for pod in after.pods_on(name)]
    record.refused += _counted_refusals(after, untouched)
    blockers = [*_blockers(session, after, groups, record), *_local_volumes(after, untouched)]
    outages = {each.workload: each for each in _counted_outages(after, unplayed, _forced(groups))}
    outages |= downtimes(before, after)
    lost = _lost(after, [*record.drained.evicted, *untouched])
    for pod in lost:
        if pod.is_healthy and after.workloads[pod.workload].is_service:
            outages[pod.workload] = Downtime(pod.workload, 0, 1, pod.node or "")
    steps = tuple(each.step for each in groups if each.step.most_rounds)
    count = sum(len(each.step.nodes) for each in groups)
    return UpgradePlan(
        title=f"Upgrade {listed(each.step.group for each in groups)}",
        steps=steps,
        outcome=_headline(count, len(blockers), len(outages), bool(lost), bool(unplayed)),
        notes=list(_notes(lost, record, bool(blockers), sum(map(len, unplayed)))),
        has_problem=bool(blockers),
        cut_short=bool(unplayed),
        groups=groups,
        blockers=blockers,
        outages=[outages[id_] for id_ in sorted(outages)],
        intruders=_intruders(before, after),
        worse_spread=dict(_spread_changes(before, after, record)),
    )


def _blockers(
    session: Session, after: Placement, groups: Sequence[GroupUpgrade], record: ReplacementRecord
) -> list[UpgradeBlocker]:
    """One for each workload and kind of cause."""
    before = session.placement
    names = [name for each in groups for name in each.step.nodes]
    forced = _forced(groups)
    first_node: dict[str, str] = {}
    turns = {name: turn for turn, name in enumerate(names) if name not in forced}
    for name in turns:
        for pod in before.pods_on(name):
            first_node.setdefault(pod.workload, name)
    found = list(_standing_budgets(session, list(first_node), turns))
    known = {each.workload for each in found}
    for pod, refusal, pending in record.refused:
        if pod.workload not in known and pod.node not in forced:
            known.add(pod.workload)
            why, fix = refusal.reason, "Get its other pods ready first"
            if pending:
                why += f", as a replacement is Pending ({plain_obstacle(pending)[1]})"
                fix = _room_for(pending)
            found.append(UpgradeBlocker(pod.workload, pod.node or "", why, fix))
    pending_before = Counter(pod.workload for pod in (*before.unplaced, *before.unstarted))
    for pod in (*after.unplaced, *after.unstarted):
        pending_before[pod.workload] -= 1
        if pending_before[pod.workload] == -1 and not after.workloads[pod.workload].per_node:
            why = f"a replacement never runs: {plain_obstacle(pod, after)[1]}"
            node = first_node.get(pod.workload, names[0])
            found.append(UpgradeBlocker(pod.workload, node, why, _room_for(pod)))
    # Karpenter does not wait for pods that are stuck terminating.
    waiting = {name for each in groups if not each.disruption for name in each.step.nodes}
    for name in dict.fromkeys(pod.node or "" for pod in record.drained.lingering):
        if name in waiting:
            why = "the node is down, so nothing stops its evicted pods"
            fix = "Bring the node back, or delete it, before the upgrade"
            found.append(UpgradeBlocker(f"Node/{name}", name, why, fix))
    found += [blocker for each in groups for blocker in _undisrupted(before, each)]
    return found


def _forced(groups: Sequence[GroupUpgrade]) -> set[str]:
    """The nodes whose pods are deleted in the end, whatever their budgets allow."""
    return {name for each in groups if each.step.deletes_held for name in each.step.nodes}


def _room_for(pod: Pod) -> str:
    if plain_obstacle(pod)[0] == "no volume":
        return _MOVE_THE_DATA
    return "Add a node that suits it, or raise the surge; or loosen the rule that keeps it out"


class _Drainable(Aim):
    def __init__(self, session: Session, workload: str) -> None:
        super().__init__(session)
        self._workload = workload

    def is_met(self, trial: Trial) -> bool:
        placement = trial.after.placement
        return not any(blocked_drains(placement, placement.workloads[self._workload]))


def _standing_budgets(
    session: Session, ids: Sequence[str], turns: Mapping[str, int]
) -> Iterator[UpgradeBlocker]:
    """Budgets that allow no eviction even while every pod is healthy.

    `turns` has the place of each node in the upgrade. A budget over pods elsewhere blocks nothing.
    """
    placement, found = session.placement, 0
    with CheckContext(session) as context:
        for id_ in paced(ids, every=20):
            for at, blocked in enumerate(blocked_drains(placement, placement.workloads[id_])):
                if homes := [pod.node for pod in blocked.pods if pod.node and pod.node in turns]:
                    finding = list(BudgetBlocksDrain().check(context.narrowed([id_])))[at]
                    break
            else:
                continue
            suggestions = list(islice(filter(None, finding.suggest()), 3))
            if (found := found + 1) <= _MOST_PROVED:
                suggestions = list(
                    islice((e for e in suggestions if prove(e, _Drainable(session, id_))), 1)
                )
            fix = "Loosen the budget, where it is made, so that it allows one eviction"
            for each in suggestions[:1]:
                fix = each.title + f" ({each.price})" * bool(each.price)
            yield UpgradeBlocker(id_, min(homes, key=turns.__getitem__), blocked.cause, fix)


def _undisrupted(placement: Placement, group: GroupUpgrade) -> Iterator[UpgradeBlocker]:
    """What keeps Karpenter from replacing a node that has drifted."""
    if not (rules := group.disruption):
        return
    names, fix, seen = group.step.nodes, "Remove the annotation meanwhile", set()
    if group.is_frozen:
        why, cure = "its disruption budgets let no node drift", "Allow a node for Drifted"
        yield UpgradeBlocker(f"NodePool/{group.step.group}", names[0], why, cure)
    for name in names:
        if placement.nodes[placement.nodes.position[name]].do_not_disrupt:
            yield UpgradeBlocker(f"Node/{name}", name, f"the node has {DO_NOT_DISRUPT}", fix)
        for pod in () if rules.has_grace_period else placement.pods_on(name):
            if forbids_disruption(pod) and pod.workload not in seen:
                seen.add(pod.workload)
                yield UpgradeBlocker(pod.workload, name, f"{pod.name} has {DO_NOT_DISRUPT}", fix)


def _counted_refusals(placement: Placement, pods: Sequence[Pod]) -> Iterator[RefusedEviction]:
    """For the pods on nodes that were not played: the budgets that allow no eviction now."""
    store, cluster = placement.store, placement.cluster
    pending = {pod.workload: pod for pod in store.pending.values()}
    firsts = {pod.workload: pod for pod in reversed(pods) if pod.is_healthy}
    for id_, pod in paced(firsts.items()):
        is_drained = not (pod.status.mirror or placement.workloads[id_].per_node)
        if is_drained and (refusal := eviction_objection(pod, store, cluster)):
            yield RefusedEviction(pod, refusal, pending.get(id_))


def _local_volumes(placement: Placement, pods: Sequence[Pod]) -> Iterator[UpgradeBlocker]:
    """For the pods on nodes that were not played: the volumes that no new node can reach."""
    storage, seen = placement.store.state.storage, set()
    for pod in (each for each in pods if each.claims):
        node, workload = placement.nodes.named(pod.node), placement.workloads[pod.workload]
        for (_, name), claim in () if workload.per_node else storage.claims_of(pod):
            volume = storage.volumes.get(claim.volume_name)
            if node and volume and volume.node_affinity and workload.id not in seen:
                successor = NodeTable([copy_of(node, f"{node.name}-new")])
                if not successor.matching(volume.node_affinity).any():
                    seen.add(workload.id)
                    why = f"the volume of the claim {name} goes with the node"
                    yield UpgradeBlocker(workload.id, node.name, why, _MOVE_THE_DATA)


def _counted_outages(
    placement: Placement, rounds: Sequence[Sequence[str]], forced: Collection[str]
) -> Iterator[Downtime]:
    """For the rounds that were not played: what goes down if the pods stay where they are."""
    ready: dict[str, int] = {}
    for names in paced(rounds):
        leaving: dict[str, list[Pod]] = defaultdict(list)
        for pod in (pod for name in names for pod in placement.pods_on(name)):
            if pod.is_healthy and not pod.status.mirror:
                leaving[pod.workload].append(pod)
        for id_, pods in leaving.items():
            workload, gone = placement.workloads[id_], len(pods)
            if id_ not in ready:
                ready[id_] = sum(pod.is_healthy for pod in placement.placed(id_))
            for budget in budgets_over(pods[0], placement.cluster) if gone > 1 else ():
                allowed = budget_status(budget, placement.store, placement.cluster).allowed
                if allowed > 0 or pods[0].node not in forced:
                    gone = min(gone, max(1, allowed))
            if cannot_serve(workload, left := ready[id_] - gone):
                yield Downtime(id_, left, workload.controller.replicas or 0, pods[0].node or "")


def _intruders(before: Placement, after: Placement) -> list[Pod]:
    found: dict[str, Pod] = {}
    for event in after.events[len(before.events) :] if before.store.pending else ():
        if event.what is EventType.PLACED and event.pod and event.pod.key in before.store.pending:
            found.setdefault(event.pod.key, event.pod)
    return [pod for pod in found.values() if not after.workloads[pod.workload].per_node]


def _spread_changes(
    before: Placement, after: Placement, record: ReplacementRecord
) -> Iterator[tuple[str, str]]:
    for id_ in paced(sorted({pod.workload for pod in record.drained.evicted}), every=20):
        if worse_spread(before, after, workload := after.workloads[id_]):
            is_exposed = bool(worst_crowding(after, workload))
            yield id_, change_of(before, after, id_) + ", exposed" * is_exposed


def _lost(placement: Placement, pods: Sequence[Pod]) -> list[Pod]:
    """Those that have no controller to bring them back. A static pod comes with its new node."""
    workloads = placement.workloads
    return [e for e in pods if not (e.status.mirror or workloads[e.workload].controller.recreates)]


def _headline(nodes: int, blockers: int, outages: int, for_good: bool, cut_short: bool) -> str:
    subject = f"The upgrade of {counted(nodes, 'node')}"
    down = f"{counted(outages, 'workload')} {'goes' if outages == 1 else 'go'} down"
    down += " for a while" * (not for_good)
    course = "gets through" + " as far as it was played" * cut_short
    course = f"has {counted(blockers, 'blocker')}" if blockers else course
    return f"{subject} {course}, and {down if outages else 'no workload goes down'}."


def _notes(
    lost: Sequence[Pod], record: ReplacementRecord, blocked: bool, unplayed: int
) -> Iterator[str]:
    if blocked:
        yield "Past a blocker, the upgrade is played on as if its pods could go one at a time."
    evicted = record.drained.evicted
    if lost:
        yield f"Nothing brings back {listed(pod.key for pod in lost)}."
    if scratch := [pod.key for pod in evicted if pod.uses_empty_dir]:
        yield f"The emptyDir data of {listed(scratch)} is lost."
    if unplayed:
        yield (
            f"For the last {counted(unplayed, 'node')}, budgets and outages were worked out from "
            "where the pods run, and their replacements were not placed."
        )
    yield (
        "Replacements are taken to be ready before the next node is drained; only a disruption "
        "budget makes a provider wait for that. Ties may place them differently."
    )
