"""A control plane with stand-ins for kubelets, a provisioner and `kubectl drain`."""

import http.client
import itertools
import json
import queue
import re
import ssl
import threading
import time
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import click

from podgrid_engine.model.labels import HOSTNAME, ZONE
from tests.real_cluster.controllers.kubelets import condition
from tests.real_cluster.decisions.dice import manifest
from tests.real_cluster.decisions.stage import address, wait_for
from tests.support.controlplane import TOKEN, ApiError

BUILT_IN = (
    ("v1", "Node", "nodes"),
    ("v1", "Pod", "pods"),
    ("v1", "Service", "services"),
    ("v1", "PersistentVolumeClaim", "persistentvolumeclaims"),
    ("v1", "PersistentVolume", "persistentvolumes"),
    ("apps/v1", "StatefulSet", "statefulsets"),
    ("apps/v1", "Deployment", "deployments"),
    ("apps/v1", "ReplicaSet", "replicasets"),
    ("batch/v1", "Job", "jobs"),
    ("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets"),
)
# By storage class: the provisioner, and the label of the nodes that can reach one of its volumes.
CLASSES = {
    "standard": ("disk.example.com", ZONE),
    "fast": ("disk.example.com", ZONE),
    "local": ("rancher.io/local-path", HOSTNAME),
}
PATIENCE_SECONDS = 180
_LONGEST_STEP = 1200
# On a crowded machine even an idle program waits for a processor, so this many seconds must do.
LONGEST_SILENCE = 30
_ATTEMPTS = re.compile(r'point_duration_seconds_count\{extension_point="PreFilter".*\} (\S+)')


def is_unschedulable(pod):
    return "nodeName" not in pod["spec"] and condition(pod, "PodScheduled") == "False"


def is_terminating(obj):
    return "deletionTimestamp" in obj["metadata"]


