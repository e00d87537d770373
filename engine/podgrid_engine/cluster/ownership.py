"""Which workload each pod in the input belongs to."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from podgrid_engine.model.api import OwnerReference
from podgrid_engine.model.document import Document, ObjectKey
from podgrid_engine.model.labels import POD_TEMPLATE_HASH, Labels
from podgrid_engine.model.paths import value_at
from podgrid_engine.model.workload import Workload
from podgrid_engine.support.lazy import lazy
from podgrid_engine.workloads.controllers.argo import ROLLOUT_HASH
from podgrid_engine.workloads.controllers.stateful_set import StatefulSetController
from podgrid_engine.workloads.kinds import BUILT_IN
from podgrid_engine.workloads.operators.strimzi.component import CLUSTER, GROUP, NAME, POOL_NAME

_BUILT_IN_KINDS = {kind for _, kind in BUILT_IN}
_MAKERS_OF_REPLICA_SETS = ("Deployment", "Rollout")


class UnknownOwner(NamedTuple):
    """An owner that is no workload: it is not in the input, or not modelled."""

    key: ObjectKey
    component: str = ""


def owner_of(document: Document) -> ObjectKey | None:
    references = value_at(document.stored, ("metadata", "ownerReferences"))
    for each in references if isinstance(references, list) else ():
        if isinstance(each, dict) and each.get("controller") is not False:
            version, kind, name = (str(each.get(key, "")) for key in ("apiVersion", "kind", "name"))
            return owner_key(OwnerReference(version, kind, name), document.key.namespace)
    return None


def owner_key(reference: OwnerReference, namespace: str) -> ObjectKey:
    group = reference.api_version.rpartition("/")[0]
    return ObjectKey(group, reference.kind, namespace, reference.name)


def owners(first: ObjectKey | None, documents: Mapping[ObjectKey, Document]) -> Iterator[ObjectKey]:
    """An owner, its owner, and so on. The last may be absent from the input."""
    seen = set()
    while first and first not in seen:
        seen.add(first)
        yield first
        first = owner_of(documents[first]) if first in documents else None


class Ownership:
    def __init__(
        self,
        workloads: Iterable[Workload],
        documents: Mapping[ObjectKey, Document],
        *,
        input_names_owners: bool = True,
    ) -> None:
        self._documents = documents
        self._input_names_owners = input_names_owners
        # By kind, namespace and name.
        self._by_object: dict[tuple[str, ...], list[Workload]] = defaultdict(list)
        self._by_part: dict[tuple[str, ...], Workload] = {}
        self._by_namespace: dict[str, list[Workload]] = defaultdict(list)
        for workload in workloads:
            self._by_object[workload.kind, workload.namespace, workload.name].append(workload)
            self._by_namespace[workload.namespace].append(workload)
            for kind, name in workload.parts:
                self._by_part.setdefault((kind, workload.namespace, name), workload)
        self._chains: dict[tuple[str, OwnerReference], list[ObjectKey]] = {}

    def runs_for_another(self, document: Document) -> bool:
        """Whether a StatefulSet or the like only carries the pods of one of these workloads."""
        if document.key.namespace not in self._by_namespace:
            return False
        chain = list(owners(document.key, self._documents))
        labels = value_at(document.body, ("spec", "template", "metadata", "labels"))
        labels = labels if isinstance(labels, dict) else {}
        owning = [each for owner in chain[1:] for each in self._by_object.get(owner[1:], ())]
        named = [self._by_part[link[1:]] for link in chain if link[1:] in self._by_part]
        if any(each in owning or _selecting([each], labels) for each in named):
            return True
        # What else the resource owns, such as a backup's Job, is a workload of its own.
        return document.key.group == "apps" and any(
            each.selector is None or each.selector.matches(labels) for each in owning
        )

    def owner(
        self, namespace: str, reference: OwnerReference, labels: Labels
    ) -> Workload | UnknownOwner | None:
        """A pod's workload; else its owner, which is not in the input. None for a static pod."""
        if reference.kind == "Node":
            return None
        if (chain := self._chains.get((namespace, reference))) is None:
            chain = list(owners(owner_key(reference, namespace), self._documents))
            self._chains[namespace, reference] = chain
        for owner in chain:
            if workload := self._workload_of(owner, labels):
                return workload
        top = _likely_top(chain[-1], labels, self._documents)
        if workload := self._workload_of(top, labels):
            return workload
        # The link between the pod and its workload is missing, so the selector has to do.
        stand_ins = (
            workload
            for workload in self._by_namespace[namespace]
            if top not in self._documents and _could_own(workload, top)
        )
        return _selecting(stand_ins, labels) or UnknownOwner(top, _component(top, labels))

    def _workload_of(self, owner: ObjectKey, labels: Labels) -> Workload | None:
        candidates = self._by_object.get(name := owner[1:], ())
        if len(candidates) == 1 and not candidates[0].component:
            return candidates[0]
        return _selecting(candidates, labels) or self._by_part.get(name)

    @lazy
    def _by_pod_name(self) -> dict[tuple[str, str], Workload]:
        return {
            (namespace, member.name): workload
            for namespace, workloads in self._by_namespace.items()
            for workload in reversed(workloads)
            if isinstance(workload.controller, StatefulSetController)
            for member in workload.controller.members
        }

    def adopter(self, pod: ObjectKey, labels: Labels, *, exists: bool) -> Workload | None:
        """An ownerless pod joins a workload that selects it only if it looks like its replica."""
        # A manifest yet to be applied, such as a Helm chart's test pod, has lost no owner.
        by_name = exists and not self._input_names_owners
        namesake = self._by_pod_name.get((pod.namespace, pod.name))
        lookalikes = (
            workload
            for workload in self._by_namespace[pod.namespace]
            if workload.revision_label in labels
            or (by_name and pod.name.startswith(_name_prefixes(workload)))
        )
        longest_first = sorted(lookalikes, key=lambda each: -len(each.name))
        return _selecting(filter(None, [namesake, *longest_first]), labels)


