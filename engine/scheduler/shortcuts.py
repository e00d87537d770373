"""Decides which pods get a series, and of which sort."""

from podgrid.engine.model.pod import Pod
from podgrid.engine.scheduler.cycle import DividedState, Scheduler
from podgrid.engine.scheduler.plugin import SchedulerError
from podgrid.engine.scheduler.series import Best, Pinned, Scored, Series, are_kin
from podgrid.engine.scheduler.state import ClusterState

_MOST_KEPT = 16


class Shortcuts:
    """Keeps a series for each workload that has lately had two alike pods in a row."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._series: dict[str, Series] = {}
        self._latest: dict[str, Pod] = {}

    def expect_more(self, pod: Pod) -> None:
        """A series costs more than an attempt, so without this word it waits for a second pod."""
        self._latest[pod.workload] = pod

    def best(self, pod: Pod, state: ClusterState, start: int) -> Best | None:
        """Just what an attempt would give. None says: make one."""
        series = self._series.get(pod.workload)
        if series is None or not series.serves(pod, state):
            series = self._begin(pod, state)
        return series.best(pod, start) if series else None

    def _begin(self, pod: Pod, state: ClusterState) -> Series | None:
        self._series.pop(pod.workload, None)
        latest, framework = self._latest.pop(pod.workload, None), self._scheduler.framework(pod)
        untried = pod.shape.spec.scheduling_gates or not state.nodes
        if framework is None or untried or isinstance(state, DividedState):
            return None
        sort: type[Series]
        if (
            latest
            and are_kin(latest.shape, pod.shape)
            and Pinned.would_serve(framework, pod, state)
        ):
            sort = Pinned
        elif latest and latest.shape is pod.shape:
            sort = Scored
        else:
            self.expect_more(pod)
            return None
        if len(self._series) >= _MOST_KEPT:
            del self._series[next(iter(self._series))]
        try:
            series = self._series[pod.workload] = sort(framework, pod, state)
        except SchedulerError:
            return None
        return series
