"""Takes a node's lesser pods off, then puts back each that leaves the incoming pod its place."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

from podgrid_engine.model.pod import Pod
from podgrid_engine.scheduler.message import reasons_at
from podgrid_engine.scheduler.plugin import Failure
from podgrid_engine.scheduler.state import ClusterState
from podgrid_engine.support.lazy import lazy


class PreemptionDryRun(Protocol):
    def clear(self, pods: Sequence[Pod], position: int) -> set[str]:
        """Why the node will not do even without these pods. If it will, `reprieve` must follow."""

    def reprieve(self, pods: Iterable[Pod], position: int) -> list[Pod]:
        """Try to put the pods back in this order, and return those that must stay evicted."""


class FullDryRun:
    """Runs every filter again at each step."""

    def __init__(
        self,
        pod: Pod,
        state: ClusterState,
        filters: Callable[[Pod, ClusterState], Sequence[Failure]],
    ) -> None:
        self._pod, self._start, self._filters = pod, state, filters

    @lazy
    def _state(self) -> ClusterState:
        return self._start.fork()

    def clear(self, pods: Sequence[Pod], position: int) -> set[str]:
        for pod in pods:
            self._lift(pod)
        if reasons := reasons_at(self._filters(self._pod, self._state), position):
            self._restore()
        return reasons

    def reprieve(self, pods: Iterable[Pod], position: int) -> list[Pod]:
        for pod in pods:
            self._put_back(pod)
            if any(each.nodes[position] for each in self._filters(self._pod, self._state)):
                self._lift(pod)
        return self._restore()

    def _lift(self, pod: Pod) -> None:
        self._state.remove(pod)
        self._state.lifted.append(pod)

    def _put_back(self, pod: Pod) -> None:
        self._state.lifted.remove(pod)
        self._state.add(pod)

    def _restore(self) -> list[Pod]:
        lifted = list(self._state.lifted)
        for pod in lifted:
            self._put_back(pod)
        return lifted


class ResourceDryRun:
    """A quick dry run, for nodes on which pods of lower priority only take up resources."""

    def __init__(self, emptied: ClusterState, failures: Sequence[Failure]) -> None:
        """In `emptied`, which gave the failures, those pods take up none."""
        needs = [each.needs for each in failures if each.needs]
        # What each node can leave to those pods, of each resource that the incoming one needs.
        self._spare = [(name, (emptied.free(name) - amount).data) for name, amount in needs]

    def clear(self, pods: Sequence[Pod], position: int) -> set[str]:
        return set()

    def reprieve(self, pods: Iterable[Pod], position: int) -> list[Pod]:
        spare = {name: each[position] for name, each in self._spare}
        slots, victims = spare.pop("pods", math.inf), []
        for pod in pods:
            requests = pod.shape.requests
            for name, left in spare.items():
                if requests.get(name, 0) > left:
                    break
            else:
                if slots > 0:
                    slots -= 1
                    for name in spare:
                        spare[name] -= requests.get(name, 0)
                    continue
            victims.append(pod)
        return victims
