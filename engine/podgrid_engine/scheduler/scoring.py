"""A plugin's way of scoring one pod. Its sort says what must be redone when pods come or go."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple, cast

import numpy as np

from podgrid_engine.scheduler.nodes import NodeTable, Numbers, Positions
from podgrid_engine.support.memo import memo

MAX_SCORE = 100
_MOST_REMEMBERED = 128
# Scoring so many nodes one by one takes as long as scoring them as an array.
_MOST_SINGLY = 12

# Of one resource: each node's size and what its pods hold; the pod's request; and its weight.
Load = tuple[Any, Any, int, int]


class Fixed(NamedTuple):
    """No pod changes these scores."""

    per_node: Numbers
    # Whether they are known to be all the same, so that they decide nothing.
    is_uniform: bool = False

    def of(self, nodes: Positions) -> Numbers:
        return self.per_node[nodes]


@memo(lasting=True)
def uniform(nodes: NodeTable, score: int) -> Fixed:
    return Fixed(np.full(len(nodes), score, dtype=np.int64), is_uniform=True)


class _Scored(NamedTuple):
    """The scores of all the nodes, and the loads that gave them."""

    # These are kept so that their ids stay their own.
    sizes: Sequence[Numbers]
    held: Sequence[Numbers]
    scores: Numbers


@memo(lasting=True)
def _latest_scores(nodes: NodeTable) -> dict[Hashable, _Scored]:
    return {}


class ByLoad(NamedTuple):
    """A node's score depends on its own pods alone."""

    # Of the loads, at some positions or at one. It uses only operators, which serve arrays and
    # plain numbers alike. Fractions are cut off.
    formula: Callable[[Sequence[Load], Any], Any]
    loads: Sequence[Load]

    def of(self, nodes: Positions | slice) -> Numbers:
        return np.asarray(self.formula(self.loads, nodes), dtype=np.int64)

    def singly(self) -> Callable[[int], float]:
        """Return a function that scores one node. NumPy would be thirty times slower at that."""
        plain = [(sizes.data, held.data, *rest) for sizes, held, *rest in self.loads]
        return partial(self.formula, cast(list[Load], plain))

    def is_remembered(self, nodes: NodeTable) -> bool:
        """Whether `of_all` has earlier scores to start from."""
        return self._key() in _latest_scores(nodes)

    def of_all(self, nodes: NodeTable) -> Numbers:
        """Score every node. The array is shared, so the caller must not change it.

        Trials differ in a few nodes, and so do the moments at which pods with equal requests are
        placed. Only the nodes whose loads differ from those of an earlier time are scored again.
        """
        latest, key, held = _latest_scores(nodes), self._key(), [each[1] for each in self.loads]
        if (earlier := latest.get(key)) is None:
            scores = self.of(slice(None))
        else:
            changed = reduce(np.logical_or, map(np.not_equal, held, earlier.held)).nonzero()[0]
            if not len(changed):
                return earlier.scores
            scores = earlier.scores.copy()
            if len(changed) <= _MOST_SINGLY:
                scores[changed] = list(map(int, map(self.singly(), changed.tolist())))
            else:
                scores[changed] = self.of(changed)
        if len(latest) >= _MOST_REMEMBERED:
            latest.clear()
        sizes = [each[0] for each in self.loads]
        latest[key] = _Scored(sizes, [each.copy() for each in held], scores)
        return scores

    def _key(self) -> Hashable:
        return self.formula, *[(id(sizes), *rest) for sizes, _, *rest in self.loads]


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
