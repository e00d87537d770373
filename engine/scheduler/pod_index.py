"""A set of pods that can be searched by label, affinity term, port or volume."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from functools import cache
from typing import Any

from podgrid.engine.model.labels import Labels
from podgrid.engine.model.pod import Pod
from podgrid.engine.model.shape import AffinityTerm

# Gives the keys under which a pod is filed.
Facet = Callable[[Pod], Iterable[Hashable]]
_Anchor = tuple[str, str] | None


@cache
def by_label(key: str) -> Facet:
    return lambda pod: (pod.labels[key],) if key in pod.labels else ()


def by_namespace(pod: Pod) -> Iterable[str]:
    return (pod.namespace,)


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


class PodIndex:
    """Each facet is indexed when first asked for. Dicts serve as sets that keep their order."""

    def __init__(self, pods: Iterable[Pod] = ()) -> None:
        self.pods = dict.fromkeys(pods)
        self._facets: dict[Facet, dict[Any, dict[Pod, None]]] = {}
        self._terms: dict[_Anchor, dict[AffinityTerm, None]] | None = None

    def add(self, pod: Pod) -> None:
        self.pods[pod] = None
        for facet, drawers in self._facets.items():
            for key in facet(pod):
                drawers[key][pod] = None
        if self._terms is not None:
            self._file_terms(self._terms, pod.shape.terms)

    def remove(self, pod: Pod) -> None:
        del self.pods[pod]
        for facet, drawers in self._facets.items():
            for key in facet(pod):
                drawers[key].pop(pod, None)

    def drawers(self, facet: Facet) -> dict[Any, dict[Pod, None]]:
        if facet not in self._facets:
            drawers: dict[Any, dict[Pod, None]] = defaultdict(dict)
            for pod in self.pods:
                for key in facet(pod):
                    drawers[key][pod] = None
            self._facets[facet] = drawers
        return self._facets[facet]

    def filed_under(self, facet: Facet, key: Hashable) -> Collection[Pod]:
        return self.drawers(facet).get(key, ())

    def terms_that_may_select(self, labels: Labels) -> Iterator[AffinityTerm]:
        """Every term of these pods that selects `labels`, and some that do not."""
        if self._terms is None:
            terms: dict[_Anchor, dict[AffinityTerm, None]] = defaultdict(dict)
            self._file_terms(terms, self.drawers(by_term))
            self._terms = terms
        if self._terms:
            for anchor in (None, *labels.items()):
                yield from self._terms.get(anchor, ())

    @staticmethod
    def _file_terms(
        filed: dict[_Anchor, dict[AffinityTerm, None]], terms: Iterable[AffinityTerm]
    ) -> None:
        for term in terms:
            for anchor in _anchors(term):
                filed[anchor][term] = None
