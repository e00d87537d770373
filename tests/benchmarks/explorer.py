"""The real explorer on a pseudo-terminal: from a key going in to its frame coming out."""

import fcntl
import json
import os
import pty
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from contextlib import contextmanager
from pathlib import Path

from tests.benchmarks.files import snapshot_file
from tests.benchmarks.pods import zone_spread
from tests.benchmarks.scenarios import running_newcomer

# The rule between two zones, which is in every row of the grid.
GRID_ROW = " │ "
_ROWS, _COLUMNS = 48, 160
_AS_USERS_HAVE_IT = {
    "TERM": "xterm-256color",
    "COLORTERM": "truecolor",
    "PYTHONDONTWRITEBYTECODE": "",
}
_GIVE_UP_SECONDS = 120
# Long enough for the explorer's background work to resume, so that each key has to interrupt it.
_BETWEEN_KEYS = 0.4


class Terminal:
    def __init__(self, descriptor):
        self._descriptor = descriptor

    def wait_for(self, *texts):
        seen = b""
        while not (seen and all(text.encode() in seen for text in texts)):
            assert select.select([self._descriptor], [], [], _GIVE_UP_SECONDS)[0], f"no {texts}"
            seen += os.read(self._descriptor, 1 << 20)

    def seconds_for(self, key, *texts):
        deadline = time.perf_counter() + _BETWEEN_KEYS
        while select.select([self._descriptor], [], [], max(0, deadline - time.perf_counter()))[0]:
            os.read(self._descriptor, 1 << 20)
        start = time.perf_counter()
        os.write(self._descriptor, key.encode())
        self.wait_for(*texts)
        return time.perf_counter() - start


@contextmanager
def podgrid_on_a_terminal(*arguments):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", _ROWS, _COLUMNS, 0, 0))
    with subprocess.Popen(
        [sys.executable, "-m", "podgrid", *map(str, arguments)],
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        env=os.environ | _AS_USERS_HAVE_IT,
    ) as process:
        try:
            yield Terminal(ours)
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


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
