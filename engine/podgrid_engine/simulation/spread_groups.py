"""One spread constraint that counts the pods of several workloads."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from podgrid_engine.model.labels import ZONE
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.shape import Spread
from podgrid_engine.scheduler.plugins.pod_topology_spread import written_spread_counts
from podgrid_engine.scheduler.queries import PodSelection
from podgrid_engine.simulation.placement import Placement


class SpreadGroup(Struct, frozen=True):
    spread: Spread
    # The ids of the workloads whose pods it counts, in order.
    members: Sequence[str]
    # Placed pods in each domain that the scheduler counts, and 0 in zones that a pool can reach.
    counts: Mapping[str, int]
    # Those zones, which the scheduler does not count.
    missing: Sequence[str]
    # The most pods in a domain less the fewest, as the scheduler sees it.
    skew: int
    # Pods of the group that have no node.
    unplaced: int


def spread_groups(placement: Placement, workload: str) -> list[SpreadGroup]:
    """One for each of the workload's spread constraints that spans other workloads."""
    pods = placement.pods_of(workload)
    if not pods:
        return []
    revision = placement.workloads[workload].revision
    pod = next((each for each in pods if each.revision == revision), pods[0])
    groups = (group_of(placement, pod, spread) for spread in pod.shape.spreads)
    return [group for group in groups if len(group.members) > 1]


def group_of(placement: Placement, pod: Pod, spread: Spread) -> SpreadGroup:
    # A fork, since counting fills caches.
    state, selector = placement.store.state.fork(), spread.selector
    counted = written_spread_counts(spread, pod, state)
    placed: list[Pod] = []
    unplaced: list[Pod] = []
    if selector and selector.requirements:
        selection = PodSelection(frozenset([pod.namespace]), selector, with_terminating=False)
        placed = state.pod_counts.pods(selection)
        unplaced = list(filter(selection.matches, placement.unplaced))
    empty = placement.reachable(pod, ZONE) if spread.topology_key == ZONE else ()
    return SpreadGroup(
        spread,
        members=sorted({each.workload for each in (*placed, *unplaced)}),
        counts=dict(sorted({**dict.fromkeys(empty, 0), **counted.counts}.items())),
        missing=sorted(set(empty) - counted.counts.keys()),
        skew=max(counted.counts.values(), default=0) - counted.minimum,
        unplaced=len(unplaced),
    )
