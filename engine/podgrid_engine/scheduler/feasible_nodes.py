"""The nodes that a replica fits on, kept current by judging only those whose pods have changed."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import NamedTuple

from podgrid_engine.model.pod import Pod
from podgrid_engine.scheduler.framework import Framework
from podgrid_engine.scheduler.nodes import Mask
from podgrid_engine.scheduler.plugin import (
    NODES,
    TEMPLATE,
    VOLUME_PLACES,
    VOLUME_USE,
    Failure,
    FilterPhase,
    SchedulerError,
    passing,
)
from podgrid_engine.scheduler.scoring import Fixed, Scoring
from podgrid_engine.scheduler.state import ClusterState
from podgrid_engine.support.lazy import lazy

# Judging all nodes as arrays takes as long as so many single ones, plus one for each so many nodes.
_ARRAY_OVERHEAD, _NODES_TO_A_SINGLE = 12, 500
_MOST_PLACES = 256
# More changes than this are not even sorted by node.
_MOST_CHANGES = 200


class NodeAnswers(NamedTuple):
    """What the plugins whose concern is NODES say. Most workloads of a cluster share one."""

    # None if a plugin narrows the scan or ends the attempt.
    allowed: Mask | None
    # Each with its weight, but for those that decide nothing. None if scoring ends in an error.
    scorings: Sequence[tuple[int, Scoring]] | None


def node_answers(framework: Framework, pod: Pod, state: ClusterState) -> NodeAnswers:
    nodes, key = state.nodes, framework.node_inputs(pod.shape)
    answers: NodeAnswers | None = nodes.memory.get(key)
    if answers is None:
        failures = _failures(framework.checks(NODES, pod), pod, state)
        allowed = passing((each.nodes for each in failures), nodes)
        try:
            scorings = [
                (weight, each)
                for weight, each in framework.scorings(pod, state, NODES).values()
                if not (isinstance(each, Fixed) and each.is_uniform)
            ]
        except SchedulerError:
            scorings = None
        nodes.before_computing()
        answers = NodeAnswers(allowed if _scans_every_node(failures) else None, scorings)
        nodes.memory[key] = answers
    return answers


class FeasibleNodes:
    """Follows one state, for one pod and those like it."""

    def __init__(self, framework: Framework, pod: Pod, state: ClusterState, allowed: Mask) -> None:
        """`allowed` is from the pod's NodeAnswers."""
        self._framework, self._pod, self._state = framework, pod, state
        failures = _failures(framework.checks(TEMPLATE, pod), pod, state)
        # Otherwise its answers are of no use.
        self.is_plain = _scans_every_node(failures)
        # The rules that no pod bears on, those that go by each node's own pods, and the rest.
        self._lasting, self._node_checks, self._local_checks, self._wide_checks = [], [], [], []
        full = []
        # The last are most often those that a replica's own arrival makes fail.
        for each in reversed(failures):
            if not each.recompute:
                self._lasting.append(each.nodes)
            elif each.on_node:
                self._node_checks.append(each.on_node)
                self._local_checks.append(each.recompute)
                full.append(each.nodes)
            else:
                self._wide_checks.append(each.recompute)
        self._by_whereabouts: dict[Hashable, Mask] = {}
        self._most_singly = _ARRAY_OVERHEAD + len(allowed) // _NODES_TO_A_SINGLE
        self._allowed = _without(allowed, self._lasting)
        # The allowed nodes that pass the local checks, and how many of the state's changes that
        # takes into account. None if that has to be worked out again.
        self._open: Mask | None = _without(self._allowed, full)
        self._seen = len(state.changes)

    def allow(self, allowed: Mask) -> None:
        """Go on with other NodeAnswers, after a change to the nodes' taints."""
        self._allowed, self._open = _without(allowed, self._lasting), None

    def catch_up(self) -> tuple[Mask, Collection[int] | None]:
        """Return the nodes that fit but for the pod's volumes, and those to be scored again.

        These are the open nodes whose pods have changed, or None if there may be many.
        """
        changes, open_ = self._state.changes, self._open
        seen, self._seen = self._seen, len(changes)
        still_open: list[int] | None
        if (
            open_ is None
            or self._seen - seen > _MOST_CHANGES
            or len(changed := set(changes[seen:])) > self._most_singly
        ):
            open_ = self._open = _without(self._allowed, [each() for each in self._local_checks])
            still_open = None
        else:
            still_open = []
            for position in changed:
                for rules_out in self._node_checks:
                    if rules_out(position):
                        open_[position] = False
                        break
                else:
                    if self._allowed[position]:
                        open_[position] = True
                        still_open.append(position)
        for check in self._wide_checks:
            open_ = open_ > check()
        return open_, still_open

    def with_volumes(self, feasible: Mask, pod: Pod) -> Mask | None:
        """Return those of the nodes that suit its volumes. None if it takes a whole attempt."""
        within_reach = self._within_reach(pod)
        failures: list[Failure] = []
        for check in self._use_checks:
            failures += check(pod, self._state)
        if within_reach is None or (failures and not _scans_every_node(failures)):
            return None
        for failure in failures:
            feasible = feasible > failure.nodes
        return feasible if within_reach is self._state.nodes.all else feasible & within_reach

    @lazy
    def _use_checks(self) -> Sequence[FilterPhase]:
        return self._framework.checks(VOLUME_USE, self._pod)

    def _within_reach(self, pod: Pod) -> Mask | None:
        state = self._state
        whereabouts = state.storage.whereabouts(pod)
        mask = self._by_whereabouts.get(whereabouts)
        if mask is None:
            failures = _failures(self._framework.checks(VOLUME_PLACES, self._pod), pod, state)
            if not _scans_every_node(failures):
                return None
            ruled_out = [each.nodes for each in failures]
            mask = _without(state.nodes.all, ruled_out) if ruled_out else state.nodes.all
            if whereabouts is not None and len(self._by_whereabouts) < _MOST_PLACES:
                self._by_whereabouts[whereabouts] = mask
        return mask


def _without(nodes: Mask, ruled_out: Sequence[Mask]) -> Mask:
    """Return a new mask. Of two masks, `>` is "and not" in one step."""
    for each in ruled_out:
        nodes = nodes > each
    return nodes if ruled_out else nodes.copy()


def _failures(checks: Iterable[FilterPhase], pod: Pod, state: ClusterState) -> list[Failure]:
    return [failure for check in checks for failure in check(pod, state)]


def _scans_every_node(failures: Iterable[Failure]) -> bool:
    return not [each for each in failures if each.narrows or each.ends_attempt]
