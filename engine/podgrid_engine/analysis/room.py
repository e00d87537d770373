"""How many more replicas find a node, by arithmetic where that leaves no doubt.

Most clusters have far more room than one workload needs. Which nodes its replicas get then makes no
difference to how many get one, and the answer needs no simulation. Where it could make a
difference, everything here answers None or False, and the caller simulates.
"""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from msgspec import Struct, structs

from podgrid_engine.model.pod import Pod
from podgrid_engine.model.quantity import QuantityError
from podgrid_engine.model.refusal import RefusedError
from podgrid_engine.model.shape import Spread
from podgrid_engine.model.workload import DesiredPod, Workload
from podgrid_engine.multicluster.cluster_set import cluster_set
from podgrid_engine.scheduler.columns import Topology
from podgrid_engine.scheduler.framework import Framework
from podgrid_engine.scheduler.nodes import Mask, NodeTable, Numbers
from podgrid_engine.scheduler.plugin import NODES, Concern, Failure, Plugin, Shortcut
from podgrid_engine.scheduler.plugins.inter_pod_affinity import InterPodAffinity
from podgrid_engine.scheduler.plugins.node_resources_fit import NodeResourcesFit
from podgrid_engine.scheduler.plugins.pod_topology_spread import (
    PodTopologySpread,
    SpreadCounts,
    required_spread_counts,
)
from podgrid_engine.scheduler.plugins.volume_restrictions import users_of
from podgrid_engine.scheduler.state import ClusterState
from podgrid_engine.simulation.old_templates import is_paused
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.support import shortcuts
from podgrid_engine.workloads.controllers.replica_set import ReplicaSetController
from podgrid_engine.workloads.controllers.stateful_set import StatefulSetController, keeps_names
from podgrid_engine.workloads.pod_factory import PodFactory

_SPARE_STATES: WeakKeyDictionary[Placement, list[ClusterState]] = WeakKeyDictionary()
_MOST_SHARED_ROOMS = 256


class RoomByDomain(NamedTuple):
    """Both are by the domains' codes."""

    places: list[int]
    suited: list[bool]


class Room(Struct, frozen=True):
    """What the nodes have left for more pods like one."""

    # Each node takes at least so many, as far as the spread lets it.
    places: Numbers
    # The nodes that they could use if no other pod were in the way.
    suited: Mask
    # Their required spread, if they have one.
    spread: SpreadCounts | None = None
    # By topology key. Rooms with the same nodes share it.
    _by_domain: dict[str, RoomByDomain] = {}

    def by_domain(self, nodes: NodeTable, key: str) -> RoomByDomain:
        if key not in self._by_domain:
            topology = nodes.topology(key)
            places, suited = topology.totals(self.places), domains_with(topology, self.suited)
            self._by_domain[key] = RoomByDomain(places.tolist(), suited.tolist())
        return self._by_domain[key]

    def always_takes(self, count: int) -> bool:
        """Whether so many more pods each get a node, however the counts of the spread change."""
        if (spread := self.spread) is None:
            return int(self.places.sum()) >= count
        # The emptiest domain may always take one more, unless there are too few domains.
        if len(spread.domains) < max(spread.spread.min_domains, 1):
            return False
        return bool(spread.topology.totals(self.places)[spread.domains].min() >= count)

    def without(self, failures: Sequence[Failure]) -> "Room | None":
        """With the nodes that these rule out closed. None if one rejects the pod as a whole."""
        if not failures:
            return self
        closed, suited = np.zeros_like(self.suited), self.suited
        for each in failures:
            if each.ends_attempt or each.is_error:
                return None
            closed |= each.nodes
            if lasts(each):
                # Of two masks, `>` is "and not" in one step.
                suited = suited > each.nodes
        return Room(self.places * ~closed, suited, self.spread)

    def with_volumes(self, pod: Pod, state: ClusterState, framework: Framework) -> "Room | None":
        """The room for replicas whose volumes are where those of this pod are."""
        if not pod.claims:
            return self
        concerns = Concern.VOLUME_PLACES, Concern.VOLUME_USE
        phases = (phase for each in concerns for phase in framework.checks(each, pod))
        room = self.without([failure for phase in phases for failure in phase(pod, state)])
        if not (room and state.storage.attaching.drivers):
            return room
        # A node may be able to attach only one more volume, or only this pod's, which it has.
        users = (each for use in pod.claims for each in users_of((pod.namespace, use.name), state))
        others = ~state.nodes.mask_of(each.node or "" for each in users)
        return Room(np.minimum(room.places, others), room.suited, room.spread)


