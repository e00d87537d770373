"""How Argo Rollouts moves pods from the stable revision to a new one.

Every pause is taken to end, and every analysis to pass.
"""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

from msgspec import json
from msgspec.structs import replace

from podgrid_engine.model.labels import HOSTNAME, Labels
from podgrid_engine.model.paths import Json, as_list, value_at, with_value
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.podspec import PREFERRED, REQUIRED
from podgrid_engine.model.workload import Controller, DesiredPod, ObservedState, SyncPlan, Workload
from podgrid_engine.support.lazy import lazy
from podgrid_engine.support.struct_fields import compared_without
from podgrid_engine.workloads.controllers.deletion_order import DeletionQueue, crowding_of
from podgrid_engine.workloads.controllers.owned_pods import OwnedPods
from podgrid_engine.workloads.controllers.replica_set import ReplicaSetController, by_revision

ROLLOUT_HASH = "rollouts-pod-template-hash"


class StepSizes(NamedTuple):
    """The sizes of the two ReplicaSets when a step is done."""

    canary: int
    stable: int


class RecordedRollout(NamedTuple):
    """What a cluster says about a Rollout. Each field is empty if it says nothing."""

    stable: str = ""
    current: str = ""
    # The revision whose nodes the current ReplicaSet avoids. The rule may outlast the rollout.
    avoided: str = ""
    # Whether a blue-green Rollout's active Service has been given a revision.
    has_served: bool | None = None
    is_aborted: bool = False
    # The template of the stable ReplicaSet, and the replica count that it was last sized for.
    stable_template: Json | None = None
    replicas_taken: int | None = None


class _Progress(NamedTuple):
    revision: str
    # A pod of the stable revision. None once the new revision has become the stable one.
    stable: Pod | None
    step: int = 0
    # False if no Service has ever pointed at the old pods, so that nothing waits for the new ones.
    has_served: bool = True


class _Revisions(NamedTuple):
    """The pods that are not terminating."""

    new: list[Pod]
    stable: list[Pod]
    # Of revisions that never became stable, or are so no longer. The newest revision first.
    others: list[list[Pod]]


