from collections.abc import Iterator
from functools import partial

from podgrid.engine.findings.blockage import Blockage, blockages
from podgrid.engine.findings.finding import Finding, Severity, Suggestions
from podgrid.engine.findings.node_demands import NODE_SELECTOR
from podgrid.engine.findings.rule import OBSTACLE, FindingRule
from podgrid.engine.findings.scene import Scene, written
from podgrid.engine.findings.usable import reserving_taints
from podgrid.engine.model.paths import FieldPath, value_at
from podgrid.engine.model.pod import Pod
from podgrid.engine.model.podspec import NODE_PREFERENCES, NODE_TERMS
from podgrid.engine.model.workload import Workload
from podgrid.engine.rules.selector_fields import read_selector
from podgrid.engine.scheduler.nodes import Mask
from podgrid.engine.text import listed

_EXPRESSIONS = "matchExpressions"


class UntoleratedTaint(FindingRule):
    """Every node that a pod's node rules select is tainted or cordoned.

    Selecting a dedicated pool takes both a nodeSelector and a toleration. Without the toleration
    pods stay Pending, a DaemonSet makes none, and a preference for the pool does nothing.
    """

    id = "untolerated-taint"
    depth = OBSTACLE + 3

    def check(self, scene: Scene) -> Iterator[Finding]:
        yield from self._of_pending_pods(scene)
        tainted = scene.samples_with("nodeSelector", "affinity") if scene.nodes.taints else ()
        for workload, pod in tainted:
            yield from self._of_idle_rules(scene, workload, pod)

    def _of_idle_rules(self, scene: Scene, workload: Workload, pod: Pod) -> Iterator[Finding]:
        nodes = scene.nodes
        wanted = nodes.wanted_by(pod.shape)
        rules: list[tuple[FieldPath, Mask, str]] = []
        if workload.per_node and not scene.placement.world.pods_of(workload.id):
            rules.append((_node_rule(workload), wanted, "selects, so it runs nowhere"))
        for index, term in enumerate(value_at(workload.template, NODE_PREFERENCES, ())):
            needs = read_selector({_EXPRESSIONS: value_at(term, ("preference", _EXPRESSIONS), [])})
            if needs and needs.requirements and (wanted & scene.reach(pod)).any():
                effect = f"prefers for {needs}, so the preference has no effect"
                rules.append(
                    ((*NODE_PREFERENCES, index), wanted & nodes.selected_by(needs), effect)
                )
        in_the_way = reserving_taints(nodes, pod)
        for path, among, effect in rules:
            taint = next((each for each, on in in_the_way if not (among & ~on).any()), None)
            if taint and among.any() and (location := written(workload, path)):
                yield Finding(
                    self.id,
                    Severity.WARNING,
                    workload.id,
                    f"It does not tolerate the taint {taint} of every node that it {effect}.",
                    location,
                    subject=path,
                    suggest=partial(_suggest, Blockage(scene, workload, pod, 0, 0), among),
                )

    def _of_pending_pods(self, scene: Scene) -> Iterator[Finding]:
        for blockage in blockages(scene):
            wanted = scene.nodes.wanted_by(blockage.pod.shape)
            if not blockage.failures or not wanted.any() or (wanted & blockage.reach).any():
                continue
            position = blockage.closest(wanted)
            reasons = [
                each.detail(position)
                for each in blockage.objections(position)
                if each.plugin in ("TaintToleration", "NodeUnschedulable")
            ]
            if reasons:
                cause = (
                    f"every node that it selects is tainted or cordoned, such as "
                    f"{scene.nodes[position].name} ({listed(reasons)})"
                )
                suggest = partial(_suggest, blockage, wanted)
                yield blockage.finding(self.id, cause, _node_rule(blockage.workload), suggest)


def _node_rule(workload: Workload) -> FieldPath:
    return next((each for each in (NODE_SELECTOR, NODE_TERMS) if written(workload, each)), ())


def _suggest(blockage: Blockage, wanted: Mask) -> Suggestions:
    yield blockage.tolerating(blockage.closest(wanted))
