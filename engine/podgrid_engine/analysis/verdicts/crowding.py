"""When one zone or node holds too many replicas. Verdicts and checks share this definition."""

from collections import Counter
from collections.abc import Collection
from weakref import WeakKeyDictionary

import numpy as np
from msgspec import Struct

from podgrid_engine.model.labels import HOSTNAME
from podgrid_engine.model.pod import Pod, active_pods
from podgrid_engine.model.workload import Workload
from podgrid_engine.scheduler.nodes import Mask, NodeTable
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.support import shortcuts
from podgrid_engine.support.memo import memo
from podgrid_engine.support.struct_fields import compared_without
from podgrid_engine.workloads.quorum import keeps_quorum


@compared_without("used", "is_short")
class Share(Struct, frozen=True):
    """The zone, or the node, that holds most of a workload's replicas."""

    # The label of zones, or the hostname label.
    key: str
    place: str
    most: int
    total: int
    # How many zones or nodes the cluster has, whether or not the workload's rules let it use them.
    domains: int
    quorum: bool
    # How many of them hold a replica.
    used: int = 0
    # Whether the workload wants more replicas than `total`, as when some are Pending or lost.
    is_short: bool = False

    @property
    def noun(self) -> str:
        return "node" if self.key == HOSTNAME else "zone"

    @property
    def replica(self) -> str:
        """The word for what is counted, so that `total` is not taken for the workload's size."""
        return "running replica" if self.is_short else "replica"

    @property
    def is_exposed(self) -> bool:
        return self.exposes(self.most)

    def exposes(self, most: int) -> bool:
        """Whether so many in one domain are too many, while an even spread would have fewer."""
        return self.is_too_many(most) and most > -(-self.total // self.domains)

    def is_too_many(self, most: int) -> bool:
        """More than half. A quorum is lost with exactly half as well."""
        return most * 2 >= self.total if self.quorum else most * 2 > self.total

    @property
    def loss(self) -> str:
        """As in "Losing eu-west-1a leaves 1 of 6 replicas"."""
        left, replica = self.total - self.most, self.replica
        if self.total == 1:
            return f"Losing {self.place} takes its only {replica}"
        if not left:
            everyone = "both" if self.total == 2 else f"all {self.total:,}"
            return f"Losing {self.place} takes {everyone} {replica}s"
        too_few = ", too few for a quorum" * (self.quorum and self.is_too_many(self.most))
        return f"Losing {self.place} leaves {left:,} of {self.total:,} {replica}s{too_few}"


# Both stages of a verdict ask for a workload's shares, and so do several checks.
_SHARES: WeakKeyDictionary[Placement, dict[tuple[Workload, bool], list[Share]]] = (
    WeakKeyDictionary()
)


def shares(placement: Placement, workload: Workload, *, ready: bool = False) -> list[Share]:
    """Its fullest zone, unless the cluster has just one, and then its fullest node.

    With `ready`, only the pods that are ready count. The caller must not change the list.
    """
    known = _SHARES.setdefault(placement, {}) if shortcuts.enabled else {}
    if (found := known.get((workload, ready))) is None:
        found = known[workload, ready] = _counted_shares(placement, workload, ready)
    return found


def _counted_shares(placement: Placement, workload: Workload, ready: bool) -> list[Share]:
    zone_of = _zone_by_node(placement.nodes)
    pods = [pod for pod in active_pods(placement.placed(workload.id)) if pod.node in zone_of]
    if ready:
        pods = [pod for pod in pods if pod.status.ready]
    if not pods:
        return []
    names = [pod.node or "" for pod in pods]
    by_node, by_zone = Counter(names), Counter(map(zone_of.__getitem__, names))
    by_zone.pop("", None)
    usable_zones, usable_nodes = _usable(placement, pods[0], by_node)
    # An autoscaler could give the replicas more nodes and zones than there are.
    launchable = placement.reachable(pods[0], placement.zone_key) if placement.pools else ()
    zones = {*usable_zones, *by_zone, *launchable}
    node_count = usable_nodes + len(pods) * bool(launchable)

    quorum, is_short = keeps_quorum(workload), len(pods) < (workload.controller.replicas or 0)

    def fullest(key: str, counts: Counter[str], domains: int) -> Share:
        most = max(counts.values())
        place = min([each for each, count in counts.items() if count == most])
        return Share(key, place, most, len(pods), domains, quorum, len(counts), is_short)

    found = [fullest(placement.zone_key, by_zone, len(zones))] if by_zone and len(zones) > 1 else []
    return [*found, fullest(HOSTNAME, by_node, node_count)]


@memo(lasting=True)
def _zone_by_node(nodes: NodeTable) -> dict[str, str]:
    return {node.name: node.zone for node in nodes}


def _usable(placement: Placement, pod: Pod, homes: Collection[str]) -> tuple[list[str], int]:
    """The zones and the number of the nodes that are in service for a pod, or among its homes."""
    nodes, territory = placement.nodes, placement.store.state.territory(pod)
    if shortcuts.enabled and territory is nodes.all and _out_of_service(nodes).isdisjoint(homes):
        return _all_in_service(nodes, placement.zone_key)
    usable = _in_service(nodes) & territory
    usable[[nodes.position[name] for name in homes]] = True
    return _zones_of(nodes, placement.zone_key, usable), int(usable.sum())


@memo
def _out_of_service(nodes: NodeTable) -> frozenset[str]:
    return frozenset(nodes.names_where(~_in_service(nodes)))


@memo
def _all_in_service(nodes: NodeTable, zone_key: str) -> tuple[list[str], int]:
    return _zones_of(nodes, zone_key, _in_service(nodes)), int(_in_service(nodes).sum())


def worst_crowding(placement: Placement, workload: Workload) -> Share | None:
    """The exposed zone. A node comes first only if it holds every replica."""
    exposed = [each for each in shares(placement, workload) if each.is_exposed]
    if exposed and exposed[-1].most == exposed[-1].total:
        return exposed[-1]
    return next(iter(exposed), None)


def zones_by_service(placement: Placement, pod: Pod) -> tuple[list[str], list[str]]:
    """The zones of a pod's cluster that have a node in service, and those that have none."""
    nodes, territory = placement.nodes, placement.store.state.territory(pod)
    if shortcuts.enabled and territory is nodes.all:
        return _all_by_service(nodes, placement.zone_key)
    return _by_service(nodes, placement.zone_key, nodes.all & territory)


@memo
def _all_by_service(nodes: NodeTable, zone_key: str) -> tuple[list[str], list[str]]:
    return _by_service(nodes, zone_key, nodes.all)


def _by_service(nodes: NodeTable, zone_key: str, own: Mask) -> tuple[list[str], list[str]]:
    up = _zones_of(nodes, zone_key, own & _in_service(nodes))
    return up, [zone for zone in _zones_of(nodes, zone_key, own) if zone not in up]


@memo
def _in_service(nodes: NodeTable) -> Mask:
    """No spread could use a node that is cordoned or down."""
    mask = ~nodes.unschedulable
    for taint, tainted in nodes.taints:
        if taint.repels and taint.reports_condition:
            mask = mask & ~tainted
    return mask


def _zones_of(nodes: NodeTable, zone_key: str, mask: Mask) -> list[str]:
    topology = nodes.topology(zone_key)
    codes = np.flatnonzero(topology.totals(mask.astype(np.int64))[:-1])
    return [topology.values[code] for code in codes.tolist()]
