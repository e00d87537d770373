from collections.abc import Iterator
from functools import partial

from podgrid.engine.findings.blockage import blockage_of, unplaced_by_workload
from podgrid.engine.findings.finding import PENDING, Finding, Severity, Suggestions
from podgrid.engine.findings.rule import SYMPTOM, FindingRule
from podgrid.engine.findings.scene import Scene, anchor
from podgrid.engine.findings.suggesting import scaling
from podgrid.engine.model.workload import Workload
from podgrid.engine.text import counted


class PodsNotCreated(FindingRule):
    """A controller cannot create some of its pods, although none of them is Pending.

    A quota is used up, or an earlier replica is not ready. The scheduler never sees these pods, so
    there is no FailedScheduling event to find.
    """

    id = "pods-not-created"
    depth = SYMPTOM

    def check(self, scene: Scene) -> Iterator[Finding]:
        for workload in scene.workloads:
            waiting = unplaced_by_workload(scene).get(workload.id, ())
            why = waiting[0].message if waiting else scene.placement.unmade.get(workload.id)
            if not why or workload.id in scene.cluster.barred or blockage_of(scene, workload):
                continue
            subject = counted(len(waiting), "pod") if waiting else "Its pods"
            yield Finding(
                self.id,
                Severity.ERROR,
                workload.id,
                f"{subject} {'is' if len(waiting) == 1 else 'are'} not created: {why.rstrip('.')}.",
                anchor(workload),
                explains=(PENDING,),
                suggest=partial(_suggest, scene, workload),
            )


def _suggest(scene: Scene, workload: Workload) -> Suggestions:
    yield scaling(scene, workload, len(scene.placement.placed(workload.id)))
