"""The table joined with the verdicts: what to list, in which order, and what to fold."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct

from podgrid_engine.analysis.resilience.table import Loss, Replacements, Resilience, WorkloadLosses
from podgrid_engine.analysis.verdicts import Verdict, VerdictLevel, verdict
from podgrid_engine.cluster.short_names import node_names
from podgrid_engine.render.verdicts import FOLDED_AS, workload_names, worst_first
from podgrid_engine.session import Session
from podgrid_engine.support.interruption import paced
from podgrid_engine.support.lazy import lazy
from podgrid_engine.workloads.quorum import keeps_quorum

# Folding so few workloads would save little.
_FEW = 4


class ResilienceReport(Struct, frozen=True, dict=True):
    table: Resilience
    verdicts: Mapping[str, Verdict] = {}
    # The ids of the workloads that stop without a majority. To others, a majority means nothing.
    quorums: Collection[str] = ()
    # Shorter names, by workload id and by node name.
    names: Mapping[str, str] = {}
    # Whether every workload is listed with every loss, or only those at risk with their worst.
    in_full: bool = True

    def name(self, full: str) -> str:
        return self.names.get(full, full)

    def loses_quorum(self, row: WorkloadLosses, loss: Loss) -> bool:
        return row.workload in self.quorums and loss.lost > 0 and loss.majority_kept is False

    @lazy
    def listed(self) -> Sequence[WorkloadLosses]:
        return [row for row in self._ordered if self.in_full or self._is_at_risk(row)]

    @lazy
    def folded(self) -> Mapping[VerdictLevel | None, Sequence[str]]:
        """The names of the other workloads, by level. DaemonSets and Jobs have none."""
        shown, groups = {row.workload for row in self.listed}, defaultdict(list)
        for row in self._ordered:
            if row.workload not in shown:
                found = self.verdicts.get(row.workload)
                groups[found.level if found else None].append(self.name(row.workload))
        return groups

    @lazy
    def _ordered(self) -> Sequence[WorkloadLosses]:
        rows = {row.workload: row for row in sorted(self.table.rows, key=_share_left)}
        return [rows[id_] for id_ in worst_first(rows, self.verdicts)]

    def _is_at_risk(self, row: WorkloadLosses) -> bool:
        found = self.verdicts.get(row.workload)
        if found is None:
            return False
        # Every StatefulSet waits for its lost pods, so that alone does not keep one from the fold.
        return found.level not in FOLDED_AS or any(
            loss.replacements is Replacements.PENDING
            or (loss.lost and loss.budget_kept is False)
            or self.loses_quorum(row, loss)
            for loss in row.losses
        )


def report_of(table: Resilience, session: Session, in_full: bool = False) -> ResilienceReport:
    """It judges each workload of the table, which may be slow."""
    placement, ids = session.placement, [row.workload for row in table.rows]
    nodes = zip(placement.nodes.names, node_names(placement.nodes).short, strict=True)
    return ResilienceReport(
        table,
        {id_: found for id_ in paced(ids) if (found := verdict(session, id_))},
        {id_ for id_ in ids if keeps_quorum(placement.workloads[id_])},
        dict(nodes) | workload_names(placement.workloads),
        in_full or len(ids) <= _FEW,
    )


def _share_left(row: WorkloadLosses) -> float:
    return min((loss.left for loss in row.losses), default=0) / max(row.replicas, 1)
