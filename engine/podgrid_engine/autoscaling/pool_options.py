"""What each pool could give a pod, leaving other pods aside."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import reduce

import numpy as np
from msgspec.structs import replace

from podgrid_engine.autoscaling.obstacle import Cause, Obstacle
from podgrid_engine.autoscaling.requirements import Requirements, hard_requirements, node_rules
from podgrid_engine.cluster.cluster import Cluster
from podgrid_engine.cluster.pools.pool import Pool
from podgrid_engine.model.labels import BETA_ZONE, ZONE, ZONE_ID
from podgrid_engine.model.node import Taint
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.podspec import tolerated
from podgrid_engine.model.quantity import QuantityError, format_amount
from podgrid_engine.model.refusal import RefusedError
from podgrid_engine.model.selectors import Requirement, Selector
from podgrid_engine.scheduler.cycle import Scheduler
from podgrid_engine.scheduler.nodes import Mask, NodeTable, Numbers
from podgrid_engine.scheduler.plugin import Shortcut, passing
from podgrid_engine.scheduler.plugins.node_affinity import REQUIRED_NODE_AFFINITY
from podgrid_engine.scheduler.state import ClusterState
from podgrid_engine.support.interruption import paced
from podgrid_engine.support.lazy import lazy
from podgrid_engine.support.memo import memo
from podgrid_engine.support.text import listed
from podgrid_engine.workloads.pod_factory import PodFactory

_UNLIMITED = 2**31
_OFFERS_AT_A_TIME = 32
_VOLUME_PLUGINS = ("VolumeBinding", "VolumeZone")


def requests_of(pod: Pod) -> Counter[str]:
    return +Counter({**pod.shape.requests, "pods": 1})


def share_a_port(pod: Pod, other: Pod) -> bool:
    theirs = other.shape.host_ports
    return any(mine.clashes_with(port) for mine in pod.shape.host_ports for port in theirs)


def repelling(taints: Sequence[Taint], pod: Pod) -> Taint | None:
    tolerations = pod.shape.spec.tolerations
    return next((t for t in taints if t.repels and not tolerated(t, tolerations)), None)


@memo
def _unplanned(nodes: NodeTable) -> NodeTable:
    return NodeTable(node for node in nodes if not node.planned)


def _offer_name(position: int) -> str:
    """No real node can have this name."""
    return f"(offer {position})"


class PoolOptions:
    """Good for one state of the cluster. `down` holds the labels of failed domains."""

    def __init__(
        self, cluster: Cluster, state: ClusterState, down: Collection[tuple[str, str]] = ()
    ) -> None:
        self.cluster = cluster
        self.state = state
        self._growing = [pool for pool in cluster.pools if pool.replicas is None]
        self.scheduler = Scheduler(state.catalog)
        down = [*down, *((BETA_ZONE, value) for key, value in down if key == ZONE)]
        self.up = Selector(tuple(Requirement(key, "NotIn", (one,)) for key, one in sorted(down)))
        self._rooms: dict[tuple[Pool, str], Numbers] = {}
        self._empty_states: dict[Pool, ClusterState] = {}
        self._grown_states: dict[tuple[Pool, int, int], ClusterState] = {}

    def options(self, pod: Pod, needs: Requirements, pool: Pool) -> Mask | Obstacle:
        """The offers on which the pod could run alone."""
        if taint := repelling(pool.taints, pod):
            text = f"has the taint {taint}, which the pod does not tolerate"
            return Obstacle(pool, Cause.TAINT, text, ("spec", "tolerations"))
        options = pool.fitting(needs.labels)
        if not options.any():
            return _unlabelled(pod, needs.labels, pool)
        if pod.claims and not (options := self._near_volumes(pod, pool, options)).any():
            text = "has no node that can use the pod's volumes"
            return Obstacle(pool, Cause.VOLUME, text, ("spec", "volumes"))
        for daemon, runs in self._daemons_of(pool) if pod.shape.host_ports else ():
            if share_a_port(pod, daemon) and not (options := options & ~runs).any():
                text = f"has no node where the DaemonSet {daemon.name} leaves it its host ports"
                return Obstacle(pool, Cause.OTHER_PODS, text, ("spec", "containers"))
        roomy = options & self.holding(pool, requests_of(pod))
        if not roomy.any():
            return self._too_small(pod, pool, options)
        roomy = roomy & pool.fitting(needs.labels & self.up)
        if not roomy.any():
            return Obstacle(pool, Cause.OUTAGE, "has nodes for it only where the outage is")
        return roomy

    def accepting(self, pod: Pod, pool: Pool, options: Mask, beside: Sequence[Pod] = ()) -> Mask:
        """Ask the plugins that autoscalers do not know which offers take the pod beside others."""
        framework = self.scheduler.framework(pod)
        if framework is None or not (unknown := framework.forbidding(Shortcut.PACKING, pod)):
            return options

        def taking(state: ClusterState, offers: list[int]) -> Mask:
            failures = framework.failures_by(lambda each: each.name in unknown, pod, state)
            positions = [state.nodes.position[_offer_name(at)] for at in offers]
            return passing((each.nodes for each in failures), state.nodes)[positions]

        accepted, offers = options.copy(), np.flatnonzero(options).tolist()
        if not beside:
            accepted[offers] = taking(self._with_offers(pool, 0, len(options)), offers)
            return accepted
        # Each offer needs a trial in which the plugins judge every node, so that has few of them.
        length = max(len(self.state.nodes), _OFFERS_AT_A_TIME)
        for at in paced(offers, _OFFERS_AT_A_TIME):
            trial = self._with_offers(pool, at - at % length, length).fork()
            for other in beside:
                trial.reserve(replace(other, node=_offer_name(at)))
            accepted[[at]] = taking(trial, [at])
        return accepted

    def _with_offers(self, pool: Pool, first: int, length: int) -> ClusterState:
        """The cluster as it is, followed by an empty node for each of some of the pool's offers."""
        if (key := (pool, first, length)) not in self._grown_states:
            chosen = range(len(pool.table))[first : first + length]
            offers = (replace(pool.table[at], name=_offer_name(at)) for at in chosen)
            nodes = NodeTable([*self.state.nodes, *offers])
            self._grown_states[key] = self.state.with_nodes(nodes, self.state.residents())
        return self._grown_states[key]

    def most_new_nodes(self, pod: Pod) -> int:
        """How many nodes for the pod the pools' limits allow, the planned ones among them."""
        most = 0
        for pool in self._growing:
            found = (self.options(pod, needs, pool) for needs in hard_requirements(pod.shape, ()))
            if masks := [each for each in found if not isinstance(each, Obstacle)]:
                most += self._spare(pool, reduce(np.logical_or, masks))
        return most

    def _spare(self, pool: Pool, options: Mask) -> int:
        usage = pool.usage(_unplanned(self.state.nodes)) if pool.limits else {}
        allowed = (
            max(0, limit - usage[name]) // least
            for name, limit in pool.limits.items()
            if (least := int(pool.charges[name][options].min()))
        )
        return min(allowed, default=_UNLIMITED)

    def reachable(self, pod: Pod, key: str) -> frozenset[str]:
        """The values of a label on the nodes that could be launched for a pod."""
        return frozenset(
            value
            for pool in self._growing
            for needs in hard_requirements(pod.shape, ())
            if not isinstance(options := self.options(pod, needs, pool), Obstacle)
            for value in pool.values(key, options, needs.labels & self.up)
        )

    def holding(self, pool: Pool, requests: Mapping[str, int]) -> Mask:
        mask = pool.table.all
        for name, amount in requests.items():
            mask = mask & (self._room(pool, name) >= amount)
        return mask

    def _room(self, pool: Pool, resource: str) -> Numbers:
        """What each offer has left beside its DaemonSet pods."""
        if (pool, resource) not in self._rooms:
            room = pool.table.allocatable(resource)
            for daemon, runs in self._daemons_of(pool):
                room = room - runs * requests_of(daemon)[resource]
            self._rooms[pool, resource] = room
        return self._rooms[pool, resource]

    def _daemons_of(self, pool: Pool) -> Iterator[tuple[Pod, Mask]]:
        """A pod of each DaemonSet, with the offers on which it may come to run."""
        for daemon in self.daemons:
            if not repelling(pool.taints, daemon):
                masks = map(pool.fitting, node_rules(daemon.shape))
                yield daemon, reduce(np.logical_or, masks, pool.table.none)

    @lazy
    def daemons(self) -> Sequence[Pod]:
        """A pod of each DaemonSet."""
        samples = []
        for workload in sorted(self.cluster.index.per_node, key=lambda each: each.id):
            if workload.id not in self.cluster.barred:
                with suppress(RefusedError, QuantityError):
                    samples.append(PodFactory(workload, self.cluster.catalog).sample())
        return samples

    def _near_volumes(self, pod: Pod, pool: Pool, options: Mask) -> Mask:
        if pool not in self._empty_states:
            state = self.state.with_nodes(pool.table)
            self._empty_states[pool] = state
        state, framework = self._empty_states[pool], self.scheduler.framework(pod)
        if framework:
            for failure in framework.failures(pod, state):
                if failure.plugin in _VOLUME_PLUGINS or failure.ends_attempt:
                    options = options & ~failure.nodes
        return options

    def _too_small(self, pod: Pod, pool: Pool, options: Mask) -> Obstacle:
        requests = requests_of(pod)
        most = {name: max(0, int(self._room(pool, name)[options].max())) for name in requests}
        room = {name: most[name] for name, amount in requests.items() if amount > most[name]}
        lacks = (
            f"{format_amount(name, requests[name])} {name} (at most {format_amount(name, amount)})"
            for name, amount in room.items()
        )
        last = pool.offers[np.flatnonzero(options)[-1]]
        wanted = listed(lacks) or "all of its requests at once"
        text = f"has no node with room for {wanted}, assuming {last.origin}"
        unknown = bool(room) and room.keys() <= pool.guessed_resources
        guessed = unknown or bool(pool.generic[options].any())
        return Obstacle(pool, Cause.SIZE, text, ("spec", "containers"), room=room, guessed=guessed)


def _unlabelled(pod: Pod, wanted: Selector, pool: Pool) -> Obstacle:
    """Names the first requirement that leaves no offer."""
    anything = pool.fitting(Selector())
    if not anything.any():
        return Obstacle(pool, Cause.LABEL, "has requirements that no known instance type meets")
    rules = wanted.requirements
    unmet = next(r for at, r in enumerate(rules, 1) if not pool.fitting(Selector(rules[:at])).any())
    text = f"has no node with {unmet}"
    if pool.fitting(Selector((unmet,))).any():
        text += " that also meets the pod's other node rules"
    elif values := pool.values(unmet.key, anything, Selector()):
        text += f", only {listed(values)}"
        ids = [each for each in pool.written.requirements if each.key == ZONE_ID]
        if ids and unmet.key == ZONE and pool.table.satisfying(unmet).any():
            text += f", as it requires {listed(map(str, ids))}"
    selects = unmet.key in pod.shape.spec.node_selector
    path = ("spec", "nodeSelector", unmet.key) if selects else REQUIRED_NODE_AFFINITY
    return Obstacle(pool, Cause.LABEL, text, path, requirement=unmet)
