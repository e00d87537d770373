"""The custom resources that podgrid expands."""

from collections.abc import Mapping

from podgrid.engine.workloads.expansion import Context
from podgrid.engine.workloads.operators.argo import ROLLOUT
from podgrid.engine.workloads.operators.cloudnative_pg import POSTGRES_CLUSTER
from podgrid.engine.workloads.operators.elasticsearch import ELASTICSEARCH
from podgrid.engine.workloads.operators.kubegres import KUBEGRES
from podgrid.engine.workloads.operators.layout import Operator
from podgrid.engine.workloads.operators.mapping import MAPPING_KIND, read_mappings
from podgrid.engine.workloads.operators.prometheus import ALERTMANAGER, PROMETHEUS
from podgrid.engine.workloads.operators.rabbitmq import RABBITMQ_CLUSTER
from podgrid.engine.workloads.operators.strimzi.brokers import KAFKA_NODE_POOL
from podgrid.engine.workloads.operators.strimzi.connect import KAFKA_CONNECT
from podgrid.engine.workloads.operators.strimzi.kafka import KAFKA_CLUSTER

# By group and kind.
_OPERATORS: Mapping[tuple[str, str], Operator] = {
    ("argoproj.io", "Rollout"): ROLLOUT,
    ("elasticsearch.k8s.elastic.co", "Elasticsearch"): ELASTICSEARCH,
    ("kafka.strimzi.io", "Kafka"): KAFKA_CLUSTER,
    ("kafka.strimzi.io", "KafkaConnect"): KAFKA_CONNECT,
    ("kafka.strimzi.io", "KafkaNodePool"): KAFKA_NODE_POOL,
    ("kubegres.reactive-tech.io", "Kubegres"): KUBEGRES,
    ("monitoring.coreos.com", "Alertmanager"): ALERTMANAGER,
    ("monitoring.coreos.com", "Prometheus"): PROMETHEUS,
    ("postgresql.cnpg.io", "Cluster"): POSTGRES_CLUSTER,
    ("rabbitmq.com", "RabbitmqCluster"): RABBITMQ_CLUSTER,
}


def operators_in(context: Context) -> Mapping[tuple[str, str], Operator]:
    """With the kinds that the input's WorkloadMappings describe, which take precedence."""
    return {**_OPERATORS, **read_mappings(context.every(*MAPPING_KIND))}
