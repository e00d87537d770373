from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from podgrid.engine.cluster.assumed_nodes import is_custom
from podgrid.engine.findings.constraints import Constraint, all_constraints, constraints_of
from podgrid.engine.findings.finding import PENDING, Finding, Severity, Suggestions
from podgrid.engine.findings.rule import MISTAKE, FindingRule
from podgrid.engine.findings.scene import Scene, per_scene
from podgrid.engine.findings.spelling import SUCCESSORS, is_typo, meant_keys, nearest
from podgrid.engine.findings.suggesting import NO_GUARANTEE, drafted, rule_at
from podgrid.engine.model.labels import HOSTNAME, REGION, ZONE
from podgrid.engine.rules.draft import Draft


class UnknownTopologyKey(FindingRule):
    """A rule's topologyKey is a label that no node has.

    The API server accepts any key. An anti-affinity or a preference on a key that nodes lack does
    nothing, while a required spread or pod affinity on it rules out every node.
    """

    id = "unknown-topology-key"
    depth = MISTAKE

    def check(self, scene: Scene) -> Iterator[Finding]:
        for each in all_constraints(scene) if scene.nodes else ():
            unknown = is_unknown(scene, each.key) and each.is_users("topologyKey")
            # A pool that has no node yet may give the label to those that it launches.
            if unknown and not scene.placement.reachable(each.pod, each.key):
                yield self._finding(each)

    def _finding(self, constraint: Constraint) -> Finding:
        scene, key = constraint.scene, constraint.key
        meant = _meant(scene, key)
        blocks = constraint.required and (constraint.is_spread or constraint.attracts)
        strength = "required" if constraint.required else "preferred"
        effect = "rules out every node" if blocks else "has no effect"
        message = f"No node has the label {key}, so this {strength} {constraint.noun} {effect}"
        if constraint.is_spread and not blocks:
            message += _side_effect(constraint)
        # A chart that prefers zones where there are any is not wrong on a cluster without them.
        harmless = key in (ZONE, REGION) and not (meant or constraint.required)
        severity = Severity.ERROR
        if harmless:
            severity = Severity.WARNING if constraint.is_spread else Severity.NOTE
        return Finding(
            self.id,
            severity,
            constraint.workload.id,
            message + (f"; did you mean {meant[0]}?" if meant else "."),
            constraint.location("topologyKey"),
            subject=constraint.subject,
            explains=(PENDING,) if blocks else () if harmless else constraint.crowding,
            suggest=partial(_suggest, constraint),
        )


@per_scene
def is_unknown(scene: Scene, key: str) -> bool:
    """Invented nodes carry every custom key, but a near miss of a standard one is still a slip."""
    if scene.cluster.nodes_assumed and is_custom(key):
        return any(is_typo(key, each) for each in (HOSTNAME, ZONE, REGION))
    return key not in scene.nodes.label_keys


@per_scene
def _meant(scene: Scene, key: str) -> list[str]:
    keys = scene.nodes.label_keys
    if key in (ZONE, REGION, HOSTNAME):
        return meant_keys(key, keys)
    return meant_keys(key, keys) or nearest(key, keys, at_least=0.8)


def _side_effect(constraint: Constraint) -> str:
    """A node is scored only if it has the keys of all the soft constraints."""
    others = [
        each
        for each in constraints_of(constraint.scene, constraint.workload)
        if each.is_spread and not is_unknown(constraint.scene, each.key)
    ]
    if soft := [each for each in others if not each.required]:
        return f", and it disables the {soft[0].title} beside it"
    return "" if others else ", and it switches off default spreading"


def _suggest(constraint: Constraint) -> Suggestions:
    scene, workload, key = constraint.scene, constraint.workload, constraint.key
    evident = meant_keys(key, scene.nodes.label_keys)
    for index, meant in enumerate(_meant(scene, key)[:2]):
        standard = meant in (HOSTNAME, ZONE, REGION) or SUCCESSORS.get(meant) == key
        safe = index == 0 and meant in evident and (standard or is_typo(key, meant))
        yield constraint.with_field("topologyKey", meant, safe=safe)
        if constraint.required and index == 0:
            write = partial(_write_preferred, constraint, meant)
            title = f"Set topologyKey to {meant}, as a preference"
            yield drafted(scene, workload, title, write, price=NO_GUARANTEE)
    if not evident:
        yield constraint.removed()


def _write_preferred(constraint: Constraint, key: str, draft: Draft) -> None:
    rule = rule_at(constraint.scene, constraint.workload, constraint.path)
    draft.revise(rule, rule.kind.flipped(replace(rule, value={**rule.value, "topologyKey": key})))
