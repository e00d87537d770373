import pytest

from podgrid_engine.model.labels import ZONE
from podgrid_engine.model.paths import with_value
from podgrid_engine.model.podspec import REQUIRED
from podgrid_engine.support.errors import InputError
from podgrid_engine.whatif.scaling import Scale
from tests.support.findings import opened, workload
from tests.support.operators import (
    DISK,
    admitted,
    assumed,
    budgets,
    claims,
    connect,
    kafka,
    names,
    pod_named,
    pool,
    running_pods,
    spec_of,
    states,
)

BROKERS, ZOOKEEPER = "default/Kafka/events/kafka", "default/Kafka/events/zookeeper"
POOL, CONTROLLERS = "default/KafkaNodePool/broker", "default/KafkaNodePool/controller"
TOLERANT = {"pod": {"tolerations": [{"operator": "Exists"}]}}


def with_strimzi(version, *bodies):
    return opened(*bodies, assume={"strimzi": version})


def test_a_broker_has_the_operators_labels_and_inherits_the_resources():
    own = {"team": "data", "app.kubernetes.io/name": "mine"}
    body = kafka(template={"pod": {"metadata": {"labels": {"tier": "hot"}}}})
    session = opened(with_value(body, ("metadata", "labels"), own))
    assert pod_named(session, "events-kafka-1").labels == {
        "team": "data",
        "tier": "hot",
        "app.kubernetes.io/instance": "events",
        "app.kubernetes.io/managed-by": "strimzi-cluster-operator",
        "app.kubernetes.io/name": "kafka",
        "app.kubernetes.io/part-of": "strimzi-events",
        "statefulset.kubernetes.io/pod-name": "events-kafka-1",
        "strimzi.io/broker-role": "true",
        "strimzi.io/cluster": "events",
        "strimzi.io/component-type": "kafka",
        "strimzi.io/controller": "strimzipodset",
        "strimzi.io/controller-name": "events-kafka",
        "strimzi.io/controller-role": "false",
        "strimzi.io/kind": "Kafka",
        "strimzi.io/name": "events-kafka",
        "strimzi.io/pod-name": "events-kafka-1",
        "strimzi.io/pool-name": "kafka",
    }


def test_helpers_exist_only_where_the_kafka_asks_for_them():
    beside = {"entityOperator": {}, "cruiseControl": {}, "kafkaExporter": {}}
    components = [
        each.component for each in opened(kafka(beside=beside)).cluster.workloads.values()
    ]
    assert components == ["cruise-control", "kafka", "kafka-exporter", "zookeeper"]


def test_the_entity_operator_requests_the_sum_of_its_containers():
    sized = {"resources": {"requests": {"cpu": "300m"}}}
    body = kafka(beside={"entityOperator": {"topicOperator": sized, "userOperator": sized}})
    (pod,) = opened(body).placement.pods_of("default/Kafka/events/entity-operator")
    assert pod.shape.requests["cpu"] == 600


@pytest.mark.parametrize(
    ("version", "role", "needs_label", "prefers_apart"),
    [
        ("0.45", "controller", True, True),
        ("0.48", "broker", True, True),
        ("0.49", "controller", True, False),
        ("1.0", "broker", True, False),
        ("1.0", "controller", False, False),
    ],
)
def test_what_rack_adds_in_each_version(version, role, needs_label, prefers_apart):
    session = with_strimzi(version, kafka(False, rack={"topologyKey": ZONE}), pool(role))
    affinity = spec_of(session, f"default/KafkaNodePool/{role}").get("affinity", {})
    assert ("nodeAffinity" in affinity) is needs_label
    assert ("podAntiAffinity" in affinity) is prefers_apart


def test_rack_joins_every_node_term_and_leaves_zookeeper_alone():
    terms = [{"matchExpressions": [{"key": key, "operator": "Exists"}]} for key in "ab"]
    affinity = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}
    session = opened(kafka(rack={"topologyKey": ZONE}, template={"pod": {"affinity": affinity}}))
    made = spec_of(session, BROKERS)["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"]
    assert [[e["key"] for e in t["matchExpressions"]] for t in made] == [["a", ZONE], ["b", ZONE]]
    assert "affinity" not in spec_of(session, ZOOKEEPER)


