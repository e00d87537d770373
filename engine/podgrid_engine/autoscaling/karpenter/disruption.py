"""Karpenter's disruption controller: which nodes it would take away next, and what holds others."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import zip_longest

from msgspec import Struct

from podgrid_engine.autoscaling.karpenter.batch import DraftClaim
from podgrid_engine.autoscaling.karpenter.existing_nodes import is_starting
from podgrid_engine.autoscaling.karpenter.prices import SPOT, Prices, of_types, spot_offers
from podgrid_engine.autoscaling.karpenter.provisioner import Karpenter
from podgrid_engine.autoscaling.karpenter.value_sets import ANY_VALUE, narrowed, one_of
from podgrid_engine.autoscaling.packing import NodeClaim
from podgrid_engine.cluster.pools.disruption_rules import (
    DisruptionReason,
    annotation_hold,
    forbids_disruption,
)
from podgrid_engine.cluster.pools.node_groups import MOST_NODES
from podgrid_engine.cluster.pools.node_pools import POOL_LABEL
from podgrid_engine.cluster.pools.pool import CAPACITY_TYPE, NODES, Pool
from podgrid_engine.model.labels import NOT_READY_TAINT, UNREACHABLE_TAINT
from podgrid_engine.model.node import Node, Taint
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.podspec import tolerated
from podgrid_engine.support.text import counted

DISRUPTED = Taint("karpenter.sh/disrupted", effect="NoSchedule")
_MOST_AT_ONCE = 101
# One spot node replaces another only if there are this many cheaper types to choose from.
_SPOT_TYPES = 15
# A Balanced pool wants a share of its cost saved that is at least half the share of pods moved.
_BALANCE = 0.5


class NodeInPool(Struct, frozen=True, eq=False):
    node: Node
    pool: Pool
    # The pods that would need another node.
    pods: Sequence[Pod]
    price: float
    # One for the node, and about one for each pod: more with a high priority or deletion cost.
    upheaval: float

    @property
    def is_empty(self) -> bool:
        return self.upheaval <= 1


class NodeRemoval(Struct, frozen=True):
    """One decision: the replacements are launched, and then the nodes are drained and deleted."""

    reason: DisruptionReason
    leaving: Sequence[NodeInPool]
    replacements: Sequence[NodeClaim] = ()


def _eviction_cost(pod: Pod) -> float:
    cost = 1 + pod.status.deletion_cost / 2**27 + pod.shape.priority / 2**25
    return min(max(cost, 0), 10)


class DisruptionController:
    """Good for one state of the cluster. `budget_hold` says why a pod cannot be evicted now."""

    def __init__(
        self, karpenter: Karpenter, pending: Sequence[Pod], budget_hold: Callable[[Pod], str]
    ) -> None:
        self._karpenter, self._pending, self._budget_hold = karpenter, pending, budget_hold
        self._state = karpenter.pool_options.state
        self.prices = Prices(karpenter.pools)
        # By name, why each node that was looked at stays.
        self.holds: dict[str, str] = {}
        self.simulations = 0
        self._members = list(self._ready_members())

    def next_consolidation(self, most_simulations: int) -> NodeRemoval | None:
        """Empty nodes go first, then several nodes together, and then one at a time."""
        free = [each for each in self._members if self._may_consolidate(each)]
        free.sort(key=lambda each: -each.price / each.upheaval)
        if empty := self._within_budgets((each for each in free if each.is_empty), "Empty"):
            return NodeRemoval("Empty", empty)
        used = [each for each in free if not each.is_empty]
        if removal := self._several(self._within_budgets(used, "Underutilized")[:_MOST_AT_ONCE]):
            return removal
        budgets = self._budgets("Underutilized")
        for each in self._by_turns([each for each in used if budgets[each.pool]]):
            if self.simulations >= most_simulations:
                break
            if isinstance(outcome := self._consolidated([each]), NodeRemoval):
                return outcome
            self.holds[each.node.name] = outcome
        return None

    def next_drift(self, drifted: Sequence[str]) -> NodeRemoval | None:
        """Nodes without pods go first, and the others in the order given. Price has no say."""
        members = {each.node.name: each for each in self._members}
        chosen = (members[name] for name in drifted if name in members)
        budgets = self._budgets("Drifted")
        for each in sorted(chosen, key=lambda each: bool(each.pods)):
            hold = self._hold_on(each, heeds_pods=not each.pool.disruption.has_grace_period)
            hold = hold or ("" if budgets[each.pool] else _no_budget(each.pool))
            outcome = hold or self._drifted(each)
            if isinstance(outcome, NodeRemoval):
                return outcome
            self.holds[each.node.name] = outcome
        return None

    def _ready_members(self) -> Iterator[NodeInPool]:
        pools = {each.name: each for each in self._karpenter.pools}
        workloads = self._karpenter.pool_options.cluster.workloads
        for node, residents in zip(self._state.nodes, self._state.pods_on, strict=True):
            if (pool := pools.get(node.labels.get(POOL_LABEL, ""))) is None:
                continue
            if is_starting(node, pool):
                self.holds[node.name] = "the node is still starting"
                continue
            pods = [
                pod
                for pod in residents
                if not (pod.status.mirror or pod.status.terminating)
                and workloads[pod.workload].kind != "DaemonSet"
            ]
            upheaval = 1 + sum(map(_eviction_cost, pods))
            yield NodeInPool(node, pool, pods, self.prices.of_node(node, pool), upheaval)

    def _may_consolidate(self, member: NodeInPool) -> bool:
        pool = member.pool
        if pool.replicas is not None:
            hold = f"{pool.title} is static"
        elif not pool.disruption.consolidates:
            hold = f"{pool.title} has consolidateAfter: Never"
        elif pool.disruption.policy == "WhenEmpty" and not member.is_empty:
            hold = f"{pool.title} consolidates only empty nodes"
        else:
            hold = self._hold_on(member, heeds_pods=True)
        if hold:
            self.holds[member.node.name] = hold
        return not hold

    def _hold_on(self, member: NodeInPool, heeds_pods: bool) -> str:
        """A pod that tolerates Karpenter's taint is not evicted, so its budget does not count."""
        position = self._state.nodes.position[member.node.name]
        pods = self._state.pods_on[position] if heeds_pods else ()
        evicted = (
            pod
            for pod in pods
            if not (pod.status.mirror or tolerated(DISRUPTED, pod.shape.spec.tolerations))
        )
        holds = filter(None, map(self._budget_hold, evicted))
        return annotation_hold(member.node, pods) or next(holds, "")

    def _budgets(self, reason: DisruptionReason) -> Counter[Pool]:
        """Nodes that are not ready use up the budget."""
        sizes = Counter(each.pool for each in self._members)
        down = Counter(
            each.pool
            for each in self._members
            if any(taint.key in (NOT_READY_TAINT, UNREACHABLE_TAINT) for taint in each.node.taints)
        )
        return Counter({e: e.disruption.allowed(size, reason) for e, size in sizes.items()}) - down

    def _within_budgets(
        self, members: Iterable[NodeInPool], reason: DisruptionReason
    ) -> list[NodeInPool]:
        budgets, chosen = self._budgets(reason), []
        left = budgets.copy()
        for each in members:
            if not budgets[each.pool]:
                self.holds[each.node.name] = _no_budget(each.pool)
            elif left[each.pool]:
                left[each.pool] -= 1
                chosen.append(each)
        return chosen

    def _by_turns(self, members: Sequence[NodeInPool]) -> Iterator[NodeInPool]:
        """The pools take turns, in an order that is a matter of luck."""
        by_pool: dict[str, list[NodeInPool]] = defaultdict(list)
        for each in members:
            by_pool[each.pool.name].append(each)
        queues = []
        while by_pool:
            name = self._karpenter.ties.pick(members[0].pods[0], "", sorted(by_pool), ())
            queues.append(by_pool.pop(name))
        return (each for turn in zip_longest(*queues) for each in turn if each)

    def _several(self, members: Sequence[NodeInPool]) -> NodeRemoval | None:
        """Karpenter bisects for the most nodes, from the head of its list, that can go together."""
        best, fewest, most = None, 2, len(members)
        while fewest <= most:
            count = (fewest + most) // 2
            if isinstance(outcome := self._consolidated(members[:count]), NodeRemoval):
                best, fewest = outcome, count + 1
            else:
                most = count - 1
        return best

    def _rehomed(
        self, leaving: Sequence[NodeInPool], pods: Collection[Pod]
    ) -> list[DraftClaim] | str:
        """The NodeClaims that the pods need without these nodes, or why they find no place."""
        self.simulations += 1
        gone = self._state.nodes.mask_of(each.node.name for each in leaving)
        batch = self._karpenter.solve(self._pending, MOST_NODES, moving=pods, leaving=gone)
        for pod in pods:
            if pod in batch.failed or pod.shape.spec.resource_claims:
                return f"{pod.name} would fit nowhere else"
            if pod in batch.nominated and batch.existing.starting[batch.nominated[pod]]:
                return f"{pod.name} would need a node that is still starting"
        if not all(each.is_valid for each in batch.claims):
            return "a replacement would not meet minValues"
        return batch.claims

    def _drifted(self, member: NodeInPool) -> NodeRemoval | str:
        pool, karpenter = member.pool, self._karpenter
        if pool.replicas is None:
            claims = self._rehomed([member], [e for e in member.pods if not self._is_pinned(e)])
            if isinstance(claims, str):
                return claims
            return NodeRemoval("Drifted", [member], [karpenter.finished(each) for each in claims])
        options = karpenter.static_options(pool)
        size = pool.usage(self._state.nodes)[NODES]
        if not options.any() or size >= pool.limits.get(NODES, MOST_NODES):
            return f"{pool.title} cannot launch a replacement first"
        return NodeRemoval(
            "Drifted", [member], [NodeClaim(pool, options, karpenter.pool_options.up)]
        )

    def _is_pinned(self, pod: Pod) -> bool:
        """Such a pod stays until the grace period ends, so no room is made for it beforehand."""
        budgets = self._state.catalog.budgets.get(pod.namespace, ())
        own = [each for each in budgets if each.selector and each.selector.matches(pod.labels)]
        is_strict = any(e.max_unavailable in (0, "0%") or e.min_available == "100%" for e in own)
        return forbids_disruption(pod) or is_strict or len(own) > 1

    def _consolidated(self, leaving: Sequence[NodeInPool]) -> NodeRemoval | str:
        claims = self._rehomed(leaving, [pod for each in leaving for pod in each.pods])
        if isinstance(claims, str):
            return claims
        if len(claims) > 1:
            return f"its pods would need {counted(len(claims), 'new node')}"
        saved = sum(each.price for each in leaving)
        for claim in claims:
            if hold := self._narrow_to_cheaper(claim, leaving):
                return hold
            saved -= float(self.prices.of_offers(claim.template.pool)[claim.options].min())
        if not self._is_balanced(leaving, saved):
            return "too little would be saved for the policy Balanced"
        replacements = [self._karpenter.finished(each) for each in claims]
        return NodeRemoval("Underutilized", leaving, replacements)

    def _narrow_to_cheaper(self, claim: DraftClaim, leaving: Sequence[NodeInPool]) -> str:
        """Leave the replacement only the types that save money, or say why there are none."""
        pool, prices = claim.template.pool, self.prices
        spot = claim.options & spot_offers(pool)
        may_be_spot = SPOT in claim.labels.get(CAPACITY_TYPE, ANY_VALUE)
        spot_to_spot = may_be_spot and all(
            e.node.labels.get(CAPACITY_TYPE) == SPOT for e in leaving
        )
        if spot_to_spot:
            if not self._karpenter.settings.is_on("SpotToSpotConsolidation"):
                return "a spot node replaces another only with SpotToSpotConsolidation"
            claim.options = spot
        claim.options = prices.below(claim, sum(each.price for each in leaving))
        types = prices.cheapest_types(claim)
        if len(leaving) > 1:
            # To replace several nodes by one of their own types is only to delete the others.
            same = [
                each.price for each in leaving if each.node.instance_type in filter(None, types)
            ]
            claim.options = prices.below(claim, min(same)) if same else claim.options
        elif spot_to_spot and types:
            if len(types) < _SPOT_TYPES:
                return f"fewer than {_SPOT_TYPES} spot types are cheaper"
            if not claim.min_values:
                claim.options = claim.options & of_types(pool, types[:_SPOT_TYPES])
        spans = claim.template.spans(claim.options, claim.labels, claim.min_values)
        if not claim.options.any() or spans != claim.min_values:
            return f"no {'cheaper' if prices.are_given else 'smaller'} node would hold its pods"
        if may_be_spot and (claim.options & spot).any():
            claim.options = claim.options & spot
            claim.labels = narrowed(claim.labels, {CAPACITY_TYPE: one_of([SPOT])})
        return ""

    def _is_balanced(self, leaving: Sequence[NodeInPool], saved: float) -> bool:
        total = sum(each.price for each in leaving)
        for pool in {each.pool for each in leaving if each.pool.disruption.policy == "Balanced"}:
            own, members = (
                [e for e in some if e.pool is pool] for some in (leaving, self._members)
            )
            cost = sum(each.price for each in members)
            share = saved * sum(each.price for each in own) / total / cost if total and cost else 0
            moved = sum(each.upheaval for each in own) / sum(each.upheaval for each in members)
            if share < _BALANCE * moved:
                return False
        return True


def _no_budget(pool: Pool) -> str:
    return f"the budgets of {pool.title} allow no disruption"
