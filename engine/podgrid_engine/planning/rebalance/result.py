"""What a rebalance finds, as data for every format."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct, field

from podgrid_engine.model.pod import Pod
from podgrid_engine.model.workload import Workload
from podgrid_engine.planning.plan import Plan
from podgrid_engine.planning.rebalance.cordons import ProvedEvictions
from podgrid_engine.planning.rebalance.evenness import Evenness
from podgrid_engine.planning.rebalance.moves import FoundMoves


class Eviction(NamedTuple):
    pod: Pod
    # Where its replacement lands in the session. In other runs, an equally good node may win.
    to: str


class RebalancedWorkload(Struct, frozen=True, kw_only=True):
    workload: Workload
    # Its pods in each occupied zone.
    before: Mapping[str, int]
    after: Mapping[str, int]
    # As in "5·1·0 → 2·2·2".
    change: str
    evictions: int = 0
    # The share of runs that end as even as planned and harm nothing.
    share: float = 1.0
    share_without_cordons: float = 1.0
    cordons: Sequence[str] = ()
    # The pods that would have to move too, but that volumes hold.
    held: Sequence[Pod] = ()
    # The title of a proved change to its rules, where evictions alone do not help.
    rule: str = ""
    # How many more of its pods would have to move.
    moves_left: int = 0

    @property
    def is_even(self) -> bool:
        return not self.moves_left


class RebalancePlan(Plan, frozen=True, kw_only=True):
    evictions: Sequence[Eviction]
    workloads: Sequence[RebalancedWorkload]
    # Those of the notes that tell of lost data, new nodes, and other workloads that are worse off.
    side_effects: Sequence[str]
    # In how many runs each share was measured.
    runs: int


class WorkloadSearch(Struct):
    """What the search made of one workload."""

    workload: Workload
    evenness: Evenness | None = None
    found: FoundMoves = field(default_factory=FoundMoves)
    proved: ProvedEvictions | None = None
    # A clause on why nothing is planned for it, where that is no single pod's doing.
    obstacle: str = ""


def name_of(workload: Workload) -> str:
    return f"{workload.namespace}/{workload.title}"
