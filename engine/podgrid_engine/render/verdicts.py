"""How verdicts look, so that every report gives them the same signs, order and counts."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from podgrid_engine.analysis.verdicts import Verdict, VerdictLevel
from podgrid_engine.model.workload import Workload
from podgrid_engine.render.spans import Line, Span, Tone, span, width_of
from podgrid_engine.support.text import listed

_MOST_NAMED = 8
_MARKS = {
    VerdictLevel.STUCK: Span("✗", Tone.BAD),
    VerdictLevel.UNKNOWN: Span("?", Tone.WARNING),
    VerdictLevel.EXPOSED: Span("▲", Tone.WARNING),
    VerdictLevel.SINGLE: Span("○", Tone.MUTED),
    VerdictLevel.LUCKY: Span("~", Tone.ACCENT),
    VerdictLevel.SAFE: Span("✓", Tone.GOOD),
}
# A report may fold the workloads of these levels into one line, which says this of them.
FOLDED_AS = {
    VerdictLevel.SINGLE: "with one replica",
    VerdictLevel.LUCKY: "fine now, but not guaranteed",
    VerdictLevel.SAFE: "safe",
}


def mark(level: VerdictLevel) -> Span:
    return _MARKS[level]


def tally(verdicts: Iterable[Verdict]) -> Line:
    """As in `✗ 1 stuck  ▲ 6 exposed`."""
    return tally_of(Counter(each.level for each in verdicts))


def tally_of(counts: Counter[VerdictLevel]) -> Line:
    parts = (
        Span(f"{sign.text} {counts[level]:,} {level}  ", sign.tone)
        for level, sign in _MARKS.items()
        if counts[level]
    )
    return list(parts)


def worst_first(ids: Iterable[str], verdicts: Mapping[str, Verdict]) -> list[str]:
    """Workloads without a verdict come last, and equals keep their order."""
    last = (len(VerdictLevel), 0)
    return sorted(ids, key=lambda id_: verdicts[id_].order if id_ in verdicts else last)


def workload_names(workloads: Mapping[str, Workload]) -> dict[str, str]:
    """By id: `namespace/name`, with the kind only where two workloads would share that."""
    names = {id_: f"{each.namespace}/{each.title}" for id_, each in workloads.items()}
    uses = Counter(names.values())
    return {id_: name if uses[name] == 1 else id_ for id_, name in names.items()}


def folded_line(level: VerdictLevel | None, title: str, names: Sequence[str], width: int) -> Line:
    """One line for many workloads, with as many of their names as fit."""
    sign = mark(level) if level else Span("·", Tone.MUTED)
    line = [sign, Span(f" {title}")]
    texts = (f": {listed(names, most)}" for most in range(min(len(names), _MOST_NAMED), 0, -1))
    room = width - width_of(line)
    return [*line, span(next((text for text in texts if len(text) <= room), ""), Tone.MUTED)]
