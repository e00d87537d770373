import json
import subprocess
import threading
import time
from contextlib import contextmanager
from queue import Queue

import pytest

from podgrid_engine.cluster.options import Options
from podgrid_engine.model.document import ObjectKey
from podgrid_engine.model.edits import Change, Edit
from podgrid_engine.model.inventory import Inventory
from podgrid_engine.session import Session
from podgrid_engine.sources.live import following, watching
from podgrid_engine.sources.live.following import follow
from podgrid_engine.sources.loading import SourceSpec, load
from tests.benchmarks.clusters import Size, cluster_objects, newcomer
from tests.support.controlplane import TOKEN, ControlPlane, needs_control_plane
from tests.support.faulty_proxy import faulty_proxy

pytestmark = needs_control_plane

PATIENCE = 120
NODE_WATCH = "/nodes?watch"
EXPIRED = b'{"type": "ERROR", "object": {"kind": "Status", "code": 410, "message": "too old"}}\n'


def node(name, **labels):
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}}


def key(name):
    return ObjectKey("", "Node", "", name)


@pytest.fixture(scope="module")
def plane():
    with ControlPlane(scheduler=False) as plane:
        plane.create(node("steady"))
        yield plane


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(watching, "PAUSES", (0.02, 0.02, 0.2))
    monkeypatch.setattr(following, "LOGIN_PAUSE_SECONDS", 0.1)


@pytest.fixture
def proxy(plane):
    with faulty_proxy(plane.port) as proxy:
        yield proxy


@pytest.fixture
def spec(proxy, tmp_path):
    (tmp_path / "token").write_text(TOKEN)
    cluster = {"server": proxy.url, "insecure-skip-tls-verify": True}
    config = {
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": cluster}],
        "users": [{"name": "u", "user": {"tokenFile": "token"}}],
    }
    (tmp_path / "config").write_text(json.dumps(config))
    return SourceSpec(kubeconfig=str(tmp_path / "config"))


class Follower:
    def __init__(self, spec, inventory):
        self.first = self.latest = inventory
        self.inventories, self.messages = [], []
        self.stop, self._queue = threading.Event(), Queue()
        self.thread = threading.Thread(target=self._run, args=(spec,))

    def _run(self, spec):
        for update in follow(spec, self.first, self.stop):
            self._queue.put(update)

    def until(self, reached):
        while not reached():
            update = self._queue.get(timeout=PATIENCE)
            if isinstance(update, Inventory):
                self.latest = update
                self.inventories.append(update)
            else:
                self.messages.append(update)

    def until_seen(self, name):
        self.until(lambda: key(name) in self.latest.documents)

    def until_well(self):
        self.until(lambda: self.messages[-1:] == [""])


@contextmanager
def followed(spec, inventory=None):
    follower = Follower(spec, inventory or load(spec))
    follower.thread.start()
    try:
        yield follower
    finally:
        follower.stop.set()
        follower.thread.join()


def test_a_burst_arrives_in_batches_and_the_rest_stays_the_same(plane, spec):
    with followed(spec) as follower:
        for number in range(30):
            plane.create(node(f"burst-{number}"))
        plane.request("PATCH", "/api/v1/nodes/burst-1", node("burst-1", disk="ssd"))
        plane.delete(node("burst-0"))
        plane.create(node("last"))
        follower.until_seen("last")
    documents = follower.latest.documents
    assert len(follower.inventories) < 15
    assert documents.keys() == load(spec).documents.keys()
    assert documents[key("burst-1")].body["metadata"]["labels"] == {"disk": "ssd"}
    assert documents[key("steady")] is follower.first.documents[key("steady")]
    assert not follower.messages


def test_a_heartbeat_is_passed_over_and_a_change_of_readiness_is_not(plane, spec):
    def report(status, second):
        ready = {
            "type": "Ready",
            "status": status,
            "lastHeartbeatTime": f"2025-01-01T00:00:{second}Z",
        }
        plane.request("PATCH", "/api/v1/nodes/steady/status", {"status": {"conditions": [ready]}})

    report("True", 10)
    with followed(spec) as follower:
        steady = follower.first.documents[key("steady")]
        report("True", 20)
        plane.create(node("after-the-beat"))
        follower.until_seen("after-the-beat")
        assert [each.documents[key("steady")] for each in follower.inventories] == [steady]
        report("False", 30)
        follower.until(lambda: follower.latest.documents[key("steady")] is not steady)


def test_files_stay_on_top(plane, spec, tmp_path):
    (tmp_path / "mine.json").write_text(json.dumps(node("shared", owner="me")))
    spec = SourceSpec((str(tmp_path / "mine.json"),), kubeconfig=spec.kubeconfig)
    with followed(spec) as follower:
        plane.create(node("shared", owner="them"))
        follower.until(lambda: follower.latest.documents[key("shared")].baseline)
        shared = follower.latest.documents[key("shared")]
        assert shared.body["metadata"]["labels"] == {"owner": "me"}
        assert shared.baseline.body["metadata"]["labels"] == {"owner": "them"}
        plane.delete(node("shared"))
        follower.until(lambda: not follower.latest.documents[key("shared")].baseline)
    assert follower.latest.title == follower.first.title


