"""Asks admission about the pods of templates that the API server has yet to see a pod of."""

from collections.abc import Iterable
from functools import lru_cache

from msgspec.structs import replace

from podgrid_engine.admission.pod_security import security_violations
from podgrid_engine.admission.validation import validate_created_pod
from podgrid_engine.cluster.validated_objects import ValidatedObjects
from podgrid_engine.model.catalog import Catalog
from podgrid_engine.model.paths import Json
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.quantity import QuantityError
from podgrid_engine.model.refusal import Fault, Refusal, RefusedError, Violation
from podgrid_engine.model.version import Version
from podgrid_engine.model.workload import Workload
from podgrid_engine.support import shortcuts
from podgrid_engine.workloads.pod_factory import PodFactory


def is_untried(workload: Workload) -> bool:
    """Whether the API server has yet to see a pod of this template."""
    if workload.document is None or workload.kind == "Pod":
        return workload.template_changed
    return workload.template_changed or not workload.document.admitted


def try_pods(
    workloads: Iterable[Workload], catalog: Catalog, validated: ValidatedObjects
) -> tuple[list[Pod], frozenset[str]]:
    samples, barred = [], set()
    for workload in workloads:
        outcome = _try_pod(workload, catalog)
        if isinstance(outcome, Pod):
            samples.append(outcome)
        elif isinstance(outcome, Refusal) and is_untried(workload):
            validated.refusals.append(outcome)
            barred.add(workload.id)
    return samples, frozenset(barred)


def _try_pod(workload: Workload, catalog: Catalog) -> Pod | Refusal | None:
    """A pod of the workload's template, or why the API server would refuse every one."""
    try:
        pod = PodFactory(workload, catalog).sample()
    except RefusedError as error:
        return _pod_refusal(workload, error.violations)
    except QuantityError as error:
        return _pod_refusal(workload, (Violation(Fault.INVALID, ("spec",), str(error)),))
    # A Pod that was admitted has had its label keys merged already.
    if workload.kind != "Pod" and (violations := _violations(workload, pod, catalog.version)):
        return _pod_refusal(workload, tuple(violations))
    labels = catalog.namespace_labels(workload.namespace)
    if violations := security_violations(workload.template, labels, _is_whole(workload)):
        return _pod_refusal(workload, tuple(violations))
    return pod


def _violations(workload: Workload, pod: Pod, version: Version) -> list[Violation]:
    """A cluster with assumed nodes is built anew for each edit, which leaves most templates be."""
    spec = _SameSpec(workload.template.get("spec", {}))
    validate = _remembered if shortcuts.enabled else _remembered.__wrapped__
    return validate(spec, tuple(pod.labels.items()), version)


class _SameSpec:
    """Equal only for the very same spec, which is never changed in place."""

    def __init__(self, spec: Json) -> None:
        self.spec = spec

    def __hash__(self) -> int:
        return id(self.spec)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _SameSpec) and other.spec is self.spec


@lru_cache(maxsize=2048)
def _remembered(
    same: _SameSpec, labels: tuple[tuple[str, str], ...], version: Version
) -> list[Violation]:
    return validate_created_pod(dict(labels), same.spec, version)


def _is_whole(workload: Workload) -> bool:
    """A snapshot keeps no security context, and podgrid's model of an operator's pod has none."""
    document = workload.document
    return document is not None and not (document.admitted or document.key.is_custom)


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
