"""Reads the Pods in the input."""

import dataclasses
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from podgrid.engine.admission.pod import admit
from podgrid.engine.model.api import Api, Metadata, decode
from podgrid.engine.model.catalog import Catalog
from podgrid.engine.model.document import Document
from podgrid.engine.model.paths import value_at
from podgrid.engine.model.pod import NOW, Pod, PodState, PodStatus
from podgrid.engine.model.podspec import Container, NodeAffinity, PodSpec, Resources
from podgrid.engine.model.quantity import Quantity, parse_quantity
from podgrid.engine.model.refusal import RefusedError
from podgrid.engine.model.shape import PodShape, build_shape, merged_label_keys
from podgrid.engine.model.storage import InlineDisk, claim_uses, inline_disks, uses_empty_dir

_NONE: dict[str, str] = {}
_ANY_NODE = NodeAffinity()
_encode = msgspec.json.Encoder().encode


class _Condition(Api, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    last_transition_time: datetime | None = None


class _ContainerStatus(Api, frozen=True):
    name: str = ""
    restart_count: int = 0
    resources: Resources | None = None
    allocated_resources: dict[str, Quantity] = {}


class _Status(Api, frozen=True):
    phase: str = "Running"
    start_time: datetime | None = None
    nominated_node_name: str = ""
    conditions: tuple[_Condition, ...] = ()
    container_statuses: tuple[_ContainerStatus, ...] = ()
    init_container_statuses: tuple[_ContainerStatus, ...] = ()

    def condition(self, kind: str) -> _Condition | None:
        for each in self.conditions:
            if each.type == kind:
                return each
        return None


class _Seat(Api, frozen=True):
    node_name: str = ""


class _OwnParts(Api, frozen=True):
    metadata: Metadata
    spec: _Seat = _Seat()
    status: _Status = _Status()


class _CommonSpec(msgspec.Struct, frozen=True, eq=False):
    """A spec without its node, which replicas share, and what follows from it alone."""

    spec: PodSpec
    label_keys: tuple[str, ...]
    has_claims: bool
    disks: tuple[InlineDisk, ...]
    uses_empty_dir: bool


class PodObject(NamedTuple):
    metadata: Metadata
    node: str
    common: _CommonSpec
    status: _Status


def is_finished(document: Document) -> bool:
    return value_at(document.stored, ("status", "phase")) in ("Succeeded", "Failed")


def read_pod_object(document: Document) -> PodObject:
    body = document.stored
    own = decode(body, _OwnParts)
    spec = dict(body.get("spec", ()))
    spec.pop("nodeName", None)
    # Decoding copied these, whereas replicas share the originals.
    written = body["metadata"]
    metadata = replace(
        own.metadata,
        labels=written.get("labels", _NONE),
        annotations=written.get("annotations", _NONE),
    )
    return PodObject(metadata, own.spec.node_name, _common_spec(_encode(spec)), own.status)


# Pods are read in the order of their names, so replicas follow each other.
@lru_cache(maxsize=64)
def _common_spec(text: bytes) -> _CommonSpec:
    spec = decode(msgspec.json.decode(text), PodSpec, ("spec",))
    return _CommonSpec(
        spec,
        label_keys=merged_label_keys(spec),
        has_claims=any(claim_uses("", spec.volumes)),
        disks=tuple(inline_disks(spec.volumes)),
        uses_empty_dir=uses_empty_dir(spec.volumes),
    )


class PodReader:
    """Gives replicas one shape between them."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._shapes: dict[Any, PodShape] = {}
        self._replica_shapes: dict[Any, PodShape] = {}

    def read(self, document: Document, written: PodObject, workload: str) -> Pod:
        name, common = document.key.name, written.common
        return Pod(
            namespace=document.key.namespace,
            name=name,
            labels=written.metadata.labels,
            shape=self._replica_shape(document, written),
            workload=workload,
            annotations=written.metadata.annotations,
            state=PodState.RUNNING if written.node else PodState.PENDING,
            node=written.node or None,
            claims=tuple(claim_uses(name, common.spec.volumes)) if common.has_claims else (),
            disks=common.disks,
            uses_empty_dir=common.uses_empty_dir,
            status=_status(written),
        )

    def _replica_shape(self, document: Document, written: PodObject) -> PodShape:
        status, common = written.status, written.common
        merged = tuple(map(written.metadata.labels.get, common.label_keys))
        reports = status.container_statuses + status.init_container_statuses
        if reports and any(each.resources is not None for each in reports):
            return self._shape(document, written, merged)
        key = (common, document.key.namespace, merged, document.admitted, bool(written.node))
        if key not in self._replica_shapes:
            self._replica_shapes[key] = self._shape(document, written, merged)
        return self._replica_shapes[key]

    def _shape(
        self, document: Document, written: PodObject, merged: tuple[str | None, ...]
    ) -> PodShape:
        namespace, labels = document.key.namespace, written.metadata.labels
        spec = replace(written.common.spec, volumes=())
        if written.node and self._catalog.version >= (1, 33):
            spec = _as_resized(spec, written.status)
        # A DaemonSet's pods differ only in the node that they are tied to.
        tie = spec.affinity.node_affinity
        spec = _with_node_affinity(spec, _ANY_NODE)
        key = (namespace, _encode(spec), merged, document.admitted)
        if key not in self._shapes:
            if not document.admitted and written.node:
                # It runs, whatever admission would say to it today.
                with suppress(RefusedError):
                    spec = admit(spec, namespace, self._catalog)
            elif not document.admitted:
                spec = admit(spec, namespace, self._catalog)
            self._shapes[key] = build_shape(spec, namespace, labels, self._catalog.version)
        shape = self._shapes[key]
        if tie == _ANY_NODE:
            return shape
        if (tied := (key, _encode(tie))) not in self._shapes:
            self._shapes[tied] = dataclasses.replace(
                shape,
                spec=_with_node_affinity(shape.spec, tie),
                node_affinity=tie.required,
                node_preferences=tie.preferred,
            )
        return self._shapes[tied]


def _with_node_affinity(spec: PodSpec, rules: NodeAffinity) -> PodSpec:
    return replace(spec, affinity=replace(spec.affinity, node_affinity=rules))


def _as_resized(spec: PodSpec, status: _Status) -> PodSpec:
    """While a container is being resized in place, the largest of its sizes is reserved."""
    reports = status.container_statuses + status.init_container_statuses
    reported = {each.name: each for each in reports if each.resources is not None}
    if not reported:
        return spec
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


def _status(written: PodObject) -> PodStatus:
    metadata, status = written.metadata, written.status
    ready = status.condition("Ready")
    cost = metadata.annotations.get("controller.kubernetes.io/pod-deletion-cost", "")
    return PodStatus(
        uid=metadata.uid,
        phase=status.phase,
        # Hand-written pods have no conditions.
        ready=ready is None or ready.status == "True",
        terminating=metadata.deletion_timestamp is not None,
        created=_seconds(metadata.creation_timestamp),
        started=_seconds(status.start_time),
        ready_since=_seconds(ready.last_transition_time if ready else None),
        restarts=max((each.restart_count for each in status.container_statuses), default=0),
        deletion_cost=int(cost) if cost.removeprefix("-").isdecimal() and len(cost) < 12 else 0,
        nominated_node=status.nominated_node_name,
        mirror="kubernetes.io/config.mirror" in metadata.annotations,
    )


def _seconds(moment: datetime | None) -> float:
    return moment.timestamp() if moment else NOW
