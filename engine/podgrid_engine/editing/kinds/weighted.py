"""Affinity terms, which stand bare in a required list and wrapped in a preferred one."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from podgrid_engine.editing.fields import FormField, Number
from podgrid_engine.editing.rule import Rule, RuleKind, Strength
from podgrid_engine.model.paths import FieldPath
from podgrid_engine.model.workload import Workload

STRENGTH = "strength"
FULL_WEIGHT = 100

WEIGHT = Number(
    name="weight",
    path=("weight",),
    help="How much it counts against other preferences, 1 to 100",
    needs=(STRENGTH, Strength.PREFERRED),
    low=1,
    high=FULL_WEIGHT,
    stride=10,
)


class WeightedKind(RuleKind):
    required_home: FieldPath
    preferred_home: FieldPath
    wrapper: str

    def homes(self, workload: Workload) -> Sequence[FieldPath]:
        return self.required_home, self.preferred_home

    def strength(self, rule: Rule) -> Strength:
        return Strength.REQUIRED if rule.home == self.required_home else Strength.PREFERRED

    def dial(self, rule: Rule) -> FormField | None:
        return WEIGHT if rule.strength is Strength.PREFERRED else None

    def flipped(self, rule: Rule) -> Rule:
        term = self.term(rule)
        if rule.strength is Strength.PREFERRED:
            return replace(rule, home=self.required_home, value=term)
        value = {"weight": rule.value.get("weight", FULL_WEIGHT), self.wrapper: term}
        return replace(rule, home=self.preferred_home, value=value)

    def term_path(self, rule: Rule) -> FieldPath:
        """Goes by what is written, so that a term in the wrong shape can still be read."""
        return (self.wrapper,) if self.wrapper in rule.value else ()

    def term(self, rule: Rule) -> Any:
        bare = {key: value for key, value in rule.value.items() if key != "weight"}
        wrapped = bare.pop(self.wrapper, {})
        return wrapped | bare if isinstance(wrapped, dict) else bare
