"""ECK 3.5: Elasticsearch and Kibana, without its webhook or its telemetry."""

import subprocess
import threading
from itertools import product

from podgrid_engine.model.labels import HOSTNAME, ZONE
from podgrid_engine.model.paths import with_value
from tests.real_cluster.controllers.kubelets import condition
from tests.real_cluster.decisions.dice import given, manifest
from tests.real_cluster.operators import fields
from tests.real_cluster.operators.elasticsearch_api import ADDRESS, ElasticsearchApi
from tests.real_cluster.operators.program import OperatorProgram

_ELASTICSEARCH = "elasticsearch.k8s.elastic.co/v1"
_KIBANA = "kibana.k8s.elastic.co/v1"
_OWN = {"elasticsearch.k8s.elastic.co/cluster-name": "logs"}
_POD = "podTemplate.spec"
_SET_NAMES = ("alpha", "main", "omega", "renamed")
_MOST_PODS = 5
# Each version, and one that it can be upgraded to.
_UPGRADES = {"7.6.2": "7.17.0", "7.11.2": "7.17.0", "8.15.0": "8.18.0", "9.0.0": "9.1.0"}
_MASTERS = (None, ["master"], ["master"], ["master", "data", "ingest"])
_OTHERS = (
    *(["data"], ["data", "ingest"], ["data_hot", "data_content"], ["data_warm"], ["data_cold"]),
    *(["ingest", "ml"], ["transform", "remote_cluster_client"], ["master", "voting_only"], []),
)


class EckProgram(OperatorProgram):
    name = "eck"
    kinds = ((_ELASTICSEARCH, "Elasticsearch", "elasticsearches"), (_KIBANA, "Kibana", "kibanas"))
    # It looks at an unfinished cluster every ten seconds.
    quiet_seconds = 12

    def start(self, cluster, binary, namespaces):
        folder = cluster.plane.dir / "authority"
        folder.mkdir()
        certificate, key, hosts = folder / "tls.crt", folder / "tls.key", folder.parent / "hosts"
        # ECK gives each pod a key of this one's sort, and elliptic ones are quick to make.
        for words in (
            ["ecparam", "-genkey", "-noout", "-name", "prime256v1", "-out", key],
            ["req", "-x509", "-subj", "/CN=authority", "-key", key, "-out", certificate],
        ):
            subprocess.run(["openssl", *words], check=True, capture_output=True)
        self._api = ElasticsearchApi(cluster, certificate, key)
        threading.Thread(target=self._api.serve_forever, daemon=True).start()
        hosts.write_text("".join(f"{ADDRESS} {name}\n" for name in _host_names(namespaces)))
        # ECK calls pods by name, so it gets a hosts file that no other process sees.
        with_hosts = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/hosts && exec "$@"']
        options = [
            *("--operator-namespace=default", "--enable-leader-election=false"),
            *("--enable-webhook=false", "--metrics-port=0", "--disable-telemetry"),
            *("--elasticsearch-observation-interval=0", "--password-hash-cache-size=5000"),
            *(f"--ca-dir={folder}", "--kube-client-qps=200", "--ip-family=IPv4"),
        ]
        command = [*with_hosts, hosts, binary, "manager", *options]
        self.spawn(cluster, command, GOGC="400", PATH="/usr/bin:/bin")
        self.await_log(cluster, "Starting workers")

    def is_busy(self, cluster):
        """It looks at a stuck cluster for ever, so two looks since the last change must do."""
        running = {
            pod["metadata"]["namespace"]
            for pod in cluster.every("Pod")
            if _OWN.items() <= pod["metadata"]["labels"].items()
            and condition(pod, "Ready") == "True"
        }
        for each in (*cluster.every("Elasticsearch"), *cluster.every("Kibana")):
            metadata, status = each["metadata"], each.get("status", {})
            if status.get("observedGeneration") != metadata["generation"]:
                return True
            if status.get("phase") == "ApplyingChanges" and metadata["namespace"] in running:
                looks = self._api.looked_at[metadata["namespace"]]
                if sum(at > cluster.changed_at for at in looks) < 2:
                    return True
        return False

    def generate(self, dice, namespace):
        version = dice.pick(*_UPGRADES, "8.15.0", "9.0.0")
        first, changed = _elasticsearch(dice, namespace, version)
        kibanas = _kibana(dice, namespace, version) if dice.chance(0.35) else ([], [])
        return [first, *kibanas[0]], [changed, *kibanas[1]]


def _host_names(namespaces):
    for namespace in namespaces:
        yield f"logs-es-internal-http.{namespace}.svc"
        for name, ordinal in product(_SET_NAMES, range(_MOST_PODS)):
            yield f"logs-es-{name}-{ordinal}.logs-es-{name}.{namespace}"


def _pod_fields(dice, own, main, init):
    """The makers of the fields that a node set and a Kibana share."""

    def containers(*names):
        return [
            given(each, image=None if each["name"] in (main, init) else each["image"])
            for each in (fields.container(dice, name) for name in dice.some(names))
        ]

    return {
        "resources": (0.2, lambda: fields.resources(dice)),
        "podTemplate.metadata": (0.25, lambda: fields.metadata(dice)),
        f"{_POD}.affinity": (0.3, lambda: fields.affinity(dice, own)),
        f"{_POD}.nodeSelector": (0.1, lambda: fields.node_selector(dice)),
        f"{_POD}.tolerations": (0.2, lambda: fields.tolerations(dice)),
        f"{_POD}.topologySpreadConstraints": (0.25, lambda: fields.spreads(dice, own)),
        f"{_POD}.priorityClassName": (0.15, lambda: "high"),
        f"{_POD}.schedulerName": (0.1, lambda: "second"),
        f"{_POD}.runtimeClassName": (0.1, lambda: "sandbox"),
        f"{_POD}.containers": (0.4, lambda: containers(main, "exporter")),
        f"{_POD}.initContainers": (0.3, lambda: containers(init, "sysctl", "plugins")),
    }


