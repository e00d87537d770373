"""All the clusters' nodes and pods as one state, whose attempts go to the right scheduler."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import cast

import numpy as np
from msgspec.structs import replace

from podgrid_engine.model.catalog import Catalog
from podgrid_engine.model.pod import Pod
from podgrid_engine.multicluster.catalog import FleetCatalog
from podgrid_engine.multicluster.choice import (
    PROXY_PLUGIN,
    ClusterAttempt,
    ClusterChoice,
    choose,
    own_trial,
    why_not,
)
from podgrid_engine.multicluster.names import SOURCE, cluster_of
from podgrid_engine.multicluster.targets import Target
from podgrid_engine.multicluster.views import MemberNodes, Views, counterpart
from podgrid_engine.scheduler.cycle import Attempt, Scheduler
from podgrid_engine.scheduler.nodes import Mask, NodeTable
from podgrid_engine.scheduler.plugin import Failure
from podgrid_engine.scheduler.plugin_state import PluginStates
from podgrid_engine.scheduler.plugins.default_preemption import Allowance
from podgrid_engine.scheduler.state import ClusterState
from podgrid_engine.scheduler.storage import ClaimKey, Storage

# Stands where a plugin's name would, for the nodes that a pod's scheduler never sees.
OTHER_CLUSTER = "Cluster"


@dataclass(eq=False)
class FleetStorage(Storage):
    """The source cluster's storage, which also holds and forks that of the others."""

    others: Mapping[str, Storage] = field(default_factory=dict)

    @property
    def by_member(self) -> Mapping[str, Storage]:
        return {SOURCE: self, **self.others}

    def fork(self) -> "FleetStorage":
        fork = cast(FleetStorage, super().fork())
        fork.others = {name: storage.fork() for name, storage in self.others.items()}
        return fork

    def create_claims(self, pod: Pod) -> list[ClaimKey]:
        """Another cluster's claims are made there, once the pod has a node."""
        return [] if cluster_of(pod.namespace) else super().create_claims(pod)


