"""Compare podgrid with a real operator, on generated resources.

Each case is created, changed, drained from one node and robbed of a zone. Without --program,
the recorded cases are compared again.
"""

import os
import signal
import socket
import subprocess
import sys
from collections import Counter
from pathlib import Path

import click

from tests.real_cluster.operators.comparison import compare
from tests.real_cluster.operators.program import (
    PROGRAMS,
    load_recording,
    program_named,
    save_recording,
)
from tests.real_cluster.operators.recorder import record

_EXISTING = click.Path(exists=True, resolve_path=True, path_type=Path)


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("name", type=click.Choice(PROGRAMS))
@click.option("--program", "binary", type=_EXISTING, help="The operator's program.")
@click.option("--crds", type=_EXISTING, multiple=True, help="A file or folder with its CRDs.")
@click.option("--cases", default=100, type=click.IntRange(min=1))
@click.option("--seed", default=1, type=click.IntRange(min=0))
@click.option(
    "--recording",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file to write or read, in place of the one that the tests replay.",
)
def main(name, binary, crds, cases, seed, recording):
    program = program_named(name)
    recording = recording or program.recording
    if binary:
        if not crds:
            raise click.UsageError("--program needs --crds")
        _leave_the_network()
        generated = [program.case(seed, number) for number in range(cases)]
        save_recording(record(program, binary, crds, generated), recording)
    results = {case["name"]: compare(program, case) for case in load_recording(recording)}
    tally = Counter()
    for case, steps in results.items():
        for step in steps:
            tally.update({(step.name, what): n for what, n in step.counts.items()})
            for difference in step.differences:
                click.echo(f"{case}, {step.name}: {difference}")
    columns = ["compared", "agree", "after ties", "with a pod replaced", "with a Pending pod"]
    click.echo(f"| Step | {' | '.join(columns)} |\n|---|--:|--:|--:|--:|--:|")
    for step in dict.fromkeys(step for step, _ in tally):
        click.echo(f"| {step} | {' | '.join(str(tally[step, each]) for each in columns)} |")
    agreeing = sum(not any(step.differences for step in steps) for steps in results.values())
    click.echo(f"\n{name}: {agreeing} of {len(results)} cases agree.")
    sys.exit(agreeing < len(results))


def _leave_the_network():
    """Start again where loopback is the only network.

    Operators look up their pods' names, and some cannot be told where to listen.
    """
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        os.execvp("unshare", ["unshare", "--map-root-user", "--net", *sys.orig_argv])
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


if __name__ == "__main__":
    # Unwinding stops the control plane.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(2))
    main()