@pytest.mark.parametrize(
    ("version", "own", "inherits"),
    [
        ("0.48", None, True),
        ("0.48", {"podSet": {}}, False),
        ("0.49", {"podSet": {}}, True),
        ("0.49", {"pod": {"priorityClassName": "high"}}, False),
    ],
)
def test_a_pool_inherits_the_pod_template_whole_or_not_at_all(version, own, inherits):
    session = with_strimzi(version, kafka(False, template=TOLERANT), pool(template=own))
    assert ("tolerations" in spec_of(session, POOL)) is inherits
    home = session.cluster.workloads[POOL].locate(("spec", "tolerations"))
    assert home.document.key.kind == ("Kafka" if inherits else "KafkaNodePool")


@pytest.mark.parametrize(("version", "cpu"), [("0.51", 2000), ("1.0", 0)])
def test_a_pool_falls_back_on_the_kafkas_resources_before_1_0(version, cpu):
    session = with_strimzi(version, kafka(False, resources={"requests": {"cpu": "2"}}), pool())
    assert pod_named(session, "events-broker-0").shape.requests.get("cpu", 0) == cpu


def ids(session, workload):
    return [pod.ordinal for pod in session.placement.pods_of(workload)]


def test_node_ids_are_unique_across_pools_whatever_the_file_order():
    session = opened(pool("controller"), pool(), kafka(False))
    assert (ids(session, POOL), ids(session, CONTROLLERS)) == ([0, 1, 2], [3, 4, 5])


@pytest.mark.parametrize(
    ("replicas", "annotations", "expected"),
    [
        (4, {}, [1, 3, 4, 7]),
        (5, {"strimzi.io/next-node-ids": "[0, 20-10]"}, [3, 4, 7, 19, 20]),
        (4, {"strimzi.io/next-node-ids": "twenty"}, [1, 3, 4, 7]),
        (2, {}, [3, 4]),
        (2, {"strimzi.io/remove-node-ids": "[4]"}, [3, 7]),
    ],
)
def test_recorded_node_ids_are_kept(replicas, annotations, expected):
    brokers = admitted(pool(replicas=replicas, annotations=annotations), nodeIds=[3, 4, 7])
    controllers = admitted(pool("controller", 1), nodeIds=[0])
    assert ids(opened(kafka(False), brokers, controllers), POOL) == expected


def test_claims_and_their_classes():
    volumes = [
        {"id": 0, **DISK, "class": "ssd", "overrides": [{"broker": 1, "class": "zone-b"}]},
        {"id": 4, "type": "ephemeral"},
    ]
    body = kafka(storage={"type": "jbod", "volumes": volumes})
    session = opened(with_value(body, ("spec", "zookeeper", "storage"), DISK))
    uses = [use for pod in session.placement.pods_of(BROKERS) for use in pod.claims]
    assert [(use.name, use.template.class_name) for use in uses] == [
        ("data-0-events-kafka-0", "ssd"),
        ("data-0-events-kafka-1", "zone-b"),
        ("data-0-events-kafka-2", "ssd"),
    ]
    assert claims(session, "events-zookeeper-2") == ["data-events-zookeeper-2"]


def operator(tag):
    body = workload("strimzi-cluster-operator", 1, namespace="operators")
    image = ("spec", "template", "spec", "containers", 0, "image")
    return with_value(body, image, f"quay.io/strimzi/operator:{tag}")


