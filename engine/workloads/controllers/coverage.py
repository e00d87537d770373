"""Which nodes a DaemonSet's next move can concern, so that a rollout need not look at the rest."""

from bisect import bisect_left, insort
from collections import defaultdict

from podgrid.engine.model.chance import lot
from podgrid.engine.model.pod import Pod
from podgrid.engine.model.workload import Situation
from podgrid.engine.workloads.controllers.crew import Crew


def node_of(pod: Pod) -> str | None:
    """Its node, or the one that it waits for."""
    if pod.node:
        return pod.node
    terms = pod.shape.node_terms
    pins = (name for term in terms for pin in term.match_fields for name in pin.values)
    return next(pins, None)


class Coverage:
    """Follows a crew. A node is settled if it is eligible and has just one pod, a healthy one."""

    def __init__(self, crew: Crew, situation: Situation) -> None:
        self.eligible = set(situation.eligible_nodes)
        self._outdated = crew.outdated
        self._dice = situation.seed, situation.workload.id
        self._node_of = {pod.name: node_of(pod) or "" for pod in crew}
        self._names_on: dict[str, list[str]] = defaultdict(list)
        for name, node in self._node_of.items():
            self._names_on[node].append(name)
        self._unhealthy = crew.unhealthy
        self._unsettled: set[str] = set()
        # The settled nodes whose pod is outdated, each after its turn.
        self._due: list[tuple[int, str]] = []
        # Nodes whose pods have changed since they were last sorted.
        self._stale = self.eligible.union(self._names_on)

    @staticmethod
    def of(crew: Crew, situation: Situation) -> "Coverage":
        if not isinstance(crew.follower, Coverage):
            crew.follower = Coverage(crew, situation)
        return crew.follower

    def follow(self, name: str, pod: Pod | None) -> None:
        if (earlier := self._node_of.pop(name, None)) is not None:
            self._names_on[earlier].remove(name)
            self._stale.add(earlier)
        if pod:
            node = self._node_of[name] = node_of(pod) or ""
            self._names_on[node].append(name)
            self._stale.add(node)

    def in_play(self, most_due: int) -> dict[str, list[str]]:
        """The names of the pods on the unsettled nodes and on the next due ones, in turn."""
        for node in self._stale:
            self._sort(node)
        self._stale.clear()
        turns = sorted([*map(self._turn, self._unsettled), *self._due[:most_due]])
        return {node: self._names_on[node] for _, node in turns}

    def _turn(self, node: str) -> tuple[int, str]:
        """Upstream goes through a map, so the order is luck."""
        return lot(*self._dice, node), node

    def _sort(self, node: str) -> None:
        names, turn, eligible = self._names_on[node], self._turn(node), node in self.eligible
        at = bisect_left(self._due, turn)
        if self._due[at : at + 1] == [turn]:
            del self._due[at]
        self._unsettled.discard(node)
        if eligible and len(names) == 1 and names[0] not in self._unhealthy:
            if names[0] in self._outdated:
                insort(self._due, turn)
        elif eligible or names:
            self._unsettled.add(node)
