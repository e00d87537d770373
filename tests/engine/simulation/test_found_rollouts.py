"""A rollout that was stuck when the cluster was loaded goes on once something frees it."""

import pytest

from podgrid_engine.formats.manifests import documents_from
from podgrid_engine.model.document import Generated
from podgrid_engine.model.paths import with_value
from podgrid_engine.session import Session
from podgrid_engine.whatif.nodes import Cordon
from podgrid_engine.whatif.pods import DeletePods
from podgrid_engine.whatif.scaling import Scale
from tests.support.autoscalers import node_pool
from tests.support.findings import container, node, opened, workload
from tests.support.operators import (
    admitted,
    elasticsearch,
    kafka,
    kubegres,
    mapping,
    owned,
    postgres,
    rabbitmq,
    resource,
    running_pods,
)

HASH, REVISION = "pod-template-hash", "controller-revision-hash"
SCHEDULER_API = "kubescheduler.config.k8s.io/v1"
NEW = {"generation": "new"}
OLD_NODES = [node(f"old-{n}", "zone-a") for n in range(3)]
CLOSED = node("new-0", "zone-a", NEW, cpu="64", unschedulable=True)
OPEN = Cordon("new-0", on=False)
ON_NEW = {
    "nodeAffinity": {
        "requiredDuringSchedulingIgnoredDuringExecution": {
            "nodeSelectorTerms": [
                {"matchExpressions": [{"key": "generation", "operator": "In", "values": ["new"]}]}
            ]
        }
    }
}


def pod_of(owner, name, on, labels, minute, **spec):
    """A running pod, or with no node, a Pending one."""
    spec = {"containers": [container()], "nodeName": on, **spec}
    created = f"2026-01-01T00:0{minute}:00Z"
    body = resource("v1", "Pod", name, spec, labels=labels, creationTimestamp=created)
    return admitted(owned(body, "apps/v1", *owner), phase="Running" if on else "Pending")


def deployment(stuck=True):
    """Its new pods need the closed node."""
    objects = [admitted(workload(affinity=ON_NEW))]
    for revision, spec in (("old", {}), ("new", {"affinity": ON_NEW})):
        made = workload(f"web-{revision}", kind="ReplicaSet", **spec)
        made["spec"]["selector"]["matchLabels"] = labels = {"app": "web", HASH: revision}
        made["spec"]["template"]["metadata"]["labels"] = labels
        objects.append(admitted(owned(made, "apps/v1", "Deployment", "web")))
        nodes = [f"old-{n}" for n in range(3)] if revision == "old" else [None] * stuck
        objects += [
            pod_of(("ReplicaSet", f"web-{revision}"), f"web-{revision}-{n}", on, labels, 1, **spec)
            for n, on in enumerate(nodes)
        ]
    return objects


def stateful_set(**strategy):
    body = workload(kind="StatefulSet", affinity=ON_NEW)
    body["spec"]["updateStrategy"] = strategy
    owner = "StatefulSet", "web"
    return [
        admitted(body, updateRevision="new"),
        *(
            pod_of(owner, f"web-{n}", f"old-{n}", {"app": "web", REVISION: "old"}, 1)
            for n in (0, 1)
        ),
        pod_of(owner, "web-2", None, {"app": "web", REVISION: "new"}, 2, affinity=ON_NEW),
    ]


def operated(before, after, last):
    """An operator has replaced the pod called `last`, which now needs the closed node."""
    objects = [admitted(after)]
    for pod in running_pods(before, *OLD_NODES):
        pod["spec"]["volumes"] = []
        labels, is_new = pod["metadata"]["labels"], pod["metadata"]["name"] == last
        pod["metadata"]["creationTimestamp"] = f"2026-01-01T00:0{int(is_new)}:00Z"
        if is_new:
            template = next(
                each.template
                for each in opened(after).cluster.workloads.values()
                if each.selector.matches(labels)
            )
            pod["spec"] |= {"nodeName": None, "affinity": template["spec"]["affinity"]}
            pod["status"] = {"phase": "Pending"}
            if REVISION in labels:
                labels[REVISION] = "new"
        objects.append(pod)
    return objects


def loaded(objects, *more, last=CLOSED):
    return opened(*objects, *more, *map(admitted, [*OLD_NODES, last]))


def nodes_of(session, prefix="web"):
    return [pod.node for pod in session.placement.pods() if pod.name.startswith(prefix)]


def edited(session, body):
    changes = documents_from([body], Generated("the change"), "default")
    return Session.open(session.loaded.inventory.overlaid(changes), session.options)


@pytest.mark.parametrize("objects", [deployment(), stateful_set()], ids=["surge", "in place"])
def test_a_what_if_or_an_edit_frees_a_stuck_rollout(objects):
    session = loaded(objects)
    assert not session.placement.stages
    assert nodes_of(session).count(None) == 1
    assert nodes_of(session.apply(OPEN)) == ["new-0"] * 3
    after = edited(session, with_value(CLOSED, ("spec", "unschedulable"), None))
    assert nodes_of(after) == ["new-0"] * 3
    (stage,) = after.placement.stages
    assert (stage.title, stage.verdict.split(";")[0]) == ("Roll out web", "web rolls out 3 pods")


