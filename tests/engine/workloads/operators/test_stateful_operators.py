"""Prometheus, Alertmanager, Elasticsearch and RabbitMQ."""

import pytest

from podgrid_engine.model.labels import HOSTNAME, ZONE
from podgrid_engine.model.paths import with_value
from tests.support.findings import apart, container, opened, spread, term
from tests.support.operators import (
    admitted,
    budgets,
    claims,
    elasticsearch,
    names,
    node_set,
    on_nodes,
    pod_named,
    prometheus,
    rabbitmq,
    running_pods,
    spec_of,
)

MIB, GIB = 2**20, 2**30
MAIN, DATA = "default/Prometheus/main", "default/Elasticsearch/logs/data"
QUEUE = "default/RabbitmqCluster/queue"
E = "elasticsearch.k8s.elastic.co/"


def requests(body):
    found = next(opened(body).placement.pods()).shape.requests
    return found.get("cpu", 0), found.get("memory", 0)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (prometheus(), (10, 50 * MIB)),
        (prometheus("Alertmanager"), (10, 250 * MIB)),
        (prometheus(thanos={"resources": {"requests": {"cpu": "1"}}}), (1010, 50 * MIB)),
        (
            prometheus(containers=[container("5m", "config-reloader"), container("1")]),
            (1005, 50 * MIB),
        ),
        (elasticsearch(), (100, 2 * GIB)),
        (elasticsearch(node_set(resources={"requests": {"cpu": "2"}})), (2000, 50 * MIB)),
        (
            elasticsearch(
                node_set(podTemplate={"spec": {"containers": [container("1", "proxy")]}})
            ),
            (1000, 2 * GIB),
        ),
        (rabbitmq(), (1000, 2 * GIB)),
        (rabbitmq(resources={}), (20, 64 * MIB)),
        (rabbitmq({"containers": [container("500m", "rabbitmq")]}), (500, 2 * GIB)),
    ],
)
def test_requests_include_defaults_and_sidecars(body, expected):
    assert requests(body) == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (prometheus(), []),
        (prometheus(storage={"volumeClaimTemplate": {}}), ["prometheus-main-db-prometheus-main-0"]),
        (
            prometheus(
                "Alertmanager", storage={"volumeClaimTemplate": {"metadata": {"name": "d"}}}
            ),
            ["d-alertmanager-main-0"],
        ),
        (elasticsearch(), ["elasticsearch-data-logs-es-data-0"]),
        (
            elasticsearch(
                node_set(
                    podTemplate={
                        "spec": {"volumes": [{"name": "elasticsearch-data", "emptyDir": {}}]}
                    }
                )
            ),
            [],
        ),
        (rabbitmq(), ["persistence-queue-server-0"]),
        (rabbitmq(persistence={"storage": 0}), []),
    ],
)
def test_claims(body, expected):
    session = opened(body)
    assert claims(session, names(session)[0]) == expected


def test_the_selector_labels_of_prometheus_win_over_the_users():
    body = prometheus(version="v3.1.0", podMetadata={"labels": {"prometheus": "x", "team": "o"}})
    labels = pod_named(opened(body), "prometheus-main-0").labels
    assert [labels[k] for k in ("prometheus", "team", "app.kubernetes.io/version")] == [
        "main",
        "o",
        "3.1.0",
    ]


@pytest.mark.parametrize(("scope", "placed"), [("OnShard", 2), ("OnResource", 1)])
def test_additional_label_selectors_count_one_shard_or_all(scope, placed):
    rule = spread(labels={}, additionalLabelSelectors=scope, minDomains=2)
    session = opened(
        prometheus(replicas=1, shards=2, topologySpreadConstraints=[rule]), nodes="1x2"
    )
    assert sum(pod.is_placed for pod in session.placement.pods()) == placed


def test_a_shard_that_is_dropped_loses_its_pods():
    two = prometheus(replicas=1, shards=2)
    session = opened(admitted(two), *running_pods(two), prometheus(replicas=1))
    assert names(session) == ["prometheus-main-0"]


