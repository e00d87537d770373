"""Attempts for replicas that are alike, which redo only what the pods in between have changed."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from podgrid_engine.model.pod import Pod
from podgrid_engine.model.shape import PodShape
from podgrid_engine.scheduler.feasible_nodes import FeasibleNodes
from podgrid_engine.scheduler.framework import Framework
from podgrid_engine.scheduler.likeness import agree_on, selected_keys
from podgrid_engine.scheduler.nodes import Numbers, Positions
from podgrid_engine.scheduler.plugin import SchedulerError, Shortcut
from podgrid_engine.scheduler.plugins.node_affinity import NodeAffinity, pinned_node
from podgrid_engine.scheduler.plugins.pod_topology_spread import spreads_of
from podgrid_engine.scheduler.sampling import sample
from podgrid_engine.scheduler.scoring import ByLoad, Fixed, Relative
from podgrid_engine.scheduler.state import ClusterState
from podgrid_engine.support.interruption import checkpoint
from podgrid_engine.support.lazy import lazy

# Scoring an array of nodes takes as long as if it had so many more.
_ARRAY_OVERHEAD = 700


class BestNodes(msgspec.Struct, frozen=True, gc=False):
    """The part of an attempt that places a pod."""

    found: Positions
    tied: Positions
    next_start: int


class ReplicaBatch(ABC):
    """Follows one state."""

    def __init__(self, framework: Framework, pod: Pod, state: ClusterState) -> None:
        self._framework, self._pod, self._state = framework, pod, state
        self._nodes, self._catalog = state.nodes, state.catalog
        self._feasible_nodes = FeasibleNodes(framework, pod, state)
        self._terms = state.pod_counts.terms_selecting(pod.labels)
        self._terms_met = len(state.pod_counts.terms_met)
        self._selected_keys: Collection[str] | None = None

    def serves(self, pod: Pod, state: ClusterState) -> bool:
        """Whether every rule but those about volumes treats the pod as it treats the first."""
        first = self._pod
        return (
            state is self._state
            and state.nodes is self._nodes
            and state.catalog is self._catalog
            and (len(state.pod_counts.terms_met) == self._terms_met or self._bears_new_terms())
            and (pod.shape is first.shape or self._suits(pod.shape))
            and pod.namespace == first.namespace
            and pod.owner_selector == first.owner_selector
            and (pod.labels == first.labels or self._looks_the_same(pod))
            and (not self._framework.restricting or self._framework.allows(Shortcut.BATCHING, pod))
        )

    def best(self, pod: Pod, start: int) -> BestNodes | None:
        """Return the best nodes, or None if only a whole attempt can say where the pod goes."""
        checkpoint()
        if self._state.nominated or pod.status.nominated_node or not self._feasible_nodes.is_plain:
            return None
        return self._choose(pod, start)

    @abstractmethod
    def _choose(self, pod: Pod, start: int) -> BestNodes | None: ...

    def _suits(self, shape: PodShape) -> bool:
        """Asked about any but the first pod's."""
        return False

    def _bears_new_terms(self) -> bool:
        pod_counts = self._state.pod_counts
        if pod_counts.terms_selecting(self._pod.labels) != self._terms:
            return False
        self._terms_met, self._selected_keys = len(pod_counts.terms_met), None
        return True

    def _looks_the_same(self, pod: Pod) -> bool:
        """To every selector in play."""
        if self._selected_keys is None:
            self._selected_keys = selected_keys(self._pod, self._state)
        return agree_on(self._selected_keys, pod, self._pod)


