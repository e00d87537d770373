"""Expands the input's objects into workloads."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress

from msgspec import Struct, field

from podgrid_engine.cluster.ownership import Ownership, owner_of, owners
from podgrid_engine.cluster.resources import Resource, expand_resources
from podgrid_engine.cluster.scalers import Scalers
from podgrid_engine.cluster.validated_objects import ValidatedObjects
from podgrid_engine.formats.manifests import documents_from
from podgrid_engine.model.document import Document, Generated, ObjectKey
from podgrid_engine.model.hooks import is_test_hook
from podgrid_engine.model.inventory import Inventory
from podgrid_engine.model.paths import as_list, value_at
from podgrid_engine.model.quantity import QuantityError
from podgrid_engine.model.refusal import RefusedError
from podgrid_engine.model.workload import Workload
from podgrid_engine.workloads.expansion import ExpansionContext
from podgrid_engine.workloads.kinds import BUILT_IN
from podgrid_engine.workloads.operators.known import operators_in
from podgrid_engine.workloads.operators.unmodelled import unmodelled_notes


class Expanded(Struct):
    scalers: Scalers
    workloads: dict[str, Workload] = {}
    # By id: the same workloads as first given, where an object was given again or edited.
    baselines: dict[str, Workload] = {}
    replica_sets: dict[ObjectKey, list[Document]] = field(default_factory=lambda: defaultdict(list))
    # By id: the revision that an operator's one StatefulSet is to run.
    update_revisions: dict[str, str] = {}
    # What operators would add to the input, or put in place of what it holds. None deletes one.
    generated: dict[ObjectKey, Document | None] = {}
    assumptions: list[str] = []

    def add(self, workloads: Sequence[Workload]) -> None:
        self.workloads |= {each.id: self.scalers.attached(each) for each in workloads}

    @property
    def effects(self) -> object:
        """What it decides besides workloads."""
        return {key: each and each.body for key, each in self.generated.items()}, self.assumptions


def expand_all(
    validated: ValidatedObjects, inventory: Inventory, context: ExpansionContext
) -> Expanded:
    expanded = expand_custom(validated, inventory, context)
    expanded.assumptions += unmodelled_notes(validated.documents, operators_in(context))
    operated = Ownership(expanded.workloads.values(), inventory.documents)
    for kind in BUILT_IN:
        for document in validated.documents.get(kind, ()):
            is_made = document.admitted or not is_test_hook(document)
            if is_made and not operated.runs_for_another(document):
                _expand_built_in(document, validated, inventory.documents, context, expanded)
    return expanded


def expand_custom(
    validated: ValidatedObjects, inventory: Inventory, context: ExpansionContext
) -> Expanded:
    expanded, operators = Expanded(Scalers(validated)), operators_in(context)
    expanded.scalers.bound(validated, operators)
    resources = list(expand_resources(validated, operators, context))
    for resource in resources:
        expanded.add(resource.expansion.workloads)
        expanded.baselines |= {each.id: each for each in resource.baselines}
        deleted = (inventory.documents.get(key) for key in resource.deleted_services)
        expanded.generated |= {each.key: None for each in deleted if each and each.admitted}
        expanded.generated |= {each.key: each for each in _generated(resource, inventory)}
        expanded.assumptions += resource.expansion.assumptions
    for workload in expanded.workloads.values():
        if revision := _update_revision(workload, inventory):
            expanded.update_revisions[workload.id] = revision
    # Last, so that a successor that takes over their pods has the first claim on them.
    expanded.workloads |= {each.id: each for resource in resources for each in resource.retired}
    return expanded


def _update_revision(workload: Workload, inventory: Inventory) -> str:
    names = [name for kind, name in workload.parts if kind == "StatefulSet"]
    if len(names) != 1:
        return ""
    made = inventory.documents.get(ObjectKey("apps", "StatefulSet", workload.namespace, names[0]))
    return str(value_at(made.body, ("status", "updateRevision"), "")) if made else ""


def _generated(resource: Resource, inventory: Inventory) -> Sequence[Document]:
    key = resource.document.key
    source = Generated(f"made by the operator of {key}")
    reconciled = resource.document.admitted and bool(resource.document.stored.get("status"))

    def is_wanted(made: Document) -> bool:
        given = inventory.documents.get(made.key)
        if given is None:
            # An operator that has done its work and left one out was configured to.
            is_left_out = reconciled and made.key.kind in inventory.listed_kinds
            return not is_left_out or made.key in resource.new_services
        # A budget follows its resource. Strimzi's name it as an owner, but not as the controller.
        references = as_list(value_at(given.stored, ("metadata", "ownerReferences")))
        named = [(value_at(each, ("kind",)), value_at(each, ("name",))) for each in references]
        bounds = (
            [value_at(each.body, ("spec", field)) for each in (given, made)]
            for field in ("minAvailable", "maxUnavailable")
        )
        # Only an edit turns one kind of bound into the other, or withdraws the budget.
        is_edited = resource.document.baseline is not None
        has_moved = any(was != now and (is_edited or None not in (was, now)) for was, now in bounds)
        return has_moved and (key.kind, key.name) in named

    return list(
        filter(is_wanted, documents_from(resource.expansion.generated, source, key.namespace))
    )


def _expand_built_in(
    document: Document,
    validated: ValidatedObjects,
    documents: Mapping[ObjectKey, Document],
    context: ExpansionContext,
    expanded: Expanded,
) -> None:
    chain = list(owners(owner_of(document), documents))
    if any(owner in documents and owner[:2] in BUILT_IN for owner in chain):
        if document.key.kind == "ReplicaSet":
            expanded.replica_sets[chain[0]].append(document)
        return
    expander = BUILT_IN[document.key[:2]]
    with validated.refusing(document):
        workloads = expander(document, context).workloads
        # An old revision of a Deployment that is not in the input.
        if chain and all(each.controller.replicas == 0 for each in workloads):
            return
        expanded.add(workloads)
    if document.baseline:
        with suppress(RefusedError, QuantityError):
            first = expander(document.baseline, context)
            expanded.baselines |= {each.id: each for each in first.workloads}
