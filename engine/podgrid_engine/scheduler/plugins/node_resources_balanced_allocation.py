"""Favours nodes on which the pod would leave cpu and memory more equally used."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from podgrid_engine.model import releases
from podgrid_engine.model.pod import Pod
from podgrid_engine.scheduler.plugin import Plugin, Shortcut
from podgrid_engine.scheduler.plugins.node_resources_fit import counts_in_score
from podgrid_engine.scheduler.scoring import MAX_SCORE, ByLoad, Load, Scoring, uniform
from podgrid_engine.scheduler.state import ClusterState

_NO_CHANGE = 75


class NodeResourcesBalancedAllocation(Plugin):
    shortcuts = Shortcut.ALL

    def score(self, pod: Pod, state: ClusterState) -> Scoring | None:
        requests = pod.shape.requests
        names = [resource.name for resource in self.profile.balance.resources]
        asks_for_nothing = not any(requests.get(name) for name in names)
        if asks_for_nothing and self.version in releases.BALANCE_SKIPS_BEST_EFFORT:
            return None
        resources = [
            (state.nodes.allocatable(name), state.requested(name), requests.get(name, 0), 1)
            for name in names
            if counts_in_score(name, pod)
        ]
        scores_change = self.version in releases.BALANCE_SCORES_CHANGE
        if len(resources) < 2:
            always = _NO_CHANGE if scores_change else MAX_SCORE
            return uniform(state.nodes, always)
        return ByLoad(_improvement if scores_change else _evenness, resources)


def _improvement(loads: Sequence[Load], at: Any) -> Any:
    """From 50 to 100, by how much more even the pod makes the node."""
    without_pod = [(allocatable, bound, 0, weight) for allocatable, bound, _, weight in loads]
    change = _evenness(loads, at) // 1 - _evenness(without_pod, at) // 1
    return _NO_CHANGE + change // 2


def _evenness(loads: Sequence[Load], at: Any) -> Any:
    fractions, counted = [], []
    for allocatable, bound, incoming, _ in loads:
        size = allocatable[at]
        room = size - bound[at] - incoming
        fractions.append((size - room * (room > 0)) / (size + (size == 0)))
        counted.append(size > 0)
    if len(fractions) == 2:
        deviation = abs((fractions[0] - fractions[1]) / 2) * (counted[0] & counted[1])
    else:
        deviation = _deviation(np.array(fractions), np.array(counted))
    return (1 - deviation) * MAX_SCORE


def _deviation(fractions: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """Per node, over the resources that it has. Two are a case apart, as floats round."""
    number = counted.sum(axis=0)
    divisor = np.maximum(number, 1)
    offsets = (fractions - fractions.sum(axis=0) / divisor) * counted
    standard = np.sqrt((offsets * offsets).sum(axis=0) / divisor)
    half_range = (fractions.max(axis=0) - fractions.min(axis=0, where=counted, initial=1)) / 2
    deviation: np.ndarray = np.where(number == 2, half_range, standard)
    return deviation
