import json

import pytest
from msgspec.structs import astuple, replace

from podgrid_engine.cluster.pod_store import Event, EventType, PodStore
from podgrid_engine.model.api import decode
from podgrid_engine.model.podspec import PodSpec
from podgrid_engine.model.shape import build_shape
from podgrid_engine.simulation.reconciler import as_terminating
from tests.benchmarks.clusters import Size, cluster_objects
from tests.support.sessions import open_objects, open_text

OBJECTS = list(cluster_objects(Size(nodes=6, pods=90)))
PODS = {each["metadata"]["name"]: each for each in OBJECTS if each["kind"] == "Pod"}


def open_dump(objects):
    return open_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))


def test_a_shared_shape_is_the_one_that_the_pod_would_get_alone():
    session = open_objects(*OBJECTS)
    pods = list(session.placement.pods())
    assert len({id(pod.shape) for pod in pods}) < len(pods) == len(PODS)
    for pod in pods:
        written = PODS[pod.name]
        spec = replace(decode(written["spec"], PodSpec), node_name="", volumes=())
        labels, version = written["metadata"]["labels"], session.cluster.catalog.version
        assert astuple(pod.shape) == astuple(build_shape(spec, pod.namespace, labels, version))
        assert (pod.node, pod.labels) == (written["spec"]["nodeName"], labels)


def test_a_replica_that_is_being_resized_reserves_more_than_the_others():
    objects = json.loads(json.dumps(OBJECTS))
    resized = objects[-1]
    resized["status"]["containerStatuses"][0]["allocatedResources"]["cpu"] = "3"
    pods = open_dump(objects).placement.pods()
    large = [pod.name for pod in pods if pod.shape.requests["cpu"] >= 3000]
    assert large == [resized["metadata"]["name"]]


@pytest.mark.parametrize("field", ["nodeName", "priority", "tolerations"])
def test_a_misshapen_pod_is_refused_at_its_field(field):
    *others, pod = OBJECTS
    session = open_objects(*others, {**pod, "spec": {**pod["spec"], field: {"a": 1}}})
    (refusal,) = session.placement.refusals
    assert refusal.violations[0].path == ("spec", field)


def test_a_store_counts_the_pods_that_are_not_terminating():
    found = open_objects(*cluster_objects(Size(nodes=3, pods=30))).cluster.found
    first = next(found.pods())
    leaving, id_ = as_terminating(first), first.workload
    total, changed = len(found.pods_of(id_)), found.fork()
    changed.apply(Event(EventType.CHANGED, leaving))
    built = PodStore(changed.state, changed.pods())
    counts = [each.active_count(id_) for each in (found, changed, changed.fork(), built)]
    assert counts == [total, total - 1, total - 1, total - 1]
