import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from msgspec.structs import replace

from podgrid_engine.editing.draft import Draft
from podgrid_engine.findings.check import MISTAKE, Check, Topic
from podgrid_engine.findings.context import CheckContext, written
from podgrid_engine.findings.evidence.pending import unplaced_by_workload
from podgrid_engine.findings.finding import PENDING, Finding, Severity, Suggestions
from podgrid_engine.findings.fixes.suggesting import drafted
from podgrid_engine.model.document import ObjectKey
from podgrid_engine.model.paths import FieldPath, value_at
from podgrid_engine.model.quantity import QuantityError, to_amounts
from podgrid_engine.model.workload import Location, Workload
from podgrid_engine.support.text import listed

# The API server itself spells 1.1Gi as 1181116006400m, so only short numbers are slips.
# A lone digit without a unit is a way to ask for next to nothing.
_TOO_SMALL = re.compile(r"[1-9]\d{0,4}m|[1-9]\d{1,4}")
# From 50 up. A real request is seldom for less memory than this with each CPU.
_MANY_CPUS = re.compile(r"[5-9]\d|[1-9]\d{2,4}")
_LEAST_MEMORY_PER_CPU = 256 * 2**20


class QuantityInWrongUnit(Check):
    """Memory or storage is written with m or no unit for Mi, or cpu without its m.

    The suffix m means thousandths, so 512m is half a byte, and a plain 512 is 512 bytes. The API
    server accepts both. A container with such a memory limit cannot start, such a request reserves
    nothing, and such a quota admits no pod. A plain cpu: 200 is 200 CPUs. podgrid takes 50 or more
    for a slip where the container has far less memory than goes with them.

    To fix it, write memory in Mi and cpu in m.

    ```yaml
    limits: {memory: 512m}   # 512Mi
    ```
    """

    id = "quantity-in-wrong-unit"
    topic = Topic.REFUSALS
    depth = MISTAKE

    def check(self, context: CheckContext) -> Iterator[Finding]:
        for workload in context.workloads:
            yield from self._in_containers(context, workload)
            yield from self._in_quotas(context, workload)

    def _in_containers(self, context: CheckContext, workload: Workload) -> Iterator[Finding]:
        spec = workload.template.get("spec", {})
        for field in ("initContainers", "containers"):
            for index, container in enumerate(spec.get(field, ())):
                if _has_cpu_slip(container.get("resources") or {}):
                    yield from self._in_cpu(context, workload, ("spec", field, index))
                slips = [
                    location
                    for part in ("limits", "requests")
                    for name in _too_small(value_at(container, ("resources", part), {}))
                    if (
                        location := written(
                            workload, ("spec", field, index, "resources", part, name)
                        )
                    )
                ]
                if not slips:
                    continue
                part, resource = slips[0].path[-2:]
                is_limit, name = part == "limits", container.get("name")
                effect = "the container cannot run" if is_limit else "next to nothing is reserved"
                yield Finding(
                    self.id,
                    Severity.ERROR if is_limit else Severity.WARNING,
                    workload.id,
                    f"The {resource} {'limit' if is_limit else 'request'} of container {name} is "
                    f"{_in_bytes(slips[0].value)}, so {effect}.",
                    slips[0],
                    subject=name,
                    suggest=partial(_suggest, context, workload, slips, "Mi"),
                )

    def _in_cpu(
        self, context: CheckContext, workload: Workload, at: FieldPath
    ) -> Iterator[Finding]:
        paths = ((*at, "resources", part, "cpu") for part in ("requests", "limits"))
        located = filter(None, (written(workload, path) for path in paths))
        slips = [each for each in located if _MANY_CPUS.fullmatch(str(each.value))]
        # Where the pods find no node, the finding about that has the same fix.
        if slips and workload.id not in unplaced_by_workload(context):
            name, cpus = value_at(workload.template, (*at, "name")), slips[0].value
            yield Finding(
                self.id,
                Severity.WARNING,
                workload.id,
                f"Container {name} reserves {cpus} whole CPUs, since that amount has no m.",
                slips[0],
                subject=(name, "cpu"),
                suggest=partial(_suggest, context, workload, slips, "m"),
            )

    def _in_quotas(self, context: CheckContext, workload: Workload) -> Iterator[Finding]:
        namespace = workload.namespace
        for quota in context.cluster.catalog.quotas.get(namespace, ()):
            waiting = unplaced_by_workload(context).get(workload.id)
            key = ObjectKey("", "ResourceQuota", namespace, quota.name)
            document = context.cluster.inventory.documents.get(key)
            why = waiting[0].message if waiting else None
            if not (document and why and f"quota {quota.name}:" in why):
                continue
            hard = value_at(document.body, ("spec", "hard"), {})
            slips = [Location(document, ("spec", "hard", name)) for name in _too_small(hard)]
            if slips:
                yield Finding(
                    self.id,
                    Severity.ERROR,
                    workload.id,
                    f"Its pods are not created: the quota {quota.name} limits "
                    f"{slips[0].path[-1]} to {_in_bytes(slips[0].value)}.",
                    slips[0],
                    subject=key,
                    explains=(PENDING,),
                    suggest=partial(_suggest, context, workload, slips, "Mi"),
                    shared_cause=key,
                )


def _too_small(amounts: Mapping[str, Any]) -> list[str]:
    return [
        name
        for name, amount in amounts.items()
        if name.endswith(("memory", "storage"))
        and "/" not in name
        and _TOO_SMALL.fullmatch(str(amount))
    ]


def _has_cpu_slip(resources: Mapping[str, Any]) -> bool:
    """Whether a container reserves many CPUs, with nothing else that a large job would need."""
    amounts = {**(resources.get("limits") or {}), **(resources.get("requests") or {})}
    if not _MANY_CPUS.fullmatch(str(amounts.get("cpu"))) or any("/" in name for name in amounts):
        return False
    cpus = int(amounts["cpu"])
    if "memory" not in amounts:
        # Millicores come in round numbers, and machines in sizes such as 64 and 96.
        return cpus % 25 == 0 or cpus >= 250
    with suppress(QuantityError):
        return to_amounts(amounts)["memory"] < cpus * _LEAST_MEMORY_PER_CPU
    return False


def _in_bytes(amount: object) -> str:
    text = str(amount)
    if text.endswith("m"):
        return f"{text}, which is {int(text[:-1]) / 1000:g} bytes, since m means thousandths"
    return f"{text}, which without a unit is {text} bytes"


def _suggest(
    context: CheckContext, workload: Workload, slips: list[Location], unit: str
) -> Suggestions:
    """Never safe: the amount that was meant may not fit where the pod runs now."""
    meant = [f"{str(each.value).removesuffix('m')}{unit}" for each in slips]

    def write(draft: Draft) -> None:
        for location, amount in zip(slips, meant, strict=True):
            draft.put(location, amount)

    suggestion = drafted(context, workload, f"Write {listed(dict.fromkeys(meant))}", write)
    yield suggestion and replace(suggestion, respells=True)
