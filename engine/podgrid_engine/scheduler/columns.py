"""Arrays with an entry for each node. When nodes join or leave, only theirs are worked out."""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Mapping, Sequence, Set
from itertools import compress, count, repeat
from operator import attrgetter
from typing import Any, NamedTuple, cast

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from podgrid_engine.model.labels import ABSENT, EITHER
from podgrid_engine.model.node import Node
from podgrid_engine.support.interruption import paced
from podgrid_engine.support.lazy import lazy

_Mask = NDArray[np.bool_]
_Numbers = NDArray[np.int64]
_Positions = NDArray[np.intp]

NODES_AT_A_TIME = 500


class Topology:
    """How one label key divides the nodes into domains."""

    def __init__(self, values: list[str], codes: _Positions) -> None:
        """A node's code is the index of its value. Nodes without the label share the next one."""
        self.values, self.codes = values, codes
        self.present: _Mask = codes != len(values)
        self.complete = bool(self.present.all())
        self.one_node_each = self.complete and len(values) == len(codes)
        self._masks: dict[tuple[bool, ...], _Mask] = {}

    @staticmethod
    def of(labels: Sequence[str | None]) -> "Topology":
        """It takes each node's value of the label."""
        distinct: dict[Any, int] = dict.fromkeys(labels, 0)
        distinct.pop(None, None)
        values = sorted(distinct)
        distinct.update(zip(values, count()))
        codes = map(distinct.get, labels, repeat(len(values)))
        return Topology(values, np.fromiter(codes, np.intp, len(labels)))

    def after(self, origins: _Positions, labels: Mapping[int, str | None]) -> "Topology":
        """That of the nodes which were at `origins`, where those at some positions are new."""
        values, codes = list(self.values), self.codes[origins]
        for position, label in labels.items():
            code = len(values) if label is None else bisect_left(values, label)
            if label is not None and values[code : code + 1] != [label]:
                values.insert(code, label)
                codes += codes >= code
            codes[position] = code
        is_used = np.bincount(codes, minlength=len(values) + 1) > 0
        if not is_used[:-1].all():
            values, codes = list(compress(values, is_used.tolist())), is_used.cumsum()[codes] - 1
        return Topology(values, codes)

    @lazy
    def code_of(self) -> Mapping[str, int]:
        return dict(zip(self.values, count()))

    @lazy
    def alternatives(self) -> Mapping[int, Sequence[str | None]]:
        """By code, the values that a made-up node's label leaves open."""
        return {
            code: [None if each == ABSENT else each for each in value.split(EITHER)]
            for code, value in enumerate(self.values)
            if EITHER in value
        }

    def nodes_in(self, chosen: tuple[bool, ...]) -> _Mask:
        """The nodes of the chosen ones among a few domains, by code. Do not change the mask."""
        if chosen not in self._masks:
            self._masks[chosen] = np.array([*chosen, False]).take(self.codes)
        return self._masks[chosen]

    def totals(self, counts: _Numbers) -> _Numbers:
        """Sum per-node counts by code."""
        return np.bincount(self.codes, counts, len(self.values) + 1).astype(np.int64)

    def pooled(self, counts: _Numbers) -> _Numbers:
        """For each node, the sum over its domain; 0 if it lacks the label."""
        if self.one_node_each:
            return counts
        totals = self.totals(counts)
        totals[-1] = 0
        return totals.take(self.codes)


class Domains(Struct, frozen=True, eq=False, dict=True):
    """A topology, as far as some of the nodes that carry its label take part."""

    topology: Topology
    members: _Mask

    @lazy
    def codes(self) -> _Positions:
        """Of the domains that have a member."""
        return self.topology.totals(self.members.astype(np.int64)).nonzero()[0]

    @lazy
    def code_at(self) -> Sequence[int]:
        """By position; -1 for a node that is no member."""
        return np.where(self.members, self.topology.codes, -1).data

    def totals(self, counts: _Numbers) -> _Numbers:
        """Sum the members' counts by code. Most counts are zero, and are passed over."""
        held = (counts.astype(bool) & self.members).nonzero()[0]
        totals = np.zeros(len(self.topology.values) + 1, dtype=np.int64)
        np.add.at(totals, self.topology.codes[held], counts[held])
        return totals


class _Earlier(NamedTuple):
    """What was worked out for the nodes before a change."""

    known: Mapping[Hashable, Any]
    # Each node's position then. It has no meaning for those that are new or have changed.
    origins: _Positions
    # Those nodes, by position.
    fresh: Mapping[int, Node]


class NodeColumns:
    """Each function that it is given must look at one node at a time, and not at its taints."""

    def __init__(self, nodes: Sequence[Node], earlier: _Earlier | None = None) -> None:
        self._nodes, self._earlier = nodes, earlier
        self._known: dict[Hashable, Any] = {}

    def after(
        self, nodes: Sequence[Node], origins: _Positions, fresh: Sequence[int]
    ) -> "NodeColumns":
        """Those of the nodes which were at `origins`, where those at some positions are new."""
        return NodeColumns(nodes, _Earlier(self._known, origins, {at: nodes[at] for at in fresh}))

    def array(self, read: Callable[..., NDArray[Any]], *arguments: Hashable) -> NDArray[Any]:
        """Return `read(nodes, *arguments)`."""
        key, earlier = (read, *arguments), self._earlier
        if key not in self._known:
            if earlier and key in earlier.known:
                array = earlier.known[key][earlier.origins]
                array[list(earlier.fresh)] = read(list(earlier.fresh.values()), *arguments)
            else:
                array = read(self._nodes, *arguments)
            self._known.setdefault(key, array)
        return cast(NDArray[Any], self._known[key])

    def topology(self, read: Callable[..., Sequence[str | None]], *arguments: Hashable) -> Topology:
        """Return the topology of the values that `read(nodes, *arguments)` gives."""
        key, earlier = (read, *arguments), self._earlier
        if key not in self._known:
            if earlier and key in earlier.known:
                labels = read(list(earlier.fresh.values()), *arguments)
                fresh = dict(zip(earlier.fresh, labels, strict=True))
                topology = earlier.known[key].after(earlier.origins, fresh)
            else:
                topology = Topology.of(read(self._nodes, *arguments))
            self._known.setdefault(key, topology)
        return cast(Topology, self._known[key])

    def images(self) -> Set[str]:
        """The images that some node holds, or that one held which has left."""
        earlier = self._earlier
        if "images" not in self._known:
            images, nodes = set(), self._nodes
            if earlier and "images" in earlier.known:
                images, nodes = set(earlier.known["images"]), list(earlier.fresh.values())
            for held in paced(map(attrgetter("images"), nodes), NODES_AT_A_TIME):
                images.update(held)
            self._known["images"] = images
        return cast(Set[str], self._known["images"])
