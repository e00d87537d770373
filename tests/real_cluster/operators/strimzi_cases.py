"""Random resources for Strimzi: a Kafka with its pools, and sometimes Connect or MirrorMaker 2."""

from podgrid_engine.model.labels import ZONE
from tests.real_cluster.decisions.dice import given, manifest
from tests.real_cluster.operators import fields

API = "kafka.strimzi.io/v1"
VERSIONS = ("4.2.0", "4.2.1", "4.3.0", "4.3.1")
_BOTH = ["controller", "broker"]
_HELPERS = ("entityOperator", "cruiseControl", "kafkaExporter")


def generate(dice, namespace):
    """Only one resource of a Kafka changes, or the operator might see half of a change."""
    name = dice.pick("events", "my-cluster")
    layout = dice.pick(
        {"dual": _BOTH},
        {"kafka": _BOTH},
        {"brokers": ["broker"], "controllers": ["controller"]},
        {"a": ["controller"], "b": ["broker"]},
        {"east": _BOTH, "west": _BOTH},
        {"big": ["broker"], "mixed": _BOTH, "small": ["broker"]},
    )
    pools = [_pool(dice, namespace, name, *each) for each in layout.items()]
    brokers = sum(
        each["spec"]["replicas"] for each, _ in pools if "broker" in each["spec"]["roles"]
    )
    kafka = _kafka(dice, namespace, name, brokers)
    # The Kafka comes last, so that the operator finds all its pools at once.
    changing = dice.pick(kafka, dice.choice(pools))
    pairs = [each if each is changing else (each[0], each[0]) for each in (*pools, kafka)]
    if dice.chance(0.35):
        pairs.append(_connect(dice, namespace))
    if "templatedVolumes" in str(pairs):
        claims = [
            manifest("v1", "PersistentVolumeClaim", stem + str(n), namespace, spec=_small_claim())
            for stem in ("extra-", "plugins-")
            for n in range(6)
            if stem + "{" in str(pairs)
        ]
        pairs = [(each, each) for each in claims] + pairs
    return [first for first, _ in pairs], [changed for _, changed in pairs]


def _small_claim():
    return {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}


def _pair(dice, body, changing, fixed=(), often=()):
    first = fields.drawn(dice, body, dict(fixed) | changing)
    return first, fields.redrawn(dice, first, changing, [*changing, *often * 4])


def _pod(dice, root, own, share=1.0):
    """The fields of a pod template. `share` scales their chances."""
    makers = {
        "affinity": (0.4, lambda: fields.affinity(dice, own)),
        "tolerations": (0.25, lambda: fields.tolerations(dice)),
        "topologySpreadConstraints": (0.35, lambda: fields.spreads(dice, own)),
        "priorityClassName": (0.15, lambda: "high"),
        "schedulerName": (0.1, lambda: "second"),
        "volumes": (0.1, lambda: [{"name": dice.pick("cache", "work"), "emptyDir": {}}]),
        "metadata": (0.3, lambda: fields.metadata(dice, "app.kubernetes.io/part-of", "tier")),
    }
    return {
        f"{root}.template.pod.{field}": (chance * share, make)
        for field, (chance, make) in makers.items()
    }


def _settings(dice, root, *containers):
    def env():
        return [{"name": "A", "value": str(dice.randint(1, 9))}]

    return {
        f"{root}.jvmOptions": (0.15, lambda: {"-Xmx": dice.pick("128m", "200m")}),
        **{f"{root}.template.{each}Container.env": (0.1, env) for each in containers},
    }


def _labels(dice):
    choices = ["team", "tier", "app.kubernetes.io/name", "kustomize.toolkit.fluxcd.io/name"]
    return {key: dice.pick("one", "two") for key in dice.some(choices)}


def _rack(dice):
    return dice.pick(
        *[{"topologyKey": ZONE}] * 4,
        {"type": "topology-label", "topologyKey": "disk"},
        {"type": "topology-label", "topologyKey": ZONE},
        {"type": "environment-variable", "envVarName": "RACK"},
        {"topologyKey": dice.pick("pool", "example.com/rack")},
    )


def _templated(root, stem):
    volume = {"name": "extra", "persistentVolumeClaim": {"claimName": stem + "{nodeId}"}}
    return {f"{root}.template.pod.templatedVolumes": (0.06, lambda: [volume])}


def _budget(dice, root):
    path = f"{root}.template.podDisruptionBudget.maxUnavailable"
    return {path: (0.3, lambda: dice.pick(0, 1, 2, 2, 9))}


def _release(dice, root):
    return {
        f"{root}.version": (0.6, lambda: dice.pick(*VERSIONS[2:])),
        f"{root}.image": (0.15, lambda: dice.pick("own/kafka:1", "own/kafka:2")),
        f"{root}.rack": (0.5, lambda: _rack(dice)),
    }


