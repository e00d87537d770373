import pytest

from podgrid_engine.model.labels import UNREACHABLE_TAINT, ZONE
from podgrid_engine.whatif.drain import Drain, DrainDomain, Upgrade
from podgrid_engine.whatif.outage import FailNode, Recover
from tests.support.findings import apart, opened, pod, running, term, workload
from tests.support.rehearsals import (
    AGENT,
    CLAIM,
    DB,
    WEB,
    budget,
    daemon_set,
    images,
    new_image,
    node_names_of,
    nodes,
    replica,
    sizes,
    stateful_set,
    verdict,
    with_spec,
)

THREE = nodes("a1", "b1", "c1")
CROWDED = running(workload(), "a1", "a1", "a1")


def drained(*bodies):
    return opened(*THREE, *bodies).apply(Drain("a1"))


def test_a_drain_follows_kubectls_rules():
    mirror = pod("etcd", "a1")
    mirror["metadata"]["annotations"] = {"kubernetes.io/config.mirror": "x"}
    scratch = workload(replicas=1, volumes=[{"name": "tmp", "emptyDir": {}}])
    session = drained(*running(scratch, "a1"), daemon_set(), pod("bare", "a1"), mirror)
    staying = {each.workload for each in session.placement.pods_on("a1")}
    assert staying == {AGENT, "default/Pod/etcd"}
    assert len(session.placement.placed(WEB)) == 1
    assert verdict(session) == (
        "Draining a1 evicts 2 pods; it takes down web (its only replica); "
        "nothing brings back bare; "
        "kubectl drain needs --delete-emptydir-data, --force and --ignore-daemonsets."
    )


@pytest.mark.parametrize(
    ("limit", "least"),
    [
        ({"maxUnavailable": 1}, 2),
        ({"minAvailable": 1}, 1),
        ({"minAvailable": "50%"}, 2),
        ({"maxUnavailable": "34%"}, 1),
    ],
)
def test_a_budget_paces_a_drain(limit, least):
    placement = drained(*CROWDED, budget(**limit)).placement
    assert sizes(placement, WEB) == (least, 3)
    assert "a1" not in node_names_of(placement, WEB)
    assert not placement.refusals


@pytest.mark.parametrize(
    "limit", [{"maxUnavailable": 0}, {"minAvailable": 3}, {"minAvailable": "67%"}]
)
def test_a_budget_blocks_a_drain(limit):
    session = drained(*CROWDED, budget(**limit))
    assert node_names_of(session.placement, WEB) == ["a1"] * 3
    assert [each.document.key.kind for each in session.placement.refusals] == [budget()["kind"]]
    assert verdict(session).startswith("The drain of a1 never ends")
    assert "needs 3 healthy pods and has 3" in verdict(session)


def test_a_pod_under_two_budgets_cannot_be_evicted():
    session = drained(*CROWDED, budget(maxUnavailable=3), budget(name="too", maxUnavailable=3))
    assert "a pod may have only one disruption budget" in verdict(session)


def test_a_replacement_that_fits_nowhere_blocks_the_next_eviction():
    web = workload(replicas=2, nodeSelector={ZONE: "a"})
    session = drained(*running(web, "a1", "a1"), budget(maxUnavailable=1))
    assert session.placement.states(WEB) == {"running": 1, "pending": 1}
    assert "never ends" in verdict(session)
    assert "1 pod of web left Pending" in verdict(session)


@pytest.mark.parametrize(("policy", "goes"), [("IfHealthyBudget", False), ("AlwaysAllow", True)])
def test_an_unready_pod_goes_only_if_the_policy_says_so(policy, goes):
    web = workload(replicas=1)
    limit = budget(minAvailable=1, unhealthyPodEvictionPolicy=policy)
    session = drained(web, replica(web, "sick", "a1", ready=False), limit)
    assert (node_names_of(session.placement, WEB) != ["a1"]) == goes


def test_a_volume_keeps_a_drained_pod_pending():
    session = drained(with_spec(stateful_set(), volumeClaimTemplates=[CLAIM]))
    assert node_names_of(session.placement, DB) == ["b1", "c1"]
    assert "its volume is in a, where every node that it can use is cordoned" in verdict(session)


def test_an_old_replica_set_replaces_its_own_pod():
    web = workload(affinity=apart(term()))
    too_large = workload(affinity=apart(term()), cpu="9")
    session = opened(*nodes("a1", "b1", "c1", "c2"), *running(web, "a1", "b1", "c1"))
    placement = session.apply(new_image(too_large)).apply(Drain("a1")).placement
    assert images(placement, WEB) == {"app:1": 3}
    assert node_names_of(placement, WEB) == ["b1", "c1", "c2"]


