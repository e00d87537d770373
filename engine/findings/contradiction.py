"""Conditions on one label that must all hold, and cannot."""

from collections.abc import Sequence

from podgrid.engine.model.selectors import Requirement, Selector


def contradicted_key(needs: Sequence[Requirement]) -> str | None:
    return next((each.key for each in needs if _is_excluded(each, needs)), None)


def alternatives_joined(selector: Selector) -> Selector | None:
    """With one list of values where several, meant as alternatives, exclude each other."""
    key = contradicted_key(selector.requirements)
    about = [each for each in selector.requirements if each.key == key]
    if key is None or any(each.operator != "In" for each in about):
        return None
    either = Requirement(key, "In", tuple(dict.fromkeys(v for each in about for v in each.values)))
    joined = (either if each.key == key else each for each in selector.requirements)
    return Selector(tuple(dict.fromkeys(joined)))


def _is_excluded(wish: Requirement, needs: Sequence[Requirement]) -> bool:
    about = [each for each in needs if each.key == wish.key]
    if wish.operator == "In":
        return not any(all(each.admits(value) for each in about) for value in wish.values)
    return wish.operator == "Exists" and any(each.operator == "DoesNotExist" for each in about)
