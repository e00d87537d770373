"""The pods that a rolling update has yet to retire, kept in line from one step to the next."""

from collections import defaultdict
from collections.abc import Iterable
from operator import attrgetter

from podgrid.engine.model.pod import Pod
from podgrid.engine.workloads.controllers.crew import Crew
from podgrid.engine.workloads.controllers.deletion_order import Lineup, crowding_of


def by_revision(pods: Iterable[Pod]) -> dict[str, list[Pod]]:
    """The oldest first, among the revisions and within each."""
    revisions = defaultdict(list)
    for pod in sorted(pods, key=attrgetter("status.created")):
        revisions[pod.revision].append(pod)
    return revisions


class OldGuard:
    """Follows a crew for as long as its outdated pods do nothing but go."""

    def __init__(self, crew: Crew, seed: int) -> None:
        self._revision = crew.revision
        self._active = {pod.name: pod for pod in crew.active()}
        self.crowding = crowding_of(self._active.values())
        revisions = by_revision(pod for pod in self._active.values() if pod.name in crew.outdated)
        # The oldest revision first.
        self.lineups = [Lineup(pods, seed) for pods in revisions.values()]
        self._is_stale = False

    @staticmethod
    def of(crew: Crew, seed: int) -> "OldGuard":
        guard = crew.follower
        if not isinstance(guard, OldGuard) or guard._is_stale:
            guard = crew.follower = OldGuard(crew, seed)
        return guard

    def follow(self, name: str, pod: Pod | None) -> None:
        if self._is_stale:
            return
        if earlier := self._active.pop(name, None):
            self.crowding[earlier.node] -= 1
            if earlier.revision != self._revision:
                # Among several revisions, another may be the oldest now.
                self._is_stale = len(self.lineups) > 1
                for lineup in self.lineups:
                    lineup.discard(name)
        if pod and not pod.status.terminating:
            self._active[name] = pod
            self.crowding[pod.node] += 1
            self._is_stale |= pod.revision != self._revision
