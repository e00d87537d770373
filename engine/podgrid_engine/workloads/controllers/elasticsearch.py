"""How ECK replaces and removes the pods of an Elasticsearch, over all of its node sets.

ECK also asks Elasticsearch about its health and its shards. podgrid takes the answer to be green.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from podgrid_engine.model.labels import Labels
from podgrid_engine.model.pod import Pod, PodState, active_pods
from podgrid_engine.model.workload import DesiredPod, ObservedState, SyncPlan, Workload
from podgrid_engine.support.struct_fields import compared_without
from podgrid_engine.workloads.controllers.owned_pods import OwnedPods
from podgrid_engine.workloads.controllers.stateful_set import StatefulSetController

LABEL_PREFIX = "elasticsearch.k8s.elastic.co/"
VERSION_LABEL = f"{LABEL_PREFIX}version"

# A new version reaches the colder tiers first.
_TIERS = ("data_hot", "data_warm", "data_cold", "data_frozen")
_SERVING_ROLES = (
    *_TIERS,
    *("data", "data_content", "ingest", "ml", "remote_cluster_client", "transform"),
)
# The roles that the default budget protects. A frozen tier does not count as data there.
_PROTECTED_ROLES = (
    ("master",),
    ("data", "data_content", "data_hot", "data_warm", "data_cold"),
    ("ingest",),
)


@compared_without("position", "default_budget", "is_green", "held_at", "found_size", "members_at")
class NodeSetController(StatefulSetController, frozen=True, kw_only=True):
    # The change budget's maxUnavailable and maxSurge, for the whole cluster. None sets no limit.
    change_budget: int | None = 1
    max_surge: int | None = None
    # Its place in `nodeSets`. Where maxSurge leaves too little room, the earlier sets grow first.
    position: int = 0
    # The name of the disruption budget that ECK sizes. Empty if the user wrote one, or wants none.
    default_budget: str = ""
    is_green: bool = True
    # The size that its StatefulSet was found with, where maxSurge keeps it below `replicas`.
    held_at: int | None = None
    # The size that its pods were found with. A scale-down leaves that above `replicas` for a time.
    found_size: int = 0
    # Its StatefulSet's pods of any ordinals.
    members_at: Callable[[range], Sequence[DesiredPod]]

    def plan(self, observed: ObservedState) -> SyncPlan:
        """It remembers its StatefulSet's size, which follows `replicas` only as ECK allows."""
        if not observed.trims:
            if lost := self._lost_surplus(observed, self.found_size):
                return SyncPlan(create=lost)
            return self._within_surge(super().plan(observed))
        cluster, owned = _Upgrade(observed.group), OwnedPods.of(observed)
        size = cluster.sizes()[observed.workload.id]
        old = observed.outdated(owned)
        is_held = _is_master(observed.workload.labels) and cluster.masters_wait
        if is_held and not owned:
            size = min(size, _size(observed))
        staying = (_ordinal(pod) + 1 for pod in owned.active())
        memory = max(min(size, self.replicas), _remembered_size(observed), *staying)
        missing = self._in_order(owned.missing(self._places))
        allowed = [member for member in missing if member.ordinal < size]
        if allowed := allowed + self._lost_surplus(observed, memory):
            return SyncPlan(
                create=allowed, model=old[0] if is_held and old else None, memory=memory
            )
        leaving = [pod for pod in cluster.pods_to_delete() if pod.workload == observed.workload.id]
        # ECK removes a surplus pod by making its StatefulSet smaller.
        memory = min([memory, *(_ordinal(pod) for pod in leaving if pod.name not in self._places)])
        return SyncPlan(
            delete=leaving,
            waiting=missing,
            blocker=next((pod for pod in cluster.pods if not pod.is_healthy), None),
            memory=memory,
        )

    def _lost_surplus(self, observed: ObservedState, size: int) -> list[DesiredPod]:
        """The StatefulSet brings back a pod that goes before ECK has scaled it away."""
        pods = OwnedPods.of(observed).by_name
        surplus = self.members_at(range(self.replicas, size)) if size > self.replicas else ()
        return [member for member in surplus if member.name not in pods]

    def _within_surge(self, plan: SyncPlan) -> SyncPlan:
        if self.held_at is None:
            return plan
        return SyncPlan(
            create=[each for each in plan.create if each.ordinal < self.held_at],
            waiting=[each for each in plan.create if each.ordinal >= self.held_at],
            reason="not created while the changeBudget's maxSurge is used up",
        )

    def why_pods_are_kept(self, workload: Workload, pods: Sequence[Pod]) -> str:
        surplus = [pod for pod in pods if pod.name not in self._places]
        if any(map(_cannot_be_shut_down, surplus)):
            return "ECK cannot shut down a node that has not joined the cluster"
        if surplus and self.change_budget == self.max_surge == 0:
            return "its changeBudget allows neither a surge nor an unavailable pod"
        return ""


