"""Whether a setup Job can bind a pod's volumes where the pod itself is not allowed to run."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import structs

from podgrid_engine.analysis.recreation import fresh_replicas, store_without
from podgrid_engine.model.pod import Pod, PodState
from podgrid_engine.model.workload import Workload
from podgrid_engine.multicluster.cluster_set import cluster_set
from podgrid_engine.scheduler.cycle import Scheduler
from podgrid_engine.scheduler.nodes import Mask
from podgrid_engine.scheduler.plugin import Failure, passing
from podgrid_engine.scheduler.state import ClusterState
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.workloads.controllers.cloudnative_pg import CloudNativePgController


class MisplacedVolume(NamedTuple):
    pod: Pod
    # Where its Job runs, and the rule that keeps the pod itself off that node.
    node: str
    failure: Failure


def misplaced_volume(placement: Placement, workload: Workload) -> MisplacedVolume | None:
    """A way for a pod to end up Pending, over the nodes that its Job could be given.

    Pods whose volumes exist run no Job. The others are crowded into each zone in turn, since
    that is when a rule starts to exclude nodes.
    """
    if not isinstance(workload.controller, CloudNativePgController):
        return None
    pods = fresh_replicas(placement, workload.id).pods
    if not any(pod.setup for pod in pods):
        return None
    scheduler = cluster_set(placement.cluster).scheduler()
    state = store_without(placement, workload.id).state
    zones = placement.nodes.topology(placement.zone_key).codes
    tries = (_crowded(pods, zones == zone, scheduler, state.fork()) for zone in np.unique(zones))
    return next(filter(None, tries), None)


def _crowded(
    pods: Sequence[Pod], zone: Mask, scheduler: Scheduler, state: ClusterState
) -> MisplacedVolume | None:
    """Place the pods as close together as they may be, and try each Job on the way."""
    nodes, appeal = state.nodes, zone.astype(np.int64)
    for pod in pods:
        state.storage.create_claims(pod)
        attempt = scheduler.attempt(pod, state)
        if not attempt.feasible.any():
            return None
        for_job = scheduler.attempt(pod.as_scheduled, state).feasible if pod.setup else nodes.none
        untried = for_job & ~attempt.feasible
        while untried.any():
            position = int(untried.argmax())
            trial, name = state.fork(), nodes.names[position]
            trial.storage.reserve(pod.setup_job_on(name), trial)
            bound = scheduler.attempt(pod, trial)
            if not bound.feasible.any():
                failure = next(each for each in attempt.failures if each.nodes[position])
                return MisplacedVolume(pod, name, failure)
            # A Job on any node that reaches these volumes would fare the same.
            reach = passing((e.nodes for e in bound.failures if e.plugin == "VolumeBinding"), nodes)
            untried = untried & ~reach
            untried[position] = False
        position = int(np.where(attempt.feasible, appeal, -1).argmax())
        appeal[position] += 2
        state.reserve(structs.replace(pod, node=nodes.names[position], state=PodState.PLACED))
    return None
