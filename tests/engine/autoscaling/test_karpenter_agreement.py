"""Replays what the real Karpenter 1.14.1 decided.

`python -m tests.real_cluster.karpenter` replays every recording. This is a fixed sample.
"""

import json
from copy import deepcopy

import pytest

from tests.real_cluster.karpenter.comparison import compare
from tests.real_cluster.karpenter.disruption import compare_removal
from tests.support.recordings import RECORDINGS

FOLDER = RECORDINGS / "karpenter"
LINES = [line for path in sorted(FOLDER.glob("seed-*")) for line in path.read_text().splitlines()]
SAMPLE = [json.loads(line) for line in LINES[::6]]
REMOVALS = [json.loads(line) for line in (FOLDER / "disruption-1.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("case", SAMPLE, ids=lambda case: case["name"])
def test_a_batch_ends_as_it_did_for_karpenter(case):
    result = compare(case)
    assert result.verdict != "differs", str(result)


def test_a_pod_that_shuns_a_value_is_expected_on_a_node_without_the_label_that_it_spreads_by():
    case = next(json.loads(line) for line in LINES if line.startswith('{"name":"s4c26"'))
    assert compare(case).verdict != "differs"


@pytest.mark.parametrize("case", REMOVALS, ids=lambda case: case["name"])
def test_the_same_nodes_are_taken_away(case):
    result = compare_removal(case)
    assert result.verdict != "differs", str(result)


@pytest.mark.parametrize(
    "change",
    [
        lambda answer: answer["claims"].pop(),
        lambda answer: answer["claims"][0]["launched"].__setitem__(2, "other-2"),
        lambda answer: answer["claims"][0]["pods"].update(w9=1),
        lambda answer: answer["pending"].popitem(),
    ],
)
def test_another_answer_does_not_pass_for_a_tie(change):
    case = deepcopy(next(e for e in SAMPLE if e["answer"]["claims"] and e["answer"]["pending"]))
    change(case["answer"])
    assert compare(case, tries=5).verdict == "differs"
