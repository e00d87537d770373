"""One workload's pods, sorted as its controller needs them, at a cost in proportion to changes."""

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from typing import Any, Protocol

from podgrid_engine.model.chance import name_suffix
from podgrid_engine.model.pod import Pod, active_pods
from podgrid_engine.model.workload import ObservedState
from podgrid_engine.support.lazy import lazy


class PodObserver(Protocol):
    def follow(self, name: str, pod: Pod | None) -> None:
        """The pod of this name is now that one, or gone."""


class OwnedPods(Sequence[Pod]):
    """Whoever changes a pod must `touch` its name, and call `catch_up` before the next plan."""

    def __init__(self, pods: Mapping[str, Pod], revision: str | None) -> None:
        """Pods of any other revision are outdated. With None, none is."""
        self.by_name, self.revision = pods, revision
        self.outdated: set[str] = set()
        if revision is not None:
            self.outdated = {pod.name for pod in pods.values() if pod.revision != revision}
        # Whatever else the controller keeps up to date.
        self.follower: PodObserver | None = None
        self._wanted: Mapping[str, object] = {}
        self._missing: set[str] = set()
        self._touched: list[str] = []
        self.touch = self._touched.append

    @staticmethod
    def of(observed: ObservedState) -> "OwnedPods":
        if type(observed.pods) is OwnedPods:
            return observed.pods
        revision = observed.workload.revision if observed.rolls else None
        return OwnedPods({pod.name: pod for pod in observed.pods}, revision)

    @lazy
    def leaving(self) -> set[str]:
        return {pod.name for pod in self if pod.status.terminating}

    @lazy
    def unhealthy(self) -> set[str]:
        return {pod.name for pod in self if not pod.is_healthy}

    def __iter__(self) -> Iterator[Pod]:
        return iter(self.by_name.values())

    def __len__(self) -> int:
        return len(self.by_name)

    def __getitem__(self, index: Any) -> Any:
        return list(self)[index]

    def catch_up(self, pods: Mapping[str, Pod]) -> None:
        self.by_name = pods
        touched = self._touched
        if not touched:
            return
        unhealthy, leaving, outdated = self.unhealthy, self.leaving, self.outdated
        revision, follower = self.revision, self.follower
        last = None
        for name in touched:
            if name is last:
                continue
            last = name
            pod = pods.get(name)
            if pod is None or pod.is_healthy:
                unhealthy.discard(name)
                leaving.discard(name)
            else:
                unhealthy.add(name)
                (leaving.add if pod.status.terminating else leaving.discard)(name)
            if pod is None or revision is None or pod.revision == revision:
                outdated.discard(name)
            else:
                outdated.add(name)
            if name in self._wanted:
                (self._missing.discard if pod else self._missing.add)(name)
            if follower:
                follower.follow(name, pod)
        touched.clear()

    def active(self) -> list[Pod]:
        return active_pods(self) if self.leaving else list(self.by_name.values())

    def missing(self, wanted: Mapping[str, object]) -> Set[str]:
        """Return the wanted names that no pod has."""
        if wanted is not self._wanted:
            self._wanted, self._missing = wanted, wanted.keys() - self.by_name.keys()
        return self._missing

    def namer(self) -> Callable[..., str]:
        """Generates unused names from a prefix and an identity: the same for the same identity."""
        given: set[str] = set()

        def unused_name(prefix: str, *identity: object) -> str:
            attempt = 0
            while True:
                name = f"{prefix}-{name_suffix(5, *identity, attempt)}"
                if name not in given and name not in self.by_name:
                    given.add(name)
                    return name
                attempt += 1

        return unused_name
