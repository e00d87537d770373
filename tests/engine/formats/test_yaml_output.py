"""The YAML that podgrid lays out itself is the very text that ruamel would write."""

from podgrid_engine.formats import yaml_output
from podgrid_engine.formats.yaml_output import dump_yaml
from podgrid_engine.support import shortcuts
from tests.real_cluster.decisions.dice import Dice

WORDS = ("name", "a.b/c-d_e", "Z9", "e3", "x" * 100, "inf")
ODD_TEXTS = (
    *(
        "",
        " a",
        "a ",
        "a b",
        "a: b",
        "a #b",
        "a:",
        "-",
        "- a",
        "--x=1",
        "*",
        "&a",
        "!",
        "%",
        "'",
        '"',
    ),
    *("on", "Y", "NULL", "~", "True", "1", "1e3", "0o7", "1_0", "1:30", "2025-03-01", "25%", "<<"),
    *(
        "=",
        "...",
        "---",
        "é",
        "😀",
        "a\tb",
        "a\nb",
        "a\n",
        "\x85",
        "\u2028",
        "x" * 200,
        "{}",
        "[a]",
    ),
)


def random_value(dice, depth):
    size = dice.pick(0, 1, 1, 2, 3)
    if depth and dice.chance(0.4):
        return random_mapping(dice, depth - 1, size)
    if depth and dice.chance(0.4):
        return [random_value(dice, depth - 1) for _ in range(size)]
    if dice.chance(0.03):
        return dice.pick(None, 1.5, (1,))
    return dice.pick(dice.choice(WORDS), dice.choice(ODD_TEXTS), dice.pick(0, 1, -7, True, False))


def random_mapping(dice, depth, size):
    keys = (dice.choice(ODD_TEXTS if dice.chance(0.03) else WORDS) for _ in range(size))
    return {key: random_value(dice, depth) for key in keys}


def test_laying_out_blocks_changes_no_text():
    dice = Dice(0)
    values = [random_mapping(dice, 3, 3) for _ in range(150)]
    values += [{"a": [text, {"b": text}]} for text in ODD_TEXTS]
    quick = list(map(dump_yaml, values))
    with shortcuts.disabled():
        assert quick == list(map(dump_yaml, values))
    laid_out = sum(yaml_output._block(each, "") is not None for each in values)
    assert len(values) / 2 < laid_out < len(values)
