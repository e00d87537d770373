"""Gives each Pod in the input its workload, making one up where there is none."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from operator import attrgetter

from podgrid_engine.cluster.found_pods import PodReader
from podgrid_engine.cluster.found_shapes import FoundShapes
from podgrid_engine.cluster.ownership import Ownership, UnknownOwner
from podgrid_engine.cluster.shared_pod_fields import FoundReplicas, PodFinder, replica_runs
from podgrid_engine.cluster.validated_objects import ValidatedObjects
from podgrid_engine.cluster.workloads import Expanded
from podgrid_engine.model.catalog import Catalog
from podgrid_engine.model.document import Document, ObjectKey
from podgrid_engine.model.hooks import is_test_hook
from podgrid_engine.model.paths import value_at
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.quantity import QuantityError
from podgrid_engine.model.refusal import RefusedError
from podgrid_engine.model.workload import DesiredPod, Workload
from podgrid_engine.workloads.bare_pods import absent_owner, bare_pod
from podgrid_engine.workloads.controllers.stateful_set import StatefulSetController

_CONTENT = attrgetter("content")


def read_pods(
    validated: ValidatedObjects,
    documents: Mapping[ObjectKey, Document],
    expanded: Expanded,
    catalog: Catalog,
    *,
    names_owners: bool = False,
) -> dict[str, list[Pod]]:
    """The unfinished pods, by workload id. Workloads that it makes up join `expanded`.

    `names_owners` says that some pod outside `validated` has an owner.
    """
    finder = PodFinder()
    runs = [each for each in _replicas(validated, finder) if not each.shared_fields.is_finished]
    ownership = Ownership(
        expanded.workloads.values(),
        documents,
        input_names_owners=names_owners or any(run.shared_fields.identity.owner for run in runs),
    )
    by_owner: dict[Workload | UnknownOwner, list[FoundReplicas]] = defaultdict(list)
    identity = namespace = owner = None
    for run in runs:
        fields = run.shared_fields
        if fields.identity is not identity or fields.namespace != namespace:
            identity, namespace = fields.identity, fields.namespace
            owner = identity.owner and ownership.owner(namespace, identity.owner, identity.labels)
        if owner:
            by_owner[owner].append(run)
            continue
        exists, labels = fields.is_bound or fields.is_admitted, fields.identity.labels
        for document, parts in zip(run.documents, run.parts, strict=True):
            pod = FoundReplicas(fields, (document,), (parts,))
            if not fields.identity.owner:
                if not exists and is_test_hook(document):
                    continue
                if adopter := ownership.adopter(document.key, labels, exists=exists):
                    by_owner[adopter].append(pod)
                    continue
            with validated.refusing(document):
                workload = bare_pod(document)
                if _is_remade(document) and document.baseline:
                    expanded.baselines[workload.id] = bare_pod(document.baseline)
                    pod = finder.find(document.baseline)
                by_owner[workload].append(pod)
    return _pods_by_workload(by_owner, validated, expanded, FoundShapes(catalog))


def _replicas(validated: ValidatedObjects, finder: PodFinder) -> Iterator[FoundReplicas]:
    """Only the first of each run is read."""
    find = validated.remembering(finder.find)
    for run in replica_runs(validated.documents.get(("", "Pod"), ())):
        try:
            first = find(run[0])
        except (RefusedError, QuantityError) as error:
            for document in run:
                validated.refuse(document, error)
        else:
            yield (
                FoundReplicas(first.shared_fields, run, list(map(_CONTENT, run)))
                if run[1:2]
                else first
            )


def _pods_by_workload(
    by_owner: Mapping[Workload | UnknownOwner, list[FoundReplicas]],
    validated: ValidatedObjects,
    expanded: Expanded,
    shapes: FoundShapes,
) -> dict[str, list[Pod]]:
    pods: dict[str, list[Pod]] = {}
    for owner, members in by_owner.items():
        if isinstance(owner, UnknownOwner):
            owner = absent_owner(*owner, [each for run in members for each in run.documents])
        desired = _desired(expanded.baselines.get(owner.id)) | _desired(owner)
        if read := PodReader(owner, desired, shapes).read(members, validated.refuse):
            expanded.workloads.setdefault(owner.id, owner)
            pods.setdefault(owner.id, []).extend(read)
    return pods


def _desired(workload: Workload | None) -> dict[str, DesiredPod]:
    controller = workload and workload.controller
    return (
        {m.name: m for m in controller.members}
        if isinstance(controller, StatefulSetController)
        else {}
    )


def _is_remade(document: Document) -> bool:
    """Whether a Pod's new version is a change to the running one, not a later sighting of it."""
    baseline = document.baseline
    if baseline is None or not value_at(baseline.body, ("spec", "nodeName")):
        return False
    edited = (document.source, document.address) == (baseline.source, baseline.address)
    return edited or not value_at(document.body, ("spec", "nodeName"))
