import pytest

from tests.support.scheduling import configuration, container, node, pod, predict, reasons, scores

GPU = "example.com/gpu"
HALF_FULL = [node("n1"), pod("old", on="n1", cpu="2")]
SIDECAR = container("proxy", cpu="1", sidecar=True)


@pytest.mark.parametrize(
    ("spec", "fits"),
    [
        ({"cpu": "2"}, True),
        ({"cpu": "2001m"}, False),
        ({"containers": [container(limits={"cpu": "3"})]}, False),
        ({"cpu": "2", "initContainers": [container("init", cpu="2")]}, True),
        ({"cpu": "1500m", "initContainers": [SIDECAR]}, False),
        ({"initContainers": [container("init", cpu="2"), SIDECAR]}, True),
        ({"initContainers": [SIDECAR, container("init", cpu="2")]}, False),
        ({"cpu": "1", "resources": {"requests": {"cpu": "3"}}}, False),
        # Each is rounded up to a millicore before they are added.
        ({"containers": [container("a", cpu="999500u"), container("b", cpu="1000500u")]}, False),
    ],
)
def test_the_effective_request_must_be_free(spec, fits):
    assert predict(HALF_FULL, pod(**spec)).feasible == (["n1"] if fits else [])


def test_pod_level_requests_are_dropped_before_1_34():
    incoming = pod(resources={"requests": {"cpu": "3"}})
    assert predict(HALF_FULL, incoming, "1.33.4").feasible == ["n1"]


def test_every_shortage_is_reported():
    cluster = [node("n1", resources={"pods": "1"}), pod("old", on="n1")]
    incoming = pod(containers=[container(cpu="5", limits={GPU: "1"})])
    assert reasons(predict(cluster, incoming)) == (
        "1 Insufficient cpu, 1 Insufficient example.com/gpu, 1 Too many pods"
    )


def test_a_profile_can_ignore_a_resource():
    ignoring = configuration(NodeResourcesFit={"ignoredResourceGroups": ["example.com"]})
    incoming = pod(containers=[container(limits={GPU: "1"})])
    assert predict([node("n1"), ignoring], incoming).feasible == ["n1"]


FALLING = {"shape": [{"utilization": 0, "score": 10}, {"utilization": 70, "score": 1}]}


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [
        ({"type": "LeastAllocated"}, [60, 86]),
        ({"type": "MostAllocated"}, [39, 13]),
        ({"type": "MostAllocated", "resources": [{"name": "cpu", "weight": 3}]}, [75, 25]),
        ({"type": "RequestedToCapacityRatio", "requestedToCapacityRatio": FALLING}, [53, 83]),
    ],
)
def test_scoring_strategies(strategy, expected):
    profile = configuration(NodeResourcesFit={"scoringStrategy": strategy})
    prediction = predict([*HALF_FULL, node("n2"), profile], pod(cpu="1"))
    assert scores(prediction, "NodeResourcesFit") == expected


@pytest.mark.parametrize(("version", "expected"), [("1.31.4", [82, 96]), ("1.32.3", [68, 96])])
def test_a_running_sidecar_adds_to_the_score_from_1_32(version, expected):
    cluster = [node("n1"), node("n2"), pod("old", on="n1", cpu="1", initContainers=[SIDECAR])]
    incoming = pod(cpu="200m")
    assert scores(predict(cluster, incoming, version), "NodeResourcesFit") == expected
