"""Nodes fall silent, and stay so until every toleration has run out. Later they may return."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.cluster.pod_store import Event, EventType
from podgrid_engine.model.labels import UNREACHABLE_TAINT, ZONE, short_key
from podgrid_engine.model.node import Node, Taint
from podgrid_engine.model.pod import NOW, Pod, PodState
from podgrid_engine.model.podspec import tolerated
from podgrid_engine.scheduler.nodes import Mask, NodeTable
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.simulation.simulation import Simulation
from podgrid_engine.simulation.summaries import names, sentence, stranded
from podgrid_engine.support import shortcuts
from podgrid_engine.support.interruption import paced
from podgrid_engine.support.memo import memo
from podgrid_engine.support.text import counted, listed
from podgrid_engine.whatif.lookup import find_domain, find_node, find_zone
from podgrid_engine.whatif.taints import (
    current,
    outlasts,
    residents,
    update_nodes,
    with_taint,
    without_taint,
)
from podgrid_engine.workloads.controllers.stateful_set import StatefulSetController, keeps_names

_NO_SCHEDULE = Taint(UNREACHABLE_TAINT, effect="NoSchedule")
_NO_EXECUTE = Taint(UNREACHABLE_TAINT, effect="NoExecute")
# The node lifecycle controller's defaults.
_UNHEALTHY_ZONE_SHARE = 0.55
_LARGE_ZONE = 50
_MOST_OUTAGES_KEPT = 6

_Names = frozenset[str]


class FailNode(Struct, frozen=True):
    node: str

    @property
    def title(self) -> str:
        return f"Fail {self.node}"

    def rehearse(self, simulation: Simulation) -> str:
        return _fail(simulation, [find_node(simulation.store.state.nodes, self.node)], self.node)


class FailDomain(Struct, frozen=True):
    key: str
    value: str

    @property
    def title(self) -> str:
        return f"Fail {short_key(self.key)} {self.value}"

    def rehearse(self, simulation: Simulation) -> str:
        nodes = find_domain(simulation.store.state.nodes, self.key, self.value)
        simulation.state.dead_domains |= {(self.key, self.value)}
        return _fail(simulation, nodes, f"{short_key(self.key)} {self.value}")


class FailZone(Struct, frozen=True):
    zone: str

    @property
    def title(self) -> str:
        return f"Fail {self.zone}"

    def rehearse(self, simulation: Simulation) -> str:
        # A zone that only a pool knows has no node to lose, but none can start there either.
        is_empty = self.zone in simulation.result().empty_zones
        nodes = [] if is_empty else find_zone(simulation.store.state.nodes, self.zone)
        simulation.state.dead_domains |= {(ZONE, self.zone)}
        return _fail(simulation, nodes, self.zone)


class Recover(Struct, frozen=True):
    """Every node that a rehearsal has failed comes back."""

    @property
    def title(self) -> str:
        return "Recover"

    def rehearse(self, simulation: Simulation) -> str:
        nodes = [
            each
            for each in simulation.store.state.nodes
            if each.name in simulation.state.dead_nodes
        ]
        if not nodes:
            return "No node has failed."
        subject = listed(node.name for node in nodes)
        simulation.state.dead_nodes, simulation.state.dead_domains = frozenset(), frozenset()
        healthy = [without_taint(node, UNREACHABLE_TAINT) for node in nodes]
        update_nodes(simulation, healthy, f"Contact with {subject} is restored")
        for pod in paced(residents(simulation, nodes)):
            if pod.status.terminating:
                simulation.record(Event(EventType.DELETED, pod, "its node is back to stop it"))
            else:
                simulation.record(Event(EventType.CHANGED, _revived(pod, simulation), "back"))
        simulation.settle()
        pending = len(simulation.store.pending)
        return sentence(
            [
                f"{counted(len(nodes), 'node')} back, now with "
                f"{counted(len(residents(simulation, nodes)), 'pod')}",
                "no running pod moves back",
                f"{counted(pending, 'pod')} still Pending" if pending else "",
            ]
        )


def _revived(pod: Pod, simulation: Simulation) -> Pod:
    found = pod.status.created <= NOW and pod.name in simulation.cluster.found.pods_of(pod.workload)
    return replace(
        pod,
        state=PodState.RUNNING if found else PodState.PLACED,
        status=pod.status
        if pod.status.failure
        else replace(pod.status, ready=True, phase="Running"),
    )


def fail_nodes(
    simulation: Simulation, nodes: Sequence[Node], subject: str, only: Collection[str] | None = None
) -> list[Pod]:
    """Returns the pods that are lost. With `only`, those of other workloads are left alone."""
    state = simulation.state
    # The autoscaler runs on some node that its pools did not make, so not every node is down.
    has_others = simulation.cluster.nodes_from_pools
    outage = _silenced(simulation.store.state.nodes, list(nodes), state.dead_nodes, has_others)
    state.dead_nodes = outage.dead
    simulation.record(Event(EventType.NODES, note=f"{subject} stops answering", nodes=outage.table))
    found = paced(_pods_on(outage.failing, only, simulation), every=1000)
    lost = [pod for pod in found if pod.state is not PodState.LOST]
    for each in paced(lost):
        silent = replace(each, state=PodState.LOST, status=replace(each.status, ready=False))
        simulation.record(Event(EventType.CHANGED, silent, "lost"))
    workloads = simulation.cluster.workloads
    for listed_pod in paced(_pods_on(outage.cleared, only, simulation)):
        pod = current(simulation, listed_pod)
        if pod is None or pod.status.terminating or workloads[pod.workload].kind == "DaemonSet":
            continue
        if not outlasts(pod, _NO_EXECUTE):
            simulation.remove(pod, EventType.EVICTED, "its node is unreachable")
            simulation.run.pause()
    simulation.settle()
    return lost


def _pods_on(
    nodes: Mapping[str, Node], only: Collection[str] | None, simulation: Simulation
) -> list[Pod]:
    if only is None:
        return residents(simulation, nodes.values())
    pods = (pod for id_ in only for pod in simulation.store.pods_of(id_).values())
    return simulation.run.in_any_order(pod for pod in pods if pod.node in nodes)


def _fail(simulation: Simulation, nodes: Sequence[Node], subject: str) -> str:
    first, before = len(simulation.state.events), simulation.result()
    lost = fail_nodes(simulation, nodes, subject)
    placed = Counter(
        event.pod.workload
        for event in paced(simulation.state.events[first:], every=1000)
        if event.what is EventType.PLACED
        and event.pod
        and event.pod.is_placed
        # A standby that is restarted to become the primary replaces nothing.
        and not _is_promoted(event.pod, before)
    )
    replaced = sum(placed[workload] for workload in {pod.workload for pod in lost})
    # A DaemonSet's pod belongs to its node, so nobody expects it back.
    own = sum(simulation.cluster.workloads[pod.workload].per_node for pod in lost)
    aside = f" ({own:,} of DaemonSets)" * bool(own)
    return sentence(
        [
            f"Losing {subject} takes down {counted(len(lost), 'pod')}{aside}, and "
            f"{replaced or 'none'} {'are' if replaced > 1 else 'is'} replaced",
            stranded(before, simulation.result()),
            *_never_replaced(simulation, lost),
        ]
    )


def _is_promoted(pod: Pod, before: Placement) -> bool:
    namesake = before.store.pods_of(pod.workload).get(pod.name)
    return (
        namesake is not None and namesake.is_placed and keeps_names(before.workloads[pod.workload])
    )


class _Silence(NamedTuple):
    # The nodes with their new taints, and the names of all that are dead now.
    table: NodeTable
    dead: _Names
    # By name: the nodes that fail, and those whose pods get deleted.
    failing: Mapping[str, Node]
    cleared: Mapping[str, Node]


@memo
def _latest_outages(nodes: NodeTable) -> list[tuple[object, _Silence]]:
    return []


def _silenced(
    nodes: NodeTable, silent: list[Node], dead_before: _Names, has_others: bool
) -> _Silence:
    # Lists of the very same nodes are far quicker to compare than to hash.
    latest, cause = _latest_outages(nodes), (has_others, dead_before, silent)
    for known_cause, known in latest if shortcuts.enabled else ():
        if known_cause == cause:
            return known
    failing = {node.name: node for node in silent}
    dead = dead_before.union(failing)
    cleared = _nodes_to_clear(nodes, dead, has_others)
    tainted = {
        name: with_taint(nodes[nodes.position[name]], _NO_SCHEDULE)
        for name in paced(failing, every=200)
    }
    for node in paced(cleared, every=200):
        tainted[node.name] = with_taint(tainted.get(node.name, node), _NO_EXECUTE)
    table = nodes.updated(list(tainted.values()))
    outage = _Silence(table, dead, failing, {node.name: node for node in cleared})
    # Every workload is tried against the same few zones, but against a node of its own.
    if len(failing) > 1:
        if len(latest) >= _MOST_OUTAGES_KEPT:
            latest.clear()
        latest.append((cause, outage))
    return outage


@memo(lasting=True)
def _zone_sizes(nodes: NodeTable) -> Counter[tuple[str | None, str]]:
    return Counter((node.cluster, node.zone) for node in paced(nodes, every=500))


def _nodes_to_clear(nodes: NodeTable, dead_names: _Names, has_others: bool) -> list[Node]:
    """The dead nodes whose pods get deleted. Too many at once look like a network fault."""
    dead, sizes = nodes.where(nodes.mask_of(dead_names)), _zone_sizes(nodes)
    losses = Counter((node.cluster, node.zone) for node in paced(dead, every=500))
    # Each cluster has a node controller of its own.
    alive = {cluster for cluster, _ in (sizes if has_others else sizes - losses)}
    spared = {
        zone
        for zone, lost in losses.items()
        if 2 < lost < sizes[zone] <= _LARGE_ZONE and lost / sizes[zone] >= _UNHEALTHY_ZONE_SHARE
    }
    return [
        node for node in dead if node.cluster in alive and (node.cluster, node.zone) not in spared
    ]


@memo(lasting=True)
def zone_mask(nodes: NodeTable, zone: str) -> Mask:
    """A zone's nodes, whichever of the two zone labels they have."""
    return nodes.mask_of(node.name for node in nodes if node.zone == zone)


