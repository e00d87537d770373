"""One loop of the cluster autoscaler: estimate each group's growth, and let the expanders pick."""

from collections.abc import Callable, Hashable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.autoscaling.obstacle import Cause, Obstacle
from podgrid_engine.autoscaling.packing import NodeClaim, Packing
from podgrid_engine.autoscaling.pool_options import PoolOptions
from podgrid_engine.autoscaling.requirements import Requirements, hard_requirements
from podgrid_engine.autoscaling.similar_groups import are_similar
from podgrid_engine.cluster.pools.node_groups import MOST_NODES
from podgrid_engine.cluster.pools.pool import NODE_GROUP, NODES, Pool
from podgrid_engine.cluster.pools.settings import Expander, Settings
from podgrid_engine.model.chance import draw
from podgrid_engine.model.node import Node
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.shape import PodShape
from podgrid_engine.scheduler.plugins.pod_topology_spread import spreads_of
from podgrid_engine.scheduler.state import ClusterState

_EXPENDABLE_BELOW = -10
_MOST_NODES_AT_ONCE = 1000


class _Estimate(Struct, frozen=True):
    group: Pool
    claims: Sequence[NodeClaim]
    # The groups that would share the growth, each with a new node of its own.
    similar: Mapping[Pool, NodeClaim]

    @property
    def pods(self) -> list[Pod]:
        return [pod for node_claim in self.claims for pod in node_claim.pods]

    @property
    def template(self) -> Node:
        return self.group.offers[0].node

    @property
    def waste(self) -> float:
        """The idle share of the cpu, plus that of the memory."""
        size, nodes = self.template.size, len(self.claims)
        return sum(
            1
            - sum(each.requested[name] for each in self.claims) / max(size.get(name, 0) * nodes, 1)
            for name in ("cpu", "memory")
        )


