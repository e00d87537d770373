"""Which pods of lower priority to evict, and on which node, for a pod that fits nowhere."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter
from typing import Protocol

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.model.pod import Pod
from podgrid_engine.model.policies import Budget
from podgrid_engine.model.profile import Profile
from podgrid_engine.scheduler.dry_runs import FullDryRun, PreemptionDryRun, ResourceDryRun
from podgrid_engine.scheduler.message import count_reasons, histogram
from podgrid_engine.scheduler.nodes import Mask
from podgrid_engine.scheduler.plugin import Failure, Shortcut, passing, reported
from podgrid_engine.scheduler.pod_index import by_shape
from podgrid_engine.scheduler.queries import Query
from podgrid_engine.scheduler.state import ClusterState
from podgrid_engine.support import shortcuts
from podgrid_engine.support.interruption import paced

# How many of a budget's pods may be disrupted now.
Allowance = Callable[[Budget], int]

_NOT_HELPFUL = "Preemption is not helpful for scheduling"
_NO_VICTIMS = "No preemption victims found for incoming pod"
_NODES_AT_A_TIME = 4


class Filters(Protocol):
    def filter(self, pod: Pod, state: ClusterState) -> Sequence[Failure]: ...

    def rivals(self, pod: Pod, state: ClusterState) -> Sequence[Query]: ...

    def allows(self, shortcut: Shortcut, pod: Pod) -> bool: ...


class Candidate(Struct, frozen=True):
    node: str
    # The most important first.
    victims: Sequence[Pod]
    budget_violations: int
    # The scheduler picks the candidate for which this is least.
    harm: tuple[float, ...]

    @staticmethod
    def of(node: str, victims: Sequence[Pod], violations: int) -> "Candidate":
        priorities = [victim.shape.spec.priority or 0 for victim in victims]
        total, started = sum(priorities) + len(victims) * 2**31, victims[0].status.started
        harm = violations, priorities[0], total, len(victims), -started
        return Candidate(node, victims, violations, harm)


class Preemption(Struct, frozen=True):
    # The equally good choices, among which the scheduler picks at random.
    best: Sequence[Candidate] = ()
    # Why there is none, in the scheduler's words.
    message: str = ""


class _DryRun(Struct, frozen=True, gc=False):
    residents: Sequence[Pod]
    # How many of the pods of lower priority each budget covers, and how many it can spare.
    covered: Mapping[Budget, int]
    spare: list[int]
    # The fewest victims, or why none would do.
    outcome: Candidate | set[str]


def _lower_pods(pods: Sequence[Pod], priority: int) -> list[Pod]:
    """Those below a priority, the most important first. It is spelt out, as it runs very often."""
    ranked = [
        (-own, pod.status.started, f"{pod.namespace}/{pod.name}", number)
        for number, pod in enumerate(pods)
        if (own := pod.shape.spec.priority or 0) < priority
    ]
    ranked.sort()
    return [pods[each[3]] for each in ranked]


@by_shape
def by_priority(pod: Pod) -> tuple[int]:
    return (pod.shape.priority,)


class DefaultPreemption(Struct, frozen=True):
    profile: Profile
    filters: Filters
    allowance: Allowance

    def find(
        self, pod: Pod, state: ClusterState, failures: Sequence[Failure], luck: int
    ) -> Preemption:
        hopeless = state.nodes.none
        for failure, nodes in reported(failures):
            if not failure.resolvable:
                hopeless = hopeless | nodes
        if excuse := self._ineligibility(pod, state, hopeless):
            return Preemption(message=f"not eligible due to {excuse}.")
        open_count = len(state.nodes) - int(np.count_nonzero(hopeless))
        reasons = Counter({_NOT_HELPFUL: len(state.nodes) - open_count})
        candidates: list[Candidate] = []
        priorities = state.pod_counts.keys(by_priority) if open_count else ()
        if any(each < pod.shape.priority for each in priorities):
            candidates = self._candidates(pod, state, ~hopeless, luck, reasons)
        else:
            reasons[_NO_VICTIMS] = open_count
        if not candidates:
            return Preemption(message=histogram(len(state.nodes), reasons))
        least = min(map(attrgetter("harm"), candidates))
        return Preemption([candidate for candidate in candidates if candidate.harm == least])

    def _ineligibility(self, pod: Pod, state: ClusterState, hopeless: Mask) -> str | None:
        if pod.shape.spec.preemption_policy == "Never":
            return "preemptionPolicy=Never"
        position = state.nodes.position.get(pod.status.nominated_node)
        if position is not None and not hopeless[position]:
            for other in state.pods_on[position]:
                if other.status.terminating and other.shape.priority < pod.shape.priority:
                    return "a terminating pod on the nominated node"
        return None

    def _candidates(
        self, pod: Pod, state: ClusterState, open_nodes: Mask, luck: int, reasons: Counter[str]
    ) -> list[Candidate]:
        """Where the lower pods merely take up room, all the nodes are judged at once."""
        emptied, entangled = state.fork(), self._entangled(pod, state)
        for resource, amounts in state.pod_counts.load_below(pod.shape.priority).items():
            emptied.used(resource)[:] -= amounts
        has_lower = emptied.pod_count < state.pod_count
        reasons[_NO_VICTIMS] = int(np.count_nonzero(open_nodes & ~has_lower))
        failures = self.filters.filter(pod, emptied)
        blocked = open_nodes & has_lower & ~entangled
        blocked &= ~passing((each.nodes for each in failures), state.nodes)
        reasons.update(count_reasons([replace(f, nodes=f.nodes & blocked) for f in failures]))

        arguments, order = self.profile.preemption, np.flatnonzero(open_nodes)
        enough = max(
            len(order) * arguments.min_candidate_nodes_percentage // 100,
            arguments.min_candidate_nodes_absolute,
        )
        order = np.roll(order, -(luck % len(order)))
        by_room, by_all = (
            ResourceDryRun(emptied, failures),
            FullDryRun(pod, state, self.filters.filter),
        )
        candidates: list[Candidate] = []
        spares_budgets = False
        # Where only room is at stake, what was found for one replica may hold for the next.
        cause = self.filters, pod.shape, state.nodes, state.catalog
        if state.memory.get(_DryRun, (None,))[0] != cause:
            state.memory[_DryRun] = cause, {}
        earlier = state.memory[_DryRun][1]
        for position in paced(order[(has_lower & ~blocked)[order]].tolist(), _NODES_AT_A_TIME):
            if entangled[position]:
                outcome = self._dry_run(pod, state, position, by_all).outcome
            else:
                if not self._still_holds(earlier.get(position), state, position):
                    earlier[position] = self._dry_run(pod, state, position, by_room)
                outcome = earlier[position].outcome
            if isinstance(outcome, Candidate):
                candidates.append(outcome)
                spares_budgets |= not outcome.budget_violations
                if len(candidates) >= enough and spares_budgets:
                    break
            else:
                reasons.update(outcome)
        return candidates

    def _entangled(self, pod: Pod, state: ClusterState) -> Mask:
        """The nodes on which more than room may be at stake."""
        if not self.filters.allows(Shortcut.PREEMPTION, pod):
            return state.nodes.all
        names = [other.status.nominated_node for other in state.nominated.values()]
        for query in self.filters.rivals(pod, state):
            rivals = state.pod_counts.pods(query)
            names += (
                each.node or "" for each in rivals if each.shape.priority < pod.shape.priority
            )
        return state.nodes.mask_of(names)

    def _still_holds(self, run: _DryRun | None, state: ClusterState, position: int) -> bool:
        return (
            run is not None
            and run.residents is state.pods_on[position]
            and run.spare == self._spare(run.covered)
        )

    def _spare(self, covered: Mapping[Budget, int]) -> list[int]:
        """How many of its pods on a node each budget can spare."""
        return list(map(min, map(self.allowance, covered), covered.values()))

    def _dry_run(
        self, pod: Pod, state: ClusterState, position: int, trial: PreemptionDryRun
    ) -> _DryRun:
        residents = state.pods_on[position]
        lower = _lower_pods(residents, pod.shape.priority)
        if reasons := trial.clear(lower, position):
            return _DryRun(residents, {}, [], reasons)
        covered, protected = self._over_budget(lower, state)
        outcome: Candidate | set[str] = {_NO_VICTIMS}
        order = dict.fromkeys(protected + lower) if protected else lower
        if victims := set(trial.reprieve(order, position)):
            violations = len(victims.intersection(protected))
            ranked = list(filter(victims.__contains__, lower))
            outcome = Candidate.of(state.nodes.names[position], ranked, violations)
        return _DryRun(residents, covered, self._spare(covered), outcome)

    def _over_budget(
        self, pods: Sequence[Pod], state: ClusterState
    ) -> tuple[dict[Budget, int], list[Pod]]:
        """How many of these pods each budget covers, and those that it cannot spare."""
        spent: dict[Budget, int] = {}
        protected = []
        # By workload: the labels of a replica, and the budgets that select them.
        known = state.memory.setdefault((Budget, state.catalog), {}) if shortcuts.enabled else {}
        for pod in pods if state.catalog.budgets else ():
            labels, budgets = known.get(pod.workload, (None, ()))
            if labels is not pod.labels:
                budgets = _budgets_over(pod, state)
                known[pod.workload] = pod.labels, budgets
            is_over = False
            for budget in budgets:
                if pod.name not in budget.disrupted_pods:
                    count = spent[budget] = spent.get(budget, 0) + 1
                    is_over |= count > self.allowance(budget)
            if is_over:
                protected.append(pod)
        return spent, protected


def _budgets_over(pod: Pod, state: ClusterState) -> list[Budget]:
    """Unlike an eviction, preemption takes an empty selector to pick no pod."""
    budgets = state.catalog.budgets_over(pod.namespace, pod.labels) if pod.labels else ()
    return [budget for budget in budgets if budget.selector and budget.selector.requirements]
