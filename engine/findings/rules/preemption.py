from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from podgrid.engine.findings.blockage import blockage_of
from podgrid.engine.findings.finding import Finding, Severity, Suggestions
from podgrid.engine.findings.outcome import preemptions_in
from podgrid.engine.findings.rule import OBSTACLE, FindingRule
from podgrid.engine.findings.scene import Scene, anchor
from podgrid.engine.findings.shrinking import shrinking
from podgrid.engine.findings.usable import positions_of
from podgrid.engine.model.pod import Pod
from podgrid.engine.text import listed

_PRIORITY = ("spec", "priorityClassName")


class Preemption(FindingRule):
    """A pod fits only by evicting pods of lower priority.

    If a victim then finds no other node, the finding is an error on the victim's workload.
    """

    id = "preemption"
    depth = OBSTACLE + 3

    def check(self, scene: Scene) -> Iterator[Finding]:
        preemptions = preemptions_in(scene.placement)
        by_preemptor, by_victim = defaultdict(list), defaultdict(list)
        for pod, victim in preemptions:
            owner = scene.cluster.workloads[victim.workload]
            if blockage_of(scene, owner):
                by_victim[victim.workload].append((pod, victim))
            else:
                by_preemptor[pod.workload].append((pod, victim))
        for workload in scene.workloads if preemptions else ():
            if (pairs := by_victim.get(workload.id)) and (blockage := blockage_of(scene, workload)):
                cause = f"{_story(pairs)}, and no other node can take the replacement"
                yield blockage.finding(self.id, cause, _PRIORITY, partial(_suggest, scene, pairs))
            if pairs := by_preemptor.get(workload.id):
                yield Finding(
                    self.id,
                    Severity.WARNING,
                    workload.id,
                    f"To make room, {_story(pairs)}.",
                    anchor(workload, _PRIORITY),
                    subject="evicts",
                    suggest=partial(_suggest, scene, pairs),
                )


def _story(pairs: list[tuple[Pod, Pod]]) -> str:
    pod = pairs[0][0]
    victims = listed(
        f"{victim.name_from(pod.namespace)} (priority {victim.shape.priority}) from {victim.node}"
        for _, victim in pairs
    )
    more = " and its like" if any(each is not pod for each, _ in pairs) else ""
    return f"{pod.name}{more} (priority {pod.shape.priority}) would evict {victims}"


def _suggest(scene: Scene, pairs: list[tuple[Pod, Pod]]) -> Suggestions:
    """Ask for no more than was free beside the victims."""
    pod = pairs[0][0]
    victims = [victim for _, victim in pairs if victim.node in scene.nodes.position]
    positions, ceilings = positions_of(scene.nodes, victims), {}
    for resource, amount in pod.shape.requests.items():
        free = scene.state.free(resource).copy()
        np.subtract.at(free, positions, [v.shape.requests.get(resource, 0) for v in victims])
        ceilings[resource] = int(free[positions].min(initial=0)) + amount
    workload = scene.cluster.workloads[pod.workload]
    if suggestion := shrinking(scene, workload, pod, ceilings):
        yield replace(suggestion, title=f"{suggestion.title} in {workload.title}")
