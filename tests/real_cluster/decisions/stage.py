"""Putting a case's objects into an API server, and taking them out again."""

import itertools
import time

from tests.real_cluster.decisions.dice import manifest
from tests.real_cluster.decisions.storage import DEFAULT_CLASS
from tests.support.controlplane import ApiError, collection

PATIENCE_SECONDS = 180
AT_ONCE = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}


def wait_for(find, what):
    deadline, pause = time.monotonic() + PATIENCE_SECONDS, 0.002
    while not (found := find()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(pause)
        pause = min(pause * 1.3, 0.1)
    return found


def address(obj):
    return f"{collection(obj)}/{obj['metadata']['name']}"


def plain_pod(name, namespace="kube-system", **spec):
    containers = [{"name": "main", "image": "app:1"}]
    return manifest("v1", "Pod", name, namespace, spec={"containers": containers, **spec})


class Stage:
    """Admission plugins read from caches that trail the store, so changes are waited for.

    Each cache sees changes in order: once it shows a marker, it has everything before it.
    """

    def __init__(self, plane):
        self.plane = plane
        self.markers = itertools.count(1)
        self.collections = set()
        self.held = []
        self.quotas = {}
        plane.create(manifest("v1", "Namespace", "markers"))
        self.marker_quota = manifest(
            "v1", "ResourceQuota", "marker", "markers", spec={"hard": {"pods": "0"}}
        )
        plane.create(self.marker_quota)

    def set_up(self, objects):
        """Create the objects. Returns them without the running pods that were not admitted."""
        accepted = []
        for kind, group in itertools.groupby(objects, key=lambda obj: obj["kind"]):
            batch = list(group)
            accepted += [obj for obj in batch if self._install(obj)]
            if kind == "PriorityClass":
                self._await_priority_classes()
            elif kind == "StorageClass":
                self._await_default_class(batch)
            elif kind == "ResourceQuota":
                self._await_quotas()
        return accepted

    def as_stored(self, obj):
        if obj["kind"] == "KubeSchedulerConfiguration":
            return obj
        stored = self.plane.get(obj)
        stored["metadata"].pop("managedFields", None)
        return stored

    def clear(self):
        for obj in self.held:
            self.plane.request("PATCH", address(obj), {"metadata": {"finalizers": None}})
        for path in sorted(self.collections):
            self.plane.request("DELETE", path, AT_ONCE)
        self.collections, self.held, self.quotas = set(), [], {}
        self._await_priority_classes()

    def create(self, obj):
        if obj["kind"] != "Namespace":
            self.collections.add(collection(obj))
        return self.plane.request("POST", f"{collection(obj)}?fieldValidation=Strict", obj)

    def set_status(self, obj, status):
        self.plane.request("PATCH", f"{address(obj)}/status", {"status": status})

    def quota_in(self, namespace):
        """The namespace's quota as it stands, if it has one."""
        return namespace in self.quotas and self.plane.get(self.quotas[namespace])

    def restore(self, quota):
        """Give back what was charged since `quota` was read, as the quota controller would."""
        self.set_status(quota, quota["status"])
        self._await_quotas()

    def _install(self, obj):
        kind, metadata = obj["kind"], obj.get("metadata")
        if kind == "KubeSchedulerConfiguration":
            return True
        try:
            self.create(obj)
        except ApiError:
            if kind != "Pod":
                raise
            return False
        if kind == "ResourceQuota":
            hard = obj["spec"]["hard"]
            self.set_status(obj, {"hard": hard, "used": dict.fromkeys(hard, "0")})
            self.quotas[metadata["namespace"]] = obj
        elif "status" in obj and kind != "Node":
            self.set_status(obj, obj["status"])
        if "deletionTimestamp" in metadata:
            # No kubelet runs, so the pod stays terminating.
            self.plane.request("DELETE", address(obj), {"gracePeriodSeconds": 3600})
        if "finalizers" in metadata:
            self.held.append(obj)
        return True

    def _try(self, obj):
        """What the server would store, or its refusal."""
        try:
            return self.plane.request("POST", f"{collection(obj)}?dryRun=All", obj)
        except ApiError as refusal:
            return refusal

    def _await_priority_classes(self):
        name = f"marker-{next(self.markers)}"
        self.create(manifest("scheduling.k8s.io/v1", "PriorityClass", name, value=0))
        probe = plain_pod("probe", priorityClassName=name)
        wait_for(lambda: isinstance(self._try(probe), dict), "priority classes")

    def _await_default_class(self, classes):
        [name] = [
            each["metadata"]["name"]
            for each in classes
            if DEFAULT_CLASS in each["metadata"].get("annotations", {})
        ]
        spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1"}}}
        probe = manifest("v1", "PersistentVolumeClaim", "probe", "kube-system", spec=spec)
        wait_for(lambda: self._try(probe)["spec"].get("storageClassName") == name, "classes")

    def _await_quotas(self):
        used = f"{next(self.markers)}1"
        self.set_status(self.marker_quota, {"hard": {"pods": "0"}, "used": {"pods": used}})
        probe = plain_pod("probe", "markers")
        wait_for(lambda: f"used: pods={used}," in str(self._try(probe)), "quotas")
