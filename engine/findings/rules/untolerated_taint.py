from collections.abc import Iterator
from functools import partial

from podgrid.engine.findings.blockage import Blockage, blockages
from podgrid.engine.findings.finding import Finding, Suggestions
from podgrid.engine.findings.node_demands import NODE_SELECTOR, NODE_TERMS
from podgrid.engine.findings.rule import OBSTACLE, FindingRule
from podgrid.engine.findings.scene import Scene, written
from podgrid.engine.scheduler.nodes import Mask
from podgrid.engine.text import listed


class UntoleratedTaint(FindingRule):
    """Every node that a pod's node rules select is tainted or cordoned.

    Selecting a dedicated pool takes both a nodeSelector and a toleration.
    """

    id = "untolerated-taint"
    depth = OBSTACLE + 3

    def check(self, scene: Scene) -> Iterator[Finding]:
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
                paths = [
                    each for each in (NODE_SELECTOR, NODE_TERMS) if written(blockage.workload, each)
                ]
                suggest = partial(_suggest, blockage, wanted)
                yield blockage.finding(self.id, cause, next(iter(paths), ()), suggest)


def _suggest(blockage: Blockage, wanted: Mask) -> Suggestions:
    yield blockage.tolerating(blockage.closest(wanted))
