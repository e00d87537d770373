"""What `place` says about a what-if agrees with its own grid, legend and fixes."""

import re

import pytest

from podgrid_engine.model.labels import ZONE
from tests.support.autoscalers import member, node_pool, own
from tests.support.command_line import manifest, podgrid
from tests.support.findings import container, node, running, spread, three_zones, workload


@pytest.fixture
def said(tmp_path):
    """Runs a command on some objects, and gives its output without line breaks or padding."""

    def run(command, bodies, *flags, rollout=None):
        if rollout:
            flags += ("--rollout", manifest(tmp_path / "next.yaml", rollout))
        result = podgrid(command, "-f", manifest(tmp_path / "now.yaml", *bodies), *flags)
        assert result.status < 2, result.err
        return " ".join(result.out.split())

    return run


def test_drift_names_the_workloads_that_end_worse_spread_with_the_worst_first(said):
    # The pool has lost zone-a, and only its node there is replaced.
    bodies = [member("a", "zone-a"), node("b", "zone-b"), node("c", "zone-c")]
    bodies += [node_pool(zones=["zone-b"]), *running(workload("agent", kind="DaemonSet"), *"abc")]
    bodies += running(workload("early", 4), *"aabc")
    bodies += running(workload("late", 2, nodeSelector={ZONE: "zone-b"}), *"ab")
    for name in ("even", "level", "steady"):
        bodies += running(workload(name, 2, nodeSelector={ZONE: "zone-b"}), *"bb")
    text = said("place", bodies, "--drift")
    assert "worsens for late (zones 1·1·0 → 0·2·0) and early (zones 2·1·1 → 0·2·2)." in text
    assert "default/early 2·1·1 → 2·2 lucky" in text


def argo_rollout(image):
    body = workload("api", 6, "Rollout", containers=[container("1500m") | {"image": image}])
    canary = {
        "canaryService": "api-canary",
        "stableService": "api-stable",
        "trafficRouting": {"nginx": {"stableIngress": "api"}},
        "steps": [{"setWeight": 20}, {"setWeight": 50}],
    }
    body["spec"]["strategy"] = {"canary": canary}
    return body | {"apiVersion": "argoproj.io/v1alpha1"}


def test_a_rollout_that_only_room_can_free_is_offered_all_the_nodes_that_it_needs(said):
    bodies = [*three_zones(), node("a2", "zone-a"), argo_rollout("api:1")]
    text = said("place", bodies, rollout=argo_rollout("api:2"))
    assert "default/Rollout/api 8/9" in text
    assert "Fix: Add one more node like b1 in zone-b and one more node like c1 in zone-c" in text
    assert "(the rollout finishes; Pending 1 → 0; zones 4·2·2 → 2·2·2;" in text


def test_no_pod_is_to_be_removed_just_so_that_other_replicas_are_pending(said):
    bodies = [*three_zones(), node("a2", "zone-a"), argo_rollout("api:1")]
    text = said("check", bodies, rollout=argo_rollout("api:2"))
    assert "rollout-deadlock" in text
    assert "Move or remove" not in text


def elasticsearch(**tiers):
    """Each keyword names a node set, and gives the tier of nodes that it selects."""
    sets = [
        {
            "name": name,
            "count": 3,
            "config": {"node.roles": ["master" if name == "master" else "data"]},
            "podTemplate": {"spec": {"nodeSelector": {"tier": tier}}},
        }
        for name, tier in tiers.items()
    ]
    kind = {"apiVersion": "elasticsearch.k8s.elastic.co/v1", "kind": "Elasticsearch"}
    return kind | {"metadata": {"name": "logs"}, "spec": {"version": "8.15.0", "nodeSets": sets}}


LOGS = [*three_zones(labels={"tier": "data"}), elasticsearch(master="data", data="data")]


def test_a_mistake_in_two_node_sets_is_fixed_in_the_file_and_the_second_is_named(said):
    text = said("place", LOGS, rollout=elasticsearch(master="search", data="search"))
    assert "logs/master is held back at 0 new and 3 old pods; it waits for logs-es-data-2" in text
    assert "Not touched" not in text
    assert "Fix: Remove tier=search from the nodeSelector (Pending 1 → 0;" in text
    assert "the rollout then sticks at logs/master" in text
    assert "not in a file" not in text


def test_a_removed_node_set_that_keeps_pods_has_a_row_and_wants_none(said):
    text = said("place", LOGS, rollout=elasticsearch(master="data", hot="search"))
    (left,) = re.findall(r"Elasticsearch/logs/data ([1-3])/0", text)
    assert f"no verdict: It wants no replicas, but still has {left} pod" in text


