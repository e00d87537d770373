"""Takes all cases through the same steps at once, each in a namespace of its own."""

import time
from contextlib import suppress

import click

from podgrid_engine.model.labels import UNREACHABLE_TAINT, UNSCHEDULABLE_TAINT, ZONE
from tests.real_cluster.decisions.dice import manifest
from tests.real_cluster.decisions.stage import address, wait_for
from tests.real_cluster.operators.cluster import CLASSES, WatchedCluster
from tests.support.controlplane import CONTROLLERS, ApiError, ControlPlane
from tests.support.findings import node

DRAINED_NODE, FAILED_ZONE = "b1", "zone-a"
# So large that the cases do not compete for them.
NODES = [
    node(f"{zone}{n}", f"zone-{zone}", {"pool": "main", "disk": disk}, cpu="4000", memory="16Ti")
    for zone in "abc"
    for n, disk in ((1, "ssd"), (2, "hdd"))
]
for _node in NODES:
    _node["status"]["allocatable"]["pods"] = "5000"
SURROUNDINGS = [
    manifest("scheduling.k8s.io/v1", "PriorityClass", "high", value=1000, preemptionPolicy="Never"),
    manifest(
        "node.k8s.io/v1",
        "RuntimeClass",
        "sandbox",
        handler="x",
        overhead={"podFixed": {"cpu": "50m"}},
    ),
    *(
        manifest(
            "storage.k8s.io/v1",
            "StorageClass",
            name,
            metadata={
                "annotations": {
                    "storageclass.kubernetes.io/is-default-class": str(name == "standard").lower()
                }
            },
            provisioner=provisioner,
            volumeBindingMode="WaitForFirstConsumer",
        )
        for name, (provisioner, _) in CLASSES.items()
    ),
]
_PROFILES = {"profiles": [{"schedulerName": "default-scheduler"}, {"schedulerName": "second"}]}
# Placement reads none of these, and some hold the operator's own scripts.
_UNREAD = """
    managedFields resourceVersion command args env volumeMounts livenessProbe readinessProbe
    startupProbe lifecycle securityContext terminationMessagePath terminationMessagePolicy
    imagePullPolicy containerStatuses configMap secret projected downwardAPI message
    lastProbeTime podIP podIPs clusterIP clusterIPs ipFamilies cnpg.io/podSpec certificates
    secretsResourceVersion configMapResourceVersion"""
_NOT_KEPT = frozenset(_UNREAD.split())


def record(program, binary, crds, cases):
    """Give each case its `steps`: what its namespace held after each, and when pods went."""
    controllers = CONTROLLERS + ",ephemeral-volume-controller"
    plane = ControlPlane(
        controllers=True,
        controller_names=controllers,
        profile=_PROFILES,
        verbosity=0,
        api_flags=program.api_flags,
    )
    with plane:
        _install(plane, crds)
        namespaces = [case["name"] for case in cases]
        for obj in [*NODES, *SURROUNDINGS, *(manifest("v1", "Namespace", n) for n in namespaces)]:
            plane.create(obj)
        cluster = WatchedCluster(plane, program)
        program.start(cluster, binary, namespaces)
        for step in (_create, _change, _drain, _fail_zone):
            started = time.monotonic()
            cluster.history.clear()
            step(cluster, cases)
            cluster.settle()
            cluster.retry_pending_pods()
            cluster.evicting.clear()
            if not cluster.every("Pod"):
                log = "".join(each.read_text() for each in plane.dir.glob(f"{program.name}*.log"))
                raise click.ClickException(f"the operator has made no pods:\n{log[-2000:]}")
            for case in cases:
                held = {
                    "objects": _held(cluster, case["name"]),
                    "history": cluster.history[case["name"]],
                }
                case.setdefault("steps", []).append(held)
            click.echo(f"{step.__name__[1:]}: {time.monotonic() - started:.0f} s", err=True)
    return cases


