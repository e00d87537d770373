"""The order of things that happen at their own pace, drawn from a seed."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from enum import Enum, auto
from random import Random
from typing import TypeVar

from podgrid_engine.model.paths import value_at
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.workload import Workload

T = TypeVar("T")


class Lag(Enum):
    """What a real cluster does in its own time."""

    CONTROLLER = auto()
    SCHEDULER = auto()
    # A pod that fitted nowhere gets another turn.
    RETRY = auto()
    # A controller's request to delete a pod reaches the scheduler.
    DELETION = auto()
    STARTUP = auto()
    SHUTDOWN = auto()


class Shuffle:
    """Each run has its own pace for each lag, so that extremes come up as well as mixtures."""

    def __init__(self, seed: int) -> None:
        self._random = random = Random(seed)
        self._pace = {lag: 10 ** random.uniform(-1.2, 1.2) for lag in Lag}
        # Hopeless pods must not crowd out the rest.
        self._pace[Lag.RETRY] = self._pace[Lag.SCHEDULER] * 10 ** random.uniform(-2, 0)
        self._due: dict[Lag, list[Callable[[], object]]] = {}
        self._arrivals: dict[str, float] = defaultdict(random.random)
        self._overlap = 10 ** random.uniform(-2, 1)

    def arrival(self, pod: Pod) -> float:
        """A workload's pods arrive together in some runs, and among the others' in the rest."""
        return self._arrivals[pod.workload] + self._overlap * self._random.random()

    def mixed(self, items: Iterable[T]) -> list[T]:
        mixed = list(items)
        self._random.shuffle(mixed)
        return mixed

    def later(self, lag: Lag, action: Callable[[], object]) -> None:
        self._due.setdefault(lag, []).append(action)

    def step(self) -> bool:
        """Let one thing happen. False if nothing is due."""
        if not self._due:
            return False
        lags = list(self._due)
        (lag,) = self._random.choices(lags, [self._pace[each] for each in lags])
        actions = self._due[lag]
        index = self._random.randrange(len(actions))
        actions[index], actions[-1] = actions[-1], actions[index]
        action = actions.pop()
        if not actions:
            del self._due[lag]
        action()
        return True

    def steps_in_a_pause(self) -> int:
        return int(2 ** self._random.uniform(-5, 4))


def without_latecomers(workloads: Iterable[Workload]) -> Iterator[Workload]:
    """Return the workloads whose pods are all in the scheduler's queue when a run starts.

    An operator makes the pools of one resource in no fixed order, so a pool may take its nodes
    before one of a higher priority has any pods. Those that differ from the first come later.
    """
    first: dict[tuple[str, str], object] = {}
    for each in workloads:
        if each.roll_group:
            priority = value_at(each.template, ("spec", "priorityClassName"))
            if first.setdefault((each.namespace, each.roll_group), priority) != priority:
                continue
        yield each