def test_a_pod_that_tolerates_the_cordon_comes_back():
    web = workload(replicas=1, nodeSelector={ZONE: "a"}, tolerations=[{"operator": "Exists"}])
    assert "the cordon does not keep out web-" in verdict(drained(web))


def test_a_dead_node_cannot_be_drained():
    session = opened(*THREE, stateful_set()).apply(FailNode("a1")).apply(Drain("a1"))
    assert "the node is down, so nothing stops db-" in verdict(session)
    assert [str(each.document.key) for each in session.placement.refusals] == ["Node/a1"]
    assert session.placement.has_problem


@pytest.mark.parametrize("drain", [Drain("a1"), DrainDomain(ZONE, "a"), Upgrade()])
def test_a_node_that_was_found_unreachable_cannot_be_drained_either(drain):
    silent = nodes("a1", taints=[{"key": UNREACHABLE_TAINT, "effect": "NoSchedule"}])
    session = opened(*silent, *THREE[1:], *running(workload(replicas=1), "a1")).apply(drain)
    assert "the node is down, so nothing stops web-0" in verdict(session)
    assert session.placement.has_problem
    assert [each.status.terminating for each in session.placement.pods_on("a1")] == [True]
    assert verdict(session.apply(Recover())) == "No node has failed."


def test_an_assumed_node_that_has_failed_cannot_be_drained():
    session = opened(workload(replicas=6))
    name = session.placement.placed(WEB)[0].node
    (refusal,) = session.apply(FailNode(name)).apply(Drain(name)).placement.refusals
    assert (refusal.document.key.name, refusal.line) == (name, None)


def test_a_zone_is_cordoned_before_any_of_its_nodes_is_drained():
    session = opened(*nodes("a1", "a2", "b1"), *running(workload(), "a1", "a1", "b1"))
    session = session.apply(DrainDomain(ZONE, "a"))
    assert node_names_of(session.placement, WEB) == ["b1"] * 3
    assert verdict(session) == "Draining zone a evicts 2 pods."


def test_an_upgrade_names_where_it_sticks():
    session = opened(*THREE, *running(workload(replicas=1), "b1"), budget(minAvailable=1))
    session = session.apply(Upgrade())
    assert verdict(session).startswith("The upgrade sticks at b1, after 1 node: web-0 cannot")
    assert [each.name for each in session.placement.nodes if each.unschedulable] == ["b1"]


def test_an_upgrade_that_stops_early_says_so(monkeypatch):
    monkeypatch.setattr("podgrid_engine.whatif.drain._MOST_NODES_UPGRADED", 2)
    session = opened(*THREE, *running(workload(replicas=1), "c1")).apply(Upgrade())
    assert "2 nodes of 3 (the rest were not rehearsed) with 0 evictions" in verdict(session)


def test_an_upgrade_names_a_gap_that_it_gets_past():
    session = opened(*THREE, workload(affinity=apart(term())), budget(maxUnavailable=1))
    session = session.apply(Upgrade())
    assert verdict(session).startswith("The upgrade gets through 3 nodes with 3 evictions")
    assert "is Pending while a1 is out" in verdict(session)
    assert node_names_of(session.placement, WEB) == ["a1", "b1", "c1"]


def postgres(instances):
    spec = {"instances": instances, "storage": {"size": "1Gi"}}
    spec["affinity"] = {"podAntiAffinityType": "required"}
    kind = {"apiVersion": "postgresql.cnpg.io/v1", "kind": "Cluster"}
    session = opened(*THREE, {**kind, "metadata": {"name": "pg"}, "spec": spec})
    return session, [each.node for each in session.placement.pods_of("default/Cluster/pg")]


@pytest.mark.parametrize(("instances", "passes"), [(1, False), (2, True), (3, True)])
def test_cloudnative_pg_moves_its_primary_off_a_drained_node(instances, passes):
    session, (primary, *_) = postgres(instances)
    assert bool(session.apply(Drain(primary)).placement.refusals) is not passes
    assert ("gets through 3 nodes" in verdict(session.apply(Upgrade()))) is passes


@pytest.mark.parametrize(("first", "primary"), [(0, 1), (1, 0)])
def test_cloudnative_pg_moves_its_primary_even_with_an_instance_pending(first, primary):
    session, homes = postgres(3)
    session = session.apply(Drain(homes[first])).apply(Drain(homes[primary]))
    assert f"Draining {homes[primary]} evicts 1 pod" in verdict(session)


@pytest.mark.parametrize(("first", "second"), [(0, 2), (1, 2)])
def test_cloudnative_pg_lets_one_standby_go_at_a_time(first, second):
    session, homes = postgres(3)
    session = session.apply(Drain(homes[first])).apply(Drain(homes[second]))
    assert f"The drain of {homes[second]} never ends" in verdict(session)
