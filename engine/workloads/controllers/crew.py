"""One workload's pods, sorted as its controller needs them, at a cost in proportion to changes."""

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from functools import cached_property
from typing import Any, Protocol

from podgrid.engine.model.chance import name_suffix
from podgrid.engine.model.pod import Pod, active_pods
from podgrid.engine.model.workload import Situation


class Follower(Protocol):
    def follow(self, name: str, pod: Pod | None) -> None:
        """The pod of this name is now that one, or gone."""


class Crew(Sequence[Pod]):
    """Whoever changes a pod must `touch` its name, and call `catch_up` before the next plan."""

    def __init__(self, pods: Mapping[str, Pod], revision: str | None) -> None:
        """Pods of any other revision are outdated. With None, none is."""
        self.by_name, self.revision = pods, revision
        self.leaving = {pod.name for pod in pods.values() if pod.status.terminating}
        self.outdated: set[str] = set()
        if revision is not None:
            self.outdated = {pod.name for pod in pods.values() if pod.revision != revision}
        # Whatever else the controller keeps up to date.
        self.follower: Follower | None = None
        self._missing: set[str] | None = None
        self._touched: list[str] = []
        self.touch = self._touched.append

    @staticmethod
    def of(situation: Situation) -> "Crew":
        if type(situation.pods) is Crew:
            return situation.pods
        revision = situation.workload.revision if situation.rolls else None
        return Crew({pod.name: pod for pod in situation.pods}, revision)

    @cached_property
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
        if self._touched:
            # Each name once, in the order of its last change.
            for name in reversed(dict.fromkeys(reversed(self._touched))):
                self._sort(name, pods.get(name))
            self._touched.clear()

    def _sort(self, name: str, pod: Pod | None) -> None:
        self.unhealthy.discard(name)
        self.leaving.discard(name)
        self.outdated.discard(name)
        if pod is not None:
            if not pod.is_healthy:
                self.unhealthy.add(name)
                if pod.status.terminating:
                    self.leaving.add(name)
            if pod.revision != self.revision and self.revision is not None:
                self.outdated.add(name)
        if self._missing is not None:
            (self._missing.add if pod is None else self._missing.discard)(name)
        if self.follower:
            self.follower.follow(name, pod)

    def active(self) -> list[Pod]:
        return active_pods(self) if self.leaving else list(self.by_name.values())

    def missing(self, wanted: Set[str]) -> Set[str]:
        """Those of the names that no pod has. Always ask about the same ones."""
        if self._missing is None:
            self._missing = set(wanted - self.by_name.keys())
        elif self._missing:
            self._missing = set(filter(wanted.__contains__, self._missing))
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
