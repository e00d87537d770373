"""The machines that a Karpenter NodePool can launch, and in which zones."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache
from itertools import chain

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.cluster.ec2.instances import (
    AUTO_MODE,
    KARPENTER_AWS,
    TYPE_LABELS,
    Ec2Type,
    did_you_mean,
    ec2_types,
)
from podgrid_engine.cluster.ec2.node_setup import GI, STORAGE, WINDOWS_BUILD, NodeSetup
from podgrid_engine.cluster.label_choice import is_about_size
from podgrid_engine.cluster.pools.instance_types import (
    CatalogType,
    InstanceType,
    ZoneLabels,
    ec2_shape,
    ladder,
    shapes_of,
)
from podgrid_engine.cluster.pools.node_classes import CLASS_KINDS, NodeClass, default_setup
from podgrid_engine.cluster.pools.pool import CAPACITY_TYPE, Offering
from podgrid_engine.model.labels import (
    ARCHITECTURE,
    INSTANCE_TYPE,
    OPERATING_SYSTEM,
    REGION,
    ZONE,
    ZONE_ID,
    Labels,
)
from podgrid_engine.model.node import Node
from podgrid_engine.model.selectors import Requirement, Selector
from podgrid_engine.support.text import listed

# What a cloud offers, in the order in which a node gets it if nothing decides.
_OFFERED = Selector(
    (
        Requirement(CAPACITY_TYPE, "In", ("spot", "on-demand", "reserved")),
        Requirement(ARCHITECTURE, "In", ("amd64", "arm64")),
        Requirement(OPERATING_SYSTEM, "In", ("linux", "windows")),
    )
)
# These take a reservation or an image of their own, so only a pool that names the key has them.
_UNUSUAL = {CAPACITY_TYPE: "reserved", OPERATING_SYSTEM: "windows"}
# The key under which the driver for EBS volumes repeats a node's zone.
_EBS_ZONE = {
    KARPENTER_AWS: "topology.ebs.csi.aws.com/zone",
    AUTO_MODE: "topology.ebs.csi.eks.amazonaws.com/zone",
}
_OTHER_LABELS = """
    instance-tenancy placement-group-id placement-group-partition capacity-reservation-id
    capacity-reservation-type capacity-reservation-interruptible
"""
_AWS_REGION = re.compile(r"[a-z]{2,4}(-[a-z]+)+-[0-9]+")


class Supply(Struct, frozen=True):
    offers: Sequence[Offering]
    # What the labels of its nodes satisfy, the pool's own requirements included.
    requirements: Selector
    assumptions: tuple[str, ...]
    # The resources whose amounts depend on a NodeClass that the input lacks.
    guessed_resources: frozenset[str] = frozenset()
    # These two are as in `Pool`.
    known_labels: frozenset[str] = frozenset()
    lists_every_type: bool = True


def stated_zones(node_class: NodeClass, requirements: Selector) -> list[str]:
    """The zones of a pool's subnets that it allows, or else those that it names."""
    zones = set(node_class.zones or _named(requirements, ZONE))
    return sorted(zone for zone in zones if _allows(requirements, zone))


def _allows(requirements: Selector, zone: str) -> bool:
    return all(each.admits(zone) for each in requirements.requirements if each.key == ZONE)


def supply_of(
    name: str,
    node_class: NodeClass,
    requirements: Selector,
    members: Sequence[Node],
    zone_labels: ZoneLabels,
    catalog: Sequence[CatalogType],
) -> Supply:
    """`members` are the nodes that the pool of this name has now."""
    zones, notes = stated_zones(node_class, requirements), []
    if not zones:
        zones = sorted(node_class.zones) or zone_labels.zones
        if zones and not node_class.zones:
            notes = [f"NodePool {name} names no zones; assuming {listed(zones)}."]
    keys = {each.key for each in requirements.requirements if each.operator == "In"}
    unusual = [key for key in _UNUSUAL if key not in keys]
    unusual += [CAPACITY_TYPE] * (not node_class.may_have_reservations)
    offered = _OFFERED & Selector(tuple(Requirement(k, "NotIn", (_UNUSUAL[k],)) for k in unusual))
    if group := _aws_group(node_class, requirements):
        aws = _AwsPool(name, group, node_class, requirements, members)
        shapes = aws.shapes(catalog)
        return Supply(
            zone_labels.offers(shapes, aws.zones(zones, zone_labels)),
            offered & aws.own_labels & requirements,
            (*notes, *aws.assumptions(shapes)),
            frozenset(() if node_class.setup else (STORAGE, "pods")),
            aws.known_labels,
        )
    shapes = [each.shape(None) for each in catalog] or shapes_of(members)
    if not catalog and not (shapes and any(map(is_about_size, keys))):
        shapes += ladder(node_class.reference.group)
    # Karpenter counts a type for minValues even in zones that the pool excludes.
    listed_zones = {zone for each in catalog for zone in each.zones}
    zones = sorted({*zones, *(each for each in listed_zones if not _allows(requirements, each))})
    offers = zone_labels.offers(shapes, {zone: zone_labels.labels(zone) for zone in zones})
    return Supply(offers, offered & requirements, tuple(notes), lists_every_type=bool(catalog))


