"""A plugin for which podgrid has no words gives the headline of a Pending pod in its own."""

import pytest

from podgrid_engine.analysis.verdicts import quick_verdict
from podgrid_engine.scheduler.plugin import Failure, Plugin
from podgrid_engine.scheduler.plugins import registered
from tests.support.findings import node, taint, workload
from tests.support.sessions import open_objects


@pytest.mark.parametrize(
    ("reason", "clause"),
    [
        ("node(s) had no free licence", "the suitable nodes had no free licence"),
        ("node(s) had no licence, or a taint", "the suitable nodes had no licence, or a taint"),
        ("node(s) had no scratch volume", "the suitable nodes had no scratch volume"),
        ("Insufficient licences", "the suitable nodes are refused (Insufficient licences)"),
    ],
)
def test_the_reason_of_an_added_plugin_comes_before_those_of_earlier_filters(reason, clause):
    class Licences(Plugin):
        def filter(self, pod, state):
            yield Failure(self.name, reason, state.nodes.all, lambda _: "it has no licence")

    nodes = [node("open"), node("small", cpu="1m"), node("reserved", taints=[taint()])]
    with registered(Licences):
        session = open_objects(*nodes, workload(replicas=1))
        found = quick_verdict(session, "default/Deployment/web")
    assert found.reason.endswith(f"is Pending: {clause}.")
