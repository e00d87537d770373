"""What `place` says of a drain: what it left undone, and why the evicted pods do not return."""

import pytest

from podgrid_engine.model.labels import ZONE
from tests.support.autoscalers import member, node_pool
from tests.support.command_line import manifest, podgrid
from tests.support.findings import expression, node, running, spread, workload
from tests.support.rehearsals import budget

DATA = {"group": "data"}


@pytest.fixture
def run(tmp_path):
    def run(bodies, *flags, command="place"):
        result = podgrid(command, "-f", manifest(tmp_path / "now.yaml", *bodies), *flags)
        assert result.status < 2, result.err
        return result

    return run


def words(result):
    return " ".join(result.out.split())


def blocked_at_a2():
    return [
        *(node(name, f"zone-{name[0]}") for name in ("a1", "a2", "a3", "b1")),
        *running(workload("agent", kind="DaemonSet"), "a1", "a2", "a3", "b1"),
        *running(workload("early", 1), "a1"),
        *running(workload("blocker", 1), "a2"),
        *running(workload("late", 1), "a3"),
        *running(workload("away", 1), "b1"),
        budget("blocker", maxUnavailable=0),
    ]


def test_a_blocked_drain_names_what_it_never_reaches_and_calls_none_of_it_untouched(run):
    text = words(run(blocked_at_a2(), "--drain-zone", "zone-a"))
    assert "has 1; it never reaches a3;" in text
    due, untouched = text.split("Still to be evicted from a2 and a3:")[1].split("Not touched:")
    assert "default/blocker" in due and "default/late" in due and "default/away" not in due
    assert "default/away" in untouched
    assert "default/blocker" not in untouched and "default/late" not in untouched


def test_the_json_lists_what_a_drain_has_left_to_do(run):
    assert run(blocked_at_a2(), "--drain-zone", "zone-a", "-ojson").json["undrained"] == [
        {"node": "a2", "reached": True, "pods": ["default/blocker-0"]},
        {"node": "a3", "reached": False, "pods": ["default/late-0"]},
    ]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--drain", "a1"], {}),
        (["--drain", "a2"], {"a2": True}),
        (["--upgrade"], {"a2": True, "a3": False, "b1": False}),
        (["--drain-zone", "zone-a", "--drain", "a3"], {"a2": True}),
        (["--drain-zone", "zone-a", "--remove-node", "a2"], {"a3": False}),
    ],
)
def test_a_node_is_undrained_until_it_is_drained_or_gone(run, flags, expected):
    undrained = run(blocked_at_a2(), *flags, "-ojson").json["undrained"]
    assert {each["node"]: each["reached"] for each in undrained} == expected


def test_a_blocked_upgrade_leaves_no_workload_untouched(run):
    text = words(run(blocked_at_a2(), "--upgrade"))
    assert "it never reaches a3 and b1" in text
    assert "Not touched" not in text


def test_a_drifted_node_that_a_budget_holds_is_still_to_be_drained(run):
    bodies = [member("a", "zone-a"), node_pool(), *running(workload("web", 1), "a")]
    text = words(run([*bodies, budget(maxUnavailable=0)], "--drift"))
    assert "Still to be evicted from a: ▲ default/web" in text


def database(*more):
    """Its volume is in zone-a, where a1 is the only node that it selects."""
    reach = {"nodeSelectorTerms": [{"matchExpressions": [expression(ZONE, "In", "zone-a")]}]}
    disk = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    volume = disk | {
        "capacity": {"storage": "1Gi"},
        "csi": {"driver": "disk.example.com", "volumeHandle": "disk"},
        "claimRef": {"namespace": "default", "name": "data"},
        "nodeAffinity": {"required": reach},
    }
    claim = disk | {"volumeName": "disk", "resources": {"requests": {"storage": "1Gi"}}}
    bound = {"name": "data", "annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
    mounts = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    return [
        {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "disk"}}
        | {"spec": volume},
        {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": bound, "spec": claim},
        node("a1", "zone-a", DATA),
        node("b1", "zone-b", DATA),
        *running(workload("db", 1, cpu="2", nodeSelector=DATA, volumes=mounts), "a1"),
        *more,
    ]


@pytest.mark.parametrize("others", [[], [node("c1", "zone-c", DATA, cpu="1")], [node_pool()]])
def test_a_volume_in_a_drained_zone_waits_for_the_uncordon(run, others):
    text = words(run(database(*others), "--drain-zone", "zone-a"))
    assert "Pending: its volume is in zone-a, where every node that it can use is cordoned." in text
    assert "can use the volume is cordoned. It can run once a1 is uncordoned." in text
    assert "Fix: Uncordon a1 when the work is done (Pending 1 → 0;" in text
    assert "1 node(s) were unschedulable" in text


def test_no_fix_puts_a_pod_back_into_the_zone_that_is_being_emptied(run):
    web = running(workload("web", 2, topologySpreadConstraints=[spread()]), "a1", "b1")
    checked = run(database(*web), "--drain-zone", "zone-a", "-ojson", command="check").json
    titles = [fix["title"] for each in checked["findings"] for fix in each["fixes"]]
    assert "Set nodeTaintsPolicy to Honor" in titles
    assert not [each for each in titles if "zone-a" in each or "nodeSelector" in each]


def test_one_drained_node_may_be_replaced_in_its_zone(run):
    text = words(run(database(node("a2", "zone-a", DATA, cpu="1")), "--drain", "a1"))
    assert "no node that can reach its volume has room, apart from the cordoned a1" in text
    assert "The closest is a2: the pod needs 2 cpu" in text
    assert "It can run once a1 is uncordoned. Fix: Add one more node like a1 in zone-a" in text


def test_a_pod_that_selects_only_cordoned_nodes_says_so(run):
    web = running(workload("web", 1, nodeSelector=DATA), "a1")
    text = words(run([node("a1", "zone-a", DATA), node("b1", "zone-b"), *web], "--drain", "a1"))
    assert "is Pending: every node that suits it is cordoned." in text


@pytest.mark.parametrize(
    ("zone", "flags", "refills"),
    [("zone-a", [], True), ("zone-b", [], False), ("zone-a", ["--no-autoscale"], False)],
)
def test_a_drain_says_when_the_autoscaler_refills_the_zone(run, zone, flags, refills):
    bodies = [member("a", "zone-a"), node_pool(zones=[zone]), *running(workload("web", 1), "a")]
    text = words(run(bodies, "--drain-zone", "zone-a", *flags))
    said = "The autoscaler refills zone zone-a with 1 new node, which --no-autoscale prevents."
    assert (said in text, "refills" in text) == (refills, refills)
