"""The nodes as arrays. Whatever depends on the nodes alone is worked out once and remembered."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import (
    Collection,
    Hashable,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
    Set,
)
from itertools import chain, compress, count, repeat
from operator import attrgetter
from typing import Any, overload

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from podgrid_engine.model.chance import digest
from podgrid_engine.model.labels import BETA_REGION, BETA_ZONE, REGION, ZONE
from podgrid_engine.model.node import Node, Taint
from podgrid_engine.model.podspec import Toleration, tolerated
from podgrid_engine.model.selectors import NodeSelector, NodeSelectorTerm, Requirement, Selector
from podgrid_engine.model.shape import PodShape
from podgrid_engine.scheduler.columns import NODES_AT_A_TIME, Domains, NodeColumns, Topology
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
# Up to so many changed nodes, a table is worked out from the table before it.
_FEW_CHANGES = 32
_SAME_WHATEVER_THE_TAINTS = ("names", "position", "all", "none", "lasting_memory", "columns")


def moves(before: Mapping[str, int], after: Mapping[str, int]) -> Positions:
    """For each position in one table, that of the node with the same name in another, or -1."""
    return np.fromiter(map(after.get, before, repeat(-1)), np.intp, len(before))


def moved(numbers: Numbers, node_moves: Positions, length: int) -> Numbers:
    """The same nodes' numbers at their new positions, among `length` nodes. New nodes get zero."""
    # The extra entry takes the numbers of the nodes that are gone.
    result = np.zeros(length + 1, dtype=np.int64)
    result[node_moves] = numbers
    return result[:-1]


def _label_values(nodes: Sequence[Node], key: str) -> list[str | None]:
    return [node.labels.get(key) for node in nodes]


def _amounts(nodes: Sequence[Node], resource: str) -> Numbers:
    return np.fromiter([node.allocatable.get(resource, 0) for node in nodes], np.int64, len(nodes))


def _lots(nodes: Sequence[Node]) -> NDArray[np.uint64]:
    names = paced(map(attrgetter("name"), nodes), NODES_AT_A_TIME)
    return np.frombuffer(b"".join(map(digest, names)), ">u8").astype(np.uint64)


def _scan_groups(nodes: Sequence[Node]) -> list[str]:
    """The region and zone by which the scheduler files each node."""
    return [
        f"{labels[BETA_REGION] if BETA_REGION in labels else labels.get(REGION, '')}\0"
        f"{labels[BETA_ZONE] if BETA_ZONE in labels else labels.get(ZONE, '')}"
        for labels in paced(map(attrgetter("labels"), nodes), NODES_AT_A_TIME)
    ]


class NodeTable(Sequence[Node]):
    """Immutable, and sorted by name as the API lists nodes."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        ordered = sorted(nodes, key=attrgetter("name"))
        self._hold(ordered, list(map(attrgetter("name"), ordered)), NodeColumns(ordered))

    def _hold(self, nodes: list[Node], names: list[str], columns: NodeColumns) -> None:
        # Tables that differ only in taints share this list, and override a few positions of it.
        self._shared = nodes
        self._changed: dict[int, Node] = {}
        self.names, self.columns = names, columns
        self.position = dict(zip(self.names, count()))
        self.memory: dict[Hashable, Any] = {}
        # For results that no taint or cordon bears on. Tables that differ only in those share it.
        self.lasting_memory: dict[Hashable, Any] = {}
        self.all: Mask = np.ones(len(self.names), dtype=bool)
        self.none: Mask = ~self.all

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
        if not shortcuts.enabled or gone or not all(map(self._differs_only_in_taints, changed)):
            if shortcuts.enabled and len(changed) + len(gone) <= _FEW_CHANGES < len(self):
                return self._spliced({node.name: node for node in changed}, set(gone))
            latest = {node.name: node for node in (*self, *changed)}
            return NodeTable(latest[name] for name in latest.keys() - gone)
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
            table._carry_taints_over(self, news, slice(None))
        return table

    def retire(self, successor: "NodeTable") -> None:
        """Drop what can be worked out again. The events of an upgrade keep thousands of tables."""
        self.memory = {}
        for name in ("_nodes", "taints", "unschedulable", "_taint_holders"):
            vars(self).pop(name, None)
        if successor.position is not self.position:
            self.lasting_memory, self.columns = {}, NodeColumns(self._shared)
            for name in ("luck", "scan_order_twice"):
                vars(self).pop(name, None)

    def _spliced(self, changed: Mapping[str, Node], gone: Set[str]) -> "NodeTable":
        """Return the table after a few changes, without a look at any other node."""
        nodes, names = list(self._nodes), list(self.names)
        left = sorted(self.position[name] for name in {*changed, *gone} if name in self.position)
        for position in reversed(left):
            del nodes[position], names[position]
        news: dict[int, Node] = {}
        for name in sorted(changed.keys() - gone):
            position = bisect_left(names, name)
            names.insert(position, name)
            nodes.insert(position, news.setdefault(position, changed[name]))
        is_kept, origins = np.ones(len(nodes), dtype=bool), np.zeros(len(nodes), dtype=np.intp)
        is_kept[list(news)] = False
        origins[is_kept] = np.delete(np.arange(len(self)), left)
        table = NodeTable(())
        table._hold(nodes, names, self.columns.after(nodes, origins, list(news)))
        table._carry_taints_over(self, news, origins)
        return table

    def _carry_taints_over(
        self, earlier: "NodeTable", news: Mapping[int, Node], origins: Positions | slice
    ) -> None:
        """Its nodes are those that `earlier` has at `origins`, but for the `news`."""
        unschedulable = earlier.unschedulable[origins].copy()
        holders = {each: mask[origins] for each, mask in earlier._taint_holders.items()}
        for position, node in news.items():
            unschedulable[position] = node.unschedulable
            own = set(enumerate(node.taints))
            for ranked_taint in own.union(holders):
                mask = holders.get(ranked_taint, self.none)
                if mask[position] != (ranked_taint in own):
                    mask = holders[ranked_taint] = mask.copy()
                    mask[position] = ranked_taint in own
        holders = {each: mask for each, mask in holders.items() if np.count_nonzero(mask)}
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
        return self.columns.array(_lots)

    @property
    @memo(lasting=True)
    def scan_order(self) -> Positions:
        return self.scan_order_after(np.arange(len(self)))

    @lazy
    def scan_order_twice(self) -> Positions:
        """Twice over, so that a scan from anywhere is one slice of it."""
        return self._scan_order_twice()

    @memo(lasting=True)
    def _scan_order_twice(self) -> Positions:
        return np.tile(self.scan_order, 2)

    def scan_order_after(self, arrivals: Positions) -> Positions:
        """The scheduler looks at one node of each zone in turn, in the order that it met them."""
        groups = self.columns.topology(_scan_groups).codes[arrivals]
        by_group, sizes = groups.argsort(kind="stable"), np.bincount(groups)
        # For each entry of `by_group`, the index of the first one of its group.
        firsts = (sizes.cumsum() - sizes).repeat(sizes)
        rounds = np.arange(len(self)) - firsts
        turns: Positions = (rounds * len(self) + by_group[firsts]).argsort()
        return arrivals[by_group[turns]]

    @memo(lasting=True)
    def allocatable(self, resource: str) -> Numbers:
        return self.columns.array(_amounts, resource)

    @memo(lasting=True)
    def all_have(self, resource: str) -> bool:
        return bool((self.allocatable(resource) > 0).all())

    @memo(lasting=True)
    def topology(self, key: str) -> Topology:
        return self.columns.topology(_label_values, key)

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
