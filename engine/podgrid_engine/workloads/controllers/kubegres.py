"""What Kubegres does with its instances, each of which is a StatefulSet of one pod.

It changes one instance at a time, and does nothing else until that one is ready. A standby that
is not ready is deleted, and a new one is made under the next index, with new claims. A primary
that is not ready is deleted as well, and the first ready standby is restarted to take its place.
"""

from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.model.paths import Json, value_at, with_value
from podgrid_engine.model.pod import Pod, PodState
from podgrid_engine.model.selectors import Selector
from podgrid_engine.model.storage import Claim
from podgrid_engine.model.workload import DesiredPod, ObservedState, SyncPlan, Workload
from podgrid_engine.workloads.controllers.owned_pods import OwnedPods
from podgrid_engine.workloads.controllers.stateful_set import StatefulSetController
from podgrid_engine.workloads.stateful_set import stateful_members

ROLE = "replicationRole"
ANNOTATIONS = ("metadata", "annotations")


class Instances(Struct, frozen=True):
    """The StatefulSets that exist, by index."""

    primary: int | None = None
    standbys: tuple[int, ...] = ()
    # No index is used twice.
    last_index: int = 0
    # Those that must be ready before Kubegres does anything more.
    awaited: frozenset[int] = frozenset()
    # What each StatefulSet makes its pod from, until a rollout reaches it.
    templates: Mapping[int, Json] = {}
    # Those that a rollout has yet to reach.
    outdated: frozenset[int] = frozenset()
    # Its status.enforcedReplicas, which goes on counting a primary that was given up.
    counted: int = 0
    # Whether the last failover was asked for, and has yet to be made up for.
    was_promoted_by_hand: bool = False

    @property
    def indexes(self) -> tuple[int, ...]:
        return () if self.primary is None else (self.primary, *self.standbys)

    def without(self, standby: int) -> "Instances":
        return replace(self, standbys=tuple(each for each in self.standbys if each != standby))

    def awaiting(self, index: int) -> "Instances":
        return replace(self, awaited=frozenset({index}))

    def updated(self, index: int, template: Json) -> "Instances":
        templates = {**self.templates, index: template}
        return replace(self.awaiting(index), templates=templates, outdated=self.outdated - {index})


