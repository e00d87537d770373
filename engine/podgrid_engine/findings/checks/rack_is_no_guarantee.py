from collections import Counter
from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from podgrid_engine.editing.kinds import SPREAD
from podgrid_engine.editing.presets import apart_rule, spread_rule
from podgrid_engine.editing.rule import Rule
from podgrid_engine.findings.check import Check, Topic
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.findings.evidence.constraints import constraints_of
from podgrid_engine.findings.evidence.domains import reachable_domains
from podgrid_engine.findings.evidence.kafka import brokers_in, is_broker, is_quorum, parts_beside
from podgrid_engine.findings.finding import SHARED_ZONE, Finding, Severity, Suggestions
from podgrid_engine.findings.fixes.suggesting import adding
from podgrid_engine.model.document import ObjectKey
from podgrid_engine.model.labels import short_key
from podgrid_engine.model.paths import Json
from podgrid_engine.model.workload import Location, Workload
from podgrid_engine.support.text import layout
from podgrid_engine.workloads.operators.strimzi.brokers import KAFKA
from podgrid_engine.workloads.operators.strimzi.component import (
    BROKER_ROLE,
    CLUSTER,
    GROUP,
    NAME,
    RACK_KEY,
    rack_key,
)


class RackIsNoGuarantee(Check):
    """A Kafka has `rack`, but no rule that makes its brokers use the racks.

    `rack` tells each broker which zone it is in, so that Kafka can spread a partition over brokers
    in different zones. For the pods it adds a preference at most, and from Strimzi 0.49 not that.
    With `rack` alone, two brokers can share a zone.

    The fixes add a required spread, or allow one broker in each zone. Both count the brokers of all
    pools.

    ```yaml
    kafka:
      rack: {topologyKey: topology.kubernetes.io/zone}
    ```
    """

    id = "rack-is-no-guarantee"
    topic = Topic.OPERATORS_AND_VOLUMES

    def check(self, context: CheckContext) -> Iterator[Finding]:
        for workload, pod in brokers_in(context):
            rack = _rack(context, workload)
            if (
                rack is None
                or sum(w.controller.replicas or 0 for w in _pools(context, workload)) < 2
            ):
                continue
            key = rack.value
            rules = [
                each
                for each in constraints_of(context, workload)
                if each.key == key and each.separates
            ]
            racks = context.nodes.topology(key)
            # A pool that is tied to one zone has its rack for certain.
            usable = reachable_domains(context, pod, key).tolist()
            if len(usable) < 2 or any(each.required for each in rules):
                continue
            counts: Counter[str | None] = Counter()
            for pool in _pools(context, workload):
                counts.update(context.placement.domains(pool.id, key))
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
                suggest=partial(_suggest, context, workload, key),
            )

    def gain(self, finding: Finding, before: CheckContext, after: CheckContext) -> str:
        return "guaranteed"


def _rack(context: CheckContext, workload: Workload) -> Location | None:
    key = ObjectKey(GROUP, "Kafka", workload.namespace, workload.labels.get(CLUSTER, ""))
    kafka = context.cluster.inventory.documents.get(key)
    if kafka is None or any(each.document is kafka for each in context.cluster.refusals):
        return None
    return Location(kafka, (*KAFKA, *RACK_KEY)) if rack_key(kafka, KAFKA) else None


def _pools(context: CheckContext, workload: Workload) -> list[Workload]:
    return list(filter(is_broker, parts_beside(context, workload)))


def _suggest(context: CheckContext, workload: Workload, key: str) -> Suggestions:
    selecting, place = _all_brokers(context, workload), short_key(key)

    def for_all_brokers(rule: Rule) -> Rule:
        return replace(rule, value=rule.value | selecting)

    yield adding(
        context,
        workload,
        f"Require an even spread of the brokers by {place}",
        lambda: for_all_brokers(spread_rule(context.session, workload, key)),
    )
    yield adding(
        context,
        workload,
        f"Require one broker per {place}",
        lambda: for_all_brokers(apart_rule(context.session, workload, topology_key=key)),
    )


def _all_brokers(context: CheckContext, workload: Workload) -> Json:
    """The fields of a rule that counts the brokers of every pool, and no controller."""
    labels = {NAME: workload.labels[NAME]}
    quorum = filter(is_quorum, parts_beside(context, workload))
    controllers = [each for each in quorum if each.kind == "KafkaNodePool"]
    if any(each.locate(SPREAD.home) == workload.locate(SPREAD.home) for each in controllers):
        # They inherit the same rule, so each role must count its own.
        return {"labelSelector": {"matchLabels": labels}, "matchLabelKeys": [BROKER_ROLE]}
    return {
        "labelSelector": {"matchLabels": labels | ({BROKER_ROLE: "true"} if controllers else {})}
    }
