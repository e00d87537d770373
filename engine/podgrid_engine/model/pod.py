"""One pod, and where it stands."""

from collections.abc import Iterable
from enum import StrEnum

import msgspec

from podgrid_engine.model.labels import Labels
from podgrid_engine.model.paths import FieldPath
from podgrid_engine.model.selectors import Selector
from podgrid_engine.model.shape import PodShape
from podgrid_engine.model.storage import ClaimUse, InlineDisk

# Stands for the present: later than any real timestamp, and the same in every run.
NOW = 2.0**33


class PodState(StrEnum):
    RUNNING = "running"
    PLACED = "placed"
    PENDING = "pending"
    WAITING = "waiting"
    LOST = "lost"


# The states of a pod that is on a node, where it was either found or placed.
ALIVE = frozenset({PodState.RUNNING, PodState.PLACED})


class StartCause(StrEnum):
    """The values are short enough for a list of workloads."""

    DISK = "disk in use"
    OPERATING_SYSTEM = "wrong OS"
    ADMISSION = "kubelet refuses"


class StartFailure(msgspec.Struct, frozen=True):
    """Why a pod that has a node does not start there."""

    cause: StartCause
    # A clause, such as "its os is linux, but n1 runs windows".
    why: str
    # The field of the pod that it comes from.
    path: FieldPath
    # For a disk: its claim, and the pod that has it attached.
    claim: str = ""
    holder: "Pod | None" = None

    @property
    def is_refusal(self) -> bool:
        """Whether the kubelet turns the pod away, so that it uses nothing of the node."""
        return self.cause is not StartCause.DISK


class PodStatus(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    """What preemption, eviction and scale-down look at. Times are in seconds since 1970."""

    uid: str = ""
    phase: str = "Running"
    ready: bool = True
    terminating: bool = False
    created: float = NOW
    started: float = NOW
    ready_since: float = NOW
    restarts: int = 0
    deletion_cost: int = 0
    nominated_node: str = ""
    mirror: bool = False
    failure: StartFailure | None = None


class SetupJob(msgspec.Struct, frozen=True):
    """How the pod of a Job that prepares another pod's volumes differs from that pod."""

    labels: Labels
    shape: PodShape
    ordinal: int


class Pod(msgspec.Struct, frozen=True, eq=False, kw_only=True, gc=False):
    """Compared by identity: a pod whose state or node changes is a new value."""

    namespace: str
    name: str
    labels: Labels
    shape: PodShape
    workload: str
    annotations: Labels = {}
    state: PodState = PodState.PENDING
    node: str | None = None
    # Why it is pending or waiting, or cannot start.
    message: str | None = None
    # Its rank in its workload, which fixes its turn in the queue and its luck in a tie.
    ordinal: int = 0
    revision: str = ""
    # The selector of its ReplicaSet, StatefulSet or ReplicationController, for default spreading.
    owner_selector: Selector = Selector()
    claims: tuple[ClaimUse, ...] = ()
    disks: tuple[InlineDisk, ...] = ()
    uses_empty_dir: bool = False
    status: PodStatus = PodStatus()
    # A Job that must find a node first. Until it has, this pod is Pending in its place.
    setup: SetupJob | None = None

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def is_placed(self) -> bool:
        """Whether the pod is alive on a node, where it was either found or placed."""
        return self.state in ALIVE

    @property
    def is_healthy(self) -> bool:
        return self.state in ALIVE and self.status.ready and not self.status.terminating

    @property
    def as_scheduled(self) -> "Pod":
        """What the scheduler sees next: the pod of its setup Job, or else this one."""
        if (job := self.setup) is None:
            return self
        return msgspec.structs.replace(
            self, labels=job.labels, shape=job.shape, ordinal=job.ordinal, setup=None
        )

    def setup_job_on(self, node: str) -> "Pod":
        """The Job's pod on a node, with the claims that outlast it."""
        claims = tuple(use for use in self.claims if not use.ephemeral)
        return msgspec.structs.replace(self.as_scheduled, node=node, claims=claims)

    def name_from(self, namespace: str) -> str:
        """Its name as a reader in `namespace` would say it."""
        return self.name if namespace == self.namespace else self.key


def active_pods(pods: Iterable[Pod]) -> list[Pod]:
    """Return the pods that a controller counts towards its replicas."""
    return [pod for pod in pods if not pod.status.terminating]
