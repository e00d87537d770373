from collections.abc import Iterator
from functools import partial

from podgrid.engine.findings.blockage import Blockage, blockages, raised_by
from podgrid.engine.findings.finding import Finding, Suggestions
from podgrid.engine.findings.node_demands import demands_of
from podgrid.engine.findings.rule import OBSTACLE, FindingRule
from podgrid.engine.findings.scene import Scene
from podgrid.engine.findings.spelling import nearest
from podgrid.engine.findings.suggesting import setting
from podgrid.engine.model.paths import FieldPath, value_at

_VOLUMES = ("spec", "volumes")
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
                cause = details if whole else f"{cause}, but {details}"
                yield self._of_missing_claim(blockage, cause) or blockage.finding(self.id, cause)
                continue
            beside = blockage.closest(served)
            cause += (
                f", but {details}; the volume can reach {scene.nodes[beside].name}, "
                f"but there {blockage.details(beside)}"
            )
            paths: list[FieldPath] = [each.path for each in blockage.objections(beside)]
            suggest = partial(_suggest, blockage, beside)
            yield blockage.finding(self.id, cause, next(iter(paths), ()), suggest)

    def _of_missing_claim(self, blockage: Blockage, cause: str) -> Finding | None:
        scene, workload = blockage.scene, blockage.workload
        claims = [name for space, name in scene.state.storage.claims if space == workload.namespace]
        for index in range(len(value_at(workload.template, _VOLUMES, ()))):
            path = (*_VOLUMES, index, "persistentVolumeClaim", "claimName")
            name = value_at(workload.template, path)
            if name and name not in claims:
                meant = nearest(name, claims)[:1]
                cause += "".join(f"; the nearest is {each}" for each in meant)
                suggest = partial(_claiming, blockage, path, meant)
                return blockage.finding(self.id, cause, path, suggest)
        return None


def _claiming(blockage: Blockage, path: FieldPath, names: list[str]) -> Suggestions:
    """Never safe: a claim of nearly the same name may hold another workload's data."""
    for name in names:
        yield setting(blockage.scene, blockage.workload, f"Set claimName to {name}", {path: name})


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
