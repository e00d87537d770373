"""Strimzi's cluster operator 1.2.0, with a stand-in for Kafka.

Its --program is the folder of its jars. It needs openssl, and a JDK 21 or later on the PATH.
"""

import os
import re
import shutil
import subprocess
import time
from collections import defaultdict
from pathlib import Path

from tests.real_cluster.decisions.dice import manifest
from tests.real_cluster.decisions.stage import address
from tests.real_cluster.operators import strimzi_cases
from tests.real_cluster.operators.program import OperatorProgram
from tests.real_cluster.operators.strimzi_cases import API, VERSIONS

# Strimzi makes an RSA key for each pod and CA, which would take most of a run. One key will do.
_OPENSSL = """#!/bin/sh
case "$*" in
genrsa*) exec cp "$HOME/one.key" "$3" ;;
"req -new -batch -nodes -keyout"*)
    cp "$HOME/one.key" "$6" && shift 6
    exec {real} req -new -batch -key "$HOME/one.key" "$@" ;;
esac
exec {real} "$@"
"""
_PROGRESS = re.compile(
    r"Reconciliation #(\d+)\(\w+\) (\w+)\((\S+)/(\S+)\): "
    r"(reconciled|Failed to reconcile|\w+ \S+ will be checked)"
)
# It is reserved for documentation. Nothing connects to it, but an Endpoints may not hold loopback.
_NOWHERE = "192.0.2.1"
_AT_ONCE = 10


class StrimziProgram(OperatorProgram):
    name = "strimzi"
    kinds = tuple(
        (API, kind, f"{kind.lower()}s")
        for kind in ("Kafka", "KafkaNodePool", "KafkaConnect", "KafkaMirrorMaker2")
    )
    made_kinds = (("core.strimzi.io/v1", "StrimziPodSet", "strimzipodsets"),)
    # Its watches name no version, which with this gate would need a later etcd.
    api_flags = ("--feature-gates=WatchList=false",)
    quiet_seconds = 6

    def start(self, cluster, binary, namespaces):
        home, openssl = cluster.plane.dir, shutil.which("openssl")
        subprocess.run([openssl, "genrsa", "-out", home / "one.key", "2048"], check=True)
        (home / "openssl").write_text(_OPENSSL.format(real=openssl))
        (home / "openssl").chmod(0o755)
        stand_in = Path(__file__).with_name("DefaultAdminClientProvider.java")
        classes = f"{home}/classes:{binary}/*"
        subprocess.run(
            ["javac", "-proc:none", "-cp", classes, "-d", home / "classes", stand_in], check=True
        )
        images = ",".join(f"{each}=kafka:{each}" for each in VERSIONS)
        self.spawn(
            cluster,
            [
                *(shutil.which("java"), "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Xms1g"),
                *("-cp", classes, "io.strimzi.operator.cluster.Main"),
            ],
            PATH=f"{home}:{os.defpath}",
            STRIMZI_KAFKA_IMAGES=images,
            STRIMZI_KAFKA_CONNECT_IMAGES=images,
            STRIMZI_KAFKA_MIRROR_MAKER_2_IMAGES=images,
            STRIMZI_OPERATOR_NAMESPACE="default",
            STRIMZI_OPERATION_TIMEOUT_MS="30000",
            STRIMZI_FULL_RECONCILIATION_INTERVAL_MS="86400000",
            STRIMZI_NETWORK_POLICY_GENERATION="false",
            STRIMZI_PKCS12_KEYSTORE_GENERATION="false",
        )
        self.await_log(cluster, "verticle started")
        self._log_read, self._served = 0, set()
        # The numbers of the reconciliations under way, by resource.
        self._running = defaultdict(set)
        # The resources whose last reconciliation failed, and what each was last retried on.
        self._failed, self._retried_on = set(), {}

    def generate(self, dice, namespace):
        return strimzi_cases.generate(dice, namespace)

    def serve(self, cluster):
        """Strimzi waits for its Services to have endpoints, and for load balancers."""
        for service in cluster.every("Service"):
            metadata = service["metadata"]
            if metadata["uid"] in self._served:
                continue
            self._served.add(metadata["uid"])
            if service["spec"]["type"] == "LoadBalancer":
                cluster.patch_status(service, {"loadBalancer": {"ingress": [{"ip": _NOWHERE}]}})
            elif metadata["name"].endswith(("-kafka-bootstrap", "-kafka-brokers")):
                subsets = [{"addresses": [{"ip": _NOWHERE}], "ports": [{"port": 9091}]}]
                name, namespace = metadata["name"], metadata["namespace"]
                endpoints = manifest("v1", "Endpoints", name, namespace, subsets=subsets)
                cluster.plane.request(
                    "POST", f"/api/v1/namespaces/{namespace}/endpoints", endpoints
                )

    def make_room(self, cluster):
        """It polls every pod that it waits for, which with many cases leaves time for no work."""

        def has_room():
            keys = (("Kafka", *each) for each in cluster.objects["Kafka"])
            return sum(bool(self._running.get(key, True)) for key in keys) < _AT_ONCE

        time.sleep(1)
        cluster.settle(has_room)

    def is_busy(self, cluster):
        """Its timer is off, so a failed resource is retried here when its pods have changed."""
        self._read_log(cluster)
        pods, is_retrying = defaultdict(set), False
        for (namespace, _), pod in cluster.objects["Pod"].items():
            pods[namespace].add((pod["metadata"]["uid"], pod["status"]["phase"]))
        for key in self._failed:
            kind, namespace, name = key
            if not self._running[key] and self._retried_on.get(key) != pods[namespace]:
                self._retried_on[key], is_retrying = pods[namespace], True
                resource = cluster.objects[kind][namespace, name]
                mark = {"example.com/retry": resource["metadata"]["resourceVersion"]}
                cluster.plane.request(
                    "PATCH", address(resource), {"metadata": {"annotations": mark}}
                )
        return is_retrying or any(self._running.values())

    def _read_log(self, cluster):
        with (cluster.plane.dir / f"{self.name}.log").open("rb") as log:
            log.seek(self._log_read)
            lines = log.read().rpartition(b"\n")[0]
        self._log_read += len(lines)
        for number, *resource, what in _PROGRESS.findall(lines.decode()):
            key = tuple(resource)
            if what.endswith("checked"):
                self._running[key].add(number)
            else:
                self._running[key].discard(number)
                (self._failed.discard if what == "reconciled" else self._failed.add)(key)


PROGRAM = StrimziProgram()
