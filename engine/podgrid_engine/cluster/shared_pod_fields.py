"""What the texts of a Pod in the input say. Each is read once, however many pods have it."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cache, lru_cache

import msgspec
from msgspec import Struct
from msgspec.json import encode
from msgspec.structs import replace

from podgrid_engine.model.api import Api, Metadata, OwnerReference, decode, decode_text
from podgrid_engine.model.document import Document
from podgrid_engine.model.labels import Labels
from podgrid_engine.model.paths import Json
from podgrid_engine.model.pod_parts import NO_FIELDS, PodParts, PodTexts, as_seconds
from podgrid_engine.model.podspec import Affinity, NodeAffinitySpec, PodSpec, Resources
from podgrid_engine.model.quantity import Quantity
from podgrid_engine.model.refusal import RefusedError
from podgrid_engine.model.storage import (
    InlineDisk,
    claim_uses,
    inline_disks,
    uses_empty_dir,
    volume_images,
)

_ANY_NODE, _NO_AFFINITY = NodeAffinitySpec(), Affinity()
_encode = msgspec.json.Encoder().encode


class _ReportedCondition(Api, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""


class _ContainerStatus(Api, frozen=True):
    name: str = ""
    restart_count: int = 0
    resources: Resources | None = None
    allocated_resources: dict[str, Quantity] = {}


class ReportedStatus(Api, frozen=True):
    phase: str = "Running"
    nominated_node_name: str = ""
    conditions: tuple[_ReportedCondition, ...] = ()
    container_statuses: tuple[_ContainerStatus, ...] = ()
    init_container_statuses: tuple[_ContainerStatus, ...] = ()
    resources: Resources | None = None
    allocated_resources: dict[str, Quantity] = {}

    def condition(self, kind: str) -> _ReportedCondition | None:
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
    nominated_node: str
    # The status, if it reports the size of a container.
    sizes: ReportedStatus | None = None
    # The status, if it reports the size of the pod as a whole.
    pod_size: ReportedStatus | None = None


_plain_health = lru_cache(maxsize=64)(_Health)


class _Affinities(Struct, frozen=True, eq=False):
    """Apart, because a DaemonSet's pods differ only in the node that they are tied to."""

    to_nodes: NodeAffinitySpec | None
    to_pods: Affinity
    # Its text, which unlike it can be hashed.
    to_pods_key: bytes


class _Volumes(Struct, frozen=True, eq=False):
    claiming: tuple[Json, ...]
    disks: tuple[InlineDisk, ...]
    images: tuple[str, ...]
    uses_empty_dir: bool


class SharedPodFields(Struct, frozen=True, eq=False, gc=False):
    """Pods that share them differ only in their names, nodes, times and restarts."""

    namespace: str
    identity: Identity
    health: _Health
    spec: PodSpec
    spec_key: bytes
    affinities: _Affinities
    volumes: _Volumes
    is_bound: bool
    is_admitted: bool
    is_finished: bool


class FoundReplicas(Struct, frozen=True, gc=False):
    """Pods that follow each other in the input, and share all but their own few fields."""

    shared_fields: SharedPodFields
    documents: Sequence[Document]
    parts: Sequence[PodParts]


def replica_runs(documents: Iterable[Document]) -> list[list[Document]]:
    """Cut pods into runs that have the same shared fields. This loop runs for every pod."""
    runs: list[list[Document]] = []
    texts = status = None
    health: _Health | None = None
    for document in documents:
        parts = document.content
        if type(parts) is not PodParts or document.baseline or not parts.node:
            runs.append([document])
            texts = None
            continue
        if parts.status is not status:
            status, earlier = parts.status, health
            try:
                health, _ = read_status(status)
            except RefusedError:
                health = None
            if health is None or health is not earlier:
                texts = None
        if parts.texts is texts:
            runs[-1].append(document)
        else:
            runs.append([document])
            texts = parts.texts
    return runs


