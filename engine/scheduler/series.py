"""Attempts for replicas that are alike, which redo only what the pods in between have changed."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from podgrid.engine.interruption import checkpoint
from podgrid.engine.model.pod import Pod
from podgrid.engine.scheduler.cycle import DividedState, Framework, Scheduler
from podgrid.engine.scheduler.nodes import Mask, Positions
from podgrid.engine.scheduler.plugin import Failure, SchedulerError, passing
from podgrid.engine.scheduler.sampling import sample
from podgrid.engine.scheduler.scoring import ByLoad, Fixed, Relative, highest
from podgrid.engine.scheduler.state import ClusterState

# Judging all nodes as arrays takes as long as so many single ones, plus one for each so many nodes.
_ARRAY_OVERHEAD, _NODES_TO_A_SINGLE = 8, 150
_MOST_KEPT = 16


class Best(NamedTuple):
    """The part of an attempt that places a pod."""

    tied: Positions
    next_start: int


class Series:
    """Follows one state. Raises SchedulerError if the scheduler would give up on the pod."""

    def __init__(self, framework: Framework, pod: Pod, state: ClusterState) -> None:
        self._framework, self._pod, self._state = framework, pod, state
        self._nodes = nodes = state.nodes
        self._catalog, self._term_count = state.catalog, state.census.term_count
        self._enough = framework.enough(len(nodes))

        failures = framework.failures_by(pod, state, volumes=False)
        self._is_plain = _scans_every_node(failures)
        self._allowed = passing((f.nodes for f in failures if not (f.on_node or f.anew)), nodes)
        self._local = [each for each in failures if each.on_node]
        self._node_checks = [each.on_node for each in failures if each.on_node]
        self._wide_checks = [each.anew for each in failures if each.anew and not each.on_node]

        scorings = framework.scorings(pod, state).values()
        self._fixed = np.zeros(len(nodes), dtype=np.int64)
        for weight, scoring in scorings:
            if isinstance(scoring, Fixed):
                self._fixed += weight * scoring.per_node
        self._by_load = [(weight, each) for weight, each in scorings if isinstance(each, ByLoad)]
        self._relative = [(weight, each) for weight, each in scorings if isinstance(each, Relative)]
        # How many of the state's changes have been taken into account.
        self._seen = 0
        self._judge_all()

    def serves(self, pod: Pod, state: ClusterState) -> bool:
        """Whether every rule but those about volumes treats the pod as it treats the first."""
        first = self._pod
        return (
            state is self._state
            and state.nodes is self._nodes
            and state.catalog is self._catalog
            and state.census.term_count == self._term_count
            and pod.shape is first.shape
            and pod.namespace == first.namespace
            and pod.owner_selector == first.owner_selector
            and (
                pod.labels == first.labels
                or all(pod.labels.get(key) == first.labels.get(key) for key in self._selected_keys)
            )
        )

    def best(self, pod: Pod, start: int) -> Best | None:
        """None if it takes a whole attempt to say what becomes of the pod."""
        checkpoint()
        if not self._is_plain or self._state.nominated or pod.status.nominated_node:
            return None
        self._catch_up()
        feasible = self._open
        for check in self._wide_checks:
            # Of two masks, `>` is "and not" in one step.
            feasible = feasible > check()
        if pod.claims or pod.disks:
            failures = self._framework.failures_by(pod, self._state, volumes=True)
            if not _scans_every_node(failures):
                return None
            feasible = feasible & passing((each.nodes for each in failures), self._nodes)
        found, next_start = sample(self._nodes, feasible, start, self._enough)
        if len(found) <= 1:
            return Best(found, next_start) if len(found) else None
        totals = self._totals[found]
        for weight, scoring in self._relative:
            if (scores := scoring.of(found)) is not None:
                totals += scores * weight
        return Best(found[totals == highest(totals)], next_start)

    @cached_property
    def _selected_keys(self) -> set[str]:
        """The labels that any selector in play looks at."""
        pod, state = self._pod, self._state
        selectors = [
            *(each.selector for each in pod.shape.terms),
            *(each.selector for each in pod.shape.spreads),
            *state.catalog.service_selectors.get(pod.namespace, ()),
            pod.owner_selector,
        ]
        keys = {each.key for selector in selectors if selector for each in selector.requirements}
        return keys | state.census.keys_in_terms()

    def _catch_up(self) -> None:
        changed = set(self._state.changes[self._seen :])
        if len(changed) > _ARRAY_OVERHEAD + len(self._open) // _NODES_TO_A_SINGLE:
            self._judge_all()
            return
        self._seen = len(self._state.changes)
        for position in changed:
            if self._allowed[position]:
                self._judge(position)

    def _judge(self, position: int) -> None:
        for rules_out in self._node_checks:
            if rules_out(position):
                self._open[position] = False
                return
        self._open[position] = True
        total = self._fixed.item(position)
        for weight, scoring in self._by_load:
            total += weight * scoring.at(position)
        self._totals[position] = total

    def _judge_all(self) -> None:
        self._seen = len(self._state.changes)
        masks = (each.anew() for each in self._local if each.anew)
        self._open: Mask = self._allowed & passing(masks, self._nodes)
        everywhere = np.arange(len(self._nodes))
        self._totals = self._fixed.copy()
        for weight, scoring in self._by_load:
            self._totals += weight * scoring.of(everywhere)


def _scans_every_node(failures: Sequence[Failure]) -> bool:
    return not any(each.narrows or each.ends_attempt for each in failures)


class Shortcuts:
    """Keeps a series for each workload that has lately had two alike pods in a row."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._series: dict[str, Series] = {}
        self._latest: dict[str, Pod] = {}

    def best(self, pod: Pod, state: ClusterState, start: int) -> Best | None:
        """Just what an attempt would give. None says: make one."""
        series = self._series.get(pod.workload)
        if series is None or not series.serves(pod, state):
            series = self._begin(pod, state)
        return series.best(pod, start) if series else None

    def _begin(self, pod: Pod, state: ClusterState) -> Series | None:
        """A series costs more than an attempt, so it waits for a second pod."""
        self._series.pop(pod.workload, None)
        latest = self._latest.pop(pod.workload, None)
        if latest is None or latest.shape is not pod.shape:
            self._latest[pod.workload] = pod
            return None
        framework = self._scheduler.framework(pod)
        untried = pod.shape.spec.scheduling_gates or not state.nodes
        if framework is None or untried or isinstance(state, DividedState):
            return None
        if len(self._series) >= _MOST_KEPT:
            del self._series[next(iter(self._series))]
        try:
            series = self._series[pod.workload] = Series(framework, pod, state)
        except SchedulerError:
            return None
        return series
