"""The two levels at which a layout is not judged at all: stuck and unknown."""

from collections.abc import Sequence

from podgrid_engine.analysis.verdicts.levels import Verdict, VerdictLevel
from podgrid_engine.model.document import ObjectKey
from podgrid_engine.model.pod import Pod, PodState, active_pods
from podgrid_engine.model.podspec import DEFAULT_SCHEDULER
from podgrid_engine.model.workload import Workload
from podgrid_engine.multicluster.cluster_set import cluster_set
from podgrid_engine.scheduler.devices.claims import needs_devices
from podgrid_engine.scheduler.devices.reports import why_devices_are_unknown
from podgrid_engine.scheduler.names import is_misspelt_default
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.simulation.summaries import cannot_start, obstacle, plain_obstacle
from podgrid_engine.simulation.unknown_nodes import why_nodes_are_unknown
from podgrid_engine.support.text import counted
from podgrid_engine.whatif.drain import StuckDrain

# These are compared with every pod of the cluster, and getting a member of an enum is slow.
_UNPLACED, _LOST = frozenset({PodState.PENDING, PodState.WAITING}), PodState.LOST


def stuck_or_unknown(placement: Placement, workload: Workload) -> Verdict | None:
    pods = placement.pods_of(workload.id)
    if refusal := _refusal(placement, workload):
        return _stuck(refusal, "refused", workload.controller.replicas or 1)
    if name := _missing_node(placement, workload):
        return _stuck(f"Its nodeName is {name}, and there is no such node", "no such node", 1)
    if (unstarted := placement.unstarted_of(workload.id)) and (why := unstarted[0].status.failure):
        return _stuck(cannot_start(unstarted), why.cause.value, len(unstarted))
    unknown = _unknown(placement, workload, pods)
    unplaced = [pod for pod in pods if pod.state in _UNPLACED]
    if unknown:
        # That podgrid finds no node for a pod then proves nothing. One that was found so counts.
        found = placement.cluster.found.pending
        seen = [pod for pod in unplaced if pod.key in found and pod.status.uid]
        verb = "is" if len(seen) == 1 else "are"
        reason = f"{counted(len(seen), 'pod')} {verb} Pending in the cluster"
        return _stuck(reason, "Pending", len(seen)) if seen else unknown
    return _unplaced(unplaced, placement) if unplaced else _lost(workload, pods)


def unknown_because(why: str, brief: str) -> Verdict:
    return Verdict(VerdictLevel.UNKNOWN, f"It cannot be judged: {why}.", brief)


def _stuck(reason: str, brief: str, pods: int) -> Verdict:
    return Verdict(VerdictLevel.STUCK, f"{reason.removesuffix('.')}.", brief, pods)


def _refusal(placement: Placement, workload: Workload) -> str:
    if why := placement.unmade.get(workload.id):
        return f"The API server refuses its pods: {why}"
    key = workload.document.key if workload.document else None
    for each in placement.refusals:
        if each.document.key == key and not isinstance(each, StuckDrain):
            return f"The API server refuses it: {each.message}"
    return ""


def _missing_node(placement: Placement, workload: Workload) -> str:
    """A node that its template names, and that the cluster is known not to have."""
    cluster, name = placement.cluster, workload.template.get("spec", {}).get("nodeName")
    if not name or name in placement.nodes.position or cluster.nodes_assumed:
        return ""
    # A pod that was found there shows that the node exists, and that the input lacks it.
    runs = any(pod.status.uid for pod in cluster.found.pods_of(workload.id).values())
    removed = ObjectKey("", "Node", "", name) in cluster.inventory.documents
    return str(name) if removed or not (runs or cluster.options.nodes) else ""


def _unknown(placement: Placement, workload: Workload, pods: Sequence[Pod]) -> Verdict | None:
    if why := why_nodes_are_unknown(placement, workload.id):
        return unknown_because(why, "nodes unknown")
    if not pods:
        return unknown_because("the input has none of its pods", "no pods")
    pod = next((each for each in pods if each.revision == workload.revision), pods[0])
    clusters = cluster_set(placement.cluster)
    if missing := clusters.missing_clusters(pod):
        why = f"its pods can run in {missing[0]}, whose nodes were not given"
        return unknown_because(why, "nodes unknown")
    if needs_devices(pod, placement.store.state.catalog):
        for each in pods:
            if why := why_devices_are_unknown(each, placement.store.state):
                return unknown_because(why, "devices unknown")
    maker = placement.cluster.catalog.platform.unseen_nodes(workload.namespace)
    if maker and any(each.state is PodState.PENDING for each in pods):
        return unknown_because(f"{maker} may start nodes for its pods", "nodes unknown")
    name = pod.shape.spec.scheduler_name or DEFAULT_SCHEDULER
    known = name in placement.store.state.catalog.profiles or is_misspelt_default(name)
    if known or clusters.chooses_cluster(pod):
        return None
    return unknown_because(f"podgrid does not model its scheduler, {name}", "other scheduler")


def _unplaced(pods: Sequence[Pod], placement: Placement) -> Verdict:
    pending = [pod for pod in pods if pod.state is PodState.PENDING]
    if not pending:
        verb = "is" if len(pods) == 1 else "are"
        reason = f"{counted(len(pods), 'pod')} {verb} held back: {obstacle(pods[0])}"
        return _stuck(reason, "held back", len(pods))
    brief, why = plain_obstacle(pending[0], placement)
    who = f"{pending[0].name} is" if len(pending) == 1 else f"{len(pending):,} pods are"
    return _stuck(f"{who} Pending: {why}", brief, len(pods))


def _lost(workload: Workload, pods: Sequence[Pod]) -> Verdict | None:
    """Pods on nodes that are down, for which the controller has made no others."""
    if not (lost := [pod for pod in pods if pod.state is _LOST]):
        return None
    short = (workload.controller.replicas or 0) - sum(pod.is_placed for pod in active_pods(pods))
    if short <= 0:
        return None
    reason = f"{lost[0].name} is on {lost[0].node}, which is down, and nothing replaces it"
    return _stuck(reason, "node is down", short)
