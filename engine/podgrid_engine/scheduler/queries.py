"""Queries that select pods, for PodCounts to count on each node."""

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from itertools import chain
from typing import Generic, Protocol, TypeVar

import msgspec

from podgrid_engine.model.pod import Pod
from podgrid_engine.model.selectors import Selector
from podgrid_engine.model.shape import PodShape
from podgrid_engine.scheduler.pod_index import (
    Facet,
    PodIndex,
    by_label,
    by_namespace,
)
from podgrid_engine.support.lazy import lazy

T = TypeVar("T")

_FEW = 3
_MOST_SHAPES = 64


class Query(Hashable, Protocol):
    """It may not look at a pod's name, ordinal or node, nor at its status but for `terminating`."""

    def matches(self, pod: Pod) -> bool: ...

    def candidates(self, index: PodIndex) -> Iterable[Pod]:
        """Every match, and perhaps more, each once."""


class PodSelection(msgspec.Struct, frozen=True, cache_hash=True, dict=True):
    """The pods that a label selector picks."""

    # None for every namespace.
    namespaces: frozenset[str] | None
    selector: Selector
    with_terminating: bool = True

    def matches(self, pod: Pod) -> bool:
        labels, others = self._demands
        return (
            pod.labels.items() >= labels
            and (self.namespaces is None or pod.namespace in self.namespaces)
            and (others is None or others.matches(pod.labels))
            and (self.with_terminating or not pod.status.terminating)
        )

    @lazy
    def _demands(self) -> tuple[frozenset[tuple[str, str]], Selector | None]:
        """The labels that it asks for outright, which are quick to check, and the rest of it."""
        labels, others = [], []
        for each in self.selector.requirements:
            if each.operator == "In" and len(each.values) == 1:
                labels.append((each.key, each.values[0]))
            else:
                others.append(each)
        return frozenset(labels), Selector(tuple(others)) if others else None

    def candidates(self, index: PodIndex) -> Iterable[Pod]:
        parts = [index] if self.namespaces is None else index.within(self.namespaces)
        return chain.from_iterable(chain.from_iterable(map(self._narrowest_buckets, parts)))

    def _narrowest_buckets(self, index: PodIndex) -> Sequence[Collection[Pod]]:
        ways = []
        for each in self.selector.requirements:
            if each.operator == "In":
                buckets = index.buckets(by_label(each.key))
                ways.append([buckets.get(value, ()) for value in dict.fromkeys(each.values)])
        if self.namespaces is not None:
            buckets = index.buckets(by_namespace)
            ways.append([buckets.get(name, ()) for name in sorted(self.namespaces)])
        sizes = [sum(map(len, way)) for way in ways]
        return ways[sizes.index(min(sizes))] if ways else [index.pods]


class Having(msgspec.Struct, frozen=True, cache_hash=True):
    """The pods that a facet files under a key, such as those with one affinity term."""

    facet: Facet
    key: Hashable

    def matches(self, pod: Pod) -> bool:
        return self.key in self.facet(pod)

    def candidates(self, index: PodIndex) -> Iterable[Pod]:
        return index.filed_under(self.facet, self.key)


class QueryIndex(Generic[T]):
    """Values that each belong to a query. A pod is tried only against those that it may match."""

    def __init__(self) -> None:
        # By a facet and a key. Under no facet, the keys are labels with their values.
        self._filed: dict[Facet | None, dict[Hashable, dict[T, Callable[[Pod], bool]]]] = {}
        # Every value, for as long as trying them all is quicker than looking any up.
        self._few: list[tuple[T, Callable[[Pod], bool]]] | None = []
        # By shape: the latest pod that was asked about, and the answer.
        self._latest: dict[PodShape, tuple[Pod, list[T]]] = {}

    def add(self, query: Query, value: T) -> int:
        """Return how many values are now tried together with this one."""
        facet, key = _filing(query)
        self._latest = {}
        neighbours = self._filed.setdefault(facet, {}).setdefault(key, {})
        if self._few is not None and value not in neighbours:
            self._few = [*self._few, (value, query.matches)] if len(self._few) < _FEW else None
        neighbours[value] = query.matches
        return len(neighbours)

    def matching(self, pod: Pod) -> list[T]:
        """The values whose queries match the pod, in any order. Do not change the list."""
        if pod.claims:
            return self._matching(pod)
        if latest := self._latest.get(pod.shape):
            other, found = latest
            if (
                pod.labels is other.labels
                and pod.workload == other.workload
                and pod.disks is other.disks
                and pod.status.terminating == other.status.terminating
            ):
                return found
        if len(self._latest) >= _MOST_SHAPES:
            self._latest = {}
        found = self._matching(pod)
        self._latest[pod.shape] = pod, found
        return found

    def _matching(self, pod: Pod) -> list[T]:
        found = []
        if self._few is not None:
            for value, matches in self._few:
                if matches(pod):
                    found.append(value)
            return found
        for facet, by_key in self._filed.items():
            keys = set(facet(pod)) if facet else pod.labels.items()
            for neighbours in filter(None, map(by_key.get, keys)):
                for value, matches in neighbours.items():
                    if matches(pod):
                        found.append(value)
        return found


def _filing(query: Query) -> tuple[Facet | None, Hashable]:
    """A facet, and a key under which it files every pod that the query matches."""
    if isinstance(query, Having):
        return query.facet, query.key
    if isinstance(query, PodSelection):
        for each in query.selector.requirements:
            if each.operator == "In" and len(each.values) == 1:
                return None, (each.key, each.values[0])
        if query.namespaces is not None and len(query.namespaces) == 1:
            return by_namespace, min(query.namespaces)
    return _all_together, None


def _all_together(pod: Pod) -> Iterable[None]:
    return (None,)


def keys_selected_by(pod: Pod) -> set[str]:
    """The labels that its own rules, and its owner, look at in other pods."""
    selectors = [*(each.selector for each in pod.shape.pod_rules), pod.owner_selector]
    return {each.key for selector in selectors if selector for each in selector.requirements}
