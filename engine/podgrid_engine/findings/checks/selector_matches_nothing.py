from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from podgrid_engine.editing.selector_fields import write_selector
from podgrid_engine.findings.check import MISTAKE, Check, Topic
from podgrid_engine.findings.context import CheckContext, written
from podgrid_engine.findings.evidence.constraints import Constraint, constraints_of
from podgrid_engine.findings.evidence.node_requirements import alternatives_joined, contradicted_key
from podgrid_engine.findings.evidence.pending import stuck_of
from podgrid_engine.findings.finding import PENDING, Finding, Severity, Suggestions, respelling
from podgrid_engine.findings.fixes.pod_selectors import (
    Closeness,
    Repair,
    best_repair,
    elsewhere,
    is_safe,
    lost_defaults,
    others_selected,
    own_repair,
    users_selectors,
)
from podgrid_engine.model.paths import value_at


class SelectorMatchesNothing(Check):
    """A rule's labelSelector picks no pod.

    A spread constraint or an anti-affinity then does nothing, and a required pod affinity rules out
    every node. The finding names the nearest real label, and says when the broken spread also
    switches off default spreading.

    A term aimed at a workload that is simply not in the input draws a note, unless it is a required
    pod affinity, which leaves pods Pending. In an operator's resource, a lone anti-affinity that
    names another cluster, as a copied example does, draws a warning.

    To fix it, select a label that the pods have.

    ```yaml
    labelSelector:
      matchLabels: {app: prod-login}   # the pods are labelled app: login
    ```
    """

    id = "selector-matches-nothing"
    topic = Topic.POD_SELECTORS
    depth = MISTAKE

    def check(self, context: CheckContext) -> Iterator[Finding]:
        for each in users_selectors(context):
            if not (others_selected(each) or elsewhere(each) or _avoids_other_tenants(each)):
                yield self._finding(each)

    def _finding(self, constraint: Constraint) -> Finding:
        selector = constraint.selector
        repair = _plausible_repair(constraint)
        reason = _why_never(constraint)
        is_slip = (
            selector is None
            or constraint.is_spread
            or bool(reason)
            or (repair is not None and repair.closeness >= Closeness.PROBABLE)
        )
        blocks = constraint.required and constraint.attracts
        effect = "rules out every node" if blocks else "has no effect"
        effect += lost_defaults(constraint)
        if selector is None or not selector.requirements:
            lack = "no" if selector is None else "an empty"
            message = f"The {constraint.title} has {lack} labelSelector, so it {effect}"
        else:
            where = "" if is_slip else " in the input"
            message = f"No pod{where} has {selector}, so the {constraint.title} {effect}"
        if reason:
            message += f"; {reason}"
        elif repair:
            message += f"; {_whose(constraint, repair)} {repair.contrast}"
        for_itself = is_slip or _names_other_cluster(constraint)
        explains = (PENDING,) if blocks else constraint.crowding if for_itself else ()
        return Finding(
            self.id,
            Severity.ERROR if is_slip else _doubtful(constraint, repair),
            constraint.workload.id,
            f"{message}.",
            constraint.location("labelSelector"),
            subject=constraint.noun,
            explains=explains,
            suggest=partial(_suggest, constraint, repair, is_slip),
        )


def _whose(constraint: Constraint, repair: Repair) -> str:
    if repair.pod.workload == constraint.workload.id:
        return "its own pods"
    return f"the pods of {constraint.context.cluster.workloads[repair.pod.workload].title}"


def _avoids_other_tenants(constraint: Constraint) -> bool:
    """The selector picks its own pods, and only mismatchLabelKeys leaves them out."""
    keys = value_at(constraint.workload.template, (*constraint.path, "mismatchLabelKeys"))
    selector, labels = constraint.selector, constraint.pod.labels
    return bool(keys and selector and selector.matches(labels)) and not constraint.attracts


