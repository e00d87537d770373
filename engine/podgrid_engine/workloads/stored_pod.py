"""What a template becomes: by admission, and by whatever changed the workload's running pods."""

from typing import NamedTuple

from msgspec.structs import replace

from podgrid_engine.admission import mutation
from podgrid_engine.admission.defaults import with_default_tolerations, with_defaults
from podgrid_engine.admission.injection import INJECTORS, Switches
from podgrid_engine.admission.pod import admit
from podgrid_engine.model.api import Metadata, decode
from podgrid_engine.model.catalog import Catalog
from podgrid_engine.model.labels import Labels
from podgrid_engine.model.paths import Json, value_at
from podgrid_engine.model.podspec import PodSpec
from podgrid_engine.model.precedent import Precedent
from podgrid_engine.model.quantity import QuantityError
from podgrid_engine.model.refusal import RefusedError
from podgrid_engine.model.workload import Workload
from podgrid_engine.workloads.controllers.daemon_set import daemon_tolerations
from podgrid_engine.workloads.controllers.stateful_set import StatefulSetController


class StoredPod(NamedTuple):
    spec: PodSpec
    labels: Labels
    annotations: Labels


def stored_pod(template: Json, workload: Workload, catalog: Catalog) -> StoredPod:
    """A RefusedError has paths within the template."""
    labels, annotations = (
        value_at(template, ("metadata", part), {}) for part in ("labels", "annotations")
    )
    spec = admit(_submitted(template, workload), workload.namespace, catalog)
    now, precedent = StoredPod(spec, labels, annotations), workload.precedent
    # What Admiralty does to a pod is modelled as such.
    if precedent is None or precedent.pod.shape.spec.scheduler_name.startswith("admiralty-"):
        return now
    try:
        was = now
        if (earlier := precedent.template) is not template:
            # A ReplicaSet's template mostly differs from its Deployment's by just one label.
            has_same_spec = earlier.get("spec") == template.get("spec")
            metadata = decode(earlier.get("metadata", {}), Metadata)
            spec = spec if has_same_spec else _earlier_spec(earlier, workload, catalog)
            was = StoredPod(spec, metadata.labels, metadata.annotations)
        return _mutated(was, precedent, now, workload, catalog)
    except (RefusedError, QuantityError):
        # A ReplicaSet that cannot be read is no fault of the present template.
        return now


def _submitted(template: Json, workload: Workload) -> PodSpec:
    spec = decode(template.get("spec", {}), PodSpec, ("spec",))
    if workload.per_node:
        return replace(spec, tolerations=spec.tolerations + daemon_tolerations(spec.host_network))
    return spec


def _earlier_spec(template: Json, workload: Workload, catalog: Catalog) -> PodSpec:
    """Its pods run, even if admission would refuse them today."""
    spec = _submitted(template, workload)
    try:
        return admit(spec, workload.namespace, catalog)
    except RefusedError:
        return with_default_tolerations(with_defaults(spec))


def _mutated(
    was: StoredPod, precedent: Precedent, now: StoredPod, workload: Workload, catalog: Catalog
) -> StoredPod:
    seen = _without_switched_off(precedent.pod.shape.spec, was, now, workload.namespace, catalog)
    spec, labels = mutation.with_injected_containers(was.spec, seen, now.spec), now.labels
    document = workload.document
    # No operator's model has every toleration, but each has those that the user wrote.
    is_operated = document and document.admitted and document.key.is_custom
    # With OnDelete or a partition, though, the running pods may come from an older template.
    controller = workload.controller
    may_lag = isinstance(controller, StatefulSetController) and controller.partition
    if precedent.is_certain or (is_operated and not may_lag):
        spec = mutation.with_tolerations(was.spec, seen, spec)
    if precedent.is_certain:
        spec = mutation.with_other_changes(was.spec, seen, spec)
        labels = mutation.merged_values(was.labels, precedent.labels, labels)
    return StoredPod(spec, labels, now.annotations)


def _without_switched_off(
    seen: PodSpec, was: StoredPod, now: StoredPod, namespace: str, catalog: Catalog
) -> PodSpec:
    """A pod keeps its sidecar when injection is switched off, but its replacement gets none."""
    containers = seen.containers + seen.init_containers
    for injector in [each for each in INJECTORS if any(map(each.made, containers))]:
        before, after = (
            Switches.of(e.labels, e.annotations, namespace, catalog) for e in (was, now)
        )
        verdict = injector.verdict(after)
        if verdict is False or (verdict is None and injector.verdict(before)):
            seen = replace(
                seen,
                containers=tuple(e for e in seen.containers if not injector.made(e)),
                init_containers=tuple(e for e in seen.init_containers if not injector.made(e)),
            )
    return seen
