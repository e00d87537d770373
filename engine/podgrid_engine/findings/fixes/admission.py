"""Changes that get a workload's pods past the admission plugin that refuses them."""

from collections.abc import Iterator

from msgspec.structs import replace

from podgrid_engine.admission.limit_ranger import with_limit_defaults
from podgrid_engine.admission.pod_security import ENFORCE_LABEL, LEVELS, breaches
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.findings.finding import Suggestions
from podgrid_engine.findings.fixes.creating import creating_priority_class, creating_runtime_class
from podgrid_engine.findings.fixes.suggesting import drafted, setting
from podgrid_engine.model.api import decode
from podgrid_engine.model.document import ObjectKey
from podgrid_engine.model.paths import FieldPath, value_at
from podgrid_engine.model.podspec import PodSpec
from podgrid_engine.model.quantity import Quantity, parse_quantity
from podgrid_engine.model.workload import Location, Workload
from podgrid_engine.support.text import listed
from podgrid_engine.whatif.proof import Intent


def admitting(context: CheckContext, workload: Workload, field: str) -> Suggestions:
    """`field` is the last name in the path that the refusal blames."""
    if field == "resources":
        yield from _within_limit_ranges(context, workload)
    elif field == "priorityClassName":
        yield creating_priority_class(workload.template["spec"][field])
        change = {("spec", field): None}
        price = "its pods get the default priority"
        yield setting(context, workload, f"Remove {field}", change, price=price)
    elif field == "runtimeClassName":
        yield creating_runtime_class(workload.template["spec"][field])
        change = {("spec", field): None}
        price = "its pods get the default runtime"
        yield setting(context, workload, f"Remove {field}", change, price=price)
    else:
        yield from _within_pod_security(context, workload)


def _within_limit_ranges(context: CheckContext, workload: Workload) -> Suggestions:
    changes = dict(_bounded_amounts(context, workload))
    if changes:
        template = workload.template
        title = "Set " + listed(
            f"the {path[-1]} {str(path[-2])[:-1]} of container "
            f"{value_at(template, (*path[:3], 'name'))} to {amount}"
            for path, amount in changes.items()
        )
        lowers = any(
            parse_quantity(value_at(template, path, 0)) > parse_quantity(amount)
            for path, amount in changes.items()
        )
        price = "it gets less, so check that it needs no more" * lowers
        yield setting(context, workload, title, changes, price=price)


def _bounded_amounts(
    context: CheckContext, workload: Workload
) -> Iterator[tuple[FieldPath, Quantity]]:
    """The requests and limits that have to move, each by as little as the LimitRanges allow."""
    ranges = context.cluster.catalog.limit_ranges.get(workload.namespace, ())
    bounds = [limit for each in ranges for limit in each.limits if limit.type == "Container"]
    spec = with_limit_defaults(decode(workload.template["spec"], PodSpec), ranges)

    def bounded(name: str, amount: Quantity) -> Quantity:
        least = [each.min[name] for each in bounds if name in each.min]
        most = [each.max[name] for each in bounds if name in each.max]
        return min([max([amount, *least], key=parse_quantity), *most], key=parse_quantity)

    for field, containers in (
        ("initContainers", spec.init_containers),
        ("containers", spec.containers),
    ):
        for index, container in enumerate(containers):
            at: FieldPath = ("spec", field, index, "resources")
            asked = value_at(workload.template, (*at, "requests"), {})
            for name, amount in asked.items():
                if bounded(name, amount) != amount:
                    yield (*at, "requests", name), bounded(name, amount)
            for name, amount in container.resources.limits.items():
                needed = bounded(name, max(amount, asked.get(name, 0), key=parse_quantity))
                if needed != amount:
                    yield (*at, "limits", name), needed


def _within_pod_security(context: CheckContext, workload: Workload) -> Suggestions:
    cluster, namespace = context.cluster, workload.namespace
    labels = cluster.catalog.namespace_labels(namespace)
    found = list(breaches(workload.template, labels))
    if not found:
        return
    if all(each.demanded is not None for each in found):
        title = f"Set {listed(dict.fromkeys(each.words for each in found))}"
        change = {each.path: each.demanded for each in found}
        price = "check that its images can run so"
        hardened = setting(context, workload, title, change, price=price)
        yield hardened and replace(hardened, intent=Intent.REPAIRS)
    if document := cluster.inventory.documents.get(ObjectKey("", "Namespace", "", namespace)):
        level = next(
            each
            for each in LEVELS
            if not any(breaches(workload.template, {**labels, ENFORCE_LABEL: each}))
        )
        at = Location(document, ("metadata", "labels", ENFORCE_LABEL))
        title = f"Enforce the level {level} in namespace {namespace}"
        price = "every pod of the namespace gets that freedom"
        yield drafted(context, workload, title, lambda draft: draft.put(at, level), price=price)
