"""ECK's Kibana: one Deployment."""

from podgrid_engine.model.document import Document
from podgrid_engine.model.paths import value_at
from podgrid_engine.model.workload import Location
from podgrid_engine.workloads.controllers.replica_set import Recreate, RollingUpdate
from podgrid_engine.workloads.expansion import Expansion, ExpansionContext, replica_count
from podgrid_engine.workloads.operators.companions import service
from podgrid_engine.workloads.operators.elasticsearch import complete_pod
from podgrid_engine.workloads.operators.field_layout import FieldLayout, Operator
from podgrid_engine.workloads.operators.template_builder import TemplateBuilder

_SPEC = ("spec",)
_COUNT = ("spec", "count")
_VERSION = ("spec", "version")
_LAYOUT = FieldLayout.of(_SPEC, template="podTemplate")


def _expand(document: Document, context: ExpansionContext) -> Expansion:
    name, version = document.key.name, value_at(document.body, _VERSION, "")
    selector = {"common.k8s.elastic.co/type": "kibana", "kibana.k8s.elastic.co/name": name}
    builder = TemplateBuilder(document, _LAYOUT)
    if builder.get(("spec", "containers")) is None:
        builder.restart_on_settings(_SPEC)
    builder.label(selector | {"kibana.k8s.elastic.co/version": str(version)}, overridable=True)
    main = complete_pod(builder, Location(document, _SPEC), "kibana", ["elastic-internal-init"])
    # Two versions of Kibana must not run at the same time.
    is_upgraded = value_at((document.baseline or document).body, _VERSION, "") != version
    workload = builder.deployment(
        f"{name}-kb",
        replica_count(document, _COUNT, 0),
        selector,
        Recreate() if is_upgraded else RollingUpdate(),
        replicas_at=Location(document, _COUNT),
        scaffold={("spec", "podTemplate", *main, "name"): "kibana"},
    )
    return Expansion([workload], [service(f"{name}-kb-http", selector)])


KIBANA = Operator(lambda _: [_LAYOUT], _expand, _COUNT)
