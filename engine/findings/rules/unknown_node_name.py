from collections.abc import Iterator
from functools import partial

from podgrid.engine.findings.finding import Finding, Severity, Suggestions
from podgrid.engine.findings.rule import MISTAKE, FindingRule
from podgrid.engine.findings.scene import Scene, written
from podgrid.engine.findings.spelling import is_typo, nearest
from podgrid.engine.findings.suggesting import setting
from podgrid.engine.model.document import ObjectKey
from podgrid.engine.model.workload import Workload

_NODE_NAME = ("spec", "nodeName")


class UnknownNodeName(FindingRule):
    """A nodeName names none of the input's nodes.

    Such a pod bypasses the scheduler, so it gets no FailedScheduling event. No kubelet starts it,
    and Kubernetes soon deletes it. A pod from a dump is left alone, as the dump may be partial.
    """

    id = "unknown-node-name"
    depth = MISTAKE

    def check(self, scene: Scene) -> Iterator[Finding]:
        cluster = scene.cluster
        if cluster.nodes_assumed or cluster.options.nodes or not scene.nodes:
            return
        for workload in scene.workloads:
            location = written(workload, _NODE_NAME) if _is_a_request(workload) else None
            if location is None or not (name := location.value) or _exists(scene, name):
                continue
            slips = [each for each in scene.nodes.position if is_typo(name, each)]
            yield Finding(
                self.id,
                Severity.ERROR,
                workload.id,
                f"The input has no node {name}, so a pod with that nodeName never starts"
                + (f"; did you mean {slips[0]}?" if slips else "."),
                location,
                subject=name,
                # A Pod with a nodeName counts as running, so no edit of it can be proved.
                suggest=tuple
                if workload.kind == "Pod"
                else partial(_suggest, scene, workload, name),
            )


def _is_a_request(workload: Workload) -> bool:
    """As against a report of where a pod runs."""
    document = workload.document
    if document and workload.kind == "Pod":
        return not (document.admitted or document.body.get("status"))
    return "nodeName" in workload.template.get("spec", {})


def _exists(scene: Scene, name: str) -> bool:
    """Also if a what-if has removed it."""
    loaded = ObjectKey("", "Node", "", name) in scene.cluster.inventory.documents
    return loaded or name in scene.nodes.position


def _suggest(scene: Scene, workload: Workload, name: str) -> Suggestions:
    """Never safe: a node of nearly the same name has other disks."""
    for meant in nearest(name, scene.nodes.position)[:1]:
        yield setting(scene, workload, f"Set nodeName to {meant}", {_NODE_NAME: meant})
    price = "the scheduler picks the node"
    yield setting(scene, workload, "Remove nodeName", {_NODE_NAME: None}, price=price)
