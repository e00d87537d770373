"""What a workload's coming rollouts would do, with a new image and nothing else changed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from msgspec import structs

from podgrid.engine.findings.constraints import constraints_of
from podgrid.engine.findings.scene import Scene, per_scene
from podgrid.engine.model.paths import FieldPath
from podgrid.engine.model.pod import Pod
from podgrid.engine.model.workload import Workload
from podgrid.engine.placement.placement import Placement
from podgrid.engine.placement.verdicts import broken_spreads
from podgrid.engine.rehearsal.clusters.presence import is_fleet
from podgrid.engine.rehearsal.rollout import restart
from podgrid.engine.scheduler.plugins.pod_topology_spread import Tally, spreads_of
from podgrid.engine.workloads.controllers.daemon import Daemon
from podgrid.engine.workloads.controllers.pool import Pool, RollingUpdate

# Each rollout breaks ties anew, so a small workload with a spread gets several in a row.
_MOST_ROLLOUTS, _PODS_OVER_ALL_ROLLOUTS = 8, 100
# A rollout's cost grows with the square of its size.
_MOST_PODS = 500


@dataclass(frozen=True)
class Mishap:
    """The first rollout that sticks, or that finishes with a spread newly broken."""

    number: int
    # Where it sticks, if it does. A placement is too large to keep for every workload.
    stuck: Placement | None
    # Empty if it sticks.
    skewed: Mapping[FieldPath, Tally]


def pace_of(workload: Workload, pods: int) -> tuple[int, int] | None:
    """Its surge and its unavailability, if old and new pods ever run side by side."""
    controller = workload.controller
    if isinstance(controller, Pool) and isinstance(controller.strategy, RollingUpdate):
        return controller.strategy.bounds(controller.replicas)
    if isinstance(controller, Daemon) and (bounds := controller.bounds(pods))[0]:
        return bounds
    return None


@per_scene
def mishap_of(scene: Scene, workload: Workload) -> Mishap | None:
    pods = list(scene.placement.world.pods_of(workload.id).values())
    pace = pace_of(workload, len(pods))
    if not (pods and pace and workload.document) or workload.id in scene.cluster.barred:
        return None
    settled = all(pod.is_placed and pod.revision == workload.revision for pod in pods)
    if not settled or workload.id in scene.placement.waiting:
        return None
    if not _could_go_wrong(scene, pods, unavailable=pace[1]):
        return None
    rounds = min(_PODS_OVER_ALL_ROLLOUTS // len(pods), _MOST_ROLLOUTS)
    rounds = max(rounds, 1) if pods[0].shape.spreads else 1
    already = broken_spreads(pods[0], scene.state)
    simulation = scene.placement.resume()
    for number in range(1, rounds + 1):
        restart(simulation, simulation.cluster.workloads[workload.id])
        revision = simulation.cluster.workloads[workload.id].revision
        pods = list(simulation.world.pods_of(workload.id).values())
        if not all(pod.is_placed and pod.revision == revision for pod in pods) or not pods:
            return Mishap(number, simulation.result(), {})
        broken = broken_spreads(pods[0], simulation.world.state)
        if skewed := {path: each for path, each in broken.items() if path not in already}:
            return Mishap(number, None, skewed)
    return None


def sticking_point(scene: Scene, workload: Workload) -> Placement | None:
    """Where a coming rollout stops short, if one does."""
    if constraints_of(scene, workload) and _has_room_to_spare(scene, workload):
        return None
    mishap = mishap_of(scene, workload)
    return mishap.stuck if mishap else None


def _has_room_to_spare(scene: Scene, workload: Workload) -> bool:
    """Whether every new pod has a node of its own, wherever the others go. Then nothing sticks."""
    pod, state = scene.sample(workload), scene.state
    framework = scene.scheduler.framework(pod) if pod else None
    if not (pod and framework) or pod.claims or scene.placement.world.pending:
        return False
    if pod.namespace in scene.cluster.catalog.quotas or is_fleet(scene.cluster):
        return False
    reaches_further = spreads_of(pod, state, framework.profile, required=True) or any(
        term.required and not (term.anti and scene.nodes.topology(term.topology_key).one_node_each)
        for term in pod.shape.terms
    )
    if reaches_further:
        return False
    feasible = scene.scheduler.attempt(structs.replace(pod, node=None), state).feasible
    # Two revisions run side by side, and a pod closes no node but its own.
    return int(feasible.sum()) > 2 * (workload.controller.replicas or len(feasible))


def _could_go_wrong(scene: Scene, pods: Sequence[Pod], unavailable: int) -> bool:
    """A pod with no rule about other pods can always take the room that an old one leaves."""
    pod, shape = pods[0], pods[0].shape
    if len(pods) <= _MOST_PODS and (shape.spreads or any(each.required for each in shape.terms)):
        return True
    if unavailable:
        return False
    if len(pods) <= _MOST_PODS and pod.namespace in scene.cluster.catalog.quotas:
        return True
    extra = structs.replace(pod, node=None)
    return scene.scheduler.attempt(extra, scene.state).node is None
