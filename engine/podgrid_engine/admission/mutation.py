"""Repeats on a new pod what webhooks did to a running one.

Each function takes a field three times: `was` from the template that the running pod came from,
`seen` from that pod, and `now` from the present template. All three have been through admission,
so its defaults are no difference. Only additions and changes are repeated, never a removal, and
where the user has changed the same field since, their value stays. New rules go last in a list,
so that its indexes remain those of the template.
"""

from collections.abc import Callable, Hashable, Mapping
from typing import TypeVar

from msgspec.json import encode
from msgspec.structs import replace

from podgrid_engine.admission.injection import INJECTORS
from podgrid_engine.model.podspec import (
    DEFAULT_SCHEDULER,
    Affinity,
    Container,
    PodAffinity,
    PodAffinityTerm,
    PodSpec,
    Resources,
    SpreadConstraint,
    Toleration,
    WeightedPodAffinityTerm,
)
from podgrid_engine.model.quantity import Quantity, parse_quantity
from podgrid_engine.model.selectors import NodeSelector

T = TypeVar("T")
Rule = TypeVar("Rule", PodAffinityTerm, SpreadConstraint)


def with_injected_containers(was: PodSpec, seen: PodSpec, now: PodSpec) -> PodSpec:
    """And with the scheduler. It is all that can be told when `was` is only a guess."""
    if _scheduler(now) == _scheduler(was) == DEFAULT_SCHEDULER != _scheduler(seen):
        now = replace(now, scheduler_name=seen.scheduler_name)
    written = {each.name for spec in (was, now) for each in spec.containers + spec.init_containers}
    if written.issuperset([each.name for each in seen.containers + seen.init_containers]):
        return now
    # Under other names, the pod's own containers would be counted twice.
    if not {each.name for each in was.containers} <= {each.name for each in seen.containers}:
        found = seen.containers + seen.init_containers
        written |= {each.name for each in found if not any(one.made(each) for one in INJECTORS)}
    added = tuple(each for each in seen.containers if each.name not in written)
    return replace(
        now,
        containers=now.containers + added,
        init_containers=_with_init_containers(seen, now, written),
    )


def with_tolerations(was: PodSpec, seen: PodSpec, now: PodSpec) -> PodSpec:
    merged = _entries(was.tolerations, seen.tolerations, now.tolerations, _tolerated)
    return replace(now, tolerations=merged)


def with_other_changes(was: PodSpec, seen: PodSpec, now: PodSpec) -> PodSpec:
    """Requests, rules and classes."""
    found = seen.priority_class_name
    if found and now.priority_class_name == was.priority_class_name != found:
        policy = seen.preemption_policy
        now = replace(
            now, priority_class_name=found, priority=seen.priority, preemption_policy=policy
        )
    if seen.runtime_class_name and now.runtime_class_name == was.runtime_class_name:
        overhead = now.overhead or seen.overhead
        now = replace(now, runtime_class_name=seen.runtime_class_name, overhead=overhead)
    old, running = (tuple(map(_as_written, e.topology_spread_constraints)) for e in (was, seen))
    return replace(
        now,
        containers=_resized(was.containers, seen.containers, now.containers),
        init_containers=_resized(was.init_containers, seen.init_containers, now.init_containers),
        resources=_resources(was.resources, seen.resources, now.resources),
        node_selector=merged_values(was.node_selector, seen.node_selector, now.node_selector),
        affinity=_affinity(was.affinity, seen.affinity, now.affinity),
        topology_spread_constraints=_entries(
            old,
            running,
            now.topology_spread_constraints,
            lambda each: (each.topology_key, each.when_unsatisfiable),
        ),
    )


def merged_values(
    was: Mapping[str, T], seen: Mapping[str, T], now: Mapping[str, T]
) -> dict[str, T]:
    return {**now, **{key: value for key, value in seen.items() if now.get(key) == was.get(key)}}


def _scheduler(spec: PodSpec) -> str:
    return spec.scheduler_name or DEFAULT_SCHEDULER


def _with_init_containers(seen: PodSpec, now: PodSpec, written: set[str]) -> tuple[Container, ...]:
    """These keep their places, since a sidecar runs beside every init container after it."""
    ordered, position = list(now.init_containers), 0
    for each in seen.init_containers:
        names = [container.name for container in ordered]
        if each.name not in written:
            ordered.insert(position, each)
            position += 1
        elif each.name in names:
            position = names.index(each.name) + 1
    return tuple(ordered)


