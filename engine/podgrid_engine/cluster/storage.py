"""Reads claims and volumes, and brings them to where the volume controller would leave them."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from msgspec.structs import replace

from podgrid_engine.cluster.validated_objects import ValidatedObjects
from podgrid_engine.model.paths import value_at
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.quantity import QuantityError
from podgrid_engine.model.refusal import RefusedError, invalid
from podgrid_engine.model.storage import (
    NO_PROVISIONER,
    StorageClass,
    read_capacity,
    read_claim,
    read_node_drivers,
    read_storage_class,
    read_volume,
)
from podgrid_engine.scheduler.nodes import NodeTable
from podgrid_engine.scheduler.provisioners import UNLISTED_VOLUMES, Attachments
from podgrid_engine.scheduler.storage import Storage

_GROUP = "storage.k8s.io"
STORAGE_KINDS = {
    *("PersistentVolumeClaim", "PersistentVolume", "StorageClass", "VolumeAttachment"),
    *("CSINode", "CSIDriver", "CSIStorageCapacity"),
}
_SIZE = ("spec", "resources", "requests", "storage")
_NO_EXPANSION = (
    "only dynamically provisioned pvc can be resized and the storageclass that provisions the pvc "
    "must support resize"
)


def read_storage(validated: ValidatedObjects, known_kinds: frozenset[str]) -> Storage:
    _refuse_expansions(validated)
    claims = validated.read("", "PersistentVolumeClaim", read_claim)
    drivers = validated.read(_GROUP, "CSINode", read_node_drivers)
    attached = defaultdict(list)
    for attachment in validated.documents.get((_GROUP, "VolumeAttachment"), ()):
        node = str(value_at(attachment.body, ("spec", "nodeName")))
        volume = value_at(attachment.body, ("spec", "source", "persistentVolumeName"))
        attached[node].append(str(volume))
    # Manifests alone add their classes to those of a cluster that podgrid has not seen.
    has_cluster = "Node" in known_kinds or any(
        each.admitted for each in validated.documents.get((_GROUP, "StorageClass"), ())
    )
    storage = Storage(
        claims={(each.key.namespace, each.key.name): claim for each, claim in claims},
        volumes={
            each.name: each for _, each in validated.read("", "PersistentVolume", read_volume)
        },
        classes={
            each.name: each
            for _, each in validated.read(_GROUP, "StorageClass", read_storage_class)
        },
        attaching=Attachments(
            {node.key.name: each for node, each in drivers},
            dict(attached),
            {
                driver.key.name: value_at(driver.body, ("spec", "attachRequired")) is not False
                for driver in validated.documents.get((_GROUP, "CSIDriver"), ())
            },
            _drivers_with("preventPodSchedulingIfMissing", validated),
        ),
        capacities=[
            each for _, each in validated.read(_GROUP, "CSIStorageCapacity", read_capacity)
        ],
        drivers_with_capacity=_drivers_with("storageCapacity", validated),
        assumes_claims="PersistentVolumeClaim" not in known_kinds,
        assumes_classes="StorageClass" not in known_kinds or not has_cluster,
        # Invented nodes could not reach such volumes.
        hand_made=_hand_made_classes(validated) if "Node" in known_kinds else {},
    )
    for key, claim in list(storage.claims.items()):
        if not claim.bound:
            storage.bind_without_pod(key)
    return storage


def _drivers_with(switch: str, validated: ValidatedObjects) -> frozenset[str]:
    drivers = validated.documents.get((_GROUP, "CSIDriver"), ())
    return frozenset(
        each.key.name for each in drivers if value_at(each.body, ("spec", switch)) is True
    )


def _hand_made_classes(validated: ValidatedObjects) -> dict[str, StorageClass | None]:
    """Nothing provisions for a class whose volumes are written by hand, as paths on some host.

    A local volume needs a class that waits for the pod. Other volumes need no class object.
    """
    classes: dict[str, StorageClass | None] = {}
    for each in validated.documents.get(("", "PersistentVolume"), ()):
        name = not each.admitted and value_at(each.body, ("spec", "storageClassName"))
        if not name or not isinstance(name, str):
            continue
        if value_at(each.body, ("spec", "nodeAffinity")) and "csi" not in each.body["spec"]:
            classes[name] = StorageClass(name=name, provisioner=NO_PROVISIONER)
        elif value_at(each.body, ("spec", "hostPath")):
            classes.setdefault(name, None)
    return classes


def _refuse_expansions(validated: ValidatedObjects) -> None:
    """A claim may grow only if its class allows it. One that the input lacks may do so."""
    fixed = {""} | {
        each.key.name
        for each in validated.documents.get((_GROUP, "StorageClass"), ())
        if not each.body.get("allowVolumeExpansion")
    }
    claims = validated.documents.get(("", "PersistentVolumeClaim"), [])
    for index, each in enumerate(claims):
        if each.baseline and each.admitted:
            with suppress(RefusedError, QuantityError):
                old, new = read_claim(each.baseline), read_claim(each)
                if new.size > old.size and (old.class_name or "") in fixed:
                    validated.refuse(each, invalid(_SIZE, _NO_EXPANSION))
                    claims[index] = each.baseline


def assume_volumes(storage: Storage) -> None:
    """For a cluster whose volumes were not listed, take it to have those that claims ask for."""
    storage.classes = {
        name: replace(each, provisioner=UNLISTED_VOLUMES)
        if each.provisioner == NO_PROVISIONER
        else each
        for name, each in storage.classes.items()
    }
    for key, claim in list(storage.claims.items()):
        waits = claim.bound or claim.volume_name in storage.volumes or storage.is_delayed(claim)
        if not waits and (storage.class_of(claim) or claim.volume_name or claim.class_name == ""):
            storage.provision(key, None)


def imply_volumes(
    storage: Storage, pods: Iterable[Pod], nodes: NodeTable, known_kinds: frozenset[str]
) -> None:
    """Where a dump leaves out the volume of a running pod, take it to be where the pod is."""
    lacks_volumes = "PersistentVolume" not in known_kinds
    for pod in pods:
        if pod.claims:
            created = storage.create_claims(pod)
            for key, claim in list(storage.claims_of(pod)):
                unlisted = lacks_volumes and claim.admitted and claim.bound
                if pod.node and (key in created or unlisted or storage.is_place_unknown(claim)):
                    storage.provision(key, nodes.named(pod.node))
    for key, claim in list(storage.claims.items()) if lacks_volumes else ():
        if claim.admitted and claim.bound and claim.volume_name not in storage.volumes:
            storage.provision(key, nodes.named(claim.selected_node))
