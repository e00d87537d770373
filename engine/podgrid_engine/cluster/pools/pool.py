"""A source of new nodes: a Karpenter NodePool, or a node group of the cluster autoscaler."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import compress

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from podgrid_engine.cluster.ec2.instances import TYPE_LABELS
from podgrid_engine.cluster.label_choice import labels_satisfying, standing_in
from podgrid_engine.cluster.pools.disruption_rules import DisruptionRules
from podgrid_engine.cluster.pools.node_classes import NodeDisk
from podgrid_engine.model.document import Document
from podgrid_engine.model.labels import HOSTNAME, INSTANCE_TYPE, REGION
from podgrid_engine.model.node import Node, Taint
from podgrid_engine.model.selectors import Requirement, Selector
from podgrid_engine.scheduler.nodes import Mask, NodeTable, Numbers
from podgrid_engine.support.lazy import lazy

NODE_POOL, NODE_GROUP = "NodePool", "node group"
# In `limits`, the number of nodes.
NODES = "nodes"
CAPACITY_TYPE = "karpenter.sh/capacity-type"
# The kubelet sets both names.
BETA_LABELS = {f"beta.{key}": key for key in ("kubernetes.io/arch", "kubernetes.io/os")}
_PROVIDERS = ("karpenter.k8s.aws/", "karpenter.azure.com/sku-", "eks.amazonaws.com/instance-")
_MOST_REMEMBERED = 4096
# A node of a real type that is to show where DaemonSets run gets this much cpu, if it can.
_TYPICAL_CPU = 16_000


def describes_machine(key: str) -> bool:
    """Whether the label follows from the instance type."""
    return key == INSTANCE_TYPE or key in BETA_LABELS.values() or key.startswith(_PROVIDERS)


class Offering(Struct, frozen=True):
    """One instance shape in one zone."""

    # Without a name, and without the labels that are still to be chosen.
    node: Node
    # Completes "assuming …", as in "the shapes of its nodes".
    origin: str
    # Made up, so that it may stand for any instance type. Used only if no other offer will do.
    generic: bool = False
    # An hour's price, which only the user's InstanceCatalog gives.
    price: float | None = None
    # From AWS's table, so that a label which it lacks is one that the type does not have.
    exact: bool = False
    # Bare metal, or with an accelerator. Karpenter on AWS launches one only if it has no other.
    exotic: bool = False
    # What stands for its price if it has none. By default, a core weighs as much as 8Gi.
    weight: float | None = None

    @property
    def cost(self) -> tuple[bool, bool, float]:
        """A sort key. Offerings without a price come after those with one."""
        if self.price is not None:
            return self.exotic, False, self.price
        if self.weight is not None:
            return self.exotic, True, self.weight
        size = self.node.size
        return self.exotic, True, size.get("cpu", 0) / 1000 + size.get("memory", 0) / 2**33


class Pool(Struct, frozen=True, eq=False, kw_only=True, dict=True):
    kind: str
    name: str
    # None if it was inferred from node labels.
    document: Document | None
    members: Selector
    offers: Sequence[Offering]
    # What a new node's labels must satisfy. A key that an offer lacks can be given any such value.
    requirements: Selector = field(default_factory=Selector)
    taints: tuple[Taint, ...] = ()
    limits: Mapping[str, int] = {}
    min_size: int = 0
    # The resources whose amounts depend on a NodeClass that the input lacks.
    guessed_resources: frozenset[str] = frozenset()
    # What its nodes rest on besides their shape.
    assumptions: tuple[str, ...] = ()
    # The rest is for Karpenter. What the NodePool itself demands, without what the cloud offers.
    written: Selector = field(default_factory=Selector)
    # For a label: how many of its values the instance types of each NodeClaim must span.
    min_values: Mapping[str, int] = {}
    # Taints that a new node has until an agent on it has started.
    startup_taints: tuple[Taint, ...] = ()
    # The number of its nodes, if it does not grow for pods.
    replicas: int | None = None
    disruption: DisruptionRules = field(default_factory=DisruptionRules)
    # The provider's well-known labels, which a pod may ask for though the pool does not name them.
    known_labels: frozenset[str] = frozenset()
    # Whether the offers are all that the cloud has (a catalog or AWS's table), and not a guess.
    lists_every_type: bool = False
    # None unless the input has its NodeClass.
    disk: NodeDisk | None = None

    @property
    def title(self) -> str:
        return f"{self.kind} {self.name}"

    @lazy
    def table(self) -> NodeTable:
        """The offers in their order, so that a mask over it picks some of them."""
        nodes = (each.node for each in self.offers)
        return NodeTable(replace(node, name=f"{at:07}") for at, node in enumerate(nodes))

    @lazy
    def generic(self) -> Mask:
        return np.array([each.generic for each in self.offers], dtype=bool)

    @lazy
    def _exact(self) -> Mask:
        return np.array([each.exact for each in self.offers], dtype=bool)

    @lazy
    def ranks(self) -> Numbers:
        """Each offer's place in the order of cost. Offers of equal cost share one."""
        costs = [each.cost for each in self.offers]
        places = {cost: place for place, cost in enumerate(sorted(set(costs)))}
        return np.array([places[cost] for cost in costs], dtype=np.int64)

    def cheapest(self, options: Mask) -> list[Offering]:
        """Of the options that cost least, the first in each zone."""
        least = options & (self.ranks == self.ranks[options].min())
        offers = (self.offers[at] for at in np.flatnonzero(least).tolist())
        by_zone: dict[str, Offering] = {}
        for each in offers:
            by_zone.setdefault(each.node.zone, each)
        return list(by_zone.values())

    @lazy
    def fitting(self) -> Callable[[Selector], Mask]:
        """The offers that can become a node with such labels."""
        return lru_cache(_MOST_REMEMBERED)(self._fitting)

    def _fitting(self, wanted: Selector) -> Mask:
        mask = self.table.all
        for key, about in self._by_key(wanted).items():
            fits = self.table.selected_by(Selector(tuple(about)))
            if labels_satisfying(about) is not None:
                fits = fits | self._open(key)
            mask = mask & fits
        return mask

    def _by_key(self, wanted: Selector) -> dict[str, list[Requirement]]:
        grouped: dict[str, list[Requirement]] = {}
        for each in (self.requirements & wanted).requirements:
            grouped.setdefault(each.key, []).append(each)
        return grouped

    def _open(self, key: str) -> Mask:
        """The offers whose value for a label is still to be chosen."""
        unlabelled = ~self.table.topology(key).present
        if key in TYPE_LABELS:
            unlabelled = unlabelled & ~self._exact
        if any(each.key == key for each in self.requirements.requirements):
            return unlabelled
        if key == REGION:
            return unlabelled & (self.generic | self._exact)
        if describes_machine(key):
            return unlabelled & self.generic
        return self.table.none

    def values(self, key: str, options: Mask, wanted: Selector) -> list[str]:
        """The values that a label can have on a node made from these offers."""
        return list(self._known_values(key, options.tobytes(), wanted))

    @lazy
    def _known_values(self) -> Callable[[str, bytes, Selector], list[str]]:
        return lru_cache(_MOST_REMEMBERED)(self._values)

    def _values(self, key: str, mask: bytes, wanted: Selector) -> list[str]:
        topology, options = self.table.topology(key), np.frombuffer(mask, bool)
        codes = np.flatnonzero(np.bincount(topology.codes[options & topology.present])).tolist()
        found = [topology.values[code] for code in codes]
        if (options & self._open(key)).any():
            about = self._by_key(wanted).get(key, [])
            named = (value for each in about if each.operator == "In" for value in each.values)
            found += [value for value in named if all(each.admits(value) for each in about)]
        return list(dict.fromkeys(found))

    def usage(self, nodes: NodeTable) -> Counter[str]:
        """What its nodes count towards each limit, and their number."""
        members = nodes.where(nodes.selected_by(self.members))
        sizes = [node.size for node in members] if self.limits.keys() - {NODES} else []
        usage = Counter({name: sum(each.get(name, 0) for each in sizes) for name in self.limits})
        usage[NODES] = len(members)
        return usage

    @lazy
    def charges(self) -> Mapping[str, np.ndarray]:
        """What each offer would count towards each limit."""
        sizes = [{**each.node.size, NODES: 1} for each in self.offers]
        return {name: np.array([each.get(name, 0) for each in sizes]) for name in self.limits}

    def launch(self, offer: Offering, wanted: Selector, name: str, cause: str) -> Node:
        labels = dict(offer.node.labels)
        for key, about in self._by_key(wanted).items():
            if key in labels or (offer.exact and key in TYPE_LABELS):
                continue
            chosen = labels_satisfying(about) or {}
            labels |= standing_in(chosen) if offer.generic else chosen
        labels |= {beta: labels[key] for beta, key in BETA_LABELS.items() if key in labels}
        return replace(
            offer.node,
            name=name,
            labels={**labels, HOSTNAME: name},
            taints=self.taints,
            planned=True,
            planned_for=cause,
            price=offer.price,
        )

    def typical_nodes(self, needs: Sequence[Selector]) -> list[Node]:
        """A node in each zone, for each need that it can meet, all under its own name."""
        nodes: list[Node] = []
        for need in (*needs, Selector()):
            if not any(need.matches(each.labels) for each in nodes):
                offers = self._typical(self.fitting(need))
                launched = (self.launch(each, need, self.name, "") for each in offers)
                nodes += (replace(each, planned=False) for each in launched)
        return nodes

    def _typical(self, options: Mask) -> Iterable[Offering]:
        """The cheapest real types of a fair size. Other shapes are at their largest."""
        real = options & self._exact & (self.table.allocatable("cpu") >= _TYPICAL_CPU * 0.9)
        if real.any():
            return self.cheapest(real)
        by_size = sorted(compress(self.offers, options), key=lambda e: e.node.size.get("cpu", 0))
        return {each.node.zone: each for each in by_size}.values()

    def zones(self) -> Iterable[str]:
        """The zones in which it would launch a node for a pod."""
        return self._zones if self.replicas is None else ()

    @lazy
    def _zones(self) -> frozenset[str]:
        usable = self.table.where(self.fitting(Selector()))
        return frozenset(node.zone for node in usable) - {""}
