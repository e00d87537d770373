"""The actions that improve a verdict, the cost of an outage, and the line after a step."""

from functools import reduce

import pytest

from podgrid_engine.analysis.verdicts import verdict
from podgrid_engine.analysis.verdicts.change import effect
from podgrid_engine.findings.summary import advice, outage_costs
from podgrid_engine.model.labels import ZONE
from podgrid_engine.session import Session
from podgrid_engine.whatif.outage import FailZone
from podgrid_engine.whatif.scaling import Scale
from tests.support.findings import running, spread, workload
from tests.support.replicated import DB, WEB, deployment, node, stateful_set
from tests.support.sessions import open_objects

NODES = [node(f"{zone}{number}", zone) for zone in "abc" for number in (1, 2)]
FIVE_AND_ONE = ("a1", "a1", "a1", "a2", "a2", "b1")


def web_on(*nodes, beside=(), **rules):
    return open_objects(*NODES, *beside, *running(workload(replicas=len(nodes), **rules), *nodes))


def taken(session, action):
    return reduce(Session.apply, action.steps, session)


@pytest.mark.parametrize("rules", [[], [spread(required=False)], [spread()]])
def test_a_skewed_deployment_gets_a_required_spread_by_revision(rules):
    session = web_on(*FIVE_AND_ONE, topologySpreadConstraints=rules)
    action = advice(session, WEB).actions[0]
    assert action.outcome == "exposed → safe, 5·1·0 → 2·2·2"
    after = taken(session, action)
    rule = after.placement.workloads[WEB].template["spec"]["topologySpreadConstraints"][0]
    assert (rule["whenUnsatisfiable"], rule["matchLabelKeys"]) == (
        "DoNotSchedule",
        ["pod-template-hash"],
    )
    assert effect(session, after, WEB) == ("better", action.outcome)
    assert effect(after, session, WEB) == ("worse", "safe → exposed, 2·2·2 → 5·1·0")


def test_one_action_frees_a_pinned_workload_and_keeps_its_other_node_rules():
    linux = {"kubernetes.io/os": "linux"}
    nodes = [node(f"{zone}{number}", zone, **linux) for zone in "abc" for number in (1, 2)]
    web = workload(replicas=2, nodeSelector={ZONE: "a", **linux})
    session = open_objects(*nodes, *running(web, "a1", "a2"))
    (action,) = advice(session, WEB).actions
    after = taken(session, action)
    assert (len(action.steps), verdict(after, WEB).level) == (1, "safe")
    assert after.placement.workloads[WEB].template["spec"]["nodeSelector"] == linux


def test_a_pod_without_room_gets_a_node_of_its_group():
    data = {"eks.amazonaws.com/nodegroup": "data"}
    db = stateful_set(2, cpu="6", nodeSelector=data)
    session = open_objects(*NODES, node("d1", "b", **data), db)
    titles = {each.title: each.outcome for each in advice(session, DB).actions}
    assert titles["Add one more data node in b"] == "stuck → exposed, 0·1·0 → 0·2·0"


def test_a_budget_that_blocks_drains_is_loosened():
    budget = {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": "web"},
        "spec": {"selector": {"matchLabels": {"app": "web"}}, "maxUnavailable": 0},
    }
    action = advice(web_on("a1", "b1", beside=[budget]), WEB).actions[0]
    assert (action.title, action.outcome) == ("Set maxUnavailable to 1", "exposed → lucky, 1·1·0")


def test_no_action_is_offered_where_none_helps():
    nodes = [node("a1", "a", gpu="yes"), node("a2", "a", gpu="yes"), node("b1", "b")]
    session = open_objects(*nodes, deployment(2, nodeSelector={"gpu": "yes"}))
    actions, lack = advice(session, WEB)
    assert (verdict(session, WEB).level, actions) == ("exposed", [])
    assert lack.endswith("they lack a node that suits them in b.")


def test_only_a_stateless_workload_is_offered_a_second_replica():
    session = open_objects(*NODES, deployment(1), stateful_set(1))
    assert advice(session, WEB).actions[0].outcome.startswith("single → safe")
    assert not advice(session, DB).actions


def test_the_cost_of_the_fullest_zone_and_node():
    costs = outage_costs(web_on("a1", "a2", nodeSelector={ZONE: "a"}), WEB)
    assert [(each.text, each.is_grave) for each in costs] == [
        ("Losing a takes both replicas; 2 replacements would stay Pending.", True),
        ("Losing a1 leaves 1 of 2 replicas; the replacement fits elsewhere.", False),
    ]


def test_the_line_names_another_workload_that_suffers():
    session = web_on("b1", "c1", beside=[stateful_set(1, nodeSelector={ZONE: "a"})])
    after = session.apply(FailZone("a"))
    assert effect(session, after, WEB) == ("worse", "still lucky, 0·1·1; db single → stuck")


def test_a_quick_line_promises_nothing():
    session = open_objects(*NODES, deployment(1))
    after = session.apply(Scale("web", 3))
    direction, text = effect(session, after, WEB, quick=True)
    assert (direction, text.partition(",")[0]) == ("better", "no longer single")
