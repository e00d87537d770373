"""Which pods a ReplicaSet deletes first. Zones and spread constraints play no part."""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cmp_to_key, lru_cache
from typing import Any

import msgspec

from podgrid.engine.model.chance import draw
from podgrid.engine.model.pod import NOW, Pod, PodStatus

_PHASES = {"Pending": 0, "Unknown": 1}
_DAY = 86_400
# Go sorts up to this many by insertion.
_SHORT_LIST = 12

lot = lru_cache(maxsize=1 << 16)(draw)


def first_to_go(count: int, pods: Sequence[Pod], siblings: Sequence[Pod], seed: int) -> list[Pod]:
    """`siblings` are the active pods of the whole Deployment, of any revision."""
    if count <= 0 or not pods:
        return []
    crowding = Counter(pod.node for pod in siblings)
    present = _present(pods, seed)

    def standing(pod: Pod) -> tuple[Any, ...]:
        status = pod.status
        return (
            pod.node is not None,
            _PHASES.get(status.phase, 2),
            pod.is_healthy,
            status.deletion_cost,
            -crowding[pod.node],
            # Pods that podgrid placed are younger than any that it found.
            status.created <= NOW,
        )

    def luck(pod: Pod) -> int:
        return lot(seed, "deletion", pod.workload, pod.status.uid or pod.ordinal)

    def rank(pod: Pod) -> tuple[Any, ...]:
        return standing(pod), _BY_AGE(_age(pod.status, present))

    listed = sorted(pods, key=luck)
    if len(listed) > _SHORT_LIST:
        return heapq.nsmallest(count, listed, key=rank)
    return _by_insertion(listed, rank)[:count]


def _by_insertion(pods: Sequence[Pod], rank: Callable[[Pod], tuple[Any, ...]]) -> list[Pod]:
    """Ages do not compare transitively, so the way of sorting decides what can come first."""
    ranked: list[tuple[tuple[Any, ...], Pod]] = []
    for pod in pods:
        own, at = rank(pod), len(ranked)
        while at and own < ranked[at - 1][0]:
            at -= 1
        ranked.insert(at, (own, pod))
    return [pod for _, pod in ranked]


def _present(pods: Sequence[Pod], seed: int) -> float:
    """Nobody knows when the deletion will come: within a day of the last change, say."""
    moments = (each for pod in pods for each in (pod.status.created, pod.status.ready_since))
    latest = max((each for each in moments if each < NOW), default=NOW)
    return latest + math.pow(_DAY, lot(seed, "wait") / 2**64) - 0.5


class _Age(msgspec.Struct):
    status: PodStatus
    # Ages count only in powers of two. None for a moment that is yet to come.
    ready_for: int | None
    existing_for: int | None


def _age(status: PodStatus, present: float) -> _Age:
    ready, created = status.ready_since, status.created
    return _Age(
        status,
        int(math.log2((present - ready) * 1e9)) if ready < NOW else None,
        int(math.log2((present - created) * 1e9)) if created < NOW else None,
    )


def _compare_ages(one: _Age, other: _Age) -> int:
    """Within one power of two, the smaller uid goes first."""
    first, second = one.status, other.status
    if first.ready and second.ready and first.ready_since != second.ready_since:
        mine, theirs = one.ready_for, other.ready_for
    elif first.restarts != second.restarts:
        return second.restarts - first.restarts
    elif first.created == second.created:
        return 0
    else:
        mine, theirs = one.existing_for, other.existing_for
    if mine is None or theirs is None:
        return 0
    return mine - theirs or (first.uid > second.uid) - (first.uid < second.uid)


_BY_AGE = cmp_to_key(_compare_ages)
