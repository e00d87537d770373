"""The workers of a KafkaConnect, and of a KafkaMirrorMaker2, which is Kafka Connect too."""

from podgrid_engine.model.document import Document
from podgrid_engine.model.workload import Location
from podgrid_engine.workloads.deployment import REPLICAS
from podgrid_engine.workloads.expansion import Expansion, ExpansionContext, replica_count
from podgrid_engine.workloads.operators.companions import budget, service
from podgrid_engine.workloads.operators.field_layout import Operator
from podgrid_engine.workloads.operators.strimzi.component import (
    INIT_CONTAINER,
    RACK_KEY,
    Component,
    layout,
    max_unavailable,
    rack_key,
    recreates,
    states,
    templated_claims,
)
from podgrid_engine.workloads.operators.strimzi.release import find_release
from podgrid_engine.workloads.operators.template_builder import TemplateBuilder, exists

_SPEC = ("spec",)
# By kind: what ends the names of its objects, and its component type.
_NAMES = {
    "KafkaConnect": ("connect", "kafka-connect"),
    "KafkaMirrorMaker2": ("mirrormaker2", "kafka-mirror-maker-2"),
}


def _expand(document: Document, context: ExpansionContext) -> Expansion:
    release = find_release(document, context)
    component = Component(document.key.name, document.key.kind, *_NAMES[document.key.kind], release)
    builder = TemplateBuilder(
        document, layout(_SPEC), container=component.name[:63].replace(".", "-")
    )
    component.label(builder, document)
    # The version only chooses the image.
    if not states(document, ("spec", "image")):
        builder.restart_on(release.kafka_version(document, _SPEC))
    key = rack_key(document, _SPEC)
    builder.restart_on_settings(_SPEC, unused=() if key else INIT_CONTAINER)
    if key:
        component.add_init_container(builder)
        builder.require_of_nodes(exists(key), Location(document, (*_SPEC, *RACK_KEY)))
    replicas, replicas_at = replica_count(document, REPLICAS, 3), Location(document, REPLICAS)
    unavailable = max_unavailable(document, _SPEC)
    generated = [service(f"{component.name}-api", component.selector)]
    if release.number >= (0, 37):
        workload = component.pod_set(
            builder,
            component.name,
            range(replicas),
            claims=templated_claims(document, _SPEC),
            replicas_at=replicas_at,
        )
        generated.append(service(component.name, component.selector))
        generated.append(component.budget(replicas, unavailable))
    else:
        workload = component.deployment(
            builder, replicas, recreates=recreates(document, _SPEC), replicas_at=replicas_at
        )
        generated.append(budget(component.name, component.selector, maxUnavailable=unavailable))
    return Expansion([workload], generated, [release.note(document.key)])


KAFKA_CONNECT = Operator(lambda _: [layout(_SPEC)], _expand, REPLICAS)