@compared_without("spec_replicas", "recorded")
class RolloutController(ReplicaSetController, frozen=True, kw_only=True, dict=True):
    # The last has the new revision at its full size.
    steps: Sequence[StepSizes]
    # Whether a Service or a router moves the traffic. Then maxSurge and maxUnavailable do not
    # count, and stable pods go only when their successors are ready.
    switches_traffic: bool = False
    # What new pods carry in place of `labels` until their revision is the stable one.
    canary_labels: Labels = {}
    # REQUIRED or PREFERRED, if new pods keep off the nodes of the stable ones.
    anti_affinity: str = ""
    anti_affinity_weight: int = 1
    # How many new pods, or what percentage, must be ready for a step to end.
    enough_pods: int | None = None
    enough_percent: int = 100
    is_blue_green: bool = False
    # A paused blue-green Rollout starts its new pods, and stops there.
    is_paused: bool = False
    # Its spec.replicas, which a disruption budget goes by even if Argo keeps another size.
    spec_replicas: int = 0
    recorded: RecordedRollout = RecordedRollout()

    def plan(self, observed: ObservedState) -> SyncPlan:
        if self.is_aborted(observed.workload) and (plan := self._resize_stable(observed)):
            return plan
        progress = self._progress(observed)
        if progress is None:
            return super().plan(observed)
        pods = _sorted_out(observed, progress)
        while progress.stable and self._is_done(progress, pods):
            if progress.step < len(self.steps) - 1:
                progress = progress._replace(step=progress.step + 1)
                continue
            progress = progress._replace(stable=None)
            if relabelled := self._promoted(pods.new):
                return SyncPlan(relabel=relabelled, memory=progress)
            pods = _sorted_out(observed, progress)
        plan = self._grow(progress, pods, observed) or self._shrink(progress, pods, observed)
        return replace(plan, memory=progress)

    def retire(self, observed: ObservedState) -> SyncPlan:
        progress = self._progress(observed)
        if progress is None or self.is_aborted(observed.workload):
            return SyncPlan()
        return self._shrink(progress, _sorted_out(observed, progress), observed)

    def rescale(
        self, earlier: Controller | None, observed: ObservedState
    ) -> list[tuple[SyncPlan, Pod]]:
        """In mid-rollout, the step gives each revision its size."""
        is_settled = not self.strategy and len({pod.revision for pod in observed.pods}) == 1
        return super().rescale(earlier, observed) if is_settled else []

    def new_members(self, count: int, observed: ObservedState) -> list[DesiredPod]:
        members, workload = super().new_members(count, observed), observed.workload
        if not self.recorded.avoided or workload.revision != self.recorded.current:
            return members
        template = self._avoiding(self.recorded.avoided, workload)
        return [replace(member, template=template) for member in members]

    def as_submitted(self, workload: Workload, pod: Pod) -> Json:
        """The template with what Argo added for this pod, lest that be taken for a webhook's."""
        avoided = avoided_revision(json.decode(json.encode(pod.shape.spec.affinity)))
        template = (avoided and self._avoiding(avoided, workload)) or workload.template
        own = {k: v for k, v in pod.labels.items() if k in self.labels or k in self.canary_labels}
        submitted: Json = with_value(template, ("metadata", "labels"), {**workload.labels, **own})
        return submitted

    def is_aborted(self, workload: Workload) -> bool:
        """An abort holds until the template changes."""
        return self.recorded.is_aborted and workload.revision == self.recorded.current

    def _resize_stable(self, observed: ObservedState) -> SyncPlan | None:
        """Give it all the replicas. None if its template is not known."""
        active = OwnedPods.of(observed).active()
        stable = by_revision(active).get(self.recorded.stable, [])
        if not (model := stable[0] if stable else observed.stable_model):
            return None
        surplus = len(stable) - self.replicas
        if surplus > 0 and observed.trims:
            queue = DeletionQueue(stable, observed.seed)
            return SyncPlan(delete=queue.first_to_go(surplus, crowding_of(active)))
        return SyncPlan(create=super().new_members(-surplus, observed), model=model)

    def _progress(self, observed: ObservedState) -> _Progress | None:
        """None if no rollout is under way."""
        if not (observed.rolls and self.strategy):
            return None
        owned, revision = OwnedPods.of(observed), observed.workload.revision
        last, stable = len(self.steps) - 1, self.recorded.stable
        unmade = observed.outdated(filter(None, [observed.stable_model]))
        if isinstance(known := observed.memory, _Progress):
            if known.revision == revision:
                return known._replace(step=min(known.step, last))
            stable = known.stable.revision if known.stable else known.revision
        elif not (owned.outdated or unmade):
            return None
        old = by_revision(observed.outdated(owned) or unmade)
        if stable == revision or not old:
            # A return to the stable revision skips the steps.
            return _Progress(revision, None)
        # A rollout that was found half done does not start again.
        made = len(owned) - len(owned.outdated)
        step = next((at for at, each in enumerate(self.steps) if each.canary >= made), last)
        model = (old.get(stable) or next(iter(old.values())))[0]
        if self._has_served(observed):
            return _Progress(revision, model, step)
        return _Progress(revision, model, last, has_served=False)

    def _has_served(self, observed: ObservedState) -> bool:
        """Blue-green gives its Service a revision only once all the pods of one are ready."""
        if not self.is_blue_green or self.recorded.has_served is not None:
            return self.recorded.has_served is not False
        are_the_first = observed.created == len(observed.pods)
        return not are_the_first or all(pod.is_healthy for pod in observed.pods)

    def _sizes(self, progress: _Progress, pods: _Revisions) -> StepSizes:
        if not progress.stable:
            return StepSizes(self.replicas, 0)
        sizes = self.steps[progress.step]
        if not self.switches_traffic or self._is_ready(progress, pods):
            return sizes
        # The traffic has yet to move, so the stable pods must carry as much as before.
        whole = self.steps[-1].stable or self.replicas
        before = self.steps[progress.step - 1].stable if progress.step else whole
        return sizes._replace(stable=max(sizes.stable, before))

    def _is_ready(self, progress: _Progress, pods: _Revisions) -> bool:
        """A step with fewer pods than `enough_pods` never ends, unless it is the last."""
        is_last = not progress.stable or progress.step == len(self.steps) - 1
        wanted = self.replicas if is_last else self.steps[progress.step].canary
        enough = ceil(wanted * self.enough_percent / 100)
        if self.enough_pods is not None:
            enough = min(wanted, self.enough_pods) if is_last else self.enough_pods
        return _ready(pods.new) >= enough or not progress.has_served

    def _is_done(self, progress: _Progress, pods: _Revisions) -> bool:
        sizes, is_last = self.steps[progress.step], progress.step == len(self.steps) - 1
        if self.is_paused or len(pods.new) != sizes.canary or not self._is_ready(progress, pods):
            return False
        if is_last:
            return True
        lingering = not self.switches_traffic and any(map(_ready, pods.others))
        return len(pods.stable) == sizes.stable and not lingering

    def _grow(
        self, progress: _Progress, pods: _Revisions, observed: ObservedState
    ) -> SyncPlan | None:
        sizes = self._sizes(progress, pods)
        more_stable, more_new = sizes.stable - len(pods.stable), sizes.canary - len(pods.new)
        if not self.switches_traffic:
            room = self.limit - sum(map(len, [pods.new, pods.stable, *pods.others]))
            more_stable, more_new = min(more_stable, room), min(more_new, room)
        if more_stable > 0:
            return SyncPlan(create=self.new_members(more_stable, observed), model=progress.stable)
        if more_new <= 0:
            return None
        members = self.new_members(more_new, observed)
        if progress.stable:
            template = self._avoiding(progress.stable.revision, observed.workload)
            members = [replace(e, labels=self.canary_labels, template=template) for e in members]
        return SyncPlan(create=members)

    def _shrink(self, progress: _Progress, pods: _Revisions, observed: ObservedState) -> SyncPlan:
        sizes = self._sizes(progress, pods)
        extra_new, extra_stable = len(pods.new) - sizes.canary, len(pods.stable) - sizes.stable
        needed = self.replicas - self._bounds[1]
        cuts: list[tuple[list[Pod], int]] = []
        if self.switches_traffic:
            is_ready = self._is_ready(progress, pods)
            cuts += [(pods.new, extra_new), (pods.stable, extra_stable)]
            for each in pods.others:
                serving = 0 if is_ready or progress.stable else _ready(each)
                cuts.append((each, len(each) - serving))
        elif pods.others:
            spare = sum(map(_ready, [pods.new, pods.stable, *pods.others])) - needed
            for each in pods.others:
                healthy = max(0, min(spare, _ready(each)))
                cuts.append((each, len(each) - _ready(each) + healthy))
                spare -= healthy
        elif extra_new > 0:
            cuts.append((pods.new, min(extra_new, len(pods.new) + _ready(pods.stable) - needed)))
        else:
            spare = _ready(pods.new) + len(pods.stable) - needed
            cuts.append((pods.stable, min(extra_stable, spare)))
        doomed: list[Pod] = []
        for each, count in cuts:
            if count > 0:
                crowding = crowding_of(OwnedPods.of(observed).active())
                doomed += DeletionQueue(each, observed.seed).first_to_go(count, crowding)
        return SyncPlan(delete=doomed)

    def _promoted(self, pods: Sequence[Pod]) -> list[Pod]:
        """The pods that need other labels as stable ones, with those labels."""
        changed = []
        for pod in pods:
            kept = {k: v for k, v in pod.labels.items() if k not in self.canary_labels}
            if (labels := {**kept, **self.labels}) != pod.labels:
                changed.append(replace(pod, labels=labels))
        return changed

    @lazy
    def _templates(self) -> dict[str, Json]:
        """By stable revision, so that each is admitted only once."""
        return {}

    def _avoiding(self, stable: str, workload: Workload) -> Json | None:
        """The template with Argo's rule against the stable pods, if the Rollout asks for one."""
        if not self.anti_affinity:
            return None
        if stable not in self._templates:
            peers = {"key": ROLLOUT_HASH, "operator": "In", "values": [stable]}
            term: Json = {"labelSelector": {"matchExpressions": [peers]}, "topologyKey": HOSTNAME}
            term["namespaces"], template = [workload.namespace], workload.template
            if self.anti_affinity == PREFERRED:
                term = {"weight": self.anti_affinity_weight, "podAffinityTerm": term}
            path = ("spec", "affinity", "podAntiAffinity", self.anti_affinity)
            terms = [*as_list(value_at(template, path)), term]
            self._templates[stable] = with_value(template, path, terms)
        return self._templates[stable]


