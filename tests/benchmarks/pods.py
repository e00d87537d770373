"""Pod templates and pods, with the bulk that real ones have."""

import uuid

ZONE, HOST = "topology.kubernetes.io/zone", "kubernetes.io/hostname"
_TOKEN_PATH = "/var/run/secrets/kubernetes.io/serviceaccount"
_SETTINGS = ("LOG_LEVEL", "LOG_FORMAT", "CACHE_URL", "QUEUE_URL", "OTEL_ENDPOINT", "REGION")
_CONDITIONS = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady")


def uid(random):
    return str(uuid.UUID(int=random.getrandbits(128), version=4))


def suffix(random, length):
    return "".join(random.choices("bcdfghjklmnpqrstvwxz2456789", k=length))


def moment(random):
    day, minute = divmod(random.randrange(28 * 1440), 1440)
    return f"2025-03-{day + 1:02}T{minute // 60:02}:{minute % 60:02}:{random.randrange(60):02}Z"


def zone_spread(app, when="DoNotSchedule"):
    rule = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": when}
    return {"topologySpreadConstraints": [{**rule, "labelSelector": {"matchLabels": {"app": app}}}]}


def host_anti_affinity(app, required=True):
    term = {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": HOST}
    rules = {"requiredDuringSchedulingIgnoredDuringExecution": [term]}
    if not required:
        weighted = {"weight": 100, "podAffinityTerm": term}
        rules = {"preferredDuringSchedulingIgnoredDuringExecution": [weighted]}
    return {"affinity": {"podAntiAffinity": rules}}


def template(app, millicores, mebibytes, rules, sidecar=False):
    """With the defaults that an API server fills in."""
    containers = [_container(app, millicores, mebibytes, 8080)]
    if sidecar:
        containers.append(_container("proxy", 10, 32, 15001))
    labels = {"app": app, "app.kubernetes.io/name": app, "app.kubernetes.io/managed-by": "Helm"}
    return {
        "metadata": {"annotations": {"prometheus.io/scrape": "true"}, "labels": labels},
        "spec": {
            **rules,
            "containers": containers,
            "dnsPolicy": "ClusterFirst",
            "nodeSelector": {"kubernetes.io/os": "linux"},
            "restartPolicy": "Always",
            "schedulerName": "default-scheduler",
            "securityContext": {"runAsNonRoot": True, "runAsUser": 1000},
            "terminationGracePeriodSeconds": 30,
            "volumes": [
                {"configMap": {"defaultMode": 420, "name": f"{app}-settings"}, "name": "settings"},
                {"emptyDir": {}, "name": "scratch"},
            ],
        },
    }


def _container(name, millicores, mebibytes, port):
    return {
        "args": [f"--listen=:{port}", "--config=/etc/settings/config.yaml"],
        "env": [{"name": key, "value": f"{name}-{key.lower()}"} for key in _SETTINGS],
        "image": f"registry.example/{name}:1.{len(name)}.0",
        "imagePullPolicy": "IfNotPresent",
        "name": name,
        "ports": [{"containerPort": port, "name": f"http-{port}", "protocol": "TCP"}],
        "readinessProbe": {
            "failureThreshold": 3,
            "httpGet": {"path": "/ready", "port": port, "scheme": "HTTP"},
            "periodSeconds": 10,
            "successThreshold": 1,
            "timeoutSeconds": 1,
        },
        "resources": {
            "limits": {"memory": f"{mebibytes * 2}Mi"},
            "requests": {"cpu": f"{millicores}m", "memory": f"{mebibytes}Mi"},
        },
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        "terminationMessagePath": "/dev/termination-log",
        "terminationMessagePolicy": "File",
        "volumeMounts": [
            {"mountPath": "/etc/settings", "name": "settings"},
            {"mountPath": "/tmp", "name": "scratch"},
        ],
    }


def owned_by(owner):
    metadata = owner["metadata"]
    reference = {"apiVersion": "apps/v1", "kind": owner["kind"], "name": metadata["name"]}
    return [{**reference, "blockOwnerDeletion": True, "controller": True, "uid": metadata["uid"]}]


def running_pod(owner, name, node, labels, random):
    written, started = owner["spec"]["template"], moment(random)
    token = f"kube-api-access-{suffix(random, 5)}"
    mount = {"mountPath": _TOKEN_PATH, "name": token, "readOnly": True}
    sources = [{"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}}]
    spec = written["spec"] | {
        "containers": [
            {**each, "volumeMounts": [*each["volumeMounts"], mount]}
            for each in written["spec"]["containers"]
        ],
        "enableServiceLinks": True,
        "nodeName": node,
        "preemptionPolicy": "PreemptLowerPriority",
        "priority": 0,
        "serviceAccountName": "default",
        "tolerations": [
            {"effect": "NoExecute", "key": key, "operator": "Exists", "tolerationSeconds": 300}
            for key in ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
        ],
        "volumes": [
            *written["spec"]["volumes"],
            {"name": token, "projected": {"sources": sources}},
        ],
    }
    if owner["kind"] == "DaemonSet":
        term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
        pin = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
        spec["affinity"] = {"nodeAffinity": pin}
    metadata = {
        "annotations": written["metadata"]["annotations"],
        "creationTimestamp": started,
        "generateName": f"{owner['metadata']['name']}-",
        "labels": written["metadata"]["labels"] | labels,
        "name": name,
        "namespace": owner["metadata"]["namespace"],
        "ownerReferences": owned_by(owner),
        "resourceVersion": str(random.randrange(10**8)),
        "uid": uid(random),
    }
    status = _status(spec, started, random)
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": status}


def _status(spec, started, random):
    address = f"10.{random.randrange(256)}.{random.randrange(256)}.{random.randrange(1, 255)}"
    return {
        "conditions": [
            {"lastProbeTime": None, "lastTransitionTime": started, "status": "True", "type": kind}
            for kind in (*_CONDITIONS, "PodScheduled")
        ],
        "containerStatuses": [
            {
                "allocatedResources": each["resources"]["requests"],
                "containerID": f"containerd://{random.getrandbits(256):064x}",
                "image": each["image"],
                "name": each["name"],
                "ready": True,
                "resources": each["resources"],
                "restartCount": random.choice((0, 0, 0, 0, 1, 2)),
                "started": True,
                "state": {"running": {"startedAt": started}},
            }
            for each in spec["containers"]
        ],
        "phase": "Running",
        "podIP": address,
        "qosClass": "Burstable",
        "startTime": started,
    }
