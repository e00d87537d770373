"""The nodes that a replica fits on, kept current by judging only those whose pods have changed."""

from collections.abc import Collection, Hashable, Iterable

from podgrid_engine.model.pod import Pod
from podgrid_engine.scheduler.framework import Framework
from podgrid_engine.scheduler.nodes import Mask
from podgrid_engine.scheduler.plugin import Concern, Failure, FilterPhase, passing
from podgrid_engine.scheduler.state import ClusterState

# Judging all nodes as arrays takes as long as so many single ones, plus one for each so many nodes.
_ARRAY_OVERHEAD, _NODES_TO_A_SINGLE = 12, 100
_MOST_PLACES = 256
# More changes than this are not even sorted by node.
_MOST_CHANGES = 200


class FeasibleNodes:
    """Follows one state, for one pod and those like it."""

    def __init__(self, framework: Framework, pod: Pod, state: ClusterState) -> None:
        self._state, self._nodes = state, state.nodes
        failures = _failures(framework.checks(Concern.TEMPLATE, pod), pod, state)
        # Otherwise its answers are of no use.
        self.is_plain = _scans_every_node(failures)
        self._allowed = passing((f.nodes for f in failures if not f.recompute), self._nodes)
        self._local = [each for each in failures if each.on_node]
        self._node_checks = [each.on_node for each in failures if each.on_node]
        self._wide_checks = [
            each.recompute for each in failures if each.recompute and not each.on_node
        ]
        self._place_checks = framework.checks(Concern.VOLUME_PLACES, pod)
        self._use_checks = framework.checks(Concern.VOLUME_USE, pod)
        self._by_whereabouts: dict[Hashable, Mask] = {}
        self._most_singly = _ARRAY_OVERHEAD + len(self._nodes) // _NODES_TO_A_SINGLE
        # How many of the state's changes have been taken into account.
        self._seen = len(state.changes)
        self._open = self._allowed & passing((each.nodes for each in self._local), self._nodes)

    def catch_up(self) -> Collection[int] | None:
        """Gives the open nodes whose pods have changed; None if there may be many."""
        changes = self._state.changes
        seen, self._seen = self._seen, len(changes)
        if (
            self._seen - seen > _MOST_CHANGES
            or len(changed := set(changes[seen:])) > self._most_singly
        ):
            masks = (each.recompute() for each in self._local if each.recompute)
            self._open = self._allowed & passing(masks, self._nodes)
            return None
        still_open = []
        for position in changed:
            for rules_out in self._node_checks:
                if rules_out(position):
                    self._open[position] = False
                    break
            else:
                self._open[position] = allowed = self._allowed[position]
                if allowed:
                    still_open.append(position)
        return still_open

    def feasible(self, pod: Pod) -> Mask | None:
        """Return the nodes that fit as of the last `catch_up`.

        It returns None if the pod's volumes call for a whole attempt.
        """
        feasible = self._open
        for check in self._wide_checks:
            # Of two masks, `>` is "and not" in one step.
            feasible = feasible > check()
        if not (pod.claims or pod.disks):
            return feasible
        within_reach = self._within_reach(pod)
        failures = _failures(self._use_checks, pod, self._state)
        if within_reach is None or (failures and not _scans_every_node(failures)):
            return None
        for failure in failures:
            feasible = feasible > failure.nodes
        return feasible & within_reach

    def _within_reach(self, pod: Pod) -> Mask | None:
        whereabouts = self._state.storage.whereabouts(pod)
        mask = self._by_whereabouts.get(whereabouts)
        if mask is None:
            failures = _failures(self._place_checks, pod, self._state)
            if not _scans_every_node(failures):
                return None
            mask = passing((each.nodes for each in failures), self._nodes)
            if whereabouts is not None and len(self._by_whereabouts) < _MOST_PLACES:
                self._by_whereabouts[whereabouts] = mask
        return mask


def _failures(checks: Iterable[FilterPhase], pod: Pod, state: ClusterState) -> list[Failure]:
    return [failure for check in checks for failure in check(pod, state)]


def _scans_every_node(failures: Iterable[Failure]) -> bool:
    return not any(each.narrows or each.ends_attempt for each in failures)
