"""Writes a ready-made rule into a workload, with what must go along for it to do no harm.

The editor's presets, the goals and the fixes all write their rules through `write_rule`.
"""

import numpy as np
from msgspec.structs import replace

from podgrid_engine.editing.draft import Draft
from podgrid_engine.editing.kinds import APART, NEAR, SPREAD
from podgrid_engine.editing.kinds.pods import PodAffinityKind
from podgrid_engine.editing.listing import rules_at
from podgrid_engine.editing.presets import completed, picked_by, spread_rule
from podgrid_engine.editing.rule import Rule, Strength
from podgrid_engine.model.labels import HOSTNAME
from podgrid_engine.model.paths import Json, as_mapping
from podgrid_engine.model.workload import Location, Workload
from podgrid_engine.session import Session
from podgrid_engine.support.text import listed
from podgrid_engine.workloads.controllers.replica_set import ReplicaSetController, RollingUpdate

# With this pace one old pod goes first, so a new one can take its place.
ONE_AT_A_TIME = {"maxUnavailable": 1}
# What must agree for two affinity terms to be about the same pods in the same places.
_SCOPE = ("topologyKey", "namespaces", "namespaceSelector", "mismatchLabelKeys")


def write_rule(draft: Draft, session: Session, rule: Rule) -> list[str]:
    """Add a rule, or tighten the one that is there for it. Gives words for what went along."""
    present = counterpart(session, rule)
    written = _merged(session, present, rule) if present else rule
    draft.revise(present or rule, written)
    if present and (present.home, present.value) == (written.home, written.value):
        return []
    others = [
        each
        for each in _spreads_a_rollout_skews(session, rule)
        if not present or each.slot != present.slot
    ]
    for each in others:
        draft.revise(each, completed(session, each))
    mended = ["matchLabelKeys in each spread"] if others else []
    return [*mended, *write_safeguards(draft, session, written)]


def write_safeguards(draft: Draft, session: Session, rule: Rule) -> list[str]:
    """Make up for what a new rule would take away. Gives words for what it wrote."""
    if stand_in := _stand_in_for_default(session, rule):
        draft.revise(stand_in, stand_in)
        over = "nodes" if stand_in.value["topologyKey"] == HOSTNAME else "zones"
        return [f"a preferred spread over {over}"]
    if _repels_old_pods(session, rule) and (strategy := strict_strategy(rule.workload)):
        write_pace(draft, strategy, ONE_AT_A_TIME)
        return ["maxUnavailable 1"]
    return []


def titled(title: str, safeguards: list[str]) -> str:
    return f"{title}, with {listed(safeguards)}" if safeguards else title


def strict_strategy(workload: Workload) -> Location | None:
    """Find the strategy, if it lets no old pod go first although another replica would serve."""
    pool = workload.controller
    if (
        isinstance(pool, ReplicaSetController)
        and isinstance(pool.strategy, RollingUpdate)
        and pool.replicas > 1
    ):
        return None if pool.strategy.bounds(pool.replicas)[1] else workload.strategy_at
    return None


def write_pace(draft: Draft, strategy: Location, pace: Json) -> None:
    written = as_mapping(strategy.value)
    rolling = {**as_mapping(written.get("rollingUpdate")), **pace}
    draft.put(strategy, {**written, "rollingUpdate": rolling})


def counterpart(session: Session, rule: Rule) -> Rule | None:
    """The user's rule that a new one would repeat, or that is a weaker form of it."""
    kind, workload = rule.kind, rule.workload
    if kind not in (SPREAD, APART, NEAR):
        return None
    present = [
        each
        for home in kind.homes(workload)
        for each in rules_at(session, kind, workload, home)
        if each.on and not each.read_only and _is_counterpart(session, each, rule)
    ]
    return min(present, key=lambda each: each.strength is not rule.strength, default=None)


