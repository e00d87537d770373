"""Claims, volumes, classes and the limits of CSI drivers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from operator import attrgetter
from sys import intern
from typing import Any

import msgspec

from podgrid_engine.model.api import Api, Metadata, decode, decode_stored
from podgrid_engine.model.document import Document
from podgrid_engine.model.labels import Labels
from podgrid_engine.model.paths import FieldPath, Json, as_mapping, value_at
from podgrid_engine.model.podspec import Resources
from podgrid_engine.model.quantity import Quantity, to_amounts
from podgrid_engine.model.selectors import (
    LabelSelector,
    NodeSelector,
    NodeSelectorTerm,
    Requirement,
    Selector,
)

NO_PROVISIONER = "kubernetes.io/no-provisioner"
_IN_TREE_DISKS = (
    *("aws_elastic_block_store", "azure_disk", "cinder", "gce_persistent_disk", "vsphere_volume"),
    *("fc", "iscsi"),
)
_in_tree_disks = attrgetter(*_IN_TREE_DISKS)
# The disks that two pods on a node may clash over, each with the field that names one.
_DISK_NAMES = {
    "awsElasticBlockStore": "volumeID",
    "gcePersistentDisk": "pdName",
    "iscsi": "iqn",
    "rbd": "image",
}
_BETA_CLASS = "volume.beta.kubernetes.io/storage-class"
_DEFAULT_CLASS = (
    "storageclass.kubernetes.io/is-default-class",
    "storageclass.beta.kubernetes.io/is-default-class",
)
_ANY_VOLUME = Selector()
# Thousands of claims and volumes have a few values between them.
_one_copy: Callable[[Any], Any] = lru_cache(maxsize=256)(lambda value: value)


class Claim(msgspec.Struct, frozen=True, kw_only=True):
    # None takes the default class; "" asks for no class.
    class_name: str | None = None
    size: int = 0
    access_modes: frozenset[str] = frozenset({"ReadWriteOnce"})
    volume_mode: str = "Filesystem"
    attributes_class: str = ""
    selector: Selector = Selector()
    volume_name: str = ""
    bound: bool = False
    selected_node: str = ""
    lost: bool = False
    terminating: bool = False
    admitted: bool = False
    # Its status says Pending, so a provisioner has had its chance.
    pending: bool = False
    # Not in the input: made from a template, or assumed to exist.
    implied: bool = False


class Volume(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    class_name: str = ""
    size: int = 0
    access_modes: frozenset[str] = frozenset()
    volume_mode: str = "Filesystem"
    attributes_class: str = ""
    labels: Labels = {}
    node_affinity: NodeSelector | None = None
    # The namespace and name of the claim that it is held for.
    claim: tuple[str, str] | None = None
    # Whether the input names that claim, so that it was not podgrid that matched the two.
    reserved: bool = False
    available: bool = True
    # Its claim was deleted. A new claim of the same name is another claim, and does not get it.
    released: bool = False
    driver: str = ""
    handle: str = ""
    # Whether it is a disk of a type that is built into Kubernetes, and has to be attached.
    in_tree_disk: bool = False
    # Not in the input, but what a provisioner would make.
    provisioned: bool = False
    # The provisioner chose its zone or node. It is taken to be where its first pod lands.
    place_unknown: bool = False


class StorageClass(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    provisioner: str = ""
    waits_for_pod: bool = True
    allowed_topologies: NodeSelector | None = None
    default: bool = False
    created: float = 0


class StorageCapacity(msgspec.Struct, frozen=True):
    class_name: str
    nodes: Selector | None
    largest_volume: int
    total: int


class ClaimUse(msgspec.Struct, frozen=True):
    """A pod's use of a claim."""

    name: str
    # What a controller creates if the claim does not exist.
    template: Claim | None = None
    # Made for this pod alone, and deleted with it.
    ephemeral: bool = False
    # The name of the pod's volume that a claim template stands for.
    volume: str = ""


