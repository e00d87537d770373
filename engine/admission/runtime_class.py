"""A RuntimeClass adds its overhead, node selector and tolerations to a pod."""

from msgspec.structs import replace

from podgrid.engine.model.catalog import Catalog
from podgrid.engine.model.podspec import PodSpec
from podgrid.engine.model.policies import RuntimeClass
from podgrid.engine.model.refusal import forbidden
from podgrid.engine.model.requests import exact


def with_runtime_class(spec: PodSpec, catalog: Catalog) -> PodSpec:
    name = spec.runtime_class_name
    if "RuntimeClass" not in catalog.known_kinds:
        return spec
    if name and name not in catalog.runtime_classes:
        raise forbidden(("spec", "runtimeClassName"), f"there is no RuntimeClass {name}")
    runtime = catalog.runtime_classes.get(name) or RuntimeClass()
    overhead, scheduling = runtime.overhead.pod_fixed, runtime.scheduling
    if spec.overhead and exact(spec.overhead) != exact(overhead):
        raise forbidden(("spec", "overhead"), "only a RuntimeClass may set the overhead")
    for key, value in scheduling.node_selector.items():
        if spec.node_selector.get(key, value) != value:
            raise forbidden(("spec", "nodeSelector", key), f"RuntimeClass {name} demands {value}")
    return replace(
        spec,
        overhead=overhead,
        node_selector=spec.node_selector | scheduling.node_selector,
        tolerations=tuple(dict.fromkeys(spec.tolerations + scheduling.tolerations)),
    )
