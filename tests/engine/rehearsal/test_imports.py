import subprocess
import sys

SCRIPT = """
import sys
from podgrid.demos import DEFAULT_DEMO, DEMOS
from podgrid.engine.explain.levels import explain_levels, report_levels
from podgrid.request import Request

placement = Request(demo=DEMOS[DEFAULT_DEMO]).open().placement
assert report_levels(explain_levels(placement, next(placement.pods())))
print(*sys.modules)
"""


def test_a_plain_cluster_is_placed_and_explained_without_autoscalers_fleets_or_what_ifs():
    run = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True)
    heavy = ("autoscalers.pool", "clusters.catalog", "rehearsal.syntax", "findings")
    assert [name for name in run.stdout.split() if name.endswith(heavy)] == []
