from collections.abc import Iterator

from podgrid_engine.findings.check import SYMPTOM, Check, Topic
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.findings.evidence.crowding import crowds
from podgrid_engine.findings.finding import SHARED_NODE, Finding
from podgrid_engine.model.labels import HOSTNAME


class ReplicasShareNode(Check):
    """More than half of a workload's replicas are on one node, although the cluster has others.

    One failure or one drain then takes most of the workload down, or all of it. Only the outcome is
    judged: any rule that keeps the replicas apart will do.

    To fix it, add a spread or an anti-affinity on `kubernetes.io/hostname`.

    ```yaml
    replicas: 3   # all on node-a1, and no rule keeps them apart
    ```
    """

    id = "replicas-share-node"
    topic = Topic.LAYOUTS
    depth = SYMPTOM
    finds_errors = False

    def check(self, context: CheckContext) -> Iterator[Finding]:
        for crowd in crowds(context):
            if crowd.share.key == HOSTNAME:
                yield crowd.finding(self.id, crowd.message, SHARED_NODE)
