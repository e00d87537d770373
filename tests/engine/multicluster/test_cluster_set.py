"""The interface over one cluster or several, and the one function that updates either."""

import pytest
from msgspec.structs import replace

from podgrid_engine.analysis.resilience.assessment import resilience
from podgrid_engine.analysis.worst_case import worst_case
from podgrid_engine.explain.levels import explain_levels
from podgrid_engine.findings.fixes.proof import proven_fixes
from podgrid_engine.findings.run import check
from podgrid_engine.model.inventory import Kubectl
from podgrid_engine.model.labels import ZONE
from podgrid_engine.multicluster.cluster_set import cluster_set
from podgrid_engine.multicluster.loading import load_cluster, update_cluster
from podgrid_engine.multicluster.state import FleetState
from podgrid_engine.render.explanation import report_levels
from podgrid_engine.scheduler.cycle import Scheduler
from podgrid_engine.session import Session
from podgrid_engine.simulation.simulation import place
from tests.support.clusters import WEB, elected, fleet, inventory, namespace, region, target
from tests.support.findings import node, opened, workload

STARTS = {
    "one cluster": lambda: opened(node("hub-1"), namespace(), elected()),
    "several": lambda: fleet(elected()),
}
CHANGES = {
    "more replicas": elected(replicas=5),
    "no longer elected": workload(),
    "another workload": workload("api"),
    "another node": node("hub-2"),
    "a target of its own": target("hub", self=True),
    "opted out": namespace(enabled=False),
}


def picture(cluster):
    placed = {pod.key: pod.node for pod in place(cluster).pods()}
    chosen = cluster_set(cluster).chooses_cluster(cluster.workloads[WEB])
    return placed, chosen, list(cluster.assumptions)


@pytest.mark.parametrize("as_inventory", [False, True])
@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("start", STARTS)
def test_an_updated_cluster_equals_one_that_is_loaded_from_scratch(start, change, as_inventory):
    cluster = STARTS[start]().cluster
    documents = list(inventory(CHANGES[change]).documents.values())
    newer = cluster.inventory.overlaid(documents)
    updated = update_cluster(cluster, newer if as_inventory else documents)
    assert picture(updated) == picture(load_cluster(newer, cluster.options))


@pytest.mark.parametrize(("start", "chosen"), [("one cluster", False), ("several", True)])
def test_a_cluster_is_chosen_only_where_there_are_targets(start, chosen):
    cluster = STARTS[start]().cluster
    assert cluster_set(cluster).chooses_cluster(cluster.workloads[WEB]) is chosen


def test_no_plain_scheduler_is_given_the_nodes_of_several_clusters(monkeypatch):
    """It would ignore their borders without any error, so each caller must ask the cluster set."""
    seen, attempt = set(), Scheduler.attempt

    def recording(self, pod, state, *args, **kwargs):
        seen.add(type(state))
        return attempt(self, pod, state, *args, **kwargs)

    monkeypatch.setattr(Scheduler, "attempt", recording)
    zoned = {name: region(name, 2, zones=(f"{name}-a", f"{name}-b")) for name in ("eu", "us")}
    session = fleet(elected(replicas=5, cpu="3"), workload("api", cpu="3"), **zoned)
    for pod in session.placement.pods():
        levels = explain_levels(session.placement, pod)
        assert report_levels(levels) and levels.whole.pod.name == pod.name
    assert check(session)
    resilience(session)
    worst_case(session, WEB, ZONE)
    assert seen and FleetState not in seen


@pytest.mark.parametrize(
    ("home", "context", "name", "expected"),
    [
        ("hub", "europe", "big", "run: kubectl uncordon big"),
        ("eu", "europe", "big", "run: kubectl --context=europe uncordon big"),
        ("eu", "europe", "hub-1", "run: kubectl --context=europe uncordon hub-1"),
        ("eu", None, "big", "run in the cluster eu: kubectl uncordon big"),
    ],
)
def test_the_command_of_a_fix_is_for_the_cluster_that_has_its_node(home, context, name, expected):
    cordoned = node(name, cpu="16", unschedulable=True)
    if home == "hub":
        session = fleet(workload(replicas=1, cpu="8"), cordoned)
    else:
        session = fleet(elected(replicas=1, cpu="8"), eu=[*region("eu"), cordoned])
    clusters = dict(session.options.clusters)
    clusters["eu"] = replace(clusters["eu"], kubectl=Kubectl(context))
    session = Session.open(session.loaded.inventory, replace(session.options, clusters=clusters))
    fixes = [fix for each in check(session) for fix in proven_fixes(session, each)]
    [fix] = [each for each in fixes if each.title.startswith("Uncordon")]
    assert expected in fix.outcome
