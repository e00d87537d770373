"""The timeline, with each rehearsal's verdict above its steps."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from podgrid_engine.render.spans import Line, Span, Tone, span, wrapped
from podgrid_engine.simulation.placement import Placement
from podgrid_engine.simulation.state import Stage
from podgrid_engine.simulation.summaries import as_in_the_grid
from podgrid_engine.simulation.timeline import Moment
from podgrid_tui.line_list import LineList


class StepRow(NamedTuple):
    line: Line
    # Its index in the timeline; None on a line of a verdict.
    step: int | None = None


class StepList(LineList[StepRow]):
    _moments: Sequence[Moment] = ()
    _placement: Placement | None = None

    def show(self, moments: Sequence[Moment], placement: Placement) -> None:
        self._moments, self._placement = moments, placement
        rows, upcoming, cursor = [], deque(placement.stages), 0
        for step, moment in enumerate(moments):
            while upcoming and upcoming[0].events.start < moment.index:
                rows += self._verdict(upcoming.popleft())
                cursor = len(rows)
            rows.append(StepRow([Span(f"{step + 1} ", Tone.MUTED), span(moment.text)], step))
        rows += (row for stage in upcoming for row in self._verdict(stage))
        nothing = StepRow([Span(" Nothing happens. Press w to ask what if.", Tone.MUTED)])
        self.set_rows(rows or [nothing], cursor)

    def point_at(self, step: int) -> None:
        if not (self.current and self.current.step == step):
            self.set_rows(
                self.rows, next((n for n, r in enumerate(self.rows) if r.step == step), 0)
            )

    def fit(self) -> None:
        if self._placement:
            self.show(self._moments, self._placement)

    def is_heading(self, row: StepRow) -> bool:
        return row.step is None

    def rows_to_reveal(self, cursor: int) -> range:
        top, most = cursor, self.room.height - 1
        while top and cursor - top < most and self.is_heading(self.rows[top - 1]):
            top -= 1
        return range(top, cursor + 1)

    def render_row(self, row: StepRow, width: int) -> Line:
        # There may be thousands of steps, so their nodes are named only once they are in view.
        if row.step is None:
            return row.line
        return [each._replace(text=self._short(each.text)) for each in row.line]

    def _short(self, text: str) -> str:
        return as_in_the_grid(self._placement, text) if self._placement else text

    def _verdict(self, stage: Stage) -> list[StepRow]:
        title, text = self._short(stage.title), self._short(stage.verdict)
        line = [span(f" {title}. ", Tone.STRONG), span(text)]
        return [StepRow(part) for part in wrapped(line, self.line_width)]