def _named(requirements: Selector, key: str) -> list[str]:
    about = (e for e in requirements.requirements if e.key == key and e.operator == "In")
    return list(dict.fromkeys(value for each in about for value in each.values))


def _aws_group(node_class: NodeClass, requirements: Selector) -> str:
    """The group of the pool's NodeClass if it is on AWS. Without a group, its requirements tell."""
    if group := node_class.reference.group:
        return group if group in CLASS_KINDS else ""
    if any(each in ec2_types() for each in _named(requirements, INSTANCE_TYPE)):
        return KARPENTER_AWS
    prefixes = (each.key.partition("/")[0] for each in requirements.requirements)
    return next((each for each in prefixes if each in CLASS_KINDS), "")


class _AwsPool:
    def __init__(
        self,
        name: str,
        group: str,
        node_class: NodeClass,
        requirements: Selector,
        members: Sequence[Node],
    ) -> None:
        self._name, self._group, self._class = name, group, node_class
        self._requirements = requirements
        # One node of each type, and that with the least memory, as Karpenter remembers them.
        self._models: dict[str, Node] = {}
        for node in members:
            if name := node.instance_type:
                model = self._models.setdefault(name, node)
                if node.capacity.get("memory", 0) < model.capacity.get("memory", 0):
                    self._models[name] = node
        self._setup = node_class.setup or self._inferred_setup()

    def _inferred_setup(self) -> NodeSetup:
        """Without its NodeClass, the pool's requirements and nodes say what they can."""
        setup = default_setup(self._group)
        if _named(self._requirements, OPERATING_SYSTEM) == ["windows"]:
            setup = replace(setup, ami_family="windows2022", volume_size=50 * GI)
        for name, node in self._models.items():
            if type_ := ec2_types().get(name):
                if not type_.store_gb and STORAGE in node.size:
                    setup = replace(setup, volume_size=node.size[STORAGE])
                if node.size.get("pods", 0) not in (0, setup.node(type_).size["pods"]):
                    setup = replace(setup, max_pods=node.size["pods"])
        return setup

    @property
    def own_labels(self) -> Selector:
        """The labels that its nodes have whatever their type is."""
        labels = {"eks.amazonaws.com/compute-type": "auto"} if self._group == AUTO_MODE else {}
        if name := self._class.reference.name:
            labels[f"{self._group}/{CLASS_KINDS[self._group].lower()}"] = name
        tenancy = Requirement(f"{self._group}/instance-tenancy", "In", ("default", "dedicated"))
        return Selector.of(labels) & Selector((tenancy,))

    @property
    def known_labels(self) -> frozenset[str]:
        """The provider's labels that a pod may ask for, whether or not any node would have them."""
        others = (f"{self._group}/{name}" for name in _OTHER_LABELS.split())
        of_types = (key for key in TYPE_LABELS if key.startswith(self._group))
        return frozenset([*of_types, *others, ZONE_ID, WINDOWS_BUILD])

    def shapes(self, catalog: Sequence[CatalogType]) -> list[InstanceType]:
        about_types = Selector(
            tuple(each for each in self._requirements.requirements if each.key in TYPE_LABELS)
        )
        known = _allowed_shapes(self._setup, about_types, self._class.images)
        # Prices for other pools' types do not take this pool's types away.
        if any(each.amounts or each.name in known for each in catalog):
            usable = (each for each in catalog if each.amounts or each.name in known)
            return [each.shape(self._setup, self._seen(each.name)) for each in usable]
        # Of equal types, one that the pool has launched before comes first.
        shapes = {
            name: ec2_shape(ec2_types()[name], self._setup, self._seen(name))
            for name in self._models
            if name in known
        }
        newer = (node for name, node in self._models.items() if name not in ec2_types())
        others = (shape for name, shape in known.items() if name not in shapes)
        return [*shapes.values(), *shapes_of(newer), *others]

    def _seen(self, name: str) -> Node | None:
        """The type's node as corrected by one that exists. None if the pool has none."""
        model, type_ = self._models.get(name), ec2_types().get(name)
        if model is None or type_ is None:
            return None
        node = self._setup.node(type_, model.capacity.get("memory"))
        if self._class.setup:
            return node
        return Node(name="", labels=node.labels, allocatable=model.allocatable, capacity=model.size)

    def zones(self, zones: Sequence[str], zone_labels: ZoneLabels) -> dict[str, Labels]:
        """The labels of each zone. Where others have an id, a zone without one is given one."""
        labels = {zone: dict(zone_labels.labels(zone, [_EBS_ZONE[self._group]])) for zone in zones}
        ids = {zone: self._class.zones.get(zone) or labels[zone].get(ZONE_ID) for zone in zones}
        taken = {*self._class.zones.values(), *ids.values(), *zone_labels.zone_ids}
        wanted = _named(self._requirements, ZONE_ID)
        spare = (each for each in wanted if each not in taken)
        for zone, own in labels.items():
            if wanted or any(taken):
                own[ZONE_ID] = ids[zone] or next(chain(spare, [f"{zone}-id"]))
            if region := _AWS_REGION.match(zone):
                own.setdefault(REGION, region[0])
        return dict(labels)

    def assumptions(self, shapes: Sequence[InstanceType]) -> Iterator[str]:
        pool = f"NodePool {self._name}"
        if len(shapes) > 1 and all(each.offer.price is None for each in shapes):
            yield (
                f"Without prices, {pool} is assumed to launch the smallest ordinary type that fits."
                " Karpenter launches the cheapest; give prices in an InstanceCatalog."
            )
        if not self._class.setup and not all(each.is_stated for each in shapes):
            basis = "the settings of its nodes" if self._models else "the default kubelet and disk"
            yield f"The input lacks the {CLASS_KINDS[self._group]} of {pool}; assuming {basis}."
        offered = {each.offer.node.instance_type for each in shapes}
        for name in _named(self._requirements, INSTANCE_TYPE):
            if name not in offered and name not in ec2_types():
                yield (
                    f"{pool} names the type {name}, which podgrid knows only if an InstanceCatalog"
                    f" gives its capacity.{did_you_mean(name)}"
                )


