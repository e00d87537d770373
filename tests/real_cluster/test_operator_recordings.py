"""Replays some of what real operators did. `python -m tests.real_cluster.operators` does all."""

from itertools import islice

import pytest

from podgrid_engine.model.labels import HOSTNAME
from tests.real_cluster.operators import comparison
from tests.real_cluster.operators.comparison import compare
from tests.real_cluster.operators.program import PROGRAMS, load_recording, program_named
from tests.support.findings import expression, on_nodes, opened, three_zones, workload
from tests.support.operators import resource

SAMPLE = 10


def differences(program, case):
    return [f"{step.name}: {each}" for step in compare(program, case) for each in step.differences]


@pytest.mark.parametrize(
    "name", [each for each in PROGRAMS if program_named(each).recording.exists()]
)
def test_podgrid_foresees_what_the_operator_did(name):
    program = program_named(name)
    cases = list(islice(load_recording(program.recording), SAMPLE))
    assert len(cases) == SAMPLE
    found = {case["name"]: differences(program, case) for case in cases}
    assert {case: each for case, each in found.items() if each} == {}


def recorded(program, name):
    return next(case for case in load_recording(program.recording) if case["name"] == name)


@pytest.mark.parametrize(
    ("name", "case"),
    [
        pytest.param("rabbitmq", "case-2-36", id="a drain frees a rollout"),
        pytest.param("cloudnative_pg", "case-2-73", id="a Job misplaces a volume"),
        pytest.param("cloudnative_pg", "case-2-58", id="the only instance loses its claims"),
        pytest.param("cloudnative_pg", "case-2-61", id="a Pending Job delays a switchover"),
        pytest.param("strimzi", "case-2-51", id="a pool of a lower priority comes first"),
    ],
)
def test_podgrid_foresees_the_rare_turns_too(name, case):
    program = program_named(name)
    assert differences(program, recorded(program, case)) == []


def test_following_ties_takes_the_real_node_only_among_the_best():
    def node_taken(real, **spec):
        pod = resource("v1", "Pod", "web-0", {"nodeName": real})
        with comparison._following_ties([{"objects": [pod]}]):
            placement = opened(workload("web", 1, "StatefulSet", **spec), *three_zones()).placement
        return next(placement.pods()).node

    assert [node_taken(each) for each in ("a1", "b1", "c1")] == ["a1", "b1", "c1"]
    preferring = on_nodes([expression(HOSTNAME, "In", "a1")], required=False)
    assert node_taken("c1", affinity=preferring) == "a1"


def _relabel(step):
    pod = next(obj for obj in step["objects"] if obj["kind"] == "Pod")
    pod["metadata"]["labels"]["index"] = "9"


def _reverse(step):
    step["history"].reverse()


@pytest.mark.parametrize(("spoil", "word"), [(_relabel, "labels"), (_reverse, "order")])
def test_a_spoilt_recording_is_noticed(spoil, word):
    program = program_named("kubegres")
    rolls = (
        case
        for case in load_recording(program.recording)
        if [what for what, _ in case["steps"][1]["history"]] == ["deleted", "ready"] * 3
    )
    case = next(rolls)
    spoil(case["steps"][1])
    assert any(word in each for each in differences(program, case))
