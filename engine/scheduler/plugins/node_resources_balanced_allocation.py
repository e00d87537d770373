"""Favours nodes on which the pod would leave cpu and memory equally used."""

import numpy as np

from podgrid.engine.model.pod import Pod
from podgrid.engine.scheduler.nodes import Numbers, Positions
from podgrid.engine.scheduler.plugin import MAX_SCORE, Plugin
from podgrid.engine.scheduler.plugins.node_resources_fit import counts_in_score
from podgrid.engine.scheduler.state import ClusterState


class NodeResourcesBalancedAllocation(Plugin):
    def score(self, pod: Pod, state: ClusterState, nodes: Positions) -> Numbers | None:
        requests = pod.shape.requests
        names = [resource.name for resource in self.profile.balance.resources]
        if self.version >= (1, 33) and not any(requests.get(name) for name in names):
            return None
        fractions, counted = [], []
        for name in names:
            if counts_in_score(name, pod):
                allocatable = state.nodes.allocatable(name)[nodes]
                used = np.minimum(state.requested(name)[nodes] + requests.get(name, 0), allocatable)
                fractions.append(used / np.maximum(allocatable, 1))
                counted.append(allocatable > 0)
        if len(fractions) < 2:
            return np.full(len(nodes), MAX_SCORE, dtype=np.int64)
        if len(fractions) == 2:
            deviation = np.abs((fractions[0] - fractions[1]) / 2) * (counted[0] & counted[1])
        else:
            deviation = _deviation(np.array(fractions), np.array(counted))
        scores: Numbers = ((1 - deviation) * MAX_SCORE).astype(np.int64)
        return scores


def _deviation(fractions: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """Per node, over the resources that it has. Two are a case apart, as floats round."""
    number = counted.sum(axis=0)
    divisor = np.maximum(number, 1)
    offsets = (fractions - fractions.sum(axis=0) / divisor) * counted
    standard = np.sqrt((offsets * offsets).sum(axis=0) / divisor)
    half_range = (fractions.max(axis=0) - fractions.min(axis=0, where=counted, initial=1)) / 2
    deviation: np.ndarray = np.where(number == 2, half_range, standard)
    return deviation
