import pytest

from tests.support.replay import Replay
from tests.support.scheduling import configuration, mounts, node, pod, predict, scores, without

NODES = [node("n1"), node("n2")]


@pytest.mark.parametrize(
    "spec", [{"schedulingGates": [{"name": "example.com/wait"}]}, {"schedulerName": "elsewhere"}]
)
def test_some_pods_are_never_tried(spec):
    assert predict(NODES, pod(**spec)).gated


def test_one_feasible_node_is_not_scored():
    prediction = predict(NODES[:1], pod())
    assert (prediction.tied, prediction.scores) == (["n1"], {})


def test_a_profile_sets_weights_and_drops_scores():
    changes = {
        "enabled": [{"name": "TaintToleration", "weight": 7}],
        "disabled": [{"name": "ImageLocality"}],
    }
    prediction = predict([*NODES, configuration({"score": changes})], pod())
    assert scores(prediction, "TaintToleration") == [700, 700]
    assert scores(prediction, "ImageLocality") == [None, None]


@pytest.mark.parametrize(
    ("version", "ending"),
    [
        ("1.34.3", "not found"),
        (
            "1.33.4",
            "preemption: 0/2 nodes are available: 2 Preemption is not helpful for scheduling.",
        ),
    ],
)
def test_the_message_for_a_pod_that_is_rejected_as_a_whole(version, ending):
    assert predict(NODES, pod(volumes=mounts("data")), version).message == (
        f'0/2 nodes are available: persistentvolumeclaim "data" not found. {ending}'
    )


def test_reasons_are_sorted_as_text():
    nodes = [node(f"n{number}", unschedulable=number < 2) for number in range(12)]
    assert predict([*nodes, without("DefaultPreemption")], pod(cpu="9")).message == (
        "0/12 nodes are available: 10 Insufficient cpu, 2 node(s) were unschedulable. "
        "no new claims to deallocate"
    )


def test_a_large_cluster_is_sampled_zone_by_zone_and_each_scan_goes_on_from_the_last():
    zones = {"a": 100, "b": 20}
    nodes = [node(f"{zone}{n:02}", zone) for zone, count in zones.items() for n in range(count)]
    steps = [{"pod": pod("first"), "node": "a00"}, {"pod": pod("second")}]
    objects = [*nodes, configuration() | {"parallelism": 1}]
    first, second = Replay({"name": "large", "objects": objects, "steps": steps}).predictions()

    def skipped(prediction):
        return {each["metadata"]["name"] for each in nodes} - set(prediction.feasible)

    assert skipped(first) == {f"a{number}" for number in range(80, 100)}
    assert skipped(second) == {f"a{number}" for number in range(60, 80)}
