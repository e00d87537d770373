"""Rollouts that were under way, and stuck, when the cluster was loaded.

Loading leaves running pods as they were found. Such a rollout goes on only once an edit or a
what-if removes what held it: a pod that could not be scheduled or started, or a quota. Whether
an edit did that is found by placing the cluster once more without its edits.
"""

from collections.abc import Callable, Iterable, Iterator, Set
from contextlib import suppress
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from podgrid_engine.admission.quota import QuotaLedger
from podgrid_engine.cluster.cluster import Cluster
from podgrid_engine.cluster.pod_store import Event, EventType, PodStore
from podgrid_engine.model.document import Document, ObjectKey
from podgrid_engine.model.inventory import Inventory
from podgrid_engine.model.overlay import Overlay
from podgrid_engine.model.pod import Pod, PodState, active_pods
from podgrid_engine.model.policies import read_quota
from podgrid_engine.model.quantity import QuantityError
from podgrid_engine.model.refusal import RefusedError
from podgrid_engine.model.workload import Workload
from podgrid_engine.simulation.old_templates import has_replica_sets, roll_peers
from podgrid_engine.simulation.pod_control import PodControl
from podgrid_engine.workloads.pod_factory import PodFactory

# The revision of an old pod whose labels name none.
_EARLIER = "earlier"
# What tells an old pod from a new one, where their labels do not.
_TRAITS: tuple[Callable[[Pod], object], ...] = (
    lambda pod: pod.shape.spec.affinity,
    lambda pod: pod.shape.spec.topology_spread_constraints,
    lambda pod: pod.shape.spec.node_selector,
    lambda pod: set(pod.shape.spec.tolerations),
    lambda pod: pod.shape.requests,
    lambda pod: [each.image for each in pod.shape.spec.containers[:1]],
)
# Objects of these groups describe a cluster. No API server holds them, so they change nothing.
_DESCRIPTIVE_GROUPS = ("podgrid.io", "kubescheduler.config.k8s.io")
_HAS_EDITS: WeakKeyDictionary[Inventory, bool] = WeakKeyDictionary()

# What held a rollout up: a workload's id and the name of its stuck pod, or a namespace and "quota".
Wait = tuple[str, str]


class FoundRollouts:
    """Resumes a rollout by adding its workloads to `rolling`, which is the reconciler's own set."""

    def __init__(self, rolling: set[str], pods: PodControl, store: PodStore) -> None:
        self._rolling, self._pods, self._store = rolling, pods, store
        # While edited objects are being placed: gives `ended` as it would be without the edits.
        self.ended_unedited: Callable[[], Set[Wait]] | None = None
        # Whether the cluster's own objects have been placed, so that what follows is a what-if.
        self.has_begun = False
        # The waits that placing those objects ended. It does not change afterwards.
        self.ended: set[Wait] = set()
        # By workload id: the pod that was found stuck, where it has just been freed.
        self.freed: dict[str, Pod] = {}
        self.resumed: set[str] = set()
        # The namespaces whose quotas have made room.
        self._eased: set[str] = set()

    def fork(self, rolling: set[str], pods: PodControl, store: PodStore) -> "FoundRollouts":
        fork = FoundRollouts(rolling, pods, store)
        fork.has_begun, fork.freed = self.has_begun, dict(self.freed)
        fork.ended_unedited, fork.ended = self.ended_unedited, self.ended
        fork.resumed, fork._eased = set(self.resumed), set(self._eased)
        return fork

    def note(self, event: Event, pod: Pod, cluster: Cluster) -> bool:
        """Whether an event frees a rollout. Call `resume` before its controller next acts."""
        found = cluster.found.pods_of(pod.workload).get(pod.name)
        if found is None or pod.workload in self._rolling or not _ends_a_wait(event, found):
            return False
        if not self.has_begun:
            self.ended.add((pod.workload, pod.name))
        elif (pod.workload, pod.name) in self.ended:
            return False
        if self.has_begun or _has_edits(cluster.inventory):
            self.freed[pod.workload] = found
        return pod.workload in self.freed

    def resume(self, workload: Workload, cluster: Cluster) -> None:
        stuck, marked = self.freed.pop(workload.id), []
        group = [workload, *roll_peers(workload.id, cluster)]
        ids = {each.id for each in group if _has_old_pods(each, cluster)}
        # Of the built-in kinds, those with no revision label never replace a running pod.
        is_operated = workload.document and workload.document.key.is_custom
        if is_operated and stuck.node is None and not _labels_revisions(workload):
            wanted = self._pods.factory(workload, cluster).sample()
            marked = _with_revisions(self._store.pods_of(workload.id).values(), stuck, wanted)
        if not (ids or marked) or self._ends_anyway(workload.id):
            return
        for pod in marked:
            self._roll({workload.id})
            self._pods.request([Event(EventType.CHANGED, pod, "compared with the template")])
        self._roll(ids)

    def resume_under_quota(self, namespace: str, cluster: Cluster) -> set[str]:
        """A pod has left a namespace with quotas. Return the ids of the rollouts that go on."""
        if not self.has_begun:
            self.ended.add((namespace, "quota"))
        if namespace in self._eased or not (self.has_begun or _has_edits(cluster.inventory)):
            return set()
        ids = set(_held_by_quota(namespace, cluster)) - self._rolling
        if ids and self._ends_anyway(namespace):
            return set()
        self._eased.add(namespace)
        self._roll(ids)
        return ids

    def resume_under_edited_quotas(self, cluster: Cluster) -> set[str]:
        namespaces = _with_edited_quotas(cluster)
        return {id_ for each in namespaces for id_ in self.resume_under_quota(each, cluster)}

    def _ends_anyway(self, name: str) -> bool:
        """Whether the waits of a workload or a namespace that have ended would without edits."""
        if self.has_begun or self.ended_unedited is None:
            return False
        return {each for each in self.ended if each[0] == name} <= self.ended_unedited()

    def _roll(self, ids: set[str]) -> None:
        self._rolling |= ids
        self.resumed |= ids


