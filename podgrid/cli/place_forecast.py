"""What `--runs` adds to a placement, for the text and the JSON alike."""

from itertools import islice

from podgrid_engine.analysis.odds import ZoneLayout, filling, odds, odds_by_order, stands_still
from podgrid_engine.analysis.worst_case import WorstCase, worst_case
from podgrid_engine.session import Session
from podgrid_engine.simulation.unknown_nodes import why_nodes_are_unknown
from podgrid_engine.support.interruption import Progress, quiet


class Forecast:
    def __init__(self, session: Session, runs: int, progress: Progress = quiet) -> None:
        # They bring in the checks and the editor, which would slow every start.
        from podgrid_engine.findings.context import CheckContext
        from podgrid_engine.findings.evidence.unguaranteed import affordable

        self.runs, self._session = runs, session
        for number, tally in enumerate(islice(filling(session), runs), 1):
            progress(f"Run {number:,} of {runs:,}")
            self._odds = tally
        self._by_order = odds_by_order(session, runs)
        progress("Placing running workloads anew")
        with CheckContext(session) as context:
            lucky = [each.id for each in affordable(context)[0]]
        # No run moves a running pod, so the workloads that `check` creates anew are here too.
        self._anew = {
            id_: odds(session, runs, anew=id_)
            for id_ in lucky
            if stands_still(session.placement, id_)
        }
        self._anew_by_order = {id_: odds_by_order(session, runs, anew=id_) for id_ in self._anew}

    def layouts(self, workload: str, *, by_order: bool = False) -> list[ZoneLayout]:
        """There are none where the nodes are unknown."""
        unknown = why_nodes_are_unknown(self._session.placement, workload)
        return [] if unknown else (self._by_order if by_order else self._odds).of(workload)

    def layouts_anew(self, workload: str, *, by_order: bool = False) -> list[ZoneLayout]:
        """Only for a running workload whose spread is left to luck."""
        tallies = self._anew_by_order if by_order else self._anew
        return tallies[workload].of(workload) if workload in tallies else []

    def worst_case(self, workload: str, key: str) -> WorstCase:
        tallies = [self._odds, self._by_order]
        tallies += (
            each[workload] for each in (self._anew, self._anew_by_order) if workload in each
        )
        seen = max(each.most(workload, key) for each in tallies)
        return worst_case(self._session, workload, key, seen)
