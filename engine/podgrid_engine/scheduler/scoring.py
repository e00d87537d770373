"""A plugin's way of scoring one pod. Its sort says what must be redone when pods come or go."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from podgrid_engine.scheduler.nodes import NodeTable, Numbers, Positions
from podgrid_engine.support.memo import memo

MAX_SCORE = 100

# Of one resource: each node's size and what its pods hold; the pod's request; its weight; and
# whether every node has some.
Load = tuple[Numbers, Numbers, int, int, bool]
# The same without the last. A single entry is read much sooner from a memoryview.
PlainLoad = tuple[Sequence[int], Sequence[int], int, int]


class Fixed(NamedTuple):
    """No pod changes these scores."""

    per_node: Numbers
    # Whether they are known to be all the same, so that they decide nothing.
    is_uniform: bool = False

    def of(self, nodes: Positions | slice) -> Numbers:
        return self.per_node[nodes]


@memo(lasting=True)
def uniform(nodes: NodeTable, score: int) -> Fixed:
    return Fixed(np.full(len(nodes), score, dtype=np.int64), is_uniform=True)


class ByLoad(NamedTuple):
    """A node's score depends on its own pods alone."""

    loads: Sequence[Load]
    # One formula in two forms, since NumPy is thirty times slower for a single node.
    for_many: Callable[[Sequence[Load], Positions | slice], Numbers]
    for_one: Callable[[Sequence[PlainLoad], int], int]

    def of(self, nodes: Positions | slice) -> Numbers:
        return self.for_many(self.loads, nodes)

    def singly(self) -> Callable[[int], int]:
        """Return a function that scores the node at a position."""
        plain = [(each[0].data, each[1].data, each[2], each[3]) for each in self.loads]
        return partial(self.for_one, plain)


class Relative(NamedTuple):
    """A node's score depends on the other nodes in the running. None if the plugin is skipped."""

    of: Callable[[Positions], Numbers | None]


# Each gives normalised scores that are not yet weighted, for the state as it is when asked.
Scoring = Fixed | ByLoad | Relative


def highest(numbers: Numbers) -> int:
    """Several times quicker than `max()` on short arrays."""
    return numbers.item(numbers.argmax())


def lowest(numbers: Numbers) -> int:
    return numbers.item(numbers.argmin())


def scaled_to_max(raw: Numbers) -> Numbers:
    most = highest(raw)
    return raw * MAX_SCORE // most if most else raw
