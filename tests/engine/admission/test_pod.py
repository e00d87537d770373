import pytest

from tests.real_cluster.decisions.dice import manifest
from tests.support.scheduling import container, node, pod, predict, priority_class

NODES = [node("big", labels={"pool": "sandbox"}), node("small", resources={"cpu": "1"})]
SANDBOX = manifest(
    "node.k8s.io/v1",
    "RuntimeClass",
    "sandbox",
    handler="runsc",
    overhead={"podFixed": {"cpu": "1"}},
)
PINNED = {**SANDBOX, "scheduling": {"nodeSelector": {"pool": "sandbox"}}}


def limits(kind="Container", **limit):
    return manifest("v1", "LimitRange", "limits", spec={"limits": [{"type": kind, **limit}]})


def quota(hard, **spec):
    return manifest("v1", "ResourceQuota", "quota", spec={"hard": hard, **spec})


@pytest.mark.parametrize(
    ("policy", "spec", "feasible"),
    [
        (limits(defaultRequest={"cpu": "2"}), {}, ["big"]),
        (limits(max={"cpu": "2"}), {}, ["big"]),
        (limits(default={"cpu": "2"}), {"cpu": "1"}, ["big", "small"]),
        (
            limits(defaultRequest={"cpu": "2"}),
            {"containers": [container(limits={"cpu": "1"})]},
            ["big", "small"],
        ),
        (SANDBOX, {"cpu": "1", "runtimeClassName": "sandbox"}, ["big"]),
        (PINNED, {"runtimeClassName": "sandbox"}, ["big"]),
        (quota({"pods": "0"}, scopes=["BestEffort"]), {"cpu": "1"}, ["big", "small"]),
        (quota({"cpu": "2"}), {"cpu": "2"}, ["big"]),
    ],
)
def test_what_admission_adds_counts(policy, spec, feasible):
    assert predict([*NODES, policy], pod(**spec)).feasible == feasible


@pytest.mark.parametrize(
    ("policy", "spec", "words"),
    [
        (limits(default={"cpu": "1"}), {"cpu": "2"}, "above the default limit of 1"),
        (limits(min={"cpu": "1"}), {"cpu": "500m"}, "at least 1 cpu"),
        (limits("Pod", max={"cpu": "1"}), {}, "limited to at most 1 cpu"),
        (
            limits(defaultRequest={"cpu": "2"}),
            {"resources": {"requests": {"cpu": "1"}}},
            "1 is below the 2 that the containers request",
        ),
        (
            limits(default={"cpu": "2"}),
            {"cpu": "1", "resources": {"limits": {"cpu": "1"}}},
            "1 is below the limit of 2",
        ),
        (priority_class("high", 9), {"priorityClassName": "hihg"}, "no PriorityClass hihg"),
        (priority_class("high", 9), {"priorityClassName": "high", "priority": 8}, "gives 9"),
        (SANDBOX, {"runtimeClassName": "other"}, "no RuntimeClass other"),
        (SANDBOX, {"overhead": {"cpu": "1"}}, "only a RuntimeClass"),
        (PINNED, {"runtimeClassName": "sandbox", "nodeSelector": {"pool": "web"}}, "demands"),
        (quota({"cpu": "2"}), {"cpu": "3"}, "exceeded quota"),
        (quota({"limits.cpu": "2"}), {"cpu": "1"}, "state limits.cpu"),
    ],
)
def test_what_admission_refuses(policy, spec, words):
    assert words in predict([*NODES, policy], pod(**spec)).refusal


def test_the_pods_default_request_is_summed_before_its_containers_are_rounded():
    containers = [container(name, cpu="1500u") for name in "ab"]
    incoming = pod(containers=containers, resources={"limits": {"cpu": "1"}})
    assert "3m is below the 4m" in predict(NODES, incoming).refusal
