"""Puts a generated cluster on a throwaway control plane, and times the real scheduler on it."""

import re
import time

from tests.support.controlplane import ControlPlane, collection

_METRIC = r"^scheduler_scheduling_algorithm_duration_seconds_{} (\S+)"


def populate(plane, objects):
    uids = {}
    for body in objects:
        metadata = dict(body["metadata"])
        metadata.pop("resourceVersion", None)
        if owners := metadata.get("ownerReferences"):
            metadata["ownerReferences"] = [{**each, "uid": uids[each["uid"]]} for each in owners]
        made = plane.create({**body, "metadata": metadata})
        uids[metadata["uid"]] = made["metadata"]["uid"]
        if body["kind"] in ("Pod", "StatefulSet"):
            path = f"{collection(body)}/{metadata['name']}/status"
            plane.request("PATCH", path, {"status": body["status"]})


def scheduler_seconds_a_pod(objects, deployment):
    """kube-scheduler's own measure of its algorithm, over the Deployment's replicas."""
    template, replicas = deployment["spec"]["template"], deployment["spec"]["replicas"]
    with ControlPlane(scheduler=False) as plane:
        populate(plane, objects)
        for number in range(replicas):
            metadata = {**template["metadata"], "name": f"replica-{number}"}
            plane.create({**template, "apiVersion": "v1", "kind": "Pod", "metadata": metadata})
        plane.start_scheduler()
        waiting = "/api/v1/namespaces/default/pods?fieldSelector=spec.nodeName=&limit=1"
        deadline = time.monotonic() + 120 + replicas
        while plane.request("GET", waiting)["items"]:
            if time.monotonic() > deadline:
                raise TimeoutError("kube-scheduler left replicas pending")
            time.sleep(1)
        metrics = plane.scheduler_metrics()
    seconds, attempts = (
        float(re.search(_METRIC.format(part), metrics, re.MULTILINE)[1])
        for part in ("sum", "count")
    )
    return seconds / attempts
