"""When a disruption budget blocks a drain. Verdicts and checks share this definition."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from podgrid_engine.cluster.workload_index import UNSCALABLE_KINDS
from podgrid_engine.model.paths import value_at
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.policies import Budget, resolve_count
from podgrid_engine.model.workload import Workload
from podgrid_engine.multicluster.cluster_set import cluster_set
from podgrid_engine.simulation.budgets import (
    budget_status,
    budgets_over,
    covered_pods,
    eviction_objection,
    limit_field,
)
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.support import shortcuts
from podgrid_engine.support.text import counted, listed


class BlockedDrain(NamedTuple):
    budgets: Sequence[Budget]
    pods: Sequence[Pod]
    # A clause, as in "the disruption budget web has maxUnavailable 0, which ...".
    cause: str
    # Whether a drain among the what-ifs has been refused.
    rehearsed: bool


def blocked_drains(placement: Placement, workload: Workload) -> Iterator[BlockedDrain]:
    """One for each group of its pods that no drain can evict."""
    cluster = placement.cluster
    if workload.namespace not in cluster.catalog.budgets or workload.per_node:
        return
    clusters = cluster_set(cluster)
    covered: dict[tuple[Budget, ...], list[Pod]] = defaultdict(list)
    for _, alike in groupby(placement.placed(workload.id), attrgetter("namespace", "labels")):
        pods = [pod for pod in alike if not (pod.status.mirror or pod.status.terminating)]
        if not clusters.has_one_scheduler:
            pods = [pod for pod in pods if not clusters.chooses_cluster(pod)]
        if pods:
            covered[budgets_over(pods[0], cluster)] += pods
    covered.pop((), None)
    for budgets, pods in covered.items():
        refusal = _refused(placement, pods)
        is_lenient = _always_spares_a_pod(placement, workload, budgets, pods[0])
        if cause := refusal if is_lenient else _cause(placement, workload, budgets) or refusal:
            yield BlockedDrain(budgets, pods, cause, bool(refusal))


def _refused(placement: Placement, pods: Sequence[Pod]) -> str | None:
    """Why a rehearsed drain has left one of these pods where it was, if it has."""
    refusing = {each.document.key for each in placement.refusals}
    for pod in pods if refusing else ():
        node = placement.nodes.named(pod.node)
        if node and node.unschedulable:
            objection = eviction_objection(pod, placement.store, placement.cluster)
            if objection and objection.budget.document.key in refusing:
                return objection.reason
    return None


def _always_spares_a_pod(
    placement: Placement, workload: Workload, budgets: Sequence[Budget], pod: Pod
) -> bool:
    """Whether one maxUnavailable allows an eviction, whichever other pods it selects."""
    cluster, budget = placement.cluster, budgets[0]
    return (
        shortcuts.enabled
        and len(budgets) == 1
        and budget.min_available is None
        and resolve_count(budget.max_unavailable or 0, 1, round_up=True) > 0
        # The budget then has a replica count to go by, and no operator rewrites it.
        and workload.kind in ("Deployment", "StatefulSet")
        and bool(workload.controller.replicas)
        and pod.node in placement.nodes.position
        and pod.namespace not in cluster.index.namespaces_with_unscalable
        and not budget.document.key.name.endswith("-es-default")
        and cluster_set(cluster).has_one_scheduler
    )


def _cause(placement: Placement, workload: Workload, budgets: Sequence[Budget]) -> str | None:
    names = listed(each.document.key.name for each in budgets)
    if len(budgets) > 1:
        return f"the disruption budgets {names} select the same pods, and eviction accepts only one"
    budget = budgets[0]
    status = budget_status(budget, placement.store, placement.cluster)
    field = limit_field(budget)
    limit = value_at(budget.document.body, ("spec", field))
    if limit is None:
        return f"the disruption budget {names} sets no limit, which allows no eviction"
    if not status.expected:
        pods = covered_pods(budget, placement.store, placement.cluster)
        owners = (placement.workloads[id_] for id_ in sorted({pod.workload for pod in pods}))
        uncounted = [f"{each.kind} {each.name}" for each in owners if each.kind in UNSCALABLE_KINDS]
        return (
            f"the disruption budget {names} has {field} {limit}, "
            "but it selects pods with no replica count to take that from"
            + f": {listed(uncounted)}"
            * bool(uncounted)
        )
    replicas = max(status.expected, status.healthy, workload.controller.replicas or 0)
    if status.desired < replicas:
        return None
    return (
        f"the disruption budget {names} has {field} {limit}, "
        f"which allows no eviction from {counted(replicas, 'replica')}"
    )
