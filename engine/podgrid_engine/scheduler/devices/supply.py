"""The devices that the slices offer, by pool and by node. Nothing here depends on their use."""

import importlib
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.model.devices import Attribute, Device, DeviceObjects, ResourceSlice
from podgrid_engine.model.labels import INSTANCE_TYPE
from podgrid_engine.model.node import Node, Taint
from podgrid_engine.model.quantity import parse_quantity
from podgrid_engine.model.selectors import NodeSelector
from podgrid_engine.scheduler.nodes import NodeTable
from podgrid_engine.support.lazy import lazy
from podgrid_engine.support.memo import memo

# A driver, and one of its pools.
PoolId = tuple[str, str]
# The name of a counter set, and of a counter in it.
CounterId = tuple[str, str]

_NAMED_FIELD = re.compile(
    r"""\bdevice\.(?:attributes|capacity)\[["'][\w.-]+["']\]\.\??(\w+)\b(?!\s*\()"""
)
_DEVICE = re.compile(r"\bdevice\b(?!\.driver)")
_MOST_ANSWERS = 200_000
_answers: dict[Hashable, bool | str] = {}


class OfferedDevice(Struct, frozen=True, eq=False, dict=True):
    pool: PoolId
    spec: Device
    # Its own, and those that rules give it.
    taints: tuple[Taint, ...]
    # It is on the node with this name, else on those that the selector matches, else on all.
    node_name: str
    node_selector: NodeSelector | None

    def __str__(self) -> str:
        return "/".join((*self.pool, self.spec.name))

    @lazy
    def counters(self) -> Mapping[CounterId, Fraction]:
        return {
            (use.counter_set, name): parse_quantity(counter.value)
            for use in self.spec.consumes_counters
            for name, counter in use.counters.items()
        }

    def attribute(self, name: str) -> Attribute | None:
        """An attribute without a domain is in the driver's."""
        attributes = self.spec.attributes
        return attributes.get(name) or attributes.get(name.removeprefix(f"{self.pool[0]}/"))

    def matches(self, expression: str) -> bool | str:
        """Whether a selector holds, or else its error. It may raise NotImplementedError."""
        driver, device = self.pool[0], self.spec
        # Devices differ in their serial numbers, which few selectors read, so an answer is shared
        # by all the devices that agree on what the selector does read.
        names = _names_read(expression)
        read = (
            tuple(
                each for each in values.items() if names is None or each[0].split("/")[-1] in names
            )
            for values in (device.attributes, device.capacity)
        )
        key = (expression, driver, device.allow_multiple_allocations, *read)
        if (answer := _answers.get(key)) is None:
            if len(_answers) >= _MOST_ANSWERS:
                _answers.clear()
            cel = importlib.import_module("podgrid_engine.scheduler.devices.cel")
            answer = _answers[key] = cel.evaluate(expression, driver, device)
        return answer


@lru_cache(maxsize=1024)
def _names_read(expression: str) -> frozenset[str] | None:
    """The attributes and capacities that a selector reads. None unless it plainly names each."""
    names = _NAMED_FIELD.findall(expression)
    return frozenset(names) if len(names) == len(_DEVICE.findall(expression)) else None


class DevicePool(Struct, frozen=True, eq=False, dict=True):
    id: PoolId
    devices: Sequence[OfferedDevice]
    counters: Mapping[CounterId, Fraction]
    # Whether its driver has yet to publish some of its slices.
    is_incomplete: bool
    # What makes it invalid, if anything does.
    fault: str

    @lazy
    def by_name(self) -> Mapping[str, OfferedDevice]:
        return {each.spec.name: each for each in self.devices}


class NodeDevices(NamedTuple):
    """The devices that some nodes reach, by pool, in the order in which they are tried."""

    positions: list[int]
    pools: Mapping[DevicePool, Sequence[OfferedDevice]]
    # For the searches that were made among them.
    memory: dict[Hashable, Any]


