"""Finds the fewest cordons with which a workload's evictions work in every run.

The scheduler breaks ties by chance, and an evicted pod may still hold its room when its
replacement is placed. So a plan is played in many runs, each with its own luck and order.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from podgrid_engine.model.chance import draw
from podgrid_engine.multicluster.cluster_set import cluster_set
from podgrid_engine.planning.rebalance.evenness import Evenness, domain_of
from podgrid_engine.planning.rebalance.moves import FoundMoves, PodMove
from podgrid_engine.planning.rebalance.rehearsal import (
    EvictionOutcome,
    EvictionPlayer,
    PlannedEviction,
)
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.simulation.provisioning import pod_id
from podgrid_engine.simulation.scheduling import SchedulingLoop


class ProvedEvictions(NamedTuple):
    evictions: Sequence[PlannedEviction]
    # Where the session's own placement, and each of the runs, ends.
    placement: Placement
    runs: Sequence[Placement]
    # The share of the runs that end as even as planned and harm nothing.
    share: float
    share_without_cordons: float
    # What goes wrong in a run that does harm, if one does.
    harm: str


def other_runs(placement: Placement, number: int) -> list[Placement]:
    """Copies that go on from the same pods with other luck, and in any order."""
    runs, scheduler = [], cluster_set(placement.cluster).scheduler()
    for index in range(number):
        end = placement.end.copy()
        end.seed, end.shuffled = draw(placement.seed, "run", index), True
        end.scheduling = SchedulingLoop(scheduler, end.seed, {})
        # The autoscalers have had their turn for the pods that are Pending already.
        end.provided_for |= set(map(pod_id, end.store.pending.values()))
        runs.append(replace(placement, end=end))
    return runs


def with_cordons(
    found: FoundMoves,
    evenness: Evenness,
    open_nodes: frozenset[str],
    starts: Sequence[Placement],
    player: EvictionPlayer,
) -> ProvedEvictions | None:
    """The first start is the session's own placement, in which the evictions have to work."""

    def works(outcome: EvictionOutcome) -> bool:
        return not outcome.harm and evenness.tally(outcome.placement).cost <= found.cost

    own, *runs = starts
    best, unaided, tried = None, None, []
    for cordons in _stricter_and_stricter(found.moves, evenness.key, open_nodes):
        if cordons in tried:
            continue
        tried.append(cordons)
        evictions = list(map(PlannedEviction, (each.pod for each in found.moves), cordons))
        shown = player.play(own, evictions)
        if unaided is not None and not works(shown):
            continue
        outcomes, failures = [], 0
        for run in runs:
            outcomes.append(player.play(run, evictions))
            failures += not works(outcomes[-1])
            if best and 1 - failures / len(runs) <= best.share:
                break
        else:
            share = 1 - failures / len(runs)
            unaided = share if unaided is None else unaided
            harm = next((each.harm for each in outcomes if each.harm), "")
            if works(shown):
                ends = [each.placement for each in outcomes]
                best = ProvedEvictions(evictions, shown.placement, ends, share, unaided, harm)
                if not failures:
                    break
    return best


def _stricter_and_stricter(
    moves: Sequence[PodMove], key: str, open_nodes: frozenset[str]
) -> Iterator[list[frozenset[str]]]:
    """The nodes to cordon for each move: at first none, and at last all but one."""
    useless = open_nodes - {node.name for each in moves for node in each.good}
    yield [frozenset()] * len(moves)
    yield [useless & {each.pod.node for each in moves}] * len(moves)
    yield [useless] * len(moves)
    yield [
        open_nodes
        - {node.name for node in each.good if domain_of(node, key) == domain_of(each.target, key)}
        for each in moves
    ]
    yield [open_nodes - {each.target.name} for each in moves]
