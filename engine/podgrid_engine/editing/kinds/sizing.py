"""How many pods there are, how large, and how important."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from podgrid_engine.admission.validation.names import SUBDOMAIN
from podgrid_engine.editing.fields import Amount, FormField, Number, Word
from podgrid_engine.editing.rule import Rule, RuleKind
from podgrid_engine.model.paths import FieldPath, Json, as_list, as_mapping, value_at, with_value
from podgrid_engine.model.workload import Location, Workload
from podgrid_engine.workloads.expansion import MOST_REPLICAS

_REPLICAS = Number(name="replicas", path=(), help="How many pods to run", high=MOST_REPLICAS)
_PRIORITY_CLASS = Word(
    name="priorityClassName",
    path=(),
    help="A pod of higher priority goes first, and may evict others",
    syntax=SUBDOMAIN,
    words=lambda words, _: words.priority_classes,
)
_PARTS = {
    "requests": ("", "What the scheduler reserves on the node. Blank takes the limit, if any"),
    "limits": (" limit", "No request may exceed its limit"),
}


class ReplicasKind(RuleKind):
    name = "replicas"
    title = "replica count"
    listed = False
    removable = False

    def homes(self, workload: Workload) -> Sequence[FieldPath]:
        return () if workload.per_node or workload.kind == "Pod" else (("replicas",),)

    def locate(self, workload: Workload, home: FieldPath) -> Location | None:
        return workload.replicas_at

    def effective(self, workload: Workload, home: FieldPath) -> Any:
        return None if workload.replicas_at else workload.controller.replicas

    def implied(self, workload: Workload) -> Any:
        return workload.scaler.minimum if workload.scaler else workload.controller.replicas

    def detail(self, rule: Rule) -> str:
        if (scaler := rule.workload.scaler) is None:
            return ""
        if scaler.paused_at is not None:
            return f"paused at {scaler.paused_at:,}"
        now = rule.workload.controller.replicas
        return f"autoscales to {scaler.maximum:,}" + ("" if now == rule.value else f", now {now:,}")

    def fields(self, rule: Rule) -> Sequence[FormField]:
        return (_REPLICAS,)

    def dial(self, rule: Rule) -> FormField:
        return _REPLICAS


class PriorityKind(RuleKind):
    name = "priority"
    title = "priority class"
    listed = False

    def homes(self, workload: Workload) -> Sequence[FieldPath]:
        return (("spec", "priorityClassName"),)

    def fields(self, rule: Rule) -> Sequence[FormField]:
        return (_PRIORITY_CLASS,)

    def summary(self, rule: Rule) -> str:
        return str(rule.value)


class RequestsKind(RuleKind):
    """One container's `resources`. Limits belong to it, as they bound and default the requests."""

    name = "requests"
    title = "requests"
    listed = False

    def homes(self, workload: Workload) -> Sequence[FieldPath]:
        homes: list[FieldPath] = []
        for group in ("containers", "initContainers"):
            count = len(as_list(value_at(workload.template, ("spec", group))))
            homes += [("spec", group, index, "resources") for index in range(count)]
        pod_level = ("spec", "resources")
        return [*homes, pod_level] if value_at(workload.template, pod_level) else homes

    def owner(self, workload: Workload, home: FieldPath) -> str:
        """The name of the container."""
        return str(value_at(workload.template, (*home[:-1], "name"), "the whole pod"))

    def fields(self, rule: Rule) -> Sequence[FormField]:
        written = [name for part in _PARTS for name in _amounts(rule, part)]
        return [
            _amount(part, name)
            for part in _PARTS
            for name in dict.fromkeys(["cpu", "memory", *written])
        ]

    def summary(self, rule: Rule) -> str:
        return self.owner(rule.workload, rule.home) if len(self.homes(rule.workload)) > 1 else ""

    def detail(self, rule: Rule) -> str:
        dial = self.dial(rule)
        amounts = _amounts(rule, "requests" if dial else "limits")
        shown = dial.name if dial else None
        rest = "  ".join(f"{name} {amount}" for name, amount in amounts.items() if name != shown)
        return rest if dial else f"as limits: {rest or 'none'}"

    def dial(self, rule: Rule) -> FormField | None:
        requests = _amounts(rule, "requests")
        name = next((name for name in ("cpu", "memory", *requests) if name in requests), None)
        return _amount("requests", name) if name else None

    def deleted(self, rule: Rule) -> Rule | None:
        if not _amounts(rule, "requests"):
            return None
        return replace(rule, value=with_value(rule.value, ("requests",), None))


def _amounts(rule: Rule, part: str) -> Json:
    return as_mapping(value_at(rule.value, (part,)))


def _amount(part: str, resource: str) -> Amount:
    suffix, help_text = _PARTS[part]
    return Amount(name=resource + suffix, path=(part, resource), help=help_text, blank="none")
