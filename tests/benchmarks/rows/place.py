"""Placing a replica for every fifth node, with zone spread and host anti-affinity."""

from tests.benchmarks.clusters import Size, newcomer
from tests.benchmarks.meter import Meter
from tests.benchmarks.scenarios import seconds_a_pod

TARGET = "among 30 running pods a node, at most twice as slow a pod as among 2"


def run(size, meter):
    deployment = newcomer(max(1, size.nodes // 5))
    few = seconds_a_pod(Size(size.nodes, size.nodes * 2), deployment, Meter())
    many = seconds_a_pod(size, deployment, meter)
    return f"{many * 1e6:,.0f} µs a pod; {few * 1e6:,.0f} µs among 2 a node: {many / few:.1f}×"
