"""Why the selected pod has its node, or what the selected node holds."""

from collections.abc import Callable

from podgrid.engine.explain.explanation import Explanation
from podgrid.engine.explain.levels import explain_levels, report_levels
from podgrid.engine.grid.node_report import node_report
from podgrid.engine.grid.selection import Selection
from podgrid.engine.grid.summary import without_a_pod
from podgrid.engine.model.pod import Pod
from podgrid.engine.placement.placement import Placement
from podgrid.engine.spans import Line
from podgrid.tui.jobs import Jobs
from podgrid.tui.text_panel import TextPanel


class WhyPanel(TextPanel):
    def __init__(self, jobs: Jobs, shaded: Callable[[], None]) -> None:
        """`shaded` is called when `shading` has changed."""
        super().__init__()
        self._jobs, self._shaded = jobs, shaded
        # For the overlay.
        self.shading: Explanation | None = None
        self._explained: tuple[Placement, Pod] | None = None

    def explain(self, placement: Placement, selection: Selection) -> None:
        pod, node, overlay = selection.pod, selection.node, selection.overlay
        if node:
            self.show(node_report(placement, node, self.shading if overlay else None))
        if pod is None or (node and not overlay):
            self._jobs.cancel("why")
            if not node:
                self.show(without_a_pod(placement, selection.workload))
            self._shade(None)
            return
        if node and self.shading and self._explained == (placement, pod):
            self._jobs.cancel("why")
            return
        width = max(self.line_width, self.app.size.width // 2 - 4)

        def work() -> tuple[list[Line], Explanation | None]:
            levels = explain_levels(placement, pod)
            return report_levels(levels, width), levels.whole if overlay else None

        def done(result: tuple[list[Line], Explanation | None]) -> None:
            self._explained, (lines, shading) = (placement, pod), result
            self.show(node_report(placement, node, shading) if node else lines)
            self._shade(shading)

        self._jobs.run_after_frame("why", work, done)

    def _shade(self, shading: Explanation | None) -> None:
        if shading is not self.shading:
            self.shading = shading
            self._shaded()