def test_an_edit_stays_applied(plane, spec):
    plane.create(newcomer(0))
    with followed(spec) as follower:
        scale = Change(
            ObjectKey("apps", "Deployment", "default", "newcomer"), ("spec", "replicas"), 1
        )
        session = Session.open(follower.first, Options()).apply(Edit("scale", (scale,)))
        assert [pod.node for pod in session.placement.pods()] == [None]
        roomy = next(cluster_objects(Size(nodes=2, pods=0)))
        plane.create(roomy)
        follower.until_seen(roomy["metadata"]["name"])
    pods = session.reloaded(follower.latest).placement.pods()
    assert [pod.node for pod in pods] == [roomy["metadata"]["name"]]


def test_it_resumes_after_a_stop_without_listing_again(plane, proxy, spec):
    with followed(spec) as follower:
        plane.create(node("before-the-stop"))
        follower.until_seen("before-the-stop")
    plane.create(node("while-stopped"))
    proxy.paths.clear()
    with followed(spec, follower.latest) as follower:
        follower.until_seen("while-stopped")
    assert not [path for path in proxy.paths if "/nodes?limit" in path]


def test_stopping_ends_every_watch(plane, spec):
    with followed(spec) as follower:
        plane.create(node("watched"))
        follower.until_seen("watched")
        watches = [thread for thread in threading.enumerate() if thread.name.endswith("(run)")]
    deadline = time.monotonic() + watching.WATCH_SECONDS / 2
    for thread in watches:
        thread.join(deadline - time.monotonic())
    assert {thread.is_alive() for thread in watches} == {False}


def test_a_dropped_watch_is_resumed(plane, proxy, spec):
    with followed(spec) as follower:
        plane.create(node("before-the-drop"))
        follower.until_seen("before-the-drop")
        proxy.drop_connections()
        plane.create(node("after-the-drop"))
        follower.until_seen("after-the-drop")
    assert sum(NODE_WATCH in path for path in proxy.paths) == 2
    assert not follower.messages


@pytest.mark.parametrize("fault", [410, EXPIRED], ids=["status", "event"])
def test_an_expired_watch_lists_again(plane, proxy, spec, fault):
    plane.create(node("doomed"))
    inventory = load(spec)
    plane.delete(node("doomed"))
    proxy.trigger, proxy.faults = NODE_WATCH, [fault]
    with followed(spec, inventory) as follower:
        follower.until(lambda: key("doomed") not in follower.latest.documents)
    assert sum("/nodes?limit" in path for path in proxy.paths) == 2
    assert all(each is inventory.documents[k] for k, each in follower.latest.documents.items())


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (429, "too busy to answer /api/v1/nodes (429)"),
        (403, "you may not watch nodes"),
        (b"<html>\n", "the watch of nodes sent no proper event"),
    ],
)
def test_trouble_is_named_and_then_withdrawn(plane, proxy, spec, fault, message):
    proxy.trigger, proxy.faults = NODE_WATCH, [fault] * 1000
    with followed(spec) as follower:
        follower.until(lambda: follower.messages)
        assert message in follower.messages[0]
        name = plane.create(node(f"in-trouble-{len(message)}"))["metadata"]["name"]
        proxy.trigger = "no path"
        follower.until_seen(name)
        follower.until_well()


def test_expired_credentials_are_read_again(plane, spec, tmp_path):
    inventory = load(spec)
    (tmp_path / "token").write_text("expired")
    with followed(spec, inventory) as follower:
        follower.until(lambda: follower.messages)
        plane.create(node("logged-out"))
        (tmp_path / "renewed").write_text(TOKEN)
        (tmp_path / "renewed").replace(tmp_path / "token")
        follower.until_seen("logged-out")
        follower.until_well()
    assert "log in again" in follower.messages[0]
    assert len(follower.messages) == 2


def test_credentials_that_expire_in_use_are_renewed_silently(plane, proxy, spec):
    with followed(spec) as follower:
        plane.create(node("before-expiry"))
        follower.until_seen("before-expiry")
        proxy.trigger, proxy.faults = NODE_WATCH, [401]
        proxy.drop_connections()
        plane.create(node("after-expiry"))
        follower.until_seen("after-expiry")
    assert (proxy.faults, follower.messages) == ([], [])


def test_a_restart_of_the_server(plane):
    with followed(SourceSpec(kubeconfig=str(plane.kubeconfig))) as follower:
        command = plane.procs["kube-apiserver"].args
        plane.stop("kube-apiserver")
        follower.until(lambda: any("Is the cluster running?" in m for m in follower.messages))
        plane.procs["kube-apiserver"] = subprocess.Popen(
            command, cwd=plane.dir, stderr=subprocess.DEVNULL
        )
        plane._wait_for_api()
        plane.create(node("restarted"))
        follower.until_seen("restarted")
        follower.until_well()
    assert follower.latest.documents[key("steady")] is follower.first.documents[key("steady")]


def test_files_alone_have_nothing_to_follow():
    assert list(follow(SourceSpec(), Inventory(), threading.Event())) == []
