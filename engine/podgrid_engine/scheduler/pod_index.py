"""A set of pods that can be searched by label, affinity term, port or volume."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from functools import cache
from itertools import chain, groupby, islice
from operator import attrgetter
from typing import Any

from podgrid_engine.model.labels import Labels
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.shape import AffinityTerm
from podgrid_engine.support import shortcuts
from podgrid_engine.support.interruption import paced
from podgrid_engine.support.lazy import lazy

# Gives the keys under which a pod is filed.
Facet = Callable[[Pod], Iterable[Hashable]]
_Anchor = tuple[str, str] | None
_BY_SHAPE: set[Facet] = set()
_BY_LABELS: set[Facet] = set()
RUNS_AT_A_TIME = 200
# So few pods are sorted again in each fork, which is quicker than sharing their buckets.
_FEW_PODS = 64


def by_shape(facet: Facet) -> Facet:
    """Marks a facet that looks at nothing but a pod's namespace and shape."""
    _BY_SHAPE.add(facet)
    return facet


@cache
def by_label(key: str) -> Facet:
    def facet(pod: Pod) -> Iterable[str]:
        return (pod.labels[key],) if key in pod.labels else ()

    _BY_LABELS.add(facet)
    return facet


@by_shape
def by_namespace(pod: Pod) -> Iterable[str]:
    return (pod.namespace,)


@by_shape
def by_term(pod: Pod) -> Iterable[AffinityTerm]:
    return pod.shape.terms


def _anchors(term: AffinityTerm) -> list[_Anchor]:
    """Labels of which a selected pod must have one; None if the selector demands no label."""
    if term.selector is None:
        return []
    for requirement in term.selector.requirements:
        if requirement.operator == "In":
            return [(requirement.key, value) for value in requirement.values]
    return [None]


class _Terms:
    """Affinity terms, by a label that they demand."""

    def __init__(self, terms: Iterable[AffinityTerm]) -> None:
        self.filed: dict[_Anchor, list[AffinityTerm]] = {}
        # Every label that they look at.
        self.keys: set[str] = set()
        self.count = 0
        self.extend(terms)

    def extend(self, terms: Iterable[AffinityTerm]) -> None:
        for term in paced(terms, RUNS_AT_A_TIME):
            self._add(term)

    def _add(self, term: AffinityTerm) -> None:
        self.count += 1
        for anchor in _anchors(term):
            self.filed.setdefault(anchor, []).append(term)
        if term.selector:
            self.keys.update(each.key for each in term.selector.requirements)

    def selecting(self, labels: Labels) -> list[AffinityTerm]:
        """The terms whose selectors match, each once."""
        if not self.filed:
            return []
        terms = dict.fromkeys(chain(*filter(None, map(self.filed.get, (None, *labels.items())))))
        return [term for term in terms if term.selector and term.selector.matches(labels)]


class PodIndex(ABC):
    """Sorts pods into buckets by a facet, such as a label, when that facet is first asked for."""

    pods: Collection[Pod]

    @abstractmethod
    def buckets(self, facet: Facet) -> Mapping[Any, Collection[Pod]]: ...

    @abstractmethod
    def within(self, namespaces: Iterable[str]) -> Sequence["PodIndex"]:
        """Indexes that between them hold the pods of these namespaces, and perhaps more."""

    def filed_under(self, facet: Facet, key: Hashable) -> Collection[Pod]:
        return self.buckets(facet).get(key, ())


class FixedIndex(PodIndex):
    """An index of many pods that never change. Adjacent replicas are indexed as one run."""

    def __init__(self, runs: Sequence[Sequence[Pod]]) -> None:
        self.runs = runs
        self.pods = list(chain.from_iterable(runs))
        self._facets: dict[Facet, Mapping[Any, Collection[Pod]]] = {}
        self._parts: dict[str, FixedIndex] = {}
        # By namespace.
        self.runs_in: dict[str, list[Sequence[Pod]]] = {}
        for run in runs:
            self.runs_in.setdefault(run[0].namespace, []).append(run)

    @staticmethod
    def of(pods: Iterable[Pod]) -> "FixedIndex":
        return FixedIndex([list(run) for _, run in groupby(pods, attrgetter("namespace", "shape"))])

    def buckets(self, facet: Facet) -> Mapping[Any, Collection[Pod]]:
        if facet not in self._facets:
            buckets: dict[Any, list[Pod]] = defaultdict(list)
            for run in paced(self._alike_for(facet), RUNS_AT_A_TIME):
                if keys := facet(run[0]):
                    for key in dict.fromkeys(keys):
                        buckets[key] += run
            self._facets[facet] = buckets
        return self._facets[facet]

    def _alike_for(self, facet: Facet) -> Iterable[Sequence[Pod]]:
        if facet in _BY_SHAPE:
            return self.runs
        return self._runs_of_equal_labels if facet in _BY_LABELS else zip(self.pods)

    @lazy
    def _runs_of_equal_labels(self) -> Sequence[Sequence[Pod]]:
        runs = groupby(self.pods, attrgetter("labels"))
        return [list(run) for _, run in paced(runs, RUNS_AT_A_TIME)]

    @lazy
    def terms(self) -> _Terms:
        return _Terms(self.buckets(by_term))

    def within(self, namespaces: Iterable[str]) -> Sequence[PodIndex]:
        return [self._part(name) for name in sorted(namespaces) if name in self.runs_in]

    def _part(self, namespace: str) -> "FixedIndex":
        if namespace not in self._parts:
            self._parts[namespace] = FixedIndex(self.runs_in[namespace])
        return self._parts[namespace]


