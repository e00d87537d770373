"""What operators create beside their pods: claims, Services and disruption budgets."""

from collections.abc import Collection, Iterable
from itertools import count, islice
from typing import Any

from msgspec.structs import replace

from podgrid_engine.model.api import decode
from podgrid_engine.model.document import Document, ObjectKey
from podgrid_engine.model.labels import Labels
from podgrid_engine.model.paths import FieldPath, Json, value_at, with_value
from podgrid_engine.model.quantity import Quantity, QuantityError, to_amounts
from podgrid_engine.model.refusal import RefusedError, invalid
from podgrid_engine.model.storage import Claim, read_claim_template
from podgrid_engine.workloads.expansion import ExpansionContext


def claim_of(
    document: Document, size_at: FieldPath, class_at: FieldPath | None, default_size: str = "0"
) -> Claim:
    """A ReadWriteOnce claim, from a resource's own fields for its size and its class."""
    size: Any = decode(value_at(document.body, size_at, default_size), Quantity, size_at)  # type: ignore[arg-type]
    try:
        amount = to_amounts({"storage": size}).get("storage", 0)
    except QuantityError as error:
        raise invalid(size_at, str(error)) from None
    written = value_at(document.body, class_at) if class_at else None
    class_name = None if written is None else decode(written, str, class_at or ())
    return Claim(class_name=class_name, size=amount)


def claim_template(document: Document, at: FieldPath) -> Claim:
    """An embedded PersistentVolumeClaim. Operators default its access mode."""
    return _with_access_mode(read_claim_template(value_at(document.body, at, {}), at))


def claim_spec(document: Document, at: FieldPath) -> Claim:
    """The same, written as its `spec` alone."""
    try:
        claim = read_claim_template({"spec": value_at(document.body, at, {})})
    except RefusedError as error:
        moved = (replace(v, path=at + v.path[1:]) for v in error.violations)
        raise RefusedError(*moved) from None
    return _with_access_mode(claim)


def _with_access_mode(claim: Claim) -> Claim:
    return claim if claim.access_modes else replace(claim, access_modes=Claim().access_modes)


def claim_templates(document: Document, at: FieldPath) -> dict[str, Claim]:
    """A list of embedded claims, by name."""
    templates = decode(value_at(document.body, at, []), list[Json], at)
    return {
        str(value_at(template, ("metadata", "name"))): claim_template(document, (*at, index))
        for index, template in enumerate(templates)
    }


def service(name: str, selector: Labels) -> Json:
    metadata, spec = {"name": name}, {"selector": dict(selector)}
    return {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}


def budget(name: str, selector: Labels, **bound: int | str) -> Json:
    """`bound` is minAvailable or maxUnavailable."""
    return {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": name},
        "spec": {"selector": {"matchLabels": dict(selector)}, **bound},
    }


def withdrawn_budgets(
    document: Document, context: ExpansionContext, names: Iterable[str], wanted: Iterable[Json]
) -> list[Json]:
    """An operator deletes a budget that a change does away with. Here it selects no pod."""
    unwanted = set(names) - {each["metadata"]["name"] for each in wanted}
    return [
        with_value(budget(each, {}, minAvailable=0), ("spec", "selector"), None)
        for each in sorted(unwanted)
        if document.baseline
        and context.find(ObjectKey("policy", "PodDisruptionBudget", document.key.namespace, each))
    ]


def instance_numbers(
    existing: Collection[int], primary: int | None, last_made: int, wanted: int
) -> list[int]:
    """The primary first. The highest standby goes first, and new ones come after `last_made`."""
    kept = sorted(existing, key=lambda number: (number != primary, number))[:wanted]
    free = (number for number in count(last_made + 1) if number not in existing)
    return [*kept, *islice(free, wanted - len(kept))]
