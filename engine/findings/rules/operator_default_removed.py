from collections.abc import Iterator
from functools import partial

from podgrid.engine.findings.constraints import Constraint, constraints_of
from podgrid.engine.findings.finding import SHARED_NODE, Finding, Severity, Suggestions
from podgrid.engine.findings.rule import FindingRule
from podgrid.engine.findings.scene import Scene
from podgrid.engine.findings.suggesting import adding
from podgrid.engine.model.labels import HOSTNAME
from podgrid.engine.model.paths import format_path
from podgrid.engine.model.workload import Displaced, Workload
from podgrid.engine.rules.kinds import APART
from podgrid.engine.rules.rule import Rule
from podgrid.engine.text import counted


class OperatorDefaultRemoved(FindingRule):
    """An affinity in a resource takes away the anti-affinity that its operator adds by default.

    Kubegres and ECK keep instances on separate nodes only while the resource has no affinity at
    all. A node affinity for something else is enough to remove that, and nothing says so.
    """

    id = "operator-default-removed"

    def check(self, scene: Scene) -> Iterator[Finding]:
        for workload in scene.workloads:
            displaced = workload.displaced
            # `affinity: {}` can only mean that the default is not wanted.
            if not displaced or displaced.by.path[-1] != "affinity" or not displaced.by.value:
                continue
            replaced = any(map(_separates_replicas, constraints_of(scene, workload)))
            if replaced or (workload.controller.replicas or 0) < 2:
                continue
            pods = scene.placement.placed(workload.id)
            nodes = len({pod.node for pod in pods})
            crowding = f"; {len(pods)} pods share {counted(nodes, 'node')}"
            yield Finding(
                self.id,
                Severity.WARNING,
                workload.id,
                f"{format_path(displaced.by.path)} removes the anti-affinity by which "
                f"{workload.kind} keeps its pods on separate nodes, and has none in its place"
                f"{crowding if nodes < len(pods) else ''}.",
                displaced.by,
                explains=(SHARED_NODE,),
                suggest=partial(_suggest, scene, workload, displaced),
            )


def _separates_replicas(rule: Constraint) -> bool:
    by_node = not rule.is_spread or rule.key == HOSTNAME
    return by_node and rule.separates


def _suggest(scene: Scene, workload: Workload, displaced: Displaced) -> Suggestions:
    ((home, (term,)),) = displaced.fields.items()
    default = Rule(APART, workload, home, term)
    yield adding(scene, workload, "Write out the operator's anti-affinity", lambda: default)
    yield adding(scene, workload, "Require one pod per node", partial(APART.flipped, default))
