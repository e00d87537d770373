"""Attempts for replicas that are alike, which redo only what the pods in between have changed."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable

import msgspec
import numpy as np
from msgspec.structs import replace

from podgrid_engine.model.pod import Pod
from podgrid_engine.model.shape import PodShape
from podgrid_engine.scheduler.feasible_nodes import FeasibleNodes, node_answers
from podgrid_engine.scheduler.framework import Framework
from podgrid_engine.scheduler.likeness import agree_on, selected_keys
from podgrid_engine.scheduler.nodes import Mask, Numbers, Positions
from podgrid_engine.scheduler.plugin import TEMPLATE, SchedulerError, Shortcut
from podgrid_engine.scheduler.plugins.node_affinity import NodeAffinity, pinned_node
from podgrid_engine.scheduler.plugins.pod_topology_spread import spreads_of
from podgrid_engine.scheduler.sampling import sample
from podgrid_engine.scheduler.scoring import ByLoad, Fixed, Relative, Scoring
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
        self._answers = node_answers(framework, pod, state)
        allowed = self._answers.allowed
        self._feasible_nodes = FeasibleNodes(
            framework, pod, state, state.nodes.none if allowed is None else allowed
        )
        self._is_plain = allowed is not None and self._feasible_nodes.is_plain
        self._terms = state.pod_counts.terms_selecting(pod.labels)
        self._terms_met = len(state.pod_counts.terms_met)
        self._selected_keys: Collection[str] | None = None
        # Nothing is scored until several nodes fit.
        self._totals: _Totals | None = None

    def serves(self, pod: Pod, state: ClusterState) -> bool:
        """Whether every rule but those about volumes treats the pod as it treats the first."""
        first = self._pod
        return (
            state is self._state
            and state.catalog is self._catalog
            and (state.nodes is self._nodes or self._bears_new_taints())
            and (len(state.pod_counts.terms_met) == self._terms_met or self._bears_new_terms())
            and (pod.shape is first.shape or self._suits(pod.shape))
            and pod.namespace == first.namespace
            and (
                pod.owner_selector is first.owner_selector
                or pod.owner_selector == first.owner_selector
            )
            and (
                pod.labels is first.labels
                or pod.labels == first.labels
                or self._looks_the_same(pod)
            )
            and self._framework.allows(Shortcut.BATCHING, pod)
        )

    def is_for_replica(self, pod: Pod) -> bool:
        """A quick `serves`, if nothing but the landing of such replicas has come since that.

        It holds only for copies of the first pod that have no volumes and bring no new terms.
        """
        first = self._pod
        return (
            pod.labels is first.labels
            and pod.shape is first.shape
            and pod.workload == first.workload
            and pod.owner_selector is first.owner_selector
            and not (pod.claims or pod.disks)
            and len(self._state.pod_counts.terms_met) == self._terms_met
            and self._framework.allows(Shortcut.BATCHING, pod)
        )

    def best(self, pod: Pod, start: int) -> BestNodes | None:
        """Return the best nodes, or None if only a whole attempt can say where the pod goes."""
        checkpoint()
        if self._state.nominated or pod.status.nominated_node or not self._is_plain:
            return None
        feasible, changed = self._feasible_nodes.catch_up()
        if self._totals:
            self._totals.catch_up(changed)
        if not (pod.claims or pod.disks):
            return self._choose(pod, feasible, start)
        served = self._feasible_nodes.with_volumes(feasible, pod)
        return None if served is None else self._choose(pod, served, start)

    @abstractmethod
    def _choose(self, pod: Pod, feasible: Mask, start: int) -> BestNodes | None: ...

    def _suits(self, shape: PodShape) -> bool:
        """Asked about any but the first pod's."""
        return False

    def _bears_new_taints(self) -> bool:
        """Go on with other nodes if only their taints differ, as after each cordon of a drain."""
        nodes = self._state.nodes
        if nodes.position is not self._nodes.position:
            return False
        answers = node_answers(self._framework, self._pod, self._state)
        if answers.allowed is None:
            return False
        if answers.scorings != [] or self._answers.scorings != []:
            self._totals = None
        self._nodes, self._answers = nodes, answers
        self._feasible_nodes.allow(answers.allowed)
        return True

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

    def __init__(self, scorings: Iterable[tuple[int, Scoring]], node_count: int) -> None:
        self._node_count = node_count
        self._fixed: list[tuple[int, Fixed]] = []
        self._by_load: list[tuple[int, ByLoad]] = []
        self._relative: list[tuple[Numbers, Relative]] = []
        for weight, scoring in scorings:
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
    def _singly(self) -> list[tuple[int, Callable[[int], int]]]:
        fixed = [(weight, each.per_node.item) for weight, each in self._fixed]
        return [*fixed, *((weight, each.singly()) for weight, each in self._by_load)]

    def catch_up(self, changed: Collection[int] | None) -> None:
        """Score these nodes again. None stands for any of them."""
        if changed is None:
            self._kept, self._spent = None, 0
        elif self._kept is not None:
            for position in changed:
                total = 0
                for weight, score_at in self._singly:
                    total += weight * score_at(position)
                self._kept[position] = total

    def of(self, found: Positions) -> Numbers:
        if self._kept is None:
            # A few replicas in a large cluster look at too few of its nodes to score them all.
            self._spent += len(found) + _ARRAY_OVERHEAD
            if self._spent + len(found) >= self._node_count:
                self._kept = self._own_scores(slice(None), self._node_count)
        totals = self._own_scores(found, len(found)) if self._kept is None else self._kept[found]
        for weight, relative in self._relative:
            if (scores := relative.of(found)) is not None:
                totals += scores * weight
        return totals

    def _own_scores(self, nodes: Positions | slice, length: int) -> Numbers:
        """Add up the scores that each node has whatever the others have."""
        totals = np.zeros(length, dtype=np.int64)
        scorings: list[tuple[int, Fixed | ByLoad]] = [*self._fixed, *self._by_load]
        for weight, each in scorings:
            totals += each.of(nodes) if weight == 1 else weight * each.of(nodes)
        return totals


