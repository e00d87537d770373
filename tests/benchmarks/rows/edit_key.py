"""From a key that edits a running 100-replica workload to the grid after its rollout."""

from tests.benchmarks.explorer import GRID_ROW, explorer_on, spread_of

TARGET = "at the 95th percentile, 100 ms at 5,000 nodes and 30 ms at 50"


def run(size, meter):
    with explorer_on(size) as terminal:
        terminal.seconds_for("\r")
        # Past the replicas and the node selector, to the spread's maxSkew.
        terminal.seconds_for("jj")
        terminal.seconds_for("+", "1 edit")
        with meter.timing():
            seconds = [terminal.seconds_for("+", f"{n} edits", GRID_ROW) for n in range(2, 42)]
    return spread_of(seconds)
