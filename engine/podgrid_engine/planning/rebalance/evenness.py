"""How uneven a workload's pods are, as a cost that each eviction of a plan must lower."""

from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec import Struct

from podgrid_engine.analysis.verdicts.crowding import shares
from podgrid_engine.model.labels import BETA_ZONE, HOSTNAME, ZONE
from podgrid_engine.model.node import Node
from podgrid_engine.model.pod import Pod, active_pods
from podgrid_engine.model.workload import Workload
from podgrid_engine.simulation.placement import Placement

# The sum of the squared counts of the zones, and then how many pods break a limit.
Cost = tuple[int, int]


def domain_of(node: Node, key: str) -> str:
    """It is empty for a node that lacks the label."""
    if key == HOSTNAME:
        return node.name
    return node.zone if key in (ZONE, BETA_ZONE) else node.labels.get(key, "")


class PodLimit(Struct, frozen=True):
    """How many of the pods each domain of a node label should hold."""

    key: str
    fewest: int
    most: int

    def excess(self, count: int) -> int:
        return max(0, count - self.most, self.fewest - count)


class Evenness(Struct, frozen=True):
    """What even means for one workload.

    A sum of squares falls exactly when a pod moves to a domain with at least two fewer. So moving
    pods from the fullest domain to the emptiest that will take them wastes no eviction.
    """

    workload: str
    # The label of zones; or that of nodes, if the workload can use only one zone.
    key: str
    # The zones or nodes that it occupies or may use.
    domains: frozenset[str]
    # No node may hold too many, and its required spreads over other labels should hold.
    limits: Sequence[PodLimit]

    @staticmethod
    def of(
        placement: Placement, workload: Workload, pod: Pod, usable: Iterable[Node]
    ) -> "Evenness":
        """`usable` are the nodes that the node rules and tolerations of `pod` allow."""
        homes = homes_of(placement, workload.id)
        nodes, key = [*usable, *homes], placement.zone_key
        launchable = placement.reachable(pod, key) if placement.pools else ()
        domains = {*launchable, *(node.zone for node in nodes)} - {""}
        if len(domains) < 2:
            key, domains = HOSTNAME, {node.name for node in nodes}
        share = shares(placement, workload)[-1]
        most = next(count for count in range(share.total, 0, -1) if not share.exposes(count))
        spreads = (each for each in pod.shape.spreads if each.required and each.topology_key != key)
        limits = [_within(each.topology_key, each.max_skew, nodes, homes) for each in spreads]
        return Evenness(
            workload.id, key, frozenset(domains), [PodLimit(HOSTNAME, 0, most), *limits]
        )

    def tally(self, placement: Placement) -> "PodTally":
        return PodTally(self, homes_of(placement, self.workload))


class PodTally:
    """A workload's pods, counted by each label that its evenness depends on."""

    def __init__(self, evenness: Evenness, homes: Sequence[Node]) -> None:
        self._evenness, self.total = evenness, len(homes)
        keys = {evenness.key, *(each.key for each in evenness.limits)}
        self.counts = {key: Counter(domain_of(node, key) for node in homes) for key in keys}

    @property
    def cost(self) -> Cost:
        """Only differences mean anything, since empty domains are left out."""
        squares = sum(self._square(*each) for each in self.counts[self._evenness.key].items())
        excess = sum(
            limit.excess(count) - limit.excess(0)
            for limit in self._evenness.limits
            for domain, count in self.counts[limit.key].items()
            if domain
        )
        return squares, excess

    @property
    def moves_to_even(self) -> int:
        """How many pods would have to move for the zones to differ by one at most."""
        counts = [self.counts[self._evenness.key][each] for each in self._evenness.domains]
        return _moves_into(counts, fewest := sum(counts) // len(counts), fewest + 1)

    def standing(self, node: Node) -> tuple[int | str, ...]:
        """It is equal for two nodes from which the same moves lower the cost."""
        return tuple(
            counts[node.name] if key == HOSTNAME else domain_of(node, key)
            for key, counts in self.counts.items()
        )

    def change(self, source: Node | None, target: Node | None) -> Cost:
        """What it adds to the cost to take a pod from one node, and to put one on another."""
        key = self._evenness.key
        squares = sum(
            self._square(domain, count + step) - self._square(domain, count)
            for domain, count, step in self._steps(key, source, target)
        )
        excess = sum(
            limit.excess(count + step) - limit.excess(count)
            for limit in self._evenness.limits
            for domain, count, step in self._steps(limit.key, source, target)
            if domain
        )
        return squares, excess

    def _steps(
        self, key: str, source: Node | None, target: Node | None
    ) -> list[tuple[str, int, int]]:
        """Each domain that changes, with its count and what is added to that."""
        ends = [(domain_of(node, key), step) for node, step in ((source, -1), (target, 1)) if node]
        if len(ends) == 2 and ends[0][0] == ends[1][0]:
            return []
        return [(domain, self.counts[key][domain], step) for domain, step in ends]

    def _square(self, domain: str, count: int) -> int:
        """A node in no zone counts as if it were in a full one, so that no pod is sent there."""
        return count * count if domain else (count + self.total) ** 2


def homes_of(placement: Placement, workload: str) -> list[Node]:
    """The node of each of its pods that counts as a replica."""
    nodes = (placement.nodes.named(pod.node) for pod in active_pods(placement.placed(workload)))
    return [node for node in nodes if node]


def _within(key: str, max_skew: int, nodes: Sequence[Node], homes: Sequence[Node]) -> PodLimit:
    """Of the ranges of counts that meet a spread, the one that takes the fewest moves to reach."""
    held = Counter(domain_of(node, key) for node in homes)
    counts = [held[each] for each in {domain_of(node, key) for node in nodes} - {""}] or [0]
    mean = sum(counts) / len(counts)
    possible = (each for each in range(int(mean) + 1) if each + max_skew >= mean)
    fewest = min(possible, key=lambda each: _moves_into(counts, each, each + max_skew))
    return PodLimit(key, fewest, fewest + max_skew)


def _moves_into(counts: Sequence[int], fewest: int, most: int) -> int:
    """How many pods have to move to bring every count into this range."""
    surplus = sum(max(0, count - most) for count in counts)
    return max(surplus, sum(max(0, fewest - count) for count in counts))
