"""A line that is cut at its tabs says what it says to any JSON parser, or is left to one."""

from random import Random

import pytest

from podgrid_engine.formats.items import ItemDecoder
from podgrid_engine.formats.json_text import decode
from podgrid_engine.formats.pod_lines import PodLineReader, pod_line
from tests.benchmarks.clusters import Size, cluster_objects

OBJECTS = cluster_objects(Size(nodes=6, pods=180))
PODS = [ItemDecoder().shrink(each) for each in OBJECTS if each["kind"] == "Pod"]
LINES = [pod_line(each) + b",\n" for each in PODS]
SCRAPS = [*(bytes([each]) for each in b'[]{},:"\t \\x\xff'), b"", b'"a":1,', b',"a":null', b"}}"]


def test_a_pod_reads_back_from_its_line():
    read = [each.joined() for each in PodLineReader().read(LINES)]
    assert read == [each.joined() for each in PODS] == [decode(line[:-2]) for line in LINES]


def test_a_damaged_line_is_declined_or_read_as_json_reads_it():
    random, reader, taken = Random(0), PodLineReader(), 0
    for _ in range(8000):
        line = random.choice(LINES)
        seams = [at for at, byte in enumerate(line) if byte in b"\t\n"]
        at = random.choice(
            (random.randrange(len(line)), random.choice(seams) - random.randrange(3))
        )
        line = line[:at] + random.choice(SCRAPS) + line[at + random.randrange(3) :]
        lines = [LINES[0], line, LINES[-1]]
        if pods := reader.read(lines):
            assert [each.joined() for each in pods] == [decode(each[:-2]) for each in lines], line
            taken += 1
    assert taken > 200


@pytest.mark.parametrize(
    ("before", "added"),
    [
        (b'"labels":', b'"deletionTimestamp":"2025-04-01T00:00:00Z",'),
        (b'"containers":', b'"affinity":{},'),
        (b'"volumes":', b'"priorityClassName":"high",'),
    ],
)
def test_a_field_that_is_typed_into_another_part_is_not_overlooked(before, added):
    assert PodLineReader().read([LINES[-1].replace(before, added + before)]) is None
