"""Expands custom resources: first what the API server accepts, then what operators make of it."""

from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from podgrid_engine.cluster.validated_objects import ValidatedObjects
from podgrid_engine.model.document import Document, ObjectKey
from podgrid_engine.model.quantity import QuantityError
from podgrid_engine.model.refusal import Fault, Refusal, RefusedError, Violation
from podgrid_engine.model.version import Version
from podgrid_engine.model.workload import Workload
from podgrid_engine.workloads.controllers.stateful_set import without_members
from podgrid_engine.workloads.expansion import Expansion, ExpansionContext
from podgrid_engine.workloads.operators.field_layout import Operator

Operators = Mapping[tuple[str, str], Operator]


class Resource(NamedTuple):
    document: Document
    expansion: Expansion
    # Its workloads as first given, if it or anything that shapes them was given again or edited.
    baselines: list[Workload]
    # The Services that the change to it calls for, and those that its operator deletes.
    new_services: Set[ObjectKey] = frozenset()
    deleted_services: Set[ObjectKey] = frozenset()

    @property
    def retired(self) -> list[Workload]:
        """Components that it no longer has. Their pods remain to be deleted."""
        kept = {each.id for each in self.expansion.workloads}
        return [
            replace(
                each,
                document=self.document,
                controller=without_members(each),
                locations={},
                replicas_at=None,
            )
            for each in self.baselines
            if each.id not in kept
        ]


def expand_resources(
    validated: ValidatedObjects, operators: Operators, context: ExpansionContext
) -> Iterator[Resource]:
    kinds = [kind for kind in sorted(operators) if validated.documents.get(kind)]
    for kind in kinds:
        checked = [
            _accepted(each, operators[kind], validated, context)
            for each in validated.documents[kind]
        ]
        validated.documents[kind] = list(filter(None, checked))
    context = replace(context, refused={each.document.key for each in validated.refusals})
    for kind in kinds:
        for document in validated.documents[kind]:
            resource = None
            with validated.refusing(document):
                resource = _expand(document, operators[kind], context)
            if resource is None and document.baseline and document.admitted:
                with suppress(RefusedError, QuantityError):
                    resource = _expand(document.baseline, operators[kind], context)
            if resource:
                yield resource


def _expand(document: Document, operator: Operator, context: ExpansionContext) -> Resource:
    expansion = operator.expand(document, context)
    inputs = (context.find(key) for workload in expansion.workloads for key in workload.inputs)
    # Beside a running resource, an input that no server has admitted is new, and so a change too.
    changes = (e.baseline or (document.admitted and not e.admitted) for e in inputs if e)
    if document.baseline or any(changes):
        with suppress(RefusedError, QuantityError):
            first = operator.expand(document.baseline or document, replace(context, as_loaded=True))
            was, now = (_services(each, document.key.namespace) for each in (first, expansion))
            deleted = was - now if operator.prunes_services else set()
            return Resource(document, expansion, list(first.workloads), now - was, deleted)
    return Resource(document, expansion, [])


def _services(expansion: Expansion, namespace: str) -> set[ObjectKey]:
    return {
        ObjectKey("", "Service", namespace, each["metadata"]["name"])
        for each in expansion.generated
        if each["kind"] == "Service"
    }


def _accepted(
    document: Document, operator: Operator, validated: ValidatedObjects, context: ExpansionContext
) -> Document | None:
    """The version that the cluster would hold, if any."""
    violations = _violations(document, operator, context.version)
    if document.admitted:
        # It answers only for what was changed, as its CRD may be newer than podgrid.
        first = document.baseline
        earlier = _violations(first, operator, context.version) if first else violations
        violations = [v for v in violations if v not in earlier or v.fault is Fault.WRONG_TYPE]
    if not violations:
        return document
    validated.refusals.append(Refusal(document, tuple(violations)))
    if document.admitted and document.baseline:
        readable = _violations(document.baseline, operator, context.version)
        if not any(each.fault is Fault.WRONG_TYPE for each in readable):
            return document.baseline
    return None


def _violations(document: Document, operator: Operator, version: Version) -> list[Violation]:
    try:
        return operator.violations(document, version)
    except RefusedError as error:
        return list(error.violations)
