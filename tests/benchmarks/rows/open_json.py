"""Opening a JSON dump, through to its placement."""

from tests.benchmarks.files import json_dump
from tests.benchmarks.scenarios import open_file

TARGET = "15 s at 5,000 nodes, and a peak 1 GB above the file's size"


def run(size, meter):
    return open_file(json_dump(size), size, meter)
