"""`podgrid snapshot`."""

import click

from podgrid.cli.output import progress_line, warn
from podgrid.cli.request import context_option, kubeconfig_option
from podgrid.engine.sources.loading import SourceSpec, load
from podgrid.engine.sources.snapshot import snapshot


@click.command("snapshot")
@context_option
@kubeconfig_option
@click.option("-n", "--namespace", metavar="NAME", help="To read if you may not list them all.")
def command(context: str | None, kubeconfig: str | None, namespace: str | None) -> int:
    """Print the live cluster as a Kubernetes List that holds only what placement needs."""
    spec = SourceSpec(live=True, context=context, kubeconfig=kubeconfig, namespace=namespace)
    with progress_line() as progress:
        inventory = load(spec, progress)
    for assumption in inventory.assumptions:
        warn(assumption)
    click.echo(snapshot(inventory).decode().rstrip())
    return 0
