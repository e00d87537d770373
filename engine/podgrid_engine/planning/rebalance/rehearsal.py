"""Plays evictions on copies of a placement, and says what harm they do."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from podgrid_engine.cluster.pod_store import Event, EventType
from podgrid_engine.model.pod import Pod
from podgrid_engine.scheduler.nodes import NodeTable
from podgrid_engine.simulation.budgets import budget_status, budgets_over, eviction_objection
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.simulation.simulation import Simulation, resume
from podgrid_engine.simulation.summaries import obstacle
from podgrid_engine.support.interruption import checkpoint
from podgrid_engine.whatif.taints import cordoned, current

# What one eviction costs beside the nodes that the scheduler judges, in nodes.
_OVERHEAD = 400


class PlannedEviction(NamedTuple):
    pod: Pod
    # The nodes that are cordoned until its replacement is ready.
    cordons: frozenset[str] = frozenset()


class EvictionOutcome(NamedTuple):
    placement: Placement
    # A clause on what went wrong, if anything did.
    harm: str = ""


class EvictionPlayer:
    """It does what the what-ifs `Evict` and `CordonNodes` do, without their wording.

    Effort is counted in work and not in seconds, so that every machine gives the same plan.
    """

    def __init__(self, effort: int) -> None:
        self._effort = effort
        # All runs share a table of cordoned nodes, and so what the scheduler has cached on it.
        self._tables: dict[tuple[NodeTable, frozenset[str], frozenset[str]], NodeTable] = {}

    def affordable(self, placement: Placement) -> int:
        """How many more evictions it may play."""
        return max(0, self._effort) // (_OVERHEAD + len(placement.nodes))

    def spend(self, placement: Placement, evictions: int = 1) -> None:
        checkpoint()
        self._effort -= evictions * (_OVERHEAD + len(placement.nodes))

    def forget_tables(self) -> None:
        self._tables.clear()

    def play(self, start: Placement, evictions: Iterable[PlannedEviction]) -> EvictionOutcome:
        """Each eviction waits for the last one's replacement. It stops at the first harm."""
        simulation, closed, harm = resume(start), frozenset[str](), ""
        stuck = _stuck_pods(simulation)
        for planned, cordons in evictions:
            self.spend(start)
            self._cordon(simulation, closed, cordons)
            closed, first = cordons, len(simulation.state.events)
            if (pod := current(simulation, planned)) is None:
                harm = f"{planned.name} is gone before its turn"
            elif not (harm := budget_objection(pod, simulation)):
                simulation.remove(pod, EventType.EVICTED, "on request")
                simulation.settle()
                harm = _harm(simulation, pod, first, stuck)
            if harm:
                break
        self._cordon(simulation, closed, frozenset())
        return EvictionOutcome(simulation.result(), harm)

    def _cordon(self, simulation: Simulation, old: frozenset[str], new: frozenset[str]) -> None:
        """No event is recorded, which spares the DaemonSets a look at every node."""
        if old == new:
            return
        key = (nodes := simulation.store.state.nodes, old, new)
        if key not in self._tables:
            changed = old ^ new
            self._tables[key] = NodeTable(
                cordoned(node, node.name in new) if node.name in changed else node for node in nodes
            )
        simulation.store.apply(Event(EventType.NODES, nodes=self._tables[key]))


def budget_objection(pod: Pod, where: Simulation | Placement) -> str:
    """Why the eviction API would refuse, if it would."""
    store, cluster = where.store, where.cluster
    if objection := eviction_objection(pod, store, cluster):
        return objection.reason
    # In a drain, an operator moves its primary out of the way. For an eviction it does not.
    for budget in budgets_over(pod, cluster) if pod.is_healthy else ():
        if not budget_status(budget, store, cluster).allowed:
            return f"the disruption budget {budget.document.key.name} allows no eviction"
    return ""


def _stuck_pods(simulation: Simulation) -> list[Pod]:
    return [*simulation.store.pending.values(), *simulation.state.unstarted_in(simulation.store)]


def _harm(simulation: Simulation, evicted: Pod, first: int, stuck_before: list[Pod]) -> str:
    events = [(each.what, each.pod) for each in simulation.state.events[first:] if each.pod]
    for what, pod in events:
        if what is EventType.EVICTED and pod.key != evicted.key:
            return f"{pod.key} would be preempted"
    stuck = _stuck_pods(simulation)
    more = Counter(pod.workload for pod in stuck) - Counter(pod.workload for pod in stuck_before)
    for pod in stuck:
        if pod.workload in more:
            who = "its replacement" if pod.workload == evicted.workload else pod.key
            if pod.node:
                return f"{who} could not start ({pod.message})"
            return f"{who} would stay Pending ({obstacle(pod)})"
    if not any(
        what is EventType.CREATED and pod.workload == evicted.workload for what, pod in events
    ):
        refused = simulation.state.reconciler.refused.get(evicted.workload)
        return "no replacement would be created" + f" ({refused})" * bool(refused)
    return ""
