"""What a pod reserves on its node."""

from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import NamedTuple

from podgrid_engine.model import releases
from podgrid_engine.model.podspec import Container, PodSpec, Resources
from podgrid_engine.model.quantity import Quantity, parse_quantity, to_amount
from podgrid_engine.model.version import Version
from podgrid_engine.support import shortcuts

Exact = dict[str, Fraction]

# What NodeResourcesFit's score charges a container that does not name the resource.
_STAND_INS: Mapping[str, Quantity] = {"cpu": "100m", "memory": "200Mi"}


def exact(quantities: Mapping[str, Quantity]) -> Exact:
    return {name: parse_quantity(quantity) for name, quantity in quantities.items()}


def _plus(first: Exact, second: Exact) -> Exact:
    total = first | second
    for name in first.keys() & second.keys():
        total[name] += first[name]
    return total


def _larger(first: Exact, second: Exact) -> Exact:
    return first | second | {name: max(first[name], second[name]) for name in first.keys() & second}


def _rounded(values: Exact) -> dict[str, int]:
    return {name: to_amount(name, value) for name, value in values.items()}


def container_totals(spec: PodSpec, of: Callable[[Resources], Mapping[str, Quantity]]) -> Exact:
    """The larger of what runs together in the end, and of each step on the way there."""
    sidecars: Exact = {}
    peak: Exact = {}
    for container in spec.init_containers:
        running = _plus(sidecars, exact(of(container.resources)))
        peak = _larger(peak, running)
        if container.restartable:
            sidecars = running
    total = sidecars
    for container in spec.containers:
        total = _plus(total, exact(of(container.resources)))
    return _larger(total, peak)


def is_pod_level(resource: str) -> bool:
    return resource in ("cpu", "memory") or resource.startswith("hugepages-")


def _requests(
    spec: PodSpec, stand_ins: Mapping[str, Quantity], pod_level: Mapping[str, Quantity]
) -> dict[str, int]:
    total = container_totals(spec, lambda resources: {**stand_ins, **resources.requests})
    total |= {name: value for name, value in exact(pod_level).items() if is_pod_level(name)}
    return _rounded(_plus(total, exact(spec.overhead)))


def real_limits(spec: PodSpec) -> dict[str, int]:
    total = container_totals(spec, lambda each: each.limits) | exact(spec.resources.limits)
    overhead = {name: value for name, value in exact(spec.overhead).items() if name in total}
    return _rounded(_plus(total, overhead))


class Reservation(NamedTuple):
    real: Mapping[str, int]
    # As NodeResourcesFit scores the pod being placed: it overlooks pod-level requests.
    incoming_score: Mapping[str, int]
    # As NodeResourcesFit counts the pod once it is on a node.
    bound_score: Mapping[str, int]


_RESERVATIONS: dict[tuple[str, Version], Reservation] = {}
_MOST_RESERVATIONS = 4096


def reservation(spec: PodSpec, version: Version) -> Reservation:
    """Most workloads ask for one of a few sizes, and each size is added up only once."""
    if not shortcuts.enabled:
        return _reservation(spec, version)
    sizes = (
        [(each.resources.requests, each.restartable) for each in spec.init_containers],
        [each.resources.requests for each in spec.containers],
        spec.resources.requests,
        spec.overhead,
    )
    if (known := _RESERVATIONS.get(key := (repr(sizes), version))) is None:
        if len(_RESERVATIONS) >= _MOST_RESERVATIONS:
            _RESERVATIONS.clear()
        known = _RESERVATIONS[key] = _reservation(spec, version)
    return known


def _reservation(spec: PodSpec, version: Version) -> Reservation:
    pod_level = spec.resources.requests
    real = incoming = _requests(spec, {}, pod_level)
    containers = spec.containers + spec.init_containers
    if pod_level or not all(
        each.resources.requests.keys() >= _STAND_INS.keys() for each in containers
    ):
        incoming = _requests(spec, _STAND_INS, {})
    if version not in releases.SIDECARS_ADD_UP_IN_SCORES:
        return Reservation(real, incoming, _sidecars_as_init_peaks(spec))
    if not pod_level:
        return Reservation(real, incoming, incoming)
    missing = {name: value for name, value in _STAND_INS.items() if name not in real}
    return Reservation(real, incoming, _requests(spec, missing, pod_level))


def _sidecars_as_init_peaks(spec: PodSpec) -> dict[str, int]:
    def charged(container: Container, beside: Exact) -> Exact:
        return exact(_STAND_INS) | _plus(beside, exact(container.resources.requests))

    total: Exact = {}
    for container in spec.containers:
        total = _plus(total, charged(container, {}))
    sidecars: Exact = {}
    for container in spec.init_containers:
        total = _larger(total, charged(container, sidecars))
        if container.restartable:
            sidecars = _plus(sidecars, exact(container.resources.requests))
    return _rounded(_plus(total, exact(spec.overhead)))
