"""Which pods a ReplicaSet deletes first. Zones and spread constraints play no part."""

import heapq
import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import repeat
from operator import attrgetter
from typing import Any

import msgspec

from podgrid.engine.model.chance import lot
from podgrid.engine.model.pod import NOW, Pod, PodStatus

_PHASES = {"Pending": 0, "Unknown": 1}
_DAY = 86_400
# Go sorts up to this many by insertion.
_SHORT_LIST = 12
_Rank = tuple[Any, ...]


def first_to_go(count: int, pods: Sequence[Pod], siblings: Sequence[Pod], seed: int) -> list[Pod]:
    """`siblings` are the active pods of the whole Deployment, of any revision."""
    if count <= 0 or not pods:
        return []
    crowding = Counter(map(attrgetter("node"), siblings)).get
    lineup = sorted(map(_traits, pods, repeat(seed)), key=attrgetter("luck"))
    present = _present(max(map(attrgetter("last_change"), lineup)), seed)
    ranks = [
        (each.standing, -crowding(each.pod.node, 0), each.was_found, _Age(each.status, at, present))
        for at, each in enumerate(lineup)
    ]
    ranked = heapq.nsmallest(count, ranks) if len(ranks) > _SHORT_LIST else _by_insertion(ranks)
    return [lineup[rank[-1].index].pod for rank in ranked[:count]]


class _Traits(msgspec.Struct, frozen=True):
    pod: Pod
    status: PodStatus
    luck: int
    # What counts before the number of pods on its node.
    standing: tuple[bool, int, bool, int]
    # Pods that podgrid placed are younger than any that it found.
    was_found: bool
    last_change: float


@lru_cache(maxsize=1 << 12)
def _traits(pod: Pod, seed: int) -> _Traits:
    """Every step of a rollout asks again."""
    status = pod.status
    standing = pod.node is not None, _PHASES.get(status.phase, 2), pod.is_healthy
    return _Traits(
        pod,
        status,
        lot(seed, "deletion", pod.workload, status.uid or pod.ordinal),
        (*standing, status.deletion_cost),
        status.created <= NOW,
        max(each if each < NOW else -math.inf for each in (status.created, status.ready_since)),
    )


def _by_insertion(ranks: Sequence[_Rank]) -> list[_Rank]:
    """Ages do not compare transitively, so the way of sorting decides what can come first."""
    ranked: list[_Rank] = []
    for rank in ranks:
        at = len(ranked)
        while at and rank < ranked[at - 1]:
            at -= 1
        ranked.insert(at, rank)
    return ranked


def _present(last_change: float, seed: int) -> float:
    """Nobody knows when the deletion will come: within a day of the last change, say."""
    return last_change + math.pow(_DAY, lot(seed, "wait") / 2**64) - 0.5


@lru_cache(maxsize=1 << 12)
def _doublings(seconds: float) -> int:
    return int(math.log2(seconds * 1e9))


class _Age(msgspec.Struct, eq=False, gc=False):
    status: PodStatus
    # In the list that is being sorted.
    index: int
    present: float

    def __lt__(self, other: "_Age") -> bool:
        """Ages count in powers of two, and then the smaller uid goes first. Equals keep order."""
        first, second = self.status, other.status
        if first.ready_since != second.ready_since and first.ready and second.ready:
            mine, theirs = first.ready_since, second.ready_since
        elif first.restarts != second.restarts:
            return first.restarts > second.restarts
        else:
            mine, theirs = first.created, second.created
        if mine != theirs and mine < NOW and theirs < NOW:
            if older := _doublings(self.present - mine) - _doublings(self.present - theirs):
                return older < 0
            if first.uid != second.uid:
                return first.uid < second.uid
        return self.index < other.index
