import gzip
import json
from pathlib import Path

import pytest
from msgspec.structs import replace

from podgrid_engine.formats import json_dump, text_source
from podgrid_engine.formats.manifests import read_text
from podgrid_engine.formats.snapshot_key import KEY_VARIABLE
from podgrid_engine.model.inventory import Inventory
from podgrid_engine.sources.loading import SourceSpec, load
from podgrid_engine.sources.snapshots.snapshot import snapshot
from tests.benchmarks.clusters import Size, cluster_objects
from tests.support.shared import SHARED, needs_shared

# Every value that must not reach a snapshot contains "hush".
CLUSTER = """
kind: List
items:
- apiVersion: apps/v1
  kind: StatefulSet
  metadata: &metadata
    name: db
    labels: {app: db}
    managedFields: [{manager: hush}]
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: hush
      multicluster.admiralty.io/sourcepod-manifest: hush
      multicluster.admiralty.io/elect: ""
  spec:
    replicas: 2
    volumeClaimTemplates: [{metadata: *metadata, spec: {storageClassName: fast}}]
    template: &template
      metadata: {labels: {app: db}, annotations: {checksum: hush}}
      spec: &spec
        nodeSelector: {disk: ssd}
        volumes:
        - {name: keys, secret: {secretName: hush}}
        - {name: vault, csi: {driver: vault, volumeAttributes: {token: hush}}}
        containers: &containers
        - name: db
          image: db:1
          command: [hush]
          args: [hush]
          env: &env [{name: PASSWORD, value: hush}]
          readinessProbe: {exec: {command: [hush]}}
          resources: {requests: {cpu: 1}}
- {apiVersion: v1, kind: Pod, metadata: *metadata, spec: *spec, status: {message: hush}}
- apiVersion: batch/v1
  kind: CronJob
  metadata: *metadata
  spec: {jobTemplate: {metadata: *metadata, spec: {template: *template}}}
- {apiVersion: v1, kind: Secret, metadata: {name: hush}}
- {apiVersion: v1, kind: ConfigMap, metadata: *metadata, data: {a: hush}}
- {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: *metadata, parameters: {a: hush}}
- {apiVersion: example.com/v1, kind: Unrelated, metadata: {name: hush}}
- apiVersion: argoproj.io/v1alpha1
  kind: Rollout
  metadata: *metadata
  spec: {template: *template}
- apiVersion: core.strimzi.io/v1
  kind: StrimziPodSet
  metadata: *metadata
  spec: {pods: [{apiVersion: v1, kind: Pod, metadata: *metadata, spec: *spec}]}
- apiVersion: kubegres.reactive-tech.io/v1
  kind: Kubegres
  metadata: *metadata
  spec:
    replicas: 3
    image: postgres:17
    env: *env
    database: {size: 1Gi, storageClassName: fast}
    scheduler: {tolerations: [{key: db, operator: Exists}]}
- apiVersion: monitoring.coreos.com/v1
  kind: Prometheus
  metadata: *metadata
  spec:
    containers: *containers
    additionalArgs: [{name: hush}]
    remoteWrite: [{url: hush, bearerToken: hush}]
- apiVersion: podgrid.io/v1
  kind: WorkloadMapping
  metadata: {name: cache}
  spec:
    group: example.com
    kind: Cache
    replicas: spec.members
    fields: {priorityClassName: spec.tier, labels: spec.podLabels}
- apiVersion: example.com/v1
  kind: Cache
  metadata: *metadata
  spec: {members: 3, tier: high, password: hush, extraEnv: {A: hush}, podLabels: {a: b}}
"""


def reopened(inventory, tmp_path):
    (tmp_path / "snapshot.json").write_bytes(snapshot(inventory))
    return load(SourceSpec((str(tmp_path / "snapshot.json"),)))


def bodies(inventory):
    return {key.kind: document.body for key, document in inventory.documents.items()}


@pytest.fixture
def cluster():
    return Inventory(title="prod").overlaid(read_text(CLUSTER, "cluster.yaml", "shop"))


def test_holds_nothing_confidential(cluster):
    assert b"hush" not in snapshot(cluster)


