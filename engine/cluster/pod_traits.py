"""What the texts of a Pod in the input say. Each is read once, however many pods have it."""

from functools import cache

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from podgrid.engine.cluster.pod_splitting import parts_of
from podgrid.engine.model.api import Api, Metadata, OwnerReference, decode_text
from podgrid.engine.model.document import Document
from podgrid.engine.model.labels import Labels
from podgrid.engine.model.paths import Json
from podgrid.engine.model.pod_parts import PodParts
from podgrid.engine.model.podspec import Affinity, NodeAffinity, PodSpec, Resources
from podgrid.engine.model.quantity import Quantity
from podgrid.engine.model.storage import InlineDisk, claim_uses, inline_disks, uses_empty_dir

_ANY_NODE = NodeAffinity()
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


class ReportedStatus(Api, frozen=True):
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
    sizes: ReportedStatus | None


class _Affinities(Struct, frozen=True, eq=False):
    """Apart, because a DaemonSet's pods differ only in the node that they are tied to."""

    to_nodes: NodeAffinity | None
    to_pods: Affinity
    # Its text, which unlike it can be hashed.
    to_pods_key: bytes


class _Volumes(Struct, frozen=True, eq=False):
    claiming: tuple[Json, ...]
    disks: tuple[InlineDisk, ...]
    uses_empty_dir: bool


class Traits(Struct, frozen=True, eq=False, gc=False):
    """Pods that share them differ only in their names, their nodes and their times."""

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


class FoundPod(Struct, frozen=True, gc=False):
    document: Document
    parts: PodParts
    traits: Traits


class PodFinder:
    def __init__(self) -> None:
        self._identity = cache(_read_identity)
        self._health = cache(_read_health)
        self._spec = cache(_read_spec)
        self._affinities = cache(_read_affinities)
        self._volumes = cache(_read_volumes)
        self._traits: dict[tuple[object, ...], Traits] = {}

    def find(self, document: Document) -> FoundPod:
        """Raises RefusedError if one of its fields has the wrong type."""
        parts = parts_of(document)
        is_admitted = parts is document.content or document.admitted
        key = (
            parts.namespace,
            parts.metadata,
            parts.status,
            parts.spec,
            parts.affinity,
            parts.volumes,
            not parts.node,
            is_admitted,
        )
        if (traits := self._traits.get(key)) is None:
            traits = self._traits[key] = Traits(
                parts.namespace,
                self._identity(parts.metadata),
                health := self._health(parts.status),
                self._spec(parts.spec),
                parts.spec,
                self._affinities(parts.affinity),
                self._volumes(parts.volumes),
                is_bound=bool(parts.node),
                is_admitted=is_admitted,
                is_finished=health.phase in ("Succeeded", "Failed"),
            )
        return FoundPod(document, parts, traits)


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
    status = decode_text(text, ReportedStatus, ("status",))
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
    return _Affinities(tie, to_pods, _encode(to_pods))


def _read_volumes(text: bytes) -> _Volumes:
    volumes = _read_spec(text).volumes
    claiming = tuple(each for each in volumes if any(claim_uses("", [each])))
    return _Volumes(claiming, tuple(inline_disks(volumes)), uses_empty_dir(volumes))
