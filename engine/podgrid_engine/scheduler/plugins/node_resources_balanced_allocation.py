"""Favours nodes on which the pod would leave cpu and memory more equally used."""

from collections.abc import Sequence

import numpy as np

from podgrid_engine.model import releases
from podgrid_engine.model.pod import Pod
from podgrid_engine.scheduler.nodes import Numbers, Positions
from podgrid_engine.scheduler.plugin import Plugin, Shortcut
from podgrid_engine.scheduler.plugins.node_resources_fit import counts_in_score
from podgrid_engine.scheduler.scoring import MAX_SCORE, ByLoad, Load, PlainLoad, Scoring, uniform
from podgrid_engine.scheduler.state import ClusterState

_NO_CHANGE = 75
# As arrays, which NumPy takes sooner than plain numbers.
_HALF, _ONE, _FULL = np.array(0.5), np.array(1.0), np.array(float(MAX_SCORE))


class NodeResourcesBalancedAllocation(Plugin):
    shortcuts = Shortcut.ALL

    def score(self, pod: Pod, state: ClusterState) -> Scoring | None:
        nodes, requests = state.nodes, pod.shape.requests
        names = [resource.name for resource in self.profile.balance.resources]
        asks_for_nothing = not any(map(requests.get, names))
        if asks_for_nothing and self.version in releases.BALANCE_SKIPS_BEST_EFFORT:
            return None
        loads = [
            (
                nodes.allocatable(name),
                state.requested(name),
                requests.get(name, 0),
                1,
                nodes.all_have(name),
            )
            for name in names
            if counts_in_score(name, pod)
        ]
        scores_change = self.version in releases.BALANCE_SCORES_CHANGE
        if len(loads) < 2:
            return uniform(nodes, _NO_CHANGE if scores_change else MAX_SCORE)
        if scores_change:
            return ByLoad(loads, _improvements, _improvement_at)
        return ByLoad(loads, _evenness, _evenness_at)


def _improvements(loads: Sequence[Load], at: Positions | slice) -> Numbers:
    """From 50 to 100, by how much more even the pod makes each node."""
    return _NO_CHANGE + (_evenness(loads, at) - _evenness(loads, at, with_pod=False)) // 2


def _improvement_at(loads: Sequence[PlainLoad], at: int) -> int:
    return _NO_CHANGE + (_evenness_at(loads, at) - _evenness_at(loads, at, with_pod=False)) // 2


def _evenness(loads: Sequence[Load], at: Positions | slice, with_pod: bool = True) -> Numbers:
    fractions, is_complete = [], True
    for sizes, held, incoming, _, is_everywhere in loads:
        size = sizes[at]
        used = np.minimum(held[at] + incoming if with_pod else held[at], size)
        fractions.append(used / (size if is_everywhere else np.maximum(size, 1)))
        is_complete &= is_everywhere
    if len(fractions) == 2 and is_complete:
        deviation = abs(fractions[0] - fractions[1]) * _HALF
    else:
        deviation = _deviation(np.array(fractions), np.array([each[0][at] > 0 for each in loads]))
    scores: Numbers = ((_ONE - deviation) * _FULL).astype(np.int64)
    return scores


def _evenness_at(loads: Sequence[PlainLoad], at: int, with_pod: bool = True) -> int:
    fractions = []
    for sizes, held, incoming, _ in loads:
        if size := sizes[at]:
            used = held[at] + incoming if with_pod else held[at]
            fractions.append(used / size if used < size else 1.0)
    if len(fractions) == 2:
        deviation = abs(fractions[0] - fractions[1]) / 2
    elif fractions:
        deviation = float(_deviation(np.array(fractions), np.ones(len(fractions), dtype=bool)))
    else:
        deviation = 0
    return int((1 - deviation) * MAX_SCORE)


def _deviation(fractions: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """Per node, over the resources that it has. Two are a case apart, as floats round."""
    number = counted.sum(axis=0)
    divisor = np.maximum(number, 1)
    offsets = (fractions - fractions.sum(axis=0) / divisor) * counted
    standard = np.sqrt((offsets * offsets).sum(axis=0) / divisor)
    half_range = (fractions.max(axis=0) - fractions.min(axis=0, where=counted, initial=1)) / 2
    deviation: np.ndarray = np.where(number == 2, half_range, standard)
    return deviation
