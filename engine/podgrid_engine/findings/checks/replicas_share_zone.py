from collections.abc import Iterator

from podgrid_engine.findings.check import SYMPTOM, Check, Topic
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.findings.evidence.crowding import crowds
from podgrid_engine.findings.finding import SHARED_ZONE, Finding
from podgrid_engine.model.labels import HOSTNAME


class ReplicasShareZone(Check):
    """More than half of a workload's replicas are in one zone, although the cluster has others.

    A preferred spread allows this, and so does an anti-affinity by host. If a node rule or a pod
    affinity holds the replicas there, the finding names it. A layout that is as even as the zones
    allow, such as three replicas in two zones, is not reported.

    To fix it, require a spread on `topology.kubernetes.io/zone`. Where a node rule names the zone,
    the fix drops that as well.

    ```yaml
    topologyKey: kubernetes.io/hostname   # three different nodes, but all in zone-a
    ```
    """

    id = "replicas-share-zone"
    topic = Topic.LAYOUTS
    depth = SYMPTOM
    finds_errors = False

    def check(self, context: CheckContext) -> Iterator[Finding]:
        for crowd in crowds(context):
            if crowd.share.key != HOSTNAME and not crowd.is_about_quorum:
                yield crowd.finding(self.id, crowd.message, SHARED_ZONE)