def test_keeps_what_placement_needs(cluster, tmp_path):
    kept = bodies(reopened(cluster, tmp_path))
    assert kept["Pod"]["metadata"] == {
        "name": "db",
        "namespace": "shop",
        "labels": {"app": "db"},
        "annotations": {"multicluster.admiralty.io/elect": ""},
    }
    assert kept["Pod"]["spec"] == {
        "nodeSelector": {"disk": "ssd"},
        "volumes": [{"name": "vault", "csi": {"driver": "vault"}}],
        "containers": [{"name": "db", "image": "db:1", "resources": {"requests": {"cpu": 1}}}],
    }
    assert kept["StatefulSet"]["spec"]["template"]["spec"] == kept["Pod"]["spec"]
    original = bodies(cluster)["Kubegres"]["spec"]
    assert kept["Kubegres"]["spec"] == {**original, "env": [{"name": "PASSWORD"}]}
    assert kept["Cache"]["spec"] == {"members": 3, "tier": "high", "podLabels": {"a": "b"}}


def test_restores_what_was_known_about_the_cluster(cluster, tmp_path):
    facts = {
        "listed_kinds": frozenset({"Node", "Pod"}),
        "server_version": "v1.33.4",
        "assumptions": ("No nodes, sadly.", "Nor claims."),
        "title": "prod",
    }
    restored = reopened(replace(cluster, live=True, **facts), tmp_path)
    assert {name: getattr(restored, name) for name in facts} == facts
    assert not restored.live


def test_keeps_the_version_that_a_file_replaced(cluster, tmp_path):
    changed = read_text(CLUSTER.replace("replicas: 2", "replicas: 5"), "change.yaml", "shop")
    database = reopened(cluster.overlaid(changed), tmp_path).documents[changed[0].key]
    assert (database.baseline.body["spec"]["replicas"], database.body["spec"]["replicas"]) == (2, 5)


@needs_shared
def test_a_real_dump_is_a_plain_list_and_strips_no_further(tmp_path):
    dump = load(SourceSpec((str(SHARED / "real-manifests" / "cluster-dump.yaml"),)))
    listing = json.loads(snapshot(dump))
    assert (listing["kind"], len(listing["items"])) == ("List", len(dump.documents))
    assert json.loads(snapshot(reopened(dump, tmp_path))) == listing


@pytest.fixture(params=["whole", "in batches"])
def either_reader(request, monkeypatch):
    if request.param == "in batches":
        monkeypatch.setattr(text_source, "LONGEST_WRITTEN", 1000)
        monkeypatch.setattr(json_dump, "BATCH_BYTES", 5000)


def items_of(inventory):
    return sorted(json.dumps(each.body, sort_keys=True) for each in inventory.documents.values())


def items_in(text):
    return sorted(json.dumps(each, sort_keys=True) for each in json.loads(text)["items"])


@pytest.mark.usefixtures("either_reader")
def test_a_snapshot_that_was_written_on_one_line_opens_whole():
    path = Path(__file__).with_name("stored") / "one-line-snapshot.json.gz"
    text, inventory = gzip.decompress(path.read_bytes()), load(SourceSpec((str(path),)))
    assert items_of(inventory) == items_in(text)
    assert (inventory.title, inventory.server_version) == ("prod", "v1.34.3")
    assert inventory.listed_kinds == {"Node", "Pod"}


@pytest.mark.usefixtures("either_reader")
def test_each_object_reads_back_as_any_program_reads_its_line(tmp_path, monkeypatch):
    objects = list(cluster_objects(Size(nodes=6, pods=180)))
    pods = [each for each in objects if each["kind"] == "Pod"]
    pods[20]["metadata"]["deletionTimestamp"] = "2025-04-01T00:00:00Z"
    pods[21]["status"]["conditions"].insert(0, {"type": "a.example/gate", "status": "True"})
    del pods[22]["spec"]["nodeName"], pods[23]["status"], pods[24]["metadata"]["ownerReferences"]
    dump = read_text(json.dumps({"kind": "List", "items": objects}), "dump.json")
    reopened(Inventory().overlaid(dump), tmp_path)
    # Other programs have no key either.
    monkeypatch.delenv(KEY_VARIABLE)
    inventory = load(SourceSpec((str(tmp_path / "snapshot.json"),)))
    text = (tmp_path / "snapshot.json").read_text()
    assert items_of(inventory) == items_in(text)
    assert len(inventory.documents) == len(objects)
    lines = text.splitlines()
    assert sum("\t" in line for line in lines) == len(pods) - 4
    for document in inventory.documents.values():
        assert json.loads(lines[document.line() - 1].rstrip(",")) == document.body
