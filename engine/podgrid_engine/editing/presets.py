"""Ready-made rules for the common needs. `write_rule` puts one into a workload."""

import re
from collections.abc import Sequence
from itertools import combinations

from msgspec.structs import replace

from podgrid_engine.editing.kinds import APART, NEAR, SPREAD
from podgrid_engine.editing.kinds.pods import PodAffinityKind
from podgrid_engine.editing.rule import Rule, RuleKind
from podgrid_engine.editing.selector_fields import read_selector, write_selector
from podgrid_engine.model import releases
from podgrid_engine.model.labels import HOSTNAME, ZONE, Labels
from podgrid_engine.model.paths import FieldPath, Json, as_list, value_at, with_value
from podgrid_engine.model.selectors import Selector
from podgrid_engine.model.workload import Workload
from podgrid_engine.multicluster.cluster_set import cluster_set
from podgrid_engine.session import Session
from podgrid_engine.simulation.old_templates import has_replica_sets
from podgrid_engine.support.errors import InputError

# Labels whose value changes with a release, a run, a failover or from pod to pod.
_UNSTABLE = re.compile(
    r"(?:^|[-./_])(?:hash|version|revision|generation|chart|uid|checksum|sha|commit|build"
    r"|pod-name|pod-index|completion-index)$|(?:replication|instance)Role$"
)
_TELLING = ("app.kubernetes.io/name", "app", "k8s-app", "name", "app.kubernetes.io/instance")
_LARGEST_SEARCH = 3
_LABEL_KEYS = {SPREAD: releases.SPREAD_LABEL_KEYS, APART: releases.AFFINITY_LABEL_KEYS}


def own_selector(session: Session, workload: Workload) -> Selector:
    """A selector for this workload's pods and, if its labels allow, for no others."""
    if workload.selector and workload.selector.requirements:
        return workload.selector
    labels = _shared_labels(session, workload)
    labels = {key: value for key, value in labels.items() if not _UNSTABLE.search(key)} or labels
    if not labels:
        raise InputError(f"The pods of {workload.title} have no label to select them by")
    # For each other workload, the labels that it has in common with this one.
    overlaps = {
        frozenset(key for key, value in labels.items() if other.labels.get(key) == value)
        for other in session.cluster.workloads.values()
        if other.namespace == workload.namespace and other.id != workload.id
    }
    keys = sorted(labels, key=lambda key: (*_TELLING, key).index(key))
    for size in range(1, _LARGEST_SEARCH + 1):
        for chosen in combinations(keys, size):
            if not any(overlap.issuperset(chosen) for overlap in overlaps):
                return Selector.of({key: labels[key] for key in chosen})
    return Selector.of(labels)


def selector_for(
    session: Session, workload: Workload, other: Workload, selector: Selector | None = None
) -> Json:
    """The labelSelector by which a rule of one workload finds the pods of another, or its own."""
    selector = selector or own_selector(session, other)
    names = cluster_set(session.cluster).renamed_labels(workload, other)
    wanted = (replace(each, key=names.get(each.key, each.key)) for each in selector.requirements)
    return write_selector(Selector(tuple(wanted)) if names else selector)


def spread_rule(
    session: Session,
    workload: Workload,
    topology_key: str = ZONE,
    *,
    required: bool = True,
    max_skew: int = 1,
) -> Rule:
    value = {
        "maxSkew": max_skew,
        "topologyKey": topology_key,
        "whenUnsatisfiable": "DoNotSchedule" if required else "ScheduleAnyway",
        "labelSelector": selector_for(session, workload, workload, workload.spread_selector),
    }
    return _completed(session, Rule(SPREAD, workload, SPREAD.home, value), by_revision=True)


def apart_rule(
    session: Session,
    workload: Workload,
    other: Workload | None = None,
    topology_key: str = HOSTNAME,
    *,
    required: bool = True,
) -> Rule:
    """Away from the pods of `other`; by default from its own, which gives one per node."""
    term = _term(session, workload, other or workload, topology_key)
    rule = _affinity_rule(APART, workload, term, required)
    return (
        rule if other and other.id != workload.id else _completed(session, rule, by_revision=True)
    )


