from collections.abc import Iterator
from functools import partial

from podgrid_engine.findings.check import Check, Topic
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.findings.evidence.constraints import Constraint, all_constraints
from podgrid_engine.findings.evidence.domains import domains_in
from podgrid_engine.findings.finding import Finding, Severity, Suggestions
from podgrid_engine.findings.fixes.suggesting import setting
from podgrid_engine.model.paths import value_at
from podgrid_engine.model.pod import Pod
from podgrid_engine.scheduler.queries import PodSelection
from podgrid_engine.support.text import listed


class TermStopsAtNamespace(Check):
    """A required anti-affinity lets a pod join its twin from another namespace.

    Without `namespaces` or `namespaceSelector`, a term sees only the pod's own namespace. The
    warning comes only if the other pod has the same term, the two share a node or a zone, and there
    are enough of those to keep all such pods apart.

    The fix names both namespaces in the term. If the copies have nothing to do with each other,
    name the pod's own namespace, and the warning goes.

    ```yaml
    - labelSelector: {matchLabels: {app: dns}}   # needs namespaces: [dns-one, dns-two]
      topologyKey: kubernetes.io/hostname
    ```
    """

    id = "term-stops-at-namespace"
    topic = Topic.POD_SELECTORS
    finds_errors = False

    def check(self, context: CheckContext) -> Iterator[Finding]:
        for term in () if context.cluster.nodes_assumed else all_constraints(context):
            if _is_candidate(term) and (twins := _twins(term)) and (pair := _pair(term, twins)):
                own, twin, place = pair
                others = sorted({pod.namespace for pod in twins})
                yield Finding(
                    self.id,
                    Severity.WARNING,
                    term.workload.id,
                    f"{own.name} shares {place} with {twin.name} of the namespace "
                    f"{twin.namespace}, which has {term.selector} too: the {term.title} names no "
                    f"namespaces, so it looks only in {own.namespace}.",
                    term.location("labelSelector"),
                    subject=term.subject,
                    suggest=partial(_suggest, term, others),
                    shared_cause=(term.selection.selector, term.key),
                )

    def gain(self, finding: Finding, before: CheckContext, after: CheckContext) -> str:
        return "it keeps away from its twins"


def _is_candidate(term: Constraint) -> bool:
    """A bare Pod that has a node cannot be moved by an edit."""
    if not (term.repels and term.selects_itself and term.is_users("labelSelector")):
        return False
    workload = term.workload
    written = value_at(workload.template, term.path, {})
    scoped = written.get("namespaces") or written.get("namespaceSelector") is not None
    bound = workload.kind == "Pod" and term.context.cluster.found.pods_of(workload.id)
    return workload.document is not None and not (scoped or bound)


def _twins(term: Constraint) -> list[Pod]:
    """The pods of other namespaces that have the same rule, if all of them could be kept apart."""
    context, selector = term.context, term.selection.selector
    everywhere = context.selected(PodSelection(None, selector))
    if len(everywhere) == len(context.selected(term.selection)):
        return []
    if len(everywhere) > len(domains_in(context.nodes, term.key, context.reach(term.pod))):
        return []
    return [
        pod
        for pod in everywhere
        if pod.namespace != term.pod.namespace
        and any(
            each.anti and each.topology_key == term.key and each.selector == term.term.selector
            for each in pod.shape.terms
        )
    ]


def _pair(term: Constraint, twins: list[Pod]) -> tuple[Pod, Pod, str] | None:
    """One of its own pods, a twin, and the domain that they share."""
    placement = term.context.placement

    def place(pod: Pod) -> str | None:
        node = placement.nodes.named(pod.node)
        return node.labels.get(term.key) if node and pod.is_placed else None

    taken = {place(pod): pod for pod in twins}
    for pod in placement.pods_of(term.workload.id):
        if (where := place(pod)) and where in taken:
            return pod, taken[where], where
    return None


def _suggest(term: Constraint, others: list[str]) -> Suggestions:
    namespaces = sorted({term.pod.namespace, *others})
    title = f"Look in the namespaces {listed(namespaces)}"
    yield setting(term.context, term.workload, title, {(*term.path, "namespaces"): namespaces})