@pytest.mark.parametrize(
    ("bodies", "assume", "note"),
    [
        ([kafka(), operator("0.41.0")], {"strimzi": "0.39"}, "0.39 runs it: --assume"),
        ([kafka(), operator("0.41.0")], {}, "0.41 runs it: that is the operator"),
        (
            [admitted(kafka(), operatorLastSuccessfulVersion="0.43.0")],
            {},
            "0.43 runs it: its status",
        ),
        ([kafka(version="3.6.1")], {}, "0.42 runs it: the newest release that runs Kafka 3.6"),
        ([kafka()], {}, "0.45 runs it: the newest release that runs ZooKeeper"),
        ([kafka(False)], {}, "0.51 runs it: the newest release that serves v1beta2"),
    ],
)
def test_it_says_where_the_version_came_from(bodies, assume, note):
    assert assumed(opened(*bodies, assume=assume), note)


def test_an_unreadable_version_is_an_error():
    with pytest.raises(InputError, match="strimzi=latest"):
        with_strimzi("latest", kafka())


def test_a_pool_that_the_operator_would_ignore_makes_no_pods_and_says_why():
    session = opened(kafka(), pool())
    assert POOL not in session.cluster.workloads
    assert assumed(session, "strimzi.io/node-pools: enabled")


def test_a_pool_alone_is_placed_without_its_kafka():
    session = opened(pool())
    assert names(session) == ["events-broker-0", "events-broker-1", "events-broker-2"]
    assert assumed(session, "default/Kafka/events is not in the input")


def test_connect_has_three_workers_by_default_and_rack_only_needs_the_label():
    session = opened(connect(rack={"topologyKey": ZONE}))
    assert names(session) == ["sink-connect-0", "sink-connect-1", "sink-connect-2"]
    assert list(spec_of(session, "default/KafkaConnect/sink")["affinity"]) == ["nodeAffinity"]


def test_services_switch_on_default_spreading_for_pods_that_have_no_such_owner():
    for seed in range(6):
        session = opened(kafka(), nodes="3x4", seed=seed)
        assert list(session.placement.zones(ZOOKEEPER).values()) == [1, 1, 1]


def test_one_budget_covers_every_pool():
    body = kafka(False, template={"podDisruptionBudget": {"maxUnavailable": 2}})
    assert budgets(opened(body, pool(), pool("controller"))) == {"events-kafka": 4}


@pytest.mark.parametrize("bodies", [[kafka()], [kafka(False), pool(), pool("controller")]])
@pytest.mark.parametrize("with_resources", [True, False])
def test_pods_of_a_pod_set_belong_to_their_pool_or_else_their_kafka(bodies, with_resources):
    given = list(map(admitted, bodies)) if with_resources else []
    session = opened(*given, *running_pods(*bodies))
    expected = [BROKERS, ZOOKEEPER] if len(bodies) == 1 else [POOL, CONTROLLERS]
    found = {id_: states(session, id_) for id_ in session.cluster.workloads}
    assert found == {id_: ["running"] * 3 for id_ in expected}


def test_a_change_to_the_kafka_rolls_the_pools_that_inherit_it_from_the_lowest_id():
    bodies = [kafka(False), pool(), pool("controller", template={"pod": {}})]
    session = opened(
        *map(admitted, bodies), *running_pods(*bodies), kafka(False, template=TOLERANT)
    )
    assert (states(session, POOL), states(session, CONTROLLERS)) == (
        ["placed"] * 3,
        ["running"] * 3,
    )
    touched = dict.fromkeys(event.pod.name for event in session.placement.events if event.pod)
    assert list(touched) == ["events-broker-0", "events-broker-1", "events-broker-2"]


def dump_without_the_controller_pool():
    everything = [kafka(False), pool(), pool("controller")]
    return [*map(admitted, everything[:2]), *running_pods(*everything)]


def test_the_budget_counts_the_pods_of_a_pool_that_the_input_lacks():
    assert budgets(opened(*dump_without_the_controller_pool())) == {"events-kafka": 5}


def test_a_new_broker_takes_no_id_from_a_pool_that_the_input_lacks():
    session = opened(*dump_without_the_controller_pool()).apply(Scale("KafkaNodePool/broker", 4))
    assert names(session, "default/KafkaNodePool/broker")[-1] == "events-broker-6"
    assert [
        each.min_available for each in session.placement.cluster.catalog.budgets["default"]
    ] == [6]
