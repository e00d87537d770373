"""Which feasible nodes the scheduler scores, and which of the best it takes.

From 100 nodes up, it stops looking once it has found enough feasible ones.
"""

from random import Random

import numpy as np

from podgrid_engine.scheduler.nodes import Mask, NodeTable, Positions
from podgrid_engine.support.memo import memo

_ALWAYS_SCORED = 100


def nodes_to_find(node_count: int, percentage: int) -> int:
    percentage = percentage or max(5, 50 - node_count // 125)
    return max(_ALWAYS_SCORED, node_count * percentage // 100)


def sample(nodes: NodeTable, feasible: Mask, start: int, enough: int) -> tuple[Positions, int]:
    """The feasible nodes that a scan from `start` keeps, and where the next scan starts."""
    total = len(feasible)
    if total <= enough or (count := int(np.count_nonzero(feasible))) <= enough:
        return feasible.nonzero()[0], start
    first, order = start % total, nodes.scan_order_twice
    # Going by the share of feasible nodes, a stretch this long nearly always holds enough.
    length = enough * total // count * 9 // 8
    stretch = order[first : first + (length if length < total else total)]
    met = feasible[stretch].nonzero()[0]
    if len(met) <= enough:
        stretch = order[first : first + total]
        met = feasible[stretch].nonzero()[0]
    # The scan ends on meeting one too many, which is where the next one begins.
    return stretch[met[:enough]], (first + met.item(enough)) % total


@memo(lasting=True)
def _scan_ranks(nodes: NodeTable) -> Positions:
    return nodes.scan_order.argsort()


def scan_turns(nodes: NodeTable, start: int) -> Positions:
    """Each node's turn in a scan, if the scheduler met the nodes in the order of their names."""
    return (_scan_ranks(nodes) - start) % len(nodes)


def likely_turns(nodes: NodeTable, seed: int, start: int) -> Positions:
    """The same for a scheduler from 1.35 on, which meets the nodes in any order when it starts.

    In a large cluster the turns must be those by which `sample` has found the nodes.
    """
    return scan_turns(nodes, start) if len(nodes) > _ALWAYS_SCORED else _drawn_turns(nodes, seed)


@memo(lasting=True)
def _drawn_turns(nodes: NodeTable, seed: int) -> Positions:
    random, count = Random(seed), len(nodes)
    order = nodes.scan_order_after(np.array(random.sample(range(count), count)))
    return (order.argsort() - random.randrange(count)) % count


def first_by_order(turns: Positions, found: Positions, tied: Positions) -> int:
    """The winner of a tie from 1.35 on, if the filters list the nodes in their turns.

    They run in parallel, so the real list can be in any order. The scheduler makes it a heap and
    takes the top. That is the first of the best nodes in a walk that visits each entry of the
    heap, then its left branch and then its right, which is how their binary numbers sort as text.
    """
    if len(tied) == 1:
        return tied.item()
    entries = np.sort(turns[found]).searchsorted(turns[tied]) + 1
    return int(min(zip(map(bin, entries.tolist()), tied.tolist(), strict=True))[1])


# As arrays, which numpy takes sooner than scalars.
_SPREADER, _MIXER, _HALF = (
    np.array(each, dtype=np.uint64) for each in (0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93, 32)
)


def luckiest(nodes: NodeTable, tied: Positions, luck: int) -> int:
    """Each node draws its own lot, so a pod moves only if its node leaves the tie or loses it."""
    if len(tied) == 1:
        return tied.item()
    lots = nodes.luck[tied]
    lots ^= np.array(luck, dtype=np.uint64)
    lots *= _SPREADER
    lots ^= lots >> _HALF
    lots *= _MIXER
    return tied.item(lots.argmax())