def _is_counterpart(session: Session, present: Rule, new: Rule) -> bool:
    alike = present.strength is new.strength
    if not alike and new.strength is Strength.PREFERRED:
        return False
    theirs, ours = _term(present), _term(new)
    if any(theirs.get(name) != ours.get(name) for name in _SCOPE):
        return False
    # The API server allows one spread for each topologyKey and whenUnsatisfiable.
    if (alike and new.kind is SPREAD) or theirs.get("labelSelector") == ours.get("labelSelector"):
        return True
    return "namespaces" not in ours and picked_by(session, present) == picked_by(session, new)


def _merged(session: Session, present: Rule, new: Rule) -> Rule:
    if present.strength is not new.strength:
        present = present.kind.flipped(present)
    elif new.kind is not SPREAD:
        return present
    if new.kind is SPREAD:
        value = {**present.value, "maxSkew": new.value["maxSkew"]}
        if isinstance(skew := present.value.get("maxSkew"), int):
            value["maxSkew"] = min(value["maxSkew"], max(skew, 1))
        if not picked_by(session, present) >= picked_by(session, new):
            value["labelSelector"] = new.value["labelSelector"]
        present = replace(present, value=value)
    return completed(session, present)


def _spreads_a_rollout_skews(session: Session, rule: Rule) -> list[Rule]:
    """Beside a new spread, those that count old pods. The edit itself starts such a rollout."""
    present = rules_at(session, SPREAD, rule.workload, SPREAD.home) if rule.kind is SPREAD else []
    return [
        each
        for each in present
        if each.on
        and not each.read_only
        and completed(session, each).value.get("matchLabelKeys") != each.value.get("matchLabelKeys")
    ]


def _term(rule: Rule) -> Json:
    term: Json = rule.kind.term(rule) if isinstance(rule.kind, PodAffinityKind) else rule.value
    return term


def _stand_in_for_default(session: Session, rule: Rule) -> Rule | None:
    """The scheduler spreads over zones and nodes by default, but only a pod with no constraint.

    So a spread over one of the two needs a preference for the other beside it.
    """
    workload, key = rule.workload, rule.value.get("topologyKey") if rule.kind is SPREAD else None
    if not (key and workload.spreads_by_selector and workload.id in picked_by(session, rule)):
        return None
    zone_key, nodes = session.placement.zone_key, session.cluster.nodes
    replicas, reach = workload.controller.replicas or 0, nodes.all
    for pod in session.placement.pods_of(workload.id)[:1]:
        reach = nodes.wanted_by(pod.shape) & nodes.tolerated_by(pod.shape.spec.tolerations)
    zones = np.count_nonzero(nodes.topology(zone_key).totals(reach.astype(np.int64))[:-1])
    # Replicas with a zone each have a node each, and with a node to a zone the two are the same.
    if key == zone_key and 0 < zones < min(replicas, reach.sum()):
        other = HOSTNAME
    elif key == HOSTNAME and replicas > 1 and 1 < zones < reach.sum():
        other = zone_key
    else:
        return None
    if _is_kept_apart(session, workload, other):
        return None
    return spread_rule(session, workload, other, required=False)


def _is_kept_apart(session: Session, workload: Workload, key: str) -> bool:
    """Whether it has a rule for this already, if only one that the user has switched off."""
    return any(
        _term(each).get("topologyKey") == key
        and (kind is SPREAD or workload.id in picked_by(session, each))
        for kind in (SPREAD, APART)
        for home in kind.homes(workload)
        for each in rules_at(session, kind, workload, home)
    )


def _repels_old_pods(session: Session, rule: Rule) -> bool:
    """Whether a new pod must stay away from the very pods that it is to replace."""
    return (
        rule.kind is APART
        and rule.strength is Strength.REQUIRED
        and rule.workload.id in picked_by(session, rule)
        and rule.workload.revision_label not in (_term(rule).get("matchLabelKeys") or ())
    )
