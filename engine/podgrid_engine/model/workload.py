"""The one view of every kind that makes pods, built in or custom."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from operator import attrgetter
from typing import Any, NamedTuple, Protocol

import msgspec
from msgspec import Struct

from podgrid_engine.model.document import Document, ObjectKey
from podgrid_engine.model.hooks import is_hook
from podgrid_engine.model.labels import Labels
from podgrid_engine.model.paths import FieldPath, Json, value_at, with_value
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.precedent import Precedent
from podgrid_engine.model.scaler import Scaler
from podgrid_engine.model.selectors import Selector
from podgrid_engine.model.storage import ClaimUse
from podgrid_engine.model.version import Version
from podgrid_engine.support.lazy import lazy


class Location(NamedTuple):
    """A field in an object that the user wrote. The field need not exist yet."""

    document: Document
    path: FieldPath

    @property
    def value(self) -> Any:
        return value_at(self.document.body, self.path)

    @property
    def line(self) -> int | None:
        return self.document.line(self.path)

    def below(self, *steps: str | int) -> "Location":
        return Location(self.document, self.path + steps)


class OverriddenDefaults(NamedTuple):
    """What the pods would get from their operator, had the user not written one field."""

    by: Location
    # By path in the pod template.
    fields: Mapping[FieldPath, Any]


_WORKLOAD_ID = attrgetter("workload.id")


class DesiredPod(Struct, frozen=True):
    """One pod that a controller wants, as far as it differs from the template."""

    name: str
    ordinal: int
    labels: Labels = {}
    claims: tuple[ClaimUse, ...] = ()
    # The node that a DaemonSet's pod is for.
    pinned_to: str | None = None
    # In place of the workload's template, or of its selector as the pod's direct owner.
    template: Json | None = None
    owner_selector: Selector | None = None
    # The pod of a Job that runs first, with the same spec and claims. Its labels are all it has.
    setup: "DesiredPod | None" = None


class ObservedState(msgspec.Struct, frozen=True):
    """What a controller sees."""

    workload: "Workload"
    pods: Sequence[Pod]
    # How many pods it has made so far.
    created: int
    # For a controller with a pod on every node: where one may start, and where one may stay.
    eligible_nodes: Sequence[str]
    habitable_nodes: Set[str]
    # Whether to replace pods of other revisions, and to delete surplus ones. A workload that
    # was merely loaded does neither: its running pods stay as they were found.
    rolls: bool
    trims: bool
    seed: int
    version: Version
    # What its last plan asked to have remembered.
    memory: object = None
    # While it rolls or trims: what the other workloads of its `roll_group` see. Most plans do
    # not ask.
    observe_peers: Callable[[], Iterable["ObservedState"]] = tuple
    # For an Argo Rollout that was changed while it had no pods: a pod of its stable revision.
    stable_model: Pod | None = None

    @property
    def group(self) -> list["ObservedState"]:
        """Itself and its peers, in the order of their ids."""
        return sorted([self, *self.observe_peers()], key=_WORKLOAD_ID)

    def is_outdated(self, pod: Pod) -> bool:
        return self.rolls and pod.revision != self.workload.revision

    def outdated(self, pods: Iterable[Pod]) -> list[Pod]:
        revision = self.workload.revision
        return [pod for pod in pods if pod.revision != revision] if self.rolls else []

    def current(self, pods: Iterable[Pod]) -> list[Pod]:
        revision = self.workload.revision
        return [pod for pod in pods if pod.revision == revision] if self.rolls else list(pods)


class SyncPlan(msgspec.Struct, frozen=True):
    """A controller's next move."""

    create: Sequence[DesiredPod] = ()
    delete: Sequence[Pod] = ()
    # A pod of an earlier revision that the created ones take after, in place of the template.
    model: Pod | None = None
    # Wanted, but not created while `blocker` is stuck, or with no blocker, because of `reason`.
    waiting: Sequence[DesiredPod] = ()
    blocker: Pod | None = None
    # Why the pods are deleted, if they are neither outdated nor surplus.
    reason: str = ""
    # Whether the claims of the deleted pods go too.
    deletes_claims: bool = False
    # Running pods with new labels.
    relabel: Sequence[Pod] = ()
    # What an operator keeps in its resource's status, such as which instance is the primary.
    # It is never changed in place, because forks of a simulation share it.
    memory: object = None


class Controller(Protocol):
    @property
    def replicas(self) -> int | None:
        """How many pods it wants; None for one on every node."""

    @property
    def recreates(self) -> bool:
        """Whether it replaces a pod that was evicted."""

    def plan(self, observed: ObservedState) -> SyncPlan: ...


