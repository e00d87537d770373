"""What a plan for the size of a cluster holds."""

from collections.abc import Mapping, Sequence
from typing import Literal

from podgrid_engine.model.node import Node
from podgrid_engine.planning.plan import Plan

# The loss that the workloads must get through.
Survive = Literal["zone", "node"]


class SizePlan(Plan, frozen=True, kw_only=True):
    # The nodes that there are in the end, with their prices.
    nodes: Sequence[Node] = ()
    # An hour, of those that have a price. None if none has.
    hourly_price: float | None = None
    # No sufficient set of nodes costs less.
    lower_bound: float | None = None
    # By what share the plan exceeds the bound: in price, or else in capacity.
    gap: float | None = None
    # Present nodes that can go, in order, and why each of some others cannot.
    removable: Sequence[Node] = ()
    held: Mapping[str, str] = {}
    # Whether the scheduler placed every pod on them that any set of nodes could hold.
    proved: bool = True
