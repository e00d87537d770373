"""Strimzi rolls a Kafka's pools as one, and ECK an Elasticsearch's node sets."""

from itertools import accumulate

import pytest
from msgspec.structs import replace

from podgrid_engine.cluster.pod_store import EventType
from podgrid_engine.formats.manifests import documents_from
from podgrid_engine.model.document import Generated
from podgrid_engine.model.pod import PodState, PodStatus
from podgrid_engine.model.podspec import REQUIRED
from podgrid_engine.model.version import NEWEST
from podgrid_engine.model.workload import ObservedState
from podgrid_engine.whatif.rollout import Rollout
from tests.support.findings import opened
from tests.support.operators import (
    claims,
    connect,
    elasticsearch,
    kafka,
    node_set,
    pod_named,
    pool,
    spec_of,
)

NO_NODE = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "DoesNotExist"}]}
NOWHERE = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [NO_NODE]}}}
HARMLESS = {"tolerations": [{"key": "a", "operator": "Exists"}]}
ROLES = {"m": ["master"], "d": ["data"], "b": ["master", "data"], "i": ["ingest"]}
ROLES |= {tier[0]: [f"data_{tier}"] for tier in ("hot", "warm", "cold", "frozen")}


def rolled(first, *changed):
    return opened(*first).apply(Rollout(documents_from(changed, Generated("change"), "default")))


def deleted(session):
    return [each.pod.name for each in session.placement.events if each.what is EventType.DELETED]


def down(session):
    return [pod.name for pod in session.placement.pods() if not pod.is_healthy]


def next_to_go(bodies, unready=(), new=(), leaving=(), labels=None):
    """What the operator deletes next, when all pods are old but the `new` ones."""
    placement = opened(*bodies).placement

    def state(workload):
        pods = [
            replace(
                pod,
                state=PodState.RUNNING,
                labels={**pod.labels, **(labels or {})},
                revision=pod.revision if pod.name.endswith(new) else "old",
                status=PodStatus(
                    ready=not pod.name.endswith(unready), terminating=pod.name.endswith(leaving)
                ),
            )
            for pod in placement.pods_of(workload.id)
        ]
        return ObservedState(workload, pods, 0, (), set(), True, True, 0, NEWEST)

    states = [state(each) for each in placement.workloads.values()]
    seen = [replace(one, observe_peers=[e for e in states if e is not one].copy) for one in states]
    return [pod.name for one in seen for pod in one.workload.controller.plan(one).delete]


KRAFT = [kafka(False), pool("a", 2, ["broker"]), pool("b", 1, ["broker"]), pool("controller")]


def test_strimzi_rolls_the_controllers_and_then_the_brokers():
    session = rolled(KRAFT, kafka(False, template={"pod": HARMLESS}))
    order = ["controller-3", "controller-4", "controller-5", "a-0", "a-1", "b-2"]
    assert deleted(session) == [f"events-{each}" for each in order]


def test_a_bad_change_to_a_kafka_takes_down_one_pod():
    session = rolled(KRAFT, kafka(False, template={"pod": {"affinity": NOWHERE}}))
    assert down(session) == ["events-controller-3"]
    assert "it waits for events-controller-3, not ready" in session.placement.stages[-1].verdict


def test_mending_the_change_lets_every_pool_go_on():
    stuck = rolled(KRAFT, kafka(False, template={"pod": {"affinity": NOWHERE}}))
    mended = documents_from([kafka(False, template={"pod": HARMLESS})], Generated("fix"), "default")
    session = stuck.apply(Rollout(mended))
    assert (down(session), len(set(deleted(session)))) == ([], 6)


def test_zookeeper_rolls_before_the_brokers():
    session = rolled([kafka(version="3.8.0")], kafka(version="3.8.1"))
    assert [name.split("-")[1] for name in deleted(session)] == ["zookeeper"] * 3 + ["kafka"] * 3


def test_one_kafka_does_not_wait_for_a_connect_cluster():
    broken = connect(template={"pod": {"affinity": NOWHERE}})
    assert len(deleted(rolled([*KRAFT, broken], kafka(False, template={"pod": HARMLESS})))) == 6


@pytest.mark.parametrize(
    ("facts", "expected"),
    [
        ({}, ["controller-3"]),
        ({"unready": ("-5",)}, ["controller-5"]),
        ({"unready": ("-3", "-4")}, ["controller-4"]),
        ({"unready": ("-1",)}, ["controller-3"]),
        ({"unready": ("-1",), "new": ("-3", "-4", "-5")}, ["a-1"]),
        ({"unready": ("-4",), "new": ("-4",)}, []),
        ({"unready": ("-2",), "new": ("-2", "-3", "-4", "-5")}, []),
        ({"leaving": ("-3",)}, []),
    ],
)
def test_which_pod_strimzi_replaces_next(facts, expected):
    assert next_to_go(KRAFT, **facts) == [f"events-{each}" for each in expected]


def test_strimzi_drops_the_app_labels_of_a_pod_template():
    labels = {"app.kubernetes.io/component": "x", "app.kubernetes.io/name": "x", "team": "x"}
    session = opened(kafka(False), pool(template={"pod": {"metadata": {"labels": labels}}}))
    found = pod_named(session, "events-broker-0").labels
    assert [found.get(key) for key in labels] == [None, "kafka", "x"]


def test_a_templated_volume_gives_each_pod_its_own_claim():
    volume = {"name": "v", "persistentVolumeClaim": {"claimName": "{nodePodName}-x-{nodeId}"}}
    session = opened(kafka(False, template={"pod": {"templatedVolumes": [volume]}}), pool())
    assert claims(session, "events-broker-1") == ["events-broker-1-x-1"]


