from collections.abc import Iterator
from functools import partial

from podgrid_engine.analysis.setup_jobs import MisplacedVolume, misplaced_volume
from podgrid_engine.findings.check import MISTAKE, Check, Topic
from podgrid_engine.findings.context import CheckContext, anchor
from podgrid_engine.findings.evidence.constraints import Constraint
from podgrid_engine.findings.evidence.pending import stuck_of
from podgrid_engine.findings.finding import Finding, Severity, Suggestions
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.workload import Workload
from podgrid_engine.workloads.controllers.cloudnative_pg import CloudNativePgController


class SetupJobMisplacesVolume(Check):
    """CloudNativePG's setup Job can bind a volume where its instance is not allowed to run.

    A Job prepares each new instance, and its node decides where the volume lies. The Job has the
    instance's rules, but not the label `cnpg.io/podRole`. A required spread that selects by that
    label does not count the Job, so it lets the Job into a zone that is too full for the instance,
    which then stays Pending.

    The fix selects the Job too. An instance that is Pending already must also lose its claims.

    ```yaml
    topologySpreadConstraints:
      - whenUnsatisfiable: DoNotSchedule
        labelSelector: {matchLabels: {cnpg.io/cluster: pg, cnpg.io/podRole: instance}}
    ```
    """

    id = "setup-job-misplaces-volume"
    topic = Topic.OPERATORS_AND_VOLUMES
    depth = MISTAKE

    def check(self, context: CheckContext) -> Iterator[Finding]:
        for workload in context.workloads:
            if not isinstance(workload.controller, CloudNativePgController):
                continue
            if found := misplaced_volume(context.placement, workload):
                yield self._foreseen(context, workload, found)

    def gain(self, finding: Finding, before: CheckContext, after: CheckContext) -> str:
        return "each volume lies where its instance can run"

    def _foreseen(
        self, context: CheckContext, workload: Workload, found: MisplacedVolume
    ) -> Finding:
        path, stuck = found.failure.path, stuck_of(context, workload)
        rules = [
            Constraint(context, workload, found.pod, each)
            for each in found.pod.shape.pod_rules
            if each.path == path
        ]
        rule = f"the {rules[0].title}" if rules else "the anti-affinity of another pod"
        suggest = partial(_suggest, rules)
        if (
            stuck
            and _has_its_volumes(context, stuck.pod)
            and stuck.open_without_rules(*rules).any()
        ):
            cause = (
                f"{rule} does not select the setup Job of {stuck.pod.name}, so the Job has bound "
                "its volume where the instance may not run"
            )
            return stuck.finding(self.id, cause, path, suggest)
        message = (
            f"{found.pod.name} can stay Pending: {rule} does not select its setup Job, so the Job "
            f"can bind the volume on {found.node}, where the instance may not run."
        )
        location = anchor(workload, path)
        return Finding(self.id, Severity.WARNING, workload.id, message, location, suggest=suggest)


def _has_its_volumes(context: CheckContext, pod: Pod) -> bool:
    """Whether a Job that podgrid placed has bound them."""
    claims = context.state.storage.claims_of(pod)
    return pod.setup is None and any(claim.implied and claim.bound for _, claim in claims)


def _suggest(rules: list[Constraint]) -> Suggestions:
    for rule in rules:
        yield rule.selecting_own_pods()
        yield rule.relaxed()