def always_evicts(nodes: NodeTable, dead: Mask) -> bool:
    """Whether these are one node or one whole zone, which is never taken for a network fault."""
    count = int(dead.sum())
    if not 0 < count < len(nodes):
        return False
    return count == 1 or np.array_equal(dead, zone_mask(nodes, nodes[int(dead.argmax())].zone))


def shuns_dead_nodes(pod: Pod) -> bool:
    """Whether it is deleted when its node falls silent, and is never placed on such a node."""
    return not (outlasts(pod, _NO_EXECUTE) or tolerated(_NO_SCHEDULE, pod.shape.spec.tolerations))


def why_never_replaced(pod: Pod, simulation: Simulation) -> str | None:
    """Say why a lost pod has no successor. Return None if it gets one, or is tied to its node."""
    workload = simulation.cluster.workloads[pod.workload]
    if workload.kind == "DaemonSet" or pod.status.mirror:
        return None
    controller, memory = workload.controller, simulation.state.reconciler.memories.get(workload.id)
    if isinstance(controller, StatefulSetController) and controller.has_replaced(pod, memory):
        return None
    node = simulation.store.state.nodes.named(pod.node)
    if node and _NO_EXECUTE not in node.taints:
        return "with so many nodes down, Kubernetes deletes no pod"
    if not workload.controller.recreates:
        return "it has no controller"
    if outlasts(pod, _NO_EXECUTE):
        return "it tolerates an unreachable node for ever"
    return (
        f"a {workload.kind} waits until the dead node's pod is deleted"
        if keeps_names(workload)
        else None
    )


def _never_replaced(simulation: Simulation, lost: Sequence[Pod]) -> list[str]:
    reasons: dict[str, list[Pod]] = {}
    for pod in paced(lost, every=200):
        if reason := why_never_replaced(pod, simulation):
            reasons.setdefault(reason, []).append(pod)
    return [f"nothing replaces {names(pods)} ({reason})" for reason, pods in reasons.items()]
