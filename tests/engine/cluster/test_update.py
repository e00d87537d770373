"""After any burst of changes, an updated cluster equals one that is rebuilt."""

import json
from random import Random

import pytest
from msgspec import structs
from msgspec.structs import astuple

from podgrid_engine.cluster import store_update as store_update
from podgrid_engine.cluster.build import build_cluster
from podgrid_engine.cluster.options import Options
from podgrid_engine.formats.manifests import read_text
from podgrid_engine.model.inventory import Inventory
from podgrid_engine.model.kinds import BUILT_IN, CUSTOM
from podgrid_engine.model.paths import with_value
from podgrid_engine.model.scaler import SCALER_KINDS, target_of
from podgrid_engine.multicluster.loading import update_cluster
from podgrid_engine.simulation.simulation import place
from tests.benchmarks.clusters import Size, cluster_objects, newcomer
from tests.support import operators
from tests.support.findings import pod as bare_pod
from tests.support.operators import admitted, resource
from tests.support.scalers import autoscaler, scaled_object

OBJECTS = list(cluster_objects(Size(nodes=6, pods=90)))
POD = OBJECTS[-1]
DEPLOYMENTS = [each for each in OBJECTS if each["kind"] == "Deployment"]
PAUSED = "autoscaling.keda.sh/paused"
SIDECAR = {"name": "proxy", "image": "proxy:1", "resources": {"requests": {"cpu": "3"}}}
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
MOUNT = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
CHANGES = {
    "Pod": [
        (("spec", "nodeName"), [None, "node-0001", "node-0002", "elsewhere"]),
        (("spec", "volumes"), [MOUNT]),
        (("spec", "priority"), ["high"]),
        (("spec", "containers", 1), [SIDECAR]),
        (("status", "phase"), ["Succeeded", "Running"]),
        (("status", "nominatedNodeName"), ["node-0003"]),
        (("metadata", "deletionTimestamp"), ["2025-04-01T00:00:00Z"]),
        (("metadata", "name"), ["a-0", "service-2-x", "z-0"]),
        (("metadata", "namespace"), ["new"]),
        (("metadata", "ownerReferences"), [None, POD["metadata"]["ownerReferences"]]),
        (("metadata", "ownerReferences", 0, "kind"), ["Node"]),
    ],
    "Node": [
        (("spec", "unschedulable"), [True, 3]),
        (("metadata", "labels", "topology.kubernetes.io/zone"), ["d"]),
        (("metadata", "name"), ["elsewhere"]),
    ],
    "Service": [(("spec", "selector", "app"), ["service-0", 3])],
    "PersistentVolumeClaim": [(("spec", "volumeName"), ["disk"])],
    "PodDisruptionBudget": [(("spec", "minAvailable"), [0, 2])],
    "ResourceQuota": [(("spec", "hard", "pods"), ["1", "500"])],
    "HorizontalPodAutoscaler": [
        (("spec", "minReplicas"), [1, 4, 8, 0, "two"]),
        (("spec", "maxReplicas"), [2, 40]),
        (("spec", "scaleTargetRef", "name"), [DEPLOYMENTS[1]["metadata"]["name"], "gone", None]),
    ],
    "ScaledObject": [
        (("spec", "minReplicaCount"), [None, 2, 9, 200]),
        (("metadata", "annotations"), [{PAUSED: "true"}, {f"{PAUSED}-replicas": "1"}]),
    ],
    "Namespace": [(("metadata", "labels"), [{"a": "b"}])],
}
OF_WORKLOADS = [
    (("spec", "replicas"), [0, 1, 5, -1]),
    (("spec", "template", "spec", "containers", 0, "image"), ["other:2"]),
    (("metadata", "name"), ["renamed"]),
    (("metadata", "ownerReferences"), [None]),
]


def documents_of(bodies):
    return read_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": bodies}), "live")


def live(bodies):
    kinds = frozenset(kind.name for kind in BUILT_IN + CUSTOM)
    return Inventory(listed_kinds=kinds, server_version="v1.34.3").overlaid(documents_of(bodies))


