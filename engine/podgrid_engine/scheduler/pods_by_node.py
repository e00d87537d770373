"""Which pods are on each node."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from podgrid_engine.model.pod import Pod
from podgrid_engine.model.shape import PodShape
from podgrid_engine.scheduler.nodes import Numbers

_MOST_CHANGES_COPIED = 256


class PodsByNode:
    """Sorts many pods onto their nodes. Reaching each is most of the cost, so it is done once.

    Pods with no node among `positions` are left out.
    """

    def __init__(self, pods: Iterable[Pod], positions: Mapping[str, int]) -> None:
        # By position.
        self.residents: list[list[Pod]] = [[] for _ in positions]
        self.claim_counts = [0] * len(positions)
        self.may_await_disks = False
        # Pods of one namespace and shape that came one after another, and each run's shape.
        self.runs: list[list[Pod]] = []
        self.shapes: list[PodShape] = []
        pod_nodes, residents, position_of = [], self.residents, positions.get
        shape = namespace = None
        run: list[Pod] = []
        for pod in pods:
            position = position_of(pod.node or "")
            if position is None:
                continue
            if pod.shape is not shape or pod.namespace != namespace:
                shape, namespace, run = pod.shape, pod.namespace, []
                self.runs.append(run)
                self.shapes.append(shape)
            run.append(pod)
            pod_nodes.append(position)
            residents[position].append(pod)
            if pod.claims:
                self.claim_counts[position] += len(pod.claims)
                self.may_await_disks |= pod.status.phase == "Pending"
        self._pod_nodes = np.array(pod_nodes, dtype=np.intp)
        self._lengths = np.fromiter(map(len, self.runs), np.intp, len(self.runs))

    def per_node(self, amounts: Sequence[Mapping[str, int]]) -> dict[str, Numbers]:
        """Sum each resource on each node. `amounts` has one entry for each run of alike pods."""
        sums = {}
        for name in set().union(*amounts):
            of_runs = np.array([each.get(name, 0) for each in amounts], dtype=np.int64)
            sums[name] = np.zeros(len(self.residents), dtype=np.int64)
            np.add.at(sums[name], self._pod_nodes, of_runs.repeat(self._lengths))
        return sums


class Residents(Sequence[Sequence[Pod]]):
    """The pods on each node, by position. A fork copies only the nodes that have changed."""

    def __init__(self, shared: Sequence[Sequence[Pod]], changed: dict[int, Sequence[Pod]]) -> None:
        self._shared, self._changed = shared, changed

    def fork(self) -> "Residents":
        # Another thread may be reading, so each step must leave the same pods on every node.
        if len(self._changed) > _MOST_CHANGES_COPIED:
            self._shared = list(self)
            self._changed = {}
        changed = self._changed.copy()
        return Residents(self._shared, changed)

    def __getitem__(self, position: int) -> Sequence[Pod]:  # type: ignore[override]
        pods = self._changed.get(position)
        return self._shared[position] if pods is None else pods

    def add(self, position: int, pod: Pod) -> None:
        changed = self._changed
        pods = changed[position] if position in changed else self._shared[position]
        changed[position] = (*pods, pod)

    def remove(self, position: int, pod: Pod) -> None:
        changed = self._changed
        pods = list(changed[position] if position in changed else self._shared[position])
        pods.remove(pod)
        changed[position] = pods

    def __iter__(self) -> Iterator[Sequence[Pod]]:
        changed = self._changed
        merged = list(self._shared)
        for position, pods in changed.items():
            merged[position] = pods
        return iter(merged)

    def __len__(self) -> int:
        return len(self._shared)