class DeviceSupply:
    def __init__(self, objects: DeviceObjects) -> None:
        self.classes, self.described_nodes = objects.classes, objects.described_nodes
        self._taint_rules = objects.taint_rules
        slices: dict[PoolId, list[ResourceSlice]] = defaultdict(list)
        for each in objects.slices:
            slices[each.driver, each.pool.name].append(each)
        self.local: dict[str, list[tuple[DevicePool, OfferedDevice]]] = defaultdict(list)
        self.remote: dict[NodeSelector | None, list[tuple[DevicePool, OfferedDevice]]] = {}
        # The NoExecute taints of each device that has any, by its pool and its name.
        self.evicting: dict[tuple[PoolId, str], list[Taint]] = {}
        for pool in (self._pool(id_, members) for id_, members in slices.items()):
            for device in pool.devices:
                if taints := [each for each in device.taints if each.effect == "NoExecute"]:
                    self.evicting[pool.id, device.spec.name] = taints
                if device.node_name:
                    self.local[device.node_name].append((pool, device))
                else:
                    self.remote.setdefault(device.node_selector, []).append((pool, device))

    def _pool(self, id_: PoolId, slices: list[ResourceSlice]) -> DevicePool:
        newest = max(each.pool.generation for each in slices)
        slices = [each for each in slices if each.pool.generation == newest]
        devices = [device for each in slices for device in self._offered(id_, each)]
        counters = {
            (counter_set.name, name): parse_quantity(counter.value)
            for each in slices
            for counter_set in each.shared_counters
            for name, counter in counter_set.counters.items()
        }
        names = Counter(each.spec.name for each in devices)
        faults = [f"duplicate device name {name}" for name, times in names.items() if times > 1]
        faults += (
            f"counter {name} not found in counter set {counter_set}"
            for each in devices
            for counter_set, name in each.counters.keys() - counters.keys()
        )
        is_incomplete = len(slices) != slices[0].pool.resource_slice_count
        return DevicePool(id_, devices, counters, is_incomplete, faults[0] if faults else "")

    def _offered(self, id_: PoolId, resource_slice: ResourceSlice) -> Iterator[OfferedDevice]:
        for device in resource_slice.devices:
            place = device if resource_slice.per_device_node_selection else resource_slice
            ruled = (rule.taint for rule in self._taint_rules if rule.selects(*id_, device.name))
            taints = tuple(each for each in (*device.taints, *ruled) if each.repels)
            yield OfferedDevice(id_, device, taints, place.node_name, place.node_selector)

    def copied(self, model: str, node: str) -> Iterator[tuple[DevicePool, OfferedDevice]]:
        """The devices of the node `model`, as a new node of its kind would publish them."""
        originals: dict[DevicePool, list[OfferedDevice]] = defaultdict(list)
        for pool, device in self.local.get(model, ()):
            originals[pool].append(device)
        for pool, devices in originals.items():
            id_ = (pool.id[0], node if pool.id[1] == model else f"{node}/{pool.id[1]}")
            copies = [
                OfferedDevice(id_, replace(each.spec, taints=()), (), node, None)
                for each in devices
            ]
            copy = DevicePool(id_, copies, pool.counters, is_incomplete=False, fault="")
            yield from ((copy, each) for each in copies)


_supplies: WeakKeyDictionary[DeviceObjects, DeviceSupply] = WeakKeyDictionary()


def supply_of(objects: DeviceObjects) -> DeviceSupply:
    return _supplies.get(objects) or _supplies.setdefault(objects, DeviceSupply(objects))


class DeviceLayout:
    """Which devices each node of one table reaches."""

    def __init__(self, nodes: NodeTable, supply: DeviceSupply) -> None:
        described = [node for node in nodes if node.name in supply.described_nodes]
        # Whether the slices say anything about these nodes.
        self.is_known = bool(described) or not supply.local
        # For each node that podgrid made up, the real node whose devices it is taken to have.
        # It is empty if no real node is of its kind, or if only some of those have devices.
        self.models: dict[str, str] = {}
        if supply.local and len(described) < len(nodes):
            by_kind: dict[Hashable, str] = {}
            for node in described:
                model = by_kind.setdefault(kind := _kind_of(node), node.name)
                if (model in supply.local) != (node.name in supply.local):
                    by_kind[kind] = ""
            self.models = {
                node.name: by_kind.get(_kind_of(node), "")
                for node in nodes
                if node.name not in supply.described_nodes
            }
        selectors = list(supply.remote)
        reached = np.array([nodes.matching(each) for each in selectors], dtype=bool)
        reached = reached.reshape(len(selectors), len(nodes)).T
        groups: dict[tuple[str, bytes], list[int]] = defaultdict(list)
        for position, name in enumerate(nodes.names):
            has_own = name in supply.local or self.models.get(name) in supply.local
            groups[name if has_own else "", reached[position].tobytes()].append(position)
        self.groups: list[NodeDevices] = []
        self.at: dict[int, NodeDevices] = {}
        for (name, _), positions in groups.items():
            own = supply.local.get(name) or supply.copied(self.models.get(name, ""), name)
            indexes = np.flatnonzero(reached[positions[0]]).tolist()
            shared = (each for index in indexes for each in supply.remote[selectors[index]])
            self.groups.append(NodeDevices(positions, _in_order([*own, *shared]), {}))
            self.at.update(dict.fromkeys(positions, self.groups[-1]))


def _kind_of(node: Node) -> Hashable:
    """Nodes of one instance type have the same devices. Without a type, the labels must tell."""
    if kind := node.labels.get(INSTANCE_TYPE):
        return kind
    labels = {key: text for key, text in node.labels.items() if not key.endswith(("name", "zone"))}
    return frozenset(labels.items()), frozenset(node.allocatable.items())


def _in_order(
    devices: Sequence[tuple[DevicePool, OfferedDevice]],
) -> dict[DevicePool, list[OfferedDevice]]:
    """Pools go by name, but those whose devices must first be attached come last."""
    reached = {device for _, device in devices}
    pools = sorted(
        {pool for pool, _ in devices},
        key=lambda pool: (any(each.spec.binding_conditions for each in pool.devices), pool.id),
    )
    return {pool: [each for each in pool.devices if each in reached] for pool in pools}


@memo
def layout_of(nodes: NodeTable, objects: DeviceObjects) -> DeviceLayout:
    return DeviceLayout(nodes, supply_of(objects))
