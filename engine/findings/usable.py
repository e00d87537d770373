"""Which zones or other domains a pod can use, and what keeps it out of the rest."""

from collections.abc import Sequence

import numpy as np

from podgrid.engine.findings.scene import Scene
from podgrid.engine.model.node import Taint
from podgrid.engine.model.pod import Pod
from podgrid.engine.scheduler.nodes import Mask, NodeTable, Positions


def domains_in(nodes: NodeTable, key: str, mask: Mask) -> Positions:
    """The codes of the values that a label has on these nodes."""
    topology = nodes.topology(key)
    return np.flatnonzero(topology.totals(mask.astype(np.int64))[:-1])


def reachable_domains(scene: Scene, pod: Pod, key: str) -> Positions:
    return domains_in(scene.nodes, key, scene.reach(pod))


def domain_names(nodes: NodeTable, key: str, codes: Positions) -> list[str]:
    values = nodes.topology(key).values
    return [values[code] for code in codes.tolist()]


def positions_of(nodes: NodeTable, pods: Sequence[Pod]) -> Positions:
    """Pods on nodes that the input lacks are left out."""
    position = nodes.position
    return np.array([position[pod.node] for pod in pods if pod.node in position], dtype=np.intp)


def reserving_taints(nodes: NodeTable, pod: Pod) -> list[tuple[Taint, Mask]]:
    """Those that keep the pod out and tell of no node's condition, each with its nodes."""
    return [
        (taint, tainted)
        for taint, tainted in nodes.untolerated(pod.shape.spec.tolerations)
        if taint.repels and not taint.reports_condition
    ]