class InlineDisk(msgspec.Struct, frozen=True):
    """A disk named in the pod itself. Two pods on a node can share one only if both just read."""

    identity: tuple[str, ...]
    read_only: bool

    def clashes_with(self, other: "InlineDisk") -> bool:
        return self.identity == other.identity and not (self.read_only and other.read_only)


class _CommonSpec(Api, frozen=True):
    access_modes: frozenset[str] = frozenset()
    storage_class_name: str | None = None
    volume_mode: str = "Filesystem"
    volume_attributes_class_name: str = ""


class _ClaimSpec(_CommonSpec, frozen=True):
    resources: Resources = msgspec.field(default_factory=Resources)
    selector: LabelSelector | None = None
    volume_name: str = ""


class _ClaimObject(Api, frozen=True):
    metadata: Metadata = Metadata()
    spec: _ClaimSpec = _ClaimSpec()
    status: Any = None


def read_claim(document: Document) -> Claim:
    return _claim(decode_stored(document, _ClaimObject))


def read_claim_template(template: Json, at: FieldPath = ()) -> Claim:
    return _claim(decode(as_mapping(template), _ClaimObject, at))


def _claim(written: _ClaimObject) -> Claim:
    metadata, spec = written.metadata, written.spec
    annotations, phase = metadata.annotations, as_mapping(written.status).get("phase")
    return Claim(
        class_name=annotations.get(_BETA_CLASS, spec.storage_class_name),
        size=to_amounts(spec.resources.requests).get("storage", 0),
        access_modes=_one_copy(spec.access_modes),
        volume_mode=intern(spec.volume_mode),
        attributes_class=spec.volume_attributes_class_name,
        selector=_ANY_VOLUME if spec.selector is None else spec.selector.compile(),
        volume_name=spec.volume_name,
        bound=bool(spec.volume_name) and "pv.kubernetes.io/bind-completed" in annotations,
        selected_node=annotations.get("volume.kubernetes.io/selected-node", ""),
        lost=phase == "Lost",
        terminating=metadata.deletion_timestamp is not None,
        admitted=bool(metadata.uid),
        pending=phase == "Pending",
    )


class _ClaimReference(Api, frozen=True):
    namespace: str = ""
    name: str = ""


class _VolumeAffinity(Api, frozen=True):
    required: NodeSelector | None = None


class _CsiSource(Api, frozen=True):
    driver: str = ""
    volume_handle: str = ""


class _VolumeSpec(_CommonSpec, frozen=True):
    capacity: dict[str, Quantity] = {}
    claim_ref: _ClaimReference | None = None
    node_affinity: _VolumeAffinity = _VolumeAffinity()
    csi: _CsiSource = _CsiSource()
    aws_elastic_block_store: Any = None
    azure_disk: Any = None
    cinder: Any = None
    gce_persistent_disk: Any = None
    vsphere_volume: Any = None
    fc: Any = None
    iscsi: Any = None


class _VolumeObject(Api, frozen=True):
    metadata: Metadata
    spec: _VolumeSpec = _VolumeSpec()
    status: Any = None


def read_volume(document: Document) -> Volume:
    written = decode_stored(document, _VolumeObject)
    metadata, spec = written.metadata, written.spec
    # The volume controller makes a new volume Available at once.
    phase = as_mapping(written.status).get("phase", "Available")
    return Volume(
        name=document.key.name,
        class_name=intern(metadata.annotations.get(_BETA_CLASS, spec.storage_class_name or "")),
        size=to_amounts(spec.capacity).get("storage", 0),
        access_modes=_one_copy(spec.access_modes),
        volume_mode=spec.volume_mode,
        attributes_class=spec.volume_attributes_class_name,
        labels=metadata.labels,
        node_affinity=_one_copy(spec.node_affinity.required),
        claim=(spec.claim_ref.namespace, spec.claim_ref.name) if spec.claim_ref else None,
        reserved=bool(spec.claim_ref),
        available=phase == "Available" and metadata.deletion_timestamp is None,
        released=bool(spec.claim_ref) and phase == "Released",
        driver=intern(spec.csi.driver),
        handle=spec.csi.volume_handle,
        in_tree_disk=_in_tree_disks(spec).count(None) < len(_IN_TREE_DISKS),
    )


