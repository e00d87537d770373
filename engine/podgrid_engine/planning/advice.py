"""The Summary's advice for one workload: a rebalance, changes to its rules, and plans to open."""

from typing import Literal, NamedTuple

from podgrid_engine.analysis.verdicts import verdict
from podgrid_engine.analysis.verdicts.change import own_effect
from podgrid_engine.cluster.node_grouping import group_label
from podgrid_engine.editing.one_key import Apply
from podgrid_engine.findings.summary import Action, Advice, advice
from podgrid_engine.model.pod import PodState
from podgrid_engine.model.workload import Workload
from podgrid_engine.multicluster.cluster_set import cluster_set
from podgrid_engine.planning.rebalance.planner import EFFORT, is_crowded, plan_rebalance
from podgrid_engine.planning.rebalance.result import name_of
from podgrid_engine.session import Session
from podgrid_engine.simulation.budgets import eviction_objection
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.support.text import counted
from podgrid_engine.workloads.quorum import keeps_quorum


class PlanOffer(NamedTuple):
    """A plan that bears on a workload. It is worked out only once the user chooses it."""

    plan: Literal["upgrade", "size"]
    title: str
    reason: str
    # For an upgrade, the node group as KEY=VALUE. None stands for every group.
    group: str | None = None


def plan_offers(session: Session, workload: str) -> list[PlanOffer]:
    """It is quick, since it rehearses nothing."""
    subject = session.placement.workloads[workload]
    offers = _upgrading(session.placement, subject), _sizing(session)
    return [each for each in offers if each]


def _upgrading(placement: Placement, workload: Workload) -> PlanOffer | None:
    pods = placement.placed(workload.id)
    homes = (placement.nodes.named(pod.node) for pod in pods)
    groups = {group_label(node) for node in homes if node and not node.planned}
    if not groups or workload.per_node or not workload.is_service:
        return None
    # Replicas share their budgets, so one that is ready stands for all.
    pod = next((each for each in pods if each.is_healthy), pods[0])
    if eviction_objection(pod, placement.store, placement.cluster):
        reason = "its budget blocks a drain"
    elif workload.controller.replicas == 1:
        reason = "a drain takes its only replica"
    elif keeps_quorum(workload):
        reason = "it has a quorum to keep"
    else:
        return None
    group = groups.pop() if len(groups) == 1 else None
    return PlanOffer("upgrade", "Plan a node upgrade", reason, group or None)


def _sizing(session: Session) -> PlanOffer | None:
    """Only for plain manifests. A cluster's plan just removes nodes, which helps no workload."""
    cluster = session.cluster
    if cluster.pods_unlisted or len(cluster_set(cluster).clusters) > 1:
        return None
    if not (cluster.nodes_assumed or cluster.nodes_from_pools):
        return None
    if session.what_ifs or any(pod.node for pod in cluster.found.pods()):
        return None
    reason = "the nodes are assumed" if cluster.nodes_assumed else "the input has no nodes"
    return PlanOffer("size", "Size the cluster", reason)


def advice_with_plans(session: Session, workload: str, apply: Apply = Session.apply) -> Advice:
    """It is slow, and has checkpoints. The evictions come first, as they need no rollout."""
    found, evicting = advice(session, workload, apply), _rebalancing(session, workload)
    return Advice([evicting, *found.actions]) if evicting else found


def _rebalancing(session: Session, workload: str) -> Action | None:
    """Only for pods that really run. Where podgrid placed them, the rules are what to change."""
    if not is_crowded(session, workload) or set(session.placement.states(workload)) != {
        PodState.RUNNING
    }:
        return None
    plan = plan_rebalance(session, [workload], effort=EFFORT // 4)
    if not plan.steps:
        return None
    (result,), after = plan.workloads, session.apply(step := plan.as_one_step())
    now = verdict(after, workload)
    if now is None or is_crowded(after, workload):
        return None
    prices = [
        f"cordons {counted(len(result.cordons), 'node')} meanwhile" * bool(result.cordons),
        f"works in {result.share:.0%} of runs" * (result.share < 1),
        *(each.removesuffix(".") for each in plan.side_effects),
        f"podgrid plan rebalance {name_of(result.workload)} prints the commands",
    ]
    outcome, price = own_effect(session, after, workload).text, "; ".join(filter(None, prices))
    return Action(plan.title, (step,), price=price, outcome=outcome, verdict=now)