def avoided_revision(affinity: object) -> str:
    """The revision that Argo's own rule in this affinity names, if there is one."""
    for kind, below in ((REQUIRED, ()), (PREFERRED, ("podAffinityTerm",))):
        for term in as_list(value_at(affinity, ("podAntiAffinity", kind))):
            peers = value_at(term, (*below, "labelSelector", "matchExpressions", 0))
            if value_at(peers, ("key",)) == ROLLOUT_HASH:
                return str(value_at(peers, ("values", 0), ""))
    return ""


def needs_room_for_two(controller: Controller) -> bool:
    """Whether a rollout needs more than the room that each old pod leaves."""
    return isinstance(controller, RolloutController) and (
        controller.switches_traffic or controller.anti_affinity == REQUIRED
    )


def is_in_mid_rollout(workload: Workload) -> bool:
    """Whether a Rollout's status names another revision than its present one as stable."""
    controller = workload.controller
    return isinstance(controller, RolloutController) and (
        controller.recorded.stable not in ("", workload.revision)
    )


def why_stable_pods_stay(controller: Controller) -> str:
    """A clause for a rollout that maxSurge and maxUnavailable do not govern. Otherwise empty."""
    if isinstance(controller, RolloutController) and controller.switches_traffic:
        return "Argo keeps the stable pods until the new ones are ready for their traffic"
    return ""


def _sorted_out(observed: ObservedState, progress: _Progress) -> _Revisions:
    revisions = by_revision(OwnedPods.of(observed).active())
    new = revisions.pop(progress.revision, [])
    stable = revisions.pop(progress.stable.revision, []) if progress.stable else []
    return _Revisions(new, stable, list(reversed(revisions.values())))


def _ready(pods: Sequence[Pod]) -> int:
    return sum(pod.is_healthy for pod in pods)
