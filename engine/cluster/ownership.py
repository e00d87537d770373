"""Which workload each pod in the input belongs to."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from podgrid.engine.model.api import Metadata, OwnerReference
from podgrid.engine.model.document import Document, ObjectKey
from podgrid.engine.model.labels import POD_TEMPLATE_HASH, Labels
from podgrid.engine.model.paths import value_at
from podgrid.engine.model.workload import Workload
from podgrid.engine.workloads.kinds import BUILT_IN

_BUILT_IN_KINDS = {kind for _, kind in BUILT_IN}


def owner_of(document: Document) -> ObjectKey | None:
    references = value_at(document.stored, ("metadata", "ownerReferences"))
    for each in references if isinstance(references, list) else ():
        if isinstance(each, dict) and each.get("controller") is not False:
            version, kind, name = (str(each.get(key, "")) for key in ("apiVersion", "kind", "name"))
            return _key(OwnerReference(version, kind, name), document.key.namespace)
    return None


def _key(reference: OwnerReference, namespace: str) -> ObjectKey:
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
        input_names_owners: bool,
    ) -> None:
        self._documents = documents
        self._input_names_owners = input_names_owners
        self._by_object: dict[tuple[str, str, str], list[Workload]] = defaultdict(list)
        self._by_namespace: dict[str, list[Workload]] = defaultdict(list)
        for workload in workloads:
            self._by_object[workload.namespace, workload.kind, workload.name].append(workload)
            self._by_namespace[workload.namespace].append(workload)
        self._chains: dict[ObjectKey, list[ObjectKey]] = {}

    def find(self, pod: ObjectKey, metadata: Metadata) -> Workload | ObjectKey | None:
        """The pod's workload; else its owner, which is not in the input; else nothing."""
        reference = metadata.owner
        if reference is None or reference.kind == "Node":
            return None if reference else self._adopter(pod, metadata.labels)
        direct = _key(reference, pod.namespace)
        if direct not in self._chains:
            self._chains[direct] = list(owners(direct, self._documents))
        chain = self._chains[direct]
        top = _likely_top(chain[-1], metadata.labels, self._documents)
        for owner in (*chain, top):
            candidates = self._by_object.get(owner[1:], [])
            if len(candidates) == 1 and not candidates[0].component:
                return candidates[0]
            if workload := _selecting(candidates, metadata.labels):
                return workload
        # The link between the pod and its workload is missing, so the selector has to do.
        kinds = {"Deployment"} if chain[-1].kind == "ReplicaSet" else set()
        stand_ins = (
            workload
            for workload in self._by_namespace[pod.namespace]
            if workload.kind in kinds or workload.kind not in _BUILT_IN_KINDS
        )
        return _selecting(stand_ins, metadata.labels) or top

    def _adopter(self, pod: ObjectKey, labels: Labels) -> Workload | None:
        """An ownerless pod joins a workload that selects it only if it looks like its replica."""
        lookalikes = (
            workload
            for workload in self._by_namespace[pod.namespace]
            if workload.revision_label in labels
            or (not self._input_names_owners and pod.name.startswith(f"{workload.name}-"))
        )
        return _selecting(sorted(lookalikes, key=lambda each: -len(each.name)), labels)


def _selecting(workloads: Iterable[Workload], labels: Labels) -> Workload | None:
    for workload in workloads:
        selector = workload.selector
        if selector and selector.requirements and selector.matches(labels):
            return workload
    return None


def _likely_top(
    owner: ObjectKey, labels: Labels, documents: Mapping[ObjectKey, Document]
) -> ObjectKey:
    """The name of an absent ReplicaSet or Job gives away the Deployment or CronJob that made it."""
    stem, _, suffix = owner.name.rpartition("-")
    if owner not in documents and stem:
        if owner.kind == "ReplicaSet" and labels.get(POD_TEMPLATE_HASH) == suffix:
            return owner._replace(kind="Deployment", name=stem)
        # A CronJob appends the minutes since 1970.
        if owner.kind == "Job" and suffix.isdecimal() and len(suffix) == 8:
            return owner._replace(kind="CronJob", name=stem)
    return owner