def _name_prefixes(workload: Workload) -> tuple[str, ...]:
    return tuple(f"{name}-" for name in (workload.name, *(name for _, name in workload.parts)))


def _could_own(workload: Workload, orphan: ObjectKey) -> bool:
    if workload.kind in _MAKERS_OF_REPLICA_SETS:
        return orphan.kind == "ReplicaSet"
    # An operator whose parts have known names has had its chance.
    return workload.kind not in _BUILT_IN_KINDS and not workload.parts


def _selecting(workloads: Iterable[Workload], labels: Labels) -> Workload | None:
    for workload in workloads:
        selector = workload.selector
        if selector and selector.requirements and selector.matches(labels):
            return workload
    return None


def _likely_top(
    owner: ObjectKey, labels: Labels, documents: Mapping[ObjectKey, Document]
) -> ObjectKey:
    """The name or the labels of an absent ReplicaSet, Job or pod set give away what made it."""
    stem, _, suffix = owner.name.rpartition("-")
    if owner.kind == "StrimziPodSet" and CLUSTER in labels:
        # Brokers without pools say that they are in one named kafka.
        if labels.get(POOL_NAME, "kafka") != "kafka":
            return ObjectKey(GROUP, "KafkaNodePool", owner.namespace, labels[POOL_NAME])
        kind = labels.get("strimzi.io/kind", "Kafka")
        return ObjectKey(GROUP, kind, owner.namespace, labels[CLUSTER])
    if owner not in documents and stem:
        if owner.kind == "ReplicaSet" and labels.get(ROLLOUT_HASH) == suffix:
            return ObjectKey("argoproj.io", "Rollout", owner.namespace, stem)
        if owner.kind == "ReplicaSet" and labels.get(POD_TEMPLATE_HASH) == suffix:
            return owner._replace(kind="Deployment", name=stem)
        # A CronJob appends the minutes since 1970.
        if owner.kind == "Job" and suffix.isdecimal() and len(suffix) == 8:
            return owner._replace(kind="CronJob", name=stem)
    return owner


def _component(owner: ObjectKey, labels: Labels) -> str:
    """ZooKeeper's pods are no brokers, even where their Kafka is not in the input."""
    is_kafka = owner[:2] == (GROUP, "Kafka")
    return labels.get(NAME, "").removeprefix(f"{owner.name}-") if is_kafka else ""
