"""A new required rule is proved only for a new deployment, unless the volumes have been seen."""

import pytest

from podgrid_engine.analysis.verdicts import verdict
from podgrid_engine.findings.goals import Survive, propose
from podgrid_engine.findings.run import check, proven_fixes
from podgrid_engine.findings.summary import advice
from podgrid_engine.whatif.proof import Intent
from podgrid_engine.whatif.rollout import Rollout
from podgrid_tui.saving import plan_of
from tests.support.command_line import manifest, podgrid
from tests.support.replicated import DB, node, running, spread, stateful_set
from tests.support.sessions import open_objects

ZONE = "topology.kubernetes.io/zone"
CAVEAT = "only for a new deployment"
NODES = [node(f"{zone}{n}", f"zone-{zone}") for zone in "abc" for n in (1, 2)]
EVEN = {"topologySpreadConstraints": [spread(ZONE, app="db")]}


def running_on(*nodes):
    pods = [running(f"db-{n}", on, app="db") for n, on in enumerate(nodes)]
    owner = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "uid": "1"}
    for pod in pods:
        pod["metadata"]["ownerReferences"] = [owner | {"controller": True}]
        claim = {"claimName": f"data-{pod['metadata']['name']}"}
        pod["spec"]["volumes"] = [{"name": "data", "persistentVolumeClaim": claim}]
    return pods


def test_the_goal_says_so_as_it_saves(tmp_path):
    path = manifest(tmp_path / "db.yaml", stateful_set(3, claim={}))
    result = podgrid("goal", "survive-zone", "db", path, "--nodes", "3x2", "--write")
    assert "Proved only for a new deployment" in result.out
    assert "every choice" not in result.out
    assert "can leave a pod Pending" in result.out
    assert "Until it is given a snapshot, podgrid diff reports" in result.out
    assert "DoNotSchedule" in path.read_text()


def test_the_action_the_verdict_and_the_save_say_so():
    session = open_objects(stateful_set(3, claim={}))
    action = advice(session, DB).actions[0]
    assert CAVEAT in action.price
    edited = session.apply(action.edit)
    reason = verdict(edited, DB).reason
    assert reason.startswith("In a new deployment, at most 1 of 3")
    assert "after a rollout" not in reason
    assert CAVEAT in plan_of(edited).notes[0]
    assert "podgrid diff reports" in plan_of(edited).notes[0]


def test_the_fix_of_a_finding_says_so():
    misspelt = {"topologySpreadConstraint": EVEN["topologySpreadConstraints"]}
    session = open_objects(stateful_set(3, claim={}, **misspelt))
    finding = next(each for each in check(session) if each.rule == "unknown-field")
    assert CAVEAT in proven_fixes(session, finding)[0].outcome


@pytest.mark.parametrize(
    "objects",
    [[stateful_set(3)], [stateful_set(3, claim={}), *running_on("a1", "b1", "c1")]],
    ids=["no volumes", "its pods are seen"],
)
def test_otherwise_the_proof_is_whole(objects):
    session = open_objects(*NODES, *objects, nodes=None)
    answer = propose(session, DB, [Survive(ZONE)])
    assert answer.verdict.startswith("Proved on these nodes")
    edited = session.apply(answer.fixes[0].edit)
    assert "even after a rollout" in verdict(edited, DB).reason
    assert not any(CAVEAT in each for each in (answer.fixes[0].outcome, *plan_of(edited).notes))


@pytest.mark.parametrize(("nodes", "deleted"), [(("a1", "a2", "c1"), 1), (("a1", "a2", "a1"), 2)])
def test_deleting_pods_with_their_claims_lets_the_rollout_finish(nodes, deleted):
    session = open_objects(*NODES, stateful_set(3, claim={}), *running_on(*nodes), nodes=None)
    new = open_objects(stateful_set(3, claim={}, **EVEN)).loaded.workloads[DB].document
    session = session.apply(Rollout([new]))
    assert session.placement.unplaced
    fixes = [fix for each in check(session) for fix in proven_fixes(session, each)]
    fix = next(each for each in fixes if each.rank is Intent.DISCARDS)
    assert len(fix.steps) == deleted
    assert "kubectl delete -n default pvc/data-db-" in fix.outcome
    for step in fix.steps:
        session = session.apply(step)
    assert list(session.placement.zones(DB).values()) == [1, 1, 1]