def room_for(pod: Pod, state: ClusterState, framework: Framework) -> Room | None:
    """The room for more pods like this one, if counting can tell it.

    Of required rules about other pods, it may have one spread, and anti-affinities that allow one
    pod to a node. Its claims are left out, since those differ from replica to replica.
    The state must come from `borrowed_state`.
    """
    nodes, shape, pod = state.nodes, pod.shape, structs.replace(pod, claims=())
    if pod.node or pod.disks or shape.spec.scheduling_gates or state.nominated or not nodes:
        return None
    terms = [each for each in shape.terms if each.required]
    if not all(each.anti and nodes.topology(each.topology_key).one_node_each for each in terms):
        return None
    spreads = required_spread_counts(pod, state, framework.profile)
    if len(spreads) > 1 or not framework.allows(Shortcut.ANALYSIS, pod):
        return None
    if PodTopologySpread.name not in framework.profile.filters:
        return None
    room = _room_for_demands(pod, state, framework, one_to_a_node=bool(terms or shape.host_ports))
    if room and (spread := next(iter(spreads), None)):
        # A skew changes with every pod that is placed, so it closes no node for good.
        if not spread.topology.complete:
            labelled = spread.topology.present
            room = Room(room.places * labelled, room.suited & labelled)
        room = Room(room.places, room.suited, spread, room._by_domain)
    return room and room.without(framework.failures_by(_is_asked_again, pod, state))


def _is_about_demands(plugin: Plugin) -> bool:
    """Whether it looks only at what a pod demands of a node, so that alike pods get one answer."""
    return plugin.concern is NODES or type(plugin) is NodeResourcesFit


def _is_asked_again(plugin: Plugin) -> bool:
    return not (_is_about_demands(plugin) or type(plugin) is PodTopologySpread)


def _room_for_demands(
    pod: Pod, state: ClusterState, framework: Framework, one_to_a_node: bool
) -> Room | None:
    """The room if no rule about other pods applied. Alike workloads share it."""
    shape = pod.shape
    demands = framework.node_inputs(shape), one_to_a_node, *shape.requests.items()
    # A borrowed state never changes, so what it remembers stays true.
    shared: dict[Hashable, Room | None] = state.memory.setdefault(Room, {})
    if demands not in shared:
        if len(shared) >= _MOST_SHARED_ROOMS:
            shared.clear()
        places = state.free("pods")
        for resource, amount in shape.requests.items():
            if amount > 0:
                np.minimum(places, state.free(resource) // amount, out=places)
        room = Room(places.clip(0, 1 if one_to_a_node else None), state.nodes.all)
        shared[demands] = room.without(framework.failures_by(_is_about_demands, pod, state))
    return shared[demands]


@contextmanager
def borrowed_state(placement: Placement) -> Iterator[ClusterState]:
    """Lend a fork of the final state. Reading it fills its caches, so threads must not share it."""
    spare = _SPARE_STATES.setdefault(placement, [])
    try:
        state = spare.pop()
    except IndexError:
        state = placement.store.state.fork()
    yield state
    spare.append(state)


def new_replicas(placement: Placement, workload: Workload) -> Sequence[Pod]:
    """The pods that a plain ReplicaSet or StatefulSet would make. Empty for any other workload.

    A ReplicaSet's pods are all alike, so one stands for them. No quota may have a say.
    """
    cluster, controller = placement.cluster, workload.controller
    if not (shortcuts.enabled and cluster_set(cluster).has_one_scheduler):
        return ()
    if workload.id in cluster.barred or workload.namespace in cluster.catalog.quotas:
        return ()
    members: Sequence[DesiredPod] = ()
    if type(controller) is ReplicaSetController and controller.replicas:
        if not (controller.idle or controller.index_label or is_paused(workload)):
            members = [DesiredPod(workload.name, 0, controller.labels)]
    elif type(controller) is StatefulSetController and keeps_names(workload):
        members = () if workload.roll_group else controller.members
    try:
        return list(map(PodFactory(workload, cluster.catalog).make, members))
    except (RefusedError, QuantityError):
        return ()


def counts_only_its_own(placement: Placement, pod: Pod, spread: SpreadCounts) -> bool:
    """Whether a spread counts the pod, and the pods of no other workload."""
    selector = spread.spread.selector
    if not (selector and selector.requirements and spread.itself):
        return False
    own = sum(selector.matches(each.labels) for each in placement.pods_of(pod.workload))
    return placement.count_matching(selector, frozenset([pod.namespace])) == own


def lasts(failure: Failure) -> bool:
    """Whether it holds wherever other pods are."""
    return not failure.resolvable and failure.plugin != InterPodAffinity.name


def domains_with(topology: Topology, nodes: Mask) -> Mask:
    """By code: the domains that hold any of these nodes."""
    holding = np.zeros(len(topology.values) + 1, dtype=bool)
    holding[topology.codes[nodes]] = True
    return holding


def vacancies_under(spread: Spread, counts: Numbers, counted: Mask, usable: Mask) -> int | None:
    """How many more pods a spread lets in. None if its minimum can rise, so that there is no limit.

    By domain code, the arrays give the pods that it counts, the domains that it compares, and
    those that can take a pod.
    """
    if np.count_nonzero(counted) < max(spread.min_domains, 1):
        minimum = 0
    elif (stuck := counted & ~usable).any():
        minimum = counts[stuck].min()
    else:
        return None
    return int(np.maximum(minimum + spread.max_skew - counts[usable], 0).sum())
