import pytest

from tests.real_cluster.decisions.dice import manifest
from tests.support.scheduling import (
    DRIVER,
    bound,
    claim,
    mounts,
    node,
    pod,
    predict,
    storage_class,
)

LIMIT = {"name": DRIVER, "nodeID": "n1", "allocatable": {"count": 2}}
CLUSTER = [
    node("n1"),
    manifest("storage.k8s.io/v1", "CSINode", "n1", spec={"drivers": [LIMIT]}),
    storage_class("disks"),
    *bound("used"),
    *bound("x"),
    *bound("y"),
    claim("unbound", "disks"),
    pod("old", on="n1", volumes=mounts("used")),
]


@pytest.mark.parametrize(
    ("claims", "feasible"),
    [(["x"], ["n1"]), (["x", "used"], ["n1"]), (["x", "y"], []), (["x", "unbound"], [])],
)
def test_distinct_volumes_count_against_the_limit(claims, feasible):
    assert predict(CLUSTER, pod(volumes=mounts(*claims))).feasible == feasible


@pytest.mark.parametrize(("version", "feasible"), [("1.31.4", ["n1"]), ("1.32.3", [])])
def test_a_volume_that_is_still_attached_counts_from_1_32(version, feasible):
    spec = {"attacher": DRIVER, "nodeName": "n1", "source": {"persistentVolumeName": "y"}}
    attachment = manifest("storage.k8s.io/v1", "VolumeAttachment", "y", spec=spec)
    assert predict([*CLUSTER, attachment], pod(volumes=mounts("x")), version).feasible == feasible
