"""A custom resource can hold anything where a rule should be."""

from contextlib import suppress
from functools import cache, partial

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from podgrid_engine.editing import Form, delete_rule, flip_rule, step_rule, switch_rule
from podgrid_engine.editing.listing import uncounted_rules
from podgrid_engine.editing.raw_yaml import effective_yaml, placement_yaml
from podgrid_engine.findings.goals.offers import offers_for
from podgrid_engine.model.paths import with_value
from podgrid_engine.model.podspec import PREFERRED, REQUIRED
from podgrid_engine.model.workload import Location
from podgrid_engine.render.spans import width_of
from podgrid_engine.support.errors import InputError
from podgrid_tui.rules.rows import rule_line
from tests.support.rules import WEB, session_of, spread, term, workload
from tests.support.text import plain_text

NODES = {"matchExpressions": [{"key": "disk", "operator": "In", "values": ["ssd"]}]}
SOUND = workload(
    containers=[{"name": "a", "image": "a", "resources": {"requests": {"cpu": 1}}}],
    nodeSelector={"disk": "ssd"},
    affinity={
        "nodeAffinity": {
            REQUIRED: {"nodeSelectorTerms": [NODES]},
            PREFERRED: [{"weight": 1, "preference": NODES}],
        },
        "podAntiAffinity": {
            REQUIRED: [term(namespaces=["a"])],
            PREFERRED: [{"weight": 1, "podAffinityTerm": term()}],
        },
    },
    topologySpreadConstraints=[spread()],
    tolerations=[{"key": "a", "effect": "NoExecute", "tolerationSeconds": 5}],
    priorityClassName="a",
)
POD = ("spec", "template", "spec")
WRONG = [None, True, 0, -1.5, "", "[b]\x1b", [], [1], [[]], [{}], {}, {"a": {"b": 1}}]


def paths_in(value, path):
    steps = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for step in steps:
        yield (*path, step)
        yield from paths_in(value[step], (*path, step))


@cache
def session():
    return session_of(SOUND)


@settings(max_examples=150, deadline=None)
@given(
    st.sampled_from(list(paths_in(SOUND["spec"]["template"]["spec"], POD))), st.sampled_from(WRONG)
)
def test_any_value_is_listed_and_any_key_works_or_says_why(path, value):
    sound = session().cluster.workloads[WEB]
    document = replace(sound.document, content=with_value(SOUND, path, value))
    broken = replace(
        sound,
        document=document,
        template=document.body["spec"]["template"],
        locations={(): Location(document, POD[:2])},
        replicas_at=None,
        strategy_at=None,
    )
    assert placement_yaml(broken) and effective_yaml(session(), broken)
    assert offers_for(session(), broken)
    for rule in uncounted_rules(session(), broken):
        line = rule_line(replace(rule, matches=rule.kind.matches(session(), rule)), 70)
        assert plain_text([line]).isprintable() and width_of(line) <= 70
        outcome = Form(session(), rule).outcome({})
        assert (outcome.edit is None) != (outcome.problem is None)
        for change in (partial(step_rule, delta=1), flip_rule, switch_rule, delete_rule):
            with suppress(InputError):
                change(session(), rule)
