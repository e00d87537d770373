"""Pod affinity and anti-affinity: the incoming pod's terms, and those of the pods in place."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from podgrid_engine.model import releases
from podgrid_engine.model.catalog import Catalog
from podgrid_engine.model.labels import HOSTNAME, short_key
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.selectors import Requirement, Selector
from podgrid_engine.model.shape import AffinityTerm
from podgrid_engine.scheduler.nodes import Mask, Numbers, Positions
from podgrid_engine.scheduler.plugin import Failure, Plugin, Shortcut, pod_names
from podgrid_engine.scheduler.pod_index import by_term
from podgrid_engine.scheduler.queries import Having, PodSelection, Query
from podgrid_engine.scheduler.scoring import MAX_SCORE, Relative, highest, lowest
from podgrid_engine.scheduler.state import ClusterState

_NO_POD = Selector((Requirement("", "In", ()),))


def selection_of(term: AffinityTerm, catalog: Catalog) -> PodSelection:
    """The pods that a term of the incoming pod picks."""
    namespaces: frozenset[str] | None = term.namespaces
    if (chooser := term.namespace_selector) is not None:
        # On an empty label set, NotIn and DoesNotExist hold.
        tries_empty = catalog.version in releases.NAMESPACE_SELECTOR_TRIES_NO_LABELS
        if not chooser.requirements or (tries_empty and chooser.matches({})):
            namespaces = None
        else:
            chosen = (name for name, each in catalog.namespaces.items() if chooser.matches(each))
            namespaces = term.namespaces.union(chosen)
    return PodSelection(namespaces, term.selector or _NO_POD)


def terms_aimed_at(pod: Pod, state: ClusterState) -> list[AffinityTerm]:
    """The terms of pods on the nodes that pick this pod."""
    if not (terms := state.pod_counts.terms_selecting(pod.labels)):
        return []
    labels = state.catalog.namespace_labels(pod.namespace)
    return [
        term
        for term in terms
        if pod.namespace in term.namespaces
        or (term.namespace_selector is not None and term.namespace_selector.matches(labels))
    ]


def _common_selection(terms: Sequence[AffinityTerm], catalog: Catalog) -> PodSelection:
    selections = [selection_of(term, catalog) for term in terms]
    limited = [each.namespaces for each in selections if each.namespaces is not None]
    requirements = tuple(one for each in selections for one in each.selector.requirements)
    return PodSelection(
        frozenset.intersection(*limited) if limited else None, Selector(requirements)
    )


def _domain(state: ClusterState, key: str, position: int) -> str:
    return "on this node" if key == HOSTNAME else f"in {state.nodes[position].labels[key]}"


def _in_force(term: AffinityTerm, state: ClusterState) -> bool:
    """Whether some pod had the term, in some domain, when the attempt began."""
    having = Having(by_term, term)
    holders = [*state.pod_counts.pods(having), *filter(having.matches, state.lifted)]
    nodes = (state.nodes.named(each.node) for each in holders if each not in state.arriving)
    return any(node and term.topology_key in node.labels for node in nodes)


def _told_once(
    detail: Callable[[int], str],
    culprits: Callable[[int], Sequence[Pod]],
    own: Failure,
    position: int,
) -> str:
    """Where the pod avoids the very pods that repel it, its own rule says it all."""
    mutual = own.nodes[position] and set(culprits(position)) <= set(own.culprits(position))
    return own.detail(position) if mutual else detail(position)


class InterPodAffinity(Plugin):
    shortcuts = Shortcut.ALL

    def filter(self, pod: Pod, state: ClusterState) -> Iterator[Failure]:
        aimed = terms_aimed_at(pod, state)
        if not (aimed or pod.shape.terms):
            return
        own = [term for term in pod.shape.terms if term.required]
        theirs = [term for term in aimed if term.anti and term.required]
        # Upstream decides to skip the plugin before it has looked at nominated pods.
        if state.arriving and not own and not any(_in_force(term, state) for term in theirs):
            return
        if wanted := [term for term in own if not term.anti]:
            yield from self._far_from(wanted, pod, state)
        avoided = {term: self._too_near(term, pod, state, own=True) for term in own if term.anti}
        yield from avoided.values()
        for term in theirs:
            failure = self._too_near(term, pod, state, own=False)
            for mine, mirror in avoided.items():
                if mine.topology_key == term.topology_key:
                    failure.detail = partial(_told_once, failure.detail, failure.culprits, mirror)
            yield failure

    def rivals(self, pod: Pod, state: ClusterState) -> Iterator[Query]:
        yield from (selection_of(term, state.catalog) for term in pod.shape.terms if term.required)
        yield from (Having(by_term, term) for term in terms_aimed_at(pod, state) if term.required)

    def _far_from(
        self, terms: Sequence[AffinityTerm], pod: Pod, state: ClusterState
    ) -> Iterator[Failure]:
        # One pod must satisfy all the terms; a partner for each does not do.
        partners = _common_selection(terms, state.catalog)
        sticks_together = partners.matches(pod)
        everywhere = {term: state.nodes.domains(term.topology_key) for term in terms}

        def far(term: AffinityTerm) -> Mask:
            totals = {each: state.pod_counts.totals(partners, everywhere[each]) for each in terms}
            topology = everywhere[term].topology
            if sticks_together and not any(map(np.count_nonzero, totals.values())):
                # The first of a group that sticks together may go anywhere.
                return ~topology.present
            return (totals[term] <= 0).take(topology.codes)

        def failure(term: AffinityTerm) -> Failure:
            key = term.topology_key

            def detail(position: int) -> str:
                if key not in state.nodes[position].labels:
                    return f"pod affinity needs the label {key}, which the node lacks"
                wanted = f"with {partners.selector}" if partners.selector.requirements else "at all"
                return f"pod affinity: no pod {wanted} {_domain(state, key, position)}"

            reason = "node(s) didn't match pod affinity rules"
            return Failure(
                self.name, reason, far(term), detail, term.path, recompute=partial(far, term)
            )

        return map(failure, terms)

    def _too_near(self, term: AffinityTerm, pod: Pod, state: ClusterState, own: bool) -> Failure:
        rivals: Query = selection_of(term, state.catalog) if own else Having(by_term, term)
        key = term.topology_key
        topology, pod_counts = state.nodes.topology(key), state.pod_counts

        def near() -> Mask:
            if topology.one_node_each:
                return pod_counts.counts(rivals) > 0
            return (pod_counts.totals(rivals, state.nodes.domains(key)) > 0).take(topology.codes)

        def on_node(position: int) -> bool:
            return pod_counts.counts(rivals).item(position) > 0

        def culprits(position: int) -> list[Pod]:
            occupied = (topology.codes == topology.codes[position]) & (counts > 0)
            return [
                rival
                for index in np.flatnonzero(occupied).tolist()
                for rival in filter(rivals.matches, state.pods_on[index])
            ]

        def detail(position: int) -> str:
            found = culprits(position)
            names, where = pod_names(found, pod), _domain(state, key, position)
            if own:
                verb = "is" if len(found) == 1 else "are"
                return f"{short_key(key)} anti-affinity: {names} {verb} {where}"
            repelled = str(term.selector) or "every pod"
            return f"the anti-affinity of {names} {where} repels {repelled}"

        counts = pod_counts.counts(rivals)
        whose = "match pod" if own else "satisfy existing pods"
        return Failure(
            self.name,
            f"node(s) didn't {whose} anti-affinity rules",
            near(),
            detail,
            term.path if own else (),
            resolvable=True,
            culprits=culprits,
            recompute=near,
            on_node=on_node if topology.one_node_each else None,
        )

    def score(self, pod: Pod, state: ClusterState) -> Relative | None:
        arguments, aimed = self.profile.pod_affinity, terms_aimed_at(pod, state)
        if not (aimed or pod.shape.terms):
            return None
        pulls: list[tuple[AffinityTerm, Query]] = [
            (term, selection_of(term, state.catalog))
            for term in pod.shape.terms
            if not term.required
        ]
        if arguments.ignore_preferred_terms_of_existing_pods and not pulls:
            return None
        pulls += [
            (term, Having(by_term, term))
            for term in aimed
            if not term.required or (not term.anti and arguments.hard_pod_affinity_weight)
        ]
        weighted = []
        for term, query in pulls:
            weight = arguments.hard_pod_affinity_weight if term.weight is None else term.weight
            domains = state.nodes.domains(term.topology_key)
            weighted.append((query, domains, -weight if term.anti else weight))

        def scores(nodes: Positions) -> Numbers | None:
            raw = None
            for query, domains, weight in weighted:
                totals = state.pod_counts.totals(query, domains)
                if np.count_nonzero(totals):
                    pull = totals[domains.topology.codes[nodes]] * weight
                    raw = pull if raw is None else raw + pull
            if raw is None:
                return None
            raw -= lowest(raw)
            # Upstream divides first, in floats, so 29 of 100 comes to 28.
            return (MAX_SCORE * (raw / most)).astype(np.int64) if (most := highest(raw)) else raw

        return Relative(scores) if weighted else None
