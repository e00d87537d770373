"""What moving one workload's pods does to the others, even though none of theirs moves."""

from collections.abc import Collection, Iterator, Sequence

from podgrid_engine.analysis.verdicts import VerdictLevel, quick_verdict, verdict
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.model.pod import Pod
from podgrid_engine.planning.rebalance.evenness import domain_of
from podgrid_engine.scheduler.plugins.inter_pod_affinity import selection_of
from podgrid_engine.scheduler.queries import PodSelection
from podgrid_engine.session import Session
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.support.interruption import paced
from podgrid_engine.support.memo import memo
from podgrid_engine.support.text import counted, uncapitalised

# A workload with a required pod affinity: its id, the term's topology key, and whom it needs.
Dependant = tuple[str, str, PodSelection]
# A whole verdict rehearses outages, at a cost in proportion to the nodes.
_VERDICT_EFFORT = 25_000


def needing(context: CheckContext, pod: Pod) -> list[Dependant]:
    """The other workloads that must run near pods like this one."""
    found = _dependants(context)
    return [each for each in found if each[0] != pod.workload and each[2].matches(pod)]


@memo
def _dependants(context: CheckContext) -> list[Dependant]:
    store, catalog = context.placement.store, context.cluster.catalog
    samples = (next(iter(store.pods_of(id_).values()), None) for id_ in context.cluster.workloads)
    return [
        (pod.workload, term.topology_key, selection_of(term, catalog))
        for pod in filter(None, samples)
        for term in pod.shape.terms
        if term.required and not term.anti
    ]


def abandoned_by(
    dependants: Sequence[Dependant], evicted: Pod, before: Placement, after: Placement
) -> str:
    """A clause on a pod that the eviction leaves without the neighbour that it requires."""
    home = before.nodes.named(evicted.node)
    for workload, key, selection in dependants:
        if home and (domain := domain_of(home, key)):
            left = _within(after, after.store.state.pod_counts.pods(selection), key, domain)
            if not left and (alone := _within(after, after.placed(workload), key, domain)):
                return f"the pod affinity of {alone[0].key} requires it there"
    return ""


def _within(placement: Placement, pods: Collection[Pod], key: str, domain: str) -> list[Pod]:
    homes = ((pod, placement.nodes.named(pod.node)) for pod in pods)
    return [pod for pod, node in homes if node and domain_of(node, key) == domain]


def worse_verdicts(before: Session, after: Session, moved: Collection[str]) -> Iterator[str]:
    """A sentence on each other workload that is worse off, as when its spare room is taken."""
    others = [id_ for id_ in before.placement.workloads if id_ not in moved]
    affordable, unjudged = _VERDICT_EFFORT // len(after.placement.nodes), 0
    for id_ in paced(others):
        was, now = quick_verdict(before, id_), quick_verdict(after, id_)
        if not (was and now):
            continue
        if now.provisional and _has_hard_rule(before, id_):
            if affordable <= 0:
                unjudged += 1
                continue
            affordable -= 1
            was = verdict(before, id_) or was
            now = (was.level is VerdictLevel.SAFE and verdict(after, id_)) or now
        if now.level.rank < was.level.rank and not now.provisional:
            goes = "becomes" if was.provisional else f"goes from {was.level} to"
            yield f"{id_} {goes} {now.level}: {uncapitalised(now.reason)}"
    if unjudged:
        yield (
            "No other workload's pod moves. The room that others would need after an outage was "
            f"left unchecked for {counted(unjudged, 'workload')}."
        )


def _has_hard_rule(session: Session, workload: str) -> bool:
    """Only such a workload can be safe, and so have a guarantee to lose."""
    pod = next(iter(session.placement.placed(workload)), None)
    return bool(pod and (pod.claims or any(rule.required for rule in pod.shape.pod_rules)))
