"""Opening a YAML dump, through to its placement."""

from tests.benchmarks.files import yaml_dump
from tests.benchmarks.scenarios import open_file

TARGET = "5 MB/s"


def run(size, meter):
    return open_file(yaml_dump(size), size, meter)
