import re
from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from podgrid_engine.findings.check import SYMPTOM, Check, Topic
from podgrid_engine.findings.context import CheckContext, anchor
from podgrid_engine.findings.evidence.pending import stuck_of, unplaced_by_workload
from podgrid_engine.findings.finding import PENDING, Finding, Severity, Suggestions
from podgrid_engine.findings.fixes.capacity import raising_quotas
from podgrid_engine.findings.fixes.suggesting import scaling
from podgrid_engine.model.workload import Workload
from podgrid_engine.support.text import counted
from podgrid_engine.whatif.proof import Intent

_QUOTA = re.compile(r"exceeded quota \S+")


class PodsNotCreated(Check):
    """A controller cannot create some of its pods, although none of them is Pending.

    A quota is used up, or an earlier replica is not ready. The scheduler never sees these pods, so
    there is no FailedScheduling event to find.

    To fix it, raise the quota, ask for less, or mend the earlier replica.

    ```yaml
    replicas: 3   # in a namespace whose ResourceQuota has pods: "1"
    ```
    """

    id = "pods-not-created"
    topic = Topic.REFUSALS
    depth = SYMPTOM

    def check(self, context: CheckContext) -> Iterator[Finding]:
        for workload in context.workloads:
            waiting = unplaced_by_workload(context).get(workload.id, ())
            why = waiting[0].message if waiting else context.placement.unmade.get(workload.id)
            if not why or workload.id in context.cluster.barred or stuck_of(context, workload):
                continue
            subject = counted(len(waiting), "pod") if waiting else "Its pods"
            quota = _QUOTA.match(why)
            yield Finding(
                self.id,
                Severity.ERROR,
                workload.id,
                f"{subject} {'is' if len(waiting) == 1 else 'are'} not created: {why.rstrip('.')}.",
                anchor(workload),
                explains=(PENDING,),
                suggest=partial(_suggest, context, workload),
                shared_cause=quota and (workload.namespace, quota[0]),
                names_others=True,
            )


def _suggest(context: CheckContext, workload: Workload) -> Suggestions:
    yield raising_quotas(context, workload)
    fewer = scaling(context, workload, len(context.placement.placed(workload.id)))
    yield fewer and replace(fewer, intent=Intent.LOOSENS)
