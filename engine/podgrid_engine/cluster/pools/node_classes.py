"""Reads the NodeClasses of Karpenter on AWS and of EKS Auto Mode."""

import re
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from podgrid_engine.cluster.ec2.instances import AUTO_MODE, KARPENTER_AWS
from podgrid_engine.cluster.ec2.node_setup import (
    GI,
    STORAGE,
    WINDOWS_BUILDS,
    NetworkInterface,
    NodeSetup,
)
from podgrid_engine.cluster.pools.reading import amounts
from podgrid_engine.cluster.validated_objects import ValidatedObjects
from podgrid_engine.model.api import Api, Condition, decode
from podgrid_engine.model.document import Document, ObjectKey
from podgrid_engine.model.edits import Change
from podgrid_engine.model.paths import FieldPath
from podgrid_engine.model.quantity import Quantity
from podgrid_engine.model.refusal import invalid
from podgrid_engine.model.selectors import Requirement, Selector
from podgrid_engine.support.text import listed

CLASS_KINDS = {KARPENTER_AWS: "EC2NodeClass", AUTO_MODE: "NodeClass"}
# For each family of images, the device that holds ephemeral storage, and its size in Gi.
_STORAGE_DEVICES = {
    "al2": ("/dev/xvda", 20),
    "al2023": ("/dev/xvda", 20),
    "bottlerocket": ("/dev/xvdb", 20),
    **dict.fromkeys(WINDOWS_BUILDS, ("/dev/sda1", 50)),
    "custom": ("", 20),
}
_EVICTION_SIGNALS = {"memory.available": "memory", "nodefs.available": STORAGE}
_RESERVABLE = ("cpu", "memory", STORAGE, "pid")
_AUTO_MODE_DISK = 80 * GI


class ClassReference(Api, frozen=True):
    group: str = ""
    kind: str = ""
    name: str = ""


class _Kubelet(Api, frozen=True):
    max_pods: int | None = None
    pods_per_core: int = 0
    kube_reserved: dict[str, Quantity] = {}
    system_reserved: dict[str, Quantity] = {}
    eviction_hard: dict[str, Quantity] = {}


class _Ebs(Api, frozen=True):
    volume_size: Quantity | None = None


class _BlockDevice(Api, frozen=True):
    device_name: str = ""
    root_volume: bool = False
    ebs: _Ebs = _Ebs()


class _ImageTerm(Api, frozen=True):
    alias: str = ""


class _CpuOptions(Api, frozen=True):
    nested_virtualization: str = ""


class _AutoModeDisk(Api, frozen=True):
    size: Quantity | None = None


class _NodeClassSpec(Api, frozen=True):
    ami_family: str = ""
    ami_selector_terms: tuple[_ImageTerm, ...] = ()
    kubelet: _Kubelet = _Kubelet()
    block_device_mappings: tuple[_BlockDevice, ...] = ()
    instance_store_policy: str = ""
    network_interfaces: tuple[NetworkInterface, ...] = ()
    connection_tracking: dict[str, Any] | None = None
    cpu_options: _CpuOptions = _CpuOptions()
    capacity_reservation_selector_terms: tuple[Any, ...] = ()
    ephemeral_storage: _AutoModeDisk = _AutoModeDisk()


class _Subnet(Api, frozen=True, rename={"zone_id": "zoneID"}):
    zone: str = ""
    zone_id: str = ""


class _ResolvedImage(Api, frozen=True):
    requirements: tuple[Requirement, ...] = ()


class _NodeClassStatus(Api, frozen=True):
    subnets: tuple[_Subnet, ...] = ()
    amis: tuple[_ResolvedImage, ...] = ()
    conditions: tuple[Condition, ...] = ()


class NodeDisk(Struct, frozen=True):
    """The volume that holds a node's ephemeral storage, and where its NodeClass sizes it."""

    node_class: ObjectKey
    size: int
    # The field that states the size, or else the place for a new entry of blockDeviceMappings.
    path: FieldPath
    # The name of the device, if it needs such an entry.
    unmapped_device: str = ""

    @property
    def field_name(self) -> str:
        return "ephemeralStorage size" if self.node_class.group == AUTO_MODE else "volumeSize"

    def resized(self, size: str) -> Change:
        if not self.unmapped_device:
            return Change(self.node_class, self.path, size)
        # An entry replaces Karpenter's default, which is an encrypted gp3 volume.
        volume = {"volumeSize": size, "volumeType": "gp3", "encrypted": True}
        entry = {"deviceName": self.unmapped_device, "ebs": volume}
        return Change(self.node_class, self.path, entry)


class NodeClass(Struct, frozen=True):
    reference: ClassReference
    # None if the input lacks the object.
    setup: NodeSetup | None = None
    # The zones of its subnets, each with its id or "". Only its status tells.
    zones: Mapping[str, str] = {}
    # For each of its images, what a type must have to run it. Only its status tells.
    images: tuple[Selector, ...] = ()
    may_have_reservations: bool = True
    is_ready: bool = True
    disk: NodeDisk | None = None


def default_setup(group: str) -> NodeSetup:
    return _auto_mode(_AUTO_MODE_DISK) if group == AUTO_MODE else NodeSetup()


