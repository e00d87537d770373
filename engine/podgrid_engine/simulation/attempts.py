"""What a scheduling attempt depends on besides the state, so that it can be repeated exactly."""

from podgrid_engine.model.chance import draw, lot
from podgrid_engine.model.platform import GKE_PACKING_SCHEDULER
from podgrid_engine.model.pod import Pod


def luck_of(pod: Pod, seed: int) -> int:
    """Draw the pod's tie-break. It ignores the name, which changes with a Deployment's template."""
    return lot(seed, pod.workload, 0 if ties_alike(pod) else pod.ordinal)


def ties_alike(pod: Pod) -> bool:
    """Whether all its replicas break a tie in the same way.

    Small pods change no score, but GKE's scheduler is meant to pack them too.
    """
    return pod.shape.spec.scheduler_name == GKE_PACKING_SCHEDULER


def first_scan_start(pod: Pod, seed: int) -> int:
    """Nobody knows where a real scheduler's next scan begins.

    Each workload draws its own start, so that an edit to one does not move the others.
    """
    return draw(seed, "scan", pod.workload) % 2**31
