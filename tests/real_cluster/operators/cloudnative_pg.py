"""CloudNativePG 1.30: Cluster and Pooler. It needs no webhook to fill in defaults."""

import base64
import json
import ssl
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from podgrid_engine.model.labels import HOSTNAME, ZONE
from podgrid_engine.model.paths import value_at, with_value
from tests.real_cluster.controllers.kubelets import condition
from tests.real_cluster.decisions.dice import given, manifest
from tests.real_cluster.operators import fields
from tests.real_cluster.operators.cluster import LONGEST_SILENCE, is_terminating, is_unschedulable
from tests.real_cluster.operators.program import OperatorProgram

_API = "postgresql.cnpg.io/v1"
_STATUS_PORT = 8000
_RESTING_PHASES = ("Cluster in healthy state", "Waiting for user action")


class CloudNativePgProgram(OperatorProgram):
    name = "cloudnative_pg"
    kinds = ((_API, "Cluster", "clusters"), (_API, "Pooler", "poolers"))
    quiet_seconds = 12
    late_labels = frozenset({"role", "cnpg.io/instanceRole"})

    def start(self, cluster, binary, namespaces):
        folder = cluster.plane.dir
        files = ["-keyout", folder / "apiserver.key", "-out", folder / "apiserver.crt"]
        request = [
            "openssl",
            "req",
            "-x509",
            "-nodes",
            "-newkey",
            "rsa:2048",
            "-subj",
            "/CN=unused",
        ]
        subprocess.run([*request, *files], check=True, capture_output=True)
        # It looks for the copy of itself that it would put into the pods.
        (folder / "operator").mkdir()
        for architecture in ("amd64", "arm64"):
            (folder / "operator" / f"manager_{architecture}").symlink_to(binary)
        self._managers = _InstanceManagers(cluster)
        threading.Thread(target=self._managers.serve_forever, daemon=True).start()
        self.spawn(
            cluster,
            [
                binary,
                "controller",
                "--metrics-bind-address=0",
                "--max-concurrent-reconciles=4",
            ],
            OPERATOR_NAMESPACE="default",
            OPERATOR_IMAGE_NAME="operator:1",
            WEBHOOK_CERT_DIR=folder,
            PLUGIN_SOCKET_DIR=folder / "plugins",
            GOGC="400",
        )
        self.await_log(cluster, '"msg":"Starting workers","controller":"cluster"')

    def serve(self, cluster):
        """An instance that is told to be the primary says when it is."""
        for (namespace, _), resource in cluster.objects["Cluster"].items():
            status = resource.get("status", {})
            target = cluster.objects["Pod"].get((namespace, status.get("targetPrimary")))
            if (
                target
                and _answers(target)
                and status.get("currentPrimary") != status["targetPrimary"]
            ):
                cluster.patch_status(resource, {"currentPrimary": status["targetPrimary"]})

    def is_busy(self, cluster):
        """It looks at a stuck cluster every second for ever, so two looks at each must do."""
        asked = [at for at in self._managers.asked_at if at > cluster.changed_at]
        pods = cluster.every("Pod")
        stuck = {
            pod["metadata"]["namespace"]
            for pod in pods
            if is_unschedulable(pod) or pod["spec"].get("nodeName") in cluster.dead_nodes
        }
        is_on_its_way = any(
            value_at(each, ("status", "phase")) not in _RESTING_PHASES
            and "cnpg.io/hibernation" not in each["metadata"].get("annotations", ())
            for each in cluster.every("Cluster")
            if each["metadata"]["namespace"] not in stuck
        )
        return (super().is_busy(cluster) and len(asked) < 2 * len(pods)) or (
            is_on_its_way and time.monotonic() - cluster.changed_at < 2 * LONGEST_SILENCE
        )

    def unknown_labels(self, case):
        is_stated = all("imageName" in case[each][0]["spec"] for each in ("first", "changed"))
        return frozenset() if is_stated else frozenset({"app.kubernetes.io/version"})

    def generate(self, dice, namespace):
        name = dice.pick("pg", "orders-db")
        own = {"cnpg.io/cluster": name, "cnpg.io/podRole": "instance"}

        def storage():
            brief = given(size=fields.size(dice), storageClass=fields.storage_class(dice))
            template = {"pvcTemplate": fields.claim_spec(dice)}
            return dice.pick(brief, brief, template, brief | template)

        def window():
            return given(inProgress=dice.chance(0.85), reusePVC=dice.pick(False, False, True, None))

        def spreads():
            return fields.spreads(dice, {"cnpg.io/cluster": name} if dice.chance(0.3) else own)

        changing = {
            "spec.instances": (1, lambda: dice.pick(1, 2, 3, 3, 3, 4)),
            "spec.resources": (0.6, lambda: fields.resources(dice)),
            "spec.affinity.enablePodAntiAffinity": (0.2, lambda: dice.chance(0.3)),
            "spec.affinity.topologyKey": (0.4, lambda: dice.pick(ZONE, HOSTNAME)),
            "spec.affinity.podAntiAffinityType": (0.4, lambda: dice.pick("required", "preferred")),
            "spec.affinity.nodeSelector": (0.15, lambda: fields.node_selector(dice)),
            "spec.affinity.nodeAffinity": (0.2, lambda: fields.node_affinity(dice)),
            "spec.affinity.tolerations": (0.3, lambda: fields.tolerations(dice)),
            "spec.affinity.additionalPodAntiAffinity": (0.2, lambda: fields.pod_terms(dice, own)),
            "spec.affinity.additionalPodAffinity": (
                0.1,
                lambda: fields.pod_terms(dice, {"app": "client"}, False),
            ),
            "spec.topologySpreadConstraints": (0.3, spreads),
            "spec.priorityClassName": (0.2, lambda: "high"),
            "spec.schedulerName": (0.1, lambda: "second"),
            "spec.inheritedMetadata": (
                0.3,
                lambda: fields.metadata(dice, "app.kubernetes.io/name"),
            ),
            "spec.env": (0.1, lambda: [{"name": "TZ", "value": dice.pick("UTC", "CET")}]),
            "spec.enablePDB": (0.2, lambda: dice.chance(0.3)),
            "spec.nodeMaintenanceWindow": (0.3, window),
            "metadata.annotations": (0, lambda: {"cnpg.io/hibernation": "on"}),
        }
        fixed = {
            "spec.imageName": (0.7, lambda: dice.pick("pg:16.4", "registry:5000/pg:17.2-bookworm")),
            "spec.storage": (1, storage),
            "spec.walStorage": (0.2, storage),
            "spec.tablespaces": (
                0.15,
                lambda: [{"name": dice.pick("cold", "Old_data"), "storage": storage()}],
            ),
            "spec.ephemeralVolumeSource": (
                0.1,
                lambda: {"volumeClaimTemplate": {"spec": fields.claim_spec(dice)}},
            ),
            "spec.primaryUpdateStrategy": (0.25, lambda: "supervised"),
            "spec.primaryUpdateMethod": (
                0.4,
                lambda: dice.pick("switchover", "switchover", "restart"),
            ),
            "spec.managed.services.disabledDefaultServices": (0.1, lambda: dice.some(["r", "ro"])),
        }
        first = fields.drawn(dice, manifest(_API, "Cluster", name, namespace), changing | fixed)
        changed = fields.redrawn(
            dice, first, changing, [*changing, *["spec.instances", "spec.resources"] * 3]
        )
        if 1 in (first["spec"]["instances"], changed["spec"]["instances"]):
            first, changed = (
                with_value(e, ("spec", "primaryUpdateStrategy"), None) for e in (first, changed)
            )
        poolers = _pooler(dice, namespace, name) if dice.chance(0.3) else ([], [])
        return [first, *poolers[0]], [changed, *poolers[1]]


