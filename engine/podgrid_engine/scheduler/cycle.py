"""One scheduling attempt: filter, sample, score, choose; or preempt."""

from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache, reduce
from typing import cast

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from podgrid_engine.model import releases
from podgrid_engine.model.catalog import Catalog
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.podspec import DEFAULT_SCHEDULER
from podgrid_engine.scheduler.framework import Framework
from podgrid_engine.scheduler.message import NO_NODES, count_reasons, histogram
from podgrid_engine.scheduler.names import is_misspelt_default
from podgrid_engine.scheduler.nodes import Mask, NodeTable, Numbers, Positions
from podgrid_engine.scheduler.plugin import Failure, SchedulerError, passing, reported
from podgrid_engine.scheduler.plugins import PLUGINS
from podgrid_engine.scheduler.plugins.default_preemption import (
    Allowance,
    Candidate,
    DefaultPreemption,
)
from podgrid_engine.scheduler.sampling import luckiest, sample
from podgrid_engine.scheduler.scoring import highest
from podgrid_engine.scheduler.state import ClusterState
from podgrid_engine.support.interruption import checkpoint

GATED = "Scheduling is blocked due to non-empty scheduling gates"
_NOWHERE: Positions = np.array([], dtype=np.intp)


class Attempt(Struct):
    # Every failing rule, in the order in which the scheduler checks.
    failures: Sequence[Failure]
    feasible: Mask
    # Where the next scan of the nodes starts.
    next_start: int
    # The feasible nodes that the scan found, and their weighted scores if there are several.
    found: Positions = field(default_factory=lambda: _NOWHERE)
    scores: Mapping[str, Numbers] = {}
    # The nodes with the best total, and the one of them that luck picks.
    tied: Positions = field(default_factory=lambda: _NOWHERE)
    node: str | None = None
    # Without a node: the FailedScheduling text, and the equally good preemptions, if any.
    message: str | None = None
    preemptions: Sequence[Candidate] = ()

    @property
    def fits_nowhere(self) -> bool:
        """Whether no node fits. It is false if the pod was not tried, or the scheduler failed."""
        return bool(self.failures) and not self.feasible.any()


@lru_cache(maxsize=4)
def _frameworks_for(catalog: Catalog, plugins: Hashable) -> Mapping[str, Framework]:
    """Every trial makes a scheduler. The plugins are in the key, since tests register more."""
    return {name: Framework(profile, catalog) for name, profile in catalog.profiles.items()}