def _install(plane, crds):
    files = [word for path in crds for word in ("-f", path)]
    if (result := plane.kubectl("create", *files)).returncode:
        raise click.ClickException(result.stderr)

    def are_served():
        listed = plane.request("GET", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions")
        conditions = (each.get("status", {}).get("conditions") or () for each in listed["items"])
        return all(
            any((one["type"], one["status"]) == ("Established", "True") for one in each)
            for each in conditions
        )

    wait_for(are_served, "the CRDs")


def _create(cluster, cases):
    for case in cases:
        for obj in case["first"]:
            cluster.plane.create(obj)
        # All at once, they would swamp the API server.
        time.sleep(0.2)
        cluster.program.make_room(cluster)


def _change(cluster, cases):
    for case in cases:
        for first, changed in zip(case["first"], case["changed"], strict=True):
            if changed != first:
                cluster.plane.request("PATCH", address(first), _as_applied(first, changed))
        cluster.program.make_room(cluster)


def _as_applied(first, changed):
    """The patch that `kubectl apply` sends: the manifest, and a null for what it no longer has."""
    if not (isinstance(first, dict) and isinstance(changed, dict)):
        return changed
    return dict.fromkeys(first) | {k: _as_applied(first.get(k), v) for k, v in changed.items()}


def _drain(cluster, cases):
    cluster.start_seconds = cluster.program.start_seconds
    # The node controller would add this taint, which a spread's nodeTaintsPolicy looks at.
    taints = [{"key": UNSCHEDULABLE_TAINT, "effect": "NoSchedule"}]
    cordoned = {"spec": {"unschedulable": True, "taints": taints}}
    cluster.plane.request("PATCH", f"/api/v1/nodes/{DRAINED_NODE}", cordoned)
    cluster.evicting = {pod["metadata"]["uid"] for pod in _pods_on(cluster, {DRAINED_NODE})}


def _fail_zone(cluster, cases):
    """What the node controller does, without its five minutes of waiting."""
    dead = {
        each["metadata"]["name"]
        for each in NODES
        if each["metadata"]["labels"][ZONE] == FAILED_ZONE
    }
    taints = [{"key": UNREACHABLE_TAINT, "effect": each} for each in ("NoSchedule", "NoExecute")]
    for name in dead:
        cluster.plane.request("PATCH", f"/api/v1/nodes/{name}", {"spec": {"taints": taints}})
    cluster.dead_nodes |= dead
    for pod in sorted(_pods_on(cluster, dead), key=address):
        cluster.set_ready(pod, False)
        with suppress(ApiError):
            cluster.plane.request("DELETE", address(pod))


def _pods_on(cluster, nodes):
    running = (pod for pod in cluster.every("Pod") if pod["status"]["phase"] == "Running")
    return [pod for pod in running if pod["spec"]["nodeName"] in nodes]


def _held(cluster, namespace):
    objects = [
        obj for kind in cluster.objects.values() for (at, _), obj in kind.items() if at == namespace
    ]
    names = {obj["spec"].get("volumeName") for obj in objects}
    objects += [
        each for each in cluster.every("PersistentVolume") if each["metadata"]["name"] in names
    ]
    custom = {kind for _, kind, _ in cluster.program.kinds}
    kept = [
        # A custom resource keeps its spec whole, and the version that marks it as unstripped.
        _trimmed(obj)
        | {"spec": obj["spec"], "metadata": _trimmed(obj["metadata"]) | {"resourceVersion": "1"}}
        if obj["kind"] in custom
        else _trimmed(obj)
        for obj in objects + cluster.every("Node")
        if obj.get("status", {}).get("phase") != "Succeeded"
    ]
    return sorted(kept, key=lambda obj: (obj["kind"], obj["metadata"]["name"]))


def _trimmed(value, key=""):
    if isinstance(value, list):
        # Without its source, a volume would read as an emptyDir.
        return [_trimmed(each) for each in value if key != "volumes" or _NOT_KEPT.isdisjoint(each)]
    if isinstance(value, dict):
        return {name: _trimmed(each, name) for name, each in value.items() if name not in _NOT_KEPT}
    # Random text does not pack, and only the presence of a uid counts.
    return "uid" if key == "uid" else value
