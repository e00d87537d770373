"""When Karpenter may take a node away: a NodePool's `spec.disruption`, and `do-not-disrupt`."""

import re
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from podgrid_engine.model.api import Api, decode
from podgrid_engine.model.labels import DO_NOT_DISRUPT
from podgrid_engine.model.node import Node
from podgrid_engine.model.paths import Json, value_at
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.policies import resolve_count
from podgrid_engine.model.refusal import invalid

DisruptionReason = Literal["Empty", "Underutilized", "Drifted"]
ConsolidationPolicy = Literal["WhenEmpty", "WhenEmptyOrUnderutilized", "Balanced"]
_AT = ("spec", "disruption")
_COUNT_OR_SHARE = re.compile(r"(100|[0-9]{1,2})%|[0-9]{1,9}")


class NodeBudget(Api, frozen=True):
    nodes: str = "10%"
    reasons: tuple[DisruptionReason, ...] | None = None
    schedule: str | None = None
    duration: str | None = None


class _DisruptionSpec(Api, frozen=True):
    consolidation_policy: ConsolidationPolicy = "WhenEmptyOrUnderutilized"
    consolidate_after: str = "0s"
    budgets: tuple[NodeBudget, ...] = (NodeBudget(),)


class DisruptionRules(Struct, frozen=True):
    """podgrid has no clock, so it tells what happens once every wait and schedule has passed."""

    policy: ConsolidationPolicy = "WhenEmptyOrUnderutilized"
    # False if `consolidateAfter` is Never.
    consolidates: bool = True
    budgets: tuple[NodeBudget, ...] = (NodeBudget(),)
    # With a `terminationGracePeriod`, no pod and no PodDisruptionBudget can hold a drifted node.
    has_grace_period: bool = False

    def allowed(self, nodes: int, reason: DisruptionReason) -> int:
        """How many of a pool's nodes may be out at once, outside the hours of any schedule."""
        limits = (
            resolve_count(e.nodes if "%" in e.nodes else int(e.nodes), nodes, round_up=True)
            for e in self.budgets
            if e.schedule is None and (e.reasons is None or reason in e.reasons)
        )
        return min(limits, default=nodes)


def read_disruption_rules(node_pool: Json) -> DisruptionRules:
    spec = decode(value_at(node_pool, _AT, {}), _DisruptionSpec, _AT)
    for index, each in enumerate(spec.budgets):
        at = (*_AT, "budgets", index)
        if not _COUNT_OR_SHARE.fullmatch(each.nodes):
            raise invalid((*at, "nodes"), 'must be a number or a percentage, such as "2" or "10%"')
        if (each.schedule is None) != (each.duration is None):
            raise invalid(at, "needs both schedule and duration, or neither")
    grace = value_at(node_pool, ("spec", "template", "spec", "terminationGracePeriod"))
    consolidates = spec.consolidate_after != "Never"
    return DisruptionRules(spec.consolidation_policy, consolidates, spec.budgets, bool(grace))


def forbids_disruption(pod: Pod) -> bool:
    """The annotation may also hold a duration, which runs out and so holds nothing for good."""
    return pod.annotations.get(DO_NOT_DISRUPT) == "true" and not pod.status.terminating


def annotation_hold(node: Node, pods: Iterable[Pod]) -> str:
    """A clause on the `do-not-disrupt` annotation that holds a node with these pods, if any."""
    if node.do_not_disrupt:
        return f"the node has {DO_NOT_DISRUPT}"
    holder = min((pod.name for pod in pods if forbids_disruption(pod)), default="")
    return f"{holder} has {DO_NOT_DISRUPT}" if holder else ""
