"""A plugin's way of scoring one pod. Its sort says what must be redone when pods come or go."""

from collections.abc import Callable
from operator import itemgetter, methodcaller
from typing import Any, NamedTuple

import numpy as np

from podgrid.engine.scheduler.nodes import Numbers, Positions

MAX_SCORE = 100

# Picks from a per-node array: an array for several nodes, or a plain number for one.
Reader = Callable[[Numbers], Any]


class Fixed(NamedTuple):
    """No pod changes these scores."""

    per_node: Numbers

    def of(self, nodes: Positions) -> Numbers:
        return self.per_node[nodes]


class ByLoad(NamedTuple):
    """A node's score depends on its own pods alone."""

    # Uses only operators, which serve arrays and plain numbers alike. Fractions are cut off.
    formula: Callable[[Reader], Any]

    def of(self, nodes: Positions) -> Numbers:
        return np.asarray(self.formula(itemgetter(nodes)), dtype=np.int64)

    def at(self, position: int) -> int:
        """For one node, numpy's overhead would be thirty times the arithmetic."""
        return int(self.formula(methodcaller("item", position)))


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
