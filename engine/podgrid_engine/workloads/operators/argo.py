"""An Argo Rollout: its pod template, and the sizes of its ReplicaSets at each step."""

import re
from collections.abc import Iterator
from math import ceil
from typing import Annotated

from msgspec import Meta

from podgrid_engine.model.api import Api, decode
from podgrid_engine.model.document import Document, ObjectKey
from podgrid_engine.model.paths import Json, as_mapping, value_at
from podgrid_engine.model.podspec import PREFERRED, REQUIRED
from podgrid_engine.model.selectors import Selector
from podgrid_engine.model.workload import Location
from podgrid_engine.workloads.controllers.argo import (
    ROLLOUT_HASH,
    RecordedRollout,
    RolloutController,
    StepSizes,
    avoided_revision,
)
from podgrid_engine.workloads.controllers.replica_set import RollingUpdate
from podgrid_engine.workloads.deployment import REPLICAS, rolling_update
from podgrid_engine.workloads.expansion import (
    Expansion,
    ExpansionContext,
    check_pod_count,
    replica_count,
    spec_selector,
)
from podgrid_engine.workloads.operators.field_layout import LABELS, FieldLayout, Operator
from podgrid_engine.workloads.operators.template_builder import TemplateBuilder

_LAYOUT = FieldLayout.of(("spec",), template="template")
_TEMPLATE = ("spec", "template")
_PAUSED = ("spec", "paused")
_REFERENCE = ("spec", "workloadRef")
_BLUE_GREEN = ("spec", "strategy", "blueGreen")
_CANARY = ("spec", "strategy", "canary")

_Count = Annotated[int, Meta(ge=0)]


class _CanaryScale(Api, frozen=True):
    replicas: _Count | None = None
    weight: _Count | None = None
    match_traffic_weight: bool = False


class _CanaryStep(Api, frozen=True):
    set_weight: _Count | None = None
    set_canary_scale: _CanaryScale | None = None


class _Routing(Api, frozen=True):
    max_traffic_weight: Annotated[int, Meta(gt=0)] = 100


class _PodLabels(Api, frozen=True):
    labels: dict[str, str] = {}


class _Weight(Api, frozen=True):
    weight: int = 1


class _Threshold(Api, frozen=True):
    type: str = "Percent"
    value: _Count = 100


class _RolloutStrategy(Api, frozen=True):
    """The fields of both `canary` and `blueGreen`."""

    steps: tuple[_CanaryStep, ...] = ()
    traffic_routing: _Routing | None = None
    dynamic_stable_scale: bool = False
    min_pods_per_replica_set: _Count = 0
    replica_progress_threshold: _Threshold = _Threshold()
    preview_replica_count: _Count | None = None
    anti_affinity: dict[str, _Weight] = {}
    stable_metadata: _PodLabels = _PodLabels()
    canary_metadata: _PodLabels = _PodLabels()
    active_metadata: _PodLabels = _PodLabels()
    preview_metadata: _PodLabels = _PodLabels()


class _WorkloadRef(Api, frozen=True):
    kind: str = "Deployment"
    name: str = ""
    scale_down: str = "never"


def _expand(rollout: Document, context: ExpansionContext) -> Expansion:
    source, builder = _source(rollout, context)
    if builder is None:
        note = f"{rollout.key} makes no pods: {source}, which holds its template, is not there."
        return Expansion(assumptions=[note])
    workload = builder.workload(
        controller=_controller(rollout, _recorded(rollout, context)),
        replicas_at=Location(rollout, REPLICAS),
        selector=_selector(rollout, context.find(source), builder),
        spreads_by_selector=True,
        inputs=frozenset({source} - {rollout.key}),
        revision_label=ROLLOUT_HASH,
    )
    notes = []
    if _is_halted(rollout) and workload.controller.replicas != replica_count(rollout, REPLICAS):
        notes.append(f"{rollout.key} keeps its size while it is paused.")
    if _reference(rollout).scale_down != "never":
        notes.append(f"{source} is shown as written, though {rollout.key} will scale it down.")
    return Expansion([workload], assumptions=notes)


