import pytest

from podgrid_engine.cluster.pools.disruption_rules import read_disruption_rules
from podgrid_engine.model.labels import DO_NOT_DISRUPT, INSTANCE_TYPE, ZONE
from podgrid_engine.sources.snapshots.custom_shapes import CUSTOM_FIELDS
from podgrid_engine.sources.snapshots.stripping import strip_custom
from podgrid_engine.support.errors import InputError
from podgrid_engine.whatif.drain import Upgrade
from podgrid_engine.whatif.karpenter_disruption import Consolidate, Drift
from tests.support.autoscalers import POOL, controller, node_pool, own, rule
from tests.support.findings import node, opened, spread, workload

CAPACITY_TYPE = "karpenter.sh/capacity-type"
SIZES = {"small": 2, "medium": 4, "large": 8}
CATALOG = own(
    "InstanceCatalog",
    "mine",
    types=[
        {"name": name, "capacity": {"cpu": cpu, "memory": "16Gi"}, "price": cpu}
        for name, cpu in SIZES.items()
    ],
)


def machine(name, type_="medium", capacity_type="on-demand"):
    labels = {POOL: "pool", INSTANCE_TYPE: type_, CAPACITY_TYPE: capacity_type}
    return node(name, f"zone-{name}", labels, cpu=str(SIZES[type_]))


def pool(*budgets, **disruption):
    disruption["budgets"] = list(budgets) or [{"nodes": "100%"}]
    return node_pool("pool", rule(CAPACITY_TYPE, "on-demand"), disruption=disruption)


def after(what_if, *bodies):
    placement = opened(CATALOG, *bodies).apply(what_if).placement
    assert not placement.unplaced
    return sorted(each.instance_type for each in placement.nodes), placement.stages[-1].verdict


def protected(**fields):
    body = workload(**fields)
    body["spec"]["template"]["metadata"]["annotations"] = {DO_NOT_DISRUPT: "true"}
    return body


def budget(**spec):
    spec["selector"] = {"matchLabels": {"app": "web"}}
    kind = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget"}
    return kind | {"metadata": {"name": "web"}, "spec": spec}


THREE = [machine(name) for name in "abc"]


def test_consolidation_undoes_a_spread_that_was_only_luck():
    types, verdict = after(Consolidate(), *THREE, pool(), workload(cpu="500m"))
    assert types == ["small"]
    assert verdict.split(". ")[:4] == [
        "Consolidation removes 3 nodes and launches 1",
        "That saves 10.00 an hour",
        "The spread worsens for web (zones 1·1·1 → 0·3·0)",
        "Nodes a, b and c go.",
    ]


def test_pods_that_gather_on_a_node_within_one_zone_are_worse_spread():
    nodes = [machine(name) for name in "abc"]
    for each in nodes:
        each["metadata"]["labels"][ZONE] = "zone-a"
    _, verdict = after(Consolidate(), *nodes, pool(), workload(cpu="500m"))
    assert "The spread worsens for web (1 → 3 pods on one node)." in verdict


def test_no_saving_is_given_when_a_node_has_no_price():
    unpriced = machine("b")
    unpriced["metadata"]["labels"][INSTANCE_TYPE] = "unlisted"
    _, verdict = after(Consolidate(), machine("a"), unpriced, pool())
    assert verdict == "Consolidation removes 2 nodes. Nodes a and b go."


@pytest.mark.parametrize(("policy", "zones"), [("Respect", 3), ("Ignore", 1)])
def test_a_soft_spread_survives_only_while_karpenter_respects_preferences(policy, zones):
    web = workload(cpu="500m", topologySpreadConstraints=[spread(ZONE, required=False)])
    types, _ = after(Consolidate(), *THREE, pool(), web, controller(PREFERENCE_POLICY=policy))
    assert types == ["small"] * zones