def _elasticsearch(dice, namespace, version):
    key = dice.pick(None, None, ZONE, HOSTNAME)

    def awareness():
        zones = None if key == HOSTNAME else dice.maybe(0.4, ["zone-a", "zone-b"])
        return given(topologyKey=key, zones=zones)

    changing = _pod_fields(dice, _OWN, "elasticsearch", "elastic-internal-init-filesystem")
    changing["zoneAwareness"] = 0.2, awareness
    roles = [dice.pick(*_MASTERS), *dice.some(_OTHERS, 0)]
    names = dice.sample(_SET_NAMES[:-1], len(roles))
    sets = [
        fields.drawn(dice, _node_set(dice, name, each, version), changing)
        for name, each in zip(names, roles, strict=True)
    ]
    own = {"selector": {"matchLabels": _OWN}} | dice.pick(
        {"maxUnavailable": 2}, {"minAvailable": 1}
    )
    budgets = ({}, {"spec": own}, {"metadata": {"labels": {"team": "data"}}})
    whole = {
        "spec.image": (0.15, lambda: dice.pick("mirror/es:1", "mirror/es:2")),
        "spec.podDisruptionBudget": (0.3, lambda: dice.pick(*budgets)),
        "spec.http": (0.2, lambda: {"tls": {"selfSignedCertificate": {"disabled": True}}}),
    }
    pace = {
        "spec.updateStrategy.changeBudget.maxUnavailable": (0.4, lambda: dice.pick(0, 2, 2, 3, -1)),
        "spec.updateStrategy.changeBudget.maxSurge": (0.25, lambda: dice.pick(0, 1, 1, -1)),
    }
    spec = {"version": version, "nodeSets": sets}
    first = manifest(_ELASTICSEARCH, "Elasticsearch", "logs", namespace, spec=spec)
    first = changed = fields.drawn(dice, first, whole | pace)

    sets = list(sets)
    changes = ["pods", "pods", "all pods", "count", "count", "version", "whole", "name", "sets"]
    for change in dict.fromkeys(dice.some(changes)):
        at = dice.randrange(len(sets))
        if change == "pods":
            sets[at] = fields.redrawn(dice, sets[at], changing, list(changing))
        elif change == "all pods":
            paths = dice.some(list(changing))
            sets = [fields.redrawn(dice, each, changing, paths) for each in sets]
        elif change == "count":
            counts = set(range(at == 0, _MOST_PODS)) - {sets[at]["count"]}
            sets[at] = sets[at] | {"count": dice.pick(*sorted(counts))}
        elif change == "version":
            changed = with_value(changed, ("spec", "version"), _UPGRADES[version])
        elif change == "whole":
            changed = fields.redrawn(dice, changed, whole, list(whole))
        elif change == "name":
            sets[at] = sets[at] | {"name": _SET_NAMES[-1]}
        elif at > 0:
            del sets[at]
        elif unused := [name for name in _SET_NAMES[:-1] if name not in names]:
            sets.append(_node_set(dice, unused[0], dice.pick(*_OTHERS), version))
    return first, with_value(changed, ("spec", "nodeSets"), sets)


def _node_set(dice, name, roles, version):
    """The claims and the roles are here because no change touches them."""
    config = None
    if roles is not None and version.startswith("7.6"):
        config = {f"node.{role}": role in roles for role in ("master", "data", "ingest", "ml")}
    elif roles is not None:
        config = dice.pick({"node.roles": roles}, {"node": {"roles": roles}})
    node_set = given(name=name, count=dice.pick(1, 2, 2, 3, 3), config=config)
    if dice.chance(0.15):
        volumes = [{"name": "elasticsearch-data", "emptyDir": {}}]
        return with_value(node_set, (*_POD.split("."), "volumes"), volumes)
    names = ["elasticsearch-data", *["snapshots"] * dice.chance(0.2)]
    claims = [{"metadata": {"name": each}, "spec": fields.claim_spec(dice)} for each in names]
    return given(node_set, volumeClaimTemplates=dice.maybe(0.5, claims))


def _kibana(dice, namespace, version):
    own = {"kibana.k8s.elastic.co/name": "logs"}
    shared = _pod_fields(dice, own, "kibana", "elastic-internal-init")
    makers = {f"spec.{path}": maker for path, maker in shared.items()} | {
        "spec.count": (1, lambda: dice.pick(0, 1, 2, 2, 3, 4)),
        "spec.image": (0.15, lambda: dice.pick("mirror/kibana:1", "mirror/kibana:2")),
    }
    first = manifest(_KIBANA, "Kibana", "logs", namespace, spec={"version": version})
    first = fields.drawn(dice, first, makers)
    changed = fields.redrawn(dice, first, makers, list(makers))
    if dice.chance(0.3):
        changed = with_value(changed, ("spec", "version"), _UPGRADES[version])
    return [first], [changed]


PROGRAM = EckProgram()
