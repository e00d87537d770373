from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from podgrid_engine.findings.check import MISTAKE, Check, Topic
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.findings.evidence.pending import pending_workloads
from podgrid_engine.findings.finding import Finding, Suggestions
from podgrid_engine.model.pod import Pod, PodState
from podgrid_engine.model.workload import Workload
from podgrid_engine.multicluster.names import unqualified
from podgrid_engine.simulation.old_templates import partition_of
from podgrid_engine.simulation.summaries import names, obstacle, old_pods
from podgrid_engine.whatif.pods import DeletePods
from podgrid_engine.whatif.proof import Intent, Suggestion
from podgrid_engine.workloads.controllers.stateful_set import keeps_names


class PendingPodNotReplaced(Check):
    """The template has been mended, but a Pending pod of the old one stays.

    A StatefulSet replaces no pod while it waits for one to be ready, so a pod that fits nowhere
    holds up the very change that would cure it. With `OnDelete`, it replaces none at all.

    The fix is to delete the Pending pod. Its successor is made from the new template.

    ```yaml
    resources:
      requests: {memory: 1Gi}   # but the Pending pod db-0 still asks for 64Gi
    ```
    """

    id = "pending-pod-not-replaced"
    topic = Topic.ROLLOUTS_AND_DRAINS
    # Whatever was wrong with the old template is no longer in the manifest.
    depth = MISTAKE + 5

    def check(self, context: CheckContext) -> Iterator[Finding]:
        for stuck in pending_workloads(context):
            workload = stuck.workload
            if stuck.pod.revision != workload.revision and (pods := _outdated(context, workload)):
                has, it = ("have", "them") if pods[1:] else ("has", "it")
                cause = (
                    f"{names(pods)} still {has} the old template ({obstacle(pods[0])}). The new "
                    f"one would fit, but the {workload.kind} does not replace a Pending pod until "
                    f"you delete {it}"
                )
                yield stuck.finding(self.id, cause, suggest=partial(_suggest, pods))


def _outdated(context: CheckContext, workload: Workload) -> list[Pod]:
    """Its Pending pods that would get a node if they were made again."""
    model = context.sample(workload)
    if not (model and workload.document and keeps_names(workload)):
        return []

    def fits(pod: Pod) -> bool:
        return context.scheduler.attempt(pod, context.state).node is not None

    return [
        pod
        for pod in old_pods(workload, context.placement)
        if pod.state is PodState.PENDING
        and pod.ordinal >= partition_of(workload)
        and workload.controller.recreates
        and fits(replace(pod, shape=model.shape, labels=model.labels))
    ]


def _suggest(pods: list[Pod]) -> Suggestions:
    title = f"Delete {names(pods)}"
    command = f"kubectl delete pod -n {unqualified(pods[0].namespace)} "
    command += " ".join(pod.name for pod in pods)
    steps = (DeletePods(title, tuple(pods)),)
    yield Suggestion(
        title, steps, command=command, namespace=pods[0].namespace, intent=Intent.REPAIRS
    )
