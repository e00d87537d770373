import pytest

from tests.support.scheduling import bound, mounts, node, pod, predict, priority_class, reasons

NODES = [node("n1"), node("n2")]


@pytest.mark.parametrize(
    ("kind", "source", "feasible"),
    [
        ("gcePersistentDisk", {"pdName": "disk"}, ["n2"]),
        ("gcePersistentDisk", {"pdName": "disk", "readOnly": True}, ["n1", "n2"]),
        ("awsElasticBlockStore", {"volumeID": "vol-1", "readOnly": True}, ["n2"]),
        ("rbd", {"monitors": ["127.0.0.1:6789"], "image": "disk"}, ["n2"]),
    ],
)
def test_two_pods_on_a_node_share_a_disk_only_to_read(kind, source, feasible):
    volumes = [{"name": "data", kind: source}]
    cluster = [*NODES, pod("old", on="n1", volumes=volumes)]
    assert predict(cluster, pod(volumes=volumes)).feasible == feasible


@pytest.mark.parametrize(
    ("mode", "feasible"), [("ReadWriteOncePod", []), ("ReadWriteOnce", ["n1", "n2"])]
)
def test_only_read_write_once_pod_is_exclusive(mode, feasible):
    cluster = [*NODES, *bound("data", mode=mode), pod("old", on="n1", volumes=mounts("data"))]
    assert predict(cluster, pod(volumes=mounts("data"))).feasible == feasible


def test_evicting_one_of_several_users_is_taken_to_free_the_claim():
    cluster = [
        *NODES,
        priority_class("high", 100),
        *bound("data", mode="ReadWriteOncePod"),
        pod("low", on="n1", volumes=mounts("data")),
        pod("peer", on="n2", volumes=mounts("data"), priorityClassName="high"),
    ]
    incoming = pod(volumes=mounts("data"), priorityClassName="high")
    assert predict(cluster, incoming).preemptions == [("n1", ["default/low"])]


def test_a_missing_claim_rejects_the_pod():
    prediction = predict(NODES, pod(volumes=mounts("data")))
    assert reasons(prediction) == 'persistentvolumeclaim "data" not found'
