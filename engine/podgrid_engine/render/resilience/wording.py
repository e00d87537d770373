"""The words of the report, which its text and its Markdown share."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from podgrid_engine.analysis.resilience.table import Loss, Replacements, WorkloadLosses
from podgrid_engine.analysis.verdicts import VerdictLevel
from podgrid_engine.render.resilience.report import ResilienceReport
from podgrid_engine.render.spans import Span, Tone, span
from podgrid_engine.render.verdicts import FOLDED_AS
from podgrid_engine.support.text import any_of, counted, listed

_NOTHING = Span("–", Tone.FAINT)


class LossLine(NamedTuple):
    """One line: an outage, or several that do the same."""

    place: Span
    left: Span
    budget: Span
    replacements: Span
    reason: Span


HEADINGS = ("Loss of", "Left", "Budget", "Lost pods")


def entries(report: ResilienceReport, row: WorkloadLosses) -> Iterator[LossLine]:
    """The worst zones first, and the node last."""
    if row.unknown:
        mark, unknown = Span("?", Tone.WARNING), Span("unknown", Tone.WARNING)
        yield LossLine(span("any"), mark, mark, unknown, span(row.unknown, Tone.MUTED))
    alike: dict[Loss, list[Loss]] = defaultdict(list)
    for loss in row.zones:
        # The obstacle to a Pending pod is told for the first zone alone.
        alike[replace(loss, place="", reason="")].append(loss)
    for group in sorted(alike.values(), key=lambda group: group[0].harm, reverse=True):
        everywhere = len(group) == len(row.zones) > 1
        names = any_of([loss.place for loss in group]) if report.in_full else group[0].place
        if group[0].lost or group[0].short:
            yield _entry(report, row, group[0], "any zone" if everywhere else names, len(group) > 1)
    if row.node:
        yield _entry(report, row, row.node, f"node {report.name(row.node.place)}", several=False)


def worst_entry(report: ResilienceReport, row: WorkloadLosses) -> LossLine:
    """The loss whose line has the gravest news; of equals, the one that leaves the fewest."""

    def gravity(entry: LossLine) -> tuple[int, int]:
        tones = [cell.tone for cell in entry]
        return tones.count(Tone.BAD), tones.count(Tone.WARNING)

    none = LossLine(_NOTHING, Span(f"0/{row.replicas:,}", Tone.BAD), _NOTHING, _NOTHING, Span(""))
    return max(entries(report, row), key=gravity, default=none)


def folded_title(report: ResilienceReport, level: VerdictLevel | None) -> str:
    """What the workloads that share a folded line have in common."""
    number = len(report.folded[level])
    if level is None:
        return f"{number:,} without a verdict, such as DaemonSets and Jobs"
    judged = (report.verdicts.get(row.workload) for row in report.listed)
    more = " more" * any(each and each.level is level for each in judged)
    return f"{number:,}{more} {FOLDED_AS[level]}"


def summary(report: ResilienceReport) -> str:
    table = report.table
    if not table.rows:
        return "No workload has replicas."
    known = [row for row in table.rows if not row.unknown]
    if not known:
        return f"Unknown for {counted(len(table.rows), 'workload')}: {table.rows[0].unknown}."

    def number(harmed: Callable[[WorkloadLosses, Loss], bool]) -> int:
        return sum(any(harmed(row, loss) for loss in row.losses) for row in known if row.is_service)

    harms = {
        "can lose every replica": number(lambda _, loss: loss.is_total),
        "can lose quorum": number(report.loses_quorum),
        "can fall below budget": number(
            lambda _, loss: loss.budget_kept is False and loss.lost > 0
        ),
        "would not get every pod back": number(lambda _, loss: loss.short > 0),
        "would be down anyway": sum(row.is_service and row.node is None for row in known),
        "cannot be judged": len(table.rows) - len(known),
    }
    outage = "one zone or node" if known[0].zones else "one node (none has a zone)"
    costs = listed((f"{count:,} {harm}" for harm, count in harms.items() if count), len(harms))
    opening = f"{counted(len(table.rows), 'workload')} against the loss of {outage}"
    opening += ", on assumed nodes" * table.nodes_assumed
    return f"{opening}: {costs or 'none goes down, loses quorum or falls below budget'}."


def _entry(
    report: ResilienceReport, row: WorkloadLosses, loss: Loss, place: str, several: bool
) -> LossLine:
    reason = loss.reason
    if several and loss.replacements is Replacements.PENDING:
        reason = f"without {loss.place}: {reason}"
    no_quorum = report.loses_quorum(row, loss) and not loss.is_total
    return LossLine(
        span(place),
        span(
            f"{loss.left:,}/{row.replicas:,}{', no quorum' * no_quorum}",
            Tone.BAD if no_quorum or (loss.is_total and row.is_service) else Tone.PLAIN,
        ),
        {None: _NOTHING, True: Span("kept", Tone.GOOD), False: Span("broken", Tone.WARNING)}[
            loss.budget_kept
        ],
        _replacements(loss),
        span(reason, Tone.MUTED),
    )


def _replacements(loss: Loss) -> Span:
    return {
        Replacements.NOT_NEEDED: _NOTHING,
        Replacements.FIT: Span("replaced", Tone.GOOD),
        Replacements.UNTRIED: Span("not tried", Tone.MUTED),
        Replacements.NEVER: Span(f"{loss.short:,} not replaced", Tone.WARNING),
        Replacements.PENDING: Span(f"{loss.short:,} Pending", Tone.BAD),
    }[loss.replacements]
