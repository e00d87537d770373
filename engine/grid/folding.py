"""Which nodes are alike: of one size and condition, with the same workloads on them."""

import operator
from collections.abc import Hashable, Sequence

import numpy as np

from podgrid.engine.model.pod import Pod
from podgrid.engine.scheduler.nodes import NodeTable, Numbers, per_table
from podgrid.engine.scheduler.state import ClusterState


def likenesses(state: ClusterState) -> Numbers:
    """For each node a number, never negative, that it shares with those like it."""
    return _sorter(state.nodes).sort(state.pods_on)


class _Sorter:
    """Looks again only at the nodes whose pods have changed."""

    def __init__(self, nodes: NodeTable) -> None:
        self._nodes = nodes
        self._seen: Sequence[object] = [None] * len(nodes)
        self._numbers = np.zeros(len(nodes), np.int64)
        self._known: dict[Hashable, int] = {}

    def sort(self, pods_on: Sequence[Sequence[Pod]]) -> Numbers:
        changed = list(map(operator.is_not, pods_on, self._seen))
        for position in np.flatnonzero(changed).tolist():
            node = self._nodes[position]
            likeness = (
                node.name if node.planned else "",
                node.taints,
                node.unschedulable,
                *node.allocatable.items(),
                *sorted(pod.workload for pod in pods_on[position]),
            )
            self._numbers[position] = self._known.setdefault(likeness, len(self._known))
        self._seen = list(pods_on)
        return self._numbers.copy()


@per_table
def _sorter(nodes: NodeTable) -> _Sorter:
    return _Sorter(nodes)
