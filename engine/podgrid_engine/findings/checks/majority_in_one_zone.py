from collections.abc import Iterator

from podgrid_engine.findings.check import SYMPTOM, Check, Topic
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.findings.evidence.crowding import crowds
from podgrid_engine.findings.finding import SHARED_ZONE, Finding


class MajorityInOneZone(Check):
    """Most of the replicas of a StatefulSet, or of a like workload, are in one zone.

    If they need a quorum, as etcd, ZooKeeper and Redis Sentinel do, the loss of that zone stops the
    survivors too. With only two zones that cannot be helped, and the finding is a note. The check
    also covers operators' pods with stable names, and any workload that is marked with
    `podgrid.io/quorum`, for which half of the replicas are too many as well.

    To fix it, require a spread over at least three zones.

    ```yaml
    kind: StatefulSet
    spec:
      replicas: 3   # two are in eu-west-1c
    ```
    """

    id = "majority-in-one-zone"
    topic = Topic.LAYOUTS
    depth = SYMPTOM
    finds_errors = False

    def check(self, context: CheckContext) -> Iterator[Finding]:
        for crowd in crowds(context):
            if crowd.is_about_quorum:
                share = crowd.share
                part = "a majority" if share.most * 2 > share.total else "half of them"
                more = crowd.holder if share.is_exposed else "it takes a third zone"
                message = (
                    f"{crowd.statement}, {part}, so the loss of that zone would break a quorum"
                    f"{'; ' * bool(more)}{more}."
                )
                yield crowd.finding(self.id, message, SHARED_ZONE)
