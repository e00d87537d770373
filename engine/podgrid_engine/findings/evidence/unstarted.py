"""Pods that have a node but cannot start there, for the checks that name the cause."""

from collections.abc import Callable, Iterator

from msgspec import Struct

from podgrid_engine.findings.context import CheckContext, anchor
from podgrid_engine.findings.evidence.pending import stuck_of
from podgrid_engine.findings.finding import PENDING, Finding, Severity, Suggestions
from podgrid_engine.model.pod import Pod, StartCause, StartFailure
from podgrid_engine.model.workload import Location, Workload
from podgrid_engine.simulation.summaries import cannot_start


class UnstartedWorkload(Struct, frozen=True):
    """A workload's pods that fail to start for one cause. The first stands for the rest."""

    context: CheckContext
    workload: Workload
    pods: list[Pod]
    failure: StartFailure

    def finding(
        self,
        rule: str,
        remark: str,
        suggest: Callable[[], Suggestions],
        location: Location | None = None,
    ) -> Finding:
        """`remark` is a sentence that follows the cause. On assumed nodes, it is only a risk."""
        assumed = self.context.cluster.nodes_assumed
        lead = "On the assumed nodes, " if assumed else ""
        return Finding(
            rule,
            Severity.WARNING if assumed else Severity.ERROR,
            self.workload.id,
            f"{lead}{cannot_start(self.pods)}. {remark}",
            location or anchor(self.workload, self.failure.path),
            # It accounts for the pods that wait behind these, but not for any that fit nowhere.
            explains=() if stuck_of(self.context, self.workload) else (PENDING,),
            suggest=suggest,
        )


def unstarted_workloads(context: CheckContext, cause: StartCause) -> Iterator[UnstartedWorkload]:
    pods: dict[str, list[Pod]] = {}
    for pod in context.placement.unstarted:
        if pod.status.failure and pod.status.failure.cause is cause:
            pods.setdefault(pod.workload, []).append(pod)
    for workload in context.workloads if pods else ():
        if (own := pods.get(workload.id)) and (failure := own[0].status.failure):
            yield UnstartedWorkload(context, workload, own, failure)
