from collections.abc import Iterator
from functools import partial

from podgrid_engine.cluster.pod_store import DELETED
from podgrid_engine.findings.check import Check, Topic
from podgrid_engine.findings.context import CheckContext, anchor
from podgrid_engine.findings.evidence.constraints import Constraint, constraints_of
from podgrid_engine.findings.finding import Finding, Severity, Suggestions
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.workload import Workload
from podgrid_engine.multicluster.names import unqualified
from podgrid_engine.scheduler.plugins.pod_topology_spread import SpreadCounts
from podgrid_engine.simulation.old_templates import has_replica_sets
from podgrid_engine.simulation.summaries import broken_spreads
from podgrid_engine.support.memo import memo
from podgrid_engine.support.text import counted
from podgrid_engine.whatif.proof import Intent, Suggestion
from podgrid_engine.whatif.rollout import Restart


class ScaleDownSkew(Check):
    """Scaling down leaves the replicas less evenly spread than maxSkew allows.

    Only the scheduler reads a spread constraint. A ReplicaSet deletes first the pods that share a
    node, and a StatefulSet those with the highest ordinals, whatever their zones. It is a warning
    if a required spread is broken, or if a preferred one is and a zone is left empty.

    The fix is to place the pods again with a restart. The descheduler can do that after each
    scale-down.

    ```yaml
    replicas: 6   # from 9, where one zone has its three pods on a single node
    ```
    """

    id = "scale-down-skew"
    topic = Topic.ROLLOUTS_AND_DRAINS
    proves_from_scratch = False

    def check(self, context: CheckContext) -> Iterator[Finding]:
        trimmed = _trimmed(context)
        for workload in context.workloads if trimmed else ():
            pods = context.placement.placed(workload.id) if workload.id in trimmed else []
            if not pods or workload.per_node:
                continue
            gone = [pod for pod in trimmed[workload.id] if pod.revision == pods[0].revision]
            broken = broken_spreads(pods[0], context.state) if gone else {}
            for spread in constraints_of(context, workload) if broken else ():
                if spread.path in broken and spread.separates:
                    yield from self._finding(spread, broken[spread.path], gone)

    def _finding(self, spread: Constraint, now: SpreadCounts, gone: list[Pod]) -> Iterator[Finding]:
        context, workload, counts = spread.context, spread.workload, now.counts
        nodes = filter(None, (context.nodes.named(pod.node) for pod in gone))
        lost = {node.labels.get(spread.key) for node in nodes}
        # A domain that had few pods already is not the scale-down's doing.
        emptiest = min(filter(lost.__contains__, counts), key=counts.__getitem__, default=None)
        fullest = max(counts, key=counts.__getitem__)
        if emptiest is None or counts[fullest] - counts[emptiest] <= now.spread.max_skew:
            return
        if not spread.required and (counts[emptiest] or spread.key != context.placement.zone_key):
            return
        first = "the pods that share a node" if has_replica_sets(workload) else "the last pods"
        yield Finding(
            self.id,
            Severity.WARNING,
            workload.id,
            f"Scaling down leaves {counted(counts[emptiest], 'pod')} in {emptiest} and "
            f"{counts[fullest]:,} in {fullest}, though the {spread.title} allows a difference of "
            f"{now.spread.max_skew}: a scale-down ignores the spread, and first deletes {first}.",
            workload.replicas_at or anchor(workload, spread.path),
            subject=spread.subject,
            explains=spread.crowding,
            suggest=partial(_suggest, workload),
        )


@memo
def _trimmed(context: CheckContext) -> dict[str, list[Pod]]:
    """By workload id, the pods that were deleted because it had too many."""
    placement, pods = context.placement, dict[str, list[Pod]]()
    for event in placement.events if placement.end.reconciler.trimming else ():
        if event.what is DELETED and event.note == "surplus" and event.pod:
            pods.setdefault(event.pod.workload, []).append(event.pod)
    return pods


def _suggest(workload: Workload) -> Suggestions:
    title = f"Restart {workload.title} after scaling down"
    target = f"-n {unqualified(workload.namespace)} {workload.kind.lower()}/{workload.name}"
    built_in = workload.kind in ("Deployment", "StatefulSet")
    yield Suggestion(
        title,
        (Restart(workload.id),),
        price="every pod is replaced",
        command=f"kubectl rollout restart {target}" if built_in else "",
        namespace=workload.namespace,
        intent=Intent.REPAIRS,
    )
