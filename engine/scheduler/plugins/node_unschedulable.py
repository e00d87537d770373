"""Keeps pods off cordoned nodes."""

from collections.abc import Iterator

from podgrid.engine.model.labels import UNSCHEDULABLE_TAINT
from podgrid.engine.model.node import Taint
from podgrid.engine.model.pod import Pod
from podgrid.engine.model.podspec import tolerated
from podgrid.engine.scheduler.plugin import Failure, Plugin
from podgrid.engine.scheduler.state import ClusterState

CORDON = Taint(UNSCHEDULABLE_TAINT, effect="NoSchedule")


class NodeUnschedulable(Plugin):
    def filter(self, pod: Pod, state: ClusterState) -> Iterator[Failure]:
        if not tolerated(CORDON, pod.shape.spec.tolerations):
            yield Failure(
                self.name,
                "node(s) were unschedulable",
                state.nodes.unschedulable,
                lambda _: "cordoned",
            )
