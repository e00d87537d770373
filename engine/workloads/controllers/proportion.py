"""How a Deployment that is scaled in mid-rollout shares the change among its ReplicaSets."""

import math
from collections.abc import Sequence


def proportional_sizes(sizes: Sequence[int], earlier_limit: int, limit: int) -> list[int]:
    """`sizes` run from the oldest set to the newest. A limit is the replicas plus the surge."""
    change = left = limit - sum(sizes)
    # The largest goes first; among equals, the newest grows and the oldest shrinks.
    order = sorted(range(len(sizes)), key=lambda at: (-sizes[at], -at if change > 0 else at))
    resized = list(sizes)
    for at in order:
        if left:
            fair = math.floor(sizes[at] * limit / earlier_limit + 0.5) - sizes[at]
            share = min(fair, left) if change > 0 else max(fair, left)
            resized[at] += share
            left -= share
    resized[order[0]] = max(0, resized[order[0]] + left)
    return resized
