"""What CloudNativePG does with its instances, each of which is a bare pod with claims.

A Job prepares the volumes of each new one, and so decides where they lie.

It creates nothing while one of them is Pending or terminating. When the primary is lost, a standby
takes over where it runs, and the old primary comes back under its own name as a standby.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count, islice

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.model.labels import Labels
from podgrid_engine.model.pod import Pod, PodState, active_pods
from podgrid_engine.model.storage import Claim, ClaimUse
from podgrid_engine.model.workload import DesiredPod, ObservedState, SyncPlan, Workload
from podgrid_engine.workloads.controllers.owned_pods import OwnedPods
from podgrid_engine.workloads.controllers.stateful_set import StatefulSetController

INSTANCE_ROLE = "cnpg.io/instanceRole"
JOB_ROLE = "cnpg.io/jobRole"
# The operator would go on for ever making an instance anew that finds no node.
_MOST_RENEWALS = 20
# Each Job for one instance has its own luck in a tie, which goes by its ordinal.
_ORDINALS_PER_RENEWAL = 1000
_NO_DATA = "not created, since no instance's claims are left: restore it from a backup"


class FoundJob(Struct, frozen=True):
    """A setup Job that the cluster was found with, and that has yet to succeed."""

    name: str
    serial: int
    has_failed: bool = False
    # Its latest pod. A Job's template never changes, so its next pod would be the same.
    pod: Pod | None = None


class Serials(Struct, frozen=True):
    """The instances that have claims, by the number in their names."""

    primary: int
    existing: frozenset[int]
    # How many instances have lost their claims since all were last ready.
    renewals: int = 0
    # Whether the last instance has lost its claims. The operator then makes no new database.
    is_unrecoverable: bool = False
    # Whether the operator itself has deleted the primary's pod, so that no standby takes over.
    restarts_primary: bool = False
    job: FoundJob | None = None


class CloudNativePgController(StatefulSetController, frozen=True, kw_only=True):
    """`members` are the instances that it wants if none is lost."""

    name: str
    # By what follows the pod's name in theirs.
    claims: Mapping[str, Claim]
    found: Serials
    # Releases before 1.30 count on from this, and so use no number twice.
    last_serial: int
    # It puts these on running pods without replacing them.
    inherited_labels: Labels
    inherited_annotations: Labels
    # The labels of a setup Job's pod. It lacks `cnpg.io/podRole`.
    job_labels: Labels
    is_supervised: bool
    switches_over: bool
    # Whether an instance that finds no node is made anew, with new claims.
    renews_claims: bool

    def member(self, serial: int, primary: int) -> DesiredPod:
        name = f"{self.name}-{serial}"
        labels = {"cnpg.io/instanceName": name, **_role_labels(serial == primary)}
        claims = tuple(ClaimUse(name + end, claim) for end, claim in self.claims.items())
        return DesiredPod(name, serial, labels, claims)

    def plan(self, observed: ObservedState) -> SyncPlan:
        state = observed.memory if isinstance(observed.memory, Serials) else self.found
        by_name = OwnedPods.of(observed).by_name
        # The primary first, and the rest by name, which is how the operator breaks ties.
        order = sorted(state.existing, key=lambda serial: (serial != state.primary, str(serial)))
        pods = {n: pod for n in order if (pod := by_name.get(f"{self.name}-{n}"))}
        if not self.members:
            # Only a healthy cluster goes into hibernation.
            staying = active_pods(pods.values())
            may_stop = observed.trims and all(pod.is_healthy for pod in staying)
            return SyncPlan(delete=staying if may_stop else ())
        if state.is_unrecoverable:
            return SyncPlan(waiting=self.members, reason=_NO_DATA, memory=state)
        state = _with_failover(state, pods)
        plan = self._relabel(state, pods) or self._await_job(state, pods, observed)
        plan = plan or self._replace_unschedulable(state, pods, observed)
        return plan or self._create(state, pods, order) or self._update(state, pods, observed)

    def why_pods_are_kept(self, workload: Workload, pods: Sequence[Pod]) -> str:
        old = [pod.labels.get(INSTANCE_ROLE) for pod in pods if pod.revision != workload.revision]
        if self.is_supervised and old == ["primary"] and all(pod.is_healthy for pod in pods):
            return "the primary waits for a switchover by hand, as its update is supervised"
        return ""

    def _relabel(self, state: Serials, pods: Mapping[int, Pod]) -> SyncPlan | None:
        changed = []
        for serial, pod in pods.items():
            roles = _role_labels(serial == state.primary)
            is_moved = pod.labels.get(INSTANCE_ROLE) not in (None, roles[INSTANCE_ROLE])
            labels = {**pod.labels, **self.inherited_labels, **(roles if is_moved else {})}
            annotations = {**pod.annotations, **self.inherited_annotations}
            if pod.node and (labels, annotations) != (pod.labels, pod.annotations):
                changed.append(replace(pod, labels=labels, annotations=annotations))
        return SyncPlan(relabel=changed, memory=state) if changed else None

    def _await_job(
        self, state: Serials, pods: Mapping[int, Pod], observed: ObservedState
    ) -> SyncPlan | None:
        """The operator touches no pod until a found Job has succeeded, as it does once it runs."""
        pod = next((each for each in observed.pods if JOB_ROLE in each.labels), None)
        if (job := state.job) is None:
            return SyncPlan(memory=state) if pod and pod.status.terminating else None
        unmade = [member for member in self.members if member.ordinal not in pods]
        if job.has_failed:
            reason = f"not created, since the setup Job {job.name} has failed"
            return SyncPlan(waiting=unmade, reason=reason, memory=state)
        if pod is None and job.pod:
            again = DesiredPod(job.pod.name, job.pod.ordinal)
            return SyncPlan(create=[again], model=job.pod, memory=state)
        if pod is None:
            return None
        if pod.is_placed and not (pod.status.failure or pod.status.terminating):
            ended = replace(state, job=None)
            return SyncPlan(delete=[pod], reason="its setup Job has ended", memory=ended)
        return SyncPlan(
            # The Job's pod stands for its own instance.
            waiting=[member for member in unmade if member.ordinal != job.serial],
            reason=f"not created until the setup Job {job.name} has ended",
            memory=replace(state, job=replace(job, pod=pod)),
        )

    def _replace_unschedulable(
        self, state: Serials, pods: Mapping[int, Pod], observed: ObservedState
    ) -> SyncPlan | None:
        for serial, pod in pods.items():
            is_unschedulable = pod.state is PodState.PENDING and pod.message
            if not is_unschedulable or pod.status.terminating or pod.setup:
                continue
            if observed.is_outdated(pod):
                return SyncPlan(delete=[pod], memory=state)
            if self.renews_claims and state.renewals < _MOST_RENEWALS:
                state = replace(state, renewals=state.renewals + 1)
                return _removal(state, serial, pod, "it finds no node, and reusePVC is false")
        return None

    def _create(
        self, state: Serials, pods: Mapping[int, Pod], order: Sequence[int]
    ) -> SyncPlan | None:
        """One pod at a time. None if all are there and ready."""
        missing = [serial for serial in order if serial not in pods]
        new = list(islice(self._free_serials(state), max(0, self.replicas - len(order))))
        unready = [pod for pod in pods.values() if not pod.is_healthy]
        # One that has claims does not wait for a pod that runs but is not ready.
        blockers = [pod for pod in unready if _is_inactive(pod)] if missing else unready
        if blockers:
            waiting = [self.member(serial, state.primary) for serial in missing + new]
            return SyncPlan(waiting=waiting, blocker=blockers[0], memory=state)
        if not (missing or new):
            return None
        serial = (missing or new)[0]
        member = self.member(serial, state.primary)
        if not missing or (state.job and state.job.serial == serial):
            member = replace(member, setup=self._setup_job(member, state))
            state = replace(state, existing=state.existing | {serial}, job=None)
        return SyncPlan(create=[member], memory=state)

    def _setup_job(self, member: DesiredPod, state: Serials) -> DesiredPod:
        labels = {
            **self.job_labels,
            "cnpg.io/instanceName": member.name,
            JOB_ROLE: "join" if state.existing - {member.ordinal} else "initdb",
            **self.inherited_labels,
        }
        ordinal = member.ordinal + state.renewals * _ORDINALS_PER_RENEWAL
        return DesiredPod(member.name, ordinal, labels)

    def _free_serials(self, state: Serials) -> Iterator[int]:
        return (each for each in count(self.last_serial + 1) if each not in state.existing)

    def _update(self, state: Serials, pods: Mapping[int, Pod], observed: ObservedState) -> SyncPlan:
        """With every instance ready: scale down, then replace the standbys, then the primary."""
        state = replace(state, renewals=0)
        standbys = [serial for serial in pods if serial != state.primary]
        if observed.trims and len(pods) > self.replicas:
            return _removal(state, max(standbys), pods[max(standbys)], "surplus")
        outdated = [serial for serial, pod in pods.items() if observed.is_outdated(pod)]
        if outdated and outdated[-1] != state.primary:
            return SyncPlan(delete=[pods[outdated[-1]]], memory=state)
        if not outdated or self.is_supervised:
            return SyncPlan(memory=state)
        if self.switches_over and standbys:
            state = replace(state, primary=standbys[0])
            return self._relabel(state, pods) or SyncPlan(delete=[pods[outdated[0]]], memory=state)
        return SyncPlan(delete=[pods[state.primary]], memory=replace(state, restarts_primary=True))


def _role_labels(is_primary: bool) -> dict[str, str]:
    return dict.fromkeys((INSTANCE_ROLE, "role"), "primary" if is_primary else "replica")


def _is_inactive(pod: Pod) -> bool:
    return pod.node is None or pod.status.phase == "Pending" or pod.status.terminating


def _with_failover(state: Serials, pods: Mapping[int, Pod]) -> Serials:
    ready = [serial for serial, pod in pods.items() if pod.is_healthy]
    if state.primary in ready:
        return replace(state, restarts_primary=False)
    pod = pods.get(state.primary)
    is_lost = pod is None or pod.state is PodState.LOST or pod.status.terminating
    if is_lost and ready and not state.restarts_primary:
        return replace(state, primary=ready[0])
    return state


def _removal(state: Serials, serial: int, pod: Pod, reason: str) -> SyncPlan:
    left = state.existing - {serial}
    rest = replace(state, existing=left, is_unrecoverable=not left)
    return SyncPlan(delete=[pod], reason=reason, deletes_claims=True, memory=rest)
