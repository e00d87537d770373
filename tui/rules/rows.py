"""A rule as one line."""

from textual.content import Content

from podgrid.engine.rules.kinds import APART, NEAR, SPREAD
from podgrid.engine.rules.listing import BY_OPERATOR
from podgrid.engine.rules.rule import Level, Rule, Strength
from podgrid.engine.text import shortened
from podgrid.tui.line_list import clickable
from podgrid.tui.painting import plain

_ROOMY = 56
_NAME_WIDTH = 9
_LEVEL_WIDTH = 8
_BRIEF = {
    "required": "req.",
    "preferred": "pref",
    "maxSkew": "skew",
    "weight": "wt",
    "maxSurge": "surge",
    "maxUnavailable": "unavailable",
    "tolerationSeconds": "for",
}
# A detail is dropped rather than cut to less than this.
_SHORTEST_DETAIL = 8


def rule_line(rule: Rule, width: int) -> Content:
    roomy = width >= _ROOMY
    gap = Content("  " if roomy else " ")
    head = plain(rule.kind.name.ljust(_NAME_WIDTH + roomy), "$text-primary")
    head += _level(rule) + _strength(rule, roomy)
    dial, tail = _dial(rule, roomy), _tail(rule, roomy)
    room = width - head.cell_length - sum(len(p) + len(gap) for p in (dial, tail) if p)
    # What the rule is about comes before its count, and even before its dial.
    wanted = min(len(rule.summary), _SHORTEST_DETAIL)
    if room < wanted and _has_plain_count(rule):
        room, tail = room + tail.cell_length + len(gap), Content()
    if room < wanted and dial:
        room, dial = room + dial.cell_length + len(gap), Content()
    # In the middle, since a label's value is what tells it from the next.
    summary = _cut(plain(shortened(rule.summary, max(room, 2))), room, 2)
    room -= summary.cell_length + len(gap) if summary else 0
    if _detail_outranks_count(rule) and room < min(_SHORTEST_DETAIL, len(rule.detail)):
        room, tail = room + tail.cell_length + len(gap), Content()
    detail = _cut(plain(rule.detail, "dim"), room, _SHORTEST_DETAIL)
    line = head + gap.join(part for part in (summary, dial, detail) if part)
    if not rule.on:
        line = line.stylize("strike dim")
    elif rule.read_only:
        line = line.stylize("dim")
    return line.pad_right(max(0, width - line.cell_length - tail.cell_length)) + tail


def whereabouts(rule: Rule) -> str:
    if rule.read_only:
        return f"read-only: {rule.read_only}"
    if rule.location is None:
        return "off: space switches it on"
    source, line = rule.location.document.source, rule.location.line
    name = source.file.name if source.file else source.name
    return f"{name}:{line}" if line else ""


def _detail_outranks_count(rule: Rule) -> bool:
    """Without its selector, one affinity term looks like another."""
    return _has_plain_count(rule) and rule.kind in (NEAR, APART) and rule.dial is None


def _has_plain_count(rule: Rule) -> bool:
    """A count of 0 is a warning, and must stay."""
    return rule.on and not rule.read_only and bool(rule.matches and rule.matches.number)


def _word(word: str, roomy: bool) -> str:
    return word if roomy else _BRIEF.get(word, word)


def _level(rule: Rule) -> Content:
    if rule.level is None:
        return Content()
    word = plain(rule.level, "$text-error" if rule.level is Level.NEITHER else "$text-secondary")
    return clickable(word, "change_level").pad_right(_LEVEL_WIDTH - len(rule.level))


def _strength(rule: Rule, roomy: bool) -> Content:
    if rule.strength is None:
        return Content()
    style = "$text-accent" if rule.strength is Strength.REQUIRED else "italic"
    return plain(_word(rule.strength, roomy).ljust(11 if roomy else 5), style)


def _cut(text: Content, room: int, least: int) -> Content:
    return text.truncate(room, ellipsis=True) if room >= min(least, len(text)) > 0 else Content()


def _dial(rule: Rule, roomy: bool) -> Content:
    field = rule.dial
    if field is None:
        return Content()
    label = plain("" if field.name == rule.kind.name else f"{_word(field.name, roomy)} ")
    value = plain(field.read(rule.value) or field.blank or "unset", "bold")
    if rule.read_only:
        return label + value
    less, more = ("‹ ", " ›") if roomy else ("‹", "›")
    return Content.assemble(
        label,
        clickable(plain(less, "$text-accent"), "step(-1)"),
        value,
        clickable(plain(more, "$text-accent"), "step(1)"),
    )


def _tail(rule: Rule, roomy: bool) -> Content:
    if not rule.on:
        return clickable(plain("off", "$text-warning"), "switch")
    if rule.read_only == BY_OPERATOR:
        return plain(BY_OPERATOR if roomy else "operator", "italic dim")
    if rule.matches is None:
        return Content()
    verb = "selects " if roomy and rule.kind in (NEAR, APART, SPREAD) else ""
    return plain(f"{verb}{rule.matches}", "dim" if rule.matches.number else "$text-error")
