"""`podgrid diff` where the input does not show the old layout, or the labels of the nodes."""

import pytest

from tests.support.git import changed, diff, in_a_repository, regressions
from tests.support.replicated import DB, WEB, apart, deployment, node, spread, stateful_set

__all__ = ["in_a_repository"]

ZONE, HOST = "topology.kubernetes.io/zone", "kubernetes.io/hostname"
EVEN = {"topologySpreadConstraints": [spread(ZONE, app="db")]}


def database(replicas=3, **rules):
    return {"db.yaml": stateful_set(replicas, claim={}, **rules)}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "rules", [EVEN, {"affinity": apart(ZONE, app="db")}, {"affinity": apart(HOST, app="db")}]
)
def test_a_rule_that_the_volumes_may_break_is_a_regression_under_any_seed(rules, seed):
    result = changed(database(), database(**rules), "--nodes", "3x2", "--seed", seed)
    assert regressions(result) == {(DB, "pod-pending")}
    message = result.json["regressions"][0]["message"]
    assert "depending on where its volumes are" in message
    assert "The old rules allow zones" in message


def test_the_report_is_red_and_names_the_way_to_keep_the_rule():
    result = changed(database(), database(**EVEN), "--nodes", "3x2", output="markdown")
    assert result.out.startswith("### ❌ podgrid: 1 regression")
    assert "with their claims, one at a time" in result.out


@pytest.mark.parametrize("output", ["text", "markdown"])
def test_the_table_agrees_with_the_regression(output):
    result = changed(database(), database(**EVEN), "--nodes", "3x2", output=output)
    assert "lucky → safe or stuck" in result.out
    assert "can get stuck, dips to 2 ready" in result.out
    assert "finishes" not in result.out
    assert diff("--nodes", "3x2").workload(DB)["can_get_stuck"]


def test_a_single_volume_may_be_in_a_zone_that_the_change_leaves():
    nodes = [node(f"a{n}", "zone-a", disk="fast") for n in range(4)] + [node("b", "zone-b", cpu=1)]
    before = {**database(1, cpu="900m"), "nodes.yaml": nodes}
    result = changed(before, database(1, cpu="900m", nodeSelector={"disk": "fast"}))
    assert result.workload(DB)["rollout"]["finishes"]
    assert regressions(result) == {(DB, "pod-pending")}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (database(affinity=apart(ZONE, app="db")), database(**EVEN)),
        (database(), database(cpu="200m")),
        ({"db.yaml": stateful_set(3)}, {"db.yaml": stateful_set(3, **EVEN)}),
    ],
    ids=["the old rules keep them apart", "no new rule", "no volumes"],
)
def test_no_layout_of_the_old_rules_stops_these(before, after):
    result = changed(before, after, "--nodes", "3x2")
    assert regressions(result) == set()
    assert not result.workload(DB)["can_get_stuck"]


def test_what_is_shown_as_worse_and_excused_is_said_with_its_reason():
    rules = {"topologySpreadConstraints": [spread(ZONE)]}
    changed({"a.yaml": deployment(3, **rules)}, {"a.yaml": deployment(3, cpu="110m", **rules)})
    results = {seed: diff("--seed", seed) for seed in range(6)}
    worse = [
        s for s, e in results.items() if "exposed" in e.workload(WEB)["after"]["verdict"].values()
    ]
    assert worse
    assert [seed for seed, each in results.items() if each.json["excused"]] == worse
    why = results[worse[0]].json["excused"][0]["why"]
    assert "luck" in why or "plain restart" in why
    text, markdown = (diff("--seed", worse[0], output=each) for each in ("text", "markdown"))
    assert text.status == 0
    assert "Excused: default/web: It goes from lucky to exposed." in text.out
    assert markdown.out.startswith("### ⚠️ podgrid: No regressions · 1 worse but excused")


def selecting(value):
    return {"web.yaml": deployment(3, nodeSelector={"workload": value})}


@pytest.mark.parametrize("nodes", [(), ("--nodes", "3x2")])
def test_a_label_that_only_the_change_selects_is_named_as_assumed(nodes):
    result = changed(selecting("data"), selecting("search"), *nodes)
    assert [each["what"] for each in result.json["unchecked"]] == ["node label workload=search"]
    last = diff(*nodes, output="text").out.split("\n\n")[-1]
    assert "1 unchecked · assumed that nodes have workload=search" in " ".join(last.split())
    heading, body = diff(*nodes, output="markdown").out.split("\n", 1)
    assert heading.startswith("### ⚠️")
    assert "workload=search" in heading
    assert "could not be checked" in body
    assert diff(*nodes, "--fail-on-unchecked").status == 1


def test_a_label_that_the_old_side_or_the_nodes_show_is_not_assumed():
    other = {"other.yaml": deployment(1, name="other", nodeSelector={"workload": "search"})}
    assert not changed(selecting("data") | other, selecting("search")).json["unchecked"]
    given = ("--nodes", "3x1,workload=data", "--nodes", "3x1,workload=logs")
    assert not changed(selecting("data"), selecting("logs"), *given).json["unchecked"]
