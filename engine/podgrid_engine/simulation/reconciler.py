"""Runs the controllers: shows each its pods, asks for its plan, and has that carried out."""

import copy
from collections.abc import Iterable, Sequence
from functools import partial

from msgspec.structs import replace

from podgrid_engine.cluster.cluster import Cluster
from podgrid_engine.cluster.pod_store import (
    CREATED,
    PENDING,
    PLACED,
    Event,
    EventType,
    PodStore,
)
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.quantity import QuantityError
from podgrid_engine.model.refusal import RefusedError
from podgrid_engine.model.workload import Controller, ObservedState, SyncPlan, Workload
from podgrid_engine.simulation.continuation import Restarts, continued, restarted
from podgrid_engine.simulation.daemon_nodes import NO_DAEMON_NODES, DaemonNodes, daemon_nodes
from podgrid_engine.simulation.found_rollouts import FoundRollouts
from podgrid_engine.simulation.old_templates import (
    has_replica_sets,
    is_paused,
    roll_peers,
    rolls_at_once,
)
from podgrid_engine.simulation.pod_control import PodControl
from podgrid_engine.support import shortcuts
from podgrid_engine.support.interruption import paced
from podgrid_engine.workloads.controllers.argo import is_in_mid_rollout
from podgrid_engine.workloads.controllers.owned_pods import OwnedPods
from podgrid_engine.workloads.controllers.replica_set import ReplicaSetController
from podgrid_engine.workloads.controllers.stateful_set import StatefulSetController

_UNANSWERED = frozenset({CREATED, PENDING, EventType.NOMINATED})
_CHANGED = EventType.CHANGED
_CONTROLLERS_AT_A_TIME = 100


