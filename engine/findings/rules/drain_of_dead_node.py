from collections.abc import Iterator

from podgrid.engine.findings.finding import Finding, Severity
from podgrid.engine.findings.rule import FindingRule
from podgrid.engine.findings.scene import Scene
from podgrid.engine.model.workload import Location
from podgrid.engine.rehearsal.drain import StuckDrain


class DrainOfDeadNode(FindingRule):
    """A rehearsed drain waits for pods that no kubelet will stop.

    On a node that has failed or is unreachable, an evicted pod stays Terminating, and kubectl drain
    waits for it without end. Delete the node, or taint it node.kubernetes.io/out-of-service.
    """

    id = "drain-of-dead-node"

    def check(self, scene: Scene) -> Iterator[Finding]:
        for refusal in scene.placement.refusals:
            key = refusal.document.key
            if isinstance(refusal, StuckDrain) and key.kind == "Node":
                message = f"kubectl {refusal.message}."
                location = Location(refusal.document, ())
                yield Finding(self.id, Severity.ERROR, None, message, location, subject=key)
