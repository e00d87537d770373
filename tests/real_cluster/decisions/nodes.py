"""Random nodes."""

from tests.real_cluster.decisions.dice import given, manifest

HOST = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
REGION = "topology.kubernetes.io/region"
OLD_ZONE = "failure-domain.beta.kubernetes.io/zone"
OLD_REGION = "failure-domain.beta.kubernetes.io/region"
REGION_OF_ZONE = {"zone-a": "east", "zone-b": "east", "zone-c": "west", "zone-d": "west"}
ZONES = tuple(REGION_OF_ZONE)
LABEL_VALUES = {
    "pool": ("general", "data", "batch"),
    "disk": ("ssd", "hdd"),
    "rack": ("r1", "r2", "r3", ""),
    "generation": ("3", "5", "07", "12", "next"),
    ZONE: ZONES,
}
TAINTS = (("dedicated", "db"), ("dedicated", "batch"), ("spot", None), ("old", "true"))
GPU, FPGA, HUGE_PAGES = "example.com/gpu", "vendor.example/fpga", "hugepages-2Mi"
IMAGES = (
    (["registry.example/big:1", "registry.example/big@sha256:" + "ab" * 32], 1_900_000_000),
    (["registry.example/mid:latest"], 240_000_000),
    (["registry.example:5000/tool:latest"], 610_000_000),
    (["docker.io/library/nginx:latest"], 70_000_000),
    (["tiny:2"], 9_000_000),
)


def random_nodes(dice, count, cramped):
    zones = ZONES[: dice.pick(1, 2, 3, 3, 3, 4)]
    # Tidy clusters are the usual kind; untidy ones find the corners.
    untidy = dice.pick(0, 0.05, 0.2)
    return [_node(dice, f"node-{number:03}", zones, untidy, cramped) for number in range(count)]


def _node(dice, name, zones, untidy, cramped):
    taints = [
        given(
            key=key,
            value=value,
            effect=dice.pick("NoSchedule", "NoExecute", "PreferNoSchedule", "PreferNoSchedule"),
        )
        for key, value in dict(dice.some(TAINTS, most=3)).items()
    ]
    resources = _resources(dice, cramped)
    status = {"capacity": resources, "allocatable": resources}
    if dice.chance(0.1):
        status = dice.pick(
            {"capacity": resources}, {**status, "capacity": {**resources, "cpu": "64"}}
        )
    images = [
        {"names": names, "sizeBytes": size + dice.pick(0, 0, 0, 50_000_000)}
        for names, size in dice.some(IMAGES, least=0, most=3)
    ]
    return manifest(
        "v1",
        "Node",
        name,
        metadata={"labels": _labels(dice, name, dice.choice(zones), untidy)},
        spec=given(taints=dice.maybe(0.25, taints), unschedulable=dice.maybe(0.06, True)),
        status=given(status, images=images or None),
    )


def _labels(dice, name, zone, untidy):
    labels = {
        HOST: dice.pick(None, "shared-host") if dice.chance(untidy / 2) else name,
        ZONE: dice.maybe(1 - untidy, zone),
        REGION: dice.maybe(1 - untidy, REGION_OF_ZONE[zone]),
    }
    if dice.chance(untidy):
        labels |= {OLD_ZONE: dice.pick(zone, zone, "zone-a"), OLD_REGION: REGION_OF_ZONE[zone]}
    for key, share in (("pool", 0.95), ("disk", 0.6), ("rack", 0.85), ("generation", 0.8)):
        labels[key] = dice.maybe(share, dice.choice(LABEL_VALUES[key]))
    return given(labels)


def _resources(dice, cramped):
    return given(
        {
            "cpu": dice.choice(("1930m", "4", "4", "5", "7910m", "8", "16")[: 4 if cramped else 7]),
            "memory": dice.pick("4Gi", "7901232Ki", "16G", "16Gi", "32Gi"),
            "pods": dice.pick("110", "110", "110", "30", "8", "4"),
            "ephemeral-storage": dice.maybe(0.9, dice.pick("20Gi", "93492541286")),
            GPU: dice.maybe(0.4, dice.pick("0", "1", "2", "8")),
            FPGA: dice.maybe(0.2, "4"),
            HUGE_PAGES: dice.maybe(0.3, "512Mi"),
        }
    )
