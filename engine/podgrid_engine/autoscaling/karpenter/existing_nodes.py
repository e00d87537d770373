"""The nodes that exist, as Karpenter judges whether a Pending pod will fit on one."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np
from msgspec.structs import replace

from podgrid_engine.autoscaling.karpenter.pod_needs import PodNeeds, tolerates
from podgrid_engine.autoscaling.karpenter.templates import ExpectedDaemon
from podgrid_engine.autoscaling.karpenter.topology import TopologyRule
from podgrid_engine.autoscaling.karpenter.value_sets import (
    CURRENT_KEYS,
    LabelSets,
    one_of,
    suited_nodes,
    suits,
)
from podgrid_engine.autoscaling.pool_options import PoolOptions, requests_of
from podgrid_engine.cluster.pools.node_pools import INITIALIZED, POOL_LABEL, REGISTERED
from podgrid_engine.cluster.pools.pool import Pool
from podgrid_engine.model.labels import EITHER, HOSTNAME, INSTANCE_TYPE
from podgrid_engine.model.node import Node, Taint
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.selectors import Requirement, Selector
from podgrid_engine.scheduler.nodes import Mask, Numbers
from podgrid_engine.scheduler.plugin import Shortcut
from podgrid_engine.scheduler.plugins.node_unschedulable import CORDON
from podgrid_engine.scheduler.state import ClusterState
from podgrid_engine.support import shortcuts

_UNREGISTERED = "karpenter.sh/unregistered"
# A node has these only while it starts. Each is a key and an effect.
_PASSING_TAINTS = {
    ("node.kubernetes.io/not-ready", "NoSchedule"),
    ("node.kubernetes.io/not-ready", "NoExecute"),
    ("node.kubernetes.io/unreachable", "NoSchedule"),
    ("node.cloudprovider.kubernetes.io/uninitialized", "NoSchedule"),
    (_UNREGISTERED, "NoExecute"),
}
_UNINITIALIZED = Selector(
    (Requirement(POOL_LABEL, "Exists"), Requirement(INITIALIZED, "NotIn", ("true",)))
)
# Karpenter's own checks of host ports and of volume limits come to the same as these.
_SHARED_PLUGINS = ("NodePorts", "NodeVolumeLimits")


def is_starting(node: Node, pool: Pool) -> bool:
    """A node that was written by hand has neither of Karpenter's labels, and is taken as ready."""
    if node.planned or node.labels.get(INITIALIZED) == "true":
        return False
    startup = {(each.key, each.effect) for each in pool.startup_taints}
    return REGISTERED in node.labels or any(
        each.key == _UNREGISTERED or (each.key, each.effect) in startup for each in node.taints
    )


def _lasting_taints(node: Node, pool: Pool) -> tuple[Taint, ...]:
    """The taints that a starting node will keep."""
    startup = {(each.key, each.effect) for each in pool.startup_taints}
    return tuple(
        each
        for each in node.taints
        if (each.key, each.effect) not in startup | _PASSING_TAINTS
        and not each.key.startswith("readiness.k8s.io/")
    )


