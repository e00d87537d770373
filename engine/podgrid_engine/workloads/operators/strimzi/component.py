"""What all of Strimzi's components share: labels, pod templates, storage and budgets."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.model.api import Api, decode
from podgrid_engine.model.document import Document
from podgrid_engine.model.labels import CONTROLLER_REVISION_HASH, POD_TEMPLATE_HASH, Labels
from podgrid_engine.model.paths import FieldPath, Json, as_list, as_mapping, value_at
from podgrid_engine.model.refusal import Fault, RefusedError, Violation
from podgrid_engine.model.selectors import Selector
from podgrid_engine.model.storage import Claim, ClaimUse
from podgrid_engine.model.workload import DesiredPod, Workload
from podgrid_engine.workloads.controllers.replica_set import (
    Recreate,
    ReplicaSetController,
    RollingUpdate,
)
from podgrid_engine.workloads.controllers.strimzi import PodSet, RollPhase
from podgrid_engine.workloads.operators.companions import budget, claim_of
from podgrid_engine.workloads.operators.field_layout import (
    LABELS,
    RESOURCES,
    FieldLayout,
    same_names,
)
from podgrid_engine.workloads.operators.strimzi.release import LAST_WITH_ZOOKEEPER, StrimziRelease
from podgrid_engine.workloads.operators.template_builder import TemplateBuilder

GROUP = "kafka.strimzi.io"
CLUSTER = "strimzi.io/cluster"
NAME = "strimzi.io/name"
POOL_NAME = "strimzi.io/pool-name"
BROKER_ROLE = "strimzi.io/broker-role"
CONTROLLER_ROLE = "strimzi.io/controller-role"
RACK_KEY = ("rack", "topologyKey")
INIT_CONTAINER = ("template", "initContainer")

_POD_TEMPLATE = same_names(
    *("affinity", "tolerations", "topologySpreadConstraints", "priorityClassName"),
    *("schedulerName", "volumes"),
    under="template.pod",
) | same_names("labels", "annotations", under="template.pod.metadata")
_RESERVED = ("app.kubernetes.io/", "strimzi.io/")
_NOT_INHERITED = (*_RESERVED, "kustomize.toolkit.fluxcd.io")
_STATEFUL_POD_NAME = "statefulset.kubernetes.io/pod-name"


class _Override(Api, frozen=True, rename={"class_name": "class"}):
    broker: int = 0
    class_name: str | None = None


class _Storage(Api, frozen=True):
    type: str = ""
    id: int | None = None
    selector: dict[str, str] = {}
    overrides: tuple[_Override, ...] = ()
    volumes: tuple[Json, ...] = ()


class _Rack(Api, frozen=True):
    type: str = ""
    topology_key: str = ""


class Disk(Struct, frozen=True):
    """One persistent volume of every pod."""

    name: str
    claim: Claim
    # Pairs of a node id and the class that it has in place of the claim's.
    classes: tuple[tuple[int, str | None], ...]

    def use(self, pod: str, node: int, release: StrimziRelease) -> ClaimUse:
        claim = self.claim
        if release.number <= LAST_WITH_ZOOKEEPER and (own := dict(self.classes).get(node)):
            claim = replace(claim, class_name=own)
        return ClaimUse(f"{self.name}-{pod}", claim, volume=self.name)


@lru_cache(maxsize=32)
def _members(
    name: str,
    ids: Sequence[int],
    name_labels: Sequence[str],
    disks: Sequence[Disk],
    claims: Sequence[str],
    release: StrimziRelease,
) -> Sequence[DesiredPod]:
    """Few edits change these."""
    return [
        DesiredPod(
            f"{name}-{node}",
            node,
            dict.fromkeys(name_labels, f"{name}-{node}"),
            (
                *(disk.use(f"{name}-{node}", node, release) for disk in disks),
                *(ClaimUse(_filled(each, f"{name}-{node}", node)) for each in claims),
            ),
        )
        for node in ids
    ]


def pod_layout(root: FieldPath) -> FieldLayout:
    return FieldLayout.of(root, **_POD_TEMPLATE)


def layout(root: FieldPath) -> FieldLayout:
    """That of a component with one container."""
    return FieldLayout.of(root, **_POD_TEMPLATE, **same_names("resources", "image"))


def rack_key(document: Document, root: FieldPath) -> str:
    """The node label that gives each broker its rack, if one does."""
    path = (*root, "rack")
    written = value_at(document.body, path, {})
    rack = decode(written, _Rack, path)
    if not written or rack.type == "environment-variable":
        return ""
    if not rack.topology_key:
        raise RefusedError(Violation(Fault.REQUIRED, (*root, *RACK_KEY), "Required value"))
    return rack.topology_key


def read_disks(document: Document, at: FieldPath) -> list[Disk]:
    storage = decode(value_at(document.body, at, {}), _Storage, at)
    if storage.type == "jbod":
        paths = [(*at, "volumes", index) for index in range(len(storage.volumes))]
        volumes = [(path, decode(value_at(document.body, path), _Storage, path)) for path in paths]
    else:
        volumes = [(at, replace(storage, id=None))]
    return [
        Disk(
            "data" if volume.id is None else f"data-{volume.id}",
            replace(
                claim_of(document, (*path, "size"), (*path, "class")),
                selector=Selector.of(volume.selector),
            ),
            tuple((each.broker, each.class_name) for each in volume.overrides),
        )
        for path, volume in volumes
        if volume.type == "persistent-claim"
    ]


def templated_claims(document: Document, root: FieldPath) -> list[str]:
    """The names of the existing claims that each pod mounts, with their placeholders."""
    volumes = as_list(value_at(document.body, (*root, "template", "pod", "templatedVolumes")))
    names = (value_at(each, ("persistentVolumeClaim", "claimName")) for each in volumes)
    return [str(name) for name in names if name]


def max_unavailable(document: Document, root: FieldPath) -> int:
    path = (*root, "template", "podDisruptionBudget", "maxUnavailable")
    return decode(value_at(document.body, path, 1), int, path)


class Component(Struct, frozen=True):
    cluster: str
    # Of the resource that names the cluster: Kafka, KafkaConnect or KafkaMirrorMaker2.
    kind: str
    # What ends its `strimzi.io/name`.
    suffix: str
    type: str
    release: StrimziRelease

    @property
    def name(self) -> str:
        return f"{self.cluster}-{self.suffix}"

    @property
    def selector(self) -> dict[str, str]:
        return {CLUSTER: self.cluster, "strimzi.io/kind": self.kind, NAME: self.name}

    @property
    def pod_name_label(self) -> str:
        """The one that a Service of one broker selects."""
        legacy = self.release.number <= LAST_WITH_ZOOKEEPER
        return _STATEFUL_POD_NAME if legacy else "strimzi.io/pod-name"

    @property
    def roll_group(self) -> str:
        return f"{self.kind}/{self.cluster}"

    def label(self, builder: TemplateBuilder, owner: Document, more: Labels | None = None) -> None:
        written = as_mapping(value_at(owner.body, LABELS))
        labels = {
            **{key: value for key, value in written.items() if not key.startswith(_NOT_INHERITED)},
            **self.selector,
            "app.kubernetes.io/name": self.type,
            "app.kubernetes.io/instance": _shortened(self.cluster),
            "app.kubernetes.io/part-of": _shortened(f"strimzi-{self.cluster}"),
            "app.kubernetes.io/managed-by": "strimzi-cluster-operator",
            **(more or {}),
        }
        if self.release.number >= (0, 33):
            labels["strimzi.io/component-type"] = self.type
        # Strimzi silently drops these from a pod template, so a rule that selects one is idle.
        own = as_mapping(builder.get(LABELS))
        builder.put(LABELS, {k: v for k, v in own.items() if not k.startswith(_RESERVED)})
        builder.label(labels, overridable=True)
        # Every pod's /tmp is one, so a drain needs --delete-emptydir-data.
        if self.release.number >= (0, 21):
            builder.append(("spec", "volumes"), {"name": "strimzi-tmp", "emptyDir": {}})

    def add_init_container(self, builder: TemplateBuilder) -> None:
        """It reads a node's rack or address, and asks for what the main container does."""
        if self.release.number >= (0, 28):
            at = builder.container("kafka-init", "initContainers")
            builder.take((*at, "resources"), builder.locations[RESOURCES])

    def pod_set(
        self,
        builder: TemplateBuilder,
        name: str,
        ids: Iterable[int],
        disks: Iterable[Disk] = (),
        claims: Sequence[str] = (),
        **fields: Any,
    ) -> Workload:
        """Named pods: a StrimziPodSet, or before 0.30 a StatefulSet."""
        is_stateful_set = self.release.number < (0, 30)
        names = {self.pod_name_label}
        if not is_stateful_set:
            names.add("strimzi.io/pod-name")
            controller = {"strimzi.io/controller": "strimzipodset"}
            builder.label(controller | {"strimzi.io/controller-name": name}, overridable=True)
        # They differ from pod to pod, so the template does not hold them.
        builder.restart_on(list(claims) or None, "templated-claims")
        members = _members(
            name, tuple(ids), tuple(sorted(names)), tuple(disks), tuple(claims), self.release
        )
        phase = RollPhase.ZOOKEEPER if self.type == "zookeeper" else RollPhase.OTHERS
        if builder.get((*LABELS, CONTROLLER_ROLE)) == "true":
            phase = RollPhase.CONTROLLERS
        workload = builder.workload(
            controller=PodSet(members=members, phase=phase),
            roll_group=self.roll_group,
            selector=Selector.of(self.selector),
            parts=_parts(name),
            inputs=self.release.inputs,
            spreads_by_selector=is_stateful_set,
            revision_label=CONTROLLER_REVISION_HASH if is_stateful_set else None,
        )
        return replace(workload, **fields)

    def deployment(
        self,
        builder: TemplateBuilder,
        replicas: int,
        *,
        recreates: bool,
        controller: Callable[..., ReplicaSetController] = ReplicaSetController,
        **fields: Any,
    ) -> Workload:
        strategy = Recreate() if recreates else RollingUpdate(1, 0)
        return builder.workload(
            controller=controller(replicas=replicas, name_prefix=self.name, strategy=strategy),
            selector=Selector.of(self.selector),
            parts=_parts(self.name),
            inputs=self.release.inputs,
            spreads_by_selector=True,
            revision_label=POD_TEMPLATE_HASH,
            **fields,
        )

    def budget(self, pods: int, unavailable: int) -> Json:
        """Kubernetes cannot count a StrimziPodSet's replicas, so Strimzi does the sum."""
        return budget(self.name, self.selector, minAvailable=max(0, pods - unavailable))


def recreates(document: Document, root: FieldPath) -> bool:
    path = (*root, "template", "deployment", "deploymentStrategy")
    return bool(value_at(document.body, path) == "Recreate")


def _parts(name: str) -> frozenset[tuple[str, str]]:
    """Whichever its release really uses, in case that was guessed wrong."""
    return frozenset((kind, name) for kind in ("StrimziPodSet", "StatefulSet", "Deployment"))


def _filled(pattern: str, pod: str, node: int) -> str:
    return pattern.replace("{nodePodName}", pod).replace("{nodeId}", str(node))


def _shortened(value: str) -> str:
    return value[:63].rstrip("-._")


def states(document: Document | None, path: FieldPath) -> bool:
    return document is not None and value_at(document.body, path) is not None
