"""The room that a preempting pod could free on each node."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from podgrid.engine.interruption import paced
from podgrid.engine.model.pod import Pod
from podgrid.engine.model.shape import PodShape
from podgrid.engine.scheduler.nodes import Numbers
from podgrid.engine.scheduler.pod_index import RUNS_AT_A_TIME
from podgrid.engine.scheduler.seating import Seating


@dataclass(frozen=True)
class LowerLoad:
    """What the pods below a priority request, by resource; under "pods", their number."""

    priority: int
    nodes: int
    amounts: dict[str, Numbers]

    @staticmethod
    def of(runs: Iterable[Sequence[Pod]], position: Mapping[str, int], below: int) -> "LowerLoad":
        lower = (run for run in paced(runs, RUNS_AT_A_TIME) if run[0].shape.priority < below)
        seating = Seating(chain.from_iterable(lower), position)
        return LowerLoad(below, len(position), seating.per_node(list(map(_room, seating.shapes))))

    def copy(self) -> "LowerLoad":
        amounts = {name: each.copy() for name, each in self.amounts.items()}
        return LowerLoad(self.priority, self.nodes, amounts)

    def follow(self, pod: Pod, position: int, change: int) -> None:
        if pod.shape.priority < self.priority:
            for name, amount in _room(pod.shape).items():
                if name not in self.amounts:
                    self.amounts[name] = np.zeros(self.nodes, dtype=np.int64)
                self.amounts[name][position] += change * amount


def _room(shape: PodShape) -> Mapping[str, int]:
    return {**shape.requests, "pods": 1}
