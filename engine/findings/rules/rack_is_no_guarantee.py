from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from podgrid.engine.findings.constraints import constraints_of
from podgrid.engine.findings.finding import SHARED_ZONE, Finding, Severity, Suggestions
from podgrid.engine.findings.kafka import brokers_in, is_broker, is_quorum, parts_beside
from podgrid.engine.findings.rule import FindingRule
from podgrid.engine.findings.scene import Scene
from podgrid.engine.findings.suggesting import adding
from podgrid.engine.findings.usable import reachable_domains
from podgrid.engine.model.document import ObjectKey
from podgrid.engine.model.labels import short_key
from podgrid.engine.model.paths import Json
from podgrid.engine.model.workload import Location, Workload
from podgrid.engine.rules.kinds import SPREAD
from podgrid.engine.rules.presets import apart_rule, spread_rule
from podgrid.engine.rules.rule import Rule
from podgrid.engine.text import layout
from podgrid.engine.workloads.operators.strimzi.brokers import KAFKA
from podgrid.engine.workloads.operators.strimzi.component import (
    BROKER_ROLE,
    CLUSTER,
    GROUP,
    NAME,
    RACK_KEY,
    rack_key,
)


class RackIsNoGuarantee(FindingRule):
    """A Kafka has `rack`, but no rule that makes its brokers use the racks.

    `rack` tells each broker which zone it is in, so that Kafka can spread a partition over brokers
    in different zones. For the pods it adds a preference at most, and from Strimzi 0.49 not that.
    """

    id = "rack-is-no-guarantee"

    def check(self, scene: Scene) -> Iterator[Finding]:
        for workload, pod in brokers_in(scene):
            rack = _rack(scene, workload)
            if rack is None or sum(w.controller.replicas or 0 for w in _pools(scene, workload)) < 2:
                continue
            key = rack.value
            rules = [
                each
                for each in constraints_of(scene, workload)
                if each.key == key and each.separates
            ]
            racks = scene.nodes.topology(key)
            # A pool that is tied to one zone has its rack for certain.
            usable = reachable_domains(scene, pod, key).tolist()
            if len(usable) < 2 or any(each.required for each in rules):
                continue
            counts: Counter[str | None] = Counter()
            for pool in _pools(scene, workload):
                counts.update(scene.placement.domains(pool.id, key))
            per_rack = [counts[racks.values[code]] for code in usable]
            even = max(per_rack) - min(per_rack) < 2
            chosen = any(each.location("labelSelector") for each in rules)
            effect = "only a preference keeps" if rules else "no rule keeps"
            yield Finding(
                self.id,
                Severity.NOTE if chosen and even else Severity.WARNING,
                workload.id,
                f"rack tells the brokers of {workload.title} their {short_key(key)}, but {effect} "
                f"them apart: they are {layout(per_rack)}"
                + (" now, which nothing guarantees." if even else "."),
                rack,
                explains=(SHARED_ZONE,),
                suggest=partial(_suggest, scene, workload, key),
            )

    def gain(self, finding: Finding, before: Scene, after: Scene) -> str:
        return "guaranteed"


def _rack(scene: Scene, workload: Workload) -> Location | None:
    key = ObjectKey(GROUP, "Kafka", workload.namespace, workload.labels.get(CLUSTER, ""))
    kafka = scene.cluster.inventory.documents.get(key)
    if kafka is None or any(each.document is kafka for each in scene.cluster.refusals):
        return None
    return Location(kafka, (*KAFKA, *RACK_KEY)) if rack_key(kafka, KAFKA) else None


def _pools(scene: Scene, workload: Workload) -> list[Workload]:
    return list(filter(is_broker, parts_beside(scene, workload)))


def _suggest(scene: Scene, workload: Workload, key: str) -> Suggestions:
    selecting, place = _all_brokers(scene, workload), short_key(key)

    def for_all_brokers(rule: Rule) -> Rule:
        return replace(rule, value=rule.value | selecting)

    yield adding(
        scene,
        workload,
        f"Require an even spread of the brokers by {place}",
        lambda: for_all_brokers(spread_rule(scene.session, workload, key)),
    )
    yield adding(
        scene,
        workload,
        f"Require one broker per {place}",
        lambda: for_all_brokers(apart_rule(scene.session, workload, topology_key=key)),
    )


def _all_brokers(scene: Scene, workload: Workload) -> Json:
    """The fields of a rule that counts the brokers of every pool, and no controller."""
    labels = {NAME: workload.labels[NAME]}
    quorum = filter(is_quorum, parts_beside(scene, workload))
    controllers = [each for each in quorum if each.kind == "KafkaNodePool"]
    if any(each.locate(SPREAD.home) == workload.locate(SPREAD.home) for each in controllers):
        # They inherit the same rule, so each role must count its own.
        return {"labelSelector": {"matchLabels": labels}, "matchLabelKeys": [BROKER_ROLE]}
    return {
        "labelSelector": {"matchLabels": labels | ({BROKER_ROLE: "true"} if controllers else {})}
    }