class FleetState(ClusterState):
    catalog: FleetCatalog
    storage: FleetStorage

    def __init__(
        self,
        catalog: Catalog,
        nodes: NodeTable,
        plugin_states: PluginStates,
        pods: Iterable[Pod] = (),
    ) -> None:
        super().__init__(catalog, nodes, plugin_states, pods)
        self._views = self._new_views()

    @property
    def views(self) -> Views:
        """Each scheduler's view, once it has caught up with the nodes, catalog and nominees."""
        if self._views.catalog is not self.catalog:
            self._views = self._new_views()
        views = self._views
        if views.nodes is not self.nodes:
            views.relabel(self.nodes)
        for name, member in views.members.items():
            if self.nominated or member.nominated:
                local = (
                    views.seen_in(name, pod)
                    for pod in self.nominated.values()
                    if pod.status.nominated_node in member.nodes.position
                )
                member.nominated = {pod.key: pod for pod in local}
        return views

    def _new_views(self) -> Views:
        pods = (pod for residents in self.pods_on for pod in residents)
        storages = {name: Storage() for name in self.catalog.members} | dict(self.storage.by_member)
        self.storage.others = {name: each for name, each in storages.items() if name != SOURCE}
        return Views(self.catalog, self.nodes, storages, pods)

    def fork(self) -> "FleetState":
        views = self.views
        fork = cast(FleetState, super().fork())
        fork._views = views.fork(fork.storage.by_member)
        return fork

    def on_nodes(self, nodes: NodeTable) -> None:
        """The views have positions of their own, so they are built anew."""

    def add(self, pod: Pod) -> None:
        if pod.node in self.nodes.position:
            self.views.add(pod)
        super().add(pod)

    def remove(self, pod: Pod) -> None:
        if pod.node in self.nodes.position:
            self.views.remove(pod)
        super().remove(pod)

    def tells_apart(self, pod: Pod, other: Pod) -> bool:
        """Other clusters have selectors and volumes of their own, so any difference may count."""
        return (pod.labels, pod.claims) != (other.labels, other.claims)

    def territory(self, pod: Pod) -> Mask:
        mask = self.nodes.none
        for name in self.catalog.members_for(pod):
            mask = mask | self.views.shares[name].mask
        return mask

    def attempt(self, pod: Pod, luck: int, start: int) -> Attempt:
        views = self.views
        if election := self.catalog.election_of(pod):
            choice = choose(pod, election, views, luck, start)
            failures = [each for t in choice.candidates for each in self._against(t, choice)]
            winner = choice.winner
            taken = (winner.member, choice.trials[winner]) if winner else None
            message, why = None, "its cluster is no target of this namespace"
        else:
            taken = name, trial = own_trial(pod, views, luck, start)
            failures = [self._lifted(each, views.shares[name]) for each in trial.attempt.failures]
            message, why = trial.attempt.message, "it is in another cluster"
        if failures or not message:
            outside = ~self.territory(pod)
            reason = "node(s) were in another cluster"
            failures.append(Failure(OTHER_CLUSTER, reason, outside, lambda _: why))
        feasible = ~np.any([each.nodes for each in failures] or [self.nodes.all], axis=0)
        if taken is None:
            return Attempt(failures, feasible, start)
        positions, local = views.shares[taken[0]].positions, taken[1].attempt
        found, tied = positions[local.found], positions[local.tied]
        return replace(local, failures=failures, feasible=feasible, found=found, tied=tied)

    def diagnose(self, pod: Pod, attempt: Attempt, allowance: Allowance, luck: int) -> Attempt:
        if attempt.node or attempt.message:
            return attempt
        election = self.catalog.election_of(pod)
        if election is None:
            own = self.diagnosed(own_trial(pod, self.views, luck, 0)[1], allowance, luck)
            message, preemptions = own.attempt.message, list(own.attempt.preemptions)
        else:
            choice = choose(pod, election, self.views, luck, 0)
            message = _no_cluster(pod, choice)
            preemptions = [
                each
                for target, trial in choice.trials.items()
                if not choice.objections(target)
                for each in self.diagnosed(trial, allowance, luck).attempt.preemptions
            ]
        lifted = [
            replace(each, victims=[counterpart(victim, self) for victim in each.victims])
            for each in preemptions
        ]
        return replace(attempt, message=message, preemptions=lifted)

    def diagnosed(self, trial: ClusterAttempt, allowance: Allowance, luck: int) -> ClusterAttempt:
        """Add the message of the cluster's own scheduler to an attempt, and any preemptions."""
        joined = self.catalog.joined_budgets
        attempt = trial.scheduler.diagnose(
            trial.pod, trial.state, trial.attempt, lambda b: allowance(joined.get(b, b)), luck
        )
        return replace(trial, attempt=attempt)

    def _against(self, target: Target, choice: ClusterChoice) -> Iterator[Failure]:
        """What keeps a pod off the nodes of one target, at either level."""
        share, candidate = self.views.shares[target.member], choice.candidates[target]
        winner = choice.winner
        if winner and winner != target and winner.member == target.member:
            return

        def whole(reason: str, detail: str) -> Failure:
            return Failure(PROXY_PLUGIN, reason, share.mask, lambda _: detail)

        for failure, detail in choice.objections(target):
            yield whole(failure.reason, f"the proxy pod rules out {target.node_name}: {detail}")
        if isinstance(candidate, str) or candidate.attempt.message:
            yield whole("candidate is unschedulable", why_not(candidate))
        else:
            yield from (self._lifted(each, share) for each in candidate.attempt.failures)

    def _lifted(self, failure: Failure, share: MemberNodes) -> Failure:
        nodes, positions = self.nodes.none.copy(), share.positions
        nodes[positions] = failure.nodes

        def culprits(position: int) -> list[Pod]:
            local = failure.culprits(int(positions.searchsorted(position)))
            return [counterpart(pod, self) if pod.node else pod for pod in local]

        return replace(
            failure,
            nodes=nodes,
            detail=lambda position: failure.detail(int(positions.searchsorted(position))),
            culprits=culprits,
        )


class FleetScheduler(Scheduler):
    """Hands each attempt on to the schedulers of the clusters that it concerns."""

    allows_batches = False

    def attempt(self, pod: Pod, state: ClusterState, luck: int = 0, start: int = 0) -> Attempt:
        if isinstance(state, FleetState):
            return state.attempt(pod, luck, start)
        return super().attempt(pod, state, luck, start)

    def diagnose(
        self, pod: Pod, state: ClusterState, attempt: Attempt, allowance: Allowance, luck: int = 0
    ) -> Attempt:
        if isinstance(state, FleetState):
            return state.diagnose(pod, attempt, allowance, luck)
        return super().diagnose(pod, state, attempt, allowance, luck)


def views_of(state: ClusterState) -> Views:
    """Each scheduler's view of a state that was forked from a fleet's."""
    return cast(FleetState, state).views


def _no_cluster(pod: Pod, choice: ClusterChoice) -> str:
    """Admiralty's own message gives no reasons, so these words are podgrid's."""
    if not choice.candidates:
        return f"No target with a known cluster serves the namespace {pod.namespace}."
    if pod.shape.spec.scheduling_gates and choice.proxy.attempt.message:
        return choice.proxy.attempt.message
    verdicts = []
    for target, candidate in choice.candidates.items():
        details = "; ".join(dict.fromkeys(detail for _, detail in choice.objections(target)))
        why = f"the proxy pod rules it out: {details}" if details else why_not(candidate)
        verdicts.append(f"In {target.name}, {why or choice.proxy.attempt.message}.")
    return f"0/{len(choice.candidates)} clusters are available. {' '.join(verdicts)}"
