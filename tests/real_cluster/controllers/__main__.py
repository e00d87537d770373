"""Compare rollouts, scaling and drains with a real controller manager and scheduler."""

import signal
import sys
import tempfile
from pathlib import Path
from statistics import median

import click

from tests.real_cluster.controllers.comparison import RUNS, compare
from tests.real_cluster.controllers.recorder import recordings
from tests.real_cluster.controllers.scenario import random_scenario
from tests.support.controlplane import VERSION


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--version", default=VERSION, help="The Kubernetes release.")
@click.option("--cases", default=220, type=click.IntRange(min=1))
@click.option("--seed", default=1, type=click.IntRange(min=0))
@click.option(
    "--recordings",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    default=Path(tempfile.gettempdir()) / "podgrid-controllers",
    help="Where recordings are kept, so that comparing again needs no control plane.",
)
def main(version, cases, seed, folder):
    scenarios = [random_scenario(seed, number) for number in range(cases)]
    results = []
    for case in recordings(version, scenarios, folder):
        results.append(compare(case))
        if not results[-1].agrees:
            click.echo(results[-1])
    click.echo(
        "| First action | Cases | Foreseen | With one possible outcome "
        "| Possible outcomes, median and most | Decoys accepted |\n|---|--:|--:|--:|--:|--:|"
    )
    for theme in sorted({each.theme for each in results}):
        click.echo(_row(theme, [each for each in results if each.theme == theme]))
    click.echo(_row("all", results))
    rare = [runs for each in results if each.agrees and (runs := each.possible.total()) > RUNS]
    click.echo(
        f"\nKubernetes {version}. {sum(each.real.blocked for each in results)} drains were blocked."
        f" {sum(any(not pod[-1] for pod in each.real.pods) for each in results)} cases ended with"
        f" a Pending pod. {len(rare)} needed more than {RUNS} runs (most: {max(rare, default=0)})."
    )
    sys.exit(0 if all(each.agrees for each in results) else 1)


def _row(title, results):
    sizes = [len(each.possible) for each in results]
    cells = [
        title,
        len(results),
        sum(each.agrees for each in results),
        sizes.count(1),
        f"{median(sizes):g}, {max(sizes)}",
        sum(each.decoy in each.possible for each in results),
    ]
    return f"| {' | '.join(map(str, cells))} |"


if __name__ == "__main__":
    # Unwinding stops the control plane.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(2))
    main()
