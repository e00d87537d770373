"""Counts what each outage takes at once, then rehearses it to see what comes back."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.analysis.resilience.outage_result import Outage, OutageResult, outage_results
from podgrid_engine.analysis.resilience.table import Loss, Replacements, Resilience, WorkloadLosses
from podgrid_engine.model.labels import ZONE
from podgrid_engine.model.pod import Pod, active_pods
from podgrid_engine.session import Session
from podgrid_engine.simulation.budgets import budget_status, budgets_over, covered_pods
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.simulation.unknown_nodes import ROOM_IS_UNKNOWN, why_nodes_are_unknown
from podgrid_engine.support.interruption import paced
from podgrid_engine.support.lazy import lazy
from podgrid_engine.support.text import counted

# Work is counted in pods replaced, not in seconds, so that every machine gives the same table.
_MOST_WORK = 20_000
_NODES_TO_A_POD = 25
# Up to here, every node that holds as many replicas as any other is tried.
_MOST_NODES_TO_TRY_ALL = 50


class _LossCounts(Struct, frozen=True):
    """Some pods, counted by the outages that would take them."""

    total: int
    taken: Counter[Outage]

    def left(self, outage: Outage) -> int:
        return self.total - self.taken[outage]


class _Exposure(Struct, frozen=True):
    workload: str
    replicas: int
    per_node: bool
    placed: _LossCounts
    ready: _LossCounts
    # The ready pods of each budget that covers some of its own, and how many that budget needs.
    budgets: Sequence[tuple[_LossCounts, int]]
    is_service: bool
    unknown: str

    def loss(self, outage: Outage, rehearsed: Mapping[str, OutageResult] | None) -> Loss:
        lost, left = self.placed.taken[outage], self.ready.left(outage)
        kept = [loss_counts.left(outage) >= needed for loss_counts, needed in self.budgets]
        unknown = Replacements.UNTRIED if lost and not self.per_node else Replacements.NOT_NEEDED
        return Loss(
            outage.place,
            lost,
            left,
            None if self.per_node or not self.is_service else left * 2 > self.replicas,
            all(kept) if kept else None,
            *(rehearsed or {}).get(self.workload, OutageResult(unknown)),
        )


def resilience(session: Session, only: Collection[str] | None = None) -> Resilience:
    """`only` holds the ids of the workloads to tabulate."""
    assessment = _Assessment(session.placement, only)
    for outage in assessment.plan:
        assessment.rehearse(outage)
    return assessment.table()


def assessments(session: Session, only: Collection[str] | None = None) -> Iterator[Resilience]:
    """Ever fuller tables: the counts alone, one more after each zone, and at last the whole."""
    assessment = _Assessment(session.placement, only)
    for outage in assessment.plan:
        if outage.domain or outage is assessment.first_node:
            yield replace(assessment.table(), notes=["Rehearsing the outages…"])
        assessment.rehearse(outage)
    yield assessment.table()


class _Assessment:
    def __init__(self, placement: Placement, only: Collection[str] | None) -> None:
        self._placement = placement
        by_zone = defaultdict(list)
        for node in placement.nodes:
            by_zone[node.zone].append(node)
        self.zones = {
            zone: Outage(zone, by_zone[zone], (ZONE, zone)) for zone in sorted(by_zone) if zone
        }
        self._nodes = {node.name: Outage(node.name, [node]) for node in placement.nodes}
        ids = [id_ for id_ in placement.workloads if only is None or id_ in only]
        self._budgets = self._budgets_in({placement.workloads[id_].namespace for id_ in ids})
        self._exposures = [each for each in map(self._exposure, paced(ids)) if each.replicas]
        # On a large cluster, the workloads outside the table are not replaced.
        crowded = only is not None and placement.pod_count > _MOST_WORK // 2
        self._replaced = frozenset(ids) if crowded else None
        self._worst_nodes = self._choose_nodes()
        self._rehearsed: dict[Outage, Mapping[str, OutageResult]] = {}

    @lazy
    def plan(self) -> list[Outage]:
        """The zones, and then the nodes, as far as the work allowed goes."""
        if all(each.unknown for each in self._exposures):
            return []
        wanted = (
            outage
            for each in self._exposures
            if not (each.per_node or each.unknown)
            for outage in self._worst_nodes[each.workload]
        )
        losses: Counter[Outage] = Counter()
        for each in self._exposures if self._replaced else ():
            losses.update(each.placed.taken)
        plan, work = [], 0
        for outage in paced((*self.zones.values(), *dict.fromkeys(wanted))):
            residents = (len(self._placement.pods_on(node.name)) for node in outage.nodes)
            pods = losses[outage] if self._replaced else sum(residents)
            cost = pods + len(self._nodes) // _NODES_TO_A_POD
            if work + cost <= _MOST_WORK:
                plan.append(outage)
                work += cost
        return plan

    @lazy
    def first_node(self) -> Outage | None:
        return next((each for each in self.plan if not each.domain), None)

    def rehearse(self, outage: Outage) -> None:
        self._rehearsed[outage] = outage_results(self._placement, outage, self._replaced)

    def table(self) -> Resilience:
        rows = list(map(self._row, paced(self._exposures)))
        notes = []
        if self._placement.cluster.pods_unlisted:
            notes.append(f"Replacements that fit here may stay Pending: {ROOM_IS_UNKNOWN}.")
        if self._replaced:
            notes.append(
                "The cluster is large, so only these workloads were given replacements; "
                "those of the others would compete for the same room."
            )
        if untried := sum(
            any(loss.replacements is Replacements.UNTRIED for loss in row.losses) for row in rows
        ):
            notes.append(
                f"Some replacements of {counted(untried, 'workload')} were not tried, as there "
                "are too many; name a namespace or some workloads to try theirs."
            )
        return Resilience(rows, notes, self._placement.cluster.nodes_assumed)

    def _row(self, exposure: _Exposure) -> WorkloadLosses:
        def losses(outages: Iterable[Outage]) -> list[Loss]:
            return [exposure.loss(each, self._rehearsed.get(each)) for each in outages]

        row = WorkloadLosses(exposure.workload, exposure.replicas, (), None, exposure.is_service)
        if exposure.unknown:
            return replace(row, unknown=exposure.unknown)
        nodes = losses(self._worst_nodes[exposure.workload])
        worst = max(nodes, key=lambda loss: loss.harm, default=None)
        return replace(row, zones=losses(self.zones.values()), node=worst)

    def _choose_nodes(self) -> dict[str, list[Outage]]:
        """The nodes with most of a workload; on a large cluster one of them, shared if possible."""
        chosen: dict[str, list[Outage]] = {}
        shared: set[Outage] = set()
        for each in paced(self._exposures):
            losses = {
                outage: (each.ready.taken[outage], lost)
                for outage, lost in each.placed.taken.items()
                if not outage.domain
            }
            most = max(losses.values(), default=None)
            tied = sorted((one for one in losses if losses[one] == most), key=lambda one: one.place)
            if len(self._nodes) > _MOST_NODES_TO_TRY_ALL:
                tied = ([one for one in tied if one in shared] or tied)[:1]
                shared.update(tied)
            chosen[each.workload] = tied
        return chosen

    def _exposure(self, id_: str) -> _Exposure:
        workload = self._placement.workloads[id_]
        pods = active_pods(self._placement.placed(id_))
        wanted = workload.controller.replicas
        unknown = why_nodes_are_unknown(self._placement, id_)
        if not unknown and pods and self._shares_a_budget_with_strays(pods[0]):
            unknown = "its disruption budget counts pods on nodes that the input lacks"
        return _Exposure(
            id_,
            len(self._placement.pods_of(id_)) if wanted is None else wanted,
            workload.per_node,
            self._loss_counts(pods),
            self._loss_counts([pod for pod in pods if pod.is_healthy]),
            self._budgets.get(id_, ()),
            workload.is_service,
            unknown,
        )

    def _shares_a_budget_with_strays(self, pod: Pod) -> bool:
        budgets = budgets_over(pod, self._placement.cluster) if self._placement.strays else ()
        return any(
            stray.namespace == pod.namespace and each.selector.matches(stray.labels)
            for each in budgets
            if each.selector is not None
            for stray in self._placement.strays
        )

    def _budgets_in(self, namespaces: Iterable[str]) -> dict[str, list[tuple[_LossCounts, int]]]:
        """By the id of each workload that they cover."""
        store, cluster = self._placement.store.fork(), self._placement.cluster
        found = defaultdict(list)
        for namespace in paced(namespaces):
            for budget in cluster.catalog.budgets.get(namespace, ()):
                pods = covered_pods(budget, store, cluster)
                loss_counts = self._loss_counts([pod for pod in pods if pod.is_healthy])
                needed = budget_status(budget, store, cluster).desired
                for id_ in {pod.workload for pod in pods}:
                    found[id_].append((loss_counts, needed))
        return found

    def _loss_counts(self, pods: Sequence[Pod]) -> _LossCounts:
        nodes = [outage for pod in paced(pods, 1000) if (outage := self._nodes.get(pod.node or ""))]
        zones = (self.zones.get(outage.nodes[0].zone) for outage in paced(nodes, 1000))
        return _LossCounts(len(pods), Counter([*nodes, *filter(None, zones)]))