class Workload(Struct, frozen=True, eq=False, kw_only=True, dict=True):
    namespace: str
    kind: str
    name: str
    # Where one object makes several workloads.
    component: str = ""
    # None if only its pods are in the input.
    document: Document | None
    controller: Controller
    # The pod's `metadata` and `spec` as the controller submits them, operator's additions included.
    template: Json
    # A path in the template → where the user writes it. What no entry covers cannot be edited.
    # An operator's own rules follow the user's in a list, so that indexes agree.
    locations: Mapping[FieldPath, Location] = {}
    # Fields of its document that the schema demands as soon as an edit creates their parent.
    scaffold: Mapping[FieldPath, Any] = {}
    displaced: OverriddenDefaults | None = None
    # Where the user sets the count. With a scaler, that is its minimum.
    replicas_at: Location | None = None
    # The autoscaler in charge of the count, and the field of the workload's object that it writes.
    scaler: Scaler | None = None
    own_replicas_at: Location | None = None
    # Every autoscaler that names its object, even one that is paused or refused.
    scaler_keys: frozenset[ObjectKey] = frozenset()
    strategy_at: Location | None = None
    # Finds its running pods where their owner references lead nowhere.
    selector: Selector | None = None
    # Whether that selector also switches on the scheduler's default spreading.
    spreads_by_selector: bool = False
    # What a spread should select instead, so that it also counts the pods of its setup Jobs.
    spread_selector: Selector | None = None
    # The kinds and names of the objects through which an operator runs its pods.
    parts: frozenset[tuple[str, str]] = frozenset()
    # Whether its operator is known to run it as a group that needs a majority.
    votes: bool = False
    # Shared by the workloads of a namespace that their operator rolls as one, such as a Kafka's.
    roll_group: str = ""
    # Other objects that shape its template, as a Kafka does a pool's.
    inputs: frozenset[ObjectKey] = frozenset()
    # Fields of the template that can change without the running pods being replaced.
    unrolled: tuple[FieldPath, ...] = ()
    # The label that carries `revision` on its pods.
    revision_label: str | None = None
    revision: str = ""
    # New pods differ from the template as these do.
    precedent: Precedent | None = None
    # Whether the template, or the replica count, differs from what the cluster runs.
    template_changed: bool = False
    replicas_changed: bool = False

    @property
    def is_edited(self) -> bool:
        """Whether it may differ from what the cluster runs."""
        given_again = bool(self.strategy_at and self.strategy_at.document.baseline)
        return self.template_changed or self.replicas_changed or given_again

    @lazy
    def id(self) -> str:
        base = f"{self.namespace}/{self.kind}/{self.name}"
        return f"{base}/{self.component}" if self.component else base

    @property
    def title(self) -> str:
        return f"{self.name}/{self.component}" if self.component else self.name

    @lazy
    def per_node(self) -> bool:
        return self.controller.replicas is None

    @lazy
    def is_service(self) -> bool:
        """Whether its pods are meant to stay up. Those of a Job or a hook run once and end."""
        return not (self.kind in ("Job", "CronJob") or (self.document and is_hook(self.document)))

    @property
    def labels(self) -> Labels:
        """The template's labels. Its pods also carry those that the controller adds."""
        labels: Labels = value_at(self.template, ("metadata", "labels"), {})
        return labels

    def recounted(self, replicas: int) -> list[tuple[Location, int]]:
        """The fields to write for another count. Empty if it has none."""
        changes = [(self.replicas_at, replicas)] if self.replicas_at else []
        own = self.own_replicas_at
        # A manifest that states a higher count would restore it each time that it is applied.
        if own and not value_at(own.document.body, ("metadata", "uid")):
            changes += [(own, replicas)] if (own.value or 0) > replicas else []
        return changes

    def locate(self, path: FieldPath) -> Location | None:
        """Where the user writes a field of the template, such as `("spec", "tolerations", 0)`."""
        for length in range(len(path), -1, -1):
            if root := self.locations.get(path[:length]):
                return Location(root.document, root.path + path[length:])
        return None


def scaffolded(body: Json, key: ObjectKey, workloads: Iterable[Workload]) -> Json:
    """An edited object, with the fields that its new parts cannot go without."""
    for workload in workloads:
        if workload.scaler and workload.scaler.document.key == key:
            body = workload.scaler.with_room_for_minimum(body)
        if workload.scaffold and workload.document and workload.document.key == key:
            for path, value in workload.scaffold.items():
                if value_at(body, path[:-1]) and value_at(body, path) is None:
                    body = with_value(body, path, value)
    return body
