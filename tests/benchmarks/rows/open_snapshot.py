"""Opening a snapshot, through to its placement."""

from tests.benchmarks.files import snapshot_file
from tests.benchmarks.scenarios import open_file

TARGET = "3 s and 500 MB at 5,000 nodes"


def run(size, meter):
    return open_file(snapshot_file(size), size, meter)
