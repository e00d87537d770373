"""How many pods of a given sort each node holds, kept current as pods land and leave."""

import copy
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, filterfalse
from typing import Any

import numpy as np
from msgspec import Struct

from podgrid_engine.model.labels import Labels
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.shape import AffinityTerm, PodShape
from podgrid_engine.scheduler.columns import Domains
from podgrid_engine.scheduler.nodes import Numbers, Positions, moved, moves
from podgrid_engine.scheduler.pod_index import (
    RUNS_AT_A_TIME,
    ChangingIndex,
    Facet,
    FixedIndex,
    by_label,
    by_namespace,
)
from podgrid_engine.scheduler.pods_by_node import PodsByNode
from podgrid_engine.scheduler.queries import Query, QueryIndex, keys_selected_by
from podgrid_engine.support.interruption import paced

# An array with an entry for each node is large. So when a pod lands, all but the latest few of the
# followed queries are shrunk. Where no pod lands, all are dropped once there are too many.
_FEW_ARRAYS, _MOST_ARRAYS, _MOST_SHRUNK = 64, 192, 16_384
# A pod that lands is tried against at most so many of them for each of its labels.
_MOST_ALIKE = 24
_HANDED_DOWN = 3
# Totals over so few domains are worth keeping for every followed query.
_FEW_DOMAINS = 32
_NO_COUNTS: Numbers = np.zeros(0, dtype=np.int64)
# A rebuild costs in proportion to all the pods, and each fork to the changes since. Their sum is
# least if the square of the changes reaches about so many times the pods.
_DRIFT = 500
# What is remembered of the found pods may take so many references for each of them, and a few more.
_REFERENCES_A_POD, _SPARE_REFERENCES, _REFERENCES_A_QUERY = 12, 50_000, 50


class _FoundMatches:
    """The found pods that each query matches, and their positions. All forks share it."""

    def __init__(self, index: FixedIndex, position: Mapping[str, int]) -> None:
        self._index, self.position = index, position
        self._known: dict[Query, tuple[list[Pod], Positions]] = {}
        self._size = 0

    def of(self, query: Query) -> tuple[list[Pod], Positions]:
        if (known := self._known.get(query)) is None:
            if self._size > _REFERENCES_A_POD * len(self._index.pods) + _SPARE_REFERENCES:
                self._known, self._size = {}, 0
            pods = list(filter(query.matches, query.candidates(self._index)))
            known = pods, np.array([self.position[pod.node or ""] for pod in pods], np.intp)
            self._known[query] = known
            self._size += len(pods) + _REFERENCES_A_QUERY
        return known


class _Followed:
    """The counts of one query, and their totals over domains."""

    def __init__(self, counts: Numbers) -> None:
        self.totals: dict[Domains, Numbers] = {}
        self._pools: list[tuple[Sequence[int], memoryview]] = []
        self._hold(counts)

    def _hold(self, counts: Numbers) -> None:
        self.counts = counts
        # By position. A single entry is changed in half the time through a memoryview.
        self._counts: Any = counts.data

    def shrink(self) -> None:
        """Keep only the counts that are not zero. Call `expand` before reading any."""
        held = self.counts.astype(bool).nonzero()[0]
        self._counts = defaultdict(int, zip(held.tolist(), self.counts[held].tolist(), strict=True))
        self.counts = _NO_COUNTS
        if any(len(each) > _FEW_DOMAINS for each in self.totals.values()):
            self.totals, self._pools = {}, []

    def expand(self, nodes: int) -> None:
        held, counts = self._counts, np.zeros(nodes, dtype=np.int64)
        counts[np.fromiter(held, np.intp, len(held))] = np.fromiter(held.values(), np.int64)
        self._hold(counts)

    def pool(self, domains: Domains) -> Numbers:
        if len(self.totals) >= _MOST_ALIKE:
            self.totals, self._pools = {}, []
        totals = self.totals[domains] = domains.totals(self.counts)
        self._pools.append((domains.code_at, totals.data))
        return totals

    def follow(self, position: int, change: int) -> None:
        self._counts[position] += change
        for code_at, totals in self._pools:
            if (code := code_at[position]) >= 0:
                totals[code] += change


