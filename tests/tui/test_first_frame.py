"""The first frame waits for every import, so it must do without what only later work needs."""

import subprocess
import sys

# Background jobs never start, since they import what they need once the frame is out.
SCRIPT = """
import asyncio, sys
import podgrid.cli.explore
from podgrid.demos import DEMOS
from podgrid_engine.sources.request import Request
from podgrid_tui.app import ExplorerApp
from podgrid_tui.jobs import Jobs

Jobs._start_when_quiet = Jobs.frame_is_out = lambda *_: None

async def main():
    app = ExplorerApp(Request(demo=DEMOS["production"]))
    async with app.run_test(size=(120, 40)) as pilot:
        while not (app.explorer and app.explorer.grid.room):
            await pilot.pause(0.01)
        print(*sys.modules, file=sys.__stdout__)

asyncio.run(main())
"""
LIBRARIES = "kubernetes urllib3 requests ruamel numpy.ma numpy.random markdown_it pygments.lexers"
LAYERS = """
    analysis.odds analysis.resilience analysis.worst_case analysis.verdicts.promise explain.remedy
    findings.checks findings.context findings.evidence findings.fixes findings.goals findings.run
    findings.summary formats.writer multicluster.assembly planning render.diff sources.comparing
    sources.repository sources.saving sources.what_ifs workloads.operators.percona
"""
SCREENS = "advice plans saving rules.form_screen rules.yaml_screen sheets.what_if"


def test_the_first_frame_imports_no_heavy_library_and_no_later_layer():
    run = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True)
    imported = set(run.stdout.split())
    heavy = [
        *LIBRARIES.split(),
        *(f"podgrid_engine.{name}" for name in LAYERS.split()),
        *(f"podgrid_tui.{name}" for name in SCREENS.split()),
    ]
    assert "podgrid_engine.render.grid.cells" in imported
    assert imported.intersection(heavy) == set()