class _Upgrade:
    """One look at the whole cluster."""

    def __init__(self, node_sets: Sequence[ObservedState]) -> None:
        self._node_sets = node_sets
        self._controllers = {
            each.workload.id: each.workload.controller
            for each in node_sets
            if isinstance(each.workload.controller, NodeSetController)
        }
        self._change_budget = _present(self._controllers).change_budget
        self.pods = [pod for each in node_sets for pod in each.pods]
        self.healthy = {pod.name for pod in self.pods if pod.is_healthy}
        # By pod name: the labels that it is to have.
        self.wanted: dict[str, Labels] = {
            member.name: each.workload.labels
            for each in node_sets
            if isinstance(each.workload.controller, StatefulSetController)
            for member in each.workload.controller.members
        }
        self._masters = {name for name, labels in self.wanted.items() if _is_master(labels)}
        self._version = max(map(_version, self.wanted.values()), default=())
        behind = [pod for pod in self.pods if () < _version(pod.labels) < self._version]
        self._is_new_version = bool(behind)
        # The masters keep their old template until all other pods have the new version.
        self.masters_wait = any(
            not _is_master(pod.labels) and pod.name not in self._masters for pod in behind
        )
        self._old = sorted(
            (
                pod
                for each in node_sets
                if not (self.masters_wait and _is_master(each.workload.labels))
                for pod in each.outdated(each.pods)
            ),
            key=lambda pod: (_is_master(pod.labels), pod.name.rpartition("-")[0], -_ordinal(pod)),
        )

    def sizes(self) -> dict[str, int]:
        """By workload id: the replicas that each StatefulSet has, once it has grown if it may."""
        sizes = {each.workload.id: _size(each) for each in self._node_sets}
        return _grown(sizes, self._controllers)

    def pods_to_delete(self) -> list[Pod]:
        """ECK scales down before it rolls, and does neither while pods come or go."""
        if self._is_resizing():
            return []
        running = {pod.workload for pod in self.pods if not _has_never_run(pod)}
        if never_run := [pod for pod in self._old if pod.workload not in running]:
            # A node set with no running pod has nothing to lose.
            return active_pods(never_run)
        if not running:
            return []
        if surplus := list(self._next_surplus()):
            return [] if any(map(_cannot_be_shut_down, surplus)) else surplus
        return list(self._next_to_roll())

    def _is_resizing(self) -> bool:
        if any(pod.status.terminating and pod.name not in self.wanted for pod in self.pods):
            return True
        sizes = self.sizes()
        return any(
            len(each.pods) < min(sizes[id_], self._controllers[id_].replicas)
            for each in self._node_sets
            if (id_ := each.workload.id) in self._controllers
            if each.pods or not (self.masters_wait and _is_master(each.workload.labels))
        )

    def _next_surplus(self) -> Iterator[Pod]:
        """Masters go one at a time, and no pod goes before enough others are ready."""
        spare = len(self.pods)
        if self._change_budget is not None:
            spare = max(0, len(self.healthy) - (len(self.wanted) - self._change_budget))
        master_may_go = sum(pod.is_healthy and _is_master(pod.labels) for pod in self.pods) != 1
        for each in self._node_sets:
            surplus = [pod for pod in each.pods if pod.name not in self.wanted]
            leaving = sorted(surplus, key=_ordinal, reverse=True)[:spare]
            if leaving and _is_master(leaving[0].labels):
                leaving, master_may_go = leaving[:1] if master_may_go else [], False
            spare -= len(leaving)
            yield from leaving

    def _next_to_roll(self) -> Iterator[Pod]:
        candidates = [pod for pod in active_pods(self._old) if pod.name in self.wanted]
        running_masters = sum(_is_master(pod.labels) for pod in self.pods)
        if self._is_new_version and max(len(self._masters), running_masters) <= 2:
            # So few masters lose their majority anyway, so the pods restart together.
            yield from candidates
            return
        allowed = len(self.pods)
        if self._change_budget is not None:
            allowed = self._change_budget - (len(self.pods) - len(self.healthy))
        is_spent, master_goes = allowed <= 0, False
        for pod in candidates:
            is_master = _is_master(pod.labels) or pod.name in self._masters
            if (is_master and master_goes) or self._waits_for_others(pod):
                continue
            if pod.is_healthy and (is_spent or self._is_needed(pod)):
                continue
            yield pod
            self.healthy.discard(pod.name)
            master_goes |= is_master
            allowed -= 1
            if allowed <= 0:
                return

    def _waits_for_others(self, pod: Pod) -> bool:
        """The last master waits for all other nodes, and a warmer tier for the colder ones."""
        others = [each for each in self._old if each is not pod]
        if _is_master(pod.labels) and others and not any(_is_master(e.labels) for e in others):
            return True
        if not (7, 10) <= _version(pod.labels) < self._version:
            return False
        own = self.wanted[pod.name]
        return any(
            _follows(own, other) and not _follows(other, own)
            for other in (self.wanted.get(each.name, each.labels) for each in others)
        )

    def _is_needed(self, pod: Pod) -> bool:
        """Whether a healthy pod must stay, as a master or as the last one up in a role."""
        if _is_master(pod.labels):
            masters = [each.name for each in self.pods if _is_master(each.labels)]
            expected = self._masters if pod.name in self._masters else masters
            if sum(name in self.healthy for name in masters) != len(expected):
                return True
        for role in _SERVING_ROLES:
            if _has(pod.labels, role):
                up = Counter(e.name in self.healthy for e in self.pods if _has(e.labels, role))
                if up[True] == 1 and up[False]:
                    return True
        return False


