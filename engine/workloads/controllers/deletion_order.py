"""Which pods a ReplicaSet deletes first. Zones and spread constraints play no part."""

import heapq
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import msgspec

from podgrid.engine.model.chance import lot
from podgrid.engine.model.pod import NOW, Pod

_PHASES = {"Pending": 0, "Unknown": 1}
_DAY = 86_400
# Go sorts up to this many by insertion.
_SHORT_LIST = 12
_Rank = tuple[Any, ...]


def first_to_go(count: int, pods: Sequence[Pod], siblings: Sequence[Pod], seed: int) -> list[Pod]:
    """`siblings` are the active pods of the whole Deployment, of any revision."""
    if count <= 0 or not pods:
        return []
    crowding = Counter(pod.node for pod in siblings)
    present = _present(pods, seed)

    def luck(pod: Pod) -> int:
        return lot(seed, "deletion", pod.workload, pod.status.uid or pod.ordinal)

    ranks = [
        (
            pod.node is not None,
            _PHASES.get(pod.status.phase, 2),
            pod.is_healthy,
            pod.status.deletion_cost,
            -crowding[pod.node],
            # Pods that podgrid placed are younger than any that it found.
            pod.status.created <= NOW,
            _Age.of(pod, index, present),
        )
        for index, pod in enumerate(sorted(pods, key=luck))
    ]
    ranked = heapq.nsmallest(count, ranks) if len(ranks) > _SHORT_LIST else _by_insertion(ranks)
    return [rank[-1].pod for rank in ranked[:count]]


def _by_insertion(ranks: Sequence[_Rank]) -> list[_Rank]:
    """Ages do not compare transitively, so the way of sorting decides what can come first."""
    ranked: list[_Rank] = []
    for rank in ranks:
        at = len(ranked)
        while at and rank < ranked[at - 1]:
            at -= 1
        ranked.insert(at, rank)
    return ranked


def _present(pods: Sequence[Pod], seed: int) -> float:
    """Nobody knows when the deletion will come: within a day of the last change, say."""
    moments = (each for pod in pods for each in (pod.status.created, pod.status.ready_since))
    latest = max((each for each in moments if each < NOW), default=NOW)
    return latest + math.pow(_DAY, lot(seed, "wait") / 2**64) - 0.5


class _Age(msgspec.Struct, eq=False):
    pod: Pod
    # In the list that is being sorted.
    index: int
    # Ages count only in powers of two. None for a moment that is yet to come.
    ready_for: int | None
    existing_for: int | None

    @staticmethod
    def of(pod: Pod, index: int, present: float) -> "_Age":
        ready, created = pod.status.ready_since, pod.status.created
        return _Age(
            pod,
            index,
            int(math.log2((present - ready) * 1e9)) if ready < NOW else None,
            int(math.log2((present - created) * 1e9)) if created < NOW else None,
        )

    def __lt__(self, other: "_Age") -> bool:
        """Within one power of two, the smaller uid goes first. Equals keep their order."""
        first, second = self.pod.status, other.pod.status
        mine = theirs = None
        if first.ready and second.ready and first.ready_since != second.ready_since:
            mine, theirs = self.ready_for, other.ready_for
        elif first.restarts != second.restarts:
            return first.restarts > second.restarts
        elif first.created != second.created:
            mine, theirs = self.existing_for, other.existing_for
        if mine is None or theirs is None:
            return self.index < other.index
        return (mine, first.uid, self.index) < (theirs, second.uid, other.index)
