"""Chooses the pods to evict, supposing that cordons can keep a replacement off any node."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.cluster.pod_store import Event, EventType
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.model.labels import HOSTNAME
from podgrid_engine.model.node import Node
from podgrid_engine.model.pod import Pod, PodState, PodStatus, active_pods
from podgrid_engine.model.workload import Workload
from podgrid_engine.planning.plan import annotation_against_eviction
from podgrid_engine.planning.rebalance.evenness import Cost, Evenness, PodTally, domain_of
from podgrid_engine.planning.rebalance.rehearsal import (
    EvictionPlayer,
    PlannedEviction,
    budget_objection,
)
from podgrid_engine.planning.rebalance.side_effects import abandoned_by, needing
from podgrid_engine.scheduler.cycle import Attempt
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.support.text import counted, listed
from podgrid_engine.workloads.quorum import keeps_quorum

_NO_CHANGE: Cost = (0, 0)
_VOLUME_PLUGINS = ("VolumeBinding", "VolumeZone")
_HELD = "its volume holds it"
# The search leaves enough effort to play each of its moves this often.
_PLAYS_TO_PROVE = 12


class PodMove(NamedTuple):
    pod: Pod
    # Where its replacement landed in the search, and all the nodes that would have done as well.
    target: Node
    good: Sequence[Node]


class FoundMoves(Struct):
    moves: list[PodMove] = []
    cost: Cost = _NO_CHANGE
    # The pods whose move would help further: those that volumes hold, and the rest with a reason.
    held: list[Pod] = []
    kept: dict[Pod, str] = {}
    cut_short: bool = False


class MoveSearch:
    """Takes one pod at a time from the fullest zone or node to the emptiest that will have it."""

    def __init__(
        self, context: CheckContext, start: Placement, workload: Workload, player: EvictionPlayer
    ) -> None:
        """`start` is the context's placement with the moves of earlier workloads."""
        self._context, self._workload, self._player, self._now = context, workload, player, start
        # A replacement is never evicted in turn, since nobody knows its name beforehand.
        pods = active_pods(start.placed(workload.id))
        self._unmoved = [pod for pod in pods if pod.node in start.nodes.position]
        self._sample = sample = context.sample(workload) or self._unmoved[0]
        self._usable = context.nodes.where(context.reach(sample))
        # Only nodes that exist and take pods are ever cordoned, so all can be uncordoned again.
        self.open_nodes = frozenset(node.name for node in self._usable if not node.planned)
        self.evenness = Evenness.of(start, workload, sample, self._usable)
        self._dependants = needing(context, sample)

    def run(self) -> FoundMoves:
        found = FoundMoves()
        while move := self._next_move(found):
            found.moves.append(move)
            self._unmoved.remove(move.pod)
        found.cost = self.evenness.tally(self._now).cost
        return found

    def _next_move(self, found: FoundMoves) -> PodMove | None:
        tally = self.evenness.tally(self._now)
        found.held, found.kept = [], {}
        # Replicas on one node fare alike, unless volumes, readiness or annotations tell them apart.
        reasons: dict[object, str] = {}
        well_placed = set()
        for pod, home in self._candidates(tally):
            if tally.standing(home) in well_placed:
                continue
            marks = (annotation_against_eviction(pod), *pod.labels.items())
            likeness = (pod.node, pod.shape, pod.is_healthy, pod.claims, marks)
            if likeness not in reasons:
                wanted = self._better_nodes(home, tally)
                if not (wanted or self._new_node_would_help(home, tally)):
                    well_placed.add(tally.standing(home))
                    continue
                if self._player.affordable(self._now) <= len(found.moves) * _PLAYS_TO_PROVE:
                    found.cut_short = True
                    return None
                outcome = self._tried(pod, home, tally, wanted)
                if isinstance(outcome, PodMove):
                    return outcome
                reasons[likeness] = outcome
            if reasons[likeness] is _HELD:
                found.held.append(pod)
            else:
                found.kept[pod] = reasons[likeness]
        return None

    def _candidates(self, tally: PodTally) -> Iterator[tuple[Pod, Node]]:
        """First the pods whose eviction gains most, and of those the ones that share a node."""
        nodes, key = self._now.nodes, self.evenness.key
        homes = {pod: nodes[nodes.position[pod.node or ""]] for pod in self._unmoved}

        def rank(pod: Pod) -> tuple[object, ...]:
            beside = tally.counts[HOSTNAME][homes[pod].name]
            gain = tally.change(homes[pod], None)
            return gain, -beside, not pod.is_healthy, pod.status.deletion_cost, pod.name

        for pod in sorted(homes, key=rank):
            if domain_of(homes[pod], key):
                yield pod, homes[pod]

    def _better_nodes(self, home: Node, tally: PodTally) -> dict[str, Cost]:
        """The nodes to which a move from `home` would lower the cost, and by how much."""
        added = self._now.nodes[len(self._context.nodes) :]
        changes = ((node.name, tally.change(home, node)) for node in (*self._usable, *added))
        return {name: change for name, change in changes if change < _NO_CHANGE}

    def _tried(
        self, pod: Pod, home: Node, tally: PodTally, wanted: Mapping[str, Cost]
    ) -> PodMove | str:
        """The move, or a clause on why there is none."""
        attempt, nodes = self._attempt(pod), self._now.nodes
        if not (attempt.failures or attempt.node) and attempt.message:
            return attempt.message
        positions = [nodes.position[name] for name in wanted]
        if wanted and _held_by_volumes(attempt, positions):
            return _HELD
        if annotation := annotation_against_eviction(pod):
            return f"it is annotated {annotation}"
        if objection := budget_objection(pod, self._now) or self._too_few_ready(pod):
            return objection
        fitting = [nodes[position] for position in positions if attempt.feasible[position]]
        if not (fitting or self._new_node_would_help(home, tally)):
            return self._why_none_fits(attempt, [nodes[position] for position in positions])
        best = min((wanted[node.name] for node in fitting), default=None)
        good = [node for node in fitting if wanted[node.name] == best]
        return self._played(pod, home, tally, good, best)

    def _played(
        self, pod: Pod, home: Node, tally: PodTally, good: Sequence[Node], best: Cost | None
    ) -> PodMove | str:
        """Without a good node, it is left to an autoscaler to add one."""
        reason = ""
        for cordons in (frozenset[str](), self.open_nodes - {node.name for node in good}):
            after, reason = self._player.play(self._now, [PlannedEviction(pod, cordons)])
            target = landing(after, pod, len(self._now.events))
            if reason or target is None:
                reason = reason or "its replacement would get no node"
                continue
            change = tally.change(home, target)
            if change >= _NO_CHANGE or (best and change > best):
                reason = f"its replacement would land on {target.name}, even with cordons"
            elif not (reason := abandoned_by(self._dependants, pod, self._now, after)):
                self._now = after
                return PodMove(pod, target, good)
        return reason

    def _attempt(self, pod: Pod) -> Attempt:
        """What the scheduler would make of the pod if it were gone and came again."""
        self._player.spend(self._now)
        store = self._now.store.fork()
        store.remove(pod)
        again = replace(pod, node=None, state=PodState.PENDING, status=PodStatus())
        store.apply(Event(EventType.CREATED, again))
        return self._context.scheduler.attempt(again, store.state)

    def _new_node_would_help(self, home: Node, tally: PodTally) -> bool:
        key = self.evenness.key
        if not self._now.pools:
            return False
        zones = self._context.placement.reachable(self._sample, self._now.zone_key)
        if key == HOSTNAME:
            return bool(zones) and tally.counts[key][home.name] > self.evenness.limits[0].most
        return any(tally.counts[key][zone] + 1 < tally.counts[key][home.zone] for zone in zones)

    def _too_few_ready(self, pod: Pod) -> str:
        """Even without a budget, a plan takes no workload down."""
        pods = active_pods(self._now.placed(self._workload.id))
        left = sum(each.is_healthy for each in pods if each is not pod)
        if pod.is_healthy and not left:
            return "it is the only ready pod"
        replicas = self._workload.controller.replicas or 0
        if pod.is_healthy and keeps_quorum(self._workload) and left * 2 <= replicas:
            return f"that would leave {counted(left, 'ready pod')}, too few for a quorum"
        return ""

    def _why_none_fits(self, attempt: Attempt, wanted: Sequence[Node]) -> str:
        position, key = self._now.nodes.position, self.evenness.key
        reasons = Counter(
            next((each.reason for each in attempt.failures if each.nodes[position[node.name]]), "")
            for node in wanted
        )
        places = listed(sorted({domain_of(node, key) for node in wanted}))
        why = ", ".join(f"{count} {reason}" for reason, count in reasons.most_common())
        return f"no replacement fits {'on' if key == HOSTNAME else 'in'} {places} ({why})"


def landing(placement: Placement, pod: Pod, since: int) -> Node | None:
    """Where the first pod of the same workload is placed after so many events."""
    for event in placement.events[since:]:
        if event.what is EventType.PLACED and event.pod and event.pod.workload == pod.workload:
            return placement.nodes.named(event.pod.node)
    return None


def _held_by_volumes(attempt: Attempt, positions: Sequence[int]) -> bool:
    masks = [each.nodes for each in attempt.failures if each.plugin in _VOLUME_PLUGINS]
    return all(any(mask[position] for mask in masks) for position in positions)
