"""One line on whether a step made things better or worse."""

from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

from msgspec.structs import replace

from podgrid_engine.analysis.verdicts import Verdict, VerdictLevel, quick_verdict, verdict
from podgrid_engine.analysis.verdicts.crowding import shares
from podgrid_engine.session import Session
from podgrid_engine.support.interruption import paced
from podgrid_engine.support.text import counted, layout

_MOST_ZONES_SHOWN = 8
_UNDECIDED = "lucky or safe"


class Direction(StrEnum):
    BETTER = "better"
    SAME = "same"
    WORSE = "worse"


class Effect(NamedTuple):
    direction: Direction
    # As in "exposed → safe, 2·0·1 → 1·1·1".
    text: str


def effect(before: Session, after: Session, workload: str | None, *, quick: bool = False) -> Effect:
    """On one workload, and on any others that become stuck or exposed, or cease to be.

    With `quick`, nothing slow is done, so the line may leave open whether it is lucky or safe.
    """
    own = own_effect(before, after, workload, quick=quick) if workload else None
    worse, better = _others(before, after, workload)
    parts = [own.text if own else "", _named(worse, "worse"), _named(better, "better")]
    direction = own.direction if own else Direction.SAME
    if worse:
        direction = Direction.WORSE
    elif better and direction is Direction.SAME:
        direction = Direction.BETTER
    return Effect(direction, "; ".join(filter(None, parts)) or "no verdict changes")


def own_effect(before: Session, after: Session, workload: str, *, quick: bool = False) -> Effect:
    judge: Callable[[Session, str], Verdict | None] = quick_verdict if quick else verdict
    was, now = (
        judge(each, workload) if workload in each.placement.workloads else None
        for each in (before, after)
    )
    old, new = _layout(before, workload), _layout(after, workload)
    zones = f"{old} → {new}" if old and new and old != new else new
    same = _is_as_crowded_as_before(before, after, workload)
    direction = Direction.SAME if same else _direction(was, now)
    return Effect(direction, ", ".join(filter(None, [_levels(was, now), zones])))


def _direction(was: Verdict | None, now: Verdict | None) -> Direction:
    if was is None or now is None:
        return Direction.WORSE if now and _is_alarming(now) else Direction.SAME
    alike = _word(was, undecided=True) == _word(now, undecided=True)
    if (alike and (was.provisional or now.provisional)) or was.order == now.order:
        return Direction.SAME
    # A workload that cannot be judged is neither better nor worse off, unless it was stuck.
    levels = {was.level, now.level}
    if VerdictLevel.UNKNOWN in levels and VerdictLevel.STUCK not in levels:
        return Direction.SAME
    return Direction.BETTER if now.order > was.order else Direction.WORSE


def _is_as_crowded_as_before(before: Session, after: Session, workload: str) -> bool:
    """With a zone fewer, the same layout may be the best there is. That is no improvement."""
    if any(workload not in each.placement.workloads for each in (before, after)):
        return False
    was, now = (quick_verdict(each, workload) for each in (before, after))
    if not (was and now) or VerdictLevel.STUCK in (was.level, now.level):
        return False
    old, new = (
        shares(each.placement, each.placement.workloads[workload]) for each in (before, after)
    )
    exposed = [any(share.is_exposed for share in each) for each in (old, new)]
    return exposed[0] != exposed[1] and all(
        replace(one, domains=other.domains) == other for one, other in zip(old, new, strict=False)
    )


def _levels(was: Verdict | None, now: Verdict | None) -> str:
    if was is None or now is None:
        return f"now {_word(now, now.provisional)}" if now else "no replicas now" if was else ""
    undecided = was.provisional or now.provisional
    old, new = _word(was, undecided), _word(now, undecided)
    if old != new:
        return _from_to(old, new)
    changed = was.brief != now.brief and not undecided
    return f"still {new} ({now.brief})" if changed else f"still {new}"


def _from_to(old: str, new: str) -> str:
    """Where one of the two levels is undecided, the other says all that is known."""
    if old == _UNDECIDED:
        return f"now {new}"
    return f"no longer {old}" if new == _UNDECIDED else f"{old} → {new}"


def _word(found: Verdict, undecided: bool) -> str:
    fine = found.level in (VerdictLevel.LUCKY, VerdictLevel.SAFE)
    return _UNDECIDED if undecided and fine else found.level.value


def _layout(session: Session, workload: str) -> str:
    placement = session.placement
    if workload not in placement.workloads:
        return ""
    counts = [count for zone, count in placement.domains(workload).items() if zone is not None]
    return layout(counts) if 1 < len(counts) <= _MOST_ZONES_SHOWN else ""


def _is_alarming(found: Verdict) -> bool:
    return found.level in (VerdictLevel.STUCK, VerdictLevel.EXPOSED)


def _others(before: Session, after: Session, own: str | None) -> tuple[list[str], list[str]]:
    """A phrase for each other workload that is worse off, and for each that is better off."""
    changed: dict[Direction, list[str]] = {each: [] for each in Direction}
    for id_, workload in paced(after.placement.workloads.items()):
        if id_ == own or id_ not in before.placement.workloads:
            continue
        was, now = quick_verdict(before, id_), quick_verdict(after, id_)
        if was and now and was.level is not now.level and any(map(_is_alarming, (was, now))):
            if _is_as_crowded_as_before(before, after, id_):
                continue
            # Whether it is lucky or safe may or may not be known yet, and must not change the line.
            old, new = _word(was, undecided=True), _word(now, undecided=True)
            changed[_direction(was, now)].append(f"{workload.title} {_from_to(old, new)}")
    return changed[Direction.WORSE], changed[Direction.BETTER]


def _named(phrases: list[str], word: str) -> str:
    if len(phrases) < 2:
        return "".join(phrases)
    return f"{phrases[0]}, and {counted(len(phrases) - 1, 'other')} {word}"