@pytest.mark.parametrize(
    "beside",
    [[], [mapping()], [{"apiVersion": SCHEDULER_API, "kind": "KubeSchedulerConfiguration"}]],
    ids=["nothing", "a mapping", "the scheduler's configuration"],
)
def test_loading_alone_moves_no_running_pod(beside):
    session = loaded(stateful_set(), *beside, last=node("new-0", "zone-a", NEW))
    assert nodes_of(session) == ["old-0", "old-1", "new-0"]
    assert not session.placement.stages


@pytest.mark.parametrize(
    "change",
    [
        with_value(OLD_NODES[0], ("metadata", "labels", "rack"), "1"),
        node("new-1", "zone-a", NEW),
        workload("other", 1),
    ],
    ids=["a relabelled node", "another node", "another workload"],
)
def test_an_edit_resumes_no_rollout_whose_pod_fits_without_it(change):
    after = edited(loaded(stateful_set(), last=node("new-0", "zone-a", NEW)), change)
    assert nodes_of(after)[:2] == ["old-0", "old-1"]
    assert not after.placement.stages


def test_deleting_a_pod_that_was_never_stuck_frees_nothing():
    session = loaded(stateful_set(), last=node("new-0", "zone-a", NEW))
    last = session.placement.pods_of("default/StatefulSet/web")[-1]
    assert nodes_of(session.apply(DeletePods("Delete", (last,)))) == ["old-0", "old-1", "new-0"]


def test_a_new_node_frees_a_stuck_rollout():
    after = edited(loaded(stateful_set()), node("new-1", "zone-a", NEW))
    assert nodes_of(after) == ["new-1"] * 3


def test_whether_an_edit_frees_a_rollout_is_asked_again_once_the_autoscalers_are_off():
    pool = admitted(node_pool(labels=NEW))
    after = edited(loaded(stateful_set(), pool), node("new-1", "zone-a", NEW))
    assert nodes_of(after) == ["old-0", "old-1", "new-1"]
    assert nodes_of(after.with_options(autoscale=False)) == ["new-1"] * 3


def test_an_edit_to_another_workload_frees_a_rollout_only_if_its_pod_needed_the_room():
    def after_scaling_down(cpu):
        big = workload("big", 1, "StatefulSet", cpu=cpu)
        spec = {"containers": [container(cpu)]}
        pod = pod_of(("StatefulSet", "big"), "big-0", "new-0", {"app": "big"}, 1, **spec)
        session = loaded(stateful_set(), admitted(big), pod, last=node("new-0", "zone-a", NEW))
        return nodes_of(edited(session, with_value(big, ("spec", "replicas"), 0)))

    assert after_scaling_down("4") == ["new-0"] * 3
    assert after_scaling_down("1") == ["old-0", "old-1", "new-0"]


@pytest.mark.parametrize(
    ("strategy", "nodes"),
    [
        ({"rollingUpdate": {"partition": 1}}, ["old-0", "new-0", "new-0"]),
        ({"type": "OnDelete"}, ["old-0", "old-1", "new-0"]),
    ],
)
def test_the_strategy_still_holds_pods_back(strategy, nodes):
    assert nodes_of(loaded(stateful_set(**strategy)).apply(OPEN)) == nodes


def test_a_pod_below_the_partition_comes_back_with_the_old_ephemeral_volumes():
    def scratch(name):
        claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        return [{"name": name, "ephemeral": {"volumeClaimTemplate": {"spec": claim}}}]

    body, *pods = stateful_set(rollingUpdate={"partition": 2})
    body["spec"]["template"]["spec"]["volumes"] = scratch("new")
    for pod in pods[:2]:
        pod["spec"]["volumes"] = scratch("old")
    session = loaded([body, *pods])
    second = session.placement.pods_of("default/StatefulSet/web")[1]
    after = session.apply(DeletePods("Delete", (second,))).placement
    assert [use.name for use in after.pods_of(second.workload)[1].claims] == ["web-1-old"]


def test_deleting_a_pod_that_crashes_frees_nothing():
    *objects, last = stateful_set()
    last["spec"]["nodeName"] = "new-0"
    last["status"] = {"phase": "Running", "conditions": [{"type": "Ready", "status": "False"}]}
    session = loaded([*objects, last]).apply(OPEN)
    crashing = session.placement.pods_of("default/StatefulSet/web")[-1]
    assert nodes_of(session.apply(DeletePods("Delete", (crashing,))))[:2] == ["old-0", "old-1"]


