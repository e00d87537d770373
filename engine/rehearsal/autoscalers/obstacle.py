"""Why a pool adds no node for a pod."""

from dataclasses import dataclass
from enum import Enum, auto

from podgrid.engine.model.node import Taint
from podgrid.engine.model.paths import FieldPath
from podgrid.engine.model.selectors import Requirement
from podgrid.engine.rehearsal.autoscalers.pool import Pool


class Cause(Enum):
    TAINT = auto()
    LABEL = auto()
    SIZE = auto()
    VOLUME = auto()
    # A spread, pod affinity or anti-affinity.
    OTHER_PODS = auto()
    OUTAGE = auto()
    # Nothing else is in the way.
    LIMIT = auto()
    # The autoscaler does not act on this pod.
    IGNORED = auto()


@dataclass(frozen=True)
class Obstacle:
    pool: Pool
    cause: Cause
    # Follows the pool's title.
    text: str
    # The field of the pod that states the rule, if one does.
    path: FieldPath = ()
    taint: Taint | None = None
    requirement: Requirement | None = None

    def __str__(self) -> str:
        return f"{self.pool.title} {self.text}"
