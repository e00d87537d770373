"""The rules that podgrid adds to keep replicas apart."""

from functools import partial

from msgspec.structs import replace

from podgrid_engine.editing.presets import apart_rule, spread_rule
from podgrid_engine.editing.rule import Rule
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.findings.evidence.constraints import constraints_of, domain_noun
from podgrid_engine.findings.finding import Suggestions
from podgrid_engine.findings.fixes.suggesting import adding
from podgrid_engine.model.workload import Workload

_ONLY_A_PREFERENCE = "it is not guaranteed"


def separating(context: CheckContext, workload: Workload, key: str) -> Suggestions:
    """One hard rule and one soft: a spread if the object has a field for it, else anti-affinity."""
    session, noun = context.session, domain_noun(key)

    def add(family: str, title: str, make: partial[Rule], price: str = "") -> Suggestions:
        if suggestion := adding(context, workload, title, make, price=price):
            yield replace(suggestion, family=f"{family} {key}")

    for each in constraints_of(context, workload):
        if each.key == key and each.separates and (suggestion := each.hardened()):
            yield replace(suggestion, family=f"hard {key}")
    even = partial(spread_rule, session, workload, key)
    apart = partial(apart_rule, session, workload, None, key)
    yield from add("hard", f"Require an even spread over {noun}s", even)
    yield from add("hard", f"Require a {noun} for each replica", apart)
    even = partial(spread_rule, session, workload, key, required=False)
    yield from add("soft", f"Prefer an even spread over {noun}s", even, _ONLY_A_PREFERENCE)
    apart = partial(apart, required=False)
    yield from add("soft", f"Prefer a {noun} for each replica", apart, _ONLY_A_PREFERENCE)