@pytest.fixture(scope="module")
def bodies():
    resources = [operators.kubegres(), operators.kafka(), operators.argo_rollout()]
    operated = [
        with_value(pod, ("spec", "nodeName"), f"node-000{number % 6}")
        for number, pod in enumerate(operators.running_pods(*resources))
    ]
    policies = [
        resource("v1", "PersistentVolumeClaim", "data", CLAIM),
        resource("v1", "ResourceQuota", "quota", {"hard": {"pods": "100"}}),
        resource("policy/v1", "PodDisruptionBudget", "b", {"minAvailable": 1, "selector": {}}),
    ]
    here = [with_value(each, ("metadata", "namespace"), "team-0") for each in policies]
    scalers = [
        autoscaler(DEPLOYMENTS[0], 2, 30),
        scaled_object(DEPLOYMENTS[0], minReplicaCount=3),
        autoscaler(resources[2], 4, 6),
    ]
    return [*OBJECTS, *operated, *map(admitted, [*resources, *here, *scalers])]


def burst(bodies, inventory, random):
    """Changed, removed and restored objects."""
    changes = {}
    for _ in range(random.randint(1, 3)):
        kind = random.choice(["Pod"] * 6 + sorted({each["kind"] for each in bodies}))
        body = random.choice([each for each in bodies if each["kind"] == kind])
        if random.random() < 0.7:
            path, values = random.choice(CHANGES.get(kind, OF_WORKLOADS))
            body = with_value(body, path, random.choice(values))
        (document,) = documents_of([body])
        is_there = document.key in inventory.documents
        changes[document.key] = None if is_there and random.random() < 0.2 else document
    return changes


def picture(cluster):
    def pod(each):
        return structs.astuple(structs.replace(each, shape=astuple(each.shape)))

    def written(document):
        """The target of an autoscaler is copied each time that it is given its bounds."""
        return document and (document.key, document.source, document.body, document.bounds)

    store, catalog, placement = cluster.found, cluster.catalog, place(cluster)
    state = store.state
    return {
        "workloads": [
            (id_, written(each.document), each.template, each.revision, each.template_changed)
            for id_, each in cluster.workloads.items()
        ],
        "replicas": [
            (each.controller.replicas, each.replicas_changed, each.scaler, each.scaler_keys)
            for each in cluster.workloads.values()
        ],
        "precedents": [
            (id_, each.precedent and (pod(each.precedent.pod), each.precedent.template))
            for id_, each in cluster.workloads.items()
        ],
        "pods": {id_: list(map(pod, store.pods_of(id_).values())) for id_ in cluster.workloads},
        "counts": (store.pod_count, sorted(store.pending), sorted(state.nominated)),
        "nodes": list(cluster.nodes),
        "residents": [sorted(each.key for each in pods) for pods in state.pods_on],
        "cpu": state.requested("cpu").tolist(),
        "storage": (state.storage.claims, state.storage.volumes),
        "services": catalog.service_selectors,
        "quotas": catalog.quotas,
        "budgets": [each.document.body for found in catalog.budgets.values() for each in found],
        "refusals": [(written(each.document), each.violations) for each in cluster.refusals],
        "barred": cluster.barred,
        "assumptions": cluster.assumptions,
        "replica sets": {key: each for key, each in cluster.replica_sets.items() if each},
        "events": [
            (e.what, e.pod and (e.pod.key, e.pod.node, e.pod.message)) for e in placement.events
        ],
    }


@pytest.mark.parametrize("seed", range(24))
def test_an_updated_cluster_equals_one_built_in_full(seed, bodies, monkeypatch):
    monkeypatch.setattr(store_update, "MOST_DRIFT", 20)
    random = Random(seed)
    inventory = live(bodies)
    if seed % 2:
        inventory = inventory.overlaid(documents_of([newcomer(2)]))
    cluster = build_cluster(inventory, Options())
    first, earlier = cluster, picture(cluster)
    updates = 0
    for _ in range(5):
        inventory = inventory.changed(burst(bodies, inventory, random))
        cluster = update_cluster(cluster, inventory)
        updates += cluster.build_record.owner_index is not None
        assert picture(cluster) == picture(build_cluster(inventory, Options()))
    assert picture(first) == earlier
    assert updates, "every burst was built anew"


def test_a_change_to_one_pod_leaves_the_other_pods_and_workloads_as_they_are(bodies):
    cluster = build_cluster(live(bodies), Options())
    (moved,) = documents_of([with_value(POD, ("spec", "nodeName"), "node-0000")])
    updated = update_cluster(cluster, cluster.inventory.changed({moved.key: moved}))
    (pod,) = set(updated.found.pods()) - set(cluster.found.pods())
    assert (pod.name, pod.node) == (moved.key.name, "node-0000")
    assert [w.id for w in {*updated.workloads.values()} - {*cluster.workloads.values()}] == [
        pod.workload
    ]
    assert updated.nodes is cluster.nodes


