import pytest

from tests.real_cluster.decisions.dice import manifest
from tests.support.scheduling import mounts, node, pod, predict, priority_class

CLASSES = [
    priority_class("low", 1),
    priority_class("middle", 5),
    priority_class("high", 9),
    priority_class("patient", 9, preemptionPolicy="Never"),
]
BUDGET = manifest(
    "policy/v1",
    "PodDisruptionBudget",
    "guard",
    spec={"minAvailable": 1, "selector": {"matchLabels": {"app": "guarded"}}},
    status={"disruptionsAllowed": 0},
)
CLUSTER = [*CLASSES, BUDGET, node("n1"), node("n2")]


def running(name, on, cpu, priority="low", year=2020, app=None):
    status = {"startTime": f"{year}-01-01T00:00:00Z"}
    return pod(name, on, app, cpu, priorityClassName=priority) | {"status": status}


WALL = running("wall", "n2", "4", "high")


@pytest.mark.parametrize(
    ("pods", "chosen", "victims"),
    [
        ([running("a", "n1", "2", "middle"), running("b", "n1", "2"), WALL], "n1", "b"),
        ([running("a", "n1", "2", year=2021), running("b", "n1", "2"), WALL], "n1", "a"),
        (
            [running("a", "n1", "2", "middle"), running("b", "n1", "2", app="guarded"), WALL],
            "n1",
            "a",
        ),
        ([running("a", "n1", "4", app="guarded"), WALL], "n1", "a"),
        ([running("a", "n1", "4", "middle"), running("b", "n2", "4")], "n2", "b"),
        ([running("a", "n1", "4", "middle"), running("b", "n2", "4", app="guarded")], "n1", "a"),
        ([running("a", "n1", "4", year=2021), running("b", "n2", "4")], "n1", "a"),
    ],
    ids=[
        "the least important goes",
        "then the newest",
        "a guarded pod is spared first",
        "a budget never forbids",
        "the node with the lowest victim",
        "the node that breaks no budget",
        "the node with the newest victim",
    ],
)
def test_victims_and_node(pods, chosen, victims):
    prediction = predict(CLUSTER + pods, pod(cpu="2", priorityClassName="high"))
    assert prediction.preemptions == [(chosen, [f"default/{name}" for name in victims])]
    assert prediction.message == "0/2 nodes are available: 2 Insufficient cpu."


@pytest.mark.parametrize(
    ("version", "priority", "cpu", "ending"),
    [
        ("1.34.3", "patient", "2", "not eligible due to preemptionPolicy=Never."),
        ("1.34.3", "low", "2", "2 No preemption victims found for incoming pod."),
        ("1.34.3", "high", "5", "2 Preemption is not helpful for scheduling."),
        (
            "1.33.4",
            "high",
            "5",
            "1 Insufficient cpu, 1 No preemption victims found for incoming pod.",
        ),
    ],
)
def test_why_nothing_is_evicted(version, priority, cpu, ending):
    cluster = [*CLUSTER, running("a", "n1", "4"), WALL]
    prediction = predict(cluster, pod(cpu=cpu, priorityClassName=priority), version)
    assert prediction.preemptions == []
    assert prediction.message.rpartition(": ")[2] == ending


@pytest.mark.parametrize(("priority", "feasible"), [("patient", ["n2"]), ("top", ["n1", "n2"])])
def test_a_nominated_pod_keeps_its_room_from_all_but_its_betters(priority, feasible):
    nominee = pod("nominee", cpu="3", priorityClassName="patient", volumes=mounts("absent"))
    nominee["status"] = {"nominatedNodeName": "n1"}
    cluster = [priority_class("top", 10), *CLUSTER, nominee]
    assert predict(cluster, pod(cpu="2", priorityClassName=priority)).feasible == feasible