class WatchedCluster:
    def __init__(self, plane, program):
        self.plane, self.program = plane, program
        # By kind, then by namespace and name.
        self.objects = defaultdict(dict)
        # By namespace: ["ready", pod] and ["deleted", pod], in the order in which they came.
        self.history = defaultdict(list)
        self.dead_nodes = set()
        # The uids of the pods that a drain has yet to evict.
        self.evicting = set()
        self.start_seconds = 0
        self.changed_at = time.monotonic()
        # Each pod that has started, by its loopback address.
        self.pod_at = {}
        self._events = queue.SimpleQueue()
        self._bound_at, self._served, self._deleted, self._effort = {}, set(), set(), {}
        self._addresses = (f"127.1.{n // 250}.{n % 250 + 1}" for n in itertools.count())
        for kind in (*BUILT_IN, *program.kinds, *program.made_kinds):
            threading.Thread(target=self._watch, args=kind, daemon=True).start()

    def every(self, kind):
        return list(self.objects[kind].values())

    def settle(self, is_enough=lambda: False):
        """Serve pods and claims until nothing happens any more, or until `is_enough` says so."""
        self.changed_at = started = busy_at = time.monotonic()
        for turn in itertools.count():
            # A turn may take long, so only the calm before it counts.
            calm = time.monotonic() - busy_at
            self._catch_up()
            has_work = [self._provision(each) for each in self.every("PersistentVolumeClaim")]
            has_work += [self._serve(pod) for pod in self.every("Pod")]
            self.program.serve(self)
            if turn % 3 == 0:
                self._check_processes()
                self._evict()
                # The server closes a connection that is not used.
                self.plane.request("GET", "/version")
                self._catch_up()
                has_work += [self.is_computing("kube-"), self.program.is_busy(self)]
                if is_enough():
                    return
            if any(has_work) or self.changed_at > busy_at:
                busy_at = time.monotonic()
            elif turn % 3 == 0 and calm > self.program.quiet_seconds:
                return
            if time.monotonic() > min(self.changed_at + PATIENCE_SECONDS, started + _LONGEST_STEP):
                click.echo("The cluster did not come to rest.", err=True)
                return
            time.sleep(0.3)

    def retry_pending_pods(self):
        """Have the scheduler try every Pending pod again, and settle, until no more find a node.

        It overlooks some events that make room, and tries such a pod again only after five
        minutes. A scheduler that has just started tries them all at once.
        """
        tried = set()
        while pending := {e["metadata"]["uid"] for e in self.every("Pod") if is_unschedulable(e)}:
            if pending == tried:
                return
            self.plane.stop("kube-scheduler")
            self.plane.start_scheduler()
            wait_for(lambda: self._attempts() >= len(pending), "the scheduler to try again")
            self.settle()
            tried = pending

    def _attempts(self):
        """How many times the scheduler has looked at a pod since it started."""
        with suppress(OSError):
            return sum(map(float, _ATTEMPTS.findall(self.plane.scheduler_metrics())))
        return 0

    def is_computing(self, prefix):
        """Whether these programs have run, or waited for a processor, much since the last call."""
        names = [name for name in self.plane.procs if name.startswith(prefix)]
        total = 0
        for name in set(names) - {"kube-apiserver"}:
            for thread in Path(f"/proc/{self.plane.procs[name].pid}/task").glob("*/schedstat"):
                with suppress(OSError):
                    total += sum(map(int, thread.read_text().split()[:2])) / 1e9
        now = time.monotonic()
        then, earlier = self._effort.get(prefix, (now, 0))
        self._effort[prefix] = now, total
        return total - earlier > 0.5 * (now - then) and now - self.changed_at < LONGEST_SILENCE

    def set_ready(self, pod, ready):
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        kinds = ("Ready", "ContainersReady")
        status = {
            "phase": "Running",
            "conditions": [
                {"type": k, "status": str(ready), "lastTransitionTime": now} for k in kinds
            ],
            "containerStatuses": [
                {"name": each["name"], "ready": ready, "state": {"running": {"startedAt": now}}}
                for each in pod["spec"]["containers"]
            ],
        }
        if "podIP" not in pod["status"]:
            status |= {"podIP": next(self._addresses), "startTime": now}
            self.pod_at[status["podIP"]] = pod
        self.patch_status(pod, status)

    def patch_status(self, obj, status):
        # Its controller may have removed it meanwhile, or made another of its name.
        with suppress(ApiError):
            patch = {"metadata": {"uid": obj["metadata"]["uid"]}, "status": status}
            self.plane.request("PATCH", f"{address(obj)}/status", patch)

    def _check_processes(self):
        for name, process in self.plane.procs.items():
            if process.poll() is not None:
                log = (self.plane.dir / f"{name}.log").read_text()[-2000:]
                raise click.ClickException(f"{name} has ended:\n{log}")

    def _watch(self, api_version, kind, plural):
        base = "/api/v1" if api_version == "v1" else f"/apis/{api_version}"
        context, version = ssl._create_unverified_context(), "0"
        # The server ends a watch now and then. An error means that it has been stopped.
        with suppress(OSError, http.client.HTTPException, ValueError):
            while True:
                connection = http.client.HTTPSConnection(
                    "127.0.0.1", self.plane.port, context=context
                )
                path = f"{base}/{plural}?watch=1&resourceVersion={version}"
                connection.request("GET", path, headers={"Authorization": f"Bearer {TOKEN}"})
                for event in map(json.loads, connection.getresponse()):
                    if event.get("type") in ("ADDED", "MODIFIED", "DELETED"):
                        version = event["object"]["metadata"]["resourceVersion"]
                        self._events.put((kind, event["type"], event["object"]))
                time.sleep(1)

    def _catch_up(self):
        while not self._events.empty():
            kind, what, obj = self._events.get()
            metadata = obj["metadata"]
            key = metadata.get("namespace"), metadata["name"]
            earlier = self.objects[kind].get(key)
            if what == "DELETED":
                del self.objects[kind][key]
            else:
                self.objects[kind][key] = obj
            self.changed_at = time.monotonic()
            if kind != "Pod" or _is_of_job(obj) or metadata["uid"] in self._deleted:
                continue
            if what == "DELETED" or is_terminating(obj):
                self._deleted.add(metadata["uid"])
                self.history[key[0]].append(["deleted", key[1]])
            elif condition(obj, "Ready") == "True" != condition(earlier or obj, "Ready"):
                self.history[key[0]].append(["ready", key[1]])

    def _provision(self, claim):
        """Whether it waits for a volume that it will get."""
        metadata, spec = claim["metadata"], claim["spec"]
        node = metadata.get("annotations", {}).get("volume.kubernetes.io/selected-node")
        if not node or claim["status"]["phase"] == "Bound":
            return False
        if metadata["uid"] not in self._served:
            self._served.add(metadata["uid"])
            driver, key = CLASSES[spec["storageClassName"]]
            place = self.objects["Node"][None, node]["metadata"]["labels"][key]
            term = {"matchExpressions": [{"key": key, "operator": "In", "values": [place]}]}
            name = f"pv-{len(self._served)}"
            volume = {
                **{
                    field: spec[field]
                    for field in ("accessModes", "storageClassName", "volumeMode")
                },
                "capacity": spec["resources"]["requests"],
                "claimRef": {field: metadata[field] for field in ("namespace", "name", "uid")},
                "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
                **(
                    {"local": {"path": f"/{name}"}}
                    if key == HOSTNAME
                    else {"csi": {"driver": driver, "volumeHandle": name}}
                ),
            }
            self.plane.create(manifest("v1", "PersistentVolume", name, spec=volume))
        return True

    def _serve(self, pod):
        """Whether the scheduler or a kubelet has work to do on it."""
        uid, node = pod["metadata"]["uid"], pod["spec"].get("nodeName")
        if node is None:
            return not is_unschedulable(pod) and not pod["spec"].get("schedulingGates")
        stopping = is_terminating(pod)
        if node in self.dead_nodes or not (stopping or pod["status"]["phase"] == "Pending"):
            return False
        waited = time.monotonic() - self._bound_at.setdefault(uid, time.monotonic())
        if (uid, stopping) in self._served or (waited < self.start_seconds and not stopping):
            return True
        self._served.add((uid, stopping))
        if stopping:
            with suppress(ApiError):
                at_once = {"gracePeriodSeconds": 0, "preconditions": {"uid": uid}}
                self.plane.request("DELETE", address(pod), at_once)
        elif _is_of_job(pod):
            self.patch_status(pod, {"phase": "Succeeded"})
        else:
            self.set_ready(pod, True)
        return True

    def _evict(self):
        for pod in self.every("Pod"):
            metadata = pod["metadata"]
            if metadata["uid"] in self.evicting:
                eviction = manifest(
                    "policy/v1", "Eviction", metadata["name"], metadata["namespace"]
                )
                eviction["deleteOptions"] = {"preconditions": {"uid": metadata["uid"]}}
                with suppress(ApiError):
                    self.plane.request("POST", f"{address(pod)}/eviction", eviction)
                    self.evicting.remove(metadata["uid"])


def _is_of_job(pod):
    return any(each["kind"] == "Job" for each in pod["metadata"].get("ownerReferences", ()))
