"""Values that the API server fills in on a pod, though not on a template."""

import math
from collections.abc import Callable, Mapping

from msgspec.structs import replace

from podgrid.engine.model.labels import NOT_READY_TAINT, UNREACHABLE_TAINT
from podgrid.engine.model.podspec import Container, PodSpec, Resources, Toleration
from podgrid.engine.model.quantity import Quantity, parse_quantity
from podgrid.engine.model.requests import container_totals, is_pod_level

_DEFAULT_TOLERATION_SECONDS = 300


def with_defaults(spec: PodSpec) -> PodSpec:
    def defaulted(container: Container) -> Container:
        resources = with_requests(container.resources, container.resources.limits, "its limit")
        ports = container.ports
        if spec.host_network:
            ports = tuple(replace(p, host_port=p.host_port or p.container_port) for p in ports)
        return replace(container, resources=resources, ports=ports)

    spec = _with_pod_level_requests(with_each_container(spec, defaulted))
    spec = with_each_container(spec, lambda each: replace(each, resources=_rounded(each.resources)))
    return replace(spec, resources=_rounded(spec.resources))


def _rounded(resources: Resources) -> Resources:
    """Each quantity is stored rounded up to a thousandth, so the rounding adds up in a sum."""

    def rounded(quantity: Quantity) -> Quantity:
        value = parse_quantity(quantity)
        return f"{math.ceil(value * 1000)}m" if 1000 % value.denominator else quantity

    return replace(
        resources,
        requests={name: rounded(each) for name, each in resources.requests.items()},
        limits={name: rounded(each) for name, each in resources.limits.items()},
    )


def with_each_container(spec: PodSpec, change: Callable[[Container], Container]) -> PodSpec:
    return replace(
        spec,
        containers=tuple(map(change, spec.containers)),
        init_containers=tuple(map(change, spec.init_containers)),
    )


def with_requests(resources: Resources, defaults: Mapping[str, Quantity], origin: str) -> Resources:
    """Fill in the missing requests, and note where they came from."""
    missing = {name: value for name, value in defaults.items() if name not in resources.requests}
    if not missing:
        return resources
    return replace(
        resources,
        requests=resources.requests | missing,
        defaulted_by=resources.defaulted_by | dict.fromkeys(missing, origin),
    )


def _with_pod_level_requests(spec: PodSpec) -> PodSpec:
    if not spec.resources.limits:
        return spec
    totals = container_totals(spec, lambda resources: resources.requests)
    summed = {name: f"{totals[name] * 10**9}n" for name in totals.keys() & {"cpu", "memory"}}
    limits = {name: value for name, value in spec.resources.limits.items() if is_pod_level(name)}
    resources = with_requests(spec.resources, summed, "its containers")
    return replace(spec, resources=with_requests(resources, limits, "its limit"))


def with_default_tolerations(spec: PodSpec) -> PodSpec:
    added = tuple(
        Toleration(key, "Exists", "", "NoExecute", _DEFAULT_TOLERATION_SECONDS)
        for key in (NOT_READY_TAINT, UNREACHABLE_TAINT)
        if not any(
            toleration.key in (key, "") and toleration.effect in ("NoExecute", "")
            for toleration in spec.tolerations
        )
    )
    return replace(spec, tolerations=spec.tolerations + added)
