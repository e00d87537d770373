"""How Strimzi rolls its pods: one at a time, over all the pools of a Kafka, and then the rest."""

from enum import IntEnum
from operator import itemgetter

from podgrid_engine.model.pod import Pod
from podgrid_engine.model.workload import ObservedState, SyncPlan
from podgrid_engine.workloads.controllers.owned_pods import OwnedPods
from podgrid_engine.workloads.controllers.replica_set import ReplicaSetController
from podgrid_engine.workloads.controllers.stateful_set import StatefulSetController


class RollPhase(IntEnum):
    """A phase starts only when every pod of the one before is new and ready."""

    ZOOKEEPER = 0
    CONTROLLERS = 1
    OTHERS = 2


class PodSet(StatefulSetController, frozen=True, kw_only=True):
    """Makes its pods all at once, and rolls them together with those of its peers.

    A pod that is new and still not ready stops the roll. The active controller really goes last
    in its phase, but no object says which one that is.
    """

    phase: RollPhase = RollPhase.OTHERS

    def _roll(self, owned: OwnedPods, observed: ObservedState) -> SyncPlan:
        if not owned.outdated:
            return SyncPlan()
        if owned.unhealthy.isdisjoint(owned.outdated) and owned.unhealthy & self._places.keys():
            # One of its own new pods is not ready, so none of its old ones has its turn.
            return SyncPlan()
        due: list[tuple[tuple[int, bool, int], Pod, bool]] = []
        for index, pool in enumerate(observed.group):
            if not isinstance(controller := pool.workload.controller, PodSet):
                continue
            pods = OwnedPods.of(pool)
            if pods.missing(controller._places):
                return SyncPlan()
            if not (pods.unhealthy or pods.outdated):
                continue
            # Unready pods go first, and among them the last.
            place = (
                max(controller._places_of(pods.unhealthy), default=None) if pods.unhealthy else None
            )
            turn = controller.phase, False, -index
            if place is None:
                names = filter(pods.outdated.__contains__, controller._places)
                place = controller._places.get(next(names, ""))
                turn = controller.phase, True, index
            if place is not None:
                name = controller.members[place].name
                is_old = name in pods.outdated and name not in pods.leaving
                due.append((turn, pods.by_name[name], is_old))
        if not due:
            return SyncPlan()
        _, pod, is_old = min(due, key=itemgetter(0))
        is_own = pod.workload == observed.workload.id
        return SyncPlan(delete=[pod]) if is_old and is_own else SyncPlan(blocker=pod)


class KafkaCompanion(ReplicaSetController, frozen=True, kw_only=True):
    """A Deployment that serves a Kafka, such as its entity operator.

    Strimzi creates or changes it only when Kafka's own pods are all new and ready, and so are the
    companions whose turn is earlier. From then on, it is a Deployment like any other.
    """

    turn: int

    def plan(self, observed: ObservedState) -> SyncPlan:
        owned = OwnedPods.of(observed)
        is_new = not (owned or observed.created or observed.workload.precedent)
        is_due = bool(owned) and len(owned.outdated - owned.leaving) == len(owned)
        if not (is_new or is_due):
            return super().plan(observed)
        for peer in observed.observe_peers():
            controller, pods = peer.workload.controller, OwnedPods.of(peer)
            if isinstance(controller, KafkaCompanion) and controller.turn > self.turn:
                continue
            if pods.unhealthy or pods.outdated or len(pods) < (controller.replicas or 0):
                return SyncPlan(
                    waiting=self.new_members(self.replicas, observed) if is_new else (),
                    blocker=pods.by_name[min(pods.unhealthy)] if pods.unhealthy else None,
                    reason=f"not created until {peer.workload.title} is ready",
                )
        return super().plan(observed)
