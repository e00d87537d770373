"""Which pods a change to a Strimzi resource replaces, and when. The real operator did the same."""

import pytest
from msgspec.structs import replace

from podgrid_engine.cluster.build import build_cluster
from podgrid_engine.cluster.options import Options
from podgrid_engine.cluster.pod_store import EventType
from podgrid_engine.formats.manifests import documents_from
from podgrid_engine.model.document import Generated, ObjectKey
from podgrid_engine.model.labels import ZONE
from podgrid_engine.model.paths import with_value
from podgrid_engine.planning.diff.preview import PruningRollout
from podgrid_engine.simulation.simulation import place
from podgrid_engine.whatif.rollout import Rollout
from podgrid_engine.whatif.scaling import Scale
from tests.support.findings import node, opened
from tests.support.operators import (
    STRIMZI,
    admitted,
    budgets,
    connect,
    kafka,
    names,
    on_nodes,
    pod_named,
    pool,
    resource,
    running_pods,
    spec_of,
)

POOLS = [pool("broker", 2), pool("controller", 1)]
BROKERS = ["events-broker-0", "events-broker-1"]
RACK = {"topologyKey": ZONE}
INIT_ENV = {"initContainer": {"env": [{"name": "A", "value": "1"}]}}
NOWHERE = {"pod": {"affinity": on_nodes("kubernetes.io/hostname", "none")}}
TOLERANT = {"pod": {"tolerations": [{"key": "a", "operator": "Exists"}]}}
LISTENER = {"name": "outer", "port": 9094, "type": "cluster-ip"}


def running(*bodies):
    return opened(*bodies, assume={"strimzi": "1.2"})


def changed(first, *bodies):
    return running(*first).apply(Rollout(documents_from(bodies, Generated("change"), "default")))


def deleted(session):
    return [each.pod.name for each in session.placement.events if each.what is EventType.DELETED]


@pytest.mark.parametrize(
    ("before", "after", "replaced"),
    [
        ({}, {"listeners": [LISTENER]}, BROKERS),
        ({}, {"template": INIT_ENV}, []),
        ({"rack": RACK}, {"rack": RACK, "template": INIT_ENV}, BROKERS),
        ({}, {"version": "4.3.1"}, []),
        ({}, {"version": "4.3.0"}, ["events-controller-2", *BROKERS]),
    ],
)
def test_a_change_to_a_kafka_replaces_only_the_pods_that_it_reaches(before, after, replaced):
    assert deleted(changed([kafka(False, **before), *POOLS], kafka(False, **after))) == replaced


def test_the_version_of_a_connect_with_its_own_image_replaces_no_pod():
    first = connect(image="own:1", version="4.2.0")
    assert deleted(changed([first], connect(image="own:1", version="4.3.0"))) == []


def test_scaling_one_pool_leaves_the_others_their_ids():
    session = changed([kafka(False), *POOLS], pool("broker", 3))
    assert names(session) == [*BROKERS, "events-broker-3", "events-controller-2"]
    assert deleted(session) == []


@pytest.mark.parametrize("annotations", [{}, {"karpenter.sh/do-not-disrupt": "true"}])
def test_another_controller_restarts_every_node(annotations):
    first = kafka(False, template={"pod": {"metadata": {"annotations": annotations}}})
    session = changed([first, *POOLS], pool("controller", 2))
    assert deleted(session) == ["events-controller-2", *BROKERS]


def test_the_budget_that_strimzi_made_follows_the_replicas():
    selector = {"matchLabels": {"strimzi.io/name": "events-kafka"}}
    spec = {"minAvailable": 2, "selector": selector}
    owner = {"apiVersion": STRIMZI, "kind": "Kafka", "name": "events", "controller": False}
    made = resource("policy/v1", "PodDisruptionBudget", "events-kafka", spec)
    made = with_value(made, ("metadata", "ownerReferences"), [owner])
    session = running(admitted(kafka(False)), admitted(made), pool("broker", 5), POOLS[1])
    assert budgets(session) == {"events-kafka": 5}


def test_every_pod_has_an_empty_dir_and_a_broker_in_a_rack_has_an_init_container():
    resources = {"requests": {"cpu": "250m"}}
    session = running(kafka(False, rack=RACK), pool("broker", 1, resources=resources), POOLS[1])
    assert pod_named(session, "events-controller-1").uses_empty_dir
    assert "initContainers" not in spec_of(session, "default/KafkaNodePool/controller")
    assert spec_of(session, "default/KafkaNodePool/broker")["initContainers"] == [
        {"name": "kafka-init", "resources": resources}
    ]


def with_exporter(template=None):
    exporter = {"template": template} if template else {}
    return kafka(False, {"kafkaExporter": exporter})


def test_the_exporter_is_not_made_until_the_brokers_are_ready():
    exporter = "default/Kafka/events/kafka-exporter"
    assert not running(with_exporter(), *POOLS).placement.waiting
    (pod,) = running(with_exporter(), pool(template=NOWHERE)).placement.waiting[exporter]
    assert pod.message == "not created until events-broker-0 is ready"


