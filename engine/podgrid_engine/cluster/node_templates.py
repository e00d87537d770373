"""Made-up nodes, and the `--nodes` syntax that describes them."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct, field

from podgrid_engine.admission.validation.names import LABEL_KEY
from podgrid_engine.cluster.ec2.instances import did_you_mean, ec2_types
from podgrid_engine.cluster.ec2.node_setup import NodeSetup
from podgrid_engine.model.labels import HOSTNAME, INSTANCE_TYPE, REGION, ZONE, Labels
from podgrid_engine.model.node import Node, Taint
from podgrid_engine.model.quantity import (
    QuantityError,
    format_amount,
    parse_quantity,
    to_amount,
    to_amounts,
)
from podgrid_engine.support.errors import InputError

ROOMY = to_amounts({"cpu": 32, "memory": "128Gi", "ephemeral-storage": "500Gi", "pods": 110})
KUBELET_LABELS = {"kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
_MOST_NODES = 20_000
_NAME = r"[A-Za-z0-9](?:[\w.-]{0,61}[A-Za-z0-9])?"
_ITEM = re.compile(
    rf"(?P<resource>resource:)?(?P<key>(?:[a-z0-9.-]{{1,253}}/)?{_NAME})(?:=(?P<value>{_NAME}|))?"
    r"(?::(?P<effect>NoSchedule|PreferNoSchedule|NoExecute))?",
    re.ASCII,
)
# No label or taint looks like this: a word with a digit in it, and no "=" or ":".
_TYPE_NAME = re.compile(r"(?=.*[0-9])[A-Za-z][\w.-]*", re.ASCII)
_EXAMPLE = "3x2,cpu=8,memory=32Gi,disk=ssd,dedicated=db:NoSchedule"


class NodeTemplate(Struct):
    # How many nodes each zone has.
    counts: Sequence[int]
    allocatable: dict[str, int] = field(default_factory=lambda: dict(ROOMY))
    labels: dict[str, str] = {}
    taints: tuple[Taint, ...] = ()
    # Labels whose value differs from zone to zone, by the zone's index; and from node to node.
    zonal_labels: Mapping[str, Sequence[str]] = {}
    unique_labels: Sequence[str] = ()
    # Empty unless the nodes are of a real type.
    capacity: Mapping[str, int] = {}


def parse_node_group(text: str) -> NodeTemplate:
    shape, *items = (part.strip() for part in text.split(","))
    group = NodeTemplate(_counts(shape, text), allocatable={})
    types = list(filter(_TYPE_NAME.fullmatch, items))
    for item in (each for each in items if each and each not in types):
        found = _ITEM.fullmatch(item)
        is_whole = found and (found["value"] is not None or found["effect"])
        if not found or not is_whole or not LABEL_KEY.allows(found["key"]):
            raise InputError(f"--nodes {text}: {item!r} is no size, label or taint. Try {_EXAMPLE}")
        key, value = found["key"], found["value"] or ""
        if found["effect"]:
            group.taints += (Taint(key, value, found["effect"]),)
        elif found["resource"] or key in ROOMY:
            try:
                group.allocatable[key] = to_amount(key, parse_quantity(value))
            except QuantityError as error:
                raise InputError(f"--nodes {text}: {error}") from None
        else:
            group.labels[key] = value
    if model := _real_type(types, group, text):
        group.labels = {**model.labels, **group.labels}
        group.capacity = {
            **model.capacity,
            **{k: max(v, model.capacity.get(k, 0)) for k, v in group.allocatable.items()},
        }
    group.allocatable = {**(model.allocatable if model else ROOMY), **group.allocatable}
    return group


def _real_type(names: Sequence[str], group: NodeTemplate, text: str) -> Node | None:
    """A node of the type that the group names, by itself or in a label with no size beside it."""
    if not names:
        name = group.labels.get(INSTANCE_TYPE)
        is_sized = group.allocatable.keys() & {"cpu", "memory"}
        type_ = ec2_types().get(name) if name and not is_sized else None
        return NodeSetup().node(type_) if type_ else None
    if len(names) > 1:
        raise InputError(f"--nodes {text}: give one instance type, and --nodes again for another")
    if (type_ := ec2_types().get(names[0].lower())) is None:
        advice = did_you_mean(names[0]) or " For other machines, give sizes: 3x2,cpu=8,memory=32Gi"
        raise InputError(f"--nodes {text}: podgrid knows no AWS instance type {names[0]}.{advice}")
    for name, whole in (("cpu", type_.cores * 1000), ("memory", type_.memory_mib * 2**20)):
        if group.allocatable.get(name, 0) > whole:
            has = f"{format_amount(name, whole)} {name}"
            raise InputError(f"--nodes {text}: {type_.name} has only {has}")
    return NodeSetup().node(type_)


def _counts(shape: str, text: str) -> list[int]:
    if found := re.fullmatch(r"([0-9]{1,5})\s*[xX×]\s*([0-9]{1,5})", shape):
        counts = [int(found[2])] * int(found[1])
    elif re.fullmatch(r"[0-9]{1,5}(\s*\+\s*[0-9]{1,5})+", shape):
        counts = [int(count) for count in re.findall("[0-9]+", shape)]
    else:
        raise InputError(f"--nodes {text}: start with ZONESxNODES (3x2) or a count a zone (2+2+1)")
    if not 0 < sum(counts) <= _MOST_NODES:
        raise InputError(f"--nodes {text}: give between 1 and {_MOST_NODES:,} nodes")
    return counts


def zone_letters(index: int) -> str:
    """a, b, … z, aa, ab, …"""
    rest, last = divmod(index, 26)
    return (zone_letters(rest - 1) if rest else "") + chr(ord("a") + last)


def make_nodes(groups: Iterable[NodeTemplate]) -> list[Node]:
    groups = list(groups)
    if sum(sum(group.counts) for group in groups) > _MOST_NODES:
        raise InputError(f"--nodes: give at most {_MOST_NODES:,} nodes in all")
    nodes = []
    made: Counter[int] = Counter()
    for group in groups:
        for zone, count in enumerate(group.counts):
            for _ in range(count):
                made[zone] += 1
                name = f"node-{zone_letters(zone)}{made[zone]}"
                labels = _labels(group, zone, name)
                nodes.append(
                    Node(
                        name=name,
                        labels=labels,
                        allocatable=group.allocatable,
                        capacity=group.capacity,
                        taints=group.taints,
                    )
                )
    return nodes


def _labels(group: NodeTemplate, zone: int, name: str) -> Labels:
    return {
        HOSTNAME: name,
        ZONE: f"zone-{zone_letters(zone)}",
        REGION: "region-1",
        **KUBELET_LABELS,
        **{key: values[zone] for key, values in group.zonal_labels.items()},
        **dict.fromkeys(group.unique_labels, name),
        **group.labels,
    }
