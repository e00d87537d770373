from collections.abc import Iterator
from functools import partial

from podgrid.engine.findings.blockage import Blockage, blockages, raised_by
from podgrid.engine.findings.finding import Finding, Suggestions
from podgrid.engine.findings.node_demands import demands_of
from podgrid.engine.findings.rule import OBSTACLE, FindingRule
from podgrid.engine.findings.scene import Scene
from podgrid.engine.model.paths import FieldPath

_is_about_volumes = raised_by(
    "VolumeBinding", "VolumeZone", "VolumeRestrictions", "NodeVolumeLimits"
)


class VolumeConflict(FindingRule):
    """A pod's volumes are missing, in use, or out of reach of the nodes that suit it.

    A zonal disk ties its pod to that zone for good, whatever the pod's rules say later.
    """

    id = "volume-conflict"
    depth = OBSTACLE + 5

    def check(self, scene: Scene) -> Iterator[Finding]:
        for blockage in blockages(scene):
            otherwise = blockage.open_without(_is_about_volumes)
            if not blockage.failures or not otherwise.any():
                continue
            position = blockage.closest(otherwise)
            served = blockage.passing(filter(_is_about_volumes, blockage.failures))
            cause, details = f"{scene.nodes[position].name} would do", blockage.details(position)
            if not served.any():
                whole = any(each.ends_attempt for each in blockage.failures)
                yield blockage.finding(self.id, details if whole else f"{cause}, but {details}")
                continue
            beside = blockage.closest(served)
            cause += (
                f", but {details}; the volume can reach {scene.nodes[beside].name}, "
                f"but there {blockage.details(beside)}"
            )
            paths: list[FieldPath] = [each.path for each in blockage.objections(beside)]
            suggest = partial(_suggest, blockage, beside)
            yield blockage.finding(self.id, cause, next(iter(paths), ()), suggest)


def _suggest(blockage: Blockage, beside: int) -> Suggestions:
    """The volume cannot move, so whatever keeps the pod from it has to go."""
    scene = blockage.scene
    for each in demands_of(scene, blockage.workload):
        if each.required and not scene.nodes.satisfying(each.requirement)[beside]:
            yield each.dropped()
    for constraint in blockage.constraints:
        if blockage.ruled_out_by(constraint)[beside]:
            yield constraint.relaxed()
    yield blockage.tolerating(beside)