class ChangingIndex(PodIndex):
    """An index of pods that come and go. Its buckets are dicts, which keep their order."""

    pods: dict[Pod, None]

    def __init__(self, pods: Iterable[Pod] = ()) -> None:
        self.pods = dict.fromkeys(pods)
        # Buckets are brought up to date only when asked for, from the pods that came or went.
        self._changes = list(self.pods)
        self._facets: dict[Facet, tuple[dict[Any, dict[Pod, None]], int]] = {}
        self._terms = _Terms(())
        # An index of the pods at the fork, which never changes. Its buckets are shared with it
        # until they have to change.
        self._base: ChangingIndex | None = None
        # The base for forks of this index, and the number of changes for which it holds.
        self._base_of_forks: tuple[ChangingIndex, int] | None = None
        # How many changes its forks have had to go through again, for want of a later base.
        self._handed_down = 0

    def fork(self) -> "ChangingIndex":
        """After a large drain, every verdict forks an index of thousands of pods."""
        if len(self.pods) <= _FEW_PODS or not shortcuts.enabled:
            return ChangingIndex(self.pods)
        latest = self._base_of_forks
        if latest is None or not self._can_hand_down(self._changes[latest[1] :]):
            latest = self._base_of_forks = ChangingIndex(self.pods), len(self._changes)
            self._handed_down = 0
        fork = ChangingIndex()
        fork.pods, fork._base, fork._base_of_forks = self.pods.copy(), latest[0], (latest[0], 0)
        fork._changes = self._changes[latest[1] :]
        self._handed_down += len(fork._changes)
        return fork

    def _can_hand_down(self, changes: Sequence[Pod]) -> bool:
        """Whether that costs less than a new base, and gives the same terms in the same order."""
        if self._handed_down + len(changes) > len(self.pods):
            return False
        with_terms = [pod for pod in changes if pod.shape.terms]
        base = self._base_of_forks[0].pods if self._base_of_forks else {}
        is_new = [pod in self.pods and pod not in base for pod in with_terms]
        return all(is_new) and len(set(with_terms)) == len(with_terms)

    def add(self, pod: Pod) -> None:
        self.pods[pod] = None
        self._changes.append(pod)

    def remove(self, pod: Pod) -> None:
        del self.pods[pod]
        self._changes.append(pod)

    def buckets(self, facet: Facet) -> Mapping[Any, Collection[Pod]]:
        shared: Mapping[Any, Any] = self._base.buckets(facet) if self._base else {}
        buckets, seen = self._facets.get(facet) or (defaultdict(dict, shared), 0)
        for pod in self._changes[seen:]:
            for key in facet(pod):
                bucket = buckets[key]
                if shared and bucket is shared.get(key):
                    bucket = buckets[key] = bucket.copy()
                bucket.pop(pod, None)
                if pod in self.pods:
                    bucket[pod] = None
        entry = buckets, len(self._changes)
        # If two threads have sorted an unchanging index at once, both must go on with one result.
        if self._facets.setdefault(facet, entry)[0] is buckets:
            self._facets[facet] = entry
        return self._facets[facet][0]

    @property
    def terms(self) -> _Terms:
        buckets = self.buckets(by_term)
        if self._base and len(buckets) == self._base.terms.count:
            return self._base.terms
        if not self._terms.count:
            # Threads that read an unchanging index must never see its terms half filed.
            self._terms = _Terms(buckets)
        elif len(buckets) > self._terms.count:
            self._terms.extend(islice(buckets, self._terms.count, None))
        return self._terms

    def within(self, namespaces: Iterable[str]) -> Sequence[PodIndex]:
        return [self]
