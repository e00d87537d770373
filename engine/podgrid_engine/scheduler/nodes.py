"""The nodes as arrays. Whatever depends on the nodes alone is worked out once and remembered."""

import sys
from collections import Counter, defaultdict
from collections.abc import (
    Callable,
    Collection,
    Hashable,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
    Set,
)
from itertools import chain, compress, count, repeat, zip_longest
from operator import attrgetter
from typing import Any, NamedTuple, cast, overload

import numpy as np
from msgspec import Struct, structs
from numpy.typing import NDArray

from podgrid_engine.model.chance import digest
from podgrid_engine.model.labels import ABSENT, BETA_REGION, BETA_ZONE, EITHER, REGION, ZONE
from podgrid_engine.model.node import Node, Taint
from podgrid_engine.model.podspec import Toleration, tolerated
from podgrid_engine.model.selectors import NodeSelector, NodeSelectorTerm, Requirement, Selector
from podgrid_engine.model.shape import PodShape
from podgrid_engine.support import shortcuts
from podgrid_engine.support.interruption import paced
from podgrid_engine.support.lazy import lazy
from podgrid_engine.support.memo import memo

# One entry for each node, in the table's order.
Mask = NDArray[np.bool_]
Numbers = NDArray[np.int64]
# Some of the nodes, by position.
Positions = NDArray[np.intp]

_MOST_REMEMBERED = 8192
NODES_AT_A_TIME = 500
# Up to so many nodes, a table's taints are worked out from those of the table before it.
_FEW_CHANGES = 32
_SAME_WHATEVER_THE_TAINTS = (
    *("names", "position", "all", "none", "lasting_memory"),
    *("_columns", "_predecessor"),
)


def moves(before: Mapping[str, int], after: Mapping[str, int]) -> Positions:
    """For each position in one table, that of the node with the same name in another, or -1."""
    return np.fromiter(map(after.get, before, repeat(-1)), np.intp, len(before))


def moved(numbers: Numbers, node_moves: Positions, length: int) -> Numbers:
    """The same nodes' numbers at their new positions, among `length` nodes. New nodes get zero."""
    # The extra entry takes the numbers of the nodes that are gone.
    result = np.zeros(length + 1, dtype=np.int64)
    result[node_moves] = numbers
    return result[:-1]


class Topology:
    """How one label key divides the nodes into domains."""

    def __init__(self, labels: list[str | None]) -> None:
        """It takes each node's value of the label."""
        self._labels, distinct = labels, set(labels)
        self.complete = None not in distinct
        self.one_node_each = self.complete and len(distinct) == len(labels)

    @lazy
    def values(self) -> list[str]:
        return sorted([each for each in dict.fromkeys(self._labels) if each is not None])

    @lazy
    def code_of(self) -> dict[str, int]:
        return dict(zip(self.values, count()))

    @lazy
    def codes(self) -> Positions:
        """Nodes that lack the label share one extra code, the last."""
        code_of, missing = cast(dict[Any, int], self.code_of), repeat(len(self.values))
        return np.fromiter(map(code_of.get, self._labels, missing), np.intp, len(self._labels))

    @lazy
    def present(self) -> Mask:
        if self.complete:
            return np.ones(len(self._labels), dtype=bool)
        return cast(Mask, self.codes != len(self.values))

    @lazy
    def alternatives(self) -> Mapping[int, Sequence[str | None]]:
        """By code, the values that a made-up node's label leaves open."""
        return {
            code: [None if each == ABSENT else each for each in value.split(EITHER)]
            for code, value in enumerate(self.values)
            if EITHER in value
        }

    def totals(self, counts: Numbers) -> Numbers:
        """Sum per-node counts by code."""
        return np.bincount(self.codes, counts, len(self.values) + 1).astype(np.int64)

    def pooled(self, counts: Numbers) -> Numbers:
        """For each node, the sum over its domain; 0 if it lacks the label."""
        if self.one_node_each:
            return counts
        totals = self.totals(counts)
        totals[-1] = 0
        return totals.take(self.codes)