class PodFinder:
    def __init__(self) -> None:
        self._identity = cache(_read_identity)
        self._spec = cache(_read_spec)
        self._affinities = cache(_read_affinities)
        self._volumes = cache(_read_volumes)
        self._shared_fields: dict[tuple[PodTexts, _Health, bool, bool], SharedPodFields] = {}

    def find(self, document: Document) -> FoundReplicas:
        """One pod alone. Raises RefusedError if one of its fields has the wrong type."""
        parts, is_admitted = document.content, True
        if not isinstance(parts, PodParts) or document.baseline:
            parts, is_admitted = _parts_of(document), document.admitted
        texts, is_bound = parts.texts, bool(parts.node)
        identity, (health, _) = self._identity(texts.metadata), read_status(parts.status)
        key = texts, health, is_bound, is_admitted
        if (shared_fields := self._shared_fields.get(key)) is None:
            shared_fields = self._shared_fields[key] = SharedPodFields(
                texts.namespace,
                identity,
                health,
                self._spec(texts.spec),
                texts.spec,
                self._affinities(texts.affinity),
                self._volumes(texts.volumes),
                is_bound,
                is_admitted,
                health.phase in ("Succeeded", "Failed"),
            )
        return FoundReplicas(shared_fields, (document,), (parts,))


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


@lru_cache(maxsize=4096)
def read_status(text: bytes) -> tuple[_Health, int]:
    """Also give the most restarts of any container, in which replicas often differ."""
    status = decode_text(text, ReportedStatus, ("status",))
    condition = status.condition("Ready")
    # Hand-written pods have no conditions.
    is_ready = condition is None or condition.status == "True"
    health = _plain_health(status.phase, is_ready, status.nominated_node_name)
    reports = status.container_statuses + status.init_container_statuses
    if any(each.resources is not None for each in reports):
        health = replace(health, sizes=status)
    if status.resources is not None:
        health = replace(health, pod_size=status)
    return health, max((each.restart_count for each in status.container_statuses), default=0)


def _read_spec(text: bytes) -> PodSpec:
    return decode_text(text, PodSpec, ("spec",))


class _SpecAffinity(Api, frozen=True):
    affinity: Affinity = _NO_AFFINITY


def _read_affinities(text: bytes) -> _Affinities:
    affinity = decode_text(text, _SpecAffinity, ("spec",)).affinity
    to_nodes, to_pods = affinity.node_affinity, replace(affinity, node_affinity=_ANY_NODE)
    tie = None if to_nodes == _ANY_NODE else to_nodes
    if to_pods == _NO_AFFINITY:
        return _Affinities(tie, _NO_AFFINITY, NO_FIELDS)
    return _Affinities(tie, to_pods, _encode(to_pods))


class _SpecVolumes(Api, frozen=True):
    volumes: tuple[Json, ...] = ()


def _read_volumes(text: bytes) -> _Volumes:
    """Each pod of a StatefulSet has a text of its own, since it names the pod's claims."""
    volumes = decode_text(text, _SpecVolumes, ("spec",)).volumes
    claiming = [e for e in volumes if "persistentVolumeClaim" in e or any(claim_uses("", [e]))]
    return _Volumes(
        tuple(claiming),
        tuple(inline_disks(volumes)),
        volume_images(volumes),
        uses_empty_dir(volumes),
    )


class _OwnMetadata(Api, frozen=True):
    uid: str = ""
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None


class _OwnSpec(Api, frozen=True):
    node_name: str = ""


class _OwnCondition(Api, frozen=True):
    type: str = ""
    last_transition_time: datetime | None = None


class _OwnStatus(Api, frozen=True):
    start_time: datetime | None = None
    conditions: tuple[_OwnCondition, ...] = ()


class _OwnFields(Api, frozen=True):
    metadata: _OwnMetadata
    spec: _OwnSpec = _OwnSpec()
    status: _OwnStatus = _OwnStatus()


def _parts_of(document: Document) -> PodParts:
    """Split a stored pod into parts. It raises RefusedError if a field has the wrong type."""
    body = document.stored
    own = decode(body, _OwnFields)
    ready = (each.last_transition_time for each in own.status.conditions if each.type == "Ready")
    spec = dict(body.get("spec", ()))
    spec.pop("nodeName", None)
    affinity, volumes = (
        encode({key: spec.pop(key)}) if key in spec else NO_FIELDS
        for key in ("affinity", "volumes")
    )
    metadata = encode(body["metadata"])
    return PodParts(
        name=document.key.name,
        uid=own.metadata.uid,
        node=own.spec.node_name,
        created=as_seconds(own.metadata.creation_timestamp),
        deleted=as_seconds(own.metadata.deletion_timestamp),
        started=as_seconds(own.status.start_time),
        ready_since=as_seconds(next(ready, None)),
        status=encode(body.get("status", {})),
        texts=PodTexts(document.key.namespace, metadata, encode(spec), affinity, volumes),
    )