class ScoredBatch(ReplicaBatch):
    def __init__(self, framework: Framework, pod: Pod, state: ClusterState) -> None:
        super().__init__(framework, pod, state)
        self._enough = framework.enough(len(state.nodes))

    def _choose(self, pod: Pod, feasible: Mask, start: int) -> BestNodes | None:
        found, next_start = sample(self._nodes, feasible, start, self._enough)
        if len(found) <= 1:
            return BestNodes(found, found, next_start) if len(found) else None
        if not (scores := self._totals or self._begin_scoring()):
            return None
        totals = scores.of(found)
        for weight, each in self._framework.volume_scorings(pod, self._state) if pod.claims else ():
            if (more := each.of(found)) is not None:
                totals += weight * more
        best = (totals == totals[totals.argmax(), ...]).nonzero()[0]
        return BestNodes(found, found[best], next_start)

    def _begin_scoring(self) -> _Totals | None:
        """Return None if the scheduler would give up on the pod."""
        if (shared := self._answers.scorings) is None:
            return None
        try:
            own = self._framework.scorings(self._pod, self._state, TEMPLATE)
        except SchedulerError:
            return None
        self._totals = _Totals([*shared, *own.values()], len(self._nodes))
        return self._totals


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

    def _choose(self, pod: Pod, feasible: Mask, start: int) -> BestNodes | None:
        position = self._nodes.position.get(pinned_node(pod.shape) or "")
        if position is None or not feasible[position]:
            return None
        only = np.array([position])
        return BestNodes(only, only, (start + 1) % len(feasible))


def are_kin(shape: PodShape, other: PodShape) -> bool:
    """Whether they differ in nothing but the node that they are pinned to."""
    return (
        shape.spec is other.spec and shape.terms is other.terms and shape.spreads is other.spreads
    )