class _Topology(Api, frozen=True):
    match_label_expressions: tuple[Requirement, ...] = ()


class _ClassObject(Api, frozen=True):
    metadata: Metadata
    provisioner: str = ""
    volume_binding_mode: str = "Immediate"
    allowed_topologies: tuple[_Topology, ...] = ()


def read_storage_class(document: Document) -> StorageClass:
    written = decode(document.stored, _ClassObject)
    terms = [NodeSelectorTerm(each.match_label_expressions) for each in written.allowed_topologies]
    created = written.metadata.creation_timestamp
    return StorageClass(
        name=document.key.name,
        provisioner=written.provisioner,
        waits_for_pod=written.volume_binding_mode == "WaitForFirstConsumer",
        allowed_topologies=NodeSelector(tuple(terms)) if terms else None,
        default=any(written.metadata.annotations.get(key) == "true" for key in _DEFAULT_CLASS),
        created=created.timestamp() if created else float("inf"),
    )


class _CapacityObject(Api, frozen=True):
    storage_class_name: str = ""
    node_topology: LabelSelector | None = None
    capacity: Quantity = 0
    maximum_volume_size: Quantity | None = None


def read_capacity(document: Document) -> StorageCapacity:
    written = decode(document.stored, _CapacityObject)
    largest = written.maximum_volume_size
    total = to_amounts({"storage": written.capacity})["storage"]
    return StorageCapacity(
        written.storage_class_name,
        written.node_topology.compile() if written.node_topology else None,
        total if largest is None else to_amounts({"storage": largest})["storage"],
        total,
    )


class _AttachLimit(Api, frozen=True):
    count: int | None = None


class NodeDriver(Api, frozen=True):
    """A CSI driver as one node reports it."""

    name: str = ""
    allocatable: _AttachLimit = _AttachLimit()
    topology_keys: tuple[str, ...] | None = None


def read_node_drivers(document: Document) -> Mapping[str, NodeDriver]:
    path = ("spec", "drivers")
    drivers = decode(value_at(document.stored, path, []), list[NodeDriver], path)
    return {driver.name: driver for driver in drivers}


def volume_images(volumes: Sequence[Json]) -> tuple[str, ...]:
    """The images that a pod mounts as volumes."""
    images = (each["image"] for each in volumes if "image" in each)
    return tuple(str(value_at(each, ("reference",), "")) for each in images if each is not None)


def claim_uses(pod_name: str, volumes: Sequence[Json]) -> Iterator[ClaimUse]:
    for volume in volumes:
        if name := value_at(volume, ("persistentVolumeClaim", "claimName")):
            yield ClaimUse(str(name))
        elif template := value_at(volume, ("ephemeral", "volumeClaimTemplate")):
            yield ClaimUse(
                f"{pod_name}-{volume.get('name')}", read_claim_template(template), ephemeral=True
            )


def uses_empty_dir(volumes: Sequence[Json]) -> bool:
    """A volume with no source is an emptyDir too."""
    return any("emptyDir" in volume or len(volume) == 1 for volume in volumes)


def inline_disks(volumes: Sequence[Json]) -> Iterator[InlineDisk]:
    for volume in volumes:
        for kind, source in volume.items():
            is_disk = kind in _DISK_NAMES and isinstance(source, dict)
            for identity in _disk_identities(kind, source) if is_disk else ():
                shareable = kind != "awsElasticBlockStore" and source.get("readOnly") is True
                yield InlineDisk((kind, *map(str, identity)), shareable)


def _disk_identities(kind: str, source: Json) -> list[tuple[Any, ...]]:
    if kind == "rbd":
        disk = (source.get("pool", "rbd"), source.get(_DISK_NAMES[kind]))
        return [(*disk, monitor) for monitor in source.get("monitors", ())]
    return [(source.get(_DISK_NAMES[kind]),)]
