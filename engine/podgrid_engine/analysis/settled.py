"""One workload rolls, scales or loses nodes, while all other pods stay as they are.

Even the Pending pods of other workloads stay so, unless the change could let one in. Where that is
ruled out, they need no further turns, and many answers come from the arithmetic of `room.py`.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from msgspec import Struct

from podgrid_engine.analysis.room import (
    Room,
    borrowed_state,
    counts_only_its_own,
    domains_with,
    lasts,
    new_replicas,
    room_for,
    vacancies_under,
)
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.selectors import Selector
from podgrid_engine.model.shape import AffinityTerm, Spread
from podgrid_engine.model.workload import Workload
from podgrid_engine.multicluster.cluster_set import cluster_set
from podgrid_engine.scheduler.framework import Framework
from podgrid_engine.scheduler.nodes import Mask
from podgrid_engine.scheduler.plugin import Failure, Shortcut, passing
from podgrid_engine.scheduler.plugins.inter_pod_affinity import selection_of
from podgrid_engine.scheduler.plugins.taint_toleration import TaintToleration
from podgrid_engine.scheduler.queries import PodSelection
from podgrid_engine.scheduler.state import ClusterState
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.simulation.simulation import Simulation, resume
from podgrid_engine.support import shortcuts
from podgrid_engine.support.lazy import lazy
from podgrid_engine.whatif.outage import always_evicts, shuns_dead_nodes
from podgrid_engine.workloads.controllers.replica_set import ReplicaSetController


class _Hopeless(NamedTuple):
    """Pending pods that can get no node, wherever the pods of other workloads go."""

    # By workload id, the lowest priority among its pods.
    priorities: Mapping[str, int]
    # The pods that their spreads count. A new one of these might let them in.
    counted: Collection[PodSelection]


_HOPELESS: WeakKeyDictionary[Placement, _Hopeless | None] = WeakKeyDictionary()


def resume_for(placement: Placement, workload: str) -> Simulation:
    """A simulation in which only this workload will change. It spares hopeless pods their turns."""
    simulation = resume(placement)
    if not placement.store.pending:
        return simulation
    samples = new_replicas(placement, placement.workloads[workload])
    if samples and (hopeless := _hopeless_beside(samples, placement)):
        # Its new pods might preempt the very pods that are in a hopeless one's way.
        most = max(pod.shape.priority for pod in (*samples, *placement.pods_of(workload)))
        safe = {id_ for id_, priority in hopeless.items() if priority >= most}
        simulation.state.hopeless = frozenset(safe - {workload})
    return simulation


def _hopeless_beside(new: Sequence[Pod], placement: Placement) -> Mapping[str, int] | None:
    """The workloads with Pending pods, and their priorities. None if new pods might let one in."""
    if not placement.store.pending:
        return {}
    if placement not in _HOPELESS:
        _HOPELESS[placement] = _hopeless(placement)
    found = _HOPELESS[placement]
    if found is None or any(each.matches(pod) for each in found.counted for pod in new):
        return None
    return found.priorities


def _hopeless(placement: Placement) -> _Hopeless | None:
    """None unless every Pending pod is."""
    clusters, pending = cluster_set(placement.cluster), placement.store.pending.values()
    ids = {pod.workload for pod in pending}
    # An operator with a memory may answer a new message of the scheduler.
    is_watched = not ids.isdisjoint(placement.end.reconciler.memories)
    if is_watched or placement.pools or not clusters.has_one_scheduler:
        return None
    scheduler = clusters.scheduler()
    unlike = {(pod.workload, pod.shape, *(e.name for e in pod.claims)): pod for pod in pending}
    with borrowed_state(placement) as state:
        if any(_suits_a_node(pod, state, scheduler.framework(pod)) for pod in unlike.values()):
            return None
    spreads = ((pod, each) for pod in unlike.values() for each in pod.shape.spreads)
    return _Hopeless(
        {id_: min(pod.shape.priority for pod in placement.pods_of(id_)) for id_ in ids},
        {_counted_by(each, pod) for pod, each in spreads if each.required and each.selector},
    )


def _counted_by(spread: Spread, pod: Pod) -> PodSelection:
    return PodSelection(frozenset([pod.namespace]), spread.selector or Selector())


def _suits_a_node(pod: Pod, state: ClusterState, framework: Framework | None) -> bool:
    if framework is None or pod.shape.spec.scheduling_gates:
        return False
    if not framework.allows(Shortcut.ANALYSIS, pod):
        return True
    failures = framework.failures(pod, state)
    lasting = (each.nodes for each in failures if lasts(each) or _is_own_doing(each, pod, state))
    return bool(passing(lasting, state.nodes).any())


def _is_own_doing(failure: Failure, pod: Pod, state: ClusterState) -> bool:
    """Whether it is an anti-affinity or a spread that counts only the pod's fellow replicas."""
    rule = next((each for each in pod.shape.pod_rules if each.path == failure.path), None)
    # A spread that honours taints would stop counting a node that fails.
    if isinstance(rule, Spread) and rule.selector and not rule.honors_taints:
        selection = _counted_by(rule, pod)
    elif isinstance(rule, AffinityTerm) and rule.anti:
        selection = selection_of(rule, state.catalog)
    else:
        return False
    own = pod.workload, pod.shape.priority
    counted = state.pod_counts.pods(selection)
    return all((each.workload, each.shape.priority) == own and each.is_healthy for each in counted)


