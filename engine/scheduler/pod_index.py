"""A set of pods that can be searched by label, affinity term, port or volume."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from itertools import chain, groupby
from operator import attrgetter
from typing import Any, cast

from podgrid.engine.model.labels import Labels
from podgrid.engine.model.pod import Pod
from podgrid.engine.model.shape import AffinityTerm

# Gives the keys under which a pod is filed.
Facet = Callable[[Pod], Iterable[Hashable]]
_Anchor = tuple[str, str] | None
_BY_SHAPE: set[Facet] = set()


def by_shape(facet: Facet) -> Facet:
    """Marks a facet that looks at nothing but a pod's namespace and shape."""
    _BY_SHAPE.add(facet)
    return facet


@cache
def by_label(key: str) -> Facet:
    return lambda pod: (pod.labels[key],) if key in pod.labels else ()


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
        for term in terms:
            self.add(term)

    def add(self, term: AffinityTerm) -> None:
        for anchor in _anchors(term):
            self.filed.setdefault(anchor, []).append(term)
        if term.selector:
            self.keys.update(each.key for each in term.selector.requirements)

    def that_may_select(self, labels: Labels) -> Iterator[AffinityTerm]:
        """Every term that selects `labels`, and some that do not."""
        if self.filed:
            for anchor in (None, *labels.items()):
                yield from self.filed.get(anchor, ())


class PodIndex(ABC):
    """Each facet is indexed when first asked for."""

    pods: Collection[Pod]

    @abstractmethod
    def drawers(self, facet: Facet) -> Mapping[Any, Collection[Pod]]: ...

    @abstractmethod
    def within(self, namespaces: Iterable[str]) -> Sequence["PodIndex"]:
        """Indexes that between them hold the pods of these namespaces, and perhaps more."""

    def filed_under(self, facet: Facet, key: Hashable) -> Collection[Pod]:
        return self.drawers(facet).get(key, ())

    @cached_property
    def terms(self) -> _Terms:
        return _Terms(self.drawers(by_term))


class FixedIndex(PodIndex):
    """For many pods. Replicas come one after another, so most work is done once for a run."""

    def __init__(self, runs: Sequence[Sequence[Pod]]) -> None:
        self.runs = runs
        self.pods = list(chain.from_iterable(runs))
        self._facets: dict[Facet, Mapping[Any, Collection[Pod]]] = {}
        self._parts: dict[str, FixedIndex] = {}

    @staticmethod
    def of(pods: Iterable[Pod]) -> "FixedIndex":
        return FixedIndex([list(run) for _, run in groupby(pods, attrgetter("namespace", "shape"))])

    def drawers(self, facet: Facet) -> Mapping[Any, Collection[Pod]]:
        if facet not in self._facets:
            drawers: dict[Any, list[Pod]] = defaultdict(list)
            for run in self.runs if facet in _BY_SHAPE else zip(self.pods):
                for key in dict.fromkeys(facet(run[0])):
                    drawers[key] += run
            self._facets[facet] = drawers
        return self._facets[facet]

    def within(self, namespaces: Iterable[str]) -> Sequence[PodIndex]:
        return [self._part(name) for name in sorted(namespaces) if name in self._runs_in]

    def _part(self, namespace: str) -> "FixedIndex":
        if namespace not in self._parts:
            self._parts[namespace] = FixedIndex(self._runs_in[namespace])
        return self._parts[namespace]

    @cached_property
    def _runs_in(self) -> Mapping[str, Sequence[Sequence[Pod]]]:
        runs = defaultdict(list)
        for run in self.runs:
            runs[run[0].namespace].append(run)
        return runs


class ChangingIndex(PodIndex):
    """Dicts serve as sets that keep their order. A drawer stays once it is empty."""

    pods: dict[Pod, None]

    def __init__(self, pods: Iterable[Pod] = ()) -> None:
        self.pods = dict.fromkeys(pods)
        self._facets: dict[Facet, dict[Any, dict[Pod, None]]] = {}

    def add(self, pod: Pod) -> None:
        self.pods[pod] = None
        for facet, drawers in self._facets.items():
            for key in facet(pod):
                if facet is by_term and key not in drawers:
                    self.terms.add(cast(AffinityTerm, key))
                drawers[key][pod] = None

    def remove(self, pod: Pod) -> None:
        del self.pods[pod]
        for facet, drawers in self._facets.items():
            for key in facet(pod):
                drawers[key].pop(pod, None)

    def drawers(self, facet: Facet) -> Mapping[Any, Collection[Pod]]:
        if facet not in self._facets:
            drawers: dict[Any, dict[Pod, None]] = defaultdict(dict)
            for pod in self.pods:
                for key in facet(pod):
                    drawers[key][pod] = None
            self._facets[facet] = drawers
        return self._facets[facet]

    def within(self, namespaces: Iterable[str]) -> Sequence[PodIndex]:
        return [self]
