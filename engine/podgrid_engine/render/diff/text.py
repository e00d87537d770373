"""A comparison for the terminal. It is short enough for a screen, and says what it leaves out."""

from collections.abc import Iterator, Sequence

from podgrid_engine.planning.diff.outcome import ChangeKind, Regression, RevisionComparison
from podgrid_engine.render.diff import wording
from podgrid_engine.render.spans import Line, Span, Tone, clipped, paragraphs, span, wrapped
from podgrid_engine.support.text import aligned, counted, listed

_MOST_REGRESSIONS, _MOST_ROWS, _MOST_OTHERS = 5, 10, 3
_COLUMNS = ["", "", "replicas", "zones", "verdict", "rollout"]


def comparison_text(result: RevisionComparison, width: int) -> list[Line]:
    against = f"{result.base} ({result.commit[:7]})"
    if wording.is_quiet(result):
        line = [span(f"No change to placement since {against}: {wording.scope(result)}.")]
        return list(wrapped(line, width))
    has_doubts = wording.has_doubts(result)
    tone = Tone.BAD if result.regressions else Tone.WARNING if has_doubts else Tone.GOOD
    last = [span(wording.tally(result), tone), span(f" · against {against}", Tone.MUTED)]
    regressions = [*_regressions(result), *_more(result.regressions, _MOST_REGRESSIONS)]
    return paragraphs(
        [
            [row for line in regressions for row in wrapped(line, width, "    ")],
            list(_table(result, width)),
            [row for line in _others(result) for row in wrapped(line, width)],
            list(wrapped(last, width)),
        ]
    )


def _regressions(result: RevisionComparison) -> Iterator[Line]:
    for each in result.regressions[:_MOST_REGRESSIONS]:
        where = "  ".join(
            filter(None, (_app(result, each), wording.place(each.written), each.rule))
        )
        yield [span(f"✗ {_subject(each)}", Tone.BAD), span(f"  {where}", Tone.MUTED)]
        yield [span(f"  {each.message}")]
        if each.fix:
            yield [Span("  Fix: ", Tone.GOOD), span(each.fix)]


def _subject(regression: Regression) -> str:
    return wording.short_id(regression.workload) if regression.workload else regression.app


def _app(result: RevisionComparison, regression: Regression) -> str:
    return f"in {regression.app}" if regression.workload and result.total_apps > 1 else ""


def _table(result: RevisionComparison, width: int) -> Iterator[Line]:
    changes = wording.in_order(result)
    if not (shown := changes[:_MOST_ROWS]):
        return
    cells = (wording.replicas, wording.zones, wording.verdicts)
    rows = [[e.change, wording.short_id(e.id), *(cell(e) for cell in cells)] for e in shown]
    header, *texts = aligned([_COLUMNS[:-1], *rows])
    courses = [wording.course(each) for each in shown]
    start = max(map(len, (header, *texts))) + 2
    fits = start + max(map(len, courses)) <= width
    title = header.ljust(start) + _COLUMNS[-1] * (fits and any(courses))
    yield clipped([Span(title.rstrip(), Tone.MUTED)], width)
    for app in dict.fromkeys(each.app for each in shown):
        if result.total_apps > 1 or len(result.apps) > 1:
            yield clipped([span(app, Tone.STRONG)], width)
        for change, text, course in zip(shown, texts, courses, strict=True):
            if change.app == app:
                yield from wrapped([span(text.ljust(start) + course if fits else text)], width)
                if course and not fits:
                    lead = "rollout " * bool(change.rollout)
                    yield from wrapped([span(f"  {lead}{course}", Tone.MUTED)], width)
    yield from _more(changes, _MOST_ROWS)
    hidden = [each for each in changes[_MOST_ROWS:] if each.change is ChangeKind.REMOVED]
    if hidden:
        names = listed(wording.short_id(each.id) for each in hidden)
        yield from wrapped([span(f"Also removed: {names}.")], width)


def _others(result: RevisionComparison) -> Iterator[Line]:
    for accepted in result.accepted[:_MOST_OTHERS]:
        yield [Span("Accepted: ", Tone.MUTED), span(f"{_subject(accepted)}: {accepted.message}")]
    yield from _more(result.accepted, _MOST_OTHERS)
    for excuse in result.excused[:_MOST_OTHERS]:
        subject = wording.short_id(excuse.workload or excuse.app)
        yield [Span("Excused: ", Tone.WARNING), span(f"{subject}: {excuse.message} {excuse.why}")]
    yield from _more(result.excused, _MOST_OTHERS)
    for label, findings in (("new", result.new_findings), ("fixed", result.fixed_findings)):
        if findings:
            names = (f"{e.rule} in {wording.short_id(e.workload or e.app)}" for e in findings)
            lead = f"{counted(len(findings), f'{label} finding')}: "
            yield [Span(lead, Tone.MUTED), span(f"{listed(dict.fromkeys(names))}.")]
    for each in result.unchecked[:_MOST_OTHERS]:
        where = f" ({wording.place(each.written)})" * bool(each.written)
        yield [Span("Unchecked: ", Tone.WARNING), span(f"{each.what}{where}. {each.why}")]
    yield from _more(result.unchecked, _MOST_OTHERS)


def _more(items: Sequence[object], shown: int) -> Iterator[Line]:
    if len(items) > shown:
        yield [Span(f"… and {len(items) - shown:,} more; -o json lists them all.", Tone.MUTED)]
