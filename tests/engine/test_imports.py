import subprocess
import sys

SCRIPT = """
import sys
from podgrid.demos import DEMOS
from podgrid_engine.explain.levels import explain_levels
from podgrid_engine.render.explanation import report_levels
from podgrid_engine.sources.request import Request

placement = Request(demo=DEMOS["shop"]).open().placement
assert report_levels(explain_levels(placement, next(placement.pods())))
print(*sys.modules)
"""


def test_a_plain_cluster_is_placed_and_explained_without_autoscalers_fleets_or_what_ifs():
    run = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True)
    heavy = ("autoscaling.planning", "multicluster.catalog", "sources.what_ifs", "findings")
    assert [name for name in run.stdout.split() if name.endswith(heavy)] == []


def test_explanations_and_the_type_of_a_finding_bring_no_rule_and_no_rehearsal():
    script = """
import sys, podgrid_engine.session
before = set(sys.modules)
import podgrid_engine.explain.levels, podgrid_engine.explain.pod_lookup
import podgrid_engine.findings.finding
print(*sorted(set(sys.modules) - before))
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    brought = [name for name in run.stdout.split() if ".findings." in name or ".whatif." in name]
    assert brought == [
        "podgrid_engine.findings.finding",
        "podgrid_engine.whatif.lookup",
        "podgrid_engine.whatif.proof",
        "podgrid_engine.whatif.unseen_volumes",
    ]
