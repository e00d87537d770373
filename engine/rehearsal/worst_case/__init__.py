"""The worst layout that a workload's hard rules allow, whatever the scores say."""

from podgrid.engine.rehearsal.worst_case.result import (
    WorstCase,
    in_one,
    worst_case,
    worst_placement,
)

__all__ = ["WorstCase", "in_one", "worst_case", "worst_placement"]
