"""What the explorer says, and offers, when an outage leaves a workload stuck."""

from tests.support.command_line import manifest
from tests.support.explorer import files, use
from tests.support.findings import running, three_zones, workload


def test_it_counts_the_running_replicas_and_offers_nothing_that_cannot_be_tried(tmp_path):
    async def script(user):
        await user.press("w", "enter", "enter")
        text = " ".join(user.screen.split())
        assert "even now stuck" in text
        assert "Losing zone-c takes both running replicas" in text
        assert "Both running replicas are on c1" in text
        user.explorer.inspector.summary.focus()
        await user.settle()
        assert "No single change" in user.screen
        assert "try it" not in user.lines[-1]
        await user.press("u")
        assert "enter try it" in user.lines[-1]

    bodies = running(workload("db", 3, "StatefulSet"), "a1", "c1", "c1")
    bodies += running(workload("even", 3, "StatefulSet"), "a1", "b1", "c1")
    path = manifest(tmp_path / "cluster.yaml", *three_zones(), *bodies)
    use(files(path, select="db"), script, size=(200, 40))
