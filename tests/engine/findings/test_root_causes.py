"""A fault outside the Pending pod's own object is one finding, and its repair comes first."""

import json
import shlex

import pytest

from podgrid_engine.analysis.odds import odds
from podgrid_engine.analysis.resilience.outage_result import Outage, Replacements, outage_results
from podgrid_engine.cluster.short_names import with_short_names
from podgrid_engine.explain.explanation import explain
from podgrid_engine.findings.fixes.first import best_remedy
from podgrid_engine.findings.run import check, proven_fixes
from podgrid_engine.model.labels import HOSTNAME, ZONE
from podgrid_engine.whatif.rollout import Rollout
from tests.benchmarks.breakage import body_of
from tests.support.findings import (
    apart,
    container,
    expression,
    near,
    node,
    opened,
    running,
    spread,
    taint,
    term,
    three_zones,
    workload,
)

WEB = "default/Deployment/web"
ZONES = three_zones()
UNINITIALIZED = taint("node.cloudprovider.kubernetes.io/uninitialized", "true")
NOT_READY = taint("node.kubernetes.io/not-ready", "")
LINUX, WINDOWS = {"kubernetes.io/os": "linux"}, {"kubernetes.io/os": "windows"}
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
MOUNT = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
FOLLOWER = workload("api", 1, affinity=near(term(ZONE, {"app": "web"})))


def storage_class(name, zones=None, **fields):
    fields = {
        "provisioner": "disk.example.com",
        "volumeBindingMode": "WaitForFirstConsumer",
    } | fields
    if zones:
        fields["allowedTopologies"] = [{"matchLabelExpressions": [{"key": ZONE, "values": zones}]}]
    return body_of("storage.k8s.io/v1", "StorageClass", name, **fields)


def database(class_name, replicas=1, **spec):
    body = workload("db", replicas, "StatefulSet", **spec)
    template = {"metadata": {"name": "data"}, "spec": {**CLAIM, "storageClassName": class_name}}
    body["spec"]["volumeClaimTemplates"] = [template]
    return body


def local_volume(host):
    affinity = {"nodeSelectorTerms": [{"matchExpressions": [expression(HOSTNAME, "In", host)]}]}
    volume = {
        "capacity": {"storage": "1Gi"},
        "accessModes": ["ReadWriteOnce"],
        "local": {"path": "/data"},
        "claimRef": {"namespace": "default", "name": "data"},
        "nodeAffinity": {"required": affinity},
    }
    claim = {**CLAIM, "volumeName": "disk", "storageClassName": ""}
    return [
        body_of("v1", "PersistentVolume", "disk", spec=volume),
        body_of("v1", "PersistentVolumeClaim", "data", spec=claim),
    ]


def pool(*zones, odd_taint=None):
    taints = [odd_taint or taint(), taint(), taint()]
    return [node(f"n{at}", zone, {"pool": "db"}, [taints[at]]) for at, zone in enumerate(zones)]


def without_device():
    body = node("gpu", "zone-a")
    body["status"]["capacity"] = {**body["status"]["allocatable"], "example.com/gpu": "2"}
    return body


def mislabelled(body, label):
    body["spec"]["template"]["metadata"]["labels"] = {"app": label}
    return body


def namespace(**metadata):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "default", **metadata}}


ONE_PER_NODE = workload(tolerations=[taint()], affinity=apart(term()))
EVEN = workload(replicas=4, topologySpreadConstraints=[spread(minDomains=3)])
GENERAL = three_zones(labels={"pool": "general"})