def _reference(rollout: Document) -> _WorkloadRef:
    return decode(value_at(rollout.body, _REFERENCE, {}), _WorkloadRef, _REFERENCE)


def _source(
    rollout: Document, context: ExpansionContext
) -> tuple[ObjectKey, TemplateBuilder | None]:
    """The object that holds the pod template, and that template."""
    reference = _reference(rollout)
    if not reference.name:
        return rollout.key, TemplateBuilder(rollout, _LAYOUT)
    is_bare = reference.kind == "PodTemplate"
    key = ObjectKey(
        "" if is_bare else "apps", reference.kind, rollout.key.namespace, reference.name
    )
    if (holder := context.find(key)) is None:
        return key, None
    builder = TemplateBuilder(rollout, FieldLayout({}))
    builder.take((), Location(holder, ("template",) if is_bare else _TEMPLATE))
    return key, builder


def _selector(rollout: Document, holder: Document | None, builder: TemplateBuilder) -> Selector:
    for document in filter(None, (rollout, holder)):
        if (selector := spec_selector(document)).requirements:
            return selector
    return Selector.of({k: str(v) for k, v in as_mapping(builder.get(LABELS)).items()})


def _recorded(rollout: Document, context: ExpansionContext) -> RecordedRollout:
    status, key = as_mapping(rollout.stored.get("status")), rollout.key
    stable, current = (str(status.get(each, "")) for each in ("stableRS", "currentPodHash"))
    service, made = status.get("blueGreen"), _replica_sets(key, context)
    if made and _is_halted(rollout.baseline or rollout):
        # While a new replica count waits, the status does not follow the template either.
        current = max(made, key=lambda e: (_number(made[e], "revision") or 0, e == current))
    affinity = value_at(made.get(current), (*_TEMPLATE, "spec", "affinity"))
    return RecordedRollout(
        stable=stable,
        stable_template=value_at(made.get(stable), _TEMPLATE),
        replicas_taken=_number(made.get(stable), "desired-replicas"),
        current=current,
        avoided=avoided_revision(affinity),
        is_aborted=status.get("abort") is True,
        has_served=(
            None
            if service is None or value_at((rollout.baseline or rollout).body, _BLUE_GREEN) is None
            else "activeSelector" in as_mapping(service)
        ),
    )


def _replica_sets(rollout: ObjectKey, context: ExpansionContext) -> dict[str, Json]:
    """By the hash in their names."""
    prefix = ObjectKey("apps", "ReplicaSet", rollout.namespace, f"{rollout.name}-")
    return {
        suffix: each.body
        for each in context.named_like(prefix)
        if (suffix := each.key.name.removeprefix(prefix.name))
        == value_at(each.body, (*_TEMPLATE, *LABELS, ROLLOUT_HASH))
    }


def _number(replica_set: Json | None, annotation: str) -> int | None:
    path = ("metadata", "annotations", f"rollout.argoproj.io/{annotation}")
    text = str(value_at(replica_set, path, ""))
    return int(text) if re.fullmatch("[0-9]{1,9}", text) else None


def _is_halted(rollout: Document) -> bool:
    """Argo resizes no ReplicaSet of a paused canary, not even for a new replica count."""
    return bool(value_at(rollout.body, _PAUSED)) and value_at(rollout.body, _BLUE_GREEN) is None


