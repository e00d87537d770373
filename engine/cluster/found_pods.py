"""Reads the Pods in the input."""

from contextlib import suppress
from datetime import datetime
from typing import Any

import msgspec
from msgspec.structs import replace

from podgrid.engine.admission.pod import admit
from podgrid.engine.model.api import Api, Metadata, decode
from podgrid.engine.model.catalog import Catalog
from podgrid.engine.model.document import Document
from podgrid.engine.model.paths import value_at
from podgrid.engine.model.pod import NOW, Pod, PodState, PodStatus
from podgrid.engine.model.podspec import Container, PodSpec, Resources
from podgrid.engine.model.quantity import Quantity, parse_quantity
from podgrid.engine.model.refusal import RefusedError
from podgrid.engine.model.shape import PodShape, build_shape, merged_label_keys
from podgrid.engine.model.storage import claim_uses, inline_disks, uses_empty_dir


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
        return next((each for each in self.conditions if each.type == kind), None)


class PodObject(Api, frozen=True):
    metadata: Metadata
    spec: PodSpec = msgspec.field(default_factory=PodSpec)
    status: _Status = _Status()


def is_finished(document: Document) -> bool:
    return value_at(document.stored, ("status", "phase")) in ("Succeeded", "Failed")


def read_pod_object(document: Document) -> PodObject:
    return decode(document.stored, PodObject)


class PodReader:
    """Gives replicas one shape between them."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._shapes: dict[Any, PodShape] = {}

    def read(self, document: Document, written: PodObject, workload: str) -> Pod:
        name, spec = document.key.name, written.spec
        return Pod(
            namespace=document.key.namespace,
            name=name,
            labels=written.metadata.labels,
            shape=self._shape(document, written),
            workload=workload,
            annotations=written.metadata.annotations,
            state=PodState.RUNNING if spec.node_name else PodState.PENDING,
            node=spec.node_name or None,
            claims=tuple(claim_uses(name, spec.volumes)),
            disks=tuple(inline_disks(spec.volumes)),
            uses_empty_dir=uses_empty_dir(spec.volumes),
            status=_status(written),
        )

    def _shape(self, document: Document, written: PodObject) -> PodShape:
        namespace, labels = document.key.namespace, written.metadata.labels
        spec = replace(written.spec, node_name="", volumes=())
        if written.spec.node_name and self._catalog.version >= (1, 33):
            spec = _as_resized(spec, written.status)
        merged = tuple(map(labels.get, merged_label_keys(spec)))
        key = (namespace, msgspec.json.encode(spec), merged, document.admitted)
        if key not in self._shapes:
            if not document.admitted and written.spec.node_name:
                # It runs, whatever admission would say to it today.
                with suppress(RefusedError):
                    spec = admit(spec, namespace, self._catalog)
            elif not document.admitted:
                spec = admit(spec, namespace, self._catalog)
            self._shapes[key] = build_shape(spec, namespace, labels, self._catalog.version)
        return self._shapes[key]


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
