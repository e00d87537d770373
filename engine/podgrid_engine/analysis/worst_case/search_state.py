"""The replicas to be placed, and the cluster on which a search puts them and takes them back."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence

import numpy as np
from msgspec import Struct, structs

from podgrid_engine.analysis.recreation import NewReplicas
from podgrid_engine.analysis.room import lasts
from podgrid_engine.model.pod import Pod, PodState
from podgrid_engine.model.selectors import Selector
from podgrid_engine.model.shape import Spread
from podgrid_engine.scheduler.framework import Framework
from podgrid_engine.scheduler.nodes import Mask, NodeTable, Numbers
from podgrid_engine.scheduler.plugin import Failure, Shortcut
from podgrid_engine.scheduler.plugin_state import PluginStates
from podgrid_engine.scheduler.plugins.inter_pod_affinity import InterPodAffinity
from podgrid_engine.scheduler.plugins.node_unschedulable import NodeUnschedulable
from podgrid_engine.scheduler.plugins.pod_topology_spread import PodTopologySpread, spreads_of
from podgrid_engine.scheduler.plugins.taint_toleration import TaintToleration
from podgrid_engine.scheduler.plugins.volume_binding import VolumeBinding
from podgrid_engine.scheduler.state import ClusterState
from podgrid_engine.support.interruption import checkpoint
from podgrid_engine.support.lazy import lazy

_TAINTS = (NodeUnschedulable.name, TaintToleration.name)


class ReplicaClass(Struct, frozen=True, eq=False):
    """Replicas that no hard rule tells apart."""

    pods: Sequence[Pod]
    # Every node that one of them could ever get, wherever the others go.
    open: Mask
    spreads: tuple[Spread, ...]
    # The rules that the profile checks and the search knows, even if they rule out no node.
    checks: Sequence[Failure]

    def suited(self, *, ever: bool = False) -> Mask:
        """The nodes that would be open wherever other pods were; with `ever`, taints aside."""
        barred = np.zeros_like(self.open)
        for each in self.checks:
            if lasts(each) and not (ever and each.plugin in _TAINTS):
                barred |= each.nodes
        return self.open | ~barred


class Move(Struct, frozen=True):
    sort: int
    position: int
    pod: Pod
    states_before: PluginStates


class SearchState:
    def __init__(self, state: ClusterState, framework: Framework, replicas: NewReplicas) -> None:
        self.state = state
        self.framework = framework
        self.pods = replicas.pods
        for pod in self.pods:
            state.storage.create_claims(pod)
        self._shapes = {pod.shape for pod in self.pods}
        self._picked: dict[Selector | None, int] = {}
        # Nothing is assumed about these plugins: their filters are only run on each layout.
        self._unknown = {
            name for pod in self.pods for name in framework.forbidding(Shortcut.ANALYSIS, pod)
        }
        self.sorts = self._sorted()
        sort_of = {pod: index for index, sort in enumerate(self.sorts) for pod in sort.pods}
        self._order = [sort_of[pod] for pod in self.pods] if replicas.ordered else None
        self.moves: list[Move] = []
        # Replicas on each node, and those of each sort that have none yet.
        self.own: Numbers = np.zeros(len(state.nodes), dtype=np.int64)
        self.left = [len(sort.pods) for sort in self.sorts]

    def without_planned_nodes(self) -> "SearchState | None":
        """As it was before an autoscaler acted. None if none has, or there was no node."""
        state = self.state
        kept = [at for at, node in enumerate(state.nodes) if not node.planned]
        if len(kept) in (0, len(state.nodes)):
            return None
        nodes = NodeTable(state.nodes[at] for at in kept)
        residents = (pod for at in kept for pod in state.pods_on[at])
        earlier = state.with_nodes(nodes, residents)
        return SearchState(earlier, self.framework, NewReplicas(self.pods, self._order is not None))

    def picks_all(self, selector: Selector | None) -> bool:
        return self._count_picked(selector) == len(self.pods)

    def next_sorts(self) -> list[int]:
        """The sorts of which a replica may arrive next."""
        if self._order is not None:
            return self._order[len(self.moves) :][:1]
        return [index for index, left in enumerate(self.left) if left]

    def feasible(self, sort: int) -> Mask:
        return self._passing(self._checks(self._next_pod(sort)))

    def put(self, sort: int, position: int) -> None:
        node = self.state.nodes[position].name
        pod = structs.replace(self._next_pod(sort), node=node, state=PodState.PLACED, message=None)
        self.moves.append(Move(sort, position, pod, self.state.plugin_states))
        if self._volumes_interact or self._unknown:
            self.state.plugin_states = self.state.forked_plugin_states()
            self.state.reserve(pod)
        else:
            self.state.add(pod)
        self.own[position] += 1
        self.left[sort] -= 1

    def take_back(self) -> None:
        checkpoint()
        move = self.moves.pop()
        self.state.remove(move.pod)
        self.state.plugin_states = move.states_before
        self.own[move.position] -= 1
        self.left[move.sort] += 1

    def reservations(self) -> Hashable:
        """Equal for two ways to one layout only if they leave the plugins in the same state."""
        if self._unknown:
            return tuple((move.sort, move.position) for move in self.moves)
        storage = self.state.storage
        moves = self.moves if self._volumes_interact else ()
        return frozenset(
            claim.volume_name for move in moves for _, claim in storage.claims_of(move.pod)
        )

    @lazy
    def is_plain(self) -> bool:
        """Whether room, spread and affinity between alike replicas are all that can change."""
        if not all(self.framework.allows(Shortcut.ANALYSIS, pod) for pod in self.pods):
            return False
        alike = len(self._shapes) == len({sort.spreads for sort in self.sorts}) == 1
        return alike and not (self._volumes_interact or self._may_attract or self.state.nominated)

    def _next_pod(self, sort: int) -> Pod:
        return self.sorts[sort].pods[-self.left[sort]]

    def _checks(self, pod: Pod) -> list[Failure]:
        checkpoint()
        return self.framework.failures(pod, self.state)

    def _passing(self, failures: Iterable[Failure]) -> Mask:
        failed = self.state.nodes.none.copy()
        for failure in failures:
            failed |= failure.nodes
        return ~failed

    def _count_picked(self, selector: Selector | None) -> int:
        if selector not in self._picked:
            picked = sum(selector.matches(pod.labels) for pod in self.pods) if selector else 0
            self._picked[selector] = picked
        return self._picked[selector]

    @lazy
    def _shares_unbound_claim(self) -> bool:
        storage = self.state.storage
        uses = Counter(
            key for pod in self.pods for key, claim in storage.claims_of(pod) if not claim.bound
        )
        return any(count > 1 for count in uses.values())

    @lazy
    def _volumes_interact(self) -> bool:
        """Whether the volumes of one replica can change where another may go."""
        storage = self.state.storage
        claims = [each for pod in self.pods for each in storage.claims_of(pod)]
        return bool(claims) and (
            self._shares_unbound_claim
            or bool(storage.attaching.drivers)
            or any(storage.volumes_for(key, claim) for key, claim in claims if not claim.bound)
        )

    @lazy
    def _may_attract(self) -> bool:
        """Alike replicas only follow each other, but unlike ones can open a node to another."""
        picked = [
            self._count_picked(term.selector)
            for shape in self._shapes
            for term in shape.terms
            if term.required and not term.anti
        ]
        return any(count and (len(self._shapes) > 1 or count < len(self.pods)) for count in picked)

    def _may_lift(self, failure: Failure, spreads: Sequence[Spread]) -> bool:
        """Whether placing other replicas could end a failure."""
        if failure.plugin == PodTopologySpread.name:
            return failure.resolvable and any(
                each.path == failure.path and self._count_picked(each.selector) for each in spreads
            )
        if failure.plugin == InterPodAffinity.name:
            return not failure.resolvable and self._may_attract
        return failure.plugin == VolumeBinding.name and self._shares_unbound_claim

    def _sorted(self) -> list[ReplicaClass]:
        twins: dict[Hashable, list[Pod]] = defaultdict(list)
        for pod in self.pods:
            look = pod.shape, *pod.labels.items(), *(use.name for use in pod.claims)
            twins[pod if self._unknown else look].append(pod)
        singles = []
        for pods in twins.values():
            spreads = tuple(spreads_of(pods[0], self.state, self.framework.profile, required=True))
            checks = [each for each in self._checks(pods[0]) if each.plugin not in self._unknown]
            lasting = (each for each in checks if not self._may_lift(each, spreads))
            singles.append(ReplicaClass(pods, self._passing(lasting), spreads, checks))
        if self._unknown:
            return singles
        selectors = {each.selector for sort in singles for each in sort.spreads}
        selectors |= {each.selector for one in self._shapes for each in one.terms if each.required}
        alike: dict[Hashable, list[ReplicaClass]] = defaultdict(list)
        for sort in singles:
            pod = sort.pods[0]
            picks = tuple(each.matches(pod.labels) for each in selectors if each)
            alike[pod.shape, sort.open.tobytes(), sort.spreads, picks, self._needs(pod)].append(
                sort
            )
        return [
            ReplicaClass(_in_order(group), group[0].open, group[0].spreads, group[0].checks)
            for group in alike.values()
        ]

    def _needs(self, pod: Pod) -> Hashable:
        """What it wants of storage, as far as that bears on the other replicas."""
        storage, needs = self.state.storage, []
        for key, claim in storage.claims_of(pod) if self._volumes_interact else ():
            volume = storage.volumes.get(claim.volume_name)
            free = () if volume else tuple(each.name for each in storage.volumes_for(key, claim))
            needs.append((volume.driver if volume else storage.class_name(claim), free))
        return tuple(needs)


def _in_order(sorts: Sequence[ReplicaClass]) -> list[Pod]:
    return sorted((pod for sort in sorts for pod in sort.pods), key=lambda pod: pod.ordinal)