class _Totals:
    """Adds up the weighted scores of one pod and those like it, but for those about volumes."""

    def __init__(self, framework: Framework, pod: Pod, state: ClusterState) -> None:
        """Raises SchedulerError if the scheduler would give up on the pod."""
        self._nodes = state.nodes
        self._fixed: list[tuple[int, Fixed]] = []
        self._by_load: list[tuple[int, ByLoad]] = []
        self._relative: list[tuple[Numbers, Relative]] = []
        for name, (weight, scoring) in framework.scorings(pod, state).items():
            if framework.is_about_volumes(name):
                continue
            if isinstance(scoring, Relative):
                self._relative.append((np.array(weight), scoring))
            elif isinstance(scoring, ByLoad):
                self._by_load.append((weight, scoring))
            elif not scoring.is_uniform:
                self._fixed.append((weight, scoring))
        # Every node's total without the relative scores, once that is worth keeping.
        self._kept: Numbers | None = None
        self._spent = 0

    @lazy
    def _singly(self) -> list[tuple[int, Callable[[int], Any]]]:
        fixed = [(weight, each.per_node.item) for weight, each in self._fixed]
        return [*fixed, *((weight, each.singly()) for weight, each in self._by_load)]

    def catch_up(self, changed: Collection[int] | None) -> None:
        """Score these nodes again. None stands for any of them."""
        if changed is None:
            self._kept = None
        elif self._kept is not None:
            for position in changed:
                total = 0
                for weight, score_at in self._singly:
                    total += weight * int(score_at(position))
                self._kept[position] = total

    def of(self, found: Positions) -> Numbers:
        if self._kept is None and self._is_worth_scoring_all(len(found)):
            self._kept = np.zeros(len(self._nodes), dtype=np.int64)
            for weight, fixed in self._fixed:
                self._kept += weight * fixed.per_node
            for weight, by_load in self._by_load:
                self._kept += weight * by_load.of_all(self._nodes)
        if self._kept is None:
            totals = np.zeros(len(found), dtype=np.int64)
            for weight, fixed in self._fixed:
                totals += weight * fixed.of(found)
            for weight, by_load in self._by_load:
                totals += weight * by_load.of(found)
        else:
            totals = self._kept.take(found)
        for weight_array, relative in self._relative:
            if (scores := relative.of(found)) is not None:
                totals += scores * weight_array
        return totals

    def _is_worth_scoring_all(self, wanted: int) -> bool:
        """A few replicas in a large cluster look at too few of its nodes for that."""
        self._spent += wanted + _ARRAY_OVERHEAD
        return self._spent + wanted >= len(self._nodes) or all(
            each.is_remembered(self._nodes) for _, each in self._by_load
        )


class ScoredBatch(ReplicaBatch):
    def __init__(self, framework: Framework, pod: Pod, state: ClusterState) -> None:
        super().__init__(framework, pod, state)
        self._enough = framework.enough(len(state.nodes))
        # Nothing is scored until several nodes fit.
        self._totals: _Totals | None = None

    def _choose(self, pod: Pod, start: int) -> BestNodes | None:
        changed = self._feasible_nodes.catch_up()
        if self._totals:
            self._totals.catch_up(changed)
        feasible = self._feasible_nodes.feasible(pod)
        if feasible is None:
            return None
        found, next_start = sample(self._nodes, feasible, start, self._enough)
        if len(found) <= 1:
            return BestNodes(found, found, next_start) if len(found) else None
        try:
            self._totals = self._totals or _Totals(self._framework, self._pod, self._state)
        except SchedulerError:
            return None
        totals = self._totals.of(found)
        if pod.claims:
            totals += self._framework.volume_scores(pod, self._state, found)
        best = (totals == totals[totals.argmax(), ...]).nonzero()[0]
        return BestNodes(found, found.take(best), next_start)


class PinnedBatch(ReplicaBatch):
    """A batch of a DaemonSet's pods. Each names its node, so there is nothing to score."""

    def __init__(self, framework: Framework, pod: Pod, state: ClusterState) -> None:
        unpinned = replace(pod.shape, node_affinity=None)
        super().__init__(framework, replace(pod, shape=unpinned), state)

    @staticmethod
    def would_serve(framework: Framework, pod: Pod, state: ClusterState) -> bool:
        """A required spread counts only on the nodes that the pod asks for."""
        return (
            pinned_node(pod.shape) is not None
            and NodeAffinity.name in framework.profile.prefilters
            and not spreads_of(pod, state, framework.profile, required=True)
        )

    def _suits(self, shape: PodShape) -> bool:
        return are_kin(shape, self._pod.shape) and pinned_node(shape) is not None

    def _choose(self, pod: Pod, start: int) -> BestNodes | None:
        self._feasible_nodes.catch_up()
        position = self._nodes.position.get(pinned_node(pod.shape) or "")
        feasible = self._feasible_nodes.feasible(pod)
        if position is None or feasible is None or not feasible[position]:
            return None
        only = np.array([position])
        return BestNodes(only, only, (start + 1) % len(feasible))


def are_kin(shape: PodShape, other: PodShape) -> bool:
    """Whether they differ in nothing but the node that they are pinned to."""
    return (
        shape.spec is other.spec and shape.terms is other.terms and shape.spreads is other.spreads
    )
