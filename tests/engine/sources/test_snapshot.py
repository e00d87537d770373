import json
from dataclasses import replace

import pytest

from podgrid.engine.admission.template_digest import template_digest
from podgrid.engine.model.inventory import Inventory
from podgrid.engine.sources.loading import SourceSpec, load
from podgrid.engine.sources.manifests import read_text
from podgrid.engine.sources.snapshot import snapshot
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
  spec: {group: example.com, kind: Cache, priorityClassName: spec.tier}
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
    assert kept["StrimziPodSet"]["spec"]["pods"][0]["spec"] == kept["Pod"]["spec"]
    original = bodies(cluster)["Kubegres"]["spec"]
    assert kept["Kubegres"]["spec"] == {**original, "env": [{"name": "PASSWORD"}]}
    assert kept["Cache"]["spec"] == {"members": 3, "tier": "high", "podLabels": {"a": "b"}}


@pytest.mark.parametrize("kind", ["StatefulSet", "Rollout"])
def test_templates_keep_their_digest(cluster, tmp_path, kind):
    before, after = bodies(cluster)[kind], bodies(reopened(cluster, tmp_path))[kind]
    assert template_digest(after["spec"]["template"]) == template_digest(before["spec"]["template"])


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
    database = next(iter(reopened(cluster.overlaid(changed), tmp_path).documents.values()))
    assert (database.baseline.body["spec"]["replicas"], database.body["spec"]["replicas"]) == (2, 5)


@needs_shared
def test_a_real_dump_is_a_plain_list_and_strips_no_further(tmp_path):
    dump = load(SourceSpec((str(SHARED / "real-manifests" / "cluster-dump.yaml"),)))
    listing = json.loads(snapshot(dump))
    assert (listing["kind"], len(listing["items"])) == ("List", len(dump.documents))
    assert json.loads(snapshot(reopened(dump, tmp_path))) == listing