class PodCounts:
    """The pods found on the nodes, which all forks share, plus this fork's own changes."""

    def __init__(self, position: Mapping[str, int], found: FixedIndex) -> None:
        self._position = position
        self._found = found
        # Every attempt asks for these.
        self._found_terms = found.terms
        self._found_matches = _FoundMatches(found, position)
        # If nodes have come or gone: the present position of each that there was at first, or -1.
        self._moves: Positions | None = None
        self._found_loads: dict[int, LowerLoad] = {}
        self._added = ChangingIndex()
        self._removed = ChangingIndex()
        # The followed queries that have arrays, the oldest first, and the others.
        self._followed: dict[Query, _Followed] = {}
        self._shrunk: dict[Query, _Followed] = {}
        self._followers: QueryIndex[_Followed] = QueryIndex()
        self._load: LowerLoad | None = None
        # The affinity terms of each sort of pod that has landed since the fork.
        self.terms_met: set[tuple[AffinityTerm, ...]] = set()
        # The latest answer of `terms_selecting`, after its labels and the length of `terms_met`.
        self._latest_terms: tuple[Labels, int, list[AffinityTerm]] | None = None

    def fork(self) -> "PodCounts":
        fork = copy.copy(self)
        fork._added, fork._removed = self._added.fork(), self._removed.fork()
        fork._stop_following()
        for query, each in list(self._followed.items())[-_HANDED_DOWN:]:
            fork._follow(query, each.counts.copy())
        fork.terms_met, fork._load, fork._latest_terms = set(), None, None
        return fork

    def move_to(self, position: Mapping[str, int]) -> None:
        """Go on with other nodes, which must include every node that has a pod."""
        self._position, self._moves = position, moves(self._found_matches.position, position)
        self._load = None
        self._stop_following()

    @property
    def has_drifted(self) -> bool:
        """Whether indexing all the pods anew is cheaper than to go on forking the changes."""
        changes = len(self._added.pods) + len(self._removed.pods)
        return changes * changes > _DRIFT * len(self._found.pods)

    def add(self, pod: Pod, position: int) -> None:
        if pod in self._removed.pods:
            self._removed.remove(pod)
        else:
            self._added.add(pod)
        if pod.shape.terms:
            self.terms_met.add(pod.shape.terms)
        for followed in self._followers.matching(pod):
            followed.follow(position, 1)
        if self._load:
            self._load.follow(pod, position, 1)
        if len(self._followed) > _FEW_ARRAYS:
            self._shrink_oldest()

    def remove(self, pod: Pod, position: int) -> None:
        if pod in self._added.pods:
            self._added.remove(pod)
        else:
            self._removed.add(pod)
        for followed in self._followers.matching(pod):
            followed.follow(position, -1)
        if self._load:
            self._load.follow(pod, position, -1)

    def counts(self, query: Query) -> Numbers:
        """Count the matches on each node. The array is shared, and holds until a pod is bound."""
        return (self._followed.get(query) or self._begin_following(query)).counts

    def totals(self, query: Query, domains: Domains) -> Numbers:
        """Count the matches on each domain's members, by code. Do not change the shared array."""
        followed = self._followed.get(query) or self._begin_following(query)
        totals = followed.totals.get(domains)
        return followed.pool(domains) if totals is None else totals

    def pods(self, query: Query) -> list[Pod]:
        pods = list(filterfalse(self._removed.pods.__contains__, self._found_matches.of(query)[0]))
        if self._added.pods:
            pods += filter(query.matches, query.candidates(self._added))
        return pods

    def load_below(self, priority: int) -> Mapping[str, Numbers]:
        """The arrays are shared and kept up to date, so the caller must not change them."""
        load = self._load
        if load is None or load.priority != priority:
            first = self._found_matches.position
            if priority not in self._found_loads:
                self._found_loads[priority] = LowerLoad.of(self._found.runs, first, priority)
            load = self._found_loads[priority].copy()
            for pod in self._removed.pods:
                load.follow(pod, first[pod.node or ""], -1)
            if self._moves is not None:
                load = load.after(self._moves, len(self._position))
            for pod in self._added.pods:
                load.follow(pod, self._position[pod.node or ""], 1)
            self._load = load
        return load.amounts

    def keys(self, facet: Facet) -> Iterable[Any]:
        """Every key in use, and perhaps some that no longer are."""
        return self._found.buckets(facet).keys() | self._added.buckets(facet).keys()

    def terms_selecting(self, labels: Labels) -> list[AffinityTerm]:
        """Terms of pods that are, or were, on the nodes. Namespaces are not looked at."""
        latest, met = self._latest_terms, len(self.terms_met)
        if latest is None or latest[0] is not labels or latest[1] != met:
            terms = self._found_terms.selecting(labels)
            if added := self._added.terms.selecting(labels):
                terms = list(dict.fromkeys(terms + added))
            latest = self._latest_terms = labels, met, terms
        return latest[2]

    def keys_in_terms(self) -> set[str]:
        return self._found_terms.keys | self._added.terms.keys

    def node_keys_in_use(self) -> set[str]:
        """The node labels that the found pods select or spread by."""
        keys: set[str] = set()
        for run in paced(self._found.runs, RUNS_AT_A_TIME):
            keys.update(run[0].shape.spec.node_selector)
            keys.update(rule.topology_key for rule in run[0].shape.pod_rules)
        return keys

    def prepare(self) -> None:
        """Index the found pods by the labels that their own rules and owners select by."""
        for namespace, runs in self._found.runs_in.items():
            keys = {key for run in paced(runs, RUNS_AT_A_TIME) for key in keys_selected_by(run[0])}
            for part in self._found.within([namespace]):
                for facet in (by_namespace, *map(by_label, keys)):
                    part.buckets(facet)

    def _begin_following(self, query: Query) -> _Followed:
        if followed := self._shrunk.pop(query, None):
            followed.expand(len(self._position))
            self._followed[query] = followed
            return followed
        found, positions = self._found_matches.of(query)
        if (removed := self._removed.pods) and not removed.keys().isdisjoint(found):
            positions = positions[[pod not in removed for pod in found]]
        if self._moves is not None:
            positions = self._moves[positions]
        counts = np.bincount(positions, minlength=len(self._position)).astype(np.int64, copy=False)
        if self._added.pods:
            entries = counts.data
            for pod in filter(query.matches, query.candidates(self._added)):
                entries[self._position[pod.node or ""]] += 1
        return self._follow(query, counts)

    def _follow(self, query: Query, counts: Numbers) -> _Followed:
        followed = _Followed(counts)
        alike = self._followers.add(query, followed)
        is_full = len(self._followed) >= _MOST_ARRAYS or len(self._shrunk) >= _MOST_SHRUNK
        if alike > _MOST_ALIKE or is_full:
            self._stop_following()
            self._followers.add(query, followed)
        self._followed[query] = followed
        return followed

    def _shrink_oldest(self) -> None:
        """It is not done on reading, since several threads may read a state that stays as it is."""
        for query in list(self._followed)[: -_FEW_ARRAYS // 2]:
            followed = self._shrunk[query] = self._followed.pop(query)
            followed.shrink()

    def _stop_following(self) -> None:
        self._followed, self._shrunk, self._followers = {}, {}, QueryIndex()


class LowerLoad(Struct, frozen=True):
    """What the pods below a priority request, by resource; under "pods", their number."""

    priority: int
    nodes: int
    amounts: dict[str, Numbers]

    @staticmethod
    def of(runs: Iterable[Sequence[Pod]], position: Mapping[str, int], below: int) -> "LowerLoad":
        lower = (run for run in paced(runs, RUNS_AT_A_TIME) if run[0].shape.priority < below)
        by_node = PodsByNode(chain.from_iterable(lower), position)
        return LowerLoad(below, len(position), by_node.per_node(list(map(_room, by_node.shapes))))

    def copy(self) -> "LowerLoad":
        amounts = {name: each.copy() for name, each in self.amounts.items()}
        return LowerLoad(self.priority, self.nodes, amounts)

    def after(self, node_moves: Positions, nodes: int) -> "LowerLoad":
        amounts = {name: moved(each, node_moves, nodes) for name, each in self.amounts.items()}
        return LowerLoad(self.priority, nodes, amounts)

    def follow(self, pod: Pod, position: int, change: int) -> None:
        if pod.shape.priority < self.priority:
            for name, amount in _room(pod.shape).items():
                if name not in self.amounts:
                    self.amounts[name] = np.zeros(self.nodes, dtype=np.int64)
                self.amounts[name][position] += change * amount


def _room(shape: PodShape) -> Mapping[str, int]:
    return {**shape.requests, "pods": 1}
