"""The pods that the grid draws one by one come from indexes, which must agree with a search."""

from podgrid_engine.model.pod import PodState
from podgrid_engine.render.grid.columns import Columns
from podgrid_engine.render.grid.legend import legend_of
from podgrid_engine.render.grid.view import GridInput, View
from podgrid_engine.whatif.drain import Drain
from podgrid_engine.whatif.outage import FailNode
from podgrid_engine.whatif.scaling import Scale
from tests.support.findings import running, three_zones, workload
from tests.support.sessions import open_objects


def test_they_are_those_that_a_look_at_every_pod_finds():
    nodes = three_zones()
    names = [each["metadata"]["name"] for each in nodes]
    web, api = (running(workload(name=name, replicas=3), *names) for name in ("web", "api"))
    api[-1]["metadata"]["deletionTimestamp"] = "2025-01-01T00:00:00Z"
    session = open_objects(*nodes, *web, *api)
    placements = [session.placement]
    for step in (Scale("web", 5), Scale("api", 1), Drain(names[1]), FailNode(names[0])):
        session = session.apply(step)
        placements.append(session.placement)
    legend, seen = legend_of(session.placement.workloads.values()), set()
    # There and back again, since what is remembered of one placement must not show in another.
    for earlier, now in zip(placements * 2, [*placements[1:], *placements[::-1]], strict=False):
        for selected in legend:
            subject = GridInput(now, legend, earlier, selected)
            for node in names:
                reasons = {
                    pod: (
                        pod.workload == selected,
                        pod.state is not PodState.RUNNING,
                        pod.status.terminating,
                        pod in subject.moves.arrived,
                    )
                    for pod in now.pods_on(node)
                }
                found = Columns(subject, View()).notable_on(node)
                assert sorted(found, key=id) == sorted(
                    (pod for pod in reasons if any(reasons[pod])), key=id
                )
                seen |= {each.index(True) for each in reasons.values() if sum(each) == 1}
    assert seen == {0, 1, 2, 3}
