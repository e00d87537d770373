import pytest

from podgrid_engine.findings.run import check, proven_fixes
from podgrid_engine.model.labels import HOSTNAME, ZONE
from podgrid_engine.model.paths import format_path, value_at, with_value
from tests.support.findings import apart, fixes_by_title, node, opened, spread, term
from tests.support.operators import (
    DISK,
    admitted,
    elasticsearch,
    kafka,
    kubegres,
    node_set,
    on_nodes,
    pool,
    postgres,
    running_pods,
    states,
)

BROKERS, ZOOKEEPER = "default/Kafka/events/kafka", "default/Kafka/events/zookeeper"
POOL, CONTROLLERS = "default/KafkaNodePool/broker", "default/KafkaNodePool/controller"
RACK = {"rack": {"topologyKey": ZONE}}
KAFKA_PODS = {"strimzi.io/name": "events-kafka"}
SIZED = {"resources": {"requests": {"cpu": "2"}}}
# The scheduler favours the two large nodes.
LOPSIDED = [node("a1", "a", cpu="64"), node("a2", "a", cpu="64"), node("b1", "b"), node("c1", "c")]


def found(session, rule):
    return [each for each in check(session, rehearse=False) if each.rule == rule]


def fixed(session, rule, index=0):
    (finding,) = found(session, rule)
    return session.apply(proven_fixes(session, finding)[index].edit)


def zones(session, workload):
    return sorted(session.placement.zones(workload).values())


def pod_template(**fields):
    return {"template": {"pod": fields}}


@pytest.mark.parametrize(
    ("version", "words"), [("0.48", "only a preference keeps"), ("0.49", "no rule keeps")]
)
def test_rack_alone_is_a_warning_at_its_line(version, words):
    session = opened(kafka(False, **RACK), pool(), assume={"strimzi": version})
    (finding,) = found(session, "rack-is-no-guarantee")
    assert (finding.severity, words in finding.message) == ("warning", True)
    assert format_path(finding.location.path) == "spec.kafka.rack.topologyKey"


@pytest.mark.parametrize("index", [0, 1])
@pytest.mark.parametrize("shared", [{}, pod_template(priorityClassName="high")])
def test_the_fixes_for_rack_count_the_brokers_of_every_pool_and_no_controller(shared, index):
    pools = [pool(**SIZED), pool("controller")]
    session = opened(kafka(False, **RACK, **shared), *pools, *LOPSIDED)
    after = fixed(session, "rack-is-no-guarantee", index)
    assert (zones(after, POOL), after.placement.unplaced) == ([1, 1, 1], [])
    assert not found(after, "rack-is-no-guarantee")


def test_one_broker_per_zone_is_not_offered_to_more_brokers_than_zones():
    session = opened(kafka(replicas=4, **RACK))
    (finding,) = found(session, "rack-is-no-guarantee")
    assert list(fixes_by_title(session, finding)) == [
        "Require an even spread of the brokers by zone"
    ]


@pytest.mark.parametrize(
    "body",
    [
        kafka(),
        kafka(replicas=1, **RACK),
        kafka(**RACK, **pod_template(topologySpreadConstraints=[spread(labels=KAFKA_PODS)])),
        kafka(**RACK, **pod_template(affinity=on_nodes(ZONE, "zone-a"))),
    ],
)
def test_rack_is_not_reported_where_nothing_is_left_to_chance(body):
    assert not found(opened(body), "rack-is-no-guarantee")


@pytest.mark.parametrize(
    ("body", "path"),
    [
        (
            kafka(rack={"topologyKey": "kubernetes.io/zone"}),
            ("spec", "kafka", "rack", "topologyKey"),
        ),
        (
            postgres(affinity={"topologyKey": "kubernetes.io/zone"}),
            ("spec", "affinity", "topologyKey"),
        ),
    ],
)
def test_a_wrong_key_that_the_operator_copies_is_mended_where_the_user_wrote_it(body, path):
    session = opened(body, *LOPSIDED)
    (edited,) = fixed(session, "unknown-topology-key").edited
    assert edited.body == with_value(body, path, ZONE)


@pytest.mark.parametrize(
    ("bodies", "brokers", "quorum"),
    [
        ([kafka()], BROKERS, ZOOKEEPER),
        ([kafka(False), pool(), pool("controller")], POOL, CONTROLLERS),
    ],
)
def test_brokers_are_moved_off_the_nodes_of_their_quorum(bodies, brokers, quorum):
    crowded = opened(*bodies, nodes="3x1")
    (finding,) = found(crowded, "brokers-share-nodes")
    assert (finding.workload, finding.severity) == (brokers, "warning")
    assert not proven_fixes(crowded, finding)

    after = fixed(opened(*bodies, nodes="3x2"), "brokers-share-nodes")
    used = [{pod.node for pod in after.placement.placed(id_)} for id_ in (brokers, quorum)]
    assert used[0].isdisjoint(used[1])
    assert not found(after, "brokers-share-nodes")


