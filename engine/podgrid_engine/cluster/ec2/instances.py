"""What each of AWS's instance types has, and the labels that Karpenter gives its nodes.

scripts/generate_instance_table.py derives the table from the data of moto and of Karpenter's AWS
provider, which are both under the Apache License 2.0.
"""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from functools import cache
from pathlib import Path

import msgspec

from podgrid_engine.model.labels import ARCHITECTURE, INSTANCE_TYPE, Labels

TABLE = Path(__file__).with_name("instances.jsonl")
# The API groups of the two kinds of NodeClass. Each is also the prefix of its nodes' labels.
KARPENTER_AWS, AUTO_MODE = "karpenter.k8s.aws", "eks.amazonaws.com"
_LABEL_NAMES = """
    category generation family size capability-flex cpu cpu-manufacturer
    cpu-sustained-clock-speed-mhz memory hypervisor encryption-in-transit-supported local-nvme
    network-bandwidth ebs-bandwidth gpu-name gpu-manufacturer gpu-count gpu-memory
    accelerator-name accelerator-manufacturer accelerator-count
"""
# The type alone decides whether a node has each of these labels, and with which value.
TYPE_LABELS = frozenset(
    [INSTANCE_TYPE, ARCHITECTURE]
    + [
        f"{prefix}/instance-{name}"
        for prefix in (KARPENTER_AWS, AUTO_MODE)
        for name in _LABEL_NAMES.split()
    ]
)
_CATEGORY_AND_GENERATION = re.compile(r"([a-z]+)(?:-[0-9]+tb)?([0-9]+)")


class Accelerator(msgspec.Struct, frozen=True, array_like=True):
    name: str
    maker: str
    count: int
    memory_mib: int = 0
    neuron_cores: int = 0


class Ec2Type(msgspec.Struct, frozen=True, array_like=True, cache_hash=True):
    """One line of the table. A figure that AWS does not give is 0."""

    name: str
    cores: int
    memory_mib: int
    architecture: str
    cpu_maker: str
    cpu_mhz: int
    # Empty for bare metal.
    hypervisor: str
    capacity_types: tuple[str, ...]
    # How many network interfaces each network card takes, and how many addresses each interface.
    interfaces: tuple[int, ...]
    addresses: int
    # A pod with a security group of its own takes one.
    branch_interfaces: int
    efa_interfaces: int
    network_mbps: int
    ebs_mbps: int
    # The instance store, which is the machine's own disks.
    store_gb: int
    has_nvme: bool
    has_ena: bool
    encrypts_in_transit: bool
    nests_virtualization: bool
    gpu: Accelerator | None
    accelerator: Accelerator | None

    @property
    def family(self) -> str:
        return self.name.partition(".")[0]

    @property
    def size(self) -> str:
        return self.name.partition(".")[2]

    @property
    def generation(self) -> int:
        found = _CATEGORY_AND_GENERATION.match(self.name)
        return int(found[2]) if found else 0

    def labels(self, prefix: str) -> dict[str, str]:
        """With no prefix, only the labels that the type's nodes have without Karpenter."""
        return dict(_labels(self, prefix))

    def facts(self) -> dict[str, str | int | None]:
        """By the end of a label's key. The type lacks a label whose fact is None."""
        found = _CATEGORY_AND_GENERATION.match(self.name)
        facts: dict[str, str | int | None] = {
            "category": found[1] if found else None,
            "generation": found[2] if found else None,
            "family": self.family,
            "size": self.size,
            "capability-flex": "true" if "-flex" in self.family else "false",
            "cpu": self.cores,
            "cpu-manufacturer": self.cpu_maker,
            "cpu-sustained-clock-speed-mhz": self.cpu_mhz,
            "memory": self.memory_mib,
            "hypervisor": self.hypervisor,
            "encryption-in-transit-supported": "true" if self.encrypts_in_transit else "false",
            "local-nvme": self.store_gb if self.has_nvme else None,
            "network-bandwidth": self.network_mbps or None,
            "ebs-bandwidth": self.ebs_mbps or None,
        }
        for kind, device in (("gpu", self.gpu), ("accelerator", self.accelerator)):
            if device:
                facts[f"{kind}-name"] = device.name
                facts[f"{kind}-manufacturer"] = device.maker
                facts[f"{kind}-count"] = device.count
                facts[f"{kind}-memory"] = device.memory_mib or None
        return facts


@cache
def _labels(type_: Ec2Type, prefix: str) -> Labels:
    labels = {INSTANCE_TYPE: type_.name, ARCHITECTURE: type_.architecture}
    if prefix:
        keys, facts = _label_keys(prefix), type_.facts().items()
        labels |= {keys[name]: str(fact) for name, fact in facts if fact is not None}
    return labels


@cache
def _label_keys(prefix: str) -> dict[str, str]:
    return {name: f"{prefix}/instance-{name}" for name in _LABEL_NAMES.split()}


@cache
def ec2_types() -> Mapping[str, Ec2Type]:
    """The types by name. The table is read on the first call."""
    rows = msgspec.json.Decoder(Ec2Type).decode_lines(TABLE.read_bytes())
    return {each.name: each for each in rows}


def did_you_mean(name: str) -> str:
    """A question that offers the type with the nearest name, or nothing if none is near."""
    near = get_close_matches(name.lower(), ec2_types(), 1, 0.7)
    return f" Did you mean {near[0]}?" if near else ""
