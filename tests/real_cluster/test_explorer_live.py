"""The explorer and the commands on a real API server."""

import json

import pytest

from podgrid.engine.model.labels import HOSTNAME
from podgrid.engine.sources.loading import SourceSpec
from podgrid.request import Request
from podgrid.tui.app import ExplorerApp
from tests.support.command_line import podgrid
from tests.support.controlplane import ControlPlane, needs_control_plane
from tests.support.explorer import use
from tests.support.replicated import DB, apart, node, running, stateful_set

pytestmark = needs_control_plane


@pytest.fixture(scope="module")
def plane():
    with ControlPlane(scheduler=False) as plane:
        for name in ("a1", "a2", "b1", "b2", "c1", "c2"):
            plane.create(node(name, f"zone-{name[0]}"))
        plane.create(stateful_set(3, affinity=apart(HOSTNAME, app="db")))
        for number, name in enumerate(["a1", "c1", "c2"]):
            plane.create(
                running(f"db-{number}", name, app="db", affinity=apart(HOSTNAME, app="db"))
            )
        yield plane


def explorer_for(plane):
    return ExplorerApp(Request(SourceSpec(kubeconfig=str(plane.kubeconfig))), "default/db")


def test_a_snapshot_opens_to_the_same_result(plane, tmp_path):
    saved = podgrid("snapshot", "--kubeconfig", plane.kubeconfig)
    (tmp_path / "snapshot.json").write_text(saved.out)
    assert json.loads(saved.out)["kind"] == "List"
    asked = ("place", "-o", "json", "--scale", "db=5")
    live = podgrid(*asked, "--kubeconfig", plane.kubeconfig)
    assert live.workload(DB)["placed"] == 5
    assert podgrid(*asked, "-f", tmp_path / "snapshot.json") == live


def test_an_edit_stays_on_top_while_the_cluster_changes(plane):
    async def script(user):
        assert ("live" in user.lines[0], user.zones()) == (True, [1, 0, 2])
        await user.press("a", "enter")
        assert user.zones() == [1, 1, 1]
        plane.create(running("newcomer", "b2"))
        await user.until(lambda: "newcomer" in user.screen)
        assert (user.zones(), "1 edit" in user.lines[0]) == ([1, 1, 1], True)
        plane.kubectl("scale", "statefulset", "db", "--replicas=4")
        await user.until(lambda: "changed beneath your edits" in user.screen)
        plane.kubectl("scale", "statefulset", "db", "--replicas=3")
        await user.until(lambda: user.zones() == [1, 1, 1])
        await user.press("F")
        assert not user.app.jobs.running
        plane.create(running("latecomer", "b2"))
        await user.press("u")
        assert (user.zones(), "latecomer" in user.screen) == ([1, 0, 2], False)
        await user.press("ctrl+r")
        assert "latecomer" in user.screen

    use(explorer_for(plane), script, (120, 40))


def test_a_context_that_cannot_be_read_leaves_the_present_one_open(plane):
    async def script(user):
        explorer = user.explorer
        await user.press("c", "down", "enter")
        assert user.explorer is explorer
        assert "viewer" in user.screen
        await user.press("c", "enter")
        assert user.explorer is not explorer
        assert "admin · live" in user.lines[0]

    use(explorer_for(plane), script)


def test_another_namespace_is_read_afresh(plane):
    async def script(user):
        await user.press("N", "down", "enter")
        await user.type("shop")
        await user.press("enter")
        assert user.explorer.placement.cluster.inventory.namespace == "shop"

    use(explorer_for(plane), script)