def _pooler(dice, namespace, cluster):
    own, pod = {"cnpg.io/poolerName": "pooler"}, "spec.template.spec"

    surging = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
    makers = {
        "spec.instances": (0.8, lambda: dice.pick(1, 2, 3)),
        "spec.deploymentStrategy": (0.3, lambda: dice.pick({"type": "Recreate"}, surging)),
        "spec.template.metadata": (0.3, lambda: fields.metadata(dice, "app.kubernetes.io/name")),
        f"{pod}.containers": (
            1,
            lambda: dice.pick([], fields.containers(dice, "pgbouncer", "exporter")),
        ),
        f"{pod}.initContainers": (
            0.2,
            lambda: fields.containers(dice, "bootstrap-controller", "chown"),
        ),
        f"{pod}.affinity": (0.4, lambda: fields.affinity(dice, own)),
        f"{pod}.tolerations": (0.3, lambda: fields.tolerations(dice)),
        f"{pod}.topologySpreadConstraints": (0.4, lambda: fields.spreads(dice, own)),
    }
    spec = {"cluster": {"name": cluster}, "pgbouncer": {}}
    first = fields.drawn(dice, manifest(_API, "Pooler", "pooler", namespace, spec=spec), makers)
    return [first], [fields.redrawn(dice, first, makers, list(makers))]


def _answers(pod):
    return condition(pod, "Ready") == "True" and not is_terminating(pod)


class _InstanceManagers(ThreadingHTTPServer):
    """Answers the operator at every pod's address, as a database with nothing to replay would."""

    request_queue_size = 128

    def __init__(self, cluster):
        # The harness runs where every address is one of loopback's.
        super().__init__(("", _STATUS_PORT), _StatusHandler)
        self.cluster, self.asked_at, self._contexts = cluster, [], {}

    def get_request(self):
        connection, client = super().get_request()
        metadata = self.cluster.pod_at[connection.getsockname()[0]]["metadata"]
        if (namespace := metadata["namespace"]) not in self._contexts:
            name = f"{metadata['labels']['cnpg.io/cluster']}-server"
            data = self.cluster.plane.get(manifest("v1", "Secret", name, namespace))["data"]
            path = self.cluster.plane.dir / f"{namespace}.pem"
            path.write_bytes(
                b"".join(base64.b64decode(data[key]) for key in ("tls.crt", "tls.key"))
            )
            self._contexts[namespace] = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self._contexts[namespace].load_cert_chain(path)
        context = self._contexts[namespace]
        return context.wrap_socket(
            connection, server_side=True, do_handshake_on_connect=False
        ), client

    def handle_error(self, request, client_address):
        """The operator hangs up when a pod goes, or when it is stopped."""


class _StatusHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        cluster = self.server.cluster
        self.server.asked_at.append(time.monotonic())
        pod = cluster.pod_at[self.connection.getsockname()[0]]
        metadata = pod["metadata"]
        resource = cluster.objects["Cluster"].get(
            (metadata["namespace"], metadata["labels"]["cnpg.io/cluster"])
        )
        current, target = (
            value_at(resource, ("status", f"{each}Primary")) for each in ("current", "target")
        )
        is_primary = metadata["name"] == target
        source = cluster.objects["Pod"].get((metadata["namespace"], current))
        report = {
            "isPrimary": is_primary,
            "isWalReceiverActive": bool(
                not is_primary and current == target and source and _answers(source)
            ),
            "executableHash": "any",
            "systemID": "1",
        }
        body = json.dumps(report).encode()
        self.send_response(500 if pod["spec"]["nodeName"] in cluster.dead_nodes else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


PROGRAM = CloudNativePgProgram()
