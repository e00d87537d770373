"""Inputs on which counting room would mislead, so that the answer must come from a simulation."""

import pytest

from podgrid_engine.analysis.settled import SettledReplicas
from podgrid_engine.analysis.verdicts import promise, verdict
from podgrid_engine.findings.run import check, proven_fixes
from podgrid_engine.model.labels import BETA_ZONE, HOSTNAME, UNREACHABLE_TAINT, ZONE
from podgrid_engine.support import shortcuts
from tests.support.findings import apart, container, node, pod, spread, term, workload
from tests.support.sessions import open_objects

WEB = "default/Deployment/web"
NODES = [node(f"{zone}{number}", f"zone-{zone}") for zone in "abc" for number in range(3)]
ALL_IS_WELL = ("safe", [])
HONORING = spread(nodeTaintsPolicy="Honor", matchLabelKeys=["pod-template-hash"])


def web(constraint=HONORING, **spec):
    body = workload(topologySpreadConstraints=[constraint], **spec)
    body["spec"]["strategy"] = {"rollingUpdate": {"maxUnavailable": 0}}
    return body


def autoscaler(maximum):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    return {
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": "web"},
        "spec": {"scaleTargetRef": target, "minReplicas": 3, "maxReplicas": maximum},
    }


def answers(*objects):
    session = open_objects(*objects)
    return verdict(session, WEB).level, sorted(each.rule for each in check(session))


def tolerating(effect):
    return web(tolerations=[{"key": UNREACHABLE_TAINT, "operator": "Exists", "effect": effect}])


QUOTA = {
    "apiVersion": "v1",
    "kind": "ResourceQuota",
    "metadata": {"name": "pods"},
    "spec": {"hard": {"pods": "3"}},
}
GUARDS = [
    pod(f"guard-{name}", name, affinity=apart(term()))
    for name in ("a1", "a2", "b1", "b2", "c1", "c2")
]
OBSTACLES = {
    "a quota": [web(), QUOTA],
    "a host port": [
        web(containers=[container(ports=[{"containerPort": 80, "hostPort": 80}])]),
        autoscaler(10),
    ],
    "the anti-affinity of others": [web(cpu="3"), *GUARDS],
    "too few domains": [web(HONORING | {"minDomains": 4})],
    "a second spread": [
        workload(topologySpreadConstraints=[HONORING, spread(HOSTNAME, minDomains=10)]),
        autoscaler(10),
    ],
    "a zone anti-affinity": [web(affinity=apart(term(ZONE)))],
    "pods that stay on a dead node": [tolerating("NoExecute")],
    "pods that go to a dead node": [tolerating("NoSchedule")],
}


@pytest.fixture(autouse=True)
def as_in_a_large_cluster(monkeypatch):
    """Only there does a verdict count the replacements after an outage."""
    monkeypatch.setattr(promise, "_MOST_PODS_TO_REPLACE_ALL", 0)


def test_with_no_obstacle_all_is_well():
    assert answers(*NODES, web(), autoscaler(10)) == ALL_IS_WELL


@pytest.mark.parametrize("obstacle", OBSTACLES)
def test_an_obstacle_shows_although_the_nodes_have_room(obstacle):
    quick = answers(*NODES, *OBSTACLES[obstacle])
    assert quick != ALL_IS_WELL
    with shortcuts.disabled():
        assert quick == answers(*NODES, *OBSTACLES[obstacle])


def test_a_fix_is_tried_against_a_whole_zone_although_some_nodes_have_only_the_old_label():
    older = [node(f"old-{zone}", labels={BETA_ZONE: f"zone-{zone}"}) for zone in "abc"]

    def first_outcome():
        session = open_objects(*NODES, *older, web(spread(), replicas=6))
        [finding] = (e for e in check(session) if e.rule == "outage-strands-replacements")
        return proven_fixes(session, finding)[0].outcome

    quick = first_outcome()
    assert quick.startswith("if zone-a fails, Pending 2 → 0;")
    with shortcuts.disabled():
        assert quick == first_outcome()


def test_the_loss_of_most_of_a_zone_is_not_counted():
    """Kubernetes takes that for a network fault, and replaces no pod."""
    placement = open_objects(*NODES, node("a3", "zone-a"), web()).placement
    settled = SettledReplicas.of(placement, placement.workloads[WEB])
    most = ["a0", "a1", "a2"]
    assert settled.short_after_losing(placement.nodes.mask_of(most)) is None
    assert settled.short_after_losing(placement.nodes.mask_of([*most, "a3"])) == 0
