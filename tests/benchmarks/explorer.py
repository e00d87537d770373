"""The real explorer on a pseudo-terminal: from a key going in to its frame coming out."""

import json
import statistics
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.benchmarks.files import snapshot_file
from tests.benchmarks.pods import zone_spread
from tests.benchmarks.scenarios import running_newcomer
from tests.support.terminal import podgrid_on_a_terminal

# The rule between two zones, which is in every row of the grid.
GRID_ROW = " │ "


@contextmanager
def explorer_on(size):
    """On a running Deployment of 100 replicas with a zone spread."""
    items = running_newcomer(size, zone_spread("newcomer"))
    with tempfile.TemporaryDirectory() as folder:
        extra = Path(folder, "newcomer.json")
        extra.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
        sources = ("-f", snapshot_file(size), "-f", extra)
        with podgrid_on_a_terminal(*sources, "--select", "default/newcomer") as terminal:
            terminal.wait_for("Pending: none")
            yield terminal


def spread_of(seconds):
    slow = statistics.quantiles(seconds, n=20, method="inclusive")[-1]
    return (
        f"median {statistics.median(seconds) * 1000:.0f} ms, 95th percentile {slow * 1000:.0f} ms"
    )
