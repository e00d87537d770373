"""Edits leave nothing behind: no dead cycles for the collector to find, and no live results."""

import gc
from collections import Counter

from podgrid_engine.cluster.cluster import Cluster
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.simulation.simulation import Simulation
from podgrid_tui import painting, session_cache
from tests.support.command_line import manifest
from tests.support.explorer import files, use
from tests.support.findings import running, spread, three_zones, workload

KINDS = (Cluster, Placement, Simulation, painting._RowStrip)


def census():
    return Counter(type(each) for each in gc.get_objects() if type(each) in KINDS)


def test_edits_free_their_results_without_the_cycle_collector(tmp_path, monkeypatch):
    monkeypatch.setattr(session_cache, "MOST_RECENT", 2)
    web = workload(replicas=3, topologySpreadConstraints=[spread()])
    nodes = three_zones()
    pods = running(web, *(each["metadata"]["name"] for each in nodes))

    async def script(user):
        async def edit(times):
            for _ in range(times):
                await user.burst("plus", "minus")
            return census()

        await edit(1)
        gc.collect()
        gc.disable()
        try:
            before, after = await edit(1), await edit(3)
            gc.set_debug(gc.DEBUG_SAVEALL)
            gc.collect()
            dead = {type(each) for each in gc.garbage}
        finally:
            gc.set_debug(0)
            gc.garbage.clear()
            gc.enable()
        assert len(user.explorer.bench.session.steps) == 10
        assert before[Placement]
        assert after == before
        assert not {each for each in dead if each.__module__.startswith("podgrid")}

    use(files(manifest(tmp_path / "cluster.yaml", *nodes, *pods)), script)
