"""Which pods a ReplicaSet deletes first. Zones and spread constraints play no part."""

from collections import Counter
from collections.abc import Sequence

from podgrid.engine.model.chance import draw
from podgrid.engine.model.pod import Pod

_PHASES = {"Pending": 0, "Unknown": 1}


def first_to_go(pods: Sequence[Pod], siblings: Sequence[Pod], seed: int) -> list[Pod]:
    """`siblings` are the active pods of the whole Deployment, of any revision."""
    crowding = Counter(pod.node for pod in siblings)

    def rank(pod: Pod) -> tuple[float, ...]:
        return (
            pod.node is not None,
            _PHASES.get(pod.status.phase, 2),
            pod.is_healthy,
            pod.status.deletion_cost,
            -crowding[pod.node],
            # Upstream goes on by age, in buckets, and within one by uid: luck, in effect.
            draw(seed, "deletion", pod.workload, pod.status.uid or pod.ordinal),
        )

    return sorted(pods, key=rank)
