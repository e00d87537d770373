"""The stripes across the grid's columns: one for each node group, under a line about it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from msgspec import Struct

from podgrid_engine.cluster.node_grouping import Grouping, GroupOfNodes
from podgrid_engine.render.grid.cells import Style
from podgrid_engine.render.spans import Span, Tone, fitted, span, width_of
from podgrid_engine.scheduler.nodes import Mask, Positions
from podgrid_engine.support.text import listed


class Section(Struct, frozen=True, eq=False):
    # The line above it describes these. With none, it has no such line.
    groups: Sequence[GroupOfNodes]
    # Its nodes, by the index of their column.
    shown: Mapping[int, Positions]
    style: Style
    # Whether it holds the selected workload's nodes, which were taken out of their groups.
    is_lifted: bool = False

    @property
    def line_height(self) -> int:
        return int(bool(self.groups))

    @property
    def height(self) -> int:
        return self.line_height + max(map(self.style.height, self.shown.values()), default=1)

    def line(self, width: int) -> list[Span]:
        if self.is_lifted:
            names = listed(each.name or each.facts[0] for each in self.groups)
            return _ruled([Span("its nodes", Tone.KIND), span(f" in {names}", Tone.MUTED)], width)
        [group] = self.groups
        name, *facts = [group.name, *group.facts] if group.name else group.facts
        spans = [span(name, Tone.KIND), span(f" {' · '.join(facts)}" * bool(facts), Tone.MUTED)]
        if group.taints:
            taints = ", ".join(map(str, group.taints))
            if width_of(spans) + len(taints) + 3 > width:
                taints = ", ".join(str(each).rpartition(":")[0] for each in group.taints)
            spans += [Span(" ! ", Tone.WARNING), span(taints, Tone.MUTED)]
        return _ruled(spans, width)


def by_group(grouping: Grouping, shown: Mapping[int, Positions], style: Style) -> Iterator[Section]:
    """`shown` has the nodes of some columns. Their order is kept within each group."""
    parts: dict[int, dict[int, Positions]] = defaultdict(dict)
    for index, positions in shown.items():
        ordered = positions[np.argsort(grouping.codes[positions], kind="stable")]
        codes = grouping.codes[ordered]
        starts = [0, *(np.flatnonzero(codes[1:] != codes[:-1]) + 1).tolist()] if len(codes) else []
        for start, end in zip(starts, [*starts[1:], None], strict=False):
            parts[int(codes[start])][index] = ordered[start:end]
    for code in sorted(parts):
        yield Section(() if grouping.says_nothing else [grouping.groups[code]], parts[code], style)


def lifted(
    grouping: Grouping, shown: Mapping[int, Positions], own: Mask, style: Style
) -> Section | None:
    """The section of the selected workload's nodes, if these columns have any."""
    parts = {index: part for index, each in shown.items() if len(part := each[own[each]])}
    if not parts:
        return None
    # `np.unique` would import NumPy's masked arrays, which takes as long as a frame.
    counts = np.bincount(grouping.codes[np.concatenate(list(parts.values()))])
    codes = np.flatnonzero(counts).tolist()
    groups = [] if grouping.says_nothing else [grouping.groups[code] for code in codes]
    return Section(groups, parts, style, is_lifted=True)


def _ruled(spans: list[Span], width: int) -> list[Span]:
    rest = width - width_of(spans) - 1
    return fitted([*spans, Span(" " + "─" * rest, Tone.FAINT)] if rest > 0 else spans, width)
