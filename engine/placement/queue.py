"""The order in which pending pods get their turn."""

import heapq
from collections.abc import Callable
from itertools import count
from typing import Any

from podgrid.engine.model.pod import Pod

# Among pods of equal priority, the one with the lowest rank goes first.
Rank = Callable[[Pod], Any]


class Queue:
    def __init__(self, rank: Rank) -> None:
        self._rank = rank
        self._heap: list[tuple[int, Any, int, Pod]] = []
        self._arrivals = count()

    def push(self, pod: Pod) -> None:
        entry = (-pod.shape.priority, self._rank(pod), next(self._arrivals), pod)
        heapq.heappush(self._heap, entry)

    def pop(self) -> Pod:
        return heapq.heappop(self._heap)[-1]

    def peek(self) -> Pod | None:
        return self._heap[0][-1] if self._heap else None