def test_nodes_with_both_roles_or_with_separate_pools_are_not_reported():
    assert not found(
        opened(kafka(False), pool(roles=["broker", "controller"])), "brokers-share-nodes"
    )
    parted = [
        pool(name, **pod_template(affinity=on_nodes(ZONE, zone)))
        for name, zone in (("broker", "zone-a"), ("controller", "zone-b"))
    ]
    assert not found(opened(kafka(False), *parted), "brokers-share-nodes")


ANYWHERE = on_nodes(ZONE, "a", "b", "c")


@pytest.mark.parametrize(
    "body",
    [
        kubegres(scheduler={"affinity": ANYWHERE}, **SIZED),
        elasticsearch(node_set(podTemplate={"spec": {"affinity": ANYWHERE}}, **SIZED)),
    ],
)
def test_a_node_affinity_that_removes_the_default_is_reported_and_the_default_restored(body):
    session = opened(body, *LOPSIDED)
    for index in (0, 1):
        after = fixed(session, "operator-default-removed", index)
        assert len({pod.node for pod in after.placement.pods()}) == 3
        assert not found(after, "operator-default-removed")


@pytest.mark.parametrize(
    "affinity", [None, {}, apart(term(ZONE, {"app": "orders"}), required=False)]
)
def test_a_default_that_is_kept_declined_or_replaced_is_not_reported(affinity):
    assert not found(opened(kubegres(scheduler={"affinity": affinity})), "operator-default-removed")


def test_rules_that_a_pool_discards_are_named_and_copied():
    rules = {"affinity": on_nodes(ZONE, "zone-b"), "tolerations": [{"operator": "Exists"}]}
    labelled = pool(**pod_template(metadata={"labels": {"a": "b"}}))
    session = opened(kafka(False, **pod_template(**rules)), labelled, pool("controller"))
    (finding,) = found(session, "pool-template-discards")
    assert finding.workload == POOL
    assert "nodeAffinity and tolerations" in finding.message
    after = fixed(session, "pool-template-discards")
    assert after.placement.zones(POOL) == {"zone-b": 3}
    assert [each.key.name for each in after.edited] == ["broker"]


def test_a_pool_with_its_own_rule_of_each_kind_discards_nothing_unawares():
    templates = [pod_template(affinity=on_nodes(ZONE, zone)) for zone in ("zone-a", "zone-b")]
    assert not found(
        opened(kafka(False, **templates[0]), pool(**templates[1])), "pool-template-discards"
    )


def test_a_node_selector_in_a_strimzi_template_becomes_node_affinity():
    written = pod_template(nodeSelector={ZONE: "b"}, affinity=on_nodes(HOSTNAME, "a1", "b1"))
    session = opened(kafka(**written), *LOPSIDED)
    assert [each.rule for each in check(session, rehearse=False)] == ["field-not-in-resource"]
    after = fixed(session, "field-not-in-resource")
    assert {pod.node for pod in after.placement.placed(BROKERS)} == {"b1"}
    assert value_at(after.edited[0].body, ("spec", "kafka", "template", "pod")).keys() == {
        "affinity"
    }


def test_a_spread_in_kubegres_becomes_a_preference():
    rules = [spread(labels={"app": "orders"})]
    session = opened(kubegres(scheduler={"topologySpreadConstraints": rules}), *LOPSIDED)
    assert zones(fixed(session, "field-not-in-resource"), "default/Kubegres/orders") == [1, 1, 1]


def with_volumes_in(*nodes, **template):
    """Running brokers that have disks, and a file that gives them a new rule."""
    running = kafka(storage=DISK)
    pods = running_pods(running, *LOPSIDED)
    moved = [with_value(p, ("spec", "nodeName"), at) for p, at in zip(pods, nodes, strict=False)]
    changed = kafka(storage=DISK, **pod_template(**template))
    return opened(*LOPSIDED, admitted(running), *moved, *pods[3:], changed)


def test_a_required_rule_cannot_take_a_pod_from_its_volume():
    session = with_volumes_in("a1", "a2", "b1", affinity=apart(term(ZONE, KAFKA_PODS)))
    errors = [each for each in check(session, rehearse=False) if each.severity == "error"]
    assert [each.rule for each in errors] == ["volumes-pin-pods"]
    assert "data-events-kafka-0" in errors[0].message
    loosening, deleting = proven_fixes(session, errors[0])
    assert states(session.apply(loosening.edit), BROKERS) == ["placed"] * 3
    assert deleting.title.startswith("Delete events-kafka-0 with its claim")
    assert states(session.apply(*deleting.steps), BROKERS) == ["placed"] * 3


@pytest.mark.parametrize(("nodes", "count"), [(("a1", "a2", "b1"), 1), (("a1", "b1", "c1"), 0)])
def test_a_preference_cannot_even_out_pods_that_volumes_hold(nodes, count):
    rules = [spread(labels=KAFKA_PODS, required=False)]
    findings = found(with_volumes_in(*nodes, topologySpreadConstraints=rules), "volumes-pin-pods")
    assert ["hold 2 in a," in each.message for each in findings] == [True] * count