class SettledReplicas(Struct, frozen=True, dict=True):
    """A ReplicaSet that has all its pods running, while no other pod competes for room."""

    placement: Placement
    pods: Sequence[Pod]
    # The next pod that it would make.
    sample: Pod
    framework: Framework
    room: Room

    @staticmethod
    def of(placement: Placement, workload: Workload) -> "SettledReplicas | None":
        controller, pods = workload.controller, list(placement.store.pods_of(workload.id).values())
        if not isinstance(controller, ReplicaSetController) or len(pods) != controller.replicas:
            return None
        if not shortcuts.enabled or placement.end.dead_nodes or placement.strays:
            return None
        if not all(
            pod.is_healthy and pod.revision == workload.revision and not pod.status.mirror
            for pod in pods
        ):
            return None
        for sample in new_replicas(placement, workload):
            # With either of these, a pod may get a node and still not start there.
            if sample.claims or sample.shape.spec.os or not controller.recreates:
                return None
            if _hopeless_beside([sample], placement) is None:
                return None
            framework = cluster_set(placement.cluster).scheduler().framework(sample)
            with borrowed_state(placement) as state:
                room = framework and room_for(sample, state, framework)
            # The scheduler gives up on a pod with a malformed preference, whatever the room.
            terms = (each.preference.match_expressions for each in sample.shape.node_preferences)
            if framework and room and all(each.well_formed for term in terms for each in term):
                return SettledReplicas(placement, pods, sample, framework, room)
        return None

    def short_after_losing(self, dead: Mask) -> int | None:
        """How many replacements stay Pending if these nodes fail, and no other pod moves."""
        nodes, spread = self.placement.nodes, self.room.spread
        if not (self._is_replaced_elsewhere and always_evicts(nodes, dead)):
            return None
        positions = np.array([nodes.position[pod.node or ""] for pod in self.pods])
        lost, places = int(dead[positions].sum()), self.room.places * ~dead
        if spread is None:
            return 0 if places.sum() >= lost else None
        rule, topology = spread.spread, spread.topology
        if not (rule.selector and counts_only_its_own(self.placement, self.sample, spread)):
            return None
        if not all(rule.selector.matches(pod.labels) for pod in self.pods):
            return None
        eligible = spread.eligible & ~dead if rule.honors_taints else spread.eligible
        counted = domains_with(topology, eligible)
        usable = domains_with(topology, self.room.suited & ~dead)
        # Only the spread may decide, so each usable domain must count, and have room for them all.
        if (usable & ~(counted & (topology.totals(places) >= lost))).any():
            return None
        staying = positions[(eligible & ~dead)[positions]]
        counts = np.bincount(topology.codes[staying], minlength=len(counted))
        vacancies = vacancies_under(rule, counts, counted, usable)
        short = 0 if vacancies is None else max(0, lost - vacancies)
        # An autoscaler might add a node for a replacement that has none.
        return None if short and self.placement.pools else short

    @lazy
    def _is_replaced_elsewhere(self) -> bool:
        one_of_each = {pod.shape: pod for pod in (self.sample, *self.pods)}
        minds_taints = TaintToleration.name in self.framework.profile.filters
        return minds_taints and all(map(shuns_dead_nodes, one_of_each.values()))
