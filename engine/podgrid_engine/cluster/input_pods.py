"""Gives each Pod in the input its workload, making one up where there is none."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from itertools import groupby
from operator import itemgetter

from podgrid_engine.cluster.found_pods import PodReader
from podgrid_engine.cluster.found_shapes import FoundShapes
from podgrid_engine.cluster.ownership import Ownership, UnknownOwner
from podgrid_engine.cluster.shared_pod_fields import FoundPod, Identity, PodFinder
from podgrid_engine.cluster.validated_objects import ValidatedObjects
from podgrid_engine.cluster.workloads import Expanded
from podgrid_engine.model.catalog import Catalog
from podgrid_engine.model.document import Document, ObjectKey
from podgrid_engine.model.hooks import is_test_hook
from podgrid_engine.model.paths import value_at
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.workload import DesiredPod, Workload
from podgrid_engine.workloads.bare_pods import absent_owner, bare_pod
from podgrid_engine.workloads.controllers.stateful_set import StatefulSetController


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
    finder, shapes = PodFinder(), FoundShapes(catalog)
    found = map(itemgetter(1), validated.read("", "Pod", finder.find))
    runs = [
        (fields, list(run))
        for fields, run in groupby(found, itemgetter(2))
        if not fields.is_finished
    ]
    ownership = Ownership(
        expanded.workloads.values(),
        documents,
        input_names_owners=names_owners or any(fields.identity.owner for fields, _ in runs),
    )

    @cache
    def owner_of_replicas(namespace: str, identity: Identity) -> Workload | UnknownOwner | None:
        reference = identity.owner
        return ownership.owner(namespace, reference, identity.labels) if reference else None

    by_owner: dict[Workload | UnknownOwner, list[FoundPod]] = defaultdict(list)
    for fields, run in runs:
        identity = fields.identity
        if owner := owner_of_replicas(fields.namespace, identity):
            by_owner[owner] += run
            continue
        exists = fields.is_bound or fields.is_admitted
        for pod in run:
            document = pod[0]
            if not identity.owner:
                if not exists and is_test_hook(document):
                    continue
                if owner := ownership.adopter(document.key, identity.labels, exists=exists):
                    by_owner[owner].append(pod)
                    continue
            with validated.refusing(document):
                workload = bare_pod(document)
                if _is_remade(document) and document.baseline:
                    expanded.baselines[workload.id] = bare_pod(document.baseline)
                    pod = finder.find(document.baseline)
                by_owner[workload].append(pod)

    pods: dict[str, list[Pod]] = {}
    for owner, members in by_owner.items():
        if isinstance(owner, UnknownOwner):
            owner = absent_owner(*owner, [document for document, _, _ in members])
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
