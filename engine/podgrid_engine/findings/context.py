"""What the checks look at: one placed session, and look-ups that they share."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from msgspec import Struct, structs

from podgrid_engine.findings.finding import Finding
from podgrid_engine.model.paths import FieldPath
from podgrid_engine.model.pod import Pod
from podgrid_engine.model.quantity import QuantityError
from podgrid_engine.model.refusal import RefusedError
from podgrid_engine.model.workload import DesiredPod, Location, Workload
from podgrid_engine.multicluster.cluster_set import cluster_set
from podgrid_engine.scheduler.cycle import Scheduler
from podgrid_engine.scheduler.nodes import Mask
from podgrid_engine.scheduler.plugin import Shortcut, passing
from podgrid_engine.scheduler.pod_index import FixedIndex
from podgrid_engine.scheduler.queries import PodSelection
from podgrid_engine.scheduler.state import ClusterState
from podgrid_engine.session import Session
from podgrid_engine.simulation.unread_pools import awaiting_unread_pools
from podgrid_engine.support import shortcuts, workers
from podgrid_engine.support.interruption import Progress, checkpoint, paced, quiet
from podgrid_engine.support.lazy import lazy
from podgrid_engine.support.memo import memo
from podgrid_engine.workloads.pod_factory import PodFactory

T = TypeVar("T")


class EarlierApps(Struct):
    """What the apps that were checked before this one have shown."""

    # The findings that are reported already, by their identities.
    reported: dict[Hashable, list[Finding]] = {}
    # The surroundings of the workloads whose runs gave no finding.
    without_luck: set[Hashable] = set()


class CheckContext:
    """Each run of the checks makes its own, so that two threads never share one."""

    def __init__(
        self,
        session: Session,
        only: Collection[str] | None = None,
        progress: Progress = quiet,
        earlier: EarlierApps | None = None,
    ) -> None:
        self.session = session
        self.earlier = earlier
        self.placement = session.placement
        self.cluster = self.placement.cluster
        self.nodes = self.placement.nodes
        self._only, self._progress = only, progress
        # Nothing in it depends on the scope.
        self.memory: dict[Hashable, Any] = {}

    def before_computing(self) -> None:
        """A check may be cancelled before each result that `memo` has to work out."""
        checkpoint()

    def __enter__(self) -> "CheckContext":
        return self

    def __exit__(self, *_: object) -> None:
        # What it remembers refers back to it, and that cycle would keep a whole cluster alive.
        try:
            for key in paced(list(self.memory), every=500):
                del self.memory[key]
        finally:
            self.memory.clear()

    def narrowed(self, only: Collection[str] | None) -> "CheckContext":
        """With other workloads in scope, and the same memory."""
        context = CheckContext(self.session, only, self._progress, self.earlier)
        context.memory = self.memory
        return context

    def announcing(self, work: str, workloads: Iterable[Workload]) -> Iterator[Workload]:
        """The same workloads. Whoever waits for slow work is told how far it has come."""
        listed = list(workloads)
        for number, workload in enumerate(paced(listed), 1):
            self._progress(f"{work}: {number:,} of {len(listed):,} workloads")
            yield workload

    def trying_ahead(
        self, work: str, workloads: Iterable[Workload], trial: Callable[[Workload], T]
    ) -> Iterator[tuple[Workload, T | None]]:
        """As `announcing`, each with what `trial` gave on another core, or else with None."""
        listed = list(workloads)
        results = (result for _, result in workers.ahead(trial, listed))
        return zip(self.announcing(work, listed), results, strict=True)

    @property
    def in_scope(self) -> Iterator[Workload]:
        return paced(self._in_scope)

    @property
    def workloads(self) -> Iterator[Workload]:
        """The ones to examine: those in scope whose own rules pick their nodes."""
        return paced(self._examined)

    @property
    @memo
    def state(self) -> ClusterState:
        """The final state. A fork, since even a look at it fills caches."""
        return self.placement.store.state.fork()

    @lazy
    def scheduler(self) -> Scheduler:
        return cluster_set(self.cluster).scheduler()

    @memo
    def sample(self, workload: Workload) -> Pod | None:
        """A pod of the current template, even if none runs. None if it would be refused."""
        found = self.cluster.found.pods_of(workload.id)
        if not found and not workload.per_node:
            for pod in self.placement.store.pods_of(workload.id).values():
                if pod.revision == workload.revision:
                    return pod
        controller = workload.controller
        members: Sequence[DesiredPod] = getattr(controller, "members", ())
        anyone = DesiredPod(workload.name, 0, getattr(controller, "labels", {}))
        try:
            return PodFactory(workload, self.cluster.catalog).make(next(iter(members), anyone))
        except (RefusedError, QuantityError):
            return None

    def samples_with(self, *fields: str) -> Iterator[tuple[Workload, Pod]]:
        """The workloads to examine whose pod spec has one of these fields, each with its sample."""
        for workload in self.workloads:
            spec = workload.template.get("spec", {})
            if any(map(spec.get, fields)) and (pod := self.sample(workload)):
                yield workload, pod

    @memo
    def selected(self, selection: PodSelection) -> Sequence[Pod]:
        """The pods that it picks, placed or not. A workload that has none counts by its sample."""
        index = self._off_the_nodes(selection.namespaces)
        absent = filter(selection.matches, selection.candidates(index))
        return [*self.state.pod_counts.pods(selection), *absent]

    @memo
    def owners(self, selection: PodSelection) -> Collection[str]:
        """The ids of the workloads whose pods it picks."""
        return dict.fromkeys(sorted({pod.workload for pod in self.selected(selection)}))

    def feasible(self, pod: Pod) -> Mask:
        """The nodes that one more pod fits on. Scoring them would take as long again."""
        pod, framework = structs.replace(pod, node=None), self.scheduler.framework(pod)
        is_tried = self.nodes and not pod.shape.spec.scheduling_gates
        if (
            shortcuts.enabled
            and framework
            and is_tried
            and cluster_set(self.cluster).has_one_scheduler
        ):
            failures = framework.failures(pod, self.state)
            if not any(each.is_error for each in failures):
                return passing((each.nodes for each in failures), self.nodes)
        return self.scheduler.attempt(pod, self.state).feasible

    def fits(self, pod: Pod) -> bool:
        """Whether one more pod would get a node."""
        framework = self.scheduler.framework(pod)
        # A malformed preference ends an attempt while the nodes are scored, as any plugin could.
        may_fail = pod.shape.node_preferences or not cluster_set(self.cluster).has_one_scheduler
        if may_fail or not (framework and framework.allows(Shortcut.ANALYSIS, pod)):
            attempt = self.scheduler.attempt(structs.replace(pod, node=None), self.state)
            return attempt.node is not None
        return bool(self.feasible(pod).any())

    def reach(self, pod: Pod) -> Mask:
        """The nodes that a pod may use, going by their labels, taints and cordons."""
        nodes, shape = self.nodes, pod.shape
        tolerated = nodes.tolerated_by(shape.spec.tolerations)
        return nodes.wanted_by(shape) & tolerated & ~nodes.unschedulable & self.state.territory(pod)

    @lazy
    def _in_scope(self) -> Sequence[Workload]:
        everything = self.cluster.workloads
        ids = everything if self._only is None else sorted(everything.keys() & set(self._only))
        return [everything[id_] for id_ in ids]

    @lazy
    def _examined(self) -> Sequence[Workload]:
        unknown = awaiting_unread_pools(self.placement)
        known = (each for each in self.in_scope if each.id not in unknown)
        return list(filter(cluster_set(self.cluster).follows_own_rules, known))

    @memo
    def _off_the_nodes(self, namespaces: frozenset[str] | None) -> FixedIndex:
        """The pods that have no known node, in these namespaces or in all."""
        placement, index = self.placement, self.cluster.index
        pods = [*placement.unplaced, *placement.strays]
        workloads: Iterable[Workload] = index.workloads.values()
        if namespaces is not None:
            pods = [pod for pod in pods if pod.namespace in namespaces]
            workloads = (each for name in sorted(namespaces) for each in index.in_namespace(name))
        idle = (each for each in workloads if not placement.store.pods_of(each.id))
        return FixedIndex.of([*pods, *filter(None, map(self.sample, idle))])


def written(workload: Workload, path: FieldPath) -> Location | None:
    """Where the user wrote a field of the template. None if an operator adds it."""
    location = workload.locate(path)
    return location if location and location.value is not None else None


def anchor(workload: Workload, *paths: FieldPath) -> Location | None:
    """Where to report: the first of these fields that is written, else the replica count."""
    for path in paths:
        if path and (location := written(workload, path)):
            return location
    whole = Location(workload.document, ()) if workload.document else None
    return workload.replicas_at or whole
