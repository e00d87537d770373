"""Packs Pending pods onto nodes that do not exist yet."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from podgrid_engine.autoscaling.obstacle import Cause, Obstacle, forbidden, limited
from podgrid_engine.autoscaling.pool_options import PoolOptions, requests_of, share_a_port
from podgrid_engine.autoscaling.requirements import Requirements
from podgrid_engine.autoscaling.topology import TopologyGroup, TopologyGroups
from podgrid_engine.cluster.pools.pool import Offering, Pool
from podgrid_engine.model.chance import draw
from podgrid_engine.model.labels import HOSTNAME
from podgrid_engine.model.node import Node
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.selectors import Selector
from podgrid_engine.scheduler.nodes import Mask, NodeTable
from podgrid_engine.scheduler.plugin import Shortcut


class NodeClaim(Struct, eq=False):
    """A node to be. Every pod that joins narrows what it can become."""

    pool: Pool
    options: Mask
    labels: Selector = field(default_factory=Selector)
    pods: list[Pod] = []
    requested: Counter[str] = field(default_factory=Counter)

    def cheapest(self, seed: int) -> Offering:
        """Luck decides among equals, such as one shape in several zones."""
        luck = (seed, self.pods[0].workload, self.pods[0].ordinal) if self.pods else (seed,)
        return min(self.pool.cheapest(self.options), key=lambda each: draw(*luck, each.node.zone))


class Packing:
    """Packs pods onto at most `size` NodeClaims, as the cluster autoscaler estimates."""

    def __init__(self, pool_options: PoolOptions, size: int, seed: int) -> None:
        self.claims: list[NodeClaim] = []
        self._pool_options = pool_options
        self._seed = seed
        state = pool_options.state
        blanks = NodeTable(Node(name=f"{at:07}", labels={}, allocatable={}) for at in range(size))
        self._claimed = state.with_nodes(blanks)
        self._domains = TopologyGroups(state.fork(), self._claimed, self._settled_on)
        self._settled: dict[str, dict[int, str]] = {}
        self._usage: dict[Pool, Counter[str]] = {}
        # Room only ever shrinks, so what was too full for a pod stays so for its twins.
        self._full_claims: dict[Hashable, Mask] = defaultdict(blanks.none.copy)
        self._exhausted: dict[tuple[Hashable, Pool], Obstacle] = {}
        self._options: dict[Hashable, Mask | Obstacle] = {}

    def topology_groups(self, pod: Pod, needs: Requirements) -> list[TopologyGroup]:
        return list(self._domains.topology_groups(pod, needs))

    def share(
        self, pod: Pod, needs: Requirements, topology_groups: Sequence[TopologyGroup]
    ) -> bool:
        """Put the pod on the first NodeClaim that will do."""
        full, counts = self._full_claims[self._twin_key(pod, needs)], self._claimed.pod_count
        open_ = (counts > 0) & ~full
        for topology_group in topology_groups:
            if topology_group.key == HOSTNAME:
                open_ &= topology_group.claims
        for position in np.flatnonzero(open_).tolist():
            node_claim = self.claims[position]
            if self._in_wrong_domain(position, topology_groups):
                continue
            options = self._beside(pod, needs, node_claim, self._alone(pod, needs, node_claim.pool))
            if not options.any():
                full[position] = True
                continue
            outcome = self._choose(
                pod,
                node_claim.pool,
                options,
                node_claim.labels & needs.labels,
                topology_groups,
                position,
            )
            if not isinstance(outcome, TopologyGroup):
                node_claim.options, node_claim.labels = outcome
                self._add(pod, position)
                return True
        return False

    def open(
        self, pod: Pod, needs: Requirements, topology_groups: Sequence[TopologyGroup], pool: Pool
    ) -> Obstacle | None:
        """Start a NodeClaim for the pod, or say why not."""
        twins = self._twin_key(pod, needs), pool
        options = self._exhausted.get(twins) or self._alone(pod, needs, pool)
        if isinstance(options, Obstacle):
            return options
        options = self._pool_options.accepting(pod, pool, options)
        if not options.any():
            return Obstacle(pool, Cause.OTHER_PODS, "has no node that the scheduler would accept")
        labels = needs.labels & self._pool_options.up
        for topology_group in topology_groups:
            if topology_group.key == HOSTNAME and not topology_group.allows(0):
                return forbidden(pool, topology_group.title, topology_group.path)
        allowed = options & self._within_limits(pool)
        for tier in (allowed & ~pool.generic, allowed):
            outcome = (
                self._choose(pod, pool, tier, labels, topology_groups, None) if tier.any() else None
            )
            if isinstance(outcome, tuple):
                return self._start(pod, NodeClaim(pool, *outcome))
        outcome = self._choose(pod, pool, options, labels, topology_groups, None)
        if isinstance(outcome, TopologyGroup):
            return forbidden(pool, outcome.title, outcome.path)
        obstacle = limited(pool, outcome[0], self._usage[pool])
        if not allowed.any():
            self._exhausted[twins] = obstacle
        return obstacle

    def _alone(self, pod: Pod, needs: Requirements, pool: Pool) -> Mask | Obstacle:
        """The offers on which the pod could run by itself."""
        key = needs, pod.shape, pod.claims and pod.key, pool
        if key not in self._options:
            self._options[key] = self._pool_options.options(pod, needs, pool)
        return self._options[key]

    def _twin_key(self, pod: Pod, needs: Requirements) -> Hashable:
        """Equal for pods that fit in the same places, and never where there was no room before."""
        framework = self._pool_options.scheduler.framework(pod)
        if framework and not framework.allows(Shortcut.PACKING, pod):
            return object()
        return needs, pod.claims and pod.name

    def _start(self, pod: Pod, node_claim: NodeClaim) -> Obstacle | None:
        pool = node_claim.pool
        if len(self.claims) == len(self._claimed.nodes):
            return Obstacle(pool, Cause.IGNORED, "would grow beyond the nodes that podgrid plans")
        # Until it is launched, a NodeClaim counts as the largest node that it could become.
        for name, charges in pool.charges.items():
            self._usage[pool][name] += int(charges[node_claim.options].max())
        self.claims.append(node_claim)
        self._add(pod, len(self.claims) - 1)
        return None

    def _add(self, pod: Pod, position: int) -> None:
        node_claim = self.claims[position]
        node_claim.pods.append(pod)
        node_claim.requested += requests_of(pod)
        self._claimed.add(replace(pod, node=self._claimed.nodes[position].name))
        for key in self._settled:
            self._note_value(key, position)

    def _settled_on(self, key: str) -> dict[int, str]:
        if key not in self._settled:
            self._settled[key] = {}
            for position in range(len(self.claims)):
                self._note_value(key, position)
        return self._settled[key]

    def _note_value(self, key: str, position: int) -> None:
        node_claim = self.claims[position]
        if position not in self._settled[key]:
            values = node_claim.pool.values(key, node_claim.options, node_claim.labels)
            if len(values) == 1:
                self._settled[key][position] = values[0]

    def _in_wrong_domain(self, position: int, topology_groups: Sequence[TopologyGroup]) -> bool:
        for topology_group in topology_groups:
            value = (
                None
                if topology_group.key == HOSTNAME
                else self._settled_on(topology_group.key).get(position)
            )
            if value is not None and not topology_group.allows(topology_group.count(value)):
                return True
        return False

    def _beside(
        self, pod: Pod, needs: Requirements, node_claim: NodeClaim, alone: Mask | Obstacle
    ) -> Mask:
        """What the NodeClaim could still become with the pod on it."""
        pool = node_claim.pool
        clashes = pod.shape.host_ports and any(share_a_port(pod, each) for each in node_claim.pods)
        if isinstance(alone, Obstacle) or clashes:
            return pool.table.none
        roomy = self._pool_options.holding(pool, node_claim.requested + requests_of(pod))
        options = (
            node_claim.options & alone & roomy & pool.fitting(node_claim.labels & needs.labels)
        )
        return self._pool_options.accepting(pod, pool, options, node_claim.pods)

    def _choose(
        self,
        pod: Pod,
        pool: Pool,
        options: Mask,
        labels: Selector,
        topology_groups: Sequence[TopologyGroup],
        position: int | None,
    ) -> tuple[Mask, Selector] | TopologyGroup:
        """Settle on the emptiest domain that each rule allows; else give the rule that has none."""
        for topology_group in topology_groups:
            key = topology_group.key
            if key == HOSTNAME or position in self._settled_on(key):
                continue
            own = 0 if position is None else int(topology_group.on_claims[position])
            counts = {
                each: topology_group.count(each) + own for each in pool.values(key, options, labels)
            }
            allowed = [value for value, count in counts.items() if topology_group.allows(count)]
            if allowed:
                luck = (self._seed, pod.workload, pod.ordinal)
                _, _, value = min((counts[each], draw(*luck, each), each) for each in allowed)
                labels &= Selector.of({key: value})
                options = options & pool.fitting(labels)
            elif counts or not topology_group.optional:
                return topology_group
        return options, labels

    def _within_limits(self, pool: Pool) -> Mask:
        if pool not in self._usage:
            self._usage[pool] = pool.usage(self._pool_options.state.nodes)
        mask = pool.table.all
        for name, limit in pool.limits.items():
            mask = mask & (pool.charges[name] <= limit - self._usage[pool][name])
        return mask