class NodeClasses:
    """The NodeClasses of the input. One that cannot be read is refused."""

    def __init__(self, validated: ValidatedObjects) -> None:
        self._classes = {
            each.reference: each
            for group, kind in CLASS_KINDS.items()
            for _, each in validated.read(group, kind, _read)
        }

    def named(self, reference: ClassReference) -> NodeClass:
        # Before Karpenter 1.0, a reference needed only the name.
        if not reference.group and reference.kind in ("", CLASS_KINDS[KARPENTER_AWS]):
            whole = ClassReference(KARPENTER_AWS, CLASS_KINDS[KARPENTER_AWS], reference.name)
            reference = whole if reference.kind or whole in self._classes else reference
        return self._classes.get(reference) or NodeClass(reference)


def _read(document: Document) -> NodeClass:
    key, body = document.key, document.stored
    spec = decode(body.get("spec") or {}, _NodeClassSpec, ("spec",))
    status = decode(body.get("status") or {}, _NodeClassStatus, ("status",))
    if key.group == AUTO_MODE:
        size = _bytes(spec.ephemeral_storage.size, ("spec", "ephemeralStorage"), "size")
        disk = NodeDisk(key, size or _AUTO_MODE_DISK, ("spec", "ephemeralStorage", "size"))
        setup = _auto_mode(disk.size)
    else:
        disk = _ec2_disk(key, spec.block_device_mappings, _ami_family(spec))
        setup = _ec2_setup(spec, disk.size)
    return NodeClass(
        ClassReference(key.group, key.kind, key.name),
        setup,
        {each.zone: each.zone_id for each in status.subnets if each.zone},
        tuple(Selector(each.requirements) for each in status.amis),
        bool(spec.capacity_reservation_selector_terms),
        not any(each.type == "Ready" and each.status == "False" for each in status.conditions),
        disk if disk.path else None,
    )


def _auto_mode(volume_size: int) -> NodeSetup:
    """Auto Mode runs Bottlerocket, and uses an instance store that is larger than the volume."""
    return NodeSetup(
        AUTO_MODE, "bottlerocket", volume_size, store_above=volume_size, pod_ceiling=110
    )


def _ec2_setup(spec: _NodeClassSpec, volume_size: int) -> NodeSetup:
    kubelet, at = spec.kubelet, ("spec", "kubelet")
    for name, count in (("maxPods", kubelet.max_pods), ("podsPerCore", kubelet.pods_per_core)):
        if count is not None and not 0 <= count < 2**31:
            raise invalid((*at, name), "must be from 0 to 2147483647")
    if spec.instance_store_policy not in ("", "RAID0"):
        raise invalid(("spec", "instanceStorePolicy"), "must be RAID0")
    fixed, percentages = {}, {}
    for signal, resource in _EVICTION_SIGNALS.items():
        written = kubelet.eviction_hard.get(signal)
        if found := re.fullmatch(r"([0-9]{1,2}(\.[0-9]+)?|100(\.0+)?)%", str(written)):
            # The kubelet takes 100% to switch the threshold off.
            percentages[resource] = float(found[1]) % 100
        elif written is not None:
            fixed[resource] = _bytes(written, (*at, "evictionHard"), signal)
    return NodeSetup(
        ami_family=_ami_family(spec),
        volume_size=volume_size,
        store_above=0 if spec.instance_store_policy else None,
        max_pods=kubelet.max_pods,
        pods_per_core=kubelet.pods_per_core,
        kube_reserved=_reserved(kubelet.kube_reserved, (*at, "kubeReserved")),
        system_reserved=_reserved(kubelet.system_reserved, (*at, "systemReserved")),
        eviction_amounts=tuple(fixed.items()),
        eviction_percentages=tuple(percentages.items()),
        interfaces=spec.network_interfaces,
        needs_nitro=spec.connection_tracking is not None,
        needs_nesting=spec.cpu_options.nested_virtualization == "enabled",
    )


def _ami_family(spec: _NodeClassSpec) -> str:
    aliases = (each.alias.partition("@")[0] for each in spec.ami_selector_terms if each.alias)
    family = spec.ami_family.lower() or next(aliases, "custom")
    if family not in _STORAGE_DEVICES:
        at = ("spec", "amiFamily" if spec.ami_family else "amiSelectorTerms")
        raise invalid(at, f"the family must be one of {listed(_STORAGE_DEVICES, most=9)}")
    return family


def _ec2_disk(key: ObjectKey, devices: tuple[_BlockDevice, ...], family: str) -> NodeDisk:
    """The root volume counts, or else the family's usual device, or the last of a custom image.

    The path is empty for a custom image that maps no device, since only its maker knows the name.
    """
    usual, default = _STORAGE_DEVICES[family]
    home, places = ("spec", "blockDeviceMappings"), range(len(devices))
    sizes = [_bytes(devices[at].ebs.volume_size, (*home, at, "ebs"), "volumeSize") for at in places]
    candidates = [at for at in places if devices[at].root_volume]
    candidates += (
        [at for at in places if devices[at].device_name == usual] if usual else places[-1:]
    )
    if not candidates:
        return NodeDisk(key, default * GI, (*home, len(devices)) if usual else (), usual)
    at = next((each for each in candidates if sizes[each]), candidates[0])
    return NodeDisk(key, sizes[at] or default * GI, (*home, at, "ebs", "volumeSize"))


def _reserved(written: Mapping[str, Quantity], at: FieldPath) -> tuple[tuple[str, int], ...]:
    for name in written:
        if name not in _RESERVABLE:
            raise invalid((*at, name), f"must be one of {listed(_RESERVABLE, most=9)}")
    return tuple(each for each in amounts(written, at).items() if each[0] != "pid")


def _bytes(written: Quantity | None, at: FieldPath, name: str) -> int:
    """0 if nothing is written."""
    return 0 if written is None else amounts({name: written}, at)[name]
