"""What Kubegres, CloudNativePG, RabbitMQ and the Prometheus Operator do once their pods run."""

import pytest

from podgrid_engine.cluster.pod_store import EventType
from podgrid_engine.formats.manifests import documents_from
from podgrid_engine.model.document import Generated
from podgrid_engine.model.labels import ZONE
from podgrid_engine.model.paths import with_value
from podgrid_engine.session import Session
from podgrid_engine.sources.snapshots.custom_shapes import CUSTOM_FIELDS
from podgrid_engine.sources.snapshots.kept_fields import kept_fields
from podgrid_engine.whatif.drain import Drain
from podgrid_engine.whatif.outage import FailNode, Recover
from podgrid_engine.whatif.rollout import Rollout
from tests.support.findings import opened, rules_found, spread
from tests.support.operators import (
    admitted,
    claims,
    kubegres,
    names,
    on_nodes,
    pod_named,
    postgres,
    prometheus,
    rabbitmq,
    resource,
    running_pods,
    spec_of,
    states,
)

ORDERS, PG = "default/Kubegres/orders", "default/Cluster/pg"
ONE_CPU = {"requests": {"cpu": "1"}}


def documents(*bodies):
    return documents_from(bodies, Generated("the change"), "default")


def rolled(first, changed, **options):
    return opened(first, **options).apply(Rollout(documents(changed)))


def overlaid(session, body):
    return Session.open(session.loaded.inventory.overlaid(documents(body)), session.options)


def failed(session, pod):
    return session.apply(FailNode(pod_named(session, pod).node))


def verdict(session):
    return session.placement.stages[-1].verdict


def deleted(session):
    return [each.pod.name for each in session.placement.events if each.what is EventType.DELETED]


def roles(session, label="replicationRole"):
    return {pod.name: pod.labels[label] for pod in session.placement.pods() if pod.is_healthy}


def test_kubegres_replaces_a_lost_standby_under_a_new_index():
    session = failed(opened(kubegres()), "orders-2-0")
    assert list(roles(session)) == ["orders-1-0", "orders-3-0", "orders-4-0"]
    assert claims(session, "orders-4-0") == ["postgres-db-orders-4-0"]
    assert verdict(session).endswith("takes down 1 pod, and 1 is replaced.")
    assert names(session.apply(Recover())) == ["orders-1-0", "orders-3-0", "orders-4-0"]


def test_kubegres_promotes_the_first_standby():
    session = failed(opened(kubegres()), "orders-1-0")
    expected = {"orders-2-0": "primary", "orders-3-0": "replica", "orders-4-0": "replica"}
    assert roles(session) == expected
    assert verdict(session).endswith("takes down 1 pod, and 1 is replaced.")


@pytest.mark.parametrize("spec", [{"failover": {"isDisabled": True}}, {"replicas": 1}])
def test_without_a_failover_nothing_replaces_the_primary(spec):
    session = failed(opened(kubegres(**spec)), "orders-1-0")
    assert "primary" not in roles(session).values()
    assert "nothing replaces orders-1-0" in verdict(session)


def test_kubegres_does_not_reuse_the_index_of_an_instance_that_it_scaled_away():
    session = failed(rolled(kubegres(), kubegres(replicas=2)), "orders-2-0")
    assert list(roles(session)) == ["orders-1-0", "orders-4-0"]


def test_a_terminating_pod_of_kubegres_is_no_instance():
    first, second, third, fourth = running_pods(kubegres(replicas=4))
    second = with_value(second, ("metadata", "deletionTimestamp"), "2026-01-01T00:00:00Z")
    session = opened(admitted(kubegres()), first, second, third, fourth)
    members = session.cluster.workloads[ORDERS].controller.members
    assert [each.name for each in members] == ["orders-1-0", "orders-3-0", "orders-4-0"]


def test_applying_an_affinity_keeps_the_default_that_kubegres_wrote():
    default = spec_of(opened(kubegres()), ORDERS)["affinity"]
    live = admitted(kubegres(scheduler={"affinity": default}))
    change = kubegres(scheduler={"affinity": on_nodes("kubernetes.io/os", "linux")})
    session = overlaid(opened(live), change)
    assert spec_of(session, ORDERS)["affinity"].keys() == {"nodeAffinity", "podAntiAffinity"}
    assert "operator-default-removed" not in rules_found(session)
    # Replacing the whole object does remove it.
    assert "operator-default-removed" in rules_found(overlaid(opened(live), admitted(change)))


def test_the_annotations_of_a_kubegres_reach_only_its_new_pods():
    marked = with_value(kubegres(replicas=4), ("metadata", "annotations"), {"karpenter.sh/x": "y"})
    pods = rolled(kubegres(), marked).placement.pods()
    assert [bool(pod.annotations) for pod in pods] == [False, False, False, True]


def test_inherited_labels_win_and_replace_no_pod():
    labels = {"app.kubernetes.io/name": "orders-db"}
    body = postgres(inheritedMetadata={"labels": labels})
    session = rolled(postgres(), body)
    assert deleted(session) == []
    assert set(roles(session, "app.kubernetes.io/name").values()) == {"orders-db"}
    body["spec"]["topologySpreadConstraints"] = [spread(ZONE, labels)]
    assert rules_found(opened(body)) == []


