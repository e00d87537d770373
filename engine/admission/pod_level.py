"""Requests and limits for the pod as a whole."""

from collections.abc import Iterator

from podgrid.engine.model.podspec import PodSpec
from podgrid.engine.model.quantity import format_amount, parse_quantity, to_amount
from podgrid.engine.model.refusal import Fault, RefusedError, Violation
from podgrid.engine.model.requests import container_totals, exact


def check_pod_level(spec: PodSpec) -> None:
    """They must still cover the containers once these have their defaults."""
    if spec.resources.requests and (violations := list(_violations(spec))):
        raise RefusedError(*violations)


def _violations(spec: PodSpec) -> Iterator[Violation]:
    totals = container_totals(spec, lambda each: each.requests)
    for name, request in exact(spec.resources.requests).items():
        if totals.get(name, 0) > request:
            given, needed = (
                format_amount(name, to_amount(name, each)) for each in (request, totals[name])
            )
            yield Violation(
                Fault.INVALID,
                ("spec", "resources", "requests", name),
                f"{given} is below the {needed} that the containers request with their defaults",
            )
    for name, limit in spec.resources.limits.items():
        for container in spec.containers:
            own = container.resources.limits.get(name, 0)
            if parse_quantity(own) > parse_quantity(limit):
                yield Violation(
                    Fault.INVALID,
                    ("spec", "resources", "limits", name),
                    f"{limit} is below the limit of {own} that container {container.name} gets",
                )
