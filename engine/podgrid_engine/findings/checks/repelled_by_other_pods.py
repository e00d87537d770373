from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from podgrid_engine.findings.check import OBSTACLE, Check, Topic
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.findings.evidence.constraints import Constraint, constraints_of
from podgrid_engine.findings.evidence.pending import (
    PendingWorkload,
    is_anti_affinity,
    pending_workloads,
)
from podgrid_engine.findings.finding import Finding, Suggestions
from podgrid_engine.findings.fixes.suggesting import setting
from podgrid_engine.model.paths import FieldPath
from podgrid_engine.scheduler.plugin import Failure


class RepelledByOtherPods(Check):
    """An anti-affinity between a pod and other workloads closes the nodes that suit it.

    A required anti-affinity works both ways: the pods in place repel a newcomer that their selector
    picks, even one with no rules of its own.

    To fix it, narrow that selector, make the rule a preference, or change the pod's labels.

    ```yaml
    labels: {app: worker, tier: batch}   # pods on every node have an anti-affinity to tier=batch
    ```
    """

    id = "repelled-by-other-pods"
    topic = Topic.PENDING_PODS
    depth = OBSTACLE + 1

    def check(self, context: CheckContext) -> Iterator[Finding]:
        for stuck in pending_workloads(context):
            otherwise = stuck.open_without(is_anti_affinity)
            own = context.nodes.mask_of(
                p.node or "" for p in context.placement.placed(stuck.workload.id)
            )
            if not stuck.failures or not otherwise.any():
                continue
            position = stuck.closest(otherwise & ~own if (otherwise & ~own).any() else otherwise)
            objections = stuck.objections(position)
            culprits = {pod.workload for each in objections for pod in each.culprits(position)}
            if stuck.workload.id in culprits:
                continue
            theirs = list(_aimed_at(stuck, sorted(culprits)))
            cause = (
                f"required anti-affinity closes every node that would otherwise do, such as "
                f"{context.nodes[position].name} ({stuck.details(position)})"
            )
            labels = _offending_labels(stuck, theirs)
            paths = [each.path for each in objections if each.path] + labels
            suggest = partial(_suggest, stuck, objections, theirs)
            yield stuck.finding(self.id, cause, next(iter(paths), ()), suggest)


def _aimed_at(stuck: PendingWorkload, culprits: list[str]) -> Iterator[Constraint]:
    context = stuck.context
    for id_ in culprits:
        for each in constraints_of(context, context.cluster.workloads[id_]):
            if each.repels and each.selection.matches(stuck.pod):
                yield each


def _offending_labels(stuck: PendingWorkload, theirs: list[Constraint]) -> list[FieldPath]:
    keys = (one.key for each in theirs for one in each.selection.selector.requirements)
    labels = stuck.workload.labels
    return [("metadata", "labels", key) for key in dict.fromkeys(keys) if key in labels]


def _suggest(
    stuck: PendingWorkload, objections: list[Failure], theirs: list[Constraint]
) -> Suggestions:
    context, workload = stuck.context, stuck.workload
    for path in _offending_labels(stuck, theirs):
        title = f"Remove the label {path[-1]}={workload.labels[str(path[-1])]} from its pods"
        price = "whatever else selects that label loses these pods"
        yield setting(context, workload, title, {path: None}, price=price)
    paths = {each.path for each in objections}
    yield from (each.relaxed() for each in stuck.constraints if each.path in paths)
    for each in theirs:
        if each.workload.kind != "Pod":
            narrowed = each.selecting_own_pods() if each.selects_itself else None
            for suggestion in filter(None, (narrowed, each.relaxed())):
                yield replace(suggestion, title=f"{suggestion.title} in {each.workload.title}")