@pytest.mark.parametrize(
    ("config", "roles"),
    [
        ({"node.roles": ["master"]}, {"master"}),
        ({"node": {"roles": ["data_hot", "ingest"]}}, {"data_hot", "ingest"}),
        ({"node.roles": []}, set()),
        ({"node.data": False, "node.ml": False}, {"master", "ingest", "remote_cluster_client"}),
    ],
)
def test_elasticsearch_pods_are_labelled_with_their_roles(config, roles):
    labels = pod_named(opened(elasticsearch(node_set(config=config))), "logs-es-data-0").labels
    held = {key for key, value in labels.items() if value == "true" and key.startswith(E)}
    assert held == {f"{E}node-{role}" for role in roles}


def test_any_affinity_removes_the_default_of_elasticsearch():
    bare = node_set("bare", podTemplate={"spec": {"affinity": {}}})
    session = opened(elasticsearch(node_set(), bare))
    (default,) = pod_named(session, "logs-es-data-0").shape.terms
    assert (default.topology_key, default.required) == (HOSTNAME, False)
    assert not pod_named(session, "logs-es-bare-0").shape.terms


def test_zone_awareness_spreads_its_set_and_keeps_the_others_on_labelled_nodes():
    aware = node_set(count=4, zoneAwareness={"zones": ["zone-a", "zone-c"]})
    session = opened(elasticsearch(aware, node_set("master")))
    assert session.placement.zones(DATA) == {"zone-a": 2, "zone-c": 2}
    sibling = spec_of(session, "default/Elasticsearch/logs/master")
    assert "nodeAffinity" in sibling["affinity"]
    assert "topologySpreadConstraints" not in sibling


def test_zone_awareness_only_lends_its_selector_to_the_users_own_spread():
    own = {"spec": {"topologySpreadConstraints": [spread(labels={}, maxSkew=2)]}}
    session = opened(elasticsearch(node_set(zoneAwareness={}, podTemplate=own)))
    (rule,) = spec_of(session, DATA)["topologySpreadConstraints"]
    assert rule["maxSkew"] == 2
    assert rule["labelSelector"]["matchLabels"][f"{E}statefulset-name"] == "logs-es-data"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (elasticsearch(), 2),
        (elasticsearch(node_set(count=1)), 0),
        (elasticsearch(node_set("one", 1), node_set(config={"node.roles": ["data", "ingest"]})), 4),
        (admitted(elasticsearch(), health="yellow"), 3),
        (elasticsearch(podDisruptionBudget={}), None),
        (elasticsearch(podDisruptionBudget={"spec": {"minAvailable": 1}}), 1),
    ],
)
def test_the_budget_of_elasticsearch(body, expected):
    assert budgets(opened(body)).get("logs-es-default") == expected


NO_DEFAULT = {"rabbitmq.com/disable-default-topology-spread-constraints": "true"}


@pytest.mark.parametrize(
    ("key", "annotations", "expected"),
    [
        (None, {}, [(ZONE, False)]),
        (None, NO_DEFAULT, []),
        (ZONE, {}, [(ZONE, True)]),
        (HOSTNAME, {}, [(HOSTNAME, True), (ZONE, False)]),
    ],
)
def test_the_spreads_of_rabbitmq_merge_by_key(key, annotations, expected):
    rules = [spread(key, {})] if key else []
    body = rabbitmq({"containers": [], "topologySpreadConstraints": rules})
    session = opened(with_value(body, ("metadata", "annotations"), annotations))
    spreads = pod_named(session, "queue-server-0").shape.spreads
    assert [(each.topology_key, each.required) for each in spreads] == expected


def test_the_override_of_rabbitmq_wins_field_by_field_and_is_where_edits_go():
    body = rabbitmq(
        {"containers": [], "affinity": apart(term())}, affinity=on_nodes(ZONE, "zone-a")
    )
    session = opened(with_value(body, ("spec", "override", "statefulSet", "spec", "replicas"), 2))
    workload = session.cluster.workloads[QUEUE]
    assert session.placement.zones(QUEUE) == {"zone-a": 2}
    assert workload.replicas_at.path[1] == "override"
    assert workload.locate(("spec", "affinity", "podAntiAffinity")).path[1] == "override"
    assert workload.locate(("spec", "affinity", "nodeAffinity")).path[1] == "affinity"
