"""The table as values."""

from collections.abc import Sequence
from enum import StrEnum

from msgspec import Struct


class Replacements(StrEnum):
    """The best first."""

    NOT_NEEDED = "not-needed"
    FIT = "fit"
    UNTRIED = "untried"
    # No controller makes one while the node is silent.
    NEVER = "never"
    PENDING = "pending"


class Loss(Struct, frozen=True):
    """What losing one zone or node does to one workload."""

    place: str
    lost: int
    # The ready replicas elsewhere, before any is replaced.
    left: int
    # None for a DaemonSet or a Job, which needs no majority; and where no budget covers its pods.
    majority_kept: bool | None
    budget_kept: bool | None
    replacements: Replacements
    # How many pods fewer it has once the cluster has settled, and why.
    short: int = 0
    reason: str = ""

    @property
    def is_total(self) -> bool:
        return self.lost > 0 and self.left == 0

    @property
    def harm(self) -> tuple[int, ...]:
        """Larger for a worse loss."""
        rank = list(Replacements).index(self.replacements)
        return -self.left, self.lost, rank, self.short, self.budget_kept is False


class WorkloadLosses(Struct, frozen=True):
    workload: str
    # As many as its controller wants.
    replicas: int
    zones: Sequence[Loss]
    # None if none of its pods has a node.
    node: Loss | None
    # A Job or a hook serves nobody while it runs, so its losses are not counted as risks.
    is_service: bool = True
    # Why the input allows no answer, if it does not. There are then no losses.
    unknown: str = ""

    @property
    def losses(self) -> list[Loss]:
        return [*self.zones, self.node] if self.node else list(self.zones)


class Resilience(Struct, frozen=True):
    rows: Sequence[WorkloadLosses]
    # What was left out to keep the work within bounds.
    notes: Sequence[str] = ()
    nodes_assumed: bool = False
