"""Suggestions for a spread constraint that several workloads share."""

from collections.abc import Callable

from msgspec.structs import replace

from podgrid_engine.editing.draft import revised
from podgrid_engine.editing.listing import twins_of
from podgrid_engine.editing.rule import Rule
from podgrid_engine.editing.template_fields import rule_at
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.model.paths import FieldPath
from podgrid_engine.model.workload import Workload
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.text import uncapitalised
from podgrid_engine.whatif.proof import Suggestion


def revising_all(
    context: CheckContext,
    workload: Workload,
    title: str,
    path: FieldPath,
    revise: Callable[[Rule], Rule | None],
    *,
    safe: bool = False,
    price: str = "",
) -> Suggestion | None:
    """Change the rule at a path of the template, and its twins in other workloads. None removes."""
    try:
        rule = rule_at(context.session, workload, path)
        twins = twins_of(context.session, rule)
        edit = revised(context.session, uncapitalised(title), rule, revise(rule), *twins)
    except InputError:
        return None
    everywhere = f" in all {len(twins) + 1} workloads" if twins else ""
    return Suggestion(title + everywhere, (edit,), safe, price)


def with_fields(**fields: object) -> Callable[[Rule], Rule]:
    return lambda rule: replace(rule, value={**rule.value, **fields})
