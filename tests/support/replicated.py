"""Nodes, replicated workloads and their rules as objects, in few words."""

from tests.support import findings

WEB = "default/Deployment/web"
DB = "default/StatefulSet/db"


def node(name, zone, cpu=8, taints=(), **labels):
    return findings.node(name, zone, labels, taints, str(cpu), "32Gi")


def pod_spec(cpu="100m", ports=(), **rules):
    requests = {"requests": {"cpu": cpu}}
    container = {"name": "main", "image": "app:1", "resources": requests, "ports": list(ports)}
    return {"containers": [container], **rules}


def _workload(kind, name, replicas, spec, rules):
    return {
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"name": name},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": {"app": name}}, "spec": pod_spec(**rules)},
            **spec,
        },
    }


def deployment(replicas, name="web", strategy=None, **rules):
    return _workload("Deployment", name, replicas, {"strategy": strategy or {}}, rules)


def stateful_set(replicas, name="db", policy="OrderedReady", claim=None, **rules):
    """`claim` holds any further fields of a claim template's spec."""
    spec = {"serviceName": name, "podManagementPolicy": policy}
    if claim is not None:
        wants = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        spec["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": wants | claim}]
    return _workload("StatefulSet", name, replicas, spec, rules)


def running(name, on, app="other", **rules):
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": {"app": app}},
        "spec": {**pod_spec(**rules), "nodeName": on},
    }


def spread(key, app="web", skew=1, when="DoNotSchedule", **more):
    return findings.spread(
        key, {"app": app}, **{"maxSkew": skew, "whenUnsatisfiable": when, **more}
    )


def required(kind, *keys, app="web"):
    return findings.apart(*(findings.term(key, {"app": app}) for key in keys), field=kind)


def apart(*keys, app="web"):
    return required("podAntiAffinity", *keys, app=app)


def local_class():
    return {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": "local"},
        "provisioner": "kubernetes.io/no-provisioner",
        "volumeBindingMode": "WaitForFirstConsumer",
    }


def local_volume(name, key, value, claim=None):
    term = {"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}
    spec = {
        "storageClassName": "local",
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "1Gi"},
        "local": {"path": "/data"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
    }
    if claim:
        spec["claimRef"] = {"namespace": "default", "name": claim}
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": name},
        "spec": spec,
    }
