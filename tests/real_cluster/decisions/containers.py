"""Random containers, with their resources and ports."""

from tests.real_cluster.decisions.dice import given
from tests.real_cluster.decisions.nodes import FPGA, GPU, HUGE_PAGES

# Ascending, so that a limit can be picked at or above its request.
AMOUNTS = {
    "cpu": ("0", "1500u", "50m", "100m", "250m", "0.333", "500m", "1", "1500m", "3"),
    "memory": ("0", "1000500m", "64Mi", "200Mi", "500M", "512Mi", "1Gi", "1.5Gi", "2e9", "5Gi"),
    "ephemeral-storage": ("100Mi", "1Gi", "8Gi"),
}
SHARES = {"cpu": 0.75, "memory": 0.7, "ephemeral-storage": 0.08}
IMAGE_NAMES = (
    "app:1",
    "app:1",
    "nginx",
    "tiny:2",
    "registry.example/big:1",
    "registry.example/big@sha256:" + "ab" * 32,
    "registry.example/mid",
    "registry.example/mid:latest",
    "registry.example:5000/tool",
)


def random_containers(dice, hungry):
    """The parts of a pod's spec that take resources and ports. Hungry pods soon fill a node."""
    pod_level = dice.chance(0.08)
    sizes = slice(0, 4) if pod_level else slice(5, 9) if hungry else slice(0, dice.pick(7, 7, 10))
    containers = [_container(dice, f"main-{n}", sizes) for n in range(dice.pick(1, 1, 1, 2, 3))]
    initial = [
        given(_container(dice, f"init-{n}", sizes), restartPolicy=dice.maybe(0.45, "Always"))
        for n in range(dice.pick(0, 0, 0, 0, 1, 2, 3))
    ]
    host_network = dice.chance(0.05)
    if host_network or dice.chance(0.12):
        for number in dice.some((80, 443, 8080, 9100)):
            holder = dice.choice(containers + initial)
            holder.setdefault("ports", []).append(_port(dice, number, host_network))
    return given(
        containers=containers,
        initContainers=initial or None,
        hostNetwork=host_network or None,
        resources=_pod_level(dice) if pod_level else None,
    )


def resize_status(dice, spec):
    """The status of a pod whose containers were resized in place."""

    def amounts():
        return {name: dice.choice(AMOUNTS[name][2:]) for name in dice.some(("cpu", "memory"))}

    def statuses(containers):
        return [
            given(
                name=container["name"],
                image=container["image"],
                resources=dice.maybe(0.8, {"requests": amounts()}),
                allocatedResources=dice.maybe(0.5, amounts()),
            )
            for container in containers
        ]

    reason = dice.pick("Infeasible", "Deferred")
    pending = {"type": "PodResizePending", "status": "True", "reason": reason}
    return given(
        containerStatuses=statuses(spec["containers"]),
        initContainerStatuses=statuses(spec.get("initContainers", ())) or None,
        conditions=dice.maybe(0.4, [pending]),
    )


def _container(dice, name, sizes):
    return given(
        name=name,
        image=dice.choice(IMAGE_NAMES),
        resources=dice.maybe(0.88, _resources(dice, sizes)),
    )


def _resources(dice, sizes):
    requests, limits = {}, {}
    for name, share in SHARES.items():
        amounts = AMOUNTS[name][sizes] or AMOUNTS[name]
        low, high = sorted(dice.randrange(len(amounts)) for _ in range(2))
        if dice.chance(share):
            requests[name] = amounts[low]
        if dice.chance(share / 3):
            limits[name] = amounts[high]
    for name, amount in ((GPU, "1"), (FPGA, "2"), (HUGE_PAGES, "128Mi")):
        # The API server takes huge pages only beside cpu or memory.
        if dice.chance(0.025) and "cpu" in requests:
            limits[name] = amount
    return given(requests=requests or None, limits=limits or None)


def _pod_level(dice):
    requests = {"cpu": dice.pick("600m", "1", "2"), "memory": dice.pick("1200Mi", "2Gi")}
    limits = {"cpu": dice.pick("2", "3"), "memory": dice.pick("2Gi", "3Gi")}
    amounts = {"requests": requests, "limits": limits}
    return {
        side: {name: amounts[side][name] for name in dice.some(("cpu", "memory"))}
        for side in dice.some(("requests", "limits"))
    }


def _port(dice, number, host_network):
    return given(
        containerPort=number,
        hostPort=dice.maybe(0.3 if host_network else 0.9, number),
        protocol=dice.pick(None, None, "TCP", "UDP"),
        hostIP=dice.pick(None, None, None, "0.0.0.0", "127.0.0.1", "127.0.0.2"),
    )
