from collections.abc import Iterator

from podgrid.engine.findings.crowding import all_replicas
from podgrid.engine.findings.finding import SHARED_ZONE, Finding
from podgrid.engine.findings.rule import SYMPTOM, FindingRule
from podgrid.engine.findings.scene import Scene
from podgrid.engine.workloads.controllers.roster import keeps_names


class MajorityInOneZone(FindingRule):
    """Most of the replicas of a StatefulSet, or of a like workload, are in one zone.

    If they need a quorum, as etcd, ZooKeeper and Redis Sentinel do, the loss of that zone stops the
    survivors too. With only two zones that cannot be helped, and the finding is a note.
    """

    id = "majority-in-one-zone"
    depth = SYMPTOM

    def check(self, scene: Scene) -> Iterator[Finding]:
        key = scene.placement.zone_key
        for each in all_replicas(scene):
            if not keeps_names(each.workload):
                continue
            (zone, most), total = each.fullest(key), len(each.pods)
            if not total / 2 < most < total or (zones := each.choice(key)) < 2:
                continue
            message = (
                f"{most:,} of {total:,} replicas {each.verb} in {zone}, a majority, "
                "so the loss of that zone would break a quorum"
            )
            if -(-total // zones) <= total / 2:
                yield each.finding(self.id, f"{message}.", SHARED_ZONE, key)
            else:
                yield each.finding(self.id, f"{message}; it takes a third zone.", SHARED_ZONE)
