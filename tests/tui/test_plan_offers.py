"""The plans that the Summary offers, and those of the what-if menu that need a node pool."""

import pytest

from podgrid_engine.planning.advice import plan_offers
from podgrid_engine.whatif.outage import FailNode
from podgrid_tui import plans
from tests.engine.planning.test_upgrade import GKE, app, budget, group
from tests.engine.whatif.test_karpenter_disruption import CATALOG, THREE, pool
from tests.support.command_line import manifest
from tests.support.explorer import files, use
from tests.support.findings import workload
from tests.support.sessions import open_objects

WEB = "default/Deployment/web"


def offered(session):
    return [(each.plan, each.reason, each.group) for each in plan_offers(session, WEB)]


def voters():
    web, *pods = app("web", "a1", "b1", "c1")
    web["metadata"]["annotations"] = {"podgrid.io/quorum": "true"}
    return [web, *pods]


@pytest.mark.parametrize(
    ("bodies", "reason"),
    [
        ([*app("web", "a1", "b1"), budget("web", maxUnavailable=0)], "its budget blocks a drain"),
        (app("web", "a1"), "a drain takes its only replica"),
        (voters(), "it has a quorum to keep"),
        ([*app("web", "a1", "b1"), budget("web", maxUnavailable=1)], None),
    ],
)
def test_an_upgrade_is_offered_where_it_would_hurt(bodies, reason):
    expected = [("upgrade", reason, f"{GKE}=general")] if reason else []
    assert offered(open_objects(*group(), *bodies)) == expected


def test_a_size_is_offered_only_where_it_can_choose_new_nodes():
    assert offered(open_objects(*group(), workload(cpu="100"))) == []
    assumed = open_objects(workload(), nodes=None)
    assert offered(assumed) == [("size", "the nodes are assumed", None)]
    assert offered(assumed.apply(FailNode(assumed.placement.nodes.names[0]))) == []


def test_an_offer_is_worked_out_only_when_chosen_and_comes_after_the_actions(tmp_path, monkeypatch):
    asked, real = [], plans.plan_upgrade
    monkeypatch.setattr(
        plans, "plan_upgrade", lambda s, label: asked.append(label) or real(s, label)
    )
    bodies = [*group(), *app("web", "a1", "a1"), budget("web", maxUnavailable=0)]

    async def script(user):
        assert "  Plan a node upgrade… its budget blocks a drain" in user.screen
        await user.press("enter")
        assert (len(user.explorer.bench.session.steps), asked) == (1, [])
        await user.press("u")
        await user.click("Plan a node upgrade")
        await user.press("enter")
        assert "Groups, in order" in user.screen
        assert (user.explorer.bench.session.steps, asked) == ((), [f"{GKE}=general"])

    use(files(manifest(tmp_path / "cluster.yaml", *bodies)), script, (120, 40))


def test_the_summary_opens_the_size_of_a_new_cluster(tmp_path):
    async def script(user):
        await user.click("Size the cluster… the nodes are assumed", times=2)
        assert "all 3 pods" in user.screen

    use(files(manifest(tmp_path / "web.yaml", workload(replicas=3))), script, (120, 40))


def test_the_menu_opens_size_consolidation_and_drift(tmp_path):
    async def script(user):
        def nodes():
            return user.explorer.bench.session.placement.nodes

        await user.burst("w", *"Size the cluster", "enter")
        assert "2 of 3 nodes can go" in user.screen
        await user.press("enter")
        assert len(nodes()) == 1
        await user.press("u")
        await user.burst("w", *"Consolidate", "enter")
        assert [each.instance_type for each in nodes()] == ["small"]
        assert "Consolidation removes 3 nodes" in user.screen
        await user.press("u")
        await user.burst("w", *"Drift", "enter")
        assert len(nodes()) and not set(nodes().names) & set("abc")
        assert "Drift removes 3 nodes" in user.screen

    bodies = [CATALOG, *THREE, pool(), workload(cpu="500m")]
    use(files(manifest(tmp_path / "cluster.yaml", *bodies)), script)
