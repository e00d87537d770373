"""A verdict as a value."""

from enum import StrEnum

from msgspec import Struct


class VerdictLevel(StrEnum):
    """The worst first. A workload gets the first that applies."""

    STUCK = "stuck"
    UNKNOWN = "unknown"
    EXPOSED = "exposed"
    SINGLE = "single"
    LUCKY = "lucky"
    SAFE = "safe"

    @property
    def rank(self) -> int:
        """0 for the worst."""
        return _RANKS[self]


_RANKS = {level: rank for rank, level in enumerate(VerdictLevel)}


class Verdict(Struct, frozen=True):
    level: VerdictLevel
    # One sentence.
    reason: str
    # A few words for a list, such as "5 in one zone".
    brief: str
    # How much stands between it and the next level: stuck pods, or separate risks.
    faults: int = 1
    # True for a workload that is fine now, while it is not yet known whether it is lucky or safe.
    provisional: bool = False

    @property
    def order(self) -> tuple[int, int]:
        """Smaller for a worse verdict."""
        return self.level.rank, -self.faults

    def as_json(self) -> dict[str, str]:
        return {"level": self.level.value, "reason": self.reason}
