from collections.abc import Iterator
from functools import partial

from podgrid.engine.findings.blockage import blockage_of
from podgrid.engine.findings.elected import Elected, change_of_clusters, elected_in
from podgrid.engine.findings.finding import Finding, Severity, Suggestions
from podgrid.engine.findings.rule import FindingRule
from podgrid.engine.findings.scene import Scene
from podgrid.engine.findings.suggesting import scaling
from podgrid.engine.rehearsal.clusters.assembly import Fleet
from podgrid.engine.rules.kinds import TOLERATION
from podgrid.engine.rules.rule import Level
from podgrid.engine.text import uncapitalised


class NoClusterFits(FindingRule):
    """No target takes a pod that Admiralty places.

    In each, either the proxy pod's rules exclude the virtual node, or the candidate finds no real
    one. It is only a warning while the cluster of a target that might take it was not given.
    """

    id = "no-cluster-fits"

    def check(self, scene: Scene) -> Iterator[Finding]:
        for elected in elected_in(scene):
            if blockage := blockage_of(scene, elected.workload):
                cause = (blockage.pod.message or "no cluster fits").removesuffix(".")
                suggest = partial(_suggest, elected)
                cause = uncapitalised(cause)
                yield blockage.finding(self.id, cause, (), suggest, _severity(elected))

    def gain(self, finding: Finding, before: Scene, after: Scene) -> str:
        return change_of_clusters(finding.workload, before, after)


def _severity(elected: Elected) -> Severity:
    if elected.pod.shape.spec.scheduling_gates:
        return Severity.NOTE
    fleet, namespace = elected.scene.cluster, elected.workload.namespace
    written = fleet.targets if isinstance(fleet, Fleet) else ()
    wanted = sum(target.serves(namespace) and not target.flaw for target in written)
    return Severity.WARNING if wanted > len(elected.targets) else Severity.ERROR


def _suggest(elected: Elected) -> Suggestions:
    scene, workload = elected.scene, elected.workload
    for rule in elected.rules:
        if rule.kind is TOLERATION and rule.level is Level.CLUSTER:
            title = f"Move the toleration of {rule.summary} to the node level"
            yield elected.transferring(title, rule, keep=False)
    yield scaling(scene, workload, len(scene.placement.placed(workload.id)))