class KubegresController(StatefulSetController, frozen=True, kw_only=True):
    """`members` are the instances that it wants if none is lost."""

    name: str
    claims: Mapping[str, Claim]
    # The templates of the first instance and of the others. A promoted standby keeps its own.
    first: Json
    standby: Json
    found: Instances
    fails_over: bool
    pod_to_promote: str

    def member(self, index: int, primary: int | None, template: Json | None = None) -> DesiredPod:
        (member,) = stateful_members(f"{self.name}-{index}", range(1), self.claims)
        role = "primary" if index == primary else "replica"
        return replace(
            member,
            ordinal=index,
            labels={**member.labels, "index": str(index), ROLE: role},
            template=template or (self.standby if index > 1 else None),
            owner_selector=Selector.of({"app": self.name, "index": str(index)}),
        )

    def plan(self, observed: ObservedState) -> SyncPlan:
        state = observed.memory if isinstance(observed.memory, Instances) else self.found
        by_name = OwnedPods.of(observed).by_name
        pods = {n: pod for n in state.indexes if (pod := by_name.get(self._pod_name(n)))}
        ready = {index for index, pod in pods.items() if pod.is_healthy}
        outdated = state.outdated | {n for n, pod in pods.items() if _is_old(pod, observed)}
        state = replace(state, awaited=state.awaited - ready, outdated=outdated)
        if observed.rolls and not pods:
            # All were cleared away, to place them from scratch.
            state = replace(state, templates={}, outdated=frozenset())
        if state.awaited or not self.members or any(map(_is_starting, pods.values())):
            return self._wait(state, pods)
        if state.primary is None:
            return self._wait(self._with_one_more(state), pods)
        if (successor := self._successor(state, ready)) is not None:
            promoted = replace(
                state.without(successor).awaiting(successor),
                primary=successor,
                was_promoted_by_hand=self._pod_name(successor) == self.pod_to_promote,
            )
            going = _running(pods, state.primary, successor)
            return SyncPlan(delete=going, reason="Kubegres fails over", memory=promoted)
        if state.primary not in ready:
            return self._wait(state, pods)
        return self._look_after_standbys(state, pods, observed)

    def why_pods_are_kept(self, workload: Workload, pods: Sequence[Pod]) -> str:
        return "" if self.members else "Kubegres does nothing while replicas is 0"

    def has_replaced(self, pod: Pod, memory: object) -> bool:
        return isinstance(memory, Instances) and pod.name not in map(self._pod_name, memory.indexes)

    def _pod_name(self, index: int) -> str:
        return f"{self.name}-{index}-0"

    def _successor(self, state: Instances, ready: set[int]) -> int | None:
        """The standby to promote now, if any."""
        candidates = [index for index in state.standbys if index in ready]
        chosen = [index for index in candidates if self._pod_name(index) == self.pod_to_promote]
        is_due = self.fails_over and state.primary not in ready
        return min(chosen or (candidates if is_due else []), default=None)

    def _look_after_standbys(
        self, state: Instances, pods: Mapping[int, Pod], observed: ObservedState
    ) -> SyncPlan:
        """With a ready primary: first their number, then their health, then a rollout."""
        surplus = len(state.indexes) - self.replicas
        if surplus < 0:
            may_add = self.fails_over or state.was_promoted_by_hand or self.replicas > state.counted
            if may_add:
                return self._wait(self._with_one_more(state), pods)
        down = [n for n in state.standbys if n not in pods or not pods[n].is_healthy]
        if surplus < 0 and down:
            return self._wait(state, pods)
        if (trims := surplus > 0 and observed.trims) or down:
            index = state.standbys[-1] if trims else down[0]
            state = replace(state.without(index), counted=state.counted - 1)
            if going := _running(pods, index):
                reason = "surplus" if trims else "Kubegres replaces a standby that is not ready"
                return SyncPlan(delete=going, reason=reason, memory=state)
            return self._look_after_standbys(state, pods, observed)
        for index in reversed(state.indexes):
            if index in state.outdated:
                return SyncPlan(delete=[pods[index]], memory=self._updated(state, index))
        return SyncPlan(memory=state)

    def _template(self, index: int) -> Json:
        return self.standby if index > 1 else self.first

    def _with_one_more(self, state: Instances) -> Instances:
        index = state.last_index + 1
        return replace(
            state.updated(index, self._template(index)),
            primary=state.primary or index,
            standbys=(*state.standbys, index) if state.primary else (),
            last_index=index,
            counted=state.counted + 1,
            was_promoted_by_hand=False,
        )

    def _updated(self, state: Instances, index: int) -> Instances:
        """A StatefulSet keeps the annotations that it was made with."""
        template = self._template(index)
        kept = value_at(state.templates.get(index, template), ANNOTATIONS)
        return state.updated(index, with_value(template, ANNOTATIONS, kept))

    def _wait(self, state: Instances, pods: Mapping[int, Pod]) -> SyncPlan:
        """Meanwhile, each StatefulSet makes its pod if it has none."""
        if missing := [index for index in state.indexes if index not in pods]:
            members = [self.member(n, state.primary, state.templates.get(n)) for n in missing]
            return SyncPlan(create=members, memory=state)
        unready = (pods[n] for n in [*sorted(state.awaited), *pods] if not pods[n].is_healthy)
        later = range(1, self.replicas - len(state.indexes) + 1)
        return SyncPlan(
            waiting=[self.member(state.last_index + each, state.primary) for each in later],
            blocker=next(unready, None),
            memory=state,
        )


def _running(pods: Mapping[int, Pod], *indexes: int) -> list[Pod]:
    return [pods[n] for n in indexes if n in pods and not pods[n].status.terminating]


def _is_old(pod: Pod, observed: ObservedState) -> bool:
    return observed.is_outdated(pod) and not pod.status.terminating


def _is_starting(pod: Pod) -> bool:
    """Whether it has yet to be seen if the pod gets a node, and starts there."""
    is_new = pod.state in (PodState.PENDING, PodState.PLACED) and pod.message is None
    return is_new and not (pod.is_healthy or pod.status.terminating)
