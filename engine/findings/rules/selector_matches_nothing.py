from collections.abc import Iterator
from functools import partial

from podgrid.engine.findings.blockage import blockage_of
from podgrid.engine.findings.constraints import Constraint
from podgrid.engine.findings.finding import PENDING, Finding, Severity, Suggestions
from podgrid.engine.findings.pod_selectors import (
    Closeness,
    Repair,
    best_repair,
    elsewhere,
    lost_defaults,
    others_selected,
    users_selectors,
)
from podgrid.engine.findings.rule import MISTAKE, FindingRule
from podgrid.engine.findings.scene import Scene


class SelectorMatchesNothing(FindingRule):
    """A rule's labelSelector picks no pod.

    A spread constraint or an anti-affinity then does nothing, and a required pod affinity rules out
    every node. A term aimed at a workload that is simply not in the input only draws a note.
    """

    id = "selector-matches-nothing"
    depth = MISTAKE

    def check(self, scene: Scene) -> Iterator[Finding]:
        for each in users_selectors(scene):
            if not others_selected(each) and not elsewhere(each):
                yield self._finding(each)

    def _finding(self, constraint: Constraint) -> Finding:
        scene, selector = constraint.scene, constraint.selector
        repair = best_repair(scene, constraint)
        if repair and repair.closeness is Closeness.UNRELATED and not constraint.is_spread:
            repair = None
        is_slip = (
            selector is None
            or constraint.is_spread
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
        if repair:
            message += f"; {_whose(constraint, repair)} {repair.contrast}"
        explains = (PENDING,) if blocks else constraint.crowding if is_slip else ()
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
    return f"the pods of {constraint.scene.cluster.workloads[repair.pod.workload].title}"


def _doubtful(constraint: Constraint, repair: Repair | None) -> Severity:
    """The pods that it is aimed at may exist where podgrid has not looked."""
    scene, workload = constraint.scene, constraint.workload
    if constraint.required and constraint.attracts:
        certain = blockage_of(scene, workload) and not scene.cluster.nodes_assumed
        return Severity.ERROR if certain else Severity.WARNING
    if repair is None or repair.pod.workload != workload.id or constraint.attracts:
        return Severity.NOTE
    # It nearly names its own pods, and they are together as if it had been meant for them.
    crowded = max(scene.placement.domains(workload.id, constraint.key).values(), default=0) > 1
    likely = repair.closeness is Closeness.LIKELY and (workload.controller.replicas or 0) > 1
    return Severity.WARNING if crowded or likely else Severity.NOTE


def _suggest(constraint: Constraint, repair: Repair | None, is_slip: bool) -> Suggestions:
    # A spread constraint is all but always meant for the pods that carry it.
    for_itself = constraint.is_spread or (constraint.selector is None and not constraint.attracts)
    if repair:
        safe = for_itself or repair.closeness is Closeness.EVIDENT
        yield constraint.selecting(repair.selector, safe=safe)
    elif for_itself:
        yield constraint.selecting_own_pods(safe=True)
    if not is_slip and constraint.required and constraint.attracts:
        yield constraint.relaxed()