def _resized(
    was: tuple[Container, ...], seen: tuple[Container, ...], now: tuple[Container, ...]
) -> tuple[Container, ...]:
    before, found = ({each.name: each.resources for each in some} for some in (was, seen))
    return tuple(
        replace(each, resources=_resources(before[each.name], found[each.name], each.resources))
        if each.name in before and each.name in found
        else each
        for each in now
    )


def _resources(was: Resources, seen: Resources, now: Resources) -> Resources:
    if (seen.requests, seen.limits) == (was.requests, was.limits):
        return now
    # A pod that is older than a LimitRange's present default does not show what a new one gets.
    defaulted = {name for name, by in now.defaulted_by.items() if by.startswith("LimitRange")}

    def changes(*amounts: Mapping[str, Quantity]) -> dict[str, Quantity]:
        before, found, written = ({k: parse_quantity(v) for k, v in e.items()} for e in amounts)
        return {
            name: amounts[1][name]
            for name in found
            if name not in defaulted and written.get(name) == before.get(name) != found[name]
        }

    requests = changes(was.requests, seen.requests, now.requests)
    return Resources(
        now.requests | requests,
        now.limits | changes(was.limits, seen.limits, now.limits),
        now.defaulted_by | dict.fromkeys(requests, "its running pods"),
    )


def _entries(
    was: tuple[T, ...],
    seen: tuple[T, ...],
    now: tuple[T, ...],
    identity: Callable[[T], Hashable] = encode,
) -> tuple[T, ...]:
    changed = {identity(each): each for each in seen if each not in was}
    if not changed:
        return now
    kept = (changed.get(identity(each), each) if each in was else each for each in now)
    written = set(map(identity, was + now))
    return (*kept, *(each for key, each in changed.items() if key not in written))


def _tolerated(toleration: Toleration) -> Hashable:
    return toleration.key, toleration.operator == "Exists", toleration.value, toleration.effect


def _affinity(was: Affinity, seen: Affinity, now: Affinity) -> Affinity:
    if seen == was:
        return now
    before, found, written = was.node_affinity, seen.node_affinity, now.node_affinity
    return Affinity(
        replace(
            written,
            required=_node_terms(before.required, found.required, written.required),
            preferred=_entries(before.preferred, found.preferred, written.preferred),
        ),
        _pod_terms(was.pod_affinity, seen.pod_affinity, now.pod_affinity),
        _pod_terms(was.pod_anti_affinity, seen.pod_anti_affinity, now.pod_anti_affinity),
    )


def _node_terms(
    was: NodeSelector | None, seen: NodeSelector | None, now: NodeSelector | None
) -> NodeSelector | None:
    """Terms are alternatives, so a webhook narrows them by adding its demand to each."""
    if seen is None or seen == was or not seen.node_selector_terms:
        return now
    # A DaemonSet's controller ties each of its pods to one node in this way.
    if any(term.match_fields for term in seen.node_selector_terms):
        return now
    if now == was:
        return seen
    first, *others = seen.node_selector_terms
    own = [e for term in (was.node_selector_terms if was else ()) for e in term.match_expressions]
    added = tuple(
        each
        for each in first.match_expressions
        if each not in own and all(each in term.match_expressions for term in others)
    )
    if now is None:
        return NodeSelector((replace(first, match_expressions=added),)) if added else None
    terms = []
    for term in now.node_selector_terms:
        keys = {each.key for each in term.match_expressions}
        more = tuple(each for each in added if each.key not in keys)
        terms.append(replace(term, match_expressions=term.match_expressions + more))
    return NodeSelector(tuple(terms))


def _pod_terms(was: PodAffinity, seen: PodAffinity, now: PodAffinity) -> PodAffinity:
    before, found = (
        PodAffinity(
            tuple(map(_as_written, each.required)),
            tuple(
                WeightedPodAffinityTerm(one.weight, _as_written(one.pod_affinity_term))
                for one in each.preferred
            ),
        )
        for each in (was, seen)
    )
    return PodAffinity(
        _entries(before.required, found.required, now.required),
        _entries(before.preferred, found.preferred, now.preferred),
    )


def _as_written(rule: Rule) -> Rule:
    """Without the pod's own labels, which the API server merges into the selector."""
    keys = rule.match_label_keys + getattr(rule, "mismatch_label_keys", ())
    if not (keys and rule.label_selector):
        return rule
    kept = tuple(each for each in rule.label_selector.match_expressions if each.key not in keys)
    return replace(rule, label_selector=replace(rule.label_selector, match_expressions=kept))
