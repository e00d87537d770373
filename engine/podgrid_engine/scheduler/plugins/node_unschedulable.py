"""Keeps pods off cordoned nodes."""

from collections.abc import Hashable, Iterator

from podgrid_engine.model.labels import UNSCHEDULABLE_TAINT
from podgrid_engine.model.node import Taint
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.podspec import tolerated
from podgrid_engine.model.shape import PodShape
from podgrid_engine.scheduler.plugin import Concern, Failure, Plugin, Shortcut
from podgrid_engine.scheduler.state import ClusterState

CORDON = Taint(UNSCHEDULABLE_TAINT, effect="NoSchedule")


class NodeUnschedulable(Plugin):
    shortcuts = Shortcut.ALL
    concern = Concern.NODES

    def inputs(self, shape: PodShape) -> Hashable:
        return shape.spec.tolerations

    def filter(self, pod: Pod, state: ClusterState) -> Iterator[Failure]:
        if not tolerated(CORDON, pod.shape.spec.tolerations):
            yield Failure(
                self.name,
                "node(s) were unschedulable",
                state.nodes.unschedulable,
                lambda _: "cordoned",
            )