def _controller(rollout: Document, recorded: RecordedRollout) -> RolloutController:
    is_blue_green = value_at(rollout.body, _BLUE_GREEN) is not None
    at = _BLUE_GREEN if is_blue_green else _CANARY
    strategy = decode(value_at(rollout.body, at, {}), _RolloutStrategy, at)
    replicas = replica_count((_is_halted(rollout) and rollout.baseline) or rollout, REPLICAS)
    if _is_halted(rollout) and recorded.replicas_taken is not None:
        replicas = recorded.replicas_taken
    switches_traffic = is_blue_green or strategy.traffic_routing is not None
    pace = RollingUpdate("100%", 0)
    if is_blue_green:
        sizes = (strategy.preview_replica_count, replicas)
        steps = [StepSizes(size, replicas) for size in sizes if size is not None]
    elif strategy.traffic_routing:
        steps = list(_routed_steps(strategy, strategy.traffic_routing.max_traffic_weight, replicas))
        # minPodsPerReplicaSet holds between rollouts too.
        replicas = steps[-1].canary
    else:
        pace = rolling_update(rollout, at, RollingUpdate())
        may_surge = pace.bounds(replicas)[0] > 0
        weights = [each.set_weight for each in strategy.steps if each.set_weight is not None]
        steps = [split_by_weight(replicas, weight, may_surge) for weight in (*weights, 100)]
    check_pod_count(max(each.canary for each in steps), Location(rollout, at))
    stable, canary = strategy.stable_metadata, strategy.canary_metadata
    if is_blue_green:
        stable, canary = strategy.active_metadata, strategy.preview_metadata
    rule, enough = strategy.anti_affinity, strategy.replica_progress_threshold
    return RolloutController(
        replicas=replicas,
        name_prefix=rollout.key.name,
        strategy=None if _is_halted(rollout) else pace,
        steps=steps,
        switches_traffic=switches_traffic,
        labels=stable.labels,
        canary_labels=canary.labels,
        anti_affinity=next((each for each in (PREFERRED, REQUIRED) if each in rule), ""),
        anti_affinity_weight=rule.get(PREFERRED, _Weight()).weight,
        enough_pods=None if enough.type == "Percent" else enough.value,
        enough_percent=min(enough.value, 100) if enough.type == "Percent" else 100,
        is_blue_green=is_blue_green,
        is_paused=bool(value_at(rollout.body, _PAUSED)),
        spec_replicas=replica_count(rollout, REPLICAS),
        recorded=recorded,
    )


def split_by_weight(replicas: int, weight: int, may_surge: bool) -> StepSizes:
    """Without a router, pods stand for traffic. Argo takes the split that comes closest.

    It may add one pod to get closer, and leaves neither side empty if it can help it.
    """
    weight = min(weight, 100)
    low, high = replicas * weight // 100, ceil(replicas * weight / 100)
    may_be_empty = weight in (0, 100) or (replicas == 1 and not may_surge)
    splits = []
    for total in (replicas, replicas + 1) if may_surge else (replicas,):
        if high < total or may_be_empty or total > replicas:
            splits.append(StepSizes(high, total - high))
        # Halfway between two counts, the higher wins.
        if total * weight % 100 != 50 and (low or may_be_empty):
            splits.append(StepSizes(low, total - low))
    if not (replicas and splits):
        return StepSizes(0, replicas)
    return min(splits, key=lambda each: abs(each.canary * 100 / sum(each) - weight))


def _routed_steps(strategy: _RolloutStrategy, whole: int, replicas: int) -> Iterator[StepSizes]:
    """`whole` is the weight that stands for all of the traffic."""

    def pods(weight: int) -> int:
        count = ceil(replicas * min(weight, whole) / whole)
        return max(count, strategy.min_pods_per_replica_set) if count > 0 else 0

    weight, scale = 0, _CanaryScale()
    for step in [*strategy.steps, _CanaryStep(whole, _CanaryScale())]:
        if step.set_weight is None and step.set_canary_scale is None:
            continue
        weight = weight if step.set_weight is None else step.set_weight
        if step.set_canary_scale:
            is_off = step.set_canary_scale.match_traffic_weight
            scale = _CanaryScale() if is_off else step.set_canary_scale
        share = weight if scale.weight is None else scale.weight
        canary, stable = pods(share), pods(whole - min(share, weight))
        if scale.replicas is not None:
            canary, stable = scale.replicas, pods(whole)
        yield StepSizes(canary, stable if strategy.dynamic_stable_scale else replicas)


ROLLOUT = Operator(lambda _: [_LAYOUT], _expand, REPLICAS)
