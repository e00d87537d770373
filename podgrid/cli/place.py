"""`podgrid place`."""

import click

from podgrid.cli.output import print_json, print_lines, progress_line, terminal_width
from podgrid.cli.place_forecast import Forecast
from podgrid.cli.place_json import placement_json
from podgrid.cli.place_text import placement_text
from podgrid.cli.request import takes_paths, takes_sources
from podgrid_engine.analysis.verdicts import verdicts
from podgrid_engine.render.grid.view import View, Zoom
from podgrid_engine.sources.request import Request
from podgrid_engine.support import workers
from podgrid_engine.support.collector import collector_slowed


@click.command("place")
@takes_paths
@takes_sources
@click.option("-o", "--output", type=click.Choice(["grid", "json"]), default="grid")
@click.option("--runs", type=click.IntRange(min=1), metavar="N", help="Add the odds over N runs.")
@click.option("--by", metavar="LABEL", help="The node label whose values are the columns.")
@click.option("--zoom", type=click.Choice(Zoom, case_sensitive=False), help="How much to show.")
@click.option("--daemonsets", is_flag=True, help="Show the pods of DaemonSets in the grid.")
@click.option("--timeline", is_flag=True, help="List what happens, step by step.")
def command(
    request: Request,
    output: str,
    runs: int | None,
    by: str | None,
    zoom: Zoom | None,
    daemonsets: bool,
    timeline: bool,
) -> int:
    """Print the grid: where every pod goes. What-ifs apply in the order given."""
    view = View(key=by, zoom=zoom, daemon_sets=daemonsets)
    return print_placement(request, output, runs, view, timeline)


@workers.allowed()
@collector_slowed()
def print_placement(
    request: Request,
    output: str = "grid",
    runs: int | None = None,
    view: View | None = None,
    timeline: bool = False,
) -> int:
    with progress_line() as progress:
        session = request.open(progress)
        progress("Placing")
        placement = session.placement
        chances = Forecast(session, runs, progress) if runs else None
        progress("Judging the workloads")
        judged = verdicts(session)
    if output == "json":
        print_json(placement_json(session, chances, timeline))
    else:
        view, focus = view or View(), request.sources.namespace
        print_lines(
            placement_text(session, judged, chances, timeline, view, focus, terminal_width())
        )
    app = session.loaded.inventory.app
    return int(placement.has_problem or bool(app and app.errors))