class Domains(Struct, frozen=True, eq=False, dict=True):
    """A topology, as far as some of the nodes that carry its label take part."""

    topology: Topology
    members: Mask

    @lazy
    def codes(self) -> Positions:
        """Of the domains that have a member."""
        return self.topology.totals(self.members.astype(np.int64)).nonzero()[0]

    @lazy
    def code_at(self) -> Sequence[int]:
        """By position; -1 for a node that is no member."""
        return np.where(self.members, self.topology.codes, -1).data

    def totals(self, counts: Numbers) -> Numbers:
        """Sum the members' counts by code. Most counts are zero, and are passed over."""
        held = (counts.astype(bool) & self.members).nonzero()[0]
        totals = np.zeros(len(self.topology.values) + 1, dtype=np.int64)
        np.add.at(totals, self.topology.codes[held], counts[held])
        return totals


class _Predecessor(NamedTuple):
    """What a table takes over from the one that it was made from."""

    columns: Mapping[Hashable, NDArray[Any]]
    # Each node's position in that table, which is of no meaning for the new or changed ones.
    origins: Positions
    fresh: list[int]


def _label_values(nodes: Sequence[Node], key: str) -> NDArray[Any]:
    return np.fromiter([node.labels.get(key) for node in nodes], object, len(nodes))


def _amounts(nodes: Sequence[Node], resource: str) -> Numbers:
    return np.fromiter([node.allocatable.get(resource, 0) for node in nodes], np.int64, len(nodes))


def _lots(nodes: Sequence[Node]) -> NDArray[np.uint64]:
    names = paced(map(attrgetter("name"), nodes), NODES_AT_A_TIME)
    return np.frombuffer(b"".join(map(digest, names)), ">u8").astype(np.uint64)


def _scan_groups(nodes: Sequence[Node]) -> NDArray[Any]:
    """The region and zone by which the scheduler files each node."""
    groups = [
        f"{labels[BETA_REGION] if BETA_REGION in labels else labels.get(REGION, '')}\0"
        f"{labels[BETA_ZONE] if BETA_ZONE in labels else labels.get(ZONE, '')}"
        for labels in paced(map(attrgetter("labels"), nodes), NODES_AT_A_TIME)
    ]
    return np.fromiter(map(sys.intern, groups), object, len(groups))


