"""Runs of one workload that is created anew, each made with the scheduler alone.

Such runs differ only in the order of the pods, their luck and where the scan of the nodes starts.
Drawing these as a whole run would gives the same nodes, with no controller to run and no fork.
"""

from collections.abc import Sequence

from msgspec import structs

from podgrid_engine.cluster.pod_store import CREATED, PLACED
from podgrid_engine.cluster.topology_labels import with_topology_labels
from podgrid_engine.model.chance import draw
from podgrid_engine.model.pod import Pod, PodState
from podgrid_engine.multicluster.cluster_set import cluster_set
from podgrid_engine.scheduler.batching import Batches
from podgrid_engine.scheduler.sampling import first_by_order, likely_turns, luckiest
from podgrid_engine.simulation.attempts import first_scan_start, luck_of
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.simulation.shuffle import Shuffle
from podgrid_engine.simulation.startup import start_failure
from podgrid_engine.support import shortcuts
from podgrid_engine.workloads.controllers.replica_set import ReplicaSetController
from podgrid_engine.workloads.controllers.stateful_set import StatefulSetController


class Reruns:
    def __init__(self, run: Placement, pods: Sequence[Pod], ordered: bool) -> None:
        self._cluster, self._pods, self._ordered = run.cluster, pods, ordered
        self._state = run.start.state.fork()
        self._scheduler = cluster_set(run.cluster).scheduler()
        self._batches = Batches(self._scheduler)

    @staticmethod
    def of(run: Placement, workload: str) -> "Reruns | None":
        """None unless this run only created pods and placed them, and changed no volume."""
        state, controller = run.start.state, run.workloads[workload].controller
        if not (shortcuts.enabled and cluster_set(run.cluster).has_one_scheduler):
            return None
        if type(controller) not in (ReplicaSetController, StatefulSetController):
            return None
        pods = [each.pod for each in run.events if each.pod and each.what is CREATED]
        if not pods or any(pod.workload != workload or pod.node for pod in pods):
            return None
        ordered = isinstance(controller, StatefulSetController) and controller.ordered
        count, happened = len(pods), [each.what for each in run.events]
        if happened != (
            [CREATED, PLACED] * count if ordered else [CREATED] * count + [PLACED] * count
        ):
            return None
        storage = state.storage
        claims = (storage.claims.get((p.namespace, use.name)) for p in pods for use in p.claims)
        if not all(each and each.bound and not storage.is_place_unknown(each) for each in claims):
            return None
        # A plugin that is told of every pod may keep something of it after it has gone.
        if state.follows_pods or run.stages or run.unplaced or run.unstarted or run.unmade:
            return None
        return Reruns(run, pods, ordered)

    def run(self, seed: int, by_order: bool) -> list[Pod] | None:
        """The pods on their nodes. None if one does not simply get a node and start there."""
        pods = self._pods
        if not self._ordered:
            arrival = Shuffle(draw(seed, 0)).arrival
            pods = sorted(pods, key=lambda pod: (-pod.shape.priority, arrival(pod)))
        state, nodes = self._state, self._state.nodes
        placed, start = list[Pod](), first_scan_start(pods[0], seed)
        for pod in pods:
            best = self._batches.best(pod, state, start) or self._scheduler.attempt(
                pod, state, start=start
            )
            if not len(best.tied):
                break
            if by_order:
                position = first_by_order(likely_turns(nodes, seed, start), best.found, best.tied)
            else:
                position = luckiest(nodes, best.tied, luck_of(pod, seed))
            node, labels, start = nodes[position], pod.labels, best.next_start
            if self._cluster.copies_topology_labels:
                labels = with_topology_labels(labels, node)
            bound = structs.replace(pod, node=node.name, state=PodState.PLACED, labels=labels)
            if (pod.claims or pod.shape.spec.os) and start_failure(bound, state, self._cluster):
                break
            state.add(bound)
            placed.append(bound)
        for pod in placed:
            state.remove(pod)
        return placed if len(placed) == len(pods) else None
