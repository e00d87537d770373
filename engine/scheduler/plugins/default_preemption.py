"""Which pods of lower priority to evict, and on which node, for a pod that fits nowhere."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from podgrid.engine.model.pod import Pod
from podgrid.engine.model.policies import Budget
from podgrid.engine.model.profile import Profile
from podgrid.engine.scheduler.message import histogram, reasons_at
from podgrid.engine.scheduler.nodes import Mask
from podgrid.engine.scheduler.plugin import Failure, reported
from podgrid.engine.scheduler.pod_index import by_shape
from podgrid.engine.scheduler.state import ClusterState

# How many of a budget's pods may be disrupted now.
Allowance = Callable[[Budget], int]
Filters = Callable[[Pod, ClusterState], Sequence[Failure]]

_NOT_HELPFUL = "Preemption is not helpful for scheduling"
_NO_VICTIMS = "No preemption victims found for incoming pod"


@dataclass(frozen=True)
class Candidate:
    node: str
    # The most important first.
    victims: Sequence[Pod]
    budget_violations: int

    @property
    def harm(self) -> tuple[float, ...]:
        """The scheduler picks the least, comparing in this order."""
        first = self.victims[0]
        total = sum(victim.shape.priority + 2**31 for victim in self.victims)
        top = first.shape.priority
        return self.budget_violations, top, total, len(self.victims), -first.status.started


@dataclass(frozen=True)
class Preemption:
    # The equally good choices, among which the scheduler picks at random.
    best: Sequence[Candidate] = ()
    # Why there is none, in the scheduler's words.
    message: str = ""


def _importance(pod: Pod) -> tuple[int, float, str]:
    return -pod.shape.priority, pod.status.started, pod.key


@by_shape
def _by_priority(pod: Pod) -> tuple[int]:
    return (pod.shape.priority,)


@dataclass(frozen=True)
class DefaultPreemption:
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
        open_nodes = np.flatnonzero(~hopeless).tolist()
        reasons = Counter({_NOT_HELPFUL: len(state.nodes) - len(open_nodes)})
        candidates: list[Candidate] = []
        if any(each < pod.shape.priority for each in state.census.keys(_by_priority)):
            candidates = self._candidates(pod, state.fork(), open_nodes, luck, reasons)
        else:
            reasons[_NO_VICTIMS] = len(open_nodes)
        if not candidates:
            return Preemption(message=histogram(len(state.nodes), reasons))
        least = min(candidate.harm for candidate in candidates)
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
        self, pod: Pod, trial: ClusterState, nodes: list[int], luck: int, reasons: Counter[str]
    ) -> list[Candidate]:
        arguments = self.profile.preemption
        enough = max(
            len(nodes) * arguments.min_candidate_nodes_percentage // 100,
            arguments.min_candidate_nodes_absolute,
        )
        start = luck % max(len(nodes), 1)
        candidates: list[Candidate] = []
        for position in nodes[start:] + nodes[:start]:
            outcome = self._dry_run(pod, trial, position)
            if isinstance(outcome, Candidate):
                candidates.append(outcome)
                if len(candidates) >= enough and any(not c.budget_violations for c in candidates):
                    break
            else:
                reasons.update(outcome)
        return candidates

    def _dry_run(self, pod: Pod, trial: ClusterState, position: int) -> Candidate | set[str]:
        """The fewest victims on one node, or why none would do. Leaves `trial` as it was."""
        priority = pod.shape.priority
        lower = [other for other in trial.pods_on[position] if other.shape.priority < priority]
        if not lower:
            return {_NO_VICTIMS}
        lower.sort(key=_importance)
        for other in lower:
            _lift(other, trial)
        reasons = reasons_at(self.filters(pod, trial), position)
        protected = [] if reasons else self._over_budget(lower, trial)
        for other in [] if reasons else dict.fromkeys(protected + lower):
            _put_back(other, trial)
            if any(failure.nodes[position] for failure in self.filters(pod, trial)):
                _lift(other, trial)
        victims = sorted(trial.lifted, key=_importance)
        for other in victims:
            _put_back(other, trial)
        if reasons or not victims:
            return reasons or {_NO_VICTIMS}
        violations = sum(victim in protected for victim in victims)
        return Candidate(trial.nodes[position].name, victims, violations)

    def _over_budget(self, pods: Sequence[Pod], state: ClusterState) -> list[Pod]:
        spent: Counter[Budget] = Counter()
        protected = []
        for pod in pods:
            budgets = [
                budget
                for budget in state.catalog.budgets.get(pod.namespace, ())
                if pod.labels
                and budget.selector is not None
                and budget.selector.requirements
                and budget.selector.matches(pod.labels)
                and pod.name not in budget.disrupted_pods
            ]
            spent.update(budgets)
            if any(spent[budget] > self.allowance(budget) for budget in budgets):
                protected.append(pod)
        return protected


def _lift(pod: Pod, trial: ClusterState) -> None:
    trial.remove(pod)
    trial.lifted.append(pod)


def _put_back(pod: Pod, trial: ClusterState) -> None:
    trial.lifted.remove(pod)
    trial.add(pod)
