"""Suggestions for a spread constraint that several workloads share."""

from collections.abc import Callable
from dataclasses import replace

from podgrid.engine.errors import InputError
from podgrid.engine.findings.finding import Suggestion
from podgrid.engine.findings.scene import Scene
from podgrid.engine.findings.suggesting import rule_at
from podgrid.engine.model.paths import FieldPath
from podgrid.engine.model.workload import Workload
from podgrid.engine.rules.draft import revised
from podgrid.engine.rules.listing import twins_of
from podgrid.engine.rules.rule import Rule
from podgrid.engine.text import uncapitalised


def revising_all(
    scene: Scene,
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
        rule = rule_at(scene, workload, path)
        twins = twins_of(scene.session, rule)
        edit = revised(scene.session, uncapitalised(title), rule, revise(rule), *twins)
    except InputError:
        return None
    everywhere = f" in all {len(twins) + 1} workloads" if twins else ""
    return Suggestion(title + everywhere, edit, safe, price)


def with_fields(**fields: object) -> Callable[[Rule], Rule]:
    return lambda rule: replace(rule, value={**rule.value, **fields})
