"""The bounds on the replicas in one zone, where every zone that suits them could hold them all.

The load on the nodes then decides nothing, and only a zone spread and the places of volumes keep
the replicas apart. That takes a few numbers for each zone, instead of arrays over all the nodes.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import compress

import numpy as np

from podgrid_engine.analysis.room import (
    Room,
    borrowed_state,
    counts_only_its_own,
    new_replicas,
    room_for,
)
from podgrid_engine.analysis.worst_case.bounds import VOLUME_PLACES, spread_name
from podgrid_engine.analysis.worst_case.ceiling import (
    capacity_beside,
    fullest_under,
    tells_revisions_apart,
)
from podgrid_engine.analysis.worst_case.cluster_bound import ClusterBound, rule_of
from podgrid_engine.analysis.worst_case.history import History, histories
from podgrid_engine.model.labels import BETA_ZONE, ZONE
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.workload import Workload
from podgrid_engine.multicluster.cluster_set import cluster_set
from podgrid_engine.scheduler.likeness import agree_on, selected_keys
from podgrid_engine.scheduler.nodes import NodeTable
from podgrid_engine.scheduler.plugins.pod_topology_spread import SpreadCounts
from podgrid_engine.scheduler.state import ClusterState
from podgrid_engine.session import Session
from podgrid_engine.support.memo import memo


class RoomyProofs:
    """It gives what `Proofs` gives without a search."""

    rationed = False
    immediate_claim = ""

    def __init__(
        self, workload: Workload, pod: Pod, nodes: NodeTable, key: str, room: Room, reach: list[int]
    ) -> None:
        """`reach` says for each zone's code how many of the replicas could go there."""
        self._workload, self._pod, self._nodes = workload, pod, nodes
        self._spread, self._reach = room.spread, reach
        self.total = workload.controller.replicas or 0
        self._by_volumes = max(reach)
        self._by_spread = self._most_by(room.spread) if room.spread else self.total
        # Either limit alone is met by some layout. Together they may allow less than each does.
        self.is_reached = room.spread is None or min(filter(None, reach)) == self.total
        most, names = min(self._by_volumes, self._by_spread), []
        if most < self.total:
            names = [spread_name(key) if self._by_spread == most else VOLUME_PLACES]
        zones = [*nodes.topology(key).values, ""]
        domains = frozenset(compress(zones, reach))
        self.clusters = [ClusterBound(most, 0, (), rule_of(names), domains)]

    @staticmethod
    def of(session: Session, workload: Workload, key: str) -> "RoomyProofs | None":
        placement, total = session.placement, workload.controller.replicas or 0
        nodes = placement.nodes
        if nodes.planned or not _is_zone_key(nodes, key):
            return None
        if not (pods := new_replicas(placement, workload)):
            return None
        framework = cluster_set(placement.cluster).scheduler().framework(pods[0])
        with borrowed_state(placement) as state:
            room = framework and room_for(pods[0], state, framework)
            if not (framework and room and (groups := _by_volumes(pods, state))):
                return None
            rooms = [(room.with_volumes(pod, state, framework), n) for pod, n in groups.items()]
        if (spread := room.spread) and (
            spread.spread.topology_key != key
            or (room.suited > spread.eligible).any()
            or not counts_only_its_own(placement, pods[0], spread)
        ):
            return None
        topology = nodes.topology(key)
        reach = [0] * (len(topology.values) + 1)
        for each, count in rooms:
            if each is None:
                return None
            places, suited = each.by_domain(nodes, key)
            if not any(suited) or min(compress(places, suited)) < total:
                return None
            for code in compress(range(len(reach)), suited):
                reach[code] += count * total // len(pods)
        for _, history in histories(session, workload, total):
            homes = [nodes.position.get(pod.node or "") for pod in history.residents]
            zones = topology.codes[[home for home in homes if home is not None]]
            if history.other_nodes or not all(map(reach.__getitem__, zones)):
                return None
        return RoomyProofs(workload, pods[0], nodes, key, room, reach)

    def with_new_nodes(self) -> Iterable[int]:
        return [0]

    def counts_other_pods(self) -> bool:
        return False

    def after(self, history: History) -> Iterable[int]:
        if (spread := self._spread) is None:
            return [self._by_volumes]
        rule = spread.spread
        by_revision = tells_revisions_apart(self._workload, self._pod, rule)
        mixes = history.rolls and not by_revision
        if by_revision and history.partitioned:
            return [self._by_volumes]
        if not (mixes or history.surplus or history.residents):
            return [self.clusters[0].most]
        pods = self.total + history.surplus + history.old_pods * mixes
        most = fullest_under(rule, len(spread.domains), pods)
        if not history.residents:
            return [min(most, self._by_volumes)]
        assert rule.selector
        capacity = capacity_beside(
            history.residents, self._nodes, rule.selector, spread.topology, spread.eligible, most, 0
        )
        return [int(np.minimum(capacity, self._reach).max())]

    def _most_by(self, spread: SpreadCounts) -> int:
        """A zone may rise only maxSkew above the minimum, and raising that takes replicas."""
        total, zones, rule = self.total, len(spread.domains), spread.spread
        reached = map(self._reach.__getitem__, spread.domains.tolist())
        can_rise = zones >= max(rule.min_domains, 1) and all(reached)
        minimums = range((total - 1) // zones + 1 if can_rise else 1)
        return max(min(each + rule.max_skew, total - each * (zones - 1)) for each in minimums)


@memo(lasting=True)
def _is_zone_key(nodes: NodeTable, key: str) -> bool:
    """Whether this one label gives every node's zone."""
    zones = (node.labels.get(key) == (node.zone or None) for node in nodes)
    return key in (ZONE, BETA_ZONE) and all(zones)


def _by_volumes(pods: Sequence[Pod], state: ClusterState) -> Counter[Pod] | None:
    """One pod for each set whose volumes are in the same places, with the size of that set.

    None if the pods differ in any other way, or if one has no volume yet.
    """
    first, storage = pods[0], state.storage
    keys = selected_keys(first, state) if pods[1:] else ()
    samples: dict[Hashable, Pod] = {}
    groups = Counter[Pod]()
    for pod in pods:
        is_alike = pod.shape is first.shape and pod.owner_selector == first.owner_selector
        if not (is_alike and pod.disks == first.disks and agree_on(keys, pod, first)):
            return None
        places: list[Hashable] = []
        for use in pod.claims:
            claim = storage.claims.get((pod.namespace, use.name))
            volume = storage.volumes.get(claim.volume_name) if claim and claim.bound else None
            if not (claim and volume) or claim.implied or use.ephemeral or volume.place_unknown:
                return None
            if claim.lost or claim.terminating or "ReadWriteOncePod" in claim.access_modes:
                return None
            places.append((volume.driver, volume.node_affinity, *volume.labels.items()))
        groups[samples.setdefault(tuple(places), pod)] += 1
    return groups
