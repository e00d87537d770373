"""Why a pool adds no node for a pod."""

from collections.abc import Mapping
from enum import Enum, auto

from msgspec import Struct

from podgrid_engine.cluster.pools.pool import Pool
from podgrid_engine.model.paths import FieldPath
from podgrid_engine.model.quantity import format_amount
from podgrid_engine.model.selectors import Requirement
from podgrid_engine.scheduler.nodes import Mask
from podgrid_engine.support.text import listed


class Cause(Enum):
    """Why a pool adds no node. The members run from the widest miss to the nearest."""

    # The autoscaler does not act on this pod.
    IGNORED = auto()
    TAINT = auto()
    LABEL = auto()
    SIZE = auto()
    VOLUME = auto()
    # A spread, pod affinity or anti-affinity.
    OTHER_PODS = auto()
    OUTAGE = auto()
    # Nothing else is in the way.
    LIMIT = auto()
    # The pod is meant for a node that has been launched but is not ready yet.
    STARTING = auto()


class Obstacle(Struct, frozen=True):
    pool: Pool
    cause: Cause
    # Follows the pool's title.
    text: str
    # The field of the pod that states the rule, if one does.
    path: FieldPath = ()
    # The pod's rule that no node of the pool meets.
    requirement: Requirement | None = None
    # The most that a node has of each resource that it is short of.
    room: Mapping[str, int] = {}
    # Whether the real pool may have shapes that podgrid does not know of.
    guessed: bool = False

    def __str__(self) -> str:
        return f"{self.pool.title} {self.text}"


def forbidden(pool: Pool, rule: str, path: FieldPath) -> Obstacle:
    """A spread or a pod affinity is in the way. A rule of other pods has no path."""
    whose = "the pod's" if path else "the"
    return Obstacle(pool, Cause.OTHER_PODS, f"has no node that {whose} {rule} allows", path)


def limited(pool: Pool, options: Mask, usage: Mapping[str, int]) -> Obstacle:
    """Names the limits that rule out some of the offers that would suit the pod."""
    reached = [
        f"{name} {format_amount(name, usage[name])} of {format_amount(name, limit)}"
        for name, limit in pool.limits.items()
        if (pool.charges[name][options] > limit - usage[name]).any()
    ]
    return Obstacle(pool, Cause.LIMIT, f"has reached its limit: {listed(reached)}")
