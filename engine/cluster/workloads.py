"""Expands the input's objects into workloads."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from podgrid.engine.admission.validation import validate_created_pod
from podgrid.engine.cluster.intake import Intake
from podgrid.engine.cluster.ownership import owner_of, owners
from podgrid.engine.model.catalog import Catalog
from podgrid.engine.model.document import Document, Generated, ObjectKey
from podgrid.engine.model.pod import Pod
from podgrid.engine.model.quantity import QuantityError
from podgrid.engine.model.refusal import Fault, Refusal, RefusedError, Violation
from podgrid.engine.model.workload import Workload
from podgrid.engine.sources.manifests import documents_from
from podgrid.engine.workloads.expansion import Context
from podgrid.engine.workloads.kinds import BUILT_IN
from podgrid.engine.workloads.pod_factory import PodFactory


@dataclass
class Expanded:
    workloads: dict[str, Workload] = field(default_factory=dict)
    # By id: the same workloads as first given, where an object was given again or edited.
    baselines: dict[str, Workload] = field(default_factory=dict)
    replica_sets: dict[ObjectKey, list[Document]] = field(default_factory=lambda: defaultdict(list))
    generated: list[Document] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)


def expand_all(
    intake: Intake, documents: Mapping[ObjectKey, Document], context: Context
) -> Expanded:
    expanded = Expanded()
    for kind, expander in BUILT_IN.items():
        for document in intake.documents.get(kind, ()):
            chain = list(owners(owner_of(document), documents))
            if any(owner in documents and owner[:2] in BUILT_IN for owner in chain):
                if document.key.kind == "ReplicaSet":
                    expanded.replica_sets[chain[0]].append(document)
                continue
            with intake.refusing(document):
                expansion = expander(document, context)
                # An old revision of a Deployment that is not in the input.
                if chain and not any(each.controller.replicas != 0 for each in expansion.workloads):
                    continue
                expanded.workloads |= {each.id: each for each in expansion.workloads}
                expanded.assumptions += expansion.assumptions
                source = Generated(f"made by the operator of {document.key}")
                expanded.generated += documents_from(
                    expansion.generated, source, document.key.namespace
                )
            if document.baseline:
                with suppress(RefusedError, QuantityError):
                    first = expander(document.baseline, context)
                    expanded.baselines |= {each.id: each for each in first.workloads}
    return expanded


def try_pod(workload: Workload, catalog: Catalog) -> Pod | Refusal | None:
    """A pod of the workload's template, or why the API server would refuse every one."""
    try:
        pod = PodFactory(workload, catalog).sample()
    except RefusedError as error:
        return _pod_refusal(workload, error.violations)
    except QuantityError as error:
        return _pod_refusal(workload, (Violation(Fault.INVALID, ("spec",), str(error)),))
    spec = workload.template.get("spec", {})
    # A Pod that was admitted has had its label keys merged already.
    if workload.kind != "Pod" and (
        violations := validate_created_pod(dict(pod.labels), spec, catalog.version)
    ):
        return _pod_refusal(workload, tuple(violations))
    return pod


def _pod_refusal(workload: Workload, violations: tuple[Violation, ...]) -> Refusal | None:
    if workload.document is None:
        return None
    locations = [workload.locate(violation.path) for violation in violations]
    document = next((each.document for each in locations if each), workload.document)
    return Refusal(
        document,
        tuple(
            replace(
                violation,
                path=location.path if location and location.document is document else (),
                message=f"its pods are refused: {violation.message}",
            )
            for violation, location in zip(violations, locations, strict=True)
        ),
    )