# The objects, words of the only error, and the start of its first fix.
CASES = {
    "zone misspelt on one node": (
        [*ZONES, node("b2", "zone-bb", taints=[taint()]), EVEN],
        f"b2 alone spells {ZONE}=zone-b as zone-bb",
        f"Label b2 {ZONE}=zone-b",
    ),
    "zone missing from one node": (
        [
            *GENERAL[:2],
            node("c1", None, {"pool": "general"}),
            node("c2", "zone-c", taints=[taint()]),
            EVEN,
        ],
        "c1 is the only node without it",
        f"Label c1 {ZONE}=zone-c",
    ),
    "taint unlike the pool's": (
        [*pool("a", "b", "c", odd_taint=taint(value="postgres")), ONE_PER_NODE],
        "n0 alone has dedicated=postgres",
        "Change the taint dedicated=postgres:NoSchedule of n0 to dedicated=db",
    ),
    "device not offered": (
        [
            *ZONES,
            without_device(),
            workload(
                replicas=1, containers=[container(resources={"limits": {"example.com/gpu": 1}})]
            ),
        ],
        "gpu has no allocatable example.com/gpu, although its capacity is 2",
        "Repair the device plugin of gpu",
    ),
    "nodes not initialised": (
        [*three_zones(taints=[UNINITIALIZED]), workload(), workload("api")],
        "no cloud controller manager has initialised the node. This also affects web.",
        "Get the cloud controller manager to initialise a1, b1 and c1",
    ),
    "cloud controller kept off": (
        [*three_zones(taints=[UNINITIALIZED]), workload(), workload("cloud-controller", 1)],
        "cloud-controller is there to mend that",
        "Let cloud-controller tolerate",
    ),
    "network plugin kept off": (
        [*three_zones(taints=[NOT_READY]), workload(), workload("flannel", kind="DaemonSet")],
        "flannel is there to mend that",
        "Let flannel tolerate",
    ),
    "node of a local volume gone": (
        [*ZONES, *local_volume("old"), workload(replicas=1, volumes=MOUNT)],
        "local to the node old, which is gone",
        "Give the claim data a new volume",
    ),
    "class misspelt": (
        [*ZONES, storage_class("standard"), database("standrd")],
        "standrd does not exist; the input has standard",
        "Use the storage class standard",
    ),
    "class missing": (
        [*ZONES, storage_class("gp3"), database("fast")],
        "fast does not exist",
        "Create the storage class fast",
    ),
    "class refused": (
        [
            *ZONES,
            storage_class("gp3"),
            storage_class("fast", volumeBindingMode="WaitForFirstConsumr"),
            database("fast"),
        ],
        "refuse StorageClass fast",
        "Set volumeBindingMode to WaitForFirstConsumer",
    ),
    "class in one zone": (
        [
            *ZONES,
            storage_class("fast", ["zone-a"]),
            database("fast", 3, affinity=apart(term(ZONE, {"app": "db"}))),
        ],
        "the allowedTopologies of class fast confine",
        "Add zone-b and zone-c to the allowedTopologies",
    ),
    "overhead in the wrong unit": (
        [
            *ZONES,
            body_of(
                "node.k8s.io/v1",
                "RuntimeClass",
                "vm",
                handler="vm",
                overhead={"podFixed": {"cpu": "250"}},
            ),
            workload(runtimeClassName="vm"),
        ],
        "adds an overhead of 250 cpu",
        "Set the cpu overhead of the RuntimeClass vm to 250m",
    ),
    "namespace's selector misspelt": (
        [
            *GENERAL,
            namespace(annotations={"scheduler.alpha.kubernetes.io/node-selector": "pool=genral"}),
            workload(),
        ],
        "adds pool=genral",
        "Set the node-selector annotation of namespace default to pool=general",
    ),
    "namespace lacks a label": (
        [
            *ZONES,
            namespace(),
            workload(),
            workload(
                "api",
                affinity=near(term(ZONE, namespaceSelector={"matchLabels": {"team": "shop"}})),
            ),
        ],
        "selects no namespace",
        "Label the namespace default team=shop",
    ),
    "partner is Pending": (
        [*GENERAL, FOLLOWER, workload(nodeSelector={"pool": "genral"})],
        "no node has pool=genral",
        "Change pool=genral to pool=general",
    ),
    "partner is refused": (
        [*ZONES, FOLLOWER, mislabelled(workload(), "wbe")],
        "refuse Deployment web",
        "Label the pod template app=web",
    ),
    "one quota stops several": (
        [
            *ZONES,
            body_of("v1", "ResourceQuota", "team", spec={"hard": {"pods": "2"}}),
            workload(),
            workload("api"),
        ],
        "This also affects web",
        "Raise pods of the quota team to 6",
    ),
}


def errors_of(session):
    return [each for each in check(session, rehearse=False) if each.severity == "error"]


@pytest.mark.parametrize("name", CASES)
def test_the_cause_is_reported_once_with_its_repair_first(name):
    bodies, words, title = CASES[name]
    session = opened(*bodies)
    (finding,) = errors_of(session)
    assert words in finding.message
    first = proven_fixes(session, finding)[0]
    assert first.title.startswith(title)
    for pod in session.placement.unplaced:
        if pod.state == "Pending":
            assert best_remedy(explain(session.placement, pod)).suggestion.title == first.title


