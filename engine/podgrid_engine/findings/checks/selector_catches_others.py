from collections.abc import Hashable, Iterator
from functools import partial

from msgspec.structs import replace

from podgrid_engine.findings.check import MISTAKE, Check, Topic
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.findings.evidence.constraints import Constraint, all_constraints, constraints_of
from podgrid_engine.findings.evidence.domains import reachable_domains
from podgrid_engine.findings.evidence.pending import is_anti_affinity, stuck_of
from podgrid_engine.findings.finding import Finding, Severity, Suggestions
from podgrid_engine.model.selectors import Selector
from podgrid_engine.scheduler.queries import PodSelection
from podgrid_engine.support.memo import memo
from podgrid_engine.support.text import listed


class SelectorCatchesOthers(Check):
    """A rule for a workload's own replicas also picks the pods of other workloads.

    A spread constraint then evens out the sum, not the replicas, and an anti-affinity competes for
    nodes with pods that it was never about. Workloads that all carry the same rule, or that the
    selector lists by name, are taken to be meant. It is an error if the other pods keep a replica
    Pending.

    To fix it, select a label that only this workload's pods have.

    ```yaml
    labelSelector:
      matchLabels: {part-of: shop}   # so is the database
    ```
    """

    id = "selector-catches-others"
    topic = Topic.POD_SELECTORS
    depth = MISTAKE - 1

    def check(self, context: CheckContext) -> Iterator[Finding]:
        for each in all_constraints(context):
            if not each.selector or not _is_for_own_replicas(each):
                continue
            caught = _bystanders(context, each.selection, each.selector)
            if caught and not _has_narrower_twin(each):
                yield self._finding(each, caught)

    def _finding(self, constraint: Constraint, caught: list[str]) -> Finding:
        context = constraint.context
        names = listed(context.cluster.workloads[id_].title for id_ in caught)
        cause = f"the selector {constraint.selector} of the {constraint.title} also picks {names}"
        location, suggest = constraint.location("labelSelector"), partial(_suggest, constraint)
        if (stuck := stuck_of(context, constraint.workload)) and _would_fit(constraint):
            finding = stuck.finding(self.id, cause, suggest=suggest)
            return replace(finding, location=location, subject=constraint.noun)
        effect = (
            "so it evens out their sum and not these replicas"
            if constraint.is_spread
            else f"so the replicas also avoid each {constraint.domain_noun} that those are in"
        )
        return Finding(
            self.id,
            Severity.WARNING if _is_risky(constraint) else Severity.NOTE,
            constraint.workload.id,
            f"T{cause[1:]}, {effect}.",
            location,
            subject=constraint.noun,
            explains=constraint.crowding if constraint.is_spread and constraint.required else (),
            suggest=suggest,
            follows_from=tuple(_shut_out(constraint, caught)),
        )


def _shut_out(constraint: Constraint, caught: list[str]) -> Iterator[Hashable]:
    """The findings about the caught pods that it keeps Pending, which offer the same fix."""
    context = constraint.context
    for id_ in caught if constraint.repels else ():
        stuck = stuck_of(context, context.cluster.workloads[id_])
        if stuck and constraint.selection.matches(stuck.pod):
            yield "repelled-by-other-pods", id_, ""


def _is_for_own_replicas(constraint: Constraint) -> bool:
    requirements = constraint.selector.requirements if constraint.selector else ()
    return (
        not constraint.attracts
        and bool(requirements)
        and all(each.operator == "In" and len(each.values) == 1 for each in requirements)
        and (constraint.workload.controller.replicas or 0) > 1
        and constraint.selects_itself
        and constraint.selection.namespaces == frozenset([constraint.pod.namespace])
        and constraint.location("labelSelector") is not None
    )


@memo
def _bystanders(context: CheckContext, selection: PodSelection, selector: Selector) -> list[str]:
    """The selected workloads that have no rule with this selector themselves."""
    owners = context.owners(selection)
    return [
        id_
        for id_ in (owners if len(owners) > 1 else ())
        if all(
            each.selector != selector
            for each in constraints_of(context, context.cluster.workloads[id_])
        )
    ]


def _has_narrower_twin(constraint: Constraint) -> bool:
    """An author who also wrote a rule for the replicas alone knows the difference."""
    context, workload = constraint.context, constraint.workload
    return any(
        not each.attracts and list(context.owners(each.selection)) == [workload.id]
        for each in constraints_of(context, workload)
    )


def _would_fit(constraint: Constraint) -> bool:
    """Whether the caught pods are all that keeps the pending one off some node."""
    stuck = stuck_of(constraint.context, constraint.workload)
    if stuck is None or constraint.is_spread or not constraint.required:
        return False
    nodes = constraint.context.nodes
    own = nodes.mask_of(
        pod.node or "" for pod in stuck.context.placement.placed(constraint.workload.id)
    )
    free_of_own = nodes.topology(constraint.key).pooled(own.astype(int)) == 0
    blocked = stuck.ruled_out_by(constraint)
    return bool((stuck.open_without(is_anti_affinity) & blocked & free_of_own).any())


def _is_risky(constraint: Constraint) -> bool:
    if constraint.is_spread or not constraint.required:
        return constraint.required
    domains = reachable_domains(constraint.context, constraint.pod, constraint.key)
    return len(constraint.context.selected(constraint.selection)) >= len(domains)


def _suggest(constraint: Constraint) -> Suggestions:
    yield constraint.selecting_own_pods()
