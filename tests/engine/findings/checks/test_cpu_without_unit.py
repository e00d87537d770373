"""A cpu request without its m is found even where some node is large enough for it."""

import pytest

from tests.support.findings import (
    container,
    cured_by,
    node,
    only_finding,
    opened,
    rules_found,
    workload,
)

CHECK = "quantity-in-wrong-unit"


def asking(*objects, **resources):
    body = workload(replicas=1, containers=[container(resources=resources)])
    return opened(body, *objects, nodes=None)


@pytest.mark.parametrize(
    ("resources", "title"),
    [
        ({"requests": {"cpu": 100, "memory": "128Mi"}}, "Write 100m"),
        ({"requests": {"cpu": "64", "memory": "1Gi"}}, "Write 64m"),
        ({"requests": {"cpu": 200}}, "Write 200m"),
        ({"limits": {"cpu": 200}}, "Write 200m"),
        ({"requests": {"cpu": 100}, "limits": {"cpu": 500}}, "Write 100m and 500m"),
    ],
)
def test_many_cpus_with_little_else_are_meant_as_millicores(resources, title):
    session = asking(**resources)
    cured_by(session, only_finding(session, CHECK), title)


@pytest.mark.parametrize(
    "resources",
    [
        {"requests": {"cpu": 100, "memory": "200Gi"}},
        {"requests": {"cpu": 96}},
        {"limits": {"cpu": 100, "nvidia.com/gpu": 8}},
        {"requests": {"cpu": "100m"}, "limits": {"cpu": 100}},
    ],
)
def test_a_large_job_and_a_generous_limit_are_no_slips(resources):
    assert CHECK not in rules_found(asking(**resources))


def test_pods_that_fit_nowhere_get_only_the_finding_about_that():
    only_finding(asking(node("small"), requests={"cpu": 200}), "insufficient-resources")