def test_a_pod_with_a_fault_of_its_own_is_not_hidden_by_its_partner():
    follower = workload("api", 1, cpu="9", affinity=near(term(ZONE, {"app": "web"})))
    session = opened(*ZONES, follower, workload(cpu="9"))
    assert {each.workload for each in errors_of(session)} == {"default/Deployment/api", WEB}


def test_a_zone_of_its_own_is_no_slip():
    session = opened(*ZONES, node("d1", "zone-d", taints=[taint()]), EVEN)
    assert [each.rule for each in errors_of(session)] == ["spread-counts-unusable-domain"]


@pytest.mark.parametrize(
    ("bodies", "kind"),
    [
        ([storage_class("gp3"), database("fast")], "StorageClass"),
        (
            [
                body_of("v1", "PersistentVolumeClaim", "logs", spec=CLAIM),
                storage_class("gp3"),
                workload(replicas=1, volumes=MOUNT),
            ],
            "PersistentVolumeClaim",
        ),
        (
            [
                body_of("node.k8s.io/v1", "RuntimeClass", "vm", handler="vm"),
                workload(runtimeClassName="nvidia"),
            ],
            "RuntimeClass",
        ),
    ],
)
def test_the_command_creates_an_object_that_cures_the_finding(bodies, kind):
    session = opened(*ZONES, *bodies)
    (finding,) = [each for each in errors_of(session) if "logs" not in each.message]
    created = json.loads(shlex.split(proven_fixes(session, finding)[0].command)[1])
    assert created["kind"] == kind
    assert errors_of(opened(*ZONES, *bodies, created)) == []


def test_a_class_that_never_preempts_is_named():
    high = body_of(
        "scheduling.k8s.io/v1", "PriorityClass", "high", value=9, preemptionPolicy="Never"
    )
    batch = running(workload("batch", 1, cpu="3"), "a1")
    session = opened(
        node("a1"), high, *batch, workload(replicas=1, cpu="2", priorityClassName="high")
    )
    (finding,) = errors_of(session)
    assert "its PriorityClass high has preemptionPolicy Never" in finding.message
    titles = [each.title for each in proven_fixes(session, finding)]
    assert "Remove preemptionPolicy from the PriorityClass high" in titles


def test_windows_nodes_draw_one_warning_with_one_fix_for_all():
    session = opened(
        *three_zones(labels=LINUX), node("win", "zone-a", WINDOWS), workload(), workload("api")
    )
    (finding,) = [each for each in check(session) if each.rule == "wrong-operating-system"]
    assert finding.message.endswith("This also affects web.")
    after = session.apply(proven_fixes(session, finding)[0].edit)
    assert "wrong-operating-system" not in [each.rule for each in check(after)]


def test_the_odds_count_a_pod_that_cannot_start_apart():
    nodes = [node("a1", "zone-a", LINUX), node("a2", "zone-a", WINDOWS)]
    layouts = odds(opened(*nodes, workload(replicas=1, os={"name": "linux"})), 20).of(WEB)
    assert {(each.zones, each.unstarted) for each in layouts} == {((1,), 0), ((), 1)}


def test_an_outage_in_a_stuck_rollout_does_not_blame_a_missing_controller():
    session = opened(*three_zones(labels=LINUX), *running(workload(), "a1", "b1", "c1"))
    documents = opened(workload(os={"name": "windows"})).loaded.inventory.documents
    placement = session.apply(Rollout(list(documents.values()))).placement
    results = [
        outage_results(placement, Outage(each.name, [each]))[WEB] for each in placement.nodes
    ]
    assert Replacements.NEVER not in {each.replacements for each in results}


def test_a_message_can_call_nodes_what_the_grid_does():
    nodes = opened(
        node("ip-10-0-1-5.ec2.internal"), node("ip-10-0-2-7.ec2.internal")
    ).placement.nodes
    text = with_short_names(nodes, "it is full (ip-10-0-1-5.ec2.internal: no cpu)")
    assert text == "it is full (node 1-5: no cpu)"
    one, other = nodes.names
    text = with_short_names(nodes, f"Nodes {one} and {other} go. Node {one} stays. {other} too.")
    assert text == "Nodes 1-5 and 2-7 go. Node 1-5 stays. Node 2-7 too."
