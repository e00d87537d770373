"""The clusters in which a workload's replicas could land, each as its own scheduler sees them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from podgrid.engine.cluster.cluster import Cluster
from podgrid.engine.placement.placement import Placement
from podgrid.engine.rehearsal.anew import Replicas, world_without
from podgrid.engine.rehearsal.autoscalers.survey import Survey
from podgrid.engine.rehearsal.clusters.assembly import Fleet
from podgrid.engine.rehearsal.clusters.choice import Trial, choose, own_trial
from podgrid.engine.rehearsal.clusters.presence import election_of
from podgrid.engine.rehearsal.clusters.state import FleetState
from podgrid.engine.rehearsal.worst_case.board import Board
from podgrid.engine.scheduler.cycle import Scheduler
from podgrid.engine.scheduler.plugins.node_affinity import NodeAffinity
from podgrid.engine.scheduler.state import ClusterState


class UnknownError(Exception):
    """Says why nothing can be proved."""


class Arena(NamedTuple):
    board: Board
    # The most nodes that autoscalers could add for the replicas.
    growth: int
    # Whether the proxies' own rules may keep some replicas out, which the board does not show.
    rationed: bool = False


def arenas(placement: Placement, workload: str, replicas: Replicas) -> Iterator[Arena]:
    cluster, state = placement.cluster, world_without(placement, workload).state
    first = replicas.pods[0]
    if not isinstance(cluster, Fleet) or not isinstance(state, FleetState):
        board = _board(state, Scheduler(state.catalog), replicas)
        yield Arena(board, _growth(placement, cluster, board))
        return
    views, rationed = state.views, False
    trials: dict[str, Trial] = {}
    if election := election_of(first, state.catalog):
        for target in cluster.targets:
            given = target.flaw or target.member in cluster.clusters
            if target.serves(first.namespace) and not given:
                raise UnknownError(f"its pods can run in {target.name}, whose nodes were not given")
        choice = choose(first, election, views, 0, 0)
        proxy = choice.proxy.pod.shape
        rationed = any(t.required for t in proxy.terms) or any(s.required for s in proxy.spreads)
        for target, trial in choice.trials.items():
            if all(failure.plugin != NodeAffinity.name for failure, _ in choice.objections(target)):
                trials[target.member] = trial
    else:
        trials.update([own_trial(first, views, 0, 0)])
    for name, trial in trials.items():
        if trial.state.nodes:
            local = replace(replicas, pods=[views.seen_in(name, pod) for pod in replicas.pods])
            board = _board(trial.state, trial.scheduler, local)
            yield Arena(board, _growth(placement, cluster.alone(name), board), rationed)


def _growth(placement: Placement, cluster: Cluster, board: Board) -> int:
    return Survey(cluster, board.state, placement.dead_domains).most_new_nodes(board.pods[0])


def _board(state: ClusterState, scheduler: Scheduler, replicas: Replicas) -> Board:
    framework = scheduler.framework(replicas.pods[0])
    if framework is None:
        raise UnknownError("podgrid does not model its scheduler")
    return Board(state, framework, replicas)
