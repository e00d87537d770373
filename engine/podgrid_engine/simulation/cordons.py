"""Which cordons keep a pod Pending.

The scheduler's message cannot tell. It counts a cordoned node as unschedulable and looks no
further, so all its other reasons are about nodes that the pod may never have had a use for.
"""

from collections.abc import Sequence
from typing import NamedTuple

from podgrid_engine.model.labels import HOSTNAME, UNSCHEDULABLE_TAINT
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.podspec import Toleration
from podgrid_engine.model.selectors import Requirement
from podgrid_engine.multicluster.cluster_set import cluster_set
from podgrid_engine.scheduler.nodes import Mask, NodeTable
from podgrid_engine.scheduler.plugin import Failure, passing
from podgrid_engine.simulation.placement import Placement

_CORDON = Toleration(UNSCHEDULABLE_TAINT, "Exists")
# A cordon is also a taint, so both of these plugins refuse a cordoned node.
_HEED_A_CORDON = ("NodeUnschedulable", "TaintToleration")
# The plugins that tie a pod to the places where its volumes are, or can be made.
VOLUME_PLUGINS = ("VolumeBinding", "VolumeZone")


class CordonHold(NamedTuple):
    """The cordoned nodes that would take a Pending pod, which has nowhere else to go."""

    nodes: Mask
    # Whether its volumes, and not just its node rules, keep it from the other nodes.
    by_volume: bool
    # Whether every node that it could ever use is cordoned. If not, the others are only taken.
    is_total: bool


def suitable_but_for_cordons(nodes: NodeTable, pod: Pod) -> Mask:
    """The nodes whose labels and taints suit the pod, whether or not they are cordoned."""
    return nodes.wanted_by(pod.shape) & nodes.tolerated_by((*pod.shape.spec.tolerations, _CORDON))


def cordon_hold(
    placement: Placement, pod: Pod, failures: Sequence[Failure] | None = None
) -> CordonHold | None:
    """None for a pod that is free to use other nodes. Give the pod's `failures` if they are known.

    Any full cluster would have room on a drained node, and that explains nothing.
    """
    nodes = placement.nodes
    if not (cordoned := nodes.unschedulable).any():
        return None
    suitable = suitable_but_for_cordons(nodes, pod)
    if not (suitable & cordoned).any() or (not pod.claims and (suitable & ~cordoned).any()):
        return None
    if failures is None:
        scheduler = cluster_set(placement.cluster).scheduler()
        failures = scheduler.attempt(pod, placement.store.state.fork()).failures
    if not any(each.plugin == "NodeUnschedulable" for each in failures):
        return None
    usable = suitable & passing((e.nodes for e in failures if e.plugin in VOLUME_PLUGINS), nodes)
    others = (each.nodes for each in failures if each.plugin not in _HEED_A_CORDON)
    waiting = usable & cordoned & passing(others, nodes)
    by_volume, is_total = bool((suitable & ~usable).any()), not (usable & ~cordoned).any()
    if waiting.any() and (by_volume or is_total):
        return CordonHold(waiting, by_volume, is_total)
    return None


def being_emptied(placement: Placement) -> Mask:
    """The nodes of each zone or group that a what-if drained, for as long as it has a cordon.

    No fix may add a node there, since that would undo what the user is trying.
    """
    nodes = placement.nodes
    mask = nodes.none
    for key, value in placement.end.drained_domains:
        members = nodes.satisfying(Requirement(key, "In", (value,)))
        if key != HOSTNAME and (members & nodes.unschedulable).any():
            mask = mask | members
    return mask