def test_an_unrelated_inventory_is_built_in_full(bodies):
    cluster = build_cluster(live(bodies), Options())
    assert (
        picture(update_cluster(cluster, live(OBJECTS)))["pods"]
        == picture(build_cluster(live(OBJECTS), Options()))["pods"]
    )


EDITS = {
    "Pod": [
        (("spec", "nodeSelector"), [{"disk": "none"}, None]),
        (("spec", "containers", 0, "resources", "requests", "cpu"), ["2", "900", "much"]),
        (("spec", "volumes"), [MOUNT]),
    ],
    "PodDisruptionBudget": CHANGES["PodDisruptionBudget"],
    "Deployment": OF_WORKLOADS[:2],
}


@pytest.mark.parametrize("seed", range(12))
def test_edits_to_pods_and_budgets_give_the_cluster_that_is_built_in_full(seed, bodies):
    random = Random(seed)
    loners = [
        bare_pod("written", None, namespace="team-0"),
        admitted(bare_pod("running", "node-0001", namespace="team-0")),
        admitted(bare_pod("urgent", "node-0002", priorityClassName="urgent", priority=9)),
    ]
    given = [each for each in (*bodies, *loners) if seed % 2 or each["kind"] != "PriorityClass"]
    cluster = first = build_cluster(Inventory().overlaid(documents_of(given)), Options())
    for kind in random.sample(["Pod", "Pod", "Pod", "PodDisruptionBudget", "Deployment"], 5):
        choices = loners[:2] if kind == "Pod" else [each for each in given if each["kind"] == kind]
        path, values = random.choice(EDITS[kind])
        (loaded,) = documents_of([random.choice(choices)])
        loaded = first.inventory.documents[loaded.key]
        edited = structs.replace(
            loaded, content=with_value(loaded.body, path, random.choice(values))
        )
        cluster = update_cluster(cluster, [edited])
        rebuilt = build_cluster(cluster.inventory, Options())
        assert picture(cluster) == picture(rebuilt)
        assert cluster.catalog.priority_classes == rebuilt.catalog.priority_classes
        assert cluster.nodes is first.nodes, "it was built anew"


@pytest.mark.parametrize("seed", range(12))
def test_edits_to_autoscalers_and_targets_give_the_cluster_that_is_built_in_full(seed, bodies):
    random = Random(seed)
    cluster = build_cluster(live(bodies), Options())
    loaded = cluster.inventory.documents
    scalers = [each for key, each in loaded.items() if key[:2] in SCALER_KINDS]
    targets = [loaded[target_of(each)] for each in scalers]
    quick = 0
    for document in random.sample(scalers + targets, 5):
        path, values = random.choice(CHANGES.get(document.key.kind, OF_WORKLOADS[:2]))
        body = with_value(document.body, path, random.choice(values))
        earlier = cluster
        cluster = update_cluster(cluster, [structs.replace(document, content=body)])
        quick += cluster.nodes is earlier.nodes
        assert picture(cluster) == picture(build_cluster(cluster.inventory, Options()))
    assert quick >= 3, "it was built anew"


@pytest.mark.parametrize(("path", "values"), CHANGES["Pod"])
def test_a_change_to_a_pod_with_a_claim_gives_what_a_rebuild_does(path, values):
    claim = resource("v1", "PersistentVolumeClaim", "data", CLAIM)
    claim = with_value(claim, ("metadata", "namespace"), POD["metadata"]["namespace"])
    mounting = with_value(POD, ("spec", "volumes"), MOUNT)
    cluster = build_cluster(live([*OBJECTS[:-1], mounting, admitted(claim)]), Options())
    (changed,) = documents_of([with_value(mounting, path, values[-1])])
    inventory = cluster.inventory.changed({changed.key: changed})
    rebuilt = build_cluster(inventory, Options())
    assert picture(update_cluster(cluster, inventory)) == picture(rebuilt)


def test_an_edit_minds_the_pods_of_the_nodes_that_the_nodes_option_has_replaced():
    options = Options(nodes=("3x2",))
    inventory = Inventory().overlaid(documents_of(OBJECTS))
    loaded = next(each for each in inventory.documents.values() if each.key.kind == "DaemonSet")
    slower = with_value(loaded.body, ("spec", "minReadySeconds"), 5)
    first = build_cluster(inventory, options)
    cluster = update_cluster(first, [structs.replace(loaded, content=slower)])
    id_ = f"{loaded.key.namespace}/DaemonSet/{loaded.key.name}"
    assert cluster.workloads[id_].revision == first.workloads[id_].revision
    assert picture(cluster) == picture(build_cluster(cluster.inventory, options))
