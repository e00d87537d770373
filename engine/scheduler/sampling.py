"""From 100 nodes up, the scheduler stops looking once it has found enough feasible ones."""

import numpy as np

from podgrid.engine.scheduler.nodes import Mask, NodeTable, Positions

_ALWAYS_SCORED = 100


def nodes_to_find(node_count: int, percentage: int) -> int:
    percentage = percentage or max(5, 50 - node_count // 125)
    return max(_ALWAYS_SCORED, node_count * percentage // 100)


def sample(nodes: NodeTable, feasible: Mask, start: int, enough: int) -> tuple[Positions, int]:
    """The feasible nodes that a scan from `start` keeps, and where the next scan starts."""
    if len(feasible) <= enough or np.count_nonzero(feasible) <= enough:
        return feasible.nonzero()[0], start
    order = nodes.scan_order
    found = feasible.take(order).nonzero()[0]
    first = found.searchsorted(start % len(order))
    # The scan ends on meeting one too many, which is where the next one begins.
    met = found[first : first + enough + 1]
    if len(met) <= enough:
        met = np.concatenate((met, found[: enough + 1 - len(met)]))
    return order.take(met[:-1]), met.item(-1)
