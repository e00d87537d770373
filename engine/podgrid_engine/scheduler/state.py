"""The cluster as the scheduler sees it: what is on each node."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, filterfalse, repeat
from typing import Any, Self, TypeVar

import numpy as np

from podgrid_engine.model.catalog import Catalog
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.shape import PodShape
from podgrid_engine.scheduler.nodes import Mask, NodeTable, Numbers, moved, moves
from podgrid_engine.scheduler.plugin_state import PluginState, PluginStates
from podgrid_engine.scheduler.pod_counts import PodCounts
from podgrid_engine.scheduler.pod_index import FixedIndex
from podgrid_engine.scheduler.pods_by_node import PodsByNode, Residents
from podgrid_engine.scheduler.storage import Storage
from podgrid_engine.support import shortcuts

_State = TypeVar("_State", bound=PluginState)
_SCORED = ("cpu", "memory")
_MOST_EFFECTS = 256
_MOST_SHORTAGES = 256
# Judging one node takes as long as judging so many as an array.
_NODES_TO_A_SINGLE = 40
# What one pod adds to which of the state's arrays. A memoryview is quicker for a single entry.
_Effect = list[tuple[memoryview, int]]


class ClusterState:
    """Mutable, and cheap to fork. As upstream, it overlooks pods on nodes that it does not have."""

    def __init__(
        self,
        catalog: Catalog,
        nodes: NodeTable,
        plugin_states: PluginStates,
        pods: Iterable[Pod] = (),
    ) -> None:
        """`plugin_states` come from `new_plugin_states`. They are told of `pods` here."""
        self.catalog = catalog
        self.nodes = nodes
        self.plugin_states = plugin_states
        # Pods that wait for the room they made on a node, by key.
        self.nominated: dict[str, Pod] = {}
        # Pods taken off their node in a dry run of preemption.
        self.lifted: list[Pod] = []
        # Nominated pods put on their node, to see whether another would still fit beside them.
        self.arriving: Sequence[Pod] = ()
        # The position of each pod that has come or gone since the fork, for whoever keeps up.
        self.changes: list[int] = []
        # For plugins, which must check that what they keep here still holds. A fork has its own.
        self.memory: dict[object, Any] = {}

        by_node = PodsByNode(pods, nodes.position)
        self.pod_counts = PodCounts(nodes.position, FixedIndex(by_node.runs))
        # A node's sequence is never changed, but replaced.
        self.pods_on = Residents(by_node.residents, {})
        self.pod_count = np.fromiter(map(len, by_node.residents), np.int64, len(nodes))
        self.claim_count = np.array(by_node.claim_counts, dtype=np.int64)
        # False if no pod with claims has been on a node while in the phase Pending.
        self.may_await_disks = by_node.may_await_disks
        scored = by_node.per_node([each.bound_score_requests for each in by_node.shapes])
        self.score_requested = {
            name: scored.get(name, np.zeros_like(self.pod_count)) for name in _SCORED
        }
        self._requested = by_node.per_node([each.requests for each in by_node.shapes])
        self._effects: dict[PodShape, _Effect] = {}
        # By resource and amount: the nodes' sizes, the length of `changes`, and the answer then.
        self._shortages: dict[tuple[str, int], tuple[Numbers, int, Mask]] = {}
        for each in self._states_following_pods():
            each.start(self)
            for pod in self.residents():
                each.reserve(pod, self)

    def plugin_state(self, state_type: type[_State]) -> _State:
        """The state of the plugin that names this class as its `state_type`."""
        state: _State = self.plugin_states[state_type]
        return state

    @property
    def storage(self) -> Storage:
        """VolumeBinding's state, which the other volume plugins and the findings read too."""
        storage: Storage = self.plugin_states[Storage]
        return storage

    @storage.setter
    def storage(self, storage: Storage) -> None:
        self.plugin_states = self.plugin_states | {Storage: storage}

    def forked_plugin_states(self) -> PluginStates:
        return {state_type: each.fork() for state_type, each in self.plugin_states.items()}

    @property
    def follows_pods(self) -> bool:
        """Whether any plugin's state is told of every pod that comes or goes."""
        return bool(self._states_following_pods())

    def _states_following_pods(self) -> list[PluginState]:
        return [each for each in self.plugin_states.values() if each.follows_pods(self.catalog)]

    def residents(self) -> Iterator[Pod]:
        return chain.from_iterable(self.pods_on)

    def with_nodes(self, nodes: NodeTable, pods: Iterable[Pod] = ()) -> Self:
        """A separate state with these nodes and pods. A pod that is in both keeps what it holds."""
        states = self.forked_plugin_states()
        lasting = {state_type: each for state_type, each in states.items() if each.outlives_pods}
        other = type(self)(self.catalog, nodes, lasting, pods)
        other.plugin_states = states
        for each in other._states_following_pods():
            before, after = set(self.residents()), set(other.residents())
            for pod in filterfalse(after.__contains__, self.residents()):
                each.unreserve(pod, self)
            for pod in filterfalse(before.__contains__, other.residents()):
                each.reserve(pod, other)
        return other

    def on_nodes(self, nodes: NodeTable) -> "ClusterState | None":
        """What `with_nodes` gives for the same pods, without going through them all.

        It returns None if a node with pods is gone, or if building the state anew is better.
        """
        node_moves, length = moves(self.nodes.position, nodes.position), len(nodes)
        if not shortcuts.enabled or self.pod_counts.has_drifted:
            return None
        if self.pod_count[node_moves < 0].any():
            return None
        other = self.fork()
        other.nodes = nodes
        other.pod_counts.move_to(nodes.position)
        residents = dict(zip(self.nodes.names, self.pods_on, strict=True))
        other.pods_on = Residents(list(map(residents.get, nodes.names, repeat(()))), {})
        other.pod_count = moved(self.pod_count, node_moves, length)
        other.claim_count = moved(self.claim_count, node_moves, length)
        for amounts in (other.score_requested, other._requested):
            for name, each in amounts.items():
                amounts[name] = moved(each, node_moves, length)
        return other

    def absorb(self, other: "ClusterState") -> None:
        """Take the catalog and the new objects of a cluster to which more objects were applied."""
        self.catalog = other.catalog
        for state_type, each in self.plugin_states.items():
            each.absorb(other.plugin_states[state_type])

    def fork(self) -> "ClusterState":
        fork = copy.copy(self)
        fork.plugin_states = self.forked_plugin_states()
        fork.pod_counts = self.pod_counts.fork()
        fork.nominated = dict(self.nominated)
        fork.lifted = list(self.lifted)
        fork.changes, fork.memory = [], {}
        fork.pods_on = self.pods_on.fork()
        fork.pod_count = self.pod_count.copy()
        fork.claim_count = self.claim_count.copy()
        fork.score_requested = {name: each.copy() for name, each in self.score_requested.items()}
        fork._requested = {name: each.copy() for name, each in list(self._requested.items())}
        fork._effects, fork._shortages = {}, {}
        return fork

    def territory(self, pod: Pod) -> Mask:
        """The nodes of the clusters in which the pod could ever run."""
        return self.nodes.all

    def tells_apart(self, pod: Pod, other: Pod) -> bool:
        """Whether a subclass knows of a difference between two replicas that matters."""
        return False

    def requested(self, resource: str) -> Numbers:
        """The array is the state's own, and changes as pods land."""
        if resource not in self._requested:
            self._requested[resource] = np.zeros(len(self.nodes), dtype=np.int64)
        return self._requested[resource]

    def used(self, resource: str) -> Numbers:
        return self.pod_count if resource == "pods" else self.requested(resource)

    def free(self, resource: str) -> Numbers:
        return self.nodes.allocatable(resource) - self.used(resource)

    def short_of(self, resource: str, amount: int) -> Mask:
        """The nodes that have less than this free. The caller must not change the mask.

        Many workloads ask for the same amounts, so only nodes that have changed are judged again.
        """
        sizes, used, now = self.nodes.allocatable(resource), self.used(resource), len(self.changes)
        known = self._shortages.get((resource, amount)) if shortcuts.enabled else None
        if known and known[0] is sizes and (now - known[1]) * _NODES_TO_A_SINGLE <= len(sizes):
            short = known[2]
            size_at, used_at, short_at = sizes.data, used.data, short.data
            for at in set(self.changes[known[1] :]):
                if short_at[at] != (size_at[at] - used_at[at] < amount):
                    short = short.copy() if short is known[2] else short
                    short[at] = not short_at[at]
        else:
            short = sizes - used < amount
        if len(self._shortages) >= _MOST_SHORTAGES:
            self._shortages = {}
        self._shortages[resource, amount] = sizes, now, short
        return short

    def reserve(self, pod: Pod) -> None:
        """Add a pod that the scheduler has just placed, and give it what outlives it as well."""
        self.add(pod)
        for each in self.plugin_states.values():
            if each.outlives_pods and pod.node in self.nodes.position:
                each.reserve(pod, self)

    def add(self, pod: Pod) -> None:
        """Put a pod on its node in a way that `remove` undoes completely."""
        position = self.nodes.position.get(pod.node or "")
        if position is not None:
            self.pods_on.add(position, pod)
            self.pod_counts.add(pod, position)
            self._account(pod, position, 1)
            for each in self.plugin_states.values():
                if not each.outlives_pods:
                    each.reserve(pod, self)

    def remove(self, pod: Pod) -> None:
        position = self.nodes.position.get(pod.node or "")
        if position is not None:
            self.pods_on.remove(position, pod)
            self.pod_counts.remove(pod, position)
            self._account(pod, position, -1)
            for each in self.plugin_states.values():
                if not each.outlives_pods:
                    each.unreserve(pod, self)

    def _account(self, pod: Pod, position: int, sign: int) -> None:
        """Take or give back a pod's room."""
        self.changes.append(position)
        for totals, amount in self._effects.get(pod.shape) or self._effect_of(pod.shape):
            totals[position] += sign * amount
        if pod.claims:
            self.claim_count.data[position] += sign * len(pod.claims)
            self.may_await_disks |= pod.status.phase == "Pending"

    def _effect_of(self, shape: PodShape) -> _Effect:
        if len(self._effects) >= _MOST_EFFECTS:
            self._effects.clear()
        effect = self._effects[shape] = [(self.pod_count.data, 1)]
        for name, amount in shape.requests.items():
            effect.append((self.requested(name).data, amount))
        for name, totals in self.score_requested.items():
            effect.append((totals.data, shape.bound_score_requests.get(name, 0)))
        return effect