class ClusterAutoscaler:
    title = "The cluster autoscaler"

    def __init__(self, pool_options: PoolOptions, seed: int) -> None:
        self.pools = [pool for pool in pool_options.cluster.pools if pool.kind == NODE_GROUP]
        self._pool_options = pool_options
        self._seed = seed
        self._settings = pool_options.cluster.autoscaling.settings or Settings()
        self._alternatives: dict[PodShape, list[Requirements]] = {}
        self._single_nodes: dict[Hashable, NodeClaim | Obstacle] = {}

    def claims(self, pods: Sequence[Pod], most: int) -> list[NodeClaim]:
        pods = [pod for pod in pods if pod.shape.priority >= _EXPENDABLE_BELOW]
        passed_over = self._thought_to_fit(pods)
        pods = [pod for pod in pods if pod.key not in passed_over]
        most = min(most, _MOST_NODES_AT_ONCE)
        estimates = [self._estimate(group, pods, most) for group in self.pools]
        estimates = [each for each in estimates if each.claims]
        return self._balanced(self._expand(estimates)) if estimates else []

    def obstacles(self, pod: Pod) -> list[Obstacle]:
        text = ""
        if pod.shape.priority < _EXPENDABLE_BELOW:
            text = f"does not grow for a pod with a priority below {_EXPENDABLE_BELOW}"
        elif self._thought_to_fit([pod]):
            text = (
                "does not grow, since the cluster autoscaler counts the room of pods with a"
                f" priority below {_EXPENDABLE_BELOW} as free, though this pod may not preempt them"
            )
        if text:
            return [Obstacle(pool, Cause.IGNORED, text) for pool in self.pools]
        found = [self._alone(pod, group) for group in self.pools]
        obstacles = [each for each in found if isinstance(each, Obstacle)]
        return obstacles if len(obstacles) == len(found) else []

    def _thought_to_fit(self, pods: Sequence[Pod]) -> set[str]:
        """The keys of those that would fit if expendable pods were gone, as it takes them to be.

        A pod that may preempt has taken that room already.
        """
        polite = [pod for pod in pods if pod.shape.spec.preemption_policy == "Never"]
        state, fitting = self._pool_options.state, set[str]()
        residents = state.residents() if polite else ()
        if expendable := [pod for pod in residents if pod.shape.priority < _EXPENDABLE_BELOW]:
            state = state.fork()
            for pod in expendable:
                state.remove(pod)
            for pod in sorted(polite, key=lambda each: -each.shape.priority):
                if (node := self._first_node_for(pod, state)) is not None:
                    state.add(replace(pod, node=node))
                    fitting.add(pod.key)
        return fitting

    def _first_node_for(self, pod: Pod, state: ClusterState) -> str | None:
        if (framework := self._pool_options.scheduler.framework(pod)) is None:
            return None
        fits = state.nodes.all
        for failure in framework.failures(pod, state):
            fits = fits & ~failure.nodes
        return state.nodes.names[int(fits.argmax())] if fits.any() else None

    def _alone(self, pod: Pod, group: Pool) -> NodeClaim | Obstacle:
        """A new node of the group with only this pod on it, or why there can be none."""
        key = group, pod.workload, pod.shape, pod.claims and pod.key
        if key not in self._single_nodes:
            packing = Packing(self._pool_options, 1, self._seed)
            self._single_nodes[key] = self._pack(pod, group, packing) or packing.claims[0]
        return self._single_nodes[key]

    def _estimate(self, group: Pool, pods: Sequence[Pod], most: int) -> _Estimate:
        """The estimate may be as large as the group and those like it have room to grow."""
        similar = self._similar(group, pods) if self._settings.balances else {}
        pooled = group
        if similar and group.limits:
            limit = group.limits[NODES] + sum(map(self._spare, similar))
            pooled = replace(group, limits={NODES: limit})
        packing = Packing(self._pool_options, min(len(pods), most), self._seed)
        refused = None
        for pod in _largest_first(pods, group.offers[0].node):
            twin = (pod.shape, pod.labels, pod.claims)
            if twin != refused:
                refused = twin if self._pack(pod, pooled, packing) else None
        return _Estimate(group, [replace(each, pool=group) for each in packing.claims], similar)

    def _similar(self, group: Pool, pods: Sequence[Pod]) -> dict[Pool, NodeClaim]:
        """The other groups that are like it and can take all that it can, each with a new node."""
        template = group.offers[0].node
        others = [
            each
            for each in self.pools
            if each is not group and are_similar(template, each.offers[0].node, self._settings)
        ]
        served = [pod for pod in pods if others and isinstance(self._alone(pod, group), NodeClaim)]
        similar = {}
        for other in others if served else ():
            found = (self._alone(pod, other) for pod in served)
            nodes = [each for each in found if isinstance(each, NodeClaim)]
            if len(nodes) == len(served):
                similar[other] = nodes[0]
        return similar

    def _size(self, group: Pool) -> int:
        return group.usage(self._pool_options.state.nodes)[NODES]

    def _spare(self, group: Pool) -> int:
        return max(0, group.limits.get(NODES, MOST_NODES) - self._size(group))

    def _pack(self, pod: Pod, group: Pool, packing: Packing) -> Obstacle | None:
        alternatives = [
            (needs, packing.topology_groups(pod, needs)) for needs in self._alternatives_of(pod)
        ]
        if any(
            packing.share(pod, needs, topology_groups) for needs, topology_groups in alternatives
        ):
            return None
        obstacles = []
        for needs, topology_groups in alternatives:
            if (obstacle := packing.open(pod, needs, topology_groups, group)) is None:
                return None
            obstacles.append(obstacle)
        nameless = Obstacle(group, Cause.IGNORED, "has no node that the pod's node affinity names")
        return max(obstacles, key=lambda each: each.cause is Cause.LIMIT, default=nameless)

    def _alternatives_of(self, pod: Pod) -> list[Requirements]:
        if pod.shape not in self._alternatives:
            framework, state = self._pool_options.scheduler.framework(pod), self._pool_options.state
            spreads = spreads_of(pod, state, framework.profile, required=True) if framework else []
            self._alternatives[pod.shape] = hard_requirements(pod.shape, spreads)
        return self._alternatives[pod.shape]

    def _expand(self, estimates: Sequence[_Estimate]) -> _Estimate:
        penalties: Mapping[Expander, Callable[[_Estimate], float]] = {
            "least-waste": lambda each: each.waste,
            "most-pods": lambda each: -len(each.pods),
            "least-nodes": lambda each: len(each.claims),
            "priority": lambda each: -self._settings.priority(each.group.name),
            "random": lambda each: draw(
                self._seed, len(self._pool_options.state.nodes), each.group.name
            ),
        }
        chain = [penalties[name] for name in (*self._settings.expanders, "random")]
        return min(estimates, key=lambda each: [penalty(each) for penalty in chain])

    def _balanced(self, best: _Estimate) -> list[NodeClaim]:
        """Each node goes to the smallest of the similar groups that is not at its maximum."""
        sizes = {group: self._size(group) for group in (best.group, *best.similar)}
        luck = {group: draw(self._seed, len(best.claims), group.name) for group in sizes}
        claims = []
        for node_claim in best.claims:
            growing = (each for each in sizes if sizes[each] < each.limits.get(NODES, MOST_NODES))
            group = min(growing, key=lambda each: (sizes[each], luck[each]), default=best.group)
            sizes[group] += 1
            model = best.similar.get(group)
            claims.append(replace(model, pods=node_claim.pods) if model else node_claim)
        return claims


def _largest_first(pods: Sequence[Pod], template: Node) -> list[Pod]:
    """A pod's size is its share of the node's cpu plus its share of the memory."""
    room = [(name, template.allocatable.get(name, 0)) for name in ("cpu", "memory")]

    def rank(pod: Pod) -> tuple[float, str, int]:
        size = sum(pod.shape.requests.get(name, 0) / amount for name, amount in room if amount)
        return -size, pod.workload, pod.ordinal

    return sorted(pods, key=rank)
