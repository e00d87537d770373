"""Karpenter takes nodes away: to save money, or because they have drifted from their NodePool."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import count

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.autoscaling.karpenter.disruption import DisruptionController, NodeRemoval
from podgrid_engine.autoscaling.karpenter.provisioner import Karpenter
from podgrid_engine.autoscaling.karpenter.topology import TieBreaker
from podgrid_engine.autoscaling.planning import assumed, is_unschedulable
from podgrid_engine.autoscaling.pool_options import PoolOptions
from podgrid_engine.cluster.cluster import Cluster
from podgrid_engine.cluster.pod_store import Event, EventType, PodStore
from podgrid_engine.cluster.pools.node_pools import POOL_LABEL
from podgrid_engine.cluster.pools.pool import NODE_POOL, Pool
from podgrid_engine.model.node import Node, hourly, total_price
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.policies import Budget
from podgrid_engine.multicluster.cluster_set import cluster_set
from podgrid_engine.simulation.budgets import budget_status, budgets_over
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.simulation.simulation import Simulation
from podgrid_engine.simulation.summaries import stranded
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.text import counted, listed
from podgrid_engine.whatif.downtime import what_goes_down, worse_spread
from podgrid_engine.whatif.drain import Drain, leave_undrained
from podgrid_engine.whatif.nodes import RemoveNode
from podgrid_engine.whatif.taints import cordoned, current

# Each node that goes costs time in proportion to the cluster, and so does each look at one.
_EFFORT = 100_000
_MOST_SIMULATIONS = 2000
_MOST_NAMED, _MOST_WORKLOADS_NAMED = 4, 8
_REASONS = {"Empty": "empty", "Underutilized": "underutilized", "Drifted": "drifted"}


class Consolidate(Struct, frozen=True):
    """Karpenter deletes nodes, or replaces them by cheaper ones, until it finds no more to save."""

    @property
    def title(self) -> str:
        return "Let Karpenter consolidate"

    def rehearse(self, simulation: Simulation) -> str:
        run = _DisruptionRun(simulation, _node_pools(simulation.cluster, ""))
        while run.may_go_on():
            controller = run.controller()
            removal = controller.next_consolidation(_MOST_SIMULATIONS - run.simulations)
            run.simulations += controller.simulations
            if not run.carry_out(removal, controller):
                break
        return run.verdict("Consolidation")


class Drift(Struct, frozen=True):
    """Every node has drifted, as after a new image, and Karpenter replaces one after another."""

    # Empty for all NodePools.
    pool: str = ""

    @property
    def title(self) -> str:
        return (
            f"Let the nodes of {f'NodePool {self.pool}' if self.pool else 'every NodePool'} drift"
        )

    def rehearse(self, simulation: Simulation) -> str:
        run = _DisruptionRun(simulation, _node_pools(simulation.cluster, self.pool))
        drifted = run.members()
        while run.may_go_on():
            controller = run.controller()
            removal = controller.next_drift([name for name in drifted if name not in run.removed])
            if not run.carry_out(removal, controller):
                break
        run.stop_short_of(drifted)
        run.holds = {name: hold for name, hold in run.holds.items() if name in drifted}
        return run.verdict("Drift")


def _node_pools(cluster: Cluster, name: str) -> list[Pool]:
    if len(cluster_set(cluster).clusters) > 1:
        raise InputError("Karpenter's disruption is rehearsed on one cluster at a time")
    pools = [each for each in cluster.pools if each.kind == NODE_POOL]
    if not pools:
        raise InputError("there is no ready NodePool in the input, or autoscalers are switched off")
    if name and name not in (names := [each.name for each in pools]):
        raise InputError(f'there is no NodePool "{name}"; try {listed(sorted(names))}')
    return [each for each in pools if name in ("", each.name)]


def disruption_controller(
    karpenter: Karpenter, store: PodStore, cluster: Cluster
) -> DisruptionController:
    """Karpenter leaves a node alone while a budget of any pod on it allows no eviction."""

    @cache
    def allows(budget: Budget) -> bool:
        return budget_status(budget, store, cluster).allowed > 0

    def budget_hold(pod: Pod) -> str:
        budgets = () if pod.status.terminating else budgets_over(pod, cluster)
        if len(budgets) > 1:
            return f"{pod.name} has more than one disruption budget"
        for each in budgets:
            if not (allows(each) or (each.always_evicts_unhealthy and not pod.status.ready)):
                return f"the disruption budget {each.document.key.name} allows no eviction"
        return ""

    pending = [e for e in store.pending.values() if is_unschedulable(e, karpenter.pool_options)]
    return DisruptionController(karpenter, pending, budget_hold)


class _DisruptionRun:
    """Each decision is carried out to its end before the next is made."""

    def __init__(self, simulation: Simulation, pools: Sequence[Pool]) -> None:
        self._simulation, self._pools = simulation, pools
        self._before = simulation.result()
        self.removed: list[str] = []
        self.holds: Mapping[str, str] = {}
        self.simulations = 0
        self._stuck, self._is_cut_short = "", False
        # The node whose drain never ends, and a clause on the nodes that were to follow it.
        self._stuck_at = self._unreached = ""
        # The scheduler may undo what Karpenter meant, so that nodes come and go for ever.
        size = max(1, len(self._before.nodes))
        self._most = min(3 * size + 3, max(1, _EFFORT // size))

    def members(self) -> list[str]:
        names = {each.name for each in self._pools}
        nodes = self._simulation.store.state.nodes
        return [node.name for node in nodes if node.labels.get(POOL_LABEL) in names]

    def may_go_on(self) -> bool:
        self._is_cut_short = len(self.removed) >= self._most
        return not self._is_cut_short

    def controller(self) -> DisruptionController:
        simulation = self._simulation
        options = PoolOptions(
            simulation.cluster, simulation.store.state, simulation.state.dead_domains
        )
        karpenter = Karpenter(options, TieBreaker(simulation.state.seed))
        return disruption_controller(karpenter, simulation.store, simulation.cluster)

    def carry_out(self, removal: NodeRemoval | None, controller: DisruptionController) -> bool:
        """False if there is nothing more to do, or if a drain never ends."""
        if removal is None:
            self.holds = controller.holds
            self._is_cut_short = self.simulations >= _MOST_SIMULATIONS
            return False
        simulation = self._simulation
        self._announce(removal, controller)
        for each in removal.leaving:
            name = each.node.name
            drain = Drain(name).rehearse(simulation)
            is_dead = name in simulation.state.dead_nodes
            is_forced = is_dead or each.pool.disruption.has_grace_period
            if not is_forced and any(current(simulation, pod) for pod in each.pods):
                self._stuck, self._stuck_at = drain.partition(";")[0].removesuffix("."), name
                self.stop_short_of([one.node.name for one in removal.leaving])
                return False
            RemoveNode(name).rehearse(simulation)
            self.removed.append(name)
        return True

    def stop_short_of(self, names: Sequence[str]) -> None:
        """Note those of these nodes that were to go, but whose turn has not come."""
        tried = {*self.removed, self._stuck_at}
        self._unreached = leave_undrained(self._simulation, [e for e in names if e not in tried])

    def _announce(self, removal: NodeRemoval, controller: DisruptionController) -> None:
        """Close the nodes that are to go, and launch their replacements."""
        simulation, leaving = self._simulation, [each.node for each in removal.leaving]
        present = simulation.store.state.nodes
        nodes = {node.name: cordoned(node, True) for node in leaving}
        launched, notes = list[Node](), list(self._assumptions(removal, controller))
        for claim in removal.replacements:
            pool, offer = claim.pool, claim.cheapest(simulation.state.seed)
            names = (f"{pool.name}-new-{number}" for number in count(1))
            taken = nodes, present.position, self.removed
            name = next(each for each in names if not any(each in some for some in taken))
            cause = claim.pods[0].name if claim.pods else "replicas"
            nodes[name] = pool.launch(offer, claim.labels, name, cause)
            launched.append(nodes[name])
            notes += assumed(pool, offer)
        note = f"Karpenter finds {listed(e.name for e in leaving)} {_REASONS[removal.reason]}"
        note += f", and launches {listed(map(_described, launched))}" if launched else ""
        table, assumptions = present.updated(list(nodes.values())), tuple(dict.fromkeys(notes))
        simulation.record(Event(EventType.NODES, note=note, nodes=table, assumptions=assumptions))
        simulation.settle()

    def _assumptions(self, removal: NodeRemoval, controller: DisruptionController) -> Iterator[str]:
        if removal.reason == "Underutilized" and not controller.prices.are_given:
            yield "Without prices, consolidation is assumed to find a smaller node cheaper."
        for pool in (each.pool for each in removal.leaving):
            if any(each.schedule for each in pool.disruption.budgets):
                yield f"Assuming a time outside the schedules in the budgets of {pool.title}."

    def verdict(self, subject: str) -> str:
        before, after = self._before, self._simulation.result()
        old = set(before.nodes.names).difference(self.removed)
        gone = [name for name in before.nodes.names if name not in old]
        new = [node for node in after.nodes if node.name not in old]
        headline = f"{subject} removes {counted(len(gone), 'node') if gone else 'no node'}"
        headline += f" and launches {len(new):,}" if new else ""
        events = (e for e in after.events[len(before.events) :] if e.what is EventType.EVICTED)
        evicted = (each.pod for each in events if each.pod and not each.pod.status.mirror)
        lost = [e.name for e in evicted if not after.workloads[e.workload].controller.recreates]
        pending, down = stranded(before, after), what_goes_down(before, after)
        sentences = [
            headline,
            "The rest was not rehearsed" * self._is_cut_short,
            _saving([n for n in before.nodes if n.name not in old], new, after.cluster),
            self._stuck and "; ".join(filter(None, [self._stuck, self._unreached])),
            f"Afterwards, {pending}" * bool(pending),
            f"On the way, {down}" * bool(down),
            f"Nothing brings back {listed(lost)}" if lost else "",
            _spread_changes(before, after) if gone else "",
            _nodes_that(gone, "goes", "go", _MOST_NAMED) if gone else "",
            *_staying({name: hold for name, hold in self.holds.items() if name in old}),
        ]
        return " ".join(f"{each}." for each in sentences if each)


def _saving(gone: Sequence[Node], new: Sequence[Node], cluster: Cluster) -> str:
    """Empty unless every node that goes or comes has a price."""
    prices = cluster.autoscaling.prices
    gone = [replace(n, price=prices.get(n.instance_type, n.price)) for n in gone]
    if total_price([*gone, *new]) is None:
        return ""
    saved = round((total_price(gone) or 0) - (total_price(new) or 0), 4)
    if not saved:
        return "The cost stays the same"
    return f"That saves {hourly(saved)}" if saved > 0 else f"That costs {hourly(-saved)} more"


def _nodes_that(names: Sequence[str], singular: str, plural: str, most: int) -> str:
    noun, verb = ("Nodes", plural) if names[1:] else ("Node", singular)
    return f"{noun} {listed(names, most=most)} {verb}"


def _described(node: Node) -> str:
    details = ", ".join(filter(None, [node.zone, node.instance_type]))
    return f"{node.name} ({details})" if details else node.name


def _staying(holds: Mapping[str, str]) -> Iterator[str]:
    by_hold: dict[str, list[str]] = defaultdict(list)
    for name, hold in sorted(holds.items()):
        by_hold[hold].append(name)
    ranked = sorted(by_hold.items(), key=lambda each: -len(each[1]))
    for hold, names in ranked[:_MOST_NAMED]:
        yield f"{_nodes_that(names, 'stays', 'stay', 2)}, as {hold}"
    if others := sum(len(names) for _, names in ranked[_MOST_NAMED:]):
        yield f"Other causes hold {counted(others, 'more node')}"


def _spread_changes(before: Placement, after: Placement) -> str:
    """A sentence on the workloads that end worse spread, with the worst first."""
    moved = {each.pod.workload for each in after.events[len(before.events) :] if each.pod}
    workloads = (after.workloads[id_] for id_ in sorted(moved))
    worse = [(e.title, found) for e in workloads if (found := worse_spread(before, after, e))]
    worse.sort(key=lambda each: each[1].severity, reverse=True)
    phrases = [f"{title} ({found.change})" for title, found in worse]
    return f"The spread worsens for {listed(phrases, _MOST_WORKLOADS_NAMED)}" if worse else ""
