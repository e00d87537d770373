"""Reads the Pods in the input. What replicas have in common is read once."""

import dataclasses
from contextlib import suppress
from functools import cache
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from podgrid.engine.admission.pod import admit
from podgrid.engine.cluster.pod_splitting import parts_of
from podgrid.engine.model.api import Api, Metadata, OwnerReference, decode_text
from podgrid.engine.model.catalog import Catalog
from podgrid.engine.model.document import Document
from podgrid.engine.model.labels import Labels
from podgrid.engine.model.paths import Json
from podgrid.engine.model.pod import NOW, Pod, PodState, PodStatus
from podgrid.engine.model.pod_parts import PodParts
from podgrid.engine.model.podspec import Affinity, Container, NodeAffinity, PodSpec, Resources
from podgrid.engine.model.quantity import Quantity, parse_quantity
from podgrid.engine.model.refusal import RefusedError
from podgrid.engine.model.selectors import Selector
from podgrid.engine.model.shape import PodShape, build_shape, merged_label_keys
from podgrid.engine.model.storage import (
    ClaimUse,
    InlineDisk,
    claim_uses,
    inline_disks,
    uses_empty_dir,
)

_ANY_NODE = NodeAffinity()
_RUNNING, _PENDING = PodState.RUNNING, PodState.PENDING
_encode = msgspec.json.Encoder().encode