def _plausible_repair(constraint: Constraint) -> Repair | None:
    repair = best_repair(constraint.context, constraint)
    if not repair or constraint.is_spread or repair.closeness >= Closeness.PROBABLE:
        return repair
    if _names_other_cluster(constraint):
        return own_repair(constraint)
    # An affinity to web-cache is no slip for one that piles up the pods of web.
    piles_up = constraint.attracts and repair.pod.workload == constraint.workload.id
    return None if piles_up or repair.closeness is Closeness.UNRELATED else repair


def _why_never(constraint: Constraint) -> str:
    """What shows that the selector is not just aimed at pods which are not in the input."""
    selector, document = constraint.selector, constraint.workload.document
    if selector is None:
        return ""
    if key := contradicted_key(selector.requirements):
        return f"its conditions must all hold, and no value of {key} satisfies them"
    labels = value_at(document.body, ("metadata", "labels")) if document else None
    named = any(each.operator == "In" for each in selector.requirements)
    if named and labels and selector.matches(labels) and _is_only_separation(constraint):
        return f"the {constraint.workload.kind} itself is labelled so, but its pods are not"
    return ""


def _is_only_separation(constraint: Constraint) -> bool:
    """Whether it is an anti-affinity of replicas which no rule of the user's keeps apart."""
    workload = constraint.workload
    return (
        not constraint.attracts
        and (workload.controller.replicas or 0) > 1
        and not any(
            each.separates and each.is_users("labelSelector")
            for each in constraints_of(constraint.context, workload)
        )
    )


def _names_other_cluster(constraint: Constraint) -> bool:
    """Whether it misses only on labels that an operator sets, as a copied example would."""
    workload, labels = constraint.workload, constraint.pod.labels
    requirements = constraint.selector.requirements if constraint.selector else ()
    missed = [each.key for each in requirements if not each.admits(labels.get(each.key))]
    by_operator = all(
        key in workload.labels and not written(workload, ("metadata", "labels", key))
        for key in missed
    )
    return bool(workload.document and missed) and by_operator and _is_only_separation(constraint)


def _doubtful(constraint: Constraint, repair: Repair | None) -> Severity:
    """The pods that it is aimed at may exist where podgrid has not looked."""
    context, workload = constraint.context, constraint.workload
    if constraint.required and constraint.attracts:
        unseen = context.cluster.nodes_assumed or context.cluster.pods_unlisted
        certain = stuck_of(context, workload) and not unseen
        return Severity.ERROR if certain else Severity.WARNING
    if _names_other_cluster(constraint):
        return Severity.WARNING
    if repair is None or repair.pod.workload != workload.id or constraint.attracts:
        return Severity.NOTE
    # It nearly names its own pods, and they are together as if it had been meant for them.
    crowded = max(context.placement.domains(workload.id, constraint.key).values(), default=0) > 1
    likely = repair.closeness is Closeness.LIKELY and (workload.controller.replicas or 0) > 1
    return Severity.WARNING if crowded or likely else Severity.NOTE


def _suggest(constraint: Constraint, repair: Repair | None, is_slip: bool) -> Suggestions:
    # A spread constraint is all but always meant for the pods that carry it.
    for_itself = constraint.is_spread or (constraint.selector is None and not constraint.attracts)
    if either := constraint.selector and alternatives_joined(constraint.selector):
        yield constraint.selecting(either, safe=not constraint.attracts)
    elif repair:
        mended = constraint.selecting(repair.selector, safe=is_safe(constraint, repair))
        if for_itself or repair.closeness is Closeness.EVIDENT:
            mended = respelling(mended)
        yield mended and replace(mended, family="mended")
        # Once it works, it may need more nodes or zones than there are.
        if mended and constraint.required and is_slip:
            written_as = value_at(constraint.workload.template, (*constraint.path, "labelSelector"))
            selector = write_selector(repair.selector, written_as)
            softer = constraint.as_preference(mended.title, labelSelector=selector)
            yield softer and replace(softer, family="mended")
    elif for_itself:
        is_blank = not (constraint.selector and constraint.selector.requirements)
        yield respelling(constraint.selecting_own_pods(safe=is_blank))
    elif _is_only_separation(constraint):
        yield constraint.selecting_own_pods()
    if not is_slip and constraint.required and constraint.attracts:
        yield constraint.relaxed()
