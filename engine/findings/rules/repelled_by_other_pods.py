from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from podgrid.engine.findings.blockage import Blockage, blockages, is_anti_affinity
from podgrid.engine.findings.constraints import Constraint, constraints_of
from podgrid.engine.findings.finding import Finding, Suggestions
from podgrid.engine.findings.rule import OBSTACLE, FindingRule
from podgrid.engine.findings.scene import Scene
from podgrid.engine.findings.suggesting import setting
from podgrid.engine.model.paths import FieldPath
from podgrid.engine.scheduler.plugin import Failure


class RepelledByOtherPods(FindingRule):
    """An anti-affinity between a pod and other workloads closes the nodes that suit it.

    A required anti-affinity works both ways: the pods in place repel a newcomer that their selector
    picks, even one with no rules of its own.
    """

    id = "repelled-by-other-pods"
    depth = OBSTACLE + 1

    def check(self, scene: Scene) -> Iterator[Finding]:
        for blockage in blockages(scene):
            otherwise = blockage.open_without(is_anti_affinity)
            own = scene.nodes.mask_of(
                p.node or "" for p in scene.placement.placed(blockage.workload.id)
            )
            if not blockage.failures or not otherwise.any():
                continue
            position = blockage.closest(otherwise & ~own if (otherwise & ~own).any() else otherwise)
            objections = blockage.objections(position)
            culprits = {pod.workload for each in objections for pod in each.culprits(position)}
            if blockage.workload.id in culprits:
                continue
            theirs = list(_aimed_at(blockage, sorted(culprits)))
            cause = (
                f"required anti-affinity closes every node that would otherwise do, such as "
                f"{scene.nodes[position].name} ({blockage.details(position)})"
            )
            labels = _offending_labels(blockage, theirs)
            paths = [each.path for each in objections if each.path] + labels
            suggest = partial(_suggest, blockage, objections, theirs)
            yield blockage.finding(self.id, cause, next(iter(paths), ()), suggest)


def _aimed_at(blockage: Blockage, culprits: list[str]) -> Iterator[Constraint]:
    scene = blockage.scene
    for id_ in culprits:
        for each in constraints_of(scene, scene.cluster.workloads[id_]):
            if each.repels and each.selection.matches(blockage.pod):
                yield each


def _offending_labels(blockage: Blockage, theirs: list[Constraint]) -> list[FieldPath]:
    keys = (one.key for each in theirs for one in each.selection.selector.requirements)
    labels = blockage.workload.labels
    return [("metadata", "labels", key) for key in dict.fromkeys(keys) if key in labels]


def _suggest(
    blockage: Blockage, objections: list[Failure], theirs: list[Constraint]
) -> Suggestions:
    scene, workload = blockage.scene, blockage.workload
    for path in _offending_labels(blockage, theirs):
        title = f"Remove the label {path[-1]}={workload.labels[str(path[-1])]} from its pods"
        price = "whatever else selects that label loses these pods"
        yield setting(scene, workload, title, {path: None}, price=price)
    paths = {each.path for each in objections}
    yield from (each.relaxed() for each in blockage.constraints if each.path in paths)
    for each in theirs:
        if each.workload.kind != "Pod":
            narrowed = each.selecting_own_pods() if each.selects_itself else None
            for suggestion in filter(None, (narrowed, each.relaxed())):
                yield replace(suggestion, title=f"{suggestion.title} in {each.workload.title}")