class Reconciler:
    def __init__(self, cluster: Cluster, store: PodStore, seed: int) -> None:
        self.cluster = cluster
        # Workloads whose controller replaces outdated pods, and that deletes surplus ones.
        edited = cluster.edited_workloads
        self.rolling = {each.id for each in edited if rolls_at_once(each, cluster)}
        self.trimming = {each.id for each in edited if each.replicas_changed}
        # Why the pods of a workload are refused, where that shows only on making one.
        self.refused: dict[str, str] = {}
        self.pods = PodControl(store)
        self.found_rollouts = FoundRollouts(self.rolling, self.pods, store)
        self._store = store
        self._seed = seed
        # The rest are by workload id.
        # Pods of earlier revisions that their ReplicaSets have yet to replace.
        self._vacancies: dict[str, tuple[Pod, ...]] = {}
        # Where a new replica count has yet to take effect: the controller before it, if known.
        self._rescaled: dict[str, Controller | None] = dict.fromkeys(self.trimming)
        self.memories: dict[str, object] = {}
        self._gone_for_good: set[str] = set()
        self._restarts: Restarts = {}
        self._owned_by_workload: dict[str, OwnedPods] = {}
        self._daemon_nodes: dict[str, DaemonNodes] = {}
        self._peers: dict[str, list[str]] = {}
        for workload in edited:
            self.pods.models.note_edit(workload, cluster, is_as_found=True)
        self.found_rollouts.resume_under_edited_quotas(cluster)

    def fork(self, store: PodStore) -> "Reconciler":
        fork = copy.copy(self)
        for name, value in vars(self).items():
            if isinstance(value, dict | set):
                setattr(fork, name, value.copy())
        fork.pods, fork._store, fork._owned_by_workload = self.pods.fork(store), store, {}
        fork.found_rollouts = self.found_rollouts.fork(fork.rolling, fork.pods, store)
        return fork

    def adopt(self, other: "Reconciler", id_: str) -> None:
        """Go on with the other's cluster, in which it has created one ReplicaSet's pods."""
        self.cluster, self.pods.created[id_] = other.cluster, other.pods.created[id_]
        for ours, theirs in (self.rolling, other.rolling), (self.trimming, other.trimming):
            ours.discard(id_)
            ours.update(theirs & {id_})
        self._rescaled.pop(id_, None)
        self._rescaled |= {key: each for key, each in other._rescaled.items() if key == id_}

    @property
    def waiting(self) -> dict[str, Sequence[Pod]]:
        """By workload id: the pods that are wanted but not created."""
        return self.pods.waiting(self.cluster)

    def restless(self) -> set[str]:
        """Before anything has happened: the workloads that may have something to do."""
        at_rest, changed = self.cluster.at_rest, self.rolling | self.trimming | self.cluster.barred
        untried = self.cluster.index.outside(at_rest)
        restless = set()
        for id_ in paced(untried, _CONTROLLERS_AT_A_TIME):
            workload = self.cluster.workloads[id_]
            if id_ in changed or not shortcuts.enabled or self._is_short(id_, workload):
                restless.add(id_)
            else:
                at_rest.add(workload)
        self._owned_by_workload.clear()
        return restless

    def _is_short(self, id_: str, workload: Workload) -> bool:
        controller = workload.controller
        if isinstance(controller, ReplicaSetController):
            return controller.is_short(self._store.active_count(id_))
        if workload.kind == "StatefulSet" and type(controller) is StatefulSetController:
            pods = self._store.pods_of(id_)
            return any(member.name not in pods for member in controller.members)
        try:
            plan = controller.plan(self._observed(workload))
        except (RefusedError, QuantityError):
            return True
        return bool(plan.create or plan.waiting or plan.relabel or plan.reason)

    def reconcile(self, workload: Workload) -> None:
        """Let a controller act until it has to wait for the scheduler."""
        while self.act(workload):
            pass

    def act(self, workload: Workload) -> bool:
        """Let a controller make one move. False if it has none."""
        id_ = workload.id
        if self.pods.held or self.refused or self.pods.over_quota:
            self.pods.held.pop(id_, None)
            self.refused.pop(id_, None)
            self.pods.over_quota.discard(id_)
        if id_ in self.cluster.barred or id_ in self._gone_for_good:
            return False
        try:
            if id_ in self.found_rollouts.freed:
                self.found_rollouts.resume(workload, self.cluster)
            if (self._vacancies or self._rescaled) and self._look_after_old_pods(workload):
                return True
            plan = workload.controller.plan(self._observed(workload))
            if plan.memory is not None:
                self.memories[id_] = plan.memory
            for pod in plan.relabel:
                self.pods.request([Event(_CHANGED, pod, "relabelled")])
            if plan.create and not self._has_run(workload) and is_paused(workload):
                self.pods.hold(
                    plan.create,
                    workload,
                    self.cluster,
                    "not created while the Deployment is paused",
                )
                return False
            if plan.waiting and (reason := _why_waiting(plan)):
                self.pods.hold(plan.waiting, workload, self.cluster, reason)
            if ((plan.create or plan.delete) and self._carry_out(plan, workload)) or plan.relabel:
                return True
            if id_ in self.pods.over_quota and isinstance(
                controller := workload.controller, ReplicaSetController
            ):
                return self._carry_out(controller.retire(self._observed(workload)), workload)
            return False
        except (RefusedError, QuantityError) as error:
            self.refused[id_] = str(error)
            return False

    def concerned_by(self, event: Event) -> Iterable[str]:
        """Take note of an event, and name the workloads whose controllers may answer it."""
        concerned, pod = self._directly_concerned_by(event), event.pod
        is_busy = self.rolling or self.trimming or self.pods.held
        # Most workloads are known to have no peers.
        if pod and is_busy and self._peers.get(pod.workload) != []:
            for id_ in self._peers_of(pod.workload):
                if id_ in self.rolling or id_ in self.trimming or id_ in self.pods.held:
                    concerned = (*concerned, id_)
        return concerned

    def _directly_concerned_by(self, event: Event) -> Iterable[str]:
        pod = event.pod
        if event.nodes is not None:
            daemons = {each.id for each in self.cluster.index.per_node}
            self.trimming |= daemons
            return daemons
        if pod is None:
            return ()
        id_ = pod.workload
        if id_ in self._owned_by_workload:
            self._owned_by_workload[id_].touch(pod.name)
        # An operator with a memory also waits to see whether a pod finds a node.
        if event.what in _UNANSWERED:
            return (id_,) if id_ in self.memories else ()
        if event.what is PLACED:
            if self.cluster.found.pending and self.found_rollouts.note(event, pod, self.cluster):
                return (id_,)
            is_busy = id_ in self.rolling or id_ in self.trimming or id_ in self.pods.held
            return (id_,) if is_busy or id_ in self.memories else ()
        self.pods.note_change(pod, is_gone=event.what is not _CHANGED)
        if id_ not in self.rolling:
            self.found_rollouts.note(event, pod, self.cluster)
        if event.what is not _CHANGED and pod.namespace in self.cluster.catalog.quotas:
            resumed = self.found_rollouts.resume_under_quota(pod.namespace, self.cluster)
            return (id_, *self.pods.over_quota, *resumed)
        return (id_, *self.pods.over_quota)

    def note_loss(self, pod: Pod) -> None:
        """A pod is about to go, though its own controller did not delete it."""
        id_, workload = pod.workload, self.cluster.workloads[pod.workload]
        if not workload.controller.recreates:
            self._gone_for_good.add(id_)
        self.pods.models.note_departure(workload)
        leaving = pod.status.terminating or pod.name in self.pods.doomed.get(id_, ())
        # A canary that was found running keeps its size, which only its pods show.
        is_found_canary = id_ not in self.rolling and is_in_mid_rollout(workload)
        is_old = has_replica_sets(workload) and pod.revision != workload.revision
        if (is_old or is_found_canary) and not leaving:
            self._vacancies[id_] = (*self._vacancies.get(id_, ()), pod)

    def restarted(self, workload: Workload) -> Cluster:
        """The cluster, with a new revision for a workload whose template stays as it is."""
        return restarted(self.cluster, workload, self._restarts)

    def switch_to(self, cluster: Cluster) -> list[str]:
        """Go on with other objects, and return the workloads that this disturbs."""
        earlier, admitted = self.cluster.index, self.cluster.barred - cluster.barred
        former, self.cluster = self.cluster, continued(self.cluster, cluster, self._restarts)
        self.pods.forget_objects()
        for memo in (self._owned_by_workload, self._daemon_nodes, self._peers):
            memo.clear()
        disturbed = {*self.pods.held, *self.refused, *(admitted & cluster.workloads.keys())}
        disturbed |= self.found_rollouts.resume_under_edited_quotas(self.cluster)
        for id_ in self.cluster.index.differing_from(earlier):
            before, workload = earlier.workloads.get(id_), self.cluster.workloads[id_]
            if before:
                self.pods.models.note_edit(before, former, is_as_found=id_ not in self.memories)
            if before is None or before.revision != workload.revision:
                if before:
                    self.pods.models.note_new_template(before)
                self.rolling.add(id_)
                self._gone_for_good.discard(id_)
                disturbed.add(id_)
            if before and before.controller != workload.controller:
                self.trimming.add(id_)
                disturbed.add(id_)
                if before.controller.replicas != workload.controller.replicas:
                    self._rescaled[id_] = before.controller
                elif workload.strategy_at:
                    # A lower partition or an end to a pause lets a rollout go on.
                    self.rolling.add(id_)
        # A change to one workload may be what its peers were waiting for.
        peers = {peer for id_ in disturbed for peer in self._peers_of(id_)}
        return sorted(disturbed.union(filter(self._is_changing, peers)))

    def _is_changing(self, id_: str) -> bool:
        return id_ in self.rolling or id_ in self.trimming

    def _peers_of(self, id_: str) -> list[str]:
        """The other workloads that its operator rolls together with this one."""
        if id_ not in self._peers:
            self._peers[id_] = [each.id for each in roll_peers(id_, self.cluster)]
        return self._peers[id_]

    def _observed(self, workload: Workload) -> ObservedState:
        id_ = workload.id
        rolls, has_peers = id_ in self.rolling, bool(workload.roll_group)
        trims = rolls or id_ in self.trimming
        nodes = self._nodes_for(workload) if workload.per_node else NO_DAEMON_NODES
        owned = self._owned(id_, workload.revision if rolls else None)
        if has_peers and not trims:
            # An operator may put off making a Deployment until the rest of the group is ready.
            has_peers = isinstance(workload.controller, ReplicaSetController) and not owned
        return ObservedState(
            workload,
            owned,
            self.pods.created.get(id_, 0),
            nodes.eligible,
            nodes.habitable,
            rolls,
            trims,
            self._seed,
            self.cluster.catalog.version,
            self.memories.get(id_),
            partial(self._observed_peers, id_) if has_peers else tuple,
            self.pods.models.stable.get(id_),
        )

    def _observed_peers(self, id_: str) -> list[ObservedState]:
        return [self._observed(self.cluster.workloads[peer]) for peer in self._peers_of(id_)]

    def _owned(self, id_: str, revision: str | None) -> OwnedPods:
        pods, owned = self._store.pods_of(id_), self._owned_by_workload.get(id_)
        if doomed := self.pods.doomed.get(id_):
            leaving = {name: as_terminating(pods[name]) for name in doomed if name in pods}
            return OwnedPods({**pods, **leaving}, revision)
        if owned is None or owned.revision != revision or not shortcuts.enabled:
            owned = self._owned_by_workload[id_] = OwnedPods(pods, revision)
        else:
            owned.catch_up(pods)
        return owned

    def _nodes_for(self, workload: Workload) -> DaemonNodes:
        nodes = self._daemon_nodes.get(workload.id)
        if nodes is None or not nodes.hold_in(self._store):
            sample = self.pods.factory(workload, self.cluster).sample()
            nodes = self._daemon_nodes[workload.id] = daemon_nodes(sample, self._store)
            self._owned_by_workload.pop(workload.id, None)
        return nodes

    def _look_after_old_pods(self, workload: Workload) -> bool:
        """A Deployment's earlier ReplicaSet replaces its own pods, and is scaled before a roll."""
        controller, due = workload.controller, workload.id in self._vacancies or self._rescaled
        if not (
            due and isinstance(controller, ReplicaSetController) and has_replica_sets(workload)
        ):
            return False
        acted = False
        for model in self._vacancies.pop(workload.id, ()):
            plan = SyncPlan(create=controller.new_members(1, self._observed(workload)))
            acted |= self._carry_out(plan, workload, model)
        if workload.id in self._rescaled:
            earlier, observed = self._rescaled.pop(workload.id), self._observed(workload)
            if any(pod.revision != workload.revision for pod in observed.pods):
                for plan, model in controller.rescale(earlier, observed):
                    outdated = model.revision != workload.revision
                    acted |= self._carry_out(plan, workload, model if outdated else None)
                self.rolling.add(workload.id)
        return acted

    def _has_run(self, workload: Workload) -> bool:
        return bool(
            workload.id in self.pods.created
            or self.cluster.found.pods_of(workload.id)
            or (workload.document and workload.document.admitted)
        )

    def _carry_out(self, plan: SyncPlan, workload: Workload, model: Pod | None = None) -> bool:
        """Whether anything changed. New pods take after `model`, if there is one."""
        if not (plan.create or plan.delete):
            return False
        id_, pods, made = workload.id, self.pods, 0
        pods.models.note_departure(workload)
        if plan.delete:
            pods.delete(plan, workload, is_rolling=id_ in self.rolling)
        if plan.create:
            owned = self._owned_by_workload.get(id_)
            made = pods.create(plan.create, workload, self.cluster, model or plan.model, owned)
        return bool(plan.delete or made)


def as_terminating(pod: Pod) -> Pod:
    return replace(pod, status=replace(pod.status, terminating=True))


def _why_waiting(plan: SyncPlan) -> str:
    if plan.blocker is None:
        return plan.reason
    awaited = "gone" if plan.blocker.status.terminating else "ready"
    return f"not created until {plan.blocker.name} is {awaited}"
