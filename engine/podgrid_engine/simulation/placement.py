"""Where every pod ends up, and how it got there."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.autoscaling.obstacle import Obstacle
from podgrid_engine.cluster.cluster import Cluster
from podgrid_engine.cluster.pod_store import Event, PodStore
from podgrid_engine.cluster.pools.pool import Pool
from podgrid_engine.model.labels import BETA_ZONE, ZONE
from podgrid_engine.model.pod import ALIVE, Pod, PodState
from podgrid_engine.model.refusal import Refusal
from podgrid_engine.model.selectors import Selector
from podgrid_engine.model.workload import Workload
from podgrid_engine.scheduler.nodes import NodeTable
from podgrid_engine.scheduler.queries import PodSelection
from podgrid_engine.simulation import caveats
from podgrid_engine.simulation.provisioning import Provisioning
from podgrid_engine.simulation.state import SimulationState, Stage
from podgrid_engine.support.lazy import lazy


class Placement(Struct, frozen=True, eq=False, kw_only=True, dict=True, weakref=True):
    cluster: Cluster
    seed: int
    # The pods before and after the events. Never changed: fork them.
    start: PodStore
    events: Sequence[Event]
    store: PodStore
    # What `resume` goes on from.
    end: SimulationState
    waiting: Mapping[str, Sequence[Pod]] = {}
    stages: Sequence[Stage] = ()
    refusals: Sequence[Refusal] = ()
    # Workload id → why a pod that it tried to make was refused.
    unmade: Mapping[str, str] = {}
    # Node labels, as key and value, under which no new node can start.
    dead_domains: frozenset[tuple[str, str]] = frozenset()

    @staticmethod
    def of(state: SimulationState) -> "Placement":
        """Look at a state without copying it. The result holds until the state's next event."""
        reconciler = state.reconciler
        return Placement(
            cluster=reconciler.cluster,
            seed=state.seed,
            start=state.start,
            events=state.events,
            store=state.store,
            waiting=reconciler.waiting,
            stages=tuple(state.stages),
            refusals=(*reconciler.cluster.refusals, *state.refusals),
            unmade=dict(reconciler.refused),
            end=state,
            dead_domains=state.dead_domains,
        )

    @property
    def nodes(self) -> NodeTable:
        return self.store.state.nodes

    @property
    def workloads(self) -> Mapping[str, Workload]:
        return self.cluster.workloads

    @property
    def planned(self) -> Mapping[str, str]:
        """The nodes that an autoscaler would add, each with the name of the pod that caused it."""
        return self.nodes.planned

    @lazy
    def empty_zones(self) -> Sequence[str]:
        """Zones that an autoscaler can reach, switched on or not, and that have no node."""
        return self._provisioning.empty_zones()

    @property
    def pools(self) -> Sequence[Pool]:
        """The autoscalers' pools that are switched on."""
        return self._provisioning.pools

    def reachable(self, pod: Pod, key: str) -> frozenset[str]:
        """The values of a node label on the nodes that a pool could launch for this pod."""
        return self._provisioning.reachable(pod, key)

    def pool_obstacles(self, pod: Pod) -> Sequence[Obstacle]:
        """Why each pool adds no node for a pod that fits nowhere. Empty if one would."""
        return self._provisioning.obstacles(pod)

    @lazy
    def _provisioning(self) -> Provisioning:
        return Provisioning(self.cluster, self.store, self.dead_domains, self.seed)

    def pods(self) -> Iterator[Pod]:
        for workload in self.workloads:
            yield from self.pods_of(workload)

    def pods_of(self, workload: str) -> list[Pod]:
        pods = [*self.store.pods_of(workload).values(), *self.waiting.get(workload, ())]
        return sorted(pods, key=attrgetter("ordinal", "name"))

    def pods_on(self, node: str) -> Sequence[Pod]:
        position = self.nodes.position.get(node)
        return () if position is None else self.store.state.pods_on[position]

    @lazy
    def unplaced(self) -> Sequence[Pod]:
        """The pending and waiting pods."""
        pods = [*self.store.pending.values(), *(p for each in self.waiting.values() for p in each)]
        return sorted(pods, key=lambda pod: (pod.workload, pod.ordinal, pod.name))

    @lazy
    def unstarted(self) -> Sequence[Pod]:
        """The pods that have a node, but cannot start there. Each has a `status.failure`."""
        return self.end.unstarted_in(self.store)

    def unstarted_of(self, workload: str) -> list[Pod]:
        return [pod for pod in self.unstarted if pod.workload == workload]

    @lazy
    def strays(self) -> Sequence[Pod]:
        """The pods on nodes that the input lacks."""
        if self.pod_count == int(self.store.state.pod_count.sum()) + len(self.unplaced):
            return []
        return [p for p in self.store.pods() if p.node and p.node not in self.nodes.position]

    @lazy
    def pod_count(self) -> int:
        return self.store.pod_count + sum(map(len, self.waiting.values()))

    @property
    def has_problem(self) -> bool:
        return bool(self.unplaced or self.unstarted or self.refusals or self.unmade)

    def states(self, workload: str) -> Counter[PodState]:
        pods = chain(self.store.pods_of(workload).values(), self.waiting.get(workload, ()))
        return Counter(map(attrgetter("state"), pods))

    def placed(self, workload: str) -> list[Pod]:
        """Its running and newly placed pods."""
        return [pod for pod in self.store.pods_of(workload).values() if pod.state in ALIVE]

    @property
    def zone_key(self) -> str:
        topology = self.nodes.topology
        return BETA_ZONE if not topology(ZONE).values and topology(BETA_ZONE).values else ZONE

    def zones(self, workload: str) -> dict[str, int]:
        """Placed pods in each occupied zone; under "" those in none."""
        nodes = (self.nodes.named(pod.node) for pod in self.placed(workload))
        return dict(sorted(Counter(node.zone if node else "" for node in nodes).items()))

    def domains(self, workload: str, key: str | None = None) -> dict[str | None, int]:
        """Placed pods under every value of a node label; under None, if any, those without."""
        topology = self.nodes.topology(key or self.zone_key)
        # A pod on a node that the input lacks takes the last code, as one with no such label does.
        totals, codes = [0] * (len(topology.values) + 1), topology.codes.data
        nodes = map(attrgetter("node"), self.placed(workload))
        for position in map(self.nodes.position.get, nodes):
            totals[-1 if position is None else codes[position]] += 1
        unlabelled = totals.pop()
        counts: dict[str | None, int] = dict(zip(topology.values, totals, strict=True))
        return counts | {None: unlabelled} if unlabelled else counts

    def count_matching(self, selector: Selector, namespaces: frozenset[str] | None) -> int:
        """How many pods a selector picks, placed or not. None stands for every namespace."""
        selection = PodSelection(namespaces, selector)
        others = sum(map(selection.matches, (*self.unplaced, *self.strays)))
        return len(self.store.state.pod_counts.pods(selection)) + others

    def caveats(self, pod: Pod) -> list[str]:
        """What decides this pod's fate that podgrid does not model."""
        return caveats.unmodelled(pod, self.store.state)

    @lazy
    def assumptions(self) -> Sequence[str]:
        tried = {event.pod.key: event.pod for event in self.events if event.pod}
        return [
            *self.cluster.assumptions,
            *dict.fromkeys(each for event in self.events for each in event.assumptions),
            *caveats.assumptions(tried.values(), self.store.state),
            *(f"{id_} cannot make its pods: {why}" for id_, why in self.unmade.items()),
        ]

    def before_last_stage(self) -> "Placement | None":
        return self.at(self.stages[-1].events.start) if self.stages else None

    def at(self, moment: int) -> "Placement":
        """The placement after its first `moment` events."""
        if moment >= len(self.events):
            return self
        store = self.start.fork()
        for event in self.events[:moment]:
            store.apply(event)
        return replace(self, events=self.events[:moment], store=store, waiting={})
