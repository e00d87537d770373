"""Keeps pods off nodes whose taints they do not tolerate."""

from collections.abc import Hashable, Iterator

import numpy as np

from podgrid_engine.model import releases
from podgrid_engine.model.node import Taint
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.shape import PodShape
from podgrid_engine.scheduler.nodes import Mask, Numbers
from podgrid_engine.scheduler.plugin import Concern, Failure, Plugin, Shortcut
from podgrid_engine.scheduler.scoring import MAX_SCORE, Relative, Scoring, scaled_to_max, uniform
from podgrid_engine.scheduler.state import ClusterState


class TaintToleration(Plugin):
    shortcuts = Shortcut.ALL
    concern = Concern.NODES

    def inputs(self, shape: PodShape) -> Hashable:
        return shape.spec.tolerations

    def filter(self, pod: Pod, state: ClusterState) -> Iterator[Failure]:
        for taint, tainted in state.nodes.untolerated(pod.shape.spec.tolerations):
            if taint.repels:
                yield self._failure(taint, tainted)

    def _failure(self, taint: Taint, tainted: Mask) -> Failure:
        is_named = self.version in releases.MESSAGE_NAMES_TAINT
        which = f" {{{taint.key}: {taint.value}}}" if is_named else "(s)"
        return Failure(
            self.name,
            f"node(s) had untolerated taint{which}",
            tainted,
            lambda _: f"taint {taint} is not tolerated",
            ("spec", "tolerations"),
        )

    def score(self, pod: Pod, state: ClusterState) -> Scoring:
        discouraging = [
            tainted
            for taint, tainted in state.nodes.untolerated(pod.shape.spec.tolerations)
            if taint.effect == "PreferNoSchedule"
        ]
        if not discouraging:
            return uniform(state.nodes, MAX_SCORE)
        counts: Numbers = np.array(discouraging).sum(axis=0, dtype=np.int64)
        return Relative(lambda nodes: MAX_SCORE - scaled_to_max(counts[nodes]))