@pytest.mark.parametrize(
    ("bodies", "hold"),
    [
        ([pool(), protected()], f"has {DO_NOT_DISRUPT}"),
        ([pool(), workload(), budget(maxUnavailable=0)], "budget web allows no eviction"),
        ([pool({"nodes": "0"}), workload()], "the budgets of NodePool pool allow no disruption"),
        ([pool(consolidateAfter="Never"), workload()], "consolidateAfter: Never"),
        ([pool(consolidationPolicy="WhenEmpty"), workload()], "consolidates only empty nodes"),
        ([pool(), workload(cpu="3")], "no cheaper node would hold its pods"),
    ],
)
def test_what_holds_a_node_is_named(bodies, hold):
    types, verdict = after(Consolidate(), *THREE, *bodies)
    assert types == ["medium"] * 3
    assert verdict.startswith("Consolidation removes no node")
    assert hold in verdict


def test_empty_nodes_go_unless_they_are_annotated():
    kept = machine("b")
    kept["metadata"]["annotations"] = {DO_NOT_DISRUPT: "true"}
    types, verdict = after(Consolidate(), machine("a"), kept, pool(consolidationPolicy="WhenEmpty"))
    assert types == ["medium"]
    assert verdict.endswith(f"Node a goes. Node b stays, as the node has {DO_NOT_DISRUPT}.")


def test_a_spot_node_is_not_replaced_by_another():
    bodies = machine("a", "large", "spot"), node_pool(), workload(replicas=1)
    types, verdict = after(Consolidate(), *bodies)
    assert (types, "SpotToSpotConsolidation" in verdict) == (["large"], True)


def test_drift_replaces_every_node_whatever_it_costs():
    web = workload(cpu="3", topologySpreadConstraints=[spread()])
    types, verdict = after(Drift("pool"), *THREE, pool(), web, budget(maxUnavailable=1))
    assert types == ["medium"] * 3
    assert verdict.startswith("Drift removes 3 nodes and launches 3")
    assert "worsens" not in verdict


def test_only_a_grace_period_lets_drift_pass_a_protected_pod():
    patient, hasty = pool(), pool()
    hasty["spec"]["template"]["spec"]["terminationGracePeriod"] = "1h"
    bodies = machine("a"), protected(replicas=1), budget(maxUnavailable=0)
    assert after(Drift(), patient, *bodies)[0] == ["medium"]
    assert after(Drift(), hasty, *bodies)[0] == ["small"]


def test_an_upgrade_waits_for_a_protected_pod_only_on_the_nodes_of_karpenter():
    assert "Karpenter waits" in after(Upgrade(), machine("a"), pool(), protected(replicas=1))[1]
    others = node("a", "zone-a"), node("b", "zone-b")
    assert "gets through" in after(Upgrade(), *others, pool(), protected(replicas=1))[1]


def test_a_snapshot_keeps_the_rules_of_disruption():
    body = pool({"nodes": "2"}, consolidationPolicy="WhenEmpty")
    body["spec"]["template"]["spec"]["terminationGracePeriod"] = "1h"
    kept = strip_custom(body, CUSTOM_FIELDS["karpenter.sh", "NodePool"])
    assert read_disruption_rules(kept) == read_disruption_rules(body) != read_disruption_rules({})


def test_a_static_pool_drifts_but_is_not_consolidated():
    bodies = machine("a"), node_pool(replicas=1), workload(replicas=1)
    assert "NodePool pool is static" in after(Consolidate(), *bodies)[1]
    assert after(Drift(), *bodies)[0] == ["small"]


def test_the_pool_must_exist():
    with pytest.raises(InputError, match='no NodePool "other"; try pool'):
        after(Drift("other"), *THREE, pool())
    with pytest.raises(InputError, match="no ready NodePool"):
        after(Consolidate(), *THREE)


@pytest.mark.parametrize(
    ("budgets", "allowed"),
    [
        (None, 3),
        ([], 21),
        ([{"nodes": "50%"}, {"nodes": "5"}], 5),
        ([{"nodes": "0", "reasons": ["Empty"]}, {"nodes": "2", "reasons": ["Drifted"]}], 2),
        ([{"nodes": "0", "schedule": "@daily", "duration": "1h"}, {"nodes": "4"}], 4),
    ],
)
def test_the_tightest_budget_for_the_reason_counts(budgets, allowed):
    spec = {} if budgets is None else {"disruption": {"budgets": budgets}}
    assert read_disruption_rules({"spec": spec}).allowed(21, "Drifted") == allowed
