"""The rules that a workload has."""

from collections.abc import Iterator

from msgspec.structs import replace

from podgrid_engine.editing.admiralty.annotation import level_in_spec
from podgrid_engine.editing.draft import Draft, locate, split
from podgrid_engine.editing.kinds import KINDS, REPLICAS, SPREAD
from podgrid_engine.editing.rule import Level, Rule, RuleKind
from podgrid_engine.editing.selector_fields import read_selector
from podgrid_engine.model.paths import FieldPath
from podgrid_engine.model.workload import Location, Workload
from podgrid_engine.multicluster.names import cluster_of
from podgrid_engine.session import Session

BY_OPERATOR = "added by the operator"
_NO_FIELD = "not set in this object"


def rules_of(session: Session, workload_id: str) -> list[Rule]:
    """The user's rules, on and off, each followed by any that an operator adds to their list."""
    rules = uncounted_rules(session, session.cluster.workloads[workload_id])
    return [replace(rule, matches=rule.kind.matches(session, rule)) for rule in rules]


def uncounted_rules(session: Session, workload: Workload) -> list[Rule]:
    """List the rules without their `matches`, so that the pods need not be placed."""
    rules: list[Rule] = []
    for kind in KINDS:
        for home in kind.homes(workload):
            in_spec = rules_at(session, kind, workload, home)
            level = level_in_spec(session.cluster, workload, home)
            if level is None:
                rules += in_spec
                continue
            annotated = filter(_is_legible, _own_rules(session, kind, workload, home, True))
            rules += [replace(rule, level=Level.CLUSTER) for rule in annotated]
            rules += [replace(rule, level=level) for rule in in_spec]
    return rules


def rules_at(session: Session, kind: RuleKind, workload: Workload, home: FieldPath) -> list[Rule]:
    own = list(_own_rules(session, kind, workload, home))
    live = [rule for rule in own if rule.on]
    reason = BY_OPERATOR if workload.document else why_no_manifest(workload)
    if kind is REPLICAS and workload.document:
        reason = _NO_FIELD
    added = []
    for index, value in enumerate(split(kind, kind.effective(workload, home))):
        rule = Rule(kind, workload, home, value, slot=index, read_only=reason)
        # An operator may also add to one of the user's rules, as Strimzi does for a rack.
        if _is_legible(rule) and (index >= len(live) or not _reads_as(rule, live[index])):
            added.append(rule)
    return [rule for rule in own if _is_legible(rule)] + added


def why_no_manifest(workload: Workload) -> str:
    cluster = cluster_of(workload.namespace)
    return f"it belongs to the cluster {cluster}" if cluster else "only its pods are in the input"


def twins_of(session: Session, rule: Rule) -> list[Rule]:
    """The same spread constraint in the other workloads that its selector spans."""
    if rule.kind is not SPREAD or rule.slot is None or rule.read_only or rule.annotated:
        return []
    selector = read_selector(rule.value.get("labelSelector"))
    if selector is None or not selector.matches(rule.workload.labels):
        return []
    # Workloads that inherit one template have one rule between them.
    twins = {_address(rule): rule}
    for workload in session.cluster.index.in_namespace(rule.workload.namespace):
        if selector.matches(workload.labels):
            for other in _own_rules(session, SPREAD, workload, rule.home):
                if (other.value, other.on) == (rule.value, rule.on):
                    twins.setdefault(_address(other), other)
    return list(twins.values())[1:]


def _own_rules(
    session: Session, kind: RuleKind, workload: Workload, home: FieldPath, annotated: bool = False
) -> Iterator[Rule]:
    root = locate(kind, workload, home, annotated)
    index = 0
    for slot, (value, on) in enumerate(Draft(session).entries(kind, workload, home, annotated)):
        location = root if on else None
        if location and kind.listed:
            location = Location(location.document, (*location.path, index))
            index += 1
        yield Rule(kind, workload, home, value, slot, on, location=location, annotated=annotated)


def _is_legible(rule: Rule) -> bool:
    """An entry that is not even a mapping can only be mended as YAML."""
    return not rule.kind.listed or isinstance(rule.value, dict)


def _reads_as(effective: Rule, own: Rule) -> bool:
    return effective.value == own.value or (
        _is_legible(own)
        and all(
            field.read(effective.value) == field.read(own.value)
            for field in effective.kind.fields(effective)
        )
    )


def _address(rule: Rule) -> object:
    location = rule.kind.locate(rule.workload, rule.home)
    return location and (location.document.key, location.path)
