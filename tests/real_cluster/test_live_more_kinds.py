"""The kinds whose operators were only read are listed from a real API server, too."""

import pytest

from podgrid_engine.cluster.options import Options
from podgrid_engine.session import Session
from podgrid_engine.sources.loading import load
from podgrid_engine.sources.snapshots.snapshot import snapshot
from tests.engine.workloads.operators.test_more_kinds import KINDS
from tests.real_cluster.test_live import CLUSTER_ROLE, as_user, definition, kubectl
from tests.support.controlplane import ControlPlane, needs_control_plane
from tests.support.findings import opened
from tests.support.sessions import open_paths

pytestmark = needs_control_plane

# As each project's own CRD has it.
PLURALS = {
    "KafkaMirrorMaker2": "kafkamirrormaker2s",
    "postgresql": "postgresqls",
    "Kibana": "kibanas",
    "PerconaXtraDBCluster": "perconaxtradbclusters",
    "PerconaServerMySQL": "perconaservermysqls",
    "PerconaServerMongoDB": "perconaservermongodbs",
    "PerconaPGCluster": "perconapgclusters",
    "LeaderWorkerSet": "leaderworkersets",
    "RayCluster": "rayclusters",
    "Materialize": "materializes",
}
BODIES = [body for body, *_ in KINDS if body["kind"] in PLURALS]


def wanted(session):
    """By workload: how many pods, and their template."""
    workloads = session.cluster.workloads
    return {id_: (each.controller.replicas, each.template) for id_, each in workloads.items()}


@pytest.fixture(scope="module")
def plane():
    with ControlPlane(scheduler=False) as plane:
        for body in BODIES:
            group, version = body["apiVersion"].split("/")
            plane.create(definition(group, body["kind"], PLURALS[body["kind"]], [version]))
        kubectl(plane, "apply", "-f", CLUSTER_ROLE)
        kubectl(plane, "wait", "--for=condition=Established", "crd", "--all", "--timeout=120s")
        for body in BODIES:
            path = f"/apis/{body['apiVersion']}/namespaces/default/{PLURALS[body['kind']]}"
            plane.request("POST", path, body)
        yield plane


def test_the_shipped_role_lists_each_and_a_snapshot_keeps_it(plane, tmp_path):
    expected = wanted(opened(*BODIES))
    assert {id_.split("/")[1] for id_ in expected} == set(PLURALS)
    inventory = load(as_user(plane, tmp_path, "reader", "podgrid"))
    assert not inventory.assumptions
    assert wanted(Session.open(inventory, Options(nodes=("3x2",)))) == expected
    (tmp_path / "dump.json").write_bytes(snapshot(inventory))
    assert wanted(open_paths(tmp_path / "dump.json", nodes=("3x2",))) == expected