class Scheduler:
    """Holds no state of its own, and changes none."""

    # Whether a batch may stand in for its attempts. A subclass that overrides them must unset it.
    allows_batches = True

    def __init__(self, catalog: Catalog) -> None:
        self._version = catalog.version
        self._frameworks = _frameworks_for(catalog, cast(Hashable, tuple(PLUGINS)))

    def framework(self, pod: Pod) -> Framework | None:
        return self._frameworks.get(pod.shape.spec.scheduler_name or DEFAULT_SCHEDULER)

    def attempt(self, pod: Pod, state: ClusterState, luck: int = 0, start: int = 0) -> Attempt:
        """Choose a node. If there is none, `diagnose` says why."""
        checkpoint()
        nodes, framework = state.nodes, self.framework(pod)
        if framework is None or pod.shape.spec.scheduling_gates or not nodes:
            return Attempt([], nodes.none, start, message=self._why_not_tried(pod))
        failures = framework.failures(pod, state)
        if error := _first_error(failures, nodes):
            return Attempt([error, *failures], nodes.none, start, message=error.reason)
        attempt = Attempt(failures, passing((each.nodes for each in failures), nodes), start)
        self._scan(pod, nodes, framework, attempt)
        attempt.tied = attempt.found
        if len(attempt.found) > 1:
            try:
                attempt.scores = framework.score(pod, state, attempt.found)
            except SchedulerError as error:
                return replace(attempt, message=str(error), tied=_NOWHERE)
            if attempt.scores:
                totals = reduce(np.add, attempt.scores.values())
                attempt.tied = attempt.found[totals == highest(totals)]
        if len(attempt.tied):
            attempt.node = nodes[luckiest(nodes, attempt.tied, luck)].name
        return attempt

    def _why_not_tried(self, pod: Pod) -> str:
        if pod.shape.spec.scheduling_gates:
            return GATED
        if self.framework(pod) is None:
            name = pod.shape.spec.scheduler_name or DEFAULT_SCHEDULER
            if is_misspelt_default(name):
                return f'no scheduler is called "{name}"; kube-scheduler is "{DEFAULT_SCHEDULER}"'
            return f'kube-scheduler leaves this pod to "{name}", which podgrid does not model'
        return NO_NODES

    def _scan(self, pod: Pod, nodes: NodeTable, framework: Framework, attempt: Attempt) -> None:
        start = attempt.next_start
        nominated = nodes.position.get(pod.status.nominated_node)
        if nominated is not None and attempt.feasible[nominated]:
            attempt.found = np.array([nominated])
            return
        skipped = [failure.nodes for failure in attempt.failures if failure.narrows]
        scanned = len(nodes) - (int(np.count_nonzero(np.any(skipped, axis=0))) if skipped else 0)
        enough = framework.enough(scanned)
        attempt.found, attempt.next_start = sample(nodes, attempt.feasible, start, enough)
        if skipped and not attempt.failures[0].ends_attempt:
            attempt.next_start = (start + scanned) % len(nodes)

    def diagnose(
        self, pod: Pod, state: ClusterState, attempt: Attempt, allowance: Allowance, luck: int = 0
    ) -> Attempt:
        """Add the message, and any preemptions, to an attempt that found no node."""
        framework = self.framework(pod)
        if attempt.node or attempt.message or framework is None:
            return attempt
        first, post_filters = attempt.failures[0], framework.profile.post_filters
        frees_claims = (
            self._version in releases.DYNAMIC_RESOURCES and "DynamicResources" in post_filters
        )
        if first.ends_attempt:
            message = f"0/{len(state.nodes)} nodes are available: {first.reason}."
            if frees_claims and first.plugin != "DynamicResources":
                # That plugin misses the state that its PreFilter never got to write.
                return replace(attempt, message=f"{message} not found")
        else:
            reasons = count_reasons(attempt.failures)
            if self._version not in releases.MESSAGE_COUNTS_UNSEEN_NODES:
                unseen = {failure.reason for failure in attempt.failures if failure.narrows}
                reasons = {reason: reasons[reason] for reason in reasons.keys() - unseen}
            message = histogram(len(state.nodes), reasons)
        remarks = framework.remarks(pod, state, attempt.failures)
        if DefaultPreemption.__name__ in post_filters:
            plugin = DefaultPreemption(framework.profile, framework, allowance)
            preemption = plugin.find(pod, state, attempt.failures, luck)
            if preemption.best:
                if self._version in releases.MESSAGE_NAMES_PREEMPTION:
                    chosen = _luckiest_candidate(preemption.best, state.nodes, luck)
                    message += (
                        f" preemption: found a potential placement for pod on node {chosen.node}, "
                        f"preempting {len(chosen.victims)} victims"
                    )
                return replace(attempt, message=message, preemptions=preemption.best)
            remarks.append(f"preemption: {preemption.message}")
        return replace(attempt, message=f"{message} {', '.join(remarks)}".rstrip())


def _first_error(failures: Sequence[Failure], nodes: NodeTable) -> Failure | None:
    """An error on a node that no earlier filter has ruled out, as a rejection of the whole pod."""
    if not any(each.is_error for each in failures):
        return None
    errors = ((each, at) for each, at in reported(failures) if each.is_error and at.any())
    if not (first := next(errors, None)):
        return None
    detail = first[0].detail(int(first[1].argmax()))
    return replace(
        first[0], nodes=nodes.all, detail=lambda _: detail, summary=None, ends_attempt=True
    )


def choose_preemption(attempt: Attempt, nodes: NodeTable, luck: int) -> Candidate:
    return _luckiest_candidate(attempt.preemptions, nodes, luck)


def _luckiest_candidate(candidates: Sequence[Candidate], nodes: NodeTable, luck: int) -> Candidate:
    by_position = {nodes.position[each.node]: each for each in candidates}
    return by_position[luckiest(nodes, np.array(list(by_position)), luck)]
