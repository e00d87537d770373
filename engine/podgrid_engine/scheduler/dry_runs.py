"""Takes a node's lesser pods off, then puts back each that leaves the incoming pod its place."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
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
        self._used = cache(lambda resource: emptied.used(resource).data)
        self._checks = [each.on_node for each in failures if each.on_node]

    def clear(self, pods: Sequence[Pod], position: int) -> set[str]:
        return set()

    def reprieve(self, pods: Iterable[Pod], position: int) -> list[Pod]:
        victims, used, pod_count = [], self._used, self._used("pods")
        for pod in pods:
            requests = pod.shape.requests.items()
            pod_count[position] += 1
            for resource, amount in requests:
                used(resource)[position] += amount
            for rules_out in self._checks:
                if rules_out(position):
                    pod_count[position] -= 1
                    for resource, amount in requests:
                        used(resource)[position] -= amount
                    victims.append(pod)
                    break
        return victims
