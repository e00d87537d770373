"""The shapes of new nodes: from a catalog, AWS's table, present nodes, or a made-up ladder."""

import math
import re
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.cluster.ec2.instances import Ec2Type, did_you_mean, ec2_types
from podgrid_engine.cluster.ec2.node_setup import NodeSetup
from podgrid_engine.cluster.node_templates import ROOMY
from podgrid_engine.cluster.pools.pool import CAPACITY_TYPE, Offering, describes_machine
from podgrid_engine.cluster.pools.reading import (
    StrictApi,
    amounts,
    check_labels,
    machine_amounts,
    own_spec,
)
from podgrid_engine.model.document import Document
from podgrid_engine.model.labels import (
    BETA_REGION,
    BETA_ZONE,
    INSTANCE_TYPE,
    REGION,
    ZONE,
    ZONE_ID,
    Labels,
)
from podgrid_engine.model.node import Node
from podgrid_engine.model.quantity import Quantity
from podgrid_engine.model.refusal import invalid
from podgrid_engine.scheduler.nodes import NodeTable
from podgrid_engine.support.lazy import lazy

_GI = 2**30
_LADDER_CORES = (2, 4, 8, 16, 32, 48, 64, 96)
_LADDER_GI_PER_CORE = (4, 8)
_LADDER = (
    f"generic shapes of {_LADDER_CORES[0]} to {_LADDER_CORES[-1]} cpu (an InstanceCatalog gives"
    " real ones)"
)
# Labels that state a machine's cores, and its memory in MiB.
_SIZE_LABELS = {
    "karpenter.azure.com": ("karpenter.azure.com/sku-cpu", "karpenter.azure.com/sku-memory"),
}
# AWS's compute, general-purpose and memory families of recent years, without extras such as disks.
_ORDINARY_FAMILY = re.compile(r"[cmr]([5-9]|[1-9][0-9])[agi]?")
# Without prices, any other family counts as this many times its size.
_SURCHARGE = 1.5
# And arm64 as this many, since nothing says that the images run on it.
_ARM_SURCHARGE = 1.25


class _CatalogEntry(StrictApi, frozen=True):
    name: str
    capacity: dict[str, Quantity] = {}
    allocatable: dict[str, Quantity] = {}
    labels: dict[str, str] = {}
    zones: tuple[str, ...] = ()
    price: float | None = None


class _InstanceCatalog(StrictApi, frozen=True):
    types: tuple[_CatalogEntry, ...]


class InstanceType(Struct, frozen=True, dict=True):
    """An offer that has no zone yet."""

    offer: Offering
    # Empty if every zone has it.
    zones: Sequence[str] = ()
    # Whether the user gave its size.
    is_stated: bool = False

    @lazy
    def _located(self) -> dict[Hashable, Offering]:
        """AWS's shapes outlive a build of the cluster, and there are thousands of these."""
        return {}

    def located(self, labels: frozenset[tuple[str, str]]) -> Offering:
        """The offer in the zone that has these labels."""
        if (offer := self._located.get(labels)) is None:
            node = self.offer.node
            node = replace(node, labels={**node.labels, **dict(sorted(labels))})
            offer = self._located[labels] = replace(self.offer, node=node)
        return offer


class CatalogType(Struct, frozen=True):
    """An entry of an InstanceCatalog. What it leaves out of an AWS type comes from the table."""

    name: str
    # Its capacity and what is allocatable of that. None if it gives neither.
    amounts: tuple[Mapping[str, int], Mapping[str, int]] | None
    labels: Labels
    zones: Sequence[str]
    price: float | None
    origin: str

    def shape(self, setup: NodeSetup | None, seen: Node | None = None) -> InstanceType:
        """`setup` is None outside a NodePool on AWS. `seen` is as for `ec2_shape`."""
        offer = Offering(Node(name="", labels={}, allocatable=ROOMY, capacity=ROOMY), "")
        if (setup or not self.amounts) and (type_ := ec2_types().get(self.name)):
            offer = ec2_shape(type_, setup or NodeSetup(label_prefix=""), seen).offer
        capacity, allocatable = self.amounts or ({}, {})
        node = Node(
            name="",
            labels={**offer.node.labels, **self.labels},
            allocatable={**offer.node.allocatable, **allocatable},
            capacity={**offer.node.capacity, **capacity},
        )
        offer = replace(offer, node=node, origin=self.origin, price=self.price)
        return InstanceType(offer, self.zones, is_stated=bool(self.amounts))