@lru_cache(maxsize=64)
def _allowed_shapes(
    setup: NodeSetup, about_types: Selector, images: tuple[Selector, ...]
) -> Mapping[str, InstanceType]:
    """By name, with the more usual of two equal types first."""
    shapes = {
        type_.name: _shape_under(setup, type_)
        for type_, labels in _sold_types(setup.label_prefix)
        if about_types.matches(labels) and setup.suits(type_)
    }
    return {
        name: shape
        for name, shape in shapes.items()
        if not images or any(each.matches(shape.offer.node.labels) for each in images)
    }


@lru_cache(maxsize=16_384)
def _shape_under(setup: NodeSetup, type_: Ec2Type) -> InstanceType:
    """Pools that have the same settings share their shapes."""
    return ec2_shape(type_, setup)


@cache
def _sold_types(label_prefix: str) -> list[tuple[Ec2Type, Labels]]:
    """Each with the labels that follow from its type alone."""
    return [
        (each, each.labels(label_prefix))
        for each in sorted(ec2_types().values(), key=_usual_first)
        if each.capacity_types and not (label_prefix == AUTO_MODE and _is_tiny(each))
    ]


def _is_tiny(type_: Ec2Type) -> bool:
    return type_.cores == 1 or type_.size in ("nano", "micro", "small")


def _usual_first(type_: Ec2Type) -> tuple[bool, int, bool]:
    """Every image runs on amd64, and every region has the sixth generation."""
    return type_.architecture != "amd64", abs(type_.generation - 6), type_.cpu_maker != "intel"
