import pytest

from tests.support.scheduling import container, node, pod, predict


def listening(name="main", sidecar=False, **port):
    return [container(name, ports=[{"containerPort": 80, **port}], sidecar=sidecar)]


CLUSTER = [node("n1"), pod("old", on="n1", containers=listening(hostPort=80, hostIP="127.0.0.1"))]


@pytest.mark.parametrize(
    ("spec", "feasible"),
    [
        ({"containers": listening(hostPort=80)}, []),
        ({"containers": listening(hostPort=80, hostIP="127.0.0.1")}, []),
        ({"containers": listening(), "hostNetwork": True}, []),
        ({"containers": listening()}, ["n1"]),
        ({"containers": listening(hostPort=81)}, ["n1"]),
        ({"containers": listening(hostPort=80, protocol="UDP")}, ["n1"]),
        ({"containers": listening(hostPort=80, hostIP="127.0.0.2")}, ["n1"]),
        ({"initContainers": listening("init", hostPort=80)}, ["n1"]),
    ],
)
def test_a_clash_needs_the_same_port_protocol_and_address(spec, feasible):
    assert predict(CLUSTER, pod(**spec)).feasible == feasible


@pytest.mark.parametrize(("version", "feasible"), [("1.33.4", ["n1"]), ("1.34.3", [])])
def test_a_sidecars_port_counts_from_1_34(version, feasible):
    incoming = pod(initContainers=listening("proxy", sidecar=True, hostPort=80))
    assert predict(CLUSTER, incoming, version).feasible == feasible
