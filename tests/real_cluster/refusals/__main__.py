"""python -m tests.real_cluster.refusals --version 1.33.4 --cases 3000 --seed 1"""

import sys

import click

from tests.real_cluster.refusals.comparison import compare
from tests.support.controlplane import VERSION, ControlPlane


@click.command()
@click.option("--version", default=VERSION, show_default=True)
@click.option("--cases", default=3000, show_default=True)
@click.option("--seed", default=1, show_default=True)
def main(version, cases, seed):
    """Compare podgrid's validation with a real kube-apiserver's. Exits 1 on any disagreement."""
    with ControlPlane(scheduler=False, version=version) as plane:
        tally = compare(plane, cases, seed)
    for disagreement in tally.disagreements:
        click.echo(f"{disagreement}\n")
    for (group, outcome), count in sorted(tally.counts.items()):
        click.echo(f"{group}: {count} {outcome}")
    click.echo(f"Kubernetes {version}, seed {seed}: {len(tally.disagreements)} disagreements")
    sys.exit(1 if tally.disagreements else 0)


main()