def without_edits(inventory: Inventory) -> Inventory:
    """Return each object as it was first given, and none that was added to a cluster's own."""
    first = {key: each.baseline or each for key, each in inventory.documents.items()}
    if any(each.admitted for key, each in first.items() if key.group not in _DESCRIPTIVE_GROUPS):
        first = {k: e for k, e in first.items() if e.admitted or k.group in _DESCRIPTIVE_GROUPS}
    return replace(inventory, documents=first)


def _has_edits(inventory: Inventory) -> bool:
    """Whether some object was given again, or added to those that a cluster holds."""
    # An edit lies on top of the loaded objects, which are far too many to go through each time.
    if isinstance(layers := inventory.documents, Overlay) and any(
        each and each.baseline for each in layers.changes.values()
    ):
        return True
    if inventory not in _HAS_EDITS:
        documents = inventory.documents.values()
        admitted = {
            each.admitted for each in documents if each.key.group not in _DESCRIPTIVE_GROUPS
        }
        _HAS_EDITS[inventory] = len(admitted) > 1 or any(each.baseline for each in documents)
    return _HAS_EDITS[inventory]


def _ends_a_wait(event: Event, found: Pod) -> bool:
    """Whether the event gets a pod that was found stuck out of a rollout's way.

    A pod that was found crashing does not count, because its replacement would crash as well.
    """
    if event.what is EventType.CHANGED:
        return found.status.phase == "Pending" and bool(event.pod and event.pod.is_healthy)
    return found.state is PodState.PENDING


def _labels_revisions(workload: Workload) -> bool:
    """Whether its pods say which template they come from.

    Two StatefulSets give one template different hashes, so those of several prove nothing.
    """
    stateful_sets = sum(kind == "StatefulSet" for kind, _ in workload.parts)
    is_built_in = workload.kind in ("StatefulSet", "DaemonSet")
    has_one_owner = is_built_in or stateful_sets == 1
    return bool(workload.revision_label) and (has_one_owner or has_replica_sets(workload))


def _has_old_pods(workload: Workload, cluster: Cluster) -> bool:
    """Whether it was found with pods that are labelled with another revision."""
    if not (workload.document and _labels_revisions(workload)):
        return False
    pods = active_pods(cluster.found.pods_of(workload.id).values())
    return any(pod.revision not in (workload.revision, "") for pod in pods)


def _quota_documents(namespace: str, cluster: Cluster) -> Iterator[Document]:
    for quota in cluster.catalog.quotas.get(namespace, ()):
        key = ObjectKey("", "ResourceQuota", namespace, quota.name)
        if document := cluster.inventory.documents.get(key):
            yield document


def _with_edited_quotas(cluster: Cluster) -> Iterator[str]:
    """The namespaces in which a quota differs from the one that was loaded."""
    for namespace in cluster.catalog.quotas:
        for now in _quota_documents(namespace, cluster):
            if now.baseline and now.body.get("spec") != now.baseline.body.get("spec"):
                yield namespace


def _held_by_quota(namespace: str, cluster: Cluster) -> list[str]:
    """The ids of the rollouts whose next pod a quota refused, as the cluster was found."""
    workloads, found = cluster.index.in_namespace(namespace), cluster.found
    waiting = [each for each in workloads if _needs_another_pod(each, cluster)]
    if not waiting:
        return []
    held = []
    with suppress(RefusedError, QuantityError):
        quotas = [read_quota(e.baseline or e) for e in _quota_documents(namespace, cluster)]
        ledger = QuotaLedger(quotas, (p for e in workloads for p in found.pods_of(e.id).values()))
        for workload in waiting:
            with suppress(RefusedError, QuantityError):
                if ledger.objection(PodFactory(workload, cluster.catalog).sample()):
                    held.append(workload.id)
    return held


def _needs_another_pod(workload: Workload, cluster: Cluster) -> bool:
    """Whether it was found in a rollout with all its pods ready, and has to create one next."""
    # An Argo Rollout in that state is at a pause.
    if workload.kind == "Rollout" or not _has_old_pods(workload, cluster):
        return False
    pods, wanted = cluster.found.pods_of(workload.id).values(), workload.controller.replicas
    # A StatefulSet deletes a pod before it creates one, so no quota holds a complete one.
    may_create = has_replica_sets(workload) or wanted is None or len(pods) < wanted
    return may_create and all(pod.is_healthy for pod in pods)


def _with_revisions(pods: Iterable[Pod], stuck: Pod, wanted: Pod) -> list[Pod]:
    """An operator's pods, each marked as old or new. Empty if none is old.

    `wanted` is made from the template, and `stuck` is the Pending pod that the operator made last.
    Only what these two agree on counts, so a webhook or a gap in the model makes no pod old.
    """
    traits = [trait for trait in _TRAITS if trait(stuck) == trait(wanted)]
    marked = [
        replace(pod, revision=wanted.revision)
        if all(trait(pod) == trait(wanted) for trait in traits)
        else replace(pod, revision=_EARLIER)
        for pod in pods
    ]
    return marked if any(pod.revision == _EARLIER for pod in marked) else []
