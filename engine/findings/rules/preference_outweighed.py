from collections.abc import Iterator
from functools import partial

import numpy as np
from msgspec import structs

from podgrid.engine.findings.constraints import Constraint, constraints_of
from podgrid.engine.findings.finding import Finding, Severity, Suggestions
from podgrid.engine.findings.rule import OBSTACLE, FindingRule
from podgrid.engine.findings.scene import Scene, written
from podgrid.engine.findings.suggesting import flipping
from podgrid.engine.findings.usable import positions_of
from podgrid.engine.model.paths import FieldPath
from podgrid.engine.model.pod import Pod, PodState
from podgrid.engine.model.podspec import NODE_PREFERENCES
from podgrid.engine.model.workload import Workload
from podgrid.engine.rehearsal.clusters.presence import election_of
from podgrid.engine.scheduler.nodes import Mask
from podgrid.engine.text import listed

_SCORES = {
    "NodeResourcesFit": "the least-allocated score",
    "NodeResourcesBalancedAllocation": "the balanced-allocation score",
    "PodTopologySpread": "spreading",
    "InterPodAffinity": "pod affinity",
    "NodeAffinity": "node affinity",
    "TaintToleration": "a PreferNoSchedule taint",
    "ImageLocality": "an image that is already pulled",
}


class PreferenceOutweighed(FindingRule):
    """Pods go against a preference although a node that satisfies it has room.

    Each plugin's score is scaled to 100 before the scores are added, so a lone preference counts
    the same at any weight, and the other scores together can beat it.
    """

    id = "preference-outweighed"
    depth = OBSTACLE

    def check(self, scene: Scene) -> Iterator[Finding]:
        if scene.cluster.nodes_assumed:
            return
        for workload in scene.workloads:
            if "affinity" not in workload.template.get("spec", {}) or workload.per_node:
                continue
            # Scores are never compared across clusters.
            if election_of(workload, scene.cluster.catalog):
                continue
            # Why a running pod is where it is cannot be known.
            pods = [p for p in scene.placement.placed(workload.id) if p.state is PodState.PLACED]
            if pods := [pod for pod in pods if pod.node in scene.nodes.position]:
                yield from self._for_nodes(scene, workload, pods)
                for each in constraints_of(scene, workload):
                    yield from self._for_distance(each, pods)

    def _for_nodes(self, scene: Scene, workload: Workload, pods: list[Pod]) -> Iterator[Finding]:
        preferences = pods[-1].shape.node_preferences
        if not preferences:
            return
        index = max(range(len(preferences)), key=lambda at: preferences[at].weight)
        path, term = (*NODE_PREFERENCES, index), preferences[index].preference
        weights = sum(
            each.weight * scene.nodes.matching_term(each.preference) for each in preferences
        )
        preferred = scene.nodes.matching_term(term)
        # A node that satisfies other preferences instead is the author's own trade.
        short = np.less(weights, preferences[index].weight)[positions_of(scene.nodes, pods)]
        strays = [pod for pod, missed in zip(pods, short, strict=True) if missed]
        if not strays or not written(workload, path):
            return
        if rivals := _rivals(scene, strays[-1], preferred):
            # So is a spread or an anti-affinity beside the preference.
            traded = any(not each.attracts for each in constraints_of(scene, workload))
            yield Finding(
                self.id,
                Severity.NOTE if traded else Severity.WARNING,
                workload.id,
                f"{len(strays):,} of {len(pods):,} pods would miss the preferred node affinity for "
                f"{term}, although {rivals}, whatever its weight.",
                written(workload, path),
                subject=str(term),
                suggest=partial(_required, scene, workload, path),
            )

    def _for_distance(self, constraint: Constraint, pods: list[Pod]) -> Iterator[Finding]:
        scene, location = constraint.scene, constraint.location("topologyKey")
        if constraint.required or constraint.attracts or constraint.is_spread or not location:
            return
        if len(pods) < 2 or list(scene.owners(constraint.selection)) != [constraint.workload.id]:
            return
        topology = scene.nodes.topology(constraint.key)
        near = topology.pooled(scene.state.census.counts(constraint.selection))
        crowded = [pod for pod in pods if near[scene.nodes.position[pod.node or ""]] > 1]
        if crowded and (rivals := _rivals(scene, crowded[-1], topology.present & (near == 0))):
            yield Finding(
                self.id,
                Severity.WARNING,
                constraint.workload.id,
                f"{len(crowded):,} replicas would share a {constraint.domain_noun} in spite of the "
                f"{constraint.title}, although {rivals}.",
                location,
                subject=constraint.subject,
                explains=constraint.crowding,
                suggest=lambda: [constraint.hardened()],
            )


def _rivals(scene: Scene, pod: Pod, preferred: Mask) -> str:
    """Which preferred node has room for the pod, and which scores beat it. Empty if none do."""
    state, newcomer = scene.state, structs.replace(pod, node=None)
    framework, actual = scene.scheduler.framework(pod), scene.nodes.position[pod.node or ""]
    state.remove(pod)
    try:
        feasible = scene.scheduler.attempt(newcomer, state).feasible
        if not framework or not feasible[actual] or not (feasible & preferred).any():
            return ""
        positions = np.flatnonzero(feasible)
        scores = framework.score(newcomer, state, positions)
    finally:
        state.add(pod)
    totals = np.sum(list(scores.values()), axis=0)
    best = int(np.where(preferred[positions], totals, -1).argmax())
    chosen = int(np.searchsorted(positions, actual))
    leads = {name: int(each[chosen] - each[best]) for name, each in scores.items()}
    ahead = sorted((name for name in leads if leads[name] > 0), key=lambda name: -leads[name])
    own = {"PodTopologySpread": "spreading" if pod.shape.spreads else "default spreading"}
    names = listed(own.get(name) or _SCORES.get(name, name) for name in ahead)
    room = f"{scene.nodes[int(positions[best])].name} has room"
    return f"{room}: {names} {'outweighs' if len(ahead) == 1 else 'outweigh'} it" if ahead else ""


def _required(scene: Scene, workload: Workload, path: FieldPath) -> Suggestions:
    price = "no other node can stand in"
    yield flipping(scene, workload, "Make the node affinity required", path, price=price)
