"""The engine's share of an edit to a running 100-replica workload: its whole rollout."""

from podgrid.engine.edits import Change, Edit
from tests.benchmarks.explorer import spread_of
from tests.benchmarks.meter import Meter
from tests.benchmarks.pods import zone_spread
from tests.benchmarks.scenarios import NEWCOMER, running_newcomer, session_with

TARGET = "room for a repaint within 100 ms at 5,000 nodes, and within 30 ms at 50"
_MAX_SKEW = ("spec", "template", "spec", "topologySpreadConstraints", 0, "maxSkew")


def run(size, meter):
    session = session_with(size, *running_newcomer(size, zone_spread("newcomer")))
    key, seconds = session.placement.workloads[NEWCOMER].document.key, []
    for skew in range(2, 43):
        with meter.timing(), (once := Meter()).timing():
            session = session.apply(Edit("Raise maxSkew", (Change(key, _MAX_SKEW, skew),)))
            events = session.placement.events
        assert len(events) == 300
        seconds.append(once.wall)
    return f"{spread_of(seconds[1:])}; the first {seconds[0] * 1000:.0f} ms"
