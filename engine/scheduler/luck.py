"""Breaks ties between nodes."""

import numpy as np

from podgrid.engine.scheduler.nodes import NodeTable, Positions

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