def least_available(sizes: Sequence[tuple[Labels, int]], *, is_green: bool) -> int:
    """The minAvailable of the default budget, from each StatefulSet's pod labels and replicas."""
    total = sum(size for _, size in sizes)
    has_only_one = any(
        sum(size for labels, size in sizes if any(_has(labels, role) for role in roles)) == 1
        for roles in _PROTECTED_ROLES
    )
    return max(0, total - (total == 1 or (is_green and not has_only_one)))


def least_during_scale_down(budget: str, pods: Mapping[Workload, Collection[Pod]]) -> int | None:
    """The default budget goes by the StatefulSets, so it counts pods that ECK has yet to remove.

    `pods` are those of the whole Elasticsearch. None for another budget, or if no pod is surplus.
    """
    controllers = {
        each.id: each.controller for each in pods if isinstance(each.controller, NodeSetController)
    }
    sizes = {each.id: max(map(_ordinal, own), default=-1) + 1 for each, own in pods.items()}
    is_shrinking = any(sizes[id_] > each.replicas for id_, each in controllers.items())
    if not is_shrinking or (present := _present(controllers)).default_budget != budget:
        return None
    sizes = _grown(sizes, controllers)
    labelled = [(each.labels, sizes[each.id]) for each in pods]
    return least_available(labelled, is_green=present.is_green)


def _present(controllers: Mapping[str, NodeSetController]) -> NodeSetController:
    """One with the present settings. A node set that was removed has those of that time."""
    return max(controllers.values(), key=lambda each: each.replicas)


def _grown(
    sizes: Mapping[str, int], controllers: Mapping[str, NodeSetController]
) -> dict[str, int]:
    """Let the StatefulSets grow as far as maxSurge allows. Both mappings are by workload id."""
    grown, room = dict(sizes), sum(each.replicas for each in controllers.values())
    if (surge := _present(controllers).max_surge) is not None:
        room = max(0, room + surge - sum(sizes.values()))
    for id_, controller in sorted(controllers.items(), key=lambda each: each[1].position):
        more = min(room, max(0, controller.replicas - grown[id_]))
        grown[id_], room = grown[id_] + more, room - more
    return grown


def _size(node_set: ObservedState) -> int:
    """The replicas of its StatefulSet, which stay the same while a pod is being replaced."""
    return max([_remembered_size(node_set), *(_ordinal(pod) + 1 for pod in node_set.pods)])


def _remembered_size(node_set: ObservedState) -> int:
    return node_set.memory if isinstance(node_set.memory, int) else 0


def _version(labels: Labels) -> tuple[int, ...]:
    return tuple(int(e) for e in labels.get(VERSION_LABEL, "").split(".") if e.isdecimal())


def _has_never_run(pod: Pod) -> bool:
    return pod.state is PodState.PENDING or bool(pod.status.failure)


def _cannot_be_shut_down(pod: Pod) -> bool:
    """From 7.15.2, ECK has Elasticsearch shut a node down first, and gives up if it is unknown."""
    return not pod.is_healthy and _version(pod.labels) >= (7, 15, 2)


def _has(labels: Labels, role: str) -> bool:
    return labels.get(f"{LABEL_PREFIX}node-{role}") == "true"


def _is_master(labels: Labels) -> bool:
    return _has(labels, "master")


def _follows(node: Labels, other: Labels) -> bool:
    """Whether the other node holds a tier that is colder than this one's warmest."""
    if _is_master(other) and not _is_master(node):
        return False
    own, others = (
        [place for place, tier in enumerate(_TIERS) if _has(each, tier) or _has(each, "data")]
        for each in (node, other)
    )
    return bool(own and others) and own[0] < others[-1]


def _ordinal(pod: Pod) -> int:
    number = pod.name.rpartition("-")[2]
    return int(number) if number.isdecimal() else 0
