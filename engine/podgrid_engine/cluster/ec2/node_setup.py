"""The node that an instance type becomes, worked out as Karpenter's AWS provider does it."""

import math
from collections.abc import Mapping

from msgspec import Struct

from podgrid_engine.cluster.ec2.instances import KARPENTER_AWS, Ec2Type
from podgrid_engine.model.api import Api
from podgrid_engine.model.labels import OPERATING_SYSTEM
from podgrid_engine.model.node import Node

MI, GI = 2**20, 2**30
STORAGE = "ephemeral-storage"
WINDOWS_BUILD = "node.kubernetes.io/windows-build"
WINDOWS_BUILDS = {
    "windows2019": "10.0.17763",
    "windows2022": "10.0.20348",
    "windows2025": "10.0.26100",
}
# The share of the memory that Karpenter expects the hypervisor and the kernel to keep.
_VM_OVERHEAD = 0.075
_GRAVITON_OVERHEAD_MIB = 64
# From which millicore to which, and the share of those that the kubelet reserves.
_RESERVED_CPU = ((0, 1000, 0.06), (1000, 2000, 0.01), (2000, 4000, 0.005), (4000, 2**31, 0.0025))
_GPU_RESOURCES = {"nvidia": "nvidia.com/gpu", "amd": "amd.com/gpu", "habana": "habana.ai/gaudi"}
_KUBELET_MAX_PODS = 110

# Pairs of a resource and its amount, which unlike a mapping can be hashed.
Amounts = tuple[tuple[str, int], ...]


class NetworkInterface(Api, frozen=True):
    network_card_index: int = 0
    device_index: int = 0
    interface_type: str = "interface"


class NodeSetup(Struct, frozen=True):
    """What a NodeClass says about its nodes. The defaults are those of an EC2NodeClass."""

    label_prefix: str = KARPENTER_AWS
    # In lower case, as in an alias.
    ami_family: str = "al2023"
    # The size of the volume that holds ephemeral storage.
    volume_size: int = 20 * GI
    # An instance store takes the volume's place if it is larger than this. None if it never does.
    store_above: int | None = None
    max_pods: int | None = None
    pods_per_core: int = 0
    # A limit that applies after the others.
    pod_ceiling: int | None = None
    kube_reserved: Amounts = ()
    system_reserved: Amounts = ()
    # The hard eviction thresholds, as amounts or as percentages of the capacity.
    eviction_amounts: Amounts = ()
    eviction_percentages: tuple[tuple[str, float], ...] = ()
    interfaces: tuple[NetworkInterface, ...] = ()
    needs_nitro: bool = False
    needs_nesting: bool = False

    @property
    def is_windows(self) -> bool:
        return self.ami_family in WINDOWS_BUILDS

    def suits(self, type_: Ec2Type) -> bool:
        """Whether the type can run this image with these settings."""
        cards = dict(enumerate(type_.interfaces))
        return not (
            (self.is_windows and type_.architecture != "amd64")
            or (self.needs_nitro and type_.hypervisor != "nitro")
            or (self.needs_nesting and not type_.nests_virtualization)
            or (self.interfaces and not type_.has_ena)
            or any(e.device_index >= cards.get(e.network_card_index, 0) for e in self.interfaces)
            or len(self._efa_only) > type_.efa_interfaces
        )

    def node(self, type_: Ec2Type, seen_memory: int | None = None) -> Node:
        """A node without a name. Karpenter trusts the memory that it has seen on such a node."""
        capacity = self._capacity(type_)
        overhead = self._overhead(type_, capacity)
        if seen_memory:
            capacity["memory"] = seen_memory
        labels = type_.labels(self.label_prefix)
        labels[OPERATING_SYSTEM] = "windows" if self.is_windows else "linux"
        if self.is_windows:
            labels[WINDOWS_BUILD] = WINDOWS_BUILDS[self.ami_family]
        allocatable = {k: max(0, amount - overhead.get(k, 0)) for k, amount in capacity.items()}
        return Node(name="", labels=labels, allocatable=allocatable, capacity=capacity)

    @property
    def _efa_only(self) -> list[NetworkInterface]:
        return [each for each in self.interfaces if each.interface_type == "efa-only"]

    def _capacity(self, type_: Ec2Type) -> dict[str, int]:
        memory_mib = type_.memory_mib - _GRAVITON_OVERHEAD_MIB * (type_.architecture == "arm64")
        store = type_.store_gb * 10**9
        uses_store = self.store_above is not None and store > self.store_above
        extended = {
            "vpc.amazonaws.com/pod-eni": type_.branch_interfaces,
            "vpc.amazonaws.com/efa": (
                len(self._efa_only) if self.interfaces else type_.efa_interfaces
            ),
            "vpc.amazonaws.com/PrivateIPv4Address": (type_.addresses - 1) * self.is_windows,
        }
        if type_.gpu and type_.gpu.maker in _GPU_RESOURCES:
            extended[_GPU_RESOURCES[type_.gpu.maker]] = type_.gpu.count
        if type_.accelerator and type_.accelerator.neuron_cores:
            extended["aws.amazon.com/neuron"] = type_.accelerator.count
            extended["aws.amazon.com/neuroncore"] = type_.accelerator.neuron_cores
        return {
            "cpu": type_.cores * 1000,
            "memory": (memory_mib - math.ceil(memory_mib * _VM_OVERHEAD)) * MI,
            STORAGE: store if uses_store else self.volume_size,
            "pods": self._pods(type_),
            **{name: amount for name, amount in extended.items() if amount},
        }

    def pods_with_addresses(self, type_: Ec2Type) -> int:
        """Each interface keeps one address for itself, and two pods use the host's network."""
        usable = type_.interfaces[0] - sum(each.network_card_index == 0 for each in self._efa_only)
        return usable * (type_.addresses - 1) + 2 if usable > 0 else 0

    def _pods(self, type_: Ec2Type) -> int:
        pods = self.max_pods
        if pods is None:
            pods = _KUBELET_MAX_PODS if self.is_windows else self.pods_with_addresses(type_)
        if self.pods_per_core and self.ami_family != "bottlerocket":
            pods = min(pods, self.pods_per_core * type_.cores)
        return min(pods, self.pod_ceiling or pods)

    def _overhead(self, type_: Ec2Type, capacity: Mapping[str, int]) -> dict[str, int]:
        # Amazon Linux reserves memory for as many pods as there are addresses, whatever maxPods is.
        follows_max_pods = self.is_windows or self.ami_family == "bottlerocket"
        pods = capacity["pods"] if follows_max_pods else self.pods_with_addresses(type_)
        cpu = capacity["cpu"]
        reserved = {
            "cpu": sum(int((min(cpu, b) - a) * share) for a, b, share in _RESERVED_CPU if cpu > a),
            "memory": (255 + 11 * pods) * MI,
            STORAGE: GI,
            **dict(self.kube_reserved),
        }
        percentages = {STORAGE: 10.0, **dict(self.eviction_percentages)}
        evicting = {
            "memory": 100 * MI,
            **{name: math.ceil(capacity[name] / 100 * part) for name, part in percentages.items()},
            **dict(self.eviction_amounts),
        }
        system = dict(self.system_reserved)
        return {k: amount + system.get(k, 0) + evicting.get(k, 0) for k, amount in reserved.items()}