@pytest.mark.parametrize(("reuses", "state"), [(True, "pending"), (False, "placed")])
def test_without_reuse_an_evicted_instance_gets_a_new_claim(reuses, state):
    window = {"inProgress": True, "reusePVC": reuses}
    session = opened(postgres(nodeMaintenanceWindow=window), nodes="3x1")
    session = session.apply(Drain(pod_named(session, "pg-2").node))
    assert states(session, PG) == ["placed", state, "placed"]


@pytest.mark.parametrize(
    ("spec", "order", "primary"),
    [
        ({}, ["pg-3", "pg-2", "pg-1"], "pg-1"),
        ({"primaryUpdateMethod": "switchover"}, ["pg-3", "pg-2", "pg-1"], "pg-2"),
        ({"primaryUpdateStrategy": "supervised"}, ["pg-3", "pg-2"], "pg-1"),
    ],
)
def test_the_primary_of_cloudnative_pg_is_updated_last(spec, order, primary):
    session = rolled(postgres(**spec), postgres(resources=ONE_CPU, **spec))
    assert deleted(session) == order
    assert [name for name, role in roles(session, "role").items() if role == "primary"] == [primary]
    assert ("supervised" in verdict(session)) is (len(order) == 2)


def test_a_pooler_is_a_deployment():
    spec = {"cluster": {"name": "pg"}, "instances": 2}
    session = opened(resource("postgresql.cnpg.io/v1", "Pooler", "rw", spec))
    pods = list(session.placement.pods())
    assert [pod.labels["cnpg.io/poolerName"] for pod in pods] == ["rw", "rw"]
    assert pods[0].labels["cnpg.io/cluster"] == "pg"


def test_rabbitmq_refuses_to_scale_down():
    session = rolled(rabbitmq(), rabbitmq(replicas=2))
    assert len(names(session)) == 3
    assert "refuses to scale down" in verdict(session)
    assert names(rolled(rabbitmq(), rabbitmq(replicas=0))) == []


def test_each_shard_of_prometheus_gets_a_zone():
    sharding = {"mode": "Topology", "topology": {"values": ["zone-c", "zone-b", "zone-a"]}}
    placement = opened(prometheus(replicas=1, shards=3, shardingStrategy=sharding)).placement
    zones = [placement.nodes.named(pod.node).zone for pod in placement.pods()]
    assert zones == ["zone-c", "zone-b", "zone-a"]
    too_few = opened(prometheus(shards=2, shardingStrategy=sharding))
    assert "must be at least 3" in too_few.cluster.refusals[0].message


@pytest.mark.parametrize("kind", ["Prometheus", "Alertmanager", "ThanosRuler"])
def test_on_delete_rolls_nothing(kind):
    first = prometheus(kind, updateStrategy={"type": "OnDelete"})
    session = rolled(first, with_value(first, ("spec", "resources"), ONE_CPU))
    assert deleted(session) == []
    assert "OnDelete" in verdict(session)


def test_two_pods_of_prometheus_on_the_host_network_share_no_node():
    session = opened(prometheus(hostNetwork=True), nodes="2x1")
    assert states(session, "default/Prometheus/main") == ["placed", "placed", "pending"]


@pytest.mark.parametrize(
    "body",
    [
        kubegres(failover={"isDisabled": True, "promotePod": "orders-2-0"}),
        postgres(primaryUpdateStrategy="supervised", primaryUpdateMethod="switchover"),
        prometheus(updateStrategy={"type": "OnDelete"}, hostNetwork=True, listenLocal=True),
        prometheus(shardingStrategy={"mode": "Topology", "topology": {"values": ["zone-b"]}}),
        prometheus("ThanosRuler", nodeSelector={"a": "b"}),
        rabbitmq(secretBackend={"vault": {"defaultUserPath": "a/b"}}),
        resource(
            "postgresql.cnpg.io/v1", "Pooler", "rw", {"cluster": {"name": "pg"}, "instances": 2}
        ),
    ],
    ids=lambda body: body["kind"],
)
def test_a_snapshot_keeps_what_the_model_reads(body):
    fields = CUSTOM_FIELDS[body["apiVersion"].partition("/")[0], body["kind"]]
    (whole,), (kept,) = (
        opened(each).cluster.workloads.values() for each in (body, body | kept_fields(body, fields))
    )
    assert (kept.template, kept.controller) == (whole.template, whole.controller)


def test_scaling_alertmanager_replaces_its_pods():
    session = rolled(prometheus("Alertmanager", replicas=2), prometheus("Alertmanager"))
    assert deleted(session) == ["alertmanager-main-1", "alertmanager-main-0"]


def test_a_change_of_settings_alone_rolls_pods_that_podgrid_placed():
    session = rolled(rabbitmq(), rabbitmq(rabbitmq={"envConfig": "A=1"}))
    assert deleted(session) == ["queue-server-2", "queue-server-1", "queue-server-0"]


def test_resources_that_are_applied_later_keep_the_default_limits_of_rabbitmq():
    workload = "default/RabbitmqCluster/queue"
    later = spec_of(overlaid(opened(rabbitmq()), rabbitmq(resources=ONE_CPU)), workload)
    assert later["containers"][0]["resources"]["limits"] == {"cpu": "2000m", "memory": "2Gi"}
    at_once = spec_of(opened(rabbitmq(resources=ONE_CPU)), workload)
    assert at_once["containers"][0]["resources"] == ONE_CPU
