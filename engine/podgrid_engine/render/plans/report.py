"""The form that all plans share: the answer, its details, the notes, and the commands."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import compress
from typing import NamedTuple

from msgspec.structs import replace

from podgrid_engine.cluster.short_names import with_short_names
from podgrid_engine.model.inventory import Inventory
from podgrid_engine.model.paths import Json
from podgrid_engine.planning.plan import Plan
from podgrid_engine.render.markdown import code_block, prose, table_row
from podgrid_engine.render.spans import Line, Span, Tone, paragraphs, span, wrapped
from podgrid_engine.scheduler.nodes import NodeTable
from podgrid_engine.support.text import aligned, listed, printable
from podgrid_engine.workloads.operators.unmodelled import unchecked_in

_CUT_SHORT = "The search was cut short. This is the best plan that it found; there may be a better."
_HOW_TO_RUN = "To carry it out, run these in order, and stop if one fails"


class PlanSection(NamedTuple):
    """Some details of a plan, as plain text. A section without rows is left out."""

    title: str
    # With columns, these are the rows of a table. Without, each has one cell and is a list item.
    rows: Sequence[Sequence[str]]
    columns: Sequence[str] = ()


class PlanReport(NamedTuple):
    """What the module for one kind of plan makes of it. Every format is derived from this."""

    plan: Plan
    sections: Sequence[PlanSection]
    # The fields of the JSON that only this kind of plan has.
    fields: Json


def shortened(report: PlanReport, nodes: NodeTable) -> PlanReport:
    """With each node called what the grid calls it. The commands keep the full names."""
    short = partial(with_short_names, nodes)
    sections = [
        each._replace(rows=[list(map(short, row)) for row in each.rows]) for each in report.sections
    ]
    plan = replace(report.plan, notes=list(map(short, report.plan.notes)))
    return report._replace(plan=plan, sections=sections)


def with_unchecked(report: PlanReport, inventory: Inventory) -> PlanReport:
    """An answer such as "no workload goes down" must say what it did not look at."""
    names = [each.what for each in unchecked_in(inventory)]
    if not names:
        return report
    outcome = f"{report.plan.outcome} This leaves out what is unchecked: {listed(names)}."
    return report._replace(plan=replace(report.plan, outcome=outcome))


def plan_lines(report: PlanReport, width: int) -> list[Line]:
    """For the terminal and the explorer. A command is never wrapped, so that it can be pasted."""
    plan = report.plan
    tone = Tone.WARNING if plan.has_problem else Tone.GOOD
    commands = [[span(line)] for each in plan.commands for line in each.split("\n")]
    return paragraphs(
        [
            list(wrapped([span(plan.outcome, tone)], width)),
            *(list(_section_lines(each, width)) for each in _sections(report)),
            commands and [[Span(f"{_HOW_TO_RUN}:", Tone.STRONG)], *commands],
        ]
    )


def plan_markdown(report: PlanReport, assumptions: Sequence[str]) -> str:
    plan = report.plan
    parts = [f"### {'⚠️' if plan.has_problem else '✅'} podgrid: {prose(plan.outcome)}"]
    assumed = PlanSection("Assumptions", [[each] for each in assumptions])
    for title, rows, columns in _sections(report, assumed):
        if columns:
            header = [table_row(columns), "|---" * len(columns) + "|"]
            lines = [*header, *(table_row(map(prose, row)) for row in rows)]
        else:
            lines = [f"- {prose(row[0])}" for row in rows]
        parts += [f"**{prose(title)}**", "\n".join(lines)]
    if plan.commands:
        parts += [f"**{_HOW_TO_RUN}**", code_block(map(printable, plan.commands), "sh")]
    return "\n\n".join(parts) + "\n"


def plan_json(report: PlanReport, assumptions: Sequence[str]) -> Json:
    plan = report.plan
    return {
        "summary": plan.outcome,
        **report.fields,
        "commands": list(plan.commands),
        "notes": list(plan.notes),
        "cut_short": plan.cut_short,
        "assumptions": list(assumptions),
    }


def _sections(report: PlanReport, *more: PlanSection) -> list[PlanSection]:
    notes = [*report.plan.notes, *[_CUT_SHORT] * report.plan.cut_short]
    sections = (*report.sections, PlanSection("Notes", [[each] for each in notes]), *more)
    return [_without_empty_columns(each) for each in sections if each.rows]


def _without_empty_columns(section: PlanSection) -> PlanSection:
    """Such as the prices, when none is known."""
    if not section.columns:
        return section
    filled = list(map(any, zip(*section.rows, strict=True)))
    rows = [list(compress(row, filled)) for row in section.rows]
    return section._replace(rows=rows, columns=list(compress(section.columns, filled)))


def _section_lines(section: PlanSection, width: int) -> Iterator[Line]:
    yield [span(section.title, Tone.STRONG)]
    if section.columns:
        header, *rows = aligned([section.columns, *section.rows])
        yield [span(f"  {header}", Tone.MUTED)]
        yield from ([span(f"  {row}")] for row in rows)
    else:
        for row in section.rows:
            yield from wrapped([span(f"  {row[0]}")], width, "    ")
