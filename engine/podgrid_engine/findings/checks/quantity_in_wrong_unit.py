import re
from collections.abc import Iterator, Mapping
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
from podgrid_engine.model.paths import value_at
from podgrid_engine.model.workload import Location, Workload
from podgrid_engine.support.text import listed

# The API server itself spells 1.1Gi as 1181116006400m, so only short numbers are slips.
# A lone digit without a unit is a way to ask for next to nothing.
_TOO_SMALL = re.compile(r"[1-9]\d{0,4}m|[1-9]\d{1,4}")


class QuantityInWrongUnit(Check):
    """An amount of memory or storage is written with m, or with no unit, where Mi was meant.

    The suffix m means thousandths, so 512m is half a byte, and a plain 512 is 512 bytes. The API
    server accepts both. A container with such a memory limit cannot start, such a request reserves
    nothing, and such a quota admits no pod.

    To fix it, write the amount in Mi.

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
                    suggest=partial(_suggest, context, workload, slips),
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
                    suggest=partial(_suggest, context, workload, slips),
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


def _in_bytes(amount: object) -> str:
    text = str(amount)
    if text.endswith("m"):
        return f"{text}, which is {int(text[:-1]) / 1000:g} bytes, since m means thousandths"
    return f"{text}, which without a unit is {text} bytes"


def _suggest(context: CheckContext, workload: Workload, slips: list[Location]) -> Suggestions:
    """Never safe: the amount that was meant may not fit where the pod runs now."""
    meant = [f"{str(each.value).removesuffix('m')}Mi" for each in slips]

    def write(draft: Draft) -> None:
        for location, amount in zip(slips, meant, strict=True):
            draft.put(location, amount)

    suggestion = drafted(context, workload, f"Write {listed(dict.fromkeys(meant))}", write)
    yield suggestion and replace(suggestion, respells=True)
