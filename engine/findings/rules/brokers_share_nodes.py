from collections.abc import Hashable, Iterator
from functools import partial

from podgrid.engine.findings.constraints import constraints_of
from podgrid.engine.findings.finding import Finding, Severity, Suggestions
from podgrid.engine.findings.kafka import brokers_in, is_quorum, parts_beside
from podgrid.engine.findings.pod_selectors import best_repair
from podgrid.engine.findings.rule import FindingRule
from podgrid.engine.findings.scene import Scene, anchor
from podgrid.engine.findings.suggesting import adding
from podgrid.engine.model.pod import Pod
from podgrid.engine.model.workload import Workload
from podgrid.engine.rules.presets import apart_rule
from podgrid.engine.text import listed


class BrokersShareNodes(FindingRule):
    """Kafka's brokers share nodes with its ZooKeeper or its controllers, or are free to.

    Losing such a node takes a broker and a member of the quorum at once, and a busy broker starves
    the quorum of disk. ZooKeeper's pods are labelled apart, so a rule about brokers misses them.
    """

    id = "brokers-share-nodes"

    def check(self, scene: Scene) -> Iterator[Finding]:
        for workload, broker in brokers_in(scene):
            for quorum in filter(is_quorum, parts_beside(scene, workload)):
                shared = _shared(scene, workload.id, quorum.id)
                member = scene.sample(quorum)
                if member is None or not _may_meet(scene, broker, member):
                    continue
                noun = _noun(quorum)
                yield Finding(
                    self.id,
                    Severity.WARNING if shared else Severity.NOTE,
                    workload.id,
                    f"Brokers of {workload.title} share {listed(shared)} with {noun}."
                    if shared
                    else f"No required rule keeps the brokers of {workload.title} off the nodes "
                    f"of {noun}.",
                    anchor(workload, ("spec", "affinity", "podAntiAffinity")),
                    subject=quorum.id,
                    suggest=partial(_suggest, scene, workload, quorum),
                    follows_from=(*_slips(scene, broker, member), *_slips(scene, member, broker)),
                )

    def gain(self, finding: Finding, before: Scene, after: Scene) -> str:
        pair = finding.workload or "", str(finding.subject)
        was, now = (len(_shared(scene, *pair)) for scene in (before, after))
        return f"shared nodes {was} → {now}" if was else "guaranteed"


def _noun(quorum: Workload) -> str:
    return "ZooKeeper" if quorum.component else f"the controllers of {quorum.name}"


def _shared(scene: Scene, one: str, other: str) -> list[str]:
    first, second = ({p.node or "" for p in scene.placement.placed(id_)} for id_ in (one, other))
    return sorted(first & second)


def _may_meet(scene: Scene, broker: Pod, member: Pod) -> bool:
    """A required anti-affinity binds both sides, on every node that has its key."""
    common = scene.reach(broker) & scene.reach(member)
    for pod, other in ((broker, member), (member, broker)):
        for rule in constraints_of(scene, scene.cluster.workloads[pod.workload]):
            if rule.repels and rule.selection.matches(other):
                common &= ~scene.nodes.topology(rule.key).present
    return bool(common.any())


def _slips(scene: Scene, pod: Pod, other: Pod) -> Iterator[Hashable]:
    """The findings that there would be about a rule that was meant to keep the two apart."""
    for rule in constraints_of(scene, scene.cluster.workloads[pod.workload]):
        if not rule.repels:
            continue
        if rule.selection.matches(other):
            yield "unknown-topology-key", pod.workload, rule.subject
        elif not scene.selected(rule.selection):
            repair = best_repair(scene, rule)
            if repair and repair.selector.matches(other.labels):
                yield "selector-matches-nothing", pod.workload, rule.noun


def _suggest(scene: Scene, workload: Workload, quorum: Workload) -> Suggestions:
    away = partial(apart_rule, scene.session, workload, quorum)
    nodes = f"the nodes of {_noun(quorum)}"
    yield adding(scene, workload, f"Keep the brokers off {nodes}", away)
    yield adding(scene, workload, f"Prefer to avoid {nodes}", partial(away, required=False))