class ExistingNodes:
    """Nodes are known by their positions. Those that are ready are tried before those starting."""

    def __init__(
        self,
        pool_options: PoolOptions,
        state: ClusterState,
        daemons: Sequence[ExpectedDaemon],
        leaving: Mask,
    ) -> None:
        self._pool_options, self._daemons, self._leaving = pool_options, daemons, leaving
        self._state = state.fork()
        self.nodes = nodes = self._state.nodes
        self._labels: dict[int, LabelSets] = {}
        # Pods have given these a rule on a label that they lack, which later pods may narrow.
        self._amended = nodes.none.copy()
        self._tolerated: dict[PodNeeds, Mask] = {}
        # What is to be added to the free room, by resource: less for DaemonSets, more for devices.
        self._corrections: dict[str, Numbers] = {}
        self._corrected: set[int] = set()

        self.starting = nodes.none.copy()
        self._lasting_taints: dict[int, tuple[Taint, ...]] = {}
        pools = {pool.name: pool for pool in pool_options.cluster.pools}
        for position in np.flatnonzero(nodes.selected_by(_UNINITIALIZED)).tolist():
            node = nodes[position]
            pool = pools.get(node.labels[POOL_LABEL])
            if pool and is_starting(node, pool):
                self.starting[position] = True
                self._lasting_taints[position] = _lasting_taints(node, pool)
                self._expect_devices(position, pool)

    def labels(self, position: int) -> LabelSets:
        if position not in self._labels:
            node = self.nodes[position]
            written = {HOSTNAME: node.name, **node.labels}
            renamed = {CURRENT_KEYS.get(key, key): value for key, value in written.items()}
            labels = (renamed | written).items()
            self._labels[position] = {key: one_of(value.split(EITHER)) for key, value in labels}
        return self._labels[position]

    def taints(self, position: int) -> Sequence[Taint]:
        node = self.nodes[position]
        return (*self._lasting_taints.get(position, node.taints), *[CORDON] * node.unschedulable)

    def candidates(
        self, pod: Pod, needs: PodNeeds, rules: Sequence[TopologyRule], volumes: Sequence[LabelSets]
    ) -> Iterator[int]:
        """The nodes with room and no taint against the pod, less most that fail its rules."""
        requests, fits = requests_of(pod), self._tolerating(needs)
        for name, amount in requests.items():
            fits = fits & (self._free(name) >= amount)
        if not fits.any():
            return
        likely = suited_nodes(self.nodes, needs.labels)
        for rule in rules:
            allowed = rule.allowed_nodes(self.nodes)
            if CURRENT_KEYS.get(rule.key, rule.key) in needs.labels:
                # The pod's own NotIn gives a node the label that it lacks, and so a domain.
                allowed = allowed | ~self.nodes.topology(rule.key).present
            likely = likely & allowed
        if shortcuts.enabled:
            likely = likely & reduce(np.logical_or, map(self._may_suit, volumes))
        fits = fits & (likely | self._amended)
        if fits.any():
            fits = fits & ~self._refused_by_plugins(pod)
        for among in (fits & ~self.starting, fits & self.starting):
            for position in map(int, np.flatnonzero(among)):
                if self._has_room(position, requests):
                    yield position

    def _may_suit(self, wanted: LabelSets) -> Mask:
        """A pod's own rules can give a node a label that it lacks, but can change none."""
        nodes, mask = self.nodes, self.nodes.all
        for key, values in wanted.items():
            mask = mask & (suited_nodes(nodes, {key: values}) | ~nodes.topology(key).present)
        return mask

    def add(self, pod: Pod, position: int, labels: LabelSets) -> None:
        self._amended[position] |= len(labels) > len(self.labels(position))
        self._labels[position] = labels
        self._state.add(replace(pod, node=self.nodes[position].name))

    def _tolerating(self, needs: PodNeeds) -> Mask:
        if needs not in self._tolerated:
            nodes, tolerations = self.nodes, needs.tolerations
            mask = nodes.all.copy() if tolerates(tolerations, [CORDON]) else ~nodes.unschedulable
            for _, tainted in nodes.untolerated(tolerations):
                mask &= ~tainted
            for position in self._lasting_taints:
                mask[position] = tolerates(tolerations, self.taints(position))
            self._tolerated[needs] = mask & ~self._leaving
        return self._tolerated[needs]

    def _refused_by_plugins(self, pod: Pod) -> Mask:
        """A plugin that Karpenter does not know is asked too, so that no pod waits in vain."""
        refused, framework = self.nodes.none, self._pool_options.scheduler.framework(pod)
        unknown = framework.forbidding(Shortcut.PACKING, pod) if framework else ()
        if framework and (unknown or pod.claims or pod.shape.host_ports):
            for each in framework.failures(pod, self._state):
                if each.plugin in _SHARED_PLUGINS or each.plugin in unknown:
                    refused = refused | each.nodes
        return refused

    def _free(self, resource: str) -> Numbers:
        free = self._state.free(resource)
        return free + self._corrections[resource] if resource in self._corrections else free

    def _correct(self, resource: str, position: int, amount: int) -> None:
        if resource not in self._corrections:
            self._corrections[resource] = np.zeros(len(self.nodes), dtype=np.int64)
        self._corrections[resource][position] += amount

    def _has_room(self, position: int, requests: Counter[str]) -> bool:
        """A node that is overcommitted in any resource takes no pod at all."""
        if position not in self._corrected:
            self._corrected.add(position)
            self._expect_daemons(position)
        allocatable = self.nodes[position].allocatable
        for name in {*allocatable, *requests}:
            free = allocatable.get(name, 0) - int(self._state.used(name)[position])
            if name in self._corrections:
                free += int(self._corrections[name][position])
            if free < requests[name]:
                return False
        return True

    def _expect_daemons(self, position: int) -> None:
        """Keep room for the DaemonSet pods that the node should have beyond those that it has."""
        missing: Counter[str] = Counter()
        labels, taints = self.labels(position), self.taints(position)
        for daemon in self._daemons:
            if tolerates(daemon.tolerations, taints) and suits(labels, daemon.alternatives[0]):
                missing += requests_of(daemon.pod)
        workloads = self._pool_options.cluster.workloads
        for pod in self._state.pods_on[position] if missing else ():
            if pod.workload in workloads and workloads[pod.workload].kind == "DaemonSet":
                missing -= requests_of(pod)
        for name, amount in missing.items():
            self._correct(name, position, -amount)

    def _expect_devices(self, position: int, pool: Pool) -> None:
        """A starting node may not report its devices yet, so its instance type speaks for it."""
        node = self.nodes[position]
        same_type = Selector.of({INSTANCE_TYPE: node.labels.get(INSTANCE_TYPE, "")})
        for model in pool.table.where(pool.table.selected_by(same_type))[:1]:
            for name, amount in model.allocatable.items():
                if not node.allocatable.get(name):
                    self._correct(name, position, amount)
