"""Runs the rows of the benchmark, each in a process of its own.

A row is a module in rows/ with a docstring, a `TARGET` and `run(size, meter)`, which does its work
within `meter.timing()` and returns a remark. `NODES` may fix its sizes.
"""

import cProfile
import multiprocessing
import pkgutil
import pstats
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

import click

from tests.benchmarks.clusters import Size
from tests.benchmarks.meter import Meter

NODES = (50, 500, 5000)
PODS_A_NODE = 30
ROWS = [module.name for module in pkgutil.iter_modules([str(Path(__file__).with_name("rows"))])]


class ProfilingMeter(Meter):
    profile = cProfile.Profile()

    @contextmanager
    def timing(self):
        with super().timing(), self.profile:
            yield


def row_module(name):
    return import_module(f"tests.benchmarks.rows.{name}")


def measure(name, nodes, profiled):
    meter = ProfilingMeter() if profiled else Meter()
    remark = row_module(name).run(Size(nodes, nodes * PODS_A_NODE), meter)
    if profiled:
        pstats.Stats(meter.profile).sort_stats("cumulative").print_stats(45)
    return f"{nodes:>7,}{meter.wall:>9.3f}{meter.cpu:>9.3f}{meter.peak / 1e6:>9,.0f}  {remark}"


@click.command()
@click.argument("rows", nargs=-1, type=click.Choice(ROWS))
@click.option("--nodes", multiple=True, type=click.IntRange(2), help="Default: 50, 500 and 5000.")
@click.option("--profile", is_flag=True, help="Also print where the time goes. This slows the row.")
def main(rows, nodes, profile):
    """Measure the ROWS, or all of them, on generated clusters with 30 pods a node."""
    for name in rows or ROWS:
        row = row_module(name)
        click.echo(f"{name}: {row.__doc__.splitlines()[0]} Target: {row.TARGET}.")
        click.echo(f"{'nodes':>7}{'wall s':>9}{'CPU s':>9}{'peak MB':>9}")
        for count in getattr(row, "NODES", nodes or NODES):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                click.echo(pool.submit(measure, name, count, profile).result())
        click.echo()


if __name__ == "__main__":
    # A new process finds `measure` by its module's name, which `__main__` is not.
    import_module("tests.benchmarks.__main__").main()