def test_a_bare_replica_set_with_pods_of_two_templates_has_no_rollout():
    owner, labels = ("ReplicaSet", "web"), {"app": "web"}
    objects = [
        admitted(workload(replicas=2, kind="ReplicaSet", affinity=ON_NEW)),
        pod_of(owner, "web-old", "old-0", labels, 1),
        pod_of(owner, "web-new", None, labels, 2, affinity=ON_NEW),
    ]
    after = edited(loaded(objects), with_value(CLOSED, ("spec", "unschedulable"), None))
    assert sorted(nodes_of(after)) == ["new-0", "old-0"]
    assert not after.placement.stages


def test_a_daemon_set_goes_on_when_its_full_node_has_room():
    agent = admitted(workload("agent", kind="DaemonSet", cpu="2"))
    owner, labels = ("DaemonSet", "agent"), {"app": "agent", REVISION: "old"}
    pin = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["old-0"]}]}
    path = ("nodeAffinity", *ON_NEW["nodeAffinity"], "nodeSelectorTerms")
    spec = {"affinity": with_value({}, path, [pin]), "containers": [container("2")]}
    session = opened(
        agent,
        *OLD_NODES,
        pod_of(owner, "agent-0", None, labels | {REVISION: "new"}, 2, **spec),
        *(pod_of(owner, f"agent-{n}", f"old-{n}", labels, 1) for n in (1, 2)),
        admitted(workload("big", 1, "StatefulSet", cpu="3")),
        pod_of(
            ("StatefulSet", "big"), "big-0", "old-0", {"app": "big"}, 1, containers=[container("3")]
        ),
    )
    after = session.apply(Scale("default/StatefulSet/big", 0)).placement
    assert [pod.revision for pod in after.placed("default/DaemonSet/agent")] == ["new"] * 3


def quota(pods):
    return admitted(resource("v1", "ResourceQuota", "pods", {"hard": {"pods": pods}}))


def beside_one_pod(objects, most):
    """The cluster after a pod of another workload has gone, under a quota of `most` pods."""
    other = admitted(workload("other", 1, "StatefulSet"))
    pod = pod_of(("StatefulSet", "other"), "other-0", "old-0", {"app": "other"}, 1)
    session = loaded(objects, other, pod, quota(most), last=node("new-0", "zone-a", NEW))
    return session.apply(Scale("default/StatefulSet/other", 0))


@pytest.mark.parametrize(("most", "nodes"), [(4, ["new-0"] * 3), (5, ["old-0", "old-1", "old-2"])])
def test_a_pod_that_goes_frees_a_rollout_only_if_the_quota_was_full(most, nodes):
    assert nodes_of(beside_one_pod(deployment(stuck=False), most)) == nodes


def test_a_full_quota_is_not_what_holds_a_stateful_set_that_has_all_its_pods():
    pods = running_pods(elasticsearch(), *OLD_NODES)
    for minute, (pod, revision) in enumerate(zip(pods, ("old", "old", "new"), strict=True)):
        pod["spec"]["volumes"] = []
        pod["metadata"]["labels"][REVISION] = revision
        pod["metadata"]["creationTimestamp"] = f"2026-01-01T00:0{minute}:00Z"
    after = beside_one_pod([admitted(elasticsearch()), *pods], 4).placement
    assert [pod.state.value for pod in after.pods()] == ["running"] * 3


def test_a_larger_quota_frees_a_rollout_that_could_make_no_pod():
    session = loaded(deployment(stuck=False), quota(3), last=node("new-0", "zone-a", NEW))
    assert nodes_of(edited(session, quota(3))) == ["old-0", "old-1", "old-2"]
    assert nodes_of(edited(session, quota(4))) == ["new-0"] * 3


@pytest.mark.parametrize(
    ("before", "after", "prefix", "last"),
    [
        (rabbitmq(), rabbitmq(affinity=ON_NEW), "queue", "queue-server-2"),
        (postgres(), postgres(affinity=ON_NEW), "pg", "pg-3"),
        (kubegres(), kubegres(scheduler={"affinity": ON_NEW}), "orders", "orders-3-0"),
        (kafka(), kafka(template={"pod": {"affinity": ON_NEW}}), "events-kafka", "events-kafka-0"),
    ],
    ids=["RabbitMQ", "CloudNativePG", "Kubegres", "Strimzi"],
)
def test_an_operator_goes_on_too(before, after, prefix, last):
    session = loaded(operated(before, after, last))
    assert nodes_of(session, prefix).count(None) == 1
    assert nodes_of(session.apply(OPEN), prefix) == ["new-0"] * 3


@pytest.mark.parametrize(("body", "last"), [(postgres(), "pg-3"), (kubegres(), "orders-3-0")])
def test_a_pending_pod_alone_starts_no_rollout(body, last):
    objects = operated(body, body, last)
    affinity = objects[-1]["spec"]["affinity"]
    for pod in objects[1:]:
        pod["spec"]["affinity"] = affinity
    closed = [with_value(each, ("spec", "unschedulable"), True) for each in OLD_NODES]
    after = opened(*objects, *closed, CLOSED).apply(OPEN)
    assert [pod.state.value for pod in after.placement.pods()] == ["running", "running", "placed"]
