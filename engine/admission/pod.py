"""What happens to a pod's spec between its submission and the scheduler's queue."""

from msgspec.structs import replace

from podgrid.engine.admission.defaults import with_default_tolerations, with_defaults
from podgrid.engine.admission.limit_ranger import check_limits, with_limit_defaults
from podgrid.engine.admission.pod_level import check_pod_level
from podgrid.engine.admission.priority import with_priority
from podgrid.engine.admission.runtime_class import with_runtime_class
from podgrid.engine.model.catalog import Catalog
from podgrid.engine.model.podspec import PodSpec, Resources


def admit(spec: PodSpec, namespace: str, catalog: Catalog) -> PodSpec:
    """Harmless on a spec that went through it before. A RefusedError has paths within the pod."""
    ranges = catalog.limit_ranges.get(namespace, ())
    if catalog.version < (1, 34):
        spec = replace(spec, resources=Resources())
    spec = with_limit_defaults(with_defaults(spec), ranges)
    check_pod_level(spec)
    check_limits(spec, ranges)
    return with_runtime_class(with_default_tolerations(with_priority(spec, catalog)), catalog)
