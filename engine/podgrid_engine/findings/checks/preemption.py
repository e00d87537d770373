from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import numpy as np
from msgspec.structs import replace

from podgrid_engine.findings.check import OBSTACLE, Check, Topic
from podgrid_engine.findings.context import CheckContext, anchor
from podgrid_engine.findings.evidence.domains import positions_of
from podgrid_engine.findings.evidence.pending import (
    PendingWorkload,
    pending_workloads,
    raised_by,
    stuck_of,
)
from podgrid_engine.findings.finding import Finding, Severity, Suggestions
from podgrid_engine.findings.fixes.outcome import preemptions_in
from podgrid_engine.findings.fixes.shrinking import shrinking
from podgrid_engine.model.pod import Pod
from podgrid_engine.support.text import listed

_PRIORITY = ("spec", "priorityClassName")


class PreemptsPods(Check):
    """A pod fits only by evicting pods of lower priority.

    If a victim then finds no other node, the finding is an error on the victim's workload.
    Pods of negative priority, such as placeholders that hold spare room, are meant to give way.
    Their eviction is no finding, and it is only a note if they then wait for room.

    To avoid it, make room, lower the request, or give the pod no higher priority than the others.

    ```yaml
    priorityClassName: high   # on full nodes, this evicts pods of lower priority
    ```
    """

    id = "preemption"
    topic = Topic.PENDING_PODS
    depth = OBSTACLE + 3

    def check(self, context: CheckContext) -> Iterator[Finding]:
        preemptions = preemptions_in(context.placement)
        for each in filter(_gives_way, pending_workloads(context)):
            cause = (
                f"pods of higher priority have the room, and its priority of "
                f"{each.pod.shape.priority} says that it should give way to them"
            )
            yield each.finding(self.id, cause, _PRIORITY, severity=Severity.NOTE)
        by_preemptor, by_victim = defaultdict(list), defaultdict(list)
        for pod, victim in preemptions:
            if victim.shape.priority < 0:
                continue
            owner = context.cluster.workloads[victim.workload]
            if stuck_of(context, owner):
                by_victim[victim.workload].append((pod, victim))
            else:
                by_preemptor[pod.workload].append((pod, victim))
        for workload in context.workloads if preemptions else ():
            if (pairs := by_victim.get(workload.id)) and (stuck := stuck_of(context, workload)):
                cause = f"{_story(pairs)}, and no other node can take the replacement"
                yield stuck.finding(self.id, cause, _PRIORITY, partial(_suggest, context, pairs))
            if pairs := by_preemptor.get(workload.id):
                yield Finding(
                    self.id,
                    Severity.WARNING,
                    workload.id,
                    f"To make room, {_story(pairs)}.",
                    anchor(workload, _PRIORITY),
                    subject="evicts",
                    suggest=partial(_suggest, context, pairs),
                )


def _gives_way(stuck: PendingWorkload) -> bool:
    """Whether it has a negative priority, and only pods of a higher one keep it off some node."""
    pod, state = stuck.pod, stuck.context.state
    if pod.shape.priority >= 0:
        return False
    for position in np.flatnonzero(stuck.open_without(raised_by("NodeResourcesFit"))).tolist():
        peers = [p for p in state.pods_on[position] if p.shape.priority <= pod.shape.priority]
        if all(
            amount + sum(p.shape.requests.get(resource, 0) for p in peers)
            <= state.nodes.allocatable(resource)[position]
            for resource, amount in pod.shape.requests.items()
        ):
            return True
    return False


def _story(pairs: list[tuple[Pod, Pod]]) -> str:
    pod = pairs[0][0]
    victims = listed(
        f"{victim.name_from(pod.namespace)} (priority {victim.shape.priority}) from {victim.node}"
        for _, victim in pairs
    )
    more = " and its like" if any(each is not pod for each, _ in pairs) else ""
    return f"{pod.name}{more} (priority {pod.shape.priority}) would evict {victims}"


def _suggest(context: CheckContext, pairs: list[tuple[Pod, Pod]]) -> Suggestions:
    """Ask for no more than was free beside the victims."""
    pod = pairs[0][0]
    victims = [victim for _, victim in pairs if victim.node in context.nodes.position]
    positions, ceilings = positions_of(context.nodes, victims), {}
    for resource, amount in pod.shape.requests.items():
        free = context.state.free(resource).copy()
        np.subtract.at(free, positions, [v.shape.requests.get(resource, 0) for v in victims])
        ceilings[resource] = int(free[positions].min(initial=0)) + amount
    workload = context.cluster.workloads[pod.workload]
    if suggestion := shrinking(context, workload, pod, ceilings):
        yield replace(suggestion, title=f"{suggestion.title} in {workload.title}")
