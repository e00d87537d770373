"""Operators are listed by name and imported late, so no other check sees those imports."""

from pathlib import Path

from podgrid_engine.model.version import NEWEST
from podgrid_engine.workloads.expansion import ExpansionContext
from podgrid_engine.workloads.operators import known
from podgrid_engine.workloads.operators.field_layout import Operator


def test_every_listed_name_is_an_operator():
    operators = known.operators_in(ExpansionContext({}, NEWEST, {}))
    assert {type(each) for each in operators.values()} == {Operator}


def test_no_operator_imports_the_list_that_imports_it():
    modules = Path(known.__file__).parent.rglob("*.py")
    assert [each.name for each in modules if known.__name__ in each.read_text()] == [
        "unmodelled.py"
    ]
