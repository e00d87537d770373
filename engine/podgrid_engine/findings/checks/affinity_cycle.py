from collections import deque
from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from podgrid_engine.findings.check import CAUSE, Check, Topic
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.findings.evidence.constraints import Constraint
from podgrid_engine.findings.evidence.pending import PendingWorkload, pending_workloads, stuck_of
from podgrid_engine.findings.finding import Finding, Suggestions
from podgrid_engine.support.text import listed


class AffinityCycle(Check):
    """Workloads require each other's pods to be there first, so none of them gets a node.

    A required pod affinity holds only where a matching pod is already placed. The scheduler makes
    an exception for a pod that matches its own term, but not for a circle of several workloads.

    To fix it, make one of the terms a preference. The other terms still keep the pods together.

    ```yaml
    # In front, while cache has the same term for app: front
    podAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: cache}}}
    ```
    """

    id = "affinity-cycle"
    topic = Topic.PENDING_PODS
    depth = CAUSE + 2

    def check(self, context: CheckContext) -> Iterator[Finding]:
        for stuck in pending_workloads(context):
            if cycle := _cycle_through(stuck):
                names = listed(each.workload.title for each in cycle)
                cause = (
                    f"{names} each have a required pod affinity to another of them, so none can "
                    "be placed first"
                )
                finding = stuck.finding(self.id, cause, cycle[0].path, partial(_suggest, cycle))
                yield replace(finding, shared_cause=frozenset(each.workload.id for each in cycle))


def _cycle_through(start: PendingWorkload) -> list[Constraint]:
    """The shortest chain of terms that leads back to the workload, if there is one."""
    seen: set[str] = set()
    queue: deque[tuple[PendingWorkload, list[Constraint]]] = deque([(start, [])])
    while queue:
        stuck, chain = queue.popleft()
        for term, partner in _awaited(stuck):
            if partner.workload.id == start.workload.id:
                return [*chain, term]
            if partner.workload.id not in seen:
                seen.add(partner.workload.id)
                queue.append((partner, [*chain, term]))
    return []


def _awaited(stuck: PendingWorkload) -> Iterator[tuple[Constraint, PendingWorkload]]:
    """Its terms that no placed pod matches, each with a Pending workload that would."""
    context = stuck.context
    for term in stuck.constraints:
        if not term.attracts or term.selects_itself:
            continue
        if not any(pod.node for pod in context.selected(term.selection)):
            for id_ in context.owners(term.selection):
                workload = context.cluster.workloads.get(id_)
                if partner := workload and stuck_of(context, workload):
                    yield term, partner


def _suggest(cycle: list[Constraint]) -> Suggestions:
    yield cycle[0].relaxed()
