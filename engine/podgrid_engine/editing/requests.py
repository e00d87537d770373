"""Which container sets a pod's request, and how to lower it."""

from collections.abc import Mapping

from podgrid_engine.model.paths import FieldPath, value_at
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.podspec import Container
from podgrid_engine.model.quantity import format_amount, to_amounts
from podgrid_engine.model.workload import Workload
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.text import listed

_MEBIBYTE = 2**20
# What a new request is a multiple of. Other resources come in whole devices, and cannot shrink.
_STEPS = {"cpu": 10, "memory": _MEBIBYTE, "ephemeral-storage": _MEBIBYTE}
# A program that asks for ten times what it needs is rare, so a deeper cut is no advice.
_DEEPEST_CUT = 10
LESS_RESERVED = "less is reserved for it, so check that it needs no more"


def rounded_down(resource: str, amount: int) -> int:
    """An amount of memory as a person would write it, such as 10Gi or 896Mi. Others stay."""
    if resource in ("memory", "ephemeral-storage"):
        for least, step in ((4096, 1024), (1024, 256), (256, 64), (0, 1)):
            if amount >= least * _MEBIBYTE:
                return amount - amount % (step * _MEBIBYTE)
    return amount


def is_plausible_cut(amount: int, lowered: int) -> bool:
    return amount <= lowered * _DEEPEST_CUT and 0 < lowered < amount


def request_of(container: Container, resource: str) -> int:
    return to_amounts(container.resources.requests).get(resource, 0)


def pod_level_request(pod: Pod, resource: str) -> int:
    """What `spec.resources` reserves in place of the containers' requests, or else zero."""
    resources = pod.shape.spec.resources
    is_sum = resources.defaulted_by.get(resource) == "its containers"
    return 0 if is_sum else to_amounts(resources.requests).get(resource, 0)


def steady_request(pod: Pod, resource: str) -> int:
    """What the containers need once the pod has started."""
    spec = pod.shape.spec
    sidecars = (each for each in spec.init_containers if each.restartable)
    return sum(request_of(each, resource) for each in (*spec.containers, *sidecars))


def largest_request(pod: Pod, resource: str) -> tuple[FieldPath, Container]:
    """The container that does most to set the pod's request, and its path."""
    spec = pod.shape.spec
    field, containers = "containers", spec.containers
    if any(request_of(e, resource) > steady_request(pod, resource) for e in spec.init_containers):
        field, containers = "initContainers", spec.init_containers
    index = max(range(len(containers)), key=lambda at: request_of(containers[at], resource))
    return ("spec", field, index), containers[index]


def container_path(path: FieldPath, container: Container, workload: Workload) -> FieldPath | None:
    """Find a container in the template. An injected one is absent, and may shift the others."""
    names = [each.get("name", "") for each in value_at(workload.template, path[:-1], ())]
    return (*path[:-1], names.index(container.name)) if container.name in names else None


def lowered_requests(
    workload: Workload, pod: Pod, ceilings: Mapping[str, int], *, exact: bool = False
) -> tuple[dict[FieldPath, object], str]:
    """The fields that bring the pod's requests within the ceilings, and words for them.

    For each resource, the pod's own request gives way, or else one container's. It raises
    InputError if that is not enough.
    """
    impossible = InputError("No one container can ask for that much less")
    change: dict[FieldPath, object] = {}
    parts = []
    for resource, ceiling in ceilings.items():
        excess = pod.shape.requests.get(resource, 0) - ceiling
        if excess <= 0:
            continue
        if resource not in _STEPS or not pod.shape.spec.containers:
            raise impossible
        path: FieldPath | None
        if own := pod_level_request(pod, resource):
            path, amount, owner = ("spec",), own - excess, "the pod"
        else:
            in_pod, container = largest_request(pod, resource)
            path = container_path(in_pod, container, workload)
            amount = request_of(container, resource) - excess
            sort = "init container" if in_pod[1] == "initContainers" else "container"
            owner = f"{sort} {container.name}"
        amount -= 0 if exact and resource == "cpu" else amount % _STEPS[resource]
        if path is None or amount <= 0:
            raise impossible
        text = spelt(resource, amount)
        change[*path, "resources", "requests", resource] = text
        parts.append(f"the {resource} request of {owner} to {text}")
    return change, listed(parts)


def spelt(resource: str, amount: int) -> str:
    """Exactly, which `format_amount` is for whole gibibytes only."""
    if resource in ("memory", "ephemeral-storage") and amount % 2**30:
        return f"{amount // _MEBIBYTE}Mi"
    return format_amount(resource, amount) if amount < 2**40 else f"{amount // 2**30}Gi"
