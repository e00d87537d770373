"""What the explorer shows and does while slow work is held up in the background."""

import asyncio
from threading import Event

import pytest
import yaml

from podgrid_engine.cluster import update
from podgrid_engine.findings.fixes import first
from podgrid_tui import verdicts
from podgrid_tui.panels.inspector import Inspector
from podgrid_tui.panels.summary import SummaryPanel
from tests.support.explorer import User, files, use
from tests.support.findings import three_zones, workload


@pytest.fixture
def hold(monkeypatch):
    """Makes a function wait until the event that this returns is set."""
    released = Event()

    def held(module, name):
        function = getattr(module, name)

        def waiting(*arguments):
            assert released.wait(60)
            return function(*arguments)

        monkeypatch.setattr(module, name, waiting)
        return released

    # They are slow, and no part of these tests.
    monkeypatch.setattr(Inspector, "_seek_findings", lambda *_, **__: None)
    monkeypatch.setattr(SummaryPanel, "_seek", lambda *_, **__: None)
    yield held
    released.set()


def explorer_on(folder, *bodies):
    (path := folder / "all.yaml").write_text(yaml.safe_dump_all(bodies))
    return files(path)


def test_keys_act_while_a_cluster_without_nodes_is_built_again(hold, tmp_path):
    async def script(user):
        released = hold(update, "build_cluster")
        await user.pilot.press("+", "+", "+", "u", "?")
        await user.until(lambda: user.app.screen is not user.explorer)
        assert (len(user.explorer.bench.wanted.steps), sum(user.zones())) == (2, 3)
        released.set()
        await user.press("escape")
        assert sum(user.zones()) == 5

    # A fourth replica of this size calls for larger assumed nodes.
    use(explorer_on(tmp_path, workload(replicas=3, cpu="16")), script)


def test_why_gives_the_reason_before_its_remedy_is_proved(hold, tmp_path):
    async def script(user):
        released = hold(first, "best_remedy")
        user.explorer.inspector.open("why")
        await user.until(lambda: "→ trying changes…" in user.screen)
        assert "is Pending: no node fits" in user.screen
        released.set()
        await user.until(lambda: "and it fits on" in " ".join(user.screen.split()))
        assert "→ trying changes…" not in user.screen

    stuck = workload(replicas=1, nodeSelector={"disk": "ssd"})
    use(explorer_on(tmp_path, *three_zones(), stuck), script, (240, 40))


def test_a_large_cluster_says_judging_until_every_workload_is_counted(hold, tmp_path, monkeypatch):
    async def run():
        async with app.run_test(size=(160, 30)) as pilot:
            user = User(pilot)
            await user.until(lambda: "judging…" in user.lines[0])
            assert not user.explorer.verdicts.is_counted
            released.set()
            await user.settle()
            assert "judging…" not in user.lines[0]
            assert "2 single" in user.lines[0]

    monkeypatch.setattr(verdicts, "_MOST_PODS_JUDGED_AT_ONCE", 1)
    released = hold(verdicts, "_counted_news")
    app = explorer_on(tmp_path, *three_zones(), workload("a", 1), workload("b", 1))
    asyncio.run(run())