def read_catalog(document: Document) -> list[CatalogType]:
    listings = []
    for index, each in enumerate(own_spec(document, _InstanceCatalog).types):
        at = ("spec", "types", index)
        labels = {**each.labels, INSTANCE_TYPE: each.name}
        check_labels(labels, (*at, "labels"))
        if each.price is not None and not 0 <= each.price < math.inf:
            raise invalid((*at, "price"), "must be a number that is not negative")
        sizes = None
        if capacity := each.allocatable | each.capacity:
            machine_amounts(capacity, at)
            sizes = amounts(capacity, at), amounts(each.capacity | each.allocatable, at)
        elif each.name not in ec2_types():
            problem = f"needs capacity or allocatable, as AWS has no type {each.name}."
            raise invalid(at, (problem + did_you_mean(each.name)).removesuffix("."))
        origin = f"the types of InstanceCatalog {document.key.name}"
        listings.append(CatalogType(each.name, sizes, labels, each.zones, each.price, origin))
    return listings


def ec2_shape(type_: Ec2Type, setup: NodeSetup, seen: Node | None = None) -> InstanceType:
    """`seen` takes the place of the computed node, where a present one tells better."""
    node = seen or setup.node(type_)
    if setup.label_prefix and len(type_.capacity_types) == 1:
        node = replace(node, labels={**node.labels, CAPACITY_TYPE: type_.capacity_types[0]})
    size = type_.cores + type_.memory_mib / 8192
    size *= _ARM_SURCHARGE if type_.architecture == "arm64" else 1
    offer = Offering(
        node,
        "AWS's instance types",
        exact=True,
        exotic=bool(type_.gpu or type_.accelerator or "metal" in type_.size),
        weight=size if _ORDINARY_FAMILY.fullmatch(type_.family) else size * _SURCHARGE,
    )
    return InstanceType(offer)


def shapes_of(nodes: Iterable[Node]) -> list[InstanceType]:
    """One for each instance type among them."""
    shapes: dict[object, InstanceType] = {}
    for node in nodes:
        sort = node.labels.get(INSTANCE_TYPE) or tuple(sorted(node.allocatable.items()))
        if sort not in shapes:
            labels = {key: value for key, value in node.labels.items() if describes_machine(key)}
            model = Node(name="", labels=labels, allocatable=node.allocatable, capacity=node.size)
            shapes[sort] = InstanceType(Offering(model, "the shapes of its nodes"))
    return list(shapes.values())


def ladder(provider: str) -> Iterator[InstanceType]:
    """The kubelet keeps 100m and a tenth of the memory."""
    for cores in _LADDER_CORES:
        for memory in (cores * ratio * _GI for ratio in _LADDER_GI_PER_CORE):
            capacity = {"cpu": cores * 1000, "memory": memory, "ephemeral-storage": 100 * _GI}
            capacity["pods"] = 110
            kept = {"cpu": cores * 1000 - 100, "memory": memory * 9 // 10}
            sizes = (str(cores), str(memory // 2**20))
            labels = dict(zip(_SIZE_LABELS.get(provider, ()), sizes, strict=False))
            node = Node(name="", labels=labels, allocatable=capacity | kept, capacity=capacity)
            yield InstanceType(Offering(node, _LADDER, generic=True))


class ZoneLabels:
    """The cluster's zones, and the labels that go with each."""

    def __init__(self, nodes: NodeTable, other_zones: Mapping[str, Labels]) -> None:
        """`other_zones` may have no node. Each comes with the labels that are assumed for it."""
        self.nodes = nodes
        self._other_zones = other_zones

    @lazy
    def zones(self) -> list[str]:
        return sorted({*self.models, *self._other_zones})

    @lazy
    def models(self) -> Mapping[str, Node]:
        return {node.zone: node for node in self.nodes if node.zone}

    @lazy
    def _aliases(self) -> set[str]:
        """Storage drivers and clouds repeat the zone under keys of their own."""
        return {
            key
            for node in self.models.values()
            for key, value in node.labels.items()
            if value == node.zone and (key.startswith("topology.") or key in (ZONE, BETA_ZONE))
        }

    def labels(self, zone: str, aliases: Iterable[str] = ()) -> Labels:
        models = [self.models[zone]] if zone in self.models else list(self.models.values())
        labels = dict.fromkeys([*(self._aliases or [ZONE]), *aliases], zone)
        for key in (REGION, BETA_REGION, *([ZONE_ID] * (zone in self.models))):
            values = {node.labels.get(key, "") for node in models}
            if len(values) == 1 and "" not in values:
                labels[key] = values.pop()
        return {**self._other_zones.get(zone, {}), **labels}

    @lazy
    def zone_ids(self) -> set[str]:
        return {node.labels[ZONE_ID] for node in self.models.values() if ZONE_ID in node.labels}

    @staticmethod
    def offers(shapes: Sequence[InstanceType], zones: Mapping[str, Labels]) -> list[Offering]:
        """Each shape in each zone that has it. With no zones, the shapes as they are."""
        if not zones:
            return [shape.offer for shape in shapes]
        places = [(zone, frozenset(labels.items())) for zone, labels in zones.items()]
        return [
            shape.located(labels)
            for shape in shapes
            for zone, labels in places
            if zone in shape.zones or not shape.zones
        ]