def _kafka(dice, namespace, name, brokers):
    def listeners():
        kind = dice.pick("nodeport", "loadbalancer", "cluster-ip")
        outer = {"name": dice.pick("external", "outer"), "port": dice.pick(9094, 9095)}
        plain = {"name": "plain", "port": 9092, "type": "internal", "tls": False}
        return [plain, *([outer | {"type": kind, "tls": False}] if dice.chance(0.4) else [])]

    root = "spec.kafka"
    changing = {
        "metadata.labels": (0.3, lambda: _labels(dice)),
        f"{root}.listeners": (1, listeners),
        **_release(dice, root),
        **_pod(dice, root, {"strimzi.io/name": f"{name}-kafka"}),
        **_settings(dice, root, "kafka", "init"),
        **_templated(root, "extra-"),
        **_budget(dice, root),
    }
    body = manifest(API, "Kafka", name, namespace, spec={})
    for helper in _HELPERS:
        # Strimzi refuses Cruise Control for a single broker.
        if dice.chance(0.2) and (helper != "cruiseControl" or brokers > 2):
            body["spec"][helper], makers = _helper(dice, name, helper)
            changing |= makers
    return _pair(dice, body, changing, often=(f"{root}.rack",))


def _helper(dice, name, helper):
    root = f"spec.{helper}"
    spec, containers = {}, [root]
    if helper == "entityOperator":
        spec = {each: {} for each in dice.some(["topicOperator", "userOperator"])}
        containers = [f"{root}.{each}" for each in spec]
    return spec, {
        **_pod(dice, root, {"strimzi.io/cluster": name}, 0.5),
        **_budget(dice, root),
        **{f"{each}.resources": (0.5, lambda: fields.resources(dice)) for each in containers},
        f"{root}.template.deployment.deploymentStrategy": (
            0.3,
            lambda: dice.pick("Recreate", "RollingUpdate"),
        ),
    }


def _storage(dice):
    def disk(**more):
        if dice.chance(0.25):
            return {"type": "ephemeral", **more}
        claim = {"type": "persistent-claim", "size": fields.size(dice)}
        return given(claim | more | {"class": fields.storage_class(dice)})

    if dice.chance(0.5):
        return disk()
    return {"type": "jbod", "volumes": [disk(id=n) for n in sorted(dice.some([0, 1, 5]))]}


def _pool(dice, namespace, cluster, name, roles):
    own = {"strimzi.io/cluster": cluster, "strimzi.io/pool-name": name}
    changing = {
        "spec.replicas": (1, lambda: dice.pick(1, 2, 2, 3, 3)),
        "spec.resources": (0.6, lambda: fields.resources(dice)),
        **_pod(dice, "spec", own, dice.pick(0, 0.3, 1)),
        **_settings(dice, "spec", "kafka", "init"),
        **_templated("spec", "extra-"),
    }
    ids = {
        "strimzi.io/next-node-ids": dice.maybe(0.5, dice.pick("[3]", "[10-20]", "[9-7, 1]", "4")),
        "strimzi.io/remove-node-ids": dice.maybe(0.5, dice.pick("[0]", "[1, 10-20]", "[0-9]")),
    }
    labels = (_labels(dice) if dice.chance(0.3) else {}) | {"strimzi.io/cluster": cluster}
    metadata = given(labels=labels, annotations=dice.maybe(0.5, given(ids) or None))
    spec = {"roles": roles, "storage": _storage(dice)}
    body = manifest(API, "KafkaNodePool", name, namespace, metadata, spec=spec)
    return _pair(dice, body, changing, often=("spec.replicas",) * 2)


def _connect(dice, namespace):
    topics = {f"{each}StorageTopic": each for each in ("config", "status", "offset")}
    target = {"bootstrapServers": "target:9092", "groupId": "workers", **topics}
    if dice.chance(0.5):
        kind, suffix, spec = "KafkaConnect", "connect", target
    else:
        source = {"alias": "source", "bootstrapServers": "source:9092"}
        spec = {"target": {"alias": "target", **target}, "mirrors": [{"source": source}]}
        kind, suffix = "KafkaMirrorMaker2", "mirrormaker2"
    changing = {
        "metadata.labels": (0.3, lambda: _labels(dice)),
        "spec.replicas": (1, lambda: dice.pick(0, 1, 2, 2, 3, 3)),
        "spec.resources": (0.6, lambda: fields.resources(dice)),
        **_release(dice, "spec"),
        **_pod(dice, "spec", {"strimzi.io/name": f"link-{suffix}"}),
        **_settings(dice, "spec", "connect", "init"),
        **_templated("spec", "plugins-"),
        **_budget(dice, "spec"),
    }
    body = manifest(API, kind, "link", namespace, spec=spec)
    return _pair(dice, body, changing, often=("spec.replicas",))