class _Condition(Api, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""


class _ContainerStatus(Api, frozen=True):
    name: str = ""
    restart_count: int = 0
    resources: Resources | None = None
    allocated_resources: dict[str, Quantity] = {}


class _Status(Api, frozen=True):
    phase: str = "Running"
    nominated_node_name: str = ""
    conditions: tuple[_Condition, ...] = ()
    container_statuses: tuple[_ContainerStatus, ...] = ()
    init_container_statuses: tuple[_ContainerStatus, ...] = ()

    def condition(self, kind: str) -> _Condition | None:
        for each in self.conditions:
            if each.type == kind:
                return each
        return None


class Identity(Struct, frozen=True, eq=False):
    """What a pod's metadata says, other than of the pod alone."""

    labels: Labels
    annotations: Labels
    owner: OwnerReference | None
    deletion_cost: int
    mirror: bool


class _Health(Struct, frozen=True, eq=False):
    phase: str
    ready: bool
    restarts: int
    nominated_node: str
    # The status, if it reports the size of a container.
    sizes: _Status | None


class _Affinities(Struct, frozen=True, eq=False):
    """Apart, because a DaemonSet's pods differ only in the node that they are tied to."""

    to_nodes: NodeAffinity | None
    to_pods: Affinity
    # The text of each, which unlike them can be hashed.
    to_nodes_key: bytes
    to_pods_key: bytes


class _Volumes(Struct, frozen=True, eq=False):
    claiming: tuple[Json, ...]
    disks: tuple[InlineDisk, ...]
    uses_empty_dir: bool


class FoundPod(Struct, frozen=True, gc=False):
    document: Document
    parts: PodParts
    identity: Identity
    health: _Health
    spec: PodSpec
    affinities: _Affinities
    volumes: _Volumes

    @property
    def is_finished(self) -> bool:
        return self.health.phase in ("Succeeded", "Failed")


def _read_identity(text: bytes) -> Identity:
    metadata = decode_text(text, Metadata, ("metadata",))
    cost = metadata.annotations.get("controller.kubernetes.io/pod-deletion-cost", "")
    return Identity(
        metadata.labels,
        metadata.annotations,
        metadata.owner,
        deletion_cost=int(cost) if cost.removeprefix("-").isdecimal() and len(cost) < 12 else 0,
        mirror="kubernetes.io/config.mirror" in metadata.annotations,
    )


def _read_health(text: bytes) -> _Health:
    status = decode_text(text, _Status, ("status",))
    ready = status.condition("Ready")
    reports = status.container_statuses + status.init_container_statuses
    return _Health(
        status.phase,
        # Hand-written pods have no conditions.
        ready=ready is None or ready.status == "True",
        restarts=max((each.restart_count for each in status.container_statuses), default=0),
        nominated_node=status.nominated_node_name,
        sizes=status if any(each.resources is not None for each in reports) else None,
    )


def _read_spec(text: bytes) -> PodSpec:
    return decode_text(text, PodSpec, ("spec",))


def _read_affinities(text: bytes) -> _Affinities:
    affinity = _read_spec(text).affinity
    to_nodes, to_pods = affinity.node_affinity, replace(affinity, node_affinity=_ANY_NODE)
    tie = None if to_nodes == _ANY_NODE else to_nodes
    return _Affinities(tie, to_pods, _encode(to_nodes), _encode(to_pods))


def _read_volumes(text: bytes) -> _Volumes:
    volumes = _read_spec(text).volumes
    claiming = tuple(each for each in volumes if any(claim_uses("", [each])))
    return _Volumes(claiming, tuple(inline_disks(volumes)), uses_empty_dir(volumes))


class PodReader:
    """Reads a pod in two steps, between which its workload is found."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._identity = cache(_read_identity)
        self._health = cache(_read_health)
        self._spec = cache(_read_spec)
        self._affinities = cache(_read_affinities)
        self._volumes = cache(_read_volumes)
        # Replicas have one shape between them. The keys go from quick to exact.
        self._replica_shapes: dict[Any, PodShape] = {}
        self._shapes: dict[Any, PodShape] = {}
        self._tied_shapes: dict[tuple[PodShape, bytes], PodShape] = {}

    def find(self, document: Document) -> FoundPod:
        parts = parts_of(document)
        return FoundPod(
            document,
            parts,
            self._identity(parts.metadata),
            self._health(parts.status),
            self._spec(parts.spec),
            self._affinities(parts.affinity),
            self._volumes(parts.volumes),
        )

    def pod(
        self,
        found: FoundPod,
        workload: str,
        ordinal: int,
        revision: str,
        owner_selector: Selector,
        templated_claims: tuple[ClaimUse, ...],
    ) -> Pod:
        parts, identity, health, volumes = found.parts, found.identity, found.health, found.volumes
        claims = templated_claims
        if claims or volumes.claiming:
            uses = (*claim_uses(parts.name, volumes.claiming), *templated_claims)
            claims = tuple({use.name: use for use in uses}.values())
        return Pod(
            namespace=parts.namespace,
            name=parts.name,
            labels=identity.labels,
            shape=self._shape(found),
            workload=workload,
            annotations=identity.annotations,
            state=_RUNNING if parts.node else _PENDING,
            node=parts.node or None,
            ordinal=ordinal,
            revision=revision,
            owner_selector=owner_selector,
            claims=claims,
            disks=volumes.disks,
            uses_empty_dir=volumes.uses_empty_dir,
            status=PodStatus(
                uid=parts.uid,
                phase=health.phase,
                ready=health.ready,
                terminating=parts.deleted is not None,
                created=parts.created.timestamp() if parts.created else NOW,
                started=parts.started.timestamp() if parts.started else NOW,
                ready_since=parts.ready_since.timestamp() if parts.ready_since else NOW,
                restarts=health.restarts,
                deletion_cost=identity.deletion_cost,
                nominated_node=health.nominated_node,
                mirror=identity.mirror,
            ),
        )

    def _shape(self, found: FoundPod) -> PodShape:
        parts, affinities = found.parts, found.affinities
        key = (
            parts.namespace,
            found.identity,
            parts.spec,
            affinities.to_pods_key,
            found.health.sizes and parts.status,
            found.document.admitted,
            not parts.node,
        )
        if (shape := self._replica_shapes.get(key)) is None:
            shape = self._replica_shapes[key] = self._untied_shape(found)
        if (tie := affinities.to_nodes) is None:
            return shape
        if (tied := (shape, affinities.to_nodes_key)) not in self._tied_shapes:
            self._tied_shapes[tied] = dataclasses.replace(
                shape,
                spec=_with_node_affinity(shape.spec, tie),
                node_affinity=tie.required,
                node_preferences=tie.preferred,
            )
        return self._tied_shapes[tied]

    def _untied_shape(self, found: FoundPod) -> PodShape:
        namespace, node, labels = found.parts.namespace, found.parts.node, found.identity.labels
        spec = replace(found.spec, affinity=found.affinities.to_pods)
        if node and found.health.sizes and self._catalog.version >= (1, 33):
            spec = _as_resized(spec, found.health.sizes)
        admitted, merged = found.document.admitted, tuple(map(labels.get, merged_label_keys(spec)))
        key = (namespace, _encode(spec), merged, admitted)
        if key not in self._shapes:
            if not admitted and node:
                # It runs, whatever admission would say to it today.
                with suppress(RefusedError):
                    spec = admit(spec, namespace, self._catalog)
            elif not admitted:
                spec = admit(spec, namespace, self._catalog)
            self._shapes[key] = build_shape(spec, namespace, labels, self._catalog.version)
        return self._shapes[key]


def _with_node_affinity(spec: PodSpec, rules: NodeAffinity) -> PodSpec:
    return replace(spec, affinity=replace(spec.affinity, node_affinity=rules))


def _as_resized(spec: PodSpec, status: _Status) -> PodSpec:
    """While a container is being resized in place, the largest of its sizes is reserved."""
    reports = status.container_statuses + status.init_container_statuses
    reported = {each.name: each for each in reports if each.resources is not None}
    pending = status.condition("PodResizePending")
    infeasible = pending is not None and pending.reason == "Infeasible"

    def resized(container: Container) -> Container:
        report = reported.get(container.name)
        if report is None or report.resources is None:
            return container
        requests = {} if infeasible else dict(container.resources.requests)
        for sizes in (report.resources.requests, report.allocated_resources):
            for name, size in sizes.items():
                requests[name] = max(requests.get(name, size), size, key=parse_quantity)
        return replace(container, resources=replace(container.resources, requests=requests))

    return replace(
        spec,
        containers=tuple(map(resized, spec.containers)),
        init_containers=tuple(resized(c) if c.restartable else c for c in spec.init_containers),
    )