def near_rule(
    session: Session,
    workload: Workload,
    other: Workload,
    topology_key: str = HOSTNAME,
    *,
    required: bool = True,
) -> Rule:
    return _affinity_rule(NEAR, workload, _term(session, workload, other, topology_key), required)


def completed(session: Session, rule: Rule) -> Rule:
    """A user's rule, with the fields that a ready-made one has. What the user has set stays."""
    # Each workload has revisions of its own, so a rule for several cannot go by revision.
    return _completed(session, rule, by_revision=picked_by(session, rule) == {rule.workload.id})


def revision_key(session: Session, workload: Workload, kind: RuleKind) -> str | None:
    """The label for matchLabelKeys by which a rule ignores the pods that a rollout replaces.

    Only where new pods start beside old ones. A StatefulSet replaces each pod in its place: there
    the others stay for long, and must count.
    """
    works = kind in _LABEL_KEYS and session.cluster.release in _LABEL_KEYS[kind]
    label = workload.revision_label if works and has_replica_sets(workload) else None
    return label and cluster_set(session.cluster).renamed_labels(workload, workload).get(
        label, label
    )


def picked_by(session: Session, rule: Rule) -> set[str]:
    """The ids of the workloads in its own namespace whose pods a rule's selector picks."""
    term, own = value_at(rule.value, _term_path(rule), {}), rule.workload
    selector = read_selector(value_at(term, ("labelSelector",)))
    if selector is None or own.namespace not in (
        value_at(term, ("namespaces",)) or [own.namespace]
    ):
        return set()
    picked = {
        each.id
        for each in session.cluster.index.in_namespace(own.namespace)
        if selector.matches(each.labels)
    }
    names = cluster_set(session.cluster).renamed_labels(own, own)
    labels = {names.get(key, key): value for key, value in _shared_labels(session, own).items()}
    return picked | {own.id} if selector.matches(labels) else picked


def _completed(session: Session, rule: Rule, *, by_revision: bool) -> Rule:
    value, at = rule.value, _term_path(rule)
    label = revision_key(session, rule.workload, rule.kind) if by_revision else None
    keys = as_list(value_at(value, (*at, "matchLabelKeys")))
    selector = read_selector(value_at(value, (*at, "labelSelector"))) or Selector()
    # The API server refuses a key that the rule names twice.
    named = [
        *keys,
        *as_list(value_at(value, (*at, "mismatchLabelKeys"))),
        *(each.key for each in selector.requirements),
    ]
    if label and label not in named:
        value = with_value(value, (*at, "matchLabelKeys"), [*keys, label])
    if rule.kind is SPREAD and session.cluster.release in releases.SPREAD_TAINTS_POLICY:
        # A failed zone's nodes are tainted. If it still counted, no replacement could go elsewhere.
        value = {**value, "nodeTaintsPolicy": value.get("nodeTaintsPolicy") or "Honor"}
    return replace(rule, value=value)


def _term_path(rule: Rule) -> FieldPath:
    return rule.kind.term_path(rule) if isinstance(rule.kind, PodAffinityKind) else ()


def _term(session: Session, workload: Workload, other: Workload, topology_key: str) -> Json:
    selector = selector_for(session, workload, other)
    scope = {} if other.namespace == workload.namespace else {"namespaces": [other.namespace]}
    return {"labelSelector": selector, **scope, "topologyKey": topology_key}


def _affinity_rule(kind: PodAffinityKind, workload: Workload, term: Json, required: bool) -> Rule:
    rule = Rule(kind, workload, kind.required_home, term)
    return rule if required else kind.flipped(rule)


def _shared_labels(session: Session, workload: Workload) -> Labels:
    """The template's labels, or else those that the controller gives to every pod."""
    # Each run of a CronJob has another job-name.
    if workload.labels or workload.kind == "CronJob":
        return workload.labels
    pods: Sequence[Labels] = [pod.labels for pod in session.placement.pods_of(workload.id)]
    first = pods[0] if pods else {}
    return {key: value for key, value in first.items() if all(p.get(key) == value for p in pods)}
