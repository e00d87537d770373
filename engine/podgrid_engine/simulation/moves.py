"""What differs between two placements."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from msgspec import Struct

from podgrid_engine.model.pod import Pod, PodState
from podgrid_engine.simulation.placement import Placement


class Moves(Struct, frozen=True):
    """Replicas are interchangeable here: one replaced on its own node has not moved."""

    arrived: frozenset[Pod] = frozenset()
    # By node: the pods of the earlier placement that have no successor there.
    left: Mapping[str, Sequence[Pod]] = {}

    def __bool__(self) -> bool:
        return bool(self.arrived or self.left)


def moves_between(before: Placement, after: Placement) -> Moves:
    arrived: list[Pod] = []
    left = defaultdict(list)
    for workload in before.store.differing_from(after.store):
        earlier, later = before.placed(workload), after.placed(workload)
        arrived += _unmatched(later, earlier)
        # A pod that is lost has not left: it still shows on its node.
        gone = {
            pod.name for pod in after.store.pods_of(workload).values() if pod.state is PodState.LOST
        }
        for pod in _unmatched([pod for pod in earlier if pod.name not in gone], later):
            left[pod.node or ""].append(pod)
    return Moves(frozenset(arrived), dict(left))


def _unmatched(pods: Sequence[Pod], others: Sequence[Pod]) -> list[Pod]:
    pods_per_node = Counter(other.node for other in others)
    stayed = {(other.name, other.node) for other in others}
    unmatched = []
    for pod in sorted(pods, key=lambda pod: (pod.name, pod.node) not in stayed):
        pods_per_node[pod.node] -= 1
        if pods_per_node[pod.node] < 0:
            unmatched.append(pod)
    return unmatched
