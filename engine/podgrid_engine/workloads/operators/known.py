"""The custom resources that podgrid expands."""

from collections.abc import Iterator, Mapping
from importlib import import_module

from podgrid_engine.model.document import Document
from podgrid_engine.model.refusal import Fault, RefusedError, Violation
from podgrid_engine.model.workload import Location
from podgrid_engine.workloads.expansion import ExpansionContext
from podgrid_engine.workloads.operators.field_layout import AFFINITY, PLACEMENT_FIELDS, Operator
from podgrid_engine.workloads.operators.mapping import MAPPING_KIND, read_mappings

# By group and kind: the module in this folder, and the name of the Operator in it.
_NAMES = {
    ("acid.zalan.do", "postgresql"): "zalando.POSTGRESQL",
    ("argoproj.io", "Rollout"): "argo.ROLLOUT",
    ("elasticsearch.k8s.elastic.co", "Elasticsearch"): "elasticsearch.ELASTICSEARCH",
    ("kafka.strimzi.io", "Kafka"): "strimzi.kafka.KAFKA_CLUSTER",
    ("kafka.strimzi.io", "KafkaConnect"): "strimzi.connect.KAFKA_CONNECT",
    ("kafka.strimzi.io", "KafkaMirrorMaker2"): "strimzi.connect.KAFKA_CONNECT",
    ("kafka.strimzi.io", "KafkaNodePool"): "strimzi.brokers.KAFKA_NODE_POOL",
    ("kibana.k8s.elastic.co", "Kibana"): "kibana.KIBANA",
    ("kubegres.reactive-tech.io", "Kubegres"): "kubegres.KUBEGRES",
    ("leaderworkerset.x-k8s.io", "LeaderWorkerSet"): "leader_worker_set.LEADER_WORKER_SET",
    ("materialize.cloud", "Materialize"): "materialize.MATERIALIZE",
    ("monitoring.coreos.com", "Alertmanager"): "prometheus.ALERTMANAGER",
    ("monitoring.coreos.com", "Prometheus"): "prometheus.PROMETHEUS",
    ("monitoring.coreos.com", "ThanosRuler"): "prometheus.THANOS_RULER",
    ("pgv2.percona.com", "PerconaPGCluster"): "percona_postgres.PERCONA_POSTGRES",
    ("postgresql.cnpg.io", "Cluster"): "cloudnative_pg.POSTGRES_CLUSTER",
    ("postgresql.cnpg.io", "Pooler"): "cloudnative_pg.POOLER",
    ("ps.percona.com", "PerconaServerMySQL"): "percona.PERCONA_MYSQL",
    ("psmdb.percona.com", "PerconaServerMongoDB"): "percona.PERCONA_MONGODB",
    ("pxc.percona.com", "PerconaXtraDBCluster"): "percona.XTRADB_CLUSTER",
    ("rabbitmq.com", "RabbitmqCluster"): "rabbitmq.RABBITMQ_CLUSTER",
    ("ray.io", "RayCluster"): "ray.RAY_CLUSTER",
}


class _KnownOperators(Mapping[tuple[str, str], Operator]):
    """It imports an operator on first use, since most inputs need one or two at most."""

    def __init__(self, mapped: Mapping[tuple[str, str], Operator]) -> None:
        self._mapped = mapped

    def __getitem__(self, kind: tuple[str, str]) -> Operator:
        return self._mapped.get(kind) or _operator(kind)

    def __contains__(self, kind: object) -> bool:
        return kind in _NAMES or kind in self._mapped

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return iter({**_NAMES, **self._mapped})

    def __len__(self) -> int:
        return len({*_NAMES, *self._mapped})


def _operator(kind: tuple[str, str]) -> Operator:
    module, _, name = _NAMES[kind].rpartition(".")
    operator: Operator = getattr(import_module(f"{__package__}.{module}"), name)
    return operator


def operators_in(context: ExpansionContext) -> Mapping[tuple[str, str], Operator]:
    """Return the known operators and the input's WorkloadMappings, which take precedence."""
    return _KnownOperators(read_mappings(context.every(*MAPPING_KIND)))


def lacks_field(document: Document, violation: Violation) -> bool:
    """Whether a resource is refused for a placement field that pods have, and it has nowhere."""
    is_unknown = violation.fault is Fault.UNKNOWN_FIELD and not violation.meant
    return is_unknown and document.key[:2] in _NAMES and violation.path[-1] in PLACEMENT_FIELDS


def affinity_beside(stray: Location) -> Location | None:
    """The `affinity` of the one component that a field was evidently written for."""
    try:
        layouts = _operator(stray.document.key[:2]).layouts(stray.document)
    except RefusedError:
        return None
    paths = [path for layout in layouts if (path := layout.locate(AFFINITY))]
    for length in range(len(stray.path), 0, -1):
        if near := [path for path in paths if path[:length] == stray.path[:length]]:
            return Location(stray.document, near[0]) if len(near) == 1 else None
    return None
