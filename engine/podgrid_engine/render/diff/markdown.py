"""A comparison as a comment on a pull request."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from podgrid_engine.planning.diff.outcome import (
    ChangedFinding,
    ChangeKind,
    Excuse,
    NotJudged,
    Regression,
    RevisionComparison,
    WorkloadChange,
)
from podgrid_engine.render.diff import wording
from podgrid_engine.render.markdown import code, code_block, flat, prose, table_row
from podgrid_engine.support.text import counted

# GitHub takes 65,536 characters. This is in bytes, and leaves room for a marker and a link.
LARGEST = 60_000
_MOST_ENTRIES, _MOST_PICTURES = 100, 10
_TABLE = "| Workload | App | Change | Replicas | Zones | Verdict | Rollout |\n" + "|---" * 7 + "|"

_Item = TypeVar("_Item")


def comparison_markdown(result: RevisionComparison) -> str:
    against = f"{code(result.base)} ({result.commit[:7]})"
    if wording.is_quiet(result):
        return f"✅ **podgrid:** no change to placement since {against}.\n"
    most = _MOST_ENTRIES
    while True:
        text = "\n\n".join(filter(None, _sections(result, against, most))) + "\n"
        if len(text.encode()) <= LARGEST or not most:
            return text
        most //= 2


def _sections(result: RevisionComparison, against: str, most: int) -> Iterator[str]:
    sign = "❌" if result.regressions else "⚠️" if wording.has_doubts(result) else "✅"
    yield f"### {sign} podgrid: {prose(wording.tally(result))}"
    changes = {(each.app, each.id): each for each in result.workloads}
    for number, each in enumerate(result.regressions[:most]):
        # A workload's picture goes with the first of its regressions.
        change = changes.pop((each.app, each.workload or ""), None)
        yield from _regression(each, change if number < _MOST_PICTURES else None)
    yield _more(result.regressions, most)
    if any(each.workload for each in result.regressions):
        yield (
            "If a regression is meant, name its rule in the workload's "
            "`podgrid.io/ignore` annotation."
        )
    removed = [each for each in result.workloads if each.change is ChangeKind.REMOVED]
    yield _titled("**Removed**", _list(removed, most, _removal))
    yield _titled("**Worse, but excused**", _list(result.excused, most, _excuse))
    yield _titled("**Not judged**", _list(result.unchecked, most, _unchecked))
    if rows := _lines(wording.in_order(result), most, _row):
        table = f"{_TABLE}\n{rows}\n\n{_more(result.workloads, most)}".rstrip()
        yield _folded(counted(len(result.workloads), "workload"), table)
    for items, noun in (
        (result.new_findings, "new finding"),
        (result.fixed_findings, "fixed finding"),
    ):
        yield _folded(counted(len(items), noun), _list(items, most, _finding))
    accepted = _list(result.accepted, most, lambda e: f"{_subject(e)}: {prose(e.message)}")
    yield _folded(counted(len(result.accepted), "accepted regression"), accepted)
    assumptions = _list(result.assumptions, most, prose)
    yield _folded(counted(len(result.assumptions), "assumption"), assumptions)
    yield f"Compared with {against}; {wording.scope(result)}."


def _regression(regression: Regression, change: WorkloadChange | None) -> Iterator[str]:
    where = [code(wording.place(regression.written))] * bool(regression.written)
    yield " · ".join([f"#### {_subject(regression)}", *where, code(regression.rule)])
    # Where it can get stuck, the message has told of the rollout already.
    is_told = not change or not change.rollout or change.can_get_stuck
    course = wording.course(change) if change and not is_told else ""
    yield prose(regression.message + f" Its rollout {course}." * bool(course))
    if change and (rows := wording.picture(change)):
        yield code_block(map(flat, rows), "text")
    if regression.fix:
        yield f"**Fix:** {prose(regression.fix)}"


def _subject(regression: Regression) -> str:
    app = code(regression.app)
    return f"{code(wording.short_id(regression.workload))} in {app}" if regression.workload else app


def _removal(change: WorkloadChange) -> str:
    pods = counted(change.before.placed if change.before else 0, "pod")
    return f"{code(wording.short_id(change.id))} in {code(change.app)}, with {pods}"


def _excuse(each: Excuse) -> str:
    subject = code(wording.short_id(each.workload or each.app))
    return f"{subject}: {prose(each.message)} {prose(each.why)}"


def _unchecked(each: NotJudged) -> str:
    where = f" at {code(wording.place(each.written))}" * bool(each.written)
    return f"{code(each.what)}{where}: {prose(each.why)}"


def _finding(each: ChangedFinding) -> str:
    subject = code(wording.short_id(each.workload or each.app))
    return f"{subject}, {each.severity} {code(each.rule)}: {prose(each.message)}"


def _row(change: WorkloadChange) -> str:
    cells = (
        code(wording.short_id(change.id)),
        code(change.app),
        change.change,
        wording.replicas(change),
        wording.zones(change),
        wording.verdicts(change),
        prose(wording.course(change)),
    )
    return table_row(cells)


def _lines(items: Sequence[_Item], most: int, line: Callable[[_Item], str]) -> str:
    return "\n".join(map(line, items[:most]))


def _list(items: Sequence[_Item], most: int, line: Callable[[_Item], str]) -> str:
    return f"{_lines(items, most, lambda each: f'- {line(each)}')}\n\n{_more(items, most)}".strip()


def _more(items: Sequence[object], shown: int) -> str:
    left = len(items) - shown
    return f"… and {left:,} more, which `podgrid diff -o json` lists." if left > 0 else ""


def _titled(title: str, body: str) -> str:
    return body and f"{title}\n\n{body}"


def _folded(summary: str, body: str) -> str:
    return body and f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"
