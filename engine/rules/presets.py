"""Ready-made rules for the common wishes. Pass one to `add_rule` for its edit."""

import re
from collections.abc import Sequence
from itertools import combinations

from podgrid.engine.errors import InputError
from podgrid.engine.model.labels import HOSTNAME, ZONE, Labels
from podgrid.engine.model.paths import Json
from podgrid.engine.model.selectors import Selector
from podgrid.engine.model.workload import Workload
from podgrid.engine.rules.kinds import APART, NEAR, SPREAD
from podgrid.engine.rules.kinds.pods import PodAffinityKind
from podgrid.engine.rules.rule import Rule
from podgrid.engine.rules.selector_fields import write_selector
from podgrid.engine.session import Session

# Labels whose value changes with a release, a run, a failover or from pod to pod.
_UNSTABLE = re.compile(
    r"(?:^|[-./_])(?:hash|version|revision|generation|chart|uid|checksum|sha|commit|build"
    r"|pod-name|pod-index|completion-index)$|(?:replication|instance)Role$"
)
_TELLING = ("app.kubernetes.io/name", "app", "k8s-app", "name", "app.kubernetes.io/instance")
_LARGEST_SEARCH = 3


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
        "labelSelector": write_selector(own_selector(session, workload)),
    }
    return Rule(SPREAD, workload, SPREAD.home, value)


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
    return _affinity_rule(APART, workload, term, required)


def near_rule(
    session: Session,
    workload: Workload,
    other: Workload,
    topology_key: str = HOSTNAME,
    *,
    required: bool = True,
) -> Rule:
    return _affinity_rule(NEAR, workload, _term(session, workload, other, topology_key), required)


def _term(session: Session, workload: Workload, other: Workload, topology_key: str) -> Json:
    selector = write_selector(own_selector(session, other))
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
