from collections.abc import Iterator

from podgrid.engine.findings.crowding import all_replicas
from podgrid.engine.findings.finding import SHARED_NODE, Finding
from podgrid.engine.findings.rule import SYMPTOM, FindingRule
from podgrid.engine.findings.scene import Scene
from podgrid.engine.model.labels import HOSTNAME


class ReplicasShareNode(FindingRule):
    """All of a workload's replicas are on one node, although they could use others.

    One failure or one drain then takes the whole workload down. Only the outcome is judged: any
    rule that keeps the replicas apart will do.
    """

    id = "replicas-share-node"
    depth = SYMPTOM

    def check(self, scene: Scene) -> Iterator[Finding]:
        for each in all_replicas(scene):
            if each.on_one_node and each.choice(HOSTNAME) > 1:
                message = (
                    f"{each.everyone} {each.verb} on {each.pods[0].node}, "
                    "so the loss of that node takes the whole workload."
                )
                # A rule for zones parts them from the node as well.
                zone_key = scene.placement.zone_key
                key = zone_key if each.choice(zone_key) > 1 else HOSTNAME
                yield each.finding(self.id, message, SHARED_NODE, *dict.fromkeys([key, HOSTNAME]))