def cluster(sizes, budget=None, pod=None, version="8.15.0", surge=None):
    """`sizes` is such as "m3 d2": each node set's name, which stands for its roles, and count."""
    sets = [
        node_set(each[:-1], int(each[-1]), config={"node.roles": ROLES[each[0]]})
        | ({"podTemplate": {"spec": pod}} if pod else {})
        for each in sizes.split()
    ]
    limit = {} if budget is None else {"maxUnavailable": budget}
    limit |= {} if surge is None else {"maxSurge": surge}
    return elasticsearch(*sets, version=version, updateStrategy={"changeBudget": limit})


@pytest.mark.parametrize(
    ("sizes", "budget", "facts", "expected"),
    [
        ("b3", 1, {}, "b-2"),
        ("m3 d2", 1, {}, "d-1"),
        ("m3 d3", 2, {}, "d-2 d-1"),
        ("m3 d3", 0, {}, ""),
        # One master at a time, and never all the nodes of a role.
        ("b3", 3, {}, "b-2"),
        ("m3 d3", -1, {}, "d-2 d-1 m-2"),
        ("m3 d1", 2, {}, "d-0 m-2"),
        # A pod that is down uses up the budget, and may be replaced itself.
        ("m3 d3", 1, {"unready": ("d-0",)}, "d-0"),
        ("b3", 1, {"unready": ("b-0",)}, "b-0"),
        ("m3 d3", 1, {"unready": ("d-0",), "new": ("d-0",)}, ""),
        ("m3 d3", 1, {"leaving": ("d-2",)}, ""),
        ("m3", 2, {"unready": ("m-2",), "new": ("m-2",)}, ""),
        # The last master waits for all the others.
        ("m1 d1", 2, {}, "d-0"),
        ("m1 d1", 2, {"new": ("d-0",)}, "m-0"),
    ],
)
def test_which_pods_eck_replaces_next(sizes, budget, facts, expected):
    found = next_to_go([cluster(sizes, budget)], **facts)
    assert found == [f"logs-es-{each}" for each in expected.split()]


@pytest.mark.parametrize(
    ("sizes", "new", "expected"),
    [
        ("m3 h2 w2 c1 f1", (), "f-0"),
        ("m3 h2 w2 c1", (), "c-0"),
        ("m3 h2 w2", (), "w-1"),
        ("m3 h2 w2", ("w-0", "w-1"), "h-1"),
        ("m1 d2", (), "d-1 d-0"),
        ("b2", (), "b-1 b-0"),
    ],
)
def test_a_new_version_starts_with_the_coldest_tier_or_restarts_a_small_cluster(
    sizes, new, expected
):
    older = {"elasticsearch.k8s.elastic.co/version": "8.14.0"}
    found = next_to_go([cluster(sizes)], new=new, labels=older)
    assert found == [f"logs-es-{each}" for each in expected.split()]


@pytest.mark.parametrize(("budget", "lost"), [(None, 1), (2, 2)])
def test_a_bad_change_to_an_elasticsearch_stops_at_the_change_budget(budget, lost):
    sizes = "m3 da1 db1 dc1"
    session = rolled([cluster(sizes, budget)], cluster(sizes, budget, {"affinity": NOWHERE}))
    assert down(session) == ["logs-es-da-0", "logs-es-db-0"][:lost]


def test_eck_replaces_pods_that_never_ran_all_at_once():
    session = rolled([cluster("b3", 0, {"affinity": NOWHERE})], cluster("b3", 0, HARMLESS))
    assert (len(deleted(session)), down(session)) == (3, [])


def test_a_node_set_keeps_its_pods_until_its_successor_is_ready():
    renamed = cluster("m3 db3")
    assert len(deleted(rolled([cluster("m3 da3")], renamed))) == 3
    renamed["spec"]["nodeSets"][1]["podTemplate"] = {"spec": {"affinity": NOWHERE}}
    assert deleted(rolled([cluster("m3 da3")], renamed)) == ["logs-es-da-2"]


@pytest.mark.parametrize(("surge", "most"), [(None, 9), (1, 7), (0, 6)])
def test_max_surge_bounds_the_pods_while_a_node_set_is_renamed(surge, most):
    session = rolled([cluster("m3 da3")], cluster("m3 db3", surge=surge))
    changes = {EventType.CREATED: 1, EventType.DELETED: -1}
    counts = list(accumulate(changes.get(each.what, 0) for each in session.placement.events))
    assert (max(counts), counts[-1], len(deleted(session))) == (most, 6, 3)


def test_a_change_budget_of_nothing_holds_a_renamed_node_set():
    session = rolled([cluster("m3 da3")], cluster("m3 db3", 0, surge=0))
    assert deleted(session) == []
    assert not any("-db-" in pod.name for pod in session.placement.store.pods())


@pytest.mark.parametrize(("version", "gone"), [("8.15.0", []), ("7.14.0", ["logs-es-d-1"])])
def test_eck_does_not_scale_a_pending_pod_away(version, gone):
    first, fewer = (cluster(each, -1, version=version) for each in ("m1 d2", "m1 d1"))
    for body in (first, fewer):
        body["spec"]["nodeSets"][1]["podTemplate"] = {"spec": {"affinity": NOWHERE}}
    assert deleted(rolled([first], fewer)) == gone


def test_an_init_container_without_resources_gets_those_of_elasticsearch():
    body = cluster("b1", pod={"initContainers": [{"name": "sysctl"}]})
    found = spec_of(opened(body), "default/Elasticsearch/logs/b")["initContainers"]
    assert [each["resources"]["limits"]["memory"] for each in found] == ["2Gi", "50Mi", "2Gi"]
