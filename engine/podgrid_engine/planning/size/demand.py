"""What the pods need, as inequalities in the numbers of nodes of each kind.

Every set of nodes that holds the pods meets all of them, so their cheapest solution is a lower
bound. Each says that the nodes which some pods may use have enough of something for those pods.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from podgrid_engine.autoscaling.pool_options import requests_of
from podgrid_engine.model.labels import BETA_ZONE, HOSTNAME, UNREACHABLE_TAINT, ZONE
from podgrid_engine.model.node import Taint
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.shape import AffinityTerm, Spread
from podgrid_engine.planning.size.result import Survive
from podgrid_engine.scheduler.nodes import Mask, NodeTable, Numbers
from podgrid_engine.scheduler.plugins.inter_pod_affinity import selection_of
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.whatif.taints import outlasts
from podgrid_engine.workloads.controllers.stateful_set import keeps_names

# Room is also counted in whole slots of the size of so many of the largest requests.
_SLOT_SIZES = 4
_UNREACHABLE = Taint(UNREACHABLE_TAINT, effect="NoExecute")


class Inequality(NamedTuple):
    """The nodes, each kind weighed by `supply`, must come to at least `need`."""

    supply: Numbers
    need: int
    # Whether that must still hold without any one of the nodes.
    spares_a_node: bool = False


class Replicas(Struct, frozen=True, eq=False):
    """Pods of one workload that need the same of a node."""

    pods: Sequence[Pod]
    requests: Mapping[str, int]
    # Whether a node takes only one of them.
    solitary: bool
    # The skew of a required spread of just these pods over the zones. None if there is none.
    zone_skew: int | None
    one_to_a_zone: bool
    # Whether a lost one is certain to be replaced wherever there is room.
    moves: bool
    # Whether it is certain to be replaced in its own zone, since the spread allows no other.
    moves_in_zone: bool


def replicas_in(placement: Placement, pods: Iterable[Pod]) -> list[Replicas]:
    """Leaves out the pods that belong to a node, as those of DaemonSets do."""
    alike: dict[Hashable, list[Pod]] = defaultdict(list)
    for pod in pods:
        if not belongs_to_node(pod, placement):
            alike[pod.workload, pod.shape].append(pod)
    spreading = [each[0] for each in alike.values()]
    return [_replicas(each, placement, spreading) for each in alike.values()]


def belongs_to_node(pod: Pod, placement: Placement) -> bool:
    return pod.status.mirror or placement.workloads[pod.workload].per_node


def _replicas(pods: Sequence[Pod], placement: Placement, samples: Sequence[Pod]) -> Replicas:
    pod, workload = pods[0], placement.workloads[pods[0].workload]
    catalog = placement.store.state.catalog
    terms = [each for each in pod.shape.terms if each.required]
    spreads = [each for each in pod.shape.spreads if each.required]

    def repels_itself(term: AffinityTerm) -> bool:
        return term.anti and all(map(selection_of(term, catalog).matches, pods))

    def counts_only_itself(spread: Spread) -> bool:
        if (selector := spread.selector) is None or not selector.requirements:
            return False
        others = (e for e in samples if e is not pod and e.namespace == pod.namespace)
        counts_others = any(selector.matches(each.labels) for each in others)
        return not counts_others and all(selector.matches(each.labels) for each in pods)

    apart = {each.topology_key for each in terms if repels_itself(each)}
    zonal = (each for each in spreads if each.topology_key in (ZONE, BETA_ZONE))
    skew = min((each.max_skew for each in zonal if counts_only_itself(each)), default=None)
    is_replaced = (
        workload.controller.recreates
        and not (keeps_names(workload) or pod.claims or outlasts(pod, _UNREACHABLE))
        and all(each.anti and each.topology_key == HOSTNAME for each in terms)
    )
    # A dead node still counts for a spread, unless that honors taints.
    binding = [each for each in spreads if each.topology_key != HOSTNAME and not each.honors_taints]
    return Replicas(
        pods,
        requests_of(pod),
        solitary=bool(apart or pod.shape.host_ports),
        zone_skew=skew,
        one_to_a_zone=not apart.isdisjoint((ZONE, BETA_ZONE)),
        moves=is_replaced and not binding,
        moves_in_zone=is_replaced and skew == 1 and binding == spreads and len(spreads) == 1,
    )


class _ConfinedPods(NamedTuple):
    """So many pods, which must be on nodes of these kinds."""

    replicas: Replicas
    pods: int
    kinds: Mask


class Demand:
    """`kinds` holds one node of each kind, and `overheads` what its own pods take of each."""

    def __init__(
        self, replicas: Sequence[Replicas], kinds: NodeTable, overheads: Sequence[Counter[str]]
    ) -> None:
        self.kinds = kinds
        resources = sorted({name for each in replicas for name in each.requests})
        self._room = {
            name: np.maximum(
                kinds.allocatable(name) - np.array([e[name] for e in overheads], np.int64), 0
            )
            for name in resources
        }
        zones = np.array([node.zone for node in kinds])
        self.zones: dict[str, Mask] = {str(each): zones == each for each in sorted(set(zones))}
        # How many of each workload's pods one node of each kind could hold.
        self.slots = {each: self._slots(each) for each in replicas}

    def _slots(self, replicas: Replicas) -> Numbers:
        shape = replicas.pods[0].shape
        allowed = self.kinds.wanted_by(shape) & self.kinds.tolerated_by(shape.spec.tolerations)
        slots: Numbers = allowed * (1 if replicas.solitary else len(replicas.pods))
        for name, amount in replicas.requests.items():
            slots = np.minimum(slots, self._room[name] // amount)
        return slots

    def inequalities(self, survive: Survive | None) -> list[Inequality]:
        shares = [share for each in self.slots for share in self._shares(each)]
        found = [*self._enough_room(shares), *self._enough_slots(survive)]
        if survive == "zone":
            for lost in self.zones.values():
                left = [
                    each._replace(kinds=each.kinds & ~lost)
                    for each in shares
                    if (each.kinds & ~lost).any()
                    and (each.replicas.moves or not (each.kinds & lost).any())
                ]
                found += self._enough_room(left)
        if survive == "node":
            moving = [
                _ConfinedPods(e, len(e.pods), s > 0) for e, s in self.slots.items() if e.moves
            ]
            moving += (each for each in shares if each.replicas.moves_in_zone)
            found += (each._replace(spares_a_node=True) for each in self._enough_room(moving))
        strongest: dict[Hashable, Inequality] = {}
        for each in sorted(found, key=lambda each: each.need):
            if each.need > 0 and each.supply.any():
                strongest[each.supply.tobytes(), each.spares_a_node] = each
        return list(strongest.values())

    def _zone_limits(self, replicas: Replicas) -> tuple[list[Mask], int, int]:
        """The zones that the pods can use, and the fewest and most of them in each."""
        usable, count = self.slots[replicas] > 0, len(replicas.pods)
        zones = [each & usable for each in self.zones.values() if (each & usable).any()]
        others = len(zones) - 1
        if zones and replicas.one_to_a_zone:
            return zones, int(count > others), 1
        if zones and (skew := replicas.zone_skew):
            fewest = max(0, -((others * skew - count) // len(zones)))
            return zones, fewest, (count + others * skew) // len(zones)
        return zones, 0, count

    def _shares(self, replicas: Replicas) -> Iterator[_ConfinedPods]:
        zones, fewest, most = self._zone_limits(replicas)
        if fewest:
            yield from (_ConfinedPods(replicas, fewest, each) for each in zones)
        if rest := min(len(replicas.pods), most * len(zones)) - fewest * len(zones):
            yield _ConfinedPods(replicas, rest, self.slots[replicas] > 0)

    def _enough_room(self, shares: Sequence[_ConfinedPods]) -> Iterator[Inequality]:
        """For each set of kinds, its nodes must hold the pods that can go nowhere else."""
        if not shares:
            return
        masks = np.array([each.kinds for each in shares])
        counts = np.array([each.pods for each in shares])
        sets = {each.tobytes(): each for each in (*masks, masks.any(axis=0))}
        confined = [(each, ~(masks & ~each).any(axis=1)) for each in sets.values()]
        for name, room in self._room.items():
            requests = np.array([each.replicas.requests.get(name, 0) for each in shares])
            for kinds, inside in confined:
                sizes = sorted(set(requests[inside].tolist()) - {0})
                # Rounding down loses at least as much of the pods as of the node that holds them.
                for unit in {1, *sizes[-_SLOT_SIZES:]}:
                    need = int((requests[inside] // unit * counts[inside]).sum())
                    yield Inequality(np.minimum(room // unit, need) * kinds, need)

    def _enough_slots(self, survive: Survive | None) -> Iterator[Inequality]:
        for replicas, slots in self.slots.items():
            zones, fewest, most = self._zone_limits(replicas)
            count = min(len(replicas.pods), most * len(zones))
            # Where the lost pods may not be replaced, at least one has to be elsewhere.
            after = count if replicas.moves else int(count > 1)
            yield Inequality(slots, count)
            yield Inequality(slots, after * (survive == "node"), spares_a_node=True)
            for zone in zones:
                yield Inequality(slots * zone, fewest)
                yield Inequality(slots * ~zone, max(count - most, after * (survive == "zone")))


def is_met(inequality: Inequality, counts: Numbers) -> bool:
    supply, need, spares_a_node = inequality
    largest = supply[counts > 0].max(initial=0) if spares_a_node else 0
    return bool(supply @ counts - largest >= need)
