"""What the recorded selectors do not show: errors, limits, and when the library is loaded."""

import subprocess
import sys

import msgspec
import pytest

from podgrid_engine.model.devices import Device
from podgrid_engine.scheduler.devices.supply import OfferedDevice
from tests.support.devices import GPU, device

A = f'device.attributes["{GPU}"]'


def answer(expression, **attributes):
    spec = msgspec.convert(device("d", "80Gi", **attributes), Device)
    return OfferedDevice((GPU, "n1"), spec, (), "n1", None).matches(expression)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (f'{A}.model == "a.?b"', False),
        (f'{A}.model.split("-")[1] == "sxm"', True),
        (f'{A}.model.replace("-", " ").indexOf(" ") == 4', True),
        ('device.attributes[?"absent"].?model.orValue("none") == "none"', True),
        (f'cel.bind(g, {A}, ["x", "a100-sxm"].exists(m, cel.bind(n, m, g.model == n)))', True),
        ('semver("1.0.0-rc.2").isLessThan(semver("1.0.0-rc.10"))', True),
        ('semver("v1.2", true) == semver("1.2.0+build")', True),
        ('isSemver("1.2") || isQuantity("lots")', False),
        (f"{A}.nope && {A}.other", "CEL runtime error: no such key: nope"),
        (f"{A}.nope.startsWith('a')", "CEL runtime error: no such key: nope"),
        (f"!{A}.nope", "CEL runtime error: no such key: nope"),
        (f"{A}.nope > 1", "CEL runtime error: no such key: nope"),
        (f"{A}.model", "CEL runtime error: the result is not a bool"),
        (
            'quantity("2Gi") > quantity("1Gi")',
            "CEL runtime error: compare quantities and versions with compareTo, isGreaterThan or "
            "isLessThan",
        ),
        ('semver("1.x").major() > 0', "CEL runtime error: '1.x' is not a version such as 1.2.3"),
        (
            'quantity("1e400").asApproximateFloat() > 1.0',
            "CEL runtime error: integer division result too large for a float",
        ),
        (f"{A}.model = 1", "CEL compile error: the expression is not valid CEL"),
    ],
)
def test_selector(expression, expected):
    assert answer(expression, model="a100-sxm") == expected


def test_a_function_that_podgrid_lacks_is_not_called_an_error():
    with pytest.raises(NotImplementedError, match="the CEL function isIP"):
        answer(f"isIP({A}.address)", address="192.0.2.1")


@pytest.mark.parametrize(
    "expression",
    [f"{A}.index == 1", f'{A}["ind" + "ex"] == 1', f"{A}.exists(k, {A}[k] == 1)"],
)
def test_an_answer_is_not_shared_with_a_device_that_differs_in_what_is_read(expression):
    assert [answer(expression, index=each) for each in (1, 2)] == [True, False]


def test_the_library_is_not_loaded_with_the_plugins():
    code = "import sys, podgrid_engine.scheduler.plugins; print('celpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_a_bad_regular_expression_is_an_error_and_prints_nothing(capfd):
    assert answer(f'{A}.model.matches("^a[0-9]+-")', model="a100-sxm") is True
    assert answer(f'matches({A}.model, "^h")', model="a100-sxm") is False
    error = answer(f'{A}.model.matches("a(")', model="a100-sxm")
    assert error == "CEL runtime error: 'a(' is not a valid regular expression"
    assert capfd.readouterr().err == ""