def node_class(*devices):
    spec = {"amiSelectorTerms": [{"alias": "al2023@latest"}], "blockDeviceMappings": list(devices)}
    kind = {"apiVersion": "karpenter.k8s.aws/v1", "kind": "EC2NodeClass"}
    return kind | {"metadata": {"name": "default"}, "spec": spec}


ONE_TYPE = own("InstanceCatalog", "ours", types=[{"name": "m6i.large", "price": 1}])
ROOT = {"deviceName": "/dev/xvda", "ebs": {"volumeSize": "50Gi"}}
OTHER = {"deviceName": "/dev/xvdz", "ebs": {"volumeSize": "500Gi"}}


@pytest.mark.parametrize(
    ("devices", "size", "room", "needed"),
    [([OTHER, ROOT], 50, 44, 70), ([OTHER], 20, 17, 80), ([], 20, 17, 80)],
)
def test_a_pod_that_outgrows_the_disk_is_offered_a_larger_one(said, devices, size, room, needed):
    main = container() | {"resources": {"requests": {"ephemeral-storage": "60Gi"}}}
    bodies = [node_pool(aws=True), node_class(*devices), ONE_TYPE]
    text = said("check", [*bodies, workload(replicas=1, containers=[main])])
    assert f"the volumeSize of EC2NodeClass default is {size}Gi" in text
    assert f"fix: Raise the volumeSize of EC2NodeClass default to {needed}Gi Pending 1 → 0" in text
    assert f"request of container main to {room}Gi Pending 1 → 0" in text
    assert "not in a file" not in text


def test_a_spread_that_rules_out_new_nodes_is_named_beside_the_lack_of_room(said):
    nodes = [member(zone, f"zone-{zone}", cpu="1") for zone in "abc"]
    web = workload(cpu="1", topologySpreadConstraints=[spread()])
    text = said("place", [*nodes, node_pool(), web], "--fail-zone", "zone-a")
    why = "no suitable node has room, and the required spread rules out a new one"
    assert f"left Pending ({why})" in text
    assert f"is Pending: {why}." in text


def test_a_zone_without_nodes_is_a_risk_for_new_pods_and_a_fact_for_running_ones(said):
    bodies = [member("a", "zone-a"), member("b", "zone-b"), node_pool()]
    web = workload(replicas=6, topologySpreadConstraints=[spread()])
    assert "The pods can spread 3·3·0" in said("check", [*bodies, web])
    assert "The pods spread 3·3·0" in said("check", [*bodies, *running(web, *"aaabbb")])


@pytest.mark.parametrize(
    ("zones", "words"),
    [
        ("aabb", "is in only 2 of 3 zones now, and"),
        ("aabc", "is spread now"),
        ("ab", "is spread now"),
    ],
)
def test_a_workload_that_leaves_out_a_zone_it_could_fill_is_not_called_spread(said, zones, words):
    pods = running(workload(replicas=len(zones)), *(f"{zone}1" for zone in zones))
    assert f"lucky: It {words}" in said("place", [*three_zones(), *pods])


def test_the_odds_own_up_to_a_layout_in_the_grid_that_no_run_gave(said):
    # The limit keeps Karpenter's first batch to two nodes, and web is first in the queue for them.
    sizes = {"small": 4, "huge": 16}
    types = [
        {"name": name, "capacity": {"cpu": cpu, "memory": "64Gi", "pods": 11}, "price": cpu}
        for name, cpu in sizes.items()
    ]
    bodies = [own("InstanceCatalog", "ours", types=types), node_pool(limits={"cpu": 20})]
    bodies += [workload("web", 6, topologySpreadConstraints=[spread()]), workload("worker", 30)]
    text = said("place", bodies, "--runs", 1)
    assert "The grid's 3·3 can happen too, but came up in no run." in text
    assert "came up in no run" not in said("place", [*three_zones(), bodies[2]], "--runs", 1)


def test_a_pod_that_is_lost_with_its_node_and_not_replaced_gives_status_0(tmp_path):
    path = manifest(tmp_path / "db.yaml", *three_zones(), workload("db", kind="StatefulSet"))
    result = podgrid("place", "-f", path, "--fail-zone", "zone-a", "-o", "json")
    assert result.workload("default/StatefulSet/db")["verdict"]["level"] == "stuck"
    assert result.status == 0
