import json

import pytest
import yaml
from msgspec import structs

from podgrid_engine.formats.manifests import read_text
from podgrid_engine.model.paths import with_value
from podgrid_engine.model.pod_parts import PodParts
from podgrid_engine.sources.snapshots.stripping import strip_built_in
from tests.benchmarks.clusters import Size, cluster_objects
from tests.support.sessions import open_text

OBJECTS = list(cluster_objects(Size(nodes=3, pods=30)))
*OTHERS, POD = OBJECTS
CLAIM = {"name": "data", "persistentVolumeClaim": {"claimName": "data-0"}}
UNREADY = {"type": "Ready", "status": "False", "lastTransitionTime": "2025-04-01T00:00:00Z"}
VARIATIONS = [
    (("metadata", "deletionTimestamp"), "2025-04-01T00:00:00Z"),
    (("metadata", "creationTimestamp"), "1970-01-01T00:00:00Z"),
    (("metadata", "annotations"), {"controller.kubernetes.io/pod-deletion-cost": "-7"}),
    (("metadata", "labels"), None),
    (("spec", "nodeName"), None),
    (("spec", "volumes"), [CLAIM]),
    (("status", "conditions"), [UNREADY]),
    (("status", "conditions"), [{"type": "Ready", "status": "True"}]),
    (("status", "conditions"), None),
    (("status", "phase"), "Succeeded"),
]


def as_list(objects, dump=json.dumps):
    return dump({"apiVersion": "v1", "kind": "List", "items": objects})


def in_a_row(objects):
    return "\n".join(map(json.dumps, objects))


@pytest.mark.parametrize("dump", [json.dumps, yaml.safe_dump])
@pytest.mark.parametrize(("path", "value"), VARIATIONS)
def test_a_pod_in_parts_has_the_body_that_stripping_leaves(path, value, dump):
    pod = with_value(POD, path, value)
    (listed,), (alone,) = read_text(as_list([pod], dump), "a"), read_text(in_a_row([pod]), "b")
    assert isinstance(listed.content, PodParts)
    assert not isinstance(alone.content, PodParts)
    assert listed.body == strip_built_in(alone.body)


@pytest.mark.parametrize(
    ("written", "stored"),
    [
        ("2025-04-01T02:00:00+02:00", "2025-04-01T00:00:00Z"),
        ("2025-04-01T00:00:00.250000Z", "2025-04-01T00:00:00.250000Z"),
        ("0001-01-01T00:00:00+02:00", "0001-01-01T00:00:00Z"),
    ],
)
def test_a_pod_in_parts_has_its_times_in_utc(written, stored):
    (pod,) = read_text(as_list([with_value(POD, ("status", "startTime"), written)]), "a")
    assert pod.body["status"]["startTime"] == stored


def test_replicas_that_differ_in_health_or_restarts_each_keep_their_own():
    reports = [("True", 0), ("True", 3), ("False", 3), ("True", 1)]
    pods = [
        with_value(POD, ("metadata", "name"), f"replica-{number}")
        | {
            "status": {
                "conditions": [{"type": "Ready", "status": ready}],
                "containerStatuses": [{"name": "main", "restartCount": restarts}],
            }
        }
        for number, (ready, restarts) in enumerate(reports)
    ]
    found = open_text(as_list([*OTHERS, *pods])).cluster.found.pods()
    read = [each.status for each in found if each.name.startswith("replica-")]
    assert [(str(each.ready), each.restarts) for each in read] == reports


@pytest.mark.parametrize(("path", "value"), VARIATIONS)
def test_a_pod_in_parts_reads_as_a_whole_one(path, value):
    def pods(text):
        found = open_text(text).cluster.found.pods()
        # Only the annotations that steer placement are kept.
        return [repr(structs.replace(pod, annotations={})) for pod in found]

    objects = [*OTHERS, with_value(POD, path, value)]
    assert pods(as_list(objects)) == pods(in_a_row(objects)) != pods(as_list(OBJECTS))


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (("metadata", "creationTimestamp"), "yesterday"),
        (("metadata", "labels"), ["app"]),
        (("spec", "affinity"), []),
        (("spec", "priority"), "high"),
        (("status", "phase"), 3),
    ],
)
def test_a_field_of_the_wrong_type_refuses_that_pod_alone(path, value):
    cluster = open_text(as_list([*OTHERS, with_value(POD, path, value)])).cluster
    (refusal,) = cluster.refusals
    assert refusal.document.key.name == POD["metadata"]["name"]
    assert refusal.violations[0].path == path
    assert len(list(cluster.found.pods())) == 29


@pytest.mark.parametrize("dump", [json.dumps, yaml.safe_dump])
def test_the_items_of_an_object_that_is_no_list_stay_plain_values(dump):
    box = {"apiVersion": "a.example/v1", "kind": "Box", "metadata": {"name": "b"}, "items": [POD]}
    (document,) = read_text(dump(box), "box")
    assert document.body["items"][0]["metadata"]["name"] == POD["metadata"]["name"]