class NodeTable(Sequence[Node]):
    """Immutable, and sorted by name as the API lists nodes."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        # Tables that differ only in taints share this list, and override a few positions of it.
        self._shared = sorted(nodes, key=attrgetter("name"))
        self._changed: dict[int, Node] = {}
        self.names: list[str] = list(map(attrgetter("name"), self._shared))
        self.position = dict(zip(self.names, count()))
        self.memory: dict[Hashable, Any] = {}
        # For results that no taint or cordon bears on. Tables that differ only in those share it.
        self.lasting_memory: dict[Hashable, Any] = {}
        self.all: Mask = np.ones(len(self.names), dtype=bool)
        self.none: Mask = ~self.all
        # Arrays in which each entry depends on one node alone, and not on its taints.
        self._columns: dict[Hashable, NDArray[Any]] = {}
        self._predecessor: _Predecessor | None = None

    @overload
    def __getitem__(self, index: int) -> Node: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Node]: ...
    def __getitem__(self, index: int | slice) -> Node | Sequence[Node]:
        if isinstance(index, slice) or index < 0:
            return self._nodes[index]
        return self._changed.get(index) or self._shared[index]

    def __iter__(self) -> Iterator[Node]:
        return iter(self._nodes)

    def __len__(self) -> int:
        return len(self._shared)

    @lazy
    def _nodes(self) -> list[Node]:
        nodes = list(self._shared) if self._changed else self._shared
        for position, node in self._changed.items():
            nodes[position] = node
        return nodes

    def updated(self, changed: Sequence[Node], gone: Collection[str] = ()) -> "NodeTable":
        """The table with some nodes added or in place of their namesakes, and others gone."""
        if not shortcuts.enabled:
            latest = {node.name: node for node in (*self, *changed)}
            return NodeTable(node for name, node in latest.items() if name not in gone)
        if gone or not all(map(self._differs_only_in_taints, changed)):
            return self._successor({node.name: node for node in changed}, set(gone))
        table = NodeTable(())
        for name in _SAME_WHATEVER_THE_TAINTS:
            setattr(table, name, getattr(self, name))
        news = {self.position[node.name]: node for node in changed}
        table._shared, table._changed = self._shared, self._changed | news
        for position, node in news.items():
            if node == self._shared[position]:
                del table._changed[position]
        if len(table._changed) > _FEW_CHANGES:
            table._shared, table._changed = table._nodes, {}
        if len(news) <= _FEW_CHANGES:
            table._carry_taints_over(self, news)
        return table

    def _successor(self, changed: Mapping[str, Node], gone: Set[str]) -> "NodeTable":
        """Return a table that works its columns out only for the changed nodes."""
        is_kept = ~self.mask_of((*changed, *gone))
        joining = [node for name, node in changed.items() if name not in gone]
        table = NodeTable([*compress(self._nodes, is_kept.tolist()), *joining])
        fresh = [table.position[node.name] for node in joining]
        origins = np.zeros(len(table), dtype=np.intp)
        origins[~table.mask_of(changed)] = is_kept.nonzero()[0]
        table._predecessor = _Predecessor(self._columns, origins, fresh) if self else None
        return table

    def _column(self, read: Callable[..., NDArray[Any]], *arguments: Hashable) -> NDArray[Any]:
        key, before = (read, *arguments), self._predecessor
        if (column := self._columns.get(key)) is None:
            if before and key in before.columns:
                column = before.columns[key][before.origins]
                column[before.fresh] = read([self._shared[at] for at in before.fresh], *arguments)
            else:
                column = read(self._shared, *arguments)
            column = self._columns.setdefault(key, column)
        return column

    def _carry_taints_over(self, earlier: "NodeTable", news: Mapping[int, Node]) -> None:
        unschedulable, holders = earlier.unschedulable.copy(), dict(earlier._taint_holders)
        for position, node in news.items():
            unschedulable[position] = node.unschedulable
            for version, holds in ((earlier[position], False), (node, True)):
                for ranked_taint in enumerate(version.taints):
                    mask = holders[ranked_taint] = holders.get(ranked_taint, self.none).copy()
                    mask[position] = holds
        holders = {ranked_taint: mask for ranked_taint, mask in holders.items() if mask.any()}
        vars(self).update(unschedulable=unschedulable, _taint_holders=holders)

    def _differs_only_in_taints(self, node: Node) -> bool:
        old = self.named(node.name)
        return old is not None and node == structs.replace(
            old, taints=node.taints, unschedulable=node.unschedulable
        )

    def named(self, name: str | None) -> Node | None:
        index = self.position.get(name or "")
        return None if index is None else self[index]

    def where(self, mask: Mask) -> list[Node]:
        return [self[index] for index in np.flatnonzero(mask).tolist()]

    def names_where(self, mask: Mask) -> list[str]:
        return list(compress(self.position, mask.tolist()))

    def before_computing(self) -> None:
        """Keep what `memo` remembers here from growing without end."""
        for memory in (self.memory, self.lasting_memory):
            if len(memory) >= _MOST_REMEMBERED:
                memory.clear()

    def mask_of(self, names: Iterable[str]) -> Mask:
        mask = self.none.copy()
        mask[[self.position[name] for name in names if name in self.position]] = True
        return mask

    @property
    @memo(lasting=True)
    def label_keys(self) -> Mapping[str, int]:
        """Each key, with the number of nodes that carry it."""
        return Counter(chain.from_iterable(node.labels for node in paced(self, NODES_AT_A_TIME)))

    @property
    @memo(lasting=True)
    def planned(self) -> Mapping[str, str]:
        """Those that an autoscaler would add, each with the name of the pod that caused it."""
        return {node.name: node.planned_for for node in filter(attrgetter("planned"), self)}

    @lazy
    def unschedulable(self) -> Mask:
        return self.mask_of(node.name for node in filter(attrgetter("unschedulable"), self))

    @lazy
    def taints(self) -> Sequence[tuple[Taint, Mask]]:
        """Each taint with its nodes, ordered so that every node's own order is kept."""
        holders = self._taint_holders
        ranked = sorted(holders, key=lambda each: (each[0], holders[each].argmax()))
        return [(taint, holders[rank, taint]) for rank, taint in ranked]

    @lazy
    def _taint_holders(self) -> Mapping[tuple[int, Taint], Mask]:
        """By a taint's index among those of its node, and the taint."""
        holders: dict[tuple[int, Taint], list[str]] = defaultdict(list)
        for node in filter(attrgetter("taints"), self):
            for ranked_taint in enumerate(node.taints):
                holders[ranked_taint].append(node.name)
        return {ranked_taint: self.mask_of(names) for ranked_taint, names in holders.items()}

    @lazy
    def luck(self) -> NDArray[np.uint64]:
        return self._column(_lots)

    @property
    @memo(lasting=True)
    def scan_order(self) -> Positions:
        return self.scan_order_after(range(len(self)))

    def scan_order_after(self, arrivals: Sequence[int]) -> Positions:
        """The scheduler looks at one node of each zone in turn, in the order that it met them."""
        groups: dict[str, list[int]] = defaultdict(list)
        group_of = self._column(_scan_groups).tolist()
        for index in arrivals:
            groups[group_of[index]].append(index)
        rounds = chain.from_iterable(zip_longest(*groups.values(), fillvalue=-1))
        order = np.fromiter(rounds, np.intp)
        return order[order >= 0]

    @memo(lasting=True)
    def allocatable(self, resource: str) -> Numbers:
        return self._column(_amounts, resource)

    @memo(lasting=True)
    def all_have(self, resource: str) -> bool:
        return bool((self.allocatable(resource) > 0).all())

    @memo(lasting=True)
    def topology(self, key: str) -> Topology:
        return Topology(self._column(_label_values, key).tolist())

    @memo(lasting=True)
    def domains(self, key: str) -> Domains:
        topology = self.topology(key)
        return Domains(topology, topology.present)

    @memo(lasting=True)
    def satisfying(self, requirement: Requirement) -> Mask:
        topology = self.topology(requirement.key)
        admitted = np.zeros(len(topology.values) + 1, dtype=bool)
        if requirement.operator == "In":
            known = [value for value in requirement.values if value in topology.code_of]
            admitted[[topology.code_of[value] for value in known]] = True
        else:
            admitted[:] = [requirement.admits(value) for value in (*topology.values, None)]
        for code, values in topology.alternatives.items():
            admitted[code] = any(map(requirement.admits, values))
        return admitted.take(topology.codes)

    @memo(lasting=True)
    def selected_by(self, selector: Selector) -> Mask:
        mask = self.all
        for requirement in selector.requirements:
            mask = mask & self.satisfying(requirement)
        return mask

    def matching_term(self, term: NodeSelectorTerm) -> Mask:
        if not term.requirements:
            return self.none
        mask = self.selected_by(Selector(term.match_expressions))
        for field in term.match_fields:
            named = self.mask_of(field.values)
            mask = mask & (named if field.operator == "In" else ~named)
        return mask

    @memo(lasting=True)
    def matching(self, selector: NodeSelector | None) -> Mask:
        if selector is None:
            return self.all
        mask = self.none
        for term in selector.node_selector_terms:
            mask = mask | self.matching_term(term)
        return mask

    def wanted_by(self, shape: PodShape) -> Mask:
        """The nodes that pass a pod's nodeSelector and required node affinity."""
        return self.passing(shape.node_selector, shape.node_affinity)

    @memo(lasting=True)
    def passing(self, selector: Selector, affinity: NodeSelector | None) -> Mask:
        """It is remembered by the rules, since every edit makes a new shape that must be freed."""
        return self.selected_by(selector) & self.matching(affinity)

    @memo
    def untolerated(self, tolerations: tuple[Toleration, ...]) -> Sequence[tuple[Taint, Mask]]:
        return [(taint, mask) for taint, mask in self.taints if not tolerated(taint, tolerations)]

    @memo
    def tolerated_by(self, tolerations: tuple[Toleration, ...]) -> Mask:
        """The nodes with no NoSchedule or NoExecute taint beyond these tolerations."""
        mask = self.all
        for taint, tainted in self.untolerated(tolerations):
            if taint.repels:
                mask = mask & ~tainted
        return mask