@pytest.mark.parametrize(("template", "follows"), [(TOLERANT, True), (NOWHERE, False)])
def test_the_exporter_is_changed_only_after_the_brokers(template, follows):
    session = changed(
        [with_exporter(), *POOLS], with_exporter(TOLERANT), pool("broker", 2, template=template)
    )
    assert ["exporter" in each for each in deleted(session)] == (
        [False, False, True] if follows else [False]
    )


@pytest.mark.parametrize("kafka_too", [[], [kafka(False)]])
def test_a_new_pool_takes_free_ids_and_leaves_the_others_theirs(kafka_too):
    session = changed([kafka(False), *POOLS], pool("added", 1, ["broker"]), *kafka_too)
    assert names(session) == ["events-added-3", *BROKERS, "events-controller-2"]
    assert deleted(session) == []


def test_node_ids_last_through_one_change_after_another():
    session = running(kafka(False), *POOLS).apply(Scale("KafkaNodePool/broker", 3))
    for name in ("b", "a"):
        added = documents_from([pool(name, 1, ["broker"])], Generated("change"), "default")
        session = session.apply(Rollout(added))
    first = ["events-a-5", "events-b-4"]
    assert names(session) == [*first, *BROKERS, "events-broker-3", "events-controller-2"]
    assert deleted(session) == []


def selected_by_services(session):
    """Return the pods that have a Service of their own."""
    selectors = session.placement.cluster.catalog.service_selectors["default"]
    pods = list(session.placement.pods())
    selected = ([pod.name for pod in pods if each.matches(pod.labels)] for each in selectors)
    return sorted(each[0] for each in selected if len(each) == 1)


def test_the_services_of_a_removed_listener_are_deleted():
    def found(name, pod):
        spec = {"selector": {"strimzi.io/pod-name": pod}}
        return admitted(resource("v1", "Service", name, spec))

    services = [found(f"events-broker-outer-{n}", f"events-broker-{n}") for n in (0, 1)]
    first = [kafka(False, listeners=[LISTENER]), *POOLS, *services, found("mine", BROKERS[1])]
    assert selected_by_services(running(*first)) == [*BROKERS, BROKERS[1]]
    assert selected_by_services(changed(first, kafka(False))) == [BROKERS[1]]


def test_a_listener_that_is_added_to_a_running_kafka_gets_its_services():
    bodies = [admitted(each, observedGeneration=1) for each in (kafka(False), *POOLS)]
    inventory = replace(running(*bodies).cluster.inventory, listed_kinds=frozenset({"Service"}))
    exposed = documents_from([kafka(False, listeners=[LISTENER])], Generated("change"), "default")
    cluster = build_cluster(inventory.overlaid(exposed), Options())
    assert sorted(key.name for key in cluster.build_record.generated if key.kind == "Service") == [
        "events-broker-outer-0",
        "events-broker-outer-1",
        "events-kafka-outer-bootstrap",
    ]


def test_either_of_two_pools_may_get_a_node_first_whatever_their_priorities():
    high = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": 9}
    high |= {"metadata": {"name": "high"}, "preemptionPolicy": "Never"}
    large = {"requests": {"cpu": "3"}}
    urgent = pool("controller", 1, resources=large, template={"pod": {"priorityClassName": "high"}})
    pools = [urgent, pool("broker", 1, resources=large)]
    cluster = running(kafka(False), *pools, high, node("a1", "zone-a", cpu="4")).cluster
    runs = (place(cluster, seed=seed, shuffled=True) for seed in range(12))
    winners = {pod.name for run in runs for pod in run.pods() if pod.node}
    assert winners == {"events-broker-0", "events-controller-1"}


def test_removing_a_pool_leaves_the_others_their_ids():
    removed = ObjectKey("kafka.strimzi.io", "KafkaNodePool", "default", "a")
    session = running(kafka(False), pool("a", 1, ["broker"]), *POOLS)
    session = session.apply(PruningRollout([], [removed]))
    assert names(session) == ["events-broker-1", "events-broker-2", "events-controller-3"]
    assert deleted(session) == ["events-a-0"]


@pytest.mark.parametrize(
    ("role", "replaced"), [("broker", []), ("controller", ["events-controller-2", *BROKERS])]
)
def test_a_new_pool_restarts_a_running_kafka_only_if_it_has_controllers(role, replaced):
    bodies = [kafka(False), *POOLS]
    found = [*map(admitted, bodies), *running_pods(*bodies, assume={"strimzi": "1.2"})]
    assert deleted(changed(found, pool("added", 1, [role]))) == replaced


def test_a_new_templated_volume_replaces_the_pods():
    volume = {"name": "extra", "persistentVolumeClaim": {"claimName": "extra-{nodeId}"}}
    template = {"pod": {"templatedVolumes": [volume]}}
    workers = changed([connect(replicas=1)], connect(replicas=1, template=template))
    assert deleted(workers) == ["sink-connect-0"]
    brokers = changed([kafka(False), *POOLS], pool("broker", 2, template=template))
    assert deleted(brokers) == BROKERS
