"""Explains both of Admiralty's decisions: why this cluster, then why this node."""

from collections.abc import Mapping
from typing import cast

from msgspec.structs import replace

from podgrid_engine.explain.explanation import Explanation, turn_of
from podgrid_engine.model.pod import Pod, PodState
from podgrid_engine.multicluster.choice import ClusterAttempt, choose, own_trial
from podgrid_engine.multicluster.state import FleetState
from podgrid_engine.scheduler.cycle import choose_preemption
from podgrid_engine.simulation.attempts import luck_of
from podgrid_engine.simulation.budgets import allowance_in
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.support.lazy import lazy


def explain_in_fleet(
    placement: Placement, pod: Pod
) -> tuple[Mapping[str, Explanation | str], Explanation | None]:
    """Return the choice of a node in each cluster, and the choice of a cluster if there is one."""
    store, queued, start = turn_of(pod, placement)
    state, luck = cast(FleetState, store.state), luck_of(pod, placement.seed)
    views, allowance = state.views, allowance_in(store, placement.cluster)

    def explained(trial: ClusterAttempt) -> Explanation:
        attempt, preemption = state.diagnosed(trial, allowance, luck).attempt, None
        if pod.state is PodState.PLACED and attempt.preemptions:
            preemption = choose_preemption(attempt, trial.state.nodes, luck)
        message = attempt.message if pod.state is PodState.PENDING else pod.message
        seen = replace(trial.pod, node=pod.node, state=pod.state, message=message)
        caveats = placement.caveats(pod)
        return Explanation(
            placement, seen, trial.state, trial.scheduler, attempt, preemption, caveats
        )

    election = state.catalog.election_of(pod)
    if election is None:
        return {"": explained(own_trial(queued, views, luck, start)[1])}, None
    choice = choose(queued, election, views, luck, start)
    held = views.target_holding(pod, views.member_holding(pod)) if pod.node else None
    inside = {
        target.name: explained(each) if isinstance(each, ClusterAttempt) else each
        for target, each in choice.candidates.items()
        if target == held or pod.node is None
    }
    if not choice.candidates or (pod.node and not held):
        return {}, None
    proxy = choice.proxy
    seen = replace(proxy.pod, node=held and held.node_name, state=pod.state, message=pod.message)
    upper = _ProxyExplanation(
        placement, seen, proxy.state, proxy.scheduler, proxy.attempt, None, ()
    )
    return inside, upper


class _ProxyExplanation(Explanation, frozen=True):
    @lazy
    def remedy(self) -> None:
        """A change to the proxy is not one to the manifest."""
        return
